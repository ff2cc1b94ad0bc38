/* A command: one run for each sample, or as a load, again and again. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "census.h"
#include "clock.h"
#include "cpu_time.h"
#include "events.h"
#include "keeper.h"
#include "placed.h"

#define EMPTY_RUNS 3
/* A run whose CPUs did something else for less than this, in ns, is never flagged. */
#define NEGLIGIBLE 500000

static char preload[PATH_MAX];
static int heap_report = -1;

static void prepare_heap(struct keeper *keeper)
{
    heap_report = share_file(keeper, "MEMSCOPE_HEAP_REPORT");
    if (!realpath("../heap.so", preload))
        give_up(keeper, "heap.so cannot be preloaded; is it beside the agent?");
}

static void start_shell(struct keeper *keeper, char *const *arguments)
{
    forget_hidden_failures(keeper);
    if (heap_report >= 0 && ftruncate(heap_report, 0))
        give_up(keeper, "the heap's report cannot be emptied");
    launch(keeper, arguments, -1, heap_report >= 0 ? preload : begin_placed_run(keeper));
}

static void start_run(struct keeper *keeper)
{
    start_shell(keeper, keeper->program->arguments);
}

/* The largest peak of any of its processes. One of them may have failed unseen by the shell. */
static u64 check_heap(struct keeper *keeper)
{
    char *text = read_whole(heap_report), *line, *rest = text;
    bool active = false;
    u64 most = 0, peak;

    while ((line = strsep(&rest, "\n"))) {
        active |= !strncmp(line, "active ", strlen("active "));
        if (!strncmp(line, "exhausted ", strlen("exhausted ")))
            give_up_in_its_words(keeper, line + strlen("exhausted "));
        if (sscanf(line, "peak %llu", &peak) == 1)
            most = ms_max(most, peak);
    }
    free(text);
    if (!active)
        give_up(keeper,
                "its heap is not in the pool: it is static, or its C library refuses heap.so");
    return most;
}

/* A failure is never a sample. */
static u64 check_run(struct keeper *keeper)
{
    u64 peak = heap_report >= 0 ? check_heap(keeper) : 0;

    check_placer(keeper);
    check_hidden_failures(keeper);
    if (keeper->status)
        give_up_on_status(keeper);
    return peak;
}

/* As watch(), with the looks of a census, if there is one. */
static enum happening watch_closely(struct keeper *keeper, struct census *census, u64 until)
{
    while (census && census->next < until) {
        enum happening happening = watch(keeper, -1, census->next);

        if (happening != TIME_UP)
            return happening;
        take_look(keeper, census);
        if (*census->heapless)
            give_up(
                keeper,
                "the heap of \"%s\", which it starts, is not in the pool: that program is static, "
                "or has lost LD_PRELOAD",
                census->heapless);
    }
    return watch(keeper, -1, until);
}

/* When the run ended. */
static u64 await_end(struct keeper *keeper, struct census *census, u64 start)
{
    u64 until = start + keeper->program->timeout;

    for (;;) {
        switch (watch_closely(keeper, census, until)) {
        case ALL_ENDED:
            return raw_clock();
        case CHILD_ENDED:
            until = raw_clock() + LINGER;
            break;
        case TIME_UP:
            check_hidden_failures(keeper);
            if (keeper->child)
                give_up_on_timeout(keeper);
            check_run(keeper);
            give_up(keeper, "it ended and left processes running, which were killed; "
                            "make it stay in the foreground");
        default:
            give_up(keeper, "it was stopped");
        }
    }
}

/* The shortest of a few runs of a line that does nothing. */
static u64 shell_cost(struct keeper *keeper)
{
    char *const empty[] = {"/bin/sh", "-c", ":", NULL};
    u64 shortest = NEVER;
    unsigned int run;

    for (run = 0; run < EMPTY_RUNS; run++) {
        u64 start = raw_clock(), length;

        start_shell(keeper, empty);
        while (watch(keeper, -1, NEVER) == CHILD_ENDED)
            continue;
        length = raw_clock() - start;
        if (keeper->child)
            give_up(keeper, "it was stopped");
        shortest = ms_min(shortest, length);
    }
    return shortest;
}

/* False if the CPU time of its runs will not be known. */
static bool warm_up(struct keeper *keeper)
{
    struct census census = {0};
    u64 run;

    for (run = 0; run < keeper->program->warmup; run++) {
        prepare(keeper);
        begin_census(&census, heap_report >= 0);
        start_run(keeper);
        census.ended = await_end(keeper, &census, census.began);
        check_run(keeper);
        note_run_time(keeper, census.ended - census.began);
    }
    report_census(keeper, &census);
    return !census.hides_cpu_time;
}

/* True if the program's CPUs spent some of the run on something else, or on nothing. */
static bool sample(struct keeper *keeper)
{
    const struct ms_event_set *set = &keeper->program->counted;
    /* The keeper's own copy never counts. Those of its children do, from their exec, and add up. */
    struct perf_event_attr inherited = {.inherit = 1, .enable_on_exec = 1};
    struct events events;
    const char *failure = open_events(set, inherited, &events);
    u64 start, end, peak, count, idle, cpu_time, shared;
    struct usage before, after;
    unsigned int i;

    if (failure)
        give_up(keeper, "its events cannot be counted: %s", failure);
    /* Freeing the last run's output takes time, which is not this run's. */
    if (ftruncate(keeper->output, 0))
        give_up(keeper, "its output cannot be cleared: %s", strerror(errno));
    shared = keeper->program->is_shared ? sharers_time() : 0;
    idle = idle_time(keeper->program);
    before = read_usage();
    start = raw_clock();
    start_run(keeper);
    end = await_end(keeper, NULL, start);
    after = read_usage();
    /* The kernel's count of time waiting for I/O may go back. */
    idle = ms_max(idle_time(keeper->program), idle) - idle;
    cpu_time = after.cpu_time - before.cpu_time;
    peak = check_run(keeper);
    note_run_time(keeper, end - start);
    fprintf(keeper->report, "{\"start\":%llu,\"end\":%llu,\"peak_heap\":%llu,", start, end, peak);
    if (keeper->program->is_shared)
        fprintf(keeper->report, "\"shared\":%lld,", (long long)(sharers_time() - shared));
    fprintf(keeper->report, "\"cpu_time\":%llu,\"idle\":%llu,\"sleeps\":%llu,\"counts\":[",
            cpu_time, idle, after.sleeps - before.sleeps);
    for (i = 0; i < set->count; i++) {
        if (!read_event(&events, i, &count))
            give_up(keeper, "a counter stopped: something else is using the PMU");
        fprintf(keeper->report, "%s%llu", i ? "," : "", count);
    }
    close_events(&events);
    fputs("],", keeper->report);
    report_placed_run(keeper);
    report_output(keeper);
    fputc('}', keeper->report);
    return (end - start) * count_cpus(keeper->program) > cpu_time + idle + NEGLIGIBLE;
}

static void observe(struct keeper *keeper)
{
    bool lost_time = false, judged;
    u64 run;

    await_loads(keeper);
    fprintf(keeper->report, "{\"shell_cost\":%llu,", shell_cost(keeper));
    judged = warm_up(keeper);
    fputs("\"runs\":[", keeper->report);
    answer(keeper);
    for (run = 0; await_order(keeper); run++) {
        if (keeper->program->prepare) {
            prepare(keeper);
            answer(keeper);
            if (!await_order(keeper))
                break;
        }
        fputs(run ? "," : "", keeper->report);
        lost_time |= sample(keeper);
        answer(keeper);
    }
    fprintf(keeper->report, "],\"tick\":%llu,\"crowded\":%s}",
            judged ? idle_tick(keeper->program) : 0,
            lost_time && is_crowded(keeper->program) ? "true" : "false");
}

/* Between its runs a load is absent while it prepares, and the report's gaps say when. */
static bool restart(struct keeper *keeper, bool first)
{
    u64 began = raw_clock();
    bool prepared = try_to_prepare(keeper);

    if (keeper->program->prepare)
        fprintf(keeper->report, "%s[%llu,%llu]", first ? "" : ",", began, raw_clock());
    if (prepared)
        start_run(keeper);
    return prepared;
}

static void load(struct keeper *keeper)
{
    u64 started, settled, restarts = 0;
    struct census census, *looking = heap_report >= 0 ? &census : NULL;
    enum happening happening;

    prepare(keeper);
    start_run(keeper);
    await_readiness(keeper);
    started = raw_clock();
    settled = started + keeper->program->settle;
    begin_census(&census, true);
    if (looking)
        settled = ms_max(settled, census.next + 1);
    fputs("{\"gaps\":[", keeper->report);
    while ((happening = watch_closely(keeper, looking, settled)) != DISMISSED) {
        /* What the shell left behind may go on for ever. */
        if (!keeper->child && keeper->status)
            check_run(keeper);
        if (happening == ALL_ENDED) {
            check_run(keeper);
            check_placed_run(keeper);
            if (keeper->program->ready || keeper->program->ready_command)
                give_up(keeper, "it ended; a command with `ready` has to go on until it is killed");
            /* A run that always ends before the first look would hide the dismissal. */
            if (is_dismissed(keeper) || !restart(keeper, !restarts))
                break;
            restarts++;
        }
        if (raw_clock() >= settled) {
            answer(keeper);
            settled = NEVER;
            looking = NULL;
        }
    }
    fprintf(keeper->report, "],\"started\":%llu,\"stopped\":%llu,\"restarts\":%llu,", started,
            raw_clock(), restarts);
    if (heap_report >= 0 && !restarts)
        check_heap(keeper);
    check_placer(keeper);
    if (!restarts)
        check_placed_load(keeper);
    end_load(keeper);
    report_output(keeper);
    fputc('}', keeper->report);
}

static void keep_command(struct keeper *keeper)
{
    /* On the command's CPUs it sees the end at once, and takes no time from a stressor. */
    pin_to_program(keeper);
    expect_hidden_failures(keeper);
    if (keeper->program->heap)
        prepare_heap(keeper);
    (keeper->program->role == MS_OBSERVED ? observe : load)(keeper);
}

const struct kind command_kind = {.name = "command", .keep = keep_command};
