/* The ioctls of /dev/memscope, shared by the module and the agent. */
#ifndef MS_CONTROL_H
#define MS_CONTROL_H

#include <linux/ioctl.h>

#include "visit.h"

struct ms_call {
    struct ms_visit visit;
    u64 parts, outcomes, windows, load_times; /* addresses in the agent */
    u64 status;
    char error[MS_ERROR_BYTES];
};

#define MS_START _IOW('M', 1, struct ms_call)
/* Takes the milliseconds to wait for any status but MS_RUNNING, and returns the status. */
#define MS_WAIT _IO('M', 2)
#define MS_FINISH _IOWR('M', 3, struct ms_call)
#define MS_END_SAMPLE _IO('M', 4)
/* Between visits: frees the buffers that were kept. */
#define MS_RELEASE _IO('M', 5)

#endif
