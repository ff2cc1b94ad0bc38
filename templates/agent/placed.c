#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "placed.h"
#include "reply.h"

#define AGAIN "run `memscope pages` again"
#define LONGEST_SURVEY (32 << 20)

static char preload[PATH_MAX];
static int notes = -1;

static bool is_survey(const struct keeper *keeper)
{
    return !strcmp(keeper->program->placement, "survey");
}

static void share_plan(struct keeper *keeper)
{
    const char *plan = keeper->program->placement;

    notes = share_file(keeper, "MEMSCOPE_HEAP_REPORT");
    if (is_survey(keeper) ? setenv("MEMSCOPE_PLACEMENT", plan, 1)
                          : dprintf(share_file(keeper, "MEMSCOPE_PLACEMENT"), "%s", plan) < 0)
        give_up(keeper, "its placement cannot be passed on: %s", strerror(errno));
    if (!keeper->program->kind->harnessed && !realpath("../placer.so", preload))
        give_up(keeper, "placer.so cannot be preloaded; is it beside the agent?");
}

const char *begin_placed_run(struct keeper *keeper)
{
    if (!keeper->program->placement)
        return NULL;
    if (notes < 0)
        share_plan(keeper);
    if (ftruncate(notes, 0))
        give_up(keeper, "the placer's report cannot be emptied");
    return preload;
}

static char *read_notes(struct keeper *keeper)
{
    char *text = read_whole(notes);

    if (!text)
        give_up(keeper, "the placer's report cannot be read");
    return text;
}

static const char *after(const char *line, const char *word)
{
    return strncmp(line, word, strlen(word)) ? NULL : line + strlen(word);
}

void check_placer(struct keeper *keeper)
{
    char *text, *rest, *line;
    const char *words;

    if (notes < 0)
        return;
    text = rest = read_notes(keeper);
    while ((line = strsep(&rest, "\n"))) {
        if ((words = after(line, "exhausted ")))
            give_up_in_its_words(keeper, words);
        if ((words = after(line, "rebuilt ")))
            give_up(keeper, "its placement is of another build of \"%s\"; " AGAIN, words);
    }
    free(text);
}

static void check_placing(struct keeper *keeper, const char *text)
{
    if (!strstr(text, "placing "))
        give_up(keeper, "nothing is placed: it is static, or its C library refuses placer.so");
}

static void check_found(struct keeper *keeper, const char *text)
{
    const char *name = keeper->program->planned;
    unsigned int index;
    char found[32];

    check_placing(keeper, text);
    for (index = 0; name && *name; index++) {
        int length = strcspn(name, "\n");

        snprintf(found, sizeof(found), "\nfound %u\n", index);
        if (!strstr(text, found))
            give_up(keeper,
                    "\"%.*s\" is in its placement, and did not appear in this run; give it the "
                    "input that it was profiled with, or " AGAIN,
                    length, name);
        name += length + !!name[length];
    }
}

void check_placed_run(struct keeper *keeper)
{
    char *text;

    if (notes < 0)
        return;
    text = read_notes(keeper);
    check_found(keeper, text);
    free(text);
}

void check_placed_load(struct keeper *keeper)
{
    const char *planned = keeper->program->planned;
    char *text;

    if (notes < 0)
        return;
    text = read_notes(keeper);
    check_placing(keeper, text);
    /* The shell loads the placer too, even where the program that it starts does not. */
    if (planned && *planned && !strstr(text, "\nfound "))
        give_up(keeper, "nothing of its placement appeared while it ran: it is static, has lost "
                        "LD_PRELOAD, or needs a longer `settle`");
    free(text);
}

void report_placed_run(struct keeper *keeper)
{
    const char *at;
    u64 left = 0;
    char *text;

    if (notes < 0)
        return;
    text = read_notes(keeper);
    check_found(keeper, text);
    for (at = text; (at = strstr(at, "\nleft ")); at++)
        left += strtoull(at + strlen("\nleft "), NULL, 10);
    fprintf(keeper->report, "\"unplaced\":%llu,", left);
    if (is_survey(keeper)) {
        if (strlen(text) > LONGEST_SURVEY)
            give_up(keeper, "its survey has over %d MiB; give it fewer processes to start",
                    LONGEST_SURVEY >> 20);
        fputs("\"survey\":", keeper->report);
        print_string(keeper->report, text, strlen(text));
        fputc(',', keeper->report);
    }
    free(text);
}
