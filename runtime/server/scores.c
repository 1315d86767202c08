/* Reads a request's `logit_bias`, and writes its log-probabilities. */
#include "openai.h"

int ng_load_biases(struct ng_exchange *exchange) {
  const struct ng_json *object = ng_given(exchange->request, "logit_bias");
  size_t vocabulary = ng_describe()->vocabulary;
  if (!object || (object->type >= NG_JSON_ARRAY && !object->size))
    return NG_OK;
  if (object->type != NG_JSON_OBJECT)
    return ng_fail(exchange->session, NG_BAD_ARGUMENT,
                   "logit_bias must be an object of token ids and numbers, such as {\"7\":-100}");
  for (const struct ng_json *member = object->first; member; member = member->next) {
    unsigned long id = strtoul(member->key, NULL, 10);
    if (!member->key_size || strspn(member->key, "0123456789") < member->key_size ||
        id >= vocabulary)
      return ng_fail(exchange->session, NG_BAD_ARGUMENT,
                     "logit_bias: '%.40s' is not one of this model's token ids, from 0 to %zu",
                     member->key, vocabulary - 1);
    float bias = member->type == NG_JSON_NUMBER ? strtof(member->text, NULL) : __builtin_nanf("");
    ng_buffer_append(&exchange->biases, &(ng_bias){(int32_t)id, bias}, sizeof(ng_bias));
  }
  exchange->query.logit_bias = exchange->biases.data;
  exchange->query.bias_count = object->size;
  return exchange->biases.failed ? ng_out_of_memory(exchange->session) : NG_OK;
}

void ng_write_real(struct ng_buffer *out, float value) {
  char text[32];
  snprintf(text, sizeof text, "%.9g", (double)value);
  ng_buffer_add(out, __builtin_isfinite(value) ? text : "null");
}

/* Leaves the object open. */
static void write_chance(struct ng_buffer *out, ng_logprob chance, bool with_bytes) {
  size_t size = 0;
  const char *spelling = ng_spelling(ng_language.tokenizer, chance.id, &size);
  ng_json_print(out, "{\"token\":%b,\"logprob\":", spelling, size);
  ng_write_real(out, chance.logprob);
  if (!with_bytes)
    return;
  ng_buffer_add(out, ",\"bytes\":[");
  for (size_t i = 0; i < size; i++)
    ng_json_print(out, i ? ",%u" : "%u", (size_t)(uint8_t)spelling[i]);
  ng_buffer_add(out, "]");
}

void ng_write_scores(struct ng_buffer *out, const struct ng_exchange *exchange, size_t first,
                     bool with_bytes) {
  size_t count = exchange->result->logprob_count, top = exchange->query.top_logprobs;
  ng_buffer_add(out, "[");
  for (size_t i = first; i < count; i++) {
    const ng_token *score = &exchange->result->logprobs[i];
    write_chance(out, score->own, with_bytes);
    ng_buffer_add(out, ",\"top_logprobs\":[");
    for (size_t rank = 0; rank < top; rank++) {
      write_chance(out, score->top[rank], with_bytes);
      ng_buffer_add(out, rank + 1 < top ? "}," : "}");
    }
    ng_buffer_add(out, i + 1 < count ? "]}," : "]}");
  }
  ng_buffer_add(out, "]");
}
