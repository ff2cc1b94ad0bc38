/* The few types and routines that the kernel and the C library both have. */
#ifndef MS_TYPES_H
#define MS_TYPES_H

#ifdef __KERNEL__
#include <linux/atomic.h>
#include <linux/kernel.h>
#include <linux/math64.h>
#include <linux/string.h>
#include <linux/types.h>
#include <asm/barrier.h>

#define ms_acquire(word) smp_load_acquire(word)
#define ms_release(word, value) smp_store_release(word, value)
#define ms_swap_if(word, old, new) (cmpxchg(word, old, new) == (old))
#define ms_divide(dividend, divisor) div64_u64(dividend, divisor)
#else
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

typedef unsigned int u32;
typedef unsigned long long u64;

#define ms_acquire(word) __atomic_load_n(word, __ATOMIC_ACQUIRE)
#define ms_release(word, value) __atomic_store_n(word, value, __ATOMIC_RELEASE)
#define ms_swap_if(word, old, new) __sync_bool_compare_and_swap(word, old, new)
#define ms_divide(dividend, divisor) ((dividend) / (divisor))
#endif

/* Wider than any line, and than the pair of lines that some prefetchers fetch together. */
#define MS_APART 256

static inline u64 ms_min(u64 a, u64 b)
{
    return a < b ? a : b;
}

static inline u64 ms_max(u64 a, u64 b)
{
    return a > b ? a : b;
}

/* Waits until every earlier load, store and cache operation of this CPU has completed. */
static inline void ms_drain(void)
{
#if defined(__x86_64__)
    __asm__ volatile("mfence; lfence" ::: "memory");
#elif defined(__aarch64__) || defined(__arm__)
    __asm__ volatile("dsb sy; isb" ::: "memory");
#elif defined(__riscv)
    __asm__ volatile("fence iorw, iorw" ::: "memory");
#else
#error "name this instruction set's strongest barrier here"
#endif
}

/* Waits for every earlier load, and lets no later one begin. It costs less than ms_drain(). */
static inline void ms_await_loads(void)
{
#if defined(__x86_64__)
    __asm__ volatile("lfence" ::: "memory");
#else
    ms_drain();
#endif
}

#endif
