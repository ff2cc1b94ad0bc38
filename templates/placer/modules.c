/* The program and its libraries, each known by a number that only a new build changes. */
#include "placer.h"

#include <string.h>
#include <unistd.h>

static const char *const runtime[] = {"libc.so", "libc-",    "ld-",        "libstdc++",
                                      "libc++",  "libgcc_s", "libpthread", "linux-"};

uint64_t ms_mix(uint64_t hash, uint64_t value)
{
    hash = (hash * 0xff51afd7ed558ccdULL + value + 1) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 29;
}

/* 0 if these notes hold none. */
static uint64_t build_id(const char *at, size_t length, size_t alignment)
{
    for (const char *end = at + length; at + sizeof(ElfW(Nhdr)) <= end;) {
        const ElfW(Nhdr) *note = (const void *)at;
        size_t heading = MS_ROUND_UP(sizeof(*note) + note->n_namesz, alignment);
        uint64_t id = 0;

        if (note->n_type == NT_GNU_BUILD_ID && !strcmp((const char *)(note + 1), "GNU")) {
            for (size_t i = 0; i < note->n_descsz; i++)
                id = ms_mix(id, (unsigned char)at[heading + i]);
            return id;
        }
        at += heading + MS_ROUND_UP(note->n_descsz, alignment);
    }
    return 0;
}

/* Without a build ID, the sizes of its segments have to do. */
static uint64_t id_of(const struct dl_phdr_info *loaded)
{
    uint64_t id, layout = 0;

    for (unsigned int i = 0; i < loaded->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &loaded->dlpi_phdr[i];
        const char *start = (const char *)(loaded->dlpi_addr + segment->p_vaddr);

        if (segment->p_type == PT_NOTE &&
            (id = build_id(start, segment->p_memsz, MS_MAX(segment->p_align, 4))))
            return id;
        if (segment->p_type == PT_LOAD)
            layout = ms_mix(ms_mix(layout, segment->p_vaddr), segment->p_memsz);
    }
    return layout;
}

static bool holds(const struct dl_phdr_info *loaded, uintptr_t address)
{
    for (unsigned int i = 0; i < loaded->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &loaded->dlpi_phdr[i];

        if (segment->p_type == PT_LOAD &&
            address - loaded->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

void ms_module_of(const struct dl_phdr_info *loaded, struct ms_module *module)
{
    const char *name = basename(loaded->dlpi_name);

    *module = (struct ms_module){id_of(loaded), loaded->dlpi_addr, loaded->dlpi_name,
                                 *name && holds(loaded, (uintptr_t)ms_module_of)};
    for (unsigned int i = 0; i < sizeof(runtime) / sizeof(*runtime); i++)
        module->is_runtime |= !strncmp(name, runtime[i], strlen(runtime[i]));
}

struct search {
    uintptr_t address; /* 0 asks for the first module, which is the program */
    struct ms_module *module;
};

static int look_at(struct dl_phdr_info *loaded, size_t size, void *state)
{
    const struct search *search = state;

    (void)size;
    if (search->address && !holds(loaded, search->address))
        return 0;
    ms_module_of(loaded, search->module);
    return 1;
}

bool ms_module_at(uintptr_t address, struct ms_module *module)
{
    return dl_iterate_phdr(look_at, &(struct search){address, module});
}

uint64_t ms_program_id(void)
{
    struct ms_module program;

    return ms_module_at(0, &program) ? program.id : 0;
}

const char *ms_program_path(char *path, size_t room)
{
    ssize_t length = readlink("/proc/self/exe", path, room - 1);

    path[MS_MAX(length, 0)] = '\0';
    return path;
}
