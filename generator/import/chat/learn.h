/* Learns a chat format (runtime/prompt/chat_format.h) from a Jinja chat template. The template's
 * source is not analysed. It is run as a black box on test conversations, called probes:
 *
 *   1. turns.h cuts the output for simple probes at their messages, which gives the strings around
 *      each turn, and tries each trimming until the runtime's renderer agrees with the template.
 *   2. checks.h compares the two on harder probes. A mismatch on an ordinary one refuses the
 *      template. A mismatch on an edge case makes the program refuse that case.
 *   3. tools.h does both for tools, calls and results, or falls back to needlegen's own prompt.
 *
 * A template with a switch for thinking is learnt twice, once for each setting. */
#ifndef CHAT_LEARN_H
#define CHAT_LEARN_H

#include "../../../runtime/prompt/chat_format.h"

/* A template, and what is needed to run it. */
struct chat_source {
  const char *path;                 /* of the file that has the template, for errors and notes */
  const char *template, *for_tools; /* `for_tools` is the `tool_use` template, or NULL */
  /* The template's variables, as JSON members that each end in a comma: "bos_token":"<s>", */
  const char *variables;
  const char *bos; /* put before any rendering that lacks it; NULL for none */
  const struct ng_tokenizer *tokenizer;
};

/* Returns the format, or ends the build with the reason why the template is not recognised.
 * Prints a note if prompts with tools will differ from the template's. */
const struct ng_chat_format *learn_chat_format(struct chat_source source);

#endif
