/* Writes JSON into a buffer, from a parsed tree or from a printf-like format. json.h describes
 * the functions. None reports an error: the caller checks the buffer's `failed` once, at the
 * end. */
#include "../support/utf8.h"
#include "json.h"

void ng_json_quote(struct ng_buffer *out, const char *text, size_t size) {
  static const char meanings[] = "\"\\\b\f\n\r\t", names[] = "\"\\bfnrt";
  ng_buffer_add(out, "\"");
  for (size_t at = 0; at < size;) {
    struct ng_character character = ng_utf8_decode(text + at, size - at);
    const char *known = text[at] ? strchr(meanings, text[at]) : NULL;
    char escape[16];
    if (character.code < 0) {
      ng_buffer_add(out, NG_UTF8_REPLACEMENT);
    } else if (known) {
      ng_buffer_append(out, (char[]){'\\', names[known - meanings]}, 2);
    } else if (character.code < ' ') {
      snprintf(escape, sizeof escape, "\\u%04x", (unsigned)character.code);
      ng_buffer_add(out, escape);
    } else {
      ng_buffer_append(out, text + at, character.size);
    }
    at += character.size;
  }
  ng_buffer_add(out, "\"");
}

struct layout {
  bool spaced;
  size_t indent;
};

static void start_line(struct ng_buffer *out, struct layout layout, size_t depth) {
  ng_buffer_add(out, layout.indent ? "\n" : "");
  for (size_t i = 0; i < layout.indent * depth; i++)
    ng_buffer_add(out, " ");
}

static void write_value(struct ng_buffer *out, const struct ng_json *value, struct layout layout,
                        size_t depth) {
  bool object = value->type == NG_JSON_OBJECT;
  if (value->type == NG_JSON_STRING) {
    ng_json_quote(out, value->text, value->size);
  } else if (!object && value->type != NG_JSON_ARRAY) {
    ng_buffer_append(out, value->text, value->size);
  } else {
    ng_buffer_add(out, object ? "{" : "[");
    NG_EACH_JSON(child, value) {
      start_line(out, layout, depth + 1);
      if (object)
        ng_json_print(out, layout.spaced ? "%b: " : "%b:", child->key, child->key_size);
      write_value(out, child, layout, depth + 1);
      if (child->next)
        ng_buffer_add(out, layout.spaced && !layout.indent ? ", " : ",");
      else
        start_line(out, layout, depth);
    }
    ng_buffer_add(out, object ? "}" : "]");
  }
}

void ng_json_write(struct ng_buffer *out, const struct ng_json *value) {
  write_value(out, value, (struct layout){0}, 0);
}

void ng_json_write_spaced(struct ng_buffer *out, const struct ng_json *value, size_t indent) {
  write_value(out, value, (struct layout){true, indent}, 0);
}

void ng_json_add_step(struct ng_buffer *path, const struct ng_json *child, size_t index) {
  if (!child->key)
    ng_json_print(path, "[%u]", index);
  ng_buffer_add(path, child->key && path->size ? "." : "");
  ng_buffer_append(path, child->key, child->key_size);
}

void ng_json_print(struct ng_buffer *out, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  for (const char *mark; (mark = strchr(format, '%')); format = mark + 2) {
    const char *text = strchr("sqb", mark[1]) ? va_arg(arguments, const char *) : "";
    ng_buffer_append(out, format, (size_t)(mark - format));
    if (mark[1] == 's')
      ng_buffer_add(out, text);
    else if (mark[1] == 'j')
      ng_json_write(out, va_arg(arguments, const struct ng_json *));
    else if (mark[1] == 'u')
      ng_json_number(out, (double)va_arg(arguments, size_t), 0);
    else
      ng_json_quote(out, text, mark[1] == 'b' ? va_arg(arguments, size_t) : strlen(text));
  }
  ng_buffer_add(out, format);
  va_end(arguments);
}

void ng_json_number(struct ng_buffer *out, double value, int decimals) {
  char digits[32], *end = digits + sizeof digits, *at = end;
  value = value > 0 ? (value < 1e12 ? value : 1e12) : 0;
  for (int i = 0; i < decimals; i++)
    value *= 10;
  for (uint64_t units = (uint64_t)(value + 0.5); units || decimals >= 0; units /= 10) {
    *--at = (char)('0' + units % 10);
    if (decimals-- == 1)
      *--at = '.';
  }
  ng_buffer_append(out, at, (size_t)(end - at));
}
