/* A checkpoint makes several calls on a session into one transaction, which either succeeds or
 * leaves the conversation as it was. It holds a copy of all that a turn or a reset changes,
 * except for the KV cache. If that has been overwritten, the next turn computes it again from
 * the token ids.
 *
 * Messages that are added within a checkpoint are only queued. The next turn that is answered
 * renders them, and finds whether they fit.
 *
 * The copy is the same on every target, so a saved state (state.c) holds one too. */
#include "../support/utf8.h"
#include "conversation.h"

/* Returns the next `size` saved bytes, or NULL if there are not so many. */
static const void *take(struct ng_checkpoint *checkpoint, size_t size) {
  checkpoint->saved.failed |= size > checkpoint->saved.size - checkpoint->read;
  if (checkpoint->saved.failed)
    return NULL;
  checkpoint->read += size;
  return (char *)checkpoint->saved.data + checkpoint->read - size;
}

size_t ng_track_number(struct ng_checkpoint *checkpoint, size_t number) {
  int32_t word = (int32_t)number;
  if (!checkpoint->restores) {
    ng_buffer_append(&checkpoint->saved, &word, sizeof word);
    return number;
  }
  const void *bytes = take(checkpoint, sizeof word);
  memcpy(&word, bytes ? bytes : &(int32_t){0}, sizeof word);
  return (size_t)word;
}

void ng_track_buffer(struct ng_checkpoint *checkpoint, struct ng_buffer *buffer) {
  size_t size = ng_track_number(checkpoint, buffer->size);
  if (checkpoint->restores) {
    const void *bytes = take(checkpoint, size);
    ng_buffer_clear(buffer);
    ng_buffer_append(buffer, bytes, bytes ? size : 0);
  } else {
    ng_buffer_append(&checkpoint->saved, buffer->data, size);
  }
  checkpoint->lacks_memory |= buffer->failed;
}

void ng_track_text(struct ng_checkpoint *checkpoint, struct ng_buffer *text) {
  ng_track_buffer(checkpoint, text);
  NG_REQUIRE(checkpoint, ng_utf8_valid(text->data, text->size) == text->size);
}

void ng_track_ids(struct ng_checkpoint *checkpoint, struct ng_buffer *ids) {
  ng_track_buffer(checkpoint, ids);
  NG_REQUIRE(checkpoint, ids->size % sizeof(int32_t) == 0 && ng_are_ids(ids->data, ng_count(ids)));
}

/* The offered tools are pointers, so each declared tool gets a flag instead. A schema's tool is
 * left out: the next turn offers it again, as the only one that there is. */
static void track_offered(struct ng_offer *offer, struct ng_checkpoint *checkpoint) {
  if (checkpoint->restores)
    ng_buffer_clear(&offer->offered);
  for (size_t i = 0, next = 0; i < offer->declared.count; i++) {
    const struct ng_tool *tool = &offer->declared.tools[i];
    bool offered =
        next < ng_tool_count(&offer->offered) && ng_tool_at(&offer->offered, next) == tool;
    next += NG_TRACK(checkpoint, offered);
    if (offered && checkpoint->restores)
      ng_add_tool(&offer->offered, tool);
  }
  checkpoint->lacks_memory |= offer->offered.failed;
}

void ng_track_conversation(struct ng_conversation *conversation, struct ng_checkpoint *checkpoint) {
  bool listed = conversation->system.data != conversation->own_system.data;
  if (NG_TRACK(checkpoint, listed))
    ng_track_text(checkpoint, &conversation->listed_system);
  conversation->system = listed ? conversation->listed_system : conversation->own_system;
  NG_TRACK(checkpoint, conversation->has_turns);
  NG_TRACK(checkpoint, conversation->queued);
  NG_TRACK(checkpoint, conversation->offer.called);
  track_offered(&conversation->offer, checkpoint);
  if (!checkpoint->is_file) /* these describe the last answer, which a file does not have */
    ng_track_buffer(checkpoint, &conversation->offer.names);
  ng_track_text(checkpoint, &conversation->history.system);
  ng_track_text(checkpoint, &conversation->history.messages);
  ng_track_buffer(checkpoint, &conversation->history.call_ids);
  ng_track_ids(checkpoint, &conversation->sequence.pending);
  ng_protocol.track(conversation, checkpoint);
}

int ng_start_checkpoint(ng_session *session, struct ng_checkpoint *checkpoint) {
  struct ng_conversation *conversation = session->conversation;
  const struct ng_sequence *sequence = &conversation->sequence;

  *checkpoint =
      (struct ng_checkpoint){.cursor = *session->machine.state, .revision = sequence->revision};
  conversation->checkpoints++;
  ng_copy_ids(sequence, &checkpoint->ids);

  ng_track_conversation(conversation, checkpoint);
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
    ng_track_conversation(conversation, checkpoint);

    restore_sequence(&conversation->sequence, checkpoint);
  }
  NG_FREE(checkpoint->saved.data, checkpoint->ids.data);
  return status;
}
