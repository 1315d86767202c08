/* The scanner of unmarked.h. An answer cannot be streamed while it may be a call, so the scanner
 * rules that out at the first byte that no call could have. Whether a complete object is a valid
 * call is left to the grammar. */
#include "unmarked.h"

static const char opening_fence[] = "```json", closing_fence[] = "```";

/* White space may come before and after a fence, but not within it. */
static bool continues_fence(const char *fence, size_t *matched, char byte) {
  if (ng_is_blank(byte))
    return !*matched || !fence[*matched];
  if (!byte || fence[*matched] != byte)
    return false;
  ++*matched;
  return true;
}

static bool read_before(struct ng_unmarked *scan, char byte) {
  if (byte != '{' || (scan->opening && opening_fence[scan->opening]))
    return continues_fence(opening_fence, &scan->opening, byte);
  scan->stage = NG_IN_OBJECT;
  scan->start = scan->at;
  ng_json_advance(&scan->json, byte);
  return true;
}

static bool starts_key(const char *key, const char *text, size_t size) {
  return size <= strlen(key) && memcmp(key, text, size) == 0;
}

static bool read_within(struct ng_unmarked *scan, const char *text) {
  char byte = text[scan->at];
  bool quoted = scan->json.quoted, outermost = scan->json.depth == 1;
  ng_json_advance(&scan->json, byte);
  if (!scan->json.depth) {
    scan->stage = NG_AFTER_OBJECT;
    scan->end = scan->at + 1;
    return true;
  }
  if (outermost && !quoted && byte == (scan->in_value ? ',' : ':'))
    scan->in_value = !scan->in_value;
  else if (scan->in_value)
    return true;
  else if (!quoted && byte != '"')
    return ng_is_blank(byte);
  else if (!quoted)
    scan->key = scan->at;
  if (!quoted)
    return true;
  const char *key = text + scan->key;
  size_t size = scan->at + 1 - scan->key;
  return starts_key("\"name\"", key, size) || starts_key("\"arguments\"", key, size) ||
         starts_key("\"parameters\"", key, size);
}

static bool read_byte(struct ng_unmarked *scan, const char *text) {
  char byte = text[scan->at];
  if (scan->stage == NG_BEFORE_OBJECT)
    return read_before(scan, byte);
  if (scan->stage == NG_IN_OBJECT)
    return read_within(scan, text);
  return scan->opening ? continues_fence(closing_fence, &scan->closing, byte) : ng_is_blank(byte);
}

bool ng_follow_unmarked(struct ng_unmarked *scan, const struct ng_buffer *text) {
  const char *bytes = text->data;
  bool opens = false;
  for (; scan->stage != NG_NOT_A_CALL && scan->at < text->size; scan->at++) {
    opens |= scan->stage == NG_BEFORE_OBJECT && !scan->opening && !ng_is_blank(bytes[scan->at]);
    if (!read_byte(scan, bytes))
      scan->stage = NG_NOT_A_CALL;
  }
  return opens && scan->stage != NG_NOT_A_CALL;
}

/* Writes the call as the grammar has it, or nothing if it is not one of an offered tool. */
static void restate(struct ng_buffer *out, const struct ng_json *call,
                    const struct ng_offer *offer) {
  const struct ng_json *name = ng_json_get(call, "name");
  const struct ng_json *arguments = ng_json_get(call, "arguments");
  arguments = arguments ? arguments : ng_json_get(call, "parameters");
  for (size_t i = 0; name && arguments && call->size == 2 && i < ng_tool_count(&offer->offered);
       i++) {
    const struct ng_tool *tool = ng_tool_at(&offer->offered, i);
    if (ng_json_is(name, tool->shown))
      ng_json_print(out, "{%s:%j}", tool->call, arguments);
  }
}

bool ng_match_unmarked(const struct ng_unmarked *scan, const struct ng_offer *offer,
                       struct ng_decoder *decoder) {
  const struct ng_buffer *text = &decoder->text;
  if (scan->stage != NG_AFTER_OBJECT || (scan->opening && closing_fence[scan->closing]))
    return false;
  struct ng_json_document document =
      ng_json_parse((const char *)text->data + scan->start, scan->end - scan->start);
  struct ng_buffer call = {0};
  restate(&call, document.root, offer);
  bool valid = call.size && !call.failed && ng_prefill_grammar(decoder, call.data, call.size) &&
               ng_is_value_finished(decoder);
  ng_json_free(&document);
  free(call.data);
  return valid;
}
