/* The command line: RT-Bench's flags, and the agent's, which take whole nanoseconds. */
#include "harness.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <string.h>

#include "logging.h"

#define LONGEST_TIME (86400 * MS_SECOND)
#define SHORTEST_INTERVAL 10000
#define DEFAULT_INTERVAL (MS_SECOND / 100)
#define MOST_WORDS 256

enum {
    DRIVEN = 256,
    PERIOD,
    DEADLINE,
    POLICY,
    PRIORITY,
    WARMUP,
    EVENT,
    PROFILE,
    WAKEUP,
    INTERRUPTS,
    FIT_PERIOD
};

static const char manual[] =
    "Runs a task periodically, and writes one row of CSV for each release.\n\n"
    "  -p, --period SECONDS      0, the default, runs the jobs back to back\n"
    "  -d, --deadline SECONDS    default: the period\n"
    "  -t, --tasks-number N      jobs to run; 0, the default, runs until interrupted\n"
    "      --warmup-jobs N       jobs that run first, unreported\n"
    "  -s [GROUP]                start with the group's other tasks, once one gets SIGUSR1\n"
    "  -c, --core-affinity LIST  such as 1 or 0,2-3\n"
    "  -f, --fifo PRIORITY       SCHED_FIFO; or --policy other|fifo|rr|deadline --priority N\n"
    "  -T, -D, -P NS             SCHED_DEADLINE's runtime, deadline and period\n"
    "  -m, --mem-limit BYTES     the most heap in use at once; K, M and G may follow\n"
    "  -H, --heap-location WHERE node:N, huge, node:N,huge or /dev/upoolID\n"
    "      --event TYPE:CONFIG   a perf event to count, up to 8 times\n"
    "  -M 1, -B NS               sample the counters within jobs; every 10 ms by default\n"
    "      --wakeup              keep CPUs out of deep idle states, as cyclictest does\n"
    "  -l, --log-level N         1: errors only; 2: CSV to timing.csv; 3 to 5: CSV to stdout\n"
    "  -o, --output FILE         the CSV's file\n"
    "  -b, --bmark-args WORDS    all that follows goes to the task\n";

static const struct option options[] = {
    {"period", 1, NULL, 'p'},
    {"deadline", 1, NULL, 'd'},
    {"tasks-number", 1, NULL, 't'},
    {"core-affinity", 1, NULL, 'c'},
    {"mem-limit", 1, NULL, 'm'},
    {"heap-location", 1, NULL, 'H'},
    {"fifo", 1, NULL, 'f'},
    {"sched-runtime", 1, NULL, 'T'},
    {"sched-deadline", 1, NULL, 'D'},
    {"sched-period", 1, NULL, 'P'},
    {"memory-profiling-enable", 1, NULL, 'M'},
    {"memory-profiling-core", 1, NULL, 'C'},
    {"memory-profiling-time-bucket", 1, NULL, 'B'},
    {"log-level", 1, NULL, 'l'},
    {"output", 1, NULL, 'o'},
    {"bmark-args", 2, NULL, 'b'},
    {"help", 0, NULL, 'h'},
    {"driven", 1, NULL, DRIVEN},
    {"period-ns", 1, NULL, PERIOD},
    {"deadline-ns", 1, NULL, DEADLINE},
    {"policy", 1, NULL, POLICY},
    {"priority", 1, NULL, PRIORITY},
    {"runtime-ns", 1, NULL, 'T'},
    {"jobs", 1, NULL, 't'},
    {"warmup-jobs", 1, NULL, WARMUP},
    {"memory-limit", 1, NULL, 'm'},
    {"event", 1, NULL, EVENT},
    {"profile-ns", 1, NULL, PROFILE},
    {"wakeup", 0, NULL, WAKEUP},
    {"trace-interrupts", 0, NULL, INTERRUPTS},
    {"fit-period", 0, NULL, FIT_PERIOD},
    {0},
};

/* Only the library of `memscope harness` has this. memscope looks for it in a prebuilt task. */
extern const char ms_library_stamp[] __attribute__((weak));

struct ms_settings ms_settings = {.policy = -1};

static char flag[40];
static bool profiling;
static uint64_t interval = DEFAULT_INTERVAL;

static _Noreturn void refuse(const char *wanted)
{
    ms_fail(MS_BAD_USAGE, "%s cannot be \"%.100s\". Give it %s.", flag, optarg, wanted);
}

/* Reads a decimal or 0x number, and moves `text` past it. */
static uint64_t number_at(char **text, uint64_t most, const char *wanted)
{
    uint64_t number;

    if (!isdigit((unsigned char)**text))
        refuse(wanted);
    errno = 0;
    number = strtoull(*text, text, strncasecmp(*text, "0x", 2) ? 10 : 16);
    if (errno || number > most)
        refuse(wanted);
    return number;
}

static uint64_t whole(uint64_t least, uint64_t most)
{
    char wanted[80], *text = optarg;
    uint64_t number;

    snprintf(wanted, sizeof(wanted), "a whole number from %" PRIu64 " to %" PRIu64, least, most);
    number = number_at(&text, most, wanted);
    if (*text || number < least)
        refuse(wanted);
    return number;
}

static uint64_t seconds(void)
{
    char *rest;
    double time = strtod(optarg, &rest) * MS_SECOND;

    if (rest == optarg || *rest || !(time == 0 || (time >= 0.5 && time <= LONGEST_TIME)))
        refuse("seconds, such as 0.01 or 1e-3, up to a day");
    return time + 0.5;
}

static uint64_t bytes(void)
{
    static const char wanted[] = "bytes, such as 65536, 64K or 1M", units[] = "KMG";
    char *text = optarg;
    uint64_t number = number_at(&text, PTRDIFF_MAX, wanted);
    const char *unit = *text ? strchr(units, toupper((unsigned char)*text)) : NULL;
    int shift = unit ? 10 * (unit - units + 1) : 0;

    if (text[!!unit] || number > (uint64_t)PTRDIFF_MAX >> shift)
        refuse(wanted);
    return number << shift;
}

static void read_cpus(cpu_set_t *cpus)
{
    static const char wanted[] = "CPU numbers, such as 1 or 0,2-3";

    for (char *text = optarg;; text++) {
        uint64_t first = number_at(&text, CPU_SETSIZE - 1, wanted), last = first;

        if (*text == '-') {
            text++;
            last = number_at(&text, CPU_SETSIZE - 1, wanted);
        }
        if (last < first || (*text && *text != ','))
            refuse(wanted);
        for (; first <= last; first++)
            CPU_SET(first, cpus);
        if (!*text)
            return;
    }
}

static void read_event(void)
{
    static const char wanted[] = "perf's type and config, such as 4:0x17";
    struct ms_event event;
    char *text = optarg;

    event.type = number_at(&text, UINT32_MAX, wanted);
    if (*text++ != ':')
        refuse(wanted);
    event.config = number_at(&text, UINT64_MAX, wanted);
    if (*text)
        refuse(wanted);
    if (ms_settings.event_count == MS_MOST_EVENTS)
        ms_fail(MS_BAD_USAGE, "there are more than %d events. Count them in several runs.",
                MS_MOST_EVENTS);
    ms_settings.events[ms_settings.event_count++] = event;
}

static int policy(void)
{
    static const char *const names[] = {[SCHED_OTHER] = "other",
                                        [SCHED_FIFO] = "fifo",
                                        [SCHED_RR] = "rr",
                                        [SCHED_DEADLINE] = "deadline"};

    for (int i = 0; i <= SCHED_DEADLINE; i++)
        if (names[i] && !strcasecmp(optarg, names[i]))
            return i;
    refuse("other, fifo, rr or deadline");
}

static const char *group(void)
{
    if (!optarg)
        return "default";
    if (!*optarg || strchr(optarg, '/') || strlen(optarg) > MS_LONGEST_GROUP)
        refuse("a short name without a slash");
    return optarg;
}

static void apply(int key)
{
    struct ms_settings *settings = &ms_settings;

    switch (key) {
    case DRIVEN:
        ms_agent_connect(whole(0, INT32_MAX));
        settings->driven = true;
        break;
    case 'p':
    case PERIOD:
        settings->period = key == 'p' ? seconds() : whole(0, LONGEST_TIME);
        break;
    case 'd':
    case DEADLINE:
        settings->deadline = key == 'd' ? seconds() : whole(0, LONGEST_TIME);
        break;
    case 't':
        settings->jobs = whole(0, UINT32_MAX);
        break;
    case WARMUP:
        settings->warmup_jobs = whole(0, UINT32_MAX);
        break;
    case 'c':
        read_cpus(&settings->cpus);
        break;
    case 'm':
        settings->memory_limit = bytes();
        break;
    case 'H':
        if (!*optarg || isdigit((unsigned char)*optarg))
            refuse("node:N, huge, node:N,huge, or for physical memory a pool's /dev/upoolID");
        settings->heap = optarg;
        break;
    case 'f':
        settings->policy = SCHED_FIFO;
        settings->priority = whole(1, 99);
        break;
    case POLICY:
        settings->policy = policy();
        break;
    case PRIORITY:
        settings->priority = whole(0, 99);
        break;
    case 'T':
        settings->reservation.runtime = whole(0, LONGEST_TIME);
        break;
    case 'D':
        settings->reservation.deadline = whole(0, LONGEST_TIME);
        break;
    case 'P':
        settings->reservation.period = whole(0, LONGEST_TIME);
        break;
    case EVENT:
        read_event();
        break;
    case 'M':
        profiling = whole(0, 1);
        break;
    case 'B':
    case PROFILE:
        interval = whole(0, LONGEST_TIME);
        if (key == PROFILE)
            profiling = interval;
        break;
    case 'C':
        ms_note("-C has no effect: the counters are sampled on the task's own CPU.");
        break;
    case 'l':
        benchmark_verbosity = whole(LOG_LEVEL_ERR, LOG_LEVEL_DEBUG);
        break;
    case 'o':
        settings->output = optarg;
        break;
    case 's':
        settings->group = group();
        break;
    case FIT_PERIOD:
        settings->fits_period = true;
        break;
    case WAKEUP:
        settings->wakeup = true;
        break;
    case INTERRUPTS:
        settings->traces_interrupts = true;
        break;
    }
}

static void settle_policy(struct ms_settings *settings)
{
    bool reserves = settings->reservation.runtime || settings->reservation.deadline ||
                    settings->reservation.period;

    if (settings->policy < 0 && (reserves || settings->priority))
        settings->policy = settings->priority ? SCHED_FIFO : SCHED_DEADLINE;
    if ((settings->policy == SCHED_FIFO || settings->policy == SCHED_RR) && !settings->priority)
        ms_fail(MS_BAD_USAGE, "fifo and rr need a priority. Give one from 1 to 99.");
    if (settings->policy != SCHED_DEADLINE) {
        if (reserves)
            ms_fail(MS_BAD_USAGE,
                    "a runtime, -D and -P belong to SCHED_DEADLINE, and another policy "
                    "is asked for. Leave out one of the two.");
        return;
    }
    if (!settings->reservation.period) {
        settings->reservation.period = settings->period;
        if (!settings->reservation.deadline)
            settings->reservation.deadline = settings->deadline;
    }
    if (!settings->reservation.deadline)
        settings->reservation.deadline = settings->reservation.period;
    if (!settings->reservation.runtime)
        settings->reservation.runtime = settings->reservation.deadline;
    if (!settings->reservation.period ||
        settings->reservation.runtime > settings->reservation.deadline ||
        settings->reservation.deadline > settings->reservation.period)
        ms_fail(MS_BAD_USAGE, "SCHED_DEADLINE needs a period above 0, a deadline within it, and a "
                              "runtime within that. Give such values.");
    /* Linux throttles a task that wakes after its reservation's deadline, until the next period. */
    if (settings->group && settings->reservation.deadline < settings->reservation.period)
        ms_fail(MS_BAD_USAGE, "-s releases jobs out of step with SCHED_DEADLINE's period, so a "
                              "deadline below it delays every job. Give -D the period, or use -f.");
}

static void settle(struct ms_settings *settings)
{
    if (!settings->driven && settings->period && settings->deadline > settings->period)
        ms_fail(MS_BAD_USAGE, "the deadline is longer than the period. Give -d at most -p.");
    if (settings->wakeup && !settings->period)
        ms_fail(MS_BAD_USAGE, "--wakeup has no interval. Give it a period above 0.");
    if (profiling && interval < SHORTEST_INTERVAL)
        ms_fail(MS_BAD_USAGE, "samples every %" PRIu64 " ns leave the job no time. Use %d or more.",
                interval, SHORTEST_INTERVAL);
    if (profiling && settings->driven && !settings->event_count)
        ms_fail(MS_BAD_USAGE, "the profile has nothing to sample. Name an event.");
    if (profiling && (settings->jobs || !settings->driven))
        settings->profile_interval = interval;
    settle_policy(settings);
}

/* RT-Bench takes both -b one two and -b "one two". The agent's words stay as they are. */
static void take_arguments(char *attached, char **rest)
{
    static char *words[MOST_WORDS + 2];
    char *only = attached ? (*rest ? NULL : attached) : (*rest && !rest[1] ? *rest : NULL);
    int count = 0;

    if (only && !ms_settings.driven) {
        for (char *text = strdup(only), *word; count <= MOST_WORDS && (word = strsep(&text, " "));)
            if (*word)
                words[count++] = word;
    } else {
        if (attached)
            words[count++] = attached;
        while (*rest && count <= MOST_WORDS)
            words[count++] = *rest++;
    }
    if (count > MOST_WORDS)
        ms_fail(MS_BAD_USAGE, "the task has more than %d arguments. Put them in a file.",
                MOST_WORDS);
    ms_settings.argument_count = count;
    ms_settings.arguments = words;
}

void ms_read_settings(int count, char **words)
{
    int key = 0;

    ms_agent_connect(-1);
    while (key != 'b' && optind < count) {
        const char *word = words[optind];

        snprintf(flag, sizeof(flag), "%.*s", strncmp(word, "--", 2) ? 2 : (int)strcspn(word, "="),
                 word);
        key = getopt_long(count, words, "+:p:d:t:c:m:H:f:T:D:P:M:C:B:l:o:s::b::h", options, NULL);
        if (key == 'h') {
            printf("Usage: %s [FLAGS] [-b WORDS]\n%s", words[0], manual);
            if (ms_library_stamp)
                printf("\n%s\n", ms_library_stamp);
            exit(0);
        }
        if (key == ':')
            ms_fail(MS_BAD_USAGE, "%s lacks its value. See --help.", flag);
        if (key == '?' || key < 0)
            ms_fail(MS_BAD_USAGE,
                    "\"%.100s\" is no flag. See --help; the task's own words follow -b.", word);
        /* getopt takes an optional value only if it is attached. */
        if (key == 's' && !optarg && optind < count && *words[optind] != '-')
            optarg = words[optind++];
        apply(key);
    }
    take_arguments(key == 'b' ? optarg : NULL, words + optind);
    settle(&ms_settings);
    /* Tasks use getopt too, and 0 makes it start afresh. */
    optind = 0;
}
