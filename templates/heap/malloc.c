/* The malloc family: the lock, the count of requested bytes, and each function's own rules. */
#include "blocks.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#if __GLIBC_PREREQ(2, 32)
#include <sys/single_threaded.h>
#else
#define __libc_single_threaded 0
#endif

/* No object may be larger, and sums of sizes below it cannot wrap. */
#define LARGEST ((size_t)PTRDIFF_MAX)

static pthread_mutex_t lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static pthread_t forking_thread;
static bool started;
/* Signed, since blocks from before ms_heap_count may be freed after it. */
static int64_t live, peak, limit = INT64_MAX;

/* The first allocation comes before any second thread, since making a thread allocates. */
static void start(void)
{
    int saved = errno;

    started = true;
    ms_report_open();
    ms_pool_open(ms_heap_variable("MEMSCOPE_HEAP"));
    ms_report("active %d\n", (int)getpid());
    /* The first handlers registered are the last before a fork and the first after it. */
    ms_fork_watch();
    errno = saved;
}

static bool enter(void)
{
    if (__builtin_expect(!started, 0))
        start();
    if (__libc_single_threaded ||
        __atomic_load_n(&forking_thread, __ATOMIC_RELAXED) == pthread_self())
        return false;
    pthread_mutex_lock(&lock);
    return true;
}

static void leave(bool locked)
{
    if (locked)
        pthread_mutex_unlock(&lock);
    else if (forking_thread)
        ms_fork_heap_changed();
}

void ms_heap_hold(void)
{
    pthread_mutex_lock(&lock);
    __atomic_store_n(&forking_thread, pthread_self(), __ATOMIC_RELAXED);
}

void ms_heap_release(void)
{
    __atomic_store_n(&forking_thread, 0, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor(101))) static void at_start(void)
{
    leave(enter());
}

__attribute__((destructor(101))) static void at_end(void)
{
    ms_report("peak %lld\n", (long long)peak);
}

static void count(size_t taken, size_t given_back)
{
    live += (int64_t)taken - (int64_t)given_back;
    if (live <= peak)
        return;
    if (live > limit)
        ms_heap_fail(MS_HEAP_OVER_LIMIT,
                     "memory limit of %lld bytes is passed: a request of %zu makes %lld in use. "
                     "Raise the limit, or use a smaller input.",
                     (long long)limit, taken, (long long)live);
    peak = live;
}

static void *refuse(int error)
{
    errno = error;
    return NULL;
}

static void *allocate(size_t bytes, size_t alignment, bool zeroed)
{
    void *payload;
    size_t dirty;
    bool locked;

    if (alignment > LARGEST || bytes > LARGEST - alignment)
        return refuse(ENOMEM);
    locked = enter();
    count(bytes, 0);
    payload = ms_block_take(bytes, alignment, &dirty);
    leave(locked);
    return zeroed ? memset(payload, 0, dirty) : payload;
}

static bool enter_with(void *payload)
{
    static const char text[] = "memscope: the program frees memory that it does not hold.\n";
    bool locked = enter();

    if (ms_block_in_use(payload))
        return locked;
    leave(locked);
    (void)!write(STDERR_FILENO, text, sizeof(text) - 1);
    abort();
}

void *malloc(size_t bytes)
{
    return allocate(bytes, MS_ALIGNMENT, false);
}

void *calloc(size_t items, size_t size)
{
    size_t bytes;

    return __builtin_mul_overflow(items, size, &bytes) ? refuse(ENOMEM)
                                                       : allocate(bytes, MS_ALIGNMENT, true);
}

void free(void *payload)
{
    bool locked;

    if (!payload)
        return;
    locked = enter_with(payload);
    live -= ms_block_requested(payload);
    ms_block_give_back(payload);
    leave(locked);
}

/* It counts as one change of size, so that the peak does not depend on whether the block moved. */
void *realloc(void *payload, size_t bytes)
{
    size_t kept, dirty;
    void *moved;
    bool locked;

    if (!payload || bytes > LARGEST)
        return allocate(bytes, MS_ALIGNMENT, false);
    if (!bytes) {
        free(payload);
        return NULL;
    }
    locked = enter_with(payload);
    kept = ms_block_capacity(payload);
    count(bytes, ms_block_requested(payload));
    moved = ms_block_resize(payload, bytes) ? payload : ms_block_take(bytes, MS_ALIGNMENT, &dirty);
    leave(locked);
    if (moved == payload)
        return payload;
    memcpy(moved, payload, kept);
    locked = enter();
    ms_block_give_back(payload);
    leave(locked);
    return moved;
}

static bool is_power_of_two(size_t number)
{
    return number && !(number & (number - 1));
}

void *memalign(size_t alignment, size_t bytes)
{
    size_t power = MS_ALIGNMENT;

    while (power && power < alignment)
        power *= 2;
    return power ? allocate(bytes, power, false) : refuse(EINVAL);
}

void *aligned_alloc(size_t alignment, size_t bytes)
{
    return is_power_of_two(alignment) ? allocate(bytes, alignment, false) : refuse(EINVAL);
}

int posix_memalign(void **result, size_t alignment, size_t bytes)
{
    void *payload;

    if (!is_power_of_two(alignment) || alignment < sizeof(void *))
        return EINVAL;
    if (!(payload = allocate(bytes, alignment, false)))
        return ENOMEM;
    *result = payload;
    return 0;
}

void *valloc(size_t bytes)
{
    return allocate(bytes, getpagesize(), false);
}

void *pvalloc(size_t bytes)
{
    return valloc(bytes > LARGEST ? bytes : MS_ROUND_UP(bytes, getpagesize()));
}

size_t malloc_usable_size(void *payload)
{
    bool locked = enter();
    size_t capacity = payload ? ms_block_capacity(payload) : 0;

    leave(locked);
    return capacity;
}

/* A static program that called glibc's forms of these would link its malloc too, and fail. */
int mallopt(int parameter, int value)
{
    (void)parameter, (void)value;
    return 1;
}

int malloc_trim(size_t pad)
{
    (void)pad;
    return 0;
}

void malloc_stats(void)
{
    fprintf(stderr, "heap: %zu bytes, %lld in use\n", ms_pool.mapped, (long long)live);
}

struct mallinfo mallinfo(void)
{
    return (struct mallinfo){
        .arena = ms_pool.mapped, .uordblks = live, .fordblks = ms_pool.mapped - live};
}

#if __GLIBC_PREREQ(2, 33)
struct mallinfo2 mallinfo2(void)
{
    return (struct mallinfo2){
        .arena = ms_pool.mapped, .uordblks = live, .fordblks = ms_pool.mapped - live};
}
#endif

void ms_heap_count(size_t most, struct ms_heap_use so_far)
{
    bool locked = enter();

    live = peak = 0;
    limit = most && most <= LARGEST ? (int64_t)most : INT64_MAX;
    count(so_far.peak, 0);
    live = so_far.live;
    leave(locked);
}

void ms_heap_lift_limit(void)
{
    bool locked = enter();

    limit = INT64_MAX;
    leave(locked);
}

struct ms_heap_use ms_heap_use(void)
{
    bool locked = enter();
    struct ms_heap_use use = {.live = live > 0 ? live : 0, .peak = peak};

    leave(locked);
    return use;
}

void ms_heap_prefault(size_t bytes)
{
    bool locked = enter();

    ms_pool_prefault();
    ms_block_stock(bytes);
    leave(locked);
}
