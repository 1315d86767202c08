/* Needle's answer, as the one line of JSON that Cactus's clients read. */
#include "../support/system.h"
#include "dialogue.h"

static const float least_confidence = 0.1F; /* for Needle 3 to deliver a call */

static const struct ng_tool *tool_of(const struct ng_dialogue *dialogue,
                                     const struct ng_json *call) {
  size_t i = 0;
  while (!ng_json_is(call->first, ng_tool_at(&dialogue->offered, i)->shown))
    i++; /* the grammar allows no other name */
  return ng_tool_at(&dialogue->offered, i);
}

static void write_calls(struct ng_buffer *out, const struct ng_dialogue *dialogue,
                        const struct ng_json *calls) {
  ng_buffer_add(out, "[");
  for (const struct ng_json *call = calls ? calls->first : NULL; call; call = call->next) {
    const char *name = tool_of(dialogue, call)->name;
    ng_buffer_add(out, "{\"name\":");
    ng_json_quote(out, name, strlen(name));
    ng_buffer_add(out, ",\"arguments\":");
    ng_json_write(out, call->first->next);
    ng_buffer_add(out, call->next ? "}," : "}");
  }
  ng_buffer_add(out, "]");
}

static void write_validation(struct ng_part *part, const char *request,
                             const struct ng_json *calls) {
  struct ng_buffer *out = &part->text, *heard = &part->dialogue->scratch;
  ng_buffer_clear(heard);
  ng_fold(heard, part->system.data, part->system.size);
  ng_buffer_add(heard, "\n");
  ng_buffer_append(heard, part->dialogue->heard.data, part->dialogue->heard.size);
  out->failed |= heard->failed || part->dialogue->heard.failed;
  ng_buffer_add(out, ",\"validation\":{\"ungrounded\":[");
  size_t start = out->size;
  for (const struct ng_json *call = calls->first; call && !out->failed; call = call->next)
    ng_list_ungrounded(out, tool_of(part->dialogue, call), call->first->next, heard->data);
  out->size -= out->size > start;
  ng_buffer_add(out, request && ng_is_negated(request, calls) ? "],\"negation\":true}"
                                                              : "],\"negation\":false}");
}

static void write_status(struct ng_buffer *out, const ng_session *session,
                         const struct ng_outcome *outcome, bool calls) {
  ng_buffer_add(out, outcome->calls && outcome->after_result && !calls ? "{\"type\":\"respond\""
                                                                       : "{\"type\":\"call\"");
  if (outcome->calls) {
    ng_buffer_add(out, ",\"success\":true,\"error\":null,\"error_code\":null,\"reason\":null");
    return;
  }
  bool overflow = outcome->ending == NG_ENDED_BY_CONTEXT;
  const char *error = overflow ? ng_error(session)
                      : outcome->ending == NG_ENDED_BY_GRAMMAR
                          ? "no token can finish the call"
                          : "the answer was cut before its calls were whole";
  ng_buffer_add(out, ",\"success\":false,\"error\":");
  ng_json_quote(out, error, strlen(error));
  ng_buffer_add(out, overflow ? ",\"error_code\":\"context_overflow\""
                              : ",\"error_code\":\"truncated\"");
  ng_buffer_add(out, ",\"reason\":\"runtime_failure\"");
}

static void write_number(struct ng_buffer *out, const char *before, double value, int decimals) {
  ng_buffer_add(out, before);
  ng_json_number(out, value, decimals);
}

size_t ng_report(ng_session *session, const char *request, const struct ng_outcome *outcome) {
  struct ng_part *part = session->part;
  struct ng_buffer *out = &part->text;
  struct ng_json_document document =
      ng_json_parse(outcome->calls ? outcome->calls : "[]", outcome->calls ? outcome->size : 2);
  const struct ng_json *calls = document.root;
  size_t count = calls ? calls->size : 0;
  ng_buffer_clear(out);
  out->failed = !calls || outcome->reasoning.failed;
  ng_buffer_clear(&part->overruled);
  for (const struct ng_json *call = count ? calls->first : NULL; call; call = call->next)
    ng_note_overruled(part, call->first->next,
                      part->dialogue->extraction.tools ? "" : tool_of(part->dialogue, call)->name);
  if (part->dialogue->extraction.tools) {
    ng_buffer_add(out, "");
    if (count)
      ng_json_write(out, calls->first->first->next);
    ng_json_free(&document);
    return 0;
  }
  bool suppressed = ng_language.generation == 3 && outcome->confidence < least_confidence;
  write_status(out, session, outcome, count);
  ng_buffer_add(out, ",\"function_calls\":");
  write_calls(out, part->dialogue, suppressed ? NULL : calls);
  if (ng_language.generation == 3) {
    ng_buffer_add(out, ",\"suppressed_calls\":");
    write_calls(out, part->dialogue, suppressed ? calls : NULL);
  }
  struct ng_passage reasoning = ng_trim((struct ng_passage){
      outcome->reasoning.data ? outcome->reasoning.data : "", outcome->reasoning.size, false});
  ng_buffer_add(out, reasoning.size ? ",\"reasoning\":" : ",\"reasoning\":null");
  if (reasoning.size)
    ng_json_quote(out, reasoning.text, reasoning.size);
  write_number(out, ",\"confidence\":", outcome->confidence, 4);
  write_number(out, ",\"prefill_tps\":", outcome->prefill_rate, 1);
  write_number(out, ",\"decode_tps\":", outcome->decode_rate, 1);
  write_number(out, ",\"peak_ram_mb\":", ng_peak_megabytes(), 1);
  if (count && !suppressed)
    write_validation(part, request, calls);
  ng_buffer_add(out, "}");
  ng_json_free(&document);
  return suppressed ? 0 : count;
}
