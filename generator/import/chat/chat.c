/* Finds a checkpoint's chat template in the files where transformers looks for it, and collects
 * the variables that the template may use, such as `bos_token`. Both go to learn_chat_format. */
#include "chat.h"

#include "../../../runtime/support/utf8.h"
#include "learn.h"

#include <string.h>

/* Returns the file's text without a byte order mark, or NULL if `file` is NULL. */
static const char *text_of_file(const struct file *file) {
  if (!file)
    return NULL;
  size_t start = ng_utf8_bom(file->data, file->size), valid = ng_utf8_valid(file->data, file->size);
  if (valid < file->size)
    fail_at(file, valid, "not UTF-8");
  return copy(file->data + start, file->size - start);
}

/* Returns the template with this name, or NULL. `templates` is a list of {"name": ...,
 * "template": ...}, or an object whose keys are the names. */
static const char *named(struct node templates, const char *name) {
  struct node found = {0};
  if (has_type(templates, NG_JSON_OBJECT))
    found = member(templates, name);
  else
    EACH_NODE(item, templates, NG_JSON_ARRAY)
      if (ng_json_is(member(item, "name").value, name))
        found = member(item, "template");
  return found.value ? json_text(found) : NULL;
}

static void take_from_json(struct chat_source *chat, struct node templates) {
  chat->path = templates.file->path;
  if (has_type(templates, NG_JSON_STRING)) {
    chat->template = json_text(templates);
    return;
  }
  chat->template = named(templates, "default");
  chat->for_tools = named(templates, "tool_use");
  if (!chat->template)
    notify("%s: no chat template is named 'default', so the program will have none", chat->path);
}

static void find_template(struct chat_source *chat, struct source *source, struct node settings) {
  const struct file *file = optional_file(source, "chat_template.jinja");
  if (file) {
    chat->path = file->path;
    chat->template = text_of_file(file);
    chat->for_tools =
        text_of_file(optional_file(source, "additional_chat_templates/tool_use.jinja"));
    return;
  }
  struct node templates = member(settings, "chat_template");
  if (!templates.value)
    templates = member(read_json(optional_file(source, "chat_template.json")), "chat_template");
  if (templates.value)
    take_from_json(chat, templates);
  /* transformers leaves BOS to the template, so only the settings of a GGUF file have this key. */
  if (member(settings, "chat_template_bos").value)
    chat->bos = json_text(member(settings, "chat_template_bos"));
}

/* Returns the text of a token that is given as a string or as {"content": ...}. Returns NULL for
 * any other value, and for a text with a placeholder's control character. */
static const char *spelling_of(const struct ng_json *token) {
  const struct ng_json *text =
      token->type == NG_JSON_OBJECT ? ng_json_get(token, "content") : token;
  return ng_is_text(text) && !strpbrk(text->text, NG_PLACEHOLDERS) ? text->text : NULL;
}

static void write_tokens(struct ng_buffer *variables, const struct ng_json *settings) {
  NG_EACH_JSON(token, settings)
    if (token->key && ends_with(token->key, "_token") && spelling_of(token))
      ng_json_print(variables, "%q:%q,", token->key, spelling_of(token));
}

/* Whether the template uses a BOS or EOS that tokenizer_config.json does not name. An older
 * checkpoint may name them only in special_tokens_map.json. */
static bool lacks_token(const char *template, struct node settings) {
  return !member(settings, "added_tokens_decoder").value &&
         ((strstr(template, "bos_token") && !ng_json_get(settings.value, "bos_token")) ||
          (strstr(template, "eos_token") && !ng_json_get(settings.value, "eos_token")));
}

static const char *variables_of(const char *template, struct source *source, struct node settings) {
  struct ng_buffer text = {0};
  write_tokens(&text, settings.value);
  write_tokens(&text, ng_json_get(settings.value, "extra_special_tokens"));
  if (lacks_token(template, settings))
    write_tokens(&text, read_json(optional_file(source, "special_tokens_map.json")).value);
  return finish(&text);
}

const struct ng_chat_format *import_chat(const struct spec *spec, struct source *source,
                                         struct node settings,
                                         const struct ng_tokenizer *tokenizer) {
  struct chat_source chat = {.tokenizer = tokenizer};
  if (spec->settings[KEY_CHAT].given)
    return chat_format_from_spec(spec);
  find_template(&chat, source, settings);
  if (!chat.template)
    return NULL;
  chat.variables = variables_of(chat.template, source, settings);
  return learn_chat_format(chat);
}
