/* Fuzzes constrained decoding. The input starts with a JSON schema or a list of tools, which is
 * compiled to a grammar. The bytes after a NUL are offered to that grammar's matcher one by one,
 * and are also repaired to fit the schema as a model's answer would be. */
#include "../../runtime/grammar/fit.h"
#include "../../runtime/grammar/stream.h"
#include "../../runtime/prompt/tools.h"
#include "fuzz.h"

static void check_whole(const struct ng_matcher *matcher) {
  struct ng_json_document value = ng_json_parse(matcher->text.data, matcher->now.text);
  struct ng_buffer invalid = {0};
  CHECK(value.root);
  ng_find_invalid(matcher->root, value.root, &invalid);
  free(invalid.data);
  ng_json_free(&value);
}

/* Whatever the answer, the fitted text is one that the stream takes, and without a hole it is
 * whole.
 */
static void fit_answer(const struct ng_rule *rule, const char *text, size_t size) {
  struct ng_fit fit = {.can_rewind = size % 3};
  struct ng_stream stream = {0};
  ng_fit_start(&fit, rule);
  struct ng_repair source = {text,     0,       size,         0, size % 2, NG_NO_VALUE,
                             size % 5, "a\\tb", size % 7 == 0};
  ng_fill_hole(&fit, (struct ng_hole){NG_FREE_HOLE, NG_ROOT_NODE, 0},
               ng_repair(&fit.tree, &source));
  ng_fit(&fit);
  if (fit.hole.kind == NG_NO_HOLE) {
    CHECK(ng_matcher_is_whole(&fit.matcher));
    check_whole(&fit.matcher);
  }
  ng_stream_start(&stream, rule, true);
  stream.matcher.lenient = true;
  size_t fitted = fit.matcher.now.text;
  CHECK(ng_stream_step(&stream, ng_matcher_text(&fit.matcher), fitted) == fitted);
  ng_stream_start(&stream, rule, true);
  ng_stream_step(&stream, text, size);
  size_t settled = stream.now.settled.compact;
  ng_stream_rewind(&stream, settled);
  CHECK(stream.now.at.compact == settled && stream.now.at.raw == stream.now.settled.raw);
  ng_stream_free(&stream);
  ng_fit_free(&fit);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  const char *text = (const char *)data;
  size_t length = strnlen(text, size);
  struct ng_toolset set = {.arena.work = 198000000}; /* near the limit, to be quick */
  struct ng_matcher matcher = {0};
  bool read = length && *text == '['
                  ? ng_read_tools(&set, text, length, (struct ng_call_style){.snake_case = true})
                  : ng_read_extraction(&set, text, length);
  ng_matcher_start(&matcher, read && set.count ? set.tools->arguments : NULL);
  for (size_t at = length + 1; matcher.root && at < size && at < length + 200; at++)
    if (ng_matcher_take(&matcher, text + at, 1) && ng_matcher_is_whole(&matcher))
      check_whole(&matcher);
  if (matcher.root && length < size)
    fit_answer(matcher.root, text + length + 1, smaller(size - length - 1, 400));
  ng_matcher_free(&matcher);
  ng_arena_free(&set.arena);
  return 0;
}
