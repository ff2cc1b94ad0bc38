/* Makes a visit's groups, and removes them. No other group is ever written to. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "reply.h"
#include "resctrl.h"

/* The kernel looks once a second whether a removed group's monitor is free again. */
#define TRIES 50
#define MICROSECONDS_BETWEEN_TRIES 100000

struct partition partitions[MOST_PARTITIONS];
unsigned int partition_count;

static char *list_in(char *word)
{
    return strcmp(word, "-") ? word : word + 1;
}

const char *take_partitions(char *line)
{
    char *text = strstr(line, " resctrl "), *rest, *cpus;

    while (partition_count) {
        struct partition *old = &partitions[--partition_count];

        free(old->granted);
        free(old->size);
        free(old->readings);
    }
    if (!text)
        return NULL;
    *text = '\0';
    strtok_r(text + 1, " ", &rest);
    while ((cpus = strtok_r(NULL, " \r", &rest))) {
        char *domains = strtok_r(NULL, " \r", &rest), *schemata = strtok_r(NULL, " \r", &rest);
        struct partition *partition = &partitions[partition_count];

        if (!schemata || partition_count == MOST_PARTITIONS)
            return "the request's words for resctrl do not add up";
        *partition = (struct partition){
            .cpus = list_in(cpus), .domains = list_in(domains), .schemata = schemata};
        snprintf(partition->group, sizeof(partition->group), GROUP_NAME "%u", partition_count++);
    }
    return NULL;
}

/* The first of `wanted` that a list such as "1-3,5" has, or -1. */
static long first_shared(const char *wanted, const char *list)
{
    char *next = (char *)wanted;

    for (; *next; next += !!*next) {
        long cpu = strtol(next, &next, 10);
        char *at = (char *)list;

        for (; *at >= '0' && *at <= '9'; at += *at == ',') {
            long first = strtol(at, &at, 10), last = *at == '-' ? strtol(at + 1, &at, 10) : first;

            if (first <= cpu && cpu <= last)
                return cpu;
        }
    }
    return -1;
}

/* Such a group lists all the CPUs of its cache, and has none of them. */
static bool is_pseudo_locked(const char *group)
{
    char *mode = read_entry(group, "mode");
    bool is_locked = mode && strstr(mode, "pseudo-locked");

    free(mode);
    return is_locked;
}

/* The kernel would take a CPU away from the group that has it, and never give it back. */
static const char *check_cpus_are_free(const struct partition *partition, const char *parent)
{
    static char sentence[2 * MS_ERROR_BYTES];
    DIR *groups = fdopendir(openat(resctrl_tree, parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    struct dirent *entry;
    long cpu = -1;

    while (cpu < 0 && groups && (entry = readdir(groups))) {
        char group[300], *list;

        if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
            continue;
        snprintf(group, sizeof(group), "%s/%s", parent, entry->d_name);
        list = is_pseudo_locked(group) ? NULL : read_entry(group, "cpus_list");
        cpu = list ? first_shared(partition->cpus, list) : -1;
        free(list);
        snprintf(sentence, sizeof(sentence), "CPU %ld belongs to the resctrl group \"%s\"", cpu,
                 entry->d_name);
    }
    if (groups)
        closedir(groups);
    return cpu < 0 ? NULL : sentence;
}

/* Whether the schemata asked for have a line for the resource that this line is about. */
static bool is_asked_for(const struct partition *partition, const char *line)
{
    size_t length = strcspn(line, ":") + 1;
    const char *own;

    for (own = partition->schemata; *own; own += strcspn(own, ","), own += !!*own)
        if (!strncmp(own, line, length))
            return true;
    return false;
}

static const char *write_line(const struct partition *partition, const char *line)
{
    int error = write_entry(partition->group, "schemata", line);

    return error ? refusal(error, "refuses %.100s", line) : NULL;
}

/*
 * A new group begins without limits, whatever the default group has. What was not asked for is made
 * as it is there, so that a point differs from its baseline in nothing else.
 */
static const char *write_schemata(const struct partition *partition)
{
    char *usual = read_entry(".", "schemata"), *fresh = read_entry(partition->group, "schemata");
    char *asked = strdup(partition->schemata), *rest = usual, *line;
    const char *fault = usual && fresh && asked ? NULL : refusal(errno, "shows no schemata");

    while (!fault && (line = strsep(&rest, "\n"))) {
        const char *same = strstr(fresh, line);

        if (*line && !(same && same[strlen(line)] == '\n') &&
            !is_asked_for(partition, line + strspn(line, " ")))
            fault = write_line(partition, line);
    }
    for (rest = asked; !fault && (line = strsep(&rest, ","));)
        fault = write_line(partition, line);
    free(usual);
    free(fresh);
    free(asked);
    return fault;
}

static const char *make_group(const struct partition *partition)
{
    const char *fault = check_cpus_are_free(partition, ".");
    unsigned int tries = TRIES;
    int error;

    fault = fault ? fault : check_cpus_are_free(partition, "mon_groups");
    if (fault)
        return fault;
    while (mkdirat(resctrl_tree, partition->group, 0755)) {
        if (errno != EBUSY || !--tries)
            return refusal(errno, "refuses another group");
        usleep(MICROSECONDS_BETWEEN_TRIES);
    }
    fault = write_schemata(partition);
    if (fault || !*partition->cpus)
        return fault;
    error = write_entry(partition->group, "cpus_list", partition->cpus);
    return error ? refusal(error, "refuses CPU %.100s", partition->cpus) : NULL;
}

/* Programs that change resctrl take this lock, as the kernel's documentation asks. */
const char *make_partitions(void)
{
    const char *fault = NULL;
    unsigned int i, tries = TRIES;

    if (!partition_count)
        return NULL;
    while (flock(resctrl_tree, LOCK_EX | LOCK_NB)) {
        if (!--tries)
            return "another program keeps " RESCTRL_FOLDER " locked";
        usleep(MICROSECONDS_BETWEEN_TRIES);
    }
    for (i = 0; !fault && i < partition_count; i++)
        fault = make_group(&partitions[i]);
    if (fault)
        remove_groups(resctrl_tree);
    flock(resctrl_tree, LOCK_UN);
    return fault;
}

int join_partition(u64 index)
{
    /* To the kernel, task 0 is the one that writes. */
    return index < partition_count ? write_entry(partitions[index].group, "tasks", "0") : EINVAL;
}

const char *end_partitions(void)
{
    const char *fault = NULL;
    unsigned int i;

    for (i = 0; i < partition_count; i++) {
        struct partition *partition = &partitions[i];

        free(partition->granted);
        free(partition->size);
        partition->granted = read_entry(partition->group, "schemata");
        partition->size = read_entry(partition->group, "size");
        if (!partition->granted)
            fault = "another program removed its resctrl group while it ran";
    }
    if (partition_count && !remove_groups(resctrl_tree))
        fault = refusal(errno, "keeps a group of ours");
    return fault;
}

static void print_text(const char *name, const char *text)
{
    printf("\"%s\":", name);
    print_string(stdout, text, text ? strlen(text) : 0);
    putchar(',');
}

void print_partitions(void)
{
    unsigned int i;

    if (!partition_count)
        return;
    printf(",\"partitions\":[");
    for (i = 0; i < partition_count; i++) {
        printf("%s{", i ? "," : "");
        print_text("schemata", partitions[i].granted);
        print_text("size", partitions[i].size);
        print_monitors(&partitions[i]);
        putchar('}');
    }
    putchar(']');
}
