/*
 * Throttles ("parks") a task by making it sleep on its way to user space or into its guest. There
 * it holds no lock, can be killed, and leaves its CPU to other tasks, whatever its priority.
 */
#include <linux/delay.h>
#include <linux/kthread.h>

#include "regulator.h"

/* With more tasks waiting than this, one runs on, and its debt grows. */
#define TICKETS 512
/* A parked task polls its account this often, so that it depends on no timer. */
#define POLL_JIFFIES (HZ / 10)

/* A task holds a ticket from the order to park until it has left this file's code. */
static struct ticket {
    struct callback_head work;
    struct task_struct *task; /* a task runs its pending work before it exits, so this is valid */
} tickets[TICKETS];
static unsigned int issued; /* no ticket from here on is in use */

/* A parked task, until it runs again. Its context switches are charged to no account. */
struct sleeper {
    struct list_head link;
    struct task_struct *task;
    int account;
    bool released;
};

static LIST_HEAD(sleepers);

static bool may_run(int account)
{
    struct ms_policy *policy = &ms_regulator.policy;

    return account < 0 || !ms_regulator.running ||
           (ms_write_allowance(account) && ms_policy_allowance(policy, &policy->accounts[account]));
}

static void enlist(struct sleeper *sleeper, int account)
{
    *sleeper = (struct sleeper){.task = current, .account = account, .released = may_run(account)};
    list_add_tail(&sleeper->link, &sleepers);
    if (sleeper->released)
        return;
    if (!ms_regulator.holders[account].parked++)
        ms_regulator.holders[account].held_since = ktime_get_ns();
    ms_settle_current();
}

static void release(struct sleeper *sleeper)
{
    struct ms_holder *holder = &ms_regulator.holders[sleeper->account];

    WRITE_ONCE(sleeper->released, true);
    if (!--holder->parked)
        holder->held += ktime_get_ns() - holder->held_since;
}

bool ms_anyone_parked(void)
{
    return !list_empty(&sleepers);
}

bool ms_is_parked(struct task_struct *task)
{
    const struct sleeper *sleeper;

    list_for_each_entry (sleeper, &sleepers, link)
        if (sleeper->task == task)
            return true;
    return false;
}

/* The lock is held on entry and on return. Its name in /proc/PID/stack says why a task sleeps. */
static noinline void sleep_off_debt(void)
{
    struct sleeper sleeper;

    enlist(&sleeper, ms_running_account());
    while (!sleeper.released) {
        set_current_state(TASK_INTERRUPTIBLE);
        raw_spin_unlock_irq(&ms_regulator.lock);
        schedule_timeout(POLL_JIFFIES);
        raw_spin_lock_irq(&ms_regulator.lock);
        if (sleeper.released)
            break;
        ms_advance();
        if (signal_pending(current) || may_run(sleeper.account))
            release(&sleeper);
    }
    list_del(&sleeper.link);
}

void ms_park(void)
{
    raw_spin_lock_irq(&ms_regulator.lock);
    sleep_off_debt();
    ms_settle_current();
    raw_spin_unlock_irq(&ms_regulator.lock);
}

void ms_spin_for(unsigned int account)
{
    struct sleeper sleeper;

    raw_spin_lock_irq(&ms_regulator.lock);
    enlist(&sleeper, account);
    raw_spin_unlock_irq(&ms_regulator.lock);
    while (!READ_ONCE(sleeper.released) && !kthread_should_stop()) {
        cpu_relax();
        cond_resched();
    }
    raw_spin_lock_irq(&ms_regulator.lock);
    if (!sleeper.released)
        release(&sleeper);
    list_del(&sleeper.link);
    raw_spin_unlock_irq(&ms_regulator.lock);
}

static struct task_struct *release_one(void)
{
    struct task_struct *task = NULL;
    struct sleeper *sleeper;
    unsigned long flags;

    raw_spin_lock_irqsave(&ms_regulator.lock, flags);
    ms_regulator.policy.news = ms_regulator.writes.news = false;
    list_for_each_entry (sleeper, &sleepers, link) {
        if (!sleeper->released && may_run(sleeper->account)) {
            task = sleeper->task;
            release(sleeper);
            break;
        }
    }
    raw_spin_unlock_irqrestore(&ms_regulator.lock, flags);
    return task;
}

void ms_release_parked(void)
{
    struct task_struct *task;

    /* A released task may wake by itself and end, but RCU keeps its memory. */
    rcu_read_lock();
    while ((task = release_one()))
        wake_up_process(task);
    rcu_read_unlock();
}

static void give_back(struct ticket *ticket)
{
    ticket->task = NULL;
    while (issued && !tickets[issued - 1].task)
        issued--;
}

static void serve(struct callback_head *work)
{
    bool ending = current->flags & PF_EXITING;

    if (!ending)
        ms_forget_kick();
    raw_spin_lock_irq(&ms_regulator.lock);
    if (!ending)
        sleep_off_debt();
    give_back(container_of(work, struct ticket, work));
    ms_settle_current();
    raw_spin_unlock_irq(&ms_regulator.lock);
}

/* As task_work_add(), which modules do not get. A list is closed only after PF_EXITING is set. */
static void add_work(struct task_struct *task, struct callback_head *work)
{
    do {
        work->next = READ_ONCE(task->task_works);
    } while (cmpxchg(&task->task_works, work->next, work) != work->next);
    set_tsk_thread_flag(task, TIF_NOTIFY_RESUME);
}

/* As task_work_cancel(). False if the task has already taken the work up. */
static bool cancel_work_of(struct task_struct *task, struct callback_head *work)
{
    struct callback_head **link = &task->task_works, *found;

    raw_spin_lock_irq(&task->pi_lock);
    while ((found = READ_ONCE(*link))) {
        if (found != work)
            link = &found->next;
        else if (cmpxchg(link, work, work->next) == work)
            break;
    }
    raw_spin_unlock_irq(&task->pi_lock);
    return found;
}

void ms_order_parking(struct task_struct *task)
{
    struct ticket *ticket, *free = issued < TICKETS ? &tickets[issued] : NULL;

    /* The engine's threads park by themselves. */
    if (task->flags & (PF_KTHREAD | PF_EXITING))
        return;
    ms_kick_guest(task);
    for (ticket = tickets; ticket < tickets + issued; ticket++) {
        if (ticket->task == task)
            return;
        if (!ticket->task)
            free = ticket;
    }
    if (!free)
        return;
    issued = ms_max(issued, free - tickets + 1);
    *free = (struct ticket){.work.func = serve, .task = task};
    add_work(task, &free->work);
}

/* A task that sleeps in a system call might not run its pending work for a day, so cancel that. */
static void withdraw(struct ticket *ticket)
{
    struct task_struct *task;

    raw_spin_lock_irq(&ms_regulator.lock);
    task = ticket->task;
    if (task)
        get_task_struct(task);
    raw_spin_unlock_irq(&ms_regulator.lock);
    if (!task)
        return;
    if (cancel_work_of(task, &ticket->work)) {
        raw_spin_lock_irq(&ms_regulator.lock);
        give_back(ticket);
        raw_spin_unlock_irq(&ms_regulator.lock);
    }
    put_task_struct(task);
}

void ms_end_parking(void)
{
    unsigned int i;

    ms_release_parked();
    for (i = 0; i < TICKETS; i++)
        withdraw(&tickets[i]);
    while (READ_ONCE(issued))
        msleep(1);
}
