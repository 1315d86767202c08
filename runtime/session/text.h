/* The part of a session that a language model adds. */
#ifndef NG_TEXT_H
#define NG_TEXT_H

#include "../api/schema.h"
#include "../api/text.h"
#include "../grammar/intent.h"
#include "../model/language.h"
#include "session.h"

/* All the lists of ids are of int32_t. */
struct ng_part {
  struct ng_buffer system;  /* `data` is NULL for the model's default */
  struct ng_buffer pending; /* ids of the sequence that the model has not read yet */
  struct ng_buffer cached;  /* ids in the cache, which outlast a reset; with a window, the prefix */
  size_t farthest;          /* the highest position that the cache has reached */
  struct ng_buffer prompt, answer; /* ids */
  struct ng_buffer text;           /* of the answer */
  float *logits, *weights;         /* [vocabulary] */
  uint64_t *candidates;            /* [vocabulary], for the sampler */
  struct ng_matcher matcher;
  struct ng_intent intent;
  struct ng_buffer overruled; /* for ng_overruled */
  struct ng_dialogue *dialogue;
  int (*interrupt)(void *user);
  void *interrupt_user;
};

static inline size_t ng_count(const struct ng_buffer *ids) {
  return ids->size / sizeof(int32_t);
}

static inline void ng_add_id(struct ng_buffer *ids, int32_t id) {
  ng_buffer_append(ids, &id, sizeof id);
}

/* chat.c, or Needle's dialogue.c. They also define ng_chat and its like. */
bool ng_dialogue_open(ng_session *session);
void ng_dialogue_reset(struct ng_dialogue *dialogue);
void ng_dialogue_close(struct ng_dialogue *dialogue);
int ng_dialogue_bake(ng_session *session, struct ng_buffer *parts);

/* text.c */
int ng_check_text(ng_session *session, const char *text);
int ng_check_ids(ng_session *session, const int32_t *ids, size_t count);
int ng_check_options(ng_session *session, const ng_options **options);
int ng_out_of_memory(ng_session *session);

/* text.c: reports the error in compiling `text`, with its line and column, and frees the arena. */
int ng_fail_in(ng_session *session, struct ng_arena *arena, const char *text);

/* text.c: starts the part's `prompt` with what is pending. */
void ng_start_prompt(struct ng_part *part);

/* sequence.c: feeds ids that have been checked. */
void ng_advance(ng_session *session, const int32_t *ids, size_t count, float *logits, size_t rows);

/* sequence.c: likewise, but these may be interrupted, which leaves the cursor for the caller to put
 * back. `logits` gets the last row, and may be NULL. The second skips the ids that the cache still
 * holds, or that were baked, and leaves the logits in the part. The third is for a sequence apart
 * from the session's. */
int ng_prefill(ng_session *session, const int32_t *ids, size_t count, float *logits);
int ng_advance_prompt(ng_session *session, const int32_t *ids, size_t count);
int ng_feed_batches(ng_session *session, const struct ng_machine *machine, const int32_t *ids,
                    size_t count, float *logits);

/* sequence.c: at position 0, takes the baked state if the ids start with its own. */
bool ng_load_baked(ng_session *session, const int32_t *ids, size_t count);
void ng_save_prefix(ng_session *session, struct ng_buffer *parts);

/* choose.c: the next token, from the part's logits. The second advances the part's matcher by it;
 * it gives a stop token only after a whole value, and -1 if no token is allowed. */
int32_t ng_choose(ng_session *session, const ng_options *options);
int32_t ng_choose_allowed(ng_session *session, const ng_options *options);
bool ng_is_stop(int32_t id);

/* choose.c: the first starts an answer; `rule` may be NULL. The second adds to ng_overruled what is
 * within a value of the matcher's text. */
void ng_start_grammar(struct ng_part *part, const struct ng_rule *rule, bool spaces);
void ng_note_overruled(struct ng_part *part, const struct ng_json *value, const char *name);

/* A new answer loses SentencePiece's opening space. A raw one shows its markers. */
enum ng_manner { NG_ANSWER_NEW, NG_ANSWER_RESUMED, NG_ANSWER_RAW };

/* generate.c: feeds the part's `prompt`, and writes the answer to it. `rule` may be NULL. */
int ng_generate(ng_session *session, const ng_options *options, enum ng_manner manner,
                const struct ng_rule *rule, ng_answer *answer);
void ng_describe_answer(const struct ng_part *part, enum ng_ending ending, ng_answer *answer);

#endif
