/*
 * Commands, tasks and devices. Each has a keeper for the length of a visit: a process that starts
 * it, times it, adopts whatever it leaves behind, and ends all of that, even when the agent has
 * been killed.
 */
#ifndef MS_PROGRAM_H
#define MS_PROGRAM_H

#include <sys/types.h>

#include "visit.h"

#define MOST_ARGUMENTS 256

struct keeper;

/* A kind of activity. Its file keep_NAME.c defines `NAME_kind`, and the build lists it in `kinds`.
 */
struct kind {
    const char *name;
    /* Runs in the keeper's process, for the whole visit. */
    void (*keep)(struct keeper *keeper);
    bool harnessed;       /* the harness runs it, and times its jobs */
    bool warms_up_itself; /* an observed one needs no order for that */
};
extern const struct kind *const kinds[]; /* ends with NULL */

/* Of an observed program while it runs, in ns; 0 is unknown. A harness writes it too. */
struct progress {
    u64 run_time; /* the mean length of its runs or jobs so far */
    u64 fitted_period;
};

struct program {
    /* Asked for. Times are ns. */
    const struct kind *kind;
    u64 role; /* MS_OBSERVED or MS_LOAD */
    u64 runs; /* or jobs, after `warmup` that are not reported; a load goes on until stopped */
    u64 warmup;
    u64 timeout, settle;
    u64 limit;       /* of a task's heap, in bytes; 0 is none */
    u64 search;      /* find the smallest limit with which a job succeeds */
    u64 fits_period; /* its periods are unknown beforehand, and `timeout` lacks them */
    u64 kills;       /* its line ends processes itself, so SIGKILL is no failure */
    struct ms_event_set counted;
    const char *cpus;          /* numbers with commas between them */
    const char *heap;          /* MEMSCOPE_HEAP; NULL leaves a command its own allocator */
    const char *ready;         /* what a load prints once it works; or NULL */
    const char *ready_command; /* a line for the shell that succeeds from then on; or NULL */
    const char *prepare;       /* a line for the shell, before each start; or NULL */
    bool is_shared;            /* it is observed, and another program has the same CPUs */
    u64 leads; /* others may need it, so it starts before them, and is stopped after them */
    /*
     * Lists of NAME=VALUE, each with a NUL after it, or NULL. The first is added to the agent's
     * environment, and the second replaces it.
     */
    const char *variables, *environment;
    /* "survey", or a plan for the placer; and the names of its objects, one on each line. */
    const char *placement, *planned;
    const char *directory; /* where it runs; NULL is files/, beside the agent */
    char *arguments[MOST_ARGUMENTS + 1];
    unsigned int argument_count;
    u64 account;   /* one more than the index of the regulator's account that follows it; or 0 */
    u64 partition; /* likewise, of its resctrl partition */

    /* In a guest: the request for the agent inside, and what to boot. */
    const char *guest_request, *guest_kernel, *guest_initramfs, *guest_append;
    u64 guest_memory;

    /*
     * The keeper sends a byte on the line when it is ready. An observed one then answers each byte
     * with some work and a byte: first its warm-up (a task: its set-up; a device has none), and
     * then a sample (a task: all its jobs). A command with `prepare` takes an order for that before
     * each sample's. When the line closes it ends, and its report holds JSON
     * if its status is 0, or else a sentence.
     */
    pid_t keeper; /* 0 unless it has been started */
    int line, report;
    /* A file in memory, and what it holds. */
    int progress;
    struct progress *known;
    char *result; /* the report, once the keeper has ended */
};

/* Whatever goes wrong with a program, stop_program() tells. */
void start_program(struct program *program);
void order_sample(const struct program *program);

u64 known_run_time(const struct program *program);
unsigned int count_cpus(const struct program *program);

enum answer {
    NO_ANSWER_YET,
    ANSWERED,
    KEEPER_GONE,
};
enum answer hear_program(const struct program *program, unsigned int milliseconds);

/* False if it failed. Either way it sets `result`, which the caller frees. */
bool stop_program(struct program *program);

#endif
