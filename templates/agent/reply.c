#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "budgets.h"
#include "events.h"
#include "partitions.h"
#include "plan.h"
#include "reply.h"
#include "sensors.h"

#define MOST_LOG_LINES 200

static int kernel_log = -1;

void watch_kernel_log(void)
{
    kernel_log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (kernel_log >= 0)
        lseek(kernel_log, 0, SEEK_END);
}

void print_string(FILE *file, const char *text, size_t length)
{
    fputc('"', file);
    while (length--) {
        unsigned char byte = *text++;

        if (byte < ' ' || byte == '"' || byte == '\\')
            fprintf(file, "\\u%04x", byte);
        else
            fputc(byte, file);
    }
    fputc('"', file);
}

/* Each read gives one entry: "level,serial,time,flags;text\n", and perhaps more lines. */
static void print_kernel_log(void)
{
    unsigned int printed = 0;
    char entry[8192];

    printf("\"log\":[");
    while (kernel_log >= 0 && printed < MOST_LOG_LINES) {
        ssize_t length = read(kernel_log, entry, sizeof(entry) - 1);
        char *text;

        if (length < 0 && errno == EPIPE)
            continue; /* the ring overwrote what was next */
        if (length <= 0)
            break;
        entry[length] = '\0';
        entry[strcspn(entry, "\n")] = '\0';
        text = strchr(entry, ';');
        if (printed++)
            putchar(',');
        text = text ? text + 1 : entry;
        print_string(stdout, text, strlen(text));
    }
    putchar(']');
}

void begin_reply(const char *type)
{
    printf("{\"type\":\"%s\",", type);
    print_kernel_log();
}

void end_reply(void)
{
    puts("}");
    fflush(stdout);
}

void reply(const char *type)
{
    begin_reply(type);
    end_reply();
}

void reply_alive(u64 run_time)
{
    begin_reply("alive");
    if (run_time)
        printf(",\"run_time\":%llu", run_time);
    end_reply();
}

void reply_error(const char *format, ...)
{
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    begin_reply("error");
    printf(",\"error\":");
    print_string(stdout, text, strlen(text));
    end_reply();
}

void reply_readings(void)
{
    begin_reply("readings");
    print_readings();
    end_reply();
}

static void print_window(const struct ms_window *window, unsigned int events)
{
    unsigned int i;

    printf("{\"start\":%llu,\"end\":%llu,\"elapsed\":%llu,\"steps\":%llu,\"longest_gap\":%llu,"
           "\"stalled\":%llu,\"slices\":%llu,\"counts\":[",
           window->start, window->end, window->elapsed, window->steps, window->longest_gap,
           window->stalled, window->slices);
    for (i = 0; i < events; i++)
        printf("%s%llu", i ? "," : "", window->counts[i]);
    printf("]}");
}

static void print_gaps(const struct ms_outcome *outcome)
{
    unsigned int i;

    printf(",\"gaps\":[");
    for (i = 0; i < outcome->gap_count; i++)
        printf("%s[%llu,%llu]", i ? "," : "", outcome->gaps[i][0], outcome->gaps[i][1]);
    putchar(']');
}

static void print_load_times(const struct ms_load_time *times, u64 count)
{
    unsigned int i;

    printf(",\"load_times\":[");
    for (i = 0; i < count; i++)
        printf("%s[%llu,%llu]", i ? "," : "", times[i].loads, times[i].clock);
    putchar(']');
}

static bool counts_events(const struct request *request)
{
    u64 events = 0;
    unsigned int i;

    for (i = 0; i < request->visit.parts; i++)
        events += request->parts[i].counted.count;
    for (i = 0; i < request->program_count; i++)
        events += request->programs[i].counted.count;
    return events;
}

void reply_visit(const struct request *request, const struct ms_results *results)
{
    const struct ms_visit *visit = &request->visit;
    const struct ms_part *parts = request->parts;
    unsigned int i, sample;

    begin_reply("visit");
    print_readings();
    if (counts_events(request) && counts_every_mode())
        printf(",\"every_mode\":true");
    printf(",\"parts\":[");
    for (i = 0; i < visit->parts; i++) {
        const struct ms_outcome *outcome = &results->outcomes[i];

        printf("%s{\"cpu\":%llu,\"started\":%llu,\"stopped\":%llu,\"warmed\":%llu,\"huge\":%llu,"
               "\"reused\":%llu,\"clock_cost\":%llu,\"windows\":[",
               i ? "," : "", parts[i].cpu, outcome->started, outcome->stopped, outcome->warmed,
               outcome->huge, outcome->reused, outcome->clock_cost);
        for (sample = 0; sample < visit->samples; sample++) {
            if (sample)
                putchar(',');
            print_window(&results->windows[i * visit->samples + sample], parts[i].counted.count);
        }
        putchar(']');
        if (ms_plan.loops[parts[i].loop].walk == MS_READ_BACK)
            printf(",\"wrong\":%llu", outcome->wrong);
        if (visit->hosted)
            print_gaps(outcome);
        if (!i && visit->timings) {
            printf(",\"time_every\":%llu", visit->time_every);
            print_load_times(results->load_times, visit->timings);
        }
        putchar('}');
    }
    printf("],\"programs\":[");
    for (i = 0; i < request->program_count; i++)
        printf("%s%s", i ? "," : "", request->programs[i].result);
    putchar(']');
    print_usages();
    print_partitions();
    end_reply();
}
