/* Starts and stops the regulator, and opens and closes its accounts. */
#include "regulator.h"

/* Accounts for programs, beyond one for each CPU. */
#define SPARE_ACCOUNTS 32
#define LONGEST_DEBT NSEC_PER_SEC

struct ms_regulator ms_regulator = {.lock = __RAW_SPIN_LOCK_UNLOCKED(ms_regulator.lock)};
DEFINE_MUTEX(ms_regulator_mutex);

static struct ms_policy *const policy = &ms_regulator.policy;
static struct ms_policy *const writes = &ms_regulator.writes;

static u64 budget_for(u64 rate, u64 period)
{
    return ms_divide(ms_divide(ms_min(rate, MS_HIGHEST_RATE), 1000) * period, NSEC_PER_MSEC);
}

const char *ms_objection_to_rate(u64 rate, u64 period)
{
    if (rate < ms_regulator_plan.least_rate)
        return "it is so low that a program would hardly get anywhere";
    if (budget_for(rate, period) < ms_regulator_plan.least_budget)
        return "it leaves too few events in a period; use a longer period";
    return NULL;
}

static u64 rate_of(const struct ms_holder *holder)
{
    return holder->wish && holder->ceiling ? ms_min(holder->wish, holder->ceiling)
                                           : holder->wish | holder->ceiling;
}

/* Under the lock. */
static void follow_rates(unsigned int index)
{
    const struct ms_holder *holder = &ms_regulator.holders[index];
    u64 period = ms_regulator.period;

    ms_policy_set(policy, &policy->accounts[index], budget_for(rate_of(holder), period));
    ms_policy_set(writes, &writes->accounts[index], budget_for(holder->write_rate, period));
}

static void set_rates(unsigned int index, u64 ceiling, u64 wish, u64 write_rate)
{
    struct ms_holder *holder = &ms_regulator.holders[index];
    bool first = (!rate_of(holder) && (ceiling || wish)) || (!holder->write_rate && write_rate);

    /* Traffic from before the limit was set must not count as debt. */
    if (first)
        ms_settle_all();
    raw_spin_lock_irq(&ms_regulator.lock);
    /* A ceiling that follows a priority may have changed since the caller read it. */
    if (!ms_regulator.divided || !holder->weight)
        holder->ceiling = ceiling;
    holder->wish = wish;
    holder->write_rate = write_rate;
    follow_rates(index);
    raw_spin_unlock_irq(&ms_regulator.lock);
    /* The counters are still armed for no limit. */
    if (first)
        ms_settle_all();
}

void ms_set_rates(unsigned int index, u64 ceiling, u64 wish)
{
    set_rates(index, ceiling, wish, ms_regulator.holders[index].write_rate);
}

void ms_set_write_rate(unsigned int index, u64 rate)
{
    set_rates(index, ms_regulator.holders[index].ceiling, ms_regulator.holders[index].wish, rate);
}

u64 ms_write_allowance(unsigned int index)
{
    return ms_policy_allowance(writes, &writes->accounts[index]);
}

static u64 weight_of(const struct ms_holder *holder)
{
    u32 weight = MS_WEIGHT_AT_NICE_0 << 10; /* with a fraction, so that rounding does not add up */
    int nice;

    if (holder->weight != MS_BY_PRIORITY)
        return holder->weight;
    for (nice = holder->nice; nice < 0; nice++)
        weight = weight / 4 * 5;
    for (nice = holder->nice; nice > 0; nice--)
        weight = weight / 5 * 4;
    return (weight + 512) >> 10;
}

/* Under the lock. Each first gets the lowest budget, since priorities lie up to 6000 times apart.
 */
static void divide_by_weight(void)
{
    u64 least = ms_divide(ms_regulator_plan.least_budget * NSEC_PER_SEC, ms_regulator.period);
    struct ms_holder *holders = ms_regulator.holders;
    u64 rest = ms_regulator.divided, weights = 0;
    unsigned int index;

    least = ms_max(least, ms_regulator_plan.least_rate);
    for (index = 0; index < policy->count; index++) {
        weights += weight_of(&holders[index]);
        if (holders[index].weight)
            rest -= ms_min(rest, least);
    }
    for (index = 0; index < policy->count; index++) {
        if (!holders[index].weight)
            continue;
        holders[index].ceiling = least + ms_divide(rest * weight_of(&holders[index]), weights);
        follow_rates(index);
    }
}

void ms_divide_by_priority(u64 rate)
{
    raw_spin_lock_irq(&ms_regulator.lock);
    ms_regulator.divided = ms_min(rate, MS_HIGHEST_RATE);
    if (rate)
        divide_by_weight();
    raw_spin_unlock_irq(&ms_regulator.lock);
}

void ms_note_priority(unsigned int index, struct task_struct *task)
{
    struct ms_holder *holder = &ms_regulator.holders[index];
    /* A real-time or deadline task comes before every nice value. */
    int nice = task->normal_prio < MAX_RT_PRIO ? MIN_NICE : task_nice(task);

    if (holder->weight != MS_BY_PRIORITY || holder->nice == nice)
        return;
    holder->nice = nice;
    if (ms_regulator.divided)
        divide_by_weight();
}

void ms_regulator_set_policy(bool reclaim, enum ms_best_effort best_effort)
{
    raw_spin_lock_irq(&ms_regulator.lock);
    policy->reclaim = reclaim;
    policy->best_effort = best_effort;
    raw_spin_unlock_irq(&ms_regulator.lock);
}

void ms_open_account(unsigned int index, struct pid *process)
{
    WRITE_ONCE(ms_regulator.holders[index].process, get_pid(process));
    WRITE_ONCE(ms_regulator.holders[index].open, true);
    if (process)
        WRITE_ONCE(ms_regulator.followed, ms_max(ms_regulator.followed, index + 1));
    ms_settle_all();
}

void ms_close_account(unsigned int index)
{
    struct ms_holder *holder = &ms_regulator.holders[index];
    struct pid *process = holder->process;

    WRITE_ONCE(holder->process, NULL);
    WRITE_ONCE(holder->open, false);
    WRITE_ONCE(holder->weight, 0);
    ms_set_rates(index, 0, 0);
    ms_set_write_rate(index, 0);
    /* After these two calls, no CPU and no sleeping task refers to the account. */
    ms_settle_all();
    ms_release_parked();
    raw_spin_lock_irq(&ms_regulator.lock);
    *holder = (struct ms_holder){0};
    policy->accounts[index] = (struct ms_account){.period = policy->period};
    writes->accounts[index] = (struct ms_account){.period = writes->period};
    raw_spin_unlock_irq(&ms_regulator.lock);
    put_pid(process);
}

struct ms_usage ms_usage_of(unsigned int index)
{
    const struct ms_account *account = &policy->accounts[index];
    const struct ms_holder *holder = &ms_regulator.holders[index];
    struct ms_usage usage;

    raw_spin_lock_irq(&ms_regulator.lock);
    usage = (struct ms_usage){
        .span = ktime_get_ns(),
        .rate = rate_of(holder),
        .used = account->used,
        .reclaimed = account->reclaimed,
        .best_effort = account->best_effort,
        .forgiven = account->forgiven,
        .overflows = holder->overflows,
        .write_rate = holder->write_rate,
        .written = writes->accounts[index].used,
    };
    usage.held = holder->held + (holder->parked ? usage.span - holder->held_since : 0);
    raw_spin_unlock_irq(&ms_regulator.lock);
    return usage;
}

static void empty(struct ms_policy *books, u64 period)
{
    memset(books->accounts, 0, books->count * sizeof(*books->accounts));
    *books = (struct ms_policy){books->accounts, books->count};
    books->longest_debt = ms_divide(LONGEST_DEBT, period);
}

const char *ms_regulator_start(u64 period, u64 traffic, bool write_budgets)
{
    const char *fault;

    if (ms_regulator.running)
        return "it is in use";
    if (period < MS_SHORTEST_PERIOD || period > MS_LONGEST_PERIOD || !traffic)
        return "it needs a period from 100 us to 100 ms, and some traffic to count";
    if (10ULL * hrtimer_resolution > period)
        return "the kernel's timers are too coarse; it needs CONFIG_HIGH_RES_TIMERS";
    empty(policy, period);
    empty(writes, period);
    ms_regulator.period = period;
    ms_regulator.traffic = traffic;
    ms_regulator.write_budgets = write_budgets;
    ms_regulator.divided = 0;
    ms_regulator.origin = ktime_get_ns();
    ms_regulator.fault = NULL;
    ms_regulator.running = true;
    fault = ms_start_cpus();
    if (fault)
        ms_regulator.running = false;
    else if (ms_regulator.fault)
        ms_regulator_stop();
    return fault ?: ms_regulator.fault;
}

void ms_regulator_stop(void)
{
    unsigned int index;

    if (!ms_regulator.running)
        return;
    raw_spin_lock_irq(&ms_regulator.lock);
    ms_regulator.running = false;
    raw_spin_unlock_irq(&ms_regulator.lock);
    ms_end_parking();
    ms_stop_cpus();
    for (index = 0; index < policy->count; index++)
        put_pid(ms_regulator.holders[index].process);
    memset(ms_regulator.holders, 0, policy->count * sizeof(*ms_regulator.holders));
    ms_regulator.followed = 0;
}

static void free_books(void)
{
    vfree(policy->accounts);
    vfree(writes->accounts);
    vfree(ms_regulator.holders);
}

int ms_regulator_open(void)
{
    int error = -ENOMEM;

    policy->count = writes->count = 2 * ms_plan.cpu_limit + SPARE_ACCOUNTS;
    policy->accounts = vzalloc(policy->count * sizeof(*policy->accounts));
    writes->accounts = vzalloc(writes->count * sizeof(*writes->accounts));
    ms_regulator.holders = vzalloc(policy->count * sizeof(*ms_regulator.holders));
    if (policy->accounts && writes->accounts && ms_regulator.holders)
        error = ms_controls_open();
    if (error)
        free_books();
    return error;
}

void ms_regulator_close(void)
{
    ms_controls_close();
    ms_regulator_stop();
    /* A task that has given back its ticket may have been preempted before it left this module. */
    synchronize_rcu_tasks();
    free_books();
}
