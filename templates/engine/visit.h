/*
 * A visit measures one point once: a warm-up, then a few samples. These structures also cross
 * from the agent into the module, so every number in them is 64 bits wide on every machine.
 */
#ifndef MS_VISIT_H
#define MS_VISIT_H

#include "types.h"

#define MS_MAX_EVENTS 8
#define MS_MAX_SAMPLES 100000
#define MS_MAX_GAPS 256
/* Even this many slow loads are too short to be taken for a stall. */
#define MS_MAX_TIME_EVERY 64
/* Less than the smallest page. */
#define MS_MAX_OFFSET 4095
#define MS_ERROR_BYTES 256

enum ms_role {
    MS_OBSERVED, /* timed */
    MS_LOAD,     /* a stressor, a background activity or an idle spinner */
    MS_PARTNER,  /* answers the first part's ping-pong, in that part's buffer */
};

enum ms_mapping {
    MS_CACHED,
    MS_UNCACHED,
    MS_WRITE_COMBINE,
    MS_DEVICE,
};

enum ms_pages {
    MS_BASE_PAGES,
    MS_HUGE_PAGES,    /* or else the visit fails */
    MS_HUGE_IF_THERE, /* the outcome says which it was */
};

struct ms_event_set {
    u64 count;
    struct {
        u64 type, config; /* as in perf_event_attr */
    } events[MS_MAX_EVENTS];
};

/* What one CPU does. The first part of a visit is an observed one, unless the visit is hosted. */
struct ms_part {
    u64 cpu, role;
    u64 loop, pool, to_pool; /* indices into the plan's tables */
    u64 size, mapping, pages;
    u64 offset;          /* bytes from a page boundary to the start of each buffer */
    u64 borrows, lender; /* if it borrows, its first buffer is that of the part on CPU `lender` */
    u64 window; /* a random order shuffles within blocks of this many steps; 0 is the whole buffer
                 */
    u64 warmup; /* steps */
    u64 pace;   /* time for each step under a budget, in 1/65536 ns; 0 is no budget */
    u64 held;   /* the regulator has a budget for its CPU */
    struct ms_event_set counted;
};

struct ms_visit {
    u64 parts, samples;
    u64 duration, passes; /* one of them ends a sample; the other is 0 */
    u64 seed;
    u64 fresh;      /* keep no buffer of an earlier visit */
    u64 interrupts; /* leave them on, since programs run beside the loops */
    u64 regulated;  /* the regulator runs, and interrupts are on */
    u64 hosted;     /* a program is observed: all parts are loads, and the agent ends each sample */
    /*
     * If not 0, the first part is a chase, and its last sample ends when it has been timed this
     * often, for `time_every` loads each.
     */
    u64 timings, time_every;
};

/* One timing of a chase, in ns. */
struct ms_load_time {
    u64 loads; /* with the clock's cost */
    u64 clock; /* that cost alone, just before */
};

/* One CPU's view of one sample. Times are ns on a clock that all CPUs share. */
struct ms_window {
    u64 start, end;
    u64 elapsed; /* less than end - start when the clock stopped between slices */
    u64 steps;
    u64 longest_gap; /* between two readings of the clock */
    u64 stalled;     /* the sum of the gaps that the loop's own pace cannot explain */
    u64 slices;
    u64 counts[MS_MAX_EVENTS];
};

/* What one CPU did over the whole visit. */
struct ms_outcome {
    u64 started, stopped; /* its loop's first and last moments */
    u64 warmed;           /* steps of warm-up; an observed CPU counts only those under full load */
    u64 huge;             /* its buffers lay wholly on huge pages */
    u64 reused;           /* it had nothing to allocate or to lay out */
    u64 clock_cost;       /* the smallest step seen between two readings of the clock */
    u64 wrong;            /* read-back: the most wrong words that it found in one pass */
    /*
     * In a hosted visit, the start and end of each stall. The last entry grows to cover those that
     * find no room.
     */
    u64 gap_count, gaps[MS_MAX_GAPS][2];
};

#endif
