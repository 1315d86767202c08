/* Decodes Needle's answer, whose tokens are
 * [<think>REASONING</think>]<tool_call>CALLS</tool_call><|im_end|>. Only the reasoning is free
 * text. The calls are decoded under their grammar, and elsewhere the model chooses among a few
 * special tokens. */
#include "../session/sample.h"
#include "needle.h"

enum { MOST_REASONING = 256 };

struct reader {
  struct ng_conversation *conversation;
  struct ng_decoder *decoder;
  enum { OPENING, THINKING, CALLING, STOPPED } stage;
  int32_t think, end_think, call, stop;
  size_t thoughts;
};

static int32_t special_id(const char *text) {
  return ng_find_added(ng_language.tokenizer, text);
}

/* Returns the id of a text that is a single token, or else -1. */
static int32_t token_of(const struct reader *reader, const char *text) {
  struct ng_buffer *ids = &reader->conversation->state->scratch;
  ng_buffer_clear(ids);
  ng_encode(ng_language.tokenizer, (struct ng_passage[]){ng_with_specials(text)}, 1, ids);
  return ng_count(ids) == 1 ? *(int32_t *)ids->data : -1;
}

/* Lets the model choose between reasoning, calling and stopping. `filler` is one other token
 * that may come first, or -1. */
static void await_opening(struct reader *reader, int32_t filler) {
  reader->stage = OPENING;
  memcpy(reader->decoder->among, (int32_t[]){reader->call, reader->think, filler, reader->stop},
         sizeof reader->decoder->among);
}

static void start_thinking(struct reader *reader) {
  reader->stage = THINKING;
  reader->think = reader->decoder->among[0] = -1;
}

static void start_calling(struct reader *reader) {
  struct ng_sampler *sampler = &reader->decoder->sampler;
  reader->stage = CALLING;
  reader->decoder->needs_logits = !reader->conversation->offer.schema.tools ||
                                  !ng_query_of(reader->conversation)->skips_confidence;
  ng_start_calls(reader->conversation, true);
  reader->decoder->among[0] = -1;
  ng_start_grammar(reader->decoder,
                   ng_calls_grammar(&reader->conversation->offer, sampler->options), false);
}

/* Streams the calls so far. Needle's confidence is known only at the end of the answer, so calls
 * that may yet be held back wait until they are `judged`. A schema's value is not streamed as a
 * call. */
static bool tell_calls(struct ng_conversation *conversation, bool judged) {
  if (!ng_query_of(conversation)->listener || conversation->offer.schema.tools)
    return true;
  return (!judged && ng_needed_confidence(conversation) > 0) || ng_stream_calls(conversation);
}

static bool read_token(void *context, int32_t id) {
  struct reader *reader = context;
  bool wanted = true;
  if (reader->stage == THINKING && ng_is_stop(id))
    id = reader->end_think;
  if (reader->stage == CALLING) {
    wanted = tell_calls(reader->conversation, false);
  } else if (id == reader->call) {
    start_calling(reader);
  } else if (reader->stage == THINKING && id == reader->end_think) {
    await_opening(reader, token_of(reader, "\n"));
  } else if (reader->stage == THINKING) {
    wanted = ng_stream_thought(reader->conversation, id);
    if (++reader->thoughts == MOST_REASONING)
      memcpy(reader->decoder->among, (int32_t[]){reader->end_think, -1, -1, -1},
             sizeof reader->decoder->among);
  } else if (id == reader->think) {
    start_thinking(reader);
  } else if (id == reader->stop) {
    reader->stage = STOPPED;
  } else {
    await_opening(reader, -1);
  }
  ng_emit(reader->decoder, id);
  if (reader->stage == THINKING)
    ng_exempt_thoughts(reader->decoder);
  return wanted && reader->stage != STOPPED && !ng_is_value_finished(reader->decoder) &&
         ng_call_back(reader->decoder, "", 0);
}

/* Returns the confidence head's probability for the sequence so far, or 1 if there is no such
 * head. */
static float read_confidence_head(struct ng_conversation *conversation) {
  const struct ng_machine *machine = &conversation->session->machine;
  float logit = 0;
  if (!ng_model.description.has_confidence)
    return 1;
  ng_advance(&conversation->sequence, NULL, 0, NULL, 0);
  machine->kernels->read_head(machine->state, &logit);
  float odds = ng_exp(logit < 0 ? logit : -logit);
  return (logit < 0 ? odds : 1) / (1 + odds);
}

void ng_decode_calls(struct ng_conversation *conversation, size_t room) {
  struct ng_protocol_state *state = conversation->state;
  struct ng_decoder *decoder = &conversation->decoder;
  const struct ng_matcher *matcher = &decoder->sampler.stream.matcher;
  struct ng_answer_parts *parts = &conversation->parts;
  int32_t end = special_id("<|im_end|>");
  /* A model that has read a result may just stop, and fine-tunes open with a lone space. */
  bool may_stop = state->message.root && !decoder->sampler.options->must_call;
  struct reader reader = {conversation,
                          decoder,
                          OPENING,
                          special_id("<think>"),
                          special_id("</think>"),
                          special_id("<tool_call>"),
                          may_stop ? end : -1,
                          0};
  if (ng_language.thinks_first)
    start_thinking(&reader);
  else
    await_opening(&reader, token_of(&reader, " "));
  if (ng_call_back(decoder, "", 0))
    ng_decode(decoder, &conversation->prompt, room, read_token, &reader);
  if (reader.stage == STOPPED) {
    decoder->ids.size -= sizeof end;
    state->size = strlen(state->calls = "[]");
  } else {
    if (ng_is_value_finished(decoder)) {
      state->calls = matcher->text.data;
      state->size = matcher->now.text;
      ng_emit(decoder, special_id("</tool_call>"));
    }
    ng_add_id(&conversation->sequence.pending, end);
  }
  float judged = state->calls ? read_confidence_head(conversation) : 0;
  parts->weakest = ng_lowest_probability(decoder, 0, SIZE_MAX, conversation->offer.schema.tools);
  parts->confidence = parts->decision = judged < parts->weakest ? judged : parts->weakest;
  if (state->calls && reader.stage == CALLING)
    tell_calls(conversation, true);
  ng_buffer_append(&state->recent_ids, decoder->ids.data, decoder->ids.size);
  ng_add_id(&state->recent_ids, end);
  if (!state->recent_ids.failed)
    state->recent_ids.size -= conversation->sequence.pending.size;
}
