/* The files beside a Hugging Face checkpoint's config.json and weights. */
#ifndef CHECKPOINT_H
#define CHECKPOINT_H

#include "../../model/model.h"
#include "../../support/json_file.h"

/* Those of a checkpoint or an adapter, or what stands for them in a GGUF file. Any may be absent.
 */
struct text_files {
  struct source *source;
  const struct text_files *beneath; /* of an adapter's base, which supply what it lacks; or NULL */
  struct node tokenizer, settings, generation; /* `settings` is tokenizer_config.json */
  /* Adds to the tokenizer those of the chat's markers that it takes for ordinary tokens, and
   * returns whether there were any. NULL where the tokenizer's own list is to be trusted. */
  bool (*add_special_tokens)(struct node tokenizer, const struct ng_chat_format *chat);
};

struct text_files read_text_files(struct source *source, const struct text_files *beneath);

/* Gives a model, whose vocabulary's size is settled, its tokenizer, chat, stops and sampling. */
void import_text(struct model *model, const struct spec *spec, struct node config,
                 struct text_files files);

#endif
