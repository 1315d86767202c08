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

/* A call is rendered again for later prompts, because that is how the training examples showed
 * it. */
static const struct ng_chat_format *without_tools(const struct ng_chat_format *chat) {
  if (!chat)
    return NULL;
  struct ng_chat_format *plain = memcpy(allocate(1, sizeof *plain), chat, sizeof *plain);
  for (size_t kind = 0; kind < NG_SYSTEM_KINDS; kind++)
    plain->strings[NG_CHAT_TOOL_PREAMBLE + kind] = chat->strings[NG_CHAT_PREAMBLE + kind];
  plain->strings[NG_CHAT_RECENT_TOOLS] = "";
  plain->flags = (chat->flags & ~(uint32_t)NG_CHAT_CALLS_EAGERLY) | NG_CHAT_REWRITES_CALLS;
  plain->switched = without_tools(chat->switched);
  return plain;
}

struct ng_toolset read_tools(const struct model *model, const struct file *file) {
  struct ng_toolset set = {0};
  if (file &&
      !ng_read_tools(&set, file->data, file->size,
                     (struct ng_call_style){model->family->generation == 3, .chat = model->chat}))
    fail_at(file, set.arena.offset, "%s", set.arena.error);
  return set;
}

/* A model that was trained without tools can still be shown some. */
void use_learnt_tools(struct model *model, const struct file *tools) {
  struct ng_toolset set = read_tools(model, tools);
  model->sampling = (struct sampling){0};
  if (set.count) {
    model->learnt_tools = tools;
    model->chat = without_tools(model->chat);
  }
  for (size_t i = 0; i < set.count; i++)
    PUSH(model->learnt_signatures, model->learnt_count) = ng_tool_signature(&set.tools[i]);
  ng_arena_free(&set.arena);
}

void import_prefix(struct model *model, const struct spec *spec) {
  const struct file *tools = open_text(model, spec, KEY_TOOLS),
                    *system = open_text(model, spec, KEY_SYSTEM);
  tools = tools ? tools : model->learnt_tools;
  struct ng_toolset set = read_tools(model, tools);
  const struct ng_tool *other =
      ng_find_unlearnt(&set, model->learnt_signatures, model->learnt_count);
  if (other)
    fail_on_key(spec, KEY_TOOLS, NG_UNLEARNT_TOOL, other->name);
  ng_arena_free(&set.arena);
  model->tools = tools ? ng_tidy_text(copy(tools->data, tools->size)) : NULL;
  model->system = system ? ng_tidy_text(copy(system->data, system->size)) : NULL;
  model->min_confidence = choose_min_confidence(model, spec);
  model->sample = import_sample(model, spec);
}
