/* For each line of hexadecimal bytes on the input, prints what the two parsers make of them. */
#include <stdlib.h>

#include "limits_parse.h"

static void report_limit(char *text)
{
    struct ms_limit limit;

    if (ms_parse_limit(text, &limit))
        return;
    printf("%s %llu %llu %d", limit.cpus ? "cpu" : "pid", limit.rate, limit.weight, limit.remove);
    if (limit.cpus)
        printf(" %zu", strlen(limit.cpus));
    else
        printf(" %llu", limit.process);
    if (limit.share || limit.writes)
        printf(" %llu %d", limit.share, limit.writes);
}

static void report_setting(char *text)
{
    struct ms_limit_settings settings = {0};

    if (ms_parse_setting(text, &settings))
        return;
    printf("set %llu %llu %llu %d %d", settings.period, settings.guaranteed, settings.traffic,
           settings.reclaim, settings.best_effort);
    if (settings.write_budgets)
        printf(" 1");
}

int main(void)
{
    char line[4096];

    while (fgets(line, sizeof(line), stdin)) {
        size_t length = strlen(line) / 2, i;
        /* Of exactly this length, so that the sanitizer sees a read past the end. */
        char *text = calloc(length + 1, 1), *copy;

        for (i = 0; i < length; i++)
            sscanf(line + 2 * i, "%2hhx", (unsigned char *)&text[i]);
        copy = strdup(text);
        report_limit(text);
        report_setting(copy);
        putchar('\n');
        free(copy);
        free(text);
    }
    return 0;
}
