/*
 * Every difference between the kernels from 4.9 on, each with the release that made it. Kbuild sets
 * MS_HAS_* for what it finds in the headers.
 */
#ifndef MS_COMPAT_H
#define MS_COMPAT_H

#include <linux/fs.h>
#include <linux/hrtimer.h>
#include <linux/irq_work.h>
#include <linux/mm.h>
#include <linux/sched.h>
#include <linux/version.h>
#include <linux/vmalloc.h>

#define MS_SINCE(major, minor) (LINUX_VERSION_CODE >= KERNEL_VERSION(major, minor, 0))

/* 4.11 split sched.h. */
#if MS_SINCE(4, 11)
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <uapi/linux/sched/types.h>
#endif

/* 4.14 gave kernel_read() the arguments of read(). */
static inline ssize_t ms_read_file(struct file *file, char *text, size_t room)
{
#if MS_SINCE(4, 14)
    loff_t position = 0;

    return kernel_read(file, text, room, &position);
#else
    return kernel_read(file, 0, text, room);
#endif
}

/* A module's pages never come from the contiguous areas (CMA). 4.14 renamed their counter. */
static inline long ms_available_pages(void)
{
#if MS_SINCE(4, 14)
    return si_mem_available() - (long)global_zone_page_state(NR_FREE_CMA_PAGES);
#else
    return si_mem_available() - (long)global_page_state(NR_FREE_CMA_PAGES);
#endif
}

/* 6.4 made vhost's workers threads of the process that they serve. They never reach user space. */
static inline bool ms_is_kernel_thread(const struct task_struct *task)
{
#ifdef PF_USER_WORKER
    if ((task->flags & (PF_USER_WORKER | PF_IO_WORKER)) == PF_USER_WORKER)
        return true;
#endif
    return task->flags & PF_KTHREAD;
}

/* 4.11 added the p4d level of the page tables. */
#if !MS_SINCE(4, 11)
#define p4d_offset(pgd, address) (pgd)
#endif

/* 5.6 gave every architecture's block entries one name. */
#if !MS_SINCE(5, 6) && !defined(pmd_leaf)
#if defined(CONFIG_ARM64)
#define pud_leaf(pud) pud_sect(pud)
#define pmd_leaf(pmd) pmd_sect(pmd)
#elif defined(CONFIG_X86)
#define pud_leaf(pud) pud_large(pud)
#define pmd_leaf(pmd) pmd_large(pmd)
#else
#define pud_leaf(pud) 0
#define pmd_leaf(pmd) 0
#endif
#endif

/* 5.18 let modules ask vmalloc for huge pages. */
#ifdef MS_HAS_vmalloc_huge
#define ms_vmalloc_huge(size, flags) vmalloc_huge(size, flags)
#else
#define ms_vmalloc_huge(size, flags) NULL
#endif

/*
 * Since 5.18 vmap() refuses a frame that is not pfn_valid(). Older arm64 kernels say that of all
 * no-map memory, and can map it: with a virtual memmap, a page and its frame differ by arithmetic.
 */
static inline bool ms_can_vmap(unsigned long frame)
{
    return pfn_valid(frame) || (!MS_SINCE(5, 18) && IS_ENABLED(CONFIG_SPARSEMEM_VMEMMAP));
}

/* 5.3 renamed a task's affinity, as the real-time patches had in 4.11. */
#ifdef MS_HAS_cpus_ptr
#define ms_allowed_cpus(task) ((task)->cpus_ptr)
#else
#define ms_allowed_cpus(task) (&(task)->cpus_allowed)
#endif

/* 5.8 wrapped mmap_sem. */
#ifndef MS_HAS_mmap_read_lock
#define mmap_read_lock(mm) down_read(&(mm)->mmap_sem)
#define mmap_read_unlock(mm) up_read(&(mm)->mmap_sem)
#endif

/* 6.3 put vm_flags behind functions. */
static inline void ms_add_area_flags(struct vm_area_struct *area, unsigned long flags)
{
#ifdef MS_HAS_vm_flags_set
    vm_flags_set(area, flags);
#else
    area->vm_flags |= flags;
#endif
}

/* 4.20 made it return a fault's code, under a new name. */
static inline bool ms_insert_frame(struct vm_area_struct *area, unsigned long address,
                                   unsigned long frame, pgprot_t protection)
{
#ifdef MS_HAS_vmf_insert_pfn_prot
    return vmf_insert_pfn_prot(area, address, frame, protection) == VM_FAULT_NOPAGE;
#else
    return !vm_insert_pfn_prot(area, address, frame, protection);
#endif
}

/*
 * In a driver's mmap(): takes copy-on-write from a private area. In 5.10 the caller then gives
 * back a count of writers that it never took, and below 0 it would refuse every shared mapping. In
 * 6.12 it does not, but a count that is too high does a device no harm.
 */
static inline void ms_write_in_place(struct vm_area_struct *area, struct file *file)
{
    ms_add_area_flags(area, VM_SHARED | VM_MAYSHARE);
    area->vm_page_prot = vm_get_page_prot(area->vm_flags);
    mapping_allow_writable(file->f_mapping);
}

/* 7.1 renamed it. */
#ifdef MS_HAS_zap_special_vma_range
#define zap_vma_ptes zap_special_vma_range
#endif

/*
 * In a forked area's open(): keeps the parent's frames out of it. 6.1 has copied them by then, and
 * 6.12 is about to, unless the area has a flag that came in 4.14.
 */
static inline void ms_disinherit(struct vm_area_struct *area)
{
#if MS_SINCE(4, 14)
    ms_add_area_flags(area, VM_WIPEONFORK);
#endif
    zap_vma_ptes(area, area->vm_start, area->vm_end - area->vm_start);
}

/* 5.18 gave a probe of sched_switch the state of the task that leaves. */
#ifdef MS_HAS_prev_state
#define MS_SWITCH_ARGUMENTS                                                                        \
    void *data, bool preempt, struct task_struct *previous, struct task_struct *next,              \
        unsigned int state
#else
#define MS_SWITCH_ARGUMENTS                                                                        \
    void *data, bool preempt, struct task_struct *previous, struct task_struct *next
#endif

/* 5.4 let a timer stay in the hardware interrupt on PREEMPT_RT; 6.13 replaced hrtimer_init(). */
#ifdef MS_HAS_HRTIMER_MODE_ABS_PINNED_HARD
#define MS_TIMER_MODE HRTIMER_MODE_ABS_PINNED_HARD
#else
#define MS_TIMER_MODE HRTIMER_MODE_ABS_PINNED
#endif

static inline void ms_init_timer(struct hrtimer *timer,
                                 enum hrtimer_restart (*function)(struct hrtimer *))
{
#ifdef MS_HAS_hrtimer_setup
    hrtimer_setup(timer, function, CLOCK_MONOTONIC, MS_TIMER_MODE);
#else
    hrtimer_init(timer, CLOCK_MONOTONIC, MS_TIMER_MODE);
    timer->function = function;
#endif
}

/* Since 5.9 a module cannot choose a thread's real-time priority. */
static inline void ms_set_lowest_real_time(struct task_struct *task)
{
#ifdef MS_HAS_sched_set_fifo_low
    sched_set_fifo_low(task);
#else
    sched_setscheduler_nocheck(task, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
#endif
}

/* 5.7 let irq_work stay in the hardware interrupt on PREEMPT_RT, and 5.11 gave that a macro. */
static inline void ms_init_hard_work(struct irq_work *work, void (*function)(struct irq_work *))
{
#ifdef IRQ_WORK_INIT_HARD
    *work = IRQ_WORK_INIT_HARD(function);
#else
    init_irq_work(work, function);
#if MS_SINCE(5, 7)
    atomic_set(&work->flags, IRQ_WORK_HARD_IRQ);
#endif
#endif
}

/*
 * KVM runs a task's pending work before it enters a guest: on x86 since 5.9, on arm64 since 5.15.
 * Before, only a signal's flag brings the task out.
 */
static inline void ms_kick_guest(struct task_struct *task)
{
#if !defined(CONFIG_KVM_XFER_TO_GUEST_WORK) && !defined(CONFIG_VIRT_XFER_TO_GUEST_WORK)
    if (task->flags & PF_VCPU)
        set_tsk_thread_flag(task, TIF_SIGPENDING);
#endif
}

static inline void ms_forget_kick(void)
{
#if !defined(CONFIG_KVM_XFER_TO_GUEST_WORK) && !defined(CONFIG_VIRT_XFER_TO_GUEST_WORK)
    spin_lock_irq(&current->sighand->siglock);
    recalc_sigpending();
    spin_unlock_irq(&current->sighand->siglock);
#endif
}

/* 6.10 gave arm64 x86's names for these, and 6.19 gave its own an argument. */
#if defined(CONFIG_X86)
#include <asm/fpu/api.h>
#elif defined(CONFIG_ARM64) && MS_SINCE(6, 10)
#include <asm/fpu.h>
#elif defined(CONFIG_KERNEL_MODE_NEON)
#include <asm/neon.h>
#define kernel_fpu_begin() kernel_neon_begin()
#define kernel_fpu_end() kernel_neon_end()
#else
#define MS_NO_VECTORS
#define kernel_fpu_begin() ((void)0)
#define kernel_fpu_end() ((void)0)
#endif

/* 5.6 renamed the header of pat_enabled(). */
#ifdef CONFIG_X86
#if __has_include(<asm/memtype.h>)
#include <asm/memtype.h>
#else
#include <asm/pat.h>
#endif
#endif

#endif
