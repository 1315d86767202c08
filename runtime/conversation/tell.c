/* What an answer has said so far, whatever its form, and the events that tell a listener of it. */
#include "../support/utf8.h"
#include "conversation.h"

void ng_set_listener(ng_session *session, ng_listener listener, void *user) {
  session->conversation->listener = listener;
  session->conversation->listener_user = user;
}

const char *ng_reasoning(const ng_session *session) {
  return ng_buffer_text(&session->conversation->told.thought, "");
}

const char *ng_overruled(const ng_session *session) {
  return ng_buffer_text(&session->conversation->told.overruled, "[]");
}

const char *ng_suppressed_calls(const ng_session *session) {
  return ng_buffer_text(&session->conversation->told.suppressed, "[]");
}

float ng_least_confidence(const struct ng_conversation *conversation) {
  bool required = conversation->decoder.chooser.options->must_call;
  return required ? 0 : conversation->session->min_confidence;
}

void ng_start_telling(struct ng_told *told) {
  ng_buffer_clear(&told->thought);
  ng_buffer_clear(&told->calls);
  ng_buffer_clear(&told->suppressed);
  ng_buffer_clear(&told->overruled);
  told->thought_told = told->thought_tokens = 0;
  told->confidence = 1;
}

bool ng_tell(struct ng_conversation *conversation, int event, const char *text, size_t size) {
  if (!size || !conversation->listener ||
      !conversation->listener(event, text, size, conversation->listener_user))
    return true;
  conversation->decoder.ending = NG_ENDED_BY_CALLBACK;
  return false;
}

/* White space at either end is no part of a thought. */
bool ng_tell_thought(struct ng_conversation *conversation, int32_t id) {
  struct ng_told *told = &conversation->told;
  size_t size = 0, start = told->thought_told;
  const char *text = ng_spelling(ng_language.tokenizer, id, &size);
  told->thought_tokens++;
  for (; !told->thought.size && size && *text && strchr(" \t\r\n", *text); size--)
    text++;
  ng_write(&conversation->decoder, &told->thought, text, size);
  text = ng_buffer_text(&told->thought, "");
  struct ng_passage fresh =
      ng_trim((struct ng_passage){text + start, told->thought.size - start, false});
  if (told->thought.failed || !fresh.size)
    return true;
  told->thought_told = (size_t)(fresh.text + fresh.size - text);
  return ng_tell(conversation, NG_EVENT_THOUGHT, text + start, told->thought_told - start);
}

void ng_finish_telling(struct ng_told *told) {
  if (told->thought.size && !told->thought.failed)
    ((char *)told->thought.data)[told->thought.size = told->thought_told] = 0;
}

void ng_weigh_call(struct ng_conversation *conversation, int32_t id) {
  if (!conversation->decoder.needs_logits)
    return;
  float probability = ng_chance(&conversation->decoder.chooser, id);
  if (probability < conversation->told.confidence)
    conversation->told.confidence = probability;
}

void ng_start_calls(struct ng_conversation *conversation, bool listed) {
  struct ng_told *told = &conversation->told;
  if (!told->calls.size)
    told->confidence = 1;
  told->scan = (struct ng_call_scan){.depth = !listed};
}

static const struct ng_tool *tool_at(const struct ng_offer *offer, const char *call) {
  for (size_t i = 0; i < ng_tool_count(&offer->offered); i++) {
    const struct ng_tool *tool = ng_tool_at(&offer->offered, i);
    if (strncmp(call + 1, tool->call, strlen(tool->call)) == 0)
      return tool;
  }
  return NULL;
}

/* Within a list, a call is at depth 2, and its arguments are all that is deeper. */
bool ng_tell_calls(struct ng_conversation *conversation) {
  enum { IN_CALL = 2 };
  const struct ng_matcher *matcher = &conversation->decoder.chooser.matcher;
  struct ng_call_scan *scan = &conversation->told.scan;
  const char *text = matcher->text.data;
  size_t start = scan->at, end = start + ng_utf8_valid(text + start, matcher->now.text - start);
  for (bool wanted = true; scan->at < end;) {
    char byte = text[scan->at++];
    if (scan->quoted) {
      scan->quoted = scan->escaped || byte != '"';
      scan->escaped = !scan->escaped && byte == '\\';
    } else if (byte == '"') {
      scan->quoted = true;
    } else if ((byte == '{' || byte == '[') && ++scan->depth == IN_CALL) {
      scan->call = scan->at - 1;
    } else if (byte == '{' && scan->depth == IN_CALL + 1) {
      const char *name = tool_at(&conversation->offer, text + scan->call)->name;
      wanted = ng_tell(conversation, NG_EVENT_CALL, name, strlen(name));
      start = scan->at - 1;
    } else if ((byte == '}' || byte == ']') && --scan->depth == IN_CALL) {
      wanted = ng_tell(conversation, NG_EVENT_ARGUMENTS, text + start, scan->at - start);
    } else if (byte == '}' && scan->depth == IN_CALL - 1) {
      scan->whole = scan->at;
    }
    if (!wanted)
      return false;
  }
  return scan->depth <= IN_CALL ||
         ng_tell(conversation, NG_EVENT_ARGUMENTS, text + start, end - start);
}

void ng_finish_calls(struct ng_conversation *conversation) {
  struct ng_told *told = &conversation->told;
  const char *text = conversation->decoder.chooser.matcher.text.data;
  struct ng_buffer whole = {0};
  if (!told->scan.whole)
    return;
  ng_buffer_append(&whole, text, told->scan.whole);
  ng_buffer_add(&whole, *text == '[' ? "]" : "");
  struct ng_json_document document = ng_json_parse(ng_buffer_text(&whole, ""), whole.size);
  told->calls.failed |= !document.root;
  const struct ng_json *call = document.root && *text == '[' ? document.root->first : document.root;
  for (; call; call = call->next) {
    const char *name = tool_at(&conversation->offer, text + call->offset)->name;
    ng_json_print(&told->calls, "%s{\"name\":%q,\"arguments\":%j}", told->calls.size ? "," : "",
                  name, call->first->next);
    ng_note_overruled(conversation, call->first->next, name);
  }
  ng_json_free(&document);
  free(whole.data);
}

void ng_note_overruled(struct ng_conversation *conversation, const struct ng_json *value,
                       const char *name) {
  struct ng_buffer *list = &conversation->told.overruled;
  if (list->size)
    ((char *)list->data)[list->size - 1] = ',';
  else
    ng_buffer_add(list, "[");
  ng_list_overruled(list, &conversation->decoder.chooser.intent, value, name);
  if (list->size > 1)
    ((char *)list->data)[list->size - 1] = ']';
  else
    ng_buffer_clear(list);
}
