/*
 * The interrupts that fell in each job. Linux counts none by task, so perf has it write the times
 * of those on the task's one CPU into a ring, which is read after the job without a system call.
 * That makes each interrupt longer, so it is done only on request.
 */
#include "harness.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A power of two, and a multiple of every page size. */
#define RING ((size_t)512 << 10)
#define HANDLERS (sizeof(handlers) / sizeof(*handlers))

/* Linux 5.2's calls for mounting, which have these numbers on all our instruction sets. */
enum {
    FSOPEN = 430,
    FSCONFIG = 431,
    FSMOUNT = 432,
    CREATE = 6,
    CLOSE_ON_EXEC = 1
};

/* Each has the tracepoints NAME_entry and NAME_exit. */
static const struct {
    const char *name;
    bool is_soft;
} handlers[] = {
    {"irq/irq_handler", false},           {"irq/softirq", true},
#if defined(__x86_64__)
    {"irq_vectors/local_timer", false},   {"irq_vectors/reschedule", false},
    {"irq_vectors/call_function", false}, {"irq_vectors/call_function_single", false},
#elif defined(__aarch64__) || defined(__arm__)
    /* Before Linux 5.10 an IPI passes no irq_handler. Since then it lies within one. */
    {"ipi/ipi", false},
#endif
};

struct record {
    struct perf_event_header header;
    uint32_t process, thread;
    uint64_t time, id;
};

/* Of each handler's entry, and then its exit. */
static uint64_t ids[2 * HANDLERS];
static struct perf_event_mmap_page *ring;
static const char *records;
static uint32_t task;

static int open_tracefs(void)
{
    static const char *const places[] = {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"};
    int folder, setup;

    for (size_t i = 0; i < sizeof(places) / sizeof(*places); i++) {
        if ((folder = open(places[i], O_PATH | O_CLOEXEC)) < 0)
            continue;
        if (!faccessat(folder, "events", F_OK, 0))
            return folder;
        close(folder);
    }
    /* This mount is attached nowhere, and ends with its descriptor. */
    if ((setup = syscall(FSOPEN, "tracefs", CLOSE_ON_EXEC)) < 0)
        return -1;
    folder = syscall(FSCONFIG, setup, CREATE, NULL, NULL, 0)
                 ? -1
                 : syscall(FSMOUNT, setup, CLOSE_ON_EXEC, 0);
    close(setup);
    return folder;
}

static int open_tracepoint(int tracefs, size_t index)
{
    struct perf_event_attr attributes = {
        .size = sizeof(attributes),
        .type = PERF_TYPE_TRACEPOINT,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        /* Nobody waits for the ring, and waking a reader would be one more interrupt. */
        .watermark = 1,
        .wakeup_watermark = RING,
    };
    char path[96], text[24];

    snprintf(path, sizeof(path), "events/%s_%s/id", handlers[index / 2].name,
             index % 2 ? "exit" : "entry");
    if (!ms_read_file(tracefs, path, text, sizeof(text)))
        return -1;
    attributes.config = atoi(text);
    return syscall(SYS_perf_event_open, &attributes, -1, sched_getcpu(), -1, PERF_FLAG_FD_CLOEXEC);
}

static _Noreturn void refuse(void)
{
    if (errno == EACCES || errno == EPERM)
        ms_fail(1, "this user has no right to trace interrupts. Run as root, or remove "
                   "trace_interrupts.");
    ms_fail(1,
            "interrupts cannot be traced: %s. Use a kernel with CONFIG_EVENT_TRACING and tracefs "
            "mounted, or remove trace_interrupts.",
            strerror(errno));
}

/* All or none, since a count of some interrupts would pass for that of all. */
void ms_interrupts_open(void)
{
    size_t page = getpagesize();
    int tracefs = open_tracefs(), first;

    if (tracefs < 0 || (first = open_tracepoint(tracefs, 0)) < 0)
        refuse();
    ring = mmap(NULL, page + RING, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, first, 0);
    if (ring == MAP_FAILED)
        refuse();
    for (size_t i = 0; i < 2 * HANDLERS; i++) {
        int event = i ? open_tracepoint(tracefs, i) : first;

        if (event < 0 || ioctl(event, PERF_EVENT_IOC_ID, &ids[i]) ||
            (i && ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, first)))
            refuse();
    }
    close(tracefs);
    records = (const char *)ring + page;
    task = getpid();
}

/* A record may wrap around the ring's end, but none of its words does. */
static struct record record_at(uint64_t position)
{
    union {
        struct record record;
        uint64_t words[sizeof(struct record) / sizeof(uint64_t)];
    } copy;

    for (size_t i = 0; i < sizeof(copy.words) / sizeof(uint64_t); i++)
        copy.words[i] = *(const uint64_t *)(records + (position + i * sizeof(uint64_t)) % RING);
    return copy.record;
}

/* A job's interrupts so far. One handler may run within another, hence the depths. */
struct tally {
    int64_t count, time, timer_delay;
    uint64_t since;
    unsigned int depth, hard_depth;
};

static void add_hard(struct tally *tally, const struct ms_job *job, uint64_t time, bool is_exit)
{
    /* The first to begin after the release, or one that was under way, wakes the task. */
    if (tally->timer_delay == MS_UNKNOWN && time >= job->release && time <= job->start)
        tally->timer_delay = is_exit ? 0 : time - job->release;
    if (is_exit && tally->hard_depth)
        tally->hard_depth--;
    if (!is_exit && !tally->hard_depth++ && time >= job->release)
        tally->count++;
}

static void add(struct tally *tally, const struct ms_job *job, const struct record *record)
{
    size_t index = 0;
    bool is_exit;

    while (index < 2 * HANDLERS - 1 && ids[index] != record->id)
        index++;
    is_exit = index % 2;
    if (!handlers[index / 2].is_soft)
        add_hard(tally, job, record->time, is_exit);
    /* While another process has the CPU, the job is waiting, and that time is counted there. */
    if (record->process && record->process != task)
        return;
    if (!is_exit && !tally->depth++)
        tally->since = record->time > job->release ? record->time : job->release;
    if (is_exit && tally->depth && !--tally->depth && record->time > tally->since)
        tally->time += record->time - tally->since;
}

void ms_interrupts_note(const struct ms_job *job, struct ms_causes *causes)
{
    struct tally tally = {.timer_delay = ms_settings.period ? MS_UNKNOWN : 0};
    uint64_t head, tail;
    bool overflowed;

    if (!ring)
        return;
    head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
    tail = ring->data_tail;
    overflowed = head - tail > RING - 4 * sizeof(struct record);
    while (!overflowed && tail < head) {
        struct record record = record_at(tail);

        if (record.header.type == PERF_RECORD_SAMPLE && record.time <= job->end)
            add(&tally, job, &record);
        tail += record.header.size;
    }
    __atomic_store_n(&ring->data_tail, head, __ATOMIC_RELEASE);
    if (overflowed)
        return;
    causes->interrupts = tally.count;
    causes->interrupt_time = tally.time;
    causes->timer_delay = tally.timer_delay;
}
