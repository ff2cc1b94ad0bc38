/*
 * Gives addresses the memory that the plan names. A reserved pool's pages and huge ones are mapped
 * at once, and a node's policy is set at once, so a page that is first touched later lies right
 * too.
 */
#include "placer.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define PRESENT_OR_SWAPPED (3ULL << 62)
#define ENTRIES_AT_ONCE 256

struct ms_spared {
    size_t start, end;
    struct ms_spared *next;
};

bool ms_holds_huge_pages, ms_holds_devices;

static const struct ms_memory ordinary = {.name = "ordinary memory", .node = -1};
/* What the plan has left over, for what it has not foreseen. */
static const struct ms_memory *spare;
static size_t spare_bytes;
static bool has_moved_into_device;

bool ms_is_ordinary(const struct ms_memory *memory)
{
    return !*memory->device && memory->node < 0 && !memory->huge;
}

static size_t unit_of(const struct ms_memory *memory)
{
    return memory->huge ? memory->unit : ms_placer.page;
}

char *ms_reserve(size_t length, size_t alignment)
{
    size_t reach = length + alignment;
    char *gap, *start;

    if (reach < length)
        return NULL;
    gap = MS_NEXT(mmap)(NULL, reach, PROT_NONE, MS_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (gap == MAP_FAILED)
        return NULL;
    start = (char *)MS_ROUND_UP((uintptr_t)gap, alignment);
    if (start != gap)
        MS_NEXT(munmap)(gap, start - gap);
    MS_NEXT(munmap)(start + length, gap + reach - (start + length));
    return start;
}

static _Noreturn void exhausted(const struct ms_object *object, const struct ms_memory *memory,
                                size_t bytes)
{
    ms_heap_fail(MS_HEAP_EXHAUSTED,
                 "placement: pool \"%.100s\" is exhausted, and has no room for %zu bytes of "
                 "\"%s\". %s",
                 memory->name, bytes, object->name,
                 memory->huge ? "Reserve huge pages with `sysctl vm.nr_hugepages=N`, or plan fewer."
                              : "Free some of it, or plan with less of it.");
}

static bool map(const struct ms_memory *memory, char *start, size_t length)
{
    if (length > memory->capacity && !ms_is_ordinary(memory))
        return false;
    if (!ms_memory_map(memory, &(struct ms_piece){start, length}))
        return false;
    if (memory->huge)
        ms_holds_huge_pages = true;
    if (*memory->device)
        ms_holds_devices = true;
    return true;
}

void ms_spare_is(const struct ms_memory *memory, size_t bytes)
{
    spare = memory;
    spare_bytes = bytes;
}

/* The rule for what the plan has not foreseen: first come, first served, while the spare lasts. */
static bool take_spare(size_t length)
{
    size_t had = __atomic_load_n(&spare_bytes, __ATOMIC_RELAXED);

    do {
        if (had < length)
            return false;
    } while (!__atomic_compare_exchange_n(&spare_bytes, &had, had - length, true, __ATOMIC_RELAXED,
                                          __ATOMIC_RELAXED));
    return true;
}

size_t ms_alignment_of(const struct ms_object *object)
{
    size_t alignment = spare ? unit_of(spare) : ms_placer.page;

    for (unsigned int i = 0; i < object->range_count; i++)
        alignment = MS_MAX(alignment, unit_of(object->ranges[i].memory));
    return alignment;
}

/* A plan may leave out a last few bytes, which would take a huge page for themselves. */
static bool ends_in_a_pool(const struct ms_object *object)
{
    const struct ms_range *last = object->ranges + object->range_count - 1;

    return object->range_count && !ms_is_ordinary(last->memory) &&
           object->size - last->end <= unit_of(last->memory);
}

/* The offsets from this one on that share a memory. Its memory is NULL beyond what was foreseen. */
static struct ms_range stretch_at(const struct ms_object *object, size_t offset)
{
    const struct ms_range *range = object->ranges, *end = range + object->range_count;

    while (range < end && range->end <= offset)
        range++;
    if (range < end)
        return range->start <= offset ? *range : (struct ms_range){offset, range->start, &ordinary};
    if (offset < object->size)
        return (struct ms_range){offset, object->size, &ordinary};
    if (object == ms_placer.unseen || ends_in_a_pool(object))
        return (struct ms_range){offset, SIZE_MAX, NULL};
    return (struct ms_range){offset, SIZE_MAX, &ordinary};
}

static const char *unforeseen(const struct ms_object *object)
{
    return object == ms_placer.unseen ? "the plan has no room to spare"
                                      : "it has outgrown its plan, which has no room to spare";
}

static size_t record_spared(struct ms_object *object, size_t offset, size_t length)
{
    struct ms_spared *last = object->spared;

    if (!last || last->end != offset) {
        object->spared = ms_zeroed(sizeof(*last));
        *object->spared = (struct ms_spared){.start = offset, .next = last};
    }
    object->spared->end = offset + length;
    return length;
}

/* Maps at least one page of `wanted` bytes, and returns how many it has mapped, or 0. */
static size_t back_stretch(struct ms_object *object, size_t offset, char *start, size_t wanted)
{
    struct ms_range stretch = stretch_at(object, offset);
    const struct ms_memory *memory = stretch.memory ? stretch.memory : spare;
    size_t length = MS_ROUND_UP(MS_MIN(wanted, stretch.end - offset), ms_placer.page);
    size_t unit = memory ? unit_of(memory) : ms_placer.page;
    const char *cause;

    if (offset % unit) {
        length = MS_MIN(length, unit - offset % unit);
        cause = "they do not begin at a huge page";
    } else if (!stretch.memory) {
        if (spare && take_spare(MS_ROUND_UP(length, unit)) &&
            map(spare, start, MS_ROUND_UP(length, unit)))
            return record_spared(object, offset, MS_ROUND_UP(length, unit));
        cause = unforeseen(object);
    } else if (map(memory, start, MS_ROUND_UP(length, unit))) {
        return MS_ROUND_UP(length, unit);
    } else if (ms_is_ordinary(memory)) {
        return 0;
    } else {
        exhausted(object, memory, length);
    }
    if (!map(&ordinary, start, length))
        return 0;
    ms_note_left(object, length, cause);
    return length;
}

/* Makes the run's first `length` bytes usable. False if ordinary memory has no room. */
bool ms_back_run(struct ms_run *run, size_t length)
{
    while (run->backed < length) {
        size_t mapped = back_stretch(run->object, run->offset + run->backed,
                                     run->start + run->backed, length - run->backed);

        if (!mapped)
            return false;
        run->backed += mapped;
    }
    return true;
}

/* As stretch_at, with the memory that an arena has got where nothing was foreseen. */
static struct ms_range backed_at(const struct ms_object *object, size_t offset)
{
    struct ms_range stretch = stretch_at(object, offset);

    if (stretch.memory)
        return stretch;
    for (const struct ms_spared *each = object->spared; each; each = each->next) {
        if (each->start > offset)
            stretch.end = MS_MIN(stretch.end, each->start);
        else if (each->end > offset)
            return (struct ms_range){offset, each->end, spare};
    }
    stretch.memory = &ordinary;
    return stretch;
}

/*
 * Gives a block's ordinary pages back to the kernel. Placed pages stay the object's. If it is to be
 * `zeroed`, whatever stays is cleared.
 */
void ms_release_block(const struct ms_run *run, char *start, size_t length, bool zeroed)
{
    size_t at = MS_ROUND_UP((size_t)(start - run->start), ms_placer.page);
    size_t end = MS_ROUND_DOWN((size_t)(start + length - run->start), ms_placer.page);

    ms_survey_touched(
        &(struct ms_region){run->object, run->start + at, end - at, run->offset + at});
    if (zeroed) {
        memset(start, 0, run->start + at - start);
        memset(run->start + end, 0, start + length - (run->start + end));
    }
    while (at < end) {
        struct ms_range stretch = backed_at(run->object, run->offset + at);
        size_t step = MS_ROUND_UP(MS_MIN(end - at, stretch.end - run->offset - at), ms_placer.page);
        bool is_dropped = ms_is_ordinary(stretch.memory) &&
                          !MS_NEXT(madvise)(run->start + at, step, MADV_DONTNEED);

        if (zeroed && !is_dropped)
            memset(run->start + at, 0, step);
        at += step;
    }
}

/* Reading a page that was never touched would cost a fault. pagemap is blind to a device's pages.
 */
static void copy_used_pages(char *to, const char *from, size_t length, const char *file_end)
{
    int pagemap = has_moved_into_device ? -1 : open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    size_t page = ms_placer.page;
    uint64_t entries[ENTRIES_AT_ONCE];

    for (size_t i = 0; i < length / page; i++) {
        off64_t place = ((uintptr_t)from / page + i) * sizeof(*entries);

        if (i % ENTRIES_AT_ONCE == 0 &&
            pread64(pagemap, entries, sizeof(entries), place) != sizeof(entries))
            memset(entries, 0xff, sizeof(entries));
        if (from + i * page < file_end || entries[i % ENTRIES_AT_ONCE] & PRESENT_OR_SWAPPED)
            memcpy(to + i * page, from + i * page, page);
    }
    if (pagemap >= 0)
        close(pagemap);
}

/* The new pages take the old ones' place in one step, since this code may depend on them. */
static bool move(const struct ms_memory *memory, char *start, size_t length,
                 const struct ms_content *content)
{
    char *staged = ms_reserve(length, unit_of(memory));

    if (!staged || !map(memory, staged, length))
        return false;
    copy_used_pages(staged, start, length, content->file_end);
    if (MS_NEXT(mprotect)(staged, length, content->protection) ||
        MS_NEXT(mremap)(staged, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, start) == MAP_FAILED)
        ms_heap_fail(
            MS_HEAP_UNUSABLE,
            "placement: this kernel cannot move static data into \"%.100s\". Reserved huge "
            "pages need Linux 5.16 for that.",
            memory->name);
    has_moved_into_device |= *memory->device;
    return true;
}

/*
 * The addresses that stand for a range. Whole base pages cover it. Its ends go to the nearest
 * boundary of a huge page, since address randomisation leaves them anywhere within one.
 */
static struct ms_piece piece_for(const struct ms_region *region, size_t first, size_t last,
                                 size_t unit)
{
    uintptr_t low = (uintptr_t)region->start, origin = low - region->offset;
    size_t half = unit > ms_placer.page ? unit / 2 : 0;
    uintptr_t start = MS_ROUND_DOWN(origin + first + half, unit);
    uintptr_t end = MS_ROUND_UP(origin + last - half, unit);

    start = MS_MAX(start, MS_ROUND_UP(low, unit));
    end = MS_MIN(end, MS_ROUND_DOWN(low + region->length, unit));
    return (struct ms_piece){(char *)start, end > start ? end - start : 0};
}

/* `ends` counts the planned bytes that fill no huge page, and `tally` what was not foreseen. */
static void place_stretch(const struct ms_region *region, struct ms_range stretch,
                          const struct ms_content *content, size_t *ends, struct ms_tally *tally)
{
    const struct ms_memory *memory = stretch.memory ? stretch.memory : spare;
    size_t wanted = stretch.end - stretch.start;
    struct ms_piece piece = {0};

    if (memory)
        piece = piece_for(region, stretch.start, stretch.end, unit_of(memory));
    if (stretch.memory && ms_is_ordinary(memory)) {
        if (memory->base)
            MS_NEXT(madvise)(piece.start, piece.length, MADV_NOHUGEPAGE);
    } else if (stretch.memory) {
        if (piece.length && !(content ? move(memory, piece.start, piece.length, content)
                                      : map(memory, piece.start, piece.length)))
            exhausted(region->object, memory, piece.length);
        *ends += wanted - MS_MIN(wanted, piece.length);
    } else if (!piece.length || !take_spare(piece.length)) {
        ms_note_left(region->object, wanted, unforeseen(region->object));
        tally->left += wanted;
    } else if (!map(spare, piece.start, piece.length)) {
        map(&ordinary, piece.start, piece.length);
        ms_note_left(region->object, wanted, unforeseen(region->object));
        tally->left += wanted;
    } else {
        tally->spared += piece.length;
        *ends += wanted - MS_MIN(wanted, piece.length);
    }
}

void ms_take_back(struct ms_tally tally, size_t length)
{
    if (tally.left && length)
        ms_note_not_left(MS_MIN(tally.left, length));
    else
        __atomic_add_fetch(&spare_bytes, MS_MIN(tally.spared, length), __ATOMIC_RELAXED);
}

struct ms_tally ms_place_region(const struct ms_region *region, const struct ms_content *content,
                                size_t earlier)
{
    struct ms_object *object = region->object;
    /* The region of static data is its whole segment, and its offsets may start below 0. */
    size_t first = content ? 0 : region->offset;
    size_t last = content ? object->size : region->offset + region->length;
    size_t planned = earlier, ends = 0;
    struct ms_tally tally = {0};

    /* Huge pages come second, so that a neighbour's base page splits none. */
    for (int huge = 0; huge <= 1; huge++) {
        if (content && content->is_turn_of_huge != huge)
            continue;
        for (size_t at = first; at < last;) {
            struct ms_range stretch = stretch_at(object, at);

            stretch.start = at;
            at = stretch.end = MS_MIN(stretch.end, last);
            if ((!stretch.memory || stretch.memory->huge) != huge)
                continue;
            place_stretch(region, stretch, content, &ends, &tally);
            if (stretch.memory && !ms_is_ordinary(stretch.memory))
                planned += stretch.end - stretch.start;
        }
    }
    if (ends)
        ms_note_left(object, ends,
                     ends > (planned + tally.spared) / 2 ? "they fill no huge page" : NULL);
    tally.left += ends;
    return tally;
}
