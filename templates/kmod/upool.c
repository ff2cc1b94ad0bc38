/*
 * /dev/upool<id>: each mmap() gives a program zeroed, cached pages: contiguous ones of a physical
 * pool, or those of a sieved pool's colours and banks.
 *
 * Most pools have no struct page, so their frames are mapped raw, and all at once: nothing faults.
 */
#include <linux/io.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "buffers.h"
#include "compat.h"
#include "kernel_port.h"
#include "sieve.h"
#include "upool.h"

/* The pages of one mmap(). They are freed once no process maps any piece of them. */
struct grant {
    atomic_t pieces;
    const struct ms_pool *pool;
    phys_addr_t base;        /* in a physical pool */
    struct ms_sifted sifted; /* in a sieved one */
    unsigned long size;
    pgoff_t first; /* the vm_pgoff of its first page, which splits and moves keep true */
    /*
     * This mapping lasts until the pages are freed: x86 maps frames outside RAM as cached only
     * while such a mapping exists.
     */
    char *view;
    const struct mm_struct *owner; /* of a private mapping */
};

struct upool {
    struct miscdevice device;
    const struct ms_pool *pool; /* NULL unless the device exists */
    char name[16];
};

static struct upool *upools; /* indexed like the plan's pools */

static unsigned long offset_in(const struct grant *grant, const struct vm_area_struct *area)
{
    return (area->vm_pgoff - grant->first) << PAGE_SHIFT;
}

static phys_addr_t address_in(const struct grant *grant, unsigned long offset)
{
    if (!grant->pool->sieve)
        return grant->base + offset;
    return PFN_PHYS(page_to_pfn(grant->sifted.pages[offset >> PAGE_SHIFT])) + offset % PAGE_SIZE;
}

/* False if the pool has no room. */
static bool take_pages(struct grant *grant)
{
    if (grant->pool->sieve) {
        if (!ms_sift(&grant->sifted, grant->pool, grant->size))
            grant->view = grant->sifted.view;
    } else if (ms_pool_take(grant->pool, grant->size, PAGE_SIZE, &grant->base)) {
        grant->view = memremap(grant->base, grant->size, MEMREMAP_WB);
        if (!grant->view)
            ms_pool_return(grant->pool, grant->base, grant->size);
    }
    return grant->view;
}

static void drop(struct grant *grant)
{
    if (!grant || !atomic_dec_and_test(&grant->pieces))
        return;
    /* A dirty line written back later would damage an uncached buffer in these pages. */
    ms_flush(grant->view, grant->size);
    ms_drain();
    if (grant->pool->sieve) {
        ms_sifted_return(&grant->sifted);
    } else {
        memunmap(grant->view);
        ms_pool_return(grant->pool, grant->base, grant->size);
    }
    kfree(grant);
}

static bool map_frames(const struct grant *grant, struct vm_area_struct *area, const char *content)
{
    pgprot_t protection = area->vm_page_prot;
    unsigned long offset;

    /* Where software tracks dirty pages, the first store to each would otherwise fault. */
    if (area->vm_flags & VM_WRITE)
        protection = __pgprot(pte_val(pte_mkdirty(pfn_pte(0, protection))));
    for (offset = 0; offset < grant->size; offset += PAGE_SIZE) {
        if (content)
            memcpy(grant->view + offset, content + offset, PAGE_SIZE);
        else
            memset(grant->view + offset, 0, PAGE_SIZE);
        if (!ms_insert_frame(area, area->vm_start + offset, PHYS_PFN(address_in(grant, offset)),
                             protection)) {
            zap_vma_ptes(area, area->vm_start, grant->size);
            return false;
        }
        cond_resched();
    }
    return true;
}

/* Backs an empty area with new pages that hold `content`, or zeros. NULL if there is no room. */
static struct grant *back(struct vm_area_struct *area, const struct ms_pool *pool,
                          const char *content, bool private)
{
    struct grant *grant = kzalloc(sizeof(*grant), GFP_KERNEL);

    if (!grant)
        return NULL;
    atomic_set(&grant->pieces, 1);
    grant->pool = pool;
    grant->size = area->vm_end - area->vm_start;
    grant->first = area->vm_pgoff;
    grant->owner = private ? area->vm_mm : NULL;
    if (!take_pages(grant)) {
        kfree(grant);
        return NULL;
    }
    if (map_frames(grant, area, content))
        return grant;
    drop(grant);
    return NULL;
}

/*
 * The kernel's copy-on-write would move pages out of the pool, the parent's too. So the child gets
 * its own at once. A fork cannot be failed from here: without room, its accesses raise SIGBUS.
 */
static void copy_for_child(struct vm_area_struct *area, const struct grant *parents)
{
    ms_disinherit(area);
    area->vm_private_data =
        back(area, parents->pool, parents->view + offset_in(parents, area), true);
    if (!area->vm_private_data)
        pr_notice_ratelimited("memscope: pool \"%s\" has no room for the child of process %d\n",
                              parents->pool->name, task_tgid_nr(current));
}

/* A split, a move or a fork has made another piece. */
static void area_open(struct vm_area_struct *area)
{
    struct grant *grant = area->vm_private_data;

    if (grant && grant->owner && grant->owner != area->vm_mm)
        copy_for_child(area, grant);
    else if (grant)
        atomic_inc(&grant->pieces);
}

static void area_close(struct vm_area_struct *area)
{
    drop(area->vm_private_data);
}

static const struct vm_operations_struct area_operations = {
    .open = area_open,
    .close = area_close,
};

static int upool_mmap(struct file *file, struct vm_area_struct *area)
{
    const struct upool *upool = container_of(file->private_data, struct upool, device);
    bool private = !(area->vm_flags & VM_MAYSHARE);

    ms_add_area_flags(area, VM_PFNMAP | VM_IO | VM_DONTEXPAND | VM_DONTDUMP);
    if (private)
        ms_write_in_place(area, file);
    area->vm_private_data = back(area, upool->pool, NULL, private);
    if (!area->vm_private_data)
        return -ENOMEM;
    area->vm_ops = &area_operations;
    return 0;
}

static bool locate(u64 *address)
{
    struct vm_area_struct *area;
    const struct grant *grant = NULL;

    mmap_read_lock(current->mm);
    area = find_vma(current->mm, *address);
    if (area && area->vm_start <= *address && *address < area->vm_end &&
        area->vm_ops == &area_operations)
        grant = area->vm_private_data;
    if (grant)
        *address = address_in(grant, offset_in(grant, area) + (*address - area->vm_start));
    mmap_read_unlock(current->mm);
    return grant;
}

static long upool_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
    void __user *place = (void __user *)argument;
    u64 address;

    if (command != MS_UPOOL_LOCATE)
        return -ENOTTY;
    if (copy_from_user(&address, place, sizeof(address)) || !locate(&address) ||
        copy_to_user(place, &address, sizeof(address)))
        return -EFAULT;
    return 0;
}

static int upool_open(struct inode *inode, struct file *file)
{
    return capable(CAP_SYS_ADMIN) ? 0 : -EPERM;
}

static const struct file_operations operations = {
    .owner = THIS_MODULE,
    .open = upool_open,
    .mmap = upool_mmap,
    .unlocked_ioctl = upool_ioctl,
    .compat_ioctl = upool_ioctl,
};

static bool has_device(const struct ms_pool *pool)
{
    return pool->sieve ? pool->sieve->is_heap : ms_pool_is_physical(pool);
}

static int add_device(unsigned int id)
{
    struct upool *upool = &upools[id];
    int error;

    snprintf(upool->name, sizeof(upool->name), "upool%u", id);
    upool->pool = &ms_plan.pools[id];
    upool->device.minor = MISC_DYNAMIC_MINOR;
    upool->device.name = upool->name;
    upool->device.fops = &operations;
    upool->device.mode = 0600;
    error = misc_register(&upool->device);
    if (error) {
        pr_err("memscope: /dev/%s cannot be made; is membench loaded?\n", upool->name);
        upool->pool = NULL;
    }
    return error;
}

int ms_upools_open(void)
{
    unsigned int id;
    int error = 0;

    upools = kcalloc(ms_plan.pool_count, sizeof(*upools), GFP_KERNEL);
    if (!upools)
        return -ENOMEM;
    for (id = 0; id < ms_plan.pool_count && !error; id++)
        if (has_device(&ms_plan.pools[id]))
            error = add_device(id);
    if (error)
        ms_upools_close();
    return error;
}

void ms_upools_close(void)
{
    unsigned int id;

    for (id = 0; id < ms_plan.pool_count; id++)
        if (upools[id].pool)
            misc_deregister(&upools[id].device);
    kfree(upools);
}
