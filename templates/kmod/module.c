/* The module's init and exit, and /dev/memscope, through which the agent runs visits. */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/uaccess.h>

#include "compat.h"
#include "control.h"
#include "kernel_port.h"

static atomic_t engine_users;

static DEFINE_MUTEX(call_lock);
static struct ms_call call;
static struct ms_part *parts; /* not NULL from MS_START to MS_FINISH */
static struct ms_results results;

bool ms_enter_engine(void)
{
    return !atomic_cmpxchg(&engine_users, 0, 1);
}

void ms_leave_engine(void)
{
    ms_engine_release();
    atomic_set(&engine_users, 0);
}

static unsigned long bytes_of_outcomes(void)
{
    return call.visit.parts * sizeof(*results.outcomes);
}

static unsigned long bytes_of_windows(void)
{
    return call.visit.parts * call.visit.samples * sizeof(*results.windows);
}

static unsigned long bytes_of_load_times(void)
{
    return call.visit.timings * sizeof(*results.load_times);
}

static void forget_call(void)
{
    vfree(parts);
    vfree(results.outcomes);
    vfree(results.windows);
    vfree(results.load_times);
    parts = NULL;
}

static long start(const void __user *argument)
{
    unsigned long bytes;

    if (parts)
        return -EBUSY;
    if (copy_from_user(&call, argument, sizeof(call)))
        return -EFAULT;
    if (!call.visit.parts || call.visit.parts > ms_plan.cpu_limit || !call.visit.samples ||
        call.visit.samples > MS_MAX_SAMPLES || call.visit.timings > MS_MAX_SAMPLES)
        return -EINVAL;
    bytes = call.visit.parts * sizeof(*parts);
    parts = vmalloc(bytes);
    results.outcomes = vzalloc(bytes_of_outcomes());
    results.windows = vzalloc(bytes_of_windows());
    results.load_times = call.visit.timings ? vzalloc(bytes_of_load_times()) : NULL;
    if (!parts || !results.outcomes || !results.windows ||
        (call.visit.timings && !results.load_times)) {
        forget_call();
        return -ENOMEM;
    }
    if (copy_from_user(parts, u64_to_user_ptr(call.parts), bytes)) {
        forget_call();
        return -EFAULT;
    }
    ms_engine_start(&call.visit, parts, &results);
    return 0;
}

static long finish(void __user *argument)
{
    bool lost;

    if (!parts)
        return -EINVAL;
    call.status = ms_engine_finish(call.error);
    lost =
        copy_to_user(u64_to_user_ptr(call.outcomes), results.outcomes, bytes_of_outcomes()) ||
        copy_to_user(u64_to_user_ptr(call.windows), results.windows, bytes_of_windows()) ||
        copy_to_user(u64_to_user_ptr(call.load_times), results.load_times, bytes_of_load_times()) ||
        copy_to_user(argument, &call, sizeof(call));
    forget_call();
    return lost ? -EFAULT : 0;
}

static long device_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
    long result = -ENOTTY;

    if (mutex_lock_interruptible(&call_lock))
        return -ERESTARTSYS;
    if (command == MS_START) {
        result = start((void __user *)argument);
    } else if (command == MS_WAIT) {
        ms_wait_for_visit(msecs_to_jiffies(argument));
        result = ms_engine_status();
    } else if (command == MS_FINISH) {
        result = finish((void __user *)argument);
    } else if (command == MS_END_SAMPLE) {
        ms_engine_end_sample();
        result = 0;
    } else if (command == MS_RELEASE && !parts) {
        ms_engine_release();
        result = 0;
    }
    mutex_unlock(&call_lock);
    return result;
}

static int device_open(struct inode *inode, struct file *file)
{
    if (!capable(CAP_SYS_ADMIN))
        return -EPERM;
    return ms_enter_engine() ? 0 : -EBUSY;
}

/* This runs no matter how the agent ended, so no loop and no buffer outlives it. */
static int device_release(struct inode *inode, struct file *file)
{
    if (parts) {
        ms_engine_finish(call.error);
        forget_call();
    }
    ms_leave_engine();
    return 0;
}

static const struct file_operations operations = {
    .owner = THIS_MODULE,
    .open = device_open,
    .release = device_release,
    .unlocked_ioctl = device_ioctl,
};

static struct miscdevice device = {
    .minor = MISC_DYNAMIC_MINOR,
    .name = "memscope",
    .fops = &operations,
    .mode = 0600,
};

int __weak ms_debugfs_open(void)
{
    return 0;
}

void __weak ms_debugfs_close(void)
{
}

int __weak ms_dma_open(void)
{
    return 0;
}

void __weak ms_dma_close(void)
{
}

int __weak ms_regulator_open(void)
{
    return 0;
}

void __weak ms_regulator_close(void)
{
}

bool __weak ms_port_hold(void)
{
    return false;
}

void __weak ms_port_mark(bool opening)
{
}

static int open_device(void)
{
    return misc_register(&device);
}

static void close_device(void)
{
    misc_deregister(&device);
}

/* Each of these parts may depend on those before it. */
static const struct {
    int (*open)(void);
    void (*close)(void);
} layers[] = {
    {ms_pools_open, ms_pools_close},     {ms_upools_open, ms_upools_close},
    {ms_debugfs_open, ms_debugfs_close}, {ms_regulator_open, ms_regulator_close},
    {ms_dma_open, ms_dma_close},         {open_device, close_device},
};

static void close_layers(unsigned int count)
{
    while (count)
        layers[--count].close();
}

static int __init memscope_load(void)
{
    unsigned int opened;

    for (opened = 0; opened < ARRAY_SIZE(layers); opened++) {
        int error = layers[opened].open();

        if (error) {
            close_layers(opened);
            return error;
        }
    }
    return 0;
}

static void __exit memscope_unload(void)
{
    close_layers(ARRAY_SIZE(layers));
}

module_init(memscope_load);
module_exit(memscope_unload);
MODULE_DESCRIPTION("Measures memories under contention");
MODULE_LICENSE("Dual MIT/GPL");
