/*
 * The regulator's per-CPU state. A CPU charges its traffic to the running task's account, and
 * throttles the task once that account's allowance is spent.
 */
#include <linux/cpu.h>
#include <linux/tracepoint.h>

#include "regulator.h"

/*
 * Counters and CPUs that share an allowance each get a part, of at least the budget divided by
 * this.
 */
#define FINEST_PART 64
/* A task that is told to park, and then uses this much more, is in a long system call. */
#define OVERRUN(budget) ms_max((budget) / 4, ms_regulator_plan.least_detour)

struct cpu_state {
    bool live;
    bool exhausted;
    bool thread_armed; /* the next overflow wakes the throttle thread */
    int account;       /* -1 for none */
    u64 joined;
    struct ms_meter meter;
    struct ms_throttle_thread thread;
    struct hrtimer timer;
    struct irq_work overflow, wake;
};

enum occasion {
    ORDINARY,
    TICK,
    OVERFLOW,
    RESUMING, /* a released task runs a little, even if others have used the allowance */
};

static DEFINE_PER_CPU(struct cpu_state, cpu_states);
static struct ms_policy *const policy = &ms_regulator.policy;
static struct ms_policy *const writes = &ms_regulator.writes;
static struct tracepoint *switches;
static int hotplug_state;
static const u64 nothing[MS_KINDS_OF_TRAFFIC];

/* It only compares pointers, so it needs no lock. */
int ms_follower_of(struct task_struct *task)
{
    unsigned int index, end = READ_ONCE(ms_regulator.followed);
    int found = -1;

    if (!end || ms_is_kernel_thread(task))
        return -1;
    rcu_read_lock();
    /* The parent of a task that has been released may be gone. */
    while (found < 0 && task->pid && pid_alive(task)) {
        for (index = ms_plan.cpu_limit; index < end; index++)
            if (READ_ONCE(ms_regulator.holders[index].process) == task_tgid(task))
                found = index;
        task = rcu_dereference(task->real_parent);
    }
    rcu_read_unlock();
    return found;
}

static bool is_exempt(struct task_struct *task)
{
    unsigned int i;

    /* The kernel's own threads cannot be throttled, and their debts would starve every program. */
    if (ms_is_kernel_thread(task))
        return strncmp(task->comm, MS_THREAD_NAME, strlen(MS_THREAD_NAME));
    for (i = 0; i < MS_MOST_EXEMPT && ms_regulator.exempt[i]; i++)
        if (ms_regulator.exempt[i] == task_tgid(task))
            return true;
    return false;
}

static int account_of(struct task_struct *task)
{
    int cpu = smp_processor_id(), follower;

    if (!ms_regulator.running || is_idle_task(task) || is_exempt(task))
        return -1;
    follower = ms_follower_of(task);
    return follower >= 0 ? follower : READ_ONCE(ms_regulator.holders[cpu].open) ? cpu : -1;
}

int ms_running_account(void)
{
    const struct cpu_state *local = this_cpu_ptr(&cpu_states);

    return local->live ? local->account : -1;
}

void ms_advance(void)
{
    u64 period = ms_divide(ktime_get_ns() - ms_regulator.origin, ms_regulator.period);

    ms_policy_advance(policy, period);
    if (ms_regulator.write_budgets)
        ms_policy_advance(writes, period);
}

static void note_fault(const char *fault)
{
    if (!cmpxchg(&ms_regulator.fault, NULL, fault))
        ms_regulator.faulty_cpu = raw_smp_processor_id();
}

/* Whether it is charged to the budgets. */
static bool counts(enum ms_traffic kind)
{
    return ms_regulator.traffic >> kind & 1;
}

static void leave(struct cpu_state *local, const u64 moved[MS_KINDS_OF_TRAFFIC])
{
    u64 used =
        (counts(MS_READS) ? moved[MS_READS] : 0) + (counts(MS_WRITES) ? moved[MS_WRITES] : 0);

    if (local->account >= 0)
        ms_policy_leave(policy, &policy->accounts[local->account], local->joined, used);
    if (local->account >= 0 && ms_regulator.write_budgets)
        ms_policy_leave(writes, &writes->accounts[local->account], local->joined, moved[MS_WRITES]);
    local->account = -1;
    local->exhausted = local->thread_armed = false;
}

/* Returns how much more the task may use before the counter overflows again. */
static u64 throttle(struct cpu_state *local, struct task_struct *task, u64 budget)
{
    local->thread_armed = local->account == smp_processor_id() && !(task->flags & PF_KTHREAD);
    /*
     * A task with a pending signal would not sleep, and parking it again and again would keep it
     * from handling the signal.
     */
    if (signal_pending(task))
        return ms_regulator_plan.least_detour;
    ms_order_parking(task);
    return local->thread_armed ? OVERRUN(budget) : MS_UNLIMITED;
}

/* What one of the counters that share an account's allowance may count before it overflows. */
static u64 part_of(u64 allowance, const struct ms_account *account, unsigned int counters)
{
    return ms_max(ms_divide(allowance, account->users * counters),
                  ms_min(allowance, account->budget / FINEST_PART));
}

/* Joins this CPU's account, and says when its counters are to overflow. */
static void join(struct cpu_state *local, struct task_struct *task, enum occasion occasion,
                 u64 until[MS_KINDS_OF_TRAFFIC])
{
    struct ms_account *account = &policy->accounts[local->account];
    struct ms_account *written = &writes->accounts[local->account];
    u64 allowance, writable;
    unsigned int kind;

    local->joined = ms_policy_join(policy, account);
    if (ms_regulator.write_budgets)
        ms_policy_join(writes, written);
    allowance = ms_policy_allowance(policy, account);
    writable = ms_write_allowance(local->account);
    local->exhausted = (!allowance || !writable) && occasion != RESUMING;
    if (local->exhausted) {
        u64 overrun = throttle(local, task, allowance ? written->budget : account->budget);

        until[MS_READS] = until[MS_WRITES] = ms_divide(overrun, local->meter.count);
        return;
    }
    for (kind = 0; kind < MS_KINDS_OF_TRAFFIC; kind++)
        if (counts(kind))
            until[kind] = part_of(allowance, account, counts(MS_READS) + counts(MS_WRITES));
    if (ms_regulator.write_budgets)
        until[MS_WRITES] = ms_min(until[MS_WRITES], part_of(writable, written, 1));
}

/* Under the lock: charges what this CPU has counted, and arms it for the task that runs next. */
static void settle(struct cpu_state *local, struct task_struct *task, enum occasion occasion)
{
    bool second_overflow = occasion == OVERFLOW && local->exhausted;
    u64 moved[MS_KINDS_OF_TRAFFIC] = {0}, until[] = {MS_UNLIMITED, MS_UNLIMITED};
    int next;

    if (!local->live)
        return;
    next = ms_is_parked(task) ? -1 : account_of(task);
    if (next < 0 && local->account < 0) {
        if (occasion == TICK)
            ms_advance();
        return;
    }
    if (!ms_meter_works(&local->meter)) {
        note_fault("its counter stopped: something else is using the PMU");
        leave(local, nothing);
        return;
    }
    ms_meter_stop(&local->meter, moved);
    leave(local, moved);
    /* These two occasions mostly meet the task that does the work, and not one that looks in. */
    if (next >= 0 && (occasion == TICK || occasion == OVERFLOW))
        ms_note_priority(next, task);
    if (occasion == TICK)
        ms_advance();
    local->account = next;
    if (next >= 0)
        join(local, task, occasion, until);
    /*
     * After a second overflow, wait for the tick: overflow interrupts that trigger each other would
     * monopolise the CPU.
     */
    if (local->exhausted && second_overflow)
        until[MS_READS] = until[MS_WRITES] = MS_UNLIMITED;
    ms_meter_start(&local->meter, until);
    if ((policy->news || writes->news) && occasion != TICK && ms_anyone_parked())
        irq_work_queue(&local->wake);
}

static void settle_here(enum occasion occasion)
{
    bool overflowed = occasion == OVERFLOW, was_armed;
    struct cpu_state *local;
    unsigned long flags;

    raw_spin_lock_irqsave(&ms_regulator.lock, flags);
    local = this_cpu_ptr(&cpu_states);
    was_armed = local->thread_armed;
    if (overflowed && local->account >= 0)
        ms_regulator.holders[local->account].overflows++;
    settle(local, current, occasion);
    raw_spin_unlock(&ms_regulator.lock);
    if (overflowed && was_armed && local->thread_armed)
        ms_wake_throttle_thread(&local->thread);
    local_irq_restore(flags);
}

void ms_settle_current(void)
{
    settle(this_cpu_ptr(&cpu_states), current, RESUMING);
}

static void on_switch(MS_SWITCH_ARGUMENTS)
{
    struct cpu_state *local = this_cpu_ptr(&cpu_states);

    if (!local->live || (account_of(next) == local->account && !local->exhausted))
        return;
    raw_spin_lock(&ms_regulator.lock);
    settle(local, next, ORDINARY);
    raw_spin_unlock(&ms_regulator.lock);
}

/* On x86 this is an NMI, which may take no lock. */
static void on_overflow(struct perf_event *event, struct perf_sample_data *data,
                        struct pt_regs *registers)
{
    irq_work_queue(&this_cpu_ptr(&cpu_states)->overflow);
}

static void after_overflow(struct irq_work *work)
{
    settle_here(OVERFLOW);
}

static void wake(struct irq_work *work)
{
    ms_release_parked();
}

static enum hrtimer_restart on_tick(struct hrtimer *timer)
{
    settle_here(TICK);
    ms_release_parked();
    hrtimer_forward_now(timer, ns_to_ktime(ms_regulator.period));
    return HRTIMER_RESTART;
}

/* For the engine's loops, which are kernel threads and so have to poll for being throttled. */
bool ms_port_hold(void)
{
    if (!raw_cpu_read(cpu_states.exhausted))
        return false;
    ms_park();
    return true;
}

/*
 * These two hotplug callbacks run on the CPU itself. A fault must not keep it from going online or
 * offline.
 */
static int start_cpu(unsigned int cpu)
{
    struct cpu_state *local = this_cpu_ptr(&cpu_states);
    u64 counted = ms_regulator.traffic | ms_regulator.write_budgets << MS_WRITES;
    const char *failure;

    if (cpu >= ms_plan.cpu_limit || !ms_regulator_plan.events[cpu][MS_READS].bytes)
        return 0;
    local->account = -1;
    ms_init_hard_work(&local->overflow, after_overflow);
    ms_init_hard_work(&local->wake, wake);
    failure = ms_meter_open(&local->meter, cpu, counted, on_overflow);
    if (!failure && !ms_start_throttle_thread(&local->thread, cpu)) {
        ms_meter_close(&local->meter);
        failure = "its thread cannot be started";
    }
    if (failure) {
        note_fault(failure);
        return 0;
    }
    WRITE_ONCE(local->live, true);
    ms_init_timer(&local->timer, on_tick);
    /* Every CPU ticks at the same moments. */
    hrtimer_set_expires(&local->timer, ns_to_ktime(ms_regulator.origin));
    hrtimer_forward_now(&local->timer, ns_to_ktime(ms_regulator.period));
    hrtimer_start_expires(&local->timer, MS_TIMER_MODE);
    return 0;
}

static int stop_cpu(unsigned int cpu)
{
    struct cpu_state *local = this_cpu_ptr(&cpu_states);

    if (!local->live)
        return 0;
    raw_spin_lock_irq(&ms_regulator.lock);
    settle(local, current, ORDINARY);
    leave(local, nothing);
    local->live = false;
    if (ms_regulator.running && ms_regulator.exempt[0])
        note_fault("it went offline");
    raw_spin_unlock_irq(&ms_regulator.lock);
    hrtimer_cancel(&local->timer);
    ms_meter_close(&local->meter);
    irq_work_sync(&local->overflow);
    irq_work_sync(&local->wake);
    ms_stop_throttle_thread(&local->thread);
    return 0;
}

static void settle_on_call(void *unused)
{
    settle_here(ORDINARY);
}

void ms_settle_all(void)
{
    on_each_cpu(settle_on_call, NULL, 1);
}

#ifdef CONFIG_TRACEPOINTS

/* The scheduler's tracepoints are not exported by name. */
static void find_switches(struct tracepoint *tracepoint, void *unused)
{
    if (!strcmp(tracepoint->name, "sched_switch"))
        switches = tracepoint;
}

static bool watch_switches(void)
{
    for_each_kernel_tracepoint(find_switches, NULL);
    return switches && !tracepoint_probe_register(switches, on_switch, NULL);
}

static void ignore_switches(void)
{
    tracepoint_probe_unregister(switches, on_switch, NULL);
    tracepoint_synchronize_unregister();
}

#else

#define watch_switches() ((void)switches, (void)on_switch, false)
#define ignore_switches() ((void)0)

#endif

const char *ms_start_cpus(void)
{
    if (!watch_switches())
        return "the kernel has no sched_switch tracepoint; it needs CONFIG_TRACEPOINTS";
    hotplug_state = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "memscope", start_cpu, stop_cpu);
    if (hotplug_state >= 0)
        return NULL;
    ignore_switches();
    return "the kernel has no room for its hotplug state";
}

void ms_stop_cpus(void)
{
    cpuhp_remove_state(hotplug_state);
    ignore_switches();
}
