/* One thread runs the jobs, in the order that they came. It only appends to a job's output, so a
 * slow client never holds up the model. */
#define _POSIX_C_SOURCE 200809L
#include "serve.h"

#include <pthread.h>
#include <time.h>

enum { MAX_WAITING = 64, MOMENT_NANOSECONDS = 50000000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work = PTHREAD_COND_INITIALIZER, news = PTHREAD_COND_INITIALIZER;
static pthread_t worker;
static struct ng_job *first;
static bool stopping;

static int is_unwanted(void *job) {
  return !ng_send(job, 0, false, NULL);
}

int ng_is_unwanted(const char *text, size_t size, void *job) {
  (void)text, (void)size;
  return is_unwanted(job);
}

static void *run_jobs(void *context) {
  const struct ng_server *server = context;
  pthread_mutex_lock(&lock);
  while (first || !stopping) {
    struct ng_job *job = first;
    if (!job) {
      pthread_cond_wait(&work, &lock);
      continue;
    }
    bool wanted = !stopping;
    first = job->next;
    job->state = NG_JOB_RUNNING;
    pthread_mutex_unlock(&lock);
    ng_set_interrupt(server->conversation, is_unwanted, job);
    ng_set_interrupt(server->stateless, is_unwanted, job);
    if (wanted)
      job->run(job, server);
    pthread_mutex_lock(&lock);
    if (!job->status || job->output.failed) {
      ng_buffer_clear(&job->output);
      job->sent = 0;
      ng_write_error(&job->output, job->status = 503, NULL,
                     stopping ? "the server is stopping" : "out of memory");
    }
    job->state = NG_JOB_DONE;
    pthread_cond_broadcast(&news);
  }
  pthread_mutex_unlock(&lock);
  return NULL;
}

bool ng_start_queue(const struct ng_server *server) {
  return !pthread_create(&worker, NULL, run_jobs, (void *)server);
}

void ng_stop_queue(void) {
  pthread_mutex_lock(&lock);
  stopping = true;
  pthread_cond_signal(&work);
  pthread_mutex_unlock(&lock);
  pthread_join(worker, NULL);
}

bool ng_submit(struct ng_job *job) {
  size_t waiting = 0;
  struct ng_job **end = &first;
  pthread_mutex_lock(&lock);
  for (; *end; end = &(*end)->next)
    waiting++;
  bool room = waiting < MAX_WAITING && !stopping;
  if (room) {
    *end = job;
    job->state = NG_JOB_WAITING;
    pthread_cond_signal(&work);
  }
  pthread_mutex_unlock(&lock);
  return room;
}

unsigned ng_await(struct ng_job *job, char *out, size_t *size) {
  struct timespec until;
  clock_gettime(CLOCK_REALTIME, &until);
  until.tv_sec += (until.tv_nsec + MOMENT_NANOSECONDS) / 1000000000;
  until.tv_nsec = (until.tv_nsec + MOMENT_NANOSECONDS) % 1000000000;
  pthread_mutex_lock(&lock);
  for (int late = 0;
       !late && job->state != NG_JOB_DONE && !(job->streams && job->sent < job->output.size);)
    late = pthread_cond_timedwait(&news, &lock, &until);
  size_t left = job->output.size - job->sent;
  *size = left < *size ? left : *size;
  if (*size)
    memcpy(out, (char *)job->output.data + job->sent, *size);
  job->sent += *size;
  *size = !left && job->state == NG_JOB_DONE ? SIZE_MAX : *size;
  unsigned status = job->streams || job->state == NG_JOB_DONE ? job->status : 0;
  pthread_mutex_unlock(&lock);
  return status;
}

void ng_withdraw(struct ng_job *job) {
  pthread_mutex_lock(&lock);
  job->cancelled = true;
  for (struct ng_job **at = &first; *at; at = &(*at)->next)
    if (*at == job) {
      *at = job->next;
      break;
    }
  while (job->state == NG_JOB_RUNNING)
    pthread_cond_wait(&news, &lock);
  pthread_mutex_unlock(&lock);
}

bool ng_send(struct ng_job *job, unsigned status, bool streams, const struct ng_buffer *text) {
  pthread_mutex_lock(&lock);
  bool wanted = !job->cancelled && !stopping;
  if (wanted && text) {
    if (!job->status) {
      job->status = status;
      job->streams = streams;
    }
    ng_buffer_append(&job->output, text->data, text->size);
    job->output.failed |= text->failed;
    if (streams)
      pthread_cond_broadcast(&news);
  }
  pthread_mutex_unlock(&lock);
  return wanted;
}

void ng_write_error(struct ng_buffer *out, unsigned status, const char *code, const char *message) {
  ng_json_print(out, "{\"error\":{\"message\":%q,\"type\":%q", message,
                status < 500 ? "invalid_request_error" : "server_error");
  ng_json_print(out, code ? ",\"code\":%q}}" : "}}", code);
}

void ng_send_failure(struct ng_job *job, const ng_session *session, int status) {
  struct ng_buffer text = {0};
  ng_write_error(&text, ng_http_status(status),
                 status == NG_CONTEXT_OVERFLOW ? "context_length_exceeded" : NULL,
                 ng_error(session));
  ng_send(job, ng_http_status(status), false, &text);
  free(text.data);
}

unsigned ng_http_status(int status) {
  if (status == NG_OUT_OF_MEMORY)
    return 503;
  return status ? 400 : 200;
}
