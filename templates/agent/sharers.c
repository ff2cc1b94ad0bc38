/* What the campaign's other programs take of an observed command's CPUs, as a server does. */
#include <dirent.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "keeper.h"
#include "plan.h"

#define SECOND 1000000000ULL

static bool may_run_here(pid_t process)
{
    size_t bytes = CPU_ALLOC_SIZE(ms_plan.cpu_limit);
    cpu_set_t *own = calloc(1, bytes), *its = calloc(1, bytes);
    bool may = true;

    if (own && its && !sched_getaffinity(0, bytes, own) &&
        !sched_getaffinity(process, bytes, its)) {
        CPU_AND_S(bytes, own, own, its);
        may = CPU_COUNT_S(bytes, own) > 0;
    }
    free(own);
    free(its);
    return may;
}

/* With that of the children that it has waited for, which Linux tells only in ticks. */
static u64 cpu_time_of(pid_t process)
{
    struct process_state state;
    struct timespec used;
    clockid_t clock;

    if (clock_getcpuclockid(process, &clock) || clock_gettime(clock, &used) ||
        !read_state(process, process, &state))
        return 0;
    return used.tv_sec * SECOND + used.tv_nsec +
           state.childrens_ticks * (SECOND / sysconf(_SC_CLK_TCK));
}

u64 sharers_time(void)
{
    DIR *processes = opendir("/proc");
    struct dirent *entry;
    u64 sum = 0;

    while (processes && (entry = readdir(processes))) {
        pid_t process = atoi(entry->d_name);

        /* All keepers have one parent. */
        if (process > 0 && process != getpid() && descends_from(process, getppid()) &&
            may_run_here(process))
            sum += cpu_time_of(process);
    }
    if (processes)
        closedir(processes);
    return sum;
}
