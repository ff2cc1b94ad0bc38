/* Releases and runs the jobs. Release k is the first plus k periods, so no error adds up. */
#include "harness.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#define LEAD (MS_SECOND / 1000)
#define SHORTEST_FITTED_PERIOD (MS_SECOND / 1000)
/* benchmark_log_data may overrun a release by chance: this often, or after one job in this many. */
#define CHANCE_OVERRUNS 2
#define JOBS_PER_CHANCE_OVERRUN 10

struct ms_table ms_jobs;

static volatile sig_atomic_t stopping;
static struct timespec alarm_time;
/* When the last job had ended, and the task had also given its own measurements. */
static uint64_t idle_since;

static void on_stop(int number)
{
    (void)number;
    stopping = 1;
    /* This makes a sleep that is about to begin return at once. */
    alarm_time.tv_sec = 0;
}

static void catch_stops(void)
{
    /* The second signal ends a job that hangs. */
    struct sigaction action = {.sa_handler = on_stop, .sa_flags = SA_RESTART | SA_RESETHAND};
    sigset_t stops;

    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    sigemptyset(&stops);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGINT);
    sigprocmask(SIG_UNBLOCK, &stops, NULL);
}

void ms_jobs_prepare(void)
{
    ms_jobs.row_size = sizeof(struct ms_job) + ms_settings.event_count * sizeof(uint64_t);
    ms_table_reserve(&ms_jobs, ms_settings.jobs ? ms_settings.jobs : 1);
}

static bool sleep_until(uint64_t release)
{
    alarm_time = ms_timespec(release);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    while (!stopping && clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &alarm_time, NULL) == EINTR)
        ;
    return !stopping;
}

static bool wait_for(uint64_t release)
{
    return ms_settings.period ? sleep_until(release) : !stopping;
}

static void run(struct ms_job *job, uint64_t index, bool profiled)
{
    unsigned int events = ms_settings.event_count;
    uint64_t before[MS_MOST_EVENTS], start;

    if (events)
        ms_counters_read(before);
    start = ms_now();
    if (profiled)
        ms_profile_begin(index, start, before);
    benchmark_execution(ms_settings.argument_count, (void **)ms_settings.arguments);
    ms_workers_await();
    if (profiled)
        ms_profile_stop();
    job->end = ms_now();
    job->start = start;
    if (events)
        ms_counters_read(job->counts);
    if (profiled)
        ms_profile_end(job->end, job->counts);
    for (unsigned int i = 0; i < events; i++)
        job->counts[i] -= before[i];
}

static void note(struct ms_job *job, uint64_t release)
{
    job->release = ms_settings.period ? release : job->start;
    ms_causes_note(job);
    ms_progress_note(job);
    idle_since = job->end;
    if (!ms_extras.count)
        return;
    ms_extras_note();
    ms_causes_resume(job);
    idle_since = ms_now();
}

/* SCHED_DEADLINE has just begun a period of its own, and has no new budget until that ends. */
static uint64_t first_release(void)
{
    if (ms_settings.policy == SCHED_DEADLINE)
        return ms_now() + ms_settings.reservation.period;
    return ms_now() + (ms_settings.period < LEAD ? ms_settings.period : LEAD);
}

/* Returns the first release that finds the task idle. */
static uint64_t warm_up(uint64_t release, uint64_t *ran)
{
    struct ms_job *job = ms_table_row(&ms_jobs, 0);
    uint64_t period = ms_settings.period;

    for (; *ran < ms_settings.warmup_jobs && wait_for(release); ++*ran) {
        run(job, 0, false);
        note(job, release);
        if (period)
            release += ((idle_since - release) / period + 1) * period;
    }
    return release;
}

/* Half as long again as the warm-up's last job with its measurements. Returns the next release. */
static uint64_t fit_period(void)
{
    const struct ms_job *job = ms_table_row(&ms_jobs, 0);
    uint64_t length = idle_since - job->start, period = length * 3 / 2;

    ms_settings.period = period > SHORTEST_FITTED_PERIOD ? period : SHORTEST_FITTED_PERIOD;
    ms_progress_note_fitted_period();
    return ms_now() + ms_settings.period - length;
}

/* Everything up to the first job that is reported. Returns that one's release. */
static uint64_t begin(uint64_t *ran)
{
    uint64_t release = ms_settings.group ? ms_group_wait() : 0;

    catch_stops();
    if (release && !ms_settings.period)
        sleep_until(release);
    ms_causes_begin();
    release = warm_up(release ? release : first_release(), ran);
    return ms_settings.fits_period ? fit_period() : release;
}

/*
 * The time from a job's end to `idle_since` is not the task's own. A release in it would start late
 * or count as a miss, so it is left out. Returns by how much that puts off the next release.
 */
static uint64_t left_out(uint64_t release)
{
    uint64_t period = ms_settings.period;
    bool is_load = ms_settings.driven && !ms_settings.jobs;

    if (!period || is_load || release >= idle_since)
        return 0;
    return ((idle_since - release) / period + 1) * period;
}

static void judge_overruns(uint64_t overruns, uint64_t ran)
{
    if (ms_settings.driven && overruns > CHANCE_OVERRUNS &&
        overruns * JOBS_PER_CHANCE_OVERRUN > ran)
        ms_fail(1,
                "benchmark_log_data ran past the next release after %" PRIu64 " of %" PRIu64
                " jobs. Make it shorter, or the period longer.",
                overruns, ran);
    if (overruns)
        ms_note("%s ran past the next release after %" PRIu64 " of %" PRIu64
                " jobs. Those releases are left out; a longer period avoids that.",
                ms_extras.count ? "benchmark_log_data" : "writing the CSV", overruns, ran);
}

uint64_t ms_jobs_run(void)
{
    uint64_t ran = 0, overruns = 0, busy_until = 0, release = begin(&ran);
    uint64_t period = ms_settings.period, wanted = ms_settings.jobs;

    for (uint64_t index = 0; !wanted || ms_jobs.count < wanted; index++, release += period) {
        struct ms_job *job = ms_table_row(&ms_jobs, ms_jobs.count);

        if (period && release < busy_until) {
            /* A campaign's samples are the releases. RT-Bench's -t counts the jobs. */
            if (!ms_settings.driven)
                continue;
            memset(job, 0, ms_jobs.row_size);
            job->release = release;
        } else {
            uint64_t delay = left_out(release);

            overruns += delay > 0;
            release += delay;
            if (!wait_for(release))
                break;
            run(job, ms_settings.driven ? ms_jobs.count : index, ms_settings.profile_interval);
            note(job, release);
            busy_until = job->end;
            ran++;
        }
        if (wanted || !ms_settings.driven)
            ms_jobs.count++;
        if (!wanted && !ms_settings.driven) {
            ms_csv_drain();
            idle_since = ms_now();
        }
    }
    if (ms_settings.driven && ms_jobs.count < wanted)
        ms_fail(1, "the task was stopped after %zu of %" PRIu64 " jobs. Give it more time.",
                ms_jobs.count, wanted);
    judge_overruns(overruns, ran);
    return ran;
}
