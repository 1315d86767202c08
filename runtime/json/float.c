/* Writes floats as JSON. A microcontroller's library leaves this file out, since its snprintf
 * formats none. */
#include "json.h"

/* The host program may have set a locale, as a JVM does, so any other decimal separator is replaced
 * with a point. */
void ng_json_float(struct ng_buffer *out, float value) {
  static const char kept[] = "0123456789+-e";
  char text[32];
  if (!__builtin_isfinite(value)) {
    ng_buffer_add(out, "null");
    return;
  }
  snprintf(text, sizeof text, "%.9g", (double)value);
  size_t whole = strspn(text, kept);
  ng_buffer_append(out, text, whole);
  if (text[whole])
    ng_json_print(out, ".%s", text + whole + strcspn(text + whole, kept));
}
