/* Starts a cached program within milliseconds.
 *
 * Whether a build is current is decided by its stamp (toolchain/output.h). But computing the stamp
 * means importing the model and hashing its weights, which can take seconds. So each cached program
 * has a receipt, which records the sizes and times of the files that the last such check looked at.
 * While the receipt holds, the check is skipped. A receipt has these lines:
 *
 *     chat | layer  whether the program chats
 *     KEY           a hash of the inputs that are not files
 *     STATE PATH    the program, and then each path that was looked at (support/watch.c) */
#include "cache.h"

#include "../emit/embedded.h"
#include "../fetch/hub_settings.h"
#include "../import/import.h"
#include "../plan/planner.h"
#include "../spec/reader.h"
#include "../support/file.h"
#include "../support/process.h"

#include <stdlib.h>
#include <string.h>

struct build_request {
  const struct spec *spec;
  const char *purpose, *compiler;
  size_t jobs;
  const char *folder, *key;
};

static const char *receipt_path(const struct build_request *request) {
  return join_path(request->folder, ".receipt/lines");
}

/* The key includes this CPU's kernels, because machines of different kinds may share a home
 * folder. */
static const char *key_of(const struct build_request *request) {
  struct choice host = choose_host();
  return text_sha256(format("%s\n%s\n%s\n%s", generator_identity, host.isas[0]->name,
                            request->spec->name,
                            name_toolchain(host.target, request->compiler, 1).identity));
}

static bool is_valid(const char *receipt, const char *key) {
  const char *line = format("\n%s\n", key), *found = receipt ? strstr(receipt, line) : NULL;
  return found && found[strlen(line)] && is_unchanged(found + strlen(line));
}

/* Brings the cached build up to date, and writes its receipt while the folder is still locked. */
static void build(const struct build_request *request) {
  const struct spec *spec = request->spec;
  struct choice choice = choose_target(spec, NULL);
  struct toolchain toolchain = name_toolchain(choice.target, request->compiler, request->jobs);
  check_toolchain(&toolchain, choice.target, request->compiler); /* before any download */
  progress("reading the model");
  const struct model *model = import_model(spec);
  if (spec->settings[KEY_SERVE].given && !model->tokenizer)
    fail("%s: --serve is for a model with a tokenizer", spec->argument);
  const struct plan *plan = make_plan(spec, model, choice);
  progress("checking the weights");
  const char *program = build_cached(plan, &toolchain, request->purpose);
  replace_file(receipt_path(request),
               format("%s\n%s\n%s%s", model->vocabulary && !embeds(model) ? "chat" : "layer",
                      request->key, describe_path(program),
                      list_watched(cache_root(), request->folder)));
  progress(NULL);
}

/* Builds in a child process, so that the build's locks and memory are not held throughout a
 * chat. */
static void build_in_child(const struct build_request *request) {
  pid_t child = fork_child(false);
  if (!child) {
    build(request);
    exit(0);
  }
  int status = await_command(&child);
  if (status > EXIT_SIGNAL)
    fail("the build was ended by a signal: %s", strsignal(status - EXIT_SIGNAL));
  if (status)
    exit(status);
}

struct program obtain_program(const char *argument, bool serves, const char *compiler,
                              size_t jobs) {
  start_watching();
  const struct spec *spec = read_spec(argument);
  struct spec *native = for_this_machine(spec, OUTPUT_EXECUTABLE);
  if (serves)
    native->settings[KEY_SERVE] = (struct setting){true, .number = true};
  struct build_request request = {native, serves ? "serve" : "run", compiler, .jobs = jobs};
  request.folder = cached_folder(spec, request.purpose);
  request.key = key_of(&request);
  if (!is_valid(read_optional_text(receipt_path(&request)), request.key))
    build_in_child(&request);
  const char *receipt = read_optional_text(receipt_path(&request));
  return (struct program){join_path(request.folder, spec->name),
                          receipt && starts_with(receipt, "chat\n")};
}
