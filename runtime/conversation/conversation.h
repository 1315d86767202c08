/* The one conversation, whatever the model: its system message, tools and schema, and its turns.
 * How a model's prompts and answers look is its form: chat.c's, or Needle's. */
#ifndef NG_CONVERSATION_H
#define NG_CONVERSATION_H

#include "../session/decode.h"
#include "calls.h"
#include "history.h"
#include "input.h"

/* How far the matcher's text has been read for its calls. */
struct ng_call_scan {
  size_t at;
  size_t call, whole; /* where the last one starts, and where the last whole one ends */
  size_t arguments;   /* where those of the last one start */
  size_t strings;     /* that have begun in the last one. The second is the tool's name */
  struct ng_json_cursor json;
};

/* An answer, but for its text. */
struct ng_answer_parts {
  struct ng_buffer thought, report;
  struct ng_buffer call_strings; /* each whole call's name and arguments, with a NUL after each */
  struct ng_buffer paths;        /* of the overruled values, with a NUL after each */
  /* ng_finish_answer makes the result's arrays of those two, and these JSON lists. */
  struct ng_buffer call_array, path_array, calls, suppressed, overruled;
  size_t thought_told, thought_tokens;
  float confidence;
  /* The lowest probability among the tokens that chose to call and chose the tools, and among those
   * that ng_weigh_call was given. */
  float decision, weakest;
  /* The calls that have been named, by their fate, and the whole ones. As `decision` never rises,
   * those that are made come first. */
  size_t made, held, finished;
  struct ng_call_scan scan;
};

struct ng_conversation {
  ng_session *session;
  struct ng_sequence sequence;
  struct ng_decoder decoder;
  /* The session's own system message, whose `data` is NULL for the model's default, and that of the
   * last list of messages. `system` is the one in force, and shares the memory of that. */
  struct ng_buffer own_system, listed_system, system;
  size_t checkpoints;      /* that have been started and not ended */
  struct ng_buffer prompt; /* the ids that this turn adds, those that were pending first */
  ng_query settings;       /* the session's own, for the functions that take no query */
  bool has_own_system;     /* `own_system` was set by the caller, and is not the spec's */
  size_t prefilled_before; /* the sequence's count, when the turn in hand began */
  struct ng_history history;
  bool has_turns; /* a message has gone through the protocol, so the sequence is not only raw */
  size_t queued;  /* a generous estimate of the tokens of the messages that are queued */
  /* If not NULL, a turn stores here how many tokens its answer could have, and then fails. */
  size_t *dry_run;
  struct ng_buffer listed_messages, saved_state; /* what ng_messages and ng_save_state return */
  const struct ng_json *message; /* of OpenAI's list, while it is being added; else NULL */

  ng_listener listener; /* that `settings` passes its events on to */
  void *listener_user;
  struct ng_answer_parts parts;
  struct ng_offer offer;
  struct ng_protocol_state *state;
};

/* A prefix is all that comes before the first message. An opening is the start of an answer, which
 * the model is to go on with. A turn without a message only asks for an answer. */
enum ng_role {
  NG_PREFIX,
  NG_SYSTEM,
  NG_USER,
  NG_ASSISTANT,
  NG_CALLS,
  NG_RESULT,
  NG_OPENING,
  NG_NO_MESSAGE
};

struct ng_turn {
  enum ng_role role;
  const char *text;
  const ng_options *options;   /* NULL if the turn asks for no answer */
  struct ng_cursor cursor;     /* that the prompt goes on from */
  const struct ng_json *calls; /* with NG_CALLS */
  size_t closing;              /* tokens to keep room for, after the answer */
};

/* What checkpoint.c needs to put a conversation back as it was. state.c writes a file, and reads
 * one, through the first five members. */
struct ng_checkpoint {
  struct ng_buffer saved; /* while it is being read, `failed` says that it is malformed */
  size_t read;            /* the bytes of `saved` that have been restored */
  bool restores;
  bool is_file; /* what is restored comes from outside, and must be checked */
  bool lacks_memory;
  struct ng_buffer ids; /* of the sequence, as far as the cache had it */

  struct ng_cursor cursor;
  size_t revision; /* of the sequence */
};

/* Those that return int give a status. */
struct ng_protocol {
  size_t state_bytes; /* of the conversation's `state`, which starts as all zero */
  void (*reset)(struct ng_conversation *conversation);
  void (*close)(struct ng_conversation *conversation);
  /* Appends the turn to the prompt and sets its cursor, but changes no more. */
  int (*render)(struct ng_conversation *conversation, struct ng_turn *turn);
  /* Feeds the prompt, up to the row for the answer's first token. A failure changes nothing. */
  int (*feed)(struct ng_conversation *conversation, const struct ng_turn *turn);
  /* The turn is part of the conversation from now on. */
  void (*keep)(struct ng_conversation *conversation, const struct ng_turn *turn);
  /* Decodes, and leaves the answer as the decoder's text. */
  int (*answer)(struct ng_conversation *conversation, const struct ng_turn *turn, size_t room);
  /* If not NULL, writes the answer to a turn that does not fit. */
  void (*refuse)(struct ng_conversation *conversation);
  /* Fills in baked.h's parts. */
  int (*bake)(struct ng_conversation *conversation, struct ng_buffer *parts);
  /* Names to a checkpoint each part of the state that outlasts a turn. What it restores from a
   * file it also checks, with NG_REQUIRE. */
  void (*track)(struct ng_conversation *conversation, struct ng_checkpoint *checkpoint);
  /* If not NULL, takes the place of `render` and `keep` for a turn that is only added. It checks
   * the message, and leaves it for the next `render` to write. */
  int (*queue)(struct ng_conversation *conversation, struct ng_turn *turn);
};

/* A program is linked with one. */
extern const struct ng_protocol ng_protocol;

static inline const ng_query *ng_query_of(const struct ng_conversation *conversation) {
  return conversation->decoder.sampler.query;
}

/* query.c: checks all of a query but its text, tools, schema and `options`. */
int ng_check_query(ng_session *session, const ng_query *query);

/* These read a JSON list of tools, or the spec's for NULL; and a JSON Schema. The caller frees the
 * set's arena. */
int ng_load_tools(ng_session *session, const char *tools, struct ng_toolset *set);
int ng_load_schema(ng_session *session, const char *schema, struct ng_toolset *set);

/* These exchange `set` with the session's tools, which starts a new conversation; or its schema. */
void ng_swap_tools(ng_session *session, struct ng_toolset *set, bool from_spec);
void ng_swap_schema(struct ng_offer *offer, struct ng_toolset *set);

/* Checks the options, which may be NULL for the defaults, and starts the prompt
 * with what is pending. */
int ng_start_turn(struct ng_conversation *conversation, const ng_options **options);

/* Empties the answer, and reserves memory for one that follows `position`. */
int ng_begin_answer(struct ng_conversation *conversation, size_t position,
                    const ng_options *options);

/* Checks that a user's turn could be answered now, but leaves the conversation as it is. */
int ng_check_turn(ng_session *session, const char *text);

void ng_describe_answer(const struct ng_conversation *conversation, ng_answer *answer);

/* result.c. Those that return bool give whether the listener wants more. */
void ng_start_parts(struct ng_answer_parts *parts);

bool ng_stream_thought(struct ng_conversation *conversation, int32_t id);

/* result.c: adds a whole call to the answer. Those that are made must come first. */
void ng_add_call(struct ng_answer_parts *parts, const char *name, const struct ng_json *arguments);

/* result.c: ends the output, and fills in the result but for its report. Of the calls that were
 * added, it takes the first `made` as made. Memory that has run out shows as the decoder's text
 * failing. */
void ng_finish_answer(struct ng_conversation *conversation, size_t made);

/* result.c: the confidence that a call needs in this turn. One that has less is held back. */
float ng_needed_confidence(const struct ng_conversation *conversation);

/* result.c: these lower `weakest`, if the decoder needs logits, and `decision` to the probability
 * of a token that has been chosen but not yet emitted. */
void ng_weigh_call(struct ng_conversation *conversation, int32_t id);
void ng_weigh_decision(struct ng_conversation *conversation, int32_t id);

/* result.c: these follow the settled part of the matcher's text, which is one call or a list of
 * them. The second decides each call's fate once its tool is named, and tells of those that are
 * made. The last adds the whole calls to the answer. */
void ng_start_calls(struct ng_conversation *conversation, bool listed);
bool ng_stream_calls(struct ng_conversation *conversation);
void ng_finish_calls(struct ng_conversation *conversation);

/* result.c: adds to ng_overruled what is within a value of the matcher's text, or within a call. */
void ng_note_overruled(struct ng_conversation *conversation, const struct ng_json *value,
                       const char *name);
void ng_note_overruled_call(struct ng_conversation *conversation, const struct ng_json *call,
                            const char *name);

/* checkpoint.c: returns a status. End the checkpoint whatever that is. They may be nested. */
int ng_start_checkpoint(ng_session *session, struct ng_checkpoint *checkpoint);

/* checkpoint.c: goes back to the checkpoint unless `status` is NG_OK, frees it, and returns
 * `status`. A caller that has swapped the tools or the schema must first swap them back. */
int ng_end_checkpoint(ng_session *session, struct ng_checkpoint *checkpoint, int status);

/* checkpoint.c: these copy a part of the state into the checkpoint, or out of it if it `restores`.
 * One function can thus name the parts for both directions. The copy is the same on every target. A
 * number takes four bytes, and must be under 2^31 or be SIZE_MAX. */
size_t ng_track_number(struct ng_checkpoint *checkpoint, size_t number);
#define NG_TRACK(checkpoint, part) ((part) = ng_track_number(checkpoint, part))
void ng_track_buffer(struct ng_checkpoint *checkpoint, struct ng_buffer *buffer);
void ng_track_text(struct ng_checkpoint *checkpoint, struct ng_buffer *text); /* of UTF-8 */
void ng_track_ids(struct ng_checkpoint *checkpoint, struct ng_buffer *ids);

/* checkpoint.c: tracks all of a conversation but its sequence, its tools and its settings. */
void ng_track_conversation(struct ng_conversation *conversation, struct ng_checkpoint *checkpoint);

/* Whether a file is being read, and has been well formed so far. */
static inline bool ng_must_check(const struct ng_checkpoint *checkpoint) {
  return checkpoint->is_file && checkpoint->restores && !checkpoint->saved.failed &&
         !checkpoint->lacks_memory;
}

/* Refuses a file in which `condition` is false. It is evaluated only for a file. */
#define NG_REQUIRE(checkpoint, condition)                                                          \
  ((checkpoint)->saved.failed |= ng_must_check(checkpoint) && !(condition))

/* turn.c: makes the queued messages pending tokens, for raw text to follow. Returns a status. */
int ng_render_queued(ng_session *session);

/* turn.c: whether a value is a list of one or more calls, each with a name and arguments. */
bool ng_are_calls(const struct ng_json *list);

/* state.c: whether the bytes start as a saved state does. */
bool ng_is_state(const void *bytes, size_t size);

/* truncate.c: calls `take_turn` for the query, after dropping as many old messages as it needs. */
typedef int ng_turn_taker(ng_session *session, const ng_query *query);
int ng_take_truncated(ng_session *session, const ng_query *query, ng_turn_taker *take_turn);

/* messages.c: makes a list of messages the conversation, without answering it. With `must_fit`, a
 * list that leaves no room for another turn is refused. */
int ng_replace_messages(ng_session *session, const struct ng_json *messages, bool must_fit);

/* messages.c: builds the conversation anew from its history. Unless `system` is NULL, that becomes
 * the session's system message and the conversation's, and is computed to check that it fits. */
int ng_reread_history(ng_session *session, const char *system);

#endif
