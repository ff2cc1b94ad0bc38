/* The mappings, static data and stacks that belong to objects, for as long as the program has them.
 */
#include "placer.h"

#include <errno.h>
#include <unistd.h>

/* Beyond this many, a new mapping is not placed. Those that are split may make more. */
#define MOST_REGIONS 8192

/* In the order of their offsets. */
static struct entry {
    struct ms_region region;
    struct ms_tally tally;
    bool is_abandoned; /* unmapped by the program, and part of a reserved page that is in use */
} *entries;
static unsigned int count;
static size_t room;

bool ms_has_regions(void)
{
    return __atomic_load_n(&count, __ATOMIC_RELAXED);
}

static void insert(struct entry entry)
{
    unsigned int place = count;

    if (count == room)
        entries = ms_enlarged(entries, &room, sizeof(*entries));
    for (; place && entries[place - 1].region.offset > entry.region.offset; place--)
        entries[place] = entries[place - 1];
    entries[place] = entry;
    __atomic_store_n(&count, count + 1, __ATOMIC_RELAXED);
}

void ms_region_add(const struct ms_region *region)
{
    pthread_mutex_lock(&ms_placer.lock);
    insert((struct entry){.region = *region});
    pthread_mutex_unlock(&ms_placer.lock);
}

static bool counts_mappings(const struct ms_object *object)
{
    return object->kind == MS_MAPPING || object->kind == MS_SHARED;
}

/* Sets the lowest offset that has room for it, and returns the entry that ends there, if any. */
static struct entry *find_gap(struct ms_region *region)
{
    struct entry *previous = NULL;

    region->offset = 0;
    for (struct entry *each = entries; each < entries + count; each++) {
        if (each->region.object != region->object)
            continue;
        if (each->region.offset - region->offset >= region->length)
            break;
        region->offset = each->region.offset + each->region.length;
        previous = each;
    }
    return previous;
}

bool ms_region_add_mapping(struct ms_region *region, size_t whole)
{
    struct ms_object *object = region->object;
    /* No plan gives a meaning to the offsets of what was not seen, and its sizes are its arena's.
     */
    struct entry *previous = counts_mappings(object) ? find_gap(region) : NULL;

    if (previous && !previous->is_abandoned &&
        previous->region.start + previous->region.length == region->start)
        previous->region.length += region->length;
    else if (count < MOST_REGIONS)
        insert((struct entry){.region = *region});
    else
        return false;
    if (!counts_mappings(object))
        return true;
    object->live += region->length;
    if (object->live > object->peak || region->offset + region->length > object->extent ||
        whole > object->largest) {
        object->peak = MS_MAX(object->peak, object->live);
        object->extent = MS_MAX(object->extent, region->offset + region->length);
        object->largest = MS_MAX(object->largest, whole);
        ms_survey_size(object, getpid());
    }
    return true;
}

/* What the region has of these addresses. Its length is 0 if there is nothing. */
static struct ms_region part_of(const struct ms_region *region, char *start, size_t length)
{
    uintptr_t own = (uintptr_t)region->start, low = MS_MAX(own, (uintptr_t)start);
    uintptr_t high = MS_MIN(own + region->length, (uintptr_t)start + length);

    return (struct ms_region){region->object, (char *)low, high > low ? high - low : 0,
                              region->offset + (low - own)};
}

static void split_at(char *address)
{
    for (unsigned int i = 0; i < count; i++) {
        struct ms_region *region = &entries[i].region;
        struct entry rest = {.region = part_of(region, address, region->length),
                             .is_abandoned = entries[i].is_abandoned};

        if (address > region->start && rest.region.length) {
            region->length -= rest.region.length;
            entries[i].tally = (struct ms_tally){0};
            insert(rest);
        }
    }
}

/* Afterwards each entry lies wholly within these addresses, or wholly outside them. */
static void isolate(char *start, size_t length)
{
    split_at(start);
    split_at(start + length);
}

static bool overlaps(const struct entry *entry, char *start, size_t length)
{
    return part_of(&entry->region, start, length).length;
}

void ms_regions_forget(char *start, size_t length)
{
    unsigned int kept = 0;

    isolate(start, length);
    for (const struct entry *each = entries; each < entries + count; each++) {
        if (!overlaps(each, start, length))
            entries[kept++] = *each;
        else if (counts_mappings(each->region.object))
            each->region.object->live -= each->region.length;
    }
    __atomic_store_n(&count, kept, __ATOMIC_RELAXED);
}

void ms_regions_abandon(char *start, size_t length)
{
    isolate(start, length);
    for (struct entry *each = entries; each < entries + count; each++)
        each->is_abandoned |= overlaps(each, start, length);
}

void ms_regions_move(char *start, size_t length, char *target)
{
    isolate(start, length);
    for (struct entry *each = entries; each < entries + count; each++)
        if (overlaps(each, start, length))
            each->region.start = target + (each->region.start - start);
}

void ms_regions_survey(char *start, size_t length)
{
    for (unsigned int i = 0; ms_placer.surveys && i < count; i++) {
        struct ms_region part = part_of(&entries[i].region, start, length);

        if (part.length)
            ms_survey_touched(&part);
    }
}

struct ms_tally *ms_tally_before(const char *end)
{
    for (struct entry *each = entries; each < entries + count; each++)
        if (each->region.start + each->region.length == end)
            return &each->tally;
    return NULL;
}

struct ms_object *ms_owner_within(char *start, size_t length, bool even_abandoned)
{
    for (const struct entry *each = entries; each < entries + count; each++)
        if (overlaps(each, start, length) && (even_abandoned || !each->is_abandoned))
            return each->region.object;
    return NULL;
}

bool ms_enter_regions(void)
{
    if (!ms_enter())
        return false;
    pthread_mutex_lock(&ms_placer.lock);
    return true;
}

void ms_leave_regions(bool failed)
{
    int error = errno;

    pthread_mutex_unlock(&ms_placer.lock);
    ms_leave();
    if (failed)
        errno = error;
}
