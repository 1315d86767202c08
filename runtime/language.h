/* What a language model adds to interface.h. The generated model.c defines it. */
#ifndef NG_LANGUAGE_H
#define NG_LANGUAGE_H

#include "tokenizer.h"

/* The strings of a chat template. */
enum ng_chat_string {
  NG_CHAT_BEGIN,
  NG_CHAT_SYSTEM_BEFORE,
  NG_CHAT_SYSTEM_AFTER,
  NG_CHAT_USER_BEFORE,
  NG_CHAT_USER_AFTER,
  NG_CHAT_ASSISTANT_BEFORE,
  NG_CHAT_ASSISTANT_AFTER,
  NG_CHAT_DEFAULT_SYSTEM, /* empty for none */
  NG_CHAT_STRINGS
};

struct ng_language {
  const struct ng_tokenizer *tokenizer; /* NULL if the weights came without one */
  const char *const *chat;              /* [NG_CHAT_STRINGS]; NULL without a template */
  const int32_t *stops;                 /* the ids that end an answer, and then -1 */
  int32_t sink_end;                     /* the marker that ends the sink, or -1 */
};

extern const struct ng_language ng_language;

#endif
