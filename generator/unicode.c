/* The character classes that cut text into words, as runs of code points. */
#include "import.h"

#include <utf8proc.h>

static enum ng_class class_of(int32_t code) {
  const char *category = utf8proc_category_string(code);
  if (category[0] == 'Z' || (code >= '\t' && code <= '\r') || code == 0x85)
    return NG_CLASS_SPACE;
  return category[0] == 'L'   ? NG_CLASS_LETTER
         : category[0] == 'N' ? NG_CLASS_NUMBER
                              : NG_CLASS_OTHER;
}

void classify_characters(struct ng_tokenizer *tokenizer) {
  uint32_t *runs = NULL;
  size_t count = 0;
  for (int32_t code = 0; code <= 0x10FFFF; code++) {
    enum ng_class kind = class_of(code);
    if (!count || (runs[count - 1] & 3) != kind)
      PUSH(runs, count) = (uint32_t)code << 2 | kind;
  }
  tokenizer->classes = runs;
  tokenizer->class_count = count;
}
