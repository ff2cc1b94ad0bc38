/* The kernel's account of some addresses. One mapping of the program's may be several areas. */
#include "placer.h"

#include <stdlib.h>
#include <string.h>

struct walk {
    uintptr_t start, end;
    void (*visit)(const struct ms_area *area, void *state);
    void *state;
    size_t mapped;
};

static bool look_at(const char *line, void *state)
{
    struct walk *walk = state;
    char *rest;
    uintptr_t start = strtoul(line, &rest, 16), end = strtoul(rest + 1, &rest, 16);
    uintptr_t low = MS_MAX(start, walk->start), high = MS_MIN(end, walk->end);

    if (low < high) {
        struct ms_area area = {
            .start = (char *)low,
            .length = high - low,
            .protection = (rest[1] == 'r' ? PROT_READ : 0) | (rest[2] == 'w' ? PROT_WRITE : 0) |
                          (rest[3] == 'x' ? PROT_EXEC : 0),
            .is_reserved = strstr(rest, " /anon_hugepage"),
            .is_device = strstr(rest, " /dev/upool"),
        };

        /* What a visit has split may be listed again. */
        walk->start = high;
        walk->mapped += area.length;
        walk->visit(&area, walk->state);
    }
    return end < walk->end;
}

size_t ms_each_area(char *start, size_t length, void (*visit)(const struct ms_area *, void *),
                    void *state)
{
    struct walk walk = {(uintptr_t)start, (uintptr_t)start + length, visit, state, 0};

    ms_each_line("/proc/self/maps", look_at, &walk);
    return walk.mapped;
}

static void join(const struct ms_area *area, void *state)
{
    struct ms_area *all = state;

    if (!all->length)
        *all = *area;
    else if (all->protection != area->protection)
        all->protection = MS_MIXED;
}

struct ms_area ms_areas_in(char *start, size_t length)
{
    struct ms_area all = {0};

    all.length = ms_each_area(start, length, join, &all);
    return all;
}
