/* Hands out the pages of the physical pools. */
#include <linux/bitmap.h>
#include <linux/mutex.h>
#include <linux/slab.h>

#include "compat.h"
#include "kernel_port.h"

struct ledger {
    unsigned long *taken; /* a bit for each page */
    bool linear;
};

static struct ledger *ledgers; /* indexed like the plan's pools */
static DEFINE_MUTEX(ledger_lock);

bool ms_pool_is_physical(const struct ms_pool *pool)
{
    return !pool->sieve && (pool->backing == MS_RESERVED || pool->backing == MS_UNCLAIMED);
}

static struct ledger *ledger_of(const struct ms_pool *pool)
{
    return &ledgers[pool - ms_plan.pools];
}

static const char *objection_to(const struct ms_pool *pool)
{
    const struct ms_pool *other;
    u64 last = pool->base + pool->size - 1;

    if (!pool->size || !PAGE_ALIGNED(pool->base | pool->size) || last < pool->base ||
        last != (phys_addr_t)last)
        return "it is not whole pages that this kernel can address";
    for (other = ms_plan.pools; other < pool; other++)
        if (ms_pool_is_physical(other) && other->base <= last &&
            pool->base < other->base + other->size)
            return "it overlaps another pool";
    return ms_objection_to(pool, &ledger_of(pool)->linear);
}

static int open_pool(const struct ms_pool *pool)
{
    const char *objection = objection_to(pool);

    if (objection) {
        pr_err("memscope: pool \"%s\" at %#llx is refused: %s\n", pool->name, pool->base,
               objection);
        return -EINVAL;
    }
    ledger_of(pool)->taken = vzalloc(BITS_TO_LONGS(pool->size >> PAGE_SHIFT) * sizeof(long));
    return ledger_of(pool)->taken ? 0 : -ENOMEM;
}

int ms_pools_open(void)
{
    unsigned int i;
    int error = 0;

    ledgers = kcalloc(ms_plan.pool_count, sizeof(*ledgers), GFP_KERNEL);
    if (!ledgers)
        return -ENOMEM;
    for (i = 0; i < ms_plan.pool_count && !error; i++)
        if (ms_pool_is_physical(&ms_plan.pools[i]))
            error = open_pool(&ms_plan.pools[i]);
    if (error)
        ms_pools_close();
    return error;
}

void ms_pools_close(void)
{
    unsigned int i;

    for (i = 0; i < ms_plan.pool_count; i++)
        vfree(ledgers[i].taken);
    kfree(ledgers);
}

bool ms_pool_is_linear(const struct ms_pool *pool)
{
    return ledger_of(pool)->linear;
}

bool ms_pool_take(const struct ms_pool *pool, unsigned long size, unsigned long alignment,
                  phys_addr_t *base)
{
    unsigned long pages = pool->size >> PAGE_SHIFT, count = size >> PAGE_SHIFT, first;
    unsigned long mask = (alignment >> PAGE_SHIFT) - 1;
    bool found;

    mutex_lock(&ledger_lock);
    first = bitmap_find_next_zero_area_off(ledger_of(pool)->taken, pages, 0, count, mask,
                                           (pool->base >> PAGE_SHIFT) & mask);
    found = first + count <= pages;
    if (found)
        bitmap_set(ledger_of(pool)->taken, first, count);
    mutex_unlock(&ledger_lock);
    *base = pool->base + ((u64)first << PAGE_SHIFT);
    return found;
}

bool ms_pool_take_page(const struct ms_pool *pool, phys_addr_t base)
{
    bool was_taken;

    mutex_lock(&ledger_lock);
    was_taken = __test_and_set_bit((base - pool->base) >> PAGE_SHIFT, ledger_of(pool)->taken);
    mutex_unlock(&ledger_lock);
    return !was_taken;
}

void ms_pool_return(const struct ms_pool *pool, phys_addr_t base, unsigned long size)
{
    mutex_lock(&ledger_lock);
    bitmap_clear(ledger_of(pool)->taken, (base - pool->base) >> PAGE_SHIFT, size >> PAGE_SHIFT);
    mutex_unlock(&ledger_lock);
}
