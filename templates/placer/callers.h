/* The tables of sites.c. Looking a caller up is inline, since each small request does it. */
#ifndef MS_PLACER_CALLERS_H
#define MS_PLACER_CALLERS_H

#include "placer.h"

#define MS_SLOT_BITS 14
#define MS_SLOTS (1 << MS_SLOT_BITS)

/* Entries are never removed, and readers take no lock: the key is written last. */
struct ms_table {
    unsigned int count;
    struct ms_entry {
        uintptr_t key, check;
        struct ms_object *object;
        unsigned int through; /* of a caller: one more than the place on the stack of its own */
    } entries[MS_SLOTS];
};

extern __attribute__((visibility("hidden"))) struct ms_table *ms_callers;

static inline unsigned int ms_first_slot(uint64_t key)
{
    return key * 0x9e3779b97f4a7c15ULL >> (64 - MS_SLOT_BITS);
}

static inline const struct ms_entry *ms_find(const struct ms_table *table, uint64_t key)
{
    for (unsigned int slot = ms_first_slot(key);; slot = (slot + 1) % MS_SLOTS) {
        const struct ms_entry *entry = &table->entries[slot];
        uintptr_t its = __atomic_load_n(&entry->key, __ATOMIC_ACQUIRE);

        if (__builtin_expect(!its, 0))
            return NULL;
        if (__builtin_expect(its == (uintptr_t)key && entry->check == key >> 32, 1))
            return entry;
    }
}

/* NULL until ms_object_of_block has met this caller of a small request. */
static inline const struct ms_entry *ms_known_caller(struct ms_call call)
{
    const struct ms_entry *entry = ms_callers ? ms_find(ms_callers, call.caller) : NULL;

    if (entry && __builtin_expect(entry->through, 0))
        return ms_find(ms_callers, call.stack[entry->through - 1]);
    return entry;
}

#endif
