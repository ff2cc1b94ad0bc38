/* Programs whose bottleneck is known: planted computation|cache|memory BYTES */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORDS_IN_A_LINE 8

static uint64_t next_random(void)
{
    static uint64_t state = 88172645463325252;

    state ^= state << 13;
    state ^= state >> 7;
    return state ^= state << 17;
}

static uint64_t compute(void)
{
    uint64_t sum = 0;

    for (long turn = 0; turn < 80000000; turn++)
        sum += next_random();
    return sum;
}

/* Follows a random cycle through the lines of a table that fits the shared cache. */
static uint64_t chase(uint64_t *table, size_t words)
{
    uint64_t place = 0;

    for (size_t at = 0; at < words; at += WORDS_IN_A_LINE)
        table[at] = at;
    for (size_t at = words - WORDS_IN_A_LINE; at; at -= WORDS_IN_A_LINE) {
        size_t other = next_random() % (at / WORDS_IN_A_LINE) * WORDS_IN_A_LINE;
        uint64_t link = table[at];

        table[at] = table[other];
        table[other] = link;
    }
    for (long step = 0; step < 5000000; step++)
        place = table[place];
    return place;
}

/* Sums an array that no cache holds. */
static uint64_t stream(uint64_t *array, size_t words)
{
    uint64_t sum = 0;

    memset(array, 1, words * sizeof(*array));
    for (int pass = 0; pass < 10; pass++) {
        for (size_t at = 0; at < words; at += WORDS_IN_A_LINE)
            sum += ((volatile uint64_t *)array)[at];
    }
    return sum;
}

int main(int count, char **arguments)
{
    size_t words = count == 3 ? strtoull(arguments[2], NULL, 10) / sizeof(uint64_t) : 0;
    uint64_t *memory = malloc(words * sizeof(uint64_t)), result;

    if (!words || !memory)
        return 2;
    if (!strcmp(arguments[1], "computation"))
        result = compute();
    else
        result = (strcmp(arguments[1], "cache") ? stream : chase)(memory, words);
    printf("%llu\n", (unsigned long long)result);
    return 0;
}
