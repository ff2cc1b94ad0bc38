/* The program's own anonymous mappings. Each takes the lowest offsets that its object has free. */
#include "placer.h"

#define HARMLESS (MAP_NORESERVE | MAP_POPULATE)

void ms_place_mapping(struct ms_region *region, size_t whole)
{
    if (ms_region_add_mapping(region, whole))
        *ms_tally_before(region->start + region->length) =
            ms_place_region(region, NULL, whole - region->length);
    else if (!ms_placer.surveys)
        ms_note_left(region->object, region->length, "the program has too many mappings");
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
    if (MS_NEXT(mmap)(region.start, region.length, MS_WRITABLE, (flags & ~MAP_POPULATE) | MAP_FIXED,
                      -1, 0) == MAP_FAILED) {
        MS_NEXT(munmap)(region.start, region.length);
        return MAP_FAILED;
    }
    pthread_mutex_lock(&ms_placer.lock);
    object->overcommits |= (flags & MAP_NORESERVE) != 0;
    ms_place_mapping(&region, region.length);
    pthread_mutex_unlock(&ms_placer.lock);
    if (flags & MAP_POPULATE)
        touch(region.start, region.length);
    return region.start;
}

void *ms_map_over(char *start, size_t length, int protection, int flags, int file, off64_t offset)
{
    void *mapped;

    ms_regions_survey(start, length);
    ms_free_the_ends(start, length);
    mapped = MS_NEXT(mmap64)(start, length, protection, flags, file, offset);
    if (mapped == start)
        ms_regions_forget(start, length);
    return mapped;
}

/* True if these addresses may hold something that is placed. The caller has then entered. */
static bool enter_if_placed(char *start, size_t bytes)
{
    ms_start();
    if (!(ms_has_regions() || ms_holds_reserved_pages) || (uintptr_t)start % ms_placer.page ||
        !ms_enter_regions())
        return false;
    if (ms_placed_owner(start, bytes))
        return true;
    ms_leave_regions(false);
    return false;
}

/* False leaves the call to the kernel. */
static bool map(void **start, size_t bytes, int protection, int flags, int file, off64_t offset,
                struct ms_call call)
{
    int sort = flags & ~HARMLESS;
    bool is_shared = sort == (MAP_SHARED | MAP_ANONYMOUS);
    struct ms_object *object = NULL;
    void *mapped;

    ms_start();
    if (flags & MAP_FIXED && enter_if_placed(*start, bytes)) {
        *start = ms_map_over(*start, MS_ROUND_UP(bytes, ms_placer.page), protection, flags, file,
                             offset);
        ms_leave_regions(*start == MAP_FAILED);
        return true;
    }
    if (!*start && protection == MS_WRITABLE && bytes <= PTRDIFF_MAX && !offset &&
        (is_shared || sort == MS_ANONYMOUS))
        object = ms_object_of_mapping(is_shared ? MS_SHARED : MS_MAPPING, bytes, call);
    if (!object || !ms_enter())
        return false;
    mapped = map_for(object, bytes, flags);
    ms_leave();
    if (mapped != MAP_FAILED)
        *start = mapped;
    return mapped != MAP_FAILED;
}

void *MS_OURS(mmap)(void *start, size_t bytes, int protection, int flags, int file, off_t offset)
{
    /* Where an offset has 32 bits, the C library takes it as unsigned. */
    if (map(&start, bytes, protection, flags, file, (unsigned long)offset, MS_THIS_CALL))
        return start;
    return MS_NEXT(mmap)(start, bytes, protection, flags, file, offset);
}

void *MS_OURS(mmap64)(void *start, size_t bytes, int protection, int flags, int file,
                      off64_t offset)
{
    if (map(&start, bytes, protection, flags, file, offset, MS_THIS_CALL))
        return start;
    return MS_NEXT(mmap64)(start, bytes, protection, flags, file, offset);
}

int MS_OURS(munmap)(void *start, size_t bytes)
{
    int result;

    if (!enter_if_placed(start, bytes))
        return MS_NEXT(munmap)(start, bytes);
    result = ms_unmap(start, MS_ROUND_UP(bytes, ms_placer.page));
    ms_leave_regions(result);
    return result;
}
