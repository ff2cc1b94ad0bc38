#include <dirent.h>
#include <elf.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "census.h"
#include "clock.h"
#include "cpu_time.h"

#define SHORTEST_PAUSE 500000ULL
#define LONGEST_PAUSE 100000000ULL
/* In between, a pause is this part of the time so far. */
#define PAUSE_DIVISOR 32
/* Where a look is slow, the program still has most of its CPU. */
#define PAUSE_PER_COST 4
/* Fewer looks would count mostly the moments at which one process wakes another. */
#define FEWEST_LOOKS 8

void begin_census(struct census *census, bool seeks_heap)
{
    *census = (struct census){.seeks_heap = seeks_heap};
    census->began = census->last = raw_clock();
    census->next = census->began + SHORTEST_PAUSE;
}

static void plan_next_look(struct census *census, u64 cost)
{
    u64 pause = (census->last - census->began) / PAUSE_DIVISOR;

    pause = ms_min(ms_max(pause, SHORTEST_PAUSE), LONGEST_PAUSE);
    census->next = raw_clock() + ms_max(pause, cost * PAUSE_PER_COST);
}

static unsigned int runnable_threads(pid_t process)
{
    struct process_state state;
    unsigned int count = 0;
    struct dirent *entry;
    char path[64];
    DIR *threads;

    snprintf(path, sizeof(path), "/proc/%d/task", process);
    threads = opendir(path);
    if (!threads)
        return 0;
    while ((entry = readdir(threads)))
        if (read_state(process, atoi(entry->d_name), &state) && state.letter == 'R')
            count++;
    closedir(threads);
    return count;
}

static FILE *open_of(pid_t process, const char *name)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/%s", process, name);
    return fopen(path, "re");
}

/* The kernel gave it no loader. The entry comes later in the vector, which exec fills in order. */
static bool is_static(pid_t process)
{
    FILE *vector = open_of(process, "auxv");
    bool no_loader = false, entered = false;
    unsigned long pair[2];

    if (!vector)
        return false;
    while (fread(pair, sizeof(pair), 1, vector) == 1) {
        no_loader |= pair[0] == AT_BASE && !pair[1];
        entered |= pair[0] == AT_ENTRY && pair[1];
    }
    fclose(vector);
    return no_loader && entered;
}

/* A loader maps what is preloaded before the C library; `env -i` leaves it nothing to preload. */
static bool has_only_libc(pid_t process)
{
    FILE *maps = open_of(process, "maps");
    bool libc = false, heap = false, whole = false;
    char line[4096];

    if (!maps)
        return false;
    while (fgets(line, sizeof(line), maps)) {
        libc |= strstr(line, "/libc.so") || strstr(line, "/libc-");
        heap |= strstr(line, "/heap.so") != NULL;
        /* The list breaks off if the process ends or calls exec meanwhile. */
        whole |= strstr(line, "[stack]") != NULL;
    }
    fclose(maps);
    return libc && whole && !heap;
}

static bool runs_file(pid_t process, const char *file)
{
    struct stat own, its;
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/exe", process);
    return !stat(file, &own) && !stat(path, &its) && own.st_dev == its.st_dev &&
           own.st_ino == its.st_ino;
}

static void seek_heap(struct census *census, pid_t process)
{
    struct process_state state;

    /* The child is a copy of the static agent until its exec, and the shell may be static too. */
    if (runs_file(process, "/proc/self/exe") || runs_file(process, "/bin/sh"))
        return;
    if ((is_static(process) || has_only_libc(process)) && read_state(process, process, &state))
        snprintf(census->heapless, sizeof(census->heapless), "%s", state.name);
}

/* Lower numbers are those of older processes, unless the numbers have wrapped around since. */
static pid_t lowest_number(const struct keeper *keeper, struct census *census)
{
    FILE *file = fopen("/proc/loadavg", "re");
    int newest = 0;

    if (!file || fscanf(file, "%*s %*s %*s %*s %d", &newest) != 1 || newest < keeper->first)
        census->has_wrapped = true;
    if (file)
        fclose(file);
    return census->has_wrapped ? 1 : keeper->first;
}

void take_look(const struct keeper *keeper, struct census *census)
{
    unsigned int runnable = 0, cpus = count_cpus(keeper->program);
    u64 now = raw_clock(), used = own_cpu_time();
    pid_t lowest = lowest_number(keeper, census);
    DIR *processes = opendir("/proc");
    double span = now - census->last;
    struct dirent *entry;

    while (processes && (entry = readdir(processes))) {
        pid_t process = atoi(entry->d_name);
        struct process_state state;

        if (process < lowest || !descends_from(process, getpid()))
            continue;
        if (census->seeks_heap)
            seek_heap(census, process);
        if (read_state(process, process, &state) && state.ignores_children)
            census->hides_cpu_time = true;
        runnable += runnable_threads(process);
    }
    if (processes)
        closedir(processes);
    census->runnable += span * runnable;
    census->unused += span * (cpus - ms_min(runnable, cpus));
    if (runnable)
        census->awake += span;
    census->last = now;
    census->looks++;
    plan_next_look(census, own_cpu_time() - used);
}

void report_census(const struct keeper *keeper, const struct census *census)
{
    double span = census->last - census->began, runnable = 0;
    /* A task sleeps until its release, which is no part of its job. */
    double working = keeper->program->kind->harnessed ? census->awake : span;

    if (!census->looks)
        return;
    if (census->looks >= FEWEST_LOOKS && working)
        runnable = census->runnable / working;
    fprintf(keeper->report, "\"warm_up\":{\"elapsed\":%llu,\"runnable\":%.3f,\"unused\":%.3f},",
            census->ended - census->began, runnable, census->unused / span);
}
