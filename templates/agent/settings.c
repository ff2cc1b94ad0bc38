#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "reply.h"
#include "settings.h"

/* The most that a file of sysfs shows. */
#define LONGEST_VALUE 4096

struct change {
    char *path, *former;
    bool is_tunable; /* the agent did not write it, but the kernel may have reset it */
    int error;       /* of putting it back */
    struct change *earlier;
};

static struct change *latest;

/* These two return 0, or errno. */
static int read_line(const char *path, char text[LONGEST_VALUE])
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? -1 : read(file, text, LONGEST_VALUE - 1);
    int error = length < 0 ? errno : 0;

    close(file);
    text[error ? 0 : length] = '\0';
    text[strcspn(text, "\n")] = '\0';
    return error;
}

static int write_line(const char *path, const char *text)
{
    int file = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    int error = file < 0 || dprintf(file, "%s\n", text) < 0 ? errno : 0;

    close(file);
    return error;
}

static void remember(const char *path, const char *former, bool is_tunable)
{
    struct change *change = malloc(sizeof(*change));

    if (!change)
        abort();
    *change = (struct change){strdup(path), strdup(former), is_tunable, .earlier = latest};
    latest = change;
}

static void remember_tunable(const char *folder, const char *name)
{
    char path[PATH_MAX], value[LONGEST_VALUE];
    struct stat facts;

    snprintf(path, sizeof(path), "%s/%s", folder, name);
    if (!stat(path, &facts) && facts.st_mode & S_IWUSR && !read_line(path, value))
        remember(path, value, true);
}

static void remember_folder(const char *policy, const char *parent, const char *governor)
{
    struct dirent *entry;
    char folder[512];
    DIR *files;

    snprintf(folder, sizeof(folder), "%s/%s/%.64s", policy, parent, governor);
    files = opendir(folder);
    if (!files)
        return;
    while ((entry = readdir(files)))
        remember_tunable(folder, entry->d_name);
    closedir(files);
}

/*
 * The kernel frees a governor's tunables when another replaces it, and `userspace` starts again at
 * whatever clock it finds. The tunables' folder is the policy's own, or lies beside all policies.
 */
static void remember_governor(const char *path, const char *governor)
{
    char policy[256];

    snprintf(policy, sizeof(policy), "%.*s.", (int)(basename(path) - path), path);
    remember_tunable(policy, "scaling_setspeed");
    remember_tunable(policy, "energy_performance_preference");
    remember_folder(policy, ".", governor);
    remember_folder(policy, "..", governor);
}

/* Returns 0, or errno. */
static int change_file(const char *path, const char *value)
{
    char former[LONGEST_VALUE];
    int error = read_line(path, former);

    if (error || !strcmp(former, value))
        return error;
    if (strstr(basename(path), "governor"))
        remember_governor(path, former);
    error = write_line(path, value);
    if (!error)
        remember(path, former, false);
    return error;
}

bool set_file(char *assignment)
{
    char *value = strrchr(assignment, '=');
    int error = EINVAL;

    if (value) {
        *value++ = '\0';
        error = change_file(assignment, value);
    }
    if (error)
        reply_error("the clocks cannot be set, since %s cannot be written (%s). That takes root; "
                    "to do without, give the descriptor `clocks: as-found` and no `governor`",
                    assignment, strerror(error));
    return !error;
}

/* Returns 0, or errno. A tunable may show a word that it does not take, such as "<unsupported>". */
static int restore(const struct change *change)
{
    char value[LONGEST_VALUE];

    if (change->is_tunable && !read_line(change->path, value) && !strcmp(value, change->former))
        return 0;
    return write_line(change->path, change->former);
}

bool restore_files(void)
{
    struct change *change;
    bool restored = true;

    for (change = latest; change; change = change->earlier)
        change->error = restore(change);
    /* One value may bound another, as up_threshold bounds down_threshold: hence a second try. */
    for (change = latest; change; change = change->earlier) {
        int error = change->error ? restore(change) : 0;

        if (error)
            reply_error("%s cannot be set back to %s (%s)", change->path, change->former,
                        strerror(error));
        restored &= !error;
    }
    return restored;
}
