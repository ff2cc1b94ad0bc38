/*
 * The kernel unmaps, protects and replaces a reserved huge page only as a whole, while the program
 * takes it for base pages. The caller of each function here has entered the regions.
 */
#include "placer.h"

#include <errno.h>
#include <string.h>

struct ms_object *ms_placed_owner(char *start, size_t length)
{
    const struct ms_run *run = ms_run_of(start);

    return run ? run->object : ms_owner_within(start, length, true);
}

/* The reserved page of the placer's that a cut at this address would split, or NULL. */
static char *page_split_by(char *address)
{
    char *page = (char *)MS_ROUND_DOWN((uintptr_t)address, ms_placer.huge_page);

    if (!ms_holds_reserved_pages || page == address || (uintptr_t)address % ms_placer.page ||
        !ms_placed_owner(page, ms_placer.huge_page))
        return NULL;
    return ms_areas_in(page, ms_placer.huge_page).is_reserved ? page : NULL;
}

/* Replaces it by base pages. False if it could be written meanwhile, which would be lost. */
static bool dissolve(char *page)
{
    size_t length = ms_placer.huge_page;
    int protection = ms_areas_in(page, length).protection;
    const struct ms_run *run = ms_run_of(page);
    struct ms_object *owner = run ? run->object : ms_owner_within(page, length, true);
    char *staged;

    if (protection & PROT_WRITE && (!ms_is_only_thread() || owner->kind == MS_STACK))
        return false;
    staged = ms_zeroed(length);
    if (!protection)
        MS_NEXT(mprotect)(page, length, PROT_READ);
    memcpy(staged, page, length);
    if (MS_NEXT(mprotect)(staged, length, protection) ||
        MS_NEXT(mremap)(staged, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, page) == MAP_FAILED)
        ms_heap_fail(MS_HEAP_EXHAUSTED, "placement has no room to split a huge page of \"%s\".",
                     owner->name);
    ms_note_left(owner, length, "the program has changed a part of a reserved huge page");
    return true;
}

void ms_free_the_ends(char *start, size_t length)
{
    char *const ends[] = {start, start + length}, *page;

    for (unsigned int i = 0; i < 2; i++)
        if ((page = page_split_by(ends[i])) && !dissolve(page))
            ms_heap_fail(MS_HEAP_UNUSABLE,
                         "placement: the program protects or replaces a part of the reserved huge "
                         "page at %p, which a thread may be using. Enable transparent huge pages, "
                         "or plan other objects.",
                         (void *)page);
}

/* Takes in the rest of a page at either end, if the program has unmapped that. */
static void widen(char **low, char **high)
{
    char *page = page_split_by(*low);

    if (page && !ms_run_of(page) && !ms_owner_within(page, *low - page, false))
        *low = page;
    page = page_split_by(*high);
    if (page && !ms_run_of(page) &&
        !ms_owner_within(*high, page + ms_placer.huge_page - *high, false))
        *high = page + ms_placer.huge_page;
}

int ms_protect(char *start, size_t length, int protection)
{
    char *end = start + length;

    widen(&start, &end);
    ms_free_the_ends(start, end - start);
    return MS_NEXT(mprotect)(start, end - start, protection);
}

/* A page that cannot be dissolved stays until the program has unmapped all of it. */
static int unmap_whole_pages(char *start, size_t length)
{
    char *low = start, *high = start + length, *page;

    ms_regions_abandon(start, length);
    widen(&low, &high);
    if ((page = page_split_by(low)) && !dissolve(page))
        low = page + ms_placer.huge_page;
    if ((page = page_split_by(high)) && !dissolve(page))
        high = page;
    if (low >= high)
        return 0;
    if (MS_NEXT(munmap)(low, high - low))
        return -1;
    ms_regions_forget(low, high - low);
    return 0;
}

int ms_unmap(char *start, size_t length)
{
    ms_regions_survey(start, length);
    if (!MS_NEXT(munmap)(start, length)) {
        ms_regions_forget(start, length);
        return 0;
    }
    if (errno != EINVAL || (uintptr_t)start % ms_placer.page || !length ||
        !(page_split_by(start) || page_split_by(start + length)))
        return -1;
    return unmap_whole_pages(start, length);
}

int MS_OURS(mprotect)(void *start, size_t bytes, int protection)
{
    int result;

    ms_start();
    if (!MS_NEXT(mprotect)(start, bytes, protection))
        return 0;
    if (errno != EINVAL || !ms_holds_reserved_pages || (uintptr_t)start % ms_placer.page ||
        !ms_enter_regions())
        return -1;
    result = ms_protect(start, MS_ROUND_UP(bytes, ms_placer.page), protection);
    ms_leave_regions(result);
    return result;
}
