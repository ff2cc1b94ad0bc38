/* The failures that a shell's own status does not show. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "keeper.h"

/* Each line is "KIND STATUS", from the functions of memscope/activities/shell/watch.py. */
static int reports = -1;

void expect_hidden_failures(struct keeper *keeper)
{
    if (reports < 0)
        reports = share_file(keeper, "MEMSCOPE_FAILURES");
}

/* A broken pipe is no failure, and nor is a program that was told to end. */
static bool is_harmless(const struct keeper *keeper, int status)
{
    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - SHELL_SIGNAL;

    return !status || signal == SIGPIPE || signal == SIGTERM || signal == SIGINT ||
           signal == SIGHUP || (signal == SIGKILL && keeper->program->kills);
}

void note_orphan(struct keeper *keeper, int status)
{
    if (!keeper->orphan_status && !is_harmless(keeper, status))
        keeper->orphan_status = status;
}

/* Python and Rust ignore SIGPIPE, and then fail with a message. */
static bool broke_its_pipe(const struct keeper *keeper, const char *kind)
{
    return !strcmp(kind, "unread") && has_printed(keeper, "Broken pipe");
}

void check_hidden_failures(struct keeper *keeper)
{
    char *text = read_whole(reports), *line, *rest = text, kind[16];
    unsigned int broken_pipes = 0;
    int status;

    while ((line = strsep(&rest, "\n")) && rest) {
        if (sscanf(line, "%15s %d", kind, &status) != 2)
            continue;
        /* The message cannot be traced to its writer, so it excuses only one. */
        if (!broken_pipes && broke_its_pipe(keeper, kind)) {
            broken_pipes++;
            continue;
        }
        give_up_on(keeper,
                   strcmp(kind, "background") ? "a program in its pipeline"
                                              : "a program that it put in the background",
                   W_EXITCODE(status, 0));
    }
    free(text);
    if (keeper->orphan_status)
        give_up_on(keeper, "a process that it left behind", keeper->orphan_status);
}

void forget_hidden_failures(struct keeper *keeper)
{
    if (ftruncate(reports, 0))
        give_up(keeper, "the file of its failures cannot be emptied");
}
