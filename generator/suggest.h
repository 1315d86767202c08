/* Advice for a word on the command line that is neither a command nor a spec. */
#ifndef SUGGEST_H
#define SUGGEST_H

#include "support/base.h"

/* Returns advice on what to type, if `word` is a misspelling of one of `commands` or is another
 * tool's name for something that needlegen does, such as "pull". Returns NULL for any other
 * word. */
const char *suggest_command(const char *word, const char *const *commands, size_t count);

/* Fails, and names the nearest spec, if `argument` does not exist and seems to be meant as a spec's
 * file. Anything else that is wrong with the argument is left for read_spec to report. */
void check_spec_exists(const char *argument);

#endif
