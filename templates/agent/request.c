#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "budgets.h"
#include "partitions.h"
#include "plan.h"
#include "request.h"

struct member {
    const char *name;
    size_t offset;
};

#define OF_VISIT(name) {#name, offsetof(struct request, visit.name)}
#define OF_PART(name) {#name, offsetof(struct ms_part, name)}
#define OF_PROGRAM(name) {#name, offsetof(struct program, name)}

static const struct member visit_members[] = {
    OF_VISIT(samples),
    OF_VISIT(duration),
    OF_VISIT(passes),
    OF_VISIT(seed),
    OF_VISIT(fresh),
    OF_VISIT(timings),
    OF_VISIT(time_every),
    {"sense", offsetof(struct request, sense)},
    {NULL, 0},
};

static const struct member part_members[] = {
    OF_PART(cpu),     OF_PART(role),    OF_PART(loop),    OF_PART(pool),
    OF_PART(to_pool), OF_PART(size),    OF_PART(mapping), OF_PART(pages),
    OF_PART(window),  OF_PART(warmup),  OF_PART(pace),    OF_PART(held),
    OF_PART(offset),  OF_PART(borrows), OF_PART(lender),  {NULL, 0},
};

static const struct member program_members[] = {
    OF_PROGRAM(role),         OF_PROGRAM(runs),
    OF_PROGRAM(warmup),       OF_PROGRAM(timeout),
    OF_PROGRAM(settle),       OF_PROGRAM(limit),
    OF_PROGRAM(search),       OF_PROGRAM(fits_period),
    OF_PROGRAM(account),      OF_PROGRAM(partition),
    OF_PROGRAM(guest_memory), OF_PROGRAM(kills),
    OF_PROGRAM(leads),        {NULL, 0},
};

static const struct member program_texts[] = {
    OF_PROGRAM(cpus),
    OF_PROGRAM(heap),
    OF_PROGRAM(ready),
    OF_PROGRAM(ready_command),
    OF_PROGRAM(prepare),
    OF_PROGRAM(guest_request),
    OF_PROGRAM(guest_kernel),
    OF_PROGRAM(guest_initramfs),
    OF_PROGRAM(guest_append),
    OF_PROGRAM(variables),
    OF_PROGRAM(environment),
    OF_PROGRAM(directory),
    OF_PROGRAM(placement),
    OF_PROGRAM(planned),
    {NULL, 0},
};

/* What the next words set. */
struct section {
    const struct member *members;
    void *structure;
    struct ms_event_set *counted;
    struct program *program;
};

static const char *set_number(const struct section *section, const char *name, const char *digits)
{
    const struct member *member = section->members;
    char *end;
    u64 value;

    errno = 0;
    value = strtoull(digits, &end, 10);
    if (!isdigit((unsigned char)*digits) || *end || errno)
        return "the request has a bad number";
    if (section->counted && !strcmp(name, "events")) {
        if (value >= ms_plan.event_set_count)
            return "the request names an event set that this build does not have";
        *section->counted = ms_plan.event_sets[value];
        return NULL;
    }
    while (member->name && strcmp(member->name, name))
        member++;
    if (!member->name)
        return "the request has an unknown name";
    memcpy((char *)section->structure + member->offset, &value, sizeof(value));
    return NULL;
}

static char *unescaped(char *text)
{
    char *from = text, *to = text;

    for (; *from; to++) {
        if (*from == '%' && isxdigit((unsigned char)from[1]) && isxdigit((unsigned char)from[2])) {
            *to = strtol((char[]){from[1], from[2], '\0'}, NULL, 16);
            from += 3;
        } else {
            *to = *from++;
        }
    }
    *to = '\0';
    return text;
}

static const char *set_kind(struct program *program, const char *name)
{
    const struct kind *const *kind = kinds;

    while (*kind && strcmp((*kind)->name, name))
        kind++;
    program->kind = *kind;
    return *kind ? NULL : "the request names a kind of activity that this build does not have";
}

static const char *set(const struct section *section, char *name)
{
    struct program *program = section->program;
    const struct member *text = program_texts;
    char *value = strchr(name, '=');

    if (!value)
        return "the request has a word that is not name=value";
    *value++ = '\0';
    if (program && !strcmp(name, "kind"))
        return set_kind(program, value);
    while (text->name && strcmp(text->name, name))
        text++;
    if (program && text->name)
        *(const char **)((char *)program + text->offset) = unescaped(value);
    else if (program && !strcmp(name, "argument") && program->argument_count < MOST_ARGUMENTS)
        program->arguments[program->argument_count++] = unescaped(value);
    else
        return set_number(section, name, value);
    return NULL;
}

static const char *begin(struct section *section, const char *word, struct request *request)
{
    bool is_part = !strcmp(word, "part");

    if (is_part ? request->visit.parts == ms_plan.cpu_limit
                : request->program_count == MOST_PROGRAMS)
        return "the request has more parts or programs than the CPUs can take";
    if (is_part) {
        struct ms_part *part = memset(&request->parts[request->visit.parts++], 0, sizeof(*part));

        *section = (struct section){part_members, part, &part->counted, NULL};
    } else {
        struct program *program = &request->programs[request->program_count++];

        memset(program, 0, sizeof(*program));
        *section = (struct section){program_members, program, &program->counted, program};
    }
    return NULL;
}

static const char *complete(struct request *request)
{
    struct ms_visit *visit = &request->visit;
    unsigned int i;

    for (i = 0; i < request->program_count; i++) {
        const struct program *program = &request->programs[i];

        if (!program->kind || !program->cpus || !program->argument_count ||
            (i && program->role == MS_OBSERVED))
            return "a program needs a kind, cpus and an argument; only the first can be observed";
        if (i && !strcmp(program->cpus, request->programs[0].cpus))
            request->programs[0].is_shared = true;
    }
    visit->regulated = has_budgets();
    visit->interrupts = request->program_count > 0 || visit->regulated || request->sense;
    visit->hosted = request->program_count && request->programs[0].role == MS_OBSERVED;
    if (!(visit->parts || visit->hosted) || !visit->samples || visit->samples > MS_MAX_SAMPLES ||
        visit->timings > MS_MAX_SAMPLES)
        return "a request needs something to observe, and from 1 to 100000 samples";
    return NULL;
}

const char *parse_request(char *line, struct request *request)
{
    struct section section = {visit_members, request, NULL, NULL};
    const char *fault = take_partitions(line);
    char *rest, *word;

    fault = fault ? fault : take_budgets(line);
    word = strtok_r(line, " \r", &rest);
    if (!word || strcmp(word, "visit"))
        return "a request starts with the word visit";
    memset(&request->visit, 0, sizeof(request->visit));
    request->program_count = request->sense = 0;
    while (!fault && (word = strtok_r(NULL, " \r", &rest)))
        fault = !strcmp(word, "part") || !strcmp(word, "program") ? begin(&section, word, request)
                                                                  : set(&section, word);
    return fault ? fault : complete(request);
}
