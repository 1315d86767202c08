/* The server's queue of jobs, and the worker threads that run them. There is one worker for each
 * slot of the batch, and jobs start in the order in which they came. A worker never writes to a
 * socket, but only appends to the job's output, so a slow client cannot hold up the model.
 *
 * One mutex guards everything here. Workers wait for `work`, and connections for `news`. */
#define _POSIX_C_SOURCE 200809L
#include "serve.h"

#include <pthread.h>
#include <time.h>

/* A waiting connection wakes after each MOMENT_NANOSECONDS, to see whether its client has left.
 * A cached prompt whose key (see struct ng_job) has only CHEAP_BYTES is not worth protecting. */
enum { MAX_WAITING = 64, MOMENT_NANOSECONDS = 50000000, CHEAP_BYTES = 256 };
/* How long a stopping server waits for its connections to send their last bytes. */
enum { FAREWELL_MOMENTS = 20 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work = PTHREAD_COND_INITIALIZER, news = PTHREAD_COND_INITIALIZER;
static pthread_t workers[NG_MAX_SLOTS];
static size_t worker_count, jobs_started;
static size_t open_jobs; /* submitted, and not yet withdrawn */
/* The slots of the batch. The lasting conversation of /complete is tracked in the same way. */
static struct slot {
  ng_session *session;
  struct ng_buffer prompt_key; /* of its last job */
  size_t used;                 /* the value of jobs_started when that job began */
  bool busy;
} slots[NG_MAX_SLOTS], conversation;
static struct ng_job *first;
static bool stopping;

int ng_is_unwanted(void *job) {
  return !ng_send(job, 0, false, NULL);
}

static size_t common_bytes(const struct ng_buffer *a, const struct ng_buffer *b) {
  size_t size = 0;
  while (size < a->size && size < b->size && ((char *)a->data)[size] == ((char *)b->data)[size])
    size++;
  return size;
}

/* Returns the free slot whose KV cache has the longest prefix of the prompt. But if using it
 * would overwrite most of a long conversation, which its client may yet continue, returns the
 * slot that has been idle longest. */
static struct slot *choose_slot(const struct ng_buffer *prompt_key) {
  struct slot *nearest = NULL, *idlest = NULL;
  size_t longest = 0;
  for (struct slot *slot = slots; slot < slots + worker_count; slot++) {
    size_t common = common_bytes(&slot->prompt_key, prompt_key);
    if (slot->busy)
      continue;
    if (!nearest || common > longest) {
      nearest = slot;
      longest = common;
    }
    idlest = idlest && idlest->used <= slot->used ? idlest : slot;
  }
  size_t lost = nearest ? nearest->prompt_key.size - longest : 0;
  return lost > longest && lost > CHEAP_BYTES ? idlest : nearest;
}

/* Removes the first job that can start from the queue, and gives it a slot. A job for the
 * lasting conversation cannot start while another is running there. */
static struct ng_job *take_job(struct slot **slot) {
  struct ng_job **at = &first;
  while (*at && !(*at)->stateless && conversation.busy)
    at = &(*at)->next;
  struct ng_job *job = *at;
  if (!job)
    return NULL;
  *at = job->next;
  *slot = job->stateless ? choose_slot(&job->prompt_key) : &conversation;
  (*slot)->busy = true;
  (*slot)->used = ++jobs_started;
  if (job->prompt_key.size)
    ng_buffer_swap(&(*slot)->prompt_key, &job->prompt_key);
  job->state = NG_JOB_RUNNING;
  return job;
}

static void *run_jobs(void *server) {
  pthread_mutex_lock(&lock);
  while (first || !stopping) {
    struct slot *slot = NULL;
    struct ng_job *job = take_job(&slot);
    if (!job) {
      pthread_cond_wait(&work, &lock);
      continue;
    }
    bool wanted = !stopping;
    pthread_mutex_unlock(&lock);
    ng_set_interrupt(slot->session, ng_is_unwanted, job);
    if (wanted)
      job->run(job, slot->session, server);
    ng_rest(slot->session);
    pthread_mutex_lock(&lock);
    if (job->streams) {
      job->broken |= job->output.failed;
    } else if (!job->status || job->output.failed) {
      ng_buffer_clear(&job->output);
      job->sent = 0;
      ng_write_error(&job->output, job->status = 503, NULL,
                     stopping ? NG_STOPPING : "out of memory");
    }
    slot->busy = false;
    job->state = NG_JOB_DONE;
    pthread_cond_broadcast(&news);
    if (stopping)
      pthread_cond_broadcast(&work);
  }
  pthread_mutex_unlock(&lock);
  return NULL;
}

bool ng_start_queue(const struct ng_server *server) {
  conversation.session = server->conversation;
  worker_count = ng_slot_count(server->batch);
  for (size_t i = 0; i < worker_count; i++)
    slots[i].session = ng_slot(server->batch, i);
  for (size_t i = 0; i < worker_count; i++)
    if (pthread_create(&workers[i], NULL, run_jobs, (void *)server))
      return false;
  return true;
}

static struct timespec a_moment_from_now(void) {
  struct timespec until;
  clock_gettime(CLOCK_REALTIME, &until);
  until.tv_sec += (until.tv_nsec + MOMENT_NANOSECONDS) / 1000000000;
  until.tv_nsec = (until.tv_nsec + MOMENT_NANOSECONDS) % 1000000000;
  return until;
}

void ng_stop_queue(void) {
  pthread_mutex_lock(&lock);
  stopping = true;
  pthread_cond_broadcast(&work);
  pthread_mutex_unlock(&lock);
  for (size_t i = 0; i < worker_count; i++)
    pthread_join(workers[i], NULL);
  pthread_mutex_lock(&lock);
  for (size_t moments = 0; open_jobs && moments < FAREWELL_MOMENTS;) {
    struct timespec until = a_moment_from_now();
    moments += pthread_cond_timedwait(&news, &lock, &until) != 0;
  }
  pthread_mutex_unlock(&lock);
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
    open_jobs++;
    pthread_cond_signal(&work);
  }
  pthread_mutex_unlock(&lock);
  return room;
}

unsigned ng_await(struct ng_job *job, char *out, size_t *size) {
  struct timespec until = a_moment_from_now();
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
  open_jobs -= job->state != NG_JOB_NEW;
  if (stopping)
    pthread_cond_broadcast(&news);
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

void ng_break_stream(struct ng_job *job, const struct ng_buffer *event) {
  pthread_mutex_lock(&lock);
  if (!event->failed)
    ng_buffer_append(&job->output, event->data, event->size);
  job->broken = true;
  pthread_mutex_unlock(&lock);
}

void ng_write_error(struct ng_buffer *out, unsigned status, const char *code, const char *message) {
  ng_json_print(out, "{\"error\":{\"message\":%q,\"type\":%q", message,
                status < 500 ? "invalid_request_error" : "server_error");
  ng_json_print(out, code ? ",\"code\":%q}}" : "}}", code);
}

void ng_write_failure(struct ng_buffer *out, const ng_session *session, int status) {
  ng_write_error(out, ng_http_status(status),
                 status == NG_CONTEXT_OVERFLOW ? "context_length_exceeded" : NULL,
                 ng_error(session));
}

void ng_send_failure(struct ng_job *job, const ng_session *session, int status) {
  struct ng_buffer text = {0};
  ng_write_failure(&text, session, status);
  ng_send(job, ng_http_status(status), false, &text);
  free(text.data);
}

unsigned ng_http_status(int status) {
  if (status == NG_OUT_OF_MEMORY || status == NG_INTERRUPTED)
    return 503;
  return status ? 400 : 200;
}
