/* Reads JSON where it lies, since a library's parser would call malloc. */
#include "placer.h"

#include <ctype.h>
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

/* It reads the whole table, so that a value which has fallen apart, such as 2,048, is noticed. */
const char *ms_json_find(const char *table, const char *name)
{
    const char *found = NULL;
    char key[256];

    for (const char *entry = ms_json_first(table); entry; entry = ms_json_next(entry)) {
        const char *value = ms_json_value(entry);

        if (strcmp(ms_json_text(entry, key, sizeof(key)), name))
            continue;
        if (found)
            ms_heap_fail(MS_HEAP_UNUSABLE, "placement gives \"%s\" twice. Keep one.", name);
        found = value;
    }
    return found;
}

const char *ms_json_get(const char *table, const char *name)
{
    const char *value = ms_json_find(table, name);

    if (!value)
        malformed(name);
    return value;
}

/* Writes the character of a \uXXXX as UTF-8, and gives its length. */
static size_t put_escaped(const char *digits, char *text)
{
    unsigned int code = 0;

    for (int i = 0; i < 4; i++) {
        if (!isxdigit((unsigned char)digits[i]))
            malformed("a digit of an escape");
        code = code << 4 | (digits[i] <= '9' ? digits[i] - '0' : (digits[i] | 0x20) - 'a' + 10);
    }
    size_t length = code < 0x80 ? 1 : code < 0x800 ? 2 : 3;

    for (size_t i = length - 1; i; i--, code >>= 6)
        text[i] = 0x80 | (code & 0x3f);
    text[0] = code | (length == 1 ? 0 : length == 2 ? 0xc0 : 0xe0);
    return length;
}

/* A text that is too long is cut. Other tools write letters beyond ASCII as \uXXXX. */
const char *ms_json_text(const char *value, char *text, size_t room)
{
    const char *end = after_text(value ? value : "") - 1;
    size_t length = 0;

    for (value++; value < end && length < room - 1; value++) {
        if (*value != '\\' || *++value != 'u') {
            text[length++] = *value;
        } else if (length + 3 < room) {
            length += put_escaped(value + 1, text + length);
            value += 4;
        } else {
            break;
        }
    }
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
    if (!strchr(",]} \t\r\n", *value))
        malformed("a whole number");
    return number;
}
