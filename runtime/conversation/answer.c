/* The reader of a chat model's answer: a state machine to which the decode loop hands each
 * sampled token. A reader that does not emit the token has it sampled again, under whatever ban
 * or grammar it has just set up.
 *
 * The model writes freely until it starts a tool call with the template's opener, such as
 * <tool_call>. That may be one special token, or be spelt out in several. From there constrained
 * decoding takes over, and the template's text around the call is supplied and not sampled. A call
 * in another syntax than JSON is translated as it is written (translation.h).
 *
 * A call's confidence is the lowest probability among the tokens of its opener, and any token of
 * the tool's name that the grammar forced on the model. It is thus known before any of the call
 * is streamed. A call with too little is held back, but is still decoded to its end, so that an
 * app can show it. If that leaves the answer empty, the call is taken back and the model writes
 * text instead. */
#include "answer.h"

#include "../session/lookahead.h"
#include "../support/utf8.h"
#include "translation.h"
#include "unmarked.h"

enum { MAX_OPENER_BYTES = 63 };

struct reader {
  struct ng_conversation *conversation;
  struct ng_decoder *decoder;
  const ng_options *options;
  const char *const *strings; /* the template's, for tools */
  enum { STARTING, THINKING, WRITING, CALLING, AFTER_CALL, IN_VALUE } stage;
  /* `listed` says that the template writes all the calls of an answer as one JSON list. */
  bool may_think, may_call, listed;
  /* SentencePiece puts a space before a text's first word. These say whether to drop one from
   * the next token, and whether that was so for the token at `start`. */
  bool strips_space, stripped_first;
  /* the tokens so far spell the answer as the caller gets it */
  bool ids_match;
  char opener[MAX_OPENER_BYTES + 1]; /* empty without tools */
  const char *lead;                  /* the template's text between the opener and the call */
  int32_t opener_id;                 /* -1 unless it is one token */
  int32_t think, end_think;
  /* The bytes of the text that have been streamed. The rest may yet prove to be the opener. */
  size_t delivered;
  size_t start,
      opener_start; /* of the answer after its thought, and of the opener, among the ids */
  struct ng_unmarked unmarked;
  struct ng_translation translation;
  const struct ng_rule *rule; /* of the schema */
};

static struct ng_sampler *sampler_of(const struct reader *reader) {
  return &reader->decoder->sampler;
}

/* Finds the text by which the template opens a call. Some templates have none, as in Llama 3.
 * Calls are then "bare", and are recognised by an answer that starts with NG_BARE_OPENER. */
static void find_opener(struct reader *reader) {
  struct ng_passage opener = ng_trim(ng_plain(reader->strings[NG_TOOL_CALL_BEFORE]));
  const char *before = opener.text;
  reader->listed = opener.size && before[opener.size - 1] == '[';
  opener.size -= reader->listed;
  size_t size = ng_trim(opener).size;
  size = size < MAX_OPENER_BYTES ? size : MAX_OPENER_BYTES;
  memcpy(reader->opener, size ? before : NG_BARE_OPENER, size ? size : sizeof NG_BARE_OPENER);
  reader->opener_id = ng_find_added(ng_language.tokenizer, reader->opener);
  /* A space and the list's bracket are one token, which the grammar would not allow. */
  bool spaced = size < opener.size && reader->opener_id >= 0 && !NG_HAS_SYNTAX(ng_language.chat);
  reader->lead = reader->listed && !spaced ? "" : before + size;
}

static bool is_bare(const struct reader *reader) {
  return !*reader->strings[NG_TOOL_CALL_BEFORE];
}

static bool is_blank(const char *text, size_t size) {
  return !ng_trim((struct ng_passage){text, size, false}).size;
}

static bool deliver_text(struct reader *reader, size_t end) {
  if (end <= reader->delivered)
    return true;
  reader->delivered = end;
  return ng_stream_text(reader->decoder, end);
}

/* Returns the offset from which the text must not be streamed yet, because it may be the start
 * of the opener or the white space before that. */
static size_t held_from(const struct reader *reader) {
  const struct ng_buffer *text = &reader->decoder->text;
  const char *bytes = text->data;
  size_t start = reader->delivered;
  if (!*reader->opener || (is_bare(reader) && start))
    return text->size;
  for (; start < text->size; start++) {
    size_t size = text->size - start, opener = strlen(reader->opener);
    if (reader->opener_id < 0 &&
        !memcmp(bytes + start, reader->opener, size < opener ? size : opener))
      break;
    if (is_bare(reader) && !is_blank(bytes + start, 1))
      return text->size;
  }
  while (start > reader->delivered && strchr(" \t\r\n", bytes[start - 1]))
    start--;
  return start;
}

/* Starts constrained decoding of a call. `written` is the part of the call that the model has
 * written already. */
static bool open_call(struct reader *reader, const char *written, size_t size) {
  struct ng_offer *offer = &reader->conversation->offer;
  struct ng_decoder *decoder = reader->decoder;
  const struct ng_rule *list = ng_calls_grammar(offer, reader->options);
  ng_start_grammar(decoder, reader->listed ? list : &offer->calls,
                   !NG_HAS_SYNTAX(ng_language.chat));
  if (NG_HAS_SYNTAX(ng_language.chat))
    ng_start_translation(&reader->translation, decoder, &offer->calls, reader->listed);
  decoder->constraint.trailer = reader->strings[NG_TOOL_CALL_AFTER] + reader->listed;
  reader->stage = CALLING;
  reader->unmarked.stage = NG_NOT_A_CALL;
  decoder->needs_logits = !ng_query_of(reader->conversation)->skips_confidence ||
                          ng_needed_confidence(reader->conversation) > 0;
  ng_start_calls(reader->conversation, reader->listed);
  ng_supply(reader->decoder, reader->lead);
  if (reader->listed && *reader->lead)
    ng_prefill_grammar(decoder, "[", 1);
  ng_prefill_grammar(decoder, written, size);
  return true;
}

/* Supplies the whole opener, and starts a call. Unless a call is required, `id` is the token
 * with which the model began the opener, and its probability counts towards the confidence. */
static bool supply_opener(struct reader *reader, int32_t id) {
  if (reader->stage == AFTER_CALL || !reader->options->must_call)
    ng_weigh_decision(reader->conversation, id);
  reader->opener_start = ng_count(&reader->decoder->ids);
  if (!is_bare(reader))
    ng_supply(reader->decoder, reader->opener);
  return open_call(reader, "", 0);
}

static void cut_text(struct reader *reader, size_t size) {
  reader->decoder->text.size = size;
  ((char *)reader->decoder->text.data)[size] = 0;
}

/* Returns where the model has spelt out the opener in the text that is not streamed yet, or
 * NULL. That text includes the token in hand. */
static const char *find_spelt_opener(const struct reader *reader) {
  const char *held = (const char *)reader->decoder->text.data + reader->delivered;
  if (!*reader->opener || reader->opener_id >= 0)
    return NULL;
  if (!is_bare(reader))
    return strstr(held, reader->opener);
  held += strspn(held, " \t\r\n");
  return !reader->delivered && !strncmp(held, reader->opener, strlen(reader->opener)) ? held : NULL;
}

/* Runs when the model has ended its answer. If the whole text is a valid tool call that only lacks
 * the template's tags (see unmarked.h), turns it into a call. */
static void take_unmarked(struct reader *reader) {
  struct ng_conversation *conversation = reader->conversation;
  if (reader->unmarked.stage != NG_AFTER_OBJECT)
    return;
  ng_calls_grammar(&conversation->offer, reader->options);
  ng_start_grammar(reader->decoder, &conversation->offer.calls, true);
  if (ng_match_unmarked(&reader->unmarked, &conversation->offer, reader->decoder)) {
    cut_text(reader, 0);
    reader->stage = AFTER_CALL;
    reader->ids_match = false;
    ng_start_calls(conversation, false);
    ng_stream_calls(conversation);
    ng_finish_calls(conversation);
  }
  ng_start_grammar(reader->decoder, NULL, false);
}

/* Counts a token's probability towards the confidence, if it may be part of a call. The token is
 * in the text, but has not been emitted. */
static void weigh_token(struct reader *reader, int32_t id, bool in_opener) {
  struct ng_conversation *conversation = reader->conversation;
  if (ng_follow_unmarked(&reader->unmarked, &reader->decoder->text) || in_opener)
    ng_weigh_decision(conversation, id);
  bool unmarked = reader->unmarked.stage != NG_NOT_A_CALL;
  reader->decoder->needs_logits =
      unmarked && reader->unmarked.json.depth > 1 && !ng_query_of(conversation)->skips_confidence;
  ng_weigh_call(conversation, id);
  if (!unmarked)
    conversation->parts.weakest = 1;
  if (!unmarked && !in_opener)
    conversation->parts.decision = 1;
}

static bool read_text(struct reader *reader, int32_t id) {
  struct ng_decoder *decoder = reader->decoder;
  size_t before = decoder->text.size, size = 0;
  const char *spelling = ng_text_of(id, &size);
  bool stripped = reader->strips_space && size && *spelling == ' ';
  if (ng_is_stop(id)) {
    take_unmarked(reader);
    return false;
  }
  if (held_from(reader) == before ||
      is_blank((char *)decoder->text.data + reader->delivered, before - reader->delivered))
    reader->opener_start = ng_count(&decoder->ids);
  ng_write(decoder, &decoder->text, spelling + stripped, size - stripped);
  const char *opener = find_spelt_opener(reader);
  if (opener && reader->delivered && !reader->may_call) {
    /* To refuse only the opener's last token would leave a misspelt call in the text. */
    cut_text(reader, held_from(reader));
    reader->ids_match = false;
    return false;
  }
  if ((opener || id == reader->opener_id) && !reader->may_call) {
    cut_text(reader, before);
    ng_ban(sampler_of(reader), id);
    return true;
  }
  size_t settled = held_from(reader);
  bool opens = opener || id == reader->opener_id;
  if (reader->may_call)
    weigh_token(reader, id,
                opens ||
                    !is_blank((char *)decoder->text.data + settled, decoder->text.size - settled));
  const char *call = opener ? opener + (is_bare(reader) ? 0 : strlen(reader->opener)) : "";
  if (*call && NG_HAS_SYNTAX(ng_language.chat)) {
    /* A translation starts between two tokens, so this one is cut at the opener's end. */
    cut_text(reader, (size_t)(call - (const char *)decoder->text.data));
    ng_supply(decoder, (const char *)decoder->text.data + before);
  } else {
    ng_emit(decoder, id);
  }
  reader->strips_space = false;
  if (!opens) {
    ng_note_token(decoder, id, before);
    if (reader->unmarked.stage != NG_NOT_A_CALL)
      return true;
    return deliver_text(reader, settled);
  }
  open_call(reader, call, strlen(call));
  cut_text(reader, settled);
  return deliver_text(reader, settled);
}

static bool starts_opener(const struct reader *reader, int32_t id) {
  size_t size = 0, opener = strlen(reader->opener);
  const char *text = ng_text_of(id, &size);
  if (reader->opener_id >= 0 || !opener)
    return id == reader->opener_id;
  return size && !is_bare(reader) && !memcmp(text, reader->opener, size < opener ? size : opener);
}

/* Sets the confidence of an answer in text: the probability that the model does not open a call
 * here. */
static void weigh_text(struct reader *reader) {
  int32_t first = reader->opener_id;
  if (first < 0)
    first = ng_first_token(sampler_of(reader), reader->opener, strlen(reader->opener));
  if (first >= 0)
    reader->conversation->parts.confidence = 1 - ng_next_probability(sampler_of(reader), first);
}

/* When a call has been held back and the model is to answer in text instead, it often writes the
 * same call again as plain JSON. Returns whether this token looks like the start of that. */
static bool repeats_held_call(const struct reader *reader, int32_t id) {
  size_t size = 0;
  const char *spelling = ng_text_of(id, &size);
  struct ng_passage text = ng_trim((struct ng_passage){spelling, size, false});
  return reader->conversation->parts.held && !reader->rule && text.size &&
         (*text.text == '{' || *text.text == '[' || *text.text == '`');
}

/* Reads the first token, or the first after the reasoning, and decides whether a schema's value,
 * a call or text follows. */
static bool read_first(struct reader *reader, int32_t id) {
  struct ng_sampler *sampler = sampler_of(reader);
  if (reader->may_think && id == reader->think) {
    ng_emit(reader->decoder, id);
    ng_supply(reader->decoder, ng_language.chat->strings[NG_CHAT_THOUGHT_LABEL]);
    reader->stage = THINKING;
    return true;
  }
  if ((!reader->may_call && starts_opener(reader, id)) || repeats_held_call(reader, id)) {
    ng_ban(sampler, id);
    return true;
  }
  reader->start = ng_count(&reader->decoder->ids);
  reader->stripped_first = reader->strips_space;
  if (reader->may_call &&
      (reader->options->must_call || (reader->rule && starts_opener(reader, id))))
    return supply_opener(reader, id);
  if (reader->may_call && !ng_query_of(reader->conversation)->skips_confidence)
    weigh_text(reader);
  if (reader->rule) {
    reader->stage = IN_VALUE;
    reader->decoder->needs_logits = !ng_query_of(reader->conversation)->skips_confidence;
    ng_start_grammar(reader->decoder, reader->rule, true);
    return true;
  }
  reader->stage = WRITING;
  if (reader->may_call)
    reader->unmarked.stage = NG_BEFORE_OBJECT;
  return read_text(reader, id);
}

/* Brings the answer's text up to date with the grammar's tidy text, in which only the settled
 * part is sure not to have changed. Returns how many bytes were the same already. */
static size_t copy_value(struct reader *reader) {
  const struct ng_buffer *tidy = &sampler_of(reader)->stream.tidy;
  struct ng_buffer *text = &reader->decoder->text;
  const char *bytes = ng_buffer_text(tidy, "");
  size_t same = reader->delivered;
  if ((text->failed |= tidy->failed))
    return same;
  size_t size = same + ng_utf8_valid(bytes + same, tidy->size - same);
  while (same < smaller(size, text->size) && bytes[same] == ((const char *)text->data)[same])
    same++;
  cut_text(reader, same);
  ng_buffer_append(text, bytes + same, size - same);
  return same;
}

static bool read_value(struct reader *reader, int32_t id) {
  struct ng_decoder *decoder = reader->decoder;
  size_t start = copy_value(reader), settled = sampler_of(reader)->stream.now.settled.tidy;
  if (decoder->text.size > start || sampler_of(reader)->stream.matcher.now.quoted)
    ng_note_token(decoder, id, start);
  ng_emit(decoder, id);
  return deliver_text(reader, smaller(settled, decoder->text.size)) &&
         !ng_is_value_finished(decoder);
}

/* The caller gets the value on one line. If the model laid it out otherwise, its tokens do not
 * match, and the next turn encodes the value anew. */
static void finish_value(struct reader *reader) {
  struct ng_conversation *conversation = reader->conversation;
  const struct ng_stream *stream = &sampler_of(reader)->stream;
  copy_value(reader);
  reader->ids_match &= stream->raw.size == stream->tidy.size;
  conversation->parts.confidence = ng_lowest_probability(reader->decoder, 0, SIZE_MAX, true);
  struct ng_json_document value =
      ng_json_parse(ng_matcher_text(&stream->matcher), stream->now.at.compact);
  ng_note_overruled(conversation, value.root, "");
  ng_json_free(&value);
}

static bool read_thought(struct reader *reader, int32_t id) {
  bool ended = id == reader->end_think || ng_is_stop(id);
  ng_emit(reader->decoder, ended ? reader->end_think : id);
  if (ended)
    ng_supply(reader->decoder, ng_language.chat->strings[NG_CHAT_AFTER_THINKING]);
  ng_exempt_thoughts(reader->decoder);
  if (!ended)
    return ng_stream_thought(reader->conversation, id);
  reader->stage = STARTING;
  reader->may_think = reader->strips_space = false;
  return true;
}

/* Takes back what the model has written of calls, and lets it go on in text alone. */
static bool write_text_instead(struct reader *reader) {
  bool has_text = reader->decoder->text.size;
  ng_take_back(reader->decoder, has_text ? reader->opener_start : reader->start);
  ng_start_grammar(reader->decoder, NULL, false);
  reader->may_call = reader->may_think = reader->decoder->needs_logits = false;
  reader->strips_space = !has_text && reader->stripped_first;
  reader->ids_match = true;
  reader->stage = has_text ? WRITING : STARTING;
  reader->unmarked.stage = NG_NOT_A_CALL;
  return true;
}

static bool read_call(struct reader *reader, int32_t id) {
  struct ng_conversation *conversation = reader->conversation;
  bool wanted = ng_stream_calls(conversation);
  ng_emit(reader->decoder, id);
  if (!wanted)
    return false;
  if (!ng_is_value_finished(reader->decoder))
    return true;
  ng_finish_calls(conversation);
  if (!conversation->parts.finished) /* an empty list, which is how SmolLM2 declines to call */
    return write_text_instead(reader);
  ng_supply(reader->decoder, reader->decoder->constraint.trailer);
  ng_start_grammar(reader->decoder, NULL, false);
  reader->stage = AFTER_CALL;
  return !reader->listed && !reader->options->one_call &&
         !(ng_language.chat->flags & NG_CHAT_ONE_CALL);
}

/* After a call, anything but white space or another call ends the answer. */
static bool read_after_call(struct reader *reader, int32_t id) {
  size_t size = 0;
  const char *text = ng_text_of(id, &size);
  if (starts_opener(reader, id))
    return supply_opener(reader, id);
  if (!size || !is_blank(text, size))
    return false;
  ng_emit(reader->decoder, id);
  return true;
}

static bool has_only_held_calls(const struct reader *reader) {
  const struct ng_answer_parts *parts = &reader->conversation->parts;
  return reader->may_call && parts->held && !parts->made && !reader->decoder->text.size &&
         reader->decoder->ending == NG_ENDED_BY_MODEL;
}

static bool read_token(void *context, int32_t id) {
  static bool (*const stages[])(struct reader *, int32_t) = {
      read_first, read_thought, read_text, read_call, read_after_call, read_value};
  struct reader *reader = context;
  /* A token that is not streamed as text still lets the callback end the answer. */
  bool streamed = !*reader->opener && reader->stage != THINKING;
  bool going = stages[reader->stage](reader, id);
  if ((!going || !ng_tokens_left(reader->decoder)) && has_only_held_calls(reader)) {
    if (reader->stage == CALLING)
      ng_finish_calls(reader->conversation);
    going = write_text_instead(reader);
  }
  return going && (streamed || ng_call_back(reader->decoder, "", 0));
}

bool ng_read_answer(struct ng_conversation *conversation, bool resumed, enum ng_thinking thinking,
                    size_t room) {
  struct ng_decoder *decoder = &conversation->decoder;
  const struct ng_offer *offer = &conversation->offer;
  const struct ng_chat_format *chat = ng_language.chat;
  struct reader reader = {
      conversation,
      decoder,
      decoder->sampler.options,
      chat->tool_strings,
      resumed ? WRITING : STARTING,
      .may_think = thinking == NG_MAY_THINK,
      .may_call = offer->offered.size,
      .strips_space = !resumed && ng_language.tokenizer->prepend,
      .ids_match = true,
      .unmarked.stage = NG_NOT_A_CALL,
      .opener_id = -1,
      .think = ng_find_added(ng_language.tokenizer, chat->strings[NG_CHAT_THINK]),
      .end_think = ng_find_added(ng_language.tokenizer, chat->strings[NG_CHAT_END_THINK]),
      .rule = offer->schema.tools ? offer->schema.tools->arguments : NULL};
  if (thinking == NG_IS_THINKING && reader.end_think >= 0)
    reader.stage = THINKING;
  /* A model that has learnt its tools starts calls even when it is offered none. */
  if (offer->declared.count || ng_language.learnt_count)
    find_opener(&reader);
  /* The last token is never fed, so it needs no room. */
  ng_decode(decoder, &conversation->prompt, room + 1, read_token, &reader);

  if (reader.stage == IN_VALUE)
    finish_value(&reader);
  if (reader.stage == CALLING)
    ng_finish_calls(conversation);
  else if (decoder->ending != NG_ENDED_BY_CALLBACK)
    deliver_text(&reader, decoder->text.size);
  if (NG_HAS_SYNTAX(chat))
    ng_free_translation(&reader.translation);
  ng_finish_answer(conversation, conversation->parts.made);
  /* The model was trained on earlier calls as the template shows them, which is without padding. */
  reader.ids_match &= !(ng_language.learnt_count && conversation->parts.made);
  return reader.ids_match && !(conversation->parts.held && reader.may_call) &&
         decoder->ending != NG_ENDED_BY_STOP;
}

void ng_report_answer(struct ng_conversation *conversation) {
  const ng_result *result = &conversation->decoder.result;
  struct ng_buffer *report = &conversation->parts.report;
  ng_json_print(report, "{\"type\":%q,\"function_calls\":%s,\"suppressed_calls\":%s",
                result->call_count ? "call" : "respond",
                ng_buffer_text(&conversation->parts.calls, "[]"),
                ng_suppressed_calls(conversation->session));
  ng_json_print(report, ",\"text\":%b,\"confidence\":", result->text, result->size);
  ng_json_number(report, result->confidence, 4);
  if (result->call_count) {
    ng_buffer_add(report, ",\"argument_confidence\":");
    ng_json_number(report, result->argument_confidence, 4);
  }
  ng_json_print(report, ",\"overruled\":%s", ng_overruled(conversation->session));
  ng_json_print(report, *result->reasoning ? ",\"reasoning\":%q" : "", result->reasoning);
  ng_json_print(report, ",\"truncated\":%s}", result->truncated ? "true" : "false");
}
