/* Reads `min_confidence`, and the files of the keys `tools`, `system` and `calibration`. The tools
 * are checked by the code that the program will use, so that a mistake in them is an error now, at
 * its line. */
#include "import.h"

#include "../../runtime/prompt/tools.h"
#include "../../runtime/support/utf8.h"

enum { MAX_TEXT_BYTES = 4 << 20 };

/* Opens the file that a key of the spec names, and checks its size. */
static const struct file *open_limited(const struct spec *spec, enum key key) {
  const struct file *file = open_file(spec_path(spec, key));
  if (file->size > MAX_TEXT_BYTES)
    fail("%s: longer than the limit of 4 MiB", file->path);
  return file;
}

static void check_takes_tools(const struct model *model, const struct spec *spec, enum key key) {
  if (!model->tokenizer || !(model->family->calls_tools || model->chat))
    fail_on_key(spec, key, "%s is for a Needle model with a tokenizer, or a chat model",
                key_rules[key].name);
}

/* Returns the spec's `min_confidence`, or a default. The fallback prompt for tools has an
 * example of a call, which draws a model to call whatever it is asked; its default of 0.9 was
 * measured by tests/bench/confidence.py. Needle 3's own engine uses 0.1. That value also serves
 * other chat models, where it stops a call of a tool that constrained decoding forced on the
 * model. Needle 2's engine has no threshold. */
static float choose_min_confidence(const struct model *model, const struct spec *spec) {
  if (spec->settings[KEY_MIN_CONFIDENCE].given) {
    check_takes_tools(model, spec, KEY_MIN_CONFIDENCE);
    return (float)spec->settings[KEY_MIN_CONFIDENCE].real;
  }
  if (model->chat && model->chat->flags & NG_CHAT_CALLS_EAGERLY)
    return 0.9F;
  return model->chat || model->family->generation == 3 ? 0.1F : 0;
}

/* NULL if the key is not given. */
static const struct file *open_text(const struct model *model, const struct spec *spec,
                                    enum key key) {
  if (!spec->settings[key].given)
    return NULL;
  check_takes_tools(model, spec, key);
  const struct file *file = open_limited(spec, key);
  check_utf8(file);
  return file;
}

/* NULL unless `calibration` names a file. */
static const char *import_sample(const struct model *model, const struct spec *spec) {
  if (!spec->settings[KEY_CALIBRATION].given || spec_says(spec, KEY_CALIBRATION, "self") ||
      spec_says(spec, KEY_CALIBRATION, "none"))
    return NULL;
  if (!path_exists(spec_path(spec, KEY_CALIBRATION)))
    fail_on_key(spec, KEY_CALIBRATION,
                "calibration must be self, none or a text file, and there is no %s",
                spec_path(spec, KEY_CALIBRATION));
  if (!model->tokenizer)
    fail_on_key(spec, KEY_CALIBRATION, "a text is for a model with a tokenizer");
  return read_sample(open_limited(spec, KEY_CALIBRATION));
}

void import_prefix(struct model *model, const struct spec *spec) {
  const struct file *tools = open_text(model, spec, KEY_TOOLS),
                    *system = open_text(model, spec, KEY_SYSTEM);
  struct ng_toolset set = {0};
  if (tools && !ng_read_tools(&set, tools->data, tools->size,
                              (struct ng_call_style){model->family->generation == 3, NULL}))
    fail_at(tools, set.arena.offset, "%s", set.arena.error);
  ng_arena_free(&set.arena);
  model->tools = tools ? ng_tidy_text(copy(tools->data, tools->size)) : NULL;
  model->system = system ? ng_tidy_text(copy(system->data, system->size)) : NULL;
  model->min_confidence = choose_min_confidence(model, spec);
  model->sample = import_sample(model, spec);
}
