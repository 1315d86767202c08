/* Builds a toolset. Each tool is standardised (tool_definitions.c), named, written as compact
 * JSON for the prompt, and given a grammar by the schema compiler. */
#include "tools.h"

#include "../grammar/dialect.h"
#include "../support/hash.h"

enum { MAX_TOOLS = 4096 };

static bool is_lower(char c) {
  return c >= 'a' && c <= 'z';
}

static bool is_upper(char c) {
  return c >= 'A' && c <= 'Z';
}

/* getHTTPStatus and get-http.status both become get_http_status. */
static const char *snake_name(struct ng_arena *arena, const char *name) {
  struct ng_buffer out = {0};
  for (const char *at = name; *at; at++) {
    if (at > name && is_upper(*at) && !strchr("_-. ", at[-1]) &&
        (!is_upper(at[-1]) || is_lower(at[1])))
      ng_buffer_add(&out, "_");
    char lower = (char)(is_upper(*at) ? *at - 'A' + 'a' : *at);
    ng_buffer_append(&out, strchr("-. ", *at) ? "_" : &lower, 1);
  }
  return ng_arena_keep(arena, &out);
}

static const char *keep_text(struct ng_arena *arena, const char *text, size_t size) {
  char *copy = ng_arena_alloc(arena, size + 1, 1);
  return copy ? memcpy(copy, text, size) : NULL;
}

static void describe(struct ng_arena *arena, struct ng_tool *tool, const struct ng_json *json,
                     const char *key) {
  struct ng_buffer text = {0}, call = {0};
  ng_json_write(&text, json);
  ng_json_print(&call, "\"name\":%q,%q", tool->shown, key ? key : "arguments");
  tool->text = ng_arena_keep(arena, &text);
  tool->call = ng_arena_keep(arena, &call);
}

/* Returns the schema of the tool's arguments. A tool without one takes an object with no
 * members. */
static const struct ng_json *find_parameters(const struct ng_json *tool) {
  static struct ng_json no_properties = {NG_JSON_OBJECT, .key = "properties", .key_size = 10};
  static const struct ng_json none = {NG_JSON_OBJECT, .size = 1, .first = &no_properties};
  const struct ng_json *found = ng_json_get(tool, "parameters");
  if (!found || found->type == NG_JSON_NULL || (found->type >= NG_JSON_ARRAY && !found->size))
    return &none;
  return found;
}

/* Puts the tool's name before the arena's error message. */
static void name_in_error(struct ng_arena *arena, const char *name) {
  char cause[sizeof arena->error];
  memcpy(cause, arena->error, sizeof cause);
  *arena->error = 0;
  ng_schema_error(arena, NULL, "tool %.40s: %s", name, cause);
}

/* No syntax has an escape for the text that ends a name. */
static void check_spelling(struct ng_arena *arena, const struct ng_json *name,
                           const struct ng_chat_format *chat) {
  struct ng_passage end = ng_trim(ng_plain(chat->tool_strings[NG_TOOL_NAME_AFTER]));
  for (const char *at = name->text; *at; at++)
    if (strncmp(at, end.text, end.size) == 0)
      ng_schema_error(arena, name,
                      "this model cannot call %.60s, since '%.*s' ends a name in its calls",
                      name->text, (int)end.size, end.text);
}

static void read_tool(struct ng_toolset *set, struct ng_json *json, struct ng_call_style style) {
  struct ng_arena *arena = &set->arena;
  struct ng_tool *tool = &set->tools[set->count];
  struct ng_json *name = (struct ng_json *)ng_json_get(json, "name");
  if (!name || name->type != NG_JSON_STRING || !name->size || strlen(name->text) != name->size) {
    ng_schema_error(arena, json, "tool %d of the list must be an object with a name",
                    (int)set->count + 1);
    return;
  }
  tool->name = keep_text(arena, name->text, name->size);
  if (!(tool->shown = style.snake_case ? snake_name(arena, name->text) : tool->name))
    return;
  for (size_t i = 0; i < set->count; i++)
    if (strcmp(set->tools[i].shown, tool->shown) == 0)
      ng_schema_error(arena, name, "two tools have the name %.60s", tool->shown);
  name->text = tool->shown;
  name->size = strlen(tool->shown);
  if (style.chat && NG_HAS_SYNTAX(style.chat))
    check_spelling(arena, name, style.chat);
  if (*arena->error)
    return;
  ng_standardise_tool(arena, json);
  describe(arena, tool, json, style.arguments_key);
  tool->arguments = ng_compile_schema(arena, find_parameters(json), true);
  if (*arena->error)
    name_in_error(arena, tool->name);
  set->count++;
}

bool ng_read_tools(struct ng_toolset *set, const char *text, size_t size,
                   struct ng_call_style style) {
  struct ng_arena *arena = &set->arena;
  struct ng_json_document document = ng_read_schema_text(arena, text, size);
  struct ng_buffer list = {0};
  if (document.root)
    ng_find_tools(arena, document.root, &list);
  size_t count = list.size / sizeof(struct ng_json *);
  if (count > MAX_TOOLS)
    ng_schema_error(arena, document.root, "there are more than the limit of %d tools", MAX_TOOLS);
  set->tools = ng_arena_alloc(arena, count, sizeof *set->tools);
  for (size_t i = 0; i < count && !*arena->error; i++)
    read_tool(set, ((struct ng_json **)list.data)[i], style);
  free(list.data);
  ng_json_free(&document);
  set->source = keep_text(arena, text, size);
  return !*arena->error;
}

/* An alternative's keys are sorted, so their order in the schema does not matter. */
uint64_t ng_tool_signature(const struct ng_tool *tool) {
  uint64_t hash = ng_hash(0, tool->name, strlen(tool->name));
  for (const struct ng_alternative *object = tool->arguments->first; object; object = object->next)
    for (size_t i = 0; i < object->count; i++)
      hash = ng_hash(hash, object->literals[i].text, strlen(object->literals[i].text));
  return hash;
}

const struct ng_tool *ng_find_unlearnt(const struct ng_toolset *set, const uint64_t *signatures,
                                       size_t count) {
  for (size_t i = 0; count && i < set->count; i++) {
    uint64_t signature = ng_tool_signature(&set->tools[i]);
    size_t at = 0;
    while (at < count && signatures[at] != signature)
      at++;
    if (at == count)
      return &set->tools[i];
  }
  return NULL;
}

bool ng_read_extraction(struct ng_toolset *set, const char *text, size_t size) {
  struct ng_arena *arena = &set->arena;
  struct ng_json_document document = ng_read_schema(arena, text, size);
  if (document.root && (set->tools = ng_arena_alloc(arena, 1, sizeof *set->tools))) {
    const struct ng_json *title = ng_json_get(document.root, "title");
    bool titled = title && title->type == NG_JSON_STRING && *title->text;
    const char *shown = titled ? title->text : "extract";
    set->tools->name = set->tools->shown = keep_text(arena, shown, strlen(shown));
    struct ng_json parameters = *document.root,
                   name = {NG_JSON_STRING, 0, shown, strlen(shown), "name", 4, NULL, &parameters};
    ng_json_rename(&parameters, "parameters");
    if (set->tools->shown)
      describe(arena, set->tools, &(struct ng_json){NG_JSON_OBJECT, .first = &name}, NULL);
    set->tools->arguments = ng_compile_schema(arena, document.root, false);
    set->count = 1;
  }
  ng_json_free(&document);
  set->source = keep_text(arena, text, size);
  return !*arena->error;
}
