/* Accepts tool definitions in the layouts of the common APIs (OpenAI, Anthropic, Gemini,
 * Bedrock, MCP and others), and rewrites them in place into one standard layout: an object with
 * `name`, optionally `description`, and optionally `parameters`, which is a JSON Schema. tools.c
 * calls this first, so that no other code sees the differences. */
#ifndef NG_TOOL_DEFINITIONS_H
#define NG_TOOL_DEFINITIONS_H

#include "../grammar/arena.h"

/* Finds the tools in a parsed file, looking through wrappers such as {"tools": [...]} and
 * {"type": "function", "function": {...}}. Appends a `struct ng_json *` for each to `tools`. An
 * error is recorded in the arena. */
void ng_find_tools(struct ng_arena *arena, struct ng_json *file, struct ng_buffer *tools);

/* Rewrites one tool, which must have a name, into the standard layout. For example,
 * `input_schema` becomes `parameters`, and keys such as `cache_control` are dropped. A key that
 * looks like a misspelling of `parameters` is an error. New values and errors go to the arena. */
void ng_standardise_tool(struct ng_arena *arena, struct ng_json *tool);

#endif
