/* A program's `prepare`: an untimed line for the shell, which is held to the rules of a run. */
#include <unistd.h>

#include "clock.h"
#include "keeper.h"

static void check_outcome(struct keeper *keeper, enum happening happening)
{
    check_hidden_failures(keeper);
    if (keeper->child)
        give_up_on_timeout(keeper);
    if (keeper->status)
        give_up_on_status(keeper);
    if (happening == TIME_UP)
        give_up(keeper, "it left processes running, which were killed; "
                        "make a server a background activity with `ready`");
}

bool try_to_prepare(struct keeper *keeper)
{
    const struct program *program = keeper->program;
    char *const arguments[] = {"/bin/sh", "-c", (char *)program->prepare, NULL};
    enum happening happening;
    u64 until;

    if (!program->prepare)
        return true;
    keeper->phase = "in its `prepare`, ";
    expect_hidden_failures(keeper);
    forget_hidden_failures(keeper);
    launch(keeper, arguments, -1, NULL);
    until = raw_clock() + program->timeout;
    while ((happening = watch(keeper, -1, until)) == CHILD_ENDED)
        until = raw_clock() + LINGER;
    if (happening == DISMISSED)
        end_all(keeper);
    else
        check_outcome(keeper, happening);
    if (ftruncate(keeper->output, 0))
        give_up(keeper, "its output cannot be emptied");
    keeper->phase = NULL;
    return happening != DISMISSED;
}

void prepare(struct keeper *keeper)
{
    if (!try_to_prepare(keeper))
        give_up(keeper, "it was stopped");
}
