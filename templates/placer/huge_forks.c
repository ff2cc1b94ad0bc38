/*
 * After a fork, the first write to a transparent huge page splits it, in whichever process writes.
 * So the child takes copies at once, and each process keeps whole pages. Only the thread that forks
 * waits for that, so the parent joins again what its other threads have split meanwhile.
 */
#include "placer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

struct area {
    uintptr_t start, end;
    bool is_writable, is_huge;
    void (*visit)(const struct area *area);
    size_t unit;
    long *scratch;
};

/* The placed areas that were wholly huge before the fork. */
static struct ms_region *listed;
static size_t listed_count, listed_room;

/* Not memcpy, whose address may be kept in the very page that is empty for the moment. */
static void copy_words(volatile long *to, const volatile long *from, size_t bytes)
{
    for (size_t i = 0; i < bytes / sizeof(*to); i++)
        to[i] = from[i];
}

static void unshare_area(const struct area *area)
{
    /* Not the stack that this runs on, nor one that it may grow into. */
    if ((uintptr_t)area >= area->start && (uintptr_t)area <= area->end + MS_STACK_KEPT)
        return;
    for (uintptr_t page = area->start; page < area->end; page += area->unit) {
        memcpy(area->scratch, (void *)page, area->unit);
        if (!syscall(SYS_madvise, page, area->unit, MADV_DONTNEED))
            copy_words((long *)page, area->scratch, area->unit);
    }
}

/* An entry of smaps begins with its addresses, and ends with its flags. */
static bool look_at(const char *line, void *state)
{
    struct area *area = state;
    char *rest;
    uintptr_t start = strtoul(line, &rest, 16);

    if (*rest == '-') {
        area->start = start;
        area->end = strtoul(rest + 1, &rest, 16);
        area->is_writable = !strncmp(rest, " rw-p", strlen(" rw-p"));
    } else if (!strncmp(line, "AnonHugePages:", strlen("AnonHugePages:"))) {
        area->is_huge =
            strtoul(strchr(line, ':') + 1, NULL, 10) == (area->end - area->start) / 1024;
    } else if (!strncmp(line, "VmFlags:", strlen("VmFlags:")) && strstr(line, " hg") &&
               area->is_writable && area->is_huge) {
        area->visit(area);
    }
    return true;
}

void ms_unshare_huge_pages(void)
{
    struct area area = {.visit = unshare_area, .unit = ms_placer.huge_page};

    area.scratch = ms_zeroed(area.unit);
    ms_each_line("/proc/self/smaps", look_at, &area);
    MS_NEXT(munmap)(area.scratch, area.unit);
}

static void list_area(const struct area *area)
{
    char *start = (char *)area->start;
    size_t length = area->end - area->start;
    struct ms_object *owner = ms_placed_owner(start, length);

    if (!owner)
        return;
    if (listed_count == listed_room)
        listed = ms_enlarged(listed, &listed_room, sizeof(*listed));
    listed[listed_count++] = (struct ms_region){.object = owner, .start = start, .length = length};
}

void ms_list_huge_pages(void)
{
    listed_count = 0;
    ms_each_line("/proc/self/smaps", look_at, &(struct area){.visit = list_area});
}

void ms_mend_huge_pages(void)
{
    for (const struct ms_region *each = listed; each < listed + listed_count; each++) {
        bool is_whole = ms_collapse(&(struct ms_piece){each->start, each->length});
        size_t huge = is_whole ? each->length : ms_huge_bytes_at(each->start);

        if (huge < each->length)
            ms_note_left(each->object, each->length - huge,
                         "another thread wrote to their huge pages during a fork");
    }
}
