/* What the environment says of the hub, read as huggingface_hub reads it. */
#ifndef HUB_SETTINGS_H
#define HUB_SETTINGS_H

#include "../support/file.h"

struct endpoint {
  const char *url;   /* without the login, so it may be shown */
  const char *login; /* USER:PASSWORD, or NULL */
};

struct access_token {
  const char *text;   /* NULL if there is none */
  const char *origin; /* its variable or file, for messages */
  bool saved;         /* by `hf auth login` */
};

bool is_offline(void);
struct endpoint hub_endpoint(void);
struct access_token hub_token(void);

/* needlegen's own cache. */
const char *cache_root(void);

/* A folder of it, among those of one kind, that is named for a text of any length. */
const char *cache_entry(const char *kind, const char *identity);

/* Hugging Face's cache, which may not exist. */
const char *hf_cache_root(void);

/* A small file's text; NULL if there is no such file that we may read. */
const char *read_optional_text(const char *path);

#endif
