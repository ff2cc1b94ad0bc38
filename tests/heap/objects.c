/*
 * objects UNIT [WAY]: makes an object of each kind, of some UNITs of KiB, and says where a page
 * near the start and one near the end of each lies: "huge", "base", or its physical address in a
 * pool. With -DTASK it is a task.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "upool.h"

#ifndef STATIC_BYTES
#define STATIC_BYTES (16 << 20)
#endif
#define APART __attribute__((noinline, noclone))
#define CHECK(fact) ((fact) ? (void)0 : (printf("failed: %s\n", #fact), exit(1)))

char table[STATIC_BYTES];
char seeded[STATIC_BYTES] = {[STATIC_BYTES / 4] = 41, [STATIC_BYTES - 1] = 42};
static size_t unit;

static void locate(const char *address, char *place)
{
    uint64_t located = (uintptr_t)address;
    unsigned long start, end, size = 0, huge;
    char line[512];
    FILE *maps;

    for (char name[] = "/dev/upool0"; name[10] <= '9'; name[10]++) {
        int pool = open(name, O_RDWR), found = !ioctl(pool, MS_UPOOL_LOCATE, &located);

        close(pool);
        if (found && sprintf(place, "%llu", (unsigned long long)located))
            return;
    }
    strcpy(place, "base");
    maps = fopen("/proc/self/smaps", "r");
    while (fgets(line, sizeof(line), maps)) {
        if (sscanf(line, "%lx-%lx", &start, &end) == 2)
            size = start <= located && located < end ? (end - start) / 1024 : 0;
        if (size && sscanf(line, "AnonHugePages: %lu", &huge) == 1 && huge == size)
            strcpy(place, "huge");
    }
    fclose(maps);
}

static void tell(const char *name, const char *first, const char *second)
{
    char places[2][32];

    locate(first, places[0]);
    locate(second, places[1]);
    printf("%s %s %s\n", name, places[0], places[1]);
    fflush(stdout);
}

static void fill_and_tell(const char *name, char *start, size_t bytes)
{
    memset(start, 7, bytes);
    tell(name, start + bytes / 4, start + bytes / 4 * 3);
}

static APART void *wrapper(size_t bytes)
{
    void *block = malloc(bytes);

    CHECK(block);
    return block;
}

static APART char *first(void)
{
    return memset(wrapper(8 * unit), 1, 8 * unit);
}

static APART char *second(void)
{
    return memset(wrapper(8 * unit), 2, 8 * unit);
}

static APART char *zeroed(void)
{
    char *block = calloc(4, unit);

    CHECK(block && !block[0] && !memcmp(block, block + 1, 4 * unit - 1));
    return block;
}

static APART char *grown(void)
{
    char *block = NULL;

    for (size_t bytes = 64; bytes <= 8 * unit; bytes *= 2) {
        CHECK((block = realloc(block, bytes)) && (bytes == 64 || block[bytes / 2 - 1] == 3));
        memset(block, 3, bytes);
    }
    return block;
}

static APART char *aligned(void)
{
    void *block;

    CHECK(!posix_memalign(&block, 8192, 4 * unit) && (uintptr_t)block % 8192 == 0);
    return block;
}

static APART char *mapped(void)
{
    char *start = mmap(NULL, 4 * unit, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    CHECK(start != MAP_FAILED);
    memset(start, 4, 4 * unit);
    start = mremap(start, 4 * unit, 8 * unit, MREMAP_MAYMOVE);
    CHECK(start != MAP_FAILED && start[4 * unit - 1] == 4 && !start[4 * unit]);
    /* A task's memory is locked, and Linux drops no locked page. */
    munlock(start, 8 * unit);
    CHECK(!madvise(start, 4 * unit, MADV_DONTNEED) && !start[0] && !start[4 * unit - 1]);
    return start;
}

static APART void nodes(void)
{
    char *early = NULL, *late = NULL;

    for (size_t count = 0; count < 8 * unit / 64; count++) {
        char *node = memset(malloc(56), 5, 56);

        early = count == 2 * unit / 64 ? node : early;
        late = count == 6 * unit / 64 ? node : late;
    }
    tell("nodes", early, late);
}

static APART void *deep(void *name)
{
    char local[STATIC_BYTES / 8 * 3];

    memset(local, 6, sizeof(local));
    tell(name, local + sizeof(local) / 2, local + sizeof(local) / 2);
    return NULL;
}

static APART char *unseen(void)
{
    return memset(wrapper(2 * unit), 8, 2 * unit);
}

static void in_a_child(char *block)
{
    int status;

    if (!fork()) {
        CHECK(block[unit] == 7 && table[STATIC_BYTES / 2] == 7);
        fill_and_tell("child", block, 8 * unit);
        block[0] = table[0] = 9;
        _exit(0);
    }
    CHECK(wait(&status) > 0 && !status && block[0] == 7 && table[0] == 7);
    fill_and_tell("parent", block, 8 * unit);
}

static void run(const char *way)
{
    /* Its pages are first touched when all else is done. */
    char *late = wrapper(4 * unit), *block = first();
    pthread_t thread;

    CHECK(seeded[STATIC_BYTES / 4] == 41 && seeded[STATIC_BYTES - 1] == 42 && !table[4096]);
    fill_and_tell("first", block, 8 * unit);
    if (strcmp(way, "fewer"))
        fill_and_tell("second", second(), 8 * unit);
    fill_and_tell("zeroed", zeroed(), 4 * unit);
    fill_and_tell("grown", grown(), 8 * unit);
    fill_and_tell("aligned", aligned(), 4 * unit);
    fill_and_tell("mapped", mapped(), 8 * unit);
    fill_and_tell("table", table, sizeof(table));
    fill_and_tell("seeded", seeded, sizeof(seeded));
    nodes();
    deep("stack");
    CHECK(!pthread_create(&thread, NULL, deep, "thread") && !pthread_join(thread, NULL));
    if (!strcmp(way, "more"))
        fill_and_tell("unseen", unseen(), 2 * unit);
    if (!strcmp(way, "forks"))
        in_a_child(block);
    fill_and_tell("late", late, 4 * unit);
}

#ifdef TASK
int benchmark_init(int count, void **arguments)
{
    unit = (size_t)atol(arguments[count - 1]) << 10;
    run("");
    return 0;
}

void benchmark_execution(int count, void **arguments)
{
    table[count] += !arguments;
}

void benchmark_teardown(int count, void **arguments)
{
    (void)count, (void)arguments;
}
#else
int main(int count, char **arguments)
{
    unit = (size_t)atol(arguments[1]) << 10;
    run(count > 2 ? arguments[2] : "");
    /* As GNU's tools do. */
    return fclose(stderr);
}
#endif
