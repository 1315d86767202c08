/* Saves and loads a conversation with its KV cache. docs/state.md describes the format.
 *
 * A state has two halves. The portable half is the messages, the system message and the tools, and
 * every later release must be able to read it. The other half is a checkpoint of the conversation
 * followed by its sequence, and is read only by a model with the same hash. Such a model continues
 * exactly as the saved session would have. Any other rebuilds the conversation from the portable
 * half, and computes the cache with the next turn.
 *
 * The checksum finds damage, but anyone can compute it. So whatever the runtime relies on is
 * checked too, before it is used. */
#include "../model/baked.h"
#include "../support/files.h"
#include "../support/hash.h"
#include "../support/utf8.h"
#include "conversation.h"

#define MAGIC "needlegen state\n"
#define DAMAGED "the state is damaged: "

enum { VERSION = 1 };

struct header {
  char magic[sizeof MAGIC - 1];
  uint64_t checksum; /* of all that follows it */
  uint64_t size;     /* of the whole state */
  uint64_t version, model_hash, vocabulary_hash;
};

/* The portable half. A raw sequence was written without a chat template, so its messages cannot
 * give its tokens back, and it has their ids too. */
struct portable {
  struct ng_buffer messages, system, tools, raw_ids;
  bool has_system;
  size_t raw_length, raw_sink; /* the length is 0 unless the sequence is raw */
};

/* A checkpoint serves here as the file's stream. Tracking a field writes it to the stream, or reads
 * it if `restores` is set, so one list of fields serves both. */
static void track_portable(struct ng_checkpoint *stream, struct portable *portable) {
  ng_track_buffer(stream, &portable->messages);
  NG_TRACK(stream, portable->has_system);
  ng_track_buffer(stream, &portable->system);
  ng_track_buffer(stream, &portable->tools);
  NG_TRACK(stream, portable->raw_length);
  NG_TRACK(stream, portable->raw_sink);
  ng_track_buffer(stream, &portable->raw_ids);
}

static void free_portable(struct portable *portable) {
  NG_FREE(portable->messages.data, portable->system.data, portable->tools.data,
          portable->raw_ids.data);
}

static uint64_t checksum_of(const void *state, size_t size) {
  size_t start = offsetof(struct header, size);
  return ng_hash(0, (const char *)state + start, size - start);
}

static uint64_t hash_vocabulary(void) {
  const struct ng_tokenizer *tokenizer = ng_language.tokenizer;
  return tokenizer ? ng_hash(0, tokenizer->spellings, tokenizer->spelling_start[tokenizer->count])
                   : ng_model.description.vocabulary;
}

const char *ng_messages(ng_session *session) {
  struct ng_conversation *conversation = session->conversation;
  ng_buffer_clear(&conversation->listed_messages);
  ng_write_history(&conversation->history, NULL, &conversation->listed_messages);
  if (conversation->listed_messages.failed)
    ng_out_of_memory(session);
  return ng_buffer_text(&conversation->listed_messages, NULL);
}

/* Computes what a later turn would otherwise have to after every load: a long text that was added
 * but not answered, or the system message and tools of a conversation that has no turn yet. Returns
 * the number of tokens that are then cached. A failure only leaves more for that turn to compute.
 */
static size_t fill_cache(ng_session *session) {
  struct ng_conversation *conversation = session->conversation;
  struct ng_buffer *pending = &conversation->sequence.pending;
  if (ng_model.description.endless)
    return ng_position(session);
  ng_render_queued(session);
  size_t count = ng_count(pending);
  if (count > NG_MAX_KEPT && /* A few are cheap to leave for the next turn. */
      count <= ng_room(session->machine.state) &&
      !ng_prefill(&conversation->sequence, pending->data, count - 1, false))
    ng_buffer_keep_last(pending, sizeof(int32_t));
  if (ng_position(session) || (!conversation->system.data && !conversation->offer.declared.count))
    return ng_position(session);
  int prefix = ng_prepare(session);
  return prefix > 0 ? (size_t)prefix : 0;
}

static void describe(struct ng_conversation *conversation, struct portable *portable) {
  const struct ng_sequence *sequence = &conversation->sequence;
  const struct ng_cursor *cursor = conversation->session->machine.state;
  const char *tools = conversation->offer.declared.source;
  ng_write_history(&conversation->history, NULL, &portable->messages);
  portable->has_system = conversation->has_own_system;
  ng_buffer_add(&portable->system, portable->has_system ? conversation->own_system.data : "");
  ng_buffer_add(&portable->tools, tools ? tools : "");
  if (conversation->has_turns)
    return;
  portable->raw_length = cursor->position + ng_count(&sequence->pending);
  portable->raw_sink = cursor->sink;
  ng_buffer_append(&portable->raw_ids, sequence->log.data,
                   ng_count_saved_ids(sequence) * sizeof(int32_t));
  ng_buffer_append(&portable->raw_ids, sequence->pending.data, sequence->pending.size);
}

/* Replaces the contents of `out` by the session's state. */
static int write_state(ng_session *session, struct ng_buffer *out) {
  struct ng_conversation *conversation = session->conversation;
  struct header header = {.version = VERSION, ng_language.model_hash, hash_vocabulary()};
  struct ng_checkpoint stream = {*out, .is_file = true};
  struct portable portable = {0};
  size_t cached = fill_cache(session), position = ng_position(session);
  memcpy(header.magic, MAGIC, sizeof header.magic);
  describe(conversation, &portable);
  ng_buffer_clear(&stream.saved);
  ng_buffer_append(&stream.saved, &header, sizeof header);
  track_portable(&stream, &portable);
  free_portable(&portable);
  ng_track_conversation(conversation, &stream);
  NG_TRACK(&stream, position);
  ng_seek(&conversation->sequence, cached);
  ng_write_sequence(&conversation->sequence, true, &stream.saved);
  ng_seek(&conversation->sequence, position);
  *out = stream.saved;
  if (out->failed || stream.lacks_memory)
    return ng_out_of_memory(session);
  struct header *written = out->data;
  written->size = out->size;
  written->checksum = checksum_of(out->data, out->size);
  return NG_OK;
}

int ng_save_state(ng_session *session, const void **bytes, size_t *size) {
  struct ng_buffer *state = &session->conversation->saved_state;
  if (!bytes || !size)
    return ng_fail(session, NG_BAD_ARGUMENT, "there is no place for the state or its size");
  int status = write_state(session, state);
  *bytes = status ? NULL : state->data;
  *size = status ? 0 : state->size;
  return status;
}

bool ng_is_state(const void *bytes, size_t size) {
  return size && memcmp(bytes, MAGIC, smaller(size, sizeof MAGIC - 1)) == 0;
}

static int read_header(ng_session *session, const char *state, size_t size, struct header *header) {
  if (!size)
    return ng_fail(session, NG_BAD_ARGUMENT, "the state is empty");
  if (!ng_is_state(state, size))
    return ng_fail(session, NG_BAD_ARGUMENT, "this is neither a saved state nor a saved chat");
  if (size < sizeof *header)
    return ng_fail(session, NG_BAD_ARGUMENT, DAMAGED "it is cut short, within its header");
  memcpy(header, state, sizeof *header);
  if (header->size != size)
    return ng_fail(session, NG_BAD_ARGUMENT, DAMAGED "it is %s, with %zu bytes of %zu",
                   header->size > size ? "cut short" : "too long", size, (size_t)header->size);
  if (header->checksum != checksum_of(state, size))
    return ng_fail(session, NG_BAD_ARGUMENT, DAMAGED "its checksum is wrong");
  if (header->version != VERSION)
    return ng_fail(session, NG_UNSUPPORTED,
                   "the state has format version %zu, and this program reads only version %d; "
                   "build it with a later needlegen",
                   (size_t)header->version, VERSION);
  return NG_OK;
}

static int check_stream(ng_session *session, const struct ng_checkpoint *stream) {
  if (stream->lacks_memory)
    return ng_out_of_memory(session);
  return stream->saved.failed
             ? ng_fail(session, NG_BAD_ARGUMENT, DAMAGED "its parts do not fit together")
             : NG_OK;
}

/* Reads the half that has the cache. The sequence comes last, since it cannot be undone. */
static int resume(ng_session *session, struct ng_checkpoint *stream) {
  struct ng_conversation *conversation = session->conversation;
  size_t position = 0;
  ng_track_conversation(conversation, stream);
  NG_TRACK(stream, position);
  int status = check_stream(session, stream);
  if (status)
    return status;
  stream->saved.failed =
      !ng_read_sequence(&conversation->sequence, (char *)stream->saved.data + stream->read,
                        stream->saved.size - stream->read);
  /* A conversation without a turn was saved with its system message and tools computed. It goes
   * back to 0, and its first turn finds those in the cache. */
  if (!stream->saved.failed && !position)
    ng_seek(&conversation->sequence, 0);
  if (conversation->offer.schema.tools && ng_model.description.schema_replaces_tools)
    ng_forget_calls(&conversation->offer);
  return check_stream(session, stream);
}

static int rebuild_raw(ng_session *session, struct portable *portable, const struct ng_json *list,
                       bool same_vocabulary) {
  struct ng_conversation *conversation = session->conversation;
  struct ng_buffer *ids = &portable->raw_ids;
  if (!same_vocabulary || ids->size % sizeof(int32_t) || ng_count(ids) != portable->raw_length ||
      portable->raw_sink > ng_model.description.max_prefix)
    return ng_fail(session, NG_UNSUPPORTED, "another model saved this raw sequence, and %s",
                   same_vocabulary ? "this one cannot compute it again"
                                   : "its vocabulary is not this model's");
  int status = ng_check_ids(session, ids->data, ng_count(ids));
  if (status)
    return status;
  ng_start_history(&conversation->history, NULL);
  ng_record_list(&conversation->history, list->first, NULL);
  ng_restart(&conversation->sequence, portable->raw_sink, NG_HEAD_NONE);
  ng_buffer_swap(&conversation->sequence.pending, ids);
  return NG_OK;
}

/* Makes a JSON list of messages the conversation. `portable` is NULL for a saved chat. */
static int rebuild(ng_session *session, const char *text, size_t size, struct portable *portable,
                   bool same_vocabulary) {
  struct ng_json_document list = ng_json_parse(text, size);
  int status = NG_OK;
  if (!list.root)
    status = ng_fail(session, NG_BAD_ARGUMENT, "byte %zu: not valid JSON: %s",
                     list.error_offset + 1, list.error);
  else if (list.root->type != NG_JSON_ARRAY)
    status = ng_fail(session, NG_BAD_ARGUMENT, "this is not a list of messages");
  else if (portable && portable->raw_length)
    status = rebuild_raw(session, portable, list.root, same_vocabulary);
  else
    status = ng_replace_messages(session, list.root, false);
  ng_json_free(&list);
  return status;
}

/* Gives the session the saved system message and tools, and then the rest. Its own are set aside
 * and not freed, so that a failure can put them back without allocating. */
static int take_over(ng_session *session, const struct header *header, struct portable *portable,
                     struct ng_checkpoint *stream) {
  struct ng_conversation *conversation = session->conversation;
  struct ng_buffer system = conversation->own_system;
  struct ng_toolset tools = {0};
  size_t size = 0;
  bool had_system = conversation->has_own_system, from_spec = conversation->offer.from_spec;
  bool are_specs =
      !portable->tools.size || strcmp(portable->tools.data, ng_baked(NG_BAKED_TOOLS, &size)) == 0;
  int status = ng_load_tools(session, are_specs ? NULL : portable->tools.data, &tools);
  if (!status) {
    conversation->own_system = (struct ng_buffer){0};
    ng_swap_tools(session, &tools, are_specs);
    status = ng_set_system(session, portable->has_system ? portable->system.data : NULL);
    if (!status && header->model_hash == ng_language.model_hash)
      status = resume(session, stream);
    else if (!status)
      status = rebuild(session, portable->messages.data, portable->messages.size, portable,
                       header->vocabulary_hash == hash_vocabulary());
    if (status) {
      ng_buffer_swap(&conversation->own_system, &system);
      conversation->has_own_system = had_system;
      ng_swap_tools(session, &tools, from_spec);
    }
    free(system.data);
  }
  ng_arena_free(&tools.arena);
  return status;
}

static bool starts_as_list(const char *text, size_t size) {
  size_t at = ng_utf8_bom(text, size);
  while (at < size && text[at] && strchr(" \t\r\n", text[at]))
    at++;
  return at < size && text[at] == '[';
}

int ng_load_state(ng_session *session, const void *bytes, size_t size) {
  struct header header = {0};
  if (size && !bytes)
    return ng_fail(session, NG_BAD_ARGUMENT, "the state is NULL");
  if (size && starts_as_list(bytes, size))
    return rebuild(session, bytes, size, NULL, false);
  int status = read_header(session, bytes, size, &header);
  if (status)
    return status;
  struct ng_checkpoint checkpoint,
      stream = {{(void *)bytes, .size = size}, sizeof header, .restores = true, .is_file = true};
  struct portable portable = {0};
  track_portable(&stream, &portable);
  if (!(status = ng_start_checkpoint(session, &checkpoint)) &&
      !(status = check_stream(session, &stream)))
    status = take_over(session, &header, &portable, &stream);
  free_portable(&portable);
  return ng_end_checkpoint(session, &checkpoint, status);
}

#ifdef NG_BARE
int ng_save(ng_session *session, const char *path) {
  (void)path;
  return ng_fail(session, NG_UNSUPPORTED, "there are no files here; save the state as bytes");
}

int ng_load(ng_session *session, const char *path) {
  return ng_save(session, path);
}
#else
/* Leaves errno set for the caller, whatever formatting the message does to it. */
static int fail_on_file(ng_session *session, int error, const char *cause) {
  ng_fail(session, NG_FILE_ERROR, "%s", cause ? cause : strerror(error));
  errno = error;
  return NG_FILE_ERROR;
}

static int check_path(ng_session *session, const char *path) {
  if (!path)
    return ng_fail(session, NG_BAD_ARGUMENT, "the path is NULL");
  return ng_is_special_file(path) ? fail_on_file(session, EINVAL, "this is not a regular file")
                                  : NG_OK;
}

int ng_save(ng_session *session, const char *path) {
  struct ng_buffer state = {0};
  struct ng_new_file file = {0};
  int status = check_path(session, path);
  if (status)
    return status;
  if (ng_is_read_only(path))
    return fail_on_file(session, EACCES, "the file is read-only");
  status = write_state(session, &state);
  bool failed = !status && !(ng_create_file(&file, path, false) &&
                             fwrite(state.data, 1, state.size, file.stream) == state.size &&
                             ng_commit_file(&file));
  int error = errno;
  ng_close_file(&file);
  free(state.data);
  return failed ? fail_on_file(session, error, NULL) : status;
}

int ng_load(ng_session *session, const char *path) {
  struct ng_buffer state = {0};
  int status = check_path(session, path);
  if (status)
    return status;
  bool whole = ng_read_file(path, SIZE_MAX, &state);
  int error = errno;
  status = whole ? ng_load_state(session, state.data, state.size) : NG_OK;
  free(state.data);
  return whole ? status : fail_on_file(session, error, NULL);
}
#endif
