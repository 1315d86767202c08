/* How a chat model is shown tools, calls and results. */
#ifndef CHAT_TOOLS_H
#define CHAT_TOOLS_H

#include "../../../runtime/prompt/chat_form.h"
#include "probe.h"

/* Fills in the form's strings for tools: from the template if it has tools, and else with words of
 * ours. `template` may be NULL. */
void find_tool_strings(const struct template *template, struct ng_chat_form *form);

#endif
