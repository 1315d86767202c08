/* Advice for a word on the command line that is neither a command nor a spec. */
#ifndef SUGGEST_H
#define SUGGEST_H

#include "support/base.h"

/* What to type in place of a word that is a misspelling of one of `commands`, or is another tool's
 * name for one. Returns NULL for any other word. */
const char *suggest_command(const char *word, const char *const *commands, size_t count);

/* Fails, and names the nearest spec, if `argument` does not exist and seems to be meant for one.
 * Whatever else is wrong with it is left for read_spec to report. */
void check_spec_exists(const char *argument);

#endif
