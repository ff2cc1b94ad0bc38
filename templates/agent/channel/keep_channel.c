/*
 * The channels that no generated loop can load: computation, page faults and a disk.
 * Arguments: the channel, its working time in each period (ns), a size, and a folder.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "clock.h"
#include "keeper.h"

/* In ns. Of each period it works for the share that `duty` gives, and sleeps for the rest. */
#define DUTY_PERIOD 2000000
#define CHAINS 12
#define TURNS 4096
#define LEAST_LINE 32
#define WRITTEN_AT_ONCE (1 << 20)
#define READS_FOR_A_WRITE 3
/* getrusage() counts what reaches a disk in these units. */
#define SECTOR 512

struct load {
    struct keeper *keeper;
    size_t size;
    char *buffer;
    int file;
    u64 requests, operations;
};

/* Independent chains of multiply-adds keep the vector units full. Their values settle at 2. */
#define MULTIPLY_AND_ADD(name, bytes)                                                              \
    static u64 name(void)                                                                          \
    {                                                                                              \
        static volatile float half = 0.5f;                                                         \
        float factor = half;                                                                       \
        float __attribute__((vector_size(bytes))) sums[CHAINS] = {0};                              \
        unsigned int turn, chain;                                                                  \
                                                                                                   \
        __asm__ volatile("" : "+m"(sums));                                                         \
        for (turn = 0; turn < TURNS; turn++) {                                                     \
            _Pragma("GCC unroll 16") for (chain = 0; chain < CHAINS; chain++) sums[chain] =        \
                sums[chain] * factor + 1.0f;                                                       \
        }                                                                                          \
        __asm__ volatile("" : : "m"(sums));                                                        \
        return 2 * TURNS * sizeof(sums) / sizeof(float);                                           \
    }

MULTIPLY_AND_ADD(compute_16, 16);
#ifdef __x86_64__
__attribute__((target("avx2,fma"))) MULTIPLY_AND_ADD(compute_32, 32);
__attribute__((target("avx512f"))) MULTIPLY_AND_ADD(compute_64, 64);
#endif

static void compute(struct load *load)
{
    u64 (*widest)(void) = compute_16;

#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        widest = compute_32;
    if (__builtin_cpu_supports("avx512f"))
        widest = compute_64;
#endif
    load->operations += widest();
}

static char *mapped(const struct load *load, size_t size)
{
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        give_up(load->keeper, "%zu bytes cannot be mapped: %s", size, strerror(errno));
    madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
}

static void touch(volatile char *memory, size_t size, size_t stride)
{
    size_t at;

    for (at = 0; at < size; at += stride)
        memory[at] = 1;
}

/* Two threads of a core share its execution units and its own caches. */
static void fill_core(struct load *load)
{
    if (!load->buffer)
        load->buffer = mapped(load, load->size);
    touch(load->buffer, load->size, LEAST_LINE);
    compute(load);
}

static void fault(struct load *load)
{
    char *memory = mapped(load, load->size);

    touch(memory, load->size, getpagesize());
    munmap(memory, load->size);
}

static void write_file(const struct load *load, size_t size)
{
    errno = ENOSPC;
    if (pwrite(load->file, load->buffer, size, 0) != (ssize_t)size || fdatasync(load->file))
        give_up(load->keeper, "its file cannot be written: %s", strerror(errno));
}

/* The file has no name, so nothing is left of it, however the keeper ends. */
static void make_file(struct load *load)
{
    const char *folder = load->keeper->program->arguments[3];
    size_t at;

    load->buffer = mapped(load, load->size);
    for (at = 0; at < load->size / sizeof(long); at++)
        ((long *)load->buffer)[at] = random();
    load->file = open(folder, O_TMPFILE | O_RDWR | O_DIRECT, 0600);
    if (load->file < 0)
        give_up(load->keeper, "its folder takes no file for direct I/O: %s", strerror(errno));
    write_file(load, load->size);
}

/*
 * Mostly reads, since writes wear flash memory. Requests are large, since each costs an interrupt
 * or a hypervisor's time, which would slow even a program that never uses the disk.
 */
static void use_disk(struct load *load)
{
    if (!load->buffer)
        make_file(load);
    else if (++load->requests % (READS_FOR_A_WRITE + 1) == 0)
        write_file(load, WRITTEN_AT_ONCE);
    else if (pread(load->file, load->buffer, load->size, 0) < 0)
        give_up(load->keeper, "its file cannot be read: %s", strerror(errno));
}

/* What a load has achieved is the kernel's count, wherever there is one. */
static u64 operations(const struct load *load)
{
    return load->operations;
}

static u64 faults(const struct load *load)
{
    struct rusage usage;

    (void)load;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt;
}

static u64 disk_bytes(const struct load *load)
{
    struct rusage usage;

    (void)load;
    getrusage(RUSAGE_SELF, &usage);
    return ((u64)usage.ru_inblock + usage.ru_oublock) * SECTOR;
}

static const struct channel {
    const char *name;
    void (*step)(struct load *load);
    u64 (*achieved)(const struct load *load);
    const char *if_nothing;
} channels[] = {
    {"clock", compute, operations, "it computed nothing"},
    {"sibling", fill_core, operations, "it computed nothing"},
    {"kernel", fault, faults, "the kernel counted no page fault of it"},
    {"io", use_disk, disk_bytes, "the kernel counted no disk traffic; is its folder in memory?"},
};

/* A step may take longer than the working time, and then the sleep is longer too. */
static void work_and_sleep(const struct channel *channel, struct load *load, u64 working)
{
    u64 began = raw_clock(), worked, sleep;
    struct timespec pause;

    do
        channel->step(load);
    while ((worked = raw_clock() - began) < working);
    sleep = worked * (DUTY_PERIOD - working) / working;
    pause = (struct timespec){sleep / 1000000000, sleep % 1000000000};
    if (sleep)
        nanosleep(&pause, NULL);
}

static void keep_channel(struct keeper *keeper)
{
    char *const *arguments = keeper->program->arguments;
    struct load load = {.keeper = keeper, .size = strtoull(arguments[2], NULL, 10)};
    u64 working = strtoull(arguments[1], NULL, 10), before, started;
    const struct channel *channel = channels;

    while (strcmp(channel->name, arguments[0]))
        channel++;
    pin_to_program(keeper);
    before = channel->achieved(&load);
    channel->step(&load);
    if (channel->achieved(&load) == before)
        give_up(keeper, "%s", channel->if_nothing);
    before = channel->achieved(&load);
    started = raw_clock();
    answer(keeper);
    do
        work_and_sleep(channel, &load, working);
    while (!is_dismissed(keeper));
    fprintf(keeper->report, "{\"started\":%llu,\"stopped\":%llu,\"achieved\":%llu}", started,
            raw_clock(), channel->achieved(&load) - before);
}

const struct kind channel_kind = {.name = "channel", .keep = keep_channel};
