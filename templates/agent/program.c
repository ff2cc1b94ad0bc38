/* The agent's side of a keeper. */
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "keeper.h"

static bool map_progress(struct program *program)
{
    program->progress = memfd_create("progress", MFD_CLOEXEC);
    program->known = MAP_FAILED;
    if (program->progress >= 0 && !ftruncate(program->progress, sizeof(struct progress)))
        program->known = mmap(NULL, sizeof(struct progress), PROT_READ | PROT_WRITE, MAP_SHARED,
                              program->progress, 0);
    if (program->known == MAP_FAILED)
        program->known = NULL;
    return program->known;
}

u64 known_run_time(const struct program *program)
{
    return program->known ? __atomic_load_n(&program->known->run_time, __ATOMIC_RELAXED) : 0;
}

unsigned int count_cpus(const struct program *program)
{
    unsigned int count = 1;
    const char *at;

    for (at = program->cpus; *at; at++)
        if (*at == ',')
            count++;
    return count;
}

void start_program(struct program *program)
{
    int ends[2] = {-1, -1};

    program->keeper = -1;
    program->report = memfd_create("report", MFD_CLOEXEC);
    if (map_progress(program) && program->report >= 0 &&
        !socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        program->keeper = fork();
    if (program->keeper == 0) {
        program->line = ends[1];
        keep(program);
    }
    close(ends[1]);
    program->line = ends[0];
}

void order_sample(const struct program *program)
{
    send(program->line, "g", 1, MSG_NOSIGNAL);
}

enum answer hear_program(const struct program *program, unsigned int milliseconds)
{
    struct pollfd line = {.fd = program->line, .events = POLLIN};
    char byte;

    if (program->keeper > 0 && poll(&line, 1, milliseconds) <= 0)
        return NO_ANSWER_YET;
    return read(program->line, &byte, 1) == 1 ? ANSWERED : KEEPER_GONE;
}

bool stop_program(struct program *program)
{
    int status = -1;

    close(program->line);
    if (program->keeper > 0)
        waitpid(program->keeper, &status, 0);
    program->keeper = 0;
    program->result = read_whole(program->report);
    close(program->report);
    close(program->progress);
    if (program->known)
        munmap(program->known, sizeof(struct progress));
    program->known = NULL;
    if (program->result && *program->result && WIFEXITED(status))
        return !status;
    free(program->result);
    program->result = strdup("the process that watches over the program could not start, or died");
    return false;
}
