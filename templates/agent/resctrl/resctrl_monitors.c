/* What each group holds of the L3 caches, and what it moves to and from memory. */
#include <stdlib.h>
#include <unistd.h>

#include "clock.h"
#include "driver.h"
#include "resctrl.h"
#include "runner.h"

#define HOLD_MICROSECONDS 100000
/* In bytes for each ns. No machine's memory moves 10 TB/s. */
#define FASTEST 10000

/* -1 for a word such as "Unavailable", which is also what AMD's first reading of a group gives. */
static long long read_monitor(const char *group, const char *entry)
{
    long long amount = -1;
    unsigned int tries;

    for (tries = 0; amount < 0 && tries < 2; tries++) {
        char *text = read_entry(group, entry);

        if (text && *text >= '0' && *text <= '9')
            amount = strtoll(text, NULL, 10);
        free(text);
    }
    return amount;
}

/* -1 unless every cache gives its part. */
static long long sum_of(const struct partition *partition, const char *event)
{
    char *next = partition->domains, entry[80];
    long long sum = 0, amount;

    for (; *next; next += !!*next) {
        snprintf(entry, sizeof(entry), "mon_data/mon_L3_%02lu/%s", strtoul(next, &next, 10), event);
        amount = read_monitor(partition->group, entry);
        if (amount < 0)
            return -1;
        sum += amount;
    }
    return sum;
}

static void open_reading(struct partition *partition)
{
    u64 bytes = (partition->reading_count + 1) * sizeof(*partition->readings);
    struct reading *reading;

    partition->readings = realloc(partition->readings, bytes);
    if (!partition->readings)
        abort();
    reading = &partition->readings[partition->reading_count];
    reading->moved = sum_of(partition, "mbm_total_bytes");
    reading->span = raw_clock();
}

static void close_reading(struct partition *partition)
{
    struct reading *reading = &partition->readings[partition->reading_count++];
    long long before = reading->moved, after = sum_of(partition, "mbm_total_bytes");

    reading->span = raw_clock() - reading->span;
    /*
     * AMD's hardware may give a counter to another group, and then starts it again from 0. Some
     * kernels take that for an overflow, and add the counter's whole range.
     */
    reading->moved = after - before;
    if (before < 0 || after < before || (u64)reading->moved > FASTEST * reading->span)
        reading->moved = -1;
    reading->occupancy = sum_of(partition, "llc_occupancy");
}

void read_monitors(bool opening)
{
    unsigned int i;

    for (i = 0; i < partition_count; i++) {
        if (!*partitions[i].domains)
            continue;
        if (opening)
            open_reading(&partitions[i]);
        else
            close_reading(&partitions[i]);
    }
}

static bool is_monitored(void)
{
    unsigned int i;

    for (i = 0; i < partition_count; i++)
        if (*partitions[i].domains)
            return true;
    return false;
}

static enum ms_status await_loads(void)
{
    enum ms_status status;

    while ((status = driver_wait(LOOK_MILLISECONDS)) == MS_RUNNING && runner_attends(0))
        continue;
    return status;
}

/* As beside an observed program: all are loads, and once they are warm the agent has its turn. */
static void hold_loads(const struct request *request, struct ms_part *loads,
                       const struct ms_results *results)
{
    struct ms_visit visit = {
        .parts = request->visit.parts,
        .samples = 1,
        .seed = request->visit.seed,
        .interrupts = 1,
        .regulated = request->visit.regulated,
        .hosted = 1,
    };
    char error[MS_ERROR_BYTES];
    unsigned int i;

    for (i = 0; i < visit.parts; i++) {
        loads[i] = request->parts[i];
        loads[i].counted.count = 0;
        if (loads[i].role == MS_OBSERVED)
            loads[i].role = MS_LOAD;
    }
    driver_start(&visit, loads, results);
    if (await_loads() == MS_AWAITING) {
        read_monitors(true);
        usleep(HOLD_MICROSECONDS);
        read_monitors(false);
        driver_end_sample();
        await_loads();
    }
    driver_finish(error);
}

/*
 * A reading interrupts a CPU, and the loops flush their buffers when they end. So it can be taken
 * neither during the samples nor after them. A ping-pong is no load: the engine refuses it here.
 */
void monitor_loops(const struct request *request)
{
    u64 parts = request->visit.parts;
    struct ms_results results = {0};
    struct ms_part *loads;

    if (request->visit.hosted || request->sense || !is_monitored())
        return;
    loads = calloc(parts, sizeof(*loads));
    results.outcomes = calloc(parts, sizeof(*results.outcomes));
    results.windows = calloc(parts, sizeof(*results.windows));
    if (loads && results.outcomes && results.windows)
        hold_loads(request, loads, &results);
    free(loads);
    free(results.outcomes);
    free(results.windows);
}

static void print_amount(const char *name, long long amount)
{
    if (amount >= 0)
        printf(",\"%s\":%lld", name, amount);
}

void print_monitors(const struct partition *partition)
{
    u64 i;

    printf("\"readings\":[");
    for (i = 0; i < partition->reading_count; i++) {
        printf("%s{\"span\":%llu", i ? "," : "", partition->readings[i].span);
        print_amount("moved", partition->readings[i].moved);
        print_amount("occupancy", partition->readings[i].occupancy);
        putchar('}');
    }
    putchar(']');
}
