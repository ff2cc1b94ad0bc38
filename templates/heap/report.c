/* What the heap tells the user on stderr, and the agent in the file MEMSCOPE_HEAP_REPORT. */
#include "parts.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define LONGEST 640

#pragma weak ms_heap_failed

static char path[PATH_MAX];

/* Not getenv: shells have their own, which may call malloc. */
const char *ms_heap_variable(const char *name)
{
    size_t length = strlen(name);

    for (char **entry = environ; entry && *entry; entry++)
        if (!strncmp(*entry, name, length) && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

bool ms_report_open(void)
{
    const char *setting = ms_heap_variable("MEMSCOPE_HEAP_REPORT");

    snprintf(path, sizeof(path), "%s", setting ? setting : "");
    return *path;
}

static bool put(int descriptor, const char *text)
{
    return write(descriptor, text, strlen(text)) > 0;
}

/* One write for each line, so that the lines of several processes never mix. */
void ms_report(const char *format, ...)
{
    int descriptor = *path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644) : -1;
    char line[LONGEST + 16];
    va_list values;

    if (descriptor < 0)
        return;
    va_start(values, format);
    vsnprintf(line, sizeof(line), format, values);
    va_end(values);
    put(descriptor, line);
    close(descriptor);
}

void ms_heap_fail(enum ms_heap_status status, const char *format, ...)
{
    char text[LONGEST], line[LONGEST + 16];
    va_list values;

    va_start(values, format);
    vsnprintf(text, sizeof(text), format, values);
    va_end(values);
    for (char *end = text; (end = strchr(end, '\n'));)
        *end = ' ';
    ms_report("exhausted %s\n", text);
    if (ms_heap_failed)
        ms_heap_failed(text);
    snprintf(line, sizeof(line), "memscope: %s\n", text);
    put(STDERR_FILENO, line);
    _exit(status);
}
