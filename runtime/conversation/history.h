/* What has been said in a conversation, as a list of OpenAI's messages. The model never reads this
 * list; it is what a saved chat holds, and what a conversation can be rebuilt from. */
#ifndef NG_HISTORY_H
#define NG_HISTORY_H

#include "../api/query.h"
#include "../json/json.h"

/* Starts as all zero. Its owner frees the buffers. */
struct ng_history {
  struct ng_buffer system;   /* the system message that opens it, as JSON; empty if there is none */
  struct ng_buffer messages; /* the others, each after a comma and a newline */
  struct ng_buffer call_ids; /* of the calls that await a result, each with a NUL after it */
  /* An endless conversation keeps only its latest turns, unless this is set. */
  bool keeps_all;
};

static inline bool ng_has_role(const struct ng_json *message, const char *role) {
  return ng_json_is_in_any_case(ng_json_get(message, "role"), role);
}

static inline bool ng_is_system(const struct ng_json *message) {
  return ng_has_role(message, "system") || ng_has_role(message, "developer");
}

/* Needle goes on seeing the calls that were held back, so its message lists them, as
 * `suppressed_calls`. Returns that list, or NULL if the message has none or has made calls. */
static inline const struct ng_json *ng_held_back_calls(const struct ng_json *message) {
  const struct ng_json *made = ng_given(message, "tool_calls");
  return made && made->first ? NULL : ng_given(message, "suppressed_calls");
}

/* Empties the history, and opens it with this system message unless that is NULL. */
void ng_start_history(struct ng_history *history, const char *system);

/* Appends the messages of a caller's list as they stand, from `first` on, but for `left_out`. A
 * system message that is first in the list is the one that opens the history. */
void ng_record_list(struct ng_history *history, const struct ng_json *first,
                    const struct ng_json *left_out);

/* These append a message of one role. As in a session, a user's JSON after calls is their result.
 */
void ng_record_system(struct ng_history *history, const char *text);
void ng_record_user(struct ng_history *history, const char *text);
void ng_record_result(struct ng_history *history, const char *text);

/* Appends the assistant's message, which is `start` and then the result's text and calls. */
void ng_record_answer(struct ng_history *history, const char *start, const ng_result *result);

/* The same for a JSON list of calls with `name` and `arguments`, which may be NULL. */
void ng_record_calls(struct ng_history *history, const char *text, const struct ng_json *calls);

/* Appends the history to `out`, as a JSON list with a message on each line. Unless `system` is
 * NULL, the list opens with that system message in place of the history's. */
void ng_write_history(const struct ng_history *history, const char *system, struct ng_buffer *out);

#endif
