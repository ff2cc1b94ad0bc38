/* Jobs of equal work, of which every tenth does one more thing: -b WHAT N. */
#define _GNU_SOURCE
#include "periodic_benchmark.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define USUAL_WORK 200000

static long long used(void)
{
    struct timespec time;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static double steps_in_a_nanosecond;
static int rival = -1;

static void take_steps(long steps)
{
    for (unsigned long value = 3; steps > 0; steps--) {
        value *= value;
        __asm__ volatile("" : "+r"(value));
    }
}

static void work(long nanoseconds)
{
    take_steps(nanoseconds * steps_in_a_nanosecond);
}

static void touch_new_pages(long count)
{
    size_t length = count * getpagesize();
    char *pages = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    madvise(pages, length, MADV_NOHUGEPAGE);
    for (size_t offset = 0; offset < length; offset += getpagesize())
        ((volatile char *)pages)[offset] = 1;
    munmap(pages, length);
}

/* Another process on the same CPU, which works when it is told to. */
static void start_rival(long nanoseconds)
{
    int ends[2];
    char order;

    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    rival = ends[0];
    if (fork())
        return;
    close(rival);
    while (read(ends[1], &order, 1) == 1) {
        work(nanoseconds);
        send(ends[1], &order, 1, 0);
    }
    _exit(0);
}

/* The job stays runnable, and offers its CPU until the rival has had its turn. */
static void meet_rival(void)
{
    char order = 0;

    send(rival, &order, 1, 0);
    while (recv(rival, &order, 1, MSG_DONTWAIT) != 1)
        sched_yield();
}

static void *spin(void *nothing)
{
    for (;;)
        work(USUAL_WORK);
    return nothing;
}

/* This thread then keeps to its CPU, and so does the rival that it starts. */
static void start_thread_elsewhere(void)
{
    cpu_set_t own, others;
    pthread_t thread;

    CPU_ZERO(&own);
    CPU_SET(sched_getcpu(), &own);
    sched_getaffinity(0, sizeof(others), &others);
    CPU_XOR(&others, &others, &own);
    sched_setaffinity(0, sizeof(own), &own);
    pthread_create(&thread, NULL, spin, NULL);
    pthread_setaffinity_np(thread, sizeof(others), &others);
}

int benchmark_init(int count, void **arguments)
{
    long long start = used();

    take_steps(1000000);
    steps_in_a_nanosecond = 1e6 / (used() - start);
    if (count != 2)
        return -1;
    if (!strcmp(arguments[0], "rival-and-thread"))
        start_thread_elsewhere();
    if (!strncmp(arguments[0], "rival", strlen("rival")))
        start_rival(atol(arguments[1]));
    return 0;
}

void benchmark_execution(int count, void **arguments)
{
    static long jobs;
    long amount = atol(arguments[1]);

    (void)count;
    work(strcmp(arguments[0], "always") ? USUAL_WORK : amount);
    if (++jobs % 10)
        return;
    if (!strcmp(arguments[0], "fault"))
        touch_new_pages(amount);
    if (!strcmp(arguments[0], "work"))
        work(amount);
    if (!strcmp(arguments[0], "sleep"))
        usleep(amount / 1000);
    if (rival >= 0)
        meet_rival();
}

void benchmark_teardown(int count, void **arguments)
{
    (void)count, (void)arguments;
    close(rival);
    wait(NULL);
}
