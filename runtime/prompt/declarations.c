/* Prints a tool's definition as the templates of Gemma 4 and FunctionGemma do:
 *
 *     declaration:NAME{description:...,parameters:{properties:{...},required:[...],type:...}}
 *
 * Strings are in the quotes of the model's syntax for calls, keys are sorted, and types are in
 * capitals. Of a property's keywords the model is shown only those that its template shows, but the
 * grammar enforces them all. */
#include "../support/names.h"
#include "call_syntax.h"
#include "tools.h"

struct printer {
  struct ng_tail *out;
  const struct ng_chat_format *format;
  unsigned style; /* ng_declaration_style bits */
};

static void add_passage(const struct printer *printer, struct ng_passage passage) {
  if (passage.size)
    ng_extend_tail(printer->out, &passage, 1);
}

static void add(const struct printer *printer, const char *text) {
  add_passage(printer, ng_plain(text));
}

static void add_quoted(const struct printer *printer, const char *text) {
  add_passage(printer, ng_with_specials(printer->format->tool_strings[NG_TOOL_QUOTE_BEFORE]));
  add(printer, text);
  add_passage(printer, ng_with_specials(printer->format->tool_strings[NG_TOOL_QUOTE_AFTER]));
}

/* Writes a key and its colon, after a comma unless it is the first of its object. */
static void add_key(const struct printer *printer, const char *key) {
  const struct ng_buffer *text = &printer->out->text;
  add(printer, text->size && ((const char *)text->data)[text->size - 1] == '{' ? "" : ",");
  add(printer, key);
  add(printer, ":");
}

/* Whether Jinja takes the value for true. */
static bool is_true(const struct ng_json *value) {
  return value && value->type != NG_JSON_NULL && !ng_json_is_false(value) && value->size;
}

static bool is_object(const struct ng_json *value) {
  return value && value->type == NG_JSON_OBJECT;
}

/* Writes what Jinja prints for a value, which may be absent, in quotes. */
static void add_printed(const struct printer *printer, const struct ng_json *value, bool capitals) {
  struct ng_buffer text = {0};
  if (value && value->type == NG_JSON_STRING)
    ng_buffer_add(&text, value->text);
  else if (value)
    ng_write_python(&text, value);
  for (char *at = text.data; capitals && at && *at; at++)
    *at = (char)(ng_is_letter(*at) ? *at & ~' ' : *at);
  add_quoted(printer, ng_buffer_text(&text, ""));
  printer->out->text.failed |= text.failed;
  free(text.data);
}

static void add_value(const struct printer *printer, const struct ng_json *value, bool capitals) {
  if (value->type == NG_JSON_STRING) {
    add_printed(printer, value, capitals);
  } else if (value->type < NG_JSON_STRING) {
    bool none = value->type == NG_JSON_NULL &&
                printer->format->modes[NG_MODE_SYNTAX] & NG_STYLE_PYTHON_NULL;
    add(printer, none ? "None" : value->text);
  } else {
    add(printer, is_object(value) ? "{" : "[");
    NG_EACH_JSON(child, value) {
      if (child->key)
        add_quoted(printer, child->key);
      add(printer, child->key ? ":" : "");
      add_value(printer, child, capitals);
      add(printer, child->next ? "," : "");
    }
    add(printer, is_object(value) ? "}" : "]");
  }
}

static void add_if_true(const struct printer *printer, const struct ng_json *schema,
                        const char *key) {
  if (!is_true(ng_json_get(schema, key)))
    return;
  add_key(printer, key);
  add_value(printer, ng_json_get(schema, key), false);
}

static void add_properties(const struct printer *printer, const struct ng_json *properties,
                           bool hides);

/* The schema of an array's items keeps all of its keywords. */
static void add_items(const struct printer *printer, const struct ng_json *items) {
  add_key(printer, "items");
  add(printer, "{");
  NG_EACH_JSON(keyword, items) {
    if (strcmp(keyword->key, "properties") == 0) {
      add_properties(printer, keyword, false);
    } else if (keyword->type != NG_JSON_NULL) {
      add_key(printer, keyword->key);
      add_value(printer, keyword, strcmp(keyword->key, "type") == 0);
    }
  }
  add(printer, "}");
}

static void add_property(const struct printer *printer, const struct ng_json *schema) {
  const struct ng_json *type = ng_json_get(schema, "type"), *items = ng_json_get(schema, "items"),
                       *description = ng_json_get(schema, "description"),
                       *properties = ng_json_get(schema, "properties");
  add(printer, "{");
  if (is_true(description) || printer->style & NG_DECLARES_EMPTY_DESCRIPTIONS) {
    add_key(printer, "description");
    add_printed(printer, description, false);
  }
  if (ng_json_is_in_any_case(type, "string"))
    add_if_true(printer, schema, "enum");
  if (ng_json_is_in_any_case(type, "array") && is_object(items) && items->size)
    add_items(printer, items);
  if (printer->style & NG_DECLARES_NULLABLE)
    add_if_true(printer, schema, "nullable");
  if (ng_json_is_in_any_case(type, "object")) {
    /* Of an object without `properties`, the templates show the other keywords in their place. */
    add_properties(printer, is_object(properties) ? properties : schema, !is_object(properties));
    add_if_true(printer, schema, "required");
  }
  add_key(printer, "type");
  add_printed(printer, type, true);
  add(printer, "}");
}

static bool is_keyword(const char *key) {
  return ng_is_listed(key, "description type properties required nullable");
}

static void add_properties(const struct printer *printer, const struct ng_json *properties,
                           bool hides) {
  hides |= !(printer->style & NG_DECLARES_ANY_KEY);
  add_key(printer, "properties");
  add(printer, "{");
  NG_EACH_JSON(property, is_object(properties) ? properties : NULL) {
    if (hides && is_keyword(property->key))
      continue;
    add_key(printer, property->key);
    add_property(printer, property);
  }
  add(printer, "}");
}

static void add_parameters(const struct printer *printer, const struct ng_json *schema) {
  add(printer, ",parameters:{");
  if (is_true(ng_json_get(schema, "properties")))
    add_properties(printer, ng_json_get(schema, "properties"), false);
  add_if_true(printer, schema, "required");
  /* The templates leave the brace open if the schema has no type. */
  add_key(printer, "type");
  if (is_true(ng_json_get(schema, "type")))
    add_printed(printer, ng_json_get(schema, "type"), true);
  else
    add_quoted(printer, "OBJECT");
  add(printer, "}");
}

void ng_declare_tool(struct ng_tail *out, const struct ng_chat_format *format,
                     const struct ng_tool *tool) {
  const struct printer printer = {out, format, format->modes[NG_MODE_DECLARATIONS]};
  struct ng_json_document document = ng_json_parse(tool->text, strlen(tool->text));
  if (!(out->text.failed |= !document.root || !ng_sort_members(document.root))) {
    add(&printer, "declaration:");
    add(&printer, tool->shown);
    add(&printer, "{description:");
    add_printed(&printer, ng_json_get(document.root, "description"), false);
    if (is_true(ng_json_get(document.root, "parameters")))
      add_parameters(&printer, ng_json_get(document.root, "parameters"));
    add(&printer, "}");
  }
  ng_json_free(&document);
}
