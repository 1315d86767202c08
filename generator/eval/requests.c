/* An answer is right if it has the expected calls, in any order, with arguments of equal value. It
 * is invalid if it failed or was cut within a call. */
#include "requests.h"

#include "../../runtime/prompt/tools.h"
#include "../../runtime/support/names.h"
#include "../../runtime/support/utf8.h"
#include "../support/json_file.h"

#include <stdlib.h>
#include <string.h>

enum { SHOWN_BYTES = 100 };

struct trial {
  size_t line;
  const char *query, *expected; /* the calls, as JSON */
  char *got, *error;            /* from malloc, since another thread writes them */
  bool right;
};

struct scoring {
  const struct requests *requests;
  const struct library *library;
  size_t done;
};

static const char *written(const struct ng_json *value) {
  struct ng_buffer text = {0};
  if (!value)
    return NULL;
  ng_json_write(&text, value);
  return finish(&text);
}

static void check_calls(struct node calls) {
  EACH_NODE(call, calls, NG_JSON_ARRAY) {
    json_text(member(call, "name"));
    if (member(call, "arguments").value && !has_type(member(call, "arguments"), NG_JSON_OBJECT))
      fail_on_node(member(call, "arguments"), "arguments must be an object");
  }
}

static void check_tools(struct node tools) {
  struct ng_toolset set = {0};
  const char *text = written(tools.value);
  if (!ng_read_tools(&set, text, strlen(text), (struct ng_call_style){0}))
    fail_on_node(tools, "%s", set.arena.error);
  ng_arena_free(&set.arena);
}

/* Returns the last one's content. */
static const char *check_messages(struct node messages) {
  const char *last = NULL;
  EACH_NODE(message, messages, NG_JSON_ARRAY) {
    if (!ng_is_listed(json_text(member(message, "role")), "system developer user assistant tool"))
      fail_on_node(member(message, "role"), "a role is system, developer, user, assistant or tool");
    struct node content = member(message, "content");
    if (has_type(content, NG_JSON_ARRAY) || (!content.value && member(message, "tool_calls").value))
      last = "";
    else
      last = json_text(content);
  }
  if (!last)
    fail_on_node(messages, "there is no message");
  return last;
}

static ng_request read_request(struct node line, bool has_tools, struct trial *trial) {
  static const ng_options options = {.max_tokens = NG_DEFAULT_LIMIT};
  struct node query = member(line, "query"), messages = member(line, "messages");
  struct node tools = member(line, "tools"), calls = member(line, "calls");
  if (!query.value == !messages.value)
    fail_on_node(line, "a request needs either query or messages");
  if (!calls.value)
    fail_on_node(line, "a request needs calls, the right ones; [] for none");
  if (!tools.value && !has_tools)
    fail_on_node(line, "a request needs tools, since the spec has none");
  check_calls(calls);
  if (tools.value)
    check_tools(tools);
  trial->query = query.value ? json_text(query) : check_messages(messages);
  trial->expected = written(calls.value);
  return (ng_request){query.value ? trial->query : NULL, written(messages.value),
                      written(tools.value), .options = &options};
}

struct requests read_requests(const char *path, bool has_tools) {
  const struct file *file = open_file(path);
  struct requests requests = {0};
  size_t trials = 0;
  for (size_t at = ng_utf8_bom(file->data, file->size), number = 1; at < file->size; number++) {
    const char *end = memchr(file->data + at, '\n', file->size - at);
    size_t size = end ? (size_t)(end - file->data) - at : file->size - at;
    if (strspn(copy(file->data + at, size), " \t\r") < size) {
      struct trial trial = {.line = number};
      ng_request request = read_request(read_json_range(file, at, size), has_tools, &trial);
      PUSH(requests.items, requests.count) = request;
      PUSH(requests.trials, trials) = trial;
    }
    at += size + 1;
  }
  if (!requests.count)
    fail("%s: there is no request in it", path);
  return requests;
}

static uint64_t hash_of(const struct ng_json *value) {
  struct ng_buffer text = {0};
  ng_json_write(&text, value);
  uint64_t hash = text.failed ? 0 : ng_json_hash(text.data, text.size);
  free(text.data);
  return hash;
}

/* The tool's schema gave `got` its type, so a number or a boolean may be expected in quotes. */
static bool is_same(const struct ng_json *expected, const struct ng_json *got) {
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
    same = is_same(got->type == NG_JSON_OBJECT ? ng_json_get(expected, b->key) : a, b);
  return same;
}

static bool is_same_call(const struct ng_json *expected, const struct ng_json *got) {
  const struct ng_json *wanted = ng_given(expected, "arguments"),
                       *given = ng_json_get(got, "arguments");
  return is_same(ng_json_get(expected, "name"), ng_json_get(got, "name")) &&
         (wanted ? is_same(wanted, given) : !given->size);
}

/* In any order: each call takes an expected one off the list. */
static bool are_expected(const struct ng_json *calls, const char *text) {
  struct ng_json_document expected = ng_json_parse(text, strlen(text));
  bool same = expected.root && expected.root->size == (calls ? calls->size : 0);
  for (const struct ng_json *call = calls ? calls->first : NULL; same && call; call = call->next) {
    struct ng_json **link = &expected.root->first;
    while (*link && !is_same_call(*link, call))
      link = &(*link)->next;
    same = *link;
    if (same)
      *link = (*link)->next;
  }
  ng_json_free(&expected);
  return same;
}

static int receive(size_t index, int status, const ng_answer *answer, const ng_session *slot,
                   void *user) {
  struct scoring *scoring = user;
  struct trial *trial = &scoring->requests->trials[index];
  const ng_result *result = scoring->library->last_result(slot);
  const char *fault = status ? scoring->library->error(slot) : NULL;
  struct ng_buffer got = {0};
  (void)answer;
  if (!fault && result->truncated && !result->size) /* text may be cut and still be no call */
    fault = "the answer was cut before its calls were whole";
  for (size_t i = 0; i < result->call_count; i++)
    ng_json_print(&got, "%s{\"name\":%q,\"arguments\":%s}", i ? "," : "[", result->calls[i].name,
                  result->calls[i].arguments);
  ng_buffer_add(&got, got.size ? "]" : "[]");
  struct ng_json_document calls = ng_json_parse(ng_buffer_text(&got, ""), got.size);
  trial->got = got.data;
  trial->error = fault ? strdup(fault) : NULL;
  trial->right = !fault && are_expected(calls.root, trial->expected);
  ng_json_free(&calls);
  show_bar("requests", ++scoring->done, scoring->requests->count);
  return got.failed;
}

static void print_json(const struct requests *requests, size_t right, size_t invalid) {
  struct ng_buffer out = {0};
  const char *comma = "";
  ng_json_print(&out, "{\"right\":%u,\"total\":%u,\"invalid\":%u,\"misses\":[", right,
                requests->count, invalid);
  for (const struct trial *trial = requests->trials; trial < requests->trials + requests->count;
       trial++) {
    if (trial->right)
      continue;
    ng_json_print(&out, "%s{\"line\":%u,\"query\":%q,\"expected\":%s,\"got\":%s", comma,
                  trial->line, trial->query, trial->expected, trial->got);
    ng_json_print(&out, trial->error ? ",\"error\":%q}" : "}", trial->error);
    comma = ",";
  }
  printf("%s]}\n", finish(&out));
}

static void print_table(const struct requests *requests, size_t right, size_t invalid) {
  for (const struct trial *trial = requests->trials; trial < requests->trials + requests->count;
       trial++) {
    size_t size = smaller(strcspn(trial->query, "\r\n"), SHOWN_BYTES);
    if (!trial->right)
      printf("line %zu: %.*s\n  expected  %s\n  got       %s\n\n", trial->line,
             (int)ng_utf8_valid(trial->query, size), trial->query, trial->expected,
             trial->error ? trial->error : trial->got);
  }
  printf("right    %zu (%.1f%%)\ninvalid  %zu\ntotal    %zu\n", right,
         100.0 * (double)right / (double)requests->count, invalid, requests->count);
}

void score_requests(const struct requests *requests, const struct library *library, bool json) {
  struct scoring scoring = {requests, library, 0};
  size_t right = 0, invalid = 0;
  show_bar("requests", 0, requests->count);
  if (library->chat_many(library->session, requests->items, requests->count, 0, receive, &scoring))
    fail("%s", library->error(library->session));
  for (size_t i = 0; i < requests->count; i++) {
    if (!requests->trials[i].got)
      fail("out of memory");
    right += requests->trials[i].right;
    invalid += requests->trials[i].error != NULL;
  }
  (json ? print_json : print_table)(requests, right, invalid);
  for (size_t i = 0; i < requests->count; i++)
    NG_FREE(requests->trials[i].got, requests->trials[i].error);
}
