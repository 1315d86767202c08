/* Requests to the hub, by curl, tried again while the hub is busy. */
#ifndef HUB_REQUEST_H
#define HUB_REQUEST_H

#include "hub_settings.h"

/* The longest wait before another try, in seconds. The hub counts requests over five minutes. */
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
  const char *path;   /* on the endpoint */
  const char *output; /* receives the body; NULL asks for the headers alone */
  size_t first, size; /* of a range of the file. With no size, `output` is continued to the end */
  long max_wait;
  bool progress; /* whether to draw a bar */
};

struct reply {
  long status;       /* 0 if there was none */
  int curl_status;   /* curl's exit status */
  const char *error; /* what went wrong, for messages; it holds no secret */
  const char *commit, *hash, *xet_hash;
  size_t size; /* of the whole file; 0 if the reply does not say */
};

struct reply send_request(struct request request);

/* Whether the same request may fare better later. */
bool is_transient(long status);

#endif
