/*
 * remapping ROUNDS [alone|threads|guard]: changes mappings at random, and checks each page's
 * content and protection against a model. With a second word it takes no transparent huge pages.
 * "threads" has a second thread, and leaves out the changes that protect or replace a part. "guard"
 * has both.
 */
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FIRST_BYTES (8 << 20)
#define STEPS 4
#define WRITABLE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

static char *start, model[1 << 14];
static size_t page, pages;
static bool changes_parts;

static size_t below(size_t limit)
{
    static unsigned int seed = 1;

    return rand_r(&seed) % limit;
}

/* The kernel does the access, and refuses where the program would fault. */
static int protection_at(size_t index)
{
    char *empty = start + index * page + 64;

    if (!syscall(SYS_getcpu, empty, NULL, NULL))
        return memset(empty, 0, sizeof(int)), WRITABLE;
    return access(empty, F_OK) && errno == EFAULT ? PROT_NONE : PROT_READ;
}

static void check_and_fill(void)
{
    for (size_t i = 0; i < pages; i++) {
        assert(start[i * page] == model[i]);
        start[i * page] = model[i] = 1 + below(100);
    }
}

static char *free_addresses(size_t count)
{
    char *target = mmap(NULL, count * page, PROT_NONE, ANONYMOUS, -1, 0);

    assert(target != MAP_FAILED);
    return target;
}

static void resize(size_t count, int flags)
{
    char *target = flags & MREMAP_FIXED ? free_addresses(count) : NULL;
    char *moved = mremap(start, pages * page, count * page, flags, target);

    assert(moved != MAP_FAILED && (flags ? !target || moved == target : moved == start));
    if (count > pages)
        memset(model + pages, 0, count - pages);
    start = moved;
    pages = count;
}

static void grow(void)
{
    resize(pages + 1 + below(700), MREMAP_MAYMOVE);
}

static void move(void)
{
    resize(below(2) ? pages : pages - pages / 4 + below(pages / 2), MREMAP_MAYMOVE | MREMAP_FIXED);
}

/* What it gave up may or may not be free for it to grow into. */
static void shrink(void)
{
    size_t before = pages;

    resize(pages - 1 - below(pages / 4), 0);
    if (below(2))
        return;
    if (mremap(start, pages * page, before * page, 0) == MAP_FAILED) {
        assert(errno == ENOMEM);
    } else {
        memset(model + pages, 0, before - pages);
        pages = before;
    }
}

static void unmap_the_start(void)
{
    size_t count = 1 + below(pages / 4);

    assert(!munmap(start, count * page));
    start += count * page;
    memmove(model, model + count, pages -= count);
}

static void grow_protected(void)
{
    int protection = below(2) ? PROT_READ : PROT_NONE;

    assert(!mprotect(start, pages * page, protection));
    grow();
    for (size_t i = 0; i < pages; i += 37)
        assert(protection_at(i) == protection);
    assert(protection_at(pages - 1) == protection && !mprotect(start, pages * page, WRITABLE));
}

static void drop_a_part(void)
{
    size_t first = below(2) ? 0 : below(pages / 2), count = 1 + below(pages / 2);

    assert(!madvise(start + first * page, count * page, MADV_FREE));
    assert(!mprotect(start, pages * page, below(2) ? WRITABLE : PROT_NONE));
    assert(!madvise(start + first * page, count * page, MADV_DONTNEED));
    assert(!mprotect(start, pages * page, WRITABLE));
    memset(model + first, 0, count);
}

static void guard_a_page(void)
{
    size_t guard = 1 + below(pages - 2);

    if (!changes_parts)
        return;
    assert(!mprotect(start + guard * page, page, PROT_NONE));
    assert(protection_at(guard - 1) && !protection_at(guard) && protection_at(guard + 1));
    assert(mremap(start, pages * page, 2 * pages * page, MREMAP_MAYMOVE) == MAP_FAILED &&
           errno == EFAULT);
    assert(!mprotect(start + guard * page, page, WRITABLE));
}

static void replace_a_page(void)
{
    size_t index = below(pages);
    char *wanted = start + index * page;

    assert(mmap(wanted, page, WRITABLE, ANONYMOUS | MAP_FIXED, -1, 0) == wanted);
    model[index] = 0;
}

static bool has_mapped(const char *name)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    bool found = false;
    char line[512];

    while (!found && fgets(line, sizeof(line), maps))
        found = strstr(line, name);
    fclose(maps);
    return found;
}

static void tell_memories(void)
{
    printf("%s%s.\n", has_mapped("anon_hugepage") ? "huge " : "",
           has_mapped("/dev/upool") ? "dram " : "");
}

static __attribute__((noinline)) void one_round(int round)
{
    static void (*const changes[])(void) = {
        grow, move, shrink, unmap_the_start, grow_protected, drop_a_part, guard_a_page};
    const size_t count = sizeof(changes) / sizeof(*changes);

    pages = FIRST_BYTES / page;
    assert((start = mmap(NULL, FIRST_BYTES, WRITABLE, ANONYMOUS, -1, 0)) != MAP_FAILED);
    if (!round)
        tell_memories();
    memset(model, 0, pages);
    for (int step = 0; step < STEPS; step++) {
        check_and_fill();
        changes[step ? below(count) : round % count]();
    }
    if (changes_parts)
        replace_a_page();
    check_and_fill();
    assert(!munmap(start, pages * page));
}

static void *idle(void *nothing)
{
    pause();
    return nothing;
}

int main(int count, char **words)
{
    const char *way = count > 2 ? words[2] : "";
    pthread_t other;

    page = getpagesize();
    changes_parts = strcmp(way, "threads");
    if (*way)
        assert(!prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
    if (*way && strcmp(way, "alone"))
        assert(!pthread_create(&other, NULL, idle, NULL));
    for (int round = 0; round < atoi(words[1]); round++)
        one_round(round);
    tell_memories();
    return 0;
}
