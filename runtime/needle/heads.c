/* The functions of api/needle.h that take token ids. A head reads its ids in a second copy of
 * the model's state, so that the conversation's KV cache is not disturbed. */
#include "../api/needle.h"
#include "../conversation/conversation.h"

static int check_sink(ng_session *session, size_t sink) {
  if (sink <= ng_model.description.max_prefix)
    return NG_OK;
  return ng_fail(session, NG_CONTEXT_OVERFLOW,
                 "context overflow: a prefix of %zu tokens is past the limit of %zu (max_prefix)",
                 sink, ng_model.description.max_prefix);
}

int ng_start(ng_session *session, size_t sink) {
  int status = check_sink(session, sink);
  if (status)
    return status;
  ng_reset(session);
  ng_restart(&session->conversation->sequence, sink, NG_HEAD_NONE);
  return NG_OK;
}

static int read_head(ng_session *session, enum ng_head head, size_t sink, const int32_t *ids,
                     size_t count, float *out) {
  const ng_description *model = &ng_model.description;
  struct ng_cursor cursor = {.sink = (uint32_t)sink, .head = head};
  if (head == NG_HEAD_EMBEDDING ? !model->embedding_size : !model->has_confidence)
    return ng_fail(session, NG_UNSUPPORTED, "this model has no such head");
  if (!count || !out)
    return ng_fail(session, NG_BAD_ARGUMENT, "a head needs a token, and a place for its output");
  int status = check_sink(session, sink);
  if (status || (status = ng_check_room(session, &cursor, count)) ||
      (status = ng_check_ids(session, ids, count)))
    return status;
  if (!session->side_memory)
    session->side_memory = ng_allocate_state(ng_model.state_bytes, &session->side_state);
  if (!session->side_memory)
    return ng_out_of_memory(session);
  struct ng_machine side = session->machine;
  side.state = session->side_state;
  *side.state = cursor;
  if ((status = ng_feed_batches(session, &side, ids, count, false)))
    return status;
  side.kernels->read_head(side.state, out);
  return NG_OK;
}

int ng_embed_ids(ng_session *session, const int32_t *ids, size_t count, size_t sink,
                 float *embedding) {
  return read_head(session, NG_HEAD_EMBEDDING, sink, ids, count, embedding);
}

int ng_judge_ids(ng_session *session, const int32_t *ids, size_t count, size_t sink, float *logit) {
  return read_head(session, NG_HEAD_CONFIDENCE, sink, ids, count, logit);
}
