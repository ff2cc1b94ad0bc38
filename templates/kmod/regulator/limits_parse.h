/* The lines that set limits and settings. Each function returns NULL, or what is wrong. */
#ifndef MS_LIMITS_PARSE_H
#define MS_LIMITS_PARSE_H

#include "regulation.h"

#define MS_WHOLE_SHARE 1000000

/*
 * `cpu LIST` or `pid NUMBER`, and then `weight NUMBER`, `weight priority`, an amount, or `writes`
 * and an amount. That is a rate, a percentage or `none`.
 */
struct ms_limit {
    const char *cpus; /* within the text; NULL for a process */
    u64 process;
    u64 rate, weight;
    u64 share;   /* of the guaranteed total, in parts of MS_WHOLE_SHARE */
    bool writes; /* it is about the limit on writes alone */
    bool remove; /* no limit is to be left */
};

struct ms_limit_settings {
    u64 period, traffic, guaranteed;
    bool reclaim, write_budgets;
    enum ms_best_effort best_effort;
};

/* Each is indexed by the setting's value; the words for traffic, by its bit mask less one. */
extern const char *const ms_switch_words[], *const ms_best_effort_words[],
                                                *const ms_traffic_words[];

const char *ms_parse_limit(char *text, struct ms_limit *limit);
const char *ms_parse_setting(char *text, struct ms_limit_settings *settings);
/* Bytes a second; `none` is 0. */
const char *ms_parse_rate(char *text, u64 *rate);

#endif
