/* Files and folders, for the generator.
 *
 * Files are mapped and not read, so that weights take memory only while they are being used. Each
 * path that is opened, looked for or moved into place is reported to watch.c, which is how
 * `needlegen run` learns what a build depends on. An error in a text file quotes the line, with a
 * caret under the position. */
#include "file.h"

#include "../../runtime/support/utf8.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <openssl/evp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* An error quotes at most this much of a long line on each side of the caret. */
enum { QUOTED_BYTES = 60 };

void fail_on(const char *path) {
  fail("%s: %s", path, strerror(errno));
}

struct file *open_file(const char *path) {
  watch(path);
  int descriptor = open(path, O_RDONLY | O_NONBLOCK); /* so that a pipe does not block */
  struct stat status;
  if (descriptor < 0 || fstat(descriptor, &status))
    fail_on(path);
  if (!S_ISREG(status.st_mode))
    fail("%s: not a regular file", path);
  struct file *file = KEEP((struct file){.path = path, .data = "", .size = (size_t)status.st_size});
  if (file->size)
    file->data = mmap(NULL, file->size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (file->data == MAP_FAILED)
    fail_on(path);
  close(descriptor);
  return file;
}

void need_bytes(const struct file *file, size_t first, size_t size) {
  if (file->fill && size && first < file->size)
    file->fill((struct file *)file, first, smaller(size, file->size - first));
}

void release_bytes(const void *bytes, size_t size) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE), skipped = -(uintptr_t)bytes % page;
  if (size >= skipped + page)
    madvise((char *)bytes + skipped, (size - skipped) / page * page, MADV_DONTNEED);
}

void release_pages(const struct file *file) {
  if (!file->fill)
    release_bytes(file->data, file->size);
}

/* If the bytes are a `mapped` file, its pages are released as they are hashed, so that a large file
 * is never in memory all at once. */
static const char *digest_of(const char *algorithm, const char *bytes, size_t size, bool mapped) {
  enum { CHUNK_BYTES = 16 << 20 };
  unsigned char sum[EVP_MAX_MD_SIZE];
  unsigned length = 0;
  EVP_MD_CTX *context = EVP_MD_CTX_new();
  bool done = context && EVP_DigestInit(context, EVP_get_digestbyname(algorithm));
  for (size_t at = 0; done && at < size; at += CHUNK_BYTES) {
    done = EVP_DigestUpdate(context, bytes + at, smaller(CHUNK_BYTES, size - at));
    release_bytes(bytes + at, mapped ? smaller(CHUNK_BYTES, size - at) : 0);
  }
  if (!done || !EVP_DigestFinal(context, sum, &length))
    fail("OpenSSL cannot compute %s", algorithm);
  EVP_MD_CTX_free(context);
  char *text = allocate(2 * (size_t)length + 1, 1);
  for (size_t i = 0; i < length; i++)
    snprintf(text + 2 * i, 3, "%02x", sum[i]);
  return text;
}

const char *digest(const char *algorithm, const void *bytes, size_t size) {
  return digest_of(algorithm, bytes, size, false);
}

const char *text_sha256(const char *text) {
  return digest("SHA256", text, strlen(text));
}

const char *file_sha256(struct file *file) {
  if (!file->sha256)
    file->sha256 = digest_of("SHA256", file->data, file->size, !file->fill);
  return file->sha256;
}

void fail_at(const struct file *file, size_t offset, const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  const char *message = format_list(pattern, arguments);
  va_end(arguments);
  const char *text = file->data;
  size_t line = 1, column = 1, start = ng_utf8_bom(text, file->size);
  offset = larger(smaller(offset, file->size), start);
  for (size_t i = start; i < offset; i++) {
    column += (text[i] & 0xC0) != 0x80;
    if (text[i] == '\n') {
      line++;
      column = 1;
      start = i + 1;
    }
  }
  if (offset - start > QUOTED_BYTES)
    start = offset - QUOTED_BYTES;
  struct ng_buffer quote = {0};
  int caret = 0;
  for (size_t at = start; at < smaller(offset + QUOTED_BYTES, file->size) && text[at] != '\n';) {
    struct ng_character next = ng_utf8_decode(text + at, file->size - at);
    bool printable = next.code >= ' ' && (next.code < 0x7F || next.code >= 0xA0);
    append_bytes(&quote, printable ? text + at : " ", printable ? next.size : 1);
    caret += at < offset;
    at += next.size;
  }
  fail("%s:%zu:%zu: %s\n  %s\n  %*s^", file->path, line, column, message, finish(&quote), caret,
       "");
}

void check_utf8(const struct file *file) {
  size_t valid = smaller(ng_utf8_valid(file->data, file->size), strnlen(file->data, file->size));
  if (valid < file->size)
    fail_at(file, valid, "this is not UTF-8 text (is it UTF-16?)");
}

const char *read_sample(const struct file *file) {
  check_utf8(file);
  const char *text = ng_tidy_text(copy(file->data, file->size));
  if (!*text)
    fail("%s: there is no text in it", file->path);
  return text;
}

const char *read_optional_text(const char *path) {
  const struct file *file = access(path, R_OK) ? NULL : open_file(path);
  return file ? copy(file->data, file->size) : NULL;
}

bool path_exists(const char *path) {
  struct stat status;
  watch(path);
  return lstat(path, &status) == 0;
}

bool is_folder(const char *path) {
  struct stat status;
  watch(path);
  return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

struct names list_folder(const char *folder) {
  struct names names = {0};
  struct dirent **found = NULL;
  int count = scandir(folder, &found, NULL, alphasort);
  for (int i = 0; i < count; i++) {
    if (!equal(found[i]->d_name, ".") && !equal(found[i]->d_name, ".."))
      add_name(&names, format("%s", found[i]->d_name));
    free(found[i]);
  }
  free((void *)found);
  return names;
}

const char *base_name(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

char *folder_of(const char *path) {
  size_t size = (size_t)(base_name(path) - path);
  return size ? copy(path, larger(size - 1, 1)) : format(".");
}

char *join_path(const char *folder, const char *path) {
  if (path[0] == '/' || equal(folder, "."))
    return format("%s", path);
  return format("%s%s%s", folder, ends_with(folder, "/") ? "" : "/", path);
}

bool is_plain_path(const char *name) {
  const char *padded = format("/%s/", name);
  return is_word(name, "-._/+") && !strstr(padded, "/.") && !strstr(padded, "//");
}

const char *expand_home(const char *path) {
  if (*path != '~')
    return path;
  size_t size = strcspn(path, "/");
  const char *home = size == 1 ? getenv("HOME") : NULL;
  if (!home || !*home) {
    const struct passwd *user = size == 1 ? getpwuid(getuid()) : getpwnam(copy(path + 1, size - 1));
    home = user ? user->pw_dir : NULL;
  }
  return home ? format("%s%s", home, path + size) : path;
}

void make_folders(const char *path) {
  if (access(path, F_OK) && !equal(folder_of(path), path))
    make_folders(folder_of(path));
  if (mkdir(path, 0777) && errno != EEXIST)
    fail_on(path);
  if (!is_folder(path))
    fail("%s: is in the way of a folder", path);
}

FILE *create_file(const char *path) {
  make_folders(folder_of(path));
  FILE *stream = fopen(path, "wb");
  if (!stream)
    fail_on(path);
  return stream;
}

void write_bytes(FILE *stream, const char *path, const void *bytes, size_t size) {
  if (size && fwrite(bytes, 1, size, stream) != size)
    fail_on(path);
}

void close_file(FILE *stream, const char *path) {
  if (fclose(stream))
    fail_on(path);
}

void write_file(const char *path, const char *text) {
  FILE *stream = create_file(path);
  write_bytes(stream, path, text, strlen(text));
  close_file(stream, path);
}

void move_file(const char *from, const char *to) {
  make_folders(folder_of(to));
  if (rename(from, to))
    fail_on(to);
  watch(to);
}

void replace_file(const char *path, const char *text) {
  const char *old = read_optional_text(path);
  if (old && equal(old, text))
    return;
  const char *temporary = format("%s.new", path);
  write_file(temporary, text);
  move_file(temporary, path);
}

static bool is_file_at(int descriptor, const char *path) {
  struct stat opened, named;
  return !fstat(descriptor, &opened) && !lstat(path, &named) && opened.st_ino == named.st_ino;
}

int lock_folder(const char *folder) {
  make_folders(folder);
  const char *path = join_path(folder, "lock");
  int descriptor = open(path, O_RDWR | O_CREAT | O_NOFOLLOW, 0666);
  if (descriptor < 0)
    fail_on(path);
  if (flock(descriptor, LOCK_EX | LOCK_NB)) {
    notify("waiting for another needlegen that is using %s", folder);
    if (flock(descriptor, LOCK_EX))
      fail_on(path);
  }
  if (is_file_at(descriptor, path))
    return descriptor;
  close(descriptor); /* `needlegen cache remove` held the lock, and has removed its file */
  return lock_folder(folder);
}

void mark_in_use(const char *folder) {
  int descriptor = open(folder, O_RDONLY | O_CLOEXEC);
  if (descriptor >= 0 && flock(descriptor, LOCK_SH))
    close(descriptor); /* the file system has no such locks */
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
  (void)status;
  (void)type;
  (void)walk;
  remove(path);
  return 0;
}

void remove_tree(const char *path) {
  nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}
