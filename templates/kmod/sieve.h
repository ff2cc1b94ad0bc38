/* The pages of a sieved pool: those of another pool that have certain colours and banks. */
#ifndef MS_SIEVE_H
#define MS_SIEVE_H

#include "plan.h"

struct page;

struct ms_sifted {
    const struct ms_pool *pool;
    unsigned long count;
    struct page **pages;
    char *view; /* all of them in order, as cached memory; NULL while it holds none */
};

/* Takes whole pages that have the pool's colours in turn. Returns NULL, or why it failed. */
const char *ms_sift(struct ms_sifted *sifted, const struct ms_pool *pool, unsigned long size);
void ms_sifted_return(struct ms_sifted *sifted);

#endif
