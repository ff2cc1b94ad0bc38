/*
 * A task that prints the frames of what it allocates, also in a child. /dev/upool says which they
 * are, and /proc/kcore confirms those that the kernel maps. With -DALONE it is a program.
 */
#include <elf.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "upool.h"

#define PAGES 48

static char *block;

static int holds(uint64_t physical, uint64_t word)
{
    static Elf64_Phdr segments[64];
    static int core;
    uint64_t found = 0;

    if (!core && pread(core = open("/proc/kcore", O_RDONLY), segments, sizeof(segments),
                       sizeof(Elf64_Ehdr)) < 0)
        exit(3);
    for (Elf64_Phdr *each = segments + 1; each->p_type == PT_LOAD; each++)
        if (physical >= each->p_paddr && physical - each->p_paddr < each->p_filesz &&
            pread(core, &found, 8, each->p_offset + physical - each->p_paddr) == 8)
            return found == word;
    return 0;
}

static void report(void)
{
    char device[64];
    int page = getpagesize(), confirmed = 0, pool;

    sscanf(getenv("MEMSCOPE_HEAP"), "device:%63[^:]", device);
    pool = open(device, O_RDWR);
    printf("frames");
    for (int i = 0; i < PAGES; i++) {
        uint64_t *word = (uint64_t *)(block + i * page), address = (uintptr_t)word;

        *word = address * getpid();
        if (ioctl(pool, MS_UPOOL_LOCATE, &address))
            exit(2);
        printf(" %llx", (unsigned long long)address / page);
        confirmed += holds(address, *word);
    }
    printf("; confirmed %d\n", confirmed);
    fflush(stdout);
}

int benchmark_init(int count, void **arguments)
{
    /* The heap grows several times on the way. */
    for (int i = 0; i < 8; i++)
        block = malloc(PAGES * getpagesize() >> (7 - i));
    return !block;
}

void benchmark_execution(int count, void **arguments)
{
}

void benchmark_teardown(int count, void **arguments)
{
    report();
}

#ifdef ALONE
/* With an argument, it only takes that many MiB. */
int main(int count, char **arguments)
{
    int status = benchmark_init(0, NULL);

    if (count > 1)
        return !malloc(atoi(arguments[1]) << 20);
    if (!fork()) {
        report();
        return 0;
    }
    wait(&status);
    report();
    return status != 0;
}
#endif
