/* Reads a request's `logit_bias`, which replaces that of --logit-bias. */
#include "openai.h"

int ng_load_biases(struct ng_exchange *exchange) {
  const struct ng_json *object = ng_given(exchange->request, "logit_bias");
  size_t vocabulary = ng_describe()->vocabulary;
  if (object)
    exchange->query.bias_count = 0;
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
