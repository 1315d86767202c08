/* Ollama corrects its published files as it loads them, in llama/compat/llama-ollama-compat.cpp for
 * llama.cpp and in model/models/gemma3/model_text.go for its own engine. The signs by which a file
 * is recognised, and the right values, are taken from there and from the released checkpoints. */
#include "gguf.h"

#include "../../../runtime/support/names.h"

/* Ollama keeps the template outside the file. This one gives the prompts of Gemma 3's own, in which
 * the system message opens the user's first turn. */
static const char gemma3_template[] =
    "{{ bos_token }}{% set system = messages[0].role == 'system' %}"
    "{% for turn in messages[1 if system else 0:] %}"
    "{% if turn.role != ('assistant' if loop.index0 % 2 else 'user') %}"
    "{{ raise_exception('The user and the model must take turns.') }}{% endif %}"
    "{{ '<start_of_turn>' + ('model' if loop.index0 % 2 else 'user') + '\\n' }}"
    "{% if system and loop.first %}{{ messages[0].content + '\\n\\n' }}{% endif %}"
    "{{ turn.content | trim + '<end_of_turn>\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<start_of_turn>model\\n' }}{% endif %}";

static void drop(struct node metadata, const char *key) {
  ng_json_remove((struct ng_json *)metadata.value, key);
}

static void supply(struct node metadata, const char *key, enum ng_json_type type,
                   const char *text) {
  if (!member(metadata, key).value)
    put(metadata, key, made_value(metadata, type, text));
}

static void replace(struct node metadata, const char *key, enum ng_json_type type,
                    const char *text) {
  drop(metadata, key);
  supply(metadata, key, type, text);
}

/* Where the file has both keys, the one with the new name holds. */
static void rename_key(struct node metadata, const char *old, const char *new) {
  if (!member(metadata, new).value)
    put(metadata, new, member(metadata, old));
  drop(metadata, old);
}

static double number_or_zero(struct node metadata, const char *key) {
  return real_or(member(metadata, key), 0, 1e12, 0);
}

/* Returns whether the file has any tensor of the vision tower or its projector. */
static bool pass_over_vision(struct tensor_source *stored) {
  bool found = false;
  for (struct entry *entry = stored->entries; entry < stored->entries + stored->count; entry++)
    if (starts_with(entry->name, "v.") || starts_with(entry->name, "mm."))
      found = entry->taken = true;
  return found;
}

static bool has_gemma3_quirk(struct node metadata) {
  static const char *const keys[] = {
      "gemma3.mm.tokens_per_image", "gemma3.rope.global.freq_base", "gemma3.rope.local.freq_base",
      "tokenizer.ggml.add_padding_token", "tokenizer.ggml.add_unknown_token"};
  for (size_t i = 0; i < COUNT(keys); i++)
    if (member(metadata, keys[i]).value)
      return true;
  return !member(metadata, "gemma3.attention.layer_norm_rms_epsilon").value;
}

/* Cuts the lists of tokens to the embedding's size. They may go on with special tokens for
 * images. */
static void trim_vocabulary(struct gguf *gguf) {
  static const char *const keys[] = {"tokens", "scores", "token_type"};
  const struct entry *embedding = find_entry(&gguf->tensors, "token_embd.weight");
  for (size_t i = 0; embedding && i < COUNT(keys); i++) {
    struct node list = member(gguf->metadata, format("tokenizer.ggml.%s", keys[i]));
    if (!has_type(list, NG_JSON_ARRAY) || list.value->size <= embedding->shape[0])
      continue;
    struct ng_json *array = (struct ng_json *)list.value, **link = &array->first;
    for (array->size = 0; array->size < embedding->shape[0]; array->size++)
      link = &(*link)->next;
    *link = NULL;
  }
}

static void correct_gemma3_rope(struct node metadata) {
  enum { LONG_CONTEXT = 131072 };
  rename_key(metadata, "gemma3.rope.global.freq_base", "gemma3.rope.freq_base");
  rename_key(metadata, "gemma3.rope.local.freq_base", "gemma3.rope.freq_base_swa");
  rename_key(metadata, "gemma3.rope.scaling.beta_fast", "gemma3.rope.scaling.yarn_beta_fast");
  rename_key(metadata, "gemma3.rope.scaling.beta_slow", "gemma3.rope.scaling.yarn_beta_slow");
  rename_key(metadata, "gemma3.rope.scaling.extrapolation_factor",
             "gemma3.rope.scaling.yarn_ext_factor");
  supply(metadata, "gemma3.rope.freq_base", NG_JSON_NUMBER, "1e6");
  /* The 4B, 12B and 27B models slow RoPE by 8, which their files do not say. They are known by
   * their context or, since the oldest files understate that, by their numbers of layers. */
  const char *layers = format("%.0f", number_or_zero(metadata, "gemma3.block_count"));
  if (number_or_zero(metadata, "gemma3.context_length") >= LONG_CONTEXT ||
      ng_is_listed(layers, "34 48 62"))
    supply(metadata, "gemma3.rope.scaling.factor", NG_JSON_NUMBER, "8");
}

static void correct_gemma3(struct gguf *gguf) {
  enum { GEMMA2_SOFT_CAP = 30 };
  struct node metadata = gguf->metadata;
  if (!pass_over_vision(&gguf->tensors) && !has_gemma3_quirk(metadata))
    return;
  correct_gemma3_rope(metadata);
  /* The converter once filled in Gemma 2's soft cap, which Gemma 3 does not have. A model that does
   * have it, such as Rnj-1, is told apart by a window as long as its context. */
  if (number_or_zero(metadata, "gemma3.final_logit_softcapping") == GEMMA2_SOFT_CAP &&
      number_or_zero(metadata, "gemma3.attention.sliding_window") <
          number_or_zero(metadata, "gemma3.context_length"))
    drop(metadata, "gemma3.final_logit_softcapping");
  supply(metadata, "gemma3.attention.layer_norm_rms_epsilon", NG_JSON_NUMBER, "1e-6");
  supply(metadata, "tokenizer.ggml.add_space_prefix", NG_JSON_BOOLEAN, "false");
  supply(metadata, "tokenizer.chat_template", NG_JSON_STRING, gemma3_template);
  trim_vocabulary(gguf);
}

/* The file may give the MLP's size as the checkpoint's config does, before it is adjusted. */
static void correct_lfm2(struct gguf *gguf) {
  const struct entry *gate = find_entry(&gguf->tensors, "blk.0.ffn_gate.weight");
  if (!gate || !find_entry(&gguf->tensors, "output_norm.weight"))
    return; /* llama.cpp's converter calls that norm token_embd_norm */
  replace(gguf->metadata, "lfm2.feed_forward_length", NG_JSON_NUMBER,
          format("%zu", gate->shape[0]));
  replace(gguf->metadata, "tokenizer.ggml.pre", NG_JSON_STRING, "lfm2");
}

/* A Llama 3 file may not name its pre-tokenizer. It is recognised by the id of <|eot_id|>. */
static void correct_llama(struct gguf *gguf) {
  enum { END_OF_TURN = 128009 };
  struct node pre = member(gguf->metadata, "tokenizer.ggml.pre");
  if (pre.value && *json_text(pre) && !equal(json_text(pre), "default"))
    return;
  struct node token = first_child(member(gguf->metadata, "tokenizer.ggml.tokens"), NG_JSON_ARRAY);
  for (size_t id = 0; token.value && id < END_OF_TURN; id++)
    token = next_sibling(token);
  if (ng_json_is(token.value, "<|eot_id|>"))
    replace(gguf->metadata, "tokenizer.ggml.pre", NG_JSON_STRING, "llama-bpe");
}

void correct_ollama(struct gguf *gguf) {
  const struct ng_json *architecture = member(gguf->metadata, "general.architecture").value;
  if (ng_json_is(architecture, "gemma3"))
    correct_gemma3(gguf);
  else if (ng_json_is(architecture, "lfm2"))
    correct_lfm2(gguf);
  else if (ng_json_is(architecture, "llama"))
    correct_llama(gguf);
}
