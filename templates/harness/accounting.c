/* What the kernel's files say of the limits on the task's CPU time, and of how that is counted. */
#include "harness.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define MOST_QUOTAS 8
#define MICROSECOND 1000

/* The cpu.stat of each cgroup around the task that has a quota. */
static int quotas[MOST_QUOTAS];
static unsigned int quota_count;
static bool cgroups_found;

bool ms_read_text(int file, char *text, size_t room)
{
    ssize_t length = pread(file, text, room - 1, 0);

    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

bool ms_read_file(int folder, const char *name, char *text, size_t room)
{
    int file = openat(folder, name, O_RDONLY | O_CLOEXEC);
    bool found;

    *text = '\0';
    if (file < 0)
        return false;
    found = ms_read_text(file, text, room);
    close(file);
    return found;
}

static void look_at_cgroup(const char *path)
{
    int folder = open(path, O_PATH | O_CLOEXEC);
    char text[64];

    if (folder < 0)
        return;
    cgroups_found |= !faccessat(folder, "cgroup.procs", F_OK, 0);
    /* Without a quota, the first says "max" and the second -1. */
    if ((ms_read_file(folder, "cpu.max", text, sizeof(text)) ||
         ms_read_file(folder, "cpu.cfs_quota_us", text, sizeof(text))) &&
        atoll(text) > 0 && quota_count < MOST_QUOTAS)
        quotas[quota_count++] = openat(folder, "cpu.stat", O_RDONLY | O_CLOEXEC);
    close(folder);
}

/* A container's mount may begin at its own cgroup, which the walk upwards then ends at. */
static void look_at_cgroups(const char *mount, const char *group)
{
    char path[PATH_MAX], *slash;

    snprintf(path, sizeof(path), "%s%.*s/", mount, group[1] == '\n' ? 0 : (int)strcspn(group, "\n"),
             group);
    while ((slash = strrchr(path + strlen(mount), '/'))) {
        *slash = '\0';
        look_at_cgroup(path);
    }
}

bool ms_quotas_open(void)
{
    char text[8192];
    const char *line;

    ms_read_file(AT_FDCWD, "/proc/self/cgroup", text, sizeof(text));
    if ((line = strstr(text, ":cpu:")) || (line = strstr(text, ":cpu,")) ||
        (line = strstr(text, ",cpu:")))
        look_at_cgroups("/sys/fs/cgroup/cpu", strchr(line + 1, ':') + 1);
    else if ((line = strstr(text, "0::/")))
        look_at_cgroups("/sys/fs/cgroup", line + strlen("0::"));
    return quota_count;
}

int64_t ms_quotas_throttled(void)
{
    static const char version_1[] = "throttled_time ", version_2[] = "throttled_usec ";
    int64_t total = 0;
    char text[1024];
    const char *line;

    for (unsigned int i = 0; i < quota_count; i++) {
        ms_read_text(quotas[i], text, sizeof(text));
        if ((line = strstr(text, version_1)))
            total += atoll(line + strlen(version_1));
        else if ((line = strstr(text, version_2)))
            total += atoll(line + strlen(version_2)) * MICROSECOND;
        else
            return MS_UNKNOWN;
    }
    return cgroups_found ? total : MS_UNKNOWN;
}

static int64_t microseconds_in(const char *path)
{
    char text[32];

    return ms_read_file(AT_FDCWD, path, text, sizeof(text)) ? atoll(text) * MICROSECOND : 0;
}

struct ms_accounting ms_read_accounting(void)
{
    struct ms_accounting found = {0};
    uint64_t interrupt_ticks = 0, stolen_ticks = 0;
    char text[256];

    if (ms_read_file(AT_FDCWD, "/proc/stat", text, sizeof(text)))
        sscanf(text, "cpu %*u %*u %*u %*u %*u %" SCNu64 " %*u %" SCNu64, &interrupt_ticks,
               &stolen_ticks);
    found.counts_interrupt_time = interrupt_ticks;
    found.counts_stolen_time = stolen_ticks;
    if (ms_settings.policy == SCHED_DEADLINE) {
        found.runtime = ms_settings.reservation.runtime;
        found.period = ms_settings.reservation.period;
    } else if (ms_settings.policy == SCHED_FIFO || ms_settings.policy == SCHED_RR) {
        found.runtime = microseconds_in("/proc/sys/kernel/sched_rt_runtime_us");
        found.period = microseconds_in("/proc/sys/kernel/sched_rt_period_us");
        if (found.runtime < 0 || found.runtime >= found.period)
            found.runtime = found.period = 0;
    }
    return found;
}
