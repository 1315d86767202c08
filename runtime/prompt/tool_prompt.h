/* Prints a tool's definition for a chat model's prompt, in the notation that the model's
 * template uses: JSON on one line, indented JSON, or a Python dict. */
#ifndef NG_TOOL_PROMPT_H
#define NG_TOOL_PROMPT_H

#include "chat_format.h"
#include "tools.h"

/* Appends one tool's definition, as the format's `tool_indent` and its NG_CHAT_..._TOOLS flags
 * say. */
void ng_show_tool(struct ng_buffer *out, const struct ng_chat_format *format,
                  const struct ng_tool *tool);

/* Appends a string literal as Python's repr() writes it: 'a', or "it's". The text must have a
 * NUL after its `size` bytes. The Jinja interpreter uses this too. */
void ng_quote_as_python(struct ng_buffer *out, const char *text, size_t size);

#endif
