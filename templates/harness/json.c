/* The results as the agent gets them: one line of JSON, on the scale of CLOCK_MONOTONIC_RAW. */
#include "harness.h"

#include <string.h>

static char buffer[16384];
static size_t filled;

static void flush(void)
{
    ms_agent_send(buffer, filled);
    filled = 0;
}

static void put(const char *text)
{
    size_t length = strlen(text);

    if (filled + length > sizeof(buffer))
        flush();
    memcpy(buffer + filled, text, length);
    filled += length;
}

static void put_number(bool first, uint64_t number)
{
    char text[24];

    snprintf(text, sizeof(text), "%s%" PRIu64, first ? "" : ",", number);
    put(text);
}

static void put_counts(bool first, const uint64_t *counts)
{
    put(first ? "[" : ",[");
    for (unsigned int i = 0; i < ms_settings.event_count; i++)
        put_number(!i, counts[i]);
    put("]");
}

static void put_times(const struct ms_scale *scale, size_t field)
{
    for (size_t i = 0; i < ms_jobs.count; i++)
        put_number(!i, ms_convert(scale, *(uint64_t *)((char *)ms_table_row(&ms_jobs, i) + field)));
}

static const struct ms_sample *sample(size_t index)
{
    return ms_table_row(&ms_samples, index);
}

static void put_profile(const struct ms_scale *scale)
{
    for (size_t first = 0, end = 0; first < ms_samples.count; first = end) {
        const struct ms_job *job = ms_table_row(&ms_jobs, sample(first)->job);

        while (end < ms_samples.count && sample(end)->job == sample(first)->job)
            end++;
        put(first ? ",{\"job\":" : "{\"job\":");
        put_number(true, sample(first)->job);
        put(",\"at\":[");
        for (size_t i = first; i < end; i++)
            put_number(i == first, ms_convert(scale, job->start + sample(i)->at) -
                                       ms_convert(scale, job->start));
        put("],\"counts\":[");
        for (size_t i = first; i < end; i++)
            put_counts(i == first, sample(i)->counts);
        put("]}");
    }
}

static void put_known(int64_t number)
{
    if (number == MS_UNKNOWN)
        put("null");
    else
        put_number(true, number);
}

static void put_member(const char *name)
{
    put(",\"");
    put(name);
    put("\":");
}

static void put_cause(const char *name, size_t field)
{
    put_member(name);
    put("[");
    for (size_t i = 0; i < ms_jobs.count; i++) {
        const struct ms_job *job = ms_table_row(&ms_jobs, i);

        put(i ? "," : "");
        put_known(job->end ? *(int64_t *)((char *)ms_table_row(&ms_causes, i) + field)
                           : MS_UNKNOWN);
    }
    put("]");
}

#define PUT_CAUSE(member) put_cause(#member, offsetof(struct ms_causes, member))

static void put_causes(void)
{
    struct ms_accounting accounting = ms_read_accounting();

    put(",\"causes\":{\"fault_cost\":");
    put_known(ms_fault_cost());
    put_member("counts_interrupt_time");
    put(accounting.counts_interrupt_time ? "true" : "false");
    put_member("counts_stolen_time");
    put(accounting.counts_stolen_time ? "true" : "false");
    put_member("runtime");
    put_known(accounting.runtime);
    put_member("period");
    put_known(accounting.period);
    PUT_CAUSE(faults);
    PUT_CAUSE(major_faults);
    PUT_CAUSE(sleeps);
    PUT_CAUSE(preemptions);
    PUT_CAUSE(queued);
    PUT_CAUSE(absent);
    PUT_CAUSE(over_quota);
    PUT_CAUSE(interrupts);
    PUT_CAUSE(interrupt_time);
    PUT_CAUSE(timer_delay);
    put("}");
}

static void put_extra(int column)
{
    for (size_t i = 0; i < ms_jobs.count; i++) {
        const struct ms_job *job = ms_table_row(&ms_jobs, i);
        const char *value = job->end ? ms_extra_text(i, column) : NULL;

        put(i ? "," : "");
        put(value ? value : "null");
    }
}

static void put_extras(void)
{
    const char *heading = ms_extras.headings;

    put(",\"extras\":[");
    for (int column = 0; column < ms_extras.count; column++) {
        int length = strcspn(heading, ",");
        char text[MS_LONGEST_HEADING + 32];

        snprintf(text, sizeof(text), "%s[\"%.*s\",[", column ? "," : "", length, heading);
        put(text);
        put_extra(column);
        put("]]");
        heading += length + 1;
    }
    put("]");
}

void ms_json_send(size_t peak_heap)
{
    struct ms_scale scale = ms_raw_scale();

    put("{\"release\":[");
    put_times(&scale, offsetof(struct ms_job, release));
    put("],\"start\":[");
    put_times(&scale, offsetof(struct ms_job, start));
    put("],\"end\":[");
    put_times(&scale, offsetof(struct ms_job, end));
    put("],\"waited\":[");
    for (size_t i = 0; i < ms_jobs.count; i++)
        put_number(!i, ((struct ms_job *)ms_table_row(&ms_jobs, i))->waited);
    put("],\"counts\":[");
    for (size_t i = 0; i < ms_jobs.count; i++)
        put_counts(!i, ((struct ms_job *)ms_table_row(&ms_jobs, i))->counts);
    put("],\"peak_heap\":");
    put_number(true, peak_heap);
    put(",\"profile\":[");
    put_profile(&scale);
    put("]");
    if (ms_settings.fits_period) {
        put_member("fitted_period");
        put_number(true, ms_settings.period);
    }
    if (ms_causes.rows)
        put_causes();
    if (ms_extras.count)
        put_extras();
    put("}\n");
    flush();
}
