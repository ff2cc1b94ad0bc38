/* The malloc family. A block goes to its object's arena, or else on to the program's allocator. */
#include "arenas.h"
#include "callers.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Larger requests are left for the program's allocator to refuse. */
#define LARGEST ((size_t)1 << (sizeof(size_t) > 4 ? 44 : 30))
/* glibc gives back every free block from the first size. A survey has many more arenas than it. */
#define RELEASED ((size_t)32 << 20)
#define RELEASED_IN_A_SURVEY ((size_t)4 << 20)
/* A free block keeps its links at its start, and its size at its end. */
#define KEPT_AT_THE_ENDS 32

#define NOT_INLINE __attribute__((noinline))

static inline struct ms_object *object_for(size_t bytes, struct ms_call call)
{
    struct ms_object *object =
        bytes < ms_placer.least_watched ? NULL : ms_object_of_block(bytes, call);

    return bytes > LARGEST ? NULL : object;
}

static bool is_vast(size_t bytes)
{
    return bytes >= (ms_placer.surveys ? RELEASED_IN_A_SURVEY : RELEASED);
}

/* A program may use only a little of a vast block, so its pages are dropped rather than written. */
static void *cleared(char *payload, size_t dirty)
{
    const struct ms_run *run;
    bool held;

    if (!is_vast(dirty))
        return memset(payload, 0, dirty);
    run = ms_run_of(payload);
    held = ms_hold(run->object);
    if (ms_enter()) {
        ms_release_block(run, payload, dirty, true);
        ms_leave();
    } else {
        memset(payload, 0, dirty);
    }
    ms_release(run->object, held);
    return payload;
}

/* NULL if there is no ordinary memory for it. `replaced` is about to be freed. */
static inline void *take(struct ms_object *object, size_t bytes, size_t alignment, bool zeroed,
                         size_t replaced)
{
    void *payload = NULL;
    size_t dirty = bytes;

    if (!__libc_single_threaded && alignment <= MS_ALIGNMENT)
        payload = ms_rack_take(object, bytes);
    if (!payload) {
        bool held = ms_hold(object);

        if ((payload = ms_arena_take(&object->arena, bytes, alignment, &dirty))) {
            ms_count(object, bytes, replaced);
            object->live += replaced;
        }
        ms_release(object, held);
    }
    return payload && zeroed ? cleared(payload, dirty) : payload;
}

static NOT_INLINE void give_back(const struct ms_run *run, void *payload)
{
    static const char text[] = "memscope: the program frees memory that it does not hold.\n";
    struct ms_object *object = run->object;
    size_t bytes;
    bool held;

    if (!ms_block_in_use(payload) || ms_is_racked(payload)) {
        (void)!write(STDERR_FILENO, text, sizeof(text) - 1);
        abort();
    }
    if (!__libc_single_threaded && ms_rack_put(object, payload))
        return;
    held = ms_hold(object);
    bytes = ms_block_requested(payload);
    if (is_vast(bytes) && ms_enter()) {
        ms_release_block(run, (char *)payload + KEPT_AT_THE_ENDS, bytes - 2 * KEPT_AT_THE_ENDS,
                         false);
        ms_leave();
    }
    ms_give_back(object, payload);
    ms_release(object, held);
}

static inline void *take_aligned(size_t bytes, size_t alignment, struct ms_call call)
{
    struct ms_object *object = object_for(bytes, call);

    if (!object || !alignment || alignment & (alignment - 1) || alignment > LARGEST)
        return NULL;
    return take(object, bytes, alignment, false, 0);
}

/* Whether a shelf may be used with no lock, and without counting. */
static inline bool is_unhindered(void)
{
    return __builtin_expect(__libc_single_threaded && !ms_placer.surveys, 1);
}

/* Each of these steps stands apart, so that a call which ends in an earlier one saves no register.
 */
static NOT_INLINE void *malloc_in(struct ms_object *object, size_t bytes)
{
    void *payload = object ? take(object, bytes, MS_ALIGNMENT, false, 0) : NULL;

    return payload ? payload : MS_NEXT(malloc)(bytes);
}

static NOT_INLINE void *malloc_for(size_t bytes, struct ms_call call)
{
    return malloc_in(object_for(bytes, call), bytes);
}

static NOT_INLINE void *watched_malloc(size_t bytes, struct ms_call call)
{
    const struct ms_entry *caller = bytes < MS_LARGE_BLOCK ? ms_known_caller(call) : NULL;
    void *payload;

    if (!caller || ms_inside)
        return malloc_for(bytes, call);
    if (!caller->object)
        return MS_NEXT(malloc)(bytes);
    if (is_unhindered() && (payload = ms_shelf_take(&caller->object->arena, bytes)))
        return payload;
    return malloc_in(caller->object, bytes);
}

/* This may be the first call of all, with a block that another allocator's own function gave. */
static NOT_INLINE void free_at_the_start(void *payload)
{
    ms_start();
    if (payload)
        MS_NEXT(free)(payload);
}

static NOT_INLINE void watched_free(void *payload)
{
    const struct ms_run *run = ms_run_of(payload);

    if (!ms_runs)
        free_at_the_start(payload);
    else if (!run)
        MS_NEXT(free)(payload);
    else if (!is_unhindered() || !ms_block_in_use(payload) ||
             !ms_shelf_put(&run->object->arena, payload))
        give_back(run, payload);
}

void *MS_OURS(malloc)(size_t bytes)
{
    if (__builtin_expect(bytes < ms_placer.least_watched, 1))
        return MS_NEXT(malloc)(bytes);
    return watched_malloc(bytes, MS_THIS_CALL);
}

void *MS_OURS(calloc)(size_t items, size_t size)
{
    size_t bytes;
    struct ms_object *object =
        object_for(__builtin_mul_overflow(items, size, &bytes) ? SIZE_MAX : bytes, MS_THIS_CALL);
    void *payload = object ? take(object, bytes, MS_ALIGNMENT, true, 0) : NULL;

    return payload ? payload : MS_NEXT(calloc)(items, size);
}

void MS_OURS(free)(void *payload)
{
    if (__builtin_expect((uintptr_t)payload < ms_placer.lowest_block, 1))
        MS_NEXT(free)(payload);
    else
        watched_free(payload);
}

static size_t capacity_of(const struct ms_run *run, void *payload)
{
    bool held;
    size_t capacity;

    ms_start();
    if (!run)
        return payload ? MS_NEXT(malloc_usable_size)(payload) : 0;
    held = ms_hold(run->object);
    capacity = ms_block_capacity(payload);
    ms_release(run->object, held);
    return capacity;
}

size_t MS_OURS(malloc_usable_size)(void *payload)
{
    return capacity_of(ms_run_of(payload), payload);
}

/* `requested` gets the block's size before. */
static bool resize(struct ms_object *object, void *payload, size_t bytes, size_t *requested)
{
    bool held = ms_hold(object), resized;

    *requested = ms_block_requested(payload);
    resized = ms_arena_resize(&object->arena, payload, bytes);
    if (resized)
        ms_count(object, bytes, *requested);
    ms_release(object, held);
    return resized;
}

static bool is_zero(const char *start, size_t length)
{
    return !*start && !memcmp(start, start + 1, length - 1);
}

/* Zeros are not copied onto zeros in a vast block, where they may be pages that were never used. */
static void copy(char *to, const char *from, size_t bytes)
{
    size_t step = is_vast(bytes) ? ms_placer.page : bytes;

    for (size_t done = 0; done < bytes; done += step) {
        size_t length = MS_MIN(step, bytes - done);

        if (!is_vast(bytes) || !is_zero(from + done, length) || !is_zero(to + done, length))
            memcpy(to + done, from + done, length);
    }
}

/* A block belongs to the call that last gave it its size, whichever others the plan names. */
void *MS_OURS(realloc)(void *payload, size_t bytes)
{
    const struct ms_run *run = ms_run_of(payload);
    struct ms_object *object = object_for(bytes, MS_THIS_CALL);
    size_t replaced = 0, kept;
    void *moved = NULL;

    if (run && !bytes) {
        give_back(run, payload);
        return NULL;
    }
    if (run && run->object == object && resize(object, payload, bytes, &replaced))
        return payload;
    if (object && bytes)
        moved = take(object, bytes, MS_ALIGNMENT, false, replaced);
    if (!moved && !run)
        return MS_NEXT(realloc)(payload, bytes);
    if (!moved && !(moved = MS_NEXT(malloc)(bytes)))
        return NULL;
    kept = capacity_of(run, payload);
    copy(moved, payload, MS_MIN(kept, bytes));
    MS_OURS(free)(payload);
    return moved;
}

void *MS_OURS(memalign)(size_t alignment, size_t bytes)
{
    void *payload = take_aligned(bytes, alignment, MS_THIS_CALL);

    return payload ? payload : MS_NEXT(memalign)(alignment, bytes);
}

void *MS_OURS(aligned_alloc)(size_t alignment, size_t bytes)
{
    void *payload = take_aligned(bytes, alignment, MS_THIS_CALL);

    return payload ? payload : MS_NEXT(aligned_alloc)(alignment, bytes);
}

int MS_OURS(posix_memalign)(void **result, size_t alignment, size_t bytes)
{
    void *payload = take_aligned(bytes, alignment < sizeof(void *) ? 0 : alignment, MS_THIS_CALL);

    if (!payload)
        return MS_NEXT(posix_memalign)(result, alignment, bytes);
    *result = payload;
    return 0;
}

void *MS_OURS(valloc)(size_t bytes)
{
    void *payload = take_aligned(bytes, getpagesize(), MS_THIS_CALL);

    return payload ? payload : MS_NEXT(valloc)(bytes);
}

void *MS_OURS(pvalloc)(size_t bytes)
{
    size_t whole = bytes > LARGEST ? bytes : MS_ROUND_UP(bytes, getpagesize());
    void *payload = take_aligned(whole, getpagesize(), MS_THIS_CALL);

    return payload ? payload : MS_NEXT(pvalloc)(bytes);
}
