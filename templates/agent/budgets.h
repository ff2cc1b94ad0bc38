/*
 * The agent's side of the regulator. A regulated request ends with plain numbers:
 *
 *     regulator PERIOD TRAFFIC WRITE_BUDGETS ACCOUNTS PHASES  CPU...  PHASE...
 *
 * which are those of `struct ms_regulation`, a CPU for each account, and each `struct ms_phase`.
 * Without that, these functions do nothing. They return NULL, or what is wrong.
 */
#ifndef MS_BUDGETS_H
#define MS_BUDGETS_H

#include "regulation.h"

/* Cuts that part off the line. */
const char *take_budgets(char *line);
bool has_budgets(void);

const char *start_regulator(u64 samples);
void mark_sample(bool opening);
const char *stop_regulator(void);
/* As a further member of a JSON object. */
void print_usages(void);

/* For a keeper: makes the account follow it. Returns a descriptor for MS_ASK, or -1. */
int claim_account(u64 index);

#endif
