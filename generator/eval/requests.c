/* Scores a model on requests; see requests.h.
 *
 * Calls are right in any order, if their arguments have equal values. A text is right if it is the
 * expected one but for white space at its ends.
 *
 * Continuous batching gets through a large file fastest, but a request that shares its forward
 * passes takes longer than it would in a program that answers one user. So an evenly spread sample
 * of the requests runs alone and is timed, and the others run in batches. No answer depends on
 * which way it ran. */
#include "requests.h"

#include "../../runtime/json/json.h"
#include "../../runtime/support/system.h"
#include "../../runtime/support/utf8.h"
#include "../support/file.h"

#include <stdlib.h>
#include <string.h>

enum { SHOWN_BYTES = 100 };

static const char *kept(const char *text) {
  return text ? copy(text, strlen(text)) : NULL;
}

/* Tools and schemas are long, and mostly the same from line to line. */
static const char *shared(const char *text, const char *earlier) {
  return text && earlier && equal(text, earlier) ? earlier : kept(text);
}

void add_request(struct requests *requests, const struct example *example) {
  struct example own = *example;
  struct example last =
      requests->count ? requests->items[requests->count - 1] : (struct example){0};
  own.messages = kept(own.messages);
  own.query = kept(own.query);
  own.tools = shared(own.tools, last.tools);
  own.schema = shared(own.schema, last.schema);
  own.expected = kept(own.expected);
  own.text = kept(own.text);
  PUSH(requests->items, requests->count) = own;
}

struct requests read_requests(const char *path, bool has_tools) {
  struct example_reader *reader = open_examples(path, has_tools);
  struct requests requests = {0};
  for (const struct example *example; (example = next_example(reader));)
    add_request(&requests, example);
  close_examples(reader);
  return requests;
}

static uint64_t hash_of(const struct ng_json *value) {
  struct ng_buffer text = {0};
  ng_json_write(&text, value);
  uint64_t hash = text.failed ? 0 : ng_json_hash(text.data, text.size);
  free(text.data);
  return hash;
}

bool is_same_value(const struct ng_json *expected, const struct ng_json *got) {
  if (!expected || !got)
    return false;
  if (expected->type == NG_JSON_STRING &&
      (got->type == NG_JSON_NUMBER || got->type == NG_JSON_BOOLEAN)) {
    struct ng_json_document unquoted = ng_json_parse(expected->text, expected->size);
    bool same = unquoted.root && hash_of(unquoted.root) == hash_of(got);
    ng_json_free(&unquoted);
    return same;
  }
  if (!expected->first)
    return hash_of(expected) == hash_of(got);
  bool same = expected->type == got->type && expected->size == got->size;
  for (const struct ng_json *a = expected->first, *b = got->first; same && b;
       a = a->next, b = b->next)
    same = is_same_value(got->type == NG_JSON_OBJECT ? ng_json_get(expected, b->key) : a, b);
  return same;
}

static bool is_same_call(const struct ng_json *expected, const struct ng_json *got) {
  return is_same_value(ng_json_get(expected, "name"), ng_json_get(got, "name")) &&
         is_same_value(ng_json_get(expected, "arguments"), ng_json_get(got, "arguments"));
}

/* Each call takes an expected one off the list, so their order does not matter. */
static bool are_same_calls(struct ng_json *expected, const struct ng_json *calls) {
  bool same = expected->size == calls->size;
  for (const struct ng_json *call = calls->first; same && call; call = call->next) {
    struct ng_json **link = &expected->first;
    while (*link && !is_same_call(*link, call))
      link = &(*link)->next;
    same = *link;
    if (same)
      *link = (*link)->next;
  }
  return same;
}

static bool expects_calls(const struct example *example) {
  return example->kind == ANSWER_CALLS || example->kind == ANSWER_NO_CALL;
}

static const char *trimmed(const char *text) {
  size_t size = strlen(text += strspn(text, " \t\r\n"));
  while (size && strchr(" \t\r\n", text[size - 1]))
    size--;
  return copy(text, size);
}

static bool is_right(const struct outcome *outcome) {
  const struct example *example = outcome->example;
  if (outcome->error || (outcome->call_count && !expects_calls(example)))
    return false;
  if (example->kind == ANSWER_TEXT)
    return equal(trimmed(example->text), trimmed(outcome->text));
  struct ng_json_document expected = ng_json_parse(example->expected, strlen(example->expected));
  struct ng_json_document got = ng_json_parse(outcome->got, strlen(outcome->got));
  bool right = expected.root && got.root &&
               (expects_calls(example) ? are_same_calls(expected.root, got.root)
                                       : is_same_value(expected.root, got.root));
  ng_json_free(&expected);
  ng_json_free(&got);
  return right;
}

static const char *calls_as_json(const ng_call *calls, size_t count) {
  struct ng_buffer out = {0};
  for (size_t i = 0; i < count; i++)
    ng_json_print(&out, "%s{\"name\":%q,\"arguments\":%s}", i ? "," : "[", calls[i].name,
                  calls[i].arguments);
  append(&out, count ? "]" : "[]");
  return finish(&out);
}

/* Fills in what the model answered. Text that is cut short is merely wrong, or even right if no
 * call was expected, but half a call or half a JSON value is invalid. */
static void read_result(struct outcome *outcome, const ng_result *result) {
  const struct example *example = outcome->example;
  struct ng_json_document value = {0};
  struct ng_buffer got = {0};
  outcome->text = copy(result->size ? result->text : "", result->size);
  outcome->suppressed = calls_as_json(result->suppressed_calls, result->suppressed_count);
  outcome->call_count = result->call_count;
  outcome->confidence = result->confidence;
  if (example->kind == ANSWER_VALUE)
    value = ng_json_parse(outcome->text, result->size);
  if (expects_calls(example) || result->call_count)
    append(&got, calls_as_json(result->calls, result->call_count));
  else if (value.root)
    ng_json_write(&got, value.root);
  else
    ng_json_quote(&got, outcome->text, result->size);
  outcome->got = finish(&got);
  if (result->cut_call)
    outcome->error = "the answer was cut before its calls were whole";
  else if (example->kind == ANSWER_VALUE && !result->call_count && !value.root)
    outcome->error = "the answer was cut before its JSON was whole";
  ng_json_free(&value);
}

/* One call of the library's chat_many. */
struct run {
  const struct library *library;
  ng_request *requests;
  struct outcome **outcomes; /* one for each of those requests */
  double *seconds;           /* likewise: the time since the answer before it */
  double clock;
  size_t count, timed;
  size_t done, total; /* for the progress bar, which spans both runs */
};

/* This runs on the library's threads, one at a time, while the calling thread is in chat_many. */
static int receive(size_t index, int status, const ng_answer *answer, const ng_session *slot,
                   void *user) {
  struct run *run = user;
  struct outcome *outcome = run->outcomes[index];
  (void)answer;
  run->seconds[index] = ng_seconds() - run->clock;
  read_result(outcome, status ? &(ng_result){0} : run->library->last_result(slot));
  if (status)
    outcome->error = kept(run->library->error(slot));
  outcome->right = is_right(outcome);
  show_bar("requests", ++run->done, run->total);
  run->clock = ng_seconds();
  return 0;
}

/* Answers either the timed sample, or all the other requests. */
static void answer_requests(struct run *run, struct outcome *outcomes, bool timed) {
  static const ng_options greedy = {.max_tokens = NG_DEFAULT_LIMIT};
  const struct library *library = run->library;
  run->count = 0;
  for (size_t i = 0; i < run->total; i++) {
    const struct example *example = outcomes[i].example;
    if ((i * run->timed % run->total < run->timed) != timed)
      continue;
    run->outcomes[run->count] = &outcomes[i];
    run->requests[run->count++] =
        (ng_request){NULL, example->messages, example->tools, example->schema, &greedy};
  }
  run->clock = ng_seconds();
  if (library->chat_many(library->session, run->requests, run->count, timed ? 1 : 0, receive, run))
    fail("%s", library->error(library->session));
}

static int compare_seconds(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Returns a percentile of sorted values, by the nearest-rank method. */
static double percentile(const double *values, size_t count, size_t percent) {
  return values[(count * percent + 99) / 100 - 1];
}

struct score score_requests(const struct requests *requests, const struct library *library,
                            size_t timed) {
  size_t count = requests->count;
  struct score score = {.all.total = count, .outcomes = allocate(count, sizeof *score.outcomes)};
  struct run run = {library,
                    allocate(count, sizeof(ng_request)),
                    (struct outcome **)allocate(count, sizeof(struct outcome *)),
                    allocate(count, sizeof(double)),
                    .timed = timed,
                    .total = count};
  for (size_t i = 0; i < count; i++)
    score.outcomes[i].example = &requests->items[i];
  show_bar("requests", 0, count);
  answer_requests(&run, score.outcomes, true);
  qsort(run.seconds, score.timed = run.count, sizeof(double), compare_seconds);
  score.median_seconds = percentile(run.seconds, score.timed, 50);
  score.p95_seconds = percentile(run.seconds, score.timed, 95);
  answer_requests(&run, score.outcomes, false);
  for (const struct outcome *outcome = score.outcomes; outcome < score.outcomes + count;
       outcome++) {
    score.all.right += outcome->right;
    score.by_kind[outcome->example->kind].right += outcome->right;
    score.by_kind[outcome->example->kind].total++;
    score.invalid += outcome->error != NULL;
  }
  return score;
}

static const struct {
  const char *key, *label;
} kinds[ANSWER_KINDS] = {[ANSWER_CALLS] = {"calls", "need a call"},
                         [ANSWER_NO_CALL] = {"no_call", "need no call"},
                         [ANSWER_TEXT] = {"text", "need a text"},
                         [ANSWER_VALUE] = {"json", "need JSON"}};

static void write_miss(struct ng_buffer *out, const struct outcome *miss) {
  ng_json_print(out, "{\"line\":%u,\"query\":%q,\"expected\":%s,\"got\":%s,", miss->example->line,
                miss->example->query, miss->example->expected, miss->got);
  ng_json_print(out, "\"text\":%q,\"suppressed_calls\":%s,\"confidence\":", miss->text,
                miss->suppressed);
  ng_json_number(out, miss->confidence, 4);
  ng_json_print(out, miss->error ? ",\"error\":%q}" : "}", miss->error);
}

char *score_as_json(const struct score *score, bool with_misses) {
  struct ng_buffer out = {0};
  ng_json_print(&out, "{\"right\":%u,\"total\":%u,\"invalid\":%u", score->all.right,
                score->all.total, score->invalid);
  for (size_t i = 0; i < ANSWER_KINDS; i++)
    ng_json_print(&out, ",%q:{\"right\":%u,\"total\":%u}", kinds[i].key, score->by_kind[i].right,
                  score->by_kind[i].total);
  append(&out, format(",\"latency_ms\":{\"median\":%.2f,\"p95\":%.2f,\"timed\":%zu}",
                      1000 * score->median_seconds, 1000 * score->p95_seconds, score->timed));
  append(&out, with_misses ? ",\"misses\":[" : "");
  for (size_t i = 0, count = 0; with_misses && i < score->all.total; i++) {
    if (score->outcomes[i].right)
      continue;
    append(&out, count++ ? "," : "");
    write_miss(&out, &score->outcomes[i]);
  }
  append(&out, with_misses ? "]}" : "}");
  return finish(&out);
}

/* Returns the start of a text as one line, with no control character for a terminal to obey. */
static const char *excerpt(const char *text) {
  size_t size = ng_utf8_valid(text, strnlen(text, SHOWN_BYTES));
  char *line = format("%.*s%s", (int)size, text, text[size] ? "..." : "");
  for (char *at = line; *at; at++)
    if ((unsigned char)*at < ' ' || *at == '\x7F')
      *at = ' ';
  return line;
}

static void print_miss(const struct outcome *miss) {
  const struct example *example = miss->example;
  printf("line %zu: %s\n  expected    %s\n  got         %s\n", example->line,
         excerpt(example->query), example->expected, miss->error ? miss->error : miss->got);
  if (!equal(miss->suppressed, "[]"))
    printf("  held back   %s\n", miss->suppressed);
  if (*trimmed(miss->text) && (expects_calls(example) || miss->call_count || miss->error))
    printf("  text        %s\n", excerpt(trimmed(miss->text)));
  if (!miss->error && (example->kind != ANSWER_TEXT || miss->call_count))
    printf("  confidence  %.2f\n", miss->confidence);
  puts("");
}

void print_misses(const struct score *score) {
  for (size_t i = 0; i < score->all.total; i++)
    if (!score->outcomes[i].right)
      print_miss(&score->outcomes[i]);
}

static void print_tally(const char *label, struct tally tally) {
  printf("%-14s%7zu%7zu%7.1f%%\n", label, tally.right, tally.total,
         100.0 * (double)tally.right / (double)tally.total);
}

void print_score(const struct score *score) {
  printf("%-14s%7s%7s\n", "requests", "right", "total");
  for (size_t i = 0; i < ANSWER_KINDS; i++)
    if (score->by_kind[i].total)
      print_tally(kinds[i].label, score->by_kind[i]);
  print_tally("all", score->all);
  printf("\ninvalid  %zu\nlatency  median %.1f ms, 95th percentile %.1f ms\n", score->invalid,
         1000 * score->median_seconds, 1000 * score->p95_seconds);
}
