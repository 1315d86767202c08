/* What a language model adds to interface.h. The generated language.c defines it. */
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

/* The tokens that text can spell, as a tree of bytes in depth-first order. */
struct ng_trie_node {
  uint32_t size_and_byte; /* the nodes of its subtree, itself too, << 8 | its byte */
  int32_t id;             /* -1 for none */
};

/* What a chat template does besides putting strings around each turn. */
enum ng_chat_habit {
  NG_CHAT_TRIMS = 1,         /* takes the white space from both ends of a message */
  NG_CHAT_ALWAYS_SYSTEM = 2, /* has a system turn, even an empty one */
  NG_CHAT_SYSTEM_IN_USER = 4, /* the system message opens the first user's turn, and is not trimmed */
  NG_CHAT_DROPS_THINKING = 8 /* of earlier answers */
};

struct ng_language {
  const struct ng_tokenizer *tokenizer; /* NULL if the weights came without one */
  const char *const *chat;              /* [NG_CHAT_STRINGS]; NULL without a template */
  unsigned habits;
  const int32_t *stops;                 /* the ids that end an answer, and then -1 */
  int32_t sink_end;                     /* the marker that ends the sink, or -1 */
  const struct ng_trie_node *trie;
  size_t trie_nodes;
  int generation;        /* of Needle; else 0 */
  uint64_t archive_hash; /* ng_hash of the .cact */
};

extern const struct ng_language ng_language;

#endif
