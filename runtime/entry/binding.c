/* Translates between the packages' named fields and parts, which binding.h lists, and the C
 * interface. All fields are read first, so their order does not matter. The action then runs on the
 * query that they describe. Python calls this through ctypes, Java through jni.c, and JavaScript
 * through web.c. */
#include "binding.h"

#include "../api/query.h"
#include "../json/json.h"
#include "../session/session.h"
#include "../support/files.h"
#include "../support/hash.h"

struct message {
  int kind; /* an ng_query_kind */
  const char *text;
};

/* One call of ng_binding_ask. Its strings point into the request's fields. */
struct job {
  ng_session *session;
  const struct ng_binding_request *request;
  const char *action, *path;
  ng_query query;            /* the options, and the last of the messages */
  struct ng_buffer messages; /* an array of struct message */
  struct ng_buffer stops;    /* an array of strings */
  struct ng_buffer choices;  /* an array of strings */
  struct ng_buffer biases;   /* an array of ng_bias */
  bool has_random_seed;
  size_t parallel;
  struct ng_buffer part; /* the part that is being written */

  /* "ask_many" counts the messages that have ended, and remembers the failure of lowest index. */
  size_t ended, failures, first_failure;
  int first_status;
  char first_error[sizeof((ng_session *)0)->error];
};

int ng_binding_is_set(void *flag) {
  return __atomic_load_n((int *)flag, __ATOMIC_RELAXED);
}

static int is_cancelled(void *job) {
  const struct ng_binding_request *request = ((struct job *)job)->request;
  return request->is_cancelled(request->user);
}

/* Returns the buffer to which the part's text is to be appended. Once an allocation has failed, the
 * buffer stays failed and no further part is emitted; ng_binding_ask reports that at its end. */
static struct ng_buffer *start_part(struct job *job, const char *name) {
  job->part.size = 0;
  ng_json_print(&job->part, "%s ", name);
  return &job->part;
}

static void end_part(const struct job *job) {
  if (!job->part.failed)
    job->request->emit(job->part.data, job->part.size, job->request->user);
}

static void emit_bytes(struct job *job, const char *name, const void *bytes, size_t size) {
  ng_buffer_append(start_part(job, name), bytes, size);
  end_part(job);
}

static void emit_text(struct job *job, const char *name, const char *text) {
  emit_bytes(job, name, text, strlen(text));
}

static void emit_number(struct job *job, const char *name, double value, int decimals) {
  ng_json_number(start_part(job, name), value, decimals);
  end_part(job);
}

static void emit_logprob(struct job *job, const char *name, ng_logprob token) {
  static const char digits[] = "0123456789abcdef";
  size_t size = 0;
  const uint8_t *bytes = (const uint8_t *)ng_token_bytes(token.id, &size);
  struct ng_buffer *out = start_part(job, name);
  ng_json_print(out, "%u ", (size_t)token.id);
  ng_json_float(out, token.logprob);
  ng_buffer_add(out, " ");
  for (size_t i = 0; i < size; i++)
    ng_buffer_append(out, (char[]){digits[bytes[i] >> 4], digits[bytes[i] & 15]}, 2);
  end_part(job);
}

static void emit_calls(struct job *job, const char *name, const ng_call *calls, size_t count) {
  for (size_t i = 0; i < count; i++) {
    emit_text(job, name, calls[i].name);
    emit_text(job, "arguments", calls[i].arguments);
  }
}

static void emit_result(struct job *job, const ng_result *result) {
  emit_bytes(job, "text", result->text, result->size);
  emit_text(job, "reasoning", result->reasoning);
  if (result->report)
    emit_text(job, "report", result->report);
  emit_number(job, "confidence", result->confidence, 4);
  emit_number(job, "argument_confidence", result->argument_confidence, 4);
  emit_number(job, "prompt_tokens", (double)result->prompt_count, 0);
  emit_number(job, "tokens", (double)result->count, 0);
  emit_number(job, "dropped_messages", (double)result->dropped_messages, 0);
  emit_calls(job, "call", result->calls, result->call_count);
  emit_calls(job, "suppressed", result->suppressed_calls, result->suppressed_count);
  for (size_t i = 0; i < result->overruled_count; i++)
    emit_text(job, "overruled", result->overruled[i]);
  for (size_t i = 0; i < result->logprob_count; i++) {
    emit_logprob(job, "token", result->logprobs[i].own);
    for (size_t rank = 0; rank < job->query.top_logprobs; rank++)
      emit_logprob(job, "alternative", result->logprobs[i].top[rank]);
  }
  if (result->truncated)
    emit_text(job, "truncated", "");
  if (result->cut_call)
    emit_text(job, "cut_call", "");
  if (result->ending == NG_ENDED_BY_STOP)
    emit_text(job, "ended_by_stop", "");
}

static int stream_output(const char *text, size_t size, void *job) {
  if (size)
    emit_bytes(job, "piece", text, size);
  return 0;
}

static int stream_text(int event, const char *text, size_t size, void *job) {
  return event == NG_EVENT_TEXT ? stream_output(text, size, job) : 0;
}

/* strtoul is too narrow for a seed on 32-bit targets. */
static uint64_t read_decimal(const char *digits) {
  uint64_t value = 0;
  for (; *digits; digits++)
    value = value * 10 + (uint64_t)(*digits - '0');
  return value;
}

static int read_bias(struct job *job, const char *id, double bias) {
  size_t vocabulary = ng_describe()->vocabulary;
  if (!*id || id[strspn(id, "0123456789")] || strtoul(id, NULL, 10) >= vocabulary)
    return ng_fail(job->session, NG_BAD_ARGUMENT,
                   "logit_bias: '%.40s' is not one of this model's token ids, from 0 to %zu", id,
                   vocabulary - 1);
  ng_buffer_append(&job->biases, &(ng_bias){(int32_t)read_decimal(id), (float)bias},
                   sizeof(ng_bias));
  return NG_OK;
}

/* A negative or huge number becomes a count that is beyond every limit. */
static size_t to_count(double number) {
  return number >= 0 && number < INT32_MAX ? (size_t)number : INT32_MAX;
}

static int read_field(struct job *job, const char *name, const char *text, double number) {
  static const char *const kinds[] = {"text", "messages", "results"};
  ng_query *query = &job->query;
  for (int kind = NG_ASK_TEXT; kind <= NG_ASK_RESULTS; kind++)
    if (strcmp(name, kinds[kind]) == 0) {
      query->kind = kind;
      query->text = text;
      ng_buffer_append(&job->messages, &(struct message){kind, text}, sizeof(struct message));
      return NG_OK;
    }
  if (strcmp(name, "action") == 0) {
    job->action = text;
  } else if (strcmp(name, "path") == 0) {
    job->path = text;
  } else if (strcmp(name, "truncate") == 0) {
    query->truncate = number != 0;
  } else if (strcmp(name, "tools") == 0) {
    query->tools = text;
  } else if (strcmp(name, "schema") == 0) {
    query->schema = text;
  } else if (strcmp(name, "only") == 0) {
    query->options.tools = text;
  } else if (strcmp(name, "tool_choice") == 0) {
    ng_set_tool_choice(query, text);
  } else if (strcmp(name, "seed") == 0 || strcmp(name, "random_seed") == 0) {
    query->options.seed = read_decimal(text);
    job->has_random_seed = *name == 'r';
  } else if (strcmp(name, "stop") == 0) {
    ng_buffer_append(&job->stops, (const void *)&text, sizeof text);
  } else if (strcmp(name, "choice") == 0) {
    ng_buffer_append(&job->choices, (const void *)&text, sizeof text);
  } else if (strcmp(name, "logit_bias") == 0) {
    return read_bias(job, text, number);
  } else if (strcmp(name, "logprobs") == 0) {
    query->logprobs = true;
    query->top_logprobs = to_count(number);
  } else if (strcmp(name, "parallel") == 0) {
    if (!(number >= 1))
      return ng_fail(job->session, NG_BAD_ARGUMENT, "parallel must be 1 or more");
    job->parallel = to_count(number);
  } else if (strcmp(name, "stream") == 0 && strcmp(text, "text") == 0) {
    query->listener = stream_text;
  } else if (strcmp(name, "stream") == 0) {
    query->options.callback = stream_output;
  } else {
    return ng_set_number(job->session, query, name, number);
  }
  return NG_OK;
}

static int read_fields(struct job *job) {
  const char *name = job->request->fields;
  for (size_t i = 0; i < job->request->count; i++) {
    const char *text = name + strlen(name) + 1;
    int status = read_field(job, name, text, job->request->numbers[i]);
    if (status)
      return status;
    name = text + strlen(text) + 1;
  }
  if (job->messages.failed || job->stops.failed || job->choices.failed || job->biases.failed)
    return ng_out_of_memory(job->session);
  job->query.stop = (const char *const *)job->stops.data;
  job->query.stop_count = job->stops.size / sizeof(const char *);
  job->query.logit_bias = job->biases.data;
  job->query.bias_count = job->biases.size / sizeof(ng_bias);
  return NG_OK;
}

static int ask(struct job *job) {
  int status = ng_ask(job->session, &job->query);
  if (!status)
    emit_result(job, ng_last_result(job->session));
  return status;
}

static void emit_failure(struct job *job, size_t index, int status, const char *error) {
  ng_json_print(start_part(job, "failed"), "%u -%u %s", index, (size_t)-status, error);
  end_part(job);
  if (job->failures++ && index > job->first_failure)
    return;
  job->first_failure = index;
  job->first_status = status;
  snprintf(job->first_error, sizeof job->first_error, "%s", error);
}

static int receive_answer(size_t index, int status, const ng_answer *answer, const ng_session *slot,
                          void *user) {
  struct job *job = user;
  (void)answer;
  job->ended++;
  if (status) {
    emit_failure(job, index, status, ng_error(slot));
  } else {
    emit_result(job, ng_last_result(slot));
    emit_number(job, "answered", (double)index, 0);
  }
  return is_cancelled(job);
}

static int ask_many(struct job *job) {
  const struct message *messages = job->messages.data;
  size_t count = job->messages.size / sizeof *messages;
  ng_query *queries = calloc(count + 1, sizeof *queries);
  if (!queries)
    return ng_out_of_memory(job->session);
  for (size_t i = 0; i < count; i++) {
    queries[i] = job->query;
    queries[i].kind = messages[i].kind;
    queries[i].text = messages[i].text;
    if (job->has_random_seed)
      queries[i].options.seed = ng_mix(job->query.options.seed, i);
  }
  int status = ng_ask_many(job->session, queries, count, job->parallel, receive_answer, job);
  free(queries);
  if (status)
    return status;
  /* Messages are started in order, so the ones that a cancellation left out are the last. */
  for (size_t i = job->ended; i < count; i++)
    emit_failure(job, i, NG_INTERRUPTED, "cancelled before it began");
  if (!job->failures)
    return NG_OK;
  return ng_fail(job->session, job->first_status,
                 "%zu of %zu messages got no answer; the first is at index %zu: %s", job->failures,
                 count, job->first_failure, job->first_error);
}

static int choose(struct job *job) {
  size_t count = job->choices.size / sizeof(const char *);
  float *shares = calloc(count + 1, sizeof *shares);
  if (!shares)
    return ng_out_of_memory(job->session);
  int status =
      ng_choose(job->session, &job->query, (const char *const *)job->choices.data, count, shares);
  for (size_t i = 0; !status && i < count; i++) {
    ng_json_float(start_part(job, "share"), shares[i]);
    end_part(job);
  }
  free(shares);
  return status;
}

static int report_file_error(struct job *job, int status) {
  if (status == NG_FILE_ERROR)
    emit_number(job, "errno", errno, 0);
  return status;
}

static int save(struct job *job) {
  return report_file_error(job, ng_save(job->session, job->path));
}

static int load(struct job *job) {
  return report_file_error(job, ng_load(job->session, job->path));
}

static int list_messages(struct job *job) {
  const char *messages = ng_messages(job->session);
  if (!messages)
    return ng_out_of_memory(job->session);
  emit_text(job, "value", messages);
  return NG_OK;
}

static int tell_position(struct job *job) {
  emit_number(job, "value", (double)ng_position(job->session), 0);
  return NG_OK;
}

static int perform(struct job *job) {
  static const struct {
    const char *name;
    int (*run)(struct job *job);
  } actions[] = {
      {"ask", ask},   {"ask_many", ask_many},      {"choose", choose},         {"save", save},
      {"load", load}, {"messages", list_messages}, {"position", tell_position}};
  for (size_t i = 0; i < sizeof actions / sizeof *actions; i++)
    if (strcmp(job->action, actions[i].name) == 0)
      return actions[i].run(job);
  return ng_fail(job->session, NG_BAD_ARGUMENT, "there is no action named '%.60s'", job->action);
}

int ng_binding_ask(ng_session *session, const struct ng_binding_request *request) {
  struct job job = {session, request, .action = "ask", .query = ng_default_query(session)};
  job.query.interrupt = is_cancelled;
  job.query.user = job.query.options.user = &job;
  int status = read_fields(&job);
  if (!status)
    status = perform(&job);
  NG_FREE(job.messages.data, job.stops.data, job.choices.data, job.biases.data, job.part.data);
  return job.part.failed ? ng_out_of_memory(session) : status;
}
