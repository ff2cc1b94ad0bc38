/* The program and its libraries, each known by a number that only a new build changes. */
#include "placer.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#define MOST_EARLY 1024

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

/* Those that were there at the start, which can be found without the loader's lock. */
static struct early {
    uintptr_t start, end;
    struct ms_module module;
} *early;
static unsigned int early_count;

static int keep(struct dl_phdr_info *loaded, size_t size, void *state)
{
    struct early *kept = &early[early_count++];

    (void)size, (void)state;
    /* A static program's C library allocates before it has noted the program's headers. */
    if (early_count == 1 && !loaded->dlpi_phnum) {
        loaded->dlpi_phdr = (const void *)getauxval(AT_PHDR);
        loaded->dlpi_phnum = getauxval(AT_PHNUM);
    }
    kept->start = UINTPTR_MAX;
    for (unsigned int i = 0; i < loaded->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &loaded->dlpi_phdr[i];
        uintptr_t start = loaded->dlpi_addr + segment->p_vaddr;

        if (segment->p_type == PT_LOAD) {
            kept->start = MS_MIN(kept->start, start);
            kept->end = MS_MAX(kept->end, start + segment->p_memsz);
        }
    }
    ms_module_of(loaded, &kept->module);
    return early_count == MOST_EARLY;
}

void ms_modules_open(void)
{
    early = ms_zeroed(MOST_EARLY * sizeof(*early));
    dl_iterate_phdr(keep, NULL);
}

struct search {
    uintptr_t address;
    struct ms_module *module;
};

static int look_at(struct dl_phdr_info *loaded, size_t size, void *state)
{
    const struct search *search = state;

    (void)size;
    if (!holds(loaded, search->address))
        return 0;
    ms_module_of(loaded, search->module);
    return 1;
}

static bool find_late(uintptr_t address, struct ms_module *module)
{
#if __GLIBC_PREREQ(2, 35)
    /* This takes no lock. A library's first page nearly always has its headers. */
    struct dl_find_object found;
    const ElfW(Ehdr) * file;

    if (_dl_find_object((void *)address, &found))
        return false;
    file = found.dlfo_map_start;
    if (!memcmp(file->e_ident, ELFMAG, SELFMAG) &&
        file->e_phoff + file->e_phnum * sizeof(ElfW(Phdr)) <= ms_placer.page) {
        struct dl_phdr_info loaded = {
            .dlpi_addr = found.dlfo_link_map->l_addr,
            .dlpi_name = found.dlfo_link_map->l_name,
            .dlpi_phdr = (const void *)((const char *)file + file->e_phoff),
            .dlpi_phnum = file->e_phnum,
        };

        ms_module_of(&loaded, module);
        return true;
    }
#endif
    return !ms_placer.shuns_loader && dl_iterate_phdr(look_at, &(struct search){address, module});
}

/* The address 0 asks for the first module, which is the program. */
bool ms_module_at(uintptr_t address, struct ms_module *module)
{
    for (const struct early *each = early; each < early + early_count; each++) {
        if (!address || (each->start <= address && address < each->end)) {
            *module = each->module;
            return true;
        }
    }
    return find_late(address, module);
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
