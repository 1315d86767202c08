/* Recognises chat templates. A template is a Jinja program, and a guess at what it does could be
 * wrong in silence, so it must be one of the programs below. Only its layout, its kind of quotes
 * and its default system message may differ. */
#include "import.h"

#include "../runtime/utf8.h"

#include <string.h>

/* Programs are compared in a plain form: no space within a tag, and each string between < and >,
 * written as these two bytes. */
#define OPEN "\x01"
#define CLOSE "\x02"
#define STRING(text) OPEN text CLOSE
#define SPACE " \t\r\n"

#define EACH_MESSAGE "{%formessageinmessages%}"
#define DEFAULT_SYSTEM                                                                             \
  "{%ifloop.firstandmessages[0][" STRING("role") "]!=" STRING("system") "%}{{" OPEN                \
                                                                        "<|im_start|>system\n"
#define AFTER_DEFAULT_SYSTEM "<|im_end|>\n" CLOSE "}}{%endif%}"
#define TURNS                                                                                      \
  "{{" STRING("<|im_start|>") "+message[" STRING("role") "]+" STRING("\n") "+message[" STRING(     \
      "content") "]+" STRING("<|im_end|>\n") "}}{%endfor%}"                                        \
                                             "{%ifadd_generation_prompt%}{{" STRING(               \
                                                 "<|im_start|>assistant\n") "}}{%endif%}"
#define OLD_PREAMBLE                                                                               \
  "{%ifnotadd_generation_promptisdefined%}{%setadd_generation_prompt=false%}{%endif%}"

static const char *const chatml[NG_CHAT_STRINGS] = {"",
                                                    "<|im_start|>system\n",
                                                    "<|im_end|>\n",
                                                    "<|im_start|>user\n",
                                                    "<|im_end|>\n",
                                                    "<|im_start|>assistant\n",
                                                    "<|im_end|>\n",
                                                    ""};

/* These return where they stopped, or NULL for what the plain form cannot hold. */
static const char *plain_string(const char *at, struct ng_buffer *out) {
  char quote = *at++;
  append(out, OPEN);
  for (; *at != quote; at++) {
    bool escaped = *at == '\\';
    at += escaped;
    if (!*at || (escaped && !strchr("n\\'\"", *at)))
      return NULL;
    append_bytes(out, escaped && *at == 'n' ? "\n" : at, 1);
  }
  append(out, CLOSE);
  return at + 1;
}

static const char *plain_tag(const char *at, struct ng_buffer *out) {
  const char *close = at[1] == '%' ? "%}" : "}}";
  append_bytes(out, at, 2);
  at += at[2] == '-' ? 3 : 2;
  while (at && *at) {
    bool trims = *at == '-' && starts_with(at + 1, close);
    if (trims || starts_with(at, close)) {
      append(out, close);
      at += 2 + trims;
      /* transformers sets trim_blocks, which drops the newline after a statement. */
      return at + (trims ? strspn(at, SPACE) : *close == '%' && *at == '\n');
    }
    if (*at == '\'' || *at == '"')
      at = plain_string(at, out);
    else if (!strchr(SPACE, *at++))
      append_bytes(out, at - 1, 1);
  }
  return NULL;
}

static const char *plain_form(const char *template) {
  struct ng_buffer out = {0};
  const char *start = replace_all(template, "\r\n", "\n"), *at = start;
  if (strpbrk(at, OPEN CLOSE))
    return "";
  while (at && *at && !equal(at, "\n")) { /* Jinja drops a last newline */
    const char *tag = at + strspn(at, SPACE);
    /* White space goes before a '-', and by lstrip_blocks where it indents a statement. */
    bool indent = (at == start || at[-1] == '\n') && at + strspn(at, " \t") == tag;
    bool opens = starts_with(tag, "{%") || starts_with(tag, "{{");
    at = opens && (tag == at || tag[2] == '-' || (indent && tag[1] == '%')) ? plain_tag(tag, &out)
                                                                            : NULL;
  }
  const char *plain = replace_all(finish(&out), CLOSE "+" OPEN, "");
  return at ? plain : "";
}

static const char **recognise(const char *template, const char *path) {
  const char **chat = memcpy(allocate(1, sizeof chatml), chatml, sizeof chatml);
  const char *plain = plain_form(template);
  if (starts_with(plain, OLD_PREAMBLE))
    plain += strlen(OLD_PREAMBLE);
  if (equal(plain, EACH_MESSAGE TURNS))
    return chat;
  if (starts_with(plain, EACH_MESSAGE DEFAULT_SYSTEM)) {
    const char *system = plain + strlen(EACH_MESSAGE DEFAULT_SYSTEM);
    const char *end = strstr(system, AFTER_DEFAULT_SYSTEM);
    if (end && end > system && end < strchr(system, *CLOSE) &&
        equal(end, AFTER_DEFAULT_SYSTEM TURNS)) {
      chat[NG_CHAT_DEFAULT_SYSTEM] = copy(system, (size_t)(end - system));
      return chat;
    }
  }
  fail("%s: the chat template is not recognised; give the strings around each turn as 'chat' in "
       "a spec",
       path);
}

const char **import_chat(const struct spec *spec, struct source *source, struct node settings) {
  if (spec->settings[KEY_CHAT].given) {
    const char **chat = allocate(NG_CHAT_STRINGS, sizeof *chat);
    for (size_t i = 0; i < NG_CHAT_STRINGS; i++) {
      const struct setting *setting = &spec->settings[KEY_CHAT_STRINGS + i];
      chat[i] = setting->given ? setting->text : "";
    }
    return chat;
  }
  const struct file *file = optional_file(source, "chat_template.jinja");
  if (file) {
    size_t start = ng_utf8_bom(file->data, file->size),
           valid = ng_utf8_valid(file->data, file->size);
    if (valid < file->size)
      fail_at(file, valid, "not UTF-8");
    return recognise(copy(file->data + start, file->size - start), file->path);
  }
  struct node template = member(settings, "chat_template");
  if (has_type(template, NG_JSON_ARRAY)) { /* several, by name */
    struct node item = first_child(template, NG_JSON_ARRAY);
    while (item.value && !ng_json_is(member(item, "name").value, "default"))
      item = next_sibling(item);
    template = member(item, "template");
  }
  return template.value ? recognise(json_text(template), settings.file->path) : NULL;
}
