/* How a template shows a chat model its tools, calls and results. */
#ifndef CHAT_TOOLS_H
#define CHAT_TOOLS_H

#include "probe.h"

/* How near the form comes to the template. */
enum tool_fit { TOOLS_EXACT, TOOLS_AS_JSON, CALLS_AS_JSON, CALLS_AS_TEXT, TOOLS_FALLBACK };

/* Fills in the form's strings for tools, or with the last result leaves it as it was. */
enum tool_fit find_tools(const struct learner *learner, const struct ng_tokenizer *tokenizer);

#endif
