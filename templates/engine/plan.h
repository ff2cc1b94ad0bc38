/* The tables that the compiler writes for a campaign, into plan.c. */
#ifndef MS_PLAN_H
#define MS_PLAN_H

#include "span.h"
#include "visit.h"

enum ms_walk {
    MS_SWEEP,
    MS_SCATTER,
    MS_CHASE,
    MS_IDLE,
    MS_MEMCPY,
    MS_MEMSET,
    MS_PING_PONG,
    MS_READ_BACK,
    MS_FETCH,
};

struct ms_loop {
    const char *access;
    enum ms_walk walk;
    ms_loop_fn *run;
    ms_setup_fn *setup;
    long stride;
    unsigned long width, granule, unroll, chains, buffers, bytes_per_step, streams, stagger;
    bool random, writes, spoils, vector, allocates, reorders, computes;
};

enum ms_backing {
    MS_RAM,
    MS_NODE,
    MS_RESERVED,
    MS_UNCLAIMED,
};

/* Makes a pool of those pages of another that have certain colours and banks. Only in the kernel.
 */
struct ms_sieve {
    unsigned int whole; /* an index into the pools */
    u64 size;
    bool is_heap; /* it has a device */
    /* A page's colour is its frame's number modulo `colour_count`, which is a power of two. */
    unsigned int colour_count, rank_count;
    const short *ranks; /* by colour: its place among the `rank_count` that pass, or -1 */
    long *held;         /* by rank: the pages that are in use */
    /* Each bit of a page's bank is the parity of its address under a mask. Without any, all pass.
     */
    unsigned int mask_count;
    const u64 *masks;
    const bool *banks; /* by bank: whether it passes */
};

struct ms_pool {
    const char *name;
    enum ms_backing backing;
    u64 base, size;
    int node;
    const struct ms_sieve *sieve; /* if there is one, only it and `name` count */
};

struct ms_plan {
    const struct ms_loop *loops;
    const struct ms_pool *pools;
    const struct ms_event_set *event_sets;
    unsigned int loop_count, pool_count, event_set_count;
    unsigned int ram;       /* the pool of ordinary memory */
    unsigned int cpu_limit; /* one more than the highest CPU number */
    unsigned long line, huge_page;
    unsigned long zero_block; /* bytes that `dc zva` is assumed to clear; 0 if no loop uses it */
    /* Empties the caches of a buffer: by flushing it or, without that, by reading other memory. */
    const struct ms_loop *scrub;
    unsigned long scrub_bytes;
};

extern const struct ms_plan ms_plan;

#endif
