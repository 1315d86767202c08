/* Finds the hub's endpoint, the token and the two caches. The variables and their precedence are
 * those of huggingface_hub, so a machine that is set up for Hugging Face's tools needs no more. */
#include "hub_settings.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define SPACES " \t\r\n"

/* A token or a login must fit in the standard input of a `struct command`. */
enum { MAX_TOKEN = 2048, MAX_LOGIN = 2048 };

/* An empty variable counts as not set. */
static const char *variable(const char *name) {
  const char *value = getenv(name);
  return value && *value ? value : NULL;
}

static bool is_true(const char *name) {
  const char *value = variable(name);
  return value && strstr(" 1 on yes true ", format(" %s ", lower_case(value)));
}

bool is_offline(void) {
  return is_true(variable("HF_HUB_OFFLINE") ? "HF_HUB_OFFLINE" : "TRANSFORMERS_OFFLINE");
}

/* Returns a variable's value with ~, $NAME and ${NAME} expanded. No shell has done that to a value
 * that comes from an .env file or a systemd unit. */
static const char *path_variable(const char *name) {
  if (!variable(name))
    return NULL;
  struct ng_buffer path = {0};
  for (const char *at = expand_home(variable(name)); *at;) {
    size_t braces = starts_with(at, "${"), size = 0;
    const char *start = at + 1 + braces;
    while (*at == '$' && (isalnum((unsigned char)start[size]) || start[size] == '_'))
      size++;
    const char *value = size && (!braces || start[size] == '}') ? getenv(copy(start, size)) : NULL;
    append(&path, value ? value : copy(at, 1));
    at = value ? start + size + braces : at + 1;
  }
  return finish(&path);
}

const char *cache_root(void) {
  if (variable("NEEDLEGEN_CACHE"))
    return variable("NEEDLEGEN_CACHE");
  if (variable("XDG_CACHE_HOME"))
    return join_path(variable("XDG_CACHE_HOME"), "needlegen");
  if (!variable("HOME"))
    fail("there is no folder for downloads: set NEEDLEGEN_CACHE or HOME");
  return join_path(variable("HOME"), ".cache/needlegen");
}

const char *cache_entry(const char *kind, const char *identity) {
  enum { DIGITS = 16 };
  return format("%s/.%s/%.*s", cache_root(), kind, DIGITS, text_sha256(identity));
}

static const char *in_hub_home(const char *name) {
  if (variable("HF_HOME"))
    return join_path(path_variable("HF_HOME"), name);
  const char *caches = path_variable("XDG_CACHE_HOME");
  return format("%s/huggingface/%s", caches ? caches : expand_home("~/.cache"), name);
}

const char *hf_cache_root(void) {
  const char *root =
      path_variable(variable("HF_HUB_CACHE") ? "HF_HUB_CACHE" : "HUGGINGFACE_HUB_CACHE");
  return root ? root : in_hub_home("hub");
}

/* Undoes the percent-encoding of USER:PASSWORD. The result always has a colon, without which curl
 * would prompt for a password. */
static const char *decode_login(const char *text) {
  struct ng_buffer login = {0};
  for (; *text; text++) {
    char byte = *text;
    if (byte == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2])) {
      byte = (char)strtol(copy(text + 1, 2), NULL, 16);
      text += 2;
    }
    if (iscntrl((unsigned char)byte) || login.size == MAX_LOGIN)
      fail("HF_ENDPOINT: the password has a control character, or is over %d bytes", MAX_LOGIN);
    append_bytes(&login, &byte, 1);
  }
  const char *decoded = finish(&login);
  return strchr(decoded, ':') ? decoded : format("%s:", decoded);
}

struct endpoint hub_endpoint(void) {
  const char *url = variable("HF_ENDPOINT");
  if (!url)
    return (struct endpoint){.url = "https://huggingface.co"};
  const char *at = strrchr(url, '@'), *start = url + strcspn(url, ":");
  if (!at)
    return (struct endpoint){.url = url};
  start = starts_with(start, "://") && start < at ? start + strlen("://") : url;
  const char *login = copy(start, (size_t)(at - start));
  if (strchr(login, '/'))
    fail("HF_ENDPOINT: write a / in the password as %%2F, and an @ in the path as %%40");
  return (struct endpoint){format("%.*s%s", (int)(start - url), url, at + 1), decode_login(login)};
}

/* Returns one profile's token from stored_tokens, an INI file with a section for each login. */
static const char *profile_token(const char *path, const char *profile) {
  const char *text = read_optional_text(path);
  const char *section = text ? strstr(text, format("[oauth-%s]", profile)) : NULL;
  const char *key = section ? strstr(section, "\nhf_token") : NULL;
  const char *next = section ? strstr(section, "\n[") : NULL;
  if (!key || (next && next < key))
    return NULL;
  key += strlen("\nhf_token");
  key += strspn(key, " =");
  return copy(key, strcspn(key, "\n"));
}

static struct access_token checked_token(const char *text, const char *origin, bool saved) {
  text = text ? text + strspn(text, SPACES) : "";
  size_t size = strcspn(text, "\r\n");
  while (size && strchr(SPACES, text[size - 1]))
    size--;
  if (!size)
    return (struct access_token){0};
  if (!is_word(copy(text, size), "-._~+/=") || size > MAX_TOKEN)
    fail("%s does not look like a token: it has a space or an unexpected character", origin);
  return (struct access_token){copy(text, size), origin, saved};
}

struct access_token hub_token(void) {
  const char *path = path_variable("HF_TOKEN_PATH"), *profile = variable("HF_PROFILE");
  path = path ? path : in_hub_home("token");
  /* A request has only one Authorization header, and the login in a mirror's URL takes precedence
   * over a saved token. */
  bool may_use_saved = !is_true("HF_HUB_DISABLE_IMPLICIT_TOKEN") && !hub_endpoint().login;
  if (profile && may_use_saved) {
    path = join_path(folder_of(path), "stored_tokens");
    return checked_token(profile_token(path, profile), path, true);
  }
  const char *name = variable("HF_TOKEN") ? "HF_TOKEN" : "HUGGING_FACE_HUB_TOKEN";
  struct access_token token = checked_token(variable(name), name, false);
  return token.text || !may_use_saved ? token : checked_token(read_optional_text(path), path, true);
}
