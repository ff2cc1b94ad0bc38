/* A memory, as MEMSCOPE_HEAP names one: whether it is there, and how to map it. */
#include "parts.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mempolicy.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25 /* Linux 6.1 */
#endif
#ifndef MAP_HUGE_SHIFT
#define MAP_HUGE_SHIFT 26
#endif

#define COLLAPSE_TRIES 8
#define MOST_NODES 1024
#define LONG_BITS (8 * sizeof(long))

bool ms_holds_reserved_pages;

static const char *skip(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

/* Returns what follows the digits, or NULL if there are none or too many. */
static const char *digits(const char *text, uint64_t *number)
{
    size_t count = strspn(text, "0123456789");

    if (!count || count > 18)
        return NULL;
    for (*number = 0; count; count--)
        *number = *number * 10 + (*text++ - '0');
    return text;
}

/* Without a size, the heap may take all that the pool has. */
static bool parse_device(struct ms_memory *memory, const char *text)
{
    size_t length = strcspn(text, ":");
    const char *rest = text + length;
    uint64_t size = SIZE_MAX;

    if (length >= sizeof(memory->device) || (*rest && !(rest = digits(rest + 1, &size))))
        return false;
    memcpy(memory->device, text, length);
    memory->capacity = size < SIZE_MAX ? size : SIZE_MAX;
    return !*rest && size && length;
}

static bool parse_pages(struct ms_memory *memory, const char *word)
{
    memory->huge = !strcmp(word, "huge");
    memory->base = !strcmp(word, "base");
    return memory->huge || memory->base;
}

static bool parse(struct ms_memory *memory, const char *setting)
{
    const char *rest;
    uint64_t number;

    if ((rest = skip(setting, "device:")))
        return parse_device(memory, rest);
    if (!(rest = skip(setting, "node:")))
        return parse_pages(memory, setting);
    if (!(rest = digits(rest, &number)) || number >= MOST_NODES)
        return false;
    memory->node = number;
    return !*rest || (*rest == ',' && parse_pages(memory, rest + 1));
}

/* Each mapping of a upool is new memory. A file, or /dev/mem, would give the same bytes again. */
static void check_device(const char *device)
{
    const char *slash = strrchr(device, '/');
    struct stat status;

    if (stat(device, &status))
        ms_heap_fail(MS_HEAP_UNUSABLE,
                     "heap device %s is not there. Load memscope's module with that pool.", device);
    if (!S_ISCHR(status.st_mode) || !skip(slash ? slash + 1 : device, "upool"))
        ms_heap_fail(MS_HEAP_UNUSABLE, "heap device %s is no pool. Name a /dev/upoolID.", device);
    if (access(device, R_OK | W_OK))
        ms_heap_fail(MS_HEAP_UNUSABLE, "heap device %s is closed to this user. Run as root.",
                     device);
}

/* A full node would call the OOM killer at some later page fault, so stop short of that. */
static void check_node(struct ms_memory *memory)
{
    int node = memory->node;
    char path[64];
    uint64_t available;

    snprintf(path, sizeof(path), "/sys/devices/system/node/node%d/meminfo", node);
    if (!ms_number_in(path, "", "MemTotal:"))
        ms_heap_fail(MS_HEAP_UNUSABLE,
                     "heap node %d is absent or has no memory. Choose one from "
                     "/sys/devices/system/node/has_memory.",
                     node);
    available = ms_number_in(path, "", "MemFree:") + ms_number_in(path, "", "Active(file):") +
                ms_number_in(path, "", "Inactive(file):");
    if (memory->huge)
        available += ms_number_in(path, "", "HugePages_Free:") * (memory->unit / 1024);
    memory->capacity = available < SIZE_MAX / 1024 ? available * 1024 : SIZE_MAX;
}

size_t ms_huge_page(void)
{
    size_t size = ms_number_in("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size", "", "");

    return size ? size : ms_number_in("/proc/meminfo", "", "Hugepagesize:") * 1024;
}

void ms_memory_open(struct ms_memory *memory, const char *setting)
{
    memory->node = -1;
    memory->capacity = SIZE_MAX;
    if (*setting && !parse(memory, setting))
        ms_heap_fail(MS_HEAP_UNUSABLE,
                     "heap location \"%.200s\" is not understood. Write node:N, huge, "
                     "node:N,huge or device:/dev/upoolID:BYTES.",
                     setting);
    snprintf(memory->name, sizeof(memory->name), "%s", *setting ? setting : "ordinary memory");
    memory->unit = memory->huge ? ms_huge_page() : (size_t)getpagesize();
    if (!memory->unit)
        ms_heap_fail(MS_HEAP_UNUSABLE,
                     "heap cannot use huge pages: this kernel has none. Choose another pool.");
    if (*memory->device)
        check_device(memory->device);
    if (memory->node >= 0)
        check_node(memory);
}

static bool map_device(const struct ms_memory *memory, const struct ms_piece *piece)
{
    /* The device is not kept open, since programs close descriptors that they do not know. */
    int descriptor = open(memory->device, O_RDWR | O_CLOEXEC);
    int sharing = memory->follows_forks ? MAP_PRIVATE : MAP_SHARED;
    void *start;

    if (descriptor < 0)
        ms_heap_fail(MS_HEAP_UNUSABLE,
                     "heap device %s cannot be opened (errno %d). Load memscope's module with that "
                     "pool, and run as root.",
                     memory->device, errno);
    start = mmap(piece->start, piece->length, PROT_READ | PROT_WRITE, sharing | MAP_FIXED,
                 descriptor, 0);
    close(descriptor);
    return start != MAP_FAILED;
}

/*
 * Under mlockall, pages arrive as soon as they can be written: set their memory policy before that.
 */
static bool map_anonymous(const struct ms_memory *memory, const struct ms_piece *piece, int flags)
{
    int node = memory->node;

    if (mmap(piece->start, piece->length, PROT_NONE, MS_ANONYMOUS | MAP_FIXED | flags, -1, 0) ==
        MAP_FAILED)
        return false;
    if (node >= 0) {
        unsigned long nodes[MOST_NODES / LONG_BITS] = {0};

        nodes[node / LONG_BITS] = 1UL << node % LONG_BITS;
        if (syscall(SYS_mbind, piece->start, piece->length, MPOL_BIND, nodes, MOST_NODES + 1, 0))
            ms_heap_fail(MS_HEAP_UNUSABLE,
                         "heap cannot be tied to node %d: mbind is refused (errno %d). Run outside "
                         "the container or cpuset that forbids it.",
                         node, errno);
    }
    if (memory->huge || memory->base)
        madvise(piece->start, piece->length, memory->huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    return !mprotect(piece->start, piece->length, PROT_READ | PROT_WRITE);
}

/* The kernel does the writing here, so that a missing huge page is an error and not a SIGBUS. */
static bool touch_huge_pages(const struct ms_piece *piece, size_t unit)
{
    for (char *page = piece->start; page < piece->start + piece->length; page += unit) {
        if (syscall(SYS_getcpu, page, NULL, NULL))
            return false;
        memset(page, 0, sizeof(unsigned int));
    }
    return true;
}

bool ms_collapse(const struct ms_piece *piece)
{
    /* A page that another thread is just using cannot be joined. */
    for (int tries = 0; tries < COLLAPSE_TRIES && (!tries || errno == EAGAIN); tries++)
        if (!madvise(piece->start, piece->length, MADV_COLLAPSE))
            return true;
    return false;
}

size_t ms_huge_bytes_at(const char *start)
{
    char range[32];

    snprintf(range, sizeof(range), "%08lx-", (unsigned long)start);
    return ms_number_in("/proc/self/smaps", range, "AnonHugePages:") * 1024;
}

static bool transparently_huge(const struct ms_piece *piece)
{
    bool huge;

    if (ms_collapse(piece))
        return true;
    /* A mark that its neighbours lack gives it an entry of its own. */
    madvise(piece->start, piece->length, MADV_DONTDUMP);
    huge = ms_huge_bytes_at(piece->start) >= piece->length;
    madvise(piece->start, piece->length, MADV_DODUMP);
    return huge;
}

static bool map_reserved(const struct ms_memory *memory, const struct ms_piece *piece)
{
    int flags = MAP_HUGETLB | __builtin_ctzll(memory->unit) << MAP_HUGE_SHIFT;

    if (!map_anonymous(memory, piece, flags) || !touch_huge_pages(piece, memory->unit))
        return false;
    ms_holds_reserved_pages = true;
    return true;
}

static bool map_transparent(const struct ms_memory *memory, const struct ms_piece *piece)
{
    /* It is 0 for a program that has no /proc, or no descriptor left to read it with. */
    uint64_t available = ms_number_in("/proc/meminfo", "", "MemAvailable:");

    return (!available || piece->length / 1024 <= available) && map_anonymous(memory, piece, 0) &&
           touch_huge_pages(piece, memory->unit) && transparently_huge(piece);
}

bool ms_memory_map(const struct ms_memory *memory, const struct ms_piece *piece)
{
    if (*memory->device)
        return map_device(memory, piece);
    if (!memory->huge)
        return map_anonymous(memory, piece, 0);
    /* A child that writes to a reserved page is killed if no further one is free. */
    if (memory->follows_forks)
        return map_transparent(memory, piece) || map_reserved(memory, piece);
    return map_reserved(memory, piece) || map_transparent(memory, piece);
}
