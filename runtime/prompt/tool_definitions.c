/* Finds and standardises tool definitions. The code never decides which API a file is for. It
 * recognises each wrapper and each key by name, so a file may mix them. */
#include "tools.h"

#include "../grammar/dialect.h"
#include "../support/names.h"

/* The names that the APIs give to the schema of a tool's arguments. */
#define ARGUMENT_KEYS                                                                              \
  "parameters input_schema inputSchema parametersJsonSchema parameters_json_schema arguments "     \
  "schema parameter_definitions"

/* Keys that are dropped, because they configure an API and tell the model nothing about the
 * call. */
#define API_KEYS                                                                                   \
  "type strict cache_control defer_loading allowed_callers input_examples eager_input_streaming "  \
  "title annotations icons execution _meta outputSchema output_schema response "                   \
  "responseJsonSchema response_json_schema behavior"

/* A key within this edit distance of a known one is taken for a misspelling. */
enum { NEAR = 2 };

/* Returns the member that holds a wrapper's tools, or NULL if this is not a wrapper. The
 * wrappers are MCP's list or its whole reply, a request to an API, Gemini's declarations, a line
 * of the BFCL benchmark, and the object that OpenAI or Bedrock puts around one tool. */
static struct ng_json *contents_of(struct ng_json *wrapper) {
  if (ng_json_get(wrapper, "name"))
    return NULL;
  for (struct ng_json *member = wrapper->first; member && member->key; member = member->next)
    if (member->type >= NG_JSON_ARRAY &&
        ng_is_listed(member->key, "tools result functions function functionDeclarations "
                                  "function_declarations toolSpec"))
      return member;
  return NULL;
}

static void collect(struct ng_json *json, struct ng_buffer *tools) {
  struct ng_json *contents = contents_of(json);
  if (contents)
    collect(contents, tools);
  else if (json->type != NG_JSON_ARRAY)
    ng_buffer_append(tools, (void *)&json, sizeof(struct ng_json *));
  else
    for (struct ng_json *item = json->first; item; item = item->next)
      collect(item, tools);
}

void ng_find_tools(struct ng_arena *arena, struct ng_json *file, struct ng_buffer *tools) {
  if (file->type != NG_JSON_ARRAY && !contents_of(file))
    ng_schema_error(arena, file, "expected a list of tools");
  collect(file, tools);
  if (tools->failed)
    ng_schema_error(arena, NULL, "out of memory");
}

static bool is_empty(const struct ng_json *value) {
  return value->type == NG_JSON_NULL || (value->type >= NG_JSON_ARRAY && !value->size);
}

/* Whether an unknown member was probably meant to hold the arguments; ignoring it would silently
 * make a tool without any. A near misspelling always counts. If the tool has no other schema
 * (`alone`), so does a suggestive name, or a value that looks like a schema. */
static bool may_hold_arguments(const struct ng_json *member, bool alone) {
  char key[NG_MAX_NAME_BYTES + 1];
  ng_lower_name(member->key, key);
  if (is_empty(member) || ng_is_listed(key, "name description triggers returns output outputs"))
    return false;
  if (ng_edit_distance(key, "parameters") <= NEAR || ng_edit_distance(key, "arguments") <= NEAR ||
      ng_edit_distance(key, "input_schema") <= NEAR)
    return true;
  if (!alone || member->type < NG_JSON_ARRAY)
    return false;
  return strstr(key, "param") || strstr(key, "arg") || strstr(key, "input") ||
         strstr(key, "schema") || ng_is_listed(key, "properties fields") ||
         ng_json_get(member, "properties") || ng_json_get(member->first, "type");
}

static void refuse_key(struct ng_arena *arena, const struct ng_json *member) {
  static const char *const known[] = {"parameters", "arguments", "input_schema", "inputSchema"};
  const char *nearest = known[0];
  for (size_t i = 1; i < sizeof known / sizeof *known; i++)
    if (ng_edit_distance(member->key, known[i]) < ng_edit_distance(member->key, nearest))
      nearest = known[i];
  ng_schema_error(arena, member, "unknown key '%.40s'; the nearest is '%s'", member->key, nearest);
}

/* Returns the member with the schema of the arguments, or NULL. Removes API_KEYS and any other
 * member that has one of ARGUMENT_KEYS. */
static struct ng_json *find_arguments(struct ng_arena *arena, struct ng_json *tool) {
  struct ng_json *found = NULL;
  for (struct ng_json *member = tool->first; member; member = member->next) {
    if (!ng_is_listed(member->key, ARGUMENT_KEYS))
      continue;
    if (found && !is_empty(found) && !is_empty(member))
      ng_schema_error(arena, member, "both %s and %s hold its arguments", found->key, member->key);
    found = !found || is_empty(found) ? member : found;
  }
  for (struct ng_json **link = &tool->first; *link;) {
    const char *key = (*link)->key;
    if (*link != found && (ng_is_listed(key, API_KEYS) || ng_is_listed(key, ARGUMENT_KEYS))) {
      *link = (*link)->next;
      continue;
    }
    if (*link != found && may_hold_arguments(*link, !found || is_empty(found)))
      refuse_key(arena, *link);
    link = &(*link)->next;
  }
  return found;
}

static struct ng_json string_at(const struct ng_json *origin, const char *text) {
  return (struct ng_json){NG_JSON_STRING, origin->offset, text, .size = strlen(text)};
}

/* Whether a member of `parameters` describes an argument, as in {"city": {"type": "string"}},
 * instead of being a keyword of JSON Schema. */
static bool is_field(const struct ng_json *member) {
  if (member->type == NG_JSON_STRING)
    return ng_standard_type(member) && !ng_is_listed(member->key, "type title description");
  if (member->type != NG_JSON_OBJECT)
    return false;
  switch (ng_contents_of(member)) {
  case NG_HOLDS_MAP:
    return ng_standard_type(ng_json_get(member, "type"));
  case NG_HOLDS_SCHEMA:
    return strcmp(member->key, "items") == 0;
  case NG_HOLDS_DATA:
    return false;
  default:
    return strncmp(member->key, "x-", 2) != 0;
  }
}

/* {"city": {"type": "string", "required": true}, "days": "integer"} becomes an object's schema. */
static void wrap_fields(struct ng_arena *arena, struct ng_json *parameters) {
  struct ng_json fields = *parameters;
  for (struct ng_json *field = fields.first; field; field = field->next) {
    if (field->type == NG_JSON_STRING) {
      struct ng_json type = *field;
      field->type = NG_JSON_OBJECT;
      field->text = NULL;
      field->size = 0;
      ng_append_json(arena, field, type, "type");
    }
  }
  parameters->first = NULL;
  parameters->size = 0;
  ng_append_json(arena, parameters, string_at(parameters, "object"), "type");
  ng_append_json(arena, parameters, fields, "properties");
}

static void standardise_parameters(struct ng_arena *arena, struct ng_json *parameters) {
  const struct ng_json *json = ng_json_get(parameters, "json"), *field = parameters->first;
  if (parameters->size == 1 && ng_json_get(json, "properties")) { /* Bedrock's */
    parameters->size = json->size;
    field = parameters->first = json->first;
  }
  while (field && field->key && !is_field(field))
    field = field->next;
  const struct ng_json *properties = ng_json_get(parameters, "properties");
  if (field && field->key && (!properties || is_field(properties)) &&
      !ng_json_get(parameters, "$ref")) {
    const char *type = ng_standard_type(ng_json_get(parameters, "type"));
    if (type && strcmp(type, "object") == 0)
      ng_schema_error(arena, field, "unknown key '%.40s'; arguments go under 'properties'",
                      field->key);
    wrap_fields(arena, parameters);
  }
  ng_standardise(arena, parameters);
}

static void move_to_front(struct ng_json *object, const char *key) {
  struct ng_json *member = (struct ng_json *)ng_json_get(object, key);
  if (!member)
    return;
  ng_json_remove(object, key);
  member->next = object->first;
  object->first = member;
  object->size++;
}

void ng_standardise_tool(struct ng_arena *arena, struct ng_json *tool) {
  struct ng_json *parameters = find_arguments(arena, tool);
  if (!parameters)
    return;
  standardise_parameters(arena, parameters);
  if (strcmp(parameters->key, "parameters") == 0)
    return;
  /* Such a file comes from a program, which may have sorted its keys. */
  ng_json_rename(parameters, "parameters");
  move_to_front(tool, "parameters");
  move_to_front(tool, "description");
  move_to_front(tool, "name");
}
