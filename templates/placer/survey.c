/*
 * A survey's lines, which memscope/decisions/pages/survey.py reads. Sizes are told as they grow,
 * since a process may be killed, or call exec.
 *
 *   program PID ID                     a process has become this program
 *   module ID PATH
 *   site ID KIND PROGRAM MODULE+OFFSET…
 *   holds ID HOLDER EXTENT PEAK LARGEST   the holder is a process, or a stack's thread
 *   touched ID OFFSET LENGTH CELL 0110…   a digit for each cell of that many bytes
 *   ended HOLDER
 */
#include "placer.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LEAST_OBJECT (16 * 1024)
#define MOST_MODULES 512
#define CELLS 256
/* An object that is mapped or freed more often than this counts as touched throughout. */
#define MOST_LOOKS 32

void ms_survey_process(void)
{
    struct ms_module program;

    ms_report("program %d %016" PRIx64 "\n", (int)getpid(), ms_placer.program);
    if (ms_module_at(0, &program))
        ms_survey_module(&program);
}

void ms_survey_module(const struct ms_module *module)
{
    static uint64_t told[MOST_MODULES];
    static unsigned int count;
    unsigned int place;
    char *path;

    if (!ms_placer.surveys)
        return;
    for (place = 0; place < MS_MIN(count, MOST_MODULES); place++)
        if (told[place] == module->id)
            return;
    if ((place = __atomic_fetch_add(&count, 1, __ATOMIC_RELAXED)) < MOST_MODULES)
        told[place] = module->id;
    path = ms_zeroed(PATH_MAX);
    if (!*module->path || !realpath(module->path, path))
        ms_program_path(path, *module->path ? 1 : PATH_MAX);
    ms_report("module %016" PRIx64 " %.500s\n", module->id, path);
    MS_NEXT(munmap)(path, PATH_MAX);
}

static void announce(const struct ms_object *object)
{
    char frames[MS_MOST_FRAMES * 36] = "", *end = frames;

    for (unsigned int i = 0; i < object->site.count; i++)
        end += sprintf(end, " %016" PRIx64 "+%" PRIxPTR, object->site.frames[i].module,
                       object->site.frames[i].offset);
    ms_report("site %016" PRIx64 " %s %016" PRIx64 "%s\n", object->site.id, ms_kinds[object->kind],
              ms_placer.program, frames);
}

void ms_survey_size(struct ms_object *object, int holder)
{
    if (!ms_placer.surveys || object->extent < LEAST_OBJECT)
        return;
    if (!__atomic_exchange_n(&object->announced, true, __ATOMIC_RELAXED))
        announce(object);
    ms_report("holds %016" PRIx64 " %d %zu %zu %zu\n", object->site.id, holder, object->extent,
              object->peak, object->largest);
}

static bool is_touched(char *start, size_t length)
{
    unsigned char pages[512];

    for (size_t at = 0, step; at < length; at += step) {
        step = MS_MIN(length - at, sizeof(pages) * ms_placer.page);
        /* The main stack is not mapped beyond its deepest use. */
        if (mincore(start + at, step, pages))
            return !mincore(start + length - ms_placer.page, ms_placer.page, pages) && *pages & 1;
        for (size_t i = 0; i < step / ms_placer.page; i++)
            if (pages[i] & 1)
                return true;
    }
    return false;
}

void ms_survey_touched(const struct ms_region *region)
{
    struct ms_object *object = region->object;
    size_t cell = MS_ROUND_UP(region->length / CELLS + 1, ms_placer.page), count = 0;
    char cells[CELLS + 1] = "";

    if (!ms_placer.surveys || !object->announced ||
        (object->kind != MS_STACK && object->looks++ > MOST_LOOKS))
        return;
    if (object->looks > MOST_LOOKS) {
        ms_report("touched %016" PRIx64 " 0 %zu %zu 1\n", object->site.id, (size_t)PTRDIFF_MAX,
                  (size_t)PTRDIFF_MAX);
        return;
    }
    for (size_t at = 0; at < region->length; at += cell)
        cells[count++] = '0' + is_touched(region->start + at, MS_MIN(cell, region->length - at));
    ms_report("touched %016" PRIx64 " %zu %zu %zu %s\n", object->site.id, region->offset,
              region->length, cell, cells);
}

void ms_survey_end(void)
{
    if (!ms_placer.surveys)
        return;
    for (struct ms_object *object = ms_placer.objects; object; object = object->next) {
        if (object->kind == MS_LARGE || object->kind == MS_SMALL)
            ms_survey_size(object, getpid());
        for (const struct ms_run *run = object->runs; run; run = run->next)
            ms_survey_touched(&(struct ms_region){object, run->start, run->backed, run->offset});
    }
    pthread_mutex_lock(&ms_placer.lock);
    ms_regions_survey(NULL, SIZE_MAX);
    pthread_mutex_unlock(&ms_placer.lock);
    ms_statics_end();
    ms_report("ended %d\n", (int)getpid());
}
