/* Decides who may use the server: by the API key, by the Host header, and by the Origin header,
 * which browsers add to the requests of web pages. */
#define _POSIX_C_SOURCE 200809L
#include "serve.h"

#include <strings.h>

#define SCHEME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-."
#define HOST_LETTERS SCHEME_LETTERS "_:[]"

static const char *key, *origins;

static bool is(struct ng_passage passage, const char *text) {
  return passage.size == strlen(text) && strncasecmp(passage.text, text, passage.size) == 0;
}

static void drop_ending(struct ng_passage *origin, const char *start, const char *ending) {
  size_t size = strlen(ending);
  if (origin->size > size && strncasecmp(origin->text, start, strlen(start)) == 0 &&
      memcmp(origin->text + origin->size - size, ending, size) == 0)
    origin->size -= size;
}

/* Returns the next origin of a comma-separated list, in the form in which a browser sends it.
 * Advances `*list`, which becomes NULL after the last. */
static struct ng_passage next_origin(const char **list) {
  struct ng_passage origin = {*list, strcspn(*list, ","), false};
  *list = origin.text[origin.size] ? origin.text + origin.size + 1 : NULL;
  origin = ng_trim(origin);
  drop_ending(&origin, "", "/");
  drop_ending(&origin, "http:", ":80");
  drop_ending(&origin, "https:", ":443");
  return origin;
}

static bool is_origin(struct ng_passage origin) {
  size_t scheme = strspn(origin.text, SCHEME_LETTERS), host = scheme + strlen("://");
  return scheme && host < origin.size && strncmp(origin.text + scheme, "://", host - scheme) == 0 &&
         host + strspn(origin.text + host, HOST_LETTERS) >= origin.size;
}

static void check_origin(struct ng_passage origin) {
  /* any page can give itself the origin "null" */
  bool anyone = is(origin, "*") || is(origin, "null");
  if (anyone && !key)
    ng_cli_exit(2, "--allow-origin %.*s lets any web page in, so it needs an API key",
                (int)origin.size, origin.text);
  if (!anyone && !is_origin(origin))
    ng_cli_exit(2, "--allow-origin takes origins such as http://localhost:5173, not '%.*s'",
                (int)origin.size, origin.text);
}

void ng_settle_access(const char *address) {
  const char *stored = ng_cli_text_of("--api-key-file");
  key = stored ? stored : getenv("NEEDLEGEN_API_KEY");
  if (key && !*key)
    ng_cli_exit(2, "the API key is empty");
  if (!key && strcmp(address, NG_LOOPBACK) != 0)
    ng_cli_exit(2, "a --host other than " NG_LOOPBACK
                   " needs an API key: --api-key-file, or NEEDLEGEN_API_KEY");
  origins = ng_cli_value("--allow-origin");
  for (const char *list = origins; list;)
    check_origin(next_origin(&list));
}

bool ng_allows_origin(const char *origin) {
  for (const char *list = origins; origin && list;) {
    struct ng_passage allowed = next_origin(&list);
    if (is(allowed, "*") || is(allowed, origin))
      return true;
  }
  return false;
}

/* Guards against DNS rebinding. A page whose own domain has been made to resolve to this machine
 * still sends that domain as the Host. */
bool ng_allows_host(const char *host) {
  struct ng_passage name = {host ? host : "", host ? strcspn(host, ":") : 0, false};
  return key || is(name, NG_LOOPBACK) || is(name, "localhost");
}

/* The comparison takes the same time however much of the key is right. */
bool ng_is_authorised(const char *authorization) {
  if (!key)
    return true;
  if (!authorization || strncasecmp(authorization, "Bearer ", 7) != 0)
    return false;
  size_t size = strlen(key), given = strlen(authorization += 7), difference = size ^ given;
  for (size_t i = 0; i < given; i++)
    difference |= (size_t)(uint8_t)(authorization[i] ^ key[i % size]);
  return !difference;
}
