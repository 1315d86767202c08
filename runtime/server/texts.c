/* Reads the `prompt` of a completion and the `input` of an embedding, each of which may be a
 * text, a list of token ids, or a list of either. */
#include "openai.h"

static int check_text(ng_session *session, const struct ng_json *text, const char *name) {
  size_t vocabulary = ng_describe()->vocabulary, id = 0, index = 0;
  if (ng_is_text(text))
    return ng_check_text(session, text->text, text->size);
  if (!text || text->type != NG_JSON_ARRAY || !text->size)
    return ng_fail(session, NG_BAD_ARGUMENT,
                   "%s must be a text with no NUL, a list of token ids, or a list of either", name);
  for (const struct ng_json *item = text->first; item; item = item->next, index++)
    if (!ng_read_whole(item, 0, vocabulary - 1, &id))
      return ng_fail(session, NG_BAD_ARGUMENT,
                     "%s: item %zu is not one of this model's token ids, from 0 to %zu", name,
                     index + 1, vocabulary - 1);
  return NG_OK;
}

int ng_find_texts(ng_session *session, const struct ng_json *request, const char *name, size_t most,
                  const struct ng_json **first, size_t *count) {
  const struct ng_json *value = ng_given(request, name);
  bool several =
      value && value->type == NG_JSON_ARRAY && value->size && value->first->type != NG_JSON_NUMBER;
  *first = several ? value->first : value;
  *count = several ? value->size : 1;
  if (*count > most)
    return ng_fail(session, NG_BAD_ARGUMENT, "%s may list up to %zu texts", name, most);
  int status = NG_OK;
  for (const struct ng_json *text = *first; !(status = check_text(session, text, name));
       text = text->next)
    if (!several || !text->next)
      break;
  return status;
}

void ng_append_ids(struct ng_buffer *ids, const struct ng_json *list) {
  for (const struct ng_json *item = list->first; item; item = item->next)
    ng_add_id(ids, (int32_t)strtod(item->text, NULL));
}
