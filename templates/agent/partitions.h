/*
 * The agent's side of resctrl. A partition is a group of ours, which lasts for one visit. A request
 * that has any ends with three words for each:
 *
 *     resctrl  CPUS DOMAINS SCHEMATA...
 *
 * These are lists with commas, or "-": the CPUs of its loops, the L3 caches whose monitors are
 * read, and the lines of its schemata. A program names its partition itself.
 *
 * Only a build that uses resctrl has the files of resctrl/. In any other, all but the first of
 * these functions do nothing. They return NULL, or what is wrong.
 */
#ifndef MS_PARTITIONS_H
#define MS_PARTITIONS_H

#include "request.h"

#ifndef RESCTRL_FOLDER
#define RESCTRL_FOLDER "/sys/fs/resctrl"
#endif
/* With the partition's index behind it. */
#define GROUP_NAME "memscope-"

/* Removes every group of ours from the tree at this descriptor. False, with errno, if one stays. */
bool remove_groups(int tree);

/* Finds the tree, or else mounts one that ends with this process. */
const char *open_resctrl(void);

/* Cuts that part off the line. */
const char *take_partitions(char *line);
const char *make_partitions(void);
/* For a keeper, and all that it starts. Returns 0, or errno. */
int join_partition(u64 index);

/* Before and after each sample of an observed program. */
void read_monitors(bool opening);
/* After the samples of an observed loop: runs the loops again, untimed, for the monitors. */
void monitor_loops(const struct request *request);

/* Reads them back, and removes them. */
const char *end_partitions(void);
/* As a further member of a JSON object. */
void print_partitions(void);

#endif
