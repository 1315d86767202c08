/* The program of a language model. */
#include "../cli/text.h"
#ifdef NG_SERVE
#include "../server/serve.h"
#endif

#ifdef NG_EMBEDS
/* Whether the flags ask only for what every language model's program does. */
static bool needs_no_head(void) {
#ifdef NG_SERVE
  if (ng_cli_value("--serve") && ng_cli_value("--embed"))
    ng_cli_exit(2, "--embed cannot go with --serve");
  if (ng_cli_value("--serve"))
    return true;
#endif
  return ng_cli_value("--tokenize") && !ng_cli_value("--embed");
}
#endif

static void run(ng_session *session) {
#ifdef NG_EMBEDS
  if (!needs_no_head()) {
    ng_cli_embed(session);
    return;
  }
#endif
  ng_cli_set(session, "--tools", ng_set_tools);
#ifdef NG_PROBE_HEADS
  if (ng_cli_run_needle(session))
    return;
#endif
  if (ng_cli_run_ids(session))
    return;
  ng_query query = ng_cli_settle(session);
#ifdef NG_SERVE
  if (ng_cli_value("--serve")) {
    if (ng_cli_value("--state"))
      ng_cli_exit(2, "--state cannot go with --serve");
    ng_serve(session, &query);
    return;
  }
#endif
  if (ng_cli_value("--parallel") && !ng_cli_value("--many"))
    ng_cli_exit(2, "--parallel goes with --many or --serve");
  ng_cli_load_state(session);
  if (ng_cli_value("--many") || ng_cli_value("--choose") || !ng_cli_chat(session, &query))
    ng_cli_converse(session, &query);
  ng_cli_save_state();
}

int main(int count, char **arguments) {
  static const struct ng_program program = {{
#ifdef NG_EMBEDS
                                                ng_cli_embedding_flags,
#endif
                                                ng_cli_text_flags,
#ifdef NG_PROBE_HEADS
                                                ng_cli_needle_flags,
#endif
                                                ng_cli_common_flags,
#ifdef NG_SERVE
                                                ng_serve_flags
#endif
                                            },
                                            run,
#ifdef NG_EMBEDS
                                            ng_cli_time_embedding
#else
                                            ng_cli_time_ids
#endif
  };
#ifdef NG_EMBEDS
  ng_cli_reword_for_embedding();
#endif
  return ng_cli_main(&program, count, arguments);
}
