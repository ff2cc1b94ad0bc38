/*
 * A request is one line of words:
 *
 *     visit NAME=VALUE...  [part NAME=VALUE...]...  [program NAME=VALUE...]...  [regulator ...]
 *
 * The names are the members of `struct ms_visit` (and `sense`), `struct ms_part` and `struct
 * program`; one that is left out is 0. `events` is the index of one of the plan's event sets,
 * `kind` is a name, and each `argument` adds one to a program's. In a text, %XX stands for a byte.
 * budgets.h has the regulator's part, and partitions.h that of resctrl, which comes last.
 */
#ifndef MS_REQUEST_H
#define MS_REQUEST_H

#include "program.h"

/* Programs that may share the observed CPU. */
#define MOST_SHARERS 8
#define MOST_PROGRAMS (ms_plan.cpu_limit + MOST_SHARERS)

struct request {
    struct ms_visit visit;
    struct ms_part *parts;    /* room for one on each CPU */
    struct program *programs; /* room for MOST_PROGRAMS; an observed one comes first */
    unsigned int program_count;
    u64 sense; /* ns between two readings of the sensors; interrupts then stay on */
};

/* NULL, or what is wrong. The request's texts stay in `line`. */
const char *parse_request(char *line, struct request *request);

#endif
