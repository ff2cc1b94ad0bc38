/* The least that a preloaded library can do with malloc and free: pass them on to glibc. */
#include <stddef.h>

void *__libc_malloc(size_t bytes);
void __libc_free(void *payload);

void *malloc(size_t bytes)
{
    return __libc_malloc(bytes);
}

void free(void *payload)
{
    __libc_free(payload);
}
