/* The program's own anonymous mappings. Each takes the offsets after those that its object holds.
 */
#include "placer.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#define WRITABLE (PROT_READ | PROT_WRITE)
#define HARMLESS (MAP_NORESERVE | MAP_POPULATE)

static size_t take_offsets(struct ms_object *object, size_t length)
{
    size_t offset;
    bool grew;

    /* Its sizes are its arena's, and no plan gives its offsets a meaning. */
    if (object == ms_placer.unseen)
        return 0;
    pthread_mutex_lock(&ms_placer.lock);
    offset = object->live;
    object->live += length;
    grew = object->live > object->extent;
    object->peak = object->extent = MS_MAX(object->extent, object->live);
    object->largest = MS_MAX(object->largest, length);
    if (grew)
        ms_survey_size(object, getpid());
    pthread_mutex_unlock(&ms_placer.lock);
    return offset;
}

/* A write that changes nothing, for MAP_POPULATE. */
static void touch(char *start, size_t length)
{
    for (size_t offset = 0; offset < length; offset += ms_placer.page)
        __atomic_fetch_add((volatile char *)start + offset, 0, __ATOMIC_RELAXED);
}

static void *map_for(struct ms_object *object, size_t bytes, int flags)
{
    struct ms_region region = {.object = object, .length = MS_ROUND_UP(bytes, ms_placer.page)};
    size_t alignment = ms_alignment_of(object);

    region.start = ms_reserve(region.length, bytes < alignment ? ms_placer.page : alignment);
    if (!region.start)
        return MAP_FAILED;
    if (MS_NEXT(mmap)(region.start, region.length, WRITABLE, (flags & ~MAP_POPULATE) | MAP_FIXED,
                      -1, 0) == MAP_FAILED) {
        MS_NEXT(munmap)(region.start, region.length);
        return MAP_FAILED;
    }
    region.offset = take_offsets(object, region.length);
    if (ms_region_add(&region))
        ms_place_region(&region, NULL);
    else if (!ms_placer.surveys)
        ms_note_left(object, region.length, "the program has too many mappings");
    if (flags & MAP_POPULATE)
        touch(region.start, region.length);
    return region.start;
}

/* MAP_FAILED leaves the call to the kernel. */
static void *map(void *wanted, size_t bytes, int protection, int flags, struct ms_call call)
{
    int sort = flags & ~HARMLESS;
    bool is_shared = sort == (MAP_SHARED | MAP_ANONYMOUS);
    struct ms_object *object = NULL;
    void *start = MAP_FAILED;

    if (!wanted && protection == WRITABLE && bytes <= PTRDIFF_MAX &&
        (is_shared || sort == MS_ANONYMOUS))
        object = ms_object_of_mapping(is_shared ? MS_SHARED : MS_MAPPING, bytes, call);
    if (!ms_enter())
        return MAP_FAILED;
    if (flags & MAP_FIXED)
        ms_regions_forget(wanted, bytes);
    if (object)
        start = map_for(object, bytes, flags);
    ms_leave();
    return start;
}

void *MS_OURS(mmap)(void *wanted, size_t bytes, int protection, int flags, int file, off_t offset)
{
    void *start = map(wanted, bytes, protection, flags, MS_THIS_CALL);

    return start != MAP_FAILED ? start
                               : MS_NEXT(mmap)(wanted, bytes, protection, flags, file, offset);
}

void *MS_OURS(mmap64)(void *wanted, size_t bytes, int protection, int flags, int file,
                      off64_t offset)
{
    void *start = map(wanted, bytes, protection, flags, MS_THIS_CALL);

    return start != MAP_FAILED ? start
                               : MS_NEXT(mmap64)(wanted, bytes, protection, flags, file, offset);
}

int MS_OURS(munmap)(void *start, size_t bytes)
{
    if (ms_enter()) {
        if ((uintptr_t)start % ms_placer.page == 0)
            ms_regions_forget(start, bytes);
        ms_leave();
    }
    return MS_NEXT(munmap)(start, bytes);
}

/* The kernel cannot stretch a mapping that lies in several memories, or in a reserved pool. */
static void *stretch(struct ms_region region, size_t bytes)
{
    char *moved = MAP_FAILED;

    ms_regions_forget(region.start, region.length);
    if (ms_placer.surveys)
        moved = MS_NEXT(mremap)(region.start, region.length, bytes, MREMAP_MAYMOVE);
    if (moved != MAP_FAILED) {
        region.start = moved;
        region.length = MS_ROUND_UP(bytes, ms_placer.page);
    } else if ((moved = map_for(region.object, bytes, MS_ANONYMOUS)) != MAP_FAILED) {
        memcpy(moved, region.start, region.length);
        MS_NEXT(munmap)(region.start, region.length);
        return moved;
    }
    region.offset = take_offsets(region.object, region.length);
    ms_region_add(&region);
    return moved;
}

void *MS_OURS(mremap)(void *start, size_t before, size_t after, int flags, ...)
{
    struct ms_region region;
    void *target, *moved = MAP_FAILED;
    va_list further;

    va_start(further, flags);
    target = flags & MREMAP_FIXED ? va_arg(further, void *) : NULL;
    va_end(further);
    if (!ms_enter())
        return MS_NEXT(mremap)(start, before, after, flags, target);
    before = MS_ROUND_UP(before, ms_placer.page);
    if (ms_region_at(start, &region) && (uintptr_t)start % ms_placer.page == 0) {
        size_t kept = flags & ~MREMAP_MAYMOVE ? 0 : MS_ROUND_UP(after, ms_placer.page);

        if (kept < before)
            ms_regions_forget((char *)start + kept, before - kept);
        else if (kept > before && flags && region.object->kind != MS_SHARED && after <= PTRDIFF_MAX)
            moved = stretch((struct ms_region){region.object, start, before, 0}, after);
    }
    ms_leave();
    return moved != MAP_FAILED ? moved : MS_NEXT(mremap)(start, before, after, flags, target);
}

/* A reserved pool's pages cannot be dropped, and a program may count on the zeros. */
int MS_OURS(madvise)(void *start, size_t bytes, int advice)
{
    struct ms_region region;
    bool is_ours;

    ms_start();
    if (!MS_NEXT(madvise)(start, bytes, advice))
        return 0;
    if (errno != EINVAL || advice != MADV_DONTNEED || !ms_enter())
        return -1;
    is_ours =
        (uintptr_t)start % ms_placer.page == 0 &&
        (ms_run_of(start) || (ms_region_at(start, &region) &&
                              bytes <= (size_t)(region.start + region.length - (char *)start)));
    if (is_ours)
        memset(start, 0, MS_ROUND_UP(bytes, ms_placer.page));
    ms_leave();
    return is_ours ? 0 : -1;
}
