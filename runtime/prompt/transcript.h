/* Renders a conversation as prompt text, following a chat format (chat_format.h). This is the
 * runtime's counterpart of transformers' apply_chat_template. The generator links the same code,
 * to check that a learnt format reproduces the real template.
 *
 * Rendering is incremental, so that the KV cache can be kept from turn to turn. A template may
 * render a message differently once more messages follow it (enum ng_age). A message whose
 * rendering can no longer change is "settled": the caller writes it once, with ng_write_settled,
 * and forgets it. The other messages stay in a buffer and are written again for each prompt,
 * with ng_write_messages.
 *
 * No function here returns an error. A failed allocation sets `out->text.failed`. */
#ifndef NG_TRANSCRIPT_H
#define NG_TRANSCRIPT_H

#include "chat_format.h"
#include "tools.h"

enum ng_speaker {
  NG_BY_NOBODY, /* no message: the start of a conversation, or the end of a list */
  NG_BY_SYSTEM, /* a later system message; the first one is given to ng_new_writer */
  NG_BY_USER,
  NG_BY_ASSISTANT,
  NG_BY_TOOL,          /* the result of a tool call */
  NG_ASSISTANT_PREFILL /* the start of an answer, left open for the model to continue */
};

/* One message. `thought` is an answer's `reasoning_content`. `calls` is an answer's tool calls,
 * as a JSON list of objects with `name`, `arguments` and optionally `tool_call_id`. `id` names
 * the call that a result answers. A string that does not apply is empty; ng_pack_message also
 * accepts NULL. */
struct ng_message {
  enum ng_speaker speaker;
  const char *text, *thought, *calls, *id;
};

/* Appends a copy of the message to a buffer that holds messages end to end. */
void ng_pack_message(struct ng_buffer *messages, struct ng_message message);

/* Reads the message at byte offset `*at`, and advances `*at` to the next. The strings point into
 * the buffer, and none is NULL. */
struct ng_message ng_unpack_message(const struct ng_buffer *messages, size_t *at);

/* What the renderer must remember of the text that it has written, in order to continue it
 * later. All zero is the start of a conversation. */
struct ng_transcript_progress {
  enum ng_speaker last; /* of the last message written */
  /* `has_preamble`: the preamble has been written. `in_user`: the preamble or a joint has
   * opened the next message's turn. `has_question`: a user message has been written that counts as
   * one under NG_CHAT_NEEDS_QUESTION. */
  bool has_preamble, in_user, has_question;
  /* The numbers of the next call and the next result, which serve as ids where none is given. */
  size_t calls, results;
};

/* Everything that rendering needs. A writer is cheap to make, so callers make one for each turn. */
struct ng_writer {
  /* `chat` is the model's default format. `format` is the one in use: `chat` or
   * `chat->switched`. */
  const struct ng_chat_format *chat, *format;
  bool thinks;             /* whether thinking is on, after any switch word in the system message */
  struct ng_buffer system; /* without its switch words; `data` is NULL if there is none */
  const struct ng_toolset *tools;
  struct ng_transcript_progress progress;
  struct ng_tail *out; /* receives the text, with the parts in which special tokens are allowed */
};

/* Makes a writer for a conversation with this system message, which may be NULL, and these
 * tools. A switch word in the system message, such as "/no_think", overrides `thinks`. The
 * caller then sets `out`, sets `progress` to continue earlier text, and finally frees
 * `system.data`. */
struct ng_writer ng_new_writer(const struct ng_chat_format *chat, bool thinks, const char *system,
                               const struct ng_toolset *tools);

/* Writes everything that precedes the first message, unless `progress` says that it is written. */
void ng_write_preamble(struct ng_writer *writer);

/* Writes the preamble if needed, and then the messages up to the first that is not settled.
 * Removes the written messages from the buffer. */
void ng_write_settled(struct ng_writer *writer, struct ng_buffer *messages);

/* Writes the preamble if needed, then all the messages as the end of the conversation, and then
 * optionally the generation prompt. The buffer is unchanged. */
void ng_write_messages(struct ng_writer *writer, const struct ng_buffer *messages,
                       bool add_generation_prompt);

/* Returns the string that ends a prompt whose last message is by `last`. */
const char *ng_generation_prompt(const struct ng_chat_format *format, enum ng_speaker last);

/* Decides whether the tokens of a finished turn can stay in the KV cache. The model was given
 * `messages` and the generation prompt, and wrote `answer`. Returns true if every later prompt
 * will start with that same text, and then advances `progress` past the answer, whose turn is
 * still open. Returns false if the template will rewrite some of it, as Qwen3's does by dropping
 * a thought. Nothing is written to `out`. */
bool ng_keep_as_written(struct ng_writer *writer, const struct ng_buffer *messages,
                        struct ng_message answer);

#endif
