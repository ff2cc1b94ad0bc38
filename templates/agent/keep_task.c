/* A task: its harness releases and times the jobs, and says on a socket how far it is. */
#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "census.h"
#include "clock.h"
#include "keeper.h"
#include "placed.h"

#define LIMIT_PASSED "error memory limit"
#define OWN_ARGUMENTS 8

struct harness {
    int socket;
    /* What it has said: `held` bytes, of which the line last read has `used`. */
    char *text;
    size_t held, used, room;
};

static void start_harness(struct keeper *keeper, struct harness *harness, u64 jobs, u64 warmup,
                          u64 limit)
{
    const struct program *program = keeper->program;
    char numbers[4][24],
        *arguments[OWN_ARGUMENTS + MOST_ARGUMENTS + 1] = {
            program->arguments[0], "--driven", numbers[0],       "--jobs",   numbers[1],
            "--warmup-jobs",       numbers[2], "--memory-limit", numbers[3],
        };
    u64 values[] = {PASSED_AS, jobs, warmup, limit};
    unsigned int i;
    int ends[2];

    prepare(keeper);
    for (i = 0; i < 4; i++)
        snprintf(numbers[i], sizeof(numbers[i]), "%llu", values[i]);
    for (i = 1; i < program->argument_count; i++)
        arguments[OWN_ARGUMENTS + i] = program->arguments[i];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        give_up(keeper, "it cannot be started: %s", strerror(errno));
    begin_placed_run(keeper);
    launch(keeper, arguments, ends[1], NULL);
    close(ends[1]);
    harness->socket = ends[0];
    harness->held = harness->used = 0;
}

static void await_exit(struct keeper *keeper)
{
    u64 until = raw_clock() + keeper->program->timeout;
    enum happening happening;

    while (keeper->child && (happening = watch(keeper, -1, until)) != CHILD_ENDED)
        if (happening == TIME_UP || happening == DISMISSED)
            give_up_on_timeout(keeper);
}

/* The harness's next line, or NULL if the agent wants no more of it. */
static char *hear(struct keeper *keeper, struct harness *harness, u64 until)
{
    char *end;

    if (harness->used)
        memmove(harness->text, harness->text + harness->used, harness->held -= harness->used);
    harness->used = 0;
    while (!harness->held || !(end = memchr(harness->text, '\n', harness->held))) {
        enum happening happening = watch(keeper, harness->socket, until);
        ssize_t got;

        if (happening == DISMISSED)
            return NULL;
        if (happening == TIME_UP)
            give_up_on_timeout(keeper);
        if (harness->held == harness->room &&
            !(harness->text = realloc(harness->text, harness->room = 2 * harness->room + 4096)))
            give_up(keeper, "there is no memory for its results");
        got = recv(harness->socket, harness->text + harness->held, harness->room - harness->held,
                   MSG_DONTWAIT);
        if (got <= 0) {
            await_exit(keeper);
            give_up_on_status(keeper);
        }
        harness->held += got;
    }
    *end = '\0';
    harness->used = end + 1 - harness->text;
    return harness->text;
}

static bool passed_limit(const char *line)
{
    return line && !strncmp(line, LIMIT_PASSED, strlen(LIMIT_PASSED));
}

static char *sound(struct keeper *keeper, char *line)
{
    if (!line)
        give_up(keeper, "it was stopped");
    if (!strncmp(line, "error ", strlen("error ")))
        give_up_in_its_words(keeper, line + strlen("error "));
    return line;
}

static char *hear_in_time(struct keeper *keeper, struct harness *harness)
{
    return hear(keeper, harness, raw_clock() + keeper->program->timeout);
}

static void release_jobs(const struct harness *harness)
{
    send(harness->socket, "g", 1, MSG_NOSIGNAL);
}

/* Whether the set-up and one job succeed within a limit. If they do, it sets the heap's peak. */
static bool suffices(struct keeper *keeper, struct harness *harness, u64 limit, u64 *peak)
{
    unsigned int lines;
    char *line = NULL;

    start_harness(keeper, harness, 1, 0, limit);
    for (lines = 0; lines < 3 && !passed_limit(line = hear_in_time(keeper, harness)); lines++) {
        sound(keeper, line);
        release_jobs(harness);
    }
    if (lines == 3 && (line = strstr(line, "\"peak_heap\":")))
        *peak = strtoull(line + strlen("\"peak_heap\":"), NULL, 10);
    end_all(keeper);
    close(harness->socket);
    return lines == 3;
}

static u64 tolerance(u64 limit)
{
    return ms_max(1024, limit / 512);
}

/* Bisects, trying the unlimited peak and just below it first: most tasks need no further run. */
static u64 smallest_limit(struct keeper *keeper, struct harness *harness)
{
    u64 too_small = 0, enough, trial, peak = 0;

    suffices(keeper, harness, 0, &peak);
    if (!peak)
        return 0;
    for (enough = peak; !suffices(keeper, harness, enough, &peak); enough *= 2)
        too_small = enough;
    for (trial = enough - tolerance(enough); enough - too_small > tolerance(enough);
         trial = too_small + (enough - too_small) / 2)
        *(suffices(keeper, harness, trial, &peak) ? &enough : &too_small) = trial;
    return enough;
}

/* Until the harness notes the length of its first job, or has something to say. */
static void follow_warm_up(struct keeper *keeper, struct harness *harness, struct census *census)
{
    const struct program *program = keeper->program;

    while (watch(keeper, harness->socket, census->next) == TIME_UP && !known_run_time(program)) {
        if (raw_clock() > census->began + program->timeout)
            give_up_on_timeout(keeper);
        take_look(keeper, census);
    }
    census->ended = raw_clock();
}

/* The timeout includes fixed periods. A fitted one is known once the warm-up has ended within it.
 */
static void await_jobs(struct keeper *keeper, struct harness *harness, u64 began)
{
    const struct program *program = keeper->program;
    u64 until = began + program->timeout;

    if (watch(keeper, harness->socket, until) == TIME_UP)
        until += (program->warmup + program->runs) *
                 __atomic_load_n(&program->known->fitted_period, __ATOMIC_RELAXED);
    sound(keeper, hear(keeper, harness, until));
}

static void observe(struct keeper *keeper, struct harness *harness)
{
    const struct program *program = keeper->program;
    struct census census;
    u64 limit;

    await_loads(keeper);
    limit = program->search ? smallest_limit(keeper, harness) : program->limit;
    name_file(keeper, program->progress, "MEMSCOPE_PROGRESS");
    /* Later jobs may need more than the first, and that is no failure of a search. */
    start_harness(keeper, harness, program->runs, program->warmup, program->search ? 0 : limit);
    sound(keeper, hear_in_time(keeper, harness));
    answer(keeper);
    if (watch(keeper, harness->socket, NEVER) != ORDERED)
        give_up(keeper, "it was stopped before its first job");
    begin_census(&census, false);
    release_jobs(harness);
    if (program->warmup)
        follow_warm_up(keeper, harness, &census);
    await_jobs(keeper, harness, census.began);
    fprintf(keeper->report, "{\"jobs\":%s,", sound(keeper, hear_in_time(keeper, harness)));
    report_census(keeper, &census);
    /* A task may check its results as it tears down. */
    await_exit(keeper);
    if (keeper->status)
        give_up_on_status(keeper);
    check_placer(keeper);
    report_placed_run(keeper);
    if (program->search)
        fprintf(keeper->report, "\"working_set\":%llu,", limit);
    answer(keeper);
}

static void load(struct keeper *keeper, struct harness *harness)
{
    u64 started;
    char *line;

    start_harness(keeper, harness, 0, 0, keeper->program->limit);
    sound(keeper, hear_in_time(keeper, harness));
    release_jobs(harness);
    await_readiness(keeper);
    started = raw_clock();
    watch(keeper, harness->socket, started + keeper->program->settle);
    answer(keeper);
    while ((line = hear(keeper, harness, NEVER)))
        sound(keeper, line);
    fprintf(keeper->report, "{\"started\":%llu,\"stopped\":%llu,", started, raw_clock());
    check_placer(keeper);
    check_placed_load(keeper);
    end_load(keeper);
}

/* The keeper is not pinned to the task's CPUs: a real-time job would keep it from its watch. */
static void keep_task(struct keeper *keeper)
{
    struct harness harness = {0};

    (keeper->program->role == MS_OBSERVED ? observe : load)(keeper, &harness);
    report_output(keeper);
    fputc('}', keeper->report);
}

const struct kind task_kind = {.name = "task", .keep = keep_task, .harnessed = true};
