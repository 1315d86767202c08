/* Imports the files beside a checkpoint's weights that concern text: the tokenizer, its settings,
 * and generation_config.json. */
#ifndef CHECKPOINT_H
#define CHECKPOINT_H

#include "../../model/model.h"
#include "../../support/json_file.h"

/* The parsed text files of a checkpoint or an adapter, or their equivalents from a GGUF file. Any
 * may be absent. */
struct text_files {
  struct source *source;
  /* For an adapter, its base's files, which supply whatever it lacks; else NULL. */
  const struct text_files *beneath;
  struct node tokenizer, settings, generation; /* `settings` is tokenizer_config.json */
  /* Adds to the tokenizer those of the chat's special tokens that it takes for ordinary tokens, and
   * returns whether there were any. NULL where the tokenizer's own list is to be trusted. */
  bool (*add_special_tokens)(struct node tokenizer, const struct ng_chat_format *chat);
};

/* Reads the source's text files. `beneath` becomes the field of that name. */
struct text_files read_text_files(struct source *source, const struct text_files *beneath);

/* Gives the model its tokenizer, chat format, stop tokens and sampling defaults. The size of its
 * vocabulary must be final. */
void import_text(struct model *model, const struct spec *spec, struct node config,
                 struct text_files files);

#endif
