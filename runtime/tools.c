#include "tools.h"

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
    ng_buffer_append(&out,
                     &(char){(char)(strchr("-. ", *at) ? '_'
                                    : is_upper(*at)    ? *at | 0x20
                                                       : *at)},
                     1);
  }
  return ng_keep(arena, &out);
}

static void describe(struct ng_arena *arena, struct ng_tool *tool, const struct ng_json *json) {
  struct ng_buffer text = {0}, call = {0};
  ng_json_write(&text, json);
  ng_buffer_add(&call, "\"name\":");
  ng_json_quote(&call, tool->shown, strlen(tool->shown));
  ng_buffer_add(&call, ",\"arguments\"");
  tool->text = ng_keep(arena, &text);
  tool->call = ng_keep(arena, &call);
}

static const struct ng_json *find_parameters(const struct ng_json *tool) {
  static struct ng_json no_properties = {NG_JSON_OBJECT, .key = "properties", .key_size = 10};
  static const struct ng_json none = {NG_JSON_OBJECT, .size = 1, .first = &no_properties};
  static const char *const names[] = {"parameters", "input_schema", "inputSchema"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    const struct ng_json *found = ng_json_get(tool, names[i]);
    if (found && found->type != NG_JSON_NULL && (found->type != NG_JSON_OBJECT || found->size))
      return found;
  }
  return &none;
}

static void read_tool(struct ng_toolset *set, const struct ng_json *json, bool snake_case) {
  struct ng_arena *arena = &set->arena;
  struct ng_tool *tool = &set->tools[set->count];
  if (!ng_json_get(json, "name") && ng_json_get(json, "function")) /* OpenAI's wrapper */
    json = ng_json_get(json, "function");
  struct ng_json *name = (struct ng_json *)ng_keyword(arena, json, "name", NG_JSON_STRING);
  if (!name || !name->size || strlen(name->text) != name->size) {
    ng_refuse(arena, json, "a tool must be an object with a name");
    return;
  }
  struct ng_buffer copy = {0};
  ng_buffer_add(&copy, name->text);
  tool->name = ng_keep(arena, &copy);
  if (!(tool->shown = snake_case ? snake_name(arena, name->text) : tool->name))
    return;
  for (size_t i = 0; i < set->count; i++)
    if (strcmp(set->tools[i].shown, tool->shown) == 0)
      ng_refuse(arena, name, "two tools have the name %.60s", tool->shown);
  name->text = tool->shown;
  name->size = strlen(tool->shown);
  describe(arena, tool, json);
  tool->arguments = ng_compile_schema(arena, find_parameters(json), true);
  set->count++;
}

bool ng_read_tools(struct ng_toolset *set, const char *text, size_t size, bool snake_case) {
  struct ng_arena *arena = &set->arena;
  struct ng_json_document document = ng_read_schema_text(arena, text, size);
  const struct ng_json *list = document.root;
  if (list && (list->type != NG_JSON_ARRAY || list->size > MAX_TOOLS))
    ng_refuse(arena, list, "expected a list of tools, up to the limit of %d", MAX_TOOLS);
  if (list && (set->tools = ng_take(arena, list->size, sizeof *set->tools)))
    for (const struct ng_json *json = list->first; json && !*arena->error; json = json->next)
      read_tool(set, json, snake_case);
  ng_json_free(&document);
  return !*arena->error;
}

bool ng_read_extraction(struct ng_toolset *set, const char *text, size_t size) {
  struct ng_arena *arena = &set->arena;
  struct ng_json_document document = ng_read_schema_text(arena, text, size);
  if (document.root && (set->tools = ng_take(arena, 1, sizeof *set->tools))) {
    const struct ng_json *title = ng_json_get(document.root, "title");
    struct ng_buffer copy = {0};
    ng_buffer_add(&copy,
                  title && title->type == NG_JSON_STRING && *title->text ? title->text : "extract");
    const char *shown = set->tools->name = set->tools->shown = ng_keep(arena, &copy);
    struct ng_json parameters = *document.root,
                   name = {NG_JSON_STRING, 0, shown, copy.size, "name", 4, NULL, &parameters};
    parameters.key = "parameters";
    parameters.key_size = strlen(parameters.key);
    if (shown)
      describe(arena, set->tools, &(struct ng_json){NG_JSON_OBJECT, .first = &name});
    set->tools->arguments = ng_compile_schema(arena, document.root, false);
    set->count = 1;
  }
  ng_json_free(&document);
  return !*arena->error;
}
