/* The start of every program: parses the flags, answers --help, --version and --info, opens the
 * session, and runs --bench, --self-test or the model's own work. */
#include "cli.h"

#include "../support/version.h"

#include <errno.h>

struct ng_flag ng_cli_common_flags[] = {
    {"--threads", "N",
     .help = "threads to compute on (default: its fast cores, within its CPU quota)"},
    {"--bench", .help = "measure speed, and print one line of JSON"},
    {"--prefill", "N", "tokens to read in one go (default 256)", .needs = "--bench"},
    {"--decode", "N", "tokens to compute one by one (default 64)", .needs = "--bench"},
    {"--depth", "N", "tokens cached before each (default 0)", .needs = "--bench"},
    {"--profile", .help = "also give the time, bytes and multiply-adds of each part of a token",
     .needs = "--bench"},
    {"--self-test", .help = "check that this device computes the build machine's bits",
     .excludes = "--bench "},
    {"--info", .help = "print the model's shapes and sizes as JSON"},
    {"--help", .help = "print this"},
    {"--version", .help = "print the version of needlegen that made this program"},
    {0}};

static void compute(const struct ng_program *program) {
  const char *error = NULL;
  ng_session *session = ng_open((int)ng_cli_integer("--threads", 0, 64, 0), &error);
  if (!session)
    ng_cli_exit(1, "%s", error);
  if (ng_cli_value("--bench"))
    ng_cli_bench(session, program->time);
  else if (ng_cli_value("--self-test"))
    ng_cli_check(session, ng_self_test(session), "--self-test"),
        printf("self-test passed, with the %s kernels\n", ng_kernels_name(session));
  else
    program->run(session);
  ng_close(session);
}

int ng_cli_main(const struct ng_program *program, int count, char **arguments) {
  ng_cli_start(&count, &arguments);
  ng_cli_parse(program->flags, count, arguments);
  if (ng_cli_value("--help"))
    ng_cli_print_help();
  else if (ng_cli_value("--version"))
    printf("%s (needlegen " NG_VERSION ")\n", ng_describe()->name);
  else if (ng_cli_value("--info"))
    puts(ng_describe()->json);
  else
    compute(program);
  if (fflush(stdout) || ferror(stdout))
    ng_cli_exit(1, "standard output: %s", strerror(errno));
  return 0;
}
