/*
 * madvise. A reserved pool's pages refuse most advice. So do reserved huge pages, or they round its
 * range, and a program may count on the zeros after MADV_DONTNEED. Where a plan chooses the size of
 * the pages, the program's own wish is set aside.
 */
#include "placer.h"

#include <errno.h>
#include <string.h>

/* Older C libraries lack these names. */
enum {
    FREE_LAZILY = 8,
    COLD = 20,
    PAGEOUT,
    POPULATE_READ,
    POPULATE_WRITE,
    DONTNEED_LOCKED
};

struct advising {
    int advice, error;
};

static bool drops_pages(int advice)
{
    return advice == MADV_DONTNEED || advice == DONTNEED_LOCKED;
}

/* Whether the program sees the same bytes if it is not followed. */
static bool is_hint(int advice)
{
    switch (advice) {
    case MADV_NORMAL:
    case MADV_RANDOM:
    case MADV_SEQUENTIAL:
    case MADV_WILLNEED:
    case MADV_DOFORK:
    case MADV_MERGEABLE:
    case MADV_UNMERGEABLE:
    case MADV_HUGEPAGE:
    case MADV_NOHUGEPAGE:
    case MADV_DODUMP:
    case FREE_LAZILY:
    case COLD:
    case PAGEOUT:
    case POPULATE_READ:
    case POPULATE_WRITE:
        return true;
    default:
        return false;
    }
}

/* Reserved pages are made writable as wholes, so that none has to be given up. */
static int clear(const struct ms_area *area)
{
    size_t unit = area->is_reserved ? ms_placer.huge_page : ms_placer.page;
    uintptr_t low = MS_ROUND_DOWN((uintptr_t)area->start, unit);
    size_t length = MS_ROUND_UP((uintptr_t)area->start + area->length, unit) - low;
    bool is_closed = !(area->protection & PROT_WRITE);

    if (is_closed && MS_NEXT(mprotect)((void *)low, length, area->protection | MS_WRITABLE))
        return -1;
    memset(area->start, 0, area->length);
    return is_closed ? MS_NEXT(mprotect)((void *)low, length, area->protection) : 0;
}

static void advise(const struct ms_area *area, void *state)
{
    struct advising *advising = state;
    bool is_pinned =
        (area->is_reserved || area->is_device) && ms_placed_owner(area->start, area->length);

    if (advising->error || (is_pinned && is_hint(advising->advice)))
        return;
    if (is_pinned && drops_pages(advising->advice)
            ? clear(area)
            : MS_NEXT(madvise)(area->start, area->length, advising->advice))
        advising->error = errno;
}

static bool plan_sizes_pages(char *start, size_t length)
{
    const struct ms_object *owner;
    bool sizes = false;

    if (!ms_enter_regions())
        return false;
    owner = ms_placed_owner(start, length);
    /* The region of static data is its whole segment. */
    if (owner && owner->kind == MS_STATIC)
        owner = ms_static_within(start, length);
    for (unsigned int i = 0; owner && i < owner->range_count; i++)
        sizes |= owner->ranges[i].memory->huge || owner->ranges[i].memory->base;
    ms_leave_regions(false);
    return sizes;
}

int MS_OURS(madvise)(void *start, size_t bytes, int advice)
{
    struct advising advising = {.advice = advice};
    size_t length, mapped;

    ms_start();
    length = MS_ROUND_UP(bytes, ms_placer.page);
    if ((advice == MADV_HUGEPAGE || advice == MADV_NOHUGEPAGE) && plan_sizes_pages(start, length))
        return 0;
    if (!(ms_holds_reserved_pages || ms_holds_devices) ||
        !(drops_pages(advice) || is_hint(advice)) || (uintptr_t)start % ms_placer.page ||
        (uintptr_t)start + length <= (uintptr_t)start)
        return MS_NEXT(madvise)(start, bytes, advice);
    /* Only on reserved huge pages can the kernel's success be wrong. */
    if (!ms_holds_reserved_pages && !MS_NEXT(madvise)(start, bytes, advice))
        return 0;
    if (!ms_enter_regions())
        return MS_NEXT(madvise)(start, bytes, advice);
    mapped = ms_each_area(start, length, advise, &advising);
    if (!mapped && MS_NEXT(madvise)(start, bytes, advice))
        advising.error = errno;
    else if (mapped && mapped < length && !advising.error)
        advising.error = ENOMEM;
    errno = advising.error;
    ms_leave_regions(advising.error);
    return advising.error ? -1 : 0;
}
