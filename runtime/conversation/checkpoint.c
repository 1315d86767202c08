/* A checkpoint makes several calls on a session into one, which either succeeds or leaves the
 * conversation as it was. It holds a copy of all that a turn or a reset changes, but for the cache:
 * if that was overwritten, the next turn computes it again from the ids.
 *
 * The work within a checkpoint must end with an answer or a failure. Messages that are added before
 * then may be only queued, to be written and counted with the turn that is answered. */
#include "conversation.h"

void ng_track_bytes(struct ng_checkpoint *checkpoint, void *bytes, size_t size) {
  if (!checkpoint->restores) {
    ng_buffer_append(&checkpoint->saved, bytes, size);
    return;
  }
  memcpy(bytes, (char *)checkpoint->saved.data + checkpoint->read, size);
  checkpoint->read += size;
}

void ng_track_buffer(struct ng_checkpoint *checkpoint, struct ng_buffer *buffer) {
  size_t size = buffer->size;
  NG_TRACK(checkpoint, size);
  if (!checkpoint->restores) {
    ng_buffer_append(&checkpoint->saved, buffer->data, size);
    return;
  }
  ng_buffer_clear(buffer);
  ng_buffer_append(buffer, (char *)checkpoint->saved.data + checkpoint->read, size);
  checkpoint->read += size;
}

static void track(struct ng_conversation *conversation, struct ng_checkpoint *checkpoint) {
  bool listed = conversation->system.data != conversation->own_system.data;
  NG_TRACK(checkpoint, listed);
  ng_track_buffer(checkpoint, &conversation->listed_system);
  conversation->system = listed ? conversation->listed_system : conversation->own_system;
  NG_TRACK(checkpoint, conversation->offer.called);
  ng_track_buffer(checkpoint, &conversation->offer.offered);
  ng_track_buffer(checkpoint, &conversation->offer.names);
  ng_track_buffer(checkpoint, &conversation->history.system);
  ng_track_buffer(checkpoint, &conversation->history.messages);
  ng_track_buffer(checkpoint, &conversation->history.call_ids);
  ng_track_buffer(checkpoint, &conversation->sequence.pending);
  ng_protocol.track(conversation, checkpoint);
}

int ng_start_checkpoint(ng_session *session, struct ng_checkpoint *checkpoint) {
  struct ng_conversation *conversation = session->conversation;
  const struct ng_sequence *sequence = &conversation->sequence;

  *checkpoint =
      (struct ng_checkpoint){.cursor = *session->machine.state, .revision = sequence->revision};
  conversation->checkpoints++;
  ng_copy_ids(sequence, &checkpoint->ids);

  track(conversation, checkpoint);
  checkpoint->saved.failed |= checkpoint->ids.failed;
  return checkpoint->saved.failed ? ng_out_of_memory(session) : NG_OK;
}

/* An endless sequence has no list of all its ids. If it has changed, it is left at the start, from
 * where its protocol reads the latest turns again. */
static void restore_sequence(struct ng_sequence *sequence, const struct ng_checkpoint *checkpoint) {
  ng_restart(sequence, 0, NG_HEAD_NONE);
  if (sequence->revision == checkpoint->revision) {
    ng_restart(sequence, checkpoint->cursor.sink, checkpoint->cursor.head);
    ng_seek(sequence, checkpoint->cursor.position);
  } else if (!ng_model.description.endless) {
    ng_extend(sequence, checkpoint->ids.data, ng_count(&checkpoint->ids));
  }
}

int ng_end_checkpoint(ng_session *session, struct ng_checkpoint *checkpoint, int status) {
  struct ng_conversation *conversation = session->conversation;
  conversation->checkpoints--;
  if (status && !checkpoint->saved.failed) {
    checkpoint->restores = true;
    track(conversation, checkpoint);

    restore_sequence(&conversation->sequence, checkpoint);
  }
  NG_FREE(checkpoint->saved.data, checkpoint->ids.data);
  return status;
}
