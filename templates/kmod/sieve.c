/* Finds pages by their cache colour and DRAM bank. */
#include <linux/list.h>
#include <linux/mutex.h>
#include <linux/slab.h>

#include "compat.h"
#include "kernel_port.h"
#include "sieve.h"

/*
 * Ordinary memory is searched in blocks while it has any. What a search gives back is then in
 * smaller pieces, so the next search does not go through it again.
 */
#define BLOCK_ORDER 5
/* A search holds all that it rejects until it ends. It leaves other programs this many pages. */
#define LEFT_FREE ((32L << 20) >> PAGE_SHIFT)

/* One search at a time, since each may hold the pages that another looks for. */
static DEFINE_MUTEX(search_lock);

struct search {
    const struct ms_sieve *sieve;
    struct page **pages;
    unsigned long count, missing;
    unsigned long *next; /* by rank of colour, the next place in `pages` that is to have it */
};

static unsigned int bank_of(const struct ms_sieve *sieve, unsigned long frame)
{
    unsigned int bit, bank = 0;

    for (bit = 0; bit < sieve->mask_count; bit++)
        bank |= (hweight64((u64)frame << PAGE_SHIFT & sieve->masks[bit]) & 1) << bit;
    return bank;
}

/* The place of its colour among the sieve's, or -1. */
static int rank_of(const struct ms_sieve *sieve, unsigned long frame)
{
    return sieve->ranks[frame & (sieve->colour_count - 1)];
}

static bool wants(const struct search *search, unsigned long frame)
{
    const struct ms_sieve *sieve = search->sieve;
    int rank = rank_of(sieve, frame);

    return rank >= 0 && search->next[rank] < search->count &&
           (!sieve->mask_count || sieve->banks[bank_of(sieve, frame)]);
}

static void keep(struct search *search, unsigned long frame)
{
    int rank = rank_of(search->sieve, frame);

    search->pages[search->next[rank]] = pfn_to_page(frame);
    search->next[rank] += search->sieve->rank_count;
    search->sieve->held[rank]++;
    search->missing--;
}

/*
 * The first colours of a buffer get one page more than the last. Those are to be the least used,
 * or else buffers that together just fit their part of the cache would overflow some colours.
 */
static unsigned int first_rank(const struct ms_sieve *sieve, unsigned long count)
{
    unsigned int ranks = sieve->rank_count, longer = count % ranks, rank, best = 0;
    long held = 0, least = 0; /* in the `longer` colours from `rank` on, less those from 0 on */

    for (rank = 1; rank < ranks; rank++) {
        held += sieve->held[(rank - 1 + longer) % ranks] - sieve->held[rank - 1];
        if (held < least) {
            least = held;
            best = rank;
        }
    }
    return best;
}

static const char *search_ordinary(struct search *search, const struct ms_pool *whole)
{
    unsigned long needed = search->count / search->sieve->rank_count;
    unsigned int order = BLOCK_ORDER, i;
    struct page *page, *following;
    LIST_HEAD(rejected);

    /* No colour has more than its share of what is free. */
    if ((long)needed > ms_available_pages() / search->sieve->colour_count)
        return "that many pages of these colours are not free";
    while (search->missing && ms_available_pages() > LEFT_FREE) {
        page = ms_allocate_pages(whole, order);
        if (!page && !order)
            break;
        if (!page) {
            order = 0;
            continue;
        }
        split_page(page, order);
        for (i = 0; i < 1U << order; i++) {
            if (wants(search, page_to_pfn(page + i)))
                keep(search, page_to_pfn(page + i));
            else
                list_add(&page[i].lru, &rejected);
        }
        cond_resched();
    }
    list_for_each_entry_safe (page, following, &rejected, lru) {
        list_del(&page->lru);
        __free_page(page);
        cond_resched();
    }
    return search->missing ? "that many pages of these colours and banks are not free" : NULL;
}

/* From the top, since contiguous buffers are taken from the bottom. */
static const char *search_physical(struct search *search, const struct ms_pool *whole)
{
    unsigned long lowest = PHYS_PFN(whole->base), frame = lowest + PHYS_PFN(whole->size);

    while (search->missing && frame-- > lowest) {
        if (!wants(search, frame))
            continue;
        if (!ms_can_vmap(frame))
            return "this kernel cannot map single pages of it; use the pool \"ram\"";
        if (ms_pool_take_page(whole, PFN_PHYS(frame)))
            keep(search, frame);
        cond_resched();
    }
    return search->missing ? "the pool has too few free pages of these colours and banks" : NULL;
}

static const char *find_pages(struct search *search)
{
    const struct ms_sieve *sieve = search->sieve;
    const struct ms_pool *whole = &ms_plan.pools[sieve->whole];
    unsigned int first, turn;
    const char *failure;

    mutex_lock(&search_lock);
    first = first_rank(sieve, search->count);
    for (turn = 0; turn < sieve->rank_count; turn++)
        search->next[(first + turn) % sieve->rank_count] = turn;
    failure = ms_pool_is_physical(whole) ? search_physical(search, whole)
                                         : search_ordinary(search, whole);
    mutex_unlock(&search_lock);
    return failure;
}

const char *ms_sift(struct ms_sifted *sifted, const struct ms_pool *pool, unsigned long size)
{
    unsigned long count = PFN_UP(size);
    struct search search = {.sieve = pool->sieve, .count = count, .missing = count};
    const char *failure = "there is no memory";

    if (size > pool->sieve->size)
        return "the pool has less than that in these colours and banks";
    search.pages = vzalloc(count * sizeof(*search.pages));
    search.next = kcalloc(pool->sieve->rank_count, sizeof(*search.next), GFP_KERNEL);
    if (search.pages && search.next)
        failure = find_pages(&search);
    kfree(search.next);
    *sifted = (struct ms_sifted){.pool = pool, .count = count, .pages = search.pages};
    if (!failure)
        sifted->view = vmap(search.pages, count, VM_MAP, PAGE_KERNEL);
    if (!failure && !sifted->view)
        failure = "the kernel's address space has no room for it";
    if (failure)
        ms_sifted_return(sifted);
    return failure;
}

void ms_sifted_return(struct ms_sifted *sifted)
{
    const struct ms_sieve *sieve = sifted->pool->sieve;
    const struct ms_pool *whole = &ms_plan.pools[sieve->whole];
    unsigned long i;

    if (sifted->view)
        vunmap(sifted->view);
    mutex_lock(&search_lock);
    for (i = 0; sifted->pages && i < sifted->count; i++) {
        struct page *page = sifted->pages[i];

        if (!page)
            continue;
        sieve->held[rank_of(sieve, page_to_pfn(page))]--;
        if (ms_pool_is_physical(whole))
            ms_pool_return(whole, PFN_PHYS(page_to_pfn(page)), PAGE_SIZE);
        else
            __free_page(page);
        cond_resched();
    }
    mutex_unlock(&search_lock);
    vfree(sifted->pages);
    *sifted = (struct ms_sifted){NULL};
}
