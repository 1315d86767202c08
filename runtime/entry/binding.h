/* The one function through which the Python, Java and JavaScript packages run the model. A package
 * sends a list of named fields, and gets back a series of named parts. binding.c turns the fields
 * into an ng_query and the ng_result into parts, so no package has to know the layout of those
 * structs, and a new option needs no new native function.
 *
 * Each field has a name, a text and a number. Most use only one of the last two:
 *
 *   action         What to do: see below. The default is "ask".
 *   text           The user's next turn.
 *   messages       A JSON list of messages, which starts a new conversation.
 *   results        A JSON list with a result for each of the last tool calls.
 *   tools, schema  As in ng_query.
 *   only           The names of the tools that this turn may call, separated by commas.
 *   tool_choice    As for ng_set_tool_choice.
 *   seed           An unsigned decimal text, because a double cannot hold 64 bits.
 *   random_seed    The same, for a seed that the package drew because its user gave none. Each
 *                  message of "ask_many" then gets a different seed, derived from this one.
 *   stop           One stop string. The field may be repeated.
 *   logit_bias     A token id as the text, and its bias as the number. It may be repeated.
 *   logprobs       Asks for log-probabilities, with this number of alternatives for each token.
 *   truncate       A number other than 0 lets the oldest turns be dropped when the context is full.
 *   stream         "text" streams the answer's text, and "output" what the program would print.
 *   parallel       The number of messages that "ask_many" answers at a time.
 *   choice         One possible answer, for "choose". It is repeated.
 *   path           The file, for "save" and "load".
 *   any other      Its number goes to ng_set_number.
 *
 * Each part is a name, a space, and a text. Which parts come depends on the action.
 *
 * "ask" answers one message. While the model writes, each streamed piece of text is a part named
 * `piece`. The finished answer is then these parts:
 *
 *   text, reasoning, report, confidence, argument_confidence, prompt_tokens, tokens,
 *   dropped_messages
 *                  The members of ng_result. `report` comes only with tools.
 *   call, suppressed
 *                  The name of a tool that is called, or whose call was held back. The next part
 *                  is its `arguments`, a JSON object.
 *   overruled      One path at which the schema overruled the model.
 *   token          One token of the text: its id, its log-probability and its bytes in hexadecimal,
 *                  separated by spaces. Each `alternative` that follows has the same form.
 *   truncated, cut_call, ended_by_stop
 *                  Flags, which have no text and come only if they are true.
 *
 * "ask_many" answers every `text` and `messages` field as a conversation of its own. For each, in
 * any order, it emits either the parts of an answer and then `answered INDEX`, or `failed INDEX
 * STATUS MESSAGE`. A failure does not stop the other messages. If there was any, the action returns
 * the status of the one with the lowest index.
 *
 * "choose" emits a `share` for each choice, in their order.
 *
 * "save" and "load" are ng_save and ng_load. If they return NG_FILE_ERROR, they first emit the C
 * library's `errno`, so that a package can raise its language's usual exception.
 *
 * "messages" and "position" emit one `value`, which is what ng_messages or ng_position returns. */
#ifndef NG_BINDING_H
#define NG_BINDING_H

#include "../api/session.h"

/* templates/python/_library.py.in has a copy of this layout. */
struct ng_binding_request {
  const char *fields;    /* for each field its name and then its text, each followed by a NUL */
  const double *numbers; /* the number of each field */
  size_t count;          /* the number of fields */
  /* Receives one part. During "ask_many" it is called from several threads, one at a time. */
  void (*emit)(const char *part, size_t size, void *user);
  /* Is polled for each token and for each batch of a prompt, and returns non-zero to cancel the
   * action. During "ask_many" it is called from several threads at once. */
  int (*is_cancelled)(void *user);
  void *user;
};

#pragma GCC visibility push(default)

/* Performs the request's action, and returns a status. ng_error has the reason for a failure. */
int ng_binding_ask(ng_session *session, const struct ng_binding_request *request);

/* Atomically reads the int at `flag`. It serves as `is_cancelled` for a package that cancels by
 * setting that int from another thread. */
int ng_binding_is_set(void *flag);

#pragma GCC visibility pop
#endif
