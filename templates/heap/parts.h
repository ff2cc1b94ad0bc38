/* What the heap's files share. None of it calls malloc, and its callers hold the heap's lock. */
#ifndef MS_HEAP_PARTS_H
#define MS_HEAP_PARTS_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <stdbool.h>
#include <stdint.h>

#include "heap.h"

#define MS_ALIGNMENT 16
#define MS_ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define MS_ROUND_UP(value, unit) (((value) + (unit) - 1) & ~((size_t)(unit) - 1))

#pragma GCC visibility push(hidden)

struct ms_piece {
    char *start;
    size_t length;
};

/* blocks.c: carves an arena's memory. */
#define MS_STEP_BITS 5
#define MS_STEPS (1U << MS_STEP_BITS)
#define MS_LINEAR_BITS 9 /* below 512 bytes, each size has a class of its own */
#define MS_LEVELS (64 - MS_LINEAR_BITS + 1)
#define MS_LARGEST_SHELVED 1024

/* An empty one is all zeros, but for its first four members. */
struct ms_arena {
    /* At least `bytes` more, or NULL. What is `adjoining` starts where the last piece ended. */
    const struct ms_piece *(*grow)(struct ms_arena *arena, size_t bytes, bool adjoining);
    /* If set, it may give blocks back when no free one fits. */
    void (*gather)(struct ms_arena *arena);
    bool comes_zeroed;
    bool shelves_all; /* small blocks are coalesced only when nothing else fits */
    /* A few small blocks of each size stay uncoalesced, since programs soon ask for it again. */
    struct ms_shelf {
        struct ms_block *first;
        unsigned int count;
    } shelves[MS_LARGEST_SHELVED / MS_ALIGNMENT + 1];
    struct ms_block *fence; /* the tag of size 0 that ends the newest run of memory */
    char *fresh;            /* the piece that the current request has added, if any */
    uint64_t levels_in_use;
    uint32_t steps_in_use[MS_LEVELS];
    struct ms_block *lists[MS_LEVELS * MS_STEPS];
};

/*
 * NULL if it cannot grow. `dirty` gets how many leading bytes may not be zero, so that calloc
 * leaves new pages alone.
 */
void *ms_arena_take(struct ms_arena *arena, size_t bytes, size_t alignment, size_t *dirty);
bool ms_arena_resize(struct ms_arena *arena, void *payload, size_t bytes);
void ms_arena_give_back(struct ms_arena *arena, void *payload);
void ms_arena_stock(struct ms_arena *arena, size_t bytes);

/* memory.c */
struct ms_memory {
    /* A forked child gets its pages from the kernel. Without this, fork.c must copy them. */
    bool follows_forks;
    /* The others are all zeros until it is opened. */
    char name[300], device[256];
    int node;
    bool huge, base; /* with neither, the kernel chooses the size of the pages */
    size_t unit, capacity;
};

extern bool ms_holds_reserved_pages;

size_t ms_huge_page(void); /* 0 if the kernel has none */
/* Ends the program if the setting is malformed, or names what is not there. */
void ms_memory_open(struct ms_memory *memory, const char *setting);
/* Replaces whatever is mapped there. False if the memory has no room. */
bool ms_memory_map(const struct ms_memory *memory, const struct ms_piece *piece);
/* Joins its pages into transparent huge ones. False if the kernel cannot, for any of them. */
bool ms_collapse(const struct ms_piece *piece);
size_t ms_huge_bytes_at(const char *start); /* of the area that begins there */

/* pool.c: the heap's one arena, in the memory that MEMSCOPE_HEAP names. */
struct ms_pool {
    bool copies_on_write;
    size_t mapped;
    unsigned int count;
    struct ms_piece pieces[512];
};

extern struct ms_pool ms_pool;

void ms_pool_open(const char *setting);
bool ms_pool_map(const struct ms_piece *piece);
void ms_pool_prefault(void);
_Noreturn void ms_pool_exhausted(const char *need, size_t bytes);
void *ms_block_take(size_t bytes, size_t alignment, size_t *dirty);
bool ms_block_resize(void *payload, size_t bytes);
void ms_block_give_back(void *payload);
void ms_block_stock(size_t bytes);

/* fork.c: gives a child a heap of its own. */
void ms_fork_watch(void);
void ms_fork_heap_changed(void); /* by a handler that runs after ours, before the fork */

/* malloc.c */
void ms_heap_hold(void);
void ms_heap_release(void);

/* report.c */
const char *ms_heap_variable(const char *name);
bool ms_report_open(void); /* false if no file is named */
void ms_report(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void ms_heap_fail(enum ms_heap_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* procfs.c. Gives `visit` the start of each line, until that returns false. */
void ms_each_line(const char *path, bool (*visit)(const char *line, void *state), void *state);
/* The number after `name`, on or below the line that starts with `after`; else 0. */
uint64_t ms_number_in(const char *path, const char *after, const char *name);

#pragma GCC visibility pop

#endif
