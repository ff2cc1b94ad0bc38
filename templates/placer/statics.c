/* Static data. A survey lists whole segments, and memscope divides them by their symbols. */
#include "placer.h"

#include <unistd.h>

#define LEAST_SEGMENT (16 * 1024)

static unsigned int modules_at_start;

struct segment {
    struct ms_region region;
    struct ms_content content;
};

/* False if it is no data. What the loader has made read-only after relocating it is left out. */
static bool data_in(const struct dl_phdr_info *loaded, unsigned int index, struct segment *segment)
{
    const ElfW(Phdr) *header = &loaded->dlpi_phdr[index];
    uintptr_t first = loaded->dlpi_addr + header->p_vaddr, page = ms_placer.page;
    uintptr_t start = MS_ROUND_DOWN(first, page), end = MS_ROUND_UP(first + header->p_memsz, page);

    if (header->p_type != PT_LOAD || header->p_flags & PF_X)
        return false;
    for (unsigned int i = 0; i < loaded->dlpi_phnum; i++) {
        const ElfW(Phdr) *other = &loaded->dlpi_phdr[i];

        if (other->p_type == PT_GNU_RELRO && other->p_vaddr - header->p_vaddr < header->p_memsz)
            start = MS_ROUND_DOWN(loaded->dlpi_addr + other->p_vaddr + other->p_memsz, page);
    }
    segment->region = (struct ms_region){.start = (char *)start, .length = end - start};
    segment->content.file_end = (const char *)(first + header->p_filesz);
    segment->content.protection = PROT_READ | (header->p_flags & PF_W ? PROT_WRITE : 0);
    return end > start;
}

static void survey(const struct ms_module *module, struct ms_region *region, enum ms_kind kind)
{
    struct ms_frame frame = {module->id, (uintptr_t)region->start - module->bias};
    struct ms_site site = {
        ms_mix(ms_mix(ms_placer.program, frame.module), frame.offset), 1, {frame}};

    if (module->is_runtime || region->length < LEAST_SEGMENT)
        return;
    ms_survey_module(module);
    region->object = ms_new_object(kind, &site);
    region->object->peak = region->object->extent = region->length;
    ms_survey_size(region->object, getpid());
    if (kind == MS_STATIC)
        ms_region_add(region);
    else
        ms_survey_touched(region);
}

/* A library's constructor may have run before the placer's. */
static const char *obstacle(const struct segment *segment)
{
    int protection = ms_areas_in(segment->region.start, segment->region.length).protection;

    /* Its writes would be lost between the copy and the move. */
    if (!ms_is_only_thread())
        return "a library has started a thread before main";
    if (protection == MS_MIXED)
        return "a library has protected some of its pages before main";
    return NULL;
}

static void place(const struct ms_module *module, struct segment *segment, bool huge)
{
    struct ms_region *region = &segment->region;

    segment->content.is_turn_of_huge = huge;
    for (struct ms_object *object = ms_placer.objects; object; object = object->next) {
        uintptr_t within = module->bias + object->address - (uintptr_t)region->start;
        const char *cause;

        if (object->kind != MS_STATIC || object->site.id != module->id || within >= region->length)
            continue;
        ms_note_found(object);
        region->object = object;
        region->offset = -within;
        object->start = region->start + within;
        if (!(cause = obstacle(segment)))
            ms_place_region(region, &segment->content, 0);
        if (!huge)
            continue;
        if (cause)
            ms_note_left(object, object->size, cause);
        else
            ms_region_add(&(struct ms_region){object, region->start, region->length, 0});
    }
}

static int at_start(struct dl_phdr_info *loaded, size_t size, void *state)
{
    struct ms_module module;
    struct segment segment;

    (void)size, (void)state;
    modules_at_start++;
    ms_module_of(loaded, &module);
    for (unsigned int i = 0; i < loaded->dlpi_phnum; i++) {
        if (!data_in(loaded, i, &segment))
            continue;
        if (ms_placer.surveys) {
            survey(&module, &segment.region, MS_STATIC);
        } else {
            place(&module, &segment, false);
            place(&module, &segment, true);
        }
    }
    return 0;
}

static int at_end(struct dl_phdr_info *loaded, size_t size, void *state)
{
    unsigned int *passed = state;
    struct ms_module module;
    struct segment segment;

    (void)size;
    if ((*passed)++ < modules_at_start)
        return 0;
    ms_module_of(loaded, &module);
    for (unsigned int i = 0; i < loaded->dlpi_phnum; i++)
        if (data_in(loaded, i, &segment) && segment.content.protection & PROT_WRITE)
            survey(&module, &segment.region, MS_LOADED_LATE);
    return 0;
}

struct ms_object *ms_static_within(const char *start, size_t length)
{
    for (struct ms_object *object = ms_placer.objects; object; object = object->next)
        if (object->start && object->start < start + length && start < object->start + object->size)
            return object;
    return NULL;
}

void ms_statics_start(void)
{
    dl_iterate_phdr(at_start, NULL);
}

void ms_statics_end(void)
{
    if (!ms_placer.shuns_loader)
        dl_iterate_phdr(at_end, &(unsigned int){0});
}
