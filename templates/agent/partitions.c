/* What every agent has of resctrl. The files of resctrl/ replace the weak functions. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "partitions.h"

#define WEAK __attribute__((weak))

/* They are made from 0 up and removed from the last down, so there is never a gap. */
bool remove_groups(int tree)
{
    unsigned int count = 0;
    char name[32];

    do {
        snprintf(name, sizeof(name), GROUP_NAME "%u", count++);
    } while (!faccessat(tree, name, F_OK, 0));
    for (count--; count; count--) {
        snprintf(name, sizeof(name), GROUP_NAME "%u", count - 1);
        if (unlinkat(tree, name, AT_REMOVEDIR) && errno != ENOENT)
            return false;
    }
    return true;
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
