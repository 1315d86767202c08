/* A session's conversation: its system message, its tools, its schema and its turns.
 *
 * What differs between kinds of model is their protocol (struct ng_protocol), which turns
 * messages into tokens and reads the tokens of an answer. chat.c has that of chat models, and
 * needle/ has Needle's. All else is shared:
 *
 * query.c checks a request. turn.c takes one turn through the protocol, and messages.c a list of
 * them. result.c collects the answer. history.c keeps the messages as JSON. checkpoint.c undoes
 * a request that fails, and state.c saves and loads. truncate.c drops old turns. */
#ifndef NG_CONVERSATION_H
#define NG_CONVERSATION_H

#include "../session/decode.h"
#include "calls.h"
#include "history.h"
#include "input.h"

/* Tool calls are decoded under a grammar, whose matcher accumulates them as compact JSON. This
 * is how far result.c has scanned that text, in order to stream the calls. Offsets are in bytes. */
struct ng_call_scan {
  size_t at;
  size_t call, whole; /* where the latest call starts, and where the last complete one ends */
  size_t arguments;   /* where the latest call's arguments start */
  /* The number of strings that have begun in the latest call. The second is the tool's name. */
  size_t strings;
  struct ng_json_cursor json;
};

/* The parts of an answer other than its text, which the decoder has. */
struct ng_answer_parts {
  /* The model's reasoning, and the whole answer as the line of JSON that programs print with
   * tools. */
  struct ng_buffer thought, report;
  struct ng_buffer call_strings; /* each whole call's name and arguments, with a NUL after each */
  struct ng_buffer paths;        /* of the overruled values, with a NUL after each */
  /* From those two, ng_finish_answer makes the result's two arrays, and three JSON lists. */
  struct ng_buffer call_array, path_array, calls, suppressed, overruled;
  /* The bytes of the reasoning that the listener has had, and the tokens that it has in all. */
  size_t thought_told, thought_tokens;
  float confidence;
  /* `decision` is the lowest probability among the tokens by which the model chose to call, and
   * chose the tool. `weakest` is the lowest among the tokens of the arguments. */
  float decision, weakest;
  /* Of the calls whose tool has been named, how many are made and how many are held back for too
   * little confidence; and how many calls are complete. `decision` never rises, so the calls
   * that are made come first. */
  size_t made, held, finished;
  struct ng_call_scan scan;
};

struct ng_conversation {
  ng_session *session;
  struct ng_sequence sequence;
  struct ng_decoder decoder;
  /* `own_system` is the session's system message, and its `data` is NULL for the model's
   * default. `listed_system` is that of the last list of messages. `system` is a shallow copy of
   * whichever is in force. */
  struct ng_buffer own_system, listed_system, system;
  size_t checkpoints; /* how many have been started and not ended */
  /* The ids that the current turn adds to the sequence, starting with those that were pending. */
  struct ng_buffer prompt;
  ng_query settings;       /* the session's own, for the functions that take no query */
  bool has_own_system;     /* `own_system` was set by the caller, and is not the spec's */
  size_t prefilled_before; /* the sequence's `prefilled` when the current turn began */
  struct ng_history history;
  bool has_turns; /* a message has gone through the protocol, so the sequence is not only raw */
  size_t queued;  /* a generous estimate of the tokens of the messages that are queued */
  /* If not NULL, a turn stores here how many tokens its answer could have, and then fails. */
  size_t *dry_run;
  struct ng_buffer listed_messages, saved_state; /* what ng_messages and ng_save_state return */
  /* The message of a caller's list that is being added, or NULL. It is in the history already. */
  const struct ng_json *message;

  ng_listener listener; /* the one from ng_set_listener */
  void *listener_user;
  struct ng_answer_parts parts;
  struct ng_offer offer;
  struct ng_protocol_state *state;
};

/* What a turn adds to the conversation. NG_PREFIX is all that precedes the first message.
 * NG_CALLS is an assistant's message with tool calls. NG_OPENING is the start of an answer,
 * which the model is to continue. NG_NO_MESSAGE adds nothing, and only asks for an answer. */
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

/* One step of a conversation: a message, a request for an answer, or both. */
struct ng_turn {
  enum ng_role role;
  const char *text;
  const ng_options *options;   /* NULL if the turn asks for no answer */
  struct ng_cursor cursor;     /* where in the sequence the turn's prompt starts */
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
  struct ng_buffer ids; /* the sequence's ids before the cursor */

  struct ng_cursor cursor;
  size_t revision; /* of the sequence */
};

/* How one kind of model is prompted, and how its answer is read. A turn that is answered goes
 * through `render`, `feed`, `keep` and `answer`, in that order. One that is only added goes
 * through `render` and `keep`, or through `queue`. The functions that return int return a
 * status. */
struct ng_protocol {
  size_t state_bytes; /* of the conversation's `state`, which starts as all zero */
  void (*reset)(struct ng_conversation *conversation);
  void (*close)(struct ng_conversation *conversation);
  /* Appends the turn's tokens to the conversation's `prompt`, and sets the turn's cursor. The
   * turn may yet be refused, so it is not part of the conversation. */
  int (*render)(struct ng_conversation *conversation, struct ng_turn *turn);
  /* Prefills the prompt, and keeps the row from which the answer's first token is sampled. A
   * failure changes nothing. */
  int (*feed)(struct ng_conversation *conversation, const struct ng_turn *turn);
  /* Makes the rendered turn part of the conversation. */
  void (*keep)(struct ng_conversation *conversation, const struct ng_turn *turn);
  /* Decodes an answer of up to `room` tokens, and leaves it as the decoder's text. */
  int (*answer)(struct ng_conversation *conversation, const struct ng_turn *turn, size_t room);
  /* If not NULL, writes the answer to a turn that does not fit. */
  void (*refuse)(struct ng_conversation *conversation);
  /* Computes the prefix at build time, and fills in the parts of baked.h that are its own. */
  int (*bake)(struct ng_conversation *conversation, struct ng_buffer *parts);
  /* Passes each part of `state` that outlasts a turn to the ng_track functions. What it restores
   * from a file it also checks, with NG_REQUIRE. */
  void (*track)(struct ng_conversation *conversation, struct ng_checkpoint *checkpoint);
  /* If not NULL, takes the place of `render` and `keep` for a turn that is only added. It checks
   * the message, and leaves it for the next `render` to write. */
  int (*queue)(struct ng_conversation *conversation, struct ng_turn *turn);
};

/* A program is linked with exactly one protocol. */
extern const struct ng_protocol ng_protocol;

/* Returns the query that is being answered, or the session's settings if there is none. */
static inline const ng_query *ng_query_of(const struct ng_conversation *conversation) {
  return conversation->decoder.sampler.query;
}

/* query.c: checks all of a query but its text, tools, schema and `options`. */
int ng_check_query(ng_session *session, const ng_query *query);

/* These compile a JSON list of tools, where NULL stands for the spec's, and a JSON Schema. The
 * caller frees the set's arena. */
int ng_load_tools(ng_session *session, const char *tools, struct ng_toolset *set);
int ng_load_schema(ng_session *session, const char *schema, struct ng_toolset *set);

/* These exchange `set` with the session's tools or with its schema. Exchanging the tools starts
 * a new conversation. */
void ng_swap_tools(ng_session *session, struct ng_toolset *set, bool from_spec);
void ng_swap_schema(struct ng_offer *offer, struct ng_toolset *set);

/* Checks the options, and replaces NULL by the defaults. Then starts the prompt with the pending
 * tokens. */
int ng_start_turn(struct ng_conversation *conversation, const ng_options **options);

/* Empties the answer, and reserves memory for one that follows `position`. */
int ng_begin_answer(struct ng_conversation *conversation, size_t position,
                    const ng_options *options);

/* Checks that a user's turn could be answered now, but leaves the conversation as it is. */
int ng_check_turn(ng_session *session, const char *text);

/* Copies the last result into `answer`, which may be NULL. */
void ng_describe_answer(const struct ng_conversation *conversation, ng_answer *answer);

/* result.c: empties the parts for a new answer. */
void ng_start_parts(struct ng_answer_parts *parts);

/* result.c: adds a token to the reasoning, and streams it. Returns whether the listener wants
 * more. */
bool ng_stream_thought(struct ng_conversation *conversation, int32_t id);

/* result.c: adds a whole call to the answer. Those that are made must come first. */
void ng_add_call(struct ng_answer_parts *parts, const char *name, const struct ng_json *arguments);

/* result.c: ends the output, and fills in the result but for its report. Of the calls that were
 * added, it takes the first `made` as made. Memory that has run out shows as the decoder's text
 * failing. */
void ng_finish_answer(struct ng_conversation *conversation, size_t made);

/* result.c: the confidence that a call needs in this turn. One that has less is held back. */
float ng_needed_confidence(const struct ng_conversation *conversation);

/* result.c: these count a token that has been sampled, but not yet emitted, towards the confidence.
 * ng_weigh_call lowers `weakest` to its probability, but only if the decoder is computing logits.
 * ng_weigh_decision lowers `decision` in the same way, and always does. */
void ng_weigh_call(struct ng_conversation *conversation, int32_t id);
void ng_weigh_decision(struct ng_conversation *conversation, int32_t id);

/* result.c: these follow the matcher's text, which is one call or, if `listed`, a list of them.
 * ng_stream_calls reads the part of it that can no longer change. As soon as a call's tool is
 * named, it decides whether the call is made or held back, and it streams those that are made.
 * It returns whether the listener wants more. ng_finish_calls adds the complete calls to the
 * answer. */
void ng_start_calls(struct ng_conversation *conversation, bool listed);
bool ng_stream_calls(struct ng_conversation *conversation);
void ng_finish_calls(struct ng_conversation *conversation);

/* result.c: these add to ng_overruled the paths at which the grammar overruled the model, within
 * one value or one call of the matcher's text. The paths start with `name`. */
void ng_note_overruled(struct ng_conversation *conversation, const struct ng_json *value,
                       const char *name);
void ng_note_overruled_call(struct ng_conversation *conversation, const struct ng_json *call,
                            const char *name);

/* checkpoint.c: starts a checkpoint, and returns a status. It must be ended even if that is a
 * failure. Checkpoints may be nested. */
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
