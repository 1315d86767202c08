/* Decides which candidates are special tokens. It searches the learnt chat format and not the
 * template's source, because a template may assemble a token from parts, as in '<|' + role +
 * '|>', and may mention tokens that it never writes. */
#include "gguf.h"

#include "../chat/learn.h"

#include <string.h>

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define SMALL_LETTERS "abcdefghijklmnopqrstuvwxyz"

/* Vocabularies also have pieces of code, such as <> and [i], which must stay ordinary tokens. */
bool looks_special(const char *text) {
  if (*text == '<' && ends_with(text, ">"))
    return strpbrk(text, CAPITALS SMALL_LETTERS);
  return *text == '[' && ends_with(text, "]") && strpbrk(text, CAPITALS) &&
         !strpbrk(text, SMALL_LETTERS);
}

bool add_chat_special_tokens(struct node tokenizer, const struct ng_chat_format *chat) {
  struct node added = member(tokenizer, "added_tokens");
  size_t before = added.value->size;
  EACH_NODE(token, member(tokenizer, POSSIBLE_SPECIAL_TOKENS), NG_JSON_ARRAY)
    if (format_writes(chat, json_text(member(token, "content"))))
      put(added, NULL, token);
  return added.value->size > before;
}
