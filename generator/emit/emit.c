/* The emit stage: fills in the templates, and copies the parts of the runtime that the model uses.
 *
 * Both name what they export ng_ or NG_. That prefix becomes the model's, so that any number of
 * models link into one program. Kernels have nk_, which also takes the name of their instruction
 * set where there are several. Prefixes are replaced before a template is expanded, and so never in
 * text that came from the user. */
#include "../template/template.h"
#include "embedded.h"
#include "project.h"

#include <ctype.h>
#include <string.h>

enum need {
  ATTENTION = 1,
  TEXT = 2,
  CHAT = 4,
  NEEDLE = 8,
  THREADS = 16,
  ONE_THREAD = 32,
  BARE = 64,
  WEB = 128,
  SERVE = 256
};

/* The runtime. A part is used where all of its needs hold, and a product takes its kind. */
static const struct {
  unsigned needs;
  enum unit_kind kind;
  const char *files;
} runtime[] = {{0, UNIT_LIBRARY,
                "api.h interface.h libc.h hash.h baked.h pool.h session.h session.c buffer.h "
                "buffer.c system.h system.c cpu.c"},
               {THREADS, UNIT_LIBRARY, "pool.c"},
               {ONE_THREAD, UNIT_LIBRARY, "pool_single.c"},
               {BARE, UNIT_LIBRARY, "memory.c format.c"},
               {0, UNIT_BAKE, "bake.c"},
               {0, UNIT_COMMAND, "cli.h cli.c cli_bench.c cli_file.c npy.h npy.c version.h"},
               {TEXT, UNIT_LIBRARY,
                "api_text.h language.h text.h text.c sequence.c choose.c generate.c sample.h "
                "sample.c heap.h tokenizer.h "
                "tokenizer.c nfc.c chat_form.h words.c merge.c utf8.h utf8.c json.h json.c "
                "json_write.c json_hash.c arena.h arena.c range.h range.c "
                "pattern.h pattern.c automaton.c grammar.h schema.c forms.c overlap.c matcher.h "
                "matcher.c scalars.c names.h names.c dialect.h dialect.c compiler.h references.c "
                "derive.c containers.c intent.h intent.c api_schema.h"},
               {TEXT, UNIT_COMMAND, "cli_text.h cli_text.c cli_turns.c"},
               {TEXT | WEB, UNIT_COMMAND, "web.c"},
               {CHAT, UNIT_LIBRARY, "chat_form.c chat.c"},
               {CHAT, UNIT_COMMAND, "cli_chat.c"},
               {NEEDLE, UNIT_LIBRARY,
                "api_needle.h needle.c tools.h tools.c dialogue.h dialogue.c prefix.c call.c "
                "report.c validation.c tool_forms.h tool_forms.c"},
               {NEEDLE, UNIT_COMMAND, "cli_needle.c"},
               {NEEDLE, UNIT_ABI, "abi.c"},
               {SERVE, UNIT_COMMAND,
                "serve.h serve.c serve_queue.c serve_cactus.c serve_openai.c serve_messages.c "
                "serve_settings.c serve_fields.c"},
               {ATTENTION, UNIT_LIBRARY, "api_attention.h attention.c"},
               {ATTENTION, UNIT_COMMAND, "cli_attention.c"}};

static struct { char *lower, *upper, *kernel; } prefix;

static char *upper_case(const char *text) {
  char *upper = format("%s", text);
  for (char *at = upper; *at; at++)
    *at = (char)toupper((unsigned char)*at);
  return upper;
}

static void choose_prefix(const char *name) {
  const char *plain = replace_all(replace_all(name, "-", "_"), ".", "_");
  prefix.kernel = prefix.lower =
      format("%s%s_", isdigit((unsigned char)*name) ? "model_" : "", plain);
  prefix.upper = upper_case(prefix.lower);
}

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
    const char *ours = starts_with(at, "ng_")   ? prefix.lower
                       : starts_with(at, "NG_") ? prefix.upper
                       : starts_with(at, "nk_") ? prefix.kernel
                                                : NULL;
    if (ours)
      append(&text, ours);
    size = larger(size, 1);
    append_bytes(&text, at + (ours ? 3 : 0), size - (ours ? 3 : 0));
    at += size;
  }
  return finish(&text);
}

static const char *template_text(const char *name) {
  return embedded_text(format("templates/%s", name));
}

static struct unit unit_of_kind(enum unit_kind kind) {
  return (struct unit){NULL, kind,
                       kind == UNIT_LIBRARY   ? "LIBRARY"
                       : kind == UNIT_COMMAND ? "COMMAND"
                       : kind == UNIT_ABI     ? "ABI"
                                              : "BAKE",
                       "-c"};
}

/* If it is a source, it becomes a unit like `unit`. */
static void add_file(struct project *project, const char *path, struct unit unit,
                     const char *text) {
  write_file(join_path(project->folder, path), text);
  PUSH(project->files.items, project->files.count) = unit.path = path;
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

/* Each file has a template of the same name. */
static void add_each(struct project *project, const char *folder, const char *names,
                     struct unit unit, const struct scope *scope) {
  struct command list = {0};
  add_words(&list, names);
  for (size_t i = 0; i < list.count; i++)
    add_expanded(project, format("%s%s", folder, list.words[i]), unit,
                 format("%s.in", list.words[i]), scope);
}

static unsigned needs_of(const struct plan *plan) {
  enum system system = plan->choice.target->system;
  return (plan->model->window       ? TEXT | NEEDLE
          : plan->model->vocabulary ? TEXT | CHAT
                                    : ATTENTION) |
         (system == SYSTEM_BARE   ? ONE_THREAD | BARE
          : system == SYSTEM_WASI ? ONE_THREAD | WEB
                                  : THREADS) |
         (plan->serve ? SERVE : 0);
}

/* The headers called api*.h, joined, are the public one. */
static void add_runtime(struct project *project) {
  struct ng_buffer public = {0};
  unsigned kinds = UNIT_LIBRARY | (is_host(&project->plan->choice) ? UNIT_BAKE : 0);
  for (size_t i = 0; i < project->products.count; i++)
    kinds |= project->products.items[i].kinds;
  for (size_t part = 0; part < COUNT(runtime); part++) {
    struct command list = {0};
    if (!(runtime[part].needs & ~needs_of(project->plan)) && runtime[part].kind & kinds)
      add_words(&list, runtime[part].files);
    for (size_t i = 0; i < list.count; i++) {
      const char *path = format("runtime/%s", list.words[i]), *source = embedded_text(path);
      add_file(project, path, unit_of_kind(runtime[part].kind), source);
      if (starts_with(list.words[i], "api"))
        append(&public, format("%s%s", public.size ? "\n" : "", source));
    }
  }
  add_file(project, "public.h", unit_of_kind(UNIT_LIBRARY), finish(&public));
  if (project->plan->choice.target->system == SYSTEM_ANDROID)
    add_file(project, "libc.c",
             (struct unit){NULL, UNIT_STUB, "STUB",
                           "-fuse-ld=lld -shared -nostdlib -Wl,-soname,libc.so"},
             "/* Linked as an empty libc.so, so that Android's loader is told to use the real one. "
             "*/\n");
}

/* With several instruction sets, each has a folder. */
static void add_kernels(struct project *project, size_t index, struct scope *model) {
  const struct plan *plan = project->plan;
  const struct isa *isa = plan->choice.isas[index];
  bool several = plan->choice.count > 1;
  const char *folder = several ? format("%s/", isa->name) : "",
             *flags = project->toolchain->zig ? isa->zig_flags : isa->flags;
  struct unit unit = {NULL, UNIT_LIBRARY, upper_case(isa->name),
                      format("%s%s-c", flags, *flags ? " " : "")};
  struct scope scope = isa_variables(&plan->tilings[index], model);
  prefix.kernel = several ? format("%s%s_", prefix.lower, isa->name) : prefix.lower;
  set_text(model, element("ISA_PREFIX", index), prefix.kernel);
  set_text(&scope, "UP", several ? "../" : "");
  /* The longest to compile come first. */
  add_each(project, folder, "stages.h vector.h kernels.h matrices.c kernels.c", unit, &scope);
  for (size_t layer = 0; layer < plan->model->layers; layer++) {
    struct scope inner = layer_variables(plan, layer, &scope);
    add_expanded(project, format("%slayer_%02zu.c", folder, layer), unit, "layer.c.in", &inner);
  }
  add_each(project, folder, "forward.c", unit, &scope);
}

static const char *blob_source(const struct project *project, const char *name,
                               const char *symbol) {
  struct file *file = open_file(format("%s/%s.bin", project->folder, name));
  struct scope scope = {0};
  set_text(&scope, "FILE", base_name(file->path));
  set_text(&scope, "SHA256", file_sha256(file));
  set_number(&scope, "BYTES", (int64_t)file->size);
  set_text(&scope, "SYMBOL", format("%s%s", prefix.lower, symbol));
  set_text(&scope, "SYSTEM", system_name(project->plan));
  release_pages(file);
  return expand_template("blob.c.in", &scope, template_text);
}

static const char *blob_path(const struct project *project, const char *name) {
  return format("%s.%c", name, project->plan->choice.target->system == SYSTEM_WASI ? 's' : 'c');
}

void emit_baked(const struct project *project) {
  write_file(join_path(project->folder, blob_path(project, "baked")),
             blob_source(project, "baked", "baked_words"));
}

static void add_copied(struct project *project, struct scope *scope) {
  const struct products *products = &project->products;
  for (size_t i = products->count; i-- > 0;)
    if (starts_with(products->items[i].name, format("lib%s.", project->plan->name)))
      set_text(scope, "LIBRARY_FILE", products->items[i].name);
  for (size_t i = 0; i < products->count; i++)
    if (products->items[i].way == WAY_COPY && strchr(products->items[i].flags, '/'))
      add_each(project, "", products->items[i].flags, (struct unit){0}, scope);
}

struct project *emit_project(const struct plan *plan, const struct toolchain *toolchain,
                             const char *folder) {
  struct project *project = allocate(1, sizeof *project);
  struct unit library = unit_of_kind(UNIT_LIBRARY);
  *project = (struct project){.folder = folder, plan, toolchain};
  choose_prefix(plan->name);
  choose_flags(project, prefix.upper);
  struct scope *scope = model_variables(plan);
  for (size_t i = 0; i < plan->choice.count; i++)
    add_kernels(project, i, scope);
  add_each(project, "", plan->model->vocabulary ? "model.h model.c language.c" : "model.h model.c",
           library, scope);
  add_file(project, blob_path(project, "weights"), library,
           blob_source(project, "weights", "weights"));
  add_file(project, blob_path(project, "baked"), library,
           blob_source(project, "baked", "baked_words"));
  PUSH(project->files.items, project->files.count) = "weights.bin";
  PUSH(project->files.items, project->files.count) = "baked.bin";
  add_runtime(project);
  add_copied(project, scope);
  struct scope makefile = makefile_variables(project, scope);
  add_each(project, "", "Makefile", library, &makefile);
  return project;
}
