/* The threads of multithread.h. Its names are weak, since a task may have its own use for them. */
#include "harness.h"

#include <errno.h>
#include <semaphore.h>
#include <unistd.h>

#include "multithread.h"

#define MOST_WORKERS 256

static struct worker {
    pthread_t thread;
    sem_t start;
    void *(*work)(void *);
    void *argument;
} workers[MOST_WORKERS];

static int count;
static sem_t done;
static _Atomic enum thread_execution_status state = MULTITHREAD_DISABLED;

static void await(sem_t *semaphore)
{
    TEMP_FAILURE_RETRY(sem_wait(semaphore));
}

static void on_early_end(void *unused)
{
    (void)unused;
    ms_fail(1, "a worker thread called pthread_exit or was cancelled, and later jobs need it. Make "
               "its function return.");
}

static void *serve(void *own)
{
    struct worker *worker = own;

    pthread_cleanup_push(on_early_end, NULL);
    for (await(&worker->start); state != MULTITHREAD_DISABLED; await(&worker->start)) {
        worker->work(worker->argument);
        sem_post(&done);
    }
    pthread_cleanup_pop(false);
    return NULL;
}

static void wake_all(enum thread_execution_status next)
{
    ms_workers_await();
    state = next;
    for (int i = 0; i < count; i++)
        sem_post(&workers[i].start);
}

void ms_workers_await(void)
{
    if (state != MULTITHREAD_ENABLED)
        return;
    for (int i = 0; i < count; i++)
        await(&done);
    state = MULTITHREAD_WAITING_END;
}

void ms_workers_check(void)
{
    if (state == MULTITHREAD_INITIALIZING)
        ms_fail(1, "no job started the task's worker threads. Call main_thread_sync_start and "
                   "main_thread_sync_end in benchmark_execution.");
}

void ms_workers_end(void)
{
    wake_all(MULTITHREAD_DISABLED);
    for (; count; count--)
        pthread_join(workers[count - 1].thread, NULL);
}

__attribute__((weak)) int create_bench_thread(pthread_attr_t *attributes, void *(*work)(void *),
                                              void *argument)
{
    struct worker *worker = &workers[count];

    if (count == MOST_WORKERS)
        ms_fail(1, "the task has more than %d worker threads. Make fewer.", MOST_WORKERS);
    ms_workers_await();
    if (!count)
        sem_init(&done, 0, 0);
    *worker = (struct worker){.work = work, .argument = argument};
    sem_init(&worker->start, 0, 0);
    if ((errno = pthread_create(&worker->thread, attributes, serve, worker)))
        return -1;
    count++;
    state = MULTITHREAD_INITIALIZING;
    return 0;
}

__attribute__((weak)) int main_thread_sync_start(void)
{
    if (!count)
        return -1;
    wake_all(MULTITHREAD_ENABLED);
    return 0;
}

__attribute__((weak)) int main_thread_sync_end(void)
{
    ms_workers_await();
    return count ? 0 : -1;
}

__attribute__((weak)) void destroy_bench_threads(void)
{
    ms_workers_end();
}

__attribute__((weak)) enum thread_execution_status get_multithread_status(void)
{
    return state;
}

__attribute__((weak)) int set_multithread_status(enum thread_execution_status status)
{
    if (status == MULTITHREAD_ERR)
        ms_fail(1, "the task reported a fault of its worker threads. Check its own messages.");
    return -1;
}
