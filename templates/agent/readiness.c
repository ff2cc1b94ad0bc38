/* A load's `ready`: the wait until it prints a text, or until a command succeeds. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "clock.h"
#include "keeper.h"

#define BETWEEN_LOOKS 20000000ULL
#define UNKNOWN (-1)

/* As watch(), and it gives up if the program has failed. */
static enum happening watch_start(struct keeper *keeper, int other, u64 until)
{
    enum happening happening;

    keeper->phase = "before it was ready, ";
    do {
        happening = watch(keeper, other, until);
        if (happening == DISMISSED)
            give_up(keeper, "it was stopped");
        if (happening == ALL_ENDED && !keeper->program->kind->harnessed)
            check_hidden_failures(keeper);
        if (!keeper->child && keeper->status)
            give_up_on_status(keeper);
    } while (happening == CHILD_ENDED);
    keeper->phase = NULL;
    return happening;
}

static void await_text(struct keeper *keeper, u64 until)
{
    const char *text = keeper->program->ready;
    bool ended = false;

    while (!has_printed(keeper, text)) {
        if (ended || raw_clock() > until)
            give_up(keeper, "it %s without printing \"%s\"",
                    ended ? "ended" : "used up its timeout", text);
        ended = watch_start(keeper, -1, raw_clock() + BETWEEN_LOOKS) == ALL_ENDED;
    }
}

/* In a process of its own, so that nothing that the command starts is taken for the program's. */
__attribute__((noreturn)) static void run_probe(struct keeper probe, int output, int verdict)
{
    char *const arguments[] = {"/bin/sh", "-c", (char *)probe.program->ready_command, NULL};
    int status = UNKNOWN;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    probe.output = output;
    launch(&probe, arguments, -1, NULL);
    waitpid(probe.child, &status, 0);
    probe.child = 0;
    end_all(&probe);
    _exit(write(verdict, &status, sizeof(status)) < 0);
}

/* How the command ended, or UNKNOWN if it has not by then. */
static int probe_once(struct keeper *keeper, int output, u64 until)
{
    int ends[2], status = UNKNOWN;
    pid_t prober = pipe2(ends, O_CLOEXEC) ? -1 : fork();

    if (prober < 0)
        give_up(keeper, "its `ready` command cannot be started: %s", strerror(errno));
    if (prober == 0)
        run_probe(*keeper, output, ends[1]);
    close(ends[1]);
    if (watch_start(keeper, ends[0], until) != TIME_UP &&
        read(ends[0], &status, sizeof(status)) > 0)
        waitpid(prober, NULL, 0);
    close(ends[0]);
    return status;
}

static void await_command(struct keeper *keeper, u64 until)
{
    int output = memfd_create("ready", MFD_CLOEXEC), status;

    if (output < 0 || fcntl(output, F_SETFL, O_APPEND))
        give_up(keeper, "it cannot be watched over: %s", strerror(errno));
    while ((status = probe_once(keeper, output, ms_max(until, raw_clock() + LINGER)))) {
        if (watch_start(keeper, -1, raw_clock() + BETWEEN_LOOKS) == ALL_ENDED)
            give_up(keeper, "it ended before its `ready` command had succeeded");
        if (status != UNKNOWN && raw_clock() <= until)
            continue;
        /* The message ends with the command's output, which says why. */
        keeper->output = output;
        if (status == UNKNOWN)
            give_up(keeper, "it used up its timeout, and its `ready` command did not end");
        give_up_on(keeper, "it used up its timeout, and its `ready` command last", status);
    }
    close(output);
}

void await_readiness(struct keeper *keeper)
{
    u64 until = raw_clock() + keeper->program->timeout;

    if (keeper->program->ready)
        await_text(keeper, until);
    if (keeper->program->ready_command)
        await_command(keeper, until);
}
