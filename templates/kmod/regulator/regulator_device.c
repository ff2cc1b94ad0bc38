/*
 * A campaign's interface to the regulator: budgets by phase, and each account's usage in each
 * sample.
 */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/uaccess.h>

#include "regulator.h"

#define MOST_PHASES 1000

static struct file *owner;
static struct ms_regulation call;
static u64 *accounts; /* the regulator's index for each of the campaign's */
static void *phases;
static struct ms_usage *usages;
static u64 sample, next_phase;

static unsigned long phase_bytes(void)
{
    return sizeof(struct ms_phase) + call.account_count * sizeof(struct ms_budget);
}

static const struct ms_phase *phase_at(unsigned long index)
{
    return phases + index * phase_bytes();
}

static unsigned long usage_bytes(void)
{
    return call.samples * call.account_count * sizeof(*usages);
}

static void follow_phases(void)
{
    unsigned int i;

    while (next_phase < call.phase_count && phase_at(next_phase)->first_sample <= sample) {
        const struct ms_phase *phase = phase_at(next_phase++);

        ms_regulator_set_policy(phase->reclaim, phase->best_effort);
        ms_divide_by_priority(0);
        for (i = 0; i < call.account_count; i++) {
            struct ms_holder *holder = &ms_regulator.holders[accounts[i]];

            holder->weight = phase->budgets[i].weight;
            ms_set_rates(accounts[i], phase->budgets[i].rate, holder->wish);
            ms_set_write_rate(accounts[i], phase->budgets[i].write_rate);
        }
        ms_divide_by_priority(phase->divided);
    }
}

static void mark(bool opening)
{
    unsigned int i;

    if (!owner || sample == call.samples)
        return;
    if (opening)
        follow_phases();
    ms_settle_all();
    for (i = 0; i < call.account_count; i++) {
        struct ms_usage now = ms_usage_of(accounts[i]);
        struct ms_usage *kept = &usages[sample * call.account_count + i];

        *kept = (struct ms_usage){
            .span = now.span - kept->span,
            .rate = now.rate,
            .used = now.used - kept->used,
            .reclaimed = now.reclaimed - kept->reclaimed,
            .best_effort = now.best_effort - kept->best_effort,
            .forgiven = now.forgiven - kept->forgiven,
            .held = now.held - kept->held,
            .overflows = now.overflows - kept->overflows,
            .write_rate = now.write_rate,
            .written = now.written - kept->written,
        };
    }
    sample += !opening;
}

void ms_port_mark(bool opening)
{
    mutex_lock(&ms_regulator_mutex);
    mark(opening);
    mutex_unlock(&ms_regulator_mutex);
}

static void exempt_ancestors(void)
{
    struct task_struct *task = current;
    unsigned int i;

    rcu_read_lock();
    for (i = 0; i < MS_MOST_EXEMPT && task->tgid > 1 && pid_alive(task); i++) {
        ms_regulator.exempt[i] = get_pid(task_tgid(task));
        task = rcu_dereference(task->real_parent);
    }
    rcu_read_unlock();
}

static void end(void)
{
    unsigned int i;

    ms_regulator_stop();
    for (i = 0; i < MS_MOST_EXEMPT; i++)
        put_pid(xchg(&ms_regulator.exempt[i], NULL));
    vfree(accounts);
    vfree(phases);
    vfree(usages);
    owner = NULL;
}

static const char *objection_to(const struct ms_budget *budget)
{
    const char *fault = budget->rate ? ms_objection_to_rate(budget->rate, call.period) : NULL;

    if (fault || !budget->write_rate)
        return fault;
    return call.write_budgets ? ms_objection_to_rate(budget->write_rate, call.period)
                              : "a budget is for writes, which it was not asked to count apart";
}

static const char *check(void)
{
    unsigned int i, phase, followers = ms_plan.cpu_limit;
    const char *fault = NULL;

    for (i = 0; i < call.account_count; i++) {
        if (accounts[i] == MS_FOLLOWS && followers < ms_regulator.policy.count)
            accounts[i] = followers++;
        else if (accounts[i] >= ms_plan.cpu_limit || !cpu_online(accounts[i]))
            return "a CPU with a budget is not online";
        for (phase = 0; !fault && phase < call.phase_count; phase++)
            fault = objection_to(&phase_at(phase)->budgets[i]);
    }
    return fault;
}

static const char *begin(void)
{
    const char *fault;
    unsigned int i;

    accounts = vmalloc(call.account_count * sizeof(*accounts));
    phases = vmalloc(call.phase_count * phase_bytes());
    usages = vzalloc(usage_bytes());
    if (!accounts || !phases || !usages)
        return "there is no memory";
    if (copy_from_user(accounts, u64_to_user_ptr(call.cpus), call.account_count * sizeof(u64)) ||
        copy_from_user(phases, u64_to_user_ptr(call.phases), call.phase_count * phase_bytes()))
        return "its tables cannot be read";
    exempt_ancestors();
    fault = check() ?: ms_regulator_start(call.period, call.traffic, call.write_budgets);
    if (fault)
        return fault;
    sample = next_phase = 0;
    follow_phases();
    for (i = 0; i < call.account_count; i++)
        if (accounts[i] < ms_plan.cpu_limit)
            ms_open_account(accounts[i], NULL);
    return NULL;
}

static long answer(void __user *argument, const char *fault)
{
    if (fault && fault == ms_regulator.fault)
        snprintf(call.error, MS_ERROR_BYTES, "CPU %u: %s", ms_regulator.faulty_cpu, fault);
    else
        snprintf(call.error, MS_ERROR_BYTES, "%s", fault ?: "");
    return copy_to_user(argument, &call, sizeof(call)) ? -EFAULT : 0;
}

static long regulate(struct file *file, void __user *argument)
{
    const char *fault;

    if (owner)
        return -EBUSY;
    if (copy_from_user(&call, argument, sizeof(call)))
        return -EFAULT;
    if (!call.account_count || call.account_count > ms_regulator.policy.count ||
        !call.phase_count || call.phase_count > MOST_PHASES || !call.samples ||
        call.samples > MS_MAX_SAMPLES || call.period > MS_LONGEST_PERIOD ||
        call.samples * call.account_count * sizeof(*usages) > INT_MAX)
        return -EINVAL;
    owner = file;
    fault = begin();
    if (fault)
        end();
    return answer(argument, fault);
}

static long collect(void __user *argument)
{
    const char *fault = ms_regulator.fault;
    unsigned int i;

    for (i = 0; !fault && i < call.account_count; i++)
        if (!ms_regulator.holders[accounts[i]].open)
            fault = "a program never took up its budget";
    if (!fault && sample != call.samples)
        fault = "it did not see every sample";
    if (copy_to_user(u64_to_user_ptr(call.usages), usages, usage_bytes()))
        return -EFAULT;
    return answer(argument, fault);
}

static long claim(unsigned long index)
{
    if (index >= call.account_count || ms_regulator.holders[accounts[index]].open)
        return -EINVAL;
    if (ms_follower_of(current) >= 0)
        return -EPERM;
    ms_open_account(accounts[index], task_tgid(current));
    return 0;
}

/* The request names no account, so the caller can change only the one that follows it. */
static long ask(u64 __user *argument)
{
    int index = ms_follower_of(current);
    u64 rate;

    if (index < 0)
        return -EPERM;
    if (copy_from_user(&rate, argument, sizeof(rate)))
        return -EFAULT;
    if (rate && ms_objection_to_rate(rate, call.period))
        return -ERANGE;
    ms_set_rates(index, ms_regulator.holders[index].ceiling, ms_min(rate, MS_HIGHEST_RATE));
    rate = ms_usage_of(index).rate;
    return copy_to_user(argument, &rate, sizeof(rate)) ? -EFAULT : 0;
}

static long device_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
    long result = -ENOTTY;

    mutex_lock(&ms_regulator_mutex);
    if (command == MS_REGULATE) {
        result = regulate(file, (void __user *)argument);
    } else if (!owner) {
        result = -ESRCH;
    } else if (command == MS_CLAIM) {
        result = claim(argument);
    } else if (command == MS_ASK) {
        result = ask((u64 __user *)argument);
    } else if (command == MS_COLLECT && file == owner) {
        result = collect((void __user *)argument);
    } else if (command == MS_MARK && file == owner) {
        mark(argument);
        result = 0;
    }
    mutex_unlock(&ms_regulator_mutex);
    return result;
}

static int device_open(struct inode *inode, struct file *file)
{
    return capable(CAP_SYS_ADMIN) ? 0 : -EPERM;
}

/* This runs no matter how the agent ended, so no budget outlives it. */
static int device_release(struct inode *inode, struct file *file)
{
    mutex_lock(&ms_regulator_mutex);
    if (file == owner)
        end();
    mutex_unlock(&ms_regulator_mutex);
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
    .name = MS_REGULATOR_DEVICE,
    .fops = &operations,
    .mode = 0600,
};

int ms_controls_open(void)
{
    return misc_register(&device);
}

void ms_controls_close(void)
{
    misc_deregister(&device);
}
