/* Files of a Hugging Face repository, by way of a local cache. */
#ifndef HUB_H
#define HUB_H

#include "../support/file.h"

struct repository {
  const char *name;     /* OWNER/NAME */
  const char *file;     /* named after it, or NULL */
  const char *revision; /* as asked for */
  const char *commit;   /* what that stands for, once known */
  const char *cache;    /* the folder of all its revisions */
  const char *shared;   /* and that in Hugging Face's cache */
  const char *trouble;  /* why the hub is asked no more, or NULL */
  long status;          /* of the reply that was the trouble */
  long patience;        /* with which that was waited out */
};

/* Whether weights that are not cached stay on the hub, and arrive only by `need_bytes`. */
extern bool headers_only;

/* NULL unless `text` is hf:OWNER/NAME[/FILE][@REVISION]. */
struct repository *parse_repository(const char *text);

/* A verified copy, from the cache or downloaded now. NULL if the repository lacks the file. */
struct file *hub_file(struct repository *repository, const char *name);

#endif
