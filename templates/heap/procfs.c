/* Numbers from /proc and /sys, read without stdio, which would call malloc. */
#include "parts.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static uint64_t number_at(const char *text)
{
    uint64_t number = 0;

    while (*text == ' ' || *text == '\t')
        text++;
    while (*text >= '0' && *text <= '9')
        number = number * 10 + (*text++ - '0');
    return number;
}

void ms_each_line(const char *path, bool (*visit)(const char *line, void *state), void *state)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    char chunk[1024], line[128];
    bool going = true;
    size_t length = 0;
    ssize_t count;

    if (descriptor < 0)
        return;
    while (going && (count = read(descriptor, chunk, sizeof(chunk))) > 0) {
        for (ssize_t i = 0; i < count && going; i++) {
            if (chunk[i] != '\n') {
                if (length < sizeof(line) - 1)
                    line[length++] = chunk[i];
                continue;
            }
            line[length] = '\0';
            length = 0;
            going = visit(line, state);
        }
    }
    close(descriptor);
}

struct search {
    const char *after, *name;
    bool reached;
    uint64_t number;
};

static bool look_at(const char *line, void *state)
{
    struct search *search = state;
    const char *found;

    search->reached |= !strncmp(line, search->after, strlen(search->after));
    found = search->reached ? strstr(line, search->name) : NULL;
    if (found)
        search->number = number_at(found + strlen(search->name));
    return !found;
}

uint64_t ms_number_in(const char *path, const char *after, const char *name)
{
    struct search search = {.after = after, .name = name};

    ms_each_line(path, look_at, &search);
    return search.number;
}
