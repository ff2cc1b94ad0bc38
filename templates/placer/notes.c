/*
 * What became of the plan. Under the agent this goes to the file MEMSCOPE_HEAP_REPORT, and the
 * agent judges all processes together. Otherwise whatever was not placed gets a line on stderr.
 */
#include "placer.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define OUT_OF_THE_WAY 512

static bool has_report;
/* By the plan's index. Forked children share it, since one of them may be the one to allocate. */
static bool *found;
static bool is_forked;
/* Many programs close stderr before they end, and a file that they open may get its number. */
static int own_stderr = -1;
static struct stat stderr_was;

static bool is_still_stderr(int descriptor)
{
    struct stat now;

    return !fstat(descriptor, &now) && now.st_dev == stderr_was.st_dev &&
           now.st_ino == stderr_was.st_ino;
}

/* A file that is appended to in stderr's place is taken for a log. */
static int listener(void)
{
    if (is_still_stderr(own_stderr))
        return own_stderr;
    return is_still_stderr(STDERR_FILENO) || fcntl(STDERR_FILENO, F_GETFL) & O_APPEND
               ? STDERR_FILENO
               : -1;
}

static __attribute__((format(printf, 1, 2))) void say(const char *format, ...)
{
    char text[512], line[sizeof(text) + 16];
    va_list values;

    va_start(values, format);
    vsnprintf(text, sizeof(text), format, values);
    va_end(values);
    (void)!write(listener(), line, snprintf(line, sizeof(line), "memscope: %s\n", text));
}

void ms_notes_open(void)
{
    has_report = ms_report_open();
    fstat(STDERR_FILENO, &stderr_was);
    if (ms_placer.surveys && !has_report)
        ms_heap_fail(MS_HEAP_UNUSABLE, "a survey needs a file. Name one in MEMSCOPE_HEAP_REPORT.");
    ms_report("placing %d\n", (int)getpid());
}

void ms_notes_watch(unsigned int objects)
{
    if (has_report)
        return;
    found = MS_NEXT(mmap)(NULL, objects, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (found == MAP_FAILED)
        found = NULL;
    own_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, OUT_OF_THE_WAY);
}

/* A daemon would otherwise hold its starter's pipe open. */
void ms_notes_forked(void)
{
    if (is_still_stderr(own_stderr))
        close(own_stderr);
    own_stderr = -1;
    is_forked = true;
}

/* Each is told of once, since a program goes on after an exec that fails. */
void ms_note_missing(const char *words)
{
    if (!found || is_forked)
        return;
    for (const struct ms_object *object = ms_placer.objects; object; object = object->next) {
        if (object->index >= 0 && !found[object->index]) {
            say("placement: \"%s\" was planned, and %s.", object->name, words);
            found[object->index] = true;
        }
    }
}

void ms_note_found(struct ms_object *object)
{
    if (object->index < 0 || __atomic_exchange_n(&object->found, true, __ATOMIC_RELAXED))
        return;
    if (found)
        found[object->index] = true;
    ms_report("found %d\n", object->index);
}

/* Without a cause, these are the ends that fill no huge page, which the plan has foreseen. */
void ms_note_left(struct ms_object *object, size_t bytes, const char *cause)
{
    ms_report("left %zu\n", bytes);
    if (!has_report && cause && !__atomic_exchange_n(&object->noted, true, __ATOMIC_RELAXED))
        say("placement: %zu bytes of \"%s\" lie in ordinary memory: %s.", bytes, object->name,
            cause);
}

/* The agent adds the lines up. */
void ms_note_not_left(size_t bytes)
{
    ms_report("left -%zu\n", bytes);
}

void ms_note_rebuilt(const char *program)
{
    ms_report("rebuilt %s\n", program);
    if (!has_report)
        say("placement: nothing of \"%.200s\" is placed, since the plan is of another build of it. "
            "Run `memscope pages` again.",
            program);
}
