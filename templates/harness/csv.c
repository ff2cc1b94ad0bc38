/* The results of a task that runs alone, in RT-Bench's columns. */
#include "harness.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <strings.h>

#include "logging.h"

static FILE *timing, *profile;
static struct ms_scale ticks;
static bool headed;

static FILE *create(const char *ending, char *buffer)
{
    const char *name = ms_settings.output ? ms_settings.output : "timing";
    size_t length = strlen(name);
    bool has_ending = length >= 4 && !strcasecmp(name + length - 4, ".csv");
    char path[PATH_MAX + 32];
    FILE *file;

    snprintf(path, sizeof(path), "%.*s%s%s", (int)(has_ending ? length - 4 : length), name, ending,
             has_ending ? name + length - 4 : ".csv");
    if (!(file = fopen(path, "we")))
        ms_fail(MS_BAD_USAGE, "%.400s cannot be written: %s. Give -o another path.", path,
                strerror(errno));
    setvbuf(file, buffer, _IOFBF, BUFSIZ);
    return file;
}

static void put_event_headings(FILE *file)
{
    for (unsigned int i = 0; i < ms_settings.event_count; i++)
        fprintf(file, ",event_%" PRIu32 ":%#" PRIx64, ms_settings.events[i].type,
                ms_settings.events[i].config);
}

void ms_csv_open(void)
{
    static char buffers[2][BUFSIZ];

    ticks = ms_tick_scale();
    if (ms_settings.output || benchmark_verbosity == LOG_LEVEL_FILE)
        timing = create("", buffers[0]);
    else if (benchmark_verbosity > LOG_LEVEL_FILE)
        timing = stdout;
    if (!ms_settings.profile_interval)
        return;
    profile = create("-profile", buffers[1]);
    fputs("job,since_start(ns)", profile);
    if (ms_counts_rt_bench_events)
        fputs(
            ",l1_references,l1_misses,l2_references,l2_misses,instructions_retired,cpu_clock_count",
            profile);
    else
        put_event_headings(profile);
    fputc('\n', profile);
}

static void put_headings(void)
{
    static const char *const units[] = {"clock_cycles", "seconds"};
    static const char *const times[] = {"period_start", "period_end", "job_end", "job_deadline",
                                        "job_elapsed"};

    for (int i = 0; i < 10; i++)
        fprintf(timing, "%s(%s),", times[i % 5], units[i / 5]);
    fputs("deadline_status(1=met),job_utilization,job_density", timing);
    if (ms_counts_rt_bench_events) {
        for (int level = 1; level <= 2; level++)
            fprintf(timing, ",job_l%d_references,job_l%d_misses,job_l%d_miss_ratio(%%%%)", level,
                    level, level);
        fputs(",instructions_retired,cpu_clock_count", timing);
    } else {
        put_event_headings(timing);
    }
    if (ms_extras.count)
        fprintf(timing, ",%s", ms_extras.headings);
    fputc('\n', timing);
    headed = true;
}

/* In whole numbers, so that no locale that the task sets can turn the point into a comma. */
static void put_ratio(uint64_t part, uint64_t whole)
{
    uint64_t millionths = whole ? 1e6 * part / whole + 0.5 : 0;

    fprintf(timing, ",%" PRIu64 ".%06" PRIu64, millionths / 1000000, millionths % 1000000);
}

static void put_counts(const uint64_t *counts)
{
    for (unsigned int i = 0; i < ms_settings.event_count; i++) {
        fprintf(timing, ",%" PRIu64, counts[i]);
        if (ms_counts_rt_bench_events && (i == 1 || i == 3))
            put_ratio(counts[i], counts[i - 1]);
    }
}

/*
 * When jobs run back to back, a job's end is also the end of its period, and its deadline if none
 * was given.
 */
static void put_times(const struct ms_job *job)
{
    uint64_t elapsed = job->end ? job->end - job->release : 0;
    uint64_t period = ms_settings.period ? ms_settings.period : elapsed;
    uint64_t deadline = ms_settings.deadline ? ms_settings.deadline : period;
    uint64_t times[] = {job->release, job->release + period, job->end, job->release + deadline,
                        elapsed};

    for (int i = 0; i < 5; i++) {
        if (ticks.rate)
            fprintf(timing, "%" PRIu64,
                    i < 4 ? ms_convert(&ticks, times[i]) : (uint64_t)(elapsed * ticks.rate));
        fputc(',', timing);
    }
    for (int i = 0; i < 5; i++)
        fprintf(timing, "%" PRIu64 ".%09" PRIu64 ",", times[i] / MS_SECOND, times[i] % MS_SECOND);
    fputc(job->end && elapsed <= deadline ? '1' : '0', timing);
    put_ratio(elapsed, period);
    put_ratio(elapsed, deadline);
}

static void put_skip(uint64_t release)
{
    static const uint64_t no_counts[MS_MOST_EVENTS];

    put_times(&(struct ms_job){.release = release});
    put_counts(no_counts);
    for (int i = 0; i < ms_extras.count; i++)
        fputs(",0", timing);
    fputc('\n', timing);
}

/* The job's row, and one for each release that came while it ran. */
static void put_job(size_t index)
{
    const struct ms_job *job = ms_table_row(&ms_jobs, index);
    uint64_t period = ms_settings.period;

    put_times(job);
    put_counts(job->counts);
    for (int i = 0; i < ms_extras.count; i++) {
        const char *value = ms_extra_text(index, i);

        fprintf(timing, ",%s", value ? value : "");
    }
    fputc('\n', timing);
    for (uint64_t release = job->release + period; period && release < job->end; release += period)
        put_skip(release);
}

static void put_sample(const struct ms_sample *sample)
{
    fprintf(profile, "%" PRIu64 ",%" PRIu64, sample->job, sample->at);
    for (unsigned int i = 0; i < ms_settings.event_count; i++)
        fprintf(profile, ",%" PRIu64, sample->counts[i]);
    fputc('\n', profile);
}

void ms_csv_drain(void)
{
    if (timing && !headed)
        put_headings();
    for (size_t i = 0; timing && i < ms_jobs.count; i++)
        put_job(i);
    for (size_t i = 0; i < ms_samples.count; i++)
        put_sample(ms_table_row(&ms_samples, i));
    ms_jobs.count = ms_samples.count = 0;
}

static void finish(FILE *file)
{
    if (file && (fflush(file) || ferror(file)))
        ms_fail(1, "the CSV cannot be written: %s. Give -o a path with room.", strerror(errno));
}

void ms_csv_close(void)
{
    ms_csv_drain();
    finish(timing);
    finish(profile);
}
