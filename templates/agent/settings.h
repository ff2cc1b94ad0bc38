/* Files of sysfs and debugfs that the agent sets for a run: governors and clocks. */
#ifndef MS_SETTINGS_H
#define MS_SETTINGS_H

#include <stdbool.h>

/* Takes PATH=VALUE. A file that has the value already is left alone. False after an error reply. */
bool set_file(char *assignment);

/*
 * Puts back all that was set, the last first, and the tunables of each governor that was replaced.
 * False after an error reply.
 */
bool restore_files(void);

#endif
