/* The one conversation, whatever the model: its system message, tools and schema, and its turns.
 * How a model's prompts and answers look is its form: chat.c's, or Needle's. */
#ifndef NG_CONVERSATION_H
#define NG_CONVERSATION_H

#include "../session/decode.h"
#include "calls.h"

/* How far the matcher's text has been read for its calls. */
struct ng_call_scan {
  size_t at;
  size_t call, whole; /* where the last one starts, and where the last whole one ends */
  size_t arguments;   /* where those of the last one start */
  size_t strings;     /* that have begun in the last one. The second is the tool's name */
  struct ng_json_cursor place;
};

/* An answer, but for its text. */
struct ng_told {
  struct ng_buffer thought, overruled;
  struct ng_buffer calls;      /* the whole ones, as JSON with commas between */
  struct ng_buffer suppressed; /* the calls that were held back, as a JSON list, or empty */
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
  bool thinks;
  const struct ng_json *message; /* of OpenAI's list, while it is being added; else NULL */
  bool skips_confidence;         /* of a chat model's answer, as nobody will read it */
  ng_listener listener;
  void *listener_user;
  struct ng_told told;
  struct ng_offer offer;
  struct ng_form_state *state;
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

/* What checkpoint.c needs to put a conversation back as it was. */
struct ng_checkpoint {
  struct ng_buffer saved;
  size_t read; /* the bytes of `saved` that have been restored */
  bool restores;
  struct ng_buffer ids;     /* of the sequence, as far as the cache had it */
  struct ng_buffer offered; /* the size_t index of each tool that the last turn could call */
  struct ng_cursor cursor;
  size_t revision; /* of the sequence */
};

/* Those that return int give a status. */
struct ng_turn_form {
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
  /* Names to a checkpoint each part of the state that outlasts a turn. */
  void (*track)(struct ng_conversation *conversation, struct ng_checkpoint *checkpoint);
  /* If not NULL, takes the place of `render` and `keep` for a turn that is added within a
   * checkpoint. It checks the message, and leaves it for the next `render` to write. */
  int (*queue)(struct ng_conversation *conversation, struct ng_turn *turn);
};

/* A program is linked with one. */
extern const struct ng_turn_form ng_turn_form;

static inline bool ng_thinks_by_default(void) {
  return !ng_language.chat || !(ng_language.chat->flags & NG_CHAT_THINKING_OFF);
}

int ng_check_text(ng_session *session, const char *text, size_t size);
int ng_check_string(ng_session *session, const char *text);

/* Checks the options, which may be NULL for the defaults, and starts the prompt
 * with what is pending. */
int ng_start_turn(struct ng_conversation *conversation, const ng_options **options);

/* Starts an answer, if there are options for one, and feeds the prompt from `position` on. Returns
 * a status. */
int ng_feed_prompt(struct ng_conversation *conversation, size_t position,
                   const ng_options *options);

void ng_describe_answer(const struct ng_conversation *conversation, ng_answer *answer);

/* raw.c: ng_continue, for the ids that follow ng_start_turn in the prompt. */
int ng_continue_prompt(ng_session *session, const ng_options *options, ng_answer *answer);

/* raw.c: a prompt that opens a sequence makes a sink of all up to the model's marker for that. */
void ng_find_sink(struct ng_sequence *sequence, const int32_t *ids, size_t count);

/* tell.c. Those that return bool give whether the listener wants more. */
void ng_start_telling(struct ng_told *told);
void ng_finish_telling(struct ng_told *told);
bool ng_tell(struct ng_conversation *conversation, int event, const char *text, size_t size);
bool ng_tell_thought(struct ng_conversation *conversation, int32_t id);

/* tell.c: the confidence that a call needs in this turn. One that has less is held back. */
float ng_least_confidence(const struct ng_conversation *conversation);

/* tell.c: these lower `weakest`, if the decoder needs logits, and `decision` to the probability of
 * a token that has been chosen but not yet emitted. */
void ng_weigh_call(struct ng_conversation *conversation, int32_t id);
void ng_weigh_decision(struct ng_conversation *conversation, int32_t id);

/* tell.c: these follow the settled part of the matcher's text, which is one call or a list of them.
 * The second decides each call's fate once its tool is named, and tells of those that are made. The
 * last adds the whole calls to what is told. */
void ng_start_calls(struct ng_conversation *conversation, bool listed);
bool ng_tell_calls(struct ng_conversation *conversation);
void ng_finish_calls(struct ng_conversation *conversation);

/* tell.c: adds to ng_overruled what is within a value of the matcher's text, or within a call. */
void ng_note_overruled(struct ng_conversation *conversation, const struct ng_json *value,
                       const char *name);
void ng_note_overruled_call(struct ng_conversation *conversation, const struct ng_json *call,
                            const char *name);

/* checkpoint.c: returns a status. End the checkpoint whatever that is. They may be nested. */
int ng_start_checkpoint(ng_session *session, struct ng_checkpoint *checkpoint);

/* checkpoint.c: goes back to the checkpoint unless `status` is NG_OK, frees it, and returns
 * `status`. A caller that has changed the tools or the schema must first have set the earlier ones
 * again. */
int ng_end_checkpoint(ng_session *session, struct ng_checkpoint *checkpoint, int status);

/* checkpoint.c: these copy a part of the state into the checkpoint, or out of it if it `restores`.
 * One function can thus name the parts for both directions. */
void ng_track_bytes(struct ng_checkpoint *checkpoint, void *bytes, size_t size);
void ng_track_buffer(struct ng_checkpoint *checkpoint, struct ng_buffer *buffer);
#define NG_TRACK(checkpoint, part) ng_track_bytes(checkpoint, &(part), sizeof(part))

/* messages.c: ng_chat_messages, for a list. Unless it `resumes`, a last message from the assistant
 * gets a new answer. `system` is for a list that has none; NULL means the session's own. */
int ng_answer_messages(ng_session *session, const struct ng_json *messages, const char *system,
                       bool resumes, const ng_options *options, ng_answer *answer);

/* messages.c: why a message with this role and content would be refused, or NULL. */
const char *ng_message_fault(const struct ng_json *role, const struct ng_json *content);

#endif
