/* The search for stop strings; see stops.h. */
#include "stops.h"

#include "../model/language.h"

void ng_restart_stops(struct ng_stops *stops, size_t size) {
  ng_buffer_clear(&stops->tail);
  ng_buffer_clear(&stops->in_text);
  stops->searched = stops->clear = size;
}

static void add_to_tail(struct ng_stops *stops, const char *bytes, size_t size, bool in_text) {
  ng_buffer_append(&stops->tail, bytes, size);
  for (size_t i = 0; i < size; i++)
    ng_buffer_append(&stops->in_text, &in_text, 1);
}

/* Returns where the first whole stop string is in the tail, and sets `found`. If there is none, it
 * returns where one may be starting, or else the size of the tail. */
static size_t search_tail(struct ng_stops *stops, const ng_query *query) {
  const char *tail = stops->tail.data;
  size_t size = stops->tail.size, first = size;
  for (size_t at = 0; at < size; at++)
    for (size_t i = 0; i < query->stop_count; i++) {
      size_t length = strlen(query->stop[i]);
      if (!length || memcmp(tail + at, query->stop[i], smaller(length, size - at)) != 0)
        continue;
      if ((stops->found = length <= size - at))
        return at;
      first = smaller(at, first);
    }
  return first;
}

void ng_find_stop(struct ng_stops *stops, const ng_query *query, const char *text, size_t size,
                  const char *special, size_t special_size) {
  if (stops->found)
    return;
  if (!query->stop_count) {
    stops->clear = size;
    return;
  }
  if (size > stops->searched) {
    add_to_tail(stops, text + stops->searched, size - stops->searched, true);
    stops->searched = size;
  }
  add_to_tail(stops, special, special_size, false);
  stops->tail.failed |= stops->in_text.failed;
  if (stops->tail.failed || !stops->tail.size)
    return;
  size_t start = search_tail(stops, query);
  for (size_t i = 0; i < start; i++)
    stops->clear += ((bool *)stops->in_text.data)[i];
  ng_buffer_keep_last(&stops->tail, stops->tail.size - start);
  ng_buffer_keep_last(&stops->in_text, stops->in_text.size - start);
}

bool ng_is_stop_string(const ng_query *query, int32_t id) {
  size_t size = 0;
  const char *spelling = ng_spelling(ng_language.tokenizer, id, &size);
  for (size_t i = 0; size && i < query->stop_count; i++)
    if (strlen(query->stop[i]) == size && memcmp(query->stop[i], spelling, size) == 0)
      return ng_find_added(ng_language.tokenizer, query->stop[i]) == id;
  return false;
}
