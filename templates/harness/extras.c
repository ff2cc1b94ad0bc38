/* The task's own measurements of each job, by either of RT-Bench's two interfaces. */
#include "harness.h"

#include <locale.h>
#include <math.h>
#include <string.h>

#include "logging.h"

/* Either may be absent, or have its C++ name. The older benchmark_log_data returns a float. */
const char *log_header(void) __asm__("benchmark_log_header") __attribute__((weak));
const char *cxx_log_header(void) __asm__("_Z20benchmark_log_headerv") __attribute__((weak));
void log_data(void) __asm__("benchmark_log_data") __attribute__((weak));
void cxx_log_data(void) __asm__("_Z18benchmark_log_datav") __attribute__((weak));

/* optional_features.h defines it in a task that is compiled with EXTENDED_REPORT. */
extern int extended_report __asm__("ms_extended_report") __attribute__((weak));

struct ms_extras ms_extras;

static void (*fill_array)(void);
static float (*give_value)(void);

static void check_headings(void)
{
    const char *heading = ms_extras.headings;
    int count = 0;

    do {
        size_t length = strcspn(heading, ",");

        if (!length || length > MS_LONGEST_HEADING)
            ms_fail(1, "a heading of the task's measurements is empty or long. Use 1 to %d bytes.",
                    MS_LONGEST_HEADING);
        for (; length; length--, heading++)
            if ((unsigned char)*heading < ' ' || *heading == '"' || *heading == '\\')
                ms_fail(1, "a heading of the task's measurements holds a quote, a backslash or a "
                           "control character. Remove it.");
        count++;
    } while (*heading++);
    if (count != ms_extras.count)
        ms_fail(1,
                "the task has %d headings for %d measurements. Give each one heading, with commas "
                "between them.",
                count, ms_extras.count);
}

void ms_extras_open(void)
{
    const char *(*header)(void) = log_header ? log_header : cxx_log_header;
    void (*data)(void) = log_data ? log_data : cxx_log_data;
    const char *headings;

    if (extra_measurement.num_elements > 0) {
        if (!extra_measurement.header || !extra_measurement.data)
            ms_fail(1, "extra_measurement lacks its header or data. Set both in benchmark_init.");
        ms_extras.count = extra_measurement.num_elements;
        headings = extra_measurement.header;
        fill_array = data;
    } else if (&extended_report && header && data) {
        ms_extras.count = 1;
        headings = header();
        give_value = (float (*)(void))data;
    } else {
        return;
    }
    /* RT-Bench's benchmarks give their headings with or without a comma in front. */
    ms_extras.headings = headings + (*headings == ',');
    check_headings();
    ms_extras.values.row_size = ms_extras.count * sizeof(double);
    ms_table_reserve(&ms_extras.values, ms_jobs.capacity);
}

void ms_extras_note(void)
{
    double *values;

    if (!ms_extras.count)
        return;
    values = ms_table_row(&ms_extras.values, ms_jobs.count);
    if (give_value) {
        *values = give_value();
        return;
    }
    if (fill_array)
        fill_array();
    memcpy(values, extra_measurement.data, ms_extras.values.row_size);
}

const char *ms_extra_text(size_t job, int column)
{
    static char text[32];
    double value = ((double *)ms_table_row(&ms_extras.values, job))[column];
    locale_t own;

    if (!isfinite(value))
        return NULL;
    /* The task may have set a locale with a decimal comma. glibc allocates nothing for "C". */
    own = uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
    snprintf(text, sizeof(text), "%.17g", value);
    uselocale(own);
    return text;
}
