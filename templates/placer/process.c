/* The placer's life in a process: its start, a fork, and the end. */
#include "placer.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

struct ms_placer ms_placer = {.lock = PTHREAD_MUTEX_INITIALIZER};
MS_THREAD_LOCAL bool ms_inside, ms_forking;

static bool started;
static pid_t own_process;
/* The parent of a fork waits here until its child has huge pages of its own. */
static int fork_pipe[2];
/* The placer reads and writes files while it holds locks, so its thread must not be cancelled. */
static MS_THREAD_LOCAL int programs_cancel_state;

#ifdef MS_LINKED
static void find_next(void)
{
}
#else
static void *nothing_yet(size_t items, size_t size)
{
    (void)items, (void)size;
    return NULL;
}

#define DEFINE(result, name, ...) result (*ms_next_##name)(__VA_ARGS__);
#define FIND(result, name, ...) ms_next_##name = dlsym(RTLD_NEXT, #name);
MS_REPLACED(DEFINE)

static void find_next(void)
{
    /* Before glibc 2.34, dlsym asks for a little memory, and can do without. */
    ms_next_calloc = nothing_yet;
    MS_REPLACED(FIND)
}
#endif

void *ms_zeroed(size_t bytes)
{
    void *start = MS_NEXT(mmap)(NULL, bytes, PROT_READ | PROT_WRITE, MS_ANONYMOUS, -1, 0);

    if (start == MAP_FAILED)
        ms_heap_fail(MS_HEAP_EXHAUSTED, "placement has no memory for its own tables. Free some.");
    return start;
}

/* The caller holds the placer's lock, or is the only thread. */
struct ms_object *ms_new_object(enum ms_kind kind, const struct ms_site *site)
{
    struct ms_object *object = ms_zeroed(sizeof(*object));

    object->kind = kind;
    object->site = *site;
    object->index = -1;
    object->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    object->next = ms_placer.objects;
    if (kind == MS_LARGE || kind == MS_SMALL)
        ms_arena_open(object);
    __atomic_store_n(&ms_placer.objects, object, __ATOMIC_RELEASE);
    return object;
}

static void before_fork(void)
{
    ms_inside = ms_forking = true;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &programs_cancel_state);
    pthread_mutex_lock(&ms_placer.lock);
    for (struct ms_object *object = ms_placer.objects; object; object = object->next)
        pthread_mutex_lock(&object->lock);
    if (!ms_holds_huge_pages || pipe2(fork_pipe, O_CLOEXEC))
        fork_pipe[0] = -1;
}

static void release_all(void)
{
    for (struct ms_object *object = ms_placer.objects; object; object = object->next)
        pthread_mutex_unlock(&object->lock);
    pthread_mutex_unlock(&ms_placer.lock);
    pthread_setcancelstate(programs_cancel_state, NULL);
    ms_inside = ms_forking = false;
}

static void in_parent(void)
{
    int saved = errno;
    char byte;

    if (fork_pipe[0] >= 0) {
        close(fork_pipe[1]);
        while (read(fork_pipe[0], &byte, 1) < 0 && errno == EINTR)
            continue;
        close(fork_pipe[0]);
    }
    release_all();
    errno = saved;
}

static void in_child(void)
{
    own_process = getpid();
    if (ms_holds_huge_pages)
        ms_unshare_huge_pages();
    if (fork_pipe[0] >= 0) {
        close(fork_pipe[0]);
        close(fork_pipe[1]);
    }
    ms_notes_forked();
    for (struct ms_object *object = ms_placer.objects; object; object = object->next)
        if (object->kind != MS_STACK && object->kind != MS_SHARED)
            ms_survey_size(object, own_process);
    release_all();
}

static void open_setting(const char *setting)
{
    own_process = getpid();
    ms_placer.page = getpagesize();
    ms_placer.program = ms_program_id();
    ms_placer.surveys = !strcmp(setting, "survey");
    ms_placer.least_watched = ms_placer.surveys ? 0 : MS_LARGE_BLOCK;
    ms_notes_open();
    ms_sites_open();
    if (ms_placer.surveys)
        ms_survey_process();
    else
        ms_plan_read(setting);
    pthread_atfork(before_fork, in_parent, in_child);
    ms_placer.is_active = true;
}

/* The first allocation comes before any second thread, since making a thread allocates. */
void ms_start(void)
{
    int saved = errno;
    const char *setting;

    if (started || ms_inside)
        return;
    ms_inside = true;
    find_next();
    ms_placer.lowest_block = UINTPTR_MAX;
    /* The loader may allocate before the C library knows its environment. */
    started = environ != NULL;
    setting = ms_heap_variable("MEMSCOPE_PLACEMENT");
    if (setting && *setting)
        open_setting(setting);
    else if (started)
        ms_placer.least_watched = SIZE_MAX;
    ms_inside = false;
    errno = saved;
}

static MS_THREAD_LOCAL int programs_errno;

bool ms_enter(void)
{
    if (!started)
        ms_start();
    if (ms_inside || !ms_placer.is_active)
        return false;
    programs_errno = errno;
    ms_inside = true;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &programs_cancel_state);
    return true;
}

void ms_leave(void)
{
    pthread_setcancelstate(programs_cancel_state, NULL);
    errno = programs_errno;
    ms_inside = false;
}

__attribute__((constructor(101))) static void at_start(void)
{
    if (!ms_enter())
        return;
    ms_statics_start();
    ms_main_stack_start();
    ms_leave();
}

/* It takes no lock, since a signal's handler may call _exit. A child of vfork has nothing to say.
 */
__attribute__((destructor(101))) static void at_end(void)
{
    if (own_process != getpid() || !ms_enter())
        return;
    own_process = 0;
    ms_survey_end();
    ms_notes_close();
    ms_leave();
}

#ifndef MS_LINKED
/* Forked children end with these, which run no destructor. */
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
#endif
