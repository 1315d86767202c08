/* Sends requests to the hub by running the curl program, and parses the headers that curl prints.
 * Linking libcurl would load some thirty more libraries into every needlegen command, which more
 * than doubles the time that `needlegen run` takes to start a cached program.
 *
 * Tokens and passwords reach curl on its standard input, because other users can read a command
 * line. curl does not send them on when it is redirected to another host. curl's own messages are
 * captured and shortened, because some of them quote a proxy's password. */
#include "hub_request.h"

#include "../support/process.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { RETRIES = 5, LONGEST_BACKOFF = 8 }; /* as huggingface_hub's */
enum { CURL_TIMEOUT = 28, CURL_NO_REPLY = 52, CURL_CANNOT_SEND = 55, CURL_CANNOT_RECEIVE = 56 };

/* Returns a line in the syntax of curl's --config. */
static const char *option(const char *name, const char *value) {
  return format("%s = \"%s\"\n", name, replace_all(replace_all(value, "\\", "\\\\"), "\"", "\\\""));
}

static struct command curl(const struct request *request, const char *token) {
  struct endpoint endpoint = hub_endpoint();
  struct command command = {.hint = "install curl, which downloads the weights", .input = ""};
  add_words(&command, "curl --disable --config - --globoff --location --proto =http,https "
                      "--connect-timeout 15 --speed-limit 1 --speed-time 120");
  if (token)
    command.input = option("header", format("Authorization: Bearer %s", token));
  else if (endpoint.login)
    command.input = option("user", endpoint.login);
  add_words(&command, request->progress ? "--progress-bar" : "--silent --show-error --stderr -");
  if (request->output) {
    add_words(&command, request->size ? format("--range %zu-%zu --max-filesize %zu", request->first,
                                               request->first + request->size - 1, request->size)
                                      : "--continue-at -");
    add_words(&command, "--fail --dump-header - --output");
    add_word(&command, request->output);
  } else {
    add_word(&command, "--head");
  }
  add_word(&command, "--url");
  add_word(&command, join_path(endpoint.url, request->path));
  return command;
}

/* Returns the value of the first header with this name, or NULL. `headers` must be in lower
 * case. */
static const char *header(const char *headers, const char *name) {
  const char *found = strstr(headers, format("\n%s:", name));
  if (!found)
    return NULL;
  found += strlen(name) + 2;
  found += strspn(found, " ");
  return copy(found, strcspn(found, "\r\n"));
}

static const char *entity_tag(const char *headers, const char *name) {
  const char *tag = header(headers, name);
  return tag ? replace_all(replace_all(tag, "w/", ""), "\"", "") : NULL;
}

/* Returns the headers of the final response, after any redirects. */
static const char *last_headers(const char *headers) {
  for (const char *next; (next = strstr(headers + 1, "\nhttp/"));)
    headers = next;
  return headers;
}

static long status_of(const char *headers) {
  const char *space = strchr(headers, ' ');
  return starts_with(headers, "\nhttp/") && space ? strtol(space, NULL, 10) : 0;
}

static size_t whole_size(const char *all, const char *last) {
  const char *size = header(all, "x-linked-size"), *range = header(last, "content-range");
  if (range && strchr(range, '/'))
    size = strchr(range, '/') + 1;
  if (!size && status_of(last) == HTTP_OK)
    size = header(last, "content-length");
  return size ? strtoull(size, NULL, 10) : 0;
}

/* Returns curl's error message, cut off before anything in quotes, which may hold a password. */
static const char *curl_message(const char *output) {
  const char *message = strstr(output, "curl: (");
  if (!message)
    return "curl failed";
  size_t size = strcspn(message, "'\r\n");
  return format("%.*s%s", (int)size, message, message[size] == '\'' ? "..." : "");
}

static struct reply read_reply(const struct request *request, const char *all, int curl_status) {
  const char *last = last_headers(all);
  struct reply reply = {.status = status_of(last),
                        .curl_status = curl_status,
                        .commit = header(all, "x-repo-commit"),
                        .hash = entity_tag(all, "x-linked-etag"),
                        .xet_hash = header(all, "x-xet-hash"),
                        .size = whole_size(all, last)};
  if (!request->output && reply.hash)
    reply.status = HTTP_OK; /* the hub has answered, even if its file server refuses HEAD */
  else if (!request->output && curl_status)
    reply.status = 0; /* any status is a proxy's, or a redirect's */
  reply.hash = reply.hash ? reply.hash : entity_tag(last, "etag");
  return reply;
}

/* Returns how many seconds the hub asks us to wait, or -1 if it does not say. That comes from the
 * RateLimit header, or from Retry-After as a date or as a number. */
static long wait_asked(const char *headers) {
  const char *limit = header(headers, "ratelimit"), *after = header(headers, "retry-after");
  const char *spent = limit ? strstr(replace_all(limit, " ", ""), ";r=0;t=") : NULL;
  struct tm date = {0};
  if (spent && status_of(headers) == HTTP_TOO_MANY_REQUESTS)
    return strtol(spent + strlen(";r=0;t="), NULL, 10);
  if (after && strptime(after, "%a, %d %b %Y %H:%M:%S", &date)) {
    time_t seconds = timegm(&date) - time(NULL);
    return seconds > 0 ? (long)seconds : 0;
  }
  return after && *after >= '0' && *after <= '9' ? strtol(after, NULL, 10) : -1;
}

bool is_transient(long status) {
  return status == HTTP_TIMEOUT || status == HTTP_TOO_MANY_REQUESTS || status >= HTTP_SERVER_ERROR;
}

/* Whether a connection was made and then lost, which is worth a retry. A connection that cannot be
 * made at all means that the machine is offline. */
static bool was_dropped(const struct request *request, const char *last, int curl_status) {
  if (curl_status == CURL_TIMEOUT)
    return request->output != NULL;
  return status_of(last) < HTTP_FIRST_ERROR &&
         (curl_status == CURL_NO_REPLY || curl_status == CURL_CANNOT_SEND ||
          curl_status == CURL_CANNOT_RECEIVE);
}

static struct reply send_with(const struct request *request, const char *token) {
  struct command command = curl(request, token);
  for (int retry = 1;; retry++) {
    const char *output = NULL;
    int curl_status = run_command(&command, &output);
    const char *all = format("\n%s", lower_case(output)), *last = last_headers(all);
    struct reply reply = read_reply(request, all, curl_status);
    reply.error = format("the hub answered %ld", reply.status);
    if (!reply.status)
      reply.error = format("the hub is out of reach (%s)", curl_message(output));
    else if (reply.status < HTTP_FIRST_ERROR && curl_status)
      reply.error = curl_message(output);
    bool answered = !request->output && reply.status;
    if (retry > RETRIES ||
        !(is_transient(reply.status) || (!answered && was_dropped(request, last, curl_status))))
      return reply;
    long wait = wait_asked(last);
    if (wait > request->max_wait)
      reply.error = format("%s, and asks for a wait of %ld s", reply.error, wait);
    if (wait < 0)
      wait = (long)smaller((size_t)1 << (retry - 1), LONGEST_BACKOFF);
    if (wait > request->max_wait)
      return reply;
    notify("%s; retry %d of %d in %ld s", reply.error, retry, RETRIES, wait);
    sleep((unsigned)wait);
  }
}

struct reply send_request(struct request request) {
  struct access_token token = hub_token();
  struct reply reply = send_with(&request, token.text);
  if (reply.status == HTTP_UNAUTHORIZED &&
      token.saved) /* an expired login must not bar a public model */
    reply = send_with(&request, NULL);
  if (reply.status != HTTP_UNAUTHORIZED && reply.status != HTTP_FORBIDDEN)
    return reply;
  const char *advice = token.text ? format("the token in %s may not read it", token.origin)
                                  : "needs a token: run 'hf auth login', or set HF_TOKEN";
  reply.error = format("%s: the model does not exist, or %s", reply.error, advice);
  return reply;
}
