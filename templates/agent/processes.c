/* The agent's processes and its programs', as /proc shows them. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "clock.h"
#include "cpu_time.h"
#include "keeper.h"

/* In /proc/PID/stat, as proc(5) numbers them. */
#define NAME_FIELD 2
#define IGNORED_SIGNALS_FIELD 33
#define DEEPEST_ANCESTRY 64
/* In ns. A short program under sudo ends by itself. */
#define WAIT_FOR_THE_UNKILLABLE 3000000000ULL

bool read_state(pid_t process, pid_t thread, struct process_state *state)
{
    char path[64], line[1024], *name, *after_name;
    u64 childrens_user, childrens_system;
    ssize_t length;
    int file, field;

    snprintf(path, sizeof(path), "/proc/%d/task/%d/stat", process, thread);
    file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    length = read(file, line, sizeof(line) - 1);
    close(file);
    line[length > 0 ? length : 0] = '\0';
    name = strchr(line, '(');
    after_name = strrchr(line, ')');
    if (!name || !after_name)
        return false;
    snprintf(state->name, sizeof(state->name), "%.*s", (int)(after_name - name - 1), name + 1);
    if (sscanf(after_name, ") %c %d %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %llu %llu",
               &state->letter, &state->parent, &childrens_user, &childrens_system) != 4)
        return false;
    state->childrens_ticks = childrens_user + childrens_system;
    for (field = NAME_FIELD; field < IGNORED_SIGNALS_FIELD && after_name; field++)
        after_name = strchr(after_name + 1, ' ');
    state->ignores_children = after_name && strtoull(after_name, NULL, 10) >> (SIGCHLD - 1) & 1;
    return true;
}

bool descends_from(pid_t process, pid_t ancestor)
{
    struct process_state state;
    unsigned int depth;

    for (depth = 0; depth < DEEPEST_ANCESTRY && read_state(process, process, &state); depth++) {
        if (state.parent == ancestor)
            return true;
        process = state.parent;
    }
    return false;
}

static bool is_child(pid_t process)
{
    struct process_state state;

    return process > 0 && read_state(process, process, &state) && state.parent == getpid();
}

/* Returns a child that may not be killed, if there are only such; else 0. */
static pid_t kill_children(void)
{
    DIR *processes = opendir("/proc");
    struct dirent *entry;
    bool any_killed = false;
    pid_t spared = 0;

    while (processes && (entry = readdir(processes))) {
        pid_t process = atoi(entry->d_name);

        if (!is_child(process))
            continue;
        if (kill(process, SIGKILL) && errno == EPERM)
            spared = process;
        else
            any_killed = true;
    }
    if (processes)
        closedir(processes);
    return any_killed ? 0 : spared;
}

pid_t end_children(void)
{
    static pid_t survivor;
    u64 until = raw_clock() + WAIT_FOR_THE_UNKILLABLE;

    while (waitpid(-1, NULL, WNOHANG) >= 0) {
        pid_t spared = kill_children();

        if (spared && (spared == survivor || raw_clock() > until))
            return survivor = spared;
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
        usleep(1000);
    }
    return 0;
}

void end_all(struct keeper *keeper)
{
    if (keeper->child > 0)
        kill(-keeper->child, SIGKILL);
    keeper->child = 0;
    end_children();
}

void end_load(struct keeper *keeper)
{
    end_all(keeper);
    fprintf(keeper->report, "\"cpu_time\":%llu,", read_usage().cpu_time);
}
