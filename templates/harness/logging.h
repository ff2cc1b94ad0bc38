/* Messages by level, under the names that RT-Bench's benchmarks use. */
#ifndef MS_LOGGING_H
#define MS_LOGGING_H

#include "optional_features.h"

#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

enum log_level {
    LOG_LEVEL_MIN,
    LOG_LEVEL_ERR,
    LOG_LEVEL_FILE,
    LOG_LEVEL_INFO,
    LOG_LEVEL_TRACE,
    LOG_LEVEL_DEBUG,
    LOG_LEVEL_MAX,
};

/* The value of -l. */
extern enum log_level benchmark_verbosity;

/* A task's log: stderr, unless the task sets it. */
extern FILE *log_filep;

/* Opens for appending. */
FILE *open_log_file(const char *path);
int close_log_file(FILE *file);

/* Opens `stem` followed by `ending`, or `otherwise` if there is no stem. */
FILE *open_output_file(const char *otherwise, const char *stem, const char *ending,
                       const char *mode);
int close_output_file(FILE *file);

enum extra_measurement_status {
    EXTRA_MEASUREMENT_INVALID,
    EXTRA_MEASUREMENT_VALID
};

/* A task's own measurements. It sets this up in benchmark_init, and `data` is read after each job.
 */
struct benchmark_extra_data {
    int num_elements;
    char *header; /* a heading for each element, with commas between them */
    double *data;
    enum extra_measurement_status status; /* a task may set it, to no effect */
};

extern struct benchmark_extra_data extra_measurement;

#ifdef __cplusplus
}
#endif

/* A block and not a statement, since RT-Bench lets a caller leave out the semicolon. */
#define flogf(level, file, ...)                                                                    \
    {                                                                                              \
        if ((int)benchmark_verbosity >= (int)(level))                                              \
            fprintf(file, __VA_ARGS__);                                                            \
    }
#define elogf(level, ...) flogf(level, stderr, __VA_ARGS__)
#define ologf(level, ...) flogf(level, stdout, __VA_ARGS__)

/* Older benchmarks call ologf logf. With one argument, that stays the logarithm of <math.h>. */
#define MS_13TH(a, b, c, d, e, f, g, h, i, j, k, l, chosen, ...) chosen
#define logf(...)                                                                                  \
    MS_13TH(__VA_ARGS__, ologf, ologf, ologf, ologf, ologf, ologf, ologf, ologf, ologf, ologf,     \
            ologf, (logf), )(__VA_ARGS__)

#endif
