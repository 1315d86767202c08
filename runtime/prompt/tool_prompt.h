/* Tools, calls and results as a chat template shows them. The generator checks these functions
 * against the template, as it does those of chat_form.h. */
#ifndef NG_TOOL_PROMPT_H
#define NG_TOOL_PROMPT_H

#include "chat_form.h"
#include "tools.h"

/* As ng_open_chat, with at least one tool. */
void ng_open_with_tools(const struct ng_chat_form *form, const char *system,
                        const struct ng_toolset *set, struct ng_passages *passages);

/* A whole turn of the assistant's: its text, and a list of objects with `name` and `arguments`.
 * Until the user speaks again it is `recent`, and a template may still show its thinking. */
void ng_add_calling_turn(const struct ng_chat_form *form, const char *text,
                         const struct ng_json *calls, bool recent, struct ng_passages *passages);

/* Only the calls of such a turn. */
void ng_add_calls_after(const struct ng_chat_form *form, const char *text,
                        const struct ng_json *calls, struct ng_passages *passages);

/* Leaves the turn open for another result; NG_TOOL_RESULT_AFTER closes it. */
void ng_add_tool_result(const struct ng_chat_form *form, const char *text, bool first,
                        struct ng_passages *passages);

#endif
