/* Worker threads for a task, under the names that RT-Bench's benchmarks use. */
#ifndef MS_MULTITHREAD_H
#define MS_MULTITHREAD_H

#include "optional_features.h"

#include <pthread.h>

#ifdef __cplusplus
extern "C" {
#endif

enum thread_execution_status {
    MULTITHREAD_ERR = -1,
    MULTITHREAD_DISABLED,
    MULTITHREAD_INITIALIZING,
    MULTITHREAD_WAITING_START,
    MULTITHREAD_ENABLED,
    MULTITHREAD_WAITING_END,
};

/* In benchmark_init: a thread that calls `work` once each time that the workers are started. */
int create_bench_thread(pthread_attr_t *attributes, void *(*work)(void *), void *argument);

/* In a job: the first starts all workers, and the second waits until all are done. */
int main_thread_sync_start(void);
int main_thread_sync_end(void);

/* The harness calls this before benchmark_teardown. */
void destroy_bench_threads(void);

enum thread_execution_status get_multithread_status(void);

/* MULTITHREAD_ERR, from any thread, fails the task. The other states are the harness's: -1. */
int set_multithread_status(enum thread_execution_status status);

#ifdef __cplusplus
}
#endif

#endif
