/* Parses the command line, and runs one of the commands of commands.h.
 *
 * A build goes through the generator's folders in order. It reads a spec, chooses a target, fetches
 * and imports a model, plans it, packs its weights, emits C from templates, and runs the toolchain.
 * Each folder includes only the folders before it; docs/architecture.md has the table. */
#include "../runtime/support/version.h"
#include "commands.h"
#include "support/file.h"
#include "support/process.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: needlegen SPEC [-o DIR] [--target NAME] [--emit-c] [--cc COMMAND] [-j N] [-v]\n"
    "       needlegen run SPEC [PROMPT] [the program's flags] [--cc COMMAND] [-j N] [-v]\n"
    "       needlegen inspect SPEC [--json]\n"
    "       needlegen eval SPEC --text FILE | --requests FILE [--threads N] [--json]\n"
    "       needlegen train SPEC --requests FILE [-o DIR] [--epochs N] [--rank N] [--seed N]\n"
    "                       [--threads N] [--json]\n"
    "       needlegen cache [--json]\n"
    "       needlegen cache remove NAME... | --all\n"
    "       needlegen targets [--json]\n"
    "       needlegen tune SPEC\n";

static const char help[] =
    "\nCompiles a language model into one standalone program.\n\n"
    "  SPEC           a YAML file, or weights: a checkpoint folder, a file, or hf:OWNER/NAME\n"
    "  -o DIR         receives the program and its sources, in src/ (default: out/NAME)\n"
    "  --target NAME  what to build for (default: native)\n"
    "  --emit-c       stop once src/ is written\n"
    "  --cc COMMAND   the C compiler, with any flags of its own (default: clang)\n"
    "  -j N           compilers to run at once (default: one for each usable core)\n"
    "  -v             print each command\n"
    "  run            build into the cache if anything has changed, and run the program; on a\n"
    "                 terminal that is a chat. `needlegen run SPEC --help` lists its flags\n"
    "  inspect        show the model's shapes and its KV cache's size, and build nothing\n"
    "  eval           measure what quantisation costs on a --text, or score the tool calls and\n"
    "                 answers for a file of --requests\n"
    "  train          fine-tune the model with LoRA on a file of --requests, and write the\n"
    "                 adapter and a spec for it into -o DIR (default: out/NAME-trained)\n"
    "  --epochs N     passes over the examples (default: 2 to 12, by their number)\n"
    "  --rank N       LoRA's rank (default: 16)\n"
    "  --seed N       seeds the adapter and the order of the examples (default: 0)\n"
    "  --threads N    threads on which eval and train run the model (default: as a program would)\n"
    "  cache          list the downloads, builds and calibrations in the cache by model, with\n"
    "                 their sizes; `cache remove` removes those of the named models, or --all\n"
    "  targets        list the targets, and what this machine lacks for each\n"
    "  tune           time the possible `tiles` on this machine, and print the fastest\n"
    "  --json         print the result as one line of JSON\n"
    "  help, --help, --version\n";

enum { MAX_COUNT = 1024, MAX_RANK = 256 };

/* The last entry is the plain build, `needlegen SPEC`. It has no name, and is chosen when the first
 * word names no other command. */
static const struct subcommand {
  const char *name;
  void (*run)(const struct options *options);
  bool takes_spec, takes_json, writes_folder, takes_file;
} subcommands[] = {{"run", run_program, .takes_spec = true},
                   {"inspect", run_inspect, .takes_spec = true, .takes_json = true},
                   {"eval", run_eval, .takes_spec = true, .takes_json = true, .takes_file = true},
                   {"train", run_train, .takes_spec = true, .takes_json = true,
                    .writes_folder = true, .takes_file = true},
                   {"cache", run_cache, .takes_json = true},
                   {"targets", run_targets, .takes_json = true},
                   {"tune", run_tune, .takes_spec = true},
                   {NULL, run_build, .takes_spec = true, .writes_folder = true}};

static _Noreturn void fail_usage(const char *message) {
  if (message)
    notify("%s", message);
  fputs(usage, stderr);
  exit(2);
}

static size_t read_number(const char *flag, long long least, long long most) {
  char *end = NULL;
  long long number = strtoll(optarg, &end, 10);
  if (*end || end == optarg || number < least || number > most)
    fail_usage(format("%s takes a number from %lld to %lld", flag, least, most));
  return (size_t)number;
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
  case 'T':
    options->text = optarg;
    break;
  case 'R':
    options->requests = optarg;
    break;
  case 'j':
    options->jobs = read_number("-j", 1, MAX_COUNT);
    break;
  case 'n':
    options->threads = read_number("--threads", 1, MAX_COUNT);
    break;
  case 'E':
    options->epochs = read_number("--epochs", 1, MAX_COUNT);
    break;
  case 'r':
    options->rank = read_number("--rank", 1, MAX_RANK);
    break;
  case 's':
    options->seed = read_number("--seed", 0, UINT32_MAX);
    break;
  case 'e':
    options->emit_only = true;
    break;
  case 'J':
    options->json = true;
    break;
  case 'a':
    options->all = true;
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

static void read_flags(struct options *options, const struct command *words) {
  static const struct option flags[] = {{"target", required_argument, NULL, 't'},
                                        {"cc", required_argument, NULL, 'c'},
                                        {"emit-c", no_argument, NULL, 'e'},
                                        {"text", required_argument, NULL, 'T'},
                                        {"requests", required_argument, NULL, 'R'},
                                        {"threads", required_argument, NULL, 'n'},
                                        {"epochs", required_argument, NULL, 'E'},
                                        {"rank", required_argument, NULL, 'r'},
                                        {"seed", required_argument, NULL, 's'},
                                        {"json", no_argument, NULL, 'J'},
                                        {"all", no_argument, NULL, 'a'},
                                        {"help", no_argument, NULL, 'h'},
                                        {"version", no_argument, NULL, 'V'},
                                        {0}};
  char **arguments = (char **)words->words;
  for (int flag; (flag = getopt_long((int)words->count, arguments, "o:j:vh", flags, NULL)) != -1;)
    read_flag(options, flag);
}

/* `run` keeps --cc, -j and -v for itself. If `word` is one of those flags, returns the number of
 * words that the flag and its value take. Otherwise returns 0. */
static int own_words(const char *word) {
  if (equal(word, "--cc") || equal(word, "-j"))
    return 2;
  return equal(word, "-v") || starts_with(word, "--cc=") || starts_with(word, "-j");
}

/* Returns the arguments that needlegen itself parses. After `run SPEC`, every argument except the
 * flags of own_words goes to `passed`, for the program. */
static struct command split_arguments(int count, char **arguments, struct command *passed) {
  struct command own = {0}, plain = {0};
  add_word(&own, arguments[0]);
  for (int at = 1; at < count;) {
    const char *word = arguments[at];
    int size = own_words(word);
    bool passes = !size && plain.count >= 2 && equal(plain.words[0], "run");
    if (!size && *word != '-')
      add_word(&plain, word);
    if (!size)
      size = equal(word, "--prompt") || equal(word, "-o") ? 2 : 1; /* the value may be any text */
    for (; size && at < count; size--)
      add_word(passes ? passed : &own, arguments[at++]);
  }
  return own;
}

static const struct subcommand *find_subcommand(const char *word) {
  const struct subcommand *command = subcommands;
  while (command->name && !equal(command->name, word))
    command++;
  return command;
}

/* Handles a first word that seems to be meant as a command but is not one: `help` and `version` act
 * as their flags, and a misspelt command fails with advice. A lone word that names a file or a
 * folder is a SPEC, whatever it looks like. `next` is the following argument, or NULL. */
static void check_command(struct options *options, const char *word, const char *next) {
  const char *names[COUNT(subcommands)] = {"help"};
  if (*word == '-' || !is_word(word, "-") || find_subcommand(word)->name ||
      (path_exists(word) && (!next || *next == '-')))
    return;
  if (equal(word, "help") || equal(word, "version"))
    read_flag(options, *word == 'h' ? 'h' : 'V');
  for (size_t i = 0; subcommands[i].name; i++)
    names[i + 1] = subcommands[i].name;
  const char *advice = suggest_command(word, names, COUNT(names));
  if (advice)
    fail_usage(format("there is no command '%s'; %s", word, advice));
  if (next && *next != '-' && !path_exists(word))
    fail_usage(format("there is no command '%s'", word));
}

static void check_cache_usage(const struct options *options) {
  size_t words = options->operands.count;
  if (words && !equal(options->operands.words[0], "remove"))
    fail_usage("`needlegen cache` lists the cache, and the only word that may follow is remove");
  if (words && (words > 1) == options->all)
    fail_usage("cache remove takes either names that `needlegen cache` lists, or --all");
  if (words && options->json)
    fail_usage("cache remove takes no --json");
}

static void check_usage(const struct subcommand *command, const struct options *options) {
  if (command->run == run_cache)
    check_cache_usage(options);
  else if (options->operands.count != command->takes_spec)
    fail_usage(command->takes_spec ? "give one SPEC" : "targets takes no SPEC");
  if (options->all && !(command->run == run_cache && options->operands.count))
    fail_usage("--all goes with cache remove");
  bool trains = command->run == run_train;
  if ((options->json && !command->takes_json) || (options->folder && !command->writes_folder) ||
      (options->emit_only && command->name))
    fail_usage("--json goes with inspect, eval, train, cache and targets; -o goes with a build or "
               "train, and --emit-c with a build");
  if (trains && (!options->requests || options->text || options->target))
    fail_usage("train takes --requests FILE, and neither --text nor --target");
  if ((options->text != NULL) + (options->requests != NULL) != command->takes_file)
    fail_usage("eval takes one of --text and --requests, which no other command but train takes");
  if ((options->epochs || options->rank || options->seed) && !trains)
    fail_usage("--epochs, --rank and --seed go with train");
  if (options->threads && !command->takes_file)
    fail_usage("--threads goes with eval or train, or after `run SPEC`");
  if (options->target && command->run == run_program)
    fail_usage("run builds for this machine, so it takes no --target");
  if ((options->compiler && !options->compiler[strspn(options->compiler, " ")]) ||
      (options->folder && !*options->folder))
    fail_usage("--cc and -o cannot be empty");
}

int main(int count, char **arguments) {
  struct options options = {0};
  if (count > 1)
    check_command(&options, arguments[1], arguments[2]);
  struct command own = split_arguments(count, arguments, &options.passed);
  read_flags(&options, &own);
  int words = (int)own.count - optind;
  const struct subcommand *command = find_subcommand(words ? own.words[optind] : "");
  for (size_t i = (size_t)optind + (command->name != NULL); i < own.count; i++)
    add_word(&options.operands, own.words[i]);
  check_usage(command, &options);
  if (command->takes_spec)
    check_spec_exists(options.spec = own.words[own.count - 1]);
  handle_signals();
  command->run(&options);
  if (fflush(stdout))
    fail_on("standard output");
  return 0;
}
