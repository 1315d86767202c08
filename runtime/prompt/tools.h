/* Reads the tools that a model may call. For each tool in a JSON list, this keeps the definition
 * that goes into the prompt, and compiles the schema of its arguments into a grammar for
 * constrained decoding. The runtime calls it when tools are set, and the generator to check a
 * spec's tools. */
#ifndef NG_TOOLS_H
#define NG_TOOLS_H

#include "../grammar/grammar.h"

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
};

/* Starts as all zero. Everything in it is allocated from `arena`, so ng_arena_free frees it. */
struct ng_toolset {
  struct ng_arena arena;
  struct ng_tool *tools; /* NULL until a list has been read */
  size_t count;
  const char *source; /* a copy of the JSON text that was read */
};

/* Reads a list of tools, in any layout that tool_definitions.h accepts, into an empty set. On an
 * error it returns false, and the set's arena has the message and its offset in the text. */
bool ng_read_tools(struct ng_toolset *set, const char *text, size_t size,
                   struct ng_call_style style);

/* Reads a JSON Schema for structured output, as a set with one tool whose arguments are that
 * schema. The tool is named by the schema's `title`, or else "extract". Errors are as for
 * ng_read_tools. */
bool ng_read_extraction(struct ng_toolset *set, const char *text, size_t size);

#endif
