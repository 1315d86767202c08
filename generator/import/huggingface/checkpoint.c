/* Reads what a checkpoint says about text: the tokenizer, the chat template, the tokens that end an
 * answer, and the recommended sampling settings. */
#include "huggingface.h"

#include "../chat/chat.h"
#include "../tokenizer/tokenizer.h"

#include <string.h>

static void add_stop(struct model *model, int32_t id) {
  if ((size_t)id >= model->vocabulary)
    return; /* it can never be sampled */
  for (size_t i = 0; i < model->stop_count; i++)
    if (model->stops[i] == id)
      return;
  PUSH(model->stops, model->stop_count) = id;
}

static void read_stops(struct model *model, struct node ids) {
  bool list = has_type(ids, NG_JSON_ARRAY);
  for (struct node id = list ? first_child(ids, NG_JSON_ARRAY) : ids; id.value;
       id = list ? next_sibling(id) : (struct node){0})
    add_stop(model, (int32_t)json_whole(id, 0, INT32_MAX));
}

static struct node find_stops(struct node generation, struct node config,
                              const struct family *family) {
  struct node ids = member(generation, "eos_token_id");
  if (!ids.value)
    ids = member(config, "eos_token_id");
  return ids.value ? ids : member(text_config(config, family), "eos_token_id");
}

/* Makes a special token of every added token that the chat format uses, even if the tokenizer does
 * not call it special. The one that closes an assistant's turn also becomes a stop token, whatever
 * the config says. */
static void flag_chat_tokens(struct model *model, struct ng_tokenizer *tokenizer) {
  struct ng_added *added = (struct ng_added *)tokenizer->added;
  for (size_t i = 0; i < tokenizer->added_count; i++) {
    size_t size = 0;
    const char *spelling = ng_spelling(tokenizer, added[i].id, &size);
    spelling = copy(spelling, size);
    if (!strpbrk(spelling, "<["))
      continue; /* white space, or a role's name */
    for (size_t string = 0; string < NG_CHAT_STRINGS; string++)
      if (strstr(model->chat->strings[string], spelling))
        added[i].flags |= NG_ADDED_CONTROL;
    for (size_t string = 0; string < NG_TOOL_STRINGS; string++)
      if (*spelling == '<' && strstr(model->chat->tool_strings[string], spelling))
        added[i].flags |= NG_ADDED_CONTROL;
    if (starts_with(model->chat->strings[NG_CHAT_ASSISTANT_AFTER], spelling))
      add_stop(model, added[i].id);
  }
}

/* Fails if the chat format uses an added token that has no embedding. Spelled out as text, it would
 * make a prompt that the model was not trained on. */
static void refuse_unembedded(const struct model *model, const struct tokens *unembedded) {
  for (size_t i = 0; i < unembedded->count; i++)
    for (size_t string = 0; string < NG_CHAT_THINK; string++)
      if (strstr(model->chat->strings[string], unembedded->items[i].bytes))
        fail("%s: the chat template uses the added token %s, whose id is outside the model's "
             "vocab_size of %zu; resize the embeddings, or give 'chat' in a spec",
             model->source->label, unembedded->items[i].bytes, model->vocabulary);
}

/* What the file leaves out has transformers' default. */
static void read_sampling(struct sampling *sampling, struct node generation) {
  enum { TOP_K = 50 };
  struct node top_k = member(generation, "top_k");
  if (!json_flag(member(generation, "do_sample"), false))
    return;
  sampling->temperature = (float)real_or(member(generation, "temperature"), 0, 1000, 1);
  sampling->top_p = (float)real_or(member(generation, "top_p"), 0, 1, 1);
  sampling->min_p = (float)real_or(member(generation, "min_p"), 0, 1, 0);
  sampling->repeat_penalty = (float)real_or(member(generation, "repetition_penalty"), 0, 100, 1);
  if (!top_k.value)
    sampling->top_k = ng_json_get(generation.value, "top_k") ? 0 : TOP_K;
  else if (json_real(top_k, -1, INT32_MAX) > 0)
    sampling->top_k = json_whole(top_k, 1, INT32_MAX);
}

struct text_files read_text_files(struct source *source, const struct text_files *beneath) {
  struct text_files files = {source, beneath,
                             .tokenizer = read_json(optional_file(source, "tokenizer.json"))};
  if (beneath && !files.tokenizer.value) {
    files.tokenizer = beneath->tokenizer;
    files.add_special_tokens = beneath->add_special_tokens;
  }
  if (!files.tokenizer.value)
    return files;
  files.settings = read_json(optional_file(source, "tokenizer_config.json"));
  files.generation = read_json(optional_file(source, "generation_config.json"));
  if (beneath && !files.settings.value)
    files.settings = beneath->settings;
  if (beneath && !files.generation.value)
    files.generation = beneath->generation;
  return files;
}

void import_text(struct model *model, const struct spec *spec, struct node config,
                 struct text_files files) {
  if (!files.tokenizer.value) {
    const char *remedy = "; transformers' AutoTokenizer and save_pretrained write a tokenizer.json "
                         "from other tokenizer files";
    notify("%s has no tokenizer, so the program will take only token ids%s", model->source->label,
           model->source->sealed ? "" : remedy);
    return;
  }
  struct tokens unembedded = {0};
  struct ng_tokenizer *tokenizer =
      import_tokenizer(files.tokenizer, files.settings, model->vocabulary, &unembedded);
  model->tokenizer = tokenizer;
  if (embeds(model))
    return;
  if (tokenizer->eos >= 0)
    fail_on_node(member(files.tokenizer, "post_processor"),
                 "a post_processor that adds a last token is only for an embedding model, which "
                 "has the modules.json of sentence-transformers");
  model->chat = import_chat(spec, files.source, files.settings, tokenizer);
  if (!model->chat && files.beneath)
    model->chat = import_chat(spec, files.beneath->source, files.beneath->settings, tokenizer);
  if (model->chat && files.add_special_tokens &&
      files.add_special_tokens(files.tokenizer, model->chat)) {
    unembedded = (struct tokens){0};
    model->tokenizer = tokenizer =
        import_tokenizer(files.tokenizer, files.settings, model->vocabulary, &unembedded);
  }
  read_sampling(&model->sampling, files.generation);
  read_stops(model, find_stops(files.generation, config, model->family));
  if (model->chat && !spec->settings[KEY_CHAT].given)
    refuse_unembedded(model, &unembedded);
  if (model->chat)
    flag_chat_tokens(model, tokenizer);
}
