#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "budgets.h"
#include "clock.h"
#include "keeper.h"
#include "open_files.h"
#include "partitions.h"
#include "plan.h"
#include "reply.h"

/* The output goes to a file in memory, since a reader of a pipe would have to run beside it. */
#define MOST_OUTPUT (64 << 20)
#define HEAD_KEPT 4096
#define TAIL_KEPT 12288
#define TAIL_IN_AN_ERROR 240
#define LOOK_MILLISECONDS 100

static off_t size_of(int file)
{
    struct stat facts;

    return fstat(file, &facts) ? 0 : facts.st_size;
}

char *read_whole(int file)
{
    off_t size = size_of(file);
    char *text = calloc(size + 1, 1);

    if (text && pread(file, text, size, 0) == size)
        return text;
    free(text);
    return NULL;
}

/* Holding on to the lines of other keepers would keep them from seeing the agent go. */
static void close_others(const struct program *program)
{
    DIR *open_files = opendir("/proc/self/fd");
    struct dirent *entry;

    while (open_files && (entry = readdir(open_files))) {
        int file = atoi(entry->d_name);

        if (file > STDERR_FILENO && file != program->line && file != program->report &&
            file != program->progress && file != dirfd(open_files))
            close(file);
    }
    if (open_files)
        closedir(open_files);
}

/* Programs work in files/, beside the agent. */
static bool enter_files(void)
{
    char *agent = realpath("/proc/self/exe", NULL);
    bool beside = agent && !chdir(dirname(agent));

    free(agent);
    return beside && (!mkdir("files", 0700) || errno == EEXIST) && !chdir("files");
}

static bool set_environment(const struct program *program)
{
    const char *entry = program->environment ? program->environment : program->variables;

    if (program->environment && clearenv())
        return false;
    for (; entry && *entry; entry += strlen(entry) + 1)
        if (putenv((char *)entry))
            return false;
    return true;
}

void keep(const struct program *program)
{
    struct keeper keeper = {.program = program, .report = fdopen(program->report, "w")};
    int unjoined = program->partition ? join_partition(program->partition - 1) : 0;
    sigset_t all, awaited;

    close_others(program);
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    keeper.signals = signalfd(-1, &awaited, SFD_CLOEXEC | SFD_NONBLOCK);
    keeper.output = memfd_create("output", MFD_CLOEXEC);
    if (!keeper.report)
        _exit(EXIT_FAILURE);
    if (keeper.signals < 0 || fcntl(keeper.output, F_SETFL, O_APPEND) ||
        prctl(PR_SET_CHILD_SUBREAPER, 1) || !enter_files())
        give_up(&keeper, "it cannot be watched over: %s", strerror(errno));
    if (unjoined)
        give_up(&keeper, "it cannot join its resctrl group: %s", strerror(unjoined));
    if (program->guest_request && !keep_guest)
        give_up(&keeper, "this build has no guests");
    if (program->guest_request)
        keep_guest(&keeper);
    if (program->account && claim_account(program->account - 1) < 0)
        give_up(&keeper, "its budget cannot follow it: %s", strerror(errno));
    if (!set_environment(program))
        give_up(&keeper, "its variables cannot be set: %s", strerror(errno));
    if (program->heap)
        setenv("MEMSCOPE_HEAP", program->heap, 1);
    else
        unsetenv("MEMSCOPE_HEAP");
    program->kind->keep(&keeper);
    end_all(&keeper);
    _exit(fflush(keeper.report) ? EXIT_FAILURE : EXIT_SUCCESS);
}

void pin_to_program(const struct keeper *keeper)
{
    size_t bytes = CPU_ALLOC_SIZE(ms_plan.cpu_limit);
    cpu_set_t *cpus = calloc(1, bytes);
    char *rest = (char *)keeper->program->cpus;

    while (cpus && *rest) {
        CPU_SET_S(strtoul(rest, &rest, 10), bytes, cpus);
        rest += !!*rest;
    }
    if (!cpus || sched_setaffinity(0, bytes, cpus)) {
        fprintf(keeper->report, "it cannot have CPU %s; is it still online?",
                keeper->program->cpus);
        fflush(keeper->report);
        _exit(EXIT_FAILURE);
    }
    free(cpus);
}

/* The first library that defines malloc is the one that counts, and the user's own stay. */
static void preload_first(const char *library)
{
    const char *others = getenv("LD_PRELOAD");
    char *all;

    if (asprintf(&all, "%s%s%s", library, others ? ":" : "", others ? others : "") < 0)
        _exit(127);
    setenv("LD_PRELOAD", all, 1);
}

static void become(const struct keeper *keeper, char *const *arguments, int passed,
                   const char *preload)
{
    sigset_t none;

    pin_to_program(keeper);
    /* So that a script's `kill 0` reaches only its own. */
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(keeper->output, STDOUT_FILENO);
    dup2(keeper->output, STDERR_FILENO);
    if (passed >= 0) {
        dup2(passed, PASSED_AS);
        fcntl(PASSED_AS, F_SETFD, 0);
    }
    if (preload)
        preload_first(preload);
    if (keeper->program->directory && chdir(keeper->program->directory)) {
        dprintf(STDERR_FILENO, "%s: %s\n", keeper->program->directory, strerror(errno));
        _exit(127);
    }
    allow_usual_files();
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execv(arguments[0], arguments);
    dprintf(STDERR_FILENO, "%s: %s\n", arguments[0], strerror(errno));
    _exit(127);
}

void launch(struct keeper *keeper, char *const *arguments, int passed, const char *preload)
{
    keeper->child = ftruncate(keeper->output, 0) ? -1 : fork();
    if (keeper->child == 0)
        become(keeper, arguments, passed, preload);
    keeper->first = keeper->child;
    if (keeper->child < 0)
        give_up(keeper, "it cannot be started: %s", strerror(errno));
}

static void check_output(struct keeper *keeper)
{
    bool observed = keeper->program->role == MS_OBSERVED;

    if (size_of(keeper->output) <= MOST_OUTPUT)
        return;
    if (ftruncate(keeper->output, 0) || observed)
        give_up(keeper, "it printed more than %d MiB; send its output to /dev/null",
                MOST_OUTPUT >> 20);
}

enum happening watch(struct keeper *keeper, int other, u64 until)
{
    struct pollfd files[] = {
        {other, POLLIN, 0}, {keeper->program->line, POLLIN, 0}, {keeper->signals, POLLIN, 0}};
    struct signalfd_siginfo signal_seen;
    int status, milliseconds = 0;
    pid_t ended;
    char order;
    u64 now;

    for (;;) {
        poll(files, 3, milliseconds);
        if (files[0].revents)
            return READABLE;
        while (read(keeper->signals, &signal_seen, sizeof(signal_seen)) > 0)
            continue;
        check_output(keeper);
        while ((ended = waitpid(-1, &status, WNOHANG)) > 0) {
            if (ended == keeper->child) {
                keeper->child = 0;
                keeper->status = status;
                return CHILD_ENDED;
            }
            note_orphan(keeper, status);
        }
        if (ended < 0)
            return ALL_ENDED;
        /* An observed run goes on to its end, so that its output has the whole story. */
        if (keeper->program->role != MS_OBSERVED && !keeper->program->kind->harnessed)
            check_hidden_failures(keeper);
        if (files[1].revents)
            return read(files[1].fd, &order, 1) == 1 ? ORDERED : DISMISSED;
        now = raw_clock();
        if (now >= until)
            return TIME_UP;
        milliseconds = ms_min(LOOK_MILLISECONDS, (until - now) / 1000000 + 1);
    }
}

void answer(const struct keeper *keeper)
{
    send(keeper->program->line, "a", 1, MSG_NOSIGNAL);
}

bool is_dismissed(const struct keeper *keeper)
{
    struct pollfd line = {.fd = keeper->program->line};

    return poll(&line, 1, 0) > 0;
}

bool await_order(const struct keeper *keeper)
{
    char order;

    return read(keeper->program->line, &order, 1) == 1;
}

void await_loads(struct keeper *keeper)
{
    answer(keeper);
    if (!await_order(keeper))
        give_up(keeper, "it was stopped");
}

void note_run_time(const struct keeper *keeper, u64 length)
{
    static u64 total, count;

    total += length;
    count++;
    __atomic_store_n(&keeper->program->known->run_time, total / count, __ATOMIC_RELAXED);
}

void name_file(struct keeper *keeper, int file, const char *variable)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/fd/%d", getpid(), file);
    if (file < 0 || setenv(variable, path, 1))
        give_up(keeper, "it cannot be watched over: %s", strerror(errno));
}

int share_file(struct keeper *keeper, const char *variable)
{
    int file = memfd_create(variable, MFD_CLOEXEC);

    name_file(keeper, file, variable);
    return file;
}

bool has_printed(const struct keeper *keeper, const char *text)
{
    off_t size = size_of(keeper->output);
    char *output = malloc(size + 1);
    ssize_t length = output ? pread(keeper->output, output, size, 0) : -1;
    bool found = length > 0 && memmem(output, length, text, strlen(text));

    free(output);
    return found;
}

/* A long output is cut between words, since a part of a number would read as another number. */
void report_output(const struct keeper *keeper)
{
    static const char cut[] = "\n[...]\n";
    char text[HEAD_KEPT + sizeof(cut) + TAIL_KEPT];
    off_t size = size_of(keeper->output);
    ssize_t length = pread(keeper->output, text, HEAD_KEPT + TAIL_KEPT, 0), tail, part = 0;

    if (size > HEAD_KEPT + TAIL_KEPT) {
        for (length = HEAD_KEPT; length && !isspace((unsigned char)text[length - 1]);)
            length--;
        length = stpcpy(text + length, cut) - text;
        tail = pread(keeper->output, text + length, TAIL_KEPT, size - TAIL_KEPT);
        while (part < tail && !isspace((unsigned char)text[length + part]))
            part++;
        if (part < tail) {
            memmove(text + length, text + length + part, tail - part);
            length += tail - part;
        }
    }
    fputs("\"output\":", keeper->report);
    print_string(keeper->report, text, length > 0 ? length : 0);
}

void give_up(struct keeper *keeper, const char *format, ...)
{
    char tail[TAIL_IN_AN_ERROR + 1] = "";
    va_list arguments;
    off_t size;

    end_all(keeper);
    fflush(keeper->report);
    rewind(keeper->report);
    if (ftruncate(fileno(keeper->report), 0))
        _exit(EXIT_FAILURE);
    fputs(keeper->phase ? keeper->phase : "", keeper->report);
    va_start(arguments, format);
    vfprintf(keeper->report, format, arguments);
    va_end(arguments);
    size = size_of(keeper->output);
    if (pread(keeper->output, tail, TAIL_IN_AN_ERROR, size - ms_min(size, TAIL_IN_AN_ERROR)) > 0)
        fprintf(keeper->report, ". Its output ends:\n%s", tail);
    fflush(keeper->report);
    _exit(EXIT_FAILURE);
}

void give_up_in_its_words(struct keeper *keeper, const char *sentence)
{
    int length = strlen(sentence);
    char *output, *printed;

    end_all(keeper);
    output = read_whole(keeper->output);
    if (output && asprintf(&printed, "memscope: %s\n", sentence) > 0 &&
        (printed = strstr(output, printed)))
        (void)!ftruncate(keeper->output, printed - output);
    if (size_of(keeper->output) && length && sentence[length - 1] == '.')
        length--;
    give_up(keeper, "%.*s", length, sentence);
}

void give_up_on(struct keeper *keeper, const char *who, int status)
{
    if (WIFSIGNALED(status))
        give_up(keeper, "%s was ended by signal %d (%s)", who, WTERMSIG(status),
                strsignal(WTERMSIG(status)));
    status = WEXITSTATUS(status);
    if (!keeper->program->kind->harnessed && status > SHELL_SIGNAL &&
        status < SHELL_SIGNAL + SIGSYS)
        give_up(keeper, "%s exited with status %d, as a shell does after signal %d (%s)", who,
                status, status - SHELL_SIGNAL, strsignal(status - SHELL_SIGNAL));
    give_up(keeper, "%s exited with status %d", who, status);
}

void give_up_on_timeout(struct keeper *keeper)
{
    give_up(keeper, "it did not end within %g s; mend it, or raise its timeout",
            keeper->program->timeout / 1e9);
}

void give_up_on_status(struct keeper *keeper)
{
    give_up_on(keeper, "it", keeper->status);
}
