/* A keeper's side of templates/placer/. These do nothing for a program without a placement. */
#ifndef MS_PLACED_H
#define MS_PLACED_H

#include "keeper.h"

/* Before each start. Returns what a command has to preload, or NULL. */
const char *begin_placed_run(struct keeper *keeper);
/* Gives up if a process found a pool full, or is another build than the plan's. */
void check_placer(struct keeper *keeper);
/* After a whole run: gives up unless all of the plan took effect. */
void check_placed_run(struct keeper *keeper);
/* The same, and it reports members and a comma. */
void report_placed_run(struct keeper *keeper);
/* Of a load that is stopped within its first run: gives up unless some of the plan took effect. */
void check_placed_load(struct keeper *keeper);

#endif
