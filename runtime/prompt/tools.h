/* Reads the tools that a model may call. For each tool in a JSON list, this keeps the definition
 * that goes into the prompt, and compiles the schema of its arguments into a grammar for
 * constrained decoding. The runtime calls it when tools are set, and the generator to check a
 * spec's tools. */
#ifndef NG_TOOLS_H
#define NG_TOOLS_H

#include "../grammar/grammar.h"
#include "chat_format.h"

struct ng_tool {
  const char *name;  /* as the caller wrote it */
  const char *shown; /* the name that the model reads and writes, which may be in snake case */
  const char *text;  /* the standardised definition, as compact JSON */
  const char *call;  /* how a call of this tool starts: "name":"...","arguments" */
  const struct ng_rule *arguments; /* the grammar of the arguments */
};

/* How a model expects tools to be named and called. */
struct ng_call_style {
  bool snake_case;           /* show getWeather as get_weather */
  const char *arguments_key; /* the key of a call's arguments; NULL means "arguments" */
  /* If this is not NULL, a name that its calls cannot spell is an error. */
  const struct ng_chat_format *chat;
};

/* Starts as all zero. Everything in it is allocated from `arena`, so ng_arena_free frees it. */
struct ng_toolset {
  struct ng_arena arena;
  struct ng_tool *tools; /* NULL until a list has been read */
  size_t count;
  const char *source; /* a copy of the JSON text that was read */
};

/* Reads a list of tools, in any layout that tool_definitions.c accepts, into an empty set. On an
 * error it returns false, and the set's arena has the message and its offset in the text. */
bool ng_read_tools(struct ng_toolset *set, const char *text, size_t size,
                   struct ng_call_style style);

/* Returns a hash of the tool's name and of the names of its arguments. Those are what a model
 * learns of a tool in training, where it is shown no description. */
uint64_t ng_tool_signature(const struct ng_tool *tool);

/* Returns the first tool whose signature is not among these, or NULL. With no signatures, the model
 * reads its tools from the prompt, and so takes any. */
const struct ng_tool *ng_find_unlearnt(const struct ng_toolset *set, const uint64_t *signatures,
                                       size_t count);

/* The error for such a tool, as a printf format for its name. */
#define NG_UNLEARNT_TOOL                                                                           \
  "this model was trained on its own tools and cannot use others; it did not learn %.60s with "    \
  "these arguments"

/* Reads a JSON Schema for structured output, as a set with one tool whose arguments are that
 * schema. The tool is named by the schema's `title`, or else "extract". Errors are as for
 * ng_read_tools. */
bool ng_read_extraction(struct ng_toolset *set, const char *text, size_t size);

/* tool_definitions.c accepts tool definitions in the layouts of the common APIs (OpenAI, Anthropic,
 * Gemini, Bedrock, MCP and others), and rewrites them in place into one standard layout: an object
 * with `name`, optionally `description`, and optionally `parameters`, which is a JSON Schema.
 * tools.c calls this first, so that no other code sees the differences. */

/* Finds the tools in a parsed file, looking through wrappers such as {"tools": [...]} and
 * {"type": "function", "function": {...}}. Appends a `struct ng_json *` for each to `tools`. An
 * error is recorded in the arena. */
void ng_find_tools(struct ng_arena *arena, struct ng_json *file, struct ng_buffer *tools);

/* Rewrites one tool, which must have a name, into the standard layout. For example,
 * `input_schema` becomes `parameters`, and keys such as `cache_control` are dropped. A key that
 * looks like a misspelling of `parameters` is an error. New values and errors go to the arena. */
void ng_standardise_tool(struct ng_arena *arena, struct ng_json *tool);

/* tool_prompt.c prints a tool's definition for a chat model's prompt, in the notation that the
 * model's template uses: JSON on one line, indented JSON, or a Python dict. */

/* Appends one tool's definition, as the format's `tool_indent`, its NG_CHAT_..._TOOLS flags and its
 * NG_MODE_DECLARATIONS say. */
void ng_show_tool(struct ng_tail *out, const struct ng_chat_format *format,
                  const struct ng_tool *tool);

/* Appends a value as Python's repr() writes it. */
void ng_write_python(struct ng_buffer *out, const struct ng_json *value);

/* Appends a string literal as Python's repr() writes it: 'a', or "it's". The text must have a
 * NUL after its `size` bytes. The Jinja interpreter uses this too. */
void ng_quote_as_python(struct ng_buffer *out, const char *text, size_t size);

/* declarations.c: does the work of ng_show_tool under NG_DECLARES. */
void ng_declare_tool(struct ng_tail *out, const struct ng_chat_format *format,
                     const struct ng_tool *tool);

#endif
