/* Checks a visit, starts its worker threads, and stops them again. */
#include "buffers.h"
#include "crew.h"
#include "layout.h"

static struct ms_crew *crew;
static u32 failure; /* an ms_status; MS_RUNNING while there is none */
static char reason[MS_ERROR_BYTES];

void ms_fail(enum ms_status status, const char *format, ...)
{
    va_list arguments;

    if (!ms_swap_if(&failure, MS_RUNNING, status))
        return;
    va_start(arguments, format);
    vsnprintf(reason, sizeof(reason), format, arguments);
    va_end(arguments);
    if (crew)
        ms_release(&crew->told.status, status);
}

/* Whether its buffer may begin at an offset, and be shared. */
static bool is_movable(const struct ms_loop *loop)
{
    return loop->buffers && loop->walk != MS_PING_PONG && loop->walk != MS_READ_BACK &&
           loop->walk != MS_FETCH;
}

static const char *fault_in_part(const struct ms_part *part, const struct ms_part *first)
{
    const struct ms_loop *loop;

    if (part->cpu >= ms_plan.cpu_limit || part->role > MS_PARTNER ||
        part->loop >= ms_plan.loop_count || part->pool >= ms_plan.pool_count ||
        part->to_pool >= ms_plan.pool_count || part->mapping > MS_DEVICE ||
        part->pages > MS_HUGE_IF_THERE || part->counted.count > MS_MAX_EVENTS)
        return "it names something that this build does not have";
    loop = &ms_plan.loops[part->loop];
    if (loop->walk == MS_PING_PONG ? part != first && part->role != MS_PARTNER
                                   : part->role == MS_PARTNER)
        return "a ping-pong is between the first part and its partner";
    if (part->role == MS_PARTNER && part->loop != first->loop)
        return "a partner runs the first part's loop";
    if (loop->vector && !ms_port_has_vectors)
        return "this kernel keeps vector registers from modules; use a narrower width";
    if (!loop->buffers)
        return NULL;
    if (part->size < loop->width || part->size > ~0UL / 2 ||
        (unsigned long)part->size % loop->granule)
        return "its size does not suit its loop";
    if (part->offset > (is_movable(loop) ? MS_MAX_OFFSET : 0))
        return "its offset does not suit its loop";
    if (loop->walk == MS_SCATTER && part->size > 1ULL << 34)
        return "a random order reaches 16 GiB at most";
    return NULL;
}

/* Each of the parts is sound by itself. */
static const char *fault_in_borrower(const struct ms_part *part, const struct ms_part *parts,
                                     unsigned int count)
{
    const struct ms_loop *loop = &ms_plan.loops[part->loop], *lenders;
    const struct ms_part *lender = parts;
    u64 last_step = ms_pass_steps(loop, part->size) - 1;
    u64 distance = loop->stride < 0 ? -loop->stride : loop->stride;

    while (lender < parts + count && lender->cpu != part->lender)
        lender++;
    if (lender == parts + count || lender->borrows)
        return "its lender has no buffer of its own";
    lenders = &ms_plan.loops[lender->loop];
    if (!is_movable(loop) || !is_movable(lenders) || loop->computes || lenders->computes)
        return "its loop, or its lender's, cannot share a buffer";
    if (part->mapping != lender->mapping ||
        part->offset + last_step * distance + loop->width > lender->offset + lender->size)
        return "it does not fit its lender's buffer";
    if (loop->walk == MS_CHASE && (lenders->walk != MS_CHASE || lenders->chains != loop->chains))
        return "its lender lays no links for it";
    if (lenders->walk == MS_CHASE && loop->writes)
        return "it would overwrite its lender's links";
    if (lenders->setup && loop->writes && loop->setup != lenders->setup)
        return "it would overwrite what its lender's set-up lays out";
    return NULL;
}

static void refuse(const struct ms_part *part, const char *fault)
{
    if (fault)
        ms_fail(MS_FAILED, "the part for CPU %llu is refused: %s", part->cpu, fault);
}

static bool zero_block_is_as_planned(void)
{
#ifdef __aarch64__
    u64 dczid;

    /* The low four bits are log2 of the block in words; bit 4 forbids the instruction. */
    __asm__("mrs %0, dczid_el0" : "=r"(dczid));
    return !ms_plan.zero_block || (!(dczid & 16) && 4UL << (dczid & 15) == ms_plan.zero_block);
#else
    return true;
#endif
}

static bool can_time_loads(const struct ms_visit *visit, const struct ms_part *first)
{
    const struct ms_loop *loop = &ms_plan.loops[first->loop];

    return first->role == MS_OBSERVED && loop->walk == MS_CHASE && loop->chains == 1 &&
           !first->pace && visit->samples > 1 && visit->time_every &&
           visit->time_every <= MS_MAX_TIME_EVERY;
}

static bool acceptable(const struct ms_visit *visit, const struct ms_part *parts)
{
    unsigned int i, earlier;

    if (!visit->parts || !visit->samples)
        ms_fail(MS_FAILED, "a visit needs parts and samples");
    else if (!visit->hosted && (parts[0].role != MS_OBSERVED || !visit->duration == !visit->passes))
        ms_fail(MS_FAILED, "a visit needs an observed part, and a duration or passes");
    if (!zero_block_is_as_planned())
        ms_fail(MS_FAILED, "dc zva does not clear %lu bytes on this CPU", ms_plan.zero_block);
    for (i = 0; i < visit->parts; i++) {
        const char *fault = fault_in_part(&parts[i], parts);

        if (visit->hosted && (parts[i].role != MS_LOAD || !visit->interrupts))
            fault = "beside a program, every part is a load with interrupts on";
        for (earlier = 0; earlier < i; earlier++)
            if (parts[earlier].cpu == parts[i].cpu)
                fault = "its CPU is taken";
        refuse(&parts[i], fault);
    }
    for (i = 0; failure == MS_RUNNING && i < visit->parts; i++)
        if (parts[i].borrows)
            refuse(&parts[i], fault_in_borrower(&parts[i], parts, visit->parts));
    if (failure == MS_RUNNING && visit->timings && !can_time_loads(visit, parts))
        ms_fail(MS_FAILED, "loads are timed in one observed chase, after an ordinary sample");
    return failure == MS_RUNNING;
}

void ms_engine_start(const struct ms_visit *visit, const struct ms_part *parts,
                     const struct ms_results *results)
{
    unsigned int i;

    failure = MS_RUNNING;
    if (!acceptable(visit, parts))
        return;
    if (ms_buffers_make_room(visit, parts))
        crew = ms_port_allocate(sizeof(*crew) + visit->parts * sizeof(crew->workers[0]));
    if (!crew) {
        ms_fail(MS_NO_MEMORY, "there is no memory for the engine's bookkeeping");
        return;
    }
    crew->visit = *visit;
    crew->slice = visit->interrupts ? 0 : ms_port_slice;
    /* Serial number 1, so that no worker seems to have answered yet. */
    crew->told.order = 16 + MS_PREPARE;
    for (i = 0; i < visit->parts; i++) {
        struct ms_worker *worker = &crew->workers[i];

        worker->crew = crew;
        worker->part = &parts[i];
        worker->outcome = &results->outcomes[i];
        worker->windows = &results->windows[i * visit->samples];
    }
    if (visit->timings)
        crew->workers[0].load_times = results->load_times;
    for (i = 0; i < visit->parts; i++) {
        crew->workers[i].thread = ms_port_spawn(parts[i].cpu, ms_work, &crew->workers[i]);
        if (!crew->workers[i].thread)
            ms_fail(MS_FAILED, "no thread can run on CPU %llu; is it still online?", parts[i].cpu);
    }
}

enum ms_status ms_engine_status(void)
{
    unsigned int i;

    for (i = 0; crew && i < crew->visit.parts; i++)
        if (crew->workers[i].thread && !ms_acquire(&crew->workers[i].said.gone))
            return ms_acquire(&crew->host.opened) > crew->host.ended ? MS_AWAITING : MS_RUNNING;
    return failure == MS_RUNNING ? MS_DONE : failure;
}

void ms_engine_end_sample(void)
{
    if (crew)
        ms_release(&crew->host.ended, ms_acquire(&crew->host.opened));
}

enum ms_status ms_engine_finish(char *error)
{
    enum ms_status status = ms_engine_status();
    unsigned int i;

    if (status == MS_RUNNING || status == MS_AWAITING)
        ms_fail(MS_FAILED, "the visit was stopped");
    for (i = 0; crew && i < crew->visit.parts; i++)
        if (crew->workers[i].thread)
            ms_port_join(crew->workers[i].thread);
    ms_port_free(crew);
    crew = NULL;
    snprintf(error, MS_ERROR_BYTES, "%s", failure == MS_RUNNING ? "" : reason);
    return ms_engine_status();
}

void ms_engine_release(void)
{
    ms_buffers_release();
}
