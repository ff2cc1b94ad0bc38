/*
 * What fell in each job. The kernel counts all this anyway; it is read after a job's end, and the
 * difference from the last reading is the job's. docs/lateness.md gives the reasoning.
 */
#include "harness.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* In ns. A reading takes some microseconds, so none is made this close to the next release. */
#define ROOM 50000
#define ROOM_UNDER_A_QUOTA 200000
/* The two CPU clocks are read one after the other, so a smaller difference is no thread's work. */
#define LEAST_WORK 10000
#define SMALL_PART 20
/* Back to back, the CPU clocks are read after a job of this length, and otherwise this often. */
#define LONG_JOB (MS_SECOND / 100)
#define LONGEST_UNREAD (MS_SECOND / 10)
#define TRIAL_PAGES 256
#define TRIALS 5

struct ms_table ms_causes;

static const struct ms_causes nothing_known = {
    MS_UNKNOWN, MS_UNKNOWN, MS_UNKNOWN, MS_UNKNOWN, MS_UNKNOWN,
    MS_UNKNOWN, MS_UNKNOWN, MS_UNKNOWN, MS_UNKNOWN, MS_UNKNOWN,
};

/* All in ns, but the faults. */
struct times {
    int64_t at, queued, throttled, own, siblings, siblings_faults;
};

static int statistics = -1;
static int64_t room;
static bool has_one_cpu;
static struct rusage last_usage;
static struct times last_times;
/* Whether each was read after the previous job. */
static bool usage_is_fresh, times_are_fresh;

void ms_causes_open(void)
{
    cpu_set_t cpus;

    has_one_cpu = !sched_getaffinity(0, sizeof(cpus), &cpus) && CPU_COUNT(&cpus) == 1;
    ms_causes.row_size = sizeof(struct ms_causes);
    ms_table_reserve(&ms_causes, ms_settings.jobs ? ms_settings.jobs : 1);
    statistics = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
    room = ms_quotas_open() ? ROOM_UNDER_A_QUOTA : ROOM;
    if (ms_settings.traces_interrupts)
        ms_interrupts_open();
}

static int64_t faults_in(const struct rusage *usage)
{
    return (int64_t)usage->ru_minflt + usage->ru_majflt;
}

static int64_t within(int64_t value, int64_t most)
{
    return value < 0 ? 0 : value < most ? value : most;
}

/* How long this thread has been runnable and not running. */
static int64_t time_queued(void)
{
    char text[96], *rest;
    int64_t queued;

    ms_read_text(statistics, text, sizeof(text));
    strtoll(text, &rest, 10);
    queued = strtoll(rest, &rest, 10);
    /* A kernel that has the file but keeps no statistics says that the thread never ran. */
    return atoll(rest) ? queued : MS_UNKNOWN;
}

/* Reading a CPU clock lets the scheduler end the thread's turn, so those come last. */
static struct times read_times(const struct rusage *usage)
{
    struct times now = last_times;
    struct rusage of_all;

    now.queued = time_queued();
    now.throttled = ms_quotas_throttled();
    now.own = ms_read_clock(CLOCK_THREAD_CPUTIME_ID);
    now.siblings = ms_read_clock(CLOCK_PROCESS_CPUTIME_ID) - now.own;
    if (now.siblings - last_times.siblings > LEAST_WORK && !getrusage(RUSAGE_SELF, &of_all))
        now.siblings_faults = faults_in(&of_all) - faults_in(usage);
    now.at = ms_now();
    return now;
}

void ms_causes_begin(void)
{
    if (!ms_causes.rows)
        return;
    getrusage(RUSAGE_THREAD, &last_usage);
    last_times = read_times(&last_usage);
    usage_is_fresh = times_are_fresh = true;
}

/* Whether a reading at this time is over before the first release after the job's end. */
static bool has_room(const struct ms_job *job, uint64_t time)
{
    uint64_t period = ms_settings.period;

    return !period || time + room <= job->end + period - (job->end - job->release) % period;
}

static void note_counts(struct ms_causes *causes, const struct rusage *usage)
{
    /* The sleep until its release is no part of a job. */
    int64_t sleeps = usage->ru_nvcsw - last_usage.ru_nvcsw - (ms_settings.period ? 1 : 0);

    causes->faults = faults_in(usage) - faults_in(&last_usage);
    causes->major_faults = usage->ru_majflt - last_usage.ru_majflt;
    causes->sleeps = sleeps < 0 ? 0 : sleeps;
    causes->preemptions = usage->ru_nivcsw - last_usage.ru_nivcsw;
}

static void note_times(struct ms_job *job, struct ms_causes *causes, const struct times *now)
{
    int64_t response = job->end - job->release, elapsed = job->end - job->start;
    int64_t queued = now->queued - last_times.queued, own = now->own - last_times.own;
    int64_t siblings = now->siblings - last_times.siblings;
    int64_t siblings_faults = now->siblings_faults - last_times.siblings_faults;
    int64_t span = ms_settings.period ? elapsed : (int64_t)job->end - last_times.at;
    bool alone = siblings <= LEAST_WORK;

    /* Without a reading after the job before, the wait may be that job's. */
    if (!usage_is_fresh)
        return;
    /* Over several jobs, it is not known in which of them the other threads had theirs. */
    if (siblings_faults)
        causes->faults = times_are_fresh ? causes->faults + siblings_faults : MS_UNKNOWN;
    if (now->throttled != MS_UNKNOWN)
        causes->over_quota = within(now->throttled - last_times.throttled, response);
    if (now->queued == MS_UNKNOWN)
        return;
    job->waited = within(queued - (alone ? 0 : siblings), response);
    /*
     * Its other threads may have run on other CPUs, and then they took nothing from this one. An
     * interrupt between the two clocks' readings looks like their work, but is small beside a wait.
     */
    if (has_one_cpu || queued <= LEAST_WORK || alone || siblings <= queued / SMALL_PART)
        causes->queued = job->waited;
    /* A wait before the job's start takes nothing from its sleep. */
    if (causes->sleeps)
        queued = within(queued - (int64_t)(job->start - job->release), queued);
    /* Over several jobs, what was stolen from the others is small only beside a sleep. */
    if (alone && (times_are_fresh || causes->sleeps))
        causes->absent = within(span - own - queued, elapsed);
}

/*
 * Reading the CPU clocks between short jobs would move their preemptions into the gaps, where no
 * job's time shows them.
 */
static bool needs_times(const struct ms_job *job, const struct rusage *usage)
{
    return ms_settings.period || usage->ru_nvcsw != last_usage.ru_nvcsw ||
           usage->ru_nivcsw != last_usage.ru_nivcsw || job->end - job->start >= LONG_JOB ||
           job->end - last_times.at >= LONGEST_UNREAD;
}

/* A job that never left its CPU did not wait for it either. */
static void note_no_wait(struct ms_causes *causes)
{
    causes->queued = causes->over_quota = 0;
    times_are_fresh = false;
}

void ms_causes_note(struct ms_job *job)
{
    struct ms_causes *causes;
    struct rusage usage;
    struct times now;

    job->waited = 0;
    if (!ms_causes.rows)
        return;
    causes = ms_table_row(&ms_causes, ms_jobs.count);
    *causes = nothing_known;
    if (!has_room(job, job->end) || getrusage(RUSAGE_THREAD, &usage)) {
        usage_is_fresh = times_are_fresh = false;
        return;
    }
    if (usage_is_fresh)
        note_counts(causes, &usage);
    if (!needs_times(job, &usage)) {
        note_no_wait(causes);
        last_usage = usage;
        ms_interrupts_note(job, causes);
        return;
    }
    now = read_times(&usage);
    note_times(job, causes, &now);
    last_usage = usage;
    last_times = now;
    usage_is_fresh = times_are_fresh = true;
    ms_interrupts_note(job, causes);
    /* The reading itself lost the CPU, which is not to be charged to the next job. */
    if (now.at - (int64_t)job->end > room && has_room(job, now.at))
        ms_causes_begin();
}

void ms_causes_resume(const struct ms_job *job)
{
    struct rusage usage;

    if (!ms_causes.rows)
        return;
    if (!has_room(job, ms_now()) || getrusage(RUSAGE_THREAD, &usage)) {
        usage_is_fresh = times_are_fresh = false;
    } else if (needs_times(job, &usage)) {
        ms_causes_begin();
    } else {
        last_usage = usage;
        times_are_fresh = false;
    }
}

/* The ns for each fault in mapping, touching and unmapping some pages. */
static int64_t time_faults(void)
{
    size_t page = getpagesize(), length = TRIAL_PAGES * page;
    struct rusage before, after;
    volatile char *pages;
    int64_t start, time, faults;

    getrusage(RUSAGE_THREAD, &before);
    start = ms_read_clock(CLOCK_THREAD_CPUTIME_ID);
    pages = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return MS_UNKNOWN;
    for (size_t offset = 0; offset < length; offset += page)
        pages[offset] = 1;
    munmap((char *)pages, length);
    time = ms_read_clock(CLOCK_THREAD_CPUTIME_ID) - start;
    getrusage(RUSAGE_THREAD, &after);
    faults = faults_in(&after) - faults_in(&before);
    return faults ? time / faults : MS_UNKNOWN;
}

static int by_size(const void *one, const void *other)
{
    return (*(const int64_t *)one > *(const int64_t *)other) -
           (*(const int64_t *)one < *(const int64_t *)other);
}

int64_t ms_fault_cost(void)
{
    int64_t costs[TRIALS];

    for (int i = 0; i < TRIALS; i++)
        costs[i] = time_faults();
    qsort(costs, TRIALS, sizeof(*costs), by_size);
    return costs[TRIALS / 2];
}
