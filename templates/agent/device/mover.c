/*
 * The mover talks to its keeper as program.h describes, and ends with one line of output: JSON if
 * its status is 0, or else a sentence.
 */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "clock.h"
#include "mover.h"

#define LINE 3
#define PATIENCE_SECONDS 120
#define BURST 1000000ULL  /* ns; long enough to hide a submission */
#define LATE_START 100000 /* ns */
#define WHOLE_DUTY 1000
#define MOST_STEPS (1ULL << 40)
#define MOST_MARKS 4096
#define MOST_GAPS 1024

static struct order order;
static u64 submitted;

void fail(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    printf("\n");
    vprintf(format, arguments);
    printf("\n");
    exit(EXIT_FAILURE);
}

static void time_is_up(int signal_number)
{
    static const char text[] = "\nthe device has not answered for two minutes\n";

    (void)signal_number;
    (void)!write(STDOUT_FILENO, text, sizeof(text) - 1);
    _exit(EXIT_FAILURE);
}

static void expect_progress(u64 within)
{
    alarm(PATIENCE_SECONDS + 4 * (within / 1000000000));
}

static u64 run_burst(u64 steps, u64 expected)
{
    struct progress progress;

    expect_progress(expected);
    submit(steps);
    submitted++;
    while ((progress = advance()).bursts < submitted)
        continue;
    alarm(0);
    return ms_max(progress.elapsed, 1);
}

static u64 steps_for(u64 time, double step_time)
{
    return ms_max(1, time / step_time + 0.5);
}

/* Makes at least one pass, and returns the time of a step. */
static double warm_up(void)
{
    u64 steps = 1, made = 0, elapsed;

    run_burst(1, 0); /* a driver may load its code only now */
    for (;; steps = ms_min(8 * steps, steps_for(BURST, (double)elapsed / steps))) {
        elapsed = run_burst(steps, 0);
        made += steps;
        if (made >= order.pass && elapsed >= BURST / 2)
            return (double)elapsed / steps;
        if (steps > MOST_STEPS)
            fail("the device takes no time for its work, so it cannot be doing it");
    }
}

static void answer(void)
{
    (void)!write(LINE, "a", 1);
}

static void observe(FILE *report)
{
    double step_time = 0;
    unsigned int sample;
    char byte;

    answer();
    fputs("\"runs\":[", report);
    for (sample = 0; read(LINE, &byte, 1) == 1; sample++) {
        u64 steps, start, elapsed;

        /* Warm up here and no earlier, since the stressors have only now started. */
        step_time = sample ? step_time : warm_up();
        steps = order.steps ? order.steps : steps_for(order.duration, step_time);
        start = raw_clock();
        elapsed = run_burst(steps, steps * step_time);
        fprintf(report, "%s{\"start\":%llu,\"end\":%llu,\"elapsed\":%llu,\"steps\":%llu}",
                sample ? "," : "", start, raw_clock(), elapsed, steps);
        answer();
    }
    fputs("]", report);
}

/* Pairs of a time and the steps made by then. A full table drops every second pair. */
static u64 marks[MOST_MARKS][2], mark_count, between_marks;

static void mark(u64 time, u64 steps)
{
    unsigned int i;

    if (mark_count == MOST_MARKS) {
        for (i = 1; i < MOST_MARKS / 2; i++)
            memcpy(marks[i], marks[2 * i], sizeof(marks[i]));
        mark_count = MOST_MARKS / 2;
        between_marks = (time - marks[0][0]) / mark_count;
    }
    marks[mark_count][0] = time;
    marks[mark_count++][1] = steps;
}

/*
 * The intervals in which the device may have been idle. The last one grows to cover any further
 * ones.
 */
static u64 gaps[MOST_GAPS][2], gap_count;

static void gap(u64 from, u64 to)
{
    if (!gap_count || (from > gaps[gap_count - 1][1] && gap_count < MOST_GAPS))
        gaps[gap_count++][0] = from;
    gaps[gap_count - 1][1] = to;
}

static void print_pairs(FILE *report, const char *name, u64 (*pairs)[2], u64 count)
{
    u64 i;

    fprintf(report, ",\"%s\":[", name);
    for (i = 0; i < count; i++)
        fprintf(report, "%s[%llu,%llu]", i ? "," : "", pairs[i][0], pairs[i][1]);
    fputs("]", report);
}

static bool is_dismissed(void)
{
    struct pollfd line = {.fd = LINE};

    return poll(&line, 1, 0) > 0;
}

/* With a duty, the device rests after each burst, and only a late start is a gap. */
static void submit_after_rest(u64 steps, u64 rest_ends)
{
    u64 now = raw_clock();

    if (now < rest_ends)
        return;
    if (now - rest_ends > LATE_START)
        gap(rest_ends, now);
    expect_progress(0);
    submit(steps);
    submitted++;
}

/* Keeps a second burst queued. False if the device may have been without work. */
static bool keep_queued(u64 steps, u64 ended)
{
    bool in_time = true;

    for (; submitted - ended < 2; submitted++) {
        expect_progress(0);
        in_time &= submit(steps);
    }
    return in_time;
}

static void load(FILE *report)
{
    u64 steps = steps_for(BURST, warm_up()), first = submitted, ended = submitted;
    u64 started = raw_clock(), busy = started, stopped = 0, rest_ends = started;
    bool ready = false;

    mark(started, 0);
    while (!stopped || ended < submitted) {
        bool dismissed = is_dismissed();
        u64 now = raw_clock();
        struct progress progress = advance();

        if (progress.bursts > ended) {
            ended = progress.bursts;
            rest_ends = raw_clock() + progress.elapsed * (WHOLE_DUTY - order.duty) / order.duty;
            if (stopped || now - marks[mark_count - 1][0] >= between_marks)
                mark(raw_clock(), (ended - first) * steps);
            if (!ready && now - started >= order.settle) {
                answer();
                ready = true;
            }
        }
        if (stopped)
            continue;
        if (order.duty < WHOLE_DUTY) {
            if (submitted == ended)
                submit_after_rest(steps, rest_ends);
        } else if (keep_queued(steps, ended) && !progress.idle) {
            busy = now;
        } else {
            gap(busy, raw_clock());
        }
        if (dismissed)
            stopped = now;
    }
    if (marks[mark_count - 1][0] < stopped)
        mark(raw_clock(), (ended - first) * steps);
    fprintf(report, "\"started\":%llu,\"stopped\":%llu", started, stopped);
    print_pairs(report, "marks", marks, mark_count);
    print_pairs(report, "gaps", gaps, gap_count);
}

int main(int count, char **words)
{
    u64 *numbers[] = {&order.size,     &order.width, &order.stride, &order.seed, &order.pass,
                      &order.duration, &order.steps, &order.settle, &order.duty};
    const char *name;
    char *text;
    size_t length, i;
    FILE *report = open_memstream(&text, &length);

    if (count != 14 || !report)
        fail("usage: UNIT ACCESS POOL TO SIZE WIDTH STRIDE SEED PASS DURATION STEPS SETTLE DUTY");
    order = (struct order){.unit = words[1], .access = words[2], .pool = words[3], .to = words[4]};
    for (i = 0; i < sizeof(numbers) / sizeof(*numbers); i++)
        *numbers[i] = strtoull(words[5 + i], NULL, 10);
    signal(SIGALRM, time_is_up);
    signal(SIGPIPE, SIG_IGN);
    expect_progress(order.size);
    name = open_device(&order);
    alarm(0);
    (order.duration || order.steps ? observe : load)(report);
    expect_progress(order.size);
    if (submitted)
        verify();
    fclose(report);
    printf("\n{%s,\"unit\":\"", text);
    for (; *name; name++)
        putchar(*name < ' ' || *name == '"' || *name == '\\' ? '?' : *name);
    puts("\"}");
    return EXIT_SUCCESS;
}
