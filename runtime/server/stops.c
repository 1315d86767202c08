/* Stop strings. They are sought in an answer as its tokens spell it, so a chat's special tokens
 * count although they are no part of its text. Only the end of the answer that may still become a
 * stop string is kept, with a flag for each byte that tells whether it is in the text. */
#include "openai.h"

enum { MAX_STOP_BYTES = 256 };

int ng_read_stops(ng_session *session, const struct ng_json *stop, struct ng_stops *stops) {
  bool list = stop && stop->type == NG_JSON_ARRAY;
  size_t count = 0;
  for (stop = list ? stop->first : stop; stop; stop = list ? stop->next : NULL) {
    if (count == NG_MAX_STOPS || !ng_is_text(stop) || stop->size > MAX_STOP_BYTES)
      return ng_fail(session, NG_BAD_ARGUMENT, "stop must be up to %d strings, of up to %d bytes",
                     NG_MAX_STOPS, MAX_STOP_BYTES);
    if (stop->size)
      stops->strings[count++] = stop;
  }
  return NG_OK;
}

void ng_restart_stops(struct ng_stops *stops, size_t size) {
  ng_buffer_clear(&stops->tail);
  ng_buffer_clear(&stops->in_text);
  stops->read = stops->clear = size;
}

static void add_to_tail(struct ng_stops *stops, const char *bytes, size_t size, bool in_text) {
  ng_buffer_append(&stops->tail, bytes, size);
  for (size_t i = 0; i < size; i++)
    ng_buffer_append(&stops->in_text, &in_text, 1);
}

/* Returns where the first whole stop string is in the tail, and sets `*found`. If there is none, it
 * returns where one may be starting, or else the size of the tail. */
static size_t search_tail(const struct ng_stops *stops, bool *found) {
  const char *tail = stops->tail.data;
  size_t size = stops->tail.size, first = size;
  for (size_t at = 0; at < size; at++)
    for (const struct ng_json *const *stop = stops->strings; *stop; stop++) {
      if (memcmp(tail + at, (*stop)->text, smaller((*stop)->size, size - at)) != 0)
        continue;
      if ((*found = (*stop)->size <= size - at))
        return at;
      first = smaller(at, first);
    }
  return first;
}

bool ng_find_stop(struct ng_stops *stops, const struct ng_buffer *text, const char *special,
                  size_t special_size) {
  bool found = false;
  if (text->size > stops->read) {
    add_to_tail(stops, (char *)text->data + stops->read, text->size - stops->read, true);
    stops->read = text->size;
  }
  add_to_tail(stops, special, special_size, false);
  stops->tail.failed |= stops->in_text.failed;
  if (stops->tail.failed || !stops->tail.size)
    return false;
  size_t start = search_tail(stops, &found);
  for (size_t i = 0; i < start; i++)
    stops->clear += ((bool *)stops->in_text.data)[i];
  ng_buffer_keep_last(&stops->tail, stops->tail.size - start);
  ng_buffer_keep_last(&stops->in_text, stops->in_text.size - start);
  return found;
}

bool ng_is_stop_token(const struct ng_stops *stops, int32_t id) {
  size_t size = 0;
  const char *spelling = ng_spelling(ng_language.tokenizer, id, &size);
  for (const struct ng_json *const *stop = stops->strings; *stop; stop++)
    if ((*stop)->size == size && memcmp((*stop)->text, spelling, size) == 0)
      return ng_find_added(ng_language.tokenizer, (*stop)->text) == id;
  return false;
}
