/* The contract between the engine and a generated loop. */
#ifndef MS_SPAN_H
#define MS_SPAN_H

#define MS_MAX_CHAINS 64
/* In each line of the code that `fetch` runs, the address of the next stands at this byte. */
#define MS_LINK_IN_CODE 24

/*
 * Every member is one machine word, so that assembly finds member N at N words.
 *
 * A step is one position in the buffer. A loop makes exactly `steps` steps (at least one, and not
 * always a multiple of its unrolling), starts again from the same place until it has done so
 * `repeats` times, and changes nothing here but `heads`. A span starts at a multiple of the loop's
 * unrolling from the beginning of a pass, and never runs past the end of one. A chase may also be
 * asked for no step at all.
 *
 * A loop with several streams begins with `rounds` rounds, which may be none. In a round each
 * stream makes a turn of some steps. `steps` more steps, which may be none, then follow each other
 * as usual.
 *
 * A loop may return with stores still buffered: a barrier in each call would be timed with it. The
 * caller drains them before it reads the clock for a sample. Only the flushes of lines that the
 * loop has done with are complete on return.
 */
struct ms_span {
    char *at;                    /* sweep: the first step's address; scatter: the buffer's base */
    char *to;                    /* the same in the second buffer, for a loop that has one */
    char *also;                  /* and in the third */
    unsigned long steps;         /* chase: loads, over all chains in turn, starting with chain 0 */
    unsigned long repeats;       /* at least 1; always 1 for chase and idle */
    const unsigned int *offsets; /* scatter: each step's distance from the base, in 4-byte units */
    unsigned long rounds;
    long onward;                /* bytes from the start of a turn to that of the next stream's */
    long back;                  /* from that of the last stream's to the first stream's next */
    long beyond;                /* from where the first stream ends to the first of `steps` */
    void *heads[MS_MAX_CHAINS]; /* chase: where each chain stands */
};

typedef void ms_loop_fn(struct ms_span *span);

/* A loop's own buffer set-up. It runs on the loop's CPU, untimed, after the engine's. */
typedef void ms_setup_fn(void *buffer, unsigned long size, unsigned long seed);

#endif
