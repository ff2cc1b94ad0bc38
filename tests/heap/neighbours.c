/*
 * Fills two adjoining variables, with room around them, and prints its MiB of huge pages. With an
 * argument, it asks for huge pages in 4 MiB of the upper one.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define MIB (1 << 20)

char before[2 * MIB], lower[8 * MIB], upper[8 * MIB], after[2 * MIB];

int main(int count, char **words)
{
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    char line[256];

    (void)words;
    if (count > 1)
        madvise(upper + MIB + -(uintptr_t)(upper + MIB) % (2 * MIB), 4 * MIB, MADV_HUGEPAGE);
    memset(lower, 1, sizeof(lower));
    memset(upper, 1, sizeof(upper));
    while (fgets(line, sizeof(line), file))
        if (!strncmp(line, "AnonHugePages:", strlen("AnonHugePages:")))
            printf("%ld\n", atol(strchr(line, ':') + 1) / 1024);
    return 0;
}
