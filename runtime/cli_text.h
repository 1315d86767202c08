/* What the two files of a language model's command line share. */
#ifndef NG_CLI_TEXT_H
#define NG_CLI_TEXT_H

#include "api_text.h"
#include "cli.h"

enum { NG_CLI_MAX_TEXT = 16 << 20 };

void ng_cli_print_ids(FILE *stream, const int32_t *ids, size_t count, const char *separator);

/* Answers --prompt, or each line of standard input. */
void ng_cli_converse(ng_session *session);

#endif
