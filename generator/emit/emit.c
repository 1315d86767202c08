/* The emit stage: expands the templates, and copies the parts of the runtime that the model uses.
 *
 * Exported names in both start with ng_ or NG_. That prefix is replaced with the model's name, so
 * that any number of models can be linked into one program. The names of kernels start with nk_,
 * whose replacement also includes the instruction set if the build has several. Prefixes are
 * replaced before a template is expanded, and so never in text that came from the user. */
#include "emit.h"

#include "../template/template.h"
#include "embedded.h"

#include <ctype.h>
#include <string.h>

/* The properties of a build that decide which parts of the runtime it gets. */
enum need {
  ATTENTION = 1,
  TEXT = 2,
  CHAT = 4,
  NEEDLE = 8,
  THREADS = 16,
  ONE_THREAD = 32,
  BARE = 64,
  WEB = 128,
  SERVE = 256,
  OBSERVED = 512,
  NOT_WEB = 1024,
  TRAINS = 2048,
  HOSTED = 4096,
  EMBEDS = 8192,
  CALL_SYNTAX = 16384,
  DRAFT_MODEL = 32768
};

/* The parts of the runtime. `files` lists prefixes of paths under runtime/, so "json/" is a whole
 * folder and "support/cpu." is a source with its header. A part is copied if the build has all of
 * its `needs`, and some product includes units of its `kind`. */
static const struct {
  unsigned needs;
  enum unit_kind kind;
  const char *files;
} runtime[] = {
    {0, UNIT_LIBRARY,
     "api/session. support/libc. support/ascii. support/assert. support/hash. support/pool.h "
     "support/buffer. support/files. support/system. "
     "support/cpu. model/interface. model/baked. session/session."},
    {THREADS, UNIT_LIBRARY, "support/pool.c"},
    {ONE_THREAD, UNIT_LIBRARY, "support/pool_single."},
    {WEB, UNIT_VARIANT, "support/pool.c support/pool_wasm."},
    {BARE, UNIT_LIBRARY, "support/memory. support/format."},
    {0, UNIT_BAKE, "entry/bake."},
    {0, UNIT_COMMAND, "support/version. cli/cli. cli/flags. cli/bench. cli/file. cli/npy."},
    {TEXT, UNIT_LIBRARY,
     "api/text. api/query. support/heap. support/utf8. support/names. support/lock. "
     "json/hash. json/json. json/write. "
     "tokenizer/ grammar/ "
     "prompt/tools. prompt/tool_definitions. prompt/chat_format.h model/language. "
     "session/sequence. "
     "session/sample. session/sampler. session/draft. session/constrain session/decode "
     "session/batch. session/lookahead. session/output. session/stops. session/logprobs. "
     "conversation/input. conversation/query. "
     "conversation/history. "
     "conversation/conversation. conversation/calls. conversation/result. conversation/turn. "
     "conversation/raw. conversation/messages. conversation/many. conversation/choose. "
     "conversation/checkpoint. conversation/state. conversation/truncate."},
    {DRAFT_MODEL, UNIT_LIBRARY, "model/draft. session/draft_model."},
    {TEXT | HOSTED, UNIT_LIBRARY, "json/float."},
    {TEXT, UNIT_COMMAND,
     "cli/text. cli/settings. cli/turns. cli/report. cli/chat. cli/state. entry/language."},
    {TEXT | WEB, UNIT_COMMAND, "entry/web. entry/binding."},
    {CHAT, UNIT_LIBRARY,
     "prompt/chat_format.c prompt/transcript. prompt/refusals. prompt/tool_prompt. "
     "prompt/call_syntax.h conversation/translation.h "
     "conversation/answer. conversation/chat. conversation/unmarked."},
    {CHAT | CALL_SYNTAX, UNIT_LIBRARY,
     "prompt/call_reader. prompt/call_writer. prompt/declarations. conversation/translation.c"},
    {NEEDLE, UNIT_LIBRARY, "api/needle. needle/"},
    {NEEDLE, UNIT_COMMAND, "cli/needle."},
    {NEEDLE, UNIT_ABI, "entry/abi."},
    {EMBEDS, UNIT_LIBRARY, "api/embedding. model/embedder. embedding/"},
    {EMBEDS, UNIT_COMMAND, "cli/embedding."},
    {OBSERVED, UNIT_LIBRARY, "model/observer. entry/observed."},
    {TRAINS, UNIT_LIBRARY, "model/trainer. train/"},
    {TEXT | NOT_WEB, UNIT_BINDING, "entry/binding."},
    {TEXT, UNIT_JNI, "entry/jni."},
    {SERVE, UNIT_COMMAND, "server/"},
    {ATTENTION, UNIT_LIBRARY, "api/attention. session/attention."},
    {ATTENTION, UNIT_COMMAND, "entry/attention."}};

/* What ng_, NG_ and nk_ are replaced with. */
static struct { char *lower, *upper, *kernel; } prefix;

static char *upper_case(const char *text) {
  char *upper = format("%s", text);
  for (char *at = upper; *at; at++)
    *at = (char)toupper((unsigned char)*at);
  return upper;
}

static void choose_prefix(const char *name) {
  prefix.kernel = prefix.lower = format("%s_", identifier_of(name));
  prefix.upper = upper_case(prefix.lower);
}

/* Returns the replacement for the prefix that `word` starts with, or NULL if it has no prefix. */
static const char *prefix_for(const char *word) {
  if (starts_with(word, "ng_"))
    return prefix.lower;
  if (starts_with(word, "NG_"))
    return prefix.upper;
  if (starts_with(word, "nk_"))
    return prefix.kernel;
  return NULL;
}

/* Returns the text of an embedded file, with its prefixes replaced. */
static const char *embedded_text(const char *path) {
  const struct embedded *file = embedded_files;
  while (file->path && !equal(file->path, path))
    file++;
  if (!file->path)
    fail("%s is not embedded in this needlegen", path);
  struct ng_buffer text = {0};
  for (const char *at = file->text; *at;) {
    size_t size = 0;
    while (isalnum((unsigned char)at[size]) || at[size] == '_')
      size++;
    const char *ours = prefix_for(at);
    size_t replaced = ours ? strlen("ng_") : 0;
    if (ours)
      append(&text, ours);
    size = larger(size, 1);
    append_bytes(&text, at + replaced, size - replaced);
    at += size;
  }
  return finish(&text);
}

static const char *template_text(const char *name) {
  return embedded_text(format("templates/%s", name));
}

static struct unit unit_of_kind(enum unit_kind kind) {
  static const char *const groups[] = {
      [UNIT_LIBRARY] = "LIBRARY", [UNIT_COMMAND] = "COMMAND", [UNIT_ABI] = "ABI",
      [UNIT_BAKE] = "BAKE",       [UNIT_BINDING] = "BINDING", [UNIT_JNI] = "JNI",
      [UNIT_VARIANT] = "VARIANT"};
  /* The time is spent in the kernels, so unrolling the runtime would only add code. */
  return (struct unit){NULL, kind, groups[kind],
                       kind == UNIT_VARIANT ? "-matomics -c" : "-fno-unroll-loops -c"};
}

/* Writes a file of the project. A C or assembly file also becomes a unit, with the kind, group and
 * flags of `unit`. */
static void add_file(struct project *project, const char *path, struct unit unit,
                     const char *text) {
  write_file(join_path(project->folder, path), text);
  add_name(&project->files, unit.path = path);
  if (ends_with(path, ".c") || ends_with(path, ".s"))
    PUSH(project->units, project->unit_count) = unit;
}

static void add_expanded(struct project *project, const char *path, struct unit unit,
                         const char *template, const struct scope *scope) {
  bool in_c = ends_with(path, ".c") || ends_with(path, ".h");
  progress(format("writing %s", path));
  add_file(project, path, unit,
           format("%s%s",
                  in_c ? format("/* Generated by needlegen from templates/%s. */\n", template) : "",
                  expand_template(template, scope, template_text)));
}

/* Expands each of the space-separated `templates` into `folder`. For example, "model/forward.c"
 * expands templates/model/forward.c.in to forward.c. */
static void add_each(struct project *project, const char *folder, const char *templates,
                     struct unit unit, const struct scope *scope) {
  struct names list = split_text(templates, " ");
  for (size_t i = 0; i < list.count; i++)
    add_expanded(project, format("%s%s", folder, base_name(list.items[i])), unit,
                 format("%s.in", list.items[i]), scope);
}

static unsigned needs_of(const struct plan *plan) {
  static const unsigned of_kind[] = {[FAMILY_LONE_LAYER] = ATTENTION,
                                     [FAMILY_CHAT] = TEXT | CHAT,
                                     [FAMILY_NEEDLE] = TEXT | NEEDLE};
  const struct system *system = plan->choice.target->system;
  const struct ng_chat_format *chat = plan->model->chat;
  unsigned of_model = embeds(plan->model) ? TEXT | EMBEDS : of_kind[plan->model->family->kind];
  return of_model | (system->threads ? THREADS : ONE_THREAD) | (system->bare ? BARE : HOSTED) |
         (system->web ? WEB : NOT_WEB) | (plan->serve ? SERVE : 0) |
         (plan->observed ? OBSERVED : 0) | (plan->trains ? TRAINS : 0) |
         (chat && NG_HAS_SYNTAX(chat) ? CALL_SYNTAX : 0) | (plan->draft ? DRAFT_MODEL : 0);
}

/* Whether a file of the runtime is compiled for size and not for speed. That suits code that runs
 * once for a request, or does little for each token. */
static bool is_cold(const char *path) {
  struct names starts =
      split_text("cli/ conversation/ prompt/ needle/ grammar/containers. grammar/derive. "
                 "grammar/dialect. grammar/alternatives. grammar/overlap. grammar/pattern. "
                 "grammar/references. grammar/scalars. grammar/schema. grammar/charset. "
                 "grammar/backtrack. grammar/validate. grammar/coerce grammar/fit "
                 "grammar/repair. grammar/stream. session/constrain session/output. session/stops.",
                 " ");
  for (size_t i = 0; i < starts.count; i++)
    if (starts_with(path, format("runtime/%s", starts.items[i])))
      return true;
  return false;
}

/* Copies the runtime's files whose paths begin with `start`. Those in api/ are also appended to
 * `public`, which becomes the public header. */
static void add_runtime_files(struct project *project, const char *start, enum unit_kind kind,
                              struct ng_buffer *public) {
  for (const struct embedded *file = embedded_files; file->path; file++) {
    if (!starts_with(file->path, start))
      continue;
    const char *source = embedded_text(file->path);
    struct unit unit = unit_of_kind(kind);
    if (is_cold(file->path)) {
      unit.group = format("COLD_%s", unit.group);
      unit.flags = "-Os -c";
    }
    if (kind == UNIT_JNI)
      unit.flags = format("-DJAVA_CLASS=%s %s", java_class(project->plan->name), unit.flags);
    add_file(project, file->path, unit, source);
    if (starts_with(file->path, "runtime/api/"))
      append(public, format("%s\n", source));
  }
}

static void add_runtime(struct project *project) {
  struct ng_buffer public = {0};
  unsigned kinds = UNIT_LIBRARY | (is_host(&project->plan->choice) ? UNIT_BAKE : 0);
  for (size_t i = 0; i < project->products.count; i++)
    kinds |= project->products.items[i].kinds;
  for (size_t part = 0; part < COUNT(runtime); part++) {
    struct names list = {0};
    if (!(runtime[part].needs & ~needs_of(project->plan)) && runtime[part].kind & kinds)
      list = split_text(runtime[part].files, " ");
    for (size_t i = 0; i < list.count; i++)
      add_runtime_files(project, format("runtime/%s", list.items[i]), runtime[part].kind, &public);
  }
  add_file(project, "public.h", unit_of_kind(UNIT_LIBRARY),
           format("#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n%s#ifdef __cplusplus\n}\n#endif\n",
                  finish(&public)));
  if (project->plan->choice.target->system->stub_libc)
    add_file(project, "libc.c",
             (struct unit){NULL, UNIT_STUB, "STUB",
                           "-fuse-ld=lld -shared -nostdlib -Wl,-soname,libc.so"},
             "/* Linked as an empty libc.so, so that Android's loader is told to use the real one. "
             "*/\n");
}

/* A draft model's files have a folder of their own, and its names a longer prefix. */
static const char *folder_of_model(const struct plan *plan) {
  return plan->drafts ? "draft/" : "";
}

static const char *infix_of_model(const struct plan *plan) {
  return plan->drafts ? "draft_" : "";
}

/* Emits the kernels and layers for one instruction set. If the build has several, each gets its own
 * folder and prefix. */
static void add_kernels(struct project *project, const struct plan *plan, size_t index,
                        struct scope *model) {
  const struct isa *isa = plan->choice.isas[index];
  bool several = plan->choice.count > 1;
  const char *folder =
                 format("%s%s", folder_of_model(plan), several ? format("%s/", isa->name) : ""),
             *flags = project->toolchain->zig ? isa->zig_flags : isa->flags;
  struct unit unit = {NULL, UNIT_LIBRARY, upper_case(isa->name),
                      format("%s%s-c", flags, *flags ? " " : "")};
  struct scope scope = isa_variables(plan, isa, model);
  prefix.kernel =
      format("%s%s%s", prefix.lower, infix_of_model(plan), several ? format("%s_", isa->name) : "");
  set_text(model, element("ISA_PREFIX", index), prefix.kernel);
  set_text(&scope, "UP", several ? "../" : "");
  /* The longest to compile come first. */
  add_each(project, folder,
           "model/stages.h isa/vector.h kernels/kernels.h matrix/matrices.c kernels/kernels.c",
           unit, &scope);
  if (has_relaxed_module(plan))
    add_each(
        project, folder, "matrix/relaxed.c",
        (struct unit){NULL, UNIT_RELAXED, "RELAXED", format("%s %s -c", flags, isa->relaxed_flags)},
        &scope);
  static const char *const layers[] = {
      "layer/attention.c.in", "layer/attention.c.in",
      [MIXER_CONVOLUTION] = "layer/convolution.c.in", [MIXER_DELTA_NET] = "layer/delta_net.c.in"};
  for (size_t layer = 0; layer < plan->model->layers; layer++) {
    struct scope inner = layer_variables(plan, isa, layer, &scope);
    add_expanded(project, format("%slayer_%02zu.c", folder, layer), unit,
                 layers[plan->model->layer[layer].mixer], &inner);
  }
  add_each(project, folder, "model/forward.c", unit, &scope);
  if (plan->trains)
    add_each(project, folder,
             "train/tape.h train/tape.c train/rows.c train/floats.c train/lora.c "
             "train/attention.c train/loss.c train/muon.c",
             unit, &scope);
}

/* Emits a model's arithmetic and the layout of its memory, and returns its variables. */
static struct scope *add_model(struct project *project, const struct plan *plan) {
  struct scope *scope = model_variables(plan);
  set_text(scope, "TOP", plan->drafts ? "../" : "");
  set_text(scope, "INFIX", infix_of_model(plan));
  for (size_t i = 0; i < plan->choice.count; i++)
    add_kernels(project, plan, i, scope);
  add_each(project, folder_of_model(plan), "model/model.h model/model.c",
           unit_of_kind(UNIT_LIBRARY), scope);
  return scope;
}

static const char *object_format(const struct plan *plan) {
  if (plan->choice.target->system->web)
    return "wasm";
  if (plan->choice.target->system->apple)
    return "mach-o";
  return equal(plan->choice.target->system->name, "windows") ? "coff" : "elf";
}

/* Returns the source that links a binary file into the program under `symbol`. Weights that are too
 * large for one object file are linked in slices: `slice` counts from 1, and is 0 for the whole
 * file. */
static const char *blob_source(const struct project *project, struct file *file, const char *symbol,
                               size_t slice) {
  struct scope scope = {0};
  size_t first = slice ? (slice - 1) * SLICE_BYTES : 0;
  set_text(&scope, "FILE", base_name(file->path));
  set_text(&scope, "SHA256", file_sha256(file));
  set_number(&scope, "SLICE", (int64_t)slice);
  set_number(&scope, "FIRST", (int64_t)first);
  set_number(&scope, "BYTES",
             (int64_t)(slice ? smaller(SLICE_BYTES, file->size - first) : file->size));
  set_text(&scope, "SYMBOL", format("%s%s", prefix.lower, symbol));
  set_text(&scope, "OBJECT_FORMAT", object_format(project->plan));
  return expand_template("project/blob.c.in", &scope, template_text);
}

static const char *baked_source(const struct project *project) {
  return blob_source(project, open_file(join_path(project->folder, "baked.bin")), "baked_words", 0);
}

static const char *blob_path(const struct project *project, const char *name) {
  return format("%s.%c", name, project->plan->choice.target->system->web ? 's' : 'c');
}

void emit_baked(const struct project *project) {
  write_file(join_path(project->folder, blob_path(project, "baked")), baked_source(project));
}

static void add_blobs(struct project *project, const struct scope *scope) {
  const struct unit blob = {NULL, UNIT_LIBRARY, "BLOBS", "-c"};
  struct file *weights = open_file(join_path(project->folder, "weights.bin"));
  size_t slices = count_slices(project->plan);
  if (slices == 1)
    add_file(project, blob_path(project, "weights"), blob,
             blob_source(project, weights, "weights", 0));
  else
    add_each(project, "", "project/" SLICES_SCRIPT, blob, scope);
  for (size_t slice = 1; slices > 1 && slice <= slices; slice++)
    add_file(project, format("weights_%02zu.c", slice), blob,
             blob_source(project, weights, "weights", slice));
  add_file(project, blob_path(project, "baked"), blob, baked_source(project));
  add_name(&project->files, "weights.bin");
  add_name(&project->files, "baked.bin");
}

/* Expands the templates of the products that are only copied, such as the .pc file. */
static void add_copied(struct project *project, struct scope *scope) {
  const struct products *products = &project->products;
  for (size_t i = products->count; i-- > 0;)
    if (starts_with(products->items[i].name, format("lib%s.", project->plan->name)))
      set_text(scope, "LIBRARY_FILE", products->items[i].name);
  for (size_t i = 0; i < products->count; i++) {
    const char *source = products->items[i].flags;
    if (products->items[i].recipe == RECIPE_COPY && strchr(source, '/'))
      add_expanded(project, source, (struct unit){0}, format("%s.in", source), scope);
  }
}

/* Writes the wheel's files under WHEEL_FOLDER, except the library and RECORD, which are added when
 * the wheel is packed. */
static void add_wheel(struct project *project, const struct scope *scope) {
  struct wheel wheel = name_wheel(project->plan, project->toolchain);
  add_each(project, format(WHEEL_FOLDER "%s/", wheel.module),
           "python/__init__.py python/_library.py python/_schemas.py python/py.typed",
           (struct unit){0}, scope);
  add_each(project, format(WHEEL_FOLDER "%s/", wheel.information), "python/METADATA python/WHEEL",
           (struct unit){0}, scope);
}

struct project *emit_project(const struct plan *plan, const struct toolchain *toolchain,
                             const char *folder) {
  struct project *project = KEEP((struct project){.folder = folder, plan, toolchain});
  struct unit library = unit_of_kind(UNIT_LIBRARY);
  choose_prefix(plan->name);
  choose_flags(project, prefix.upper);
  struct scope *scope = add_model(project, plan);
  if (plan->draft)
    add_model(project, plan->draft);
  set_text(scope, "MODEL_HASH", format("0x%.16su", model_identity(plan)));
  set_package_variables(scope, plan, toolchain);
  if (plan->model->vocabulary)
    add_each(project, "", "model/language.c", library, scope);
  if (needs_of(plan) & TEXT) {
    struct scope unicode = unicode_variables();
    add_each(project, "", "model/unicode.c", library, &unicode);
  }
  add_blobs(project, scope);
  add_runtime(project);
  add_copied(project, scope);
  if (plan->outputs & 1 << OUTPUT_PYTHON)
    add_wheel(project, scope);
  if (has_web_modules(plan)) {
    add_each(project, "", "web/identity.c", unit_of_kind(UNIT_COMMAND), scope);
    add_each(project, "", "web/space.c", unit_of_kind(UNIT_VARIANT), scope);
  }
  struct scope makefile = makefile_variables(project, scope);
  add_each(project, "", "project/Makefile", library, &makefile);
  return project;
}
