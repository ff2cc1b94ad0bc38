/* Times a few loads of a chase, and the same instructions without any load. */
#ifndef MS_STOPWATCH_H
#define MS_STOPWATCH_H

#include "stream.h"

/*
 * Lets the chase run on for a random number of steps, about `gap` on average, so that the timed
 * loads keep in step with nothing. Then times `loads` steps. Returns all the steps that it made.
 */
unsigned long ms_time_loads(struct ms_stream *stream, unsigned long gap, unsigned long loads,
                            struct ms_load_time *time);

#endif
