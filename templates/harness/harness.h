/*
 * What the harness's files share; tasks do not include it. The harness never calls malloc while
 * the heap counts, so that the count is the task's alone.
 */
#ifndef MS_HARNESS_H
#define MS_HARNESS_H

#include "periodic_benchmark.h"

#include <stdbool.h>
#include <stdio.h>
#include <time.h>

#include "../heap/heap.h"

#define MS_MOST_EVENTS 8
#define MS_SECOND UINT64_C(1000000000)
#define MS_BAD_USAGE 2
#define MS_LONGEST_GROUP 100
#define MS_LONGEST_HEADING 200

#ifndef SCHED_DEADLINE
#define SCHED_DEADLINE 6
#endif

/* settings.c. Times are in nanoseconds. */
struct ms_event {
    uint32_t type;
    uint64_t config;
};

struct ms_settings {
    bool driven, wakeup, traces_interrupts, fits_period;
    uint64_t period, deadline, jobs, warmup_jobs, memory_limit, profile_interval;
    int policy; /* -1: as inherited */
    uint64_t priority;
    struct {
        uint64_t runtime, deadline, period;
    } reservation;
    unsigned int event_count;
    struct ms_event events[MS_MOST_EVENTS];
    cpu_set_t cpus;
    const char *heap, *output, *group;
    int argument_count;
    char **arguments;
};

extern struct ms_settings ms_settings;

void ms_read_settings(int count, char **words);

/* agent.c: the socket to the agent, and failures, which go there too. */
void ms_agent_connect(int descriptor);
void ms_agent_send(const char *text, size_t length);
void ms_agent_wait(void);
void ms_watch_task(void);
void ms_task_ended(void);
void ms_note(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void ms_fail(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* schedule.c */
void ms_schedule_before_init(void);
void ms_schedule_after_init(void);
void ms_schedule_after_jobs(void);

/* memory.c */
struct ms_table {
    char *rows;
    size_t row_size, count, capacity;
};

void ms_table_reserve(struct ms_table *table, uint64_t capacity);
void ms_lock_before_init(void);
void ms_lock_after_init(void);

static inline void *ms_table_row(const struct ms_table *table, size_t index)
{
    return table->rows + index * table->row_size;
}

/* clocks.c: jobs are timed on CLOCK_MONOTONIC, as timers are, and converted afterwards. */
struct ms_scale {
    uint64_t from, to;
    double rate;
};

void ms_clocks_start(void);
struct ms_scale ms_raw_scale(void);
struct ms_scale ms_tick_scale(void); /* its rate is 0 where a program can read no cycle counter */
uint64_t ms_convert(const struct ms_scale *scale, uint64_t time);

static inline uint64_t ms_read_clock(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * MS_SECOND + now.tv_nsec;
}

static inline uint64_t ms_now(void)
{
    return ms_read_clock(CLOCK_MONOTONIC);
}

static inline struct timespec ms_timespec(uint64_t time)
{
    return (struct timespec){.tv_sec = time / MS_SECOND, .tv_nsec = time % MS_SECOND};
}

/* counters.c */
extern bool ms_counts_rt_bench_events;

void ms_counters_open(void);
void ms_counters_read(uint64_t *counts);

/* profile.c: counts since the job's start. A job's last sample is its end. */
struct ms_sample {
    uint64_t job, at, counts[];
};

extern struct ms_table ms_samples;

void ms_profile_open(void);
void ms_profile_begin(uint64_t job, uint64_t start, const uint64_t *counts);
void ms_profile_stop(void);
void ms_profile_end(uint64_t end, const uint64_t *counts);

/* jobs.c: a record for each job. Where a skipped release has one, that holds only its time. */
struct ms_job {
    uint64_t release, start, end;
    uint64_t waited; /* for a CPU that other work had */
    uint64_t counts[];
};

extern struct ms_table ms_jobs;

void ms_jobs_prepare(void);
uint64_t ms_jobs_run(void); /* returns how many jobs ran */

/* extras.c: a row of values beside each record of ms_jobs. */
struct ms_extras {
    int count;
    const char *headings; /* with commas between them */
    struct ms_table values;
};

extern struct ms_extras ms_extras;

void ms_extras_open(void);
void ms_extras_note(void);                         /* into the row at ms_jobs.count */
const char *ms_extra_text(size_t job, int column); /* NULL for what is no number */

/* workers.c */
void ms_workers_await(void);
void ms_workers_check(void);
void ms_workers_end(void);

/* group.c */
void ms_group_join(void);
uint64_t ms_group_wait(void); /* returns the time of the first release */

/* progress.c: what the agent learns of a job once that has ended. */
bool ms_progress_open(void); /* returns whether the task is observed */
void ms_progress_note(const struct ms_job *job);
void ms_progress_note_fitted_period(void);

/* causes.c: a record for each release of an observed task. Each member may be MS_UNKNOWN. */
#define MS_UNKNOWN INT64_C(-1)

struct ms_causes {
    int64_t faults, major_faults, sleeps, preemptions;
    int64_t queued;     /* runnable, and kept from its CPU */
    int64_t absent;     /* after its start, neither running nor runnable */
    int64_t over_quota; /* how long its cgroups were throttled */
    int64_t interrupts, interrupt_time;
    int64_t timer_delay; /* from its release to the first interrupt */
};

extern struct ms_table ms_causes;

void ms_causes_open(void);
void ms_causes_begin(void);
void ms_causes_note(struct ms_job *job); /* into the record at ms_jobs.count */
/* What the thread has done since that job's note is charged to no job. */
void ms_causes_resume(const struct ms_job *job);
int64_t ms_fault_cost(void);

/* interrupts.c */
void ms_interrupts_open(void);
void ms_interrupts_note(const struct ms_job *job, struct ms_causes *causes);

/* accounting.c */
struct ms_accounting {
    bool counts_interrupt_time, counts_stolen_time;
    int64_t runtime, period; /* what the task's policy may use; 0 without a limit */
};

bool ms_read_text(int file, char *text, size_t room);
bool ms_read_file(int folder, const char *name, char *text, size_t room);
bool ms_quotas_open(void); /* returns whether there is any */
int64_t ms_quotas_throttled(void);
struct ms_accounting ms_read_accounting(void);

/* csv.c, json.c */
void ms_csv_open(void);
void ms_csv_drain(void);
void ms_csv_close(void);
void ms_json_send(size_t peak_heap);

#endif
