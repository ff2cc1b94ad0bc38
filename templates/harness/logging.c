/* Weak, since benchmarks written for other releases of RT-Bench define some of these themselves. */
#include "logging.h"

#include <limits.h>

__attribute__((weak)) enum log_level benchmark_verbosity = LOG_LEVEL_INFO;
__attribute__((weak)) FILE *log_filep;
__attribute__((weak)) struct benchmark_extra_data extra_measurement;

__attribute__((weak)) FILE *open_log_file(const char *path)
{
    return fopen(path, "ae");
}

__attribute__((weak)) int close_log_file(FILE *file)
{
    return file == stderr ? fflush(file) : fclose(file);
}

__attribute__((weak)) FILE *open_output_file(const char *otherwise, const char *stem,
                                             const char *ending, const char *mode)
{
    /* A path that this cuts short is still too long to open. */
    char path[PATH_MAX + 1];

    snprintf(path, sizeof(path), "%s%s", stem ? stem : otherwise, stem ? ending : "");
    return fopen(path, mode ? mode : "a");
}

__attribute__((weak)) int close_output_file(FILE *file)
{
    return close_log_file(file);
}
