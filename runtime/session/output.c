/* Streams an answer to the caller; see output.h. */
#include "output.h"

#include "logprobs.h"

static bool end_answer(struct ng_decoder *decoder, enum ng_ending ending) {
  decoder->ending = ending;
  return false;
}

void ng_start_output(struct ng_decoder *decoder) {
  ng_restart_stops(&decoder->stops, 0);
  ng_buffer_clear(&decoder->logprobs);
  decoder->stops.found = false;
  decoder->released = decoder->checked = 0;
  decoder->result = (ng_result){.text = "", .reasoning = ""};
}

bool ng_call_back(struct ng_decoder *decoder, const char *text, size_t size) {
  const ng_options *options = decoder->sampler.options;
  return !options->callback || !options->callback(text, size, options->user) ||
         end_answer(decoder, NG_ENDED_BY_CALLBACK);
}

static bool tell_listener(struct ng_decoder *decoder, int event, const char *text, size_t size) {
  const ng_query *query = decoder->sampler.query;
  return !query->listener || !query->listener(event, text, size, query->user) ||
         end_answer(decoder, NG_ENDED_BY_CALLBACK);
}

/* Makes the result cover the text up to `end`, and each token that starts before there. Once the
 * answer has `ended`, that includes the tokens which only began a last character. */
static void show_result(struct ng_decoder *decoder, size_t end, bool ended) {
  ng_result *result = &decoder->result;
  const ng_token *tokens = result->logprobs = decoder->logprobs.data;
  size_t *count = &result->logprob_count;
  result->text = ng_buffer_text(&decoder->text, "");
  result->size = end;
  while (*count < decoder->logprobs.size / sizeof *tokens &&
         (tokens[*count].start < end || (ended && tokens[*count].end <= end)))
    ++*count;
}

static bool send_text(struct ng_decoder *decoder, size_t end) {
  size_t start = decoder->result.size;
  if (end <= start || decoder->text.failed)
    return true;
  char *text = decoder->text.data, next = text[end];
  show_result(decoder, end, false);
  text[end] = 0;
  bool wanted = tell_listener(decoder, NG_EVENT_TEXT, text + start, end - start) &&
                (decoder->reports || ng_call_back(decoder, text + start, end - start));
  text[end] = next;
  return wanted;
}

bool ng_stream_text(struct ng_decoder *decoder, size_t end) {
  struct ng_stops *stops = &decoder->stops;
  decoder->released = end;
  ng_find_stop(stops, decoder->sampler.query, decoder->text.data, end, "", 0);
  return send_text(decoder, smaller(stops->clear, end)) &&
         (!stops->found || end_answer(decoder, NG_ENDED_BY_STOP));
}

bool ng_stream_event(struct ng_decoder *decoder, int event, const char *text, size_t size) {
  if (decoder->stops.found)
    return end_answer(decoder, NG_ENDED_BY_STOP);
  if (!size && event != NG_EVENT_START)
    return true;
  ng_restart_stops(&decoder->stops, decoder->released);
  return (size || tell_listener(decoder, event, "", 0)) && send_text(decoder, decoder->released) &&
         (!size || tell_listener(decoder, event, text, size));
}

static void add_logprobs(struct ng_decoder *decoder, int32_t id, size_t start) {
  const struct ng_sampler *sampler = &decoder->sampler;
  struct ng_buffer *tokens = &decoder->logprobs;
  ng_token token = {start, decoder->text.size, .own.id = id};
  /* Tokens that spelt the opener of a call, which the model then declined, have left the text. */
  for (size_t count = tokens->size / sizeof token;
       count > decoder->result.logprob_count && ((ng_token *)tokens->data)[count - 1].end > start;
       count--)
    tokens->size -= sizeof token;
  ng_score_token(sampler->sequence->session->machine.kernels, sampler->own_logits.data,
                 sampler->query->top_logprobs, &token);
  ng_buffer_append(tokens, &token, sizeof token);
  decoder->result.logprobs = tokens->data;
}

/* A special token adds nothing to a chat's text, so its spelling is searched here. It comes after
 * all of the decoder's text, some of which may not have been released since it could open a call.
 */
void ng_note_token(struct ng_decoder *decoder, int32_t id, size_t start) {
  const ng_query *query = decoder->sampler.query;
  size_t size = 0;
  if (query->logprobs)
    add_logprobs(decoder, id, start);
  ng_text_of(id, &size);
  if (size || start < decoder->text.size || !query->stop_count)
    return;
  const char *spelling = ng_spelling(ng_language.tokenizer, id, &size);
  ng_find_stop(&decoder->stops, query, decoder->text.data, decoder->text.size, spelling, size);
}

/* The tokens that open and close a thought or a call never reach the text at all. In a model that
 * writes no text they are the fixed frame of its answer, which is of no use in part. */
bool ng_may_go_on(struct ng_decoder *decoder) {
  const ng_query *query = decoder->sampler.query;
  bool counts =
      query->stop_count && ng_model.description.writes_text && !decoder->sampler.looks_ahead;
  size_t count = counts ? ng_count(&decoder->ids) : 0;
  for (size_t i = decoder->checked; i < count && !decoder->stops.found; i++)
    if (ng_is_stop_string(query, ((const int32_t *)decoder->ids.data)[i])) {
      ng_restart_stops(&decoder->stops, decoder->released);
      decoder->stops.found = true;
    }
  decoder->checked = count;
  if (decoder->stops.found)
    return end_answer(decoder, NG_ENDED_BY_STOP);
  return !query->interrupt || !query->interrupt(query->user) ||
         end_answer(decoder, NG_ENDED_BY_CALLBACK);
}

void ng_finish_output(struct ng_decoder *decoder) {
  struct ng_buffer *text = &decoder->text;
  bool stopped = decoder->stops.found;
  text->failed |= decoder->stops.tail.failed || decoder->logprobs.failed;
  if (stopped) {
    text->size = smaller(decoder->stops.clear, text->size);
    ng_buffer_add(text, "");
    decoder->ending = NG_ENDED_BY_STOP;
  }
  if (decoder->ending != NG_ENDED_BY_CALLBACK)
    send_text(decoder, stopped ? text->size : decoder->released);
  show_result(decoder, text->size, !stopped);
}
