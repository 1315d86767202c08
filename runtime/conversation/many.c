/* ng_ask_many and ng_chat_many: answers a list of queries by continuous batching.
 *
 * Each slot of a batch (session/batch.h) gets a thread, which takes the next unanswered query
 * from the list and answers it with ng_ask, as a new conversation. A slot keeps its KV cache
 * from one query to the next, so it computes a common system message only once. */
#include "../session/batch.h"
#include "../support/lock.h"
#include "conversation.h"

struct work_list {
  const struct ng_conversation *owner; /* gives the default system message, tools and schema */
  const ng_query *queries;
  size_t count, next; /* `next` is the first query that no slot has taken */
  ng_receiver receive;
  void *user;
  struct ng_batch *batch;
  struct ng_lock lock; /* guards `next`, and lets only one thread at a time into the receiver */
};

/* Setting the system message also ends the slot's previous conversation. */
static int answer_query(const struct ng_conversation *owner, ng_session *slot, ng_query query) {
  const char *tools = owner->offer.declared.source;
  query.tools = query.tools ? query.tools : tools ? tools : "";
  query.schema = query.schema ? query.schema : owner->offer.schema.source;
  int status = ng_set_system(slot, owner->has_own_system ? owner->own_system.data : NULL);
  return status ? status : ng_ask(slot, &query);
}

static void serve_slot(struct work_list *work, ng_session *session) {
  ng_lock(&work->lock);
  while (work->next < work->count) {
    size_t index = work->next++;
    ng_answer answer;
    ng_unlock(&work->lock);
    int status = answer_query(work->owner, session, work->queries[index]);
    ng_describe_answer(session->conversation, &answer);
    ng_rest(session);
    ng_lock(&work->lock);
    if (work->receive(index, status, &answer, session, work->user))
      work->next = work->count;
  }
  ng_unlock(&work->lock);
}

static void serve_slots(const void *context, size_t first, size_t end, size_t thread) {
  struct work_list *work = (struct work_list *)context;
  (void)thread;
  for (size_t slot = first; slot < end; slot++)
    serve_slot(work, ng_slot(work->batch, slot));
}

int ng_ask_many(ng_session *session, const ng_query *queries, size_t count, size_t parallel,
                ng_receiver receive, void *user) {
  struct work_list work = {session->conversation, queries, count, .receive = receive, .user = user};
  if (!count)
    return NG_OK;
  if (!queries || !receive)
    return ng_fail(session, NG_BAD_ARGUMENT, "the requests or the receiver is NULL");
  parallel = parallel ? parallel : NG_DEFAULT_SLOTS;
  if (!(work.batch = ng_open_batch(session, parallel < count ? parallel : count)))
    return NG_OUT_OF_MEMORY;
  struct ng_pool *threads = ng_pool_open(ng_slot_count(work.batch));
  ng_start_lock(&work.lock);
  ng_pool_run(threads, serve_slots, &work, ng_slot_count(work.batch), 1);
  ng_end_lock(&work.lock);
  ng_pool_close(threads);
  ng_close_batch(work.batch);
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
