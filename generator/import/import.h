/* Reads the weights that a spec names, or makes up random ones. */
#ifndef IMPORT_H
#define IMPORT_H

#include "../../runtime/prompt/tools.h"
#include "../model/model.h"
#include "../model/tensor_source.h"

struct model *import_model(const struct spec *spec);

/* draft.c imports the model that the spec's `draft` names. It fails unless the two have the same
 * vocabulary. The result has the context of `model`, and no tokenizer of its own. */
const struct model *import_draft(const struct model *model, const struct spec *spec);

/* Returns the model's own draft layer, or NULL if `stored` has none or the model writes no text. */
const struct model *import_draft_layer(const struct model *model,
                                       const struct tensor_source *stored, bool in_gguf);

/* prefix.c imports the parts of a spec that concern the prompt: the tools and the system message
 * that are built into the program, `min_confidence`, and the text to calibrate on. */

/* Compiles a file of tools, which may be NULL for none, or fails at the mistake in it. */
struct ng_toolset read_tools(const struct model *model, const struct file *file);

/* Makes this a model that was trained on a JSON list of tools: its prompts leave them out, and it
 * decodes greedily by default. Call this before import_prefix, which checks the spec's tools
 * against those. */
void use_learnt_tools(struct model *model, const struct file *tools);

/* Sets the model's `tools`, `system`, `min_confidence` and `sample`, or ends the build with an
 * error. The model's tokenizer and chat format must already be imported. */
void import_prefix(struct model *model, const struct spec *spec);

#endif
