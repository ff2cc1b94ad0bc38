/* What the module's own files share. */
#ifndef MS_KERNEL_PORT_H
#define MS_KERNEL_PORT_H

#include "engine.h"
#include "port.h"

/* pools.c: checks every physical pool of the plan, and refuses to load if one is not ours. */
int ms_pools_open(void);
void ms_pools_close(void);
bool ms_pool_is_physical(const struct ms_pool *pool);
/* Whether the kernel has the pool in its linear map, as cached memory. */
bool ms_pool_is_linear(const struct ms_pool *pool);
/* Whole pages of a physical pool, the first on a multiple of `alignment`; false without room. */
bool ms_pool_take(const struct ms_pool *pool, unsigned long size, unsigned long alignment,
                  phys_addr_t *base);
/* That very page; false if it is taken. */
bool ms_pool_take_page(const struct ms_pool *pool, phys_addr_t base);
void ms_pool_return(const struct ms_pool *pool, phys_addr_t base, unsigned long size);

/* memory.c: a block of ordinary memory, or NULL. Only for a single page is memory reclaimed. */
struct page *ms_allocate_pages(const struct ms_pool *pool, unsigned int order);

/* upool.c: a device for each physical pool and sieved heap, named after its index in the plan. */
int ms_upools_open(void);
void ms_upools_close(void);

/* debugfs/debugfs.c; in a campaign's module, these do nothing. */
int ms_debugfs_open(void);
void ms_debugfs_close(void);

/* regulator/regulator.c; in a module without it, these do nothing. */
int ms_regulator_open(void);
void ms_regulator_close(void);

/* dma/dma_channel.c; in a module for a campaign without DMA, these do nothing. */
int ms_dma_open(void);
void ms_dma_close(void);

/* ownership.c: NULL if the range may be overwritten, or else why not. */
const char *ms_objection_to(const struct ms_pool *pool, bool *linear);

/* threads.c: waits for the engine's visit to end; as wait_event_interruptible_timeout(). */
long ms_wait_for_visit(long jiffies);
/* Begins the name of each of the engine's threads. */
#define MS_THREAD_NAME "memscope/"

/* module.c: the engine serves one user at a time. Leaving frees its buffers. */
bool ms_enter_engine(void);
void ms_leave_engine(void);

#endif
