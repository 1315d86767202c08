/* Many requests at once, each a conversation of its own in a slot of a batch. */
#include "../session/batch.h"
#include "../support/lock.h"
#include "conversation.h"

struct crowd {
  const struct ng_conversation *model; /* whose settings the requests have */
  const ng_query *queries;
  size_t count, next;
  ng_receiver receive;
  void *user;
  struct ng_batch *batch;
  struct ng_lock lock;
};

static int answer_query(const struct ng_conversation *model, ng_session *slot, ng_query query) {
  const char *tools = model->offer.declared.source;
  query.tools = query.tools ? query.tools : tools ? tools : "";
  query.schema = query.schema ? query.schema : model->offer.schema.source;
  int status = ng_set_system(slot, model->has_own_system ? model->own_system.data : NULL);
  return status ? status : ng_ask(slot, &query);
}

static void serve_slot(struct crowd *crowd, ng_session *session) {
  ng_lock(&crowd->lock);
  while (crowd->next < crowd->count) {
    size_t index = crowd->next++;
    ng_answer answer;
    ng_unlock(&crowd->lock);
    int status = answer_query(crowd->model, session, crowd->queries[index]);
    ng_describe_answer(session->conversation, &answer);
    ng_rest(session);
    ng_lock(&crowd->lock);
    if (crowd->receive(index, status, &answer, session, crowd->user))
      crowd->next = crowd->count;
  }
  ng_unlock(&crowd->lock);
}

static void serve_slots(const void *context, size_t first, size_t end, size_t thread) {
  struct crowd *crowd = (struct crowd *)context;
  (void)thread;
  for (size_t slot = first; slot < end; slot++)
    serve_slot(crowd, ng_slot(crowd->batch, slot));
}

int ng_ask_many(ng_session *session, const ng_query *queries, size_t count, size_t parallel,
                ng_receiver receive, void *user) {
  struct crowd crowd = {session->conversation, queries, count, .receive = receive, .user = user};
  if (!count)
    return NG_OK;
  if (!queries || !receive)
    return ng_fail(session, NG_BAD_ARGUMENT, "the requests or the receiver is NULL");
  parallel = parallel ? parallel : NG_DEFAULT_SLOTS;
  if (!(crowd.batch = ng_open_batch(session, parallel < count ? parallel : count)))
    return NG_OUT_OF_MEMORY;
  struct ng_pool *threads = ng_pool_open(ng_slot_count(crowd.batch));
  ng_start_lock(&crowd.lock);
  ng_pool_run(threads, serve_slots, &crowd, ng_slot_count(crowd.batch), 1);
  ng_end_lock(&crowd.lock);
  ng_pool_close(threads);
  ng_close_batch(crowd.batch);
  return NG_OK;
}

int ng_chat_many(ng_session *session, const ng_request *requests, size_t count, size_t parallel,
                 ng_receiver receive, void *user) {
  ng_query *queries = requests ? calloc(count + 1, sizeof *queries) : NULL;
  if (requests && !queries)
    return ng_out_of_memory(session);
  for (size_t i = 0; queries && i < count; i++) {
    const ng_request *request = &requests[i];
    ng_query *query = &queries[i];
    *query = session->conversation->settings;
    query->listener = NULL;
    query->kind = request->messages ? NG_ASK_MESSAGES : NG_ASK_TEXT;
    query->text = request->messages ? request->messages : request->text;
    query->tools = request->tools;
    query->schema = request->schema;
    query->options = request->options ? *request->options : (ng_options){0};
  }
  int status = ng_ask_many(session, queries, count, parallel, receive, user);
  free(queries);
  return status;
}
