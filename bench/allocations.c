/*
 * allocations WAY [THREADS]: prints the ns of one malloc with its free, for blocks of one size, or
 * with the way "tree" for the nodes of trees. Each thread does all of the work, from the same
 * places in the code. It also has a table, so that a placement has something to place.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "seconds.h"

#define TABLE (8 << 20)
/* Powers of two. Fewer small blocks would be too few to be listed, and so to be placed. */
#define LIVE_LARGE 8
#define LIVE_SMALL 512
#define PAIRS 4000000
#define DEPTH 16
#define TREES 40
#define MOST_THREADS 64

struct node {
    struct node *left, *right;
};

static size_t size;

static __attribute__((noinline)) void *wrapper(size_t bytes)
{
    void *block = malloc(bytes);

    if (!block)
        exit(1);
    return block;
}

static __attribute__((noinline)) struct node *grow(int depth)
{
    struct node *node = malloc(sizeof(*node));

    node->left = depth ? grow(depth - 1) : NULL;
    node->right = depth ? grow(depth - 1) : NULL;
    return node;
}

static void fell(struct node *node)
{
    if (node->left) {
        fell(node->left);
        fell(node->right);
    }
    free(node);
}

static void *work(void *nothing)
{
    void *volatile live[LIVE_SMALL] = {0};
    int mask = (size > 1024 ? LIVE_LARGE : LIVE_SMALL) - 1;

    for (int tree = 0; !size && tree < TREES; tree++)
        fell(grow(DEPTH));
    for (int pair = 0; size && pair < PAIRS; pair++) {
        free(live[pair & mask]);
        live[pair & mask] = wrapper(size);
    }
    return nothing;
}

int main(int count, char **arguments)
{
    int workers = count > 2 ? atoi(arguments[2]) : 0;
    char *volatile table = memset(wrapper(TABLE), 1, TABLE);
    pthread_t threads[MOST_THREADS];
    double start = seconds();

    size = count > 1 ? strtoul(arguments[1], NULL, 10) : 0;
    for (int i = 0; i < workers; i++)
        if (i == MOST_THREADS || pthread_create(&threads[i], NULL, work, NULL))
            return 1;
    if (!workers)
        work(NULL);
    for (int i = 0; i < workers; i++)
        pthread_join(threads[i], NULL);
    printf("%f\n", (seconds() - start) * 1e9 / (size ? PAIRS : TREES * (2 << DEPTH)));
    return !table;
}
