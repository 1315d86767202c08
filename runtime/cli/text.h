/* The command line of a language model. */
#ifndef NG_CLI_TEXT_H
#define NG_CLI_TEXT_H

#include "../api/query.h"
#include "cli.h"

enum { NG_CLI_MAX_TEXT = 16 << 20 };

/* The flags that ask for something other than a turn. */
#define NO_TURN "--bench --self-test --tokenize --ids "

/* text.c and needle.c: the functions do what their flags ask for, or return false. */
extern struct ng_flag ng_cli_text_flags[], ng_cli_needle_flags[];
bool ng_cli_run_ids(ng_session *session);
bool ng_cli_run_needle(ng_session *session);
ng_cli_timer ng_cli_time_ids;

/* embedding.c: the flags of an embedding model, which take the place of a turn. */
extern struct ng_flag ng_cli_embedding_flags[];
void ng_cli_reword_for_embedding(void);
void ng_cli_embed(ng_session *session);
ng_cli_timer ng_cli_time_embedding;

/* text.c: the arbitrary ids that --bench feeds next. The caller frees them. */
int32_t *ng_cli_bench_ids(const ng_session *session, size_t count);

/* text.c: the caller frees the ids. */
int32_t *ng_cli_read_ids(const char *path, size_t *count);
void ng_cli_print_ids(FILE *stream, const int32_t *ids, size_t count, const char *separator);

/* settings.c: the text of the file that a flag names, or NULL; and gives that to a session, if any.
 */
char *ng_cli_text_of(const char *flag);
void ng_cli_set(ng_session *session, const char *flag, int (*set)(ng_session *, const char *));

/* settings.c: as ng_tidy_text, but exits at a NUL. */
char *ng_cli_tidy(struct ng_buffer *buffer, const char *where);

/* settings.c: the tools that the flags ask for, or NULL. Under --schema a chat model gets none,
 * since the value is all that is asked for. */
const char *ng_cli_tools(void);

/* settings.c: gives the session its system message and schema, and returns the query that the other
 * flags make of each turn. */
ng_query ng_cli_settle(ng_session *session);

/* turns.c: prints the answer to a query as it is written, and returns the library's status. Stores
 * the time at which the first token came. */
int ng_cli_answer(ng_session *session, ng_query query, double *first);

/* turns.c: reads a line of standard input. Returns false at the end of the input. */
bool ng_cli_read_line(struct ng_buffer *line, const char *where);

/* turns.c: answers --prompt, --prompt-file, or each line of standard input. */
void ng_cli_converse(ng_session *session, const ng_query *query);

/* report.c: writes a JSON list with the result's log-probabilities from token `first` on, in the
 * shape of OpenAI's, each with its `top` likeliest alternatives. `members` has these bits. */
enum { NG_WITH_BYTES = 1, NG_WITH_IDS = 2 };
void ng_write_logprobs(struct ng_buffer *out, const ng_result *result, size_t first, size_t top,
                       unsigned members);

/* report.c: writes an answer as a JSON object: its report if it has one, and else `text` and
 * `truncated`. If the query asked for log-probabilities, they follow as `logprobs`. */
void ng_write_answer(struct ng_buffer *out, const ng_result *result, const ng_query *query);

/* report.c: calls ng_choose and returns its status. On success, writes a JSON object with the
 * likeliest `choice` and the `shares` of all. */
int ng_write_choice(struct ng_buffer *out, ng_session *session, const ng_query *query,
                    const char *const *choices, size_t count);

/* state.c: these come before and after the turns, and do nothing without --state. */
void ng_cli_load_state(ng_session *session);
void ng_cli_save_state(void);

/* chat.c: talks with a person, or returns false if the turns do not come from a terminal. */
bool ng_cli_chat(ng_session *session, const ng_query *query);

#endif
