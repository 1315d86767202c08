/* Downloads with curl. The hub names each file's hash in its ETag: SHA-256 for a large file, Git's
 * SHA-1 for a small one. The cache keeps that beside the file, and checks it at each use:
 *
 *     OWNER/NAME/refs/REVISION         the commit that a branch or tag last stood for
 *     OWNER/NAME/COMMIT/files/FILE
 *     OWNER/NAME/COMMIT/hashes/FILE    its hash, or "absent"; written last
 *     OWNER/NAME/HASH.partial          a download that has not ended, to go on from
 *
 * A commit never changes, so a spec that names one needs no network once its files are here.
 * Hugging Face's own cache is read too, and never written. */
#include "hub.h"

#include "process.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ABSENT "absent"

struct reply {
  long status; /* 0 if there was none */
  const char *commit, *hash, *size;
};

static const char *variable(const char *name) {
  const char *value = getenv(name);
  return value && *value ? value : NULL;
}

static bool is_offline(void) {
  const char *value = variable("HF_HUB_OFFLINE");
  return value && strstr(" 1 on yes true ", format(" %s ", lower_case(value)));
}

static bool is_hash(const char *text, size_t size) {
  return text && strlen(text) == size && strspn(text, "0123456789abcdef") == size;
}

bool is_plain_path(const char *name) {
  const char *padded = format("/%s/", name);
  return is_word(name, "-._/+") && !strstr(padded, "/.") && !strstr(padded, "//");
}

static const char *cache_root(void) {
  if (variable("NEEDLEGEN_CACHE"))
    return variable("NEEDLEGEN_CACHE");
  if (variable("XDG_CACHE_HOME"))
    return join_path(variable("XDG_CACHE_HOME"), "needlegen");
  if (!variable("HOME"))
    fail("there is no folder for downloads: set NEEDLEGEN_CACHE or HOME");
  return join_path(variable("HOME"), ".cache/needlegen");
}

/* A path within the repository's folder in Hugging Face's cache. */
static const char *shared_path(const struct repository *repository, const char *path) {
  static const char *const places[][2] = {{"HF_HUB_CACHE", "."},
                                          {"HF_HOME", "hub"},
                                          {"XDG_CACHE_HOME", "huggingface/hub"},
                                          {"HOME", ".cache/huggingface/hub"}};
  for (size_t i = 0; i < COUNT(places); i++)
    if (variable(places[i][0]))
      return format("%s/%s/models--%s/%s", variable(places[i][0]), places[i][1],
                    replace_all(repository->name, "/", "--"), path);
  return "";
}

struct repository *parse_repository(const char *text) {
  char *name = format("%s", text + strlen("hf:")), *at = strchr(name, '@');
  struct repository *repository = allocate(1, sizeof *repository);
  repository->revision = at ? at + 1 : "main";
  if (at)
    *at = 0;
  char *slash = strchr(name, '/');
  if (!slash || !is_plain_path(name) || !is_plain_path(repository->revision))
    return NULL;
  if ((slash = strchr(slash + 1, '/'))) {
    *slash = 0;
    repository->file = slash + 1;
  }
  repository->name = name;
  repository->revision = replace_all(repository->revision, "/", "%2F");
  repository->commit = is_hash(repository->revision, 40) ? repository->revision : NULL;
  repository->cache = join_path(cache_root(), name);
  return repository;
}

static struct command curl(const struct repository *repository, const char *name) {
  struct command command = {.hint = "install curl, which downloads the weights"};
  add_words(&command, "curl --disable --globoff --location --proto =http,https --show-error "
                      "--connect-timeout 15 --speed-limit 1 --speed-time 120");
  const char *token = variable("HF_TOKEN"), *endpoint = variable("HF_ENDPOINT");
  if (token) {
    /* By standard input, since others can read a command line. curl sends it to no other host. */
    token = copy(token, strcspn(token, "\r\n"));
    if (!is_word(token, "-._~+/=") || strlen(token) > 2048)
      fail("HF_TOKEN does not look like a token: it has a space or a sign that tokens lack");
    command.input = format("Authorization: Bearer %s\n", token);
    add_words(&command, "--header @-");
  }
  add_word(&command, "--url");
  add_word(&command,
           join_path(endpoint ? endpoint : "https://huggingface.co",
                     format("%s/resolve/%s/%s", repository->name,
                            repository->commit ? repository->commit : repository->revision, name)));
  return command;
}

/* The value of the first header with this name, without an ETag's quotes. */
static const char *header(const char *headers, const char *name) {
  const char *found = strstr(headers, format("\n%s:", name));
  if (!found)
    return NULL;
  found += strlen(name) + 2;
  found += strspn(found, " w/\"");
  return copy(found, strcspn(found, "\"\r\n"));
}

static struct reply ask(const struct repository *repository, const char *name) {
  struct command command = curl(repository, name);
  add_words(&command, "--head --silent");
  const char *all = NULL;
  int failed = run_command(&command, &all);
  all = format("\n%s", lower_case(all));
  const char *last = all; /* the headers after any redirects */
  for (const char *next; (next = strstr(last + 1, "\nhttp/"));)
    last = next;
  struct reply reply = {0, header(all, "x-repo-commit"), header(all, "x-linked-etag"),
                        header(all, "x-linked-size")};
  if (reply.hash) /* the hub has answered, whatever its file server makes of a HEAD */
    reply.status = 200;
  else if (!failed && strchr(last, ' '))
    reply.status = strtol(strchr(last, ' '), NULL, 10);
  reply.hash = reply.hash ? reply.hash : header(last, "etag");
  reply.size = reply.size ? reply.size : header(last, "content-length");
  return reply;
}

static _Noreturn void fail_to_get(const struct repository *repository, const char *name,
                                  long status) {
  const char *cause = format("the hub answered %ld", status);
  if (is_offline())
    cause = "it is not in the cache, and HF_HUB_OFFLINE is set";
  else if (!status)
    cause = "the hub is out of reach";
  else if (status == 401 || status == 403)
    cause = format("%s: the model does not exist, or needs an HF_TOKEN that may read it", cause);
  else if (status == 404)
    cause = format("%s: there is no such model, revision or file", cause);
  fail("hf:%s/%s: cannot download: %s", repository->name, name, cause);
}

static const char *read_note(const char *path) {
  if (!path_exists(path))
    return NULL;
  const struct file *file = open_file(path);
  return copy(file->data, file->size);
}

/* Asks the hub what the revision stands for today; without the hub, takes the last answer. */
static void find_commit(struct repository *repository, const char *name) {
  const char *path = format("%s/refs/%s", repository->cache, repository->revision);
  struct reply reply = is_offline() ? (struct reply){0} : ask(repository, name);
  if (is_hash(reply.commit, 40)) {
    repository->commit = reply.commit;
    replace_file(path, reply.commit);
    return;
  }
  if (reply.status == 200)
    fail("hf:%s/%s: the reply names no commit; is HF_ENDPOINT a hub?", repository->name, name);
  repository->commit = read_note(
      path_exists(path)
          ? path
          : shared_path(repository,
                        format("refs/%s", replace_all(repository->revision, "%2F", "/"))));
  if (!is_hash(repository->commit, 40) || (reply.status && reply.status < 429))
    fail_to_get(repository, name, reply.status);
  if (!is_offline())
    notify("the hub is out of reach; using the cached copy of %s", repository->name);
}

static bool has_hash(struct file *file, const char *hash) {
  if (is_hash(hash, 64))
    return equal(file_sha256(file), hash);
  struct ng_buffer blob = {0};
  const char *start = format("blob %zu", file->size);
  append_bytes(&blob, start, strlen(start) + 1);
  append_bytes(&blob, file->data, file->size);
  bool same = equal(digest("SHA1", blob.data, blob.size), hash);
  free(blob.data);
  return same;
}

/* There, a file is a link to a blob that is named by its hash. */
static struct file *find_shared(const struct repository *repository, const char *name) {
  char blob[4096];
  const char *path = shared_path(repository, format("snapshots/%s/%s", repository->commit, name));
  struct file *file = realpath(path, blob) ? open_file(path) : NULL;
  return file && has_hash(file, base_name(blob)) ? file : NULL;
}

static struct file *download(const struct repository *repository, const char *name,
                             struct reply reply, const char *path) {
  enum { CURL_CANNOT_RESUME = 33 };
  if (!is_hash(reply.hash, 64) && !is_hash(reply.hash, 40))
    fail("hf:%s/%s: the reply has no hash to check the file against", repository->name, name);
  const char *partial = format("%s/%s.partial", repository->cache, reply.hash);
  double megabytes = reply.size ? strtod(reply.size, NULL) / 1e6 : 0;
  bool resumes = path_exists(partial);
  notify("%s %s/%s (%.1f MB)", resumes ? "resuming" : "downloading", repository->name, name,
         megabytes);
  struct command command = curl(repository, name);
  add_words(&command, isatty(STDERR_FILENO) && megabytes > 1 ? "--progress-bar" : "--silent");
  add_words(&command, "--fail --retry 2 --continue-at - --output");
  add_word(&command, partial);
  int failed = run_command(&command, NULL);
  struct file *file = path_exists(partial) ? open_file(partial) : NULL;
  if (file && has_hash(file, reply.hash)) {
    move_file(partial, path);
    file->path = path;
    return file;
  }
  if (failed && failed != CURL_CANNOT_RESUME &&
      !(file && megabytes && (double)file->size >= megabytes * 1e6))
    fail("hf:%s/%s: cannot download: curl failed; the next try goes on from there",
         repository->name, name);
  if (remove(partial) || !resumes)
    fail("hf:%s/%s: cannot download: what arrived does not have the hash that the hub gave",
         repository->name, name);
  return download(repository, name, reply, path);
}

static struct file *fetch(struct repository *repository, const char *name) {
  if (!repository->commit)
    find_commit(repository, name);
  const char *path = format("%s/%s/files/%s", repository->cache, repository->commit, name);
  const char *note = format("%s/%s/hashes/%s", repository->cache, repository->commit, name);
  const char *hash = read_note(note);
  if (hash && equal(hash, ABSENT))
    return NULL;
  if (hash && path_exists(path)) {
    struct file *file = open_file(path);
    if (has_hash(file, hash))
      return file;
    notify("%s: the cached copy is damaged", path);
  }
  struct file *file = find_shared(repository, name);
  if (file)
    return file;
  struct reply reply = is_offline() ? (struct reply){0} : ask(repository, name);
  bool shared = is_folder(shared_path(repository, format("snapshots/%s", repository->commit)));
  if (!reply.status && shared &&
      !path_exists(shared_path(repository, format("snapshots/%s/%s", repository->commit, name))))
    return NULL; /* as transformers has it without the hub */
  if (reply.status == 404 &&
      (shared || is_folder(format("%s/%s", repository->cache, repository->commit)))) {
    replace_file(note, ABSENT); /* the commit is known to exist, so it is the file that does not */
    return NULL;
  }
  if (reply.status != 200)
    fail_to_get(repository, name, reply.status);
  file = download(repository, name, reply, path);
  replace_file(note, reply.hash);
  return file;
}

struct file *hub_file(struct repository *repository, const char *name) {
  int lock = lock_folder(repository->cache);
  struct file *file = fetch(repository, name);
  close(lock);
  return file;
}
