/* Decodes Needle's answer: [<think>REASONING</think>]<tool_call>CALLS</tool_call><|im_end|> */
#include "../session/sample.h"
#include "dialogue.h"

enum { DEFAULT_BUDGET = 512, MOST_REASONING = 256 };

struct decoder {
  ng_session *session;
  const ng_options *options;
  size_t budget;
  struct ng_outcome *outcome;
};

static int32_t marker(const char *text) {
  return ng_find_added(ng_language.tokenizer, text);
}

/* The one token that spells this text, or -1. */
static int32_t token_of(struct ng_dialogue *dialogue, const char *text) {
  ng_buffer_clear(&dialogue->scratch);
  ng_encode(ng_language.tokenizer, (struct ng_passage[]){ng_marked(text)}, 1, &dialogue->scratch);
  return ng_count(&dialogue->scratch) == 1 ? *(int32_t *)dialogue->scratch.data : -1;
}

/* Tokens are fed only once the logits after them are needed. */
static void emit(struct ng_part *part, int32_t id) {
  ng_add_id(&part->answer, id);
  ng_add_id(&part->pending, id);
}

static void feed(ng_session *session, size_t rows) {
  struct ng_part *part = session->part;
  ng_advance(session, part->pending.data, ng_count(&part->pending), part->logits, rows);
  ng_buffer_append(&part->dialogue->history, part->pending.data, part->pending.size);
  ng_buffer_clear(&part->pending);
}

/* Readies the logits for another token, if the budget has room for one. */
static bool go_on(const struct decoder *decoder) {
  if (ng_count(&decoder->session->part->answer) >= decoder->budget)
    return false;
  if (decoder->options->callback && decoder->options->callback("", 0, decoder->options->user)) {
    decoder->outcome->ending = NG_ENDED_BY_CALLBACK;
    return false;
  }
  feed(decoder->session, 1);
  return true;
}

/* Emits the likeliest of the ids that are not -1. The first must not be. */
static int32_t pick(struct ng_part *part, const int32_t *ids, size_t count) {
  int32_t best = ids[0];
  for (size_t i = 1; i < count; i++)
    best = ids[i] >= 0 && part->logits[ids[i]] > part->logits[best] ? ids[i] : best;
  emit(part, best);
  return best;
}

/* Returns the marker that ended it, or -1. */
static int32_t think(const struct decoder *decoder) {
  struct ng_part *part = decoder->session->part;
  int32_t end = marker("</think>"), call = marker("<tool_call>");
  for (size_t count = 0; go_on(decoder); count++) {
    int32_t id = count < MOST_REASONING ? ng_choose(decoder->session, decoder->options) : end;
    id = ng_is_stop(id) ? end : id;
    emit(part, id);
    if (id == end || id == call)
      return id;
    size_t size = 0;
    const char *spelling = ng_spelling(ng_language.tokenizer, id, &size);
    ng_buffer_append(&decoder->outcome->reasoning, spelling, size);
  }
  return -1;
}

/* Takes what comes before the calls. Returns <tool_call>, a stop token, or -1. Fine-tunes open with
 * a lone space, and a model that has read a result may just stop. */
static int32_t open_answer(const struct decoder *decoder) {
  struct ng_part *part = decoder->session->part;
  int32_t call = marker("<tool_call>"), thought = marker("<think>"),
          newline = token_of(part->dialogue, "\n");
  int32_t stop =
      decoder->outcome->after_result && !decoder->options->must_call ? marker("<|im_end|>") : -1;
  int32_t space = token_of(part->dialogue, " "), id = ng_language.generation == 3 ? thought : space;
  for (int32_t filler = space; id != call && (id != stop || id < 0); filler = -1) {
    if (id == thought && thought >= 0) {
      if ((id = think(decoder)) < 0 || id == call)
        return id;
      thought = -1;
      filler = newline;
    }
    if (!go_on(decoder))
      return -1;
    id = pick(part, (int32_t[]){call, thought, filler, stop}, 4);
  }
  return id;
}

/* A call is an object with one member, whose key is all of "name":"...","arguments". */
static bool write_calls(const struct decoder *decoder) {
  struct ng_part *part = decoder->session->part;
  struct ng_dialogue *dialogue = part->dialogue;
  size_t count = ng_tool_count(&dialogue->offered);
  ng_buffer_clear(&dialogue->keys);
  for (size_t i = 0; i < count; i++) {
    const struct ng_tool *tool = ng_tool_at(&dialogue->offered, i);
    ng_buffer_append(&dialogue->keys, &(struct ng_literal){tool->call, .value = tool->arguments},
                     sizeof(struct ng_literal));
  }
  bool one = dialogue->extraction.tools, any = count && !dialogue->keys.failed;
  struct ng_form call = {.type = NG_JSON_OBJECT, 1, 1, dialogue->keys.data, count, .possible = any};
  struct ng_rule calls = {&call, any};
  struct ng_form list = {.type = NG_JSON_ARRAY,
                         any && (one || decoder->options->must_call),
                         one || decoder->options->one_call ? 1 : UINT32_MAX,
                         .item = &calls,
                         .possible = true};
  struct ng_rule root = {&list, true};
  if (any)
    ng_sort_literals(&call);
  ng_start_grammar(part, &root, false);
  while (!ng_matcher_is_closed(&part->matcher)) {
    if (!go_on(decoder))
      return false;
    int32_t id = ng_choose_allowed(decoder->session, decoder->options);
    if (id < 0) {
      decoder->outcome->ending = NG_ENDED_BY_GRAMMAR;
      return false;
    }
    float probability = decoder->session->machine.kernels->probability(part->logits, id);
    decoder->outcome->confidence =
        probability < decoder->outcome->confidence ? probability : decoder->outcome->confidence;
    emit(part, id);
  }
  return true;
}

static float judge(ng_session *session) {
  float logit = 0;
  feed(session, 0);
  session->machine.kernels->read_head(session->machine.state, &logit);
  float odds = ng_decay(logit < 0 ? logit : -logit);
  return (logit < 0 ? odds : 1) / (1 + odds);
}

void ng_decode_calls(ng_session *session, const ng_options *options, size_t room,
                     struct ng_outcome *outcome) {
  struct ng_part *part = session->part;
  size_t wanted = options->max_tokens ? options->max_tokens : DEFAULT_BUDGET;
  struct decoder decoder = {session, options, wanted < room ? wanted : room, outcome};
  outcome->ending = wanted <= room ? NG_ENDED_BY_MAX_TOKENS : NG_ENDED_BY_CONTEXT;
  outcome->confidence = 1;
  int32_t opening = open_answer(&decoder);
  if (opening >= 0 && ng_is_stop(opening)) {
    part->answer.size -= sizeof opening;
    outcome->calls = "[]";
    outcome->size = 2;
  } else {
    if (opening >= 0 && write_calls(&decoder)) {
      outcome->calls = part->matcher.text.data;
      outcome->size = part->matcher.now.text;
      emit(part, marker("</tool_call>"));
    }
    ng_add_id(&part->pending, marker("<|im_end|>"));
  }
  outcome->ending = outcome->calls ? NG_ENDED_BY_MODEL : outcome->ending;
  float judged = !outcome->calls ? 0 : ng_model.description.has_confidence ? judge(session) : 1;
  outcome->confidence = judged < outcome->confidence ? judged : outcome->confidence;
}
