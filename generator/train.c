/* `needlegen train SPEC --requests FILE` fine-tunes the spec's model with LoRA, writes the adapter
 * and a spec for it into an output folder, and scores the model before and after on the held-out
 * examples. The order of the steps puts every check of the user's input before the long work. */
#include "commands.h"
#include "emit/embedded.h"
#include "plan/planner.h"
#include "run/cache.h"
#include "spec/reader.h"
#include "spec/weights_name.h"
#include "toolchain/output.h"
#include "train/training.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { USUAL_RANK = 16, MOST_TOKENS = 4096 };

/* How many of the held-out requests are timed one at a time. */
enum { TIMED_REQUESTS = 10 };

/* Some chat templates print today's date. Training shows a fixed one in its place, or the same
 * examples would give another adapter each day. */
static const struct ng_chat_format *with_fixed_date(const struct ng_chat_format *chat) {
  static const struct tm day = {.tm_year = 126, .tm_mday = 1, .tm_wday = 4};
  if (!chat)
    return NULL;
  struct ng_chat_format *fixed = memcpy(allocate(1, sizeof *fixed), chat, sizeof *fixed);
  for (size_t i = 0; i < NG_CHAT_STRINGS; i++)
    for (const char *start; (start = strchr(fixed->strings[i], *NG_PLACEHOLDER_DATE));) {
      char date[4 * NG_DATE_FORMAT_BYTES];
      size_t size = strcspn(start + 1, NG_PLACEHOLDER_DATE);
      date[strftime(date, sizeof date, copy(start + 1, size), &day)] = 0;
      fixed->strings[i] = replace_all(fixed->strings[i], copy(start, size + 2), date);
    }
  fixed->switched = with_fixed_date(chat->switched);
  return fixed;
}

/* Returns the model as it will be once it has the adapter, but for its weights. */
static struct model *as_trained(const struct model *base, const struct dataset *dataset) {
  struct model *model = memcpy(allocate(1, sizeof *model), base, sizeof *model);
  struct file *tools = allocate(1, sizeof *tools);
  *tools = (struct file){dataset->path, dataset->tools_text, .size = strlen(dataset->tools_text)};
  use_learnt_tools(model, tools);
  model->tools = dataset->tools.count ? dataset->tools_text : NULL;
  model->chat = with_fixed_date(model->chat);
  return model;
}

/* A spec for this machine may name the kernels to train with. All give the same bits. */
static struct choice choose_kernels(const struct spec *spec) {
  struct choice choice = choose_target(spec, NULL);
  return is_native(choice.target) ? choice : choose_host();
}

static const char *stamp_of(const struct options *options, const struct spec *spec,
                            const struct model *model, size_t rank, size_t epochs) {
  return text_sha256(format("%s\n%s\n%s\n%s\n%s\n%s\n%zu %zu %zu", generator_identity,
                            file_sha256(open_file(options->requests)),
                            trained_spec(spec, model, -1), source_identity(model->source),
                            model->tools ? model->tools : "", model->system ? model->system : "",
                            rank, epochs, options->seed));
}

/* Trains, and publishes the result. Returns the tokens trained on in a second. */
static double make_adapter(const struct options *options, const struct spec *spec,
                           const struct model *model, const struct toolchain *toolchain,
                           struct training *training, struct output_folder *output) {
  const struct dataset *dataset = training->dataset;
  const char *weights = declare_file(output, "adapter/" ADAPTER_WEIGHTS, ADAPTER_WEIGHTS);
  const char *config = declare_file(output, "adapter/" ADAPTER_CONFIG, ADAPTER_CONFIG);
  write_file(declare_file(output, "adapter/" ADAPTER_TOOLS, ADAPTER_TOOLS), dataset->tools_text);
  if (model->system)
    write_file(declare_file(output, SYSTEM_FILE, SYSTEM_FILE), model->system);
  const char *result = declare_file(output, "spec.yaml", "spec.yaml");
  size_t context = smaller(round_up(dataset->longest, BLOCK), MOST_TOKENS);
  struct network *network = training->network =
      open_network(plan_to_train(spec, model, context, choose_kernels(spec)), toolchain,
                   join_path(output->stage, "trainer"), options->rank ? options->rank : USUAL_RANK,
                   options->threads);
  check_pairs(dataset, network);
  size_t built_in = dataset->held_out.count - dataset->own_held_out;
  notify("training on %zu answers for %zu epochs, with %zu examples held out%s",
         dataset->training.count, training->epochs, dataset->own_held_out,
         built_in ? format(", besides %zu built-in requests that need no call", built_in) : "");
  train(training);
  write_factors(network, network->adapter.values, weights);
  write_file(config, adapter_config(network, spec));
  write_file(result, trained_spec(spec, model,
                                  dataset->calling ? fit_min_confidence(dataset, network) : -1));
  publish(output, training->stamp);
  remove(training->checkpoint);
  close_network(network);
  return training->tokens ? (double)training->tokens / training->seconds : 0;
}

static struct score score_model(const struct options *options, const struct spec *spec,
                                const struct toolchain *toolchain, const struct dataset *dataset) {
  spec = as_library(spec, "model");
  struct library library = build_library(spec, import_model(spec), toolchain, options->threads);
  struct score score = score_requests(&dataset->requests, &library, TIMED_REQUESTS);
  close_library(&library);
  return score;
}

static void report(const struct options *options, const char *result, const struct score scores[2],
                   double speed) {
  struct ng_buffer out = {0};
  if (options->json) {
    ng_json_print(&out, "{\"spec\":%q,\"before\":%s,\"after\":%s,\"tokens_per_second\":%u}", result,
                  score_as_json(&scores[0], false), score_as_json(&scores[1], true), (size_t)speed);
    puts(finish(&out));
    return;
  }
  for (size_t i = 0; i < 2; i++) {
    printf("%s training, on the held-out examples:\n\n", i ? "After" : "Before");
    print_score(&scores[i]);
    puts("");
  }
  puts(result);
}

void run_train(const struct options *options) {
  const struct spec *spec = read_spec(options->spec);
  const struct target *host = choose_host().target;
  struct toolchain toolchain = name_toolchain(host, options->compiler, options->jobs);
  const char *folder = options->folder ? options->folder : format("out/%s-trained", spec->name);
  check_toolchain(&toolchain, host, options->compiler);
  open_file(options->requests); /* so that a mistyped name is reported before any download */
  const struct model *base = import_model(spec);
  check_trainable(spec, base);
  struct output_folder *output = open_output(folder, false);
  if (output->earlier.count && !holds_file(output, "adapter/" ADAPTER_WEIGHTS))
    fail("%s: holds a build; choose another folder with -o", folder);
  const struct dataset *dataset = read_dataset(options->requests, base, output->stage);
  const struct model *model = as_trained(base, dataset);
  struct training training = {dataset, .seed = options->seed,
                              .epochs = options->epochs ? options->epochs : usual_epochs(dataset),
                              .checkpoint = join_path(folder, ".needlegen/checkpoint")};
  training.stamp =
      stamp_of(options, spec, model, options->rank ? options->rank : USUAL_RANK, training.epochs);
  double speed = 0;
  if (is_current(output, training.stamp))
    notify("%s is up to date", folder);
  else
    speed = make_adapter(options, spec, model, &toolchain, &training, output);
  const char *result = join_path(folder, "spec.yaml");
  notify("scoring the model before and after");
  /* The untrained model has its tools in the prompt, which may need a longer context. */
  struct spec *untrained = KEEP(*spec);
  untrained->settings[KEY_MAX_SEQ_LEN] = (struct setting){0};
  const struct score scores[] = {score_model(options, untrained, &toolchain, dataset),
                                 score_model(options, read_spec(result), &toolchain, dataset)};
  report(options, result, scores, speed);
}
