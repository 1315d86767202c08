/* Requests that need no call. A model that has seen only calls answers everything with one, and few
 * users write examples of what their tools do not cover. So needlegen has a list of short requests
 * on all sorts of subjects, in templates/train/requests.txt.in.
 *
 * Some of them are bound to fit the user's tools, and must not be taught as needing none. They are
 * found by their words. A request is dropped if a tool's examples have nearly all of its words,
 * weighted by how rare each word is in the list. About half is enough if it also has a rare word
 * that is in the tool's name, or in many of the tool's examples. */
#include "dataset.h"

#include "../../runtime/support/ascii.h"
#include "../emit/embedded.h"
#include "../support/process.h"
#include "random.h"

#include <stdlib.h>
#include <string.h>

enum { HELD_OUT_SHARE = 10, SLOTS = 8192, STEM_BYTES = 6 };

/* A word is rare if at most this many requests of the list have it. */
enum { RARE = 8 };

/* Only the first examples of a large set are searched for words. */
enum { MOST_SEARCHED = 20000 };

/* The words of the list, in a hash table. Arrays of counts have the same indices. */
struct lexicon {
  uint64_t stems[SLOTS];
  size_t requests[SLOTS]; /* how many have the word */
};

/* Moves past the next word, and returns its slot, or SLOTS at the end of the text. A word's stem is
 * its first letters, without a final s. A capital after a small letter starts a word, as in
 * setTimer. */
static size_t next_word(struct lexicon *lexicon, const char **text, bool adds) {
  while (**text && !ng_is_letter(**text))
    ++*text;
  const char *word = *text;
  size_t size = 0;
  while (ng_is_letter(word[size]) && !(size && word[size] <= 'Z' && word[size - 1] > 'Z'))
    size++;
  if (!size)
    return SLOTS;
  *text += size;
  size -= size > 3 && word[size - 1] == 's';
  uint64_t stem = 0;
  for (size_t i = 0; i < smaller(size, STEM_BYTES); i++)
    stem = stem << 8 | (uint8_t)ng_lower(word[i]);
  size_t slot = random_at(stem, 0) % SLOTS;
  while (lexicon->stems[slot] && lexicon->stems[slot] != stem)
    slot = (slot + 1) % SLOTS;
  if (adds)
    lexicon->stems[slot] = stem;
  return slot;
}

static void count_words(struct lexicon *lexicon, const char *text, size_t *counts, size_t weight) {
  for (size_t slot; (slot = next_word(lexicon, &text, counts == lexicon->requests)) < SLOTS;)
    counts[slot] += weight;
}

/* Counts the words of the opening requests that call this tool, and returns how many those are. */
static size_t count_tool(const struct dataset *dataset, const struct ng_tool *tool,
                         struct lexicon *lexicon, size_t *counts) {
  struct pair pair = {0};
  struct ng_buffer name = {0};
  size_t examples = 0;
  ng_json_print(&name, "{\"name\":%q,", tool->name);
  for (size_t i = 0; i < smaller(dataset->training.count, MOST_SEARCHED); i++) {
    read_pair(&dataset->training, permute(0, i, dataset->training.count), &pair);
    if (!strstr(pair.calls.data, name.data))
      continue;
    struct ng_json_document messages = parse_own(&pair.messages);
    if (opening_request(messages.root)) {
      count_words(lexicon, opening_request(messages.root)->text, counts, 1);
      examples++;
    }
    ng_json_free(&messages);
  }
  count_words(lexicon, tool->name, counts, examples);
  free_pair(&pair);
  free(name.data);
  return examples;
}

static bool resembles(struct lexicon *lexicon, const char *request, const size_t *counts,
                      size_t examples) {
  double known = 0, all = 0;
  bool typical = false;
  for (size_t slot; (slot = next_word(lexicon, &request, false)) < SLOTS;) {
    double weight = 1.0 / (double)(lexicon->requests[slot] + RARE);
    typical |= lexicon->requests[slot] <= RARE && counts[slot] >= larger(examples / 5, 3);
    known += counts[slot] > examples / 100 ? weight : 0;
    all += weight;
  }
  return known > (typical ? 0.45 : 0.8) * all;
}

static struct names built_in_requests(void) {
  const struct embedded *file = embedded_files;
  while (!equal(file->path, "templates/train/requests.txt.in"))
    file++;
  struct names lines = split_text(file->text, "\n");
  while (starts_with(*lines.items, "$#"))
    lines.items++, lines.count--;
  return lines;
}

static void hold_out(struct dataset *dataset, const char *request, uint64_t key) {
  struct pair pair = {0};
  make_unrelated(dataset, request, key, &pair);
  add_pair(&dataset->held_out, &pair);
  add_request(&dataset->requests, &(struct example){.messages = pair.messages.data,
                                                    request,
                                                    dataset->tools_text,
                                                    NULL,
                                                    ANSWER_NO_CALL,
                                                    "[]",
                                                    ""});
  free_pair(&pair);
}

void choose_unrelated(struct dataset *dataset) {
  if (!dataset->calling)
    return;
  struct names list = built_in_requests();
  struct lexicon *lexicon = allocate(1, sizeof *lexicon);
  size_t *counts = allocate(SLOTS, sizeof *counts);
  bool *dropped = allocate(list.count, sizeof *dropped);
  for (size_t i = 0; i < list.count; i++)
    count_words(lexicon, list.items[i], lexicon->requests, 1);
  for (size_t tool = 0; tool < dataset->tools.count; tool++) {
    memset(counts, 0, SLOTS * sizeof *counts);
    size_t examples = count_tool(dataset, &dataset->tools.tools[tool], lexicon, counts);
    for (size_t i = 0; examples && i < list.count; i++)
      dropped[i] |= resembles(lexicon, list.items[i], counts, examples);
  }
  for (size_t i = 0; i < list.count; i++)
    if (dropped[i] && verbose)
      notify("a tool may cover this, so it is not taught as needing none: %s", list.items[i]);
    else if (!dropped[i] && i % HELD_OUT_SHARE == 0)
      hold_out(dataset, list.items[i], i);
    else if (!dropped[i])
      PUSH(dataset->unrelated, dataset->unrelated_count) = list.items[i];
}

/* The request takes the example's system message, its lack of capitals and its lack of a final
 * mark. The model would otherwise tell the two sorts apart by those. */
void make_unrelated(const struct dataset *dataset, const char *request, uint64_t key,
                    struct pair *pair) {
  struct ng_buffer text = {0};
  read_pair(&dataset->training, random_at(key, 0) % dataset->training.count, pair);
  struct ng_json_document messages = parse_own(&pair->messages);
  const struct ng_json *like = opening_request(messages.root), *first = messages.root->first;
  append(&text, request);
  char *own = text.data;
  for (size_t i = 0; like && ng_lower(*like->text) == *like->text && i < text.size; i++)
    own[i] = ng_lower(own[i]);
  if (like && like->size && !strchr(".?!", like->text[like->size - 1]) &&
      strchr(".?!", own[text.size - 1]))
    own[--text.size] = 0;
  pair->line = 0;
  ng_buffer_clear(&pair->messages);
  ng_buffer_clear(&pair->text);
  ng_buffer_clear(&pair->calls);
  bool has_system = ng_json_is_in_any_case(ng_json_get(first, "role"), "system");
  ng_json_print(&pair->messages, has_system ? "[%j," : "[", first);
  ng_json_print(&pair->messages, "{\"role\":\"user\",\"content\":%q}]", own);
  append(&pair->text, REFUSAL);
  append(&pair->calls, "[]");
  ng_json_free(&messages);
  free(text.data);
}
