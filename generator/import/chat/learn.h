/* Learns a chat template's form. The template is run on a few conversations, to find the strings
 * around each turn. It is recognised only if the runtime, given those, renders harder conversations
 * exactly as the template does. */
#ifndef CHAT_LEARN_H
#define CHAT_LEARN_H

#include "../../../runtime/prompt/chat_format.h"

struct chat_source {
  const char *path;                 /* for messages */
  const char *template, *for_tools; /* the second is NULL if the first serves */
  const char *variables;            /* members of a JSON object, each with a comma after it */
  const char *bos;                  /* starts each prompt that lacks it; NULL for none */
  const struct ng_tokenizer *tokenizer;
};

const struct ng_chat_format *learn_chat_format(struct chat_source source);

#endif
