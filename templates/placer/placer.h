/*
 * The placer stands between a program and its allocator. It lists the program's objects (a survey),
 * or puts each where a placement.json says. Commands preload it. Tasks link it, with MS_LINKED.
 *
 * An object is all the memory from one place in the program. It has offsets of its own, which are
 * the same in each run, and a plan gives ranges of those offsets to memories.
 */
#ifndef MS_PLACER_H
#define MS_PLACER_H

/* Either would rename mmap, of which both forms are defined here. */
#undef _FILE_OFFSET_BITS
#undef _TIME_BITS
#include "../heap/parts.h"

#include <link.h>
#include <pthread.h>
#include <sys/mman.h>

#if __GLIBC_PREREQ(2, 32)
#include <sys/single_threaded.h>
#else
#define __libc_single_threaded 0
#endif

/* From this size, a block is known by its whole chain of callers, and below it by the nearest. */
#define MS_LARGE_BLOCK (64 * 1024)
/* The top of a stack is in use when the rest is moved, and so it stays. */
#define MS_STACK_KEPT (32 * 1024)
/* A stack's offsets end here, at its top. */
#define MS_STACK_SPAN (256 << 20)
#define MS_MOST_FRAMES 16
#define MS_STRIPES 16
#define MS_RACKS (MS_LARGEST_SHELVED / MS_ALIGNMENT + 2)
#define MS_WRITABLE (PROT_READ | PROT_WRITE)

#define MS_MIN(one, other) ((one) < (other) ? (one) : (other))
#define MS_MAX(one, other) ((one) > (other) ? (one) : (other))
#define MS_ROUND_DOWN(value, unit) ((value) & ~((size_t)(unit) - 1))
#define MS_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* The functions that the placer stands in for. MS_OURS names its own, and MS_NEXT the program's. */
#define MS_REPLACED(X)                                                                             \
    X(void *, malloc, size_t)                                                                      \
    X(void *, calloc, size_t, size_t)                                                              \
    X(void *, realloc, void *, size_t)                                                             \
    X(void, free, void *)                                                                          \
    X(void *, memalign, size_t, size_t)                                                            \
    X(void *, aligned_alloc, size_t, size_t)                                                       \
    X(int, posix_memalign, void **, size_t, size_t)                                                \
    X(void *, valloc, size_t)                                                                      \
    X(void *, pvalloc, size_t)                                                                     \
    X(size_t, malloc_usable_size, void *)                                                          \
    X(void *, mmap, void *, size_t, int, int, int, off_t)                                          \
    X(void *, mmap64, void *, size_t, int, int, int, off64_t)                                      \
    X(int, munmap, void *, size_t)                                                                 \
    X(void *, mremap, void *, size_t, size_t, int, ...)                                            \
    X(int, mprotect, void *, size_t, int)                                                          \
    X(int, madvise, void *, size_t, int)                                                           \
    X(int, __register_atfork, void (*)(void), void (*)(void), void (*)(void), void *)              \
    X(int, pthread_getattr_np, pthread_t, pthread_attr_t *)                                        \
    X(int, pthread_create, pthread_t *, const pthread_attr_t *, void *(*)(void *), void *)

#ifdef MS_LINKED
#define MS_OURS(name) __wrap_##name
#define MS_NEXT(name) __real_##name
#define MS_DECLARE(result, name, ...) result __real_##name(__VA_ARGS__);
#else
#define MS_OURS(name) name
#define MS_NEXT(name) ms_next_##name
#define MS_DECLARE(result, name, ...)                                                              \
    extern __attribute__((visibility("hidden"))) result (*ms_next_##name)(__VA_ARGS__);
#endif
MS_REPLACED(MS_DECLARE)

enum ms_kind {
    MS_LARGE,
    MS_SMALL,
    MS_MAPPING,
    MS_STATIC,
    MS_STACK,
    /* These are listed, and cannot be moved. */
    MS_SHARED,
    MS_LOADED_LATE,
};

struct ms_range {
    size_t start, end;
    const struct ms_memory *memory;
};

/* A place in the code, whatever the addresses of this run. */
struct ms_frame {
    uint64_t module;
    uintptr_t offset;
};

struct ms_site {
    uint64_t id;
    unsigned int count;
    struct ms_frame frames[MS_MOST_FRAMES];
};

/* No two share a line of the cache. */
struct __attribute__((aligned(128))) ms_stripe {
    int state;
    struct ms_rack {
        struct ms_racked *first;
        size_t count, taken;
    } racks[MS_RACKS];
};

struct ms_object {
    struct ms_arena arena;
    pthread_mutex_t lock; /* of the arena, the runs and the sizes */
    struct ms_run *runs;  /* the newest first */
    size_t extent;        /* the offsets that it has used */
    size_t live, peak, largest;
    struct ms_spared *spared; /* the offsets of its arena that lie in the spare memory */
    bool overcommits;         /* it has had a mapping with MAP_NORESERVE */

    enum ms_kind kind;
    struct ms_site site;
    struct ms_object *next;

    /* From the plan. Offsets in no range lie in ordinary memory. */
    char name[200];
    int index;         /* among the plan's objects; -1 for one that stands for many */
    uintptr_t address; /* of static data, within its module */
    char *start;       /* and in this process, once it is placed */
    size_t size;
    struct ms_range *ranges;
    unsigned int range_count;
    bool found, noted;

    /* For a survey. */
    bool announced;
    unsigned int looks;

    struct ms_stripe stripes[MS_STRIPES];
};

/* Adjoining addresses that hold adjoining offsets of an arena. */
struct ms_run {
    struct ms_object *object;
    char *start;
    size_t offset;
    size_t reserved, backed;
    struct ms_piece newest;
    struct ms_run *next;
};

struct ms_module {
    uint64_t id;
    uintptr_t bias;
    const char *path; /* empty for the program */
    bool is_runtime;  /* the C or C++ library, the loader, or the placer */
};

/* A call of one of the replaced functions. */
struct ms_call {
    uintptr_t caller;
    const uintptr_t *stack;
};
#define MS_THIS_CALL                                                                               \
    ((struct ms_call){(uintptr_t)__builtin_return_address(0), __builtin_dwarf_cfa()})

#pragma GCC visibility push(hidden)

/* process.c */
extern struct ms_placer {
    size_t least_watched;   /* a smaller request goes straight to the program's allocator */
    uintptr_t lowest_block; /* and so does the free of a lower address */
    bool is_active, surveys;
    /* It was forked beside other threads, whose locks in the loader are never released. */
    bool shuns_loader;
    uint64_t program;
    pid_t process;        /* 0 once it has ended */
    unsigned int threads; /* the main one, and those from pthread_create that have not ended */
    size_t page, huge_page;
    size_t granule; /* arenas are aligned to this, in a survey and under any plan */
    struct ms_object *objects;
    struct ms_object *whole_heap; /* takes every block, if the plan moves the heap as one piece */
    struct ms_object *unseen;     /* takes the large blocks that the plan does not know */
    pthread_mutex_t lock;         /* of the lists and tables; never taken under an object's */
} ms_placer;
/* While this is set, the thread's calls go straight on: they are the placer's own. */
extern MS_THREAD_LOCAL bool ms_inside;
extern MS_THREAD_LOCAL bool ms_forking; /* this thread holds every lock */

void ms_start(void);
/*
 * False if the call is to go straight on. Otherwise the caller ends with ms_leave, and until then
 * the thread takes no signal and is not cancelled. So an object's lock is taken before this, since
 * a collector may have stopped its holder, and wait for this thread to take the same signal.
 */
bool ms_enter(void);
void ms_leave(void);
bool ms_is_only_thread(void);
void *ms_zeroed(size_t bytes); /* for the placer's own use, and never freed */
/* A full table of the placer's own, moved into more room. */
void *ms_enlarged(void *table, size_t *room, size_t entry_size);
struct ms_object *ms_new_object(enum ms_kind kind, const struct ms_site *site);

/* endings.c */
void ms_endings_open(void);

/* notes.c: what could not be placed. */
void ms_notes_open(void);
void ms_notes_watch(unsigned int objects);
void ms_notes_forked(void);
void ms_note_missing(const char *words);
void ms_note_found(struct ms_object *object);
void ms_note_left(struct ms_object *object, size_t bytes, const char *cause);
void ms_note_not_left(size_t bytes);
void ms_note_rebuilt(const char *program);

/* json.c. A value is the address of its first character, and an entry of a table is its key. */
const char *ms_json_first(const char *container);
const char *ms_json_next(const char *entry);
const char *ms_json_value(const char *key);
const char *ms_json_find(const char *table, const char *name); /* NULL if it is absent */
const char *ms_json_get(const char *table, const char *name);
const char *ms_json_text(const char *value, char *text, size_t room);
size_t ms_json_number(const char *value);

/* plan.c */
extern const char *const ms_kinds[]; /* their names, in a plan and in a survey */
void ms_plan_read(const char *setting);

/* modules.c */
void ms_modules_open(void);
void ms_module_of(const struct dl_phdr_info *loaded, struct ms_module *module);
bool ms_module_at(uintptr_t address, struct ms_module *module);
uint64_t ms_program_id(void);
const char *ms_program_path(char *path, size_t room);
uint64_t ms_mix(uint64_t hash, uint64_t value);

/* sites.c. An object of NULL stays with the program's allocator. */
void ms_sites_open(void);
void ms_site_add(uint64_t id, struct ms_object *object);
struct ms_object *ms_object_of_block(size_t bytes, struct ms_call call);
struct ms_object *ms_object_of_mapping(enum ms_kind kind, size_t bytes, struct ms_call call);
struct ms_object *ms_object_of_stack(uintptr_t routine); /* 0 for the main thread */

/* backing.c */
extern bool ms_holds_huge_pages, ms_holds_devices;
bool ms_is_ordinary(const struct ms_memory *memory);
char *ms_reserve(size_t length, size_t alignment);
void ms_spare_is(const struct ms_memory *memory, size_t bytes);
bool ms_back_run(struct ms_run *run, size_t length);
void ms_release_block(const struct ms_run *run, char *start, size_t length, bool zeroed);
size_t ms_alignment_of(const struct ms_object *object);

/* Memory that exists already, and holds the object's offsets from `offset` on. */
struct ms_region {
    struct ms_object *object;
    char *start;
    size_t length, offset;
};
struct ms_content {
    const char *file_end; /* below this, a file holds it */
    int protection;
    bool is_turn_of_huge; /* static data is placed in two turns, the huge ranges in the second */
};
/* The bytes that were told of as unplaced, and those that were taken from the spare. */
struct ms_tally {
    size_t left, spared;
};
/* Without `content`, nothing in it is kept. Its mapping may have `earlier` bytes before it. */
struct ms_tally ms_place_region(const struct ms_region *region, const struct ms_content *content,
                                size_t earlier);
/* The last `length` bytes of what was tallied are given up, to be placed anew. */
void ms_take_back(struct ms_tally tally, size_t length);

/* arenas.c */
#define MS_GRANULE_BITS 21
#define MS_LEAF_BITS 13
#define MS_LEAVES (1 << 14)
extern struct ms_run ***ms_runs;
void ms_arena_open(struct ms_object *object);

/* NULL for an address in no arena. */
static inline struct ms_run *ms_run_of(const void *address)
{
    uint64_t granule = (uintptr_t)address >> MS_GRANULE_BITS, top = granule >> MS_LEAF_BITS;
    struct ms_run **leaf = ms_runs && top < MS_LEAVES ? ms_runs[top] : NULL;

    return leaf ? leaf[granule % (1 << MS_LEAF_BITS)] : NULL;
}

/* racks.c. Where these give NULL or false, the caller goes to the arena. */
void *ms_rack_take(struct ms_object *object, size_t bytes);
bool ms_rack_put(struct ms_object *object, void *payload);
void ms_racks_gather(struct ms_arena *arena);
void ms_racks_leave(void); /* at a thread's end */
bool ms_is_racked(const void *payload);

/* regions.c */
bool ms_has_regions(void);
void ms_region_add(const struct ms_region *region);
/* As ms_enter and ms_leave, with the placer's lock. If the call has `failed`, its errno stays. */
bool ms_enter_regions(void);
void ms_leave_regions(bool failed);
/* The caller of the others holds that lock. This sets the offset; false if there are too many. */
bool ms_region_add_mapping(struct ms_region *region, size_t whole);
/* Of the last placing in the region that ends there; NULL if none does. */
struct ms_tally *ms_tally_before(const char *end);
void ms_regions_forget(char *start, size_t length);
void ms_regions_abandon(char *start, size_t length);
void ms_regions_move(char *start, size_t length, char *target);
void ms_regions_survey(char *start, size_t length);
struct ms_object *ms_owner_within(char *start, size_t length, bool even_abandoned);

/* mappings.c, reserved.c. The caller has entered the regions. */
void ms_place_mapping(struct ms_region *region, size_t whole); /* a part of `whole` bytes */
void *ms_map_over(char *start, size_t length, int protection, int flags, int file, off64_t offset);
struct ms_object *ms_placed_owner(char *start, size_t length); /* NULL if nothing is placed there */
/* Sees that neither end lies within a reserved huge page, or else ends the program. */
void ms_free_the_ends(char *start, size_t length);
int ms_protect(char *start, size_t length, int protection);
int ms_unmap(char *start, size_t length);

/* areas.c */
#define MS_MIXED (-1)
struct ms_area {
    char *start;
    size_t length;
    int protection;
    bool is_reserved, is_device; /* reserved huge pages, or a reserved pool */
};
/* Visits what each area has of these addresses, and returns how many bytes that was. */
size_t ms_each_area(char *start, size_t length, void (*visit)(const struct ms_area *, void *),
                    void *state);
/* The first area, with the length of all, and the protection MS_MIXED if theirs differ. */
struct ms_area ms_areas_in(char *start, size_t length);

/* statics.c, stacks.c */
struct ms_object *ms_static_within(const char *start, size_t length); /* a planned one, or NULL */
void ms_statics_start(void);
void ms_statics_end(void);
void ms_main_stack_start(void);

/* huge_forks.c */
void ms_unshare_huge_pages(void);
/* Before and after a fork beside other threads. The caller has entered the regions. */
void ms_list_huge_pages(void);
void ms_mend_huge_pages(void);

/* survey.c. These do nothing unless there is a survey. */
void ms_survey_process(void);
void ms_survey_module(const struct ms_module *module);
void ms_survey_size(struct ms_object *object, int holder);
void ms_survey_touched(const struct ms_region *region);
void ms_survey_end(void);

#pragma GCC visibility pop

#endif
