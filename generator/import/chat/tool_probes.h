/* The made-up tools, calls and results with which a template is probed; see learn.h. */
#ifndef CHAT_TOOL_PROBES_H
#define CHAT_TOOL_PROBES_H

#include "learn.h"

#define FIRST "Zf5q"
#define SECOND "Zg6q"
#define RESULT "Zr7q"
#define FIRST_ID "Zi8q00001"
#define SECOND_ID "Zi8q00002"
#define PARAMETERS                                                                                 \
  "{\"type\": \"object\", \"properties\": {\"a\": {\"type\": \"integer\", \"description\": "       \
  "\"b\", \"enum\": [1, 2]}, \"c\": {\"type\": \"string\", \"description\": \"d\"}}, "             \
  "\"required\": []}"
#define TOOL(name, description, parameters)                                                        \
  "{\"type\":\"function\",\"function\":{\"name\":\"" name "\",\"description\":\"" description      \
  "\",\"parameters\":" parameters "}}"
#define TOOLS                                                                                      \
  "[" TOOL(FIRST, "<é> \\\"e\\\"\\n'f'", PARAMETERS) "," TOOL(SECOND, "g's", PARAMETERS) "]"
#define OTHER_TOOLS                                                                                \
  "[" TOOL("h", "i", "{\"type\":\"object\",\"properties\":{},\"additionalProperties\":false}") "]"
#define ARGUMENTS "{\"a\": 1}"
#define CALL(name, arguments, id)                                                                  \
  "{\"name\":\"" name "\",\"arguments\":" arguments ",\"tool_call_id\":\"" id "\"}"
#define ONE_CALL "[" CALL(FIRST, ARGUMENTS, FIRST_ID) "]"
#define TWO_CALLS "[" CALL(FIRST, ARGUMENTS, FIRST_ID) "," CALL(SECOND, ARGUMENTS, SECOND_ID) "]"
#define HARD_CALL "[" CALL(SECOND, "{\"c\":\"<é>\\\"\\n\",\"a\":[true,{},null]}", SECOND_ID) "]"

#define CALLING(words, list) ((struct ng_message){NG_BY_ASSISTANT, (words), .calls = (list)})
#define FROM_TOOL(words, call) ((struct ng_message){NG_BY_TOOL, (words), .id = (call)})
#define WITH_TOOLS(...) ((struct probe){NULL, TURNS(__VA_ARGS__), .tools = TOOLS})

/* tools.c: returns the definition of one tool of a JSON list, as the format prints it. */
const char *shown_tool(const struct ng_chat_format *chat_format, const char *tools, size_t index);

/* tools.c: returns the part of the rendering that follows the first user turn. */
const char *reply_in(const struct learner *learner, struct probe probe);

#endif
