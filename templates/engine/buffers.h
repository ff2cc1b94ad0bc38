/* Each CPU's buffers, kept from one visit to the next for as long as they can be reused. */
#ifndef MS_BUFFERS_H
#define MS_BUFFERS_H

#include "stream.h"

/*
 * Before a visit: if it needs any new buffer, frees all that it will not use, so that no more
 * memory is ever held than one point needs. Returns false if there is no memory for the
 * bookkeeping.
 */
bool ms_buffers_make_room(const struct ms_visit *visit, const struct ms_part *parts);

/* On the part's CPU: gives the stream its buffers, laid out and in no cache. False after a failure.
 */
bool ms_buffers_prepare(const struct ms_part *part, u64 seed, struct ms_stream *stream,
                        struct ms_outcome *outcome);

/* On the part's CPU, once all parts are prepared: gives a part that borrows its first buffer. */
void ms_buffers_borrow(const struct ms_part *part, struct ms_stream *stream,
                       struct ms_outcome *outcome);

/* On the part's CPU: takes its buffers out of the caches. */
void ms_buffers_scrub(const struct ms_part *part);

/* Cleans and invalidates each line of a range, if this machine and port can. */
void ms_flush(char *start, unsigned long size);

void ms_buffers_release(void);

#endif
