/* What the files of this folder share. Documentation/filesystems/resctrl.rst is the kernel's side.
 */
#ifndef MS_RESCTRL_H
#define MS_RESCTRL_H

#include "partitions.h"

/* A partition for each activity with a limit. No campaign has that many activities. */
#define MOST_PARTITIONS 256

/* What the monitors said of one window. An amount is -1 if they had none to give. */
struct reading {
    u64 span;
    long long moved, occupancy;
};

struct partition {
    char group[32];
    char *cpus, *domains, *schemata; /* as in the request, but empty for "-" */
    char *granted, *size;            /* those two files of the group, when the visit ended */
    struct reading *readings;
    u64 reading_count;
};

/* resctrl_groups.c */
extern struct partition partitions[MOST_PARTITIONS];
extern unsigned int partition_count;

/* resctrl_tree.c. A group is a folder of the tree; the default one is ".". */
extern int resctrl_tree;
/* NULL on failure. The caller frees it. */
char *read_entry(const char *group, const char *entry);
/* Adds the newline. Returns 0, or errno. */
int write_entry(const char *group, const char *entry, const char *text);
/* A sentence that ends with the kernel's own reason, or with the error's. It lasts until the next.
 */
__attribute__((format(printf, 2, 3))) const char *refusal(int error, const char *format, ...);

/* resctrl_monitors.c */
void print_monitors(const struct partition *partition);

#endif
