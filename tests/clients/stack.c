/* Measures the stack that constrained decoding needs, on a Cortex-M board. It compiles a recursive
 * schema, and then repairs and fits an answer that nests as deeply as the matcher allows. It prints
 * the size of the fitted text and the bytes of stack that were used for it. */
#include <stdio.h>

#include "runtime/grammar/dialect.h"
#include "runtime/grammar/fit.h"
#include "runtime/grammar/unicode.h"

enum { PAINTED_BYTES = 64 << 10, MARGIN = 64, PAINT = 0xA5 };

/* The sets make the matcher search for dead ends, which is its own deepest recursion. */
static const char schema[] =
    "{\"properties\":{\"a\":{\"$ref\":\"#\"},\"b\":{\"uniqueItems\":true,\"items\":{\"type\":"
    "\"string\",\"minLength\":70}}}}";

/* The schema names no Unicode property. */
const struct ng_unicode *ng_unicode_tables(void) {
  return NULL;
}

static __attribute__((noinline)) size_t fit_deep_answer(const struct ng_rule *rule) {
  static struct ng_buffer text;
  static struct ng_fit fit;
  for (int depth = 2; depth < NG_MAX_NESTING; depth++)
    ng_buffer_add(&text, "{a:");
  ng_json_print(&text, "{b:['%s','a']",
                "0123456789012345678901234567890123456789012345678901234567890123456789");
  ng_fit_start(&fit, rule);
  struct ng_repair source = {text.data, .size = text.size, .ended = true};
  ng_fill_hole(&fit, (struct ng_hole){NG_FREE_HOLE, NG_ROOT_NODE, 0},
               ng_repair(&fit.tree, &source));
  ng_fit(&fit);
  return fit.matcher.now.text;
}

int main(void) {
  static struct ng_arena arena;
  struct ng_json_document document = ng_read_schema(&arena, schema, strlen(schema));
  const struct ng_rule *rule = ng_compile_schema(&arena, document.root, false);
  volatile uint8_t *top = __builtin_frame_address(0), *at = top - PAINTED_BYTES;
  for (volatile uint8_t *byte = at; byte < top - MARGIN; byte++)
    *byte = PAINT;
  size_t size = rule ? fit_deep_answer(rule) : 0;
  while (*at == PAINT)
    at++;
  printf("%u %u\n", (unsigned)size, (unsigned)(top - at));
  return 0;
}
