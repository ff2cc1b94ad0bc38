/* After each job of an observed task, the agent learns the mean length of the jobs so far. */
#include "harness.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

/* As the agent's `struct progress`. */
static struct {
    uint64_t run_time, fitted_period;
} *progress;

bool ms_progress_open(void)
{
    const char *path = getenv("MEMSCOPE_PROGRESS");
    int file;

    if (!ms_settings.driven || !path)
        return false;
    file = open(path, O_RDWR | O_CLOEXEC);
    progress = mmap(NULL, sizeof(*progress), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (progress == MAP_FAILED)
        ms_fail(1, "MEMSCOPE_PROGRESS names no file that can be mapped. Unset it.");
    close(file);
    return true;
}

void ms_progress_note(const struct ms_job *job)
{
    static uint64_t total, count;
    uint64_t mean;

    if (!progress)
        return;
    total += job->end - job->start;
    mean = total / ++count;
    __atomic_store_n(&progress->run_time, mean ? mean : 1, __ATOMIC_RELAXED);
}

void ms_progress_note_fitted_period(void)
{
    if (progress)
        __atomic_store_n(&progress->fitted_period, ms_settings.period, __ATOMIC_RELAXED);
}
