/* Files of a Hugging Face repository, by way of a local cache. */
#ifndef HUB_H
#define HUB_H

#include "../support/file.h"

struct repository {
  const char *name;     /* OWNER/NAME */
  const char *file;     /* named after it, or NULL */
  const char *tag;      /* which chooses a GGUF file, or NULL */
  const char *revision; /* as asked for */
  const char *commit;   /* what that stands for, once known */
  const char *cache;    /* the folder of all its revisions */
  const char *hf_cache; /* and that in Hugging Face's cache */
  const char *error;    /* why the hub is asked no more, or NULL */
  long status;          /* of the reply that was the trouble */
  long max_wait;        /* with which that was waited out */
  bool in_use;          /* whether mark_in_use has been called for `cache` */
};

/* Whether weights that are not cached stay on the hub, and arrive only by `need_bytes`. */
extern bool headers_only;

/* NULL unless `text` is hf:OWNER/NAME[/FILE|:TAG][@REVISION]. */
struct repository *parse_repository(const char *text);

/* The hf: name of one of its files. */
const char *hub_label(const struct repository *repository, const char *name);

/* A verified copy, from the cache or downloaded now. NULL if the repository lacks the file. */
struct file *hub_file(struct repository *repository, const char *name);

/* A cheap test that spares most repositories a listing. Returns false if one of these files is
 * there, or if the hub is out of reach and the cache does not tell. Nothing is downloaded. */
bool hub_may_lack(struct repository *repository, const char *const *names, size_t count);

struct listing {
  const char **names;
  size_t count;
  const char *error; /* why the hub gave no list, so that these are the cached files; or NULL */
};

struct listing hub_listing(struct repository *repository);

#endif
