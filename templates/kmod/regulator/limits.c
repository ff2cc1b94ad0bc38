/* The entries of /sys/kernel/debug/memguard/. A write that is refused changes no limit. */
#include "entries.h"
#include "limits_parse.h"
#include "regulator.h"

static struct ms_folder folder;
static struct ms_limit_settings settings = {.period = NSEC_PER_MSEC, .traffic = 1 << MS_READS};
static struct ms_holder *holders;

#define FOR_EACH_OPEN(index)                                                                       \
    for (index = 0; index < ms_regulator.policy.count; index++)                                    \
        if (holders[index].open)

/* One line's effect on the accounts, before it is made. */
struct change {
    const struct ms_limit *limit;
    struct cpumask cpus;
    int program; /* its account, or -1 */
};

static bool changes(const struct change *change, unsigned int index)
{
    return index < ms_plan.cpu_limit ? cpumask_test_cpu(index, &change->cpus)
                                     : index == change->program;
}

/* What has been asked for one account. A rate that has a share is derived from that. */
struct limits {
    u64 rate, share, weight, write_rate, write_share;
};

static u64 share_of(u64 guaranteed, u64 share)
{
    return ms_divide(ms_divide(guaranteed, 1000) * share, MS_WHOLE_SHARE / 1000);
}

static struct limits limits_after(const struct change *change, unsigned int index, u64 guaranteed)
{
    const struct ms_limit *line = change && changes(change, index) ? change->limit : NULL;
    const struct ms_holder *holder = &holders[index];
    struct limits limits = {holder->weight ? 0 : holder->ceiling, holder->share, holder->weight,
                            holder->write_rate, holder->write_share};

    if (line && !line->writes) {
        limits.rate = line->rate;
        limits.share = line->share;
        limits.weight = line->weight;
    }
    if (line && (line->writes || line->remove)) {
        limits.write_rate = line->rate;
        limits.write_share = line->share;
    }
    if (limits.share)
        limits.rate = share_of(guaranteed, limits.share);
    if (limits.write_share)
        limits.write_rate = share_of(guaranteed, limits.write_share);
    return limits;
}

/* For the checks, a priority is that of nice 0. */
static u64 plain_weight(const struct limits *limits)
{
    return limits->weight == MS_BY_PRIORITY ? MS_WEIGHT_AT_NICE_0 : limits->weight;
}

static const char *objection_to(const struct limits *limits, const struct ms_limit_settings *given)
{
    const char *fault = NULL;

    if (limits->rate || limits->share || limits->weight)
        fault = ms_objection_to_rate(limits->rate, given->period);
    if (fault || !(limits->write_rate || limits->write_share))
        return fault;
    if (!given->write_budgets)
        return "before the first limit, write `write_budgets on` to `settings`";
    return ms_objection_to_rate(limits->write_rate, given->period);
}

static void apply_limits(unsigned int index, const struct limits *limits)
{
    holders[index].weight = limits->weight;
    holders[index].share = limits->share;
    holders[index].write_share = limits->write_share;
    ms_set_rates(index, limits->rate, 0);
    ms_set_write_rate(index, limits->write_rate);
}

/*
 * Weights divide what the rates leave of the guaranteed total. Without `apply`, this only checks
 * that they can.
 */
static const char *divide(const struct change *change, const struct ms_limit_settings *given,
                          bool apply)
{
    u64 weights = 0, rates = 0;
    bool by_priority = false;
    unsigned int index;

    for (index = 0; index < ms_regulator.policy.count; index++) {
        struct limits limits = limits_after(change, index, given->guaranteed);

        if (limits.weight && !given->guaranteed)
            return "weights need a total: write `guaranteed RATE` to `settings`";
        if ((limits.share || limits.write_share) && !given->guaranteed)
            return "percentages need a total: write `guaranteed RATE` to `settings`";
        weights += plain_weight(&limits);
        rates += limits.rate;
        by_priority |= limits.weight == MS_BY_PRIORITY;
    }
    if (given->guaranteed && rates > given->guaranteed)
        return "the rates would add up to more than the guaranteed total";
    /* A mere look at the entries comes here too, and must not disturb the priorities' budgets. */
    if (apply && (change || !by_priority))
        ms_divide_by_priority(0);
    for (index = 0; index < ms_regulator.policy.count; index++) {
        struct limits limits = limits_after(change, index, given->guaranteed);

        if (limits.weight)
            limits.rate = ms_divide((given->guaranteed - rates) * plain_weight(&limits), weights);
        if (objection_to(&limits, given))
            return objection_to(&limits, given);
        if (apply && holders[index].open)
            apply_limits(index, &limits);
    }
    if (apply && by_priority)
        ms_divide_by_priority(given->guaranteed - rates);
    return NULL;
}

static bool has_ended(struct pid *process)
{
    bool ended;

    rcu_read_lock();
    ended = !pid_task(process, PIDTYPE_PID);
    rcu_read_unlock();
    return ended;
}

/* Without any limit the regulator costs nothing, and holds no counter. */
static void tidy(void)
{
    unsigned int index, open = 0;

    FOR_EACH_OPEN (index) {
        bool unlimited = !holders[index].ceiling && !holders[index].write_rate;

        if (unlimited || (holders[index].process && has_ended(holders[index].process)))
            ms_close_account(index);
        open += holders[index].open;
    }
    if (open)
        divide(NULL, &settings, true);
    else
        ms_regulator_stop();
}

static struct pid *find_process(u64 number)
{
    struct task_struct *task;
    struct pid *process = NULL;

    rcu_read_lock();
    task = number <= PID_MAX_LIMIT ? pid_task(find_vpid(number), PIDTYPE_PID) : NULL;
    if (task && !(task->flags & PF_KTHREAD))
        process = get_pid(task_tgid(task));
    rcu_read_unlock();
    return process;
}

static int account_for(struct pid *process)
{
    unsigned int index;
    int free = -1;

    for (index = ms_regulator.policy.count - 1; index >= ms_plan.cpu_limit; index--) {
        if (holders[index].process == process)
            return index;
        if (!holders[index].open)
            free = index;
    }
    return free;
}

static const char *choose_cpus(const char *list, struct cpumask *cpus)
{
    unsigned int cpu;

    if (cpulist_parse(list, cpus) || cpumask_empty(cpus) ||
        !cpumask_subset(cpus, cpu_possible_mask))
        return "that is no list of this machine's CPUs";
    for_each_cpu (cpu, cpus)
        if (cpu >= ms_plan.cpu_limit || !ms_regulator_plan.events[cpu][MS_READS].bytes)
            return "one of those CPUs was not there when the module was built";
    return NULL;
}

static const char *make(const struct change *change, struct pid *process)
{
    const char *fault = divide(change, &settings, false);
    unsigned int index;

    if (!fault && !ms_regulator.running && !change->limit->remove)
        fault = ms_regulator_start(settings.period, settings.traffic, settings.write_budgets);
    if (fault || !ms_regulator.running)
        return fault;
    ms_regulator_set_policy(settings.reclaim, settings.best_effort);
    for (index = 0; index < ms_regulator.policy.count; index++) {
        if (changes(change, index) && change->limit->remove)
            ms_close_account(index);
        else if (changes(change, index) && !holders[index].open)
            ms_open_account(index, process);
    }
    return divide(change, &settings, true);
}

static const char *set_limit(char *text)
{
    static struct change change; /* a mask of 8192 CPUs is too large for the stack */
    static struct ms_limit limit;
    struct pid *process = NULL;
    const char *fault = ms_parse_limit(text, &limit);

    if (fault)
        return fault;
    limit.rate = ms_min(limit.rate, MS_HIGHEST_RATE);
    change.limit = &limit;
    change.program = -1;
    cpumask_clear(&change.cpus);
    if (limit.cpus)
        fault = choose_cpus(limit.cpus, &change.cpus);
    else if (!(process = find_process(limit.process)))
        fault = "there is no such process";
    else if ((change.program = account_for(process)) < 0)
        fault = "too many processes have limits";
    fault = fault ?: make(&change, process);
    put_pid(process);
    return fault;
}

static const char *set_setting(char *text)
{
    struct ms_limit_settings given = settings;
    const char *fault = ms_parse_setting(text, &given);

    if (fault)
        return fault;
    if (given.period < MS_SHORTEST_PERIOD || given.period > MS_LONGEST_PERIOD)
        return "a period is from 100 us to 100 ms";
    if ((given.traffic >> MS_WRITES || given.write_budgets) && !ms_regulator_plan.names[MS_WRITES])
        return "the descriptor names no event for writes";
    if (ms_regulator.running &&
        (given.period != settings.period || given.traffic != settings.traffic ||
         given.write_budgets != settings.write_budgets))
        return "that cannot change while there are limits; remove them first";
    given.guaranteed = ms_min(given.guaranteed, MS_HIGHEST_RATE);
    fault = divide(NULL, &given, false);
    if (!fault) {
        settings = given;
        ms_regulator_set_policy(settings.reclaim, settings.best_effort);
    }
    return fault;
}

static void show_name(struct seq_file *file, unsigned int index)
{
    if (holders[index].process)
        seq_printf(file, "pid %d", pid_vnr(holders[index].process));
    else
        seq_printf(file, "cpu %u", index);
}

static void show_amount(struct seq_file *file, unsigned int index, const char *what, u64 rate,
                        unsigned int share)
{
    unsigned int percent = MS_WHOLE_SHARE / 100;

    if (!rate)
        return;
    show_name(file, index);
    if (!share)
        seq_printf(file, "%s %llu B/s\n", what, rate);
    else if (share % percent)
        seq_printf(file, "%s %u.%04u%%\n", what, share / percent, share % percent);
    else
        seq_printf(file, "%s %u%%\n", what, share / percent);
}

static void show_weight(struct seq_file *file, unsigned int index)
{
    show_name(file, index);
    if (holders[index].weight == MS_BY_PRIORITY)
        seq_puts(file, " weight priority\n");
    else
        seq_printf(file, " weight %llu\n", holders[index].weight);
}

static void show_limits(struct seq_file *file)
{
    unsigned int index;

    FOR_EACH_OPEN (index) {
        if (holders[index].weight)
            show_weight(file, index);
        else
            show_amount(file, index, "", holders[index].ceiling, holders[index].share);
        show_amount(file, index, " writes", holders[index].write_rate, holders[index].write_share);
    }
}

static void show_settings(struct seq_file *file)
{
    seq_printf(file, "period %llu ns\ncounts %s\nreclaim %s\nbest_effort %s\n", settings.period,
               ms_traffic_words[settings.traffic - 1], ms_switch_words[settings.reclaim],
               ms_best_effort_words[settings.best_effort]);
    if (settings.guaranteed)
        seq_printf(file, "guaranteed %llu B/s\n", settings.guaranteed);
    else
        seq_puts(file, "guaranteed none\n");
    seq_printf(file, "write_budgets %s\n", ms_switch_words[settings.write_budgets]);
}

static void show_usage(struct seq_file *file)
{
    unsigned int index;

    ms_settle_all();
    seq_puts(file, "kind id time_ns budget_Bps used_B reclaimed_B best_effort_B forgiven_B "
                   "regulated_ns overflows write_budget_Bps written_B\n");
    FOR_EACH_OPEN (index) {
        struct ms_usage usage = ms_usage_of(index);

        show_name(file, index);
        seq_printf(file, " %llu %llu %llu %llu %llu %llu %llu %llu %llu %llu\n", usage.span,
                   usage.rate, usage.used, usage.reclaimed, usage.best_effort, usage.forgiven,
                   usage.held, usage.overflows, usage.write_rate, usage.written);
    }
}

static void show_status(struct seq_file *file)
{
    unsigned int kind;

    seq_printf(file, "The regulator is %s.\n", ms_regulator.running ? "running" : "stopped");
    for (kind = 0; kind < MS_KINDS_OF_TRAFFIC; kind++)
        if (ms_regulator_plan.names[kind])
            seq_printf(file, "It counts %s.\n", ms_regulator_plan.names[kind]);
    seq_printf(file, "The lowest budget is %llu B/s.\n", ms_regulator_plan.least_rate);
    if (ms_regulator.fault)
        seq_printf(file, "CPU %u could not be regulated: %s\n", ms_regulator.faulty_cpu,
                   ms_regulator.fault);
    ms_show_refusal(file, &folder);
}

/* Some programs write a string with its terminator. */
static int take(const char *(*set)(char *text), char *text, size_t length)
{
    const char *fault = strlen(text) + 1 < length ? "it holds a NUL; it may be UTF-16" : set(text);

    return fault ? ms_refuse_in(&folder, EINVAL, "%s", fault) : 0;
}

static int take_limit(char *text, size_t length)
{
    return take(set_limit, text, length);
}

static int take_setting(char *text, size_t length)
{
    return take(set_setting, text, length);
}

static struct ms_entry entries[] = {
    {"limits", show_limits, take_limit},
    {"settings", show_settings, take_setting},
    {"usage", show_usage},
    {"status", show_status},
    {NULL},
};

static struct ms_folder folder = {
    .name = "memguard", .entries = entries, .lock = &ms_regulator_mutex, .tidy = tidy};

int ms_controls_open(void)
{
    holders = ms_regulator.holders;
    return ms_folder_open(&folder);
}

void ms_controls_close(void)
{
    ms_folder_close(&folder);
}
