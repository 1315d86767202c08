/* Tools as each maker's API has them, turned in place into Needle's: a name, maybe a description,
 * and maybe `parameters`, which is a JSON Schema. */
#ifndef NG_TOOL_DEFINITIONS_H
#define NG_TOOL_DEFINITIONS_H

#include "../grammar/arena.h"

/* Appends each tool of a file, as a pointer to its ng_json. Errors go to the arena. */
void ng_find_tools(struct ng_arena *arena, struct ng_json *file, struct ng_buffer *tools);

/* Rewrites a tool that has a name. What it adds is in the arena. */
void ng_standardise_tool(struct ng_arena *arena, struct ng_json *tool);

#endif
