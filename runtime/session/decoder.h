/* The state of an answer that is being decoded, and the functions that add tokens and text to
 * it. The decode loop, constrained decoding and the readers of the protocols all work on this. */
#ifndef NG_DECODER_H
#define NG_DECODER_H

#include "../grammar/fit.h"
#include "draft.h"
#include "stops.h"

enum { NG_MAX_AMONG = 4 };

/* Results of sampling that are not tokens; see ng_sample_constrained. */
enum { NG_NO_TOKEN = -1, NG_SAMPLE_AGAIN = -2 };

/* Among the overruled offsets, this stands for the whole of the answer, or of each of its calls. */
#define NG_EVERY_VALUE SIZE_MAX

/* The state of constrained decoding; constrain.h explains the method and its terms. Zero-initialise
 * it. The JSON that has been written so far is not here, but in a struct ng_stream. */
struct ng_constraint {
  struct ng_fit fit;
  struct ng_hole hole;        /* the value that the model is writing: at first the whole answer */
  const char *trailer;        /* text that must follow the JSON; one token may span both */
  struct ng_buffer tokens;    /* a struct ng_token_record for each token of the JSON */
  struct ng_buffer overruled; /* size_t: the offset of each overruled value in the compact text */
  struct ng_buffer plan, plan_ids; /* the text to force on the model, and its token ids */
  size_t plan_bytes, plan_tokens;  /* how much of the plan has been emitted */
  size_t plan_overlap;             /* leading bytes of the plan that the stream already holds */
  size_t resumed_size; /* the size of the fitted text when the model last resumed an open value */
  size_t furthest;     /* the size of the longest fitted text so far */
  size_t stalls;       /* how many plans in a row have not exceeded that size */
  bool rescores;       /* the plan overrules a value, so its tokens' probabilities are computed */
};

struct ng_decoder {
  struct ng_sampler sampler;
  struct ng_drafter drafter;
  struct ng_constraint constraint;
  bool needs_logits;          /* compute all logits even in greedy decoding, for a confidence */
  struct ng_buffer ids, text; /* of the answer */
  /* A reader may restrict the next token to these few ids, of which the likeliest is taken.
   * Unused entries are -1, and if the first is -1 there is no restriction. */
  int32_t among[NG_MAX_AMONG];
  size_t room;   /* the most tokens that the context leaves for the answer */
  size_t exempt; /* the tokens at its start that NG_DEFAULT_LIMIT does not count */
  enum ng_ending ending;
  char partial[4]; /* the first bytes of a UTF-8 character that later tokens will finish */
  size_t partial_size;
  /* The remaining members belong to output.c, which streams the answer. */
  bool reports;    /* the callback gets a line of JSON at the end, in place of the text */
  size_t released; /* the bytes of the text that will not change any more */
  size_t checked;  /* the tokens that are known not to be a stop string */
  struct ng_stops stops;
  struct ng_buffer logprobs; /* an ng_token for each token of the text */
  ng_result result;
};

/* Reserves memory for an answer of this many tokens, so that unconstrained decoding never
 * allocates. The pages that the answer does not reach are never touched. Returns false if memory
 * has run out. */
bool ng_reserve_answer(struct ng_decoder *decoder, size_t tokens);

/* The most tokens that the options allow the answer. NG_DEFAULT_LIMIT does not count reasoning,
 * so that limit grows while the model thinks. */
size_t ng_token_limit(const struct ng_decoder *decoder);

/* Makes the logits of the next token available. That takes a forward pass, unless the last pass
 * already computed them for a draft token that proved right. At most `left` tokens may follow
 * the next one, which bounds the draft. */
void ng_step(struct ng_decoder *decoder, size_t left);

/* How many more tokens the answer may have, within its limit and the context. */
size_t ng_tokens_left(const struct ng_decoder *decoder);

/* Notes that all of the answer so far is thinking, which NG_DEFAULT_LIMIT does not count. */
void ng_exempt_thoughts(struct ng_decoder *decoder);

/* Adds a token to the answer and the sequence. It is fed once the logits after it are needed. */
void ng_emit(struct ng_decoder *decoder, int32_t id);

/* Emits text of the chat template, such as the opening of a tool call, as if the model had
 * written it. The text is emitted whole, even past the token limit. */
void ng_supply(struct ng_decoder *decoder, const char *text);

/* Appends a token's bytes to a text. An unfinished UTF-8 character is held back until later
 * tokens complete it, and invalid bytes become U+FFFD. */
void ng_write(struct ng_decoder *decoder, struct ng_buffer *text, const char *bytes, size_t size);

#endif
