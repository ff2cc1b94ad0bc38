/* A program's end, in each way that the C library has. The placer then says what it has to say. */
#include "placer.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A child of vfork has nothing to say. */
__attribute__((destructor(101))) static void at_end(void)
{
    if (ms_placer.process != getpid() || !ms_enter())
        return;
    ms_placer.process = 0;
    ms_survey_end();
    ms_note_missing("did not appear in this run");
    ms_leave();
}

#ifdef MS_LINKED
/* A task runs under the agent, which needs no last word. */
void ms_endings_open(void)
{
}
#else
static int (*next_execve)(const char *, char *const *, char *const *);
static int (*next_execvpe)(const char *, char *const *, char *const *);
static int (*next_fexecve)(int, char *const *, char *const *);

/* Now, since exec may be called where dlsym may not. */
void ms_endings_open(void)
{
    next_execve = dlsym(RTLD_NEXT, "execve");
    next_execvpe = dlsym(RTLD_NEXT, "execvpe");
    next_fexecve = dlsym(RTLD_NEXT, "fexecve");
}

/* Not in ms_start, which may be called while the C library's list of these is locked. */
__attribute__((constructor(101))) static void watch_quick_exit(void)
{
    at_quick_exit(at_end);
}

void _exit(int status)
{
    at_end();
    for (;;)
        syscall(SYS_exit_group, status);
}

void _Exit(int status)
{
    _exit(status);
}

/* Shells try one path after another. Without a path, the call is taken to succeed. */
static void before_exec(const char *path)
{
    ms_start();
    if (ms_placer.process != getpid() || !ms_enter())
        return;
    if (!path || !access(path, X_OK))
        ms_note_missing("did not appear before the program called exec");
    ms_leave();
}

int execve(const char *path, char *const words[], char *const environment[])
{
    before_exec(path);
    return next_execve(path, words, environment);
}

int execvpe(const char *file, char *const words[], char *const environment[])
{
    before_exec(strchr(file, '/') ? file : NULL);
    return next_execvpe(file, words, environment);
}

int fexecve(int descriptor, char *const words[], char *const environment[])
{
    before_exec(NULL);
    return next_fexecve(descriptor, words, environment);
}

int execveat(int folder, const char *path, char *const words[], char *const environment[],
             int flags)
{
    before_exec(folder == AT_FDCWD ? path : NULL);
    return syscall(SYS_execveat, folder, path, words, environment, flags);
}

/* The C library's forms of these reach the kernel without passing those above. */
int execv(const char *path, char *const words[])
{
    return execve(path, words, environ);
}

int execvp(const char *file, char *const words[])
{
    return execvpe(file, words, environ);
}

static int exec_list(typeof(execve) *exec, const char *name, const char *first, va_list rest,
                     bool has_environment)
{
    size_t count = 0;
    va_list counted;

    va_copy(counted, rest);
    for (const char *word = first; word; word = va_arg(counted, char *))
        count++;
    va_end(counted);

    char *words[count + 1];

    words[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        words[i] = va_arg(rest, char *);
    return exec(name, words, has_environment ? va_arg(rest, char **) : environ);
}

#define LISTING(function, exec, has_environment)                                                   \
    int function(const char *name, const char *first, ...)                                         \
    {                                                                                              \
        va_list rest;                                                                              \
        int result;                                                                                \
                                                                                                   \
        va_start(rest, first);                                                                     \
        result = exec_list(exec, name, first, rest, has_environment);                              \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

LISTING(execl, execve, false)
LISTING(execle, execve, true)
LISTING(execlp, execvpe, false)
#endif
