#include "probe.h"

#include <string.h>

struct datum add_message(struct datum messages, const char *role, const char *content) {
  struct datum message = new_container(MAPPING);
  put_member(message, "role", string_datum(role));
  put_member(message, "content", (struct datum){STRING, .text = content, .said = true});
  put_member(messages, NULL, message);
  return message;
}

struct rendering run_template(const struct template *template, struct datum messages, bool asks) {
  struct binding *asking = bind_name("add_generation_prompt",
                                     (struct datum){BOOLEAN, .number = asks}, template->variables);
  return render_jinja(template->text, bind_name("messages", messages, asking));
}

const char *text_of(struct ng_passages *passages) {
  const char *text = format("%s", ng_buffer_text(&passages->tail.text, ""));
  ng_free_tail(&passages->tail);
  return text;
}

const char *before(const char *text, const char *word) {
  return strstr(text, word) ? copy(text, (size_t)(strstr(text, word) - text)) : "";
}

const char *after(const char *text, const char *word) {
  return strstr(text, word) ? strstr(text, word) + strlen(word) : "";
}

const char *without_end(const char *text, const char *end) {
  return ends_with(text, end) ? copy(text, strlen(text) - strlen(end)) : "";
}
