/*
 * allocations WAY: prints the ns of one malloc with its free, for blocks of one size, or with the
 * way "tree" for the nodes of trees. It also has a table, so that a placement has something to
 * place.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "seconds.h"

#define TABLE (8 << 20)
#define LIVE 8
#define PAIRS 4000000
#define DEPTH 16
#define TREES 40

struct node {
    struct node *left, *right;
};

static void *volatile live[LIVE];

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

int main(int count, char **arguments)
{
    size_t bytes = count > 1 ? strtoul(arguments[1], NULL, 10) : 0;
    char *volatile table = memset(wrapper(TABLE), 1, TABLE);
    double start = seconds();

    if (!bytes) {
        for (int tree = 0; tree < TREES; tree++)
            fell(grow(DEPTH));
        printf("%f\n", (seconds() - start) * 1e9 / TREES / (2 << DEPTH));
        return !table;
    }
    for (int pair = 0; pair < PAIRS; pair++) {
        free(live[pair % LIVE]);
        live[pair % LIVE] = wrapper(bytes);
    }
    printf("%f\n", (seconds() - start) * 1e9 / PAIRS);
    return !table;
}
