/* needlegen: spec -> import -> model -> plan -> emit -> toolchain. */
#include "../runtime/support/version.h"
#include "emit/embedded.h"
#include "emit/project.h"
#include "toolchain/output.h"

#include <getopt.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: needlegen SPEC [-o DIR] [--target NAME] [--emit-c] [--cc COMMAND] [-j N] [-v]\n"
    "       needlegen inspect SPEC [--json]\n"
    "       needlegen targets [--json]\n"
    "       needlegen tune SPEC\n";

static const char help[] =
    "\nCompiles a language model into one standalone program.\n\n"
    "  SPEC           a YAML file, or weights: a checkpoint folder, a file, or hf:OWNER/NAME\n"
    "  -o DIR         receives the program and its sources, in src/ (default: out/NAME)\n"
    "  --target NAME  what to build for (default: native)\n"
    "  --emit-c       stop once src/ is written\n"
    "  --cc COMMAND   the C compiler, with any flags of its own (default: clang)\n"
    "  -j N           compilers to run at once (default: one for each core)\n"
    "  -v             print each command\n"
    "  inspect        show the shapes and what GQA saves, and build nothing\n"
    "  targets        list the targets, and what this machine lacks for each\n"
    "  tune           time the choices of `tiles` here, and print the best\n"
    "  --json         as one line of JSON\n"
    "  --help, --version\n";

struct options {
  const char *spec, *folder, *target, *compiler;
  size_t jobs;
  bool inspect, targets, tune, json, emit_only;
};

static _Noreturn void fail_usage(const char *message) {
  if (message)
    notify("%s", message);
  fputs(usage, stderr);
  exit(2);
}

static size_t read_jobs(const char *text) {
  char *end = NULL;
  long jobs = strtol(text, &end, 10);
  if (*end || jobs < 1 || jobs > 1024)
    fail_usage("-j takes a number from 1 to 1024");
  return (size_t)jobs;
}

static void read_flag(struct options *options, int flag) {
  switch (flag) {
  case 'o':
    options->folder = expand_home(optarg);
    break;
  case 't':
    options->target = optarg;
    break;
  case 'c':
    options->compiler = optarg;
    break;
  case 'j':
    options->jobs = read_jobs(optarg);
    break;
  case 'e':
    options->emit_only = true;
    break;
  case 'J':
    options->json = true;
    break;
  case 'v':
    verbose = true;
    break;
  case 'h':
    printf("%s%s", usage, help);
    exit(0);
  case 'V':
    puts("needlegen " NG_VERSION);
    exit(0);
  default:
    fail_usage(NULL); /* getopt has said why */
  }
}

static struct options read_options(int count, char **arguments) {
  static const struct option flags[] = {{"target", required_argument, NULL, 't'},
                                        {"cc", required_argument, NULL, 'c'},
                                        {"emit-c", no_argument, NULL, 'e'},
                                        {"json", no_argument, NULL, 'J'},
                                        {"help", no_argument, NULL, 'h'},
                                        {"version", no_argument, NULL, 'V'},
                                        {0}};
  struct options options = {0};
  for (int flag; (flag = getopt_long(count, arguments, "o:j:vh", flags, NULL)) != -1;)
    read_flag(&options, flag);
  const char *command = optind < count ? arguments[optind] : "";
  options.inspect = equal(command, "inspect");
  options.targets = equal(command, "targets");
  options.tune = equal(command, "tune");
  if (count - optind - options.inspect - options.tune != 1)
    fail_usage(options.targets ? "targets takes no SPEC" : "give one SPEC");
  options.spec = arguments[count - 1];
  bool lists = options.inspect || options.targets;
  if ((options.json && !lists) ||
      ((options.folder || options.emit_only) && (lists || options.tune)))
    fail_usage("--json goes with inspect and targets; -o and --emit-c go with a build");
  if ((options.compiler && !options.compiler[strspn(options.compiler, " ")]) ||
      (options.folder && !*options.folder))
    fail_usage("--cc and -o cannot be empty");
  return options;
}

/* A hash of all that a build depends on. */
static const char *stamp_of(const struct spec *spec, const struct plan *plan,
                            const struct toolchain *toolchain, bool emit_only) {
  const struct model *model = plan->model;
  const struct source *source = model->source;
  const char *inputs = format("%s\n%s\n%s\n%s", generator_identity, plan_json(plan),
                              toolchain->identity, spec->file ? file_sha256(spec->file) : "");
  inputs = format("%s\n%d\n%s\n%s", inputs, emit_only, model->tools ? model->tools : "",
                  model->system ? model->system : "");
  for (size_t i = 0; source && i < source->opened_count; i++)
    inputs = format("%s\n%s %s", inputs, base_name(source->opened[i]->path),
                    file_sha256(source->opened[i]));
  return digest("SHA256", inputs, strlen(inputs));
}

static void build(const struct options *options, const struct spec *spec, const struct plan *plan,
                  const struct toolchain *toolchain) {
  const char *folder = options->folder ? options->folder : join_path("out", plan->name);
  const char *stamp = stamp_of(spec, plan, toolchain, options->emit_only);
  struct products products =
      options->emit_only ? (struct products){0} : list_products(plan, toolchain);
  struct output_folder *output = open_output(folder);
  if (is_current(output, stamp)) {
    notify("%s is up to date", folder);
  } else {
    const struct project *project = start_project(plan, toolchain, output->stage);
    for (size_t i = 0; i < project->files.count; i++)
      claim(output, join_path("src", project->files.items[i]),
            join_path(output->stage, project->files.items[i]));
    for (size_t i = 0; i < products.count; i++)
      claim(output, products.items[i].name,
            format("%s/build/%s", output->stage, products.items[i].name));
    if (!options->emit_only || must_bake(plan))
      bake_project(project);
    if (!options->emit_only)
      build_project(project, spec);
    publish(output, stamp);
    progress(NULL);
    notify("%s: %zu weights at %.2f bits each", plan->name, plan->parameters,
           bits_per_weight(plan));
  }
  for (size_t i = 0; i < products.count; i++)
    puts(join_path(folder, products.items[i].name));
  if (options->emit_only)
    puts(join_path(folder, "src"));
}

static void run(const struct options *options) {
  const struct spec *spec = read_spec(options->spec);
  struct choice choice = choose_target(spec, options->target);
  struct toolchain toolchain = name_toolchain(choice.target, options->compiler, options->jobs);
  if (!options->inspect && !options->emit_only)
    check_toolchain(&toolchain, choice.target, options->compiler); /* before any download */
  headers_only = options->inspect;
  const struct plan *plan = make_plan(spec, import_model(spec), choice);
  if (options->tune)
    tune(plan, &toolchain);
  else if (!options->inspect)
    build(options, spec, plan, &toolchain);
  else if (options->json)
    puts(plan_json(plan));
  else
    print_plan(plan);
}

int main(int count, char **arguments) {
  struct options options = read_options(count, arguments);
  signal(SIGXFSZ, SIG_IGN); /* so that a write past a size limit is an error with a message */
  if (options.targets)
    print_targets(options.json);
  else
    run(&options);
  if (fflush(stdout))
    fail_on("standard output");
  return 0;
}
