/* unforeseen [WAY]: with a WAY, it does what a profile without one has not seen. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define MIB ((size_t)1 << 20)

static void map_and_touch(size_t bytes)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    volatile char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);

    if (start == MAP_FAILED)
        exit(1);
    start[bytes - 1] = 1;
}

static char *block(size_t bytes)
{
    char *start = malloc(bytes);

    if (!start)
        exit(1);
    return memset(start, 1, bytes);
}

static void mixed(void)
{
    char *first = block(MIB), *second, *third;

    map_and_touch(64 * MIB);
    second = block(8 * MIB);
    third = block(8 * MIB);
    free(third);
    free(second);
    free(first);
}

static void cancelled(void)
{
    int state;

    pthread_cancel(pthread_self());
    free(block(MIB));
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    if (state != PTHREAD_CANCEL_ENABLE)
        exit(1);
}

int main(int count, char **arguments)
{
    const char *way = count > 1 ? arguments[1] : "";

    if (!strcmp(way, "mixed"))
        mixed();
    if (!strcmp(way, "vast"))
        map_and_touch(MIB << 20);
    if (!strcmp(way, "cancelled"))
        cancelled();
    puts("done");
    return 0;
}
