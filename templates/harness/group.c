/*
 * -s: tasks that have their first release together. They meet in a file, on which each holds a
 * shared lock during its set-up. The one that gets SIGUSR1 waits for those, and writes the time.
 */
#include "harness.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define LOOK_EVERY (MS_SECOND / 500)
#define LEAD (MS_SECOND / 20)

static char path[MS_LONGEST_GROUP + 64];
static int meeting;
static sigset_t release_signal;

static uint64_t agreed_time(void)
{
    uint64_t time;

    return pread(meeting, &time, sizeof(time), 0) == sizeof(time) ? time : 0;
}

static _Noreturn void give_up(void)
{
    ms_fail(1, "-s cannot use %s: %s. Give the group another name.", path, strerror(errno));
}

/* Before benchmark_init, so that the task's threads block the signal too. */
void ms_group_join(void)
{
    if (!ms_settings.group)
        return;
    sigemptyset(&release_signal);
    sigaddset(&release_signal, SIGUSR1);
    sigprocmask(SIG_BLOCK, &release_signal, NULL);
    snprintf(path, sizeof(path), "/dev/shm/memscope-group-%u-%s", geteuid(), ms_settings.group);
    meeting = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (meeting < 0 || flock(meeting, LOCK_SH))
        give_up();
    if (agreed_time())
        ms_fail(1, "its group has just been released. Start all tasks before you send SIGUSR1.");
}

static void release_group(void)
{
    uint64_t time;

    if (TEMP_FAILURE_RETRY(flock(meeting, LOCK_EX)))
        give_up();
    if (!agreed_time()) {
        /* The name is free for the next group from here on, whatever becomes of this task. */
        unlink(path);
        time = ms_now() + LEAD;
        if (pwrite(meeting, &time, sizeof(time), 0) != sizeof(time))
            give_up();
    }
    flock(meeting, LOCK_UN);
}

uint64_t ms_group_wait(void)
{
    struct timespec pause = ms_timespec(LOOK_EVERY);
    uint64_t time;

    flock(meeting, LOCK_UN);
    while (!(time = agreed_time()))
        if (sigtimedwait(&release_signal, NULL, &pause) == SIGUSR1)
            release_group();
    close(meeting);
    return time;
}
