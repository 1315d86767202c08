/* Prints a tool's definition by parsing its stored JSON and writing that again in the template's
 * notation. transcript.c calls this for each tool. */
#include "tools.h"

#include "../support/utf8.h"

/* Whether Python's repr() escapes this character. The table has the control, space and
 * formatting characters that are common in text, and not all that Python's str.isprintable
 * rejects. */
static bool is_unprintable(int32_t code) {
  static const uint16_t ranges[][2] = {{0, 0x1F},        {0x7F, 0xA0},     {0xAD, 0xAD},
                                       {0x2000, 0x200F}, {0x2028, 0x202F}, {0x205F, 0x206F},
                                       {0x3000, 0x3000}, {0xE000, 0xF8FF}, {0xFEFF, 0xFEFF}};
  for (size_t i = 0; i < sizeof ranges / sizeof *ranges; i++)
    if (code >= ranges[i][0] && code <= ranges[i][1])
      return true;
  return false;
}

void ng_quote_as_python(struct ng_buffer *out, const char *text, size_t size) {
  char quote = strchr(text, '\'') && !strchr(text, '"') ? '"' : '\'';
  const char meanings[] = {quote, '\\', '\n', '\r', '\t', 0},
             names[] = {quote, '\\', 'n', 'r', 't'};
  ng_buffer_append(out, &quote, 1);
  for (size_t at = 0; at < size;) {
    struct ng_character next = ng_utf8_decode(text + at, size - at);
    const char *known = text[at] ? strchr(meanings, text[at]) : NULL;
    char escape[16];
    if (known) {
      ng_buffer_append(out, (char[]){'\\', names[known - meanings]}, 2);
    } else if (is_unprintable(next.code)) {
      snprintf(escape, sizeof escape, next.code > 0xFF ? "\\u%04x" : "\\x%02x",
               (unsigned)next.code);
      ng_buffer_add(out, escape);
    } else {
      ng_buffer_append(out, text + at, next.size);
    }
    at += next.size;
  }
  ng_buffer_append(out, &quote, 1);
}

void ng_write_python(struct ng_buffer *out, const struct ng_json *value) {
  if (value->type == NG_JSON_STRING) {
    ng_quote_as_python(out, value->text, value->size);
  } else if (value->type == NG_JSON_BOOLEAN) {
    ng_buffer_add(out, ng_json_is_true(value) ? "True" : "False");
  } else if (value->type < NG_JSON_STRING) {
    ng_buffer_add(out, value->type == NG_JSON_NULL ? "None" : value->text);
  } else {
    ng_buffer_add(out, value->type == NG_JSON_OBJECT ? "{" : "[");
    NG_EACH_JSON(child, value) {
      if (child->key)
        ng_quote_as_python(out, child->key, child->key_size);
      ng_buffer_add(out, child->key ? ": " : "");
      ng_write_python(out, child);
      ng_buffer_add(out, child->next ? ", " : "");
    }
    ng_buffer_add(out, value->type == NG_JSON_OBJECT ? "}" : "]");
  }
}

/* Makes the tool's string members print without escapes (NG_CHAT_UNESCAPED_TOOLS). The JSON
 * writer copies a number's text as it is, so each string is retyped as a number whose text has
 * the quotes. */
static void unescape(struct ng_arena *arena, struct ng_json *function) {
  for (struct ng_json *member = function->first; member; member = member->next) {
    struct ng_buffer quoted = {0};
    if (member->type != NG_JSON_STRING)
      continue;
    ng_json_print(&quoted, "\"%s\"", member->text);
    const char *text = ng_arena_keep(arena, &quoted);
    member->type = NG_JSON_NUMBER;
    member->text = text ? text : "";
    member->size = strlen(member->text);
  }
}

void ng_show_tool(struct ng_tail *out, const struct ng_chat_format *format,
                  const struct ng_tool *tool) {
  if (NG_HAS_SYNTAX(format) && format->modes[NG_MODE_DECLARATIONS]) {
    ng_declare_tool(out, format, tool);
    return;
  }
  struct ng_buffer text = {0};
  struct ng_arena arena = {0};
  ng_json_print(&text, "[{\"type\":\"function\",\"function\":%s}]", tool->text);
  struct ng_json_document document = ng_json_parse(ng_buffer_text(&text, ""), text.size);
  ng_buffer_clear(&text);
  if (document.root) {
    struct ng_json *list = document.root, *function = list->first->first->next;
    if (format->flags & NG_CHAT_UNESCAPED_TOOLS)
      unescape(&arena, function);
    if (format->flags & NG_CHAT_BARE_TOOLS)
      list->first = function;
    if (format->flags & NG_CHAT_PYTHON_TOOLS)
      ng_write_python(&text, list->first);
    else
      ng_json_write_spaced(&text, format->flags & NG_CHAT_NESTED_TOOLS ? list : list->first,
                           format->tool_indent);
  }
  /* A nested tool was printed inside a list to get its indentation. Drop the list's brackets. */
  size_t edge = format->flags & NG_CHAT_NESTED_TOOLS ? strlen("[\n") : 0;
  if (!(out->text.failed |= !document.root || text.failed || *arena.error))
    ng_extend_tail(out, &(struct ng_passage){(char *)text.data + edge, text.size - 2 * edge, false},
                   1);
  ng_arena_free(&arena);
  ng_json_free(&document);
  free(text.data);
}
