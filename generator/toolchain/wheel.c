/* Writes a wheel, which is a zip file with a RECORD of its entries' hashes.
 *
 * The same files give the same wheel on any machine. For that, every entry has a fixed date and
 * mode, and is stored without compression: versions of zlib give different bytes, and weights
 * hardly compress anyway. */
#include "toolchain.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <string.h>
#include <sys/stat.h>
#include <zip.h>

/* Noon on 1 January 2000, as MS-DOS wrote it. No time zone skips that hour. */
enum { DOS_TIME = 12 << 11, DOS_DATE = (2000 - 1980) << 9 | 1 << 5 | 1 };

struct packer {
  zip_t *zip;
  const char *path;
  struct ng_buffer record;
};

/* libzip reads `bytes` only when the zip is closed, so they must stay valid until then. */
static void add_entry(const struct packer *packer, const char *name, const void *bytes,
                      size_t size) {
  const zip_uint32_t mode = (zip_uint32_t)(S_IFREG | 0644) << 16;
  zip_t *zip = packer->zip;
  zip_source_t *source = zip_source_buffer(zip, bytes, size, 0);
  zip_int64_t index = source ? zip_file_add(zip, name, source, 0) : -1;
  if (index < 0 || zip_set_file_compression(zip, (zip_uint64_t)index, ZIP_CM_STORE, 0) ||
      zip_file_set_dostime(zip, (zip_uint64_t)index, DOS_TIME, DOS_DATE, 0) ||
      zip_file_set_external_attributes(zip, (zip_uint64_t)index, 0, ZIP_OPSYS_UNIX, mode))
    fail("%s: %s", packer->path, zip_strerror(zip));
}

/* Returns a file's SHA-256 as RECORD wants it, in URL-safe base 64 without padding. */
static const char *record_hash(const struct file *file) {
  unsigned char hash[SHA256_DIGEST_LENGTH], text[2 * SHA256_DIGEST_LENGTH];
  if (!EVP_Digest(file->data, file->size, hash, NULL, EVP_sha256(), NULL))
    fail("%s: cannot hash it", file->path);
  EVP_EncodeBlock(text, hash, sizeof hash);
  return replace_all(replace_all(replace_all((char *)text, "+", "-"), "/", "_"), "=", "");
}

static void add_recorded(struct packer *packer, const char *name, const char *path) {
  const struct file *file = open_file(path);
  add_entry(packer, name, file->data, file->size);
  append(&packer->record, format("%s,sha256=%s,%zu\n", name, record_hash(file), file->size));
}

void write_wheel(const struct project *project, const struct wheel *wheel, const char *library,
                 const char *path) {
  struct packer packer = {.path = join_path(project->folder, path)};
  int code = 0;
  if (!(packer.zip = zip_open(packer.path, ZIP_CREATE | ZIP_TRUNCATE, &code))) {
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    fail("%s: %s", packer.path, zip_error_strerror(&error));
  }
  add_recorded(&packer, join_path(wheel->module, wheel->library),
               join_path(project->folder, library));
  for (size_t i = 0; i < project->files.count; i++) {
    const char *file = project->files.items[i];
    if (starts_with(file, WHEEL_FOLDER))
      add_recorded(&packer, file + strlen(WHEEL_FOLDER), join_path(project->folder, file));
  }
  const char *name = join_path(wheel->information, "RECORD");
  const char *record = format("%s%s,,\n", finish(&packer.record), name);
  add_entry(&packer, name, record, strlen(record));
  if (zip_close(packer.zip))
    fail("%s: %s", packer.path, zip_strerror(packer.zip));
}
