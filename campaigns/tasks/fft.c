/* A radix-2 Fourier transform of as many pixels as a power of two holds, 13 bytes for each of
 * those. Each job allocates the buffer that it works in. */
#include <complex.h>
#include <math.h>

#include "inputs.h"

#define CHECKED_BINS 4

static struct input input;
static size_t length;
static uint8_t *image;
static float complex *roots, kept[CHECKED_BINS];

static double complex root(size_t power)
{
    return cexp(-2 * acos(-1) * I * (double)(power % length) / (double)length);
}

/* Odd ones, which depend on every stage of the transform. */
static size_t checked_bin(int number)
{
    return length / CHECKED_BINS * number + 37;
}

int benchmark_init(int count, void **arguments)
{
    if (!read_input(count, arguments, &input))
        return -1;
    length = 1;
    while (2 * length <= input.pixels)
        length *= 2;
    image = draw_image(&input);
    roots = calloc(length / 2, sizeof(*roots));
    if (!image || !roots)
        return -1;
    for (size_t i = 0; i < length / 2; i++)
        roots[i] = root(i);
    return 0;
}

static void copy_in_bit_reversed_order(float complex *values)
{
    size_t reversed = 0;

    for (size_t i = 0; i < length; i++) {
        size_t bit = length / 2;

        values[reversed] = image[i];
        for (; reversed & bit; bit /= 2)
            reversed ^= bit;
        reversed |= bit;
    }
}

void benchmark_execution(int count, void **arguments)
{
    float complex *values = malloc(length * sizeof(*values));

    (void)count, (void)arguments;
    if (!values)
        exit(1);
    copy_in_bit_reversed_order(values);
    for (size_t half = 1; half < length; half *= 2) {
        size_t step = length / (2 * half);

        for (float complex *block = values; block < values + length; block += 2 * half) {
            for (size_t i = 0; i < half; i++) {
                float complex turned = roots[i * step] * block[half + i];

                block[half + i] = block[i] - turned;
                block[i] += turned;
            }
        }
    }
    for (int number = 0; number < CHECKED_BINS; number++)
        kept[number] = values[checked_bin(number)];
    free(values);
}

/* By the definition. The noise gives a bin about 18 times the root of the length. */
const char *benchmark_verify(void)
{
    for (int number = 0; number < CHECKED_BINS; number++) {
        double complex sum = 0, turn = 1, step = root(checked_bin(number));

        for (size_t i = 0; i < length; i++, turn *= step)
            sum += image[i] * turn;
        if (cabs(sum - kept[number]) > 0.1 * sqrt(length))
            return "a bin differs from the direct sum";
    }
    return NULL;
}

void benchmark_teardown(int count, void **arguments)
{
    (void)count, (void)arguments;
    free(image);
    free(roots);
}
