/*
 * mremap. The kernel cannot stretch a mapping that lies in several memories or in a reserved one.
 * So its areas are moved one by one, with their pages and offsets, and the new part is placed.
 */
#include "placer.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#define DONTUNMAP 4 /* Linux 5.7 */
#define MOVE_THERE (MREMAP_MAYMOVE | MREMAP_FIXED)
#define NO_ACCESS (MS_ANONYMOUS | MAP_NORESERVE)

struct request {
    char *start, *target;
    size_t before, after;
    int flags;
    struct ms_object *object;
};

static _Noreturn void give_up(const struct request *request)
{
    ms_heap_fail(
        MS_HEAP_EXHAUSTED,
        "placement cannot move \"%s\" for mremap (errno %d). Give the program more memory, "
        "mappings and descriptors.",
        request->object->name, errno);
}

static void take_out(const struct request *request, const struct ms_area *area, char *copy)
{
    if (!(area->protection & PROT_READ) && ms_protect(area->start, area->length, PROT_READ))
        give_up(request);
    memcpy(copy, area->start, area->length);
    ms_unmap(area->start, area->length);
}

static void move_area(const struct ms_area *area, void *state)
{
    const struct request *request = state;
    char *to = request->target + (area->start - request->start);
    uintptr_t ends = (uintptr_t)area->start | area->length | (uintptr_t)to;

    /* The kernel would round a part of a reserved page up, and moves none before Linux 5.16. */
    if ((area->is_reserved && ends % ms_placer.huge_page) ||
        MS_NEXT(mremap)(area->start, area->length, area->length, MOVE_THERE, to) == MAP_FAILED) {
        if (MS_NEXT(mmap)(to, area->length, MS_WRITABLE, MS_ANONYMOUS | MAP_FIXED, -1, 0) != to)
            give_up(request);
        ms_regions_move(area->start, area->length, to);
        take_out(request, area, to);
        MS_NEXT(mprotect)(to, area->length, area->protection);
        ms_note_left(request->object, area->length, "the kernel cannot move them for mremap");
    } else {
        ms_regions_move(area->start, area->length, to);
    }
}

static size_t transparent_bytes(void)
{
    return ms_number_in("/proc/self/smaps_rollup", "", "AnonHugePages:") * 1024;
}

static void move(struct request *request, size_t length)
{
    bool splits = ms_holds_huge_pages &&
                  ((uintptr_t)request->target - (uintptr_t)request->start) % ms_placer.huge_page;
    size_t had = splits ? transparent_bytes() : 0, has;

    if (ms_each_area(request->start, length, move_area, request) < length)
        give_up(request);
    if (splits && (has = transparent_bytes()) < had)
        ms_note_left(request->object, had - has, "the program has moved them off their huge pages");
}

/* Makes the new addresses the placer's. Where it may choose them, huge pages stay whole. */
static bool claim_target(struct request *request, size_t kept)
{
    size_t skew = kept ? (uintptr_t)request->start % ms_placer.granule : 0;
    char *end = request->start + request->before, *got;

    if (request->flags & MREMAP_FIXED)
        return ms_map_over(request->target, request->after, PROT_NONE, NO_ACCESS | MAP_FIXED, -1,
                           0) != MAP_FAILED;
    if (request->flags & MREMAP_MAYMOVE) {
        if ((got = ms_reserve(skew + request->after, ms_placer.granule)) && skew)
            MS_NEXT(munmap)(got, skew);
        request->target = got + skew;
        return got;
    }
    request->target = request->start;
    got = MS_NEXT(mmap)(end, request->after - request->before, PROT_NONE, NO_ACCESS, -1, 0);
    if (got != end && got != MAP_FAILED)
        MS_NEXT(munmap)(got, request->after - request->before);
    return got == end;
}

/* A last part that fills no huge page is copied into the new part, so that both can share one. */
static bool grow(struct request *request, int protection)
{
    bool moves = request->flags & MREMAP_MAYMOVE;
    bool is_locked = msync(request->start, request->before, MS_INVALIDATE) && errno == EBUSY;
    size_t kept = moves ? MS_ROUND_DOWN(request->before, ms_placer.granule) : request->before;
    struct ms_area last = {request->start + kept, request->before - kept, .protection = protection};
    struct ms_region new = {.object = request->object, .length = request->after - kept};
    int flags = MS_ANONYMOUS | MAP_FIXED | (new.object->overcommits ? MAP_NORESERVE : 0);
    const struct ms_tally *tally;
    char *copy = NULL;

    if (!claim_target(request, kept))
        return false;
    new.start = request->target + kept;
    if (MS_NEXT(mmap)(new.start, new.length, MS_WRITABLE, flags, -1, 0) == MAP_FAILED) {
        MS_NEXT(munmap)(moves ? request->target : new.start, moves ? request->after : new.length);
        return false;
    }
    if ((tally = ms_tally_before(request->start + request->before)))
        ms_take_back(*tally, last.length);
    if (last.length)
        take_out(request, &last, copy = ms_zeroed(last.length));
    if (moves && kept)
        move(request, kept);
    ms_place_mapping(&new, request->after);
    if (copy) {
        memcpy(new.start, copy, last.length);
        MS_NEXT(munmap)(copy, last.length);
    }
    MS_NEXT(mprotect)(new.start, new.length, protection);
    if (is_locked)
        mlock(new.start, new.length);
    return true;
}

static void *remap(struct request *request, int protection)
{
    if (request->after > request->before) {
        if (protection != MS_MIXED && grow(request, protection))
            return request->target;
        errno = protection == MS_MIXED ? EFAULT : ENOMEM;
        return MAP_FAILED;
    }
    if (request->flags & MREMAP_FIXED && !claim_target(request, request->after))
        return MAP_FAILED;
    if (request->after < request->before &&
        ms_unmap(request->start + request->after, request->before - request->after))
        return MAP_FAILED;
    if (!(request->flags & MREMAP_FIXED))
        return request->start;
    move(request, request->after);
    return request->target;
}

/* Whatever the kernel would refuse for its arguments alone is left for it to refuse. */
static bool is_plain(const struct request *request)
{
    uintptr_t start = (uintptr_t)request->start, target = (uintptr_t)request->target;

    if (start % ms_placer.page || !request->after || request->after > PTRDIFF_MAX)
        return false;
    if (request->flags != MOVE_THERE)
        return !(request->flags & ~MREMAP_MAYMOVE);
    return target % ms_placer.page == 0 && target + request->after > target &&
           (target >= start + request->before || start >= target + request->after);
}

static void *leave_to_the_kernel(const struct request *request)
{
    char *start = request->start, *moved;

    ms_regions_survey(start, request->before);
    if (request->flags & MREMAP_FIXED)
        ms_free_the_ends(request->target, request->after);
    moved =
        MS_NEXT(mremap)(start, request->before, request->after, request->flags, request->target);
    if (moved == start && request->after < request->before) {
        ms_regions_forget(start + request->after, request->before - request->after);
    } else if (moved != start && moved != MAP_FAILED) {
        ms_regions_forget(start, request->before);
        ms_regions_forget(moved, request->after);
    }
    return moved;
}

void *MS_OURS(mremap)(void *start, size_t before, size_t after, int flags, ...)
{
    struct request request = {.start = start, .flags = flags};
    struct ms_area all = {0};
    va_list further;
    void *moved;

    va_start(further, flags);
    request.target = flags & (MREMAP_FIXED | DONTUNMAP) ? va_arg(further, void *) : NULL;
    va_end(further);
    ms_start();
    if (!ms_has_regions() || !ms_enter_regions())
        return MS_NEXT(mremap)(start, before, after, flags, request.target);
    request.before = MS_ROUND_UP(before, ms_placer.page);
    request.after = MS_ROUND_UP(after, ms_placer.page);
    request.object = ms_owner_within(start, request.before, false);
    if (request.object && is_plain(&request) &&
        (request.object->kind == MS_MAPPING || request.object == ms_placer.unseen))
        all = ms_areas_in(start, request.before);
    moved = all.length && all.length == request.before ? remap(&request, all.protection)
                                                       : leave_to_the_kernel(&request);
    ms_leave_regions(moved == MAP_FAILED);
    return moved;
}
