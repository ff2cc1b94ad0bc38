/* A block's layout, and the shelves. These are inline, since most requests need no more. */
#ifndef MS_HEAP_BLOCKS_H
#define MS_HEAP_BLOCKS_H

#include "parts.h"

#define TAG 8
#define SMALLEST 32
#define FREE 1U
#define AFTER_FREE 2U
#define SHELVED 4U
#define SLACK_SHIFT 56 /* the tag's top byte: capacity less the bytes requested */
#define SIZE_MASK ((1ULL << SLACK_SHIFT) - MS_ALIGNMENT)

#define SHELF_DEPTH 16

/* Only a free block has the links, and its last 8 bytes repeat its size. */
struct __attribute__((may_alias)) ms_block {
    uint64_t tag;
    struct ms_block *next, *previous;
};

static inline size_t size_of(const struct ms_block *block)
{
    return block->tag & SIZE_MASK;
}

static inline struct ms_block *at(const void *address, ptrdiff_t offset)
{
    return (struct ms_block *)((uintptr_t)address + offset);
}

static inline size_t size_for(size_t bytes)
{
    return bytes + TAG < SMALLEST ? SMALLEST : MS_ROUND_UP(bytes + TAG, MS_ALIGNMENT);
}

static inline void mark(struct ms_block *block, size_t size, size_t bytes)
{
    block->tag = size | (block->tag & AFTER_FREE) | (uint64_t)(size - TAG - bytes) << SLACK_SHIFT;
}

static inline struct ms_block *unshelve(struct ms_shelf *shelf)
{
    struct ms_block *block = shelf->first;

    shelf->first = block->next;
    shelf->count--;
    return block;
}

/* NULL if no block of that size is shelved. */
static inline void *ms_shelf_take(struct ms_arena *arena, size_t bytes)
{
    size_t size = size_for(bytes);
    struct ms_block *block;

    if (size > MS_LARGEST_SHELVED || !arena->shelves[size / MS_ALIGNMENT].first)
        return NULL;
    block = unshelve(&arena->shelves[size / MS_ALIGNMENT]);
    mark(block, size, bytes);
    return at(block, TAG);
}

/* False if the block is too large, or its shelf is full. */
static inline bool ms_shelf_put(struct ms_arena *arena, void *payload)
{
    struct ms_block *block = at(payload, -TAG);
    struct ms_shelf *shelf;

    if (size_of(block) > MS_LARGEST_SHELVED)
        return false;
    shelf = &arena->shelves[size_of(block) / MS_ALIGNMENT];
    if (shelf->count == SHELF_DEPTH && !arena->shelves_all)
        return false;
    block->tag |= SHELVED;
    block->next = shelf->first;
    shelf->first = block;
    shelf->count++;
    return true;
}

static inline bool ms_block_in_use(const void *payload)
{
    return (uintptr_t)payload % MS_ALIGNMENT == 0 && !(at(payload, -TAG)->tag & (FREE | SHELVED));
}

static inline size_t ms_block_capacity(const void *payload)
{
    return size_of(at(payload, -TAG)) - TAG;
}

static inline size_t ms_block_requested(const void *payload)
{
    return ms_block_capacity(payload) - (at(payload, -TAG)->tag >> SLACK_SHIFT);
}

#endif
