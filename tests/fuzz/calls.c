/* Fuzzes the reader and the writer of calls that are not JSON. The first two bytes select a syntax
 * and its style, and the rest is what a model wrote. As in constrained decoding, the part of its
 * translation that the grammar accepts is written back, and reading goes on from there. */
#include "../../generator/import/chat/learn.h"
#include "../../runtime/prompt/tools.h"
#include "fuzz.h"

static const char tools[] =
    "[{\"name\":\"f\",\"parameters\":{\"properties\":{\"a\":{},\"s\":{\"type\":\"string\"},"
    "\"n\":{\"type\":[\"integer\",\"null\"]},\"e\":{\"enum\":[\"on\",1]},"
    "\"l\":{\"type\":\"array\",\"items\":{\"type\":\"object\"}}}}}]";

static void read_all(struct ng_call_reader *reader, const char *text, size_t size, size_t piece) {
  reader->ended = false;
  for (size_t at = 0; at < size; at += piece)
    ng_read_call(reader, text + at, smaller(piece, size - at));
  reader->ended = true;
  ng_read_call(reader, "", 0);
  CHECK(!reader->json.failed && reader->now.read <= reader->source.size);
}

/* The translation must not depend on where one token ends and the next starts. */
static void check_pieces(struct ng_call_reader *reader, const char *text, size_t size) {
  struct ng_call_reader bytewise = {reader->format, reader->rule, .listed = reader->listed};
  read_all(reader, text, size, size);
  read_all(&bytewise, text, size, 1);
  CHECK(strcmp(ng_buffer_text(&reader->json, ""), ng_buffer_text(&bytewise.json, "")) == 0);
  ng_free_call_reader(&bytewise);
}

/* Cuts the reader's JSON to what the grammar accepts of the first call, but to at most `most`
 * bytes, and moves the reader to where the writer then stops. */
static void write_back(struct ng_call_reader *reader, size_t most) {
  const char *json = ng_buffer_text(&reader->json, "");
  struct ng_matcher matcher = {0};
  struct ng_tail text = {0};
  size_t size = reader->listed && *json == '[';
  ng_matcher_start(&matcher, reader->rule);
  matcher.lenient = true;
  while (size < smaller(most, reader->json.size) && ng_matcher_take(&matcher, json + size, 1))
    size++;
  reader->now = ng_write_syntax(&text, reader->format, json, size, NULL);
  reader->now.json = size;
  CHECK(!text.text.failed);
  ng_free_tail(&text);
  ng_matcher_free(&matcher);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  struct ng_chat_format chat = {0};
  if (size < 3 || size > 400 || !set_syntax(&chat, data[0] % 8, data[1]))
    return 0;
  const char *text = (const char *)data + 2;
  size -= 2;
  struct ng_toolset set = {0};
  CHECK(ng_read_tools(&set, tools, strlen(tools),
                      (struct ng_call_style){.arguments_key = "arguments"}));
  struct ng_literal name = {set.tools->call, .value = set.tools->arguments};
  struct ng_alternative call = {.type = NG_JSON_OBJECT, 1, 1, &name, 1, .possible = true};
  ng_sort_literals(&call);
  const struct ng_rule rule = {&call, .possible = true};
  struct ng_call_reader reader = {&chat, &rule, .listed = !*chat.tool_strings[NG_TOOL_NAME_BEFORE]};
  check_pieces(&reader, text, size);
  write_back(&reader, 1 + data[0] / 8 * 3U + size % 3);
  reader.eager = data[1] & 0x80;
  read_all(&reader, text + size / 2, size - size / 2, 3);
  ng_free_call_reader(&reader);
  ng_arena_free(&set.arena);
  return 0;
}
