/* What a program that links the heap may ask of it, beside the malloc family. */
#ifndef MS_HEAP_H
#define MS_HEAP_H

#include <stddef.h>

enum ms_heap_status {
    MS_HEAP_UNUSABLE = 85, /* MEMSCOPE_HEAP is malformed, or names what is not there */
    MS_HEAP_EXHAUSTED = 86,
    MS_HEAP_OVER_LIMIT = 87,
};

/* The requested bytes that are live, and the most that were at once. */
struct ms_heap_use {
    size_t live, peak;
};

/* Counts on from `so_far`, and ends the program when the bytes pass `limit` (0: never). */
void ms_heap_count(size_t limit, struct ms_heap_use so_far);
void ms_heap_lift_limit(void);
struct ms_heap_use ms_heap_use(void);

/* Takes `bytes` from the pool now if it has them, and touches every page of the heap from now on.
 */
void ms_heap_prefault(size_t bytes);

/*
 * If the program defines this, the heap calls it with the reason before it ends the program. That
 * may be before main.
 */
void ms_heap_failed(const char *text);

#endif
