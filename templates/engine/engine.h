/* Runs loops on many CPUs in step, one visit at a time. */
#ifndef MS_ENGINE_H
#define MS_ENGINE_H

#include "visit.h"

enum ms_status {
    MS_RUNNING,
    MS_DONE,
    MS_FAILED,
    MS_NO_MEMORY, /* `fresh` may help, since kept buffers can fragment a small pool */
    MS_AWAITING,  /* hosted: every load's window is open, until ms_engine_end_sample() */
};

struct ms_results {
    struct ms_outcome *outcomes;     /* one for each part */
    struct ms_window *windows;       /* for each part in turn, one for each sample */
    struct ms_load_time *load_times; /* one for each of the visit's timings */
};

/* The parts and the results belong to the engine until ms_engine_finish(). */
void ms_engine_start(const struct ms_visit *visit, const struct ms_part *parts,
                     const struct ms_results *results);

/* MS_RUNNING or MS_AWAITING until every CPU has stopped. */
enum ms_status ms_engine_status(void);

void ms_engine_end_sample(void);

/* Stops the visit if it still runs, and waits for every CPU. `error` takes MS_ERROR_BYTES. */
enum ms_status ms_engine_finish(char *error);

/* Frees the buffers that were kept for later visits. */
void ms_engine_release(void);

/* For the engine's own files: ends the visit on every CPU. The first reason given is kept. */
__attribute__((format(printf, 2, 3))) void ms_fail(enum ms_status status, const char *format, ...);

#endif
