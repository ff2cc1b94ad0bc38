/*
 * planted MIB STEPS: five objects. One is bound by misses, and one is used four times as often but
 * lives in the cache. The three others are larger, and are only filled.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define PAGE 4096
#define LINE 64
#define CACHED_WORDS 2048
#define CACHED_USES 4

static char archive[8 << 20];

static __attribute__((noinline)) void *filled(size_t bytes)
{
    void *block = malloc(bytes);

    if (!block)
        exit(1);
    return memset(block, 1, bytes);
}

int main(int count, char **arguments)
{
    size_t bytes = (count > 1 ? strtoul(arguments[1], NULL, 10) : 32) << 20;
    long steps = count > 2 ? atol(arguments[2]) : 32000000;
    uint64_t *cached = filled(bytes * 9 / 8);
    uint64_t *missed = filled(bytes);
    char *idle = filled(bytes * 5 / 4);
    char *mapped =
        mmap(NULL, bytes / 2, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t state = 1, sum = 0;

    if (mapped == MAP_FAILED)
        return 1;
    memset(mapped, 2, bytes / 2);
    memset(archive, count, sizeof(archive));
    for (long step = 0; step < steps; step++) {
        size_t page = (state >> 32) * (bytes / PAGE) >> 32;

        /* One line of each page, so that it is the TLB that misses. */
        state =
            (state + missed[(page * PAGE + page * LINE % PAGE) / 8]) * 6364136223846793005ULL + 1;
        for (int use = 0; use < CACHED_USES; use++)
            sum += cached[(step * CACHED_USES + use) % CACHED_WORDS]++;
    }
    printf("%llu\n", (unsigned long long)(state + sum + idle[state % bytes] + mapped[state % 4096] +
                                          archive[state % sizeof(archive)]));
    return 0;
}
