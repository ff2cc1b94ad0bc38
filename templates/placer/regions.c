/* The mappings and stacks that belong to objects, for as long as the program has them. */
#include "placer.h"

#define MOST_REGIONS 8192

static struct ms_region *regions;
static unsigned int count;

static bool append(const struct ms_region *region)
{
    if (!regions)
        regions = ms_zeroed(MOST_REGIONS * sizeof(*regions));
    if (count == MOST_REGIONS)
        return false;
    regions[count] = *region;
    __atomic_store_n(&count, count + 1, __ATOMIC_RELEASE);
    return true;
}

bool ms_region_add(const struct ms_region *region)
{
    bool added;

    pthread_mutex_lock(&ms_placer.lock);
    added = append(region);
    pthread_mutex_unlock(&ms_placer.lock);
    return added;
}

static struct ms_region part_of(const struct ms_region *region, char *start, char *end)
{
    return (struct ms_region){region->object, start, end - start,
                              region->offset + (start - region->start)};
}

void ms_regions_forget(char *start, size_t length)
{
    char *end = start + MS_ROUND_UP(length, ms_placer.page);

    if (!__atomic_load_n(&count, __ATOMIC_RELAXED))
        return;
    pthread_mutex_lock(&ms_placer.lock);
    for (unsigned int i = count; i-- > 0;) {
        struct ms_region whole = regions[i], part;
        char *low = MS_MAX(start, whole.start), *high = MS_MIN(end, whole.start + whole.length);

        if (low >= high)
            continue;
        part = part_of(&whole, low, high);
        ms_survey_touched(&part);
        if (whole.object->kind != MS_STACK && whole.object != ms_placer.unseen)
            whole.object->live -= part.length;
        regions[i] = regions[--count];
        if ((part = part_of(&whole, whole.start, low)).length)
            append(&part);
        if ((part = part_of(&whole, high, whole.start + whole.length)).length)
            append(&part);
    }
    pthread_mutex_unlock(&ms_placer.lock);
}

bool ms_region_at(const void *address, struct ms_region *region)
{
    bool found = false;

    if (!__atomic_load_n(&count, __ATOMIC_RELAXED))
        return false;
    pthread_mutex_lock(&ms_placer.lock);
    for (unsigned int i = 0; i < count && !found; i++) {
        *region = regions[i];
        found = (uintptr_t)address - (uintptr_t)region->start < region->length;
    }
    pthread_mutex_unlock(&ms_placer.lock);
    return found;
}

void ms_regions_survey(void)
{
    for (unsigned int i = 0; i < __atomic_load_n(&count, __ATOMIC_ACQUIRE); i++)
        ms_survey_touched(&regions[i]);
}
