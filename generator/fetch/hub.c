/* The download cache. The hub gives each file's hash in its ETag: SHA-256 for a large file, and
 * Git's SHA-1 for a small one. The cache keeps that hash beside the file, and checks it at each
 * use. run/inventory.c must know every path of this layout:
 *
 *     OWNER/NAME/refs/REVISION         the commit that a branch or tag last stood for
 *     OWNER/NAME/COMMIT/files/FILE     the file, or a link to the same bytes elsewhere
 *     OWNER/NAME/COMMIT/hashes/FILE    its hash, or "absent"; written last
 *     OWNER/NAME/COMMIT/listing        the names of all its files, if they were needed
 *     OWNER/NAME/HASH.partial          an unfinished download, which will be resumed
 *
 * A commit never changes, so a spec that names one needs no network once its files are here.
 * Hugging Face's own cache is read too, and never written:
 *
 *     models--OWNER--NAME/refs/REVISION
 *     models--OWNER--NAME/snapshots/COMMIT/FILE   a link to the blob, or where links fail a copy
 *     models--OWNER--NAME/.no_exist/COMMIT/FILE   marks a file as absent
 *     models--OWNER--NAME/blobs/HASH              the bytes, or a link into the shared store
 *     blobs/XX/XET_HASH                           the store of bytes that models share */
#include "hub.h"

#include "../../runtime/json/json.h"
#include "../spec/weights_name.h"
#include "hub_request.h"

#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ABSENT "absent"

enum { SHA1_DIGITS = 40, SHA256_DIGITS = 64 };

bool headers_only;

static bool is_hash(const char *text, size_t size) {
  return text && strlen(text) == size && strspn(text, "0123456789abcdef") == size;
}

static bool is_file_hash(const char *text) {
  return is_hash(text, SHA256_DIGITS) || is_hash(text, SHA1_DIGITS);
}

struct repository *parse_repository(const char *text) {
  char *name = format("%s", text + strlen("hf:")), *at = strchr(name, '@');
  struct repository *repository = allocate(1, sizeof *repository);
  repository->revision = at ? at + 1 : "main";
  if (at)
    *at = 0;
  char *colon = strchr(name, ':');
  if (colon) {
    *colon = 0;
    repository->tag = colon + 1;
    if (!is_word(repository->tag, "-._+") || strchr(name, '/') != strrchr(name, '/'))
      return NULL;
  }
  char *slash = strchr(name, '/');
  if (!slash || !is_plain_path(name) || !is_plain_path(repository->revision))
    return NULL;
  if ((slash = strchr(slash + 1, '/'))) {
    *slash = 0;
    repository->file = slash + 1;
  }
  repository->name = name;
  repository->revision = replace_all(repository->revision, "/", "%2F");
  repository->commit = is_hash(repository->revision, SHA1_DIGITS) ? repository->revision : NULL;
  repository->cache = join_path(cache_root(), name);
  repository->hf_cache = format("%s/models--%s", hf_cache_root(), replace_all(name, "/", "--"));
  if (is_offline())
    repository->error = "it is not in the cache, and HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE is set";
  return repository;
}

static const char *cached_path(const struct repository *repository, const char *kind,
                               const char *name) {
  return format("%s/%s/%s/%s", repository->cache, repository->commit, kind, name);
}

static const char *hf_cache_path(const struct repository *repository, const char *kind,
                                 const char *name) {
  return format("%s/%s/%s/%s", repository->hf_cache, kind, repository->commit, name);
}

static const char *listing_path(const struct repository *repository) {
  return format("%s/%s/listing", repository->cache, repository->commit);
}

static const char *hub_path(const struct repository *repository, const char *name) {
  return format("%s/resolve/%s/%s", repository->name,
                repository->commit ? repository->commit : repository->revision, name);
}

/* Asks the hub about a file, without downloading it. After one request has failed, later ones get
 * the same failure without being sent, so that a build with no network waits only once. The
 * exception is a busy hub, which is asked again by a caller that is willing to wait longer. */
static struct reply request_headers(struct repository *repository, const char *name,
                                    long max_wait) {
  if (repository->error && !(is_transient(repository->status) && max_wait > repository->max_wait))
    return (struct reply){.status = repository->status, .error = repository->error};
  struct reply reply =
      send_request((struct request){hub_path(repository, name), .max_wait = max_wait});
  repository->error =
      reply.status == HTTP_OK || reply.status == HTTP_NOT_FOUND ? NULL : reply.error;
  repository->status = reply.status;
  repository->max_wait = max_wait;
  return reply;
}

const char *hub_label(const struct repository *repository, const char *name) {
  const char *revision = replace_all(repository->revision, "%2F", "/");
  return format("hf:%s/%s%s", repository->name, name,
                equal(revision, "main") ? "" : format("@%s", revision));
}

static _Noreturn void fail_to_get(const struct repository *repository, const char *name,
                                  struct reply reply) {
  fail("%s: cannot download: %s%s", hub_label(repository, name), reply.error,
       reply.status == HTTP_NOT_FOUND ? ": there is no such model, revision or file" : "");
}

static bool is_cached(const struct repository *repository, const char *name) {
  return path_exists(cached_path(repository, "files", name)) ||
         path_exists(hf_cache_path(repository, "snapshots", name));
}

/* Whether a cache has the weights or the listing of this commit. If so, the build can probably do
 * without the hub, and should not wait long for it. */
static bool has_weights(const struct repository *repository) {
  const char *const names[] = {repository->file, "model.safetensors",
                               "model.safetensors.index.json", ADAPTER_WEIGHTS};
  for (size_t i = !repository->file; repository->commit && i < COUNT(names); i++)
    if (is_cached(repository, names[i]))
      return true;
  return repository->commit && path_exists(listing_path(repository));
}

/* Sets the repository's commit, by asking the hub what the revision stands for today. If the hub is
 * out of reach or busy, the last answer that either cache has is used. */
static void find_commit(struct repository *repository) {
  const char *name = repository->file ? repository->file : "config.json";
  const char *path = format("%s/refs/%s", repository->cache, repository->revision);
  const char *hf_cache =
      format("%s/refs/%s", repository->hf_cache, replace_all(repository->revision, "%2F", "/"));
  struct repository last = *repository;
  last.commit = read_optional_text(path);
  if (!has_weights(&last) && path_exists(hf_cache))
    last.commit = read_optional_text(hf_cache);
  struct reply reply =
      request_headers(repository, name, has_weights(&last) ? SHORT_WAIT : LONG_WAIT);
  if (is_hash(reply.commit, SHA1_DIGITS) && !repository->error) {
    repository->commit = reply.commit;
    replace_file(path, reply.commit);
    return;
  }
  if (reply.status == HTTP_OK)
    fail("hf:%s/%s: the reply names no commit; is HF_ENDPOINT a hub?", repository->name, name);
  if (!is_hash(last.commit, SHA1_DIGITS) || (reply.status && !is_transient(reply.status)))
    fail_to_get(repository, name, reply);
  repository->commit = last.commit;
  if (!is_offline())
    notify("%s; using the cached copy of %s", reply.error, repository->name);
}

/* A SHA-1 is Git's, which covers a header with the size as well as the bytes. */
static bool has_hash(struct file *file, const char *hash) {
  if (is_hash(hash, SHA256_DIGITS))
    return equal(file_sha256(file), hash);
  struct ng_buffer blob = {0};
  const char *start = format("blob %zu", file->size);
  append_bytes(&blob, start, strlen(start) + 1);
  append_bytes(&blob, file->data, file->size);
  bool same = equal(digest("SHA1", blob.data, blob.size), hash);
  free(blob.data);
  return same;
}

/* Returns the file if it exists and has that hash, and otherwise NULL. */
static struct file *open_verified(const char *path, const char *hash) {
  struct file *file = access(path, R_OK) ? NULL : open_file(path);
  return file && has_hash(file, hash) ? file : NULL;
}

/* Hugging Face's cache links each file to a blob that is named by its hash. Returns that hash, or
 * NULL. Only the first link is read, because a second one may lead to a name that is a Xet hash. */
static const char *linked_hash(const char *path) {
  char target[PATH_MAX];
  ssize_t size = readlink(path, target, sizeof target);
  const char *hash = size > 0 ? base_name(copy(target, (size_t)size)) : NULL;
  return is_file_hash(hash) ? hash : NULL;
}

static struct file *find_cached(const struct repository *repository, const char *name) {
  const char *path = cached_path(repository, "files", name);
  const char *hash = read_optional_text(cached_path(repository, "hashes", name));
  if (is_file_hash(hash) && access(path, R_OK) == 0) {
    struct file *file = open_verified(path, hash);
    if (file)
      return file;
    notify("%s: the cached copy is damaged", path);
  }
  path = hf_cache_path(repository, "snapshots", name);
  hash = linked_hash(path);
  return hash ? open_verified(path, hash) : NULL;
}

/* Adds the paths in `folder` that match a glob pattern. The folder's own name is taken
 * literally. */
static void add_matches(glob_t *found, const char *folder, const char *pattern) {
  for (const char *sign = "\\*?["; *sign; sign++)
    folder = replace_all(folder, copy(sign, 1), format("\\%c", *sign));
  glob(format("%s/%s", folder, pattern), found->gl_pathv ? GLOB_APPEND : 0, NULL, found);
}

/* Saves a download by looking for the same bytes in other commits of this repository, and anywhere
 * in Hugging Face's cache. If they are found, links our cache to them and returns the file. */
static struct file *link_to_duplicate(const struct repository *repository, const char *name,
                                      struct reply reply) {
  glob_t found = {0};
  add_matches(&found, hf_cache_root(), format("models--*/blobs/%s", reply.hash));
  if (is_hash(reply.xet_hash, SHA256_DIGITS))
    add_matches(&found, hf_cache_root(), format("blobs/%.2s/%s", reply.xet_hash, reply.xet_hash));
  add_matches(&found, repository->hf_cache, format("snapshots/*/%s", name));
  add_matches(&found, repository->cache, format("*/files/%s", name));
  struct file *file = NULL;
  for (size_t i = 0; !file && i < found.gl_pathc; i++)
    file = open_verified(format("%s", found.gl_pathv[i]), reply.hash);
  globfree(&found);
  if (!file)
    return NULL;
  char target[PATH_MAX], own[PATH_MAX];
  const char *path = cached_path(repository, "files", name);
  if (!realpath(file->path, target))
    fail_on(file->path);
  file->path = path;
  if (realpath(path, own) && equal(own, target))
    return file;
  make_folders(folder_of(path));
  remove(path);
  /* Within our own cache the link is a hard one, so that an old commit's folder can be deleted. */
  bool ours = realpath(repository->cache, own) && starts_with(target, own);
  return (ours ? link : symlink)(target, path) ? NULL : file;
}

/* Downloads a file into the cache, resuming any partial download. If a resumed file turns out to
 * have the wrong hash, the download starts once more from the beginning. */
static struct file *download(const struct repository *repository, const char *name,
                             struct reply metadata) {
  enum { CURL_CANNOT_RESUME = 33 };
  const char *partial = format("%s/%s.partial", repository->cache, metadata.hash);
  double megabytes = (double)metadata.size / 1e6;
  bool resumes = path_exists(partial);
  notify("%s %s/%s (%.1f MB)", resumes ? "resuming" : "downloading", repository->name, name,
         megabytes);
  /* When curl draws a bar it also prints its own errors, which may quote a proxy's password. So
   * there is a bar only if the request for the headers has just succeeded by the same route. */
  bool progress = isatty(STDERR_FILENO) && megabytes > 1 && !metadata.curl_status;
  struct reply reply = send_request((struct request){hub_path(repository, name), partial,
                                                     .max_wait = LONG_WAIT, .progress = progress});
  struct file *file = path_exists(partial) ? open_file(partial) : NULL;
  if (file && has_hash(file, metadata.hash)) {
    file->path = cached_path(repository, "files", name);
    move_file(partial, file->path);
    return file;
  }
  if (reply.curl_status && reply.curl_status != CURL_CANNOT_RESUME &&
      !(file && metadata.size && file->size >= metadata.size))
    fail("hf:%s/%s: cannot download: %s; run the command again to resume", repository->name, name,
         reply.error);
  if (remove(partial) || !resumes)
    fail("hf:%s/%s: cannot download: what arrived does not have the hash that the hub gave",
         repository->name, name);
  return download(repository, name, metadata);
}

/* A file that stays on the hub, for `headers_only`. It reads as zeros until fill_remote has
 * downloaded a range. */
struct remote_file {
  struct file file;
  const struct repository *repository;
  const char *name;
  struct reply metadata;
  size_t filled; /* how many bytes from the start have been downloaded */
};

static void fill_remote(struct file *file, size_t first, size_t size) {
  struct remote_file *remote = (struct remote_file *)file;
  const struct repository *repository = remote->repository;
  if (first + size <= remote->filled)
    return;
  int lock = lock_folder(repository->cache);
  const char *path = join_path(repository->cache, "range");
  struct reply reply = send_request((struct request){hub_path(repository, remote->name), path,
                                                     first, size, .max_wait = LONG_WAIT});
  if (reply.status == HTTP_OK) { /* this server sends whole files only */
    const struct file *whole = download(repository, remote->name, remote->metadata);
    replace_file(cached_path(repository, "hashes", remote->name), remote->metadata.hash);
    if (whole->size != file->size)
      fail("%s: the hub gave a wrong size for it", file->path);
    memcpy((char *)file->data, whole->data, whole->size);
    remote->filled = file->size;
  } else {
    if (reply.curl_status || reply.status != HTTP_PARTIAL)
      fail_to_get(repository, remote->name, reply);
    const struct file *range = open_file(path);
    if (range->size != size)
      fail("%s: %zu bytes were asked for, and %zu arrived", file->path, size, range->size);
    memcpy((char *)file->data + first, range->data, size);
    remote->filled = first ? remote->filled : size;
  }
  remove(path);
  close(lock);
}

static struct file *open_remote(const struct repository *repository, const char *name,
                                struct reply metadata) {
  const char *path = format("hf:%s/%s", repository->name, name);
  void *data = mmap(NULL, metadata.size, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED)
    fail_on(path);
  struct file file = {path, data, metadata.size, metadata.hash, fill_remote};
  return KEEP((struct remote_file){file, repository, name, metadata, 0});
}

static struct file *obtain(const struct repository *repository, const char *name,
                           struct reply metadata) {
  if (!is_file_hash(metadata.hash))
    fail("hf:%s/%s: the reply has no hash to check the file against", repository->name, name);
  struct file *file = link_to_duplicate(repository, name, metadata);
  if (!file && headers_only && metadata.size && is_hash(metadata.hash, SHA256_DIGITS) &&
      is_weights_file(name))
    return open_remote(repository, name, metadata);
  file = file ? file : download(repository, name, metadata);
  replace_file(cached_path(repository, "hashes", name), metadata.hash);
  return file;
}

static bool is_known_absent(const struct repository *repository, const char *name) {
  const char *note = read_optional_text(cached_path(repository, "hashes", name));
  return note ? equal(note, ABSENT) : path_exists(hf_cache_path(repository, ".no_exist", name));
}

/* Handles a file that the hub could not be asked about. If Hugging Face's cache has a snapshot of
 * the commit, the snapshot is assumed to be complete, as transformers assumes. A file that it lacks
 * then counts as absent, and the result is NULL. */
static struct file *fetch_offline(const struct repository *repository, const char *name,
                                  struct reply reply) {
  const char *path = hf_cache_path(repository, "snapshots", name);
  if (!linked_hash(path) && access(path, R_OK) == 0)
    return open_file(path); /* a copy, whose hash only the hub knows */
  if (reply.status || path_exists(path) || !is_folder(hf_cache_path(repository, "snapshots", "")))
    fail_to_get(repository, name, reply);
  return NULL;
}

/* Few repositories have these files, and caches of earlier versions do not record their absence. So
 * when the hub cannot be asked, they are assumed to be absent. */
static bool is_rare(const char *name) {
  return equal(name, ADAPTER_CONFIG) || equal(name, "chat_template.json") ||
         equal(name, "tool_use.jinja") || equal(name, "modules.json");
}

/* If the reply shows that the commit has no such file, records that and returns true. A 404 shows
 * this only when the commit itself is known to exist. */
static bool record_absence(const struct repository *repository, const char *name,
                           struct reply reply) {
  if (reply.status != HTTP_NOT_FOUND ||
      !(reply.commit || is_folder(cached_path(repository, "hashes", "")) ||
        is_folder(hf_cache_path(repository, "snapshots", ""))))
    return false;
  replace_file(cached_path(repository, "hashes", name), ABSENT);
  return true;
}

static struct file *fetch(struct repository *repository, const char *name) {
  struct file *file = find_cached(repository, name);
  bool absent = is_known_absent(repository, name), rare = is_rare(base_name(name));
  if (file || (absent && equal(repository->revision, repository->commit)))
    return file;
  bool dispensable = (absent || rare) && has_weights(repository);
  bool warned = repository->error;
  struct reply reply = request_headers(repository, name, dispensable ? SHORT_WAIT : LONG_WAIT);
  if (dispensable && repository->error && !warned)
    notify("%s; assuming that %s has no %s", reply.error, repository->name, name);
  if (reply.status == HTTP_OK)
    return obtain(repository, name, reply);
  if (record_absence(repository, name, reply))
    return NULL;
  return absent || rare ? NULL : fetch_offline(repository, name, reply);
}

/* Locks the repository's folder in the cache, and finds its commit if that is not known yet.
 * The lock is held for one file at a time, so that builds from one repository can run together. The
 * mark lasts for the whole build, which goes on reading the files. */
static int open_repository(struct repository *repository) {
  int lock = lock_folder(repository->cache);
  if (!repository->in_use)
    mark_in_use(repository->cache);
  repository->in_use = true;
  if (!repository->commit)
    find_commit(repository);
  return lock;
}

struct file *hub_file(struct repository *repository, const char *name) {
  int lock = open_repository(repository);
  struct file *file = fetch(repository, name);
  close(lock);
  return file;
}

bool hub_may_lack(struct repository *repository, const char *const *names, size_t count) {
  int lock = open_repository(repository);
  bool lacks = true;
  for (size_t i = 0; lacks && i < count; i++)
    lacks = !is_cached(repository, names[i]);
  for (size_t i = 0; lacks && i < count && !path_exists(listing_path(repository)); i++) {
    struct reply reply = request_headers(repository, names[i], LONG_WAIT);
    if (is_transient(reply.status))
      fail_to_get(repository, names[i], reply);
    lacks = reply.status ? record_absence(repository, names[i], reply)
                         : is_known_absent(repository, names[i]);
  }
  close(lock);
  return lacks;
}

/* Writes the names of the commit's files to the cache, one to a line. Returns NULL on success, and
 * otherwise the cause of the failure. */
static const char *download_listing(const struct repository *repository) {
  const char *path = join_path(repository->cache, "listing.partial");
  remove(path);
  struct reply reply = send_request(
      (struct request){format("api/models/%s/revision/%s", repository->name, repository->commit),
                       path, .max_wait = LONG_WAIT});
  if (reply.status != HTTP_OK || reply.curl_status)
    return reply.error;
  const struct file *file = open_file(path);
  struct ng_json_document document = ng_json_parse(file->data, file->size);
  const struct ng_json *files = ng_json_get(document.root, "siblings");
  struct ng_buffer lines = {0};
  NG_EACH_JSON(item, files) {
    const struct ng_json *name = ng_json_get(item, "rfilename");
    if (ng_is_text(name) && is_plain_path(name->text))
      append(&lines, format("%s\n", name->text));
  }
  ng_json_free(&document);
  remove(path);
  if (!lines.size)
    return "the reply has no list of files";
  replace_file(listing_path(repository), finish(&lines));
  return NULL;
}

/* Adds the names in a cached commit's folder, and those one level below it. */
static void list_cached(struct names *files, const char *folder) {
  glob_t found = {0};
  add_matches(&found, folder, "*");
  add_matches(&found, folder, "*/*");
  for (size_t i = 0; i < found.gl_pathc; i++)
    add_name(files, format("%s", found.gl_pathv[i] + strlen(folder) + 1));
  globfree(&found);
}

struct listing hub_listing(struct repository *repository) {
  struct listing listing = {0};
  int lock = open_repository(repository);
  if (!path_exists(listing_path(repository)))
    listing.error = repository->error ? repository->error : download_listing(repository);
  if (listing.error) {
    list_cached(&listing.files, format("%s/%s/files", repository->cache, repository->commit));
    list_cached(&listing.files,
                format("%s/snapshots/%s", repository->hf_cache, repository->commit));
  } else {
    const struct file *file = open_file(listing_path(repository));
    listing.files = split_text(copy(file->data, file->size), "\n");
  }
  close(lock);
  return listing;
}
