/* What each CPU does during a visit: its loop in short chunks, and the commands between them. */
#include "buffers.h"
#include "crew.h"
#include "stopwatch.h"

/*
 * Time between two readings of the clock. A reading waits for the loads in flight, which costs
 * about one memory latency: 0.2% of a chunk.
 */
#define CHUNK_TIME 50000
/*
 * Under a budget, a burst moves this many ns of the budget's bytes, or one unrolled body if that is
 * more.
 */
#define BURST_TIME 2000
/* Under the regulator, chunks are shorter, since a loop checks its budget only between them. */
#define HELD_CHUNK_TIME 5000
#define LARGEST_CHUNK (1UL << 28)
/* A gap as long as this many chunks counts as a stall. */
#define STALL_FACTOR 4
/* After a start or a pause, loops run this long before anything counts. */
#define SETTLE_TIME 1000000
/* A CPU under a budget may catch up by this much after a delay, and no more. */
#define PACE_CREDIT 100000
/* A CPU that has waited this long with interrupts off enables them; the gap is recorded. */
#define LONGEST_HOLD 500000000
#define PAUSE_MICROSECONDS 2000
#define WAIT_MICROSECONDS 100
/* Where the caches' sizes are unknown, a larger buffer than this is taken to lie beyond them. */
#define LARGEST_READ (64UL << 20)
#define STEPS_READ_AT_ONCE 64

static bool observed(const struct ms_worker *worker)
{
    return worker->part->role == MS_OBSERVED;
}

/* Whether the worker holds its CPU for a whole slice. If not, it claims the CPU for each chunk. */
static bool exclusive(const struct ms_worker *worker)
{
    return !worker->crew->visit.interrupts;
}

static void claim(struct ms_worker *worker)
{
    if (exclusive(worker))
        ms_port_claim(worker->stream.loop->vector);
    worker->claimed = true;
    worker->masked_at = worker->now;
}

static void mask(struct ms_worker *worker)
{
    if (exclusive(worker))
        ms_port_mask();
    worker->masked = true;
}

static void let_go(struct ms_worker *worker)
{
    if (worker->masked && exclusive(worker))
        ms_port_unmask();
    if (worker->claimed && exclusive(worker))
        ms_port_give_back(worker->stream.loop->vector);
    worker->masked = worker->claimed = false;
}

/*
 * Many Arm cores allocate no line for a long run of stores that miss. A storing loop would then
 * never bring its buffer into the caches, so this reads it there. False if there was no need.
 */
static bool read_before_storing(const struct ms_worker *worker)
{
    const struct ms_stream *stream = &worker->stream;
    const struct ms_part *part = worker->part;
    unsigned long step;

    /* The warm-up is a whole pass only for a buffer that a cache may hold. */
    if (!stream->loop->allocates || part->mapping != MS_CACHED || part->warmup != stream->pass ||
        part->size > LARGEST_READ)
        return false;
    for (step = 0; step < stream->pass; step += STEPS_READ_AT_ONCE) {
        ms_stream_read(stream, step, ms_min(stream->pass - step, STEPS_READ_AT_ONCE));
        if (part->held && !exclusive(worker))
            ms_port_hold();
    }
    return true;
}

static void breathe(struct ms_worker *worker)
{
    bool masked = worker->masked;

    let_go(worker);
    ms_port_sleep(PAUSE_MICROSECONDS);
    claim(worker);
    if (masked) {
        read_before_storing(worker);
        mask(worker);
    }
}

static void read_counters(struct ms_worker *worker, u64 *counts)
{
    if (worker->counters && !ms_port_read_counters(worker->counters, counts))
        ms_fail(MS_FAILED, "a counter of CPU %llu stopped: something else is using the PMU",
                worker->part->cpu);
}

static void mark(const struct ms_worker *worker, bool opening)
{
    if (worker->crew->visit.regulated && !exclusive(worker) && worker == worker->crew->workers &&
        observed(worker))
        ms_port_mark(opening);
}

static void open_window(struct ms_worker *worker)
{
    mark(worker, true);
    worker->open = &worker->windows[worker->crew->told.sample];
    /* The slice starts as a copy of the sample so far, so checking the quota reads nothing else. */
    worker->slice = *worker->open;
    worker->slice.stalled += worker->cold_stalls;
    /* What was still in flight belongs to the time before the window. */
    ms_drain();
    read_counters(worker, worker->slice.counts);
    worker->slice.start = worker->now = ms_port_clock();
}

static void note_gap(struct ms_worker *worker, u64 start)
{
    struct ms_outcome *outcome = worker->outcome;

    worker->slice.stalled += worker->now - start;
    if (!worker->crew->visit.hosted)
        return;
    if (outcome->gap_count < MS_MAX_GAPS)
        outcome->gaps[outcome->gap_count++][0] = start;
    outcome->gaps[outcome->gap_count - 1][1] = worker->now;
}

static void close_window(struct ms_worker *worker)
{
    struct ms_window *window = worker->open, *slice = &worker->slice;
    u64 counts[MS_MAX_EVENTS] = {0}, before = worker->now;
    unsigned int i;

    /* Stores may still sit in the write buffer: drain it, or their cost falls outside the window.
     */
    ms_drain();
    worker->now = ms_port_clock();
    read_counters(worker, counts);
    if (!window->slices++)
        window->start = slice->start;
    window->end = worker->now;
    window->elapsed += worker->now - slice->start;
    window->steps = slice->steps;
    window->longest_gap = ms_max(slice->longest_gap, worker->now - before);
    if (worker->now - before > STALL_FACTOR * CHUNK_TIME)
        note_gap(worker, before);
    window->stalled = slice->stalled;
    for (i = 0; i < worker->part->counted.count; i++)
        window->counts[i] += counts[i] - slice->counts[i];
    worker->open = NULL;
    mark(worker, false);
}

static bool paced(const struct ms_worker *worker)
{
    return worker->part->pace && worker->outcome->warmed >= worker->part->warmup;
}

static u64 steps_of_sample(const struct ms_worker *worker)
{
    return worker->crew->visit.passes * worker->stream.pass;
}

static bool times_loads(const struct ms_worker *worker)
{
    return worker->load_times && worker->open == &worker->windows[worker->crew->visit.samples - 1];
}

/* The timings are spread over as many steps as the first sample made, but less than a chunk apart.
 */
static unsigned long time_loads(struct ms_worker *worker)
{
    const struct ms_visit *visit = &worker->crew->visit;
    u64 gap = ms_min(ms_divide(worker->windows[0].steps, visit->timings), worker->chunk / 2);

    return ms_time_loads(&worker->stream, gap, visit->time_every,
                         &worker->load_times[worker->timings++]);
}

/* Runs the loop for one chunk, or not at all if its budget says to wait. */
static unsigned long advance(struct ms_worker *worker)
{
    u64 since_start = (worker->now - worker->outcome->started) << 16;
    unsigned long steps = worker->chunk;

    if (paced(worker) && since_start < worker->release)
        return 0;
    if (paced(worker))
        steps = ms_min(steps, worker->burst);
    if (worker->open && observed(worker) && steps_of_sample(worker))
        steps = ms_min(steps, steps_of_sample(worker) - worker->slice.steps);
    if (!exclusive(worker))
        ms_port_claim(worker->stream.loop->vector);
    steps = times_loads(worker) ? time_loads(worker) : ms_stream_advance(&worker->stream, steps);
    if (!exclusive(worker))
        ms_port_give_back(worker->stream.loop->vector);
    if (paced(worker)) {
        u64 credit = ms_min(since_start, (u64)PACE_CREDIT << 16);

        worker->release = ms_max(worker->release, since_start - credit);
        worker->release += steps * worker->part->pace;
    }
    return steps;
}

/*
 * Keeps a chunk near its target time. A chunk that the buffer's end cut short says nothing of the
 * loop's speed.
 */
static void resize_chunk(struct ms_worker *worker, unsigned long steps, u64 interval)
{
    u64 goal = worker->chunk_time;

    if (interval > 2 * goal && steps && worker->chunk > worker->stream.grain)
        worker->chunk /= 2;
    else if (2 * interval < goal && 2 * steps >= worker->chunk && worker->chunk < LARGEST_CHUNK)
        worker->chunk *= 2;
}

/* A stall also spoils a sample that begins less than a pass later, if the buffer may be cached. */
static void track_cold(struct ms_worker *worker, unsigned long steps, u64 stall)
{
    worker->cold_steps -= ms_min(worker->cold_steps, steps);
    if (stall && observed(worker) && worker->part->warmup == worker->stream.pass) {
        worker->cold_steps = worker->stream.pass;
        worker->cold_stalls += stall;
    }
    if (!worker->cold_steps)
        worker->cold_stalls = 0;
}

static void run_chunk(struct ms_worker *worker)
{
    unsigned long steps = advance(worker);
    u64 before = worker->now, interval, usual = CHUNK_TIME;

    if (!exclusive(worker))
        ms_port_yield();
    worker->now = ms_port_clock();
    interval = worker->now - before;
    /* The smallest chunk of a slow loop may take long without any stall. */
    if (worker->chunk == worker->stream.grain)
        usual = ms_max(usual, worker->last_interval);
    if (steps)
        worker->last_interval = interval;
    if (worker->open) {
        worker->slice.steps += steps;
        worker->slice.longest_gap = ms_max(worker->slice.longest_gap, interval);
        if (interval > STALL_FACTOR * usual)
            note_gap(worker, before);
    } else if (worker->warming && worker->outcome->warmed < worker->part->warmup) {
        worker->outcome->warmed += steps;
    }
    track_cold(worker, steps, interval > STALL_FACTOR * usual ? interval : 0);
    if (!times_loads(worker))
        resize_chunk(worker, steps, interval);
    /* Time spent throttled is part of the sample, and does not count as a stall. */
    if (worker->part->held && !exclusive(worker) && ms_port_hold())
        worker->now = ms_port_clock();
}

static bool sample_is_complete(const struct ms_worker *worker, u64 in_slice)
{
    const struct ms_visit *visit = &worker->crew->visit;

    if (times_loads(worker))
        return worker->timings == visit->timings;
    return visit->passes ? worker->slice.steps >= steps_of_sample(worker)
                         : worker->slice.elapsed + in_slice >= visit->duration;
}

/* Closes an observed window when its sample is complete or its slice is over. */
static void watch_quota(struct ms_worker *worker)
{
    u64 in_slice = worker->now - worker->slice.start;
    bool complete = sample_is_complete(worker, in_slice);

    if (complete || (worker->crew->slice && in_slice > worker->crew->slice)) {
        close_window(worker);
        worker->said.sampled += complete;
    }
}

static void begin(struct ms_worker *worker, u32 order)
{
    worker->order = order;
    worker->ordered_at = worker->now;
    switch (MS_COMMAND(order)) {
    case MS_GATHER:
        if (worker->part->role == MS_PARTNER) {
            worker->stream.buffer = worker->crew->workers[0].stream.buffer;
            worker->stream.turn = 1;
        }
        if (worker->part->borrows && !worker->stream.buffer)
            ms_buffers_borrow(worker->part, &worker->stream, worker->outcome);
        claim(worker);
        break;
    case MS_RUN:
        if (read_before_storing(worker))
            worker->ordered_at = worker->now = ms_port_clock();
        mask(worker);
        if (!worker->outcome->started)
            worker->outcome->started = worker->now;
        break;
    case MS_WARM_OBSERVED:
        /* The stressors' own warm-up may have evicted it. */
        if (!worker->warming && read_before_storing(worker))
            worker->now = ms_port_clock();
        worker->warming = true;
        break;
    case MS_OPEN:
        if (!observed(worker))
            open_window(worker);
        break;
    case MS_TIME:
        if (observed(worker) && worker->said.sampled == worker->crew->told.sample)
            open_window(worker);
        break;
    case MS_CLOSE:
        if (worker->open)
            close_window(worker);
        break;
    case MS_PAUSE:
        let_go(worker);
        ms_port_sleep(PAUSE_MICROSECONDS);
        break;
    default:
        break;
    }
}

static bool carried_out(const struct ms_worker *worker)
{
    bool warm = worker->outcome->warmed >= worker->part->warmup;

    switch (MS_COMMAND(worker->order)) {
    case MS_RUN:
        return worker->now - worker->ordered_at >= SETTLE_TIME;
    case MS_WARM_LOADS:
        return observed(worker) || warm;
    case MS_WARM_OBSERVED:
        return warm;
    case MS_TIME:
        return !observed(worker) || !worker->open;
    default:
        return true;
    }
}

static void follow_orders(struct ms_worker *worker)
{
    struct ms_crew *crew = worker->crew;

    while (ms_acquire(&crew->told.status) == MS_RUNNING) {
        u32 order = ms_acquire(&crew->told.order);

        if (MS_COMMAND(order) == MS_LEAVE)
            return;
        if (order != worker->order)
            begin(worker, order);
        if (worker->masked) {
            run_chunk(worker);
        } else {
            if (!worker->claimed)
                ms_port_sleep(WAIT_MICROSECONDS);
            worker->now = ms_port_clock();
        }
        if (worker->open && observed(worker))
            watch_quota(worker);
        if (worker->said.answered != order && carried_out(worker))
            ms_release(&worker->said.answered, order);
        if (worker == crew->workers && !(worker->open && observed(worker)))
            ms_conduct(crew, worker->now);
        if (crew->slice && worker->claimed && worker->now - worker->masked_at > LONGEST_HOLD)
            breathe(worker);
    }
}

/* The cost of a reading or the clock's tick, whichever is longer; 0 if the clock stands still. */
static u64 clock_cost(void)
{
    u64 smallest = 0, before = ms_port_clock();
    unsigned int readings, steps = 0;

    for (readings = 0; readings < 100000 && steps < 16; readings++) {
        u64 now = ms_port_clock();

        if (now != before && (!steps++ || now - before < smallest))
            smallest = now - before;
        before = now;
    }
    return smallest;
}

static bool prepare(struct ms_worker *worker)
{
    const struct ms_visit *visit = &worker->crew->visit;
    const struct ms_part *part = worker->part;
    const char *failure = NULL;

    worker->outcome->clock_cost = clock_cost();
    /* A clock that counts timer interrupts would stand still with interrupts off. */
    if (!worker->outcome->clock_cost || worker->outcome->clock_cost >= SETTLE_TIME) {
        ms_fail(MS_FAILED, "the clock is too coarse; choose a hardware clocksource");
        return false;
    }
    ms_stream_open(&worker->stream, &ms_plan.loops[part->loop], part->size);
    worker->chunk = worker->stream.grain;
    worker->chunk_time = visit->duration ? ms_min(CHUNK_TIME, visit->duration / 8) : CHUNK_TIME;
    if (part->held)
        worker->chunk_time = HELD_CHUNK_TIME;
    if (part->pace)
        worker->burst =
            worker->chunk * ms_max(1, ms_divide((u64)BURST_TIME << 16, part->pace * worker->chunk));
    worker->warming = !observed(worker);
    if (!ms_buffers_prepare(part, visit->seed + (part->cpu << 32), &worker->stream,
                            worker->outcome))
        return false;
    if (part->counted.count)
        failure = ms_port_open_counters(&part->counted, &worker->counters);
    if (failure)
        ms_fail(MS_FAILED, "CPU %llu cannot count its events: %s", part->cpu, failure);
    return !failure;
}

void ms_work(void *argument)
{
    struct ms_worker *worker = argument;

    if (prepare(worker)) {
        follow_orders(worker);
        ms_drain();
        worker->outcome->stopped = ms_port_clock();
        worker->outcome->wrong = worker->stream.most_wrong;
        let_go(worker);
        /* A bound thread moves only when its CPU goes offline, and it does not move back. */
        if (ms_port_cpu() != worker->part->cpu)
            ms_fail(MS_FAILED, "CPU %llu went offline", worker->part->cpu);
        ms_buffers_scrub(worker->part);
    }
    if (worker->counters)
        ms_port_close_counters(worker->counters);
    ms_release(&worker->said.gone, 1);
    ms_port_announce();
}
