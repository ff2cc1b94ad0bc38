/*
 * A task in the manner of RT-Bench's later ones: -b WORKERS HEADINGS [FAULT]. Each worker counts
 * its turns, and those counts are the task's own measurements.
 */
#include "logging.h"
#include "multithread.h"
#include "periodic_benchmark.h"

#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *fault = "";
static double turns[4];

static void *work(void *own)
{
    usleep(2000);
    *(double *)own += 1;
    if (!strcmp(fault, "worker"))
        set_multithread_status(MULTITHREAD_ERR);
    if (!strcmp(fault, "exit"))
        pthread_exit(NULL);
    return NULL;
}

int benchmark_init(int count, void **arguments)
{
    int workers = atoi((char *)arguments[0]);

    if (count > 2)
        fault = (char *)arguments[2];
    extra_measurement.num_elements = workers;
    extra_measurement.header = strdup((char *)arguments[1]);
    extra_measurement.data = (double *)calloc(workers, sizeof(double));
    for (int i = 0; i < workers; i++)
        if (create_bench_thread(NULL, work, &turns[i]) < 0)
            return -1;
    ologf(LOG_LEVEL_TRACE, "set up\n");
    fflush(stdout);
    if (!strcmp(fault, "slow"))
        usleep(200000);
    return 0;
}

void benchmark_execution(int count, void **arguments)
{
    (void)count, (void)arguments;
    if (strcmp(fault, "unstarted"))
        main_thread_sync_start();
    if (strcmp(fault, "unawaited"))
        main_thread_sync_end();
}

void benchmark_log_data(void)
{
    if (!strcmp(fault, "slow-log"))
        usleep(30000);
    if (!strcmp(fault, "faulting-log"))
        mmap(NULL, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    for (int i = 0; i < extra_measurement.num_elements; i++)
        extra_measurement.data[i] = strcmp(fault, "nan") ? turns[i] + i / 4.0 : NAN;
    extra_measurement.status = EXTRA_MEASUREMENT_VALID;
}

void benchmark_teardown(int count, void **arguments)
{
    (void)count, (void)arguments;
    free(extra_measurement.header);
    free(extra_measurement.data);
    close_output_file(log_filep);
}
