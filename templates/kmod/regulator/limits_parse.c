#include "limits_parse.h"

#define MOST_WEIGHT 1000
#define DECIMALS 1000000

struct unit {
    const char *name;
    u64 size;
};

static const struct unit rate_units[] = {
    {"b/s", 1},         {"kb/s", 1000},     {"mb/s", 1000000},  {"gb/s", 1000000000},
    {"kib/s", 1 << 10}, {"mib/s", 1 << 20}, {"gib/s", 1 << 30}, {NULL, 0},
};
static const struct unit share_units[] = {{"%", MS_WHOLE_SHARE / 100}, {NULL, 0}};
static const struct unit time_units[] = {{"ns", 1}, {"us", 1000}, {"ms", 1000000}, {NULL, 0}};

const char *const ms_switch_words[] = {"off", "on", NULL};
const char *const ms_best_effort_words[] = {"off", "spare", "proportional", NULL};
const char *const ms_traffic_words[] = {"reads", "writes", "both", NULL};

/* Cuts the next word out of the text; it is empty at the end. */
static char *next_word(char **text)
{
    char *word = *text + strspn(*text, " \t\r\n");

    *text = word + strcspn(word, " \t\r\n");
    if (**text)
        *(*text)++ = '\0';
    return word;
}

static bool is(const char *word, const char *name)
{
    return !strcasecmp(word, name);
}

/* A number too large for 64 bits saturates. */
static u64 digits(char **text)
{
    u64 number = 0;

    for (; **text >= '0' && **text <= '9'; ++*text)
        number = number >> 60 ? ~0ULL : number * 10 + **text - '0';
    return number;
}

static bool whole_number(char *word, u64 *number)
{
    char *end = word;

    *number = digits(&end);
    return end > word && !*end;
}

/* The rest of the text: a number, perhaps with decimals, and its unit. */
static bool quantity(char *word, char *rest, const struct unit *unit, u64 *value)
{
    char *end = word;
    u64 whole = digits(&end), fraction = 0;
    unsigned int place = DECIMALS;

    if (end == word)
        return false;
    if (*end == '.')
        for (end++; *end >= '0' && *end <= '9'; end++)
            fraction += (*end - '0') * (place /= 10);
    if (!*end)
        end = next_word(&rest);
    while (unit->name && !is(end, unit->name))
        unit++;
    /* A small b after a capital prefix would be bits. */
    if (!unit->name || *next_word(&rest) || (*end < 'a' && strchr(end + 1, 'b')))
        return false;
    *value = whole < ms_divide(1ULL << 63, unit->size)
                 ? whole * unit->size + ms_divide(fraction * unit->size, DECIMALS)
                 : 1ULL << 63;
    return true;
}

static const char *rate_from(char *word, char *rest, u64 *rate)
{
    *rate = 0;
    if (is(word, "none"))
        return *next_word(&rest) ? "there is more after `none`" : NULL;
    if (!quantity(word, rest, rate_units, rate))
        return "that is no rate; write it like 500 MB/s, or `none`";
    return *rate ? NULL : "a budget of 0 lets nothing run; `none` removes a limit";
}

const char *ms_parse_rate(char *text, u64 *rate)
{
    char *word = next_word(&text);

    return rate_from(word, text, rate);
}

static const char *amount_from(char *word, char *rest, struct ms_limit *limit)
{
    if (!strchr(word, '%') && !strchr(rest, '%'))
        return rate_from(word, rest, &limit->rate);
    if (!quantity(word, rest, share_units, &limit->share) || !limit->share ||
        limit->share > MS_WHOLE_SHARE)
        return "a percentage is above 0 and at most 100; write it like 25%";
    return NULL;
}

const char *ms_parse_limit(char *text, struct ms_limit *limit)
{
    char *kind = next_word(&text), *which = next_word(&text), *word = next_word(&text);

    *limit = (struct ms_limit){.cpus = is(kind, "cpu") ? which : NULL, .remove = is(word, "none")};
    if (!*word || !(limit->cpus || (is(kind, "pid") && whole_number(which, &limit->process))))
        return "write `cpu LIST` or `pid NUMBER`, and then a rate, `weight NUMBER` or `none`";
    limit->writes = is(word, "writes");
    if (limit->writes)
        word = next_word(&text);
    if (limit->writes || !is(word, "weight"))
        return amount_from(word, text, limit);
    word = next_word(&text);
    if (is(word, "priority"))
        limit->weight = MS_BY_PRIORITY;
    else if (!whole_number(word, &limit->weight) || limit->weight > MOST_WEIGHT)
        limit->weight = 0;
    if (!limit->weight || *next_word(&text))
        return "a weight is a whole number from 1 to 1000, or `priority`";
    return NULL;
}

/* The place of the text's last word among these, or -1. */
static int choice(const char *word, char *rest, const char *const *words)
{
    int place = 0;

    while (words[place] && !is(word, words[place]))
        place++;
    return words[place] && !*next_word(&rest) ? place : -1;
}

const char *ms_parse_setting(char *text, struct ms_limit_settings *settings)
{
    char *name = next_word(&text), *word = next_word(&text);
    int place;

    if (is(name, "guaranteed"))
        return rate_from(word, text, &settings->guaranteed);
    if (is(name, "period"))
        return quantity(word, text, time_units, &settings->period)
                   ? NULL
                   : "that is no time; write it like 1 ms or 500 us";
    if (is(name, "reclaim")) {
        settings->reclaim = (place = choice(word, text, ms_switch_words)) > 0;
        return place < 0 ? "reclaim is on or off" : NULL;
    }
    if (is(name, "write_budgets")) {
        settings->write_budgets = (place = choice(word, text, ms_switch_words)) > 0;
        return place < 0 ? "write_budgets is on or off" : NULL;
    }
    if (is(name, "best_effort")) {
        settings->best_effort = place = choice(word, text, ms_best_effort_words);
        return place < 0 ? "best_effort is off, spare or proportional" : NULL;
    }
    if (is(name, "counts")) {
        settings->traffic = (place = choice(word, text, ms_traffic_words)) + 1;
        return place < 0 ? "counts is reads, writes or both" : NULL;
    }
    return "the settings are period, counts, write_budgets, reclaim, best_effort and guaranteed";
}
