/* What an answer has said so far, whatever its form, and the events that tell a listener of it. */
#include "../support/utf8.h"
#include "conversation.h"

/* Within a list, a call is at this depth, and its arguments are all that is deeper. */
enum { IN_CALL = 2 };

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
  told->made = told->held = told->finished = 0;
  told->confidence = told->decision = told->weakest = 1;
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

static void lower(float *least, float probability) {
  *least = probability < *least ? probability : *least;
}

void ng_weigh_call(struct ng_conversation *conversation, int32_t id) {
  if (conversation->decoder.needs_logits)
    lower(&conversation->told.weakest, ng_chance(&conversation->decoder.chooser, id));
}

void ng_weigh_decision(struct ng_conversation *conversation, int32_t id) {
  lower(&conversation->told.decision, ng_chance(&conversation->decoder.chooser, id));
}

void ng_start_calls(struct ng_conversation *conversation, bool listed) {
  conversation->told.scan = (struct ng_call_scan){.place.depth = !listed};
}

static const struct ng_tool *tool_at(const struct ng_offer *offer, const char *call) {
  for (size_t i = 0; i < ng_tool_count(&offer->offered); i++) {
    const struct ng_tool *tool = ng_tool_at(&offer->offered, i);
    if (strncmp(call + 1, tool->call, strlen(tool->call)) == 0)
      return tool;
  }
  return NULL;
}

/* Decides whether the call whose tool has just been named is made, and if so tells of it. The
 * answer's confidence is that of the last call made, or else that of the first one held back. */
static bool judge_call(struct ng_conversation *conversation, const char *call) {
  struct ng_told *told = &conversation->told;
  bool held = told->decision < ng_least_confidence(conversation);
  if (!held || !(told->made + told->held))
    told->confidence = told->decision;
  ++*(held ? &told->held : &told->made);
  const char *name = tool_at(&conversation->offer, call)->name;
  return held || ng_tell(conversation, NG_EVENT_CALL, name, strlen(name));
}

/* Whether the token that holds the next byte counts towards a call's confidence. In a list, a model
 * that wanted no further call would have closed it. A token of the tool's name counts only if the
 * model preferred another, as for a tool that it lacks: to hesitate between `start_timer` and
 * `set_timer` is no doubt about the call. The rest of a call's frame is a matter of layout. */
static bool is_decisive(struct ng_conversation *conversation, const char *text, int32_t id) {
  const struct ng_call_scan *scan = &conversation->told.scan;
  const struct ng_kernels *kernels = conversation->session->machine.kernels;
  char byte = text[scan->at];
  if (scan->place.depth == IN_CALL)
    return scan->place.quoted && scan->strings == 2 && byte != '"' &&
           kernels->likeliest(ng_next_logits(&conversation->decoder.chooser)) != id;
  return *text == '[' && scan->place.depth == IN_CALL - 1 && (byte == '{' || byte == ',');
}

static bool tell_arguments(struct ng_conversation *conversation, const char *text, size_t size) {
  return conversation->told.held || ng_tell(conversation, NG_EVENT_ARGUMENTS, text, size);
}

bool ng_is_in_arguments(const struct ng_told *told) {
  return told->scan.place.depth > IN_CALL;
}

bool ng_tell_calls(struct ng_conversation *conversation, int32_t id) {
  const struct ng_matcher *matcher = &conversation->decoder.chooser.matcher;
  struct ng_call_scan *scan = &conversation->told.scan;
  const char *text = matcher->text.data;
  size_t start = scan->at, end = start + ng_utf8_valid(text + start, matcher->now.text - start);
  for (bool wanted = true; scan->at < end;) {
    if (id >= 0 && is_decisive(conversation, text, id)) {
      ng_weigh_decision(conversation, id);
      id = -1;
    }
    struct ng_json_place before = scan->place;
    ng_json_advance(&scan->place, text[scan->at++]);
    size_t depth = scan->place.depth;
    scan->strings += scan->place.quoted && !before.quoted;
    if (before.depth < IN_CALL && depth == IN_CALL) {
      scan->call = scan->at - 1;
      scan->strings = 0;
    } else if (before.depth == IN_CALL && depth > IN_CALL) {
      wanted = judge_call(conversation, text + scan->call);
      start = scan->at - 1;
    } else if (before.depth > IN_CALL && depth == IN_CALL) {
      wanted = tell_arguments(conversation, text + start, scan->at - start);
    } else if (before.depth == IN_CALL && depth < IN_CALL) {
      scan->whole = scan->at;
    }
    if (!wanted)
      return false;
  }
  return !ng_is_in_arguments(&conversation->told) ||
         tell_arguments(conversation, text + start, end - start);
}

/* Opens a list that is empty or closed, for one more item. */
static void reopen(struct ng_buffer *list) {
  if (list->size)
    ((char *)list->data)[list->size - 1] = ',';
  else
    ng_buffer_add(list, "[");
}

/* The paths of overruled values start with only the tool's name. Those of a call that is held back
 * are therefore left out where they could be taken for those of a call that is made. */
static void add_call(struct ng_conversation *conversation, const char *name,
                     const struct ng_json *arguments) {
  static const char format[] = "%s{\"name\":%q,\"arguments\":%j}%s";
  struct ng_told *told = &conversation->told;
  bool made = told->finished++ < told->made;
  if (made) {
    ng_json_print(&told->calls, format, told->calls.size ? "," : "", name, arguments, "");
  } else {
    reopen(&told->suppressed);
    ng_json_print(&told->suppressed, format, "", name, arguments, "]");
  }
  if (made || !told->made)
    ng_note_overruled(conversation, arguments, name);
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
  for (; call; call = call->next)
    add_call(conversation, tool_at(&conversation->offer, text + call->offset)->name,
             call->first->next);
  ng_json_free(&document);
  free(whole.data);
}

void ng_note_overruled(struct ng_conversation *conversation, const struct ng_json *value,
                       const char *name) {
  struct ng_buffer *list = &conversation->told.overruled;
  reopen(list);
  ng_list_overruled(list, &conversation->decoder.chooser.intent, value, name);
  if (list->size > 1)
    ((char *)list->data)[list->size - 1] = ']';
  else
    ng_buffer_clear(list);
}
