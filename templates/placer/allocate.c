/* The malloc family. A block goes to its object's arena, or else on to the program's allocator. */
#include "placer.h"

#include <errno.h>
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

static inline bool hold(struct ms_object *object)
{
    if (__libc_single_threaded || ms_forking)
        return false;
    pthread_mutex_lock(&object->lock);
    return true;
}

static inline void release(struct ms_object *object, bool held)
{
    if (held)
        pthread_mutex_unlock(&object->lock);
}

static inline struct ms_object *object_for(size_t bytes, struct ms_call call)
{
    struct ms_object *object =
        bytes < ms_placer.least_watched ? NULL : ms_object_of_block(bytes, call);

    return bytes > LARGEST ? NULL : object;
}

static inline void count(struct ms_object *object, size_t taken, size_t given_back)
{
    object->live += taken - given_back;
    object->peak = MS_MAX(object->peak, object->live);
}

/* NULL if there is no object, or no ordinary memory for it. `replaced` is about to be freed. */
static inline void *take(struct ms_object *object, size_t bytes, size_t alignment, bool zeroed,
                         size_t replaced)
{
    bool held = hold(object);
    size_t dirty;
    void *payload = ms_arena_take(&object->arena, bytes, alignment, &dirty);

    if (payload) {
        count(object, bytes, replaced);
        object->live += replaced;
    }
    release(object, held);
    return payload && zeroed ? memset(payload, 0, dirty) : payload;
}

static void give_back(const struct ms_run *run, void *payload)
{
    static const char text[] = "memscope: the program frees memory that it does not hold.\n";
    struct ms_object *object = run->object;
    bool held = hold(object);
    size_t bytes = ms_block_requested(payload);

    if (!ms_block_in_use(payload)) {
        release(object, held);
        (void)!write(STDERR_FILENO, text, sizeof(text) - 1);
        abort();
    }
    if (bytes >= (ms_placer.surveys ? RELEASED_IN_A_SURVEY : RELEASED) && ms_enter()) {
        ms_release_block(run, (char *)payload + KEPT_AT_THE_ENDS, bytes - 2 * KEPT_AT_THE_ENDS);
        ms_leave();
    }
    object->live -= bytes;
    ms_arena_give_back(&object->arena, payload);
    release(object, held);
}

static inline void *take_aligned(size_t bytes, size_t alignment, struct ms_call call)
{
    struct ms_object *object = object_for(bytes, call);

    if (!object || !alignment || alignment & (alignment - 1) || alignment > LARGEST)
        return NULL;
    return take(object, bytes, alignment, false, 0);
}

/* These two stand apart, so that a call which only goes on saves no register. */
static __attribute__((noinline)) void *watched_malloc(size_t bytes, struct ms_call call)
{
    void *payload = take_aligned(bytes, MS_ALIGNMENT, call);

    return payload ? payload : MS_NEXT(malloc)(bytes);
}

static __attribute__((noinline)) void watched_free(void *payload)
{
    const struct ms_run *run = ms_run_of(payload);

    if (run)
        give_back(run, payload);
    else if (payload)
        MS_NEXT(free)(payload);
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

    if (!run)
        return payload ? MS_NEXT(malloc_usable_size)(payload) : 0;
    held = hold(run->object);
    capacity = ms_block_capacity(payload);
    release(run->object, held);
    return capacity;
}

size_t MS_OURS(malloc_usable_size)(void *payload)
{
    return capacity_of(ms_run_of(payload), payload);
}

/* `requested` gets the block's size before. */
static bool resize(struct ms_object *object, void *payload, size_t bytes, size_t *requested)
{
    bool held = hold(object), resized;

    *requested = ms_block_requested(payload);
    resized = ms_arena_resize(&object->arena, payload, bytes);
    if (resized)
        count(object, bytes, *requested);
    release(object, held);
    return resized;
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
    if (payload)
        memcpy(moved, payload, MS_MIN(kept, bytes));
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
