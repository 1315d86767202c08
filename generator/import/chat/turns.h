/* The first step of learning (see learn.h): finds the strings that a template puts around each
 * turn, how it trims each kind of message, and what it does with thoughts. The results are
 * hypotheses, which checks.h then tests. */
#ifndef CHAT_TURNS_H
#define CHAT_TURNS_H

#include "probe.h"

/* Fills in everything in the learner's format that does not concern tools or refusals. */
void find_turns(const struct learner *learner);

/* Finds the preamble for each ng_system_kind. `first` is NG_CHAT_PREAMBLE, with NULL for the
 * other two arguments, or NG_CHAT_TOOL_PREAMBLE. In that case `tools` is the JSON of the probe's
 * tools, and `listed` is the template's text for them, which becomes a placeholder. */
void find_preambles(const struct learner *learner, size_t first, const char *tools,
                    const char *listed);

/* Returns a probe in which `answer` has the given age. For NG_LAST the answer is a prefill. */
struct probe probe_with_answer(const struct ng_chat_format *chat_format, enum ng_age age,
                               struct ng_message answer);

#endif
