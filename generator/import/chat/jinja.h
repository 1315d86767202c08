/* As much of Jinja as chat templates use, with transformers' settings. It runs only here, to learn
 * a template's form. What it cannot do as Jinja does, it does not do at all. */
#ifndef JINJA_H
#define JINJA_H

#include "../../../runtime/json/json.h"
#include "jinja_program.h"

/* `variables` is an object. Its strings named `content`, `reasoning_content` and `thinking`, at any
 * depth, are the text of messages. Today's date comes as NG_PLACEHOLDER_DATE has it. */
struct rendering render_jinja(struct program *program, const struct ng_json *variables);

#endif
