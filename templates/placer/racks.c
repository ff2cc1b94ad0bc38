/*
 * Threads that allocate from one object would wait for its lock, and pass lines of the cache to and
 * fro. So each keeps the small blocks that it frees in racks, about as many as it has taken from
 * the arena. To the arena, those blocks are in use.
 *
 * The racks belong to the object, in stripes, so a thread that starts takes over what one that has
 * ended has left. Many threads share stripes, and one that finds its stripe taken goes to the
 * arena.
 */
#include "arenas.h"

#define MOST_IN_A_BATCH 128
#define BYTES_IN_A_BATCH 8192
/* A last rack holds one larger block, up to this size. */
#define LARGEST_RACKED (256 * 1024)
#define SEAL 0xa3d1c47e5b92f068ULL

/* A stripe is idle if no thread has used it since the arena last ran short. */
enum {
    IDLE,
    USED,
    TAKEN
};

/* Its tag is not written, since the holder of the lock may change that as it frees a neighbour. */
struct __attribute__((may_alias)) ms_racked {
    struct ms_racked *next;
    uint64_t seal;
};

static unsigned int users[MS_STRIPES];
static MS_THREAD_LOCAL unsigned int number; /* one more than its stripe's index, once it has one */
static MS_THREAD_LOCAL struct ms_stripe *being_filled;

static uint64_t seal_of(const void *payload)
{
    return (uintptr_t)payload ^ SEAL;
}

bool ms_is_racked(const void *payload)
{
    return ((const struct ms_racked *)payload)->seal == seal_of(payload);
}

/* The first of those with the fewest threads. */
static __attribute__((noinline)) void join_a_stripe(void)
{
    for (unsigned int fewest = 0; !number; fewest++) {
        for (unsigned int i = 0; i < MS_STRIPES && !number; i++) {
            unsigned int had = __atomic_load_n(&users[i], __ATOMIC_RELAXED);

            if (had <= fewest && __atomic_compare_exchange_n(&users[i], &had, had + 1, false,
                                                             __ATOMIC_RELAXED, __ATOMIC_RELAXED))
                number = i + 1;
        }
    }
}

/* The thread may go on using its stripe in its last destructors. */
void ms_racks_leave(void)
{
    if (number)
        __atomic_sub_fetch(&users[number - 1], 1, __ATOMIC_RELAXED);
    else
        number = 1;
}

/* NULL if the size has no racks, or the stripe is taken. */
static inline struct ms_stripe *claim(struct ms_object *object, size_t size)
{
    struct ms_stripe *stripe;

    if (size > LARGEST_RACKED)
        return NULL;
    if (!number)
        join_a_stripe();
    stripe = &object->stripes[number - 1];
    return __atomic_exchange_n(&stripe->state, TAKEN, __ATOMIC_ACQUIRE) == TAKEN ? NULL : stripe;
}

static struct ms_rack *rack_for(struct ms_stripe *stripe, size_t size)
{
    return &stripe->racks[MS_MIN(size / MS_ALIGNMENT, MS_RACKS - 1)];
}

static void *pop(struct ms_rack *rack)
{
    struct ms_racked *block = rack->first;

    rack->first = block->next;
    rack->count--;
    block->seal = 0;
    return block;
}

static unsigned int full_batch(size_t size)
{
    if (size > MS_LARGEST_SHELVED)
        return 1;
    return MS_MIN(MOST_IN_A_BATCH, BYTES_IN_A_BATCH / (unsigned int)size);
}

/* Batches start small, so that a rare size takes little room. The blocks keep the arena's order. */
static __attribute__((noinline)) void fill(struct ms_object *object, struct ms_stripe *stripe,
                                           size_t bytes)
{
    struct ms_rack *rack = rack_for(stripe, size_for(bytes));
    size_t wanted = MS_MIN(rack->taken + 1, full_batch(size_for(bytes))), count, dirty;
    struct ms_racked **end = &rack->first, *block;
    bool held = ms_hold(object);

    being_filled = stripe;
    for (count = 0; count < wanted; count++) {
        if (!(block = ms_arena_take(&object->arena, bytes, MS_ALIGNMENT, &dirty)))
            break;
        ms_count(object, bytes, 0);
        block->seal = seal_of(block);
        *end = block;
        end = &block->next;
    }
    being_filled = NULL;
    ms_release(object, held);
    rack->count = count;
    rack->taken += count;
}

/* For a thread that frees what others have taken. */
static __attribute__((noinline)) void hand_back(struct ms_object *object, struct ms_rack *rack)
{
    bool held = ms_hold(object);

    while (rack->count > rack->taken)
        ms_give_back(object, pop(rack));
    ms_release(object, held);
}

static void empty(struct ms_object *object, struct ms_stripe *stripe)
{
    for (size_t i = 0; i < MS_RACKS; i++) {
        struct ms_rack *rack = &stripe->racks[i];

        if (rack->count)
            rack->taken -= MS_MIN(rack->taken, rack->count);
        while (rack->count)
            ms_give_back(object, pop(rack));
    }
}

/* The racks of other threads that are at work are left alone. */
void ms_racks_gather(struct ms_arena *arena)
{
    struct ms_object *object = (struct ms_object *)arena;

    for (unsigned int i = 0; i < MS_STRIPES && !__libc_single_threaded; i++) {
        struct ms_stripe *stripe = &object->stripes[i];
        int state = stripe == being_filled
                        ? TAKEN
                        : __atomic_exchange_n(&stripe->state, TAKEN, __ATOMIC_ACQUIRE);

        if (state == IDLE || stripe == being_filled || (state == USED && i + 1 == number))
            empty(object, stripe);
        if (state != TAKEN)
            __atomic_store_n(&stripe->state, IDLE, __ATOMIC_RELEASE);
    }
}

void *ms_rack_take(struct ms_object *object, size_t bytes)
{
    size_t size = size_for(bytes);
    struct ms_stripe *stripe = claim(object, size);
    struct ms_rack *rack;
    void *payload = NULL;

    if (!stripe)
        return NULL;
    rack = rack_for(stripe, size);
    if (!rack->count && size <= MS_LARGEST_SHELVED)
        fill(object, stripe, bytes);
    if (rack->count && (size <= MS_LARGEST_SHELVED || ms_block_capacity(rack->first) + TAG == size))
        payload = pop(rack);
    __atomic_store_n(&stripe->state, USED, __ATOMIC_RELEASE);
    return payload;
}

bool ms_rack_put(struct ms_object *object, void *payload)
{
    size_t size = ms_block_capacity(payload) + TAG;
    struct ms_stripe *stripe = claim(object, size);
    struct ms_racked *block = payload;
    struct ms_rack *rack;

    if (!stripe)
        return false;
    rack = rack_for(stripe, size);
    if (rack->count > rack->taken && rack->count - rack->taken >= full_batch(size))
        hand_back(object, rack);
    *block = (struct ms_racked){rack->first, seal_of(block)};
    rack->first = block;
    rack->count++;
    __atomic_store_n(&stripe->state, USED, __ATOMIC_RELEASE);
    return true;
}
