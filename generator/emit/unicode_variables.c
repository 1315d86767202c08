/* Prints the Unicode tables that patterns need as C initialisers. needlegen derives the tables from
 * utf8proc, so a generated program needs no Unicode library. */
#include "emit.h"

#include "../../runtime/grammar/unicode.h"
#include "../support/base.h"

enum { BYTES_PER_LINE = 16, FOLDINGS_PER_LINE = 4 };

static const char *separator(size_t index, size_t per_line) {
  if (!index)
    return "";
  return index % per_line ? ", " : ",\n    ";
}

static const char *list_runs(struct ng_rle_table runs) {
  struct ng_buffer text = {0};
  for (size_t i = 0; i < runs.size; i++)
    append(&text, format("%s0x%02X", separator(i, BYTES_PER_LINE), runs.bytes[i]));
  return finish(&text);
}

struct scope unicode_variables(void) {
  const struct ng_unicode *unicode = ng_unicode_tables();
  struct ng_buffer foldings = {0};
  struct scope scope = {0};
  for (size_t i = 0; i < unicode->folding_count; i++) {
    struct ng_folding folding = unicode->foldings[i];
    append(&foldings, format("%s{0x%04X, %d, %d, %d}", separator(i, FOLDINGS_PER_LINE),
                             folding.first, folding.count, folding.stride, (int)folding.shift));
  }
  set_text(&scope, "CATEGORIES", list_runs(unicode->categories));
  set_text(&scope, "PICTOGRAPHS", list_runs(unicode->pictographs));
  set_text(&scope, "FOLDINGS", finish(&foldings));
  return scope;
}
