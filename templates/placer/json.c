/* Reads JSON where it lies, since a library's parser would call malloc. */
#include "placer.h"

#include <string.h>

static _Noreturn void malformed(const char *expected)
{
    ms_heap_fail(MS_HEAP_UNUSABLE,
                 "placement is damaged, or is no placement: %s is missing. Name a placement.json "
                 "that `memscope pages` or `memscope place` wrote.",
                 expected);
}

static const char *after_blanks(const char *at)
{
    return at + strspn(at, " \t\r\n");
}

static const char *after_text(const char *at)
{
    if (*at != '"')
        malformed("a text");
    for (at++; *at != '"'; at++)
        if (!*at || (*at == '\\' && !*++at))
            malformed("a closing quote");
    return at + 1;
}

static const char *after_value(const char *at)
{
    size_t depth = 0;

    if (!*at || !strchr("\"[{", *at))
        return at + strcspn(at, ",]} \t\r\n");
    do {
        if (!*at)
            malformed("a closing bracket");
        if (*at == '[' || *at == '{')
            depth++;
        if (*at == ']' || *at == '}')
            depth--;
        at = *at == '"' ? after_text(at) : at + 1;
    } while (depth);
    return at;
}

const char *ms_json_first(const char *container)
{
    container = after_blanks(container);
    if (*container != '[' && *container != '{')
        malformed("a list or a table");
    container = after_blanks(container + 1);
    return *container == ']' || *container == '}' ? NULL : container;
}

const char *ms_json_next(const char *entry)
{
    entry = after_blanks(after_value(entry));
    if (*entry == ':')
        entry = after_blanks(after_value(after_blanks(entry + 1)));
    if (*entry == ']' || *entry == '}')
        return NULL;
    if (*entry != ',')
        malformed("a comma");
    return after_blanks(entry + 1);
}

const char *ms_json_value(const char *key)
{
    key = after_blanks(after_text(key));
    if (*key != ':')
        malformed("a colon");
    return after_blanks(key + 1);
}

const char *ms_json_find(const char *table, const char *name)
{
    char key[256];

    for (const char *entry = ms_json_first(table); entry; entry = ms_json_next(entry))
        if (!strcmp(ms_json_text(entry, key, sizeof(key)), name))
            return ms_json_value(entry);
    return NULL;
}

const char *ms_json_get(const char *table, const char *name)
{
    const char *value = ms_json_find(table, name);

    if (!value)
        malformed(name);
    return value;
}

/* memscope escapes only quotes and backslashes. A text that is too long is cut. */
const char *ms_json_text(const char *value, char *text, size_t room)
{
    const char *end = after_text(value ? value : "") - 1;
    size_t length = 0;

    for (value++; value < end && length < room - 1; value++)
        text[length++] = *value == '\\' ? *++value : *value;
    text[length] = '\0';
    return text;
}

size_t ms_json_number(const char *value)
{
    size_t number = 0;

    if (!value || *value < '0' || *value > '9')
        malformed("a whole number");
    for (; *value >= '0' && *value <= '9'; value++)
        if (__builtin_mul_overflow(number, 10, &number) ||
            __builtin_add_overflow(number, *value - '0', &number))
            malformed("a number that fits an address");
    return number;
}
