/* Renders Needle's turns. Its prompt format is fixed, so there is no chat template. A
 * conversation is a prefix with the system message and the tools, and then any number of turns,
 * of which the model sees the last sliding window. */
#include "../model/baked.h"
#include "../support/system.h"
#include "needle.h"

enum { EVIDENCE_BYTES = 8192, CLOSING_TOKENS = 2, DEFAULT_BUDGET = 512 };

/* Returns tokens per second, for `count` tokens since the time `start`. */
static double rate_of(size_t count, double start) {
  double seconds = ng_seconds() - start;
  return seconds > 0 ? (double)count / seconds : 0;
}

static void reset(struct ng_conversation *conversation) {
  ng_buffer_clear(&conversation->state->recent_ids);
  ng_buffer_clear(&conversation->state->evidence);
  conversation->state->begun = false;
}

static void track(struct ng_conversation *conversation, struct ng_checkpoint *checkpoint) {
  ng_track_ids(checkpoint, &conversation->state->recent_ids);
  ng_track_buffer(checkpoint, &conversation->state->evidence);
  NG_TRACK(checkpoint, conversation->state->begun);
}

static void close_protocol(struct ng_conversation *conversation) {
  struct ng_protocol_state *state = conversation->state;
  NG_FREE(state->prefix.data, state->recent_ids.data, state->evidence.data, state->scratch.data);
  ng_json_free(&state->message);
}

static int bake(struct ng_conversation *conversation, struct ng_buffer *parts) {
  const struct ng_offer *offer = &conversation->offer;
  int status = offer->declared.tools ? ng_prepare(conversation->session) : NG_OK;
  ng_buffer_append(&parts[NG_BAKED_EMBEDDINGS], offer->embeddings.data, offer->embeddings.size);
  if (conversation->sequence.log.size)
    ng_enter_prefix(conversation);
  return status;
}

static int check_turn(ng_session *session, const struct ng_turn *turn) {
  static const char *const specials[] = {"<|im_start|>", "<|im_end|>",  "<think>",     "</think>",
                                         "</tools>",     "<tool_call>", "</tool_call>"};
  if (turn->role == NG_SYSTEM)
    return ng_fail(session, NG_UNSUPPORTED, "Needle takes system facts only at the start");
  if (turn->role >= NG_CALLS)
    return ng_fail(session, NG_UNSUPPORTED,
                   "Needle takes only whole messages, and answers only a user's or a tool's");
  for (size_t i = 0; i < sizeof specials / sizeof *specials; i++)
    if (ng_find_added(ng_language.tokenizer, specials[i]) < 0)
      return ng_fail(session, NG_UNSUPPORTED, "this model's tokenizer lacks the marker %s",
                     specials[i]);
  return NG_OK;
}

/* Replaces each tool's name in the calls by the one that the model knows it by. */
static void show_names(const struct ng_toolset *set, const struct ng_json *calls) {
  for (const struct ng_json *call = calls->first; call; call = call->next) {
    struct ng_json *name = (struct ng_json *)ng_json_get(call, "name");
    for (size_t i = 0; name && i < set->count; i++)
      if (ng_json_is(name, set->tools[i].name))
        name->size = strlen(name->text = set->tools[i].shown);
  }
}

/* Appends a message, and the opening of the answer if it is not the assistant's. */
static void encode_message(struct ng_conversation *conversation, const struct ng_turn *turn) {
  struct ng_protocol_state *state = conversation->state;
  struct ng_passage passages[] = {ng_with_specials(state->begun ? "\n<|im_start|>user\n" : "\n"),
                                  ng_plain(turn->text), ng_with_specials(""),
                                  ng_with_specials("<|im_end|>\n<|im_start|>assistant\n")};
  ng_buffer_clear(&state->scratch);
  if (state->message.root) {
    ng_json_write(&state->scratch, state->message.root);
    passages[0] = ng_with_specials("\n<|im_start|>tool\n<tool_result>");
    passages[1] = (struct ng_passage){state->scratch.data, state->scratch.size, false};
    passages[2] = ng_with_specials("</tool_result>");
  }
  if (turn->role == NG_ASSISTANT) {
    passages[0] = ng_with_specials("<tool_call>");
    passages[2] = ng_with_specials("</tool_call>");
    passages[3] = ng_with_specials("<|im_end|>");
  }
  ng_encode(ng_language.tokenizer, passages, 4, &conversation->prompt);
  conversation->prompt.failed |= state->scratch.failed;
}

/* Messages that were added wait as pending tokens, and any number of them may be. Once they leave a
 * turn no room, they become part of `recent_ids`, of which the next turn reads as much as the
 * window shows after the prefix. That also happens whenever the prefix changes. */
static void retire_pending(struct ng_conversation *conversation) {
  struct ng_buffer *recent_ids = &conversation->state->recent_ids, *prompt = &conversation->prompt,
                   *pending = &conversation->sequence.pending;
  if (!ng_buffer_reserve(recent_ids, pending->size) || prompt->failed) {
    recent_ids->failed = false;
    prompt->failed = true;
    return;
  }
  ng_buffer_append(recent_ids, pending->data, pending->size);
  ng_buffer_keep_last(recent_ids, ng_model.description.window * sizeof(int32_t));
  ng_buffer_keep_last(prompt, prompt->size - pending->size);
  ng_buffer_clear(pending);
  ng_restart(&conversation->sequence, 0, NG_HEAD_NONE);
}

static int render(struct ng_conversation *conversation, struct ng_turn *turn) {
  struct ng_protocol_state *state = conversation->state;
  ng_session *session = conversation->session;
  int status = check_turn(session, turn);
  if (status)
    return status;
  if (turn->role == NG_PREFIX) {
    status = ng_plan_prefix(conversation, NULL, NULL);
    ng_buffer_append(&conversation->prompt, state->prefix.data, state->prefix.size);
    return status;
  }
  ng_json_free(&state->message);
  state->message = (struct ng_json_document){0};
  /* Unless it follows a call, a user's JSON is an ordinary request. */
  if (conversation->offer.called || turn->role == NG_ASSISTANT)
    state->message = ng_json_parse(turn->text, strlen(turn->text));
  const struct ng_json *json = state->message.root;
  if (turn->role == NG_ASSISTANT && (!json || json->type != NG_JSON_ARRAY))
    return ng_fail(session, NG_BAD_ARGUMENT, "an assistant's message must be a JSON list of calls");
  if (turn->role == NG_ASSISTANT)
    show_names(&conversation->offer.declared, json);
  encode_message(conversation, turn);
  turn->closing = CLOSING_TOKENS;
  /* Selecting the tools may mean computing the request's embedding. So first refuse a request that
   * would not fit the context even with an empty prefix. */
  size_t count = ng_count(&conversation->prompt) + turn->closing;
  size_t own = count - smaller(count, ng_count(&conversation->sequence.pending));
  status = ng_check_room(session, &(struct ng_cursor){0}, own);
  if (!status)
    status = ng_plan_prefix(conversation, json ? NULL : turn->text,
                            turn->options ? turn->options->tools : NULL);
  turn->cursor.position = turn->cursor.sink = (uint32_t)ng_count(&state->prefix);
  if (!status && count > ng_room(&turn->cursor) && own <= ng_room(&turn->cursor))
    retire_pending(conversation);
  return status;
}

/* Prefills the prompt. If the turn's prefix is not the sequence's, the sequence restarts with
 * the new prefix and the latest ids of the conversation. `prompt` is then replaced by all of those
 * ids, so that the result reports everything that the model was given. */
static int feed(struct ng_conversation *conversation, const struct ng_turn *turn) {
  struct ng_protocol_state *state = conversation->state;
  struct ng_buffer *recent_ids = &state->recent_ids, *prompt = &conversation->prompt;
  if (turn->role == NG_PREFIX)
    return ng_retrieves(&conversation->offer) ? NG_OK : ng_enter_prefix(conversation);
  if (ng_language.thinks_first)
    ng_encode(ng_language.tokenizer, (struct ng_passage[]){ng_with_specials("<think>\n")}, 1,
              prompt);
  double start = ng_seconds();
  ng_buffer_keep_last(recent_ids, ng_model.description.window * sizeof(int32_t));
  size_t earlier = recent_ids->size, known = ng_count(recent_ids);

  int status = NG_OK;
  if (!ng_buffer_reserve(recent_ids, prompt->size))
    return ng_out_of_memory(conversation->session);
  ng_buffer_append(recent_ids, prompt->data, prompt->size);
  if (!ng_has_prefix(conversation) || ng_position(conversation->session) > INT32_MAX) {
    known = 0;
    status = ng_enter_prefix(conversation);
    ng_buffer_clear(prompt);
    ng_buffer_append(prompt, state->prefix.data, state->prefix.size);
    ng_buffer_append(prompt, recent_ids->data, recent_ids->size);
  }
  size_t fresh = ng_count(recent_ids) - known;
  if (status ||
      ng_prefill(&conversation->sequence, (int32_t *)recent_ids->data + known, fresh, true)) {
    recent_ids->size = earlier;
    /* The next turn will start from the prefix again. */
    ng_restart(&conversation->sequence, 0, NG_HEAD_NONE);
    return NG_INTERRUPTED;
  }
  state->prefill_rate =
      rate_of(conversation->sequence.prefilled - conversation->prefilled_before, start);
  return NG_OK;
}

/* Appends every key and scalar of a JSON value, each on a line. */
static void add_evidence(struct ng_buffer *evidence, const struct ng_json *value) {
  ng_fold(evidence, value->key, value->key_size);
  ng_buffer_add(evidence, "\n");
  ng_fold(evidence, value->text, value->text ? value->size : 0);
  ng_buffer_add(evidence, "\n");
  for (const struct ng_json *child = value->first; child; child = child->next)
    add_evidence(evidence, child);
}

static void keep(struct ng_conversation *conversation, const struct ng_turn *turn) {
  struct ng_protocol_state *state = conversation->state;
  const struct ng_json *json = state->message.root;
  ng_offer_trial(&conversation->offer);
  conversation->offer.called =
      turn->role == NG_ASSISTANT && json->size && !ng_held_back_calls(conversation->message);
  if (turn->role == NG_ASSISTANT)
    return;
  ng_buffer_keep_last(&state->evidence, EVIDENCE_BYTES);
  add_evidence(&state->evidence,
               json ? json : &(struct ng_json){.text = turn->text, .size = strlen(turn->text)});
  state->begun = true;
}

static void refuse(struct ng_conversation *conversation) {
  conversation->state->calls = NULL;
  conversation->parts.confidence = 0;
  conversation->state->prefill_rate = conversation->state->decode_rate = 0;
  ng_report(conversation, NULL);
}

static int answer(struct ng_conversation *conversation, const struct ng_turn *turn, size_t room) {
  struct ng_protocol_state *state = conversation->state;
  struct ng_decoder *decoder = &conversation->decoder;
  ng_options options = *turn->options;
  double start = ng_seconds();
  options.max_tokens = options.max_tokens ? options.max_tokens : DEFAULT_BUDGET;
  ng_start_answer(decoder, &options);
  ng_start_parts(&conversation->parts);
  state->calls = NULL;
  ng_decode_calls(conversation, room);
  decoder->sampler.options = turn->options;
  state->decode_rate = rate_of(ng_count(&decoder->ids), start);
  if (decoder->ending == NG_ENDED_BY_CONTEXT)
    ng_fail(conversation->session, NG_CONTEXT_OVERFLOW,
            "context overflow: the answer was cut at the context of %zu (max_seq_len)",
            ng_model.description.context);
  conversation->offer.called = ng_report(conversation, state->message.root ? NULL : turn->text);
  return state->recent_ids.failed ? NG_OUT_OF_MEMORY : NG_OK;
}

const struct ng_protocol ng_protocol = {sizeof(struct ng_protocol_state),
                                        reset,
                                        close_protocol,
                                        render,
                                        feed,
                                        keep,
                                        answer,
                                        refuse,
                                        bake,
                                        track,
                                        NULL};
