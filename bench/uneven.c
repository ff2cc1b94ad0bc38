/* A task of fixed work. Every 10th job does it as many times as the argument says. */
#include "periodic_benchmark.h"
#include <stdint.h>
#include <stdlib.h>

#define STEPS 200000

static unsigned long jobs, factor;
static volatile uint64_t state = 1;

int benchmark_init(int count, void **arguments)
{
    factor = count ? strtoul(arguments[0], NULL, 10) : 1;
    return 0;
}

void benchmark_execution(int count, void **arguments)
{
    unsigned long steps = ++jobs % 10 ? STEPS : factor * STEPS;
    uint64_t value = state;

    while (steps--)
        value = (value ^ value >> 29) * UINT64_C(6364136223846793005) + 1;
    state = value;
}

void benchmark_teardown(int count, void **arguments)
{
}
