/* A schema with its patterns; and after a NUL, bytes to offer to its grammar. */
#include "../../runtime/grammar/matcher.h"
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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  const char *text = (const char *)data;
  size_t length = strnlen(text, size);
  struct ng_toolset set = {.arena.work = 198000000}; /* near the limit, to be quick */
  struct ng_matcher matcher = {0};
  bool read = length && *text == '['
                  ? ng_read_tools(&set, text, length, (struct ng_call_style){true, NULL})
                  : ng_read_extraction(&set, text, length);
  ng_matcher_start(&matcher, read && set.count ? set.tools->arguments : NULL, true);
  for (size_t at = length + 1; matcher.root && at < size && at < length + 200; at++)
    if (ng_matcher_take(&matcher, text + at, 1) && ng_matcher_is_whole(&matcher))
      check_whole(&matcher);
  ng_matcher_free(&matcher);
  ng_arena_free(&set.arena);
  return 0;
}
