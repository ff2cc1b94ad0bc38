/*
 * Included in each file of an agent, so that a plain folder behaves like resctrl's. A new group is
 * a copy of ../group, what is written is appended, and a removed group is kept in ../removed.
 */
#ifndef __ASSEMBLER__

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each reading of a counter finds this much more. */
#define BYTES_BETWEEN_READINGS "3000000"

static inline int on_the_tree(const char *script, const char *path)
{
    char line[1024];

    snprintf(line, sizeof(line), "cd " RESCTRL_FOLDER " && it=%s && %s", path, script);
    return system(line) ? -1 : 0;
}

static inline int open_in_the_tree(int tree, const char *path, int flags)
{
    if (strstr(path, "mbm_total_bytes"))
        on_the_tree("read -r n <$it; case $n in [0-9]*) echo $((n + " BYTES_BETWEEN_READINGS
                    ")) >$it; esac",
                    path);
    return openat(tree, path, flags | O_APPEND);
}

#define mkdirat(tree, path, mode) on_the_tree("cp -r ../group $it", path)
#define unlinkat(tree, path, flags) on_the_tree("mv $it $(mktemp -d ../removed/XXXXXX)/group", path)
#define openat(tree, path, flags) open_in_the_tree(tree, path, flags)

#endif
