/* After each job of an observed task, the agent learns the mean length of the jobs so far. */
#include "harness.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

static uint64_t *run_time;

bool ms_progress_open(void)
{
    const char *path = getenv("MEMSCOPE_PROGRESS");
    int file;

    if (!ms_settings.driven || !path)
        return false;
    file = open(path, O_RDWR | O_CLOEXEC);
    run_time = mmap(NULL, sizeof(*run_time), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (run_time == MAP_FAILED)
        ms_fail(1, "MEMSCOPE_PROGRESS names no file that can be mapped. Unset it.");
    close(file);
    return true;
}

void ms_progress_note(const struct ms_job *job)
{
    static uint64_t total, count;
    uint64_t mean;

    if (!run_time)
        return;
    total += job->end - job->start;
    mean = total / ++count;
    __atomic_store_n(run_time, mean ? mean : 1, __ATOMIC_RELAXED);
}
