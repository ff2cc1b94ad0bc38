/* Hands visits to the module, through /dev/memscope. */
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "control.h"
#include "driver.h"

static int device;
static struct ms_call call;
static int refusal; /* errno of a start that the module refused */

const char *driver_open(void)
{
    unsigned int tries;

    /* Without devtmpfs it is udev or mdev that makes the file, a moment after the module loads. */
    for (tries = 0; tries < 40; tries++) {
        device = open("/dev/memscope", O_RDWR | O_CLOEXEC);
        if (device >= 0)
            return NULL;
        if (errno != ENOENT)
            break;
        usleep(50000);
    }
    return "/dev/memscope cannot be opened; is devtmpfs mounted on /dev?";
}

void driver_start(const struct ms_visit *visit, const struct ms_part *parts,
                  const struct ms_results *results)
{
    call = (struct ms_call){
        .visit = *visit,
        .parts = (uintptr_t)parts,
        .outcomes = (uintptr_t)results->outcomes,
        .windows = (uintptr_t)results->windows,
        .load_times = (uintptr_t)results->load_times,
    };
    refusal = ioctl(device, MS_START, &call) ? errno : 0;
}

enum ms_status driver_wait(unsigned int milliseconds)
{
    int status = refusal ? MS_FAILED : ioctl(device, MS_WAIT, (unsigned long)milliseconds);

    return status < 0 ? MS_RUNNING : status;
}

void driver_end_sample(void)
{
    ioctl(device, MS_END_SAMPLE);
}

void driver_release(void)
{
    ioctl(device, MS_RELEASE);
}

enum ms_status driver_finish(char *error)
{
    if (!refusal && ioctl(device, MS_FINISH, &call))
        refusal = errno;
    if (refusal) {
        snprintf(error, MS_ERROR_BYTES, "the module refuses the visit: %s", strerror(refusal));
        return MS_FAILED;
    }
    memcpy(error, call.error, MS_ERROR_BYTES);
    return call.status;
}
