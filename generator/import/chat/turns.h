/* Finds the strings around a template's turns, and what it does to their text. These are guesses,
 * which checks.h then puts to the test. */
#ifndef CHAT_TURNS_H
#define CHAT_TURNS_H

#include "probe.h"

void find_turns(const struct learner *learner);

/* Sets the openings from `first` on. With tools, `listed` is how the template writes those. */
void find_preambles(const struct learner *learner, size_t first, const char *tools,
                    const char *listed);

/* A conversation in which this answer has this age. */
struct probe probe_with_answer(const struct ng_chat_format *chat_format, enum ng_age age,
                               struct ng_message answer);

#endif
