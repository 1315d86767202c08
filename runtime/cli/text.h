/* What the two files of a language model's command line share. */
#ifndef NG_CLI_TEXT_H
#define NG_CLI_TEXT_H

#include "../api/text.h"
#include "cli.h"

enum { NG_CLI_MAX_TEXT = 16 << 20 };

/* The flags that ask for something other than a turn. */
#define NO_TURN "--bench --self-test --tokenize --ids "

/* cli_chat.c or cli_needle.c adds its own flags to these, and calls this for what they leave. */
extern struct ng_flag ng_cli_text_flags[];
void ng_cli_run_text(ng_session *session);

/* The caller frees them. */
int32_t *ng_cli_read_ids(const char *path, size_t *count);
void ng_cli_print_ids(FILE *stream, const int32_t *ids, size_t count, const char *separator);

/* cli_turns.c: answers --prompt, or each line of standard input. */
void ng_cli_converse(ng_session *session);

/* serve.c, in a build that has it. */
extern struct ng_flag ng_cli_serve_flags[];
void ng_cli_serve(ng_session *session, const ng_options *options);
#ifdef NG_SERVE
#define SERVE_FLAGS ng_cli_serve_flags
#else
#define SERVE_FLAGS NULL
#endif

/* cli_turns.c: the text of the file that a flag names, or NULL; and gives that to a session, if
 * any. */
char *ng_cli_text_of(const char *flag);
void ng_cli_set(ng_session *session, const char *flag, int (*set)(ng_session *, const char *));

/* cli_chat.c or cli_needle.c: a turn that is not raw. Returns its status; stores whether a failure
 * must end the conversation. */
int ng_cli_turn(ng_session *session, const char *text, ng_options options, ng_answer *answer,
                bool *fatal);

#endif
