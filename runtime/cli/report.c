/* The JSON that the command line and the server both write: an answer with its log-probabilities,
 * and the shares of ng_choose. */
#include "../json/json.h"
#include "text.h"

/* Writes the members for one token, and leaves its object open. */
static void write_logprob(struct ng_buffer *out, ng_logprob token, unsigned members) {
  size_t size = 0;
  const char *bytes = ng_token_bytes(token.id, &size);
  ng_json_print(out, members & NG_WITH_IDS ? "{\"id\":%u," : "{", (size_t)token.id);
  ng_json_print(out, "\"token\":%b,\"logprob\":", bytes, size);
  ng_json_float(out, token.logprob);
  if (!(members & NG_WITH_BYTES))
    return;
  ng_buffer_add(out, ",\"bytes\":[");
  for (size_t i = 0; i < size; i++)
    ng_json_print(out, i ? ",%u" : "%u", (size_t)(uint8_t)bytes[i]);
  ng_buffer_add(out, "]");
}

void ng_write_logprobs(struct ng_buffer *out, const ng_result *result, size_t first, size_t top,
                       unsigned members) {
  ng_buffer_add(out, "[");
  for (size_t i = first; i < result->logprob_count; i++) {
    const ng_token *token = &result->logprobs[i];
    write_logprob(out, token->own, members);
    ng_buffer_add(out, ",\"top_logprobs\":[");
    for (size_t rank = 0; rank < top; rank++) {
      write_logprob(out, token->top[rank], members);
      ng_buffer_add(out, rank + 1 < top ? "}," : "}");
    }
    ng_buffer_add(out, i + 1 < result->logprob_count ? "]}," : "]}");
  }
  ng_buffer_add(out, "]");
}

void ng_write_answer(struct ng_buffer *out, const ng_result *result, const ng_query *query) {
  if (result->report)
    ng_buffer_append(out, result->report, strlen(result->report) - 1); /* without its } */
  else
    ng_json_print(out, "{\"text\":%b,\"truncated\":%s", result->text, result->size,
                  result->truncated ? "true" : "false");
  if (query->logprobs) {
    ng_buffer_add(out, ",\"logprobs\":");
    ng_write_logprobs(out, result, 0, query->top_logprobs, NG_WITH_IDS | NG_WITH_BYTES);
  }
  ng_buffer_add(out, "}");
}

int ng_write_choice(struct ng_buffer *out, ng_session *session, const ng_query *query,
                    const char *const *choices, size_t count) {
  float shares[NG_MAX_CHOICES];
  size_t best = 0;
  int status = ng_choose(session, query, choices, count, shares);
  if (status)
    return status;
  for (size_t i = 0; i < count; i++)
    best = shares[i] > shares[best] ? i : best;
  ng_json_print(out, "{\"choice\":%q,\"shares\":", choices[best]);
  for (size_t i = 0; i < count; i++) {
    ng_json_print(out, "%s%q:", i ? "," : "{", choices[i]);
    ng_json_float(out, shares[i]);
  }
  ng_buffer_add(out, "}}");
  return NG_OK;
}
