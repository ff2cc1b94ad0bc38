/* One CPU's traffic counters, and their overflow. */
#include "regulator.h"

/*
 * Bounds on the events until an overflow. With fewer than NEAREST, the counter would count mostly
 * the interrupt's own traffic.
 */
#define NEAREST 32
#define FARTHEST (1ULL << 25)
#define NO_INTERRUPT "its PMU has no overflow interrupt"

const char *ms_meter_open(struct ms_meter *meter, unsigned int cpu, u64 traffic,
                          perf_overflow_handler_t overflow)
{
    const char *failure = NULL;
    unsigned int kind;

    meter->count = 0;
    for (kind = 0; !failure && kind < MS_KINDS_OF_TRAFFIC; kind++) {
        const struct ms_traffic_event *wanted = &ms_regulator_plan.events[cpu][kind];
        struct perf_event_attr attributes = {
            .size = sizeof(attributes),
            .type = wanted->type,
            .config = wanted->config,
            .sample_period = FARTHEST,
            .pinned = 1,
        };
        struct perf_event *event;

        if (!(traffic >> kind & 1))
            continue;
        if (!wanted->bytes) {
            failure = "the descriptor names no event for that traffic";
            break;
        }
        event = perf_event_create_kernel_counter(&attributes, cpu, NULL, overflow, NULL);
        if (IS_ERR(event)) {
            failure = PTR_ERR(event) == -EOPNOTSUPP ? NO_INTERRUPT
                                                    : "it has no PMU that counts the event";
            break;
        }
        meter->counters[meter->count].event = event;
        meter->counters[meter->count].kind = kind;
        meter->counters[meter->count].bytes = wanted->bytes;
        meter->counters[meter->count++].counted = 0;
        /* The kernel checks this only for user space. */
        if (event->pmu->capabilities & PERF_PMU_CAP_NO_INTERRUPT)
            failure = NO_INTERRUPT;
        else if (event->state != PERF_EVENT_STATE_ACTIVE)
            failure = "too few counters are free; the NMI watchdog or perf may hold some";
    }
    if (failure)
        ms_meter_close(meter);
    return failure;
}

void ms_meter_close(struct ms_meter *meter)
{
    while (meter->count)
        perf_event_release_kernel(meter->counters[--meter->count].event);
}

bool ms_meter_works(const struct ms_meter *meter)
{
    unsigned int i;

    for (i = 0; i < meter->count; i++) {
        const struct perf_event *event = meter->counters[i].event;

        if (event->state != PERF_EVENT_STATE_ACTIVE || event->oncpu != smp_processor_id())
            return false;
    }
    return true;
}

void ms_meter_stop(struct ms_meter *meter, u64 moved[MS_KINDS_OF_TRAFFIC])
{
    unsigned int i;

    for (i = 0; i < meter->count; i++) {
        struct perf_event *event = meter->counters[i].event;
        u64 before = meter->counters[i].counted;

        event->pmu->stop(event, PERF_EF_UPDATE);
        meter->counters[i].counted = local64_read(&event->count);
        moved[meter->counters[i].kind] =
            (meter->counters[i].counted - before) * meter->counters[i].bytes;
    }
}

void ms_meter_start(struct ms_meter *meter, const u64 until[MS_KINDS_OF_TRAFFIC])
{
    unsigned int i;

    for (i = 0; i < meter->count; i++) {
        struct perf_event *event = meter->counters[i].event;
        u64 bytes = until[meter->counters[i].kind];
        u64 events = ms_min(ms_divide(bytes, meter->counters[i].bytes), FARTHEST) + 1;

        /* perf would stop a counter that interrupts this often. */
        event->hw.interrupts = 0;
        local64_set(&event->hw.period_left, ms_max(events, NEAREST));
        event->pmu->start(event, PERF_EF_RELOAD);
    }
}
