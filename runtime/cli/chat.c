/* The command line of a chat model, which adds nothing to that of any language model. */
#include "text.h"

struct ng_flag *const ng_cli_tables[] = {ng_cli_text_flags, ng_cli_common_flags, SERVE_FLAGS, NULL};

void ng_cli_run(ng_session *session) {
  ng_cli_run_text(session);
}

int ng_cli_turn(ng_session *session, const char *text, ng_options options, ng_answer *answer,
                bool *fatal) {
  *fatal = true;
  return ng_chat(session, text, &options, answer);
}
