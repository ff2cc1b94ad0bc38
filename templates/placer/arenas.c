/*
 * An arena for each object of the heap. It grows in the same steps in a survey and under a plan, so
 * that each block gets the same offset in both.
 */
#include "placer.h"

#include <sys/resource.h>
#include <unistd.h>

/* Addresses that a run keeps free to grow into, by the width of a pointer. */
#define IS_WIDE (sizeof(size_t) > 4)
#define LEAST_HEADROOM ((size_t)1 << (IS_WIDE ? 26 : 20))
#define MOST_HEADROOM ((size_t)1 << (IS_WIDE ? 32 : 25))
#define ALL_HEADROOM ((size_t)1 << (IS_WIDE ? 37 : 29))
#define HEADROOM_FACTOR 16
/* Under `ulimit -v`, all runs together keep this share of it free, and each that share again. */
#define SHARE_OF_A_LIMIT 16

struct ms_run ***ms_runs;

static size_t headroom_taken;

static void enlist(struct ms_run *run, const struct ms_piece *piece)
{
    uint64_t last = ((uintptr_t)piece->start + piece->length - 1) >> MS_GRANULE_BITS;
    uintptr_t lowest = ms_placer.lowest_block;

    while ((uintptr_t)piece->start < lowest &&
           !__atomic_compare_exchange_n(&ms_placer.lowest_block, &lowest, (uintptr_t)piece->start,
                                        true, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
    for (uint64_t granule = (uintptr_t)piece->start >> MS_GRANULE_BITS; granule <= last;
         granule++) {
        struct ms_run ***leaf = &ms_runs[granule >> MS_LEAF_BITS], **none = NULL;

        if (!*leaf)
            __atomic_compare_exchange_n(leaf, &none, ms_zeroed(sizeof(run) << MS_LEAF_BITS), false,
                                        __ATOMIC_RELEASE, __ATOMIC_RELAXED);
        (*leaf)[granule % (1 << MS_LEAF_BITS)] = run;
    }
}

static size_t headroom_for(const struct ms_object *object, size_t length)
{
    size_t least = object->kind == MS_LARGE ? HEADROOM_FACTOR * LEAST_HEADROOM : LEAST_HEADROOM;
    size_t size = MS_MIN(MS_MAX(length, object->extent), MOST_HEADROOM / HEADROOM_FACTOR);
    size_t headroom = MS_MAX(HEADROOM_FACTOR * size, least), all = ALL_HEADROOM;
    struct rlimit limit;

    if (!getrlimit(RLIMIT_AS, &limit) && limit.rlim_cur != RLIM_INFINITY) {
        all = MS_MIN(all, limit.rlim_cur / SHARE_OF_A_LIMIT);
        headroom = MS_MIN(headroom, all / SHARE_OF_A_LIMIT);
    }
    headroom = MS_ROUND_UP(headroom, ms_placer.granule);
    if (__atomic_load_n(&headroom_taken, __ATOMIC_RELAXED) + headroom > all)
        return 0;
    __atomic_add_fetch(&headroom_taken, headroom, __ATOMIC_RELAXED);
    return headroom;
}

static struct ms_run *new_run(struct ms_object *object, size_t length)
{
    size_t alignment = ms_placer.granule, headroom;
    struct ms_run run = {.object = object, .next = object->runs}, *kept;

    run.offset = MS_ROUND_UP(object->extent, alignment);
    headroom = headroom_for(object, length);
    run.reserved = MS_ROUND_UP(length, alignment) + headroom;
    if (!(run.start = ms_reserve(run.reserved, alignment)))
        run.start = ms_reserve(run.reserved = MS_ROUND_UP(length, alignment), alignment);
    if (!run.start || !ms_back_run(&run, length)) {
        if (run.start)
            MS_NEXT(munmap)(run.start, run.reserved);
        __atomic_sub_fetch(&headroom_taken, headroom, __ATOMIC_RELAXED);
        return NULL;
    }
    run.newest = (struct ms_piece){run.start, length};
    kept = ms_zeroed(sizeof(run));
    *kept = run;
    __atomic_store_n(&object->runs, kept, __ATOMIC_RELEASE);
    return kept;
}

static struct ms_run *longer_run(struct ms_run *run, size_t least, size_t length)
{
    size_t used = run->object->extent - run->offset;

    length = MS_MIN(length, run->reserved - used);
    if (length < least || !ms_back_run(run, used + length))
        return NULL;
    run->newest = (struct ms_piece){run->start + used, length};
    return run;
}

static const struct ms_piece *grow(struct ms_arena *arena, size_t bytes, bool adjoining)
{
    struct ms_object *object = (struct ms_object *)arena;
    size_t least = MS_ROUND_UP(bytes, ms_placer.page);
    size_t length = MS_MAX(least, MS_ROUND_DOWN(object->extent / 8, ms_placer.page));
    bool entered = ms_enter();
    struct ms_run *run =
        adjoining ? longer_run(object->runs, least, length) : new_run(object, length);

    if (run) {
        enlist(run, &run->newest);
        object->extent = run->offset + (run->newest.start - run->start) + run->newest.length;
        ms_survey_size(object, getpid());
    }
    if (entered)
        ms_leave();
    return run ? &run->newest : NULL;
}

void ms_arena_open(struct ms_object *object)
{
    if (!ms_runs)
        __atomic_store_n(&ms_runs, ms_zeroed(MS_LEAVES * sizeof(*ms_runs)), __ATOMIC_RELEASE);
    object->arena.grow = grow;
    object->arena.gather = ms_racks_gather;
    object->arena.comes_zeroed = true;
    /* One caller mostly asks for one size, again and again. */
    object->arena.shelves_all = object->kind == MS_SMALL;
}
