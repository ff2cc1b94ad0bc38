/* Stacks. Each thread places the part of its own that it has not reached yet. */
#include "placer.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

struct launch {
    void *(*routine)(void *);
    void *argument;
    bool has_own_stack; /* which is part of another object */
};

/* glibc takes the main stack to end at the next area below it, which a placed part is. */
static struct bounds {
    pthread_t thread;
    void *low;
    size_t size;
} main_stack;

int MS_OURS(pthread_getattr_np)(pthread_t thread, pthread_attr_t *attributes)
{
    int error;

    ms_start();
    error = MS_NEXT(pthread_getattr_np)(thread, attributes);
    if (!error && main_stack.size && pthread_equal(thread, main_stack.thread))
        pthread_attr_setstack(attributes, main_stack.low, main_stack.size);
    return error;
}

static bool unused_stack(struct ms_region *region, struct bounds *bounds)
{
    uintptr_t top = (uintptr_t)__builtin_frame_address(0);
    pthread_attr_t attributes;
    uintptr_t low;

    top = MS_ROUND_DOWN(top - MS_STACK_KEPT, ms_placer.page);
    if (MS_NEXT(pthread_getattr_np)(bounds->thread, &attributes))
        return false;
    pthread_attr_getstack(&attributes, &bounds->low, &bounds->size);
    pthread_attr_destroy(&attributes);
    low = (uintptr_t)bounds->low;
    if (top <= low + ms_placer.page)
        return false;
    region->length = MS_ROUND_DOWN(MS_MIN(top - low, MS_STACK_SPAN), ms_placer.page);
    region->start = (char *)(top - region->length);
    region->offset = MS_STACK_SPAN - region->length;
    return true;
}

/* The main stack grows on demand, and must go on doing so from below what is placed. */
static bool extend_main_stack(struct ms_region *region, int protection)
{
    const struct ms_range *range = region->object->ranges,
                          *end = range + region->object->range_count;
    size_t depth;

    while (range < end && ms_is_ordinary(range->memory))
        range++;
    if (range == end)
        return false;
    depth = MS_ROUND_UP(MS_STACK_SPAN - range->start, ms_placer.page) + range->memory->unit;
    depth = MS_MIN(depth, region->length - ms_placer.page);
    region->start += region->length - depth;
    region->offset = MS_STACK_SPAN - (region->length = depth);
    return MS_NEXT(mmap)(region->start - ms_placer.page, depth + ms_placer.page, protection,
                         MS_ANONYMOUS | MAP_FIXED | MAP_GROWSDOWN, -1, 0) != MAP_FAILED;
}

/* Some programs run code on their stacks. */
static int stack_protection(void)
{
    return MS_WRITABLE | ms_areas_in(__builtin_frame_address(0), 1).protection;
}

/* `routine` is 0 for the main thread. `kept` stays empty unless the stack is an object. */
static void place_stack(uintptr_t routine, struct ms_region *kept)
{
    struct ms_region region = {.object = ms_object_of_stack(routine)};
    struct bounds bounds = {.thread = pthread_self()};

    if (!region.object || !unused_stack(&region, &bounds))
        return;
    if (ms_placer.surveys) {
        region.object->extent = MS_STACK_SPAN;
        ms_survey_size(region.object, syscall(SYS_gettid));
    } else {
        int protection = stack_protection();

        if (!routine && !extend_main_stack(&region, protection))
            return;
        if (!routine)
            main_stack = bounds;
        ms_place_region(&region, NULL, 0);
        if (protection != MS_WRITABLE)
            MS_NEXT(mprotect)(region.start, region.length, protection);
    }
    ms_region_add(&region);
    *kept = region;
}

void ms_main_stack_start(void)
{
    place_stack(0, &(struct ms_region){0});
}

/* The C library keeps the stack for some later thread, which must not get the planned memory. */
static void end_thread(void *state)
{
    const struct ms_region *region = state;

    ms_racks_leave();
    __atomic_sub_fetch(&ms_placer.threads, 1, __ATOMIC_RELAXED);
    if (!region->length || !ms_enter_regions())
        return;
    ms_map_over(region->start, region->length, stack_protection(),
                MS_ANONYMOUS | MAP_FIXED | MAP_STACK, -1, 0);
    ms_report("ended %d\n", (int)syscall(SYS_gettid));
    ms_leave_regions(false);
}

static void *begin_thread(void *state)
{
    struct launch launch = *(struct launch *)state;
    struct ms_region region = {0};
    void *result;

    MS_NEXT(free)(state);
    if (!launch.has_own_stack && ms_enter()) {
        place_stack((uintptr_t)launch.routine, &region);
        ms_leave();
    }
    pthread_cleanup_push(end_thread, &region);
    result = launch.routine(launch.argument);
    pthread_cleanup_pop(true);
    return result;
}

int MS_OURS(pthread_create)(pthread_t *thread, const pthread_attr_t *attributes,
                            void *(*routine)(void *), void *argument)
{
    struct launch *launch;
    void *low = NULL;
    size_t size = 0;
    int error;

    ms_start();
    if (!ms_placer.is_active)
        return MS_NEXT(pthread_create)(thread, attributes, routine, argument);
    if (!(launch = MS_NEXT(malloc)(sizeof(*launch))))
        return EAGAIN;
    /* glibc keeps a stack's top, which is 0 unless the program has given one. */
    if (attributes)
        pthread_attr_getstack(attributes, &low, &size);
    *launch = (struct launch){routine, argument, low && (uintptr_t)low + size};
    __atomic_add_fetch(&ms_placer.threads, 1, __ATOMIC_RELAXED);
    if ((error = MS_NEXT(pthread_create)(thread, attributes, begin_thread, launch))) {
        __atomic_sub_fetch(&ms_placer.threads, 1, __ATOMIC_RELAXED);
        MS_NEXT(free)(launch);
    }
    return error;
}
