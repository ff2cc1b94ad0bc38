/* What every agent has of resctrl. The files of resctrl/ replace the weak functions. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "partitions.h"

#define WEAK __attribute__((weak))

static bool is_ours(const char *group)
{
    int length = 0;

    sscanf(group, GROUP_NAME "%*[0-9]%n", &length);
    return length && !group[length];
}

bool remove_groups(int tree)
{
    DIR *groups = fdopendir(openat(tree, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    struct dirent *entry;
    int error = 0;

    if (!groups)
        return false;
    while ((entry = readdir(groups)))
        if (is_ours(entry->d_name) && unlinkat(tree, entry->d_name, AT_REMOVEDIR) &&
            errno != ENOENT)
            error = errno;
    closedir(groups);
    errno = error;
    return !error;
}

WEAK const char *open_resctrl(void)
{
    return NULL;
}

WEAK const char *take_partitions(char *line)
{
    (void)line;
    return NULL;
}

WEAK const char *make_partitions(void)
{
    return NULL;
}

WEAK int join_partition(u64 index)
{
    (void)index;
    return ENOSYS;
}

WEAK void read_monitors(bool opening)
{
    (void)opening;
}

WEAK void monitor_loops(const struct request *request)
{
    (void)request;
}

WEAK const char *end_partitions(void)
{
    return NULL;
}

WEAK void print_partitions(void)
{
}
