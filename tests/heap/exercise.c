/* Uses the malloc family in one of several ways, and aborts on the first broken promise. */
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SLOTS 256
#ifndef LEAST
#define LEAST 1
#endif

static long amount;
static int stop;

static void check(const unsigned char *bytes, size_t size, unsigned char value)
{
    for (size_t i = 0; i < size; i++)
        assert(bytes[i] == value);
}

/* Each block holds its own byte, so that any overlap shows. */
static void *churn(void *seed_value)
{
    unsigned int seed = (uintptr_t)seed_value;
    unsigned char *blocks[SLOTS] = {0};
    size_t sizes[SLOTS] = {0};

    for (long step = 0; step < amount && !__atomic_load_n(&stop, __ATOMIC_RELAXED); step++) {
        int slot = rand_r(&seed) % SLOTS, how = rand_r(&seed) % 4;
        size_t size = LEAST + rand_r(&seed) % (1 << rand_r(&seed) % (step % 64 ? 12 : 19));
        size_t alignment = how == 3 ? (size_t)8 << rand_r(&seed) % 12 : 2 * sizeof(void *);

        check(blocks[slot], sizes[slot], slot);
        if (how)
            free(blocks[slot]);
        if (how == 0) {
            blocks[slot] = realloc(blocks[slot], size);
            check(blocks[slot], size < sizes[slot] ? size : sizes[slot], slot);
        } else if (how == 1) {
            blocks[slot] = malloc(size);
        } else if (how == 2) {
            check(blocks[slot] = calloc(size, 1), size, 0);
        } else {
            assert(!posix_memalign((void **)&blocks[slot], alignment, size));
        }
        sizes[slot] = malloc_usable_size(blocks[slot]);
        assert((uintptr_t)blocks[slot] % alignment == 0 && sizes[slot] >= size);
        memset(blocks[slot], slot, sizes[slot]);
    }
    for (int slot = 0; slot < SLOTS; slot++)
        free(blocks[slot]);
    return NULL;
}

static void threads(void)
{
    pthread_t others[3];

    for (uintptr_t i = 0; i < 3; i++)
        assert(!pthread_create(&others[i], NULL, churn, (void *)i));
    for (int i = 0; i < 3; i++)
        pthread_join(others[i], NULL);
}

static int status_of(pid_t child)
{
    int status;

    assert(waitpid(child, &status, 0) == child && WIFEXITED(status));
    return WEXITSTATUS(status);
}

/* With a thread and an open file, glibc itself writes to the child's heap. */
static void forks(void)
{
    FILE *file = tmpfile();
    unsigned char *ours = malloc(100000);
    pthread_t other;

    amount = 1 << 30;
    assert(file && !pthread_create(&other, NULL, churn, NULL));
    for (int round = 1; round <= 10; round++) {
        pid_t child;

        memset(ours, round, 100000);
        if (!(child = fork())) {
            amount = 300;
            churn(NULL);
            check(ours, 100000, round);
            memset(ours, 0xee, 100000);
            if (!(child = fork()))
                _exit(ours[0] != 0xee);
            _exit(status_of(child));
        }
        memset(ours, 0xff, 100000);
        assert(status_of(child) == 0);
        check(ours, 100000, 0xff);
    }
    __atomic_store_n(&stop, 1, __ATOMIC_RELAXED);
    pthread_join(other, NULL);
}

static void limits(void)
{
    volatile size_t vast = SIZE_MAX - 8, odd = 24;
    void *block = malloc(0), *other = malloc(0);

    assert(block && other && block != other);
    assert(!malloc(vast) && errno == ENOMEM);
    assert(!calloc(vast / 2, 4) && !realloc(block, vast) && !pvalloc(vast) && !memalign(64, vast));
    assert(posix_memalign(&other, odd, 8) == EINVAL && !aligned_alloc(odd, 48));
    assert((uintptr_t)valloc(1) % getpagesize() == 0 && (uintptr_t)memalign(odd, 1) % 32 == 0);
    assert(malloc_usable_size(pvalloc(1)) >= (size_t)getpagesize() && !malloc_usable_size(NULL));
    assert(mallopt(M_MMAP_MAX, 0) && !malloc_trim(0));
}

/* Each round needs `amount` bytes in a new shape, which fits only if freed blocks join. */
static void reuse(void)
{
    for (size_t size = 256; size <= (size_t)amount; size *= 4) {
        void **chain = NULL, **link;

        for (size_t i = 0; i < amount / size; i++) {
            link = malloc(size);
            *link = chain;
            chain = link;
        }
        for (; chain; chain = link) {
            link = *chain;
            free(chain);
        }
    }
}

static void grow(void)
{
    char *block = NULL;

    for (long size = 1000; size <= amount; size += 1000)
        (block = realloc(block, size))[size - 1] = 1;
}

/* Prints a block's address, and the kernel's view of it, in the child of a fork. */
static void where(void)
{
    char *block = memset(malloc(amount), 1, amount), line[512];
    pid_t child = fork();

    if (child)
        exit(status_of(child));
    printf("%lx\n", (unsigned long)memset(block, 2, amount));
    for (int i = 0; i < 2; i++) {
        FILE *file = fopen(i ? "/proc/self/numa_maps" : "/proc/self/smaps", "r");

        while (file && fgets(line, sizeof(line), file))
            fputs(line, stdout);
    }
}

static void twice(void)
{
    void *volatile block = malloc(100);

    free(block);
    free(block);
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {{"threads", threads}, {"forks", forks}, {"limits", limits}, {"reuse", reuse},
                {"grow", grow},       {"where", where}, {"twice", twice}};

    amount = count > 2 ? atol(words[2]) : 0;
    for (size_t i = 0; i < sizeof(ways) / sizeof(*ways); i++)
        if (!strcmp(words[1], ways[i].name))
            return ways[i].run(), 0;
    return 2;
}
