#include <stdlib.h>
#include <sys/mman.h>

#include "clock.h"
#include "controls.h"
#include "pinned.h"
#include "reply.h"

/* Other work can only make a trial slower, so the best one counts. */
#define TRIALS 5
#define CLOCK_STEPS 1024
#define ADDS_IN_A_STEP 128
#define THROUGHPUT_STEPS 2048
#define CHAINS 8
/* The lines of a chase lie this far apart, so that no prefetcher takes two for a stream. */
#define SPACING 2048
#define MEMORY_LINES 512
#define CACHED_LINES 128
#define CHASE_BYTES (MEMORY_LINES * SPACING)
/* A line's address decides its route between two CPUs, so the median of several counts. */
#define HANDOFF_LINES 11
#define ROUND_TRIPS 48
/* For all that is asked of one partner, in ns. */
#define PATIENCE 100000000

#if defined(__x86_64__)
#define ADD_TO(sum) "add %[addend], %" #sum "\n"
#define FLUSH "clflush (%0)"
#elif defined(__aarch64__)
#define ADD_TO(sum) "add %" #sum ", %" #sum ", %[addend]\n"
#define FLUSH "dc civac, %0"
#else
#define ADD_TO(sum) "add %" #sum ", %" #sum ", %[addend]\n"
#define FLUSH ""
#endif
#define CAN_FLUSH (sizeof(FLUSH) > 1)

#define TEXT(number) #number
#define REPEATED(count, instructions) ".rept " TEXT(count) "\n" instructions ".endr"
#define ADD_TO_EACH ADD_TO(0) ADD_TO(1) ADD_TO(2) ADD_TO(3) ADD_TO(4) ADD_TO(5) ADD_TO(6) ADD_TO(7)

enum order {
    DONE,
    ECHO,
    WRITE_LINES,
    LEAVE_LINES,
    QUIT,
};

struct word {
    unsigned int value;
} __attribute__((aligned(MS_APART)));

static struct {
    struct word order, balls[HANDOFF_LINES];
    unsigned long line, push;
    u64 deadline;
    char *chased, *own_filler, *partners_filler;
} shared;

/* Kept from one request to the next. NULL if there is no memory. */
static char *room_for(unsigned long bytes)
{
    static char *room;
    static unsigned long held;

    if (bytes <= held)
        return room;
    if (held)
        munmap(room, held);
    held = 0;
    room = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return NULL;
    /* Huge pages that came later would change the latency. */
    madvise(room, bytes, MADV_NOHUGEPAGE);
    madvise(room, bytes, MADV_DONTFORK);
    held = bytes;
    return memset(room, 1, bytes);
}

static double least(double best, double trial)
{
    return best && best < trial ? best : trial;
}

static int rising(const void *one, const void *other)
{
    return (*(const u64 *)one > *(const u64 *)other) - (*(const u64 *)one < *(const u64 *)other);
}

static u64 median(u64 *times, unsigned int count)
{
    qsort(times, count, sizeof(*times), rising);
    return times[count / 2];
}

/* Each addition waits one cycle for the one before. Some cores would fold constants away. */
static double clock_in_megahertz(void)
{
    unsigned long sum = 0, addend = 1;
    unsigned int trial, step;
    double best = 0;

    for (trial = 0; trial < TRIALS; trial++) {
        u64 start = raw_clock();

        for (step = 0; step < CLOCK_STEPS; step++)
            __asm__ volatile(REPEATED(ADDS_IN_A_STEP, ADD_TO(0))
                             : "+&r"(sum)
                             : [addend] "r"(addend)
                             : "cc");
        best = least(best, raw_clock() - start);
    }
    return best ? 1000.0 * CLOCK_STEPS * ADDS_IN_A_STEP / best : 0;
}

/*
 * Additions that do not wait for each other fill the core, so they slow when its other thread
 * works. One chain leaves room for that thread, and does not. The best trial would hide what is
 * looked for.
 */
static double additions_in_a_microsecond(void)
{
    unsigned long sums[CHAINS] = {0}, addend = 1;
    unsigned int trial, step;
    u64 times[TRIALS], usual;

    for (trial = 0; trial < TRIALS; trial++) {
        u64 start = raw_clock();

        for (step = 0; step < THROUGHPUT_STEPS; step++)
            __asm__ volatile(REPEATED(ADDS_IN_A_STEP / CHAINS, ADD_TO_EACH)
                             : "+&r"(sums[0]), "+&r"(sums[1]), "+&r"(sums[2]), "+&r"(sums[3]),
                               "+&r"(sums[4]), "+&r"(sums[5]), "+&r"(sums[6]), "+&r"(sums[7])
                             : [addend] "r"(addend)
                             : "cc");
        times[trial] = raw_clock() - start;
    }
    usual = median(times, TRIALS);
    return usual ? 1000.0 * THROUGHPUT_STEPS * ADDS_IN_A_STEP / usual : 0;
}

static void **link_of(unsigned int number)
{
    /* Each at another place within its stretch, or all would fall into a few sets of a cache. */
    return (void **)(shared.chased + number * SPACING + number / 2 * shared.line % SPACING);
}

/* Writes a cycle through so many lines. It is a new one each time, which nothing can have learnt.
 */
static void link_lines(unsigned int count)
{
    unsigned int i;

    for (i = 0; i < count; i++) {
        void **link = link_of(i), **other = link_of(i ? random() % i : 0);

        *link = link;
        *link = *other;
        *other = link;
    }
}

static u64 time_of_chase(unsigned int count)
{
    void *at = link_of(0);
    u64 start;

    ms_drain();
    start = raw_clock();
    while (count--)
        at = *(void *volatile *)at;
    ms_drain();
    return raw_clock() - start;
}

/* The time of one load, without that of reading the clock. */
static double chase(unsigned int count)
{
    u64 whole = time_of_chase(count), empty = ms_min(time_of_chase(0), time_of_chase(0));

    return (double)(whole > empty ? whole - empty : whole) / count;
}

static void read_lines(const volatile char *filler, unsigned long bytes)
{
    unsigned long offset;

    for (offset = 0; offset < bytes; offset += shared.line)
        (void)filler[offset];
}

static double memory_latency(unsigned long evict)
{
    unsigned int trial, i;
    double best = 0;

    for (trial = 0; trial < TRIALS; trial++) {
        link_lines(MEMORY_LINES);
        ms_drain();
        for (i = 0; CAN_FLUSH && i < MEMORY_LINES; i++)
            __asm__ volatile(FLUSH : : "r"(link_of(i)) : "memory");
        read_lines(shared.own_filler, evict);
        best = least(best, chase(MEMORY_LINES));
    }
    return best;
}

/* Writes lines, and pushes them out of this CPU's own caches. */
static void leave_lines(const char *filler)
{
    link_lines(CACHED_LINES);
    read_lines(filler, shared.push);
}

/* False once the time is up. */
static bool await(const struct word *word, unsigned int value)
{
    unsigned int spins = 0;

    while (ms_acquire(&word->value) != value)
        if (++spins % 65536 == 0 && raw_clock() > shared.deadline)
            return false;
    return true;
}

/* One CPU writes the odd numbers, and the other answers each with the next. */
static bool play(struct word *ball, bool serving)
{
    unsigned int odd;

    for (odd = 1; odd < 2 * ROUND_TRIPS; odd += 2) {
        if (serving)
            ms_release(&ball->value, odd);
        if (!await(ball, serving ? odd + 1 : odd))
            return false;
        if (!serving)
            ms_release(&ball->value, odd + 1);
    }
    return true;
}

static void *partner(void *unused)
{
    unsigned int order, i;

    while ((order = ms_acquire(&shared.order.value)) != QUIT) {
        for (i = 0; order == ECHO && i < HANDOFF_LINES; i++)
            play(&shared.balls[i], false);
        if (order == WRITE_LINES)
            link_lines(CACHED_LINES);
        if (order == LEAVE_LINES)
            leave_lines(shared.partners_filler);
        if (order != DONE)
            ms_swap_if(&shared.order.value, order, DONE);
    }
    return unused;
}

static bool print_handoff(void)
{
    u64 times[HANDOFF_LINES];
    unsigned int i;

    ms_release(&shared.order.value, ECHO);
    for (i = 0; i < HANDOFF_LINES; i++) {
        u64 start = raw_clock();

        if (!play(&shared.balls[i], true))
            return false;
        times[i] = raw_clock() - start;
    }
    printf(",\"handoff\":%.1f", median(times, HANDOFF_LINES) / (2.0 * ROUND_TRIPS));
    return await(&shared.order, DONE);
}

/* The latency of lines that the partner has written on this order. False once the time is up. */
static bool print_partners_lines(const char *name, enum order order)
{
    unsigned int trial;
    double best = 0;

    for (trial = 0; trial < TRIALS; trial++) {
        ms_release(&shared.order.value, order);
        if (!await(&shared.order, DONE))
            return false;
        best = least(best, chase(CACHED_LINES));
    }
    printf(",\"%s\":%.1f", name, best);
    return true;
}

static void print_own_lines(void)
{
    unsigned int trial;
    double best = 0;

    for (trial = 0; trial < TRIALS; trial++) {
        leave_lines(shared.own_filler);
        best = least(best, chase(CACHED_LINES));
    }
    printf(",\"own\":%.1f", best);
}

static void print_partner(unsigned int cpu)
{
    pthread_t thread;

    printf("{\"cpu\":%u", cpu);
    memset(shared.balls, 0, sizeof(shared.balls));
    shared.order.value = DONE;
    shared.deadline = raw_clock() + PATIENCE;
    if (start_on(cpu, &thread, partner, NULL)) {
        if (print_handoff() && print_partners_lines("nearby", WRITE_LINES) && shared.push &&
            print_partners_lines("borrowed", LEAVE_LINES))
            print_own_lines();
        ms_release(&shared.order.value, QUIT);
        pthread_join(thread, NULL);
    }
    putchar('}');
}

struct asked {
    unsigned long evict;
    u64 spin;
    const char *partners; /* the words from the first `with` on */
};

/* Moves `words` past one `with`. False at their end. */
static bool next_partner(const char **words, unsigned int *cpu, unsigned long *push)
{
    int length = 0;

    if (sscanf(*words, " with=%u:%lu%n", cpu, push, &length) != 2)
        return false;
    *words += length;
    return true;
}

static void *print_controls(void *argument)
{
    struct asked *asked = argument;
    u64 until = raw_clock() + asked->spin;
    unsigned int cpu, count = 0;

    while (raw_clock() < until)
        continue;
    printf(",\"clock\":%.1f", clock_in_megahertz());
    printf(",\"throughput\":%.1f", additions_in_a_microsecond());
    printf(",\"latency\":%.1f,\"partners\":[", memory_latency(asked->evict));
    while (next_partner(&asked->partners, &cpu, &shared.push)) {
        if (count++)
            putchar(',');
        print_partner(cpu);
    }
    putchar(']');
    return NULL;
}

void serve_controls(char *words)
{
    unsigned long push, largest = 0;
    unsigned int cpu, other;
    struct asked asked;
    const char *rest;
    pthread_t thread;
    int length = 0;

    if (sscanf(words, " cpu=%u line=%lu evict=%lu spin=%llu%n", &cpu, &shared.line, &asked.evict,
               &asked.spin, &length) != 4 ||
        !shared.line || shared.line % sizeof(void *)) {
        reply_error("controls takes cpu, line, evict and spin, in that order");
        return;
    }
    asked.evict = CAN_FLUSH ? 0 : asked.evict;
    rest = asked.partners = words + length;
    while (next_partner(&rest, &other, &push))
        largest = ms_max(largest, push);
    shared.chased = room_for(CHASE_BYTES + largest + ms_max(largest, asked.evict));
    begin_reply("controls");
    if (shared.chased) {
        shared.partners_filler = shared.chased + CHASE_BYTES;
        shared.own_filler = shared.partners_filler + largest;
        if (start_on(cpu, &thread, print_controls, &asked))
            pthread_join(thread, NULL);
    }
    end_reply();
}
