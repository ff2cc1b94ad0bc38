#include "stopwatch.h"
#include "port.h"

/*
 * Reading a clock waits for no load, and no load waits for the reading. The barriers keep the
 * loads between the two readings. It is never inlined, so that both times come from the same code.
 */
static __attribute__((__noinline__)) u64 time_of(struct ms_stream *stream, unsigned long steps)
{
    u64 start;

    stream->span.steps = steps;
    ms_await_loads();
    start = ms_port_clock();
    ms_await_loads();
    stream->loop->run(&stream->span);
    ms_await_loads();
    return ms_port_clock() - start;
}

/* Knuth's linear congruential generator. Only its upper bits are good. */
static u32 next_random(struct ms_stream *stream)
{
    stream->random = stream->random * 6364136223846793005ULL + 1442695040888963407ULL;
    return stream->random >> 32;
}

unsigned long ms_time_loads(struct ms_stream *stream, unsigned long gap, unsigned long loads,
                            struct ms_load_time *time)
{
    unsigned long untimed = ms_stream_advance(stream, 1 + next_random(stream) % (2 * gap + 1));

    /* The first call brings back the clock's code and data, which the chase may have evicted. */
    time_of(stream, 0);
    time->clock = time_of(stream, 0);
    time->loads = time_of(stream, loads);
    return untimed + loads;
}
