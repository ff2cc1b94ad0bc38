/*
 * From a call to its object. Unwinding the stack takes microseconds, so it is done once for each
 * place, and its result is remembered.
 */
#include "callers.h"

#include <unwind.h>

#define MOST_ENTRIES (MS_SLOTS / 4 * 3)
#define MOST_SURVEYED 4096
#define REMEMBERED 8
/* In words: how far below a frame its return address is sought, and the frame of an `operator new`.
 */
#define FARTHEST 128
#define SMALL_FRAME 16

/* Other unwinders take a lock: the loader's, or in a static program their own. */
#if __GLIBC_PREREQ(2, 35) && __GNUC__ >= 12 && !defined(__arm__) && !defined(MS_LINKED)
#define UNWINDS_WITHOUT_LOCKS true
#else
#define UNWINDS_WITHOUT_LOCKS false
#endif

struct trace {
    struct ms_call call;
    unsigned int count;
    uintptr_t addresses[MS_MOST_FRAMES];
    /* Where each lies, in words above the call's stack; the first is the call's own. */
    unsigned int places[MS_MOST_FRAMES];
    bool is_located;
    enum ms_kind kind;
    struct ms_object *object;
};

struct ms_table *ms_callers;

static struct ms_table *sites;
static MS_THREAD_LOCAL struct trace remembered[REMEMBERED];
static MS_THREAD_LOCAL unsigned int oldest;

void ms_sites_open(void)
{
    sites = ms_zeroed(sizeof(*sites));
    ms_callers = ms_zeroed(sizeof(*ms_callers));
}

/* The caller holds the placer's lock, or is the only thread. */
static void add(struct ms_table *table, uint64_t key, struct ms_object *object,
                unsigned int through)
{
    unsigned int slot = ms_first_slot(key);
    struct ms_entry *entry;

    if (ms_find(table, key) || table->count >= MOST_ENTRIES)
        return;
    while (table->entries[slot].key)
        slot = (slot + 1) % MS_SLOTS;
    entry = &table->entries[slot];
    table->count++;
    entry->check = key >> 32;
    entry->object = object;
    entry->through = through;
    __atomic_store_n(&entry->key, key, __ATOMIC_RELEASE);
}

void ms_site_add(uint64_t id, struct ms_object *object)
{
    add(sites, id, object, 0);
}

#ifdef __arm__
/* Arm's unwinder knows no CFA during a backtrace, and r13 is the stack pointer. */
#define STACK_OF(context) _Unwind_GetGR(context, 13)
#else
#define STACK_OF(context) _Unwind_GetCFA(context)
#endif

struct walk {
    struct trace *trace;
    unsigned int most;
};

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *context, void *state)
{
    const struct walk *walk = state;
    struct trace *trace = walk->trace;
    /* On Arm, the lowest bit tells the instruction set. */
    uintptr_t address = _Unwind_GetIP(context) | 1;
    const uintptr_t *top = (const uintptr_t *)STACK_OF(context), *place = top - 1;

    if (address == 1 || (!trace->count && address != (trace->call.caller | 1)))
        return _URC_NO_REASON;
    if (trace->count) {
        while (place >= trace->call.stack && top - place < FARTHEST && (*place | 1) != address)
            place--;
        trace->is_located &= place >= trace->call.stack && top - place < FARTHEST;
        trace->places[trace->count] = place - trace->call.stack;
        trace->addresses[trace->count] = address;
    }
    return ++trace->count < walk->most ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void unwind(struct trace *trace, struct ms_call call, unsigned int most)
{
    *trace = (struct trace){.call = call, .addresses = {call.caller | 1}, .is_located = true};
    if (UNWINDS_WITHOUT_LOCKS || !ms_placer.shuns_loader)
        _Unwind_Backtrace(visit_frame, &(struct walk){trace, most});
    trace->count = MS_MAX(trace->count, 1);
}

static void add_frame(struct ms_site *site, const struct ms_module *module, uintptr_t address)
{
    struct ms_frame frame = {module->id, (address | 1) - module->bias};

    ms_survey_module(module);
    site->frames[site->count++] = frame;
    site->id = ms_mix(ms_mix(site->id, frame.module), frame.offset);
}

static struct ms_site empty_site(enum ms_kind kind)
{
    return (struct ms_site){.id = ms_mix(ms_placer.program, kind)};
}

/* A site that the plan does not know gets `otherwise`. */
static struct ms_object *object_at(const struct ms_site *site, enum ms_kind kind,
                                   struct ms_object *otherwise)
{
    const struct ms_entry *entry = ms_find(sites, site->id);

    if (!entry && ms_placer.surveys) {
        pthread_mutex_lock(&ms_placer.lock);
        if (!ms_find(sites, site->id) && sites->count < MOST_SURVEYED)
            ms_site_add(site->id, ms_new_object(kind, site));
        pthread_mutex_unlock(&ms_placer.lock);
        entry = ms_find(sites, site->id);
    }
    if (entry && entry->object)
        ms_note_found(entry->object);
    return entry ? entry->object : otherwise;
}

static bool is_on_the_stack(const struct trace *trace, enum ms_kind kind, struct ms_call call)
{
    if (trace->call.caller != call.caller || trace->call.stack != call.stack || trace->kind != kind)
        return false;
    for (unsigned int i = 1; i < trace->count; i++)
        if ((call.stack[trace->places[i]] | 1) != trace->addresses[i])
            return false;
    return true;
}

/* The runtime's frames are left out, so that an update of the C library changes no site. */
static struct ms_object *object_by_chain(enum ms_kind kind, struct ms_call call)
{
    struct ms_site site = empty_site(kind);
    struct ms_module module;
    struct trace trace;

    unwind(&trace, call, MS_MOST_FRAMES);
    for (unsigned int i = 0; i < trace.count; i++)
        if (ms_module_at(trace.addresses[i], &module) && !module.is_runtime)
            add_frame(&site, &module, trace.addresses[i]);
    trace.kind = kind;
    trace.object = object_at(&site, kind, kind == MS_SHARED ? NULL : ms_placer.unseen);
    if (trace.is_located)
        remembered[oldest++ % REMEMBERED] = trace;
    return trace.object;
}

static struct ms_object *object_of_large(enum ms_kind kind, struct ms_call call)
{
    struct ms_object *object;

    for (unsigned int i = 0; i < REMEMBERED && !ms_inside; i++)
        if (is_on_the_stack(&remembered[i], kind, call))
            return remembered[i].object;
    if (!ms_enter())
        return NULL;
    object = object_by_chain(kind, call);
    ms_leave();
    return object;
}

/* `call` is NULL for the caller of a caller, whose frame is not at hand. */
static const struct ms_entry *learn_caller(uintptr_t address, const struct ms_call *call)
{
    struct ms_site site = empty_site(MS_SMALL);
    struct ms_object *object = NULL;
    unsigned int through = 0;
    struct ms_module module;
    struct trace trace;

    if (!address || ms_callers->count >= MOST_ENTRIES || !ms_enter())
        return NULL;
    if (ms_module_at(address, &module)) {
        /* `operator new` and strdup allocate for their callers. */
        if (call && module.is_runtime) {
            unwind(&trace, *call, 2);
            if (trace.count == 2 && trace.is_located && trace.places[1] < SMALL_FRAME)
                through = trace.places[1] + 1;
        }
        if (!through) {
            add_frame(&site, &module, address);
            object = object_at(&site, MS_SMALL, NULL);
        }
    }
    pthread_mutex_lock(&ms_placer.lock);
    add(ms_callers, address, object, through);
    pthread_mutex_unlock(&ms_placer.lock);
    ms_leave();
    return ms_find(ms_callers, address);
}

static struct ms_object *object_of_small(struct ms_call call)
{
    const struct ms_entry *entry = ms_find(ms_callers, call.caller);

    if (!entry)
        entry = learn_caller(call.caller, &call);
    if (entry && entry->through) {
        uintptr_t outer = call.stack[entry->through - 1];

        if (!(entry = ms_find(ms_callers, outer)))
            entry = learn_caller(outer, NULL);
    }
    return entry ? entry->object : NULL;
}

struct ms_object *ms_object_of_block(size_t bytes, struct ms_call call)
{
    if (!ms_placer.is_active)
        ms_start();
    if (ms_inside || !ms_placer.is_active || bytes < ms_placer.least_watched)
        return NULL;
    if (ms_placer.whole_heap)
        return ms_placer.whole_heap;
    return bytes < MS_LARGE_BLOCK ? object_of_small(call) : object_of_large(MS_LARGE, call);
}

struct ms_object *ms_object_of_mapping(enum ms_kind kind, size_t bytes, struct ms_call call)
{
    return bytes < MS_LARGE_BLOCK || ms_placer.whole_heap ? NULL : object_of_large(kind, call);
}

struct ms_object *ms_object_of_stack(uintptr_t routine)
{
    struct ms_site site = empty_site(MS_STACK);
    struct ms_module module;

    /* One more, as a return address would be. */
    if (routine && ms_module_at(routine, &module))
        add_frame(&site, &module, routine + 2);
    return object_at(&site, MS_STACK, NULL);
}
