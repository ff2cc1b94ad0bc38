/* What the regulator's files share. docs/regulation.md says how it works. */
#ifndef MS_REGULATOR_H
#define MS_REGULATOR_H

#include <linux/mutex.h>
#include <linux/perf_event.h>
#include <linux/spinlock.h>

#include "compat.h"
#include "kernel_port.h"
#include "policy.h"

#define MS_SHORTEST_PERIOD (100 * NSEC_PER_USEC)
#define MS_LONGEST_PERIOD (100 * NSEC_PER_MSEC)
/* No memory is this fast, and the accounts' sums stay far from overflowing. */
#define MS_HIGHEST_RATE (1ULL << 44)
#define MS_MOST_EXEMPT 8

/* regulator_tables.c, which the compiler writes. */

struct ms_traffic_event {
    u64 type, config;
    u64 bytes; /* of each event; 0 where there is none */
};

struct ms_regulator_plan {
    const struct ms_traffic_event (*events)[MS_KINDS_OF_TRAFFIC]; /* by CPU */
    const char *names[MS_KINDS_OF_TRAFFIC];                       /* NULL where there is none */
    u64 least_rate, least_budget; /* for a second, and for a period */
    u64 least_detour;             /* bytes from an overflow until a task is throttled */
};

extern const struct ms_regulator_plan ms_regulator_plan;

/* meter.c: one CPU's counters. They are used on that CPU only. */

struct ms_meter {
    unsigned int count;
    struct {
        struct perf_event *event;
        enum ms_traffic kind;
        u64 bytes, counted;
    } counters[MS_KINDS_OF_TRAFFIC];
};

/* NULL, or the reason for the failure. */
const char *ms_meter_open(struct ms_meter *meter, unsigned int cpu, u64 traffic,
                          perf_overflow_handler_t overflow);
void ms_meter_close(struct ms_meter *meter);
/* The rest need interrupts off. Each stop is followed by a start. */
bool ms_meter_works(const struct ms_meter *meter);
/* Gives the bytes since the last stop, of each kind that it counts. */
void ms_meter_stop(struct ms_meter *meter, u64 moved[MS_KINDS_OF_TRAFFIC]);
/* Overflows once that many bytes of either kind have been moved. */
void ms_meter_start(struct ms_meter *meter, const u64 until[MS_KINDS_OF_TRAFFIC]);

/* regulator.c */

/*
 * The kernel's state for the policy's account with the same index. A CPU's account has the CPU's
 * number as its index, and programs' accounts come after those.
 */
struct ms_holder {
    bool open;
    struct pid *process; /* the process that the account follows */
    u64 ceiling, wish;   /* rates: the host's, and the holder's own */
    u64 write_rate;
    u64 weight;             /* the ceiling is derived from it */
    u64 share, write_share; /* limits.c derives the two rates from these */
    int nice;               /* of the task that was last seen to run for it */
    unsigned int parked;
    u64 held, held_since, overflows;
};

struct ms_regulator {
    /* Taken inside the scheduler, so nothing under it may wake a task or print. */
    raw_spinlock_t lock;
    struct ms_policy policy;
    /* With `write_budgets`, each account has a second one here. These lend and borrow nothing. */
    struct ms_policy writes;
    struct ms_holder *holders;
    unsigned int followed; /* no holder from here on follows a process */
    bool running, write_budgets;
    u64 period, origin, traffic;
    u64 divided; /* the rate that the weights divide, if some follow priorities; else 0 */
    /*
     * The process that runs a campaign, and its ancestors, which carry its connection to the
     * runner.
     */
    struct pid *exempt[MS_MOST_EXEMPT];
    const char *fault; /* why some CPU is not regulated */
    unsigned int faulty_cpu;
};

extern struct ms_regulator ms_regulator;
/* Held by whoever calls the next functions, all of which may sleep. */
extern struct mutex ms_regulator_mutex;

/* Both return NULL, or the reason for the failure. Starting empties every account. */
const char *ms_regulator_start(u64 period, u64 traffic, bool write_budgets);
const char *ms_objection_to_rate(u64 rate, u64 period);
void ms_regulator_stop(void);
void ms_regulator_set_policy(bool reclaim, enum ms_best_effort best_effort);
void ms_open_account(unsigned int index, struct pid *process);
void ms_close_account(unsigned int index);
void ms_set_rates(unsigned int index, u64 ceiling, u64 wish);
void ms_set_write_rate(unsigned int index, u64 rate);
/* From now on the holders' weights divide this rate, whenever a priority changes. 0 ends that. */
void ms_divide_by_priority(u64 rate);
/* Totals since it was opened, with the time as `span`. */
struct ms_usage ms_usage_of(unsigned int index);

/* These two are called under the lock. */
void ms_note_priority(unsigned int index, struct task_struct *task);
/* As ms_policy_allowance(). */
u64 ms_write_allowance(unsigned int index);

/* percpu.c */

/* NULL, or the reason for the failure. A single CPU's failure goes into `fault`. */
const char *ms_start_cpus(void);
void ms_stop_cpus(void);
/* Makes every CPU charge what it has counted. It needs interrupts on. */
void ms_settle_all(void);

/* The index of the account that follows this task, or -1. */
int ms_follower_of(struct task_struct *task);

/* Under the lock, for parking.c: the account that this CPU charges, or -1. */
int ms_running_account(void);
void ms_advance(void);
/* Called when the current task starts or stops being parked. */
void ms_settle_current(void);

/* parking.c: a task over its budget sleeps on its way out of the kernel, and others go on. */

/* Under the lock, on the CPU where the task runs. */
void ms_order_parking(struct task_struct *task);
bool ms_anyone_parked(void);
bool ms_is_parked(struct task_struct *task);
/* Without the lock. */
void ms_park(void);
/* For a throttle thread: spins for as long as a task of this account would be parked. */
void ms_spin_for(unsigned int account);
void ms_release_parked(void);
/* Once the regulator has stopped: returns when no task is parked, or about to be. */
void ms_end_parking(void);

/* throttle_thread.c: a thread on each CPU, for tasks that stay in the kernel. */

struct ms_throttle_thread {
    struct task_struct *task;
    unsigned int cpu, requested;
};

bool ms_start_throttle_thread(struct ms_throttle_thread *thread, unsigned int cpu);
void ms_stop_throttle_thread(struct ms_throttle_thread *thread);
/* Without the lock. */
void ms_wake_throttle_thread(struct ms_throttle_thread *thread);

/* regulator_device.c, and limits.c of the general module */
int ms_controls_open(void);
void ms_controls_close(void);

#endif
