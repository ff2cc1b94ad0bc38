/*
 * A mover is the program that keeps one device busy. mover.c decides when and how much, and a
 * backend (cuda.c or dma.c) talks to the device.
 *
 * Work goes to the device in bursts of steps. A step is a pass over the buffer, or one load of a
 * chase. Bursts end in order, and at most two are unfinished.
 */
#ifndef MS_MOVER_H
#define MS_MOVER_H

#include "types.h"

struct order {
    const char *unit; /* a GPU's number, or a channel's name */
    const char *access, *pool, *to;
    u64 size, width, stride, seed;
    u64 pass;            /* steps in a pass */
    u64 duration, steps; /* of an observed sample: one is 0. For a load, both are 0 */
    u64 settle;
    u64 duty; /* thousandths of the time for which a load works */
};

/* Allocates and fills the buffers. Returns the device's own name. */
const char *open_device(const struct order *order);

/* Returns false if the device may have run out of work before this burst reached it. */
bool submit(u64 steps);

struct progress {
    u64 bursts;  /* how many have ended */
    u64 elapsed; /* ns that the last of them took */
    bool idle;   /* the device was found with nothing to do */
};
/* Polls the device, without blocking. */
struct progress advance(void);

/* With all bursts ended: fails unless the buffers hold what the access must have left there. */
void verify(void);

__attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...);

#endif
