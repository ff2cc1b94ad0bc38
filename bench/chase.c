/*
 * A pointer chase that shares nothing with memscope's: chase BYTES SECONDS prints ns for each load.
 * One node on each 64-byte line, in one random cycle, on transparent huge pages where there are
 * any.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "seconds.h"

#define HUGE_PAGE (2UL << 20)
#define BATCH 16384

struct node {
    struct node *next;
    char rest[64 - sizeof(void *)];
};

static struct node *follow(struct node *at, size_t loads)
{
    while (loads--)
        at = *(struct node *volatile *)&at->next;
    return at;
}

/* Where other tenants crowd the last cache, a chase that starts in it stays, and one that starts
 * in memory may never get in. This one starts in memory. */
static void flush(struct node *nodes, size_t lines)
{
#if defined(__x86_64__)
    for (size_t i = 0; i < lines; i++)
        __asm__ volatile("clflush %0" : "+m"(nodes[i]));
    __asm__ volatile("mfence" : : : "memory");
#elif defined(__aarch64__)
    for (size_t i = 0; i < lines; i++)
        __asm__ volatile("dc civac, %0" : : "r"(&nodes[i]) : "memory");
    __asm__ volatile("dsb sy" : : : "memory");
#else
    (void)nodes, (void)lines;
#endif
}

int main(int count, char **arguments)
{
    size_t bytes = count == 3 ? strtoull(arguments[1], NULL, 10) : 0, lines = bytes / 64, loads = 0;
    size_t length = (bytes + HUGE_PAGE - 1) & -HUGE_PAGE,
           *order = calloc(lines + 1, sizeof(*order));
    struct node *nodes = aligned_alloc(HUGE_PAGE, length), *at;
    double start;

    if (!lines || !order || !nodes)
        return EXIT_FAILURE;
    madvise(nodes, length, MADV_HUGEPAGE);
    for (size_t i = 0; i < lines; i++) {
        size_t other = drand48() * (i + 1);

        order[i] = order[other];
        order[other] = i;
    }
    for (size_t i = 0; i < lines; i++)
        nodes[order[i]].next = &nodes[order[(i + 1) % lines]];
    flush(nodes, lines);
    at = follow(&nodes[order[0]], lines < 1 << 20 ? lines : 1 << 20);
    for (start = seconds(); seconds() - start < atof(arguments[2]); loads += BATCH)
        at = follow(at, BATCH);
    printf("%f\n", (seconds() - start) * 1e9 / loads);
    return EXIT_SUCCESS;
}
