/* What a language model adds to interface.h. The generated language.c defines it. */
#ifndef NG_LANGUAGE_H
#define NG_LANGUAGE_H

#include "../prompt/chat_format.h"

struct ng_language {
  const struct ng_tokenizer *tokenizer; /* NULL if the weights came without one */
  const struct ng_chat_format *chat;    /* NULL without a template */
  const int32_t *stops;                 /* the ids that end an answer, and then -1 */
  int32_t sink_end;                     /* the marker that ends the sink, or -1 */
  /* From generation_config.json. */
  float temperature, top_p, min_p, repeat_penalty;
  size_t top_k;
  float least_confidence; /* that a call needs, unless the session sets another; 0 for any */
  uint64_t model_hash;    /* two programs with the same hash can use each other's saved KV cache */
  /* For a model that was trained on its tools, the ng_tool_signature of each. */
  const uint64_t *learnt_tools;
  size_t learnt_count;
  /* These are Needle 3's habits. */
  bool thinks_first;     /* its engine opens each answer with <think> */
  bool snake_case;       /* it reads tools' names so */
  uint64_t archive_hash; /* ng_hash of the .cact */
};

extern const struct ng_language ng_language;

/* A model that was trained on its tools "pads" a call's string: it writes a space after this text,
 * which is no part of the value. A word then has the same tokens as it has in the request, where a
 * space precedes it too, and a small model copies tokens far better than it respells words. */
#define NG_BEFORE_PADDING "\": \""

#endif
