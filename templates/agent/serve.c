/* Takes every activity of a visit through the same steps: start, ready, sample, stop, collect. */
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "budgets.h"
#include "controls.h"
#include "driver.h"
#include "keeper.h"
#include "open_files.h"
#include "partitions.h"
#include "plan.h"
#include "reply.h"
#include "runner.h"
#include "sensors.h"
#include "serve.h"

static bool attended(const struct request *request)
{
    return runner_attends(request->visit.hosted ? known_run_time(request->programs) : 0);
}

/* False if it failed, or if the runner went away first. */
static bool answers(const struct request *request, const struct program *program)
{
    enum answer heard = NO_ANSWER_YET;

    while (heard == NO_ANSWER_YET && attended(request))
        heard = hear_program(program, tend_sensors());
    return heard == ANSWERED;
}

static enum ms_status await_loops(const struct request *request)
{
    enum ms_status status;

    while ((status = driver_wait(tend_sensors())) == MS_RUNNING && attended(request))
        continue;
    return status;
}

/* One after another, since each may need those before it. */
static bool start_leaders(const struct request *request)
{
    unsigned int i;

    for (i = 0; i < request->program_count; i++) {
        if (!request->programs[i].leads)
            continue;
        start_program(&request->programs[i]);
        if (!answers(request, &request->programs[i]))
            return false;
    }
    return true;
}

static bool start_programs(const struct request *request)
{
    unsigned int i;

    /* A heap may need the room of buffers that are no longer wanted. */
    if (request->program_count && request->visit.fresh)
        driver_release();
    if (!start_leaders(request))
        return false;
    for (i = 0; i < request->program_count; i++)
        if (!request->programs[i].leads)
            start_program(&request->programs[i]);
    for (i = 0; i < request->program_count; i++)
        if (!request->programs[i].leads && !answers(request, &request->programs[i]))
            return false;
    if (!request->visit.hosted || request->programs->kind->warms_up_itself)
        return true;
    /* Every load has settled, so the observed program may warm up. */
    order_sample(request->programs);
    return answers(request, request->programs);
}

/* An observed command's `prepare` gets a window of its own, so that no sample's covers it. */
static u64 windows_per_sample(const struct request *request)
{
    const struct program *observed = request->programs;

    return request->visit.hosted && observed->prepare && !observed->kind->harnessed ? 2 : 1;
}

/* Each sample lies within the windows of all loops. */
static bool sample_program(const struct request *request)
{
    u64 each = windows_per_sample(request), window;
    bool loops = request->visit.parts;

    for (window = 0; window < request->visit.samples * each; window++) {
        bool is_sample = window % each == each - 1;

        if (loops && await_loops(request) != MS_AWAITING)
            return false;
        if (is_sample) {
            read_monitors(true);
            mark_sample(true);
        }
        order_sample(request->programs);
        if (!answers(request, request->programs))
            return false;
        if (is_sample) {
            mark_sample(false);
            read_monitors(false);
        }
        if (loops)
            driver_end_sample();
    }
    return true;
}

static void keep_windows_of_samples(const struct request *request, struct ms_window *windows)
{
    u64 each = windows_per_sample(request), i;

    for (i = 0; i < request->visit.parts * request->visit.samples; i++)
        windows[i] = windows[i * each + each - 1];
}

static enum ms_status run_loops(const struct request *request, const struct ms_results *results,
                                char *error, bool *interrupted)
{
    struct ms_visit visit = request->visit;
    enum ms_status status;

    if (!visit.parts)
        return sample_program(request) ? MS_DONE : MS_FAILED;
    visit.samples *= windows_per_sample(request);
    driver_start(&visit, request->parts, results);
    if (!visit.hosted || sample_program(request))
        await_loops(request);
    /* If the loops still run, it is not they that failed. */
    *interrupted = driver_wait(0) == MS_RUNNING || driver_wait(0) == MS_AWAITING;
    status = driver_finish(error);
    keep_windows_of_samples(request, results->windows);
    return status;
}

/*
 * The first leader that failed, since the others' failures may follow from that; else the first
 * that failed by itself, and not since it was stopped; failing that, any.
 */
static const struct program *stop_programs(const struct request *request)
{
    const struct program *failed = NULL, *stopped = NULL;
    unsigned int i;

    for (i = 0; i < request->program_count; i++) {
        struct program *program = &request->programs[i];
        bool gone;

        if (program->leads || !program->keeper)
            continue;
        gone = hear_program(program, 0) == KEEPER_GONE;
        if (stop_program(program))
            continue;
        stopped = stopped ? stopped : program;
        failed = failed || !gone ? failed : program;
    }
    while (i--)
        if (request->programs[i].leads && request->programs[i].keeper &&
            !stop_program(&request->programs[i]))
            failed = &request->programs[i];
    return failed ? failed : stopped;
}

/* These two return NULL, or why the activities were not isolated as asked. */
static const char *isolate(const struct request *request)
{
    const char *fault = make_partitions();

    if (!fault && (fault = start_regulator(request->visit.samples)))
        end_partitions();
    return fault;
}

static const char *end_isolation(void)
{
    const char *unregulated = stop_regulator(), *unpartitioned = end_partitions();

    return unregulated ? unregulated : unpartitioned;
}

/* False if it is worth another try without the buffers that were kept. */
static bool attempt(const struct request *request, const struct ms_results *results)
{
    char error[MS_ERROR_BYTES] = "the visit was stopped";
    bool interrupted = true, settled = true;
    enum ms_status status = MS_FAILED;
    const struct program *failed;
    const char *unisolated = isolate(request);
    pid_t survivor;
    unsigned int i;

    if (unisolated) {
        reply_error("%s", unisolated);
        return true;
    }
    begin_readings(request->sense);
    if (start_programs(request))
        status = run_loops(request, results, error, &interrupted);
    if (status == MS_DONE)
        monitor_loops(request);
    unisolated = end_isolation();
    failed = stop_programs(request);
    /* What the program of a killed keeper has started would run on beside all later visits. */
    survivor = end_children();
    if (survivor)
        reply_error("process %d, which a program started, is another user's and cannot be killed, "
                    "as happens under sudo. End it yourself. Then leave sudo out of the line, and "
                    "measure as root",
                    (int)survivor);
    else if (failed && (interrupted || status == MS_DONE))
        reply_error("the %s on CPU %s failed: %s", failed->kind->name, failed->cpus,
                    failed->result);
    else if (status == MS_DONE && unisolated)
        reply_error("%s", unisolated);
    else if (status == MS_DONE)
        reply_visit(request, results);
    else if (status == MS_NO_MEMORY && !request->visit.fresh)
        settled = false;
    else
        reply_error("%s", error);
    for (i = 0; i < request->program_count; i++) {
        free(request->programs[i].result);
        request->programs[i].result = NULL;
    }
    return settled;
}

static void run_visit(struct request *request)
{
    const struct ms_visit *visit = &request->visit;
    u64 windows = visit->parts * visit->samples * windows_per_sample(request);
    struct ms_results results = {
        .outcomes = calloc(visit->parts + 1, sizeof(*results.outcomes)),
        .windows = calloc(windows + 1, sizeof(*results.windows)),
        .load_times = calloc(visit->timings + 1, sizeof(*results.load_times)),
    };

    if (!results.outcomes || !results.windows || !results.load_times) {
        reply_error("there is no memory for the results");
    } else if (!attempt(request, &results)) {
        request->visit.fresh = 1;
        run_visit(request);
    }
    free(results.outcomes);
    free(results.windows);
    free(results.load_times);
}

/* Where it is allowed. Loops and programs inherit it; a real-time class would be throttled. */
static void raise_priority(void)
{
    FILE *group;

    if (setpriority(PRIO_PROCESS, 0, -20))
        return;
    /* With autogroups, Linux shares a CPU among sessions, and each has a nice value of its own. */
    group = setsid() < 0 ? NULL : fopen("/proc/self/autogroup", "we");
    if (group) {
        fputs("-20", group);
        fclose(group);
    }
}

int serve(void)
{
    struct request request = {
        .parts = calloc(ms_plan.cpu_limit, sizeof(*request.parts)),
        .programs = calloc(MOST_PROGRAMS, sizeof(*request.programs)),
    };
    const char *fault = request.parts && request.programs ? driver_open() : "there is no memory";
    char *line;

    if (fault) {
        reply_error("%s", fault);
        return EXIT_FAILURE;
    }
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    raise_priority();
    reply("ready");
    while ((line = next_line())) {
        if (!*line || *line == '#')
            continue;
        if (!strncmp(line, "sensors", strlen("sensors"))) {
            if (choose_sensors(line + strlen("sensors")))
                reply_readings();
            else
                reply_error("the sensors cannot be read: " MS_TOO_MANY_FILES);
            continue;
        }
        if (!strncmp(line, "controls", strlen("controls"))) {
            serve_controls(line + strlen("controls"));
            continue;
        }
        fault = parse_request(line, &request);
        if (fault)
            reply_error("%s", fault);
        else
            run_visit(&request);
    }
    return EXIT_SUCCESS;
}
