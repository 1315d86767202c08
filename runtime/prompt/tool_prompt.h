/* A tool as a chat template shows it. */
#ifndef NG_TOOL_PROMPT_H
#define NG_TOOL_PROMPT_H

#include "chat_format.h"
#include "tools.h"

void ng_show_tool(struct ng_buffer *out, const struct ng_chat_format *format,
                  const struct ng_tool *tool);

/* As Python's repr has it. */
void ng_quote_as_python(struct ng_buffer *out, const char *text, size_t size);

#endif
