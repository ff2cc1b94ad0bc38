/* The socket to memscope's agent. Every failure is one line there, and one on stderr. */
#include "harness.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define LONGEST 700

static int agent = -1;
static pid_t task;
static bool settings_read, ended;

void ms_agent_connect(int descriptor)
{
    settings_read = true;
    if (descriptor >= 0 && fcntl(descriptor, F_SETFD, FD_CLOEXEC))
        ms_fail(MS_BAD_USAGE, "--driven %d names no open socket. Leave it out to run alone.",
                descriptor);
    agent = descriptor;
}

static bool send_all(const char *text, size_t length)
{
    while (length) {
        ssize_t sent = send(agent, text, length, MSG_NOSIGNAL);

        if (sent < 0 && errno == EINTR)
            continue;
        if (sent < 0)
            return false;
        text += sent;
        length -= sent;
    }
    return true;
}

void ms_agent_send(const char *text, size_t length)
{
    if (!send_all(text, length))
        ms_fail(1, "the agent's socket takes nothing: %s. The task must leave descriptor %d open.",
                strerror(errno), agent);
}

void ms_agent_wait(void)
{
    char go;

    if (TEMP_FAILURE_RETRY(read(agent, &go, 1)) != 1)
        ms_fail(1, "the agent went away before the first job. Run the campaign again.");
}

static void tell_agent(const char *text)
{
    char line[LONGEST + 16];
    int length = snprintf(line, sizeof(line), "error %.*s\n", LONGEST, text);

    for (int i = 0; i < length - 1; i++)
        if ((unsigned char)line[i] < ' ')
            line[i] = ' ';
    if (agent >= 0)
        send_all(line, length);
}

/* Without stdio's streams, since signal handlers call it. */
static void tell_user(const char *text)
{
    char line[LONGEST + 16];

    (void)!write(STDERR_FILENO, line, snprintf(line, sizeof(line), "memscope: %s\n", text));
}

void ms_note(const char *format, ...)
{
    char text[LONGEST];
    va_list values;

    va_start(values, format);
    vsnprintf(text, sizeof(text), format, values);
    va_end(values);
    tell_user(text);
}

void ms_fail(int status, const char *format, ...)
{
    char text[LONGEST];
    va_list values;

    va_start(values, format);
    vsnprintf(text, sizeof(text), format, values);
    va_end(values);
    /* First, since the agent ends the task as soon as it is told. */
    if (!ftrylockfile(stdout))
        fflush(stdout);
    tell_user(text);
    tell_agent(text);
    _exit(status);
}

/* The heap may fail during libc's start-up, before main has parsed the command line. */
static void find_agent(void)
{
    static const char flag[] = "\0--driven";
    static char words[8192];
    int descriptor = open("/proc/self/cmdline", O_RDONLY);
    ssize_t length = read(descriptor, words, sizeof(words) - 1);
    size_t name = strlen(words);

    if (length > 0 && name + sizeof(flag) < (size_t)length &&
        !memcmp(words + name, flag, sizeof(flag)))
        agent = atoi(words + name + sizeof(flag));
}

void ms_heap_failed(const char *text)
{
    if (!settings_read)
        find_agent();
    tell_agent(text);
}

static const struct {
    int number;
    const char *cause;
} crashes[] = {
    {SIGSEGV, "a bad address (SIGSEGV)"},
    {SIGBUS, "a bus error (SIGBUS)"},
    {SIGFPE, "an arithmetic fault (SIGFPE)"},
    {SIGILL, "an illegal instruction (SIGILL)"},
    {SIGTRAP, "a trap (SIGTRAP)"},
    {SIGABRT, "an abort (SIGABRT)"},
};

/* The C++ library's, if the task has one. */
void *__cxa_current_exception_type(void) __attribute__((weak));

static void on_crash(int number)
{
    char text[160];
    size_t i = 0;

    while (crashes[i].number != number)
        i++;
    snprintf(text, sizeof(text), "the task crashed on %s. Run it alone under a debugger.",
             crashes[i].cause);
    if (number == SIGABRT && __cxa_current_exception_type && __cxa_current_exception_type())
        snprintf(text, sizeof(text), "the task threw an exception that nothing caught.");
    if (getpid() == task) {
        tell_user(text);
        tell_agent(text);
    }
    raise(number);
}

static void on_early_exit(int status, void *unused)
{
    (void)unused;
    if (!ended && getpid() == task)
        ms_fail(
            status & 0xff ? status : 1,
            "the task called exit(%d) before its end. Check its arguments and its own messages.",
            status);
}

void ms_watch_task(void)
{
    /* A task that overflows its stack has none left for the handler. */
    static char spare[64 << 10];
    stack_t stack = {.ss_sp = spare, .ss_size = sizeof(spare)};
    struct sigaction action = {.sa_handler = on_crash, .sa_flags = SA_RESETHAND | SA_ONSTACK};

    task = getpid();
    sigaltstack(&stack, NULL);
    for (size_t i = 0; i < sizeof(crashes) / sizeof(*crashes); i++)
        sigaction(crashes[i].number, &action, NULL);
    on_exit(on_early_exit, NULL);
}

void ms_task_ended(void)
{
    ended = true;
}
