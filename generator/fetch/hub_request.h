/* Sends one HTTP request to the Hugging Face hub, with the user's token, and retries it while the
 * hub is busy. hub.c is the only caller. */
#ifndef HUB_REQUEST_H
#define HUB_REQUEST_H

#include "hub_settings.h"

/* Values for a request's `max_wait`. The hub's rate limit counts requests over five minutes, so
 * LONG_WAIT outlasts it. SHORT_WAIT is for a request that the cache can stand in for. */
enum { LONG_WAIT = 600, SHORT_WAIT = 2 };

enum {
  HTTP_OK = 200,
  HTTP_PARTIAL = 206,
  HTTP_FIRST_ERROR = 400,
  HTTP_UNAUTHORIZED = 401,
  HTTP_FORBIDDEN = 403,
  HTTP_NOT_FOUND = 404,
  HTTP_TIMEOUT = 408,
  HTTP_TOO_MANY_REQUESTS = 429,
  HTTP_SERVER_ERROR = 500
};

struct request {
  const char *path;   /* what follows the endpoint's URL */
  const char *output; /* the file that receives the body; NULL asks for the headers alone */
  /* The range of bytes to get. With a size of 0 the whole file is wanted, and the download resumes
   * after whatever `output` already holds. */
  size_t first, size;
  long max_wait; /* the most seconds to wait before a retry */
  bool progress; /* whether to draw a bar */
};

struct reply {
  long status;       /* the HTTP status, or 0 if no reply came */
  int curl_status;   /* curl's exit status */
  const char *error; /* describes the outcome for an error message, and holds no secret */
  /* The commit that the revision stands for, the file's hash, and its hash in the hub's Xet
   * storage. Each is NULL if the reply does not give it. */
  const char *commit, *hash, *xet_hash;
  size_t size; /* of the whole file; 0 if the reply does not say */
};

/* Sends the request, and returns the last reply. A failed request is not an error here, since the
 * caller may be able to use the cache. */
struct reply send_request(struct request request);

/* Whether an HTTP status is a temporary failure, after which the same request may succeed. */
bool is_transient(long status);

#endif
