/* The heap's memory. It grows upwards piece by piece, so that processes can share a small pool. */
#include "parts.h"

#include <errno.h>
#include <sys/mman.h>

#define LEAST_STEP ((size_t)64 << 10)
#define HEADROOM ((size_t)1 << (sizeof(size_t) > 4 ? 32 : 28))

struct ms_pool ms_pool;

static struct ms_memory memory;
static struct ms_arena arena;
static bool prefault;

/* A write that changes nothing. Devices and huge pages are present from the start. */
static void touch(const struct ms_piece *piece)
{
    for (size_t offset = 0; ms_pool.copies_on_write && offset < piece->length;
         offset += memory.unit)
        __atomic_fetch_add((volatile int *)(piece->start + offset), 0, __ATOMIC_RELAXED);
}

bool ms_pool_map(const struct ms_piece *piece)
{
    if (!ms_memory_map(&memory, piece))
        return false;
    if (!ms_pool.copies_on_write)
        madvise(piece->start, piece->length, MADV_DONTFORK);
    if (prefault)
        touch(piece);
    return true;
}

void ms_pool_prefault(void)
{
    prefault = true;
    for (unsigned int i = 0; i < ms_pool.count; i++)
        touch(&ms_pool.pieces[i]);
}

static char *reserve(char *wanted, size_t length)
{
    char *start = mmap(wanted, length, PROT_NONE, MS_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (start == MAP_FAILED)
        return NULL;
    if (!wanted || start == wanted)
        return start;
    munmap(start, length);
    return NULL;
}

/* Linux fills a gap from the top, so the bottom of a wide one leaves the heap room to grow. */
static char *reserve_low(size_t length)
{
    size_t unit = memory.unit;

    for (size_t headroom = HEADROOM;; headroom /= 16) {
        size_t reach = length + unit + MS_ROUND_UP(headroom, unit);
        char *gap = reserve(NULL, reach), *start = (char *)MS_ROUND_UP((uintptr_t)gap, unit);

        if (gap) {
            if (start != gap)
                munmap(gap, start - gap);
            munmap(start + length, gap + reach - (start + length));
            return start;
        }
        if (!headroom)
            return NULL;
    }
}

static const struct ms_piece *grow(struct ms_arena *grown, size_t bytes, bool adjoining)
{
    struct ms_piece *piece = &ms_pool.pieces[ms_pool.count];
    /* Other programs share a physical pool, which may be tiny. */
    size_t step = ms_pool.mapped / 8 + (*memory.device ? 0 : LEAST_STEP);
    size_t least = MS_ROUND_UP(bytes, memory.unit);
    int saved = errno;

    (void)grown;
    if (ms_pool.count == sizeof(ms_pool.pieces) / sizeof(*piece))
        return NULL;
    for (;; step /= 2) {
        piece->length = step > least ? step & ~(memory.unit - 1) : least;
        if (piece->length <= memory.capacity - ms_pool.mapped) {
            piece->start = adjoining ? reserve(piece[-1].start + piece[-1].length, piece->length)
                                     : reserve_low(piece->length);
            if (piece->start && ms_pool_map(piece))
                break;
            if (piece->start)
                munmap(piece->start, piece->length);
            else if (adjoining)
                return NULL;
        }
        if (piece->length == least)
            return NULL;
    }
    ms_pool.mapped += piece->length;
    ms_pool.count++;
    errno = saved;
    return piece;
}

void ms_pool_exhausted(const char *need, size_t bytes)
{
    ms_heap_fail(MS_HEAP_EXHAUSTED,
                 "heap in %s is exhausted: it has %zu bytes, and no room for %s of %zu. %s",
                 memory.name, ms_pool.mapped, need, bytes,
                 memory.huge
                     ? "Reserve huge pages with `sysctl vm.nr_hugepages=N`, or use a smaller input."
                     : "Use a larger pool or a smaller input.");
}

void ms_pool_open(const char *setting)
{
    ms_memory_open(&memory, setting ? setting : "");
    /* Copying on write would split a transparent huge page, in the parent too. */
    ms_pool.copies_on_write = !*memory.device && !memory.huge;
    arena.comes_zeroed = !*memory.device;
    arena.grow = grow;
}

void *ms_block_take(size_t bytes, size_t alignment, size_t *dirty)
{
    void *payload = ms_arena_take(&arena, bytes, alignment, dirty);

    if (!payload)
        ms_pool_exhausted("a request", bytes);
    return payload;
}

bool ms_block_resize(void *payload, size_t bytes)
{
    return ms_arena_resize(&arena, payload, bytes);
}

void ms_block_give_back(void *payload)
{
    ms_arena_give_back(&arena, payload);
}

void ms_block_stock(size_t bytes)
{
    ms_arena_stock(&arena, bytes);
}
