/*
 * After a fork, the first write to a transparent huge page splits it, in whichever process writes.
 * So the child takes copies at once, and each process keeps whole pages.
 */
#include "placer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

struct area {
    uintptr_t start, end;
    bool is_writable, is_huge;
    size_t unit;
    long *scratch;
};

/* Not memcpy, whose address may be kept in the very page that is empty for the moment. */
static void copy_words(volatile long *to, const volatile long *from, size_t bytes)
{
    for (size_t i = 0; i < bytes / sizeof(*to); i++)
        to[i] = from[i];
}

static void unshare_area(const struct area *area)
{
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
        /* Not the stack that this runs on, nor one that it may grow into. */
        if ((uintptr_t)area < area->start || (uintptr_t)area > area->end + MS_STACK_KEPT)
            unshare_area(area);
    }
    return true;
}

void ms_unshare_huge_pages(void)
{
    struct area area = {.unit = ms_placer.huge_page, .scratch = ms_zeroed(ms_placer.huge_page)};

    ms_each_line("/proc/self/smaps", look_at, &area);
    MS_NEXT(munmap)(area.scratch, area.unit);
}
