/* What a task defines. The first three get the words after -b: their count, and the strings. */
#ifndef MS_PERIODIC_BENCHMARK_H
#define MS_PERIODIC_BENCHMARK_H

#include "optional_features.h"

/* RT-Bench's benchmarks count on getting these from here. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Once, untimed. A negative result fails the task. */
int benchmark_init(int count, void **arguments);

/* One job. */
void benchmark_execution(int count, void **arguments);

/* Once, untimed. */
void benchmark_teardown(int count, void **arguments);

/* Optional, and untimed: after the last job, NULL if its result is right, else what is wrong. */
const char *benchmark_verify(void);

/*
 * Optional, and untimed: benchmark_log_data runs after each job. It is not declared here, since
 * RT-Bench has had two. `void benchmark_log_data(void)` fills logging.h's extra_measurement.
 * With EXTENDED_REPORT, `float benchmark_log_data(void)` gives one value, for the heading that
 * `const char *benchmark_log_header(void)` gives.
 */

#ifdef __cplusplus
}
#endif

#endif
