/* Inside a keeper: what all kinds of activity have in common. */
#ifndef MS_KEEPER_H
#define MS_KEEPER_H

#include "program.h"

#define NEVER (~0ULL)
/* A shell's status is this plus the signal that ended its program. */
#define SHELL_SIGNAL 128
/* A run lasts until its last process has ended, which may be this long after its first, in ns. */
#define LINGER 1000000000ULL

struct keeper {
    const struct program *program;
    FILE *report;
    int signals, output;
    pid_t child;       /* 0 once it has ended */
    pid_t first;       /* the same, and it stays */
    int status;        /* how it ended */
    int orphan_status; /* how the first to fail of the processes that it left behind ended */
    const char *phase; /* begins the sentence of a failure; or NULL */
};

__attribute__((noreturn)) void keep(const struct program *program);
/* Only a build with guests has these. The second returns unless this process is inside one. */
__attribute__((weak)) void keep_guest(struct keeper *keeper);
__attribute__((weak)) void act_as_guest(int count, char **arguments);

/* Starts the program on its CPUs, with an empty output. A `passed` of -1 is no descriptor. */
#define PASSED_AS 3
void launch(struct keeper *keeper, char *const *arguments, int passed, const char *preload);
void pin_to_program(const struct keeper *keeper);

enum happening {
    READABLE,
    CHILD_ENDED,
    ALL_ENDED, /* the child, and all that it started */
    ORDERED,
    DISMISSED,
    TIME_UP,
};
/* Waits for the first of those. `other` is a descriptor to watch, or -1. */
enum happening watch(struct keeper *keeper, int other, u64 until);
void answer(const struct keeper *keeper);
bool is_dismissed(const struct keeper *keeper);
/* With nothing running: false if the agent has no further sample to ask for. */
bool await_order(const struct keeper *keeper);

/* An observed program is ready, and waits until the loads have settled. */
void await_loads(struct keeper *keeper);
void note_run_time(const struct keeper *keeper, u64 length);

/* A file in memory, whose path programs find in this variable. */
int share_file(struct keeper *keeper, const char *variable);
void name_file(struct keeper *keeper, int file, const char *variable);

/* Runs the program's `prepare`, if it has one. */
void prepare(struct keeper *keeper);
/* The same, and false if the keeper was dismissed meanwhile, which is then no failure. */
bool try_to_prepare(struct keeper *keeper);
/* Returns once a load that has been launched is up; at once if it has no `ready`. */
void await_readiness(struct keeper *keeper);

/* hidden_failures.c */
void expect_hidden_failures(struct keeper *keeper);
void note_orphan(struct keeper *keeper, int status);
void check_hidden_failures(struct keeper *keeper);
void forget_hidden_failures(struct keeper *keeper);

/* processes.c */
struct process_state {
    char name[32], letter;
    pid_t parent;
    bool ignores_children;
    u64 childrens_ticks; /* the CPU time of those that it has waited for */
};
bool read_state(pid_t process, pid_t thread, struct process_state *state);
/* A keeper adopts orphans, so it is an ancestor of all its program's processes. */
bool descends_from(pid_t process, pid_t ancestor);
/*
 * For a subreaper, which adopts the children of those that it kills, and kills them in turn.
 * Returns 0, or one that runs on since it is another user's.
 */
pid_t end_children(void);
void end_all(struct keeper *keeper);
/* Of a load: ends it, and reports the CPU time of its whole life, and a comma. */
void end_load(struct keeper *keeper);

/* Between two runs: the CPU time so far of the other programs that may use this keeper's CPUs. */
u64 sharers_time(void);

bool has_printed(const struct keeper *keeper, const char *text);
void report_output(const struct keeper *keeper);

/* These end everything, and make the sentence the report, with the last of the output. */
__attribute__((noreturn, format(printf, 2, 3))) void give_up(struct keeper *keeper,
                                                             const char *format, ...);
/* For a sentence of the harness or the heap, which they also print. */
__attribute__((noreturn)) void give_up_in_its_words(struct keeper *keeper, const char *sentence);
__attribute__((noreturn)) void give_up_on_status(struct keeper *keeper);
__attribute__((noreturn)) void give_up_on_timeout(struct keeper *keeper);
__attribute__((noreturn)) void give_up_on(struct keeper *keeper, const char *who, int status);

/* A file from its start, with a NUL after it; NULL on failure. The caller frees it. */
char *read_whole(int file);

#endif
