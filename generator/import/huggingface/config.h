/* Reads a Hugging Face checkpoint's config.json. */
#ifndef CONFIG_H
#define CONFIG_H

#include "../../model/model.h"
#include "../../support/json_file.h"

/* Sets the model's family, sizes, RoPE and other constants from the whole config.json, and checks
 * them against the spec. */
void import_config(struct model *model, const struct spec *spec, struct node whole);

/* Returns the language model's part of a multimodal model's config, or else the whole config. */
struct node text_config(struct node whole, const struct family *family);

#endif
