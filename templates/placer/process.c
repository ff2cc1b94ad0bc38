/* The placer's life in a process: its start, each call that it works on, and a fork. */
#include "placer.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

struct ms_placer ms_placer = {.threads = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
MS_THREAD_LOCAL bool ms_inside, ms_forking;

#define ENDING_THREAD_US 20000
#define GLANCE_US 100

/* glibc's lock of its list of streams, which it exports and no longer declares. */
void _IO_list_lock(void);
void _IO_list_unlock(void);
void _IO_list_resetlock(void);

static bool started;
/* Its holder also holds the objects from `held_for_fork` on. A lone thread takes none of these. */
static pthread_mutex_t fork_lock = PTHREAD_MUTEX_INITIALIZER;
static struct ms_object *held_for_fork;
static bool forks_alone, holds_fork_lock;
/* The parent of a fork waits here until its child has huge pages of its own. */
static int fork_pipe[2];
/* What ms_leave puts back. */
static MS_THREAD_LOCAL struct {
    int error, cancel_state;
    sigset_t signals;
} programs;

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

void *ms_enlarged(void *table, size_t *room, size_t entry_size)
{
    size_t bytes = *room * entry_size;
    void *larger;

    *room = 2 * *room + 64;
    larger = ms_zeroed(*room * entry_size);
    if (table) {
        memcpy(larger, table, bytes);
        MS_NEXT(munmap)(table, bytes);
    }
    return larger;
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

/* The kernel counts a thread for a moment after it is joined, and also those that came another way.
 */
bool ms_is_only_thread(void)
{
    if (__libc_single_threaded)
        return true;
    for (unsigned int waited = 0; waited < ENDING_THREAD_US; waited += GLANCE_US) {
        if (__atomic_load_n(&ms_placer.threads, __ATOMIC_RELAXED) > 1)
            return false;
        if (ms_number_in("/proc/self/status", "", "Threads:") <= 1)
            return true;
        usleep(GLANCE_US);
    }
    return false;
}

static void hold_new_objects(void)
{
    struct ms_object *newest = __atomic_load_n(&ms_placer.objects, __ATOMIC_ACQUIRE);

    for (struct ms_object *object = newest; object != held_for_fork; object = object->next)
        pthread_mutex_lock(&object->lock);
    held_for_fork = newest;
}

static void before_fork(void)
{
    if (ms_inside || !ms_placer.is_active)
        return;
    if (!__libc_single_threaded) {
        /* fork takes it anyway. Its holder may wait for a stream whose reader is allocating. */
        _IO_list_lock();
        pthread_mutex_lock(&fork_lock);
        holds_fork_lock = true;
        hold_new_objects();
    }
    ms_forking = ms_enter_regions();
    if (holds_fork_lock)
        hold_new_objects();
    forks_alone = ms_is_only_thread();
    if (!ms_holds_huge_pages || pipe2(fork_pipe, O_CLOEXEC))
        fork_pipe[0] = -1;
    if (ms_holds_huge_pages && !forks_alone)
        ms_list_huge_pages();
}

static void release_all(void (*release_streams)(void))
{
    for (; held_for_fork; held_for_fork = held_for_fork->next)
        pthread_mutex_unlock(&held_for_fork->lock);
    if (holds_fork_lock) {
        holds_fork_lock = false;
        pthread_mutex_unlock(&fork_lock);
        release_streams();
    }
    ms_forking = false;
    ms_leave_regions(false);
}

static void in_parent(void)
{
    int saved = errno;
    char byte;

    if (!ms_forking)
        return;
    if (fork_pipe[0] >= 0) {
        close(fork_pipe[1]);
        while (read(fork_pipe[0], &byte, 1) < 0 && errno == EINTR)
            continue;
        close(fork_pipe[0]);
    }
    if (ms_holds_huge_pages && !forks_alone)
        ms_mend_huge_pages();
    release_all(_IO_list_unlock);
    errno = saved;
}

static void in_child(void)
{
    if (!ms_forking)
        return;
    ms_placer.process = getpid();
    ms_placer.threads = 1;
    ms_placer.shuns_loader |= !forks_alone;
    if (ms_holds_huge_pages)
        ms_unshare_huge_pages();
    if (fork_pipe[0] >= 0) {
        close(fork_pipe[0]);
        close(fork_pipe[1]);
    }
    ms_notes_forked();
    for (struct ms_object *object = ms_placer.objects; object; object = object->next)
        if (object->kind != MS_STACK && object->kind != MS_SHARED)
            ms_survey_size(object, ms_placer.process);
    release_all(_IO_list_resetlock);
}

static void watch_forks(void)
{
    static bool watches;

    if (!watches) {
        watches = true;
        pthread_atfork(before_fork, in_parent, in_child);
    }
}

/*
 * pthread_atfork ends here. The placer's handlers are registered first, so that its locks come
 * after all of the program's, as those of the C library do.
 */
int MS_OURS(__register_atfork)(void (*before)(void), void (*parent)(void), void (*child)(void),
                               void *module)
{
    ms_start();
    watch_forks();
    return MS_NEXT(__register_atfork)(before, parent, child, module);
}

static void open_setting(const char *setting)
{
    ms_placer.process = getpid();
    ms_placer.huge_page = ms_huge_page();
    ms_placer.granule = MS_MAX((size_t)1 << MS_GRANULE_BITS, ms_placer.huge_page);
    ms_modules_open();
    ms_placer.program = ms_program_id();
    ms_placer.surveys = !strcmp(setting, "survey");
    ms_placer.least_watched = ms_placer.surveys ? 0 : MS_LARGE_BLOCK;
    ms_notes_open();
    ms_sites_open();
    if (ms_placer.surveys)
        ms_survey_process();
    else
        ms_plan_read(setting);
    watch_forks();
    ms_placer.is_active = true;
}

/* The first allocation comes before any second thread, since making a thread allocates. */
void ms_start(void)
{
    const char *setting;
    int saved;

    if (started || ms_inside)
        return;
    saved = errno;
    ms_inside = true;
    find_next();
    ms_endings_open();
    ms_placer.page = getpagesize();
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

/*
 * The placer reads and writes files while it holds locks, so its thread must not be cancelled. Nor
 * may a signal's handler run, which might fork, end the program, or jump away. A fault cannot wait.
 */
bool ms_enter(void)
{
    sigset_t waiting;

    if (!started)
        ms_start();
    if (ms_inside || !ms_placer.is_active)
        return false;
    sigfillset(&waiting);
    sigdelset(&waiting, SIGSEGV);
    sigdelset(&waiting, SIGBUS);
    sigdelset(&waiting, SIGSYS);
    pthread_sigmask(SIG_BLOCK, &waiting, &programs.signals);
    ms_inside = true;
    programs.error = errno;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &programs.cancel_state);
    return true;
}

void ms_leave(void)
{
    pthread_setcancelstate(programs.cancel_state, NULL);
    errno = programs.error;
    ms_inside = false;
    pthread_sigmask(SIG_SETMASK, &programs.signals, NULL);
}

__attribute__((constructor(101))) static void at_start(void)
{
    if (!ms_enter())
        return;
    ms_statics_start();
    ms_main_stack_start();
    ms_leave();
}
