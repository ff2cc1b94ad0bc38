/* Reads MEMSCOPE_PLACEMENT=FILE or FILE#TASK, and keeps what is of this program. */
#include "placer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../kmod/upool.h"

#define PLAN_FORMAT 1
#define MOST_POOLS 64
#define LARGEST_FILE (8 << 20)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct named_memory {
    char name[256];
    struct ms_memory memory;
    struct named_memory *next;
};

const char *const ms_kinds[] = {"heap", "small", "mapping", "static", "stack", "shared", "late"};

static const char *document;
static struct named_memory *memories;

static const char *read_file(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    struct stat facts;
    char *text = NULL;

    if (descriptor >= 0 && !fstat(descriptor, &facts)) {
        if (facts.st_size > LARGEST_FILE)
            ms_heap_fail(MS_HEAP_UNUSABLE,
                         "placement %.300s has more than 8 MiB. Name a placement.json.", path);
        text = ms_zeroed(facts.st_size + 1);
    }
    if (!text || read(descriptor, text, facts.st_size) != facts.st_size)
        ms_heap_fail(MS_HEAP_UNUSABLE,
                     "placement %.300s cannot be read (errno %d). Set MEMSCOPE_PLACEMENT to the "
                     "whole path of a placement.json.",
                     path, errno);
    close(descriptor);
    return strncmp(text, BYTE_ORDER_MARK, 3) ? text : text + 3;
}

static bool holds_address(const char *device, uint64_t base, uint64_t size)
{
    int descriptor = open(device, O_RDWR | O_CLOEXEC);
    void *page = MS_NEXT(mmap)(NULL, ms_placer.page, PROT_READ, MAP_SHARED, descriptor, 0);
    __u64 address = (uintptr_t)page;
    bool located = page != MAP_FAILED && !ioctl(descriptor, MS_UPOOL_LOCATE, &address);

    if (page != MAP_FAILED)
        MS_NEXT(munmap)(page, ms_placer.page);
    close(descriptor);
    return located && address - base < size;
}

/* A file names a reserved pool as pool:BASE:SIZE, since its device's number depends on the module.
 */
static void find_device(const char *name, char *setting, size_t room)
{
    char device[32], *rest = setting + strlen("pool:");
    uint64_t base = strtoull(rest, &rest, 0), size = strtoull(rest + !!*rest, &rest, 0);

    for (unsigned int id = 0; id < MOST_POOLS; id++) {
        snprintf(device, sizeof(device), "/dev/upool%u", id);
        if (!access(device, F_OK) && holds_address(device, base, size)) {
            snprintf(setting, room, "device:%s:%llu", device, (unsigned long long)size);
            return;
        }
    }
    ms_heap_fail(MS_HEAP_UNUSABLE,
                 "placement needs pool \"%s\", and no /dev/upoolID gives a page of it. Run "
                 "`memscope platform load`, run this as root, and see that the pool is not full.",
                 name);
}

static const struct ms_memory *memory_named(const char *value)
{
    const char *all = ms_json_find(document, "memories");
    char name[sizeof(memories->name)], setting[300];
    struct named_memory *each = memories;

    ms_json_text(value, name, sizeof(name));
    while (each && strcmp(each->name, name))
        each = each->next;
    if (each)
        return &each->memory;
    if (!all || !ms_json_find(all, name))
        ms_heap_fail(
            MS_HEAP_UNUSABLE,
            "placement does not say where \"%s\" is. Colours can be had only in a campaign; "
            "for any other memory, run `memscope place` again.",
            name);
    ms_json_text(ms_json_get(all, name), setting, sizeof(setting));
    if (!strncmp(setting, "pool:", strlen("pool:")))
        find_device(name, setting, sizeof(setting));
    each = ms_zeroed(sizeof(*each));
    each->memory.follows_forks = true;
    ms_memory_open(&each->memory, setting);
    snprintf(each->memory.name, sizeof(each->memory.name), "%s", strcpy(each->name, name));
    each->next = memories;
    memories = each;
    return &each->memory;
}

static uint64_t id_in(const char *value)
{
    char digits[20];

    ms_json_text(value, digits, sizeof(digits));
    if (strspn(digits, "0123456789abcdef") != 16 || digits[16])
        ms_heap_fail(MS_HEAP_UNUSABLE,
                     "placement has the damaged id \"%s\". Run `memscope place` again.", digits);
    return strtoull(digits, NULL, 16);
}

static unsigned int length_of(const char *container)
{
    unsigned int length = 0;

    for (const char *entry = ms_json_first(container); entry; entry = ms_json_next(entry))
        length++;
    return length;
}

static void read_ranges(struct ms_object *object, const char *list)
{
    size_t reached = 0;

    object->ranges = ms_zeroed((length_of(list) + 1) * sizeof(*object->ranges));
    for (const char *entry = ms_json_first(list); entry; entry = ms_json_next(entry)) {
        struct ms_range *range = &object->ranges[object->range_count++];

        range->start = ms_json_number(ms_json_get(entry, "start"));
        range->end = ms_json_number(ms_json_get(entry, "end"));
        range->memory = memory_named(ms_json_get(entry, "memory"));
        if (range->start < reached || range->end <= range->start || range->end > object->size)
            ms_heap_fail(MS_HEAP_UNUSABLE,
                         "placement has ranges of \"%s\" that overlap, or lie outside it. Put them "
                         "in order.",
                         object->name);
        reached = range->end;
    }
}

static enum ms_kind kind_in(const char *value)
{
    char name[16];

    ms_json_text(value, name, sizeof(name));
    for (unsigned int kind = 0; kind <= MS_STACK; kind++)
        if (!strcmp(ms_kinds[kind], name))
            return kind;
    ms_heap_fail(MS_HEAP_UNUSABLE, "placement has the unknown kind \"%s\". Upgrade this library.",
                 name);
}

static void read_object(const char *table, int index)
{
    struct ms_site site = {.id = id_in(ms_json_get(table, "id"))};
    struct ms_object *object = ms_new_object(kind_in(ms_json_get(table, "kind")), &site);

    object->index = index;
    ms_json_text(ms_json_get(table, "name"), object->name, sizeof(object->name));
    object->size = ms_json_number(ms_json_get(table, "span"));
    read_ranges(object, ms_json_get(table, "ranges"));
    if (object->kind == MS_STATIC)
        object->address = ms_json_number(ms_json_get(table, "address"));
    else
        ms_site_add(site.id, object);
    if (object->kind == MS_SMALL)
        ms_placer.least_watched = 0;
}

static struct ms_object *standing_for_many(const char *name)
{
    struct ms_object *object = ms_new_object(MS_LARGE, &(struct ms_site){0});

    snprintf(object->name, sizeof(object->name), "%s", name);
    return object;
}

static void read_whole_heap(const char *task)
{
    const char *pool = ms_json_find(ms_json_get(task, "pools"), "heap");
    static struct ms_range all = {.end = SIZE_MAX};

    if (!pool)
        ms_heap_fail(MS_HEAP_UNUSABLE,
                     "placement names this task's memory in words that the program does not know. "
                     "Give `memscope place` a run, or the profile from `memscope pages`.");
    all.memory = memory_named(pool);
    ms_placer.whole_heap = standing_for_many("heap");
    ms_placer.whole_heap->ranges = &all;
    ms_placer.whole_heap->range_count = 1;
    ms_placer.whole_heap->size = all.end;
    ms_placer.least_watched = 0;
}

/* A namesake of a profiled program is taken to be a new build of it. */
static bool is_profiled(const char *programs)
{
    char path[PATH_MAX], name[NAME_MAX + 1];
    const char *own = basename(ms_program_path(path, sizeof(path)));
    bool has_namesake = false;

    for (const char *entry = ms_json_first(programs); entry; entry = ms_json_next(entry)) {
        if (id_in(entry) == ms_placer.program)
            return true;
        has_namesake |= !strcmp(ms_json_text(ms_json_value(entry), name, sizeof(name)), own);
    }
    if (has_namesake) {
        ms_note_rebuilt(own);
        ms_placer.unseen->noted = true;
    }
    return false;
}

static void read_objects(const char *task, const char *objects)
{
    const char *spare = ms_json_find(task, "spare"), *entry;
    int index = 0;

    ms_placer.unseen = standing_for_many("what the profile did not see");
    if (!is_profiled(ms_json_get(task, "programs")))
        return;
    for (entry = ms_json_first(objects); entry; entry = ms_json_next(entry), index++)
        if (id_in(ms_json_get(entry, "program")) == ms_placer.program)
            read_object(entry, index);
    for (entry = ms_json_first(ms_json_get(task, "seen")); entry; entry = ms_json_next(entry))
        ms_site_add(id_in(entry), NULL);
    if (spare)
        ms_spare_is(memory_named(ms_json_get(spare, "memory")),
                    ms_json_number(ms_json_get(spare, "size")));
    if (ms_placer.objects != ms_placer.unseen)
        ms_notes_watch(index);
}

static const char *choose_task(const char *name)
{
    const char *tasks = ms_json_get(document, "tasks");
    const char *task = name ? ms_json_find(tasks, name) : NULL;

    if (!name && length_of(tasks) == 1)
        return ms_json_value(ms_json_first(tasks));
    if (!task)
        ms_heap_fail(MS_HEAP_UNUSABLE,
                     "placement has %s%.100s. Name one of them: MEMSCOPE_PLACEMENT=FILE#TASK.",
                     name ? "other tasks than " : "several tasks", name ? name : "");
    return task;
}

void ms_plan_read(const char *setting)
{
    const char *name = NULL, *task, *objects;
    char path[PATH_MAX], *mark;

    snprintf(path, sizeof(path), "%s", setting);
    while (access(path, F_OK) && (mark = strrchr(path, '#'))) {
        *mark = '\0';
        name = setting + (mark + 1 - path);
    }
    document = read_file(path);
    if (ms_json_number(ms_json_get(document, "format")) > PLAN_FORMAT)
        ms_heap_fail(MS_HEAP_UNUSABLE, "placement has a later format. Upgrade this library.");
    task = choose_task(name);
    objects = ms_json_find(task, "objects");
    if (objects)
        read_objects(task, objects);
    else
        read_whole_heap(task);
}
