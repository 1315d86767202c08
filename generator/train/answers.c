/* Checks answers with the code that constrains the program's own. A model that learnt an answer
 * which the grammar refuses would be overruled whenever it gave that answer. */
#include "dataset.h"

#include "../../runtime/grammar/fit.h"

#include <stdlib.h>
#include <string.h>

/* Returns how many bytes of the text the rule accepts, or SIZE_MAX if it is a whole valid value. */
static size_t match(const struct ng_rule *rule, const struct ng_buffer *text) {
  struct ng_matcher matcher = {0};
  size_t at = 0;
  ng_matcher_start(&matcher, rule);
  matcher.lenient = true;
  for (; at < text->size && ng_matcher_step(&matcher, ((const char *)text->data)[at]); at++)
    ng_matcher_commit(&matcher);
  bool whole = at == text->size && ng_matcher_is_whole(&matcher);
  ng_matcher_free(&matcher);
  return whole ? SIZE_MAX : at;
}

/* A number is known to be wrong only at the byte after it. Returns whether that is why the rule
 * refuses the byte at this offset, in which case it refuses every other end of a number too. */
static bool follows_bad_number(const struct ng_rule *rule, const struct ng_buffer *text,
                               size_t at) {
  char *bytes = text->data, refused = bytes[at];
  bool is_bad = at && strchr("0123456789", bytes[at - 1]) && refused && strchr(",]}", refused);
  for (const char *end = ",]}"; is_bad && *end; end++) {
    bytes[at] = *end;
    is_bad = match(rule, text) == at;
  }
  bytes[at] = refused;
  return is_bad;
}

/* Replaces the text by what the fitter makes of it, and returns true, if that only unquotes numbers
 * and booleans, or puts keys in another order. */
static bool refit(const struct ng_rule *rule, const struct ng_json *value, struct ng_buffer *text) {
  struct ng_fit fit = {0};
  ng_fit_start(&fit, rule);
  struct ng_repair source = {text->data, 0, text->size, text->size, .ended = true};
  ng_fill_hole(&fit, (struct ng_hole){NG_FREE_HOLE, NG_ROOT_NODE, 0},
               ng_repair(&fit.tree, &source));
  ng_fit(&fit);
  struct ng_json_document fitted =
      ng_json_parse(ng_matcher_text(&fit.matcher), fit.matcher.now.text);
  bool same = fit.hole.kind == NG_NO_HOLE && is_same_value(value, fitted.root);
  if (same) {
    ng_buffer_clear(text);
    ng_json_write(text, fitted.root);
  }
  ng_json_free(&fitted);
  ng_fit_free(&fit);
  return same;
}

/* Describes the fault at an offset of a value's compact JSON. `path` leads to the value. Sets
 * `*incomplete` if the fault is that an object ends too early. */
static const char *describe(const struct ng_json *value, size_t at, struct ng_buffer *path,
                            bool *incomplete) {
  struct ng_buffer written = {0};
  size_t index = 0;
  for (const struct ng_json *child = value->first; child; child = child->next, index++) {
    ng_buffer_clear(&written);
    ng_json_write(&written, child);
    if (at == value->offset || at >= child->offset + written.size)
      continue;
    ng_json_add_step(path, child, index);
    if (at < child->offset)
      return format("the schema does not allow %s here", finish(path));
    return describe(child, at, path, incomplete);
  }
  ng_buffer_clear(&written);
  ng_json_write(&written, value);
  const char *name = path->size ? finish(path) : "the value";
  *incomplete = value->type == NG_JSON_OBJECT && at > value->offset;
  if (*incomplete)
    return format("%s, %.100s, lacks something that the schema requires", name, finish(&written));
  return format("the schema does not allow %s to be %.100s", name, finish(&written));
}

/* Returns a key that the rule requires and the value lacks, or NULL. */
static const char *find_missing(const struct ng_rule *rule, const struct ng_json *value) {
  const struct ng_alternative *object = rule->first;
  if (!object || object->next || object->type != NG_JSON_OBJECT || value->type != NG_JSON_OBJECT)
    return NULL;
  const char *missing = NULL;
  for (size_t i = 0; !missing && i < object->count; i++) {
    const char *quoted = object->literals[i].text;
    struct ng_json_document key = ng_json_parse(quoted, strlen(quoted));
    if (key.root && ng_has_key(&object->required, i) && !ng_json_get(value, key.root->text))
      missing = quoted;
    ng_json_free(&key);
  }
  return missing;
}

static const char *conform(const struct ng_rule *rule, const struct ng_json *value,
                           const char *name, struct ng_buffer *out) {
  struct ng_buffer text = {0}, invalid = {0}, path = {0};
  ng_json_write(&text, value);
  size_t at = match(rule, &text);
  if (at != SIZE_MAX && refit(rule, value, &text))
    at = SIZE_MAX;
  if (at != SIZE_MAX && follows_bad_number(rule, &text, at))
    at--;
  struct ng_json_document compact = parse_own(&text);
  if (at == SIZE_MAX)
    ng_find_invalid(rule, compact.root, &invalid);
  if (invalid.size)
    at = *(const size_t *)invalid.data;
  append(&path, name);
  bool incomplete = false;
  const char *fault = at == SIZE_MAX ? NULL : describe(compact.root, at, &path, &incomplete);
  const char *missing = incomplete ? find_missing(rule, compact.root) : NULL;
  if (missing)
    fault = format("%s lacks %s, which the schema requires", name, missing);
  append(out, text.data);
  ng_json_free(&compact);
  NG_FREE(text.data, invalid.data, path.data);
  return fault;
}

const char *conform_value(const struct ng_rule *rule, const struct ng_json *value,
                          struct ng_buffer *out) {
  return conform(rule, value, "answer", out);
}

const struct ng_tool *tool_of(const struct ng_toolset *tools, const struct ng_json *call) {
  for (size_t i = 0; i < tools->count; i++)
    if (ng_json_is(ng_json_get(call, "name"), tools->tools[i].name))
      return &tools->tools[i];
  return NULL;
}

const char *conform_calls(const struct ng_toolset *tools, const struct ng_json *calls,
                          struct ng_buffer *out) {
  append(out, "[");
  for (const struct ng_json *call = calls->first; call; call = call->next) {
    const struct ng_tool *tool = tool_of(tools, call);
    if (!tool)
      return format("there is no tool named '%.60s'", ng_json_get(call, "name")->text);
    ng_json_print(out, "{\"name\":%q,\"arguments\":", tool->name);
    const char *fault = conform(tool->arguments, ng_json_get(call, "arguments"), tool->name, out);
    if (fault)
      return fault;
    append(out, call->next ? "}," : "}");
  }
  append(out, "]");
  return NULL;
}
