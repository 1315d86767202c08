/* Recognises a tool call that lacks the template's opener. Some models, such as Qwen2.5-Coder,
 * write a call as their whole answer: one JSON object, either alone or in a Markdown code fence
 * for `json`. */
#ifndef NG_CONVERSATION_UNMARKED_H
#define NG_CONVERSATION_UNMARKED_H

#include "../session/decode.h"
#include "calls.h"

/* How far an answer's text has been read as such a call. Starts as all zero. */
struct ng_unmarked {
  enum { NG_BEFORE_OBJECT, NG_IN_OBJECT, NG_AFTER_OBJECT, NG_NOT_A_CALL } stage;
  size_t at;
  size_t start, end;       /* of the object */
  size_t opening, closing; /* the bytes of each fence that have come */
  size_t key;              /* where the latest key starts */
  struct ng_json_cursor json;
  bool in_value; /* of one of the object's members */
};

/* Reads what has been added to the text. Returns whether that opens what may be a call. */
bool ng_follow_unmarked(struct ng_unmarked *scan, const struct ng_buffer *text);

/* Whether the decoder's finished text is a valid call of an offered tool. Its grammar must have
 * been started on the offer's rule for one call, and if so its stream now holds that call. */
bool ng_match_unmarked(const struct ng_unmarked *scan, const struct ng_offer *offer,
                       struct ng_decoder *decoder);

#endif
