/*
 * Looks at a program's threads while it warms up. That disturbs it, so a timed run has no census.
 */
#ifndef MS_CENSUS_H
#define MS_CENSUS_H

#include "keeper.h"

struct census {
    u64 began, last, next, ended, looks;
    bool seeks_heap;   /* it also looks for a process without heap.so */
    char heapless[32]; /* the name of one */
    bool has_wrapped;  /* the numbers of processes have begun again from below */
    /* A process ignores SIGCHLD, so the CPU time of its children is counted nowhere. */
    bool hides_cpu_time;
    /* Over time, in ns: its runnable threads, its CPUs that had none, and how long it had any. */
    double runnable, unused, awake;
};

void begin_census(struct census *census, bool seeks_heap);
/* To be called when `next` has come. */
void take_look(const struct keeper *keeper, struct census *census);
/* As the member "warm_up" and a comma; nothing if the program ended before the first look. */
void report_census(const struct keeper *keeper, const struct census *census);

#endif
