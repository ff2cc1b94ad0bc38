/* The ioctls of /dev/memscope-regulator, shared by the module and the agent. */
#ifndef MS_REGULATION_H
#define MS_REGULATION_H

#include <linux/ioctl.h>

#include "visit.h"

#define MS_REGULATOR_DEVICE "memscope-regulator"
/* In place of an account's CPU: it follows the process that claims it, and all that it starts. */
#define MS_FOLLOWS 0xffffffffULL
/* In place of a weight: that of the priority of the task that runs. */
#define MS_BY_PRIORITY 0xffffffffULL
/* As in the scheduler, whose weights grow by a quarter with each step of priority. */
#define MS_WEIGHT_AT_NICE_0 1024

enum ms_best_effort {
    MS_NO_BEST_EFFORT,
    MS_SPARE,        /* once the guarantees are met, nothing is throttled until the period ends */
    MS_PROPORTIONAL, /* once they are met, each account gets its budget again */
};

enum ms_traffic {
    MS_READS,
    MS_WRITES,
    MS_KINDS_OF_TRAFFIC,
};

/* Of one account. Rates are bytes a second, and 0 is no limit. */
struct ms_budget {
    u64 rate, write_rate;
    u64 weight; /* if not 0, its part in the phase's `divided` takes the place of `rate` */
};

/* The settings from one sample on. */
struct ms_phase {
    u64 first_sample, reclaim, best_effort;
    u64 divided; /* a rate; 0 unless some weight is MS_BY_PRIORITY */
    struct ms_budget budgets[];
};

/* One account in one sample. Amounts are bytes, and times are ns. */
struct ms_usage {
    u64 span;
    u64 rate; /* its budget when the sample ended */
    u64 used, reclaimed, best_effort, forgiven;
    u64 held, overflows;
    u64 write_rate, written; /* under a limit of their own */
};

struct ms_regulation {
    u64 period;
    u64 traffic;       /* a bit for each ms_traffic that counts */
    u64 write_budgets; /* writes are also counted apart */
    u64 account_count, phase_count, samples;
    /* Addresses in the agent: a CPU for each account; the phases; each sample's ms_usages. */
    u64 cpus, phases, usages;
    char error[MS_ERROR_BYTES];
};

/* The regulator runs until this file is closed. */
#define MS_REGULATE _IOWR('M', 16, struct ms_regulation)
/* Takes 1 before a sample, and 0 after it. */
#define MS_MARK _IO('M', 17)
#define MS_COLLECT _IOWR('M', 18, struct ms_regulation)
/* Takes an account's index, and makes it follow the calling process. */
#define MS_CLAIM _IO('M', 19)
/*
 * Sets the caller's own rate, within the phase's; 0 withdraws the request. The argument is
 * overwritten with the rate in effect.
 */
#define MS_ASK _IOWR('M', 20, u64)

#endif
