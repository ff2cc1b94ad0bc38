/* A loop and its place in its buffer. Each call continues where the last one stopped. */
#ifndef MS_STREAM_H
#define MS_STREAM_H

#include "plan.h"

/* A line's address decides its route between two CPUs, so a ping-pong takes all of a page's. */
#define MS_PING_PONG_BYTES 4096

struct ms_stream {
    const struct ms_loop *loop;
    char *buffer, *second, *third;
    const unsigned int *offsets;
    unsigned long pass;     /* steps in one pass */
    unsigned long position; /* steps into the current pass */
    unsigned long part;     /* steps in each of several streams' parts; else 0 */
    unsigned long grain;    /* the fewest steps worth a call */
    unsigned int turn;      /* ping-pong: this side writes when the count's lowest bit is this */
    unsigned long answers;  /* ping-pong: how often this side has written */
    u64 random;             /* the stopwatch's generator */
    struct ms_span span;
    /* read-back: its marks' key, and the wrong words of this pass and of the worst so far */
    u64 key;
    unsigned long wrong, most_wrong;
};

void ms_stream_open(struct ms_stream *stream, const struct ms_loop *loop, unsigned long size);

/*
 * Makes one call of the loop, of at most `steps` steps, and returns how many it made. Asked again
 * and again for what remains of a whole number of passes, it makes exactly that number.
 */
unsigned long ms_stream_advance(struct ms_stream *stream, unsigned long steps);

/* Loads the first byte of each of these steps, in each buffer. */
void ms_stream_read(const struct ms_stream *stream, unsigned long first, unsigned long steps);

#endif
