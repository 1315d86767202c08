/* The server's HTTP, by libmicrohttpd. Each connection has a thread, which checks access, reads
 * the body, submits a job to queue.c, and then passes the job's output on to the client. */
#define _POSIX_C_SOURCE 200809L
#include "serve.h"

#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include <microhttpd.h>

enum {
  MAX_BODY = 1 << 20,
  MAX_CONNECTIONS = 256,
  IDLE_SECONDS = 10,
  BODY_SECONDS = 30,
  PROBE_SECONDS = 1
};

#define MODELS "/v1/models"

struct ng_flag ng_serve_flags[] = {
    {"--serve", .help = "answer HTTP requests, as Cactus's runner and as OpenAI's API",
     .excludes = NO_TURN "--prompt --prompt-file --raw --show-ids --logprobs --choose --many "},
    {"--host", "H", "the address to listen on (default " NG_LOOPBACK "); any other needs a key",
     .needs = "--serve"},
    {"--port", "N", "the port; 0 takes a free one (default 8080)", .needs = "--serve"},
    {"--api-key-file", "FILE", "the key that requests must bear (default: $NEEDLEGEN_API_KEY)",
     .needs = "--serve"},
    {"--allow-origin", "ORIGIN", "let pages of these web origins, between commas, call the server",
     .needs = "--serve"},
    {0}};

static const struct route {
  const char *method, *path;
  ng_handler *run;
  bool stateless;
  const char *prompt[3]; /* the fields that make up a job's prompt_key, in order */
} routes[] = {
    {"GET", .path = "/health"},
    {"GET", .path = MODELS},
    {"POST", "/reset", .run = ng_serve_reset},
    {"POST", "/complete", .run = ng_serve_complete},
    {"POST", "/v1/chat/completions", ng_serve_chat, true, {"tools", "messages"}},
    {"POST", "/v1/completions", ng_serve_completions, true, {"prompt"}},
    {"POST", "/v1/responses", ng_serve_responses, true, {"tools", "instructions", "input"}},
    {"POST", "/v1/embeddings", ng_serve_embeddings, .stateless = true},
    {"POST", "/v1/choose", ng_serve_choose, true, {"messages", "input"}},
    {0}};

struct request {
  struct MHD_Connection *connection;
  const struct route *route;
  double start;
  size_t received;
  struct ng_buffer body;
  struct ng_job job;
};

/* A pipe, through which the signal handler wakes the main thread. */
static int signals[2];

static const char *header(struct MHD_Connection *connection, const char *name) {
  return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status,
                               struct MHD_Response *response, bool streams) {
  const char *origin = header(connection, "Origin");
  if (!response)
    return MHD_NO;
  if (origin && ng_allows_origin(origin)) {
    MHD_add_response_header(response, "Access-Control-Allow-Origin", origin);
    MHD_add_response_header(response, "Access-Control-Expose-Headers",
                            "Dropped-Messages, Overruled, Retry-After");
    MHD_add_response_header(response, "Vary", "Origin");
  }
  MHD_add_response_header(response, "Content-Type",
                          streams ? "text/event-stream" : "application/json");
  MHD_add_response_header(response, status == 503 ? "Retry-After" : "Cache-Control",
                          status == 503 ? "1" : "no-store");
  enum MHD_Result result = MHD_queue_response(connection, status, response);
  MHD_destroy_response(response);
  return result;
}

static struct MHD_Response *response_of(const char *text) {
  return text ? MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY)
              : NULL;
}

static enum MHD_Result respond_with(struct MHD_Connection *connection, unsigned status,
                                    const char *text) {
  return respond(connection, status, response_of(text), false);
}

static enum MHD_Result refuse_as(struct MHD_Connection *connection, unsigned status,
                                 const char *code, const char *message) {
  struct ng_buffer text = {0};
  ng_write_error(&text, status, code, message);
  enum MHD_Result result = respond_with(connection, status, text.data);
  free(text.data);
  return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status,
                              const char *message) {
  return refuse_as(connection, status, NULL, message);
}

/* A browser asks this before a page's request, and sends no key with it. */
static enum MHD_Result answer_preflight(struct MHD_Connection *connection) {
  const char *headers = header(connection, "Access-Control-Request-Headers");
  struct MHD_Response *response = response_of("");
  if (!response)
    return MHD_NO;
  MHD_add_response_header(response, "Access-Control-Allow-Methods", "GET, POST");
  MHD_add_response_header(response, "Access-Control-Max-Age", "600");
  if (headers)
    MHD_add_response_header(response, "Access-Control-Allow-Headers", headers);
  if (header(connection, "Access-Control-Request-Private-Network"))
    MHD_add_response_header(response, "Access-Control-Allow-Private-Network", "true");
  return respond(connection, 204, response, false);
}

/* If the path is `folder`/NAME, returns NAME, and otherwise NULL. */
static const char *name_in(const char *folder, const char *path) {
  size_t size = strlen(folder);
  return strncmp(path, folder, size) == 0 && path[size] == '/' ? path + size + 1 : NULL;
}

static const struct route *find_route(const char *path) {
  const struct route *route = routes;
  while (route->path && strcmp(route->path, name_in(MODELS, path) ? MODELS : path) != 0)
    route++;
  return route;
}

/* Replies with the list of models, or with the one model if the path has its `name`. */
static enum MHD_Result describe_models(struct MHD_Connection *connection, const char *name) {
  struct ng_buffer text = {0};
  if (name && *name && strcmp(name, ng_describe()->name) != 0)
    return refuse_as(connection, 404, "model_not_found", "no such model: " MODELS " names the one");
  ng_buffer_add(&text, name && *name ? "" : "{\"object\":\"list\",\"data\":[");
  ng_json_print(&text, "{\"id\":%q,\"object\":\"model\",\"created\":0,\"owned_by\":\"needlegen\"}",
                ng_describe()->name);
  ng_buffer_add(&text, name && *name ? "" : "]}");
  enum MHD_Result result = respond_with(connection, 200, ng_buffer_text(&text, NULL));
  free(text.data);
  return result;
}

/* Replies to a path that does not exist, or to a method that its route does not take. */
static enum MHD_Result refuse_route(struct MHD_Connection *connection, const struct route *route,
                                    const char *path) {
  struct ng_buffer text = {0};
  if (route->path)
    ng_json_print(&text, "the wrong method: %s takes %s", route->path, route->method);
  else if (name_in("/v1/responses", path))
    ng_buffer_add(&text, "no such path: this server stores no responses. It has ");
  else
    ng_buffer_add(&text, "no such path: this server speaks OpenAI's API and Cactus's. It has ");
  for (const struct route *each = routes; !route->path && each->path; each++)
    ng_json_print(&text, "%s%s %s", each == routes ? "" : ", ", each->method, each->path);
  enum MHD_Result result = refuse(connection, route->path ? 405 : 404, ng_buffer_text(&text, ""));
  free(text.data);
  return result;
}

static enum MHD_Result begin(struct MHD_Connection *connection, const char *path,
                             const char *method, void **state) {
  const struct route *route = find_route(path);
  const char *length = header(connection, "Content-Length"), *origin = header(connection, "Origin");
  if (origin && !ng_allows_origin(origin))
    return refuse(connection, 403,
                  "a web page's request is refused unless --allow-origin names it");
  if (!ng_allows_host(header(connection, "Host")))
    return refuse(connection, 403, "without an API key, requests for another host are refused");
  if (origin && strcmp(method, "OPTIONS") == 0)
    return answer_preflight(connection);
  if (route != routes && !ng_is_authorised(header(connection, "Authorization")))
    return refuse(connection, 401, "send the API key as 'Authorization: Bearer KEY'");
  /* A body that is a little too long, or is for the wrong path, is read first. Otherwise its sender
   * might never see the refusal. */
  if (length && strtoull(length, NULL, 10) > 16ULL * MAX_BODY)
    return refuse(connection, 413, "the body is longer than the limit of 1 MiB");
  struct request *request = *state = calloc(1, sizeof *request);
  if (request)
    *request = (struct request){
        connection,
        route,
        ng_seconds(),
        .job.run = route->run,
        .job.stateless = route->stateless,
        .received = length && strtoull(length, NULL, 10) > MAX_BODY ? MAX_BODY + 1 : 0};
  return request ? MHD_YES : MHD_NO;
}

static int socket_of(struct MHD_Connection *connection) {
  return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

static bool has_left(struct MHD_Connection *connection) {
  struct pollfd socket = {socket_of(connection), POLLIN, 0};
  return poll(&socket, 1, 0) > 0 && socket.revents & (POLLERR | POLLHUP);
}

/* A client that has left looks like one that has only closed its sending half, until something is
 * sent to it: then the first resets the connection. An interim response is harmless to the second.
 * Returns whether one was sent. */
static bool probe(struct MHD_Connection *connection) {
  static const char interim[] = "HTTP/1.1 100 Continue\r\n\r\n";
  struct pollfd socket = {socket_of(connection), POLLIN | POLLOUT, 0};
  return poll(&socket, 1, 0) > 0 && socket.revents == socket.events &&
         recv(socket.fd, &(char){0}, 1, MSG_PEEK) == 0 &&
         send(socket.fd, interim, sizeof interim - 1, 0) > 0;
}

/* The time spent waiting for the model must not count as the client's idling. libmicrohttpd starts
 * its count anew when a connection without a timeout is given one. */
static void restart_timeout(struct MHD_Connection *connection) {
  MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, 0);
  MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, IDLE_SECONDS);
}

/* A stream that has failed lacks HTTP's last chunk, so that even a client that overlooks the error
 * event does not take it for a whole answer. */
static ssize_t read_stream(void *state, uint64_t position, char *out, size_t room) {
  struct request *request = state;
  (void)position;
  for (size_t size = room; !has_left(request->connection); size = room)
    if (ng_await(&request->job, out, &size) && size) {
      restart_timeout(request->connection);
      if (size != SIZE_MAX)
        return (ssize_t)size;
      if (!request->job.broken)
        return MHD_CONTENT_READER_END_OF_STREAM;
      break;
    }
  return MHD_CONTENT_READER_END_WITH_ERROR;
}

static enum MHD_Result run_job(struct request *request) {
  struct MHD_Connection *connection = request->connection;
  struct ng_job *job = &request->job;
  char text[200];
  job->request = ng_json_parse(request->body.size ? request->body.data : "{}",
                               request->body.size ? request->body.size : 2);
  if (!job->request.root) {
    snprintf(text, sizeof text, "the body is not valid JSON, at byte %zu: %s",
             job->request.error_offset + 1, job->request.error);
    return refuse(connection, 400, text);
  }
  for (size_t i = 0; i < sizeof routes->prompt / sizeof *routes->prompt; i++) {
    const char *field = request->route->prompt[i];
    if (field && ng_given(job->request.root, field))
      ng_json_write(&job->prompt_key, ng_given(job->request.root, field));
  }
  if (request->body.failed || !ng_submit(job))
    return refuse(connection, 503, "too many requests are waiting");
  unsigned status = 0;
  double probed = ng_seconds();
  while (!(status = ng_await(job, NULL, &(size_t){0}))) {
    if (ng_seconds() - probed > PROBE_SECONDS && probe(connection))
      probed = ng_seconds();
    if (has_left(connection))
      return MHD_NO;
  }
  restart_timeout(connection);
  if (job->streams)
    return respond(
        connection, status,
        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, 4096, read_stream, request, NULL),
        true);
  struct MHD_Response *response = response_of(job->output.data);
  if (response && job->overruled.size)
    MHD_add_response_header(response, "Overruled", job->overruled.data);
  if (response && job->dropped_messages.size)
    MHD_add_response_header(response, "Dropped-Messages", job->dropped_messages.data);
  return respond(connection, status, response, false);
}

static enum MHD_Result handle(void *unused, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *data,
                              size_t *size, void **state) {
  struct request *request = *state;
  (void)unused, (void)version;
  if (!request)
    return begin(connection, path, method, state);
  if (*size) {
    if ((request->received += *size) <= MAX_BODY)
      ng_buffer_append(&request->body, data, *size);
    *size = 0;
    return ng_seconds() - request->start < BODY_SECONDS ? MHD_YES : MHD_NO;
  }
  if (!request->route->path || strcmp(request->route->method, method) != 0)
    return refuse_route(connection, request->route, path);
  if (request->received > MAX_BODY)
    return refuse(connection, 413, "the body is longer than the limit of 1 MiB");
#ifdef NG_EMBEDS
  if (request->job.run && request->job.run != ng_serve_embeddings)
    return refuse(connection, 400, NG_ONLY_EMBEDS "; use /v1/embeddings");
#endif
  if (request->job.run)
    return run_job(request);
  if (request->route == routes)
    return respond_with(connection, 200, "{\"status\":\"ok\"}");
  return describe_models(connection, name_in(MODELS, path));
}

static void end_request(void *unused, struct MHD_Connection *connection, void **state,
                        enum MHD_RequestTerminationCode why) {
  struct request *request = *state;
  (void)unused, (void)connection, (void)why;
  if (!request)
    return;
  ng_withdraw(&request->job);
  ng_json_free(&request->job.request);
  NG_FREE(request->job.output.data, request->job.prompt_key.data, request->job.overruled.data,
          request->job.dropped_messages.data, request->body.data, request);
  *state = NULL;
}

static int listen_on(const char *host) {
  char port[8];
  struct addrinfo *address = NULL;
  snprintf(port, sizeof port, "%u", (unsigned)ng_cli_integer("--port", 0, 65535, 8080));
  int error = getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &address);
  if (error)
    ng_cli_exit(1, "--host %s: %s", host, gai_strerror(error));
  int listener = socket(address->ai_family, SOCK_STREAM, 0);
  if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
      bind(listener, address->ai_addr, address->ai_addrlen) || listen(listener, SOMAXCONN))
    ng_cli_exit(1, "cannot listen on %s, port %s: %s", host, port, strerror(errno));
  getsockname(listener, address->ai_addr, &address->ai_addrlen);
  getnameinfo(address->ai_addr, address->ai_addrlen, NULL, 0, port, sizeof port, NI_NUMERICSERV);
  fprintf(stderr,
          strchr(host, ':') ? "%s: listening on http://[%s]:%s\n"
                            : "%s: listening on http://%s:%s\n",
          ng_describe()->name, host, port);
  freeaddrinfo(address);
  return listener;
}

static void on_signal(int number) {
  (void)!write(signals[1], &number, 1);
}

void ng_serve(ng_session *session, const ng_query *query) {
  const char *host = ng_cli_value("--host") ? ng_cli_value("--host") : NG_LOOPBACK;
  ng_settle_access(host);
  size_t slots = ng_cli_integer("--parallel", 1, NG_MAX_SLOTS, NG_DEFAULT_SLOTS);
  struct ng_server server = {session, ng_open_batch(session, slots), *query,
                             ng_cli_text_of("--tools"), ng_cli_text_of("--schema")};
  /* Without --max, only the context limits an answer. A limit of 0 would mean 512 tokens for
   * Needle. */
  if (!ng_cli_value("--max"))
    server.query.options.max_tokens = ng_describe()->context;
  for (size_t i = 0; server.batch && i < ng_slot_count(server.batch); i++)
    ng_cli_set(ng_slot(server.batch, i), "--system", ng_set_system);
  if (!server.batch || pipe(signals) || !ng_start_queue(&server))
    ng_cli_exit(1, "cannot start the server: %s",
                server.batch ? strerror(errno) : ng_error(session));
  sigaction(SIGTERM, &(struct sigaction){.sa_handler = on_signal}, NULL);
  sigaction(SIGINT, &(struct sigaction){.sa_handler = on_signal}, NULL);
  sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
  struct MHD_Daemon *daemon = MHD_start_daemon(
      MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
      handle, NULL, MHD_OPTION_LISTEN_SOCKET, listen_on(host), MHD_OPTION_CONNECTION_LIMIT,
      (unsigned)MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
      MHD_OPTION_NOTIFY_COMPLETED, end_request, NULL, MHD_OPTION_END);
  if (!daemon)
    ng_cli_exit(1, "cannot start the server");
  while (read(signals[0], &(char){0}, 1) < 1)
    continue;
  ng_stop_queue();
  MHD_stop_daemon(daemon);
  ng_close_batch(server.batch);
}
