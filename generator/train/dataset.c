/* Reads the user's examples once, from first to last; see dataset.h.
 *
 * One line in ten of each kind is held out, or fewer if that would be over MOST_HELD_OUT in all.
 * A kind is a tool, or a sort of answer without a call. A repeat of a training request is trained
 * on too. A repeat of a held-out one is dropped, since a held-out request that was also trained on
 * would flatter the model. */
#include "dataset.h"

#include "../../runtime/support/ascii.h"
#include "random.h"

#include <stdlib.h>
#include <string.h>

enum { HELD_OUT_SHARE = 10, MOST_HELD_OUT = 300 };

/* A tool or an argument with fewer examples than these is seldom learnt. */
enum { FEW_OF_TOOL = 10, FEW_OF_ARGUMENT = 3 };

enum { MOST_WARNINGS = 5 };

/* A bound on the tokens that a chat template adds to one message. */
enum { TOKENS_PER_MESSAGE = 32 };

/* A slot of the hash table of the requests so far, which is a scratch file. */
struct seen {
  uint64_t request, answer;
  uint64_t line; /* 0 for an empty slot */
  uint64_t held_out;
};

struct tally_of_tool {
  size_t calls;
  size_t *arguments; /* by the index of the key in the tool's grammar */
};

struct loader {
  struct dataset *dataset;
  const struct model *model;
  const struct file *file;
  const struct example *example; /* the line in hand */
  struct pair pair;
  FILE *table;
  const char *table_path;
  size_t slots, share, contradictions;
  size_t *kinds; /* the lines so far of each tool, and then of each answer_kind */
  struct tally_of_tool *tallies;
  uint64_t *signatures;
  /* The last tools and schema of a line, which are not compiled again while they stay the same. */
  struct ng_buffer tools_text, schema_text;
  struct ng_toolset schema;
  struct ng_buffer scratch;
};

static void check(const struct loader *loader, const char *fault) {
  if (fault)
    fail_at(loader->file, loader->example->offset, "%s", fault);
}

static void use_tools(struct loader *loader, const char *text) {
  struct dataset *dataset = loader->dataset;
  dataset->tools_text = copy(text, strlen(text));
  if (!ng_read_tools(&dataset->tools, text, strlen(text), (struct ng_call_style){0}))
    fail("%s", dataset->tools.arena.error);
  size_t count = dataset->tools.count;
  loader->kinds = allocate(count + ANSWER_KINDS, sizeof *loader->kinds);
  loader->tallies = allocate(count, sizeof *loader->tallies);
  loader->signatures = allocate(count, sizeof *loader->signatures);
  for (size_t i = 0; i < count; i++) {
    loader->tallies[i].arguments = allocate(NG_MAX_KEYS, sizeof(size_t));
    loader->signatures[i] = ng_tool_signature(&dataset->tools.tools[i]);
  }
}

/* Returns whether `text` differs from the last one, which it then replaces. */
static bool is_new(struct ng_buffer *last, const char *text) {
  if (!text || equal(text, ng_buffer_text(last, "")))
    return false;
  ng_buffer_clear(last);
  append(last, text);
  return true;
}

/* The reader has compiled the line's tools and schema already, so they have no errors. */
static void read_grammars(struct loader *loader) {
  const char *tools = loader->example->tools, *schema = loader->example->schema;
  struct ng_toolset set = {0};
  if (is_new(&loader->tools_text, tools)) {
    if (!loader->dataset->tools.count)
      use_tools(loader, tools);
    ng_read_tools(&set, tools, strlen(tools), (struct ng_call_style){0});
    const struct ng_tool *other =
        ng_find_unlearnt(&set, loader->signatures, loader->dataset->tools.count);
    if (other)
      check(loader, format("this line's tool %.60s is not among the %s, or has other arguments. A "
                           "model learns one set of tools; give them all as the spec's 'tools'",
                           other->name, loader->model->tools ? "spec's" : "earlier lines'"));
    ng_arena_free(&set.arena);
  }
  if (is_new(&loader->schema_text, schema)) {
    ng_arena_free(&loader->schema.arena);
    loader->schema = (struct ng_toolset){0};
    ng_read_extraction(&loader->schema, schema, strlen(schema));
  }
}

/* Fills `loader->pair` with an example's prompt and answer, as the program would write them. */
static void make_pair(struct loader *loader, const struct example *example) {
  struct pair *pair = &loader->pair;
  struct ng_json_document expected = ng_json_parse(example->expected, strlen(example->expected));
  pair->line = example->line;
  ng_buffer_clear(&pair->messages);
  ng_buffer_clear(&pair->text);
  ng_buffer_clear(&pair->calls);
  ng_buffer_clear(&loader->scratch);
  append(&pair->messages, example->messages);
  if (!expected.root)
    check(loader, expected.error);
  if (example->kind == ANSWER_CALLS)
    check(loader, conform_calls(&loader->dataset->tools, expected.root, &pair->calls));
  else
    append(&pair->calls, "[]");
  if (example->kind == ANSWER_VALUE) {
    check(loader, conform_value(loader->schema.tools->arguments, expected.root, &loader->scratch));
    ng_json_free(&expected);
    expected = parse_own(&loader->scratch);
    ng_json_write_spaced(&pair->text, expected.root, 0);
  } else {
    append(&pair->text,
           example->kind == ANSWER_NO_CALL && !*example->text ? REFUSAL : example->text);
  }
  ng_json_free(&expected);
}

static size_t count_tokens(struct loader *loader, const char *text) {
  struct ng_passage passage = ng_plain(text);
  ng_buffer_clear(&loader->scratch);
  ng_encode(loader->model->tokenizer, &passage, 1, &loader->scratch);
  return loader->scratch.size / sizeof(int32_t);
}

static void tally_call(struct loader *loader, const struct ng_json *call) {
  const struct ng_toolset *tools = &loader->dataset->tools;
  const struct ng_tool *tool = tool_of(tools, call);
  const struct ng_alternative *object = tool->arguments->first;
  struct tally_of_tool *tally = &loader->tallies[tool - tools->tools];
  tally->calls++;
  for (const struct ng_json *value = ng_json_get(call, "arguments")->first; value;
       value = value->next) {
    ng_buffer_clear(&loader->scratch);
    ng_json_quote(&loader->scratch, value->key, value->key_size);
    const struct ng_literal *key = ng_find_literal(object, loader->scratch.data);
    if (key)
      tally->arguments[key - object->literals]++;
  }
}

/* Adds the pair in hand to a set, and to the dataset's figures. */
static void keep_pair(struct loader *loader, const struct example *example, struct pairs *pairs) {
  struct dataset *dataset = loader->dataset;
  const struct pair *pair = &loader->pair;
  struct ng_json_document messages = parse_own(&pair->messages), calls = parse_own(&pair->calls);
  /* Spaces between the items of JSON may double its tokens. */
  size_t tokens = count_tokens(loader, pair->messages.data) +
                  count_tokens(loader, ng_buffer_text(&pair->text, "")) +
                  2 * count_tokens(loader, pair->calls.data);
  dataset->longest = larger(dataset->longest,
                            tokens + (messages.root->size + calls.root->size) * TOKENS_PER_MESSAGE);
  dataset->opening_texts += !calls.root->size && *example->text && opening_request(messages.root);
  if (calls.root->size && !dataset->some_calls) {
    ng_buffer_clear(&loader->scratch);
    ng_json_print(&loader->scratch, "[%j]", calls.root->first);
    dataset->some_calls = finish(&loader->scratch);
  }
  dataset->calling += calls.root->size && pairs == &dataset->training;
  for (const struct ng_json *call = calls.root->first; call; call = call->next)
    tally_call(loader, call);
  add_pair(pairs, pair);
  ng_json_free(&messages);
  ng_json_free(&calls);
}

static uint64_t hash_in_any_case(uint64_t hash, const char *text) {
  for (; *text; text++)
    hash = ng_mix(hash, (uint8_t)ng_lower(*text));
  return hash;
}

/* Requests and answers in words are compared without regard to letter case, and JSON without regard
 * to the order of its members. */
static struct seen hash_line(const struct loader *loader) {
  const struct example *example = loader->example;
  const struct pair *pair = &loader->pair;
  const struct ng_buffer *answer = example->kind == ANSWER_VALUE ? &pair->text : &pair->calls;
  uint64_t schema = example->schema ? ng_json_hash(example->schema, strlen(example->schema)) : 0;
  struct seen seen = {hash_in_any_case(schema, example->messages),
                      ng_json_hash(answer->data, answer->size), .line = example->line};
  if (example->kind != ANSWER_VALUE && example->kind != ANSWER_CALLS)
    seen.answer = hash_in_any_case(seen.answer, pair->text.data);
  return seen;
}

/* Returns the record of the first line that had this request. If the request is new, this decides
 * whether to hold it out, and records it. */
static struct seen find_first(struct loader *loader, struct seen own) {
  const struct ng_toolset *tools = &loader->dataset->tools;
  struct seen first;
  size_t slot = (size_t)(random_at(own.request, 0) % loader->slots);
  for (;; slot = (slot + 1) % loader->slots) {
    read_at(loader->table, loader->table_path, slot * sizeof first, &first, sizeof first);
    if (!first.line)
      break;
    if (first.request == own.request)
      return first;
  }
  struct ng_json_document calls = parse_own(&loader->pair.calls);
  size_t kind = calls.root->size ? (size_t)(tool_of(tools, calls.root->first) - tools->tools)
                                 : tools->count + loader->example->kind;
  ng_json_free(&calls);
  own.held_out = ++loader->kinds[kind] % loader->share == HELD_OUT_SHARE / 2;
  write_at(loader->table, loader->table_path, slot * sizeof own, &own, sizeof own);
  return own;
}

static void read_line(struct loader *loader, struct example_reader *reader) {
  struct dataset *dataset = loader->dataset;
  const struct example *example = loader->example;
  read_grammars(loader);
  make_pair(loader, example);
  struct seen own = hash_line(loader), first = find_first(loader, own);
  if (first.answer != own.answer && loader->contradictions++ < MOST_WARNINGS)
    notify("warning: %s: lines %zu and %zu give the same request different answers", dataset->path,
           (size_t)first.line, example->line);
  if (first.held_out && first.line != own.line)
    return;
  if (first.held_out)
    add_request(&dataset->requests, example);
  keep_pair(loader, example, first.held_out ? &dataset->held_out : &dataset->training);
  for (const struct example *earlier; (earlier = earlier_answer(reader));) {
    make_pair(loader, earlier);
    if (!first.held_out)
      keep_pair(loader, earlier, &dataset->training);
  }
}

static void warn_of_few(const struct loader *loader) {
  const struct dataset *dataset = loader->dataset;
  for (size_t i = 0; i < dataset->tools.count; i++) {
    const struct ng_tool *tool = &dataset->tools.tools[i];
    const struct ng_alternative *object = tool->arguments->first;
    const struct tally_of_tool *tally = &loader->tallies[i];
    struct names rare = {0};
    for (size_t key = 0; key < object->count; key++)
      if (tally->arguments[key] < FEW_OF_ARGUMENT)
        add_name(&rare, format("%s (%zu)", object->literals[key].text, tally->arguments[key]));
    if (tally->calls < FEW_OF_TOOL)
      notify("warning: the tool %s has too few examples (%zu); give it at least %d", tool->name,
             tally->calls, FEW_OF_TOOL);
    else if (rare.count)
      notify("warning: the tool %s has too few examples of %s; give each argument at least %d",
             tool->name, join_words(rare.items, rare.count, " and "), FEW_OF_ARGUMENT);
  }
}

static size_t count_lines(const struct file *file) {
  enum { BYTES_BETWEEN_RELEASES = 1 << 20 };
  size_t lines = 1;
  for (size_t at = 0; at < file->size; at++) {
    lines += file->data[at] == '\n';
    if (at % BYTES_BETWEEN_RELEASES == 0)
      release_pages(file);
  }
  return lines;
}

struct dataset *read_dataset(const char *path, const struct model *model, const char *folder) {
  struct dataset *dataset = allocate(1, sizeof *dataset);
  struct loader loader = {dataset, model, .file = open_file(path)};
  struct example_reader *reader = open_examples(path, model->tools);
  size_t lines = count_lines(loader.file);
  *dataset = (struct dataset){path, .training = open_pairs(join_path(folder, "training")),
                              .held_out = open_pairs(join_path(folder, "held-out"))};
  loader.table = open_scratch(loader.table_path = join_path(folder, "seen"));
  loader.slots = 2 * lines;
  loader.share = larger(HELD_OUT_SHARE, lines / MOST_HELD_OUT);
  use_tools(&loader, model->tools ? model->tools : "[]");
  for (; (loader.example = next_example(reader)); dataset->lines++)
    read_line(&loader, reader);
  close_examples(reader);
  close_file(loader.table, loader.table_path);
  if (!dataset->held_out.count)
    fail("%s: too few different examples to hold any out; give at least %d for each tool", path,
         FEW_OF_TOOL);
  if (loader.contradictions > MOST_WARNINGS)
    notify("warning: %s: %zu more lines contradict an earlier one", path,
           loader.contradictions - MOST_WARNINGS);
  warn_of_few(&loader);
  if (dataset->calling && dataset->opening_texts && dataset->opening_texts < ENOUGH_TEXTS)
    notify("warning: too few examples (%zu) answer a first message in words; with fewer than %d, "
           "other requests that need no call get \"" REFUSAL "\"",
           dataset->opening_texts, ENOUGH_TEXTS);
  dataset->own_held_out = dataset->held_out.count;
  size_t preamble = model->system ? count_tokens(&loader, model->system) : 0;
  for (size_t kind = 0; kind < NG_SYSTEM_KINDS; kind++)
    preamble += count_tokens(&loader, model->chat->strings[NG_CHAT_PREAMBLE + kind]);
  dataset->longest += preamble;
  free_pair(&loader.pair);
  ng_arena_free(&loader.schema.arena);
  NG_FREE(loader.tools_text.data, loader.schema_text.data, loader.scratch.data);
  choose_unrelated(dataset);
  return dataset;
}
