/* A periodic task from start to end; docs/harness.md is its manual. */
#include "harness.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "logging.h"

#pragma weak benchmark_verify
/* The same function of a C++ task that does not say extern "C". */
const char *cxx_verify(void) __asm__("_Z16benchmark_verifyv") __attribute__((weak));

/*
 * libstdc++ allocates 71 KiB at its start, for exceptions after malloc has failed. Our heap ends
 * the program instead, so this gives that reserve back, which would count as the task's.
 */
void cxx_free_reserve(void) __asm__("_ZN9__gnu_cxx9__freeresEv") __attribute__((weak));

/* What the task's static constructors allocate is the task's, and libc's start-up is not. */
__attribute__((constructor(102))) static void count_constructors(void)
{
    /* A shared libstdc++ has started by now, and a static one has not. */
    if (cxx_free_reserve)
        cxx_free_reserve();
    ms_heap_count(0, (struct ms_heap_use){0});
}

static struct ms_heap_use use_of_constructors(void)
{
    struct ms_heap_use use = ms_heap_use();
    bool at_peak = use.live == use.peak;

    if (cxx_free_reserve)
        cxx_free_reserve();
    use.live = ms_heap_use().live;
    if (at_peak)
        use.peak = use.live;
    return use;
}

/* libc has allocated before main, so -H takes effect by starting the program anew. */
static void move_heap(char **words)
{
    const char *wanted = ms_settings.heap, *present = getenv("MEMSCOPE_HEAP");
    char device[512];

    if (!wanted)
        return;
    if (*wanted == '/') {
        snprintf(device, sizeof(device), "device:%s", wanted);
        wanted = device;
    }
    if (present && !strcmp(present, wanted))
        return;
    if (!setenv("MEMSCOPE_HEAP", wanted, 1))
        execv("/proc/self/exe", words);
    ms_fail(1, "-H cannot restart the task: %s. Set MEMSCOPE_HEAP instead.", strerror(errno));
}

static void prepare(struct ms_heap_use constructed)
{
    static char stdout_buffer[BUFSIZ];

    setvbuf(stdout, stdout_buffer, isatty(STDOUT_FILENO) ? _IOLBF : _IOFBF, sizeof(stdout_buffer));
    if (!log_filep)
        log_filep = stderr;
    ms_group_join();
    ms_schedule_before_init();
    ms_counters_open();
    ms_profile_open();
    if (ms_progress_open())
        ms_causes_open();
    ms_jobs_prepare();
    if (!ms_settings.driven)
        ms_csv_open();
    ms_watch_task();
    ms_lock_before_init();
    ms_heap_count(ms_settings.memory_limit, constructed);
    errno = 0;
    if (benchmark_init(ms_settings.argument_count, (void **)ms_settings.arguments) < 0)
        ms_fail(1, "benchmark_init failed%s%s. Check the task's arguments and its own messages.",
                errno ? ": " : "", errno ? strerror(errno) : "");
    ms_extras_open();
    ms_lock_after_init();
    ms_schedule_after_init();
}

int main(int count, char **words)
{
    const char *(*verify)(void) = benchmark_verify ? benchmark_verify : cxx_verify;
    struct ms_heap_use constructed = use_of_constructors();
    const char *wrong;
    size_t peak_heap;
    uint64_t ran;

    ms_read_settings(count, words);
    move_heap(words);
    prepare(constructed);
    if (ms_settings.driven) {
        ms_agent_send("ready\n", 6);
        ms_agent_wait();
    }
    ms_clocks_start();
    ran = ms_jobs_run();
    if (ms_settings.driven && ms_settings.jobs)
        ms_agent_send("done\n", 5);
    ms_schedule_after_jobs();
    peak_heap = ms_heap_use().peak;
    ms_heap_lift_limit();
    if (ran)
        ms_workers_check();
    ms_workers_end();
    if (ran && verify && (wrong = verify()))
        ms_fail(1, "the task's result is wrong: %s. Check its code, and the memory of its heap.",
                wrong);
    if (!ms_settings.driven)
        ms_csv_close();
    else if (ms_settings.jobs)
        ms_json_send(peak_heap);
    benchmark_teardown(ms_settings.argument_count, (void **)ms_settings.arguments);
    ms_task_ended();
    return 0;
}
