/* Opens resctrl's tree, and reads and writes its files. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <unistd.h>

#include "resctrl.h"

int resctrl_tree = -1;

static int open_entry(const char *group, const char *entry, int flags)
{
    char path[512];

    snprintf(path, sizeof(path), "%s/%s", group, entry);
    return openat(resctrl_tree, path, flags | O_CLOEXEC);
}

char *read_entry(const char *group, const char *entry)
{
    int file = open_entry(group, entry, O_RDONLY);
    FILE *stream = file < 0 ? NULL : fdopen(file, "r");
    char *text = NULL;
    size_t room;

    if (!stream)
        return NULL;
    if (getdelim(&text, &room, '\0', stream) < 0) {
        free(text);
        text = ferror(stream) ? NULL : strdup("");
    }
    fclose(stream);
    return text;
}

/* The kernel takes each write for a whole command, so this makes only one. */
int write_entry(const char *group, const char *entry, const char *text)
{
    int file = open_entry(group, entry, O_WRONLY), error = 0;
    char *line = NULL;

    if (file < 0)
        return errno;
    if (asprintf(&line, "%s\n", text) < 0)
        line = NULL;
    if (!line || write(file, line, strlen(line)) < 0)
        error = errno;
    free(line);
    close(file);
    return error;
}

const char *refusal(int error, const char *format, ...)
{
    static char sentence[2 * MS_ERROR_BYTES];
    char what[MS_ERROR_BYTES], *status = read_entry("info", "last_cmd_status");
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(what, sizeof(what), format, arguments);
    va_end(arguments);
    if (status)
        status[strcspn(status, "\n")] = '\0';
    snprintf(sentence, sizeof(sentence), "resctrl %s: %s", what,
             status && strcmp(status, "ok") ? status : strerror(error));
    free(status);
    return sentence;
}

static bool hold_tree(void)
{
    resctrl_tree = open(RESCTRL_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return resctrl_tree >= 0;
}

/*
 * The mount is in a namespace that ends with this thread. From then on only our descriptor holds
 * it, and when that is closed, the kernel removes every group.
 */
static void *mount_unseen(void *error)
{
    if (unshare(CLONE_NEWNS) || mount(NULL, "/sys", NULL, MS_REC | MS_PRIVATE, NULL) ||
        mount("resctrl", RESCTRL_FOLDER, "resctrl", 0, NULL) || !hold_tree())
        *(int *)error = errno;
    return NULL;
}

const char *open_resctrl(void)
{
    pthread_t thread;
    int error = 0, failed;

    if (!access(RESCTRL_FOLDER "/info", F_OK))
        return hold_tree() ? NULL : refusal(errno, "cannot be opened");
    failed = pthread_create(&thread, NULL, mount_unseen, &error);
    if (!failed)
        pthread_join(thread, NULL);
    return failed || error ? refusal(failed ? failed : error, "cannot be mounted") : NULL;
}
