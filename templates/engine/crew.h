/* The threads of a visit, one on each CPU, and the shared variables that synchronise them. */
#ifndef MS_CREW_H
#define MS_CREW_H

#include "engine.h"
#include "port.h"
#include "stream.h"

/*
 * The first worker gives these commands, between calls of its own loop, and gives the next only
 * when every worker has answered. From RUN to PAUSE every loop runs without a break: windows are
 * marks in that stream, and the loads' windows enclose the observed ones.
 */
enum ms_command {
    MS_PREPARE,       /* answered with buffers and counters ready */
    MS_GATHER,        /* hold your CPU; nobody masks interrupts while another may still need them */
    MS_RUN,           /* interrupts off, loop running; answered once it has settled */
    MS_WARM_LOADS,    /* answered by a load when its warm-up is done */
    MS_WARM_OBSERVED, /* the same for the observed, whose warm-up counts from here */
    MS_OPEN,          /* loads open their windows, and answer after moving more data */
    MS_TIME,          /* the observed open theirs, and answer when they have closed them */
    MS_CLOSE,         /* loads close theirs */
    MS_PAUSE,         /* the end of a slice: interrupts on, and sleep */
    MS_LEAVE,
};

#define MS_COMMAND(order) ((enum ms_command)((order) & 15))

struct ms_worker {
    /* The only variables that another CPU reads while loops run. */
    struct {
        u32 answered; /* the last order carried out */
        u32 sampled;  /* samples that an observed worker has completed */
        u32 gone;
    } __attribute__((aligned(MS_APART))) said;

    struct ms_crew *crew;
    const struct ms_part *part;
    struct ms_outcome *outcome;
    struct ms_window *windows;
    struct ms_thread *thread;
    struct ms_counters *counters;
    struct ms_stream stream;

    u32 order;      /* the one being carried out */
    u64 ordered_at; /* when it was seen */
    u64 now;        /* the last reading of the clock */
    bool claimed, masked, warming;
    u64 masked_at;

    unsigned long chunk; /* steps between two readings of the clock */
    u64 chunk_time, last_interval;
    /* Under a budget: the most steps at once, and when the next may start, in 1/65536 ns. */
    u64 burst, release;

    /*
     * A stall may evict the buffer from the caches. These are the steps until it is cached again,
     * and the time of those stalls.
     */
    u64 cold_steps, cold_stalls;

    /* Only the first worker times loads: where the times go, and how many are there. */
    struct ms_load_time *load_times;
    u64 timings;

    struct ms_window *open; /* the window being timed, if any */
    struct ms_window slice; /* its part in this slice, kept here so that timing touches no more */
};

struct ms_crew {
    /* Read by all between chunks, and written only between windows. */
    struct {
        u32 order; /* a serial number above the command */
        u32 sample;
        u32 status; /* anything but MS_RUNNING ends the visit */
    } __attribute__((aligned(MS_APART))) told;

    /* Only the first worker uses these. */
    struct {
        bool warm;
        u64 slice_began;
    } __attribute__((aligned(MS_APART))) lead;

    /* Samples of a hosted visit that the first worker has opened, and that the agent has ended. */
    struct {
        u32 opened, ended;
    } __attribute__((aligned(MS_APART))) host;

    struct ms_visit visit;
    u64 slice; /* as ms_port_slice, or 0 if interrupts stay on */
    struct ms_worker workers[];
};

/* A worker thread's main function; the argument is its `struct ms_worker`. */
void ms_work(void *argument);

/* Gives the next command, if its time has come. */
void ms_conduct(struct ms_crew *crew, u64 now);

#endif
