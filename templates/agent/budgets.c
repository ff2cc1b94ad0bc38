#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "budgets.h"

#define PATH "/dev/" MS_REGULATOR_DEVICE
#define HEADER 5

static u64 *numbers;
static struct ms_usage *usages;
static struct ms_regulation call;
static int device = -1;

const char *take_budgets(char *line)
{
    char *text = strstr(line, " regulator "), *end;
    size_t count = 0;
    u64 phase_bytes;

    free(numbers);
    numbers = NULL;
    if (!text)
        return NULL;
    *text = '\0';
    text += strlen(" regulator ");
    numbers = calloc(strlen(text) + HEADER, sizeof(*numbers));
    if (!numbers)
        return "there is no memory";
    for (; numbers[count] = strtoull(text, &end, 10), end > text; text = end)
        count++;
    call = (struct ms_regulation){
        .period = numbers[0],
        .traffic = numbers[1],
        .write_budgets = numbers[2],
        .account_count = numbers[3],
        .phase_count = numbers[4],
    };
    phase_bytes = sizeof(struct ms_phase) + call.account_count * sizeof(struct ms_budget);
    if (text[strspn(text, " \r")] || call.account_count > count || call.phase_count > count ||
        count != HEADER + call.account_count + call.phase_count * phase_bytes / sizeof(u64))
        return "the request's numbers for the regulator do not add up";
    call.cpus = (uintptr_t)(numbers + HEADER);
    call.phases = (uintptr_t)(numbers + HEADER + call.account_count);
    return NULL;
}

bool has_budgets(void)
{
    return numbers;
}

static const char *outcome(int failed)
{
    static char sentence[MS_ERROR_BYTES + 64];

    if (!failed && !call.error[0])
        return NULL;
    snprintf(sentence, sizeof(sentence), "the budgets cannot be enforced: %s",
             failed ? strerror(errno) : call.error);
    close(device);
    device = -1;
    return sentence;
}

const char *start_regulator(u64 samples)
{
    if (!numbers)
        return NULL;
    free(usages);
    usages = calloc(samples * call.account_count + 1, sizeof(*usages));
    call.samples = samples;
    call.usages = (uintptr_t)usages;
    device = open(PATH, O_RDWR | O_CLOEXEC);
    if (device < 0)
        return "the budgets cannot be enforced: " PATH " cannot be opened";
    return outcome(!usages || ioctl(device, MS_REGULATE, &call));
}

void mark_sample(bool opening)
{
    if (device >= 0)
        ioctl(device, MS_MARK, (unsigned long)opening);
}

const char *stop_regulator(void)
{
    const char *fault = device >= 0 ? outcome(ioctl(device, MS_COLLECT, &call)) : NULL;

    if (device >= 0)
        close(device);
    device = -1;
    return fault;
}

void print_usages(void)
{
    u64 account, sample;

    if (!numbers)
        return;
    printf(",\"accounts\":[");
    for (account = 0; account < call.account_count; account++) {
        printf("%s[", account ? "," : "");
        for (sample = 0; sample < call.samples; sample++) {
            const struct ms_usage *usage = &usages[sample * call.account_count + account];

            printf("%s{\"span\":%llu,\"rate\":%llu,\"used\":%llu,\"reclaimed\":%llu,"
                   "\"best_effort\":%llu,\"forgiven\":%llu,\"held\":%llu,\"overflows\":%llu",
                   sample ? "," : "", usage->span, usage->rate, usage->used, usage->reclaimed,
                   usage->best_effort, usage->forgiven, usage->held, usage->overflows);
            if (call.write_budgets)
                printf(",\"write_rate\":%llu,\"written\":%llu", usage->write_rate, usage->written);
            putchar('}');
        }
        putchar(']');
    }
    putchar(']');
}

int claim_account(u64 index)
{
    int own = open(PATH, O_RDWR | O_CLOEXEC);

    return own >= 0 && !ioctl(own, MS_CLAIM, (unsigned long)index) ? own : -1;
}
