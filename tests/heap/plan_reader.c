/* For each line of hexadecimal bytes on the input, prints what plan.c takes from that placement. */
#include "plan.c"

#include <setjmp.h>

#include "../heap/memory.c"
#include "../heap/procfs.c"

struct ms_placer ms_placer;
static jmp_buf refused;

void *(*ms_next_mmap)(void *, size_t, int, int, int, off_t) = mmap;
int (*ms_next_munmap)(void *, size_t) = munmap;

void ms_heap_fail(enum ms_heap_status status, const char *format, ...)
{
    (void)status, (void)format;
    longjmp(refused, 1);
}

void *ms_zeroed(size_t bytes)
{
    return calloc(1, bytes);
}

struct ms_object *ms_new_object(enum ms_kind kind, const struct ms_site *site)
{
    struct ms_object *object = ms_zeroed(sizeof(*object));

    object->kind = kind;
    object->site = *site;
    object->next = ms_placer.objects;
    return ms_placer.objects = object;
}

const char *ms_program_path(char *path, size_t room)
{
    snprintf(path, room, "/bin/p");
    return path;
}

static size_t spare_bytes;

void ms_spare_is(const struct ms_memory *memory, size_t bytes)
{
    (void)memory;
    spare_bytes = bytes;
}

void ms_site_add(uint64_t id, struct ms_object *object)
{
    (void)id, (void)object;
}

void ms_note_rebuilt(const char *program)
{
    (void)program;
}

void ms_notes_watch(unsigned int objects)
{
    (void)objects;
}

/* The last object comes first. */
static void report(void)
{
    printf("%zu", spare_bytes);
    for (struct ms_object *each = ms_placer.objects; each != ms_placer.unseen; each = each->next) {
        printf(" %s %016lx %zu %zu", ms_kinds[each->kind], each->site.id, each->size,
               each->address);
        for (struct ms_range *at = each->ranges; at < each->ranges + each->range_count; at++)
            printf(" %zu %zu %s", at->start, at->end, at->memory->name);
    }
}

static void read_plan(int file)
{
    char setting[64];

    snprintf(setting, sizeof(setting), "/proc/self/fd/%d#größe", file);
    ms_placer = (struct ms_placer){.page = 4096};
    memories = NULL;
    spare_bytes = 0;
    if (!setjmp(refused)) {
        ms_plan_read(setting);
        report();
    }
    putchar('\n');
}

int main(void)
{
    int file = memfd_create("placement", 0);
    char *line = NULL;
    size_t room;

    for (ssize_t length; (length = getline(&line, &room, stdin) / 2) > 0;) {
        for (ssize_t i = 0; i < length; i++)
            line[i] = strtoul((char[]){line[2 * i], line[2 * i + 1], 0}, NULL, 16);
        if (ftruncate(file, 0) || pwrite(file, line, length, 0) != length)
            return 1;
        read_plan(file);
    }
    return 0;
}
