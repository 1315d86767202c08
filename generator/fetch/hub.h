/* Gets the files of a repository on the Hugging Face hub, through the download cache. source.c is
 * the main caller. */
#ifndef HUB_H
#define HUB_H

#include "../support/file.h"

struct repository {
  const char *name;     /* OWNER/NAME */
  const char *file;     /* the FILE of hf:OWNER/NAME/FILE, or NULL */
  const char *tag;      /* the TAG of hf:OWNER/NAME:TAG, which selects a GGUF file, or NULL */
  const char *revision; /* the branch, tag or commit that was asked for, escaped for a URL */
  const char *commit;   /* the commit that the revision stands for; NULL until that is known */
  const char *cache;    /* the repository's folder in the download cache */
  const char *hf_cache; /* its folder in Hugging Face's own cache */
  /* Once a request has failed, later files come from the cache alone. These three fields hold the
   * failure's description (NULL until then), its HTTP status, and the longest wait that the request
   * allowed. */
  const char *error;
  long status;
  long max_wait;
  bool in_use; /* whether mark_in_use has been called for `cache` */
};

/* If set, weights that are not cached stay on the hub, and only the ranges that need_bytes asks for
 * are downloaded. `needlegen inspect` sets this. */
extern bool headers_only;

/* Parses hf:OWNER/NAME[/FILE|:TAG][@REVISION], without asking the hub. `text` must start with
 * "hf:". Returns NULL if the rest is malformed. */
struct repository *parse_repository(const char *text);

/* Returns the hf: name of one of the repository's files, for messages. */
const char *hub_label(const struct repository *repository, const char *name);

/* Returns a file of the repository, from a cache or newly downloaded, and checked against the hub's
 * hash wherever that is known. Returns NULL if the repository has no such file, and fails if the
 * file cannot be had. */
struct file *hub_file(struct repository *repository, const char *name);

/* Whether the repository may have none of these files. Returns false if one of them is there, and
 * also if the hub is out of reach and the cache does not tell. Nothing is downloaded, so this is a
 * cheap way to see that an ordinary checkpoint needs no listing. */
bool hub_may_lack(struct repository *repository, const char *const *names, size_t count);

struct listing {
  struct names files;
  /* Why the hub gave no list, in which case the names are those of the cached files; or NULL. */
  const char *error;
};

/* Returns the names of all files in the repository's commit. */
struct listing hub_listing(struct repository *repository);

/* gguf_choice.c decides which GGUF file is meant by hf:OWNER/NAME or hf:OWNER/NAME:TAG, since a
 * repository often has one for each quantisation. */

/* Returns the name of the file that has the repository's tag. Without a tag, returns the Q4_K_M
 * file, or else the Q8_0 file, or else the only model. Returns NULL if there is no tag and the
 * repository has a safetensors checkpoint, an adapter, or no GGUF file. When no single file fits,
 * fails with a list of the candidates. */
const char *choose_gguf(struct repository *repository);

#endif
