/* The kernel port's buffers: pages of a pool, mapped with the type and page size asked for. */
#include <linux/io.h>
#include <linux/slab.h>

#include "compat.h"
#include "kernel_port.h"
#include "sieve.h"

/* Fails rather than wake the OOM killer. */
#define GENTLY (GFP_KERNEL | __GFP_NORETRY | __GFP_NOWARN)

struct mapping {
    unsigned long length;
    struct page **pages;     /* if vmap() mapped it */
    unsigned long allocated; /* how many of them came from the page allocator */
    phys_addr_t taken;       /* of a physical pool */
    unsigned long taken_length;
    void (*undo)(const void *start);
    struct ms_sifted sifted; /* of a sieved pool, in place of the rest */
};

/* on_huge_page() reads the page tables, since no mapping function says what it did. */
#ifdef CONFIG_RISCV
/* p4d_offset() is not exported here. Modes 8, 9 and 10 of satp have 3, 4 and 5 levels of tables. */
static bool on_huge_page(unsigned long address)
{
    unsigned long satp = csr_read(CSR_SATP), frame = satp & SATP_PPN;
    unsigned int level;

    for (level = (satp >> 60) - 6; level; level--) {
        const unsigned long *table = __va(PFN_PHYS(frame));
        unsigned long entry = table[(address >> (PAGE_SHIFT + 9 * level)) % PTRS_PER_PTE];

        if (entry & (_PAGE_READ | _PAGE_EXEC))
            return true;
        frame = (entry >> _PAGE_PFN_SHIFT) & SATP_PPN;
    }
    return false;
}
#else
static pgd_t *kernel_page_table(unsigned long address)
{
#ifdef CONFIG_ARM64
    /* init_mm is not exported, and arm64 keeps the kernel's half in a table of its own. */
    pgd_t *table = phys_to_virt(read_sysreg(ttbr1_el1) & GENMASK_ULL(47, PAGE_SHIFT));

    return table + pgd_index(address);
#else
    return pgd_offset(current->active_mm, address);
#endif
}

static bool on_huge_page(unsigned long address)
{
    pud_t *pud = pud_offset(p4d_offset(kernel_page_table(address), address), address);

    return pud_leaf(*pud) || pmd_leaf(*pmd_offset(pud, address));
}
#endif

static unsigned long count_huge_pages(const char *start, unsigned long length)
{
    unsigned long offset, count = 0;

    for (offset = 0; offset < length; offset += PMD_SIZE) {
        /* Some architectures copy new kernel mappings into a task's table at the first fault. */
        (void)*(volatile const char *)(start + offset);
        preempt_disable();
        count += on_huge_page((unsigned long)start + offset);
        preempt_enable();
    }
    return count;
}

static void undo_memremap(const void *start)
{
    memunmap((void *)start);
}

static void undo_ioremap(const void *start)
{
    iounmap((void __iomem *)start);
}

static bool is_offline(const struct ms_pool *pool)
{
    return pool->backing == MS_NODE && (pool->node >= MAX_NUMNODES || !node_online(pool->node));
}

struct page *ms_allocate_pages(const struct ms_pool *pool, unsigned int order)
{
    gfp_t flags = (order ? GENTLY & ~__GFP_RECLAIM : GENTLY) | __GFP_HIGHMEM;
    struct page *page;

    if (is_offline(pool))
        return NULL;
    if (pool->backing == MS_NODE)
        return alloc_pages_node(pool->node, flags | __GFP_THISNODE, order);
    page = alloc_pages(flags, order);
    /* The kernel takes a block from a far node while the near one still has single pages. */
    if (page && order && node_distance(page_to_nid(page), numa_mem_id()) > LOCAL_DISTANCE) {
        __free_pages(page, order);
        return NULL;
    }
    return page;
}

static const char *map_pages(struct ms_memory *memory, struct mapping *mapping)
{
    unsigned long count = mapping->length >> PAGE_SHIFT, i;

    mapping->pages = vmalloc(count * sizeof(*mapping->pages));
    for (i = 0; mapping->pages && i < count; i++) {
        if (mapping->taken_length)
            mapping->pages[i] = pfn_to_page(PHYS_PFN(mapping->taken) + i);
        else
            mapping->pages[i] = ms_allocate_pages(memory->pool, 0);
        if (!mapping->pages[i])
            return "that much memory is not free";
        mapping->allocated += !mapping->taken_length;
        cond_resched();
    }
    if (mapping->pages)
        memory->start = vmap(mapping->pages, count, VM_MAP, PAGE_KERNEL);
    mapping->undo = vunmap;
    return memory->start ? NULL : "the kernel's address space has no room for it";
}

static const char *map_ordinary(struct ms_memory *memory, struct mapping *mapping)
{
    const struct ms_pool *pool = memory->pool;
    unsigned long offset;

    if (is_offline(pool))
        return "that node is not online";
    if ((long)(mapping->length >> PAGE_SHIFT) > ms_available_pages())
        return "that much memory is no longer free";
    if (memory->pages == MS_BASE_PAGES)
        return map_pages(memory, mapping);
    memory->start = ms_vmalloc_huge(mapping->length, GENTLY);
    mapping->undo = vfree;
    if (!memory->start)
        return "huge pages of ordinary memory need Linux 5.18, and enough of them free";
    for (offset = 0; pool->backing == MS_NODE && offset < mapping->length; offset += PMD_SIZE)
        if (page_to_nid(vmalloc_to_page(memory->start + offset)) != pool->node)
            return "a module gets huge pages only of its CPU's own node; use --engine user";
    return NULL;
}

/* On Arm "uncached" and "write-combine" are one type, Normal Non-cacheable. */
static void __iomem *map_uncached(phys_addr_t base, unsigned long length, enum ms_mapping type)
{
#ifdef CONFIG_X86
    if (type == MS_WRITE_COMBINE)
        return pat_enabled() ? ioremap_wc(base, length) : NULL;
    return ioremap(base, length);
#else
    return type == MS_DEVICE ? ioremap(base, length) : ioremap_wc(base, length);
#endif
}

static const char *map_physical(struct ms_memory *memory, struct mapping *mapping)
{
    bool huge = memory->pages != MS_BASE_PAGES, linear = ms_pool_is_linear(memory->pool);
    /*
     * ioremap() takes huge pages wherever the physical address allows. A spare page lets a buffer
     * that wants base pages start just past such an address.
     */
    unsigned long spare = !huge && !linear && mapping->length >= PMD_SIZE ? PAGE_SIZE : 0;
    phys_addr_t base;

    if (!ms_pool_take(memory->pool, mapping->length + spare, huge ? PMD_SIZE : PAGE_SIZE, &base))
        return "the pool has no free range of that size";
    mapping->taken = base;
    mapping->taken_length = mapping->length + spare;
    if (linear && !huge)
        return map_pages(memory, mapping);
    if (IS_ALIGNED(base, PMD_SIZE))
        base += spare;
    if (memory->mapping == MS_CACHED) {
        memory->start = memremap(base, mapping->length, MEMREMAP_WB);
        mapping->undo = undo_memremap;
    } else {
        memory->start = (char __force *)map_uncached(base, mapping->length, memory->mapping);
        mapping->undo = undo_ioremap;
    }
    return memory->start ? NULL : "the kernel cannot map it with that memory type";
}

static const char *map_sieved(struct ms_memory *memory, struct mapping *mapping)
{
    const char *failure;

    if (memory->mapping != MS_CACHED || memory->pages != MS_BASE_PAGES)
        return "chosen colours and banks are mapped as cached, on base pages";
    failure = ms_sift(&mapping->sifted, memory->pool, memory->size);
    memory->start = mapping->sifted.view;
    return failure;
}

static const char *map(struct ms_memory *memory, struct mapping *mapping)
{
    bool ordinary = memory->pool->backing == MS_RAM || memory->pool->backing == MS_NODE;
    const char *failure;
    unsigned long huge_pages;

    if (memory->pool->sieve)
        return map_sieved(memory, mapping);
    /* Two memory types for one page are undefined on Arm. */
    if (memory->mapping != MS_CACHED && (ordinary || ms_pool_is_linear(memory->pool)))
        return "the kernel maps it as cached, so it can have no other type; reserve it with no-map";
    mapping->length = ALIGN(memory->size, memory->pages == MS_BASE_PAGES ? PAGE_SIZE : PMD_SIZE);
    failure = ordinary ? map_ordinary(memory, mapping) : map_physical(memory, mapping);
    if (failure || mapping->pages)
        return failure;
    huge_pages = count_huge_pages(memory->start, mapping->length);
    memory->huge = huge_pages * PMD_SIZE == mapping->length;
    if (memory->pages == MS_HUGE_PAGES && !memory->huge)
        return "the kernel did not map it with huge pages; set pages = \"auto\"";
    if (memory->pages == MS_BASE_PAGES && huge_pages)
        return "the kernel mapped it with huge pages; set pages = \"huge\"";
    return NULL;
}

const char *ms_port_map(struct ms_memory *memory)
{
    const char *failure;

    memory->port_data = kzalloc(sizeof(struct mapping), GFP_KERNEL);
    if (!memory->port_data)
        return "there is no memory";
    failure = map(memory, memory->port_data);
    if (failure)
        ms_port_unmap(memory);
    return failure;
}

void ms_port_unmap(struct ms_memory *memory)
{
    struct mapping *mapping = memory->port_data;

    if (mapping->sifted.view)
        ms_sifted_return(&mapping->sifted);
    else if (memory->start)
        mapping->undo(memory->start);
    while (mapping->allocated) {
        __free_page(mapping->pages[--mapping->allocated]);
        cond_resched();
    }
    vfree(mapping->pages);
    if (mapping->taken_length)
        ms_pool_return(memory->pool, mapping->taken, mapping->taken_length);
    kfree(mapping);
}
