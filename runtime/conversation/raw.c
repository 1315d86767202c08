/* The functions that bypass the chat template: continuing raw text or token ids, tokenizing, and
 * feeding ids for their logits. In raw text, the spelling of a special token is read as that
 * token. */
#include "../session/logprobs.h"
#include "conversation.h"

static bool read_token(void *context, int32_t id) {
  struct ng_decoder *decoder = context;
  size_t size = 0, before = decoder->text.size;
  const char *spelling = ng_spelling(ng_language.tokenizer, id, &size);
  if (ng_is_stop(id))
    return false;
  ng_emit(decoder, id);
  ng_write(decoder, &decoder->text, spelling, size);
  ng_note_token(decoder, id, before);
  return ng_stream_text(decoder, decoder->text.size);
}

/* Appends the ids of a raw text. `first` says that the text starts the sequence, where some
 * tokenizers put a space before it. `inside` says that it continues earlier text, and so must
 * not get such a space. */
static void encode_raw(const char *text, size_t size, bool first, bool inside,
                       struct ng_buffer *ids) {
  const struct ng_passage passages[] = {
      {" ", first && size && ng_language.tokenizer->dummy_prefix, true}, {text, size, true}};
  struct ng_tail tail = {.inside = inside};
  ng_extend_tail(&tail, passages, 2);
  ng_encode_tail(ng_language.tokenizer, &tail, ids);
  ng_free_tail(&tail);
}

/* Whether the sequence ends with a special token, after which the tokenizer starts a new text. */
static bool starts_anew(const struct ng_sequence *sequence) {
  const struct ng_buffer *ids = sequence->pending.size ? &sequence->pending : &sequence->log;
  size_t count = sequence->pending.size ? ng_count(ids) : ng_position(sequence->session);
  bool known = sequence->pending.size || !ng_model.description.endless;
  return ng_language.tokenizer->prepend != NG_PREPEND_FIRST_IF_LACKING && known &&
         ng_added_flags(ng_language.tokenizer, ((const int32_t *)ids->data)[count - 1]) &
             NG_ADDED_CONTROL;
}

/* Needle keeps the start of its prompt in view after its sliding window has moved on, as an
 * attention sink. If this prompt starts the sequence and has the special token that ends a sink,
 * everything up to that token becomes the sink. */
static void find_sink(struct ng_sequence *sequence, const int32_t *ids, size_t count) {
  const struct ng_cursor *cursor = sequence->session->machine.state;
  for (size_t i = 0; i < count && i < ng_model.description.max_prefix; i++)
    if (!cursor->position && !cursor->sink && ids[i] == ng_language.sink_end)
      ng_restart(sequence, i + 1, NG_HEAD_NONE);
}

/* Records the log-probability of the next token of an echoed prompt, and its range in the text.
 * A leading space that the tokenizer added is not in the text, and is left out of the range. */
static void score_echoed(struct ng_decoder *decoder, int32_t id, const float *logits) {
  size_t count = decoder->logprobs.size / sizeof(ng_token), size = 0;
  size_t start = count ? ((ng_token *)decoder->logprobs.data)[count - 1].end : 0;
  const char *spelling = ng_spelling(ng_language.tokenizer, id, &size);
  size -= size && *spelling == ' ' && ng_buffer_text(&decoder->text, "")[start] != ' ';
  ng_token token = {start, smaller(start + size, decoder->text.size), .own.id = id};
  ng_score_token(decoder->sampler.sequence->session->machine.kernels, logits,
                 decoder->sampler.query->top_logprobs, &token);
  ng_buffer_append(&decoder->logprobs, &token, sizeof token);
}

/* Runs the model over the prompt to get the log-probability of each of its tokens. It then seeks
 * back to position 0, so the prefill that follows finds the prompt in the KV cache. */
static int score_prompt(struct ng_conversation *conversation, bool has_bos) {
  ng_session *session = conversation->session;
  struct ng_decoder *decoder = &conversation->decoder;
  const int32_t *ids = conversation->prompt.data;
  size_t count = ng_count(&conversation->prompt);
  if (!has_bos)
    score_echoed(decoder, *ids, NULL);
  for (size_t at = 1, rows = 0; at < count; at += rows) {
    if (session->interrupt && session->interrupt(session->interrupt_user))
      return ng_fail(session, NG_INTERRUPTED, "interrupted");
    rows = smaller(count - at, ng_rows_at_once(session));
    ng_advance(&conversation->sequence, ids + at - 1, rows, decoder->sampler.logits, rows);
    for (size_t row = 0; row < rows; row++)
      score_echoed(decoder, ids[at + row],
                   decoder->sampler.logits + row * ng_model.description.vocabulary);
  }
  decoder->result.logprob_count = decoder->logprobs.size / sizeof(ng_token);
  conversation->sequence.prefilled += count;
  ng_seek(&conversation->sequence, 0);
  return NG_OK;
}

/* Starts the answer's text with the prompt, which is `text` or else the query's ids. */
static int echo(struct ng_conversation *conversation, const char *text) {
  struct ng_decoder *decoder = &conversation->decoder;
  const ng_query *query = ng_query_of(conversation);
  ng_buffer_add(&decoder->text, text ? text : "");
  for (size_t i = 0, size = 0; !text && i < query->id_count; i++) {
    const char *spelling = ng_spelling(ng_language.tokenizer, query->ids[i], &size);
    ng_buffer_append(&decoder->text, spelling, size);
  }
  decoder->released = decoder->text.size;
  return query->logprobs ? score_prompt(conversation, text && ng_language.tokenizer->bos >= 0)
                         : NG_OK;
}

static int write_prompt(struct ng_conversation *conversation, const char *text) {
  ng_session *session = conversation->session;
  const ng_query *query = ng_query_of(conversation);
  struct ng_buffer *prompt = &conversation->prompt;
  bool first = !ng_position(session) && !prompt->size;
  if (text && first && ng_language.tokenizer->bos >= 0)
    ng_add_id(prompt, ng_language.tokenizer->bos);
  if (text)
    encode_raw(text, strlen(text), first, !first && !starts_anew(&conversation->sequence), prompt);
  else
    ng_buffer_append(prompt, query->ids, query->id_count * sizeof *query->ids);
  if (prompt->failed)
    return ng_out_of_memory(session);
  if (!prompt->size)
    return ng_fail(session, NG_BAD_ARGUMENT, "the prompt is empty");
  return ng_check_room(session, session->machine.state, ng_count(prompt));
}

static int generate(struct ng_conversation *conversation) {
  struct ng_buffer *prompt = &conversation->prompt;
  size_t room = ng_room(conversation->session->machine.state) - ng_count(prompt);
  int status = ng_prefill(&conversation->sequence, prompt->data, ng_count(prompt), true);
  /* An endless sequence may be unable to seek back to before the interrupted prompt, and raw text
   * is not kept for computing it again. */
  if (status && ng_model.description.endless)
    ng_reset(conversation->session);
  if (status)
    return status;
  ng_buffer_clear(&conversation->sequence.pending);
  ng_decode(&conversation->decoder, prompt, room + 1, read_token, &conversation->decoder);
  return NG_OK;
}

int ng_continue(ng_session *session, const char *text, const ng_options *options,
                ng_answer *answer) {
  struct ng_conversation *conversation = session->conversation;
  const ng_query *query = ng_query_of(conversation);
  int status = ng_check_generates(session);
  if (status || (status = ng_check_string(session, !text && query->ids ? "" : text)) ||
      (status = ng_check_ids(session, query->ids, query->id_count)))
    return status;
  if (query->echo)
    ng_reset(session);
  if ((status = ng_render_queued(session)) || (status = ng_start_turn(conversation, &options)) ||
      (status = write_prompt(conversation, text)) ||
      (status = ng_begin_answer(conversation, ng_position(session), options)))
    return status;
  conversation->decoder.reports = false;
  find_sink(&conversation->sequence, conversation->prompt.data, ng_count(&conversation->prompt));
  if ((query->echo && (status = echo(conversation, text))) ||
      (!query->prompt_only && (status = generate(conversation))))
    return status;
  if (query->prompt_only) {
    conversation->decoder.ending = NG_ENDED_BY_MAX_TOKENS;
    conversation->sequence.prefilled += ng_count(&conversation->prompt); /* none counts as cached */
  }
  ng_finish_answer(conversation, 0);
  ng_describe_answer(conversation, answer);
  if (text && !query->echo && !query->prompt_only) {
    ng_record_user(&conversation->history, text);
    ng_record_answer(&conversation->history, "", &conversation->decoder.result);
  }
  return conversation->decoder.text.failed ? ng_out_of_memory(session) : NG_OK;
}

int ng_tokenize(ng_session *session, const char *text, size_t size, const int32_t **ids,
                size_t *count) {
  struct ng_buffer *prompt = &session->conversation->prompt;
  int status = ng_check_text(session, text, size);
  if (status)
    return status;
  ng_buffer_clear(prompt);
  encode_raw(text, size, true, false, prompt);
  if (prompt->failed)
    return ng_out_of_memory(session);
  *ids = prompt->data;
  *count = ng_count(prompt);
  return NG_OK;
}

const char *ng_token_bytes(int32_t id, size_t *size) {
  *size = 0;
  return ng_language.tokenizer && id >= 0 ? ng_spelling(ng_language.tokenizer, id, size) : "";
}

int ng_feed(ng_session *session, const int32_t *ids, size_t count, float *logits, size_t rows) {
  struct ng_sequence *sequence = &session->conversation->sequence;
  if ((rows && !logits) || rows > count)
    return ng_fail(session, NG_BAD_ARGUMENT, "the logits are NULL, or have more rows than tokens");
  int status = ng_check_generates(session);
  if (status || (status = ng_render_queued(session)) ||
      (status =
           ng_check_room(session, session->machine.state, count + ng_count(&sequence->pending))) ||
      (status = ng_check_ids(session, ids, count)))
    return status;

  ng_advance(sequence, ids, count, logits, rows);
  return NG_OK;
}
