/* The settings that come from the environment: the hub's address, the user's token, and where the
 * caches are. The HF_ variables mean what they mean to the huggingface_hub library. */
#ifndef HUB_SETTINGS_H
#define HUB_SETTINGS_H

#include "../support/file.h"

struct endpoint {
  const char *url;   /* without the login, so it may be shown */
  const char *login; /* USER:PASSWORD, or NULL */
};

struct access_token {
  const char *text;   /* NULL if there is none */
  const char *origin; /* the variable or file that it came from, for messages */
  bool saved;         /* whether it came from a file that `hf auth login` wrote */
};

/* Whether HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE forbids all requests. */
bool is_offline(void);

/* Returns HF_ENDPOINT split into its URL and any login, or else the public hub. */
struct endpoint hub_endpoint(void);

/* Returns the token to send to the hub. Fails if the token is malformed, without showing it. */
struct access_token hub_token(void);

/* Returns the folder of needlegen's own cache, which may not exist yet. */
const char *cache_root(void);

/* Returns the folder .KIND/HASH in needlegen's cache, where HASH is derived from `identity`, a text
 * of any length. `kind` is "builds" or "calibrations". */
const char *cache_entry(const char *kind, const char *identity);

/* Returns the folder of Hugging Face's own cache, which may not exist. */
const char *hf_cache_root(void);

#endif
