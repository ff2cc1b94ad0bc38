/*
 * The program on the target. This process takes the board's lock and sets the board up; a child
 * serves the requests; however the child ends, this process puts the board back. If this process is
 * killed, a second child puts back the clocks and resctrl.
 *
 * By hand: ./agent [--module memscope.ko] < requests.txt
 */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "board.h"
#include "keeper.h"
#include "open_files.h"
#include "partitions.h"
#include "reply.h"
#include "runner.h"
#include "serve.h"
#include "settings.h"

enum setting {
    MODULE,
    STAY, /* load the module and leave it there */
    SET,  /* PATH=VALUE; it may be repeated */
    SETUP,
    TEARDOWN,
    HOLDER, /* read from /proc by an agent that finds the board locked */
    PATIENCE,
    SETTINGS,
};

static const struct option options[] = {
    {"module", required_argument, NULL, MODULE},     {"stay", no_argument, NULL, STAY},
    {"set", required_argument, NULL, SET},           {"setup", required_argument, NULL, SETUP},
    {"teardown", required_argument, NULL, TEARDOWN}, {"holder", required_argument, NULL, HOLDER},
    {"patience", required_argument, NULL, PATIENCE}, {NULL, 0, NULL, 0},
};

static const char *settings[SETTINGS];
static char **assignments; /* of each --set; ends with NULL */
static volatile pid_t server;
static volatile sig_atomic_t stopping;

static void stop_server(int signal_number)
{
    (void)signal_number;
    stopping = 1;
    if (server > 0)
        kill(server, SIGKILL);
}

static void carry_on(int signal_number)
{
    (void)signal_number;
}

/* If memory runs out after all, the kernel is to pick the measurement and nothing of the user's. */
static void volunteer_for_oom(void)
{
    FILE *score = fopen("/proc/self/oom_score_adj", "we");

    if (score) {
        fputs("1000", score);
        fclose(score);
    }
}

static int run_server(void)
{
    const char *fault = open_resctrl();

    if (!fault)
        return serve();
    reply_error("%s", fault);
    return EXIT_FAILURE;
}

static bool remove_left_groups(void)
{
    int tree = open(RESCTRL_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool removed = tree < 0 || remove_groups(tree);

    if (!removed)
        reply_error("the groups " RESCTRL_FOLDER "/" GROUP_NAME "* cannot be removed (%s); "
                    "remove them with rmdir, as root",
                    strerror(errno));
    close(tree);
    return removed;
}

static bool put_back(void)
{
    bool removed = remove_left_groups();

    return restore_files() && removed;
}

/*
 * The sweeper sleeps until this process and the server have both gone. It inherits the board's
 * lock, so the next agent waits for it. Returns its id, or -1.
 */
static pid_t start_sweeper(void)
{
    sigset_t all;
    pid_t sweeper;
    int ends[2];
    char byte;

    if (pipe2(ends, O_CLOEXEC))
        return -1;
    sweeper = fork();
    if (sweeper) {
        close(ends[0]);
        return sweeper;
    }
    close(ends[1]);
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "memscope-sweep");
    while (read(ends[0], &byte, 1) < 0 && errno == EINTR)
        continue;
    _exit(put_back() ? EXIT_SUCCESS : EXIT_FAILURE);
}

static bool await_server(void)
{
    int status = -1;

    server = fork();
    if (server == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        volunteer_for_oom();
        allow_more_files();
        expect_runner(settings[PATIENCE] ? atoi(settings[PATIENCE]) : 0);
        exit(run_server());
    }
    if (stopping)
        stop_server(0);
    if (server < 0 || waitpid(server, &status, 0) < 0) {
        reply_error("the agent cannot fork: %s", strerror(errno));
    } else if (WIFSIGNALED(status) && !stopping) {
        /* Ends a line that the child may have left half written. */
        putchar('\n');
        reply_error("the measurement was ended by signal %d (%s)", WTERMSIG(status),
                    strsignal(WTERMSIG(status)));
    }
    server = 0;
    return status == 0;
}

static bool supervise(void)
{
    bool succeeded;
    pid_t sweeper;
    char **each;

    for (each = assignments; *each; each++) {
        if (!set_file(*each)) {
            restore_files();
            return false;
        }
    }
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    sweeper = start_sweeper();
    if (sweeper < 0)
        reply_error("the agent cannot fork: %s", strerror(errno));
    succeeded = sweeper > 0 && await_server();
    succeeded &= put_back();
    if (sweeper > 0 && !kill(sweeper, SIGKILL))
        waitpid(sweeper, NULL, 0);
    /* A server that was killed has left its keepers and their programs. */
    end_children();
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    return succeeded;
}

static bool with_module(void)
{
    bool served;

    if (!settings[MODULE])
        return supervise();
    if (!settings[STAY] && !access("/sys/module/memscope/parameters/general", F_OK)) {
        reply_error("the general module is loaded; remove it with `memscope platform unload`");
        return false;
    }
    /* An agent that was killed outright has left its module behind. */
    if (!unload_module() || !load_module(settings[MODULE]))
        return false;
    if (settings[STAY]) {
        reply("ready");
        return true;
    }
    served = supervise();
    return unload_module() && served;
}

int main(int count, char **arguments)
{
    char **next = assignments = calloc(count, sizeof(*assignments));
    bool succeeded;
    int setting;

    if (act_as_guest)
        act_as_guest(count, arguments);
    while ((setting = getopt_long(count, arguments, "", options, NULL)) != -1) {
        if (setting >= SETTINGS)
            return 2;
        settings[setting] = optarg ? optarg : "";
        if (setting == SET)
            *next++ = optarg;
    }
    /* A handler, since the descriptor's commands would inherit SIG_IGN. */
    signal(SIGPIPE, carry_on);
    signal(SIGHUP, stop_server);
    signal(SIGINT, stop_server);
    signal(SIGTERM, stop_server);
    if (!lock_board(settings[HOLDER]))
        return EXIT_FAILURE;
    watch_kernel_log();
    succeeded = !settings[SETUP] || run_hook("setup", settings[SETUP]);
    /* Groups are left if every process of an agent was killed. They would limit this run too. */
    succeeded = succeeded && remove_left_groups() && with_module();
    if (settings[TEARDOWN] && !run_hook("teardown", settings[TEARDOWN]))
        succeeded = false;
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
