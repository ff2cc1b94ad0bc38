#include "buffers.h"
#include "engine.h"
#include "layout.h"
#include "port.h"

/* A loop's own buffers come first, in their order. */
enum use {
    FIRST,
    SECOND,
    THIRD,
    OFFSETS,
    SCRATCH,
    USES,
};

/* What decides the order of a chase or of an offset table. */
struct order {
    long stride;
    unsigned long offset, steps, window, chains, random, reorders;
    u64 seed;
};

struct holding {
    struct ms_memory memory[USES];
    bool wanted[USES];
    struct order links, offsets; /* as they stand in memory; zero if they do not */
    void *heads[MS_MAX_CHAINS];
    const struct ms_loop *spoiler[USES]; /* the loop that may have left zeros in a buffer */
    bool has_doubles;                    /* in the first and the third buffer */
    const struct ms_memory *borrowed;    /* in this visit, in place of the first buffer */
};

static struct holding *holdings; /* by CPU number */

static bool has_buffers(const struct ms_part *part)
{
    return ms_plan.loops[part->loop].buffers && part->role != MS_PARTNER;
}

/* The memory that a part needs for one use; its size is 0 if it needs none. */
static struct ms_memory need(const struct ms_part *part, enum use use)
{
    const struct ms_loop *loop = &ms_plan.loops[part->loop];
    struct ms_memory memory = {.pool = &ms_plan.pools[ms_plan.ram]};

    if (!has_buffers(part) || (use == FIRST && part->borrows))
        return memory;
    if (use < loop->buffers) {
        memory.pool = &ms_plan.pools[use == SECOND ? part->to_pool : part->pool];
        memory.size = loop->walk == MS_PING_PONG ? MS_PING_PONG_BYTES : part->offset + part->size;
        memory.mapping = part->mapping;
        memory.pages = part->pages;
        memory.code = loop->walk == MS_FETCH;
    } else if (use == OFFSETS && loop->walk == MS_SCATTER) {
        memory.size = ms_pass_steps(loop, part->size) * sizeof(unsigned int);
        /* The loop reads the table too, which must not reach into another's colours or banks. */
        if (ms_plan.pools[part->pool].sieve)
            memory.pool = &ms_plan.pools[part->pool];
    } else if (use == SCRATCH && !ms_plan.scrub) {
        memory.size = ms_plan.scrub_bytes;
    }
    return memory;
}

static bool serves(const struct ms_memory *held, const struct ms_memory *needed)
{
    return held->start && held->pool == needed->pool && held->size == needed->size &&
           held->mapping == needed->mapping && held->pages == needed->pages &&
           held->code == needed->code;
}

static void release_unwanted(void)
{
    unsigned int cpu, use;

    for (cpu = 0; cpu < ms_plan.cpu_limit; cpu++) {
        for (use = 0; use < USES; use++) {
            struct ms_memory *memory = &holdings[cpu].memory[use];

            if (memory->start && !holdings[cpu].wanted[use]) {
                ms_port_unmap(memory);
                memory->start = NULL;
            }
        }
    }
}

static void want_nothing(void)
{
    unsigned int cpu;

    for (cpu = 0; cpu < ms_plan.cpu_limit; cpu++)
        memset(holdings[cpu].wanted, 0, sizeof(holdings[cpu].wanted));
}

bool ms_buffers_make_room(const struct ms_visit *visit, const struct ms_part *parts)
{
    bool growing = visit->fresh;
    unsigned int i, use;

    if (!holdings)
        holdings = ms_port_allocate(ms_plan.cpu_limit * sizeof(*holdings));
    if (!holdings)
        return false;
    want_nothing();
    for (i = 0; i < visit->parts && !visit->fresh; i++) {
        struct holding *holding = &holdings[parts[i].cpu];

        for (use = 0; use < USES; use++) {
            struct ms_memory needed = need(&parts[i], use);

            holding->wanted[use] = serves(&holding->memory[use], &needed);
            growing |= needed.size && !holding->wanted[use];
        }
    }
    if (growing)
        release_unwanted();
    return true;
}

void ms_buffers_release(void)
{
    if (!holdings)
        return;
    want_nothing();
    release_unwanted();
    ms_port_free(holdings);
    holdings = NULL;
}

static bool allocate(const struct ms_part *part, enum use use, u64 seed, bool *changed)
{
    struct holding *holding = &holdings[part->cpu];
    struct ms_memory *memory = &holding->memory[use], needed = need(part, use);
    const struct ms_loop *loop = &ms_plan.loops[part->loop];
    bool spoilt = holding->spoiler[use] && holding->spoiler[use] != loop;

    if (!needed.size || (holding->wanted[use] && !spoilt))
        return true;
    if (!holding->wanted[use]) {
        const char *failure = ms_port_map(&needed);

        if (failure) {
            ms_fail(MS_NO_MEMORY, "CPU %llu cannot have %lu bytes of pool \"%.80s\": %s", part->cpu,
                    needed.size, needed.pool->name, failure);
            return false;
        }
        *memory = needed;
    }
    /* A read-back may span gigabytes, and touches only the lines that it marks. */
    holding->spoiler[use] = use == FIRST && loop->walk == MS_READ_BACK ? loop : NULL;
    if (!holding->spoiler[use])
        ms_fill(memory->start, memory->size, seed + ((u64)use << 48));
    if (use == FIRST)
        memset(&holding->links, 0, sizeof(holding->links));
    if (use == OFFSETS)
        memset(&holding->offsets, 0, sizeof(holding->offsets));
    holding->has_doubles = false;
    *changed = true;
    return true;
}

/* Whether `standing` has to be rebuilt for this part. If so, it is recorded as rebuilt. */
static bool outdated(struct order *standing, const struct ms_part *part,
                     const struct ms_stream *stream, u64 seed)
{
    struct order order;

    memset(&order, 0, sizeof(order));
    order.stride = stream->loop->stride;
    order.offset = part->offset;
    order.steps = stream->pass;
    order.window = part->window;
    order.chains = stream->loop->chains;
    order.random = stream->loop->random;
    order.reorders = stream->loop->reorders;
    order.seed = seed;
    if (!memcmp(standing, &order, sizeof(order)))
        return false;
    memcpy(standing, &order, sizeof(order));
    return true;
}

static void lay_out_first(const struct ms_part *part, u64 seed, struct ms_stream *stream,
                          bool *changed)
{
    struct holding *holding = &holdings[part->cpu];
    const struct ms_loop *loop = stream->loop;

    if ((loop->walk == MS_CHASE || loop->walk == MS_FETCH) &&
        outdated(&holding->links, part, stream, seed)) {
        unsigned long orders = loop->reorders ? ms_chase_orders(stream->pass, ms_plan.line) : 1;

        if (orders > 1)
            holding->heads[0] =
                ms_link_orders(loop, stream->buffer, stream->pass, part->window, orders, seed);
        else
            ms_link_chase(loop, stream->buffer, stream->pass, part->window, seed, holding->heads);
        *changed = true;
    }
    if (loop->walk == MS_READ_BACK) {
        /* With the time, so that what an earlier visit left never passes for these marks. */
        stream->key = ms_write_marks(loop, stream->buffer, stream->pass, seed ^ ms_port_clock());
        *changed = true;
    }
    if (loop->computes && !holding->has_doubles) {
        ms_fill_doubles(holding->memory[FIRST].start, holding->memory[FIRST].size, seed);
        ms_fill_doubles(holding->memory[THIRD].start, holding->memory[THIRD].size, ~seed);
        *changed = true;
    }
    holding->has_doubles = loop->computes;
    if (loop->setup) {
        loop->setup(stream->buffer, part->size, seed);
        *changed = true;
    }
}

/* Starts a stream in the first buffer of this holding, and notes what its loop will do to it. */
static void enter(struct holding *holding, struct ms_stream *stream)
{
    const struct ms_loop *loop = stream->loop;

    if (loop->spoils)
        holding->spoiler[FIRST] = loop;
    if (loop->writes || loop->setup || loop->computes)
        memset(&holding->links, 0, sizeof(holding->links));
    memcpy(stream->span.heads, holding->heads, sizeof(holding->heads));
}

static void lay_out(const struct ms_part *part, u64 seed, struct ms_stream *stream, bool *changed)
{
    struct holding *holding = &holdings[part->cpu];
    const struct ms_loop *loop = stream->loop;

    if (!part->borrows) {
        stream->buffer = holding->memory[FIRST].start + part->offset;
        lay_out_first(part, seed, stream, changed);
        enter(holding, stream);
    }
    if (loop->walk == MS_SCATTER && outdated(&holding->offsets, part, stream, seed)) {
        ms_shuffle_offsets(loop, (unsigned int *)holding->memory[OFFSETS].start, stream->pass,
                           part->window, seed);
        *changed = true;
    }
    if (loop->spoils && loop->buffers == 2)
        holding->spoiler[SECOND] = loop;
}

bool ms_buffers_prepare(const struct ms_part *part, u64 seed, struct ms_stream *stream,
                        struct ms_outcome *outcome)
{
    struct ms_memory *memory = holdings[part->cpu].memory;
    const struct ms_loop *loop = stream->loop;
    bool changed = false;
    unsigned int use;

    holdings[part->cpu].borrowed = NULL;
    if (!has_buffers(part))
        return true;
    for (use = 0; use < USES; use++) {
        if (!allocate(part, use, seed, &changed)) {
            /* A dirty line written back later would damage the next buffer in those pages. */
            ms_buffers_scrub(part);
            return false;
        }
    }
    stream->second = loop->buffers > SECOND ? memory[SECOND].start + part->offset : NULL;
    stream->third = loop->buffers > THIRD ? memory[THIRD].start + part->offset : NULL;
    stream->offsets = (const unsigned int *)memory[OFFSETS].start;
    lay_out(part, seed, stream, &changed);
    if (changed)
        ms_buffers_scrub(part);
    outcome->reused = !changed;
    outcome->huge = true;
    for (use = part->borrows ? SECOND : FIRST; use < loop->buffers; use++)
        outcome->huge &= memory[use].huge;
    return true;
}

void ms_buffers_borrow(const struct ms_part *part, struct ms_stream *stream,
                       struct ms_outcome *outcome)
{
    struct holding *lender = &holdings[part->lender];

    holdings[part->cpu].borrowed = &lender->memory[FIRST];
    stream->buffer = lender->memory[FIRST].start + part->offset;
    outcome->huge &= lender->memory[FIRST].huge;
    enter(lender, stream);
}

void ms_flush(char *start, unsigned long size)
{
    unsigned long lines = (size + ms_plan.line - 1) / ms_plan.line, done = 0;
    struct ms_stream stream = {.buffer = start};

    if (!ms_plan.scrub)
        return;
    ms_stream_open(&stream, ms_plan.scrub, lines * ms_plan.line);
    while (done < lines) {
        done += ms_stream_advance(&stream, ms_min(lines - done, 65536));
        ms_port_yield();
    }
}

static void read_through(const struct ms_memory *memory)
{
    unsigned long offset;

    for (offset = 0; offset < memory->size; offset += ms_plan.line)
        (void)*(volatile char *)(memory->start + offset);
    ms_port_yield();
}

static void flush_marks(const struct ms_loop *loop, const struct ms_memory *memory)
{
    unsigned long step, steps = ms_pass_steps(loop, memory->size);

    for (step = 0; step < steps; step++)
        ms_flush(memory->start + step * loop->stride, loop->width);
}

void ms_buffers_scrub(const struct ms_part *part)
{
    const struct ms_memory *memory = holdings[part->cpu].memory;
    const struct ms_memory *borrowed = holdings[part->cpu].borrowed;
    const struct ms_loop *loop = &ms_plan.loops[part->loop];
    unsigned int use;

    /* The lender may have stopped first, and flushed the buffer while this CPU was still in it. */
    if (borrowed && borrowed->mapping == MS_CACHED)
        ms_flush(borrowed->start, borrowed->size);
    for (use = 0; use < USES; use++) {
        if (!need(part, use).size || !memory[use].start || memory[use].mapping != MS_CACHED)
            continue;
        if (ms_plan.scrub && loop->walk == MS_READ_BACK)
            flush_marks(loop, &memory[use]);
        else if (ms_plan.scrub)
            ms_flush(memory[use].start, memory[use].size);
        else if (use == SCRATCH)
            read_through(&memory[use]);
    }
    ms_drain();
}
