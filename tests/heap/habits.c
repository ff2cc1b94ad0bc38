/* habits WAY: does something that is right without the placer, and aborts if it goes wrong. */
#define _GNU_SOURCE
#include <assert.h>
#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define APART __attribute__((noinline, noclone))
#define PATIENCE_S 5

static const char *detail;
static sem_t arrived, released;
static volatile sig_atomic_t forks;
char guarded[MIB] __attribute__((aligned(65536)));

static size_t mib_of(const char *name)
{
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    char line[256];

    while (fgets(line, sizeof(line), file))
        if (!strncmp(line, name, strlen(name)))
            break;
    fclose(file);
    return atol(line + strlen(name)) / 1024;
}

static APART char *mapping(size_t bytes)
{
    char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    assert(start != MAP_FAILED);
    return memset(start, 1, bytes);
}

static APART char *block(size_t bytes)
{
    char *start = malloc(bytes);

    assert(start);
    return memset(start, 1, bytes);
}

static void in_a_thread(void *(*routine)(void *))
{
    pthread_t thread;

    assert(!pthread_create(&thread, NULL, routine, NULL) && !pthread_join(thread, NULL));
}

static int stay(struct dl_phdr_info *loaded, size_t size, void *state)
{
    (void)loaded, (void)size, (void)state;
    sem_post(&arrived);
    sem_wait(&released);
    return 1;
}

static void *stay_in_the_loader(void *nothing)
{
    dl_iterate_phdr(stay, NULL);
    return nothing;
}

static void loader(void)
{
    pthread_t other;
    int status;

    sem_init(&arrived, 0, 0);
    sem_init(&released, 0, 0);
    assert(!pthread_create(&other, NULL, stay_in_the_loader, NULL) && !sem_wait(&arrived));
    if (!fork()) {
        /* The placer holds other signals back while it works. */
        timer_t timer;

        timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGKILL}, &timer);
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = PATIENCE_S}, NULL);
        _exit(!block(MIB) || !block(40) || !mapping(MIB));
    }
    assert(wait(&status) > 0 && !status);
    sem_post(&released);
    pthread_join(other, NULL);
}

static void fork_now(int number)
{
    (void)number;
    if (!fork())
        _exit(0);
    wait(NULL);
    forks++;
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 100}, NULL);
}

/* Many mappings make the placer hold its lock for long. */
static void handler(void)
{
    for (int i = 0; i < 2000; i++)
        assert(mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
               MAP_FAILED);
    signal(SIGALRM, fork_now);
    raise(SIGALRM);
    while (forks < 30)
        munmap((void *)MIB, 1);
    signal(SIGALRM, SIG_IGN);
}

/* Prints the most MiB of huge pages that it held, with two mappings at a time. */
static void unordered(void)
{
    char *held[2] = {0};
    size_t most = 0;

    for (volatile int turn = 0; turn < 5; turn++) {
        if (held[turn % 2])
            munmap(held[turn % 2], 4 * MIB);
        held[turn % 2] = mapping(4 * MIB);
        most = mib_of("AnonHugePages:") > most ? mib_of("AnonHugePages:") : most;
    }
    printf("%zu\n", most);
}

static void *deep(void *nothing)
{
    char local[6 * MIB];

    memset(local, 1, sizeof(local));
    printf("%d\n", mib_of("AnonHugePages:") > 0);
    return nothing;
}

static void *also_deep(void *nothing)
{
    deep(nothing);
    return guarded;
}

/* The second thread gets the first one's stack. */
static void stacks(void)
{
    in_a_thread(deep);
    in_a_thread(also_deep);
}

static void *runs_on_its_stack(void *nothing)
{
    char local[MIB], line[256], allowed[8];
    FILE *maps = fopen("/proc/self/maps", "r");
    unsigned long start, end, address = (unsigned long)memset(local, 1, sizeof(local));

    while (fgets(line, sizeof(line), maps))
        if (sscanf(line, "%lx-%lx %7s", &start, &end, allowed) == 3 &&
            address - start < end - start)
            assert(!strcmp(allowed, "rwxp"));
    return nothing;
}

static void executable(void)
{
    runs_on_its_stack(NULL);
    in_a_thread(runs_on_its_stack);
}

static void sparse(void)
{
    char *table = NULL;

    for (volatile int turn = 0; turn < 2; turn++) {
        free(table);
        assert((table = calloc(128, MIB)) && !table[0] && !table[MIB] && !table[128 * MIB - 1]);
        table[0] = table[MIB] = table[128 * MIB - 1] = 1;
    }
    assert((table = realloc(table, 160 * MIB)) && table[MIB] && table[128 * MIB - 1]);
    assert(mib_of("Rss:") < 32);
}

static void limited(void)
{
    assert(!setrlimit(RLIMIT_AS, &(struct rlimit){1536 * MIB, 1536 * MIB}));
    assert(block(MIB));
    assert(mmap(NULL, 1024 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

static void paged(void)
{
    char *start = pvalloc(MIB + 1);

    assert((size_t)start % getpagesize() == 0 && malloc_usable_size(start) >= MIB + getpagesize());
    free(memset(start, 1, MIB));
}

/* As a library's constructor would, before the placer's. */
static void guard_early(int count, char **words)
{
    if (count > 1 && !strcmp(words[1], "guard"))
        assert(!mprotect(memset(guarded, 1, MIB), getpagesize(), PROT_NONE));
}
static void (*const early)(int, char **)
    __attribute__((section(".preinit_array"), used)) = guard_early;

static void guard(void)
{
    assert(access(guarded, F_OK) && guarded[MIB - 1] == 1);
}

/* With a detail, it opens that file in stderr's place, and has a block that is not planned. */
static void data(void)
{
    block(MIB);
    if (!detail)
        return;
    close(STDERR_FILENO);
    assert(open(detail, O_WRONLY | O_CREAT, 0600) == STDERR_FILENO && block(2 * MIB));
}

static void *free_twice(void *nothing)
{
    for (volatile int turn = 0; turn < 1000; turn++) {
        char *volatile start = block(100);

        if (detail)
            free(start);
        if (detail)
            free(start);
    }
    return nothing;
}

static void twice(void)
{
    in_a_thread(free_twice);
}

static char *links[4096];

static void *free_links(void *nothing)
{
    for (size_t i = 0; i < sizeof(links) / sizeof(*links); i++)
        free(links[i]);
    return nothing;
}

static void *make_links(void *size)
{
    for (size_t i = 0; i < sizeof(links) / sizeof(*links); i++)
        links[i] = block((size_t)size);
    return NULL;
}

static void *make_and_free_links(void *nothing)
{
    make_links((void *)1000);
    return free_links(nothing);
}

/* It never holds over 4 MiB: in many sizes, in many threads, and freed by other threads. */
static void passing(void)
{
    for (size_t turn = 0; turn < 30; turn++) {
        in_a_thread(make_and_free_links);
        make_links((void *)(1000 - 16 * turn));
        if (turn % 3)
            in_a_thread(free_links);
        else
            free_links(NULL);
    }
}

/* One thread frees 4 MiB of small blocks, and then takes as much in larger ones. */
static void *change_sizes(void *nothing)
{
    make_and_free_links(nothing);
    for (volatile int count = 0; count < 1000; count++)
        block(4000);
    return nothing;
}

static void phases(void)
{
    in_a_thread(change_sizes);
}

static void creeping(void)
{
    const size_t step = MIB / 8;
    char *start = mapping(2 * MIB);

    for (size_t bytes = 2 * MIB; bytes < 6 * MIB + step; bytes += step) {
        assert((start = mremap(start, bytes, bytes + step, MREMAP_MAYMOVE)) != MAP_FAILED);
        assert(start[bytes - 1] == 1);
        memset(start + bytes, 1, step);
    }
}

static volatile bool is_over;

static void *read_lines(void *file)
{
    while (!is_over) {
        char *line = NULL;
        size_t room = 0;

        rewind(file);
        assert(getline(&line, &room, file) > 0);
        free(line);
    }
    return NULL;
}

static void *flush_all(void *nothing)
{
    while (!is_over)
        fflush(NULL);
    return nothing;
}

static void fork_often(int count)
{
    while (count--) {
        if (!fork())
            _exit(0);
        wait(NULL);
    }
    is_over = true;
}

static void streams(void)
{
    FILE *file = tmpfile();
    pthread_t reader, flusher;

    assert(fwrite(block(MIB), MIB, 1, file) && !pthread_create(&reader, NULL, read_lines, file));
    assert(!pthread_create(&flusher, NULL, flush_all, NULL));
    fork_often(100);
    assert(!pthread_join(reader, NULL) && !pthread_join(flusher, NULL));
}

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;

static void hold_log(void)
{
    pthread_mutex_lock(&log_lock);
}

static void release_log(void)
{
    pthread_mutex_unlock(&log_lock);
}

/* As a library's constructor would, before the first allocation. */
static void watch_forks(void)
{
    pthread_atfork(hold_log, release_log, release_log);
}
static void (*const also_early)(void)
    __attribute__((section(".preinit_array"), used)) = watch_forks;

static void *write_log(void *nothing)
{
    while (!is_over) {
        hold_log();
        free(block(MIB / 8));
        fflush(NULL);
        release_log();
        usleep(10);
    }
    return nothing;
}

static void logging(void)
{
    pthread_t logger;

    assert(!pthread_create(&logger, NULL, write_log, NULL));
    fork_often(100);
    pthread_join(logger, NULL);
}

static void *scribble(void *table)
{
    sem_post(&arrived);
    for (size_t at = 0; !is_over; at += MIB)
        ((volatile char *)table)[at % (16 * MIB)]++;
    return NULL;
}

/* Prints its MiB of huge pages, as the next three do. */
static void scribbling(void)
{
    pthread_t other;

    sem_init(&arrived, 0, 0);
    assert(!pthread_create(&other, NULL, scribble, mapping(16 * MIB)) && !sem_wait(&arrived));
    fork_often(5);
    pthread_join(other, NULL);
    printf("%zu\n", mib_of("AnonHugePages:"));
}

/* As numpy does with its arrays. */
static void advising(void)
{
    char *start = aligned_alloc(2 * MIB, 16 * MIB);

    assert(!madvise(start, 16 * MIB, MADV_HUGEPAGE));
    memset(start, 1, 16 * MIB);
    printf("%zu\n", mib_of("AnonHugePages:"));
}

/* With a detail, it has no descriptor left while it maps. */
static void crowded(void)
{
    struct rlimit usual;

    getrlimit(RLIMIT_NOFILE, &usual);
    if (detail)
        assert(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max}));
    mapping(8 * MIB);
    setrlimit(RLIMIT_NOFILE, &usual);
    printf("%zu\n", mib_of("AnonHugePages:"));
}

/* As interpreters do, to guard their recursion. */
static void bounded(void)
{
    char local[6 * MIB];
    pthread_attr_t attributes;
    size_t size;
    void *low;

    memset(local, 1, sizeof(local));
    assert(!pthread_getattr_np(pthread_self(), &attributes));
    assert(!pthread_attr_getstack(&attributes, &low, &size));
    assert((char *)low + MIB < local && local + sizeof(local) <= (char *)low + size);
    printf("%zu\n", mib_of("AnonHugePages:"));
}

/* With a detail, it ends in that way before it has its block. */
static void ending(void)
{
    char *words[] = {"sh", "-c", "echo $0 $WORD", "next", NULL},
         *variables[] = {"WORD=given", NULL};
    const char *way = detail ? detail : "", *shell = "/bin/sh";

    setenv("WORD", "given", 1);
    if (!strcmp(way, "closing"))
        for (int descriptor = 3; descriptor < 1024; descriptor++)
            close(descriptor);
    if (!strcmp(way, "execv") || !strcmp(way, "closing"))
        execv(shell, words);
    if (!strcmp(way, "execvp"))
        execvp("sh", words);
    if (!strcmp(way, "execl"))
        execl(shell, words[0], words[1], words[2], words[3], NULL);
    if (!strcmp(way, "execlp"))
        execlp("sh", words[0], words[1], words[2], words[3], NULL);
    unsetenv("WORD");
    if (!strcmp(way, "execle"))
        execle(shell, words[0], words[1], words[2], words[3], NULL, variables);
    if (!strcmp(way, "fexecve"))
        fexecve(open(shell, O_RDONLY), words, variables);
    if (!strcmp(way, "_exit"))
        _exit(0);
    if (!strcmp(way, "quick_exit"))
        quick_exit(0);
    if (!strcmp(way, "failing"))
        assert(execv("/absent", words));
    if (!strcmp(way, "vfork") && !vfork())
        execve(shell, words, variables);
    wait(NULL);
    block(MIB);
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {{"loader", loader},     {"handler", handler},       {"unordered", unordered},
                {"stacks", stacks},     {"executable", executable}, {"sparse", sparse},
                {"limited", limited},   {"paged", paged},           {"guard", guard},
                {"data", data},         {"twice", twice},           {"ending", ending},
                {"passing", passing},   {"phases", phases},         {"creeping", creeping},
                {"streams", streams},   {"logging", logging},       {"scribbling", scribbling},
                {"advising", advising}, {"crowded", crowded},       {"bounded", bounded}};

    detail = count > 2 ? words[2] : NULL;
    for (size_t i = 0; i < sizeof(ways) / sizeof(*ways); i++)
        if (!strcmp(words[1], ways[i].name))
            return ways[i].run(), 0;
    return 2;
}
