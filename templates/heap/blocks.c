/*
 * Two-level segregated fit: boundary tags, coalescing, and bitmaps that find a free block
 * in constant time. A block costs 8 bytes and is 32 at least, as in glibc, so that a program's data
 * takes about as many cache lines as it does there.
 */
#include "blocks.h"

#define QUICK_LOOK 4

typedef uint64_t __attribute__((may_alias)) word;

static struct ms_block *after(const struct ms_block *block)
{
    return at(block, size_of(block));
}

static size_t free_before(const struct ms_block *block)
{
    return block->tag & AFTER_FREE ? *(word *)at(block, -TAG) : 0;
}

static unsigned int class_of(size_t size)
{
    unsigned int top = 63 - __builtin_clzll(size);

    if (top < MS_LINEAR_BITS)
        return size / MS_ALIGNMENT;
    return (top - MS_LINEAR_BITS) * MS_STEPS + (size >> (top - MS_STEP_BITS));
}

static void enlist(struct ms_arena *arena, struct ms_block *block, size_t size)
{
    unsigned int class = class_of(size);

    block->tag = size | FREE;
    *(word *)at(block, size - TAG) = size;
    at(block, size)->tag |= AFTER_FREE;
    block->previous = NULL;
    block->next = arena->lists[class];
    if (block->next)
        block->next->previous = block;
    arena->lists[class] = block;
    arena->steps_in_use[class / MS_STEPS] |= 1U << class % MS_STEPS;
    arena->levels_in_use |= 1ULL << class / MS_STEPS;
}

static void delist(struct ms_arena *arena, struct ms_block *block)
{
    unsigned int class;

    if (block->next)
        block->next->previous = block->previous;
    if (block->previous) {
        block->previous->next = block->next;
        return;
    }
    class = class_of(size_of(block));
    arena->lists[class] = block->next;
    if (!block->next && !(arena->steps_in_use[class / MS_STEPS] &= ~(1U << class % MS_STEPS)))
        arena->levels_in_use &= ~(1ULL << class / MS_STEPS);
}

/* Frees a block, joins it to its free neighbours, and returns the whole. */
static struct ms_block *coalesce(struct ms_arena *arena, struct ms_block *block)
{
    size_t size = size_of(block), before = free_before(block);
    struct ms_block *next = after(block);

    block->tag |= FREE;
    if (next->tag & FREE) {
        delist(arena, next);
        size += size_of(next);
    }
    if (before) {
        block = at(block, -before);
        delist(arena, block);
    }
    enlist(arena, block, before + size);
    return block;
}

/* A size's own class may hold smaller blocks too; any block of a higher class fits. */
static struct ms_block *find(struct ms_arena *arena, size_t size, size_t tries)
{
    unsigned int class = class_of(size), level = class / MS_STEPS;
    uint32_t steps = arena->steps_in_use[level] & (~1U << class % MS_STEPS);

    for (struct ms_block *block = arena->lists[class]; block && tries--; block = block->next)
        if (size_of(block) >= size)
            return block;
    if (!steps) {
        uint64_t levels = arena->levels_in_use & (~1ULL << level);

        if (!levels)
            return NULL;
        level = __builtin_ctzll(levels);
        steps = arena->steps_in_use[level];
    }
    return arena->lists[level * MS_STEPS + __builtin_ctz(steps)];
}

static struct ms_block *adopt(struct ms_arena *arena, const struct ms_piece *piece, bool adjoining)
{
    struct ms_block *block = adjoining ? arena->fence : at(piece->start, TAG);
    uint64_t flags = adjoining ? arena->fence->tag : 0;

    arena->fresh = piece->start;
    arena->fence = at(piece->start, piece->length - TAG);
    arena->fence->tag = 0;
    block->tag = ((uintptr_t)arena->fence - (uintptr_t)block) | flags;
    return coalesce(arena, block);
}

/* Returns a free block of `size` bytes or more, or NULL if the pool has none. */
static struct ms_block *grow(struct ms_arena *arena, size_t size)
{
    const struct ms_piece *piece;

    if (arena->fence && free_before(arena->fence) >= size)
        return at(arena->fence, -free_before(arena->fence));
    if (arena->fence && (piece = arena->grow(arena, size - free_before(arena->fence), true)))
        return adopt(arena, piece, true);
    piece = arena->grow(arena, size + 2 * TAG, false);
    return piece ? adopt(arena, piece, false) : NULL;
}

/* Marks a block that is in no list as holding `bytes`, and frees what it has to spare. */
static void trim(struct ms_arena *arena, struct ms_block *block, size_t bytes)
{
    size_t size = size_for(bytes), spare = size_of(block) - size;

    if (spare < SMALLEST) {
        size += spare;
        at(block, size)->tag &= ~(uint64_t)AFTER_FREE;
    } else {
        at(block, size)->tag = spare;
        coalesce(arena, at(block, size));
    }
    mark(block, size, bytes);
}

static struct ms_block *align(struct ms_arena *arena, struct ms_block *block, size_t alignment)
{
    uintptr_t payload = (uintptr_t)block + TAG;
    size_t lead = MS_ROUND_UP(payload + SMALLEST, alignment) - payload;

    if (payload % alignment == 0)
        return block;
    at(block, lead)->tag = size_of(block) - lead;
    enlist(arena, block, lead);
    return at(block, lead);
}

static struct ms_block *find_or_grow(struct ms_arena *arena, size_t size)
{
    struct ms_block *block = find(arena, size, QUICK_LOOK);

    if (block)
        return block;
    if (arena->gather)
        arena->gather(arena);
    for (size_t i = 0; i < sizeof(arena->shelves) / sizeof(*arena->shelves); i++)
        while (arena->shelves[i].count)
            coalesce(arena, unshelve(&arena->shelves[i]));
    if ((block = find(arena, size, QUICK_LOOK)) || (block = grow(arena, size)))
        return block;
    return find(arena, size, SIZE_MAX);
}

void *ms_arena_take(struct ms_arena *arena, size_t bytes, size_t alignment, size_t *dirty)
{
    size_t size = size_for(bytes) + (alignment > MS_ALIGNMENT ? alignment + SMALLEST : 0);
    struct ms_block *block;
    void *shelved;

    *dirty = bytes;
    if (alignment <= MS_ALIGNMENT && (shelved = ms_shelf_take(arena, bytes)))
        return shelved;
    arena->fresh = NULL;
    if (!(block = find_or_grow(arena, size)))
        return NULL;
    delist(arena, block);
    if (alignment > MS_ALIGNMENT) {
        block = align(arena, block, alignment);
    } else if (arena->fresh && arena->comes_zeroed) {
        size_t used = arena->fresh + SMALLEST - (char *)at(block, TAG);

        *(word *)at(after(block), -TAG) = 0;
        *dirty = used < bytes ? used : bytes;
    }
    trim(arena, block, bytes);
    return at(block, TAG);
}

bool ms_arena_resize(struct ms_arena *arena, void *payload, size_t bytes)
{
    struct ms_block *block = at(payload, -TAG), *next = after(block);
    size_t size = size_for(bytes), room = size_of(block) + (next->tag & FREE ? size_of(next) : 0);

    if (room < size) {
        const struct ms_piece *piece;

        /* The last block grows where it is, unless free memory elsewhere can take it. */
        if (at(block, room) != arena->fence || find(arena, size, QUICK_LOOK) ||
            !(piece = arena->grow(arena, size - room, true)))
            return false;
        adopt(arena, piece, true);
    }
    if (size_of(block) < size) {
        delist(arena, next);
        block->tag += size_of(next);
    }
    trim(arena, block, bytes);
    return true;
}

void ms_arena_give_back(struct ms_arena *arena, void *payload)
{
    if (!ms_shelf_put(arena, payload))
        coalesce(arena, at(payload, -TAG));
}

void ms_arena_stock(struct ms_arena *arena, size_t bytes)
{
    grow(arena, size_for(bytes));
}
