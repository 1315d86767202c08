/* Many requests at once, each a conversation of its own in a slot of a batch. */
#include "../session/batch.h"
#include "../support/lock.h"
#include "conversation.h"

struct crowd {
  const struct ng_conversation *model; /* whose settings the requests have */
  const ng_request *requests;
  size_t count, next;
  ng_receiver receive;
  void *user;
  struct ng_batch *batch;
  struct ng_lock lock;
};

static int answer_request(const struct ng_conversation *model, ng_session *session,
                          const ng_request *request, ng_answer *answer) {
  struct ng_conversation *own = session->conversation;
  own->thinks = model->thinks;
  own->decoder.chooser.sampling = model->decoder.chooser.sampling;
  own->decoder.guesser.most = model->decoder.guesser.most;
  int status = ng_set_system(session, model->own_system.data);
  if (!status)
    status = ng_set_tools(session, request->tools ? request->tools : model->offer.declared.source);
  if (!status)
    status = ng_set_schema(session, request->schema ? request->schema : model->offer.schema.source);
  if (status)
    return status;
  if (request->messages)
    return ng_chat_messages(session, request->messages, request->options, answer);
  return ng_chat(session, request->text, request->options, answer);
}

static void serve_slot(struct crowd *crowd, ng_session *session) {
  ng_lock(&crowd->lock);
  while (crowd->next < crowd->count) {
    size_t index = crowd->next++;
    ng_answer answer = {.text = ""};
    ng_unlock(&crowd->lock);
    int status = answer_request(crowd->model, session, &crowd->requests[index], &answer);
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

int ng_chat_many(ng_session *session, const ng_request *requests, size_t count, size_t parallel,
                 ng_receiver receive, void *user) {
  struct crowd crowd = {session->conversation, requests, count, .receive = receive, .user = user};
  if (!count)
    return NG_OK;
  if (!requests || !receive)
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
