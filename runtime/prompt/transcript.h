/* Writes a conversation in a chat's form. The generator checks with these same functions that a
 * form gives what a checkpoint's template does. */
#ifndef NG_TRANSCRIPT_H
#define NG_TRANSCRIPT_H

#include "chat_format.h"
#include "tools.h"

enum ng_speaker {
  NG_BY_NOBODY,
  NG_BY_SYSTEM, /* after the start */
  NG_BY_USER,
  NG_BY_ASSISTANT,
  NG_BY_TOOL,
  NG_ASSISTANT_PREFILL /* the start of an answer, which is left open */
};

/* A string that it lacks is NULL or empty. `calls` is a JSON list of objects with `name`,
 * `arguments` and maybe `tool_call_id`; `id` is that of the call which a result is for. */
struct ng_message {
  enum ng_speaker speaker;
  const char *text, *thought, *calls, *id;
};

/* Messages are kept end to end in a buffer. Reading one moves `*at` past it. */
void ng_pack_message(struct ng_buffer *messages, struct ng_message message);
struct ng_message ng_unpack_message(const struct ng_buffer *messages, size_t *at);

/* How far a conversation has been written. Starts as all zero. */
struct ng_transcript_progress {
  enum ng_speaker last;
  bool has_preamble, in_user, has_question;
  size_t calls, results; /* they number the calls that came without ids */
};

struct ng_writer {
  const struct ng_chat_format *chat, *format; /* the model's, and that for its way of thinking */
  bool thinks;
  struct ng_buffer system; /* `data` is NULL for none */
  const struct ng_toolset *tools;
  struct ng_transcript_progress progress;
  struct ng_tail *out;
};

/* `system` may be NULL. The caller sets `place` and `out`, and frees the writer's `system`. */
struct ng_writer ng_new_writer(const struct ng_chat_format *chat, bool thinks, const char *system,
                               const struct ng_toolset *tools);

/* Writes all that comes before the first message, unless that has been done. */
void ng_write_preamble(struct ng_writer *writer);

/* Writes the first messages, as far as nothing that follows can change how they are shown, and
 * removes them from the buffer. */
void ng_write_settled(struct ng_writer *writer, struct ng_buffer *messages);

/* Writes all the messages, and if it `asks`, what opens the model's answer. */
void ng_write_messages(struct ng_writer *writer, const struct ng_buffer *messages,
                       bool add_generation_prompt);

/* Whether the messages and the model's answer to them will stay as they were written. If so, the
 * place moves past them. */
bool ng_keep_as_written(struct ng_writer *writer, const struct ng_buffer *messages,
                        struct ng_message answer);

#endif
