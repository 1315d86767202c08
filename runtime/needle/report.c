/* Writes Needle's answer as the line of JSON that clients of Cactus's engine expect. */
#include "../support/system.h"
#include "needle.h"

static void write_validation(struct ng_conversation *conversation, const char *request,
                             const struct ng_json *calls) {
  struct ng_buffer *out = &conversation->parts.report, *evidence = &conversation->state->scratch;
  ng_buffer_clear(evidence);
  ng_fold(evidence, conversation->system.data, conversation->system.size);
  ng_buffer_add(evidence, "\n");
  ng_buffer_append(evidence, conversation->state->evidence.data,
                   conversation->state->evidence.size);
  out->failed |= evidence->failed || conversation->state->evidence.failed;
  ng_buffer_add(out, ",\"validation\":{\"ungrounded\":[");
  size_t start = out->size;
  for (const struct ng_json *call = calls->first; call && !out->failed; call = call->next)
    ng_list_ungrounded(out, ng_tool_of(&conversation->offer, call), call->first->next,
                       evidence->data);
  out->size -= out->size > start;
  ng_buffer_add(out, request && ng_is_negated(request, calls) ? "],\"negation\":true}"
                                                              : "],\"negation\":false}");
}

static void write_status(struct ng_buffer *out, const struct ng_conversation *conversation,
                         bool calls) {
  const struct ng_protocol_state *state = conversation->state;
  enum ng_ending ending = conversation->decoder.ending;
  ng_buffer_add(out, state->calls && state->message.root && !calls ? "{\"type\":\"respond\""
                                                                   : "{\"type\":\"call\"");
  if (state->calls) {
    ng_buffer_add(out, ",\"success\":true,\"error\":null,\"error_code\":null,\"reason\":null");
    return;
  }
  bool overflow = ending == NG_ENDED_BY_CONTEXT;
  const char *error = ending == NG_ENDED_BY_GRAMMAR
                          ? "no token can finish the call"
                          : "the answer was cut before its calls were whole";
  error = overflow ? ng_error(conversation->session) : error;
  ng_json_print(out, ",\"success\":false,\"error\":%q,\"error_code\":%q,\"reason\":%q", error,
                overflow ? "context_overflow" : "truncated", "runtime_failure");
}

static void write_number(struct ng_buffer *out, const char *before, double value, int decimals) {
  ng_buffer_add(out, before);
  ng_json_number(out, value, decimals);
}

size_t ng_report(struct ng_conversation *conversation, const char *request) {
  const struct ng_protocol_state *state = conversation->state;
  const struct ng_offer *offer = &conversation->offer;
  struct ng_decoder *decoder = &conversation->decoder;
  struct ng_buffer *out = &conversation->parts.report;
  struct ng_json_document document =
      ng_json_parse(state->calls ? state->calls : "[]", state->calls ? state->size : 2);
  const struct ng_json *calls = document.root;
  const struct ng_json *first = calls ? calls->first : NULL;
  size_t count = calls ? calls->size : 0;
  bool suppressed = conversation->parts.confidence < ng_needed_confidence(conversation);
  decoder->text.failed |= !calls;
  for (const struct ng_json *call = first; call; call = call->next) {
    const char *name = offer->schema.tools ? "" : ng_tool_of(offer, call)->name;
    ng_note_overruled_call(conversation, call, name);
    if (offer->schema.tools)
      ng_json_write(&decoder->text, call->first->next);
    else
      ng_add_call(&conversation->parts, name, call->first->next);
  }
  if (decoder->ending != NG_ENDED_BY_CALLBACK)
    ng_stream_text(decoder, decoder->text.size);
  ng_finish_answer(conversation, suppressed ? 0 : count);
  if (offer->schema.tools) {
    ng_json_free(&document);
    return 0;
  }
  write_status(out, conversation, count);
  ng_json_print(out, ",\"function_calls\":%s", ng_buffer_text(&conversation->parts.calls, "[]"));
  /* Needle 2's answer has neither of these fields, so they are there only where they can matter. */
  if (ng_language.thinks_first || ng_query_of(conversation)->min_confidence > 0)
    ng_json_print(out, ",\"suppressed_calls\":%s", ng_suppressed_calls(conversation->session));
  if (conversation->parts.overruled.size)
    ng_json_print(out, ",\"overruled\":%s", ng_overruled(conversation->session));
  const char *reasoning = ng_reasoning(conversation->session);
  ng_json_print(out, *reasoning ? ",\"reasoning\":%q" : ",\"reasoning\":null", reasoning);
  write_number(out, ",\"confidence\":", conversation->parts.confidence, 4);
  write_number(out, ",\"prefill_tps\":", state->prefill_rate, 1);
  write_number(out, ",\"decode_tps\":", state->decode_rate, 1);
  write_number(out, ",\"peak_ram_mb\":", ng_peak_megabytes(), 1);
  if (count && !suppressed)
    write_validation(conversation, request, calls);
  ng_buffer_add(out, "}");
  ng_json_free(&document);
  return suppressed ? 0 : count;
}
