/* Writes the spec of a trained model. It has the user's own settings, with every path either
 * absolute or within the result's folder, so it builds from anywhere. */
#include "training.h"

#include "../fetch/cache_label.h"
#include "../spec/weights_name.h"

#include <ctype.h>
#include <string.h>

/* A JSON string is a YAML one too, but YAML forbids a few characters that JSON leaves as they are:
 * DEL and the C1 controls. It also folds lines at the next three. */
static const char *scalar(const char *text) {
  static const char *const breaks[][2] = {
      {"\x7F", "\\x7F"}, {"\xE2\x80\xA8", "\\L"}, {"\xE2\x80\xA9", "\\P"}};
  struct ng_buffer out = {0};
  if (is_word(text, "-._/@:") && (isalnum((unsigned char)*text) || *text == '/') &&
      !ends_with(text, ":") && !equal(lower_case(text), "null"))
    return text;
  ng_json_quote(&out, text, strlen(text));
  text = finish(&out);
  for (size_t i = 0; i < COUNT(breaks); i++)
    text = replace_all(text, breaks[i][0], breaks[i][1]);
  for (unsigned code = 0x80; code < 0xA0; code++)
    text = replace_all(text, format("\xC2%c", code), format("\\x%X", code));
  return text;
}

static const char *yaml_value(const struct spec *spec, enum key key) {
  const struct key_rule *rule = &key_rules[key];
  const struct setting *setting = &spec->settings[key];
  struct names items = {0};
  if (rule->kind == KIND_MAP)
    return "";
  if (key == KEY_CALIBRATION && !spec_says(spec, key, "self") && !spec_says(spec, key, "none"))
    return scalar(absolute_name(spec_path(spec, key)));
  if (rule->kind != KIND_LIST && rule->kind != KIND_LAYERS)
    return scalar(setting->text);
  for (size_t bit = 0; bit < MASKED_LAYERS; bit++)
    if (setting->number >> bit & 1)
      add_name(&items, rule->kind == KIND_LIST ? rule->choices[bit] : format("%zu", bit));
  return format("[%s]", join_words(items.items, items.count, ", "));
}

/* An adapter fits only the weights that it was trained on, so a branch on the hub becomes the
 * commit that it stood for. */
static const char *pinned_weights(const struct spec *spec, const struct model *model) {
  const struct repository *repository = model->source->repository;
  if (!repository || !repository->commit)
    return absolute_name(spec->weights);
  return format("%.*s@%s", (int)strcspn(spec->weights, "@"), spec->weights, repository->commit);
}

static bool has_nested_keys(const struct spec *spec, enum key key) {
  bool any = false;
  while (++key < KEY_COUNT && strchr(key_rules[key].name, '.'))
    any |= spec->settings[key].given;
  return any;
}

const char *trained_spec(const struct spec *spec, const struct model *model,
                         double min_confidence) {
  struct ng_buffer out = {0};
  append(&out, format("# Written by `needlegen train`.\nname: %s\nweights: %s\nadapter: adapter\n",
                      scalar(spec->name), scalar(pinned_weights(spec, model))));
  if (spec->settings[KEY_DRAFT].given)
    append(&out, format("draft: %s\n",
                        spec->draft ? scalar(absolute_name(spec->draft->weights)) : "none"));
  append(&out, model->learnt_tools ? "tools: adapter/" ADAPTER_TOOLS "\n" : "");
  append(&out, model->system ? "system: " SYSTEM_FILE "\n" : "");
  if (min_confidence >= 0)
    append(&out, format("min_confidence: %g\n", min_confidence));
  for (enum key key = KEY_SEED; key < KEY_COUNT; key++) {
    const char *name = key_rules[key].name, *nested = strchr(name, '.');
    if (!spec->settings[key].given || key == KEY_TOOLS || key == KEY_SYSTEM ||
        key == KEY_MIN_CONFIDENCE ||
        (key_rules[key].kind == KIND_MAP && !has_nested_keys(spec, key)))
      continue;
    const char *value = yaml_value(spec, key);
    append(&out, format("%s%s:%s%s\n", nested ? "  " : "", nested ? nested + 1 : name,
                        *value ? " " : "", value));
  }
  return finish(&out);
}
