/* Reads a spec from libyaml's stream of events, without building a document tree. Aliases are
 * refused, and so is any nesting that no key takes, so no file can make the reader use much time or
 * memory. */
#include "reader.h"

#include "../../runtime/support/utf8.h"
#include "weights_name.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <yaml.h>

enum { MAX_SPEC_BYTES = 64 << 10, MAX_NAME_BYTES = 64 };

struct reader {
  struct spec *spec;
  yaml_parser_t parser;
  /* The remaining fields describe the last event. */
  yaml_event_type_t type;
  size_t offset;
  const char *text;
  bool plain; /* whether the scalar had no quotes */
};

/* Converts one of libyaml's positions, which count characters after any byte order mark, to an
 * offset in bytes. */
static size_t byte_offset(const struct file *file, size_t characters) {
  size_t at = ng_utf8_bom(file->data, file->size);
  for (; characters && at < file->size; characters--)
    at += ng_utf8_decode(file->data + at, file->size - at).size;
  return at;
}

static yaml_event_type_t next(struct reader *reader) {
  const struct file *file = reader->spec->file;
  yaml_parser_t *parser = &reader->parser;
  yaml_event_t event;
  if (!yaml_parser_parse(parser, &event))
    fail_at(file,
            parser->error == YAML_READER_ERROR ? parser->problem_offset
                                               : byte_offset(file, parser->problem_mark.index),
            "not valid YAML: %s", parser->problem ? parser->problem : "out of memory");
  reader->type = event.type;
  reader->offset = byte_offset(file, event.start_mark.index);
  if (event.type == YAML_SCALAR_EVENT) {
    reader->text = copy((const char *)event.data.scalar.value, event.data.scalar.length);
    reader->plain = event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    if (strlen(reader->text) != event.data.scalar.length)
      fail_at(file, reader->offset, "the text has a NUL in it");
  }
  yaml_event_delete(&event);
  if (reader->type == YAML_ALIAS_EVENT)
    fail_at(file, reader->offset, "a spec takes no aliases: write the value out");
  return reader->type;
}

static void read_scalar(struct reader *reader, enum key key) {
  const char *name = key_rules[key].name;
  if (reader->type != YAML_SCALAR_EVENT)
    fail_at(reader->spec->file, reader->offset, "%s takes no nested %s here", name,
            reader->type == YAML_SEQUENCE_START_EVENT ? "list" : "mapping");
  if (reader->plain &&
      (!*reader->text || equal(reader->text, "~") || equal(lower_case(reader->text), "null")))
    fail_at(reader->spec->file, reader->offset, "%s has no value", name);
  set_key(reader->spec, key, reader->text, reader->offset);
}

static void read_mapping(struct reader *reader, const char *prefix) {
  struct spec *spec = reader->spec;
  while (next(reader) != YAML_MAPPING_END_EVENT) {
    if (reader->type != YAML_SCALAR_EVENT)
      fail_at(spec->file, reader->offset, "expected a key");
    enum key key = find_key(spec, format("%s%s", prefix, reader->text), reader->offset);
    const struct key_rule *rule = &key_rules[key];
    struct setting *setting = &spec->settings[key];
    if (strchr(reader->text, '.'))
      fail_at(spec->file, reader->offset, "write a nested key as in 'tiles: {rows: 32}'");
    if (setting->given)
      fail_at(spec->file, reader->offset, "the key %s is repeated", rule->name);
    next(reader);
    *setting = (struct setting){.given = true, .offset = reader->offset};
    if (rule->kind == KIND_MAP && reader->type == YAML_MAPPING_START_EVENT) {
      read_mapping(reader, format("%s.", rule->name));
    } else if ((rule->kind == KIND_LIST || rule->kind == KIND_LAYERS) &&
               reader->type == YAML_SEQUENCE_START_EVENT) {
      while (next(reader) != YAML_SEQUENCE_END_EVENT)
        read_scalar(reader, key);
      if (!setting->number && rule->kind == KIND_LIST)
        fail_on_key(spec, key, "%s is empty", rule->name);
    } else {
      read_scalar(reader, key);
    }
  }
}

static void read_yaml(struct spec *spec) {
  const struct file *file = spec->file;
  if (file->size > MAX_SPEC_BYTES)
    fail("%s: larger than a spec's limit of 64 KiB; weights end in .safetensors, .gguf or .cact",
         file->path);
  struct reader reader = {.spec = spec};
  if (!yaml_parser_initialize(&reader.parser))
    fail("out of memory");
  yaml_parser_set_input_string(&reader.parser, (const unsigned char *)file->data, file->size);
  next(&reader);
  if (next(&reader) != YAML_DOCUMENT_START_EVENT || next(&reader) != YAML_MAPPING_START_EVENT)
    fail_at(file, reader.offset, "a spec is a mapping, with lines such as 'weights: PATH'");
  read_mapping(&reader, "");
  next(&reader);
  if (next(&reader) != YAML_STREAM_END_EVENT)
    fail_at(file, reader.offset, "a spec is one YAML document");
  yaml_parser_delete(&reader.parser);
}

/* Derives a model's name from the last segment of the argument, without any extension. For example,
 * hf:Qwen/Qwen3-0.6B gives "qwen3-0.6b". Characters that a name may not have become underscores. */
static const char *default_name(const struct spec *spec) {
  const char *path = spec->file ? spec->argument : spec->weights;
  char resolved[PATH_MAX];
  if (starts_with(path, "hf:"))
    path = copy(path, strcspn(path, "@"));
  if (stands_for_folder(path))
    path = folder_of(path);
  if (is_folder(path) && realpath(path, resolved))
    path = resolved;
  char *name = lower_case(base_name(path)), *dot = strrchr(name, '.');
  if (dot && (spec->file || is_weights_file(name)))
    *dot = 0;
  for (char *at = name; *at; at++)
    if (!isalnum((unsigned char)*at) && !strchr("-.", *at))
      *at = '_';
  name += strspn(name, "-._");
  return *name ? copy(name, smaller(strlen(name), MAX_NAME_BYTES)) : "model";
}

const char *name_of_spec(const struct spec *spec) {
  const struct setting *name = &spec->settings[KEY_NAME];
  return name->given ? name->text : default_name(spec);
}

static void resolve_name(struct spec *spec) {
  spec->name = name_of_spec(spec);
  if (!is_word(spec->name, "-._") || !isalnum((unsigned char)*spec->name) ||
      strlen(spec->name) > MAX_NAME_BYTES)
    fail_on_key(spec, KEY_NAME,
                "name takes up to 64 letters, digits, '-', '.' and '_', from a letter or a digit");
  if (equal(lower_case(spec->name), "src"))
    fail_on_key(spec, KEY_NAME, "the name 'src' is that of the folder beside the program");
}

static void resolve_weights(struct spec *spec, const char *written, const char *path) {
  spec->weights = locate(written, path);
  check_weights(spec, written);
}

/* Whether the argument is meant as weights, and not as a YAML file. */
static bool names_weights(const char *argument) {
  if (is_folder(argument) || is_weights_file(argument) ||
      (path_exists(argument) && is_gguf(argument)))
    return true;
  if (stands_for_folder(argument) && path_exists(argument)) { /* a spec may be config.json too */
    const struct file *file = open_file(argument);
    const char *text = copy(file->data, file->size);
    return strstr(text, "\"model_type\"") || !equal(base_name(argument), "config.json");
  }
  return !path_exists(argument) &&
         (on_hub(argument) || strstr(argument, "://") || lacks_hub_prefix(argument));
}

/* The draft model is imported as if a spec had named only its weights. An error about those points
 * at the key `draft`. */
static const struct spec *draft_spec(const struct spec *spec) {
  const struct setting *named = &spec->settings[KEY_DRAFT];
  struct spec *draft = KEEP((struct spec){spec->argument, spec->file, .name = "draft"});
  if (!*named->text || spec_says(spec, KEY_DRAFT, "random"))
    fail_on_key(spec, KEY_DRAFT, "draft must be a path, hf:OWNER/NAME or none");
  draft->settings[KEY_WEIGHTS] = *named;
  decline_draft(draft);
  resolve_weights(draft, named->text, spec_path(spec, KEY_DRAFT));
  return draft;
}

static void read_spec_file(struct spec *spec) {
  spec->file = open_file(spec->argument);
  read_yaml(spec);
  if (!spec->settings[KEY_HEAD_DIM].given) /* Needle 3's name for it */
    spec->settings[KEY_HEAD_DIM] = spec->settings[KEY_QK_HEAD_DIM];
  const char *weights = spec->settings[KEY_WEIGHTS].text;
  if (!weights || !*weights)
    fail_on_key(spec, KEY_WEIGHTS,
                "the key 'weights' is required: a path, hf:OWNER/NAME or random");
  if (!equal(lower_case(weights), "random"))
    resolve_weights(spec, weights, spec_path(spec, KEY_WEIGHTS));
  if (spec->settings[KEY_DRAFT].given && !spec_says(spec, KEY_DRAFT, "none"))
    spec->draft = draft_spec(spec);
}

struct spec *read_spec(const char *argument) {
  struct spec *spec = KEEP((struct spec){.argument = expand_home(argument)});
  if (names_weights(spec->argument))
    resolve_weights(spec, argument, spec->argument);
  else
    read_spec_file(spec);
  resolve_name(spec);
  return spec;
}
