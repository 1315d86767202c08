/* Collects the parts of an answer for either protocol: its reasoning, its tool calls and their
 * confidence. It streams them to the listener as they are decoded, and fills in the ng_result at
 * the end. */
#include "conversation.h"

/* The depth of JSON nesting within a call, in a list of calls. Its arguments are all that is
 * deeper. A lone call is scanned as if it were in a list. */
enum { IN_CALL = 2 };

const ng_result *ng_last_result(const ng_session *session) {
  return &session->conversation->decoder.result;
}

const char *ng_reasoning(const ng_session *session) {
  return ng_buffer_text(&session->conversation->parts.thought, "");
}

const char *ng_overruled(const ng_session *session) {
  return ng_buffer_text(&session->conversation->parts.overruled, "[]");
}

float ng_confidence(const ng_session *session) {
  return session->conversation->parts.confidence;
}

const char *ng_suppressed_calls(const ng_session *session) {
  return ng_buffer_text(&session->conversation->parts.suppressed, "[]");
}

float ng_needed_confidence(const struct ng_conversation *conversation) {
  bool required = conversation->decoder.sampler.options->must_call;
  return required ? 0 : ng_query_of(conversation)->min_confidence;
}

void ng_start_parts(struct ng_answer_parts *parts) {
  ng_buffer_clear(&parts->thought);
  ng_buffer_clear(&parts->report);
  ng_buffer_clear(&parts->call_strings);
  ng_buffer_clear(&parts->paths);
  ng_buffer_clear(&parts->suppressed);
  ng_buffer_clear(&parts->overruled);
  parts->thought_told = parts->thought_tokens = 0;
  parts->made = parts->held = parts->finished = 0;
  parts->confidence = parts->decision = parts->weakest = 1;
}

/* White space at either end is no part of a thought. */
bool ng_stream_thought(struct ng_conversation *conversation, int32_t id) {
  struct ng_answer_parts *parts = &conversation->parts;
  size_t size = 0, start = parts->thought_told;
  const char *text = ng_spelling(ng_language.tokenizer, id, &size);
  parts->thought_tokens++;
  for (; !parts->thought.size && size && *text && strchr(" \t\r\n", *text); size--)
    text++;
  ng_write(&conversation->decoder, &parts->thought, text, size);
  text = ng_buffer_text(&parts->thought, "");
  struct ng_passage fresh =
      ng_trim((struct ng_passage){text + start, parts->thought.size - start, false});
  if (parts->thought.failed || !fresh.size)
    return true;
  parts->thought_told = (size_t)(fresh.text + fresh.size - text);
  return ng_stream_event(&conversation->decoder, NG_EVENT_THOUGHT, text + start,
                         parts->thought_told - start);
}

void ng_add_call(struct ng_answer_parts *parts, const char *name, const struct ng_json *arguments) {
  ng_buffer_add_string(&parts->call_strings, name);
  ng_json_write(&parts->call_strings, arguments);
  ng_buffer_add_string(&parts->call_strings, "");
}

static void write_calls(struct ng_buffer *out, const ng_call *calls, size_t count) {
  ng_buffer_clear(out);
  for (size_t i = 0; i < count; i++)
    ng_json_print(out, "%s{\"name\":%q,\"arguments\":%s}%s", i ? "," : "[", calls[i].name,
                  calls[i].arguments, i + 1 < count ? "" : "]");
}

static void list_calls(struct ng_answer_parts *parts, size_t made, ng_result *result) {
  const char *at = ng_buffer_text(&parts->call_strings, "");
  ng_buffer_clear(&parts->call_array);
  for (size_t count = ng_count_strings(&parts->call_strings) / 2; count && *at; count--) {
    ng_call call = {at, at + strlen(at) + 1};
    ng_buffer_append(&parts->call_array, &call, sizeof call);
    at = call.arguments + strlen(call.arguments) + 1;
  }
  size_t count = parts->call_array.size / sizeof(ng_call);
  result->calls = parts->call_array.data;
  result->call_count = smaller(made, count);
  result->suppressed_count = count - result->call_count;
  result->suppressed_calls = result->suppressed_count ? result->calls + made : NULL;
  write_calls(&parts->calls, result->calls, result->call_count);
  write_calls(&parts->suppressed, result->suppressed_calls, result->suppressed_count);
}

static void list_overruled(struct ng_answer_parts *parts, ng_result *result) {
  const char *path = parts->paths.data;
  size_t count = ng_count_strings(&parts->paths);
  ng_buffer_clear(&parts->path_array);
  for (size_t i = 0; i < count; i++, path += strlen(path) + 1) {
    ng_buffer_append(&parts->path_array, (const void *)&path, sizeof path);
    ng_json_print(&parts->overruled, "%s%q%s", i ? "," : "[", path, i + 1 < count ? "" : "]");
  }
  result->overruled = (const char *const *)parts->path_array.data;
  result->overruled_count = parts->path_array.size / sizeof path;
}

/* Whether an answer that was cut off was within a call. For a model that writes no text, all of
 * an answer leads up to its calls. For any other, a grammar that is not a schema's is active
 * only within a call. */
static bool was_calling(const struct ng_conversation *conversation) {
  const struct ng_answer_parts *parts = &conversation->parts;
  return !ng_model.description.writes_text || parts->made + parts->held > parts->finished ||
         (!conversation->offer.schema.tools && conversation->decoder.sampler.stream.matcher.root);
}

void ng_finish_answer(struct ng_conversation *conversation, size_t made) {
  struct ng_answer_parts *parts = &conversation->parts;
  struct ng_decoder *decoder = &conversation->decoder;
  ng_result *result = &decoder->result;
  size_t computed = conversation->sequence.prefilled - conversation->prefilled_before;
  if (parts->thought.size && !parts->thought.failed)
    ((char *)parts->thought.data)[parts->thought.size = parts->thought_told] = 0;
  ng_finish_output(decoder);
  list_calls(parts, made, result);
  list_overruled(parts, result);
  result->reasoning = ng_reasoning(conversation->session);
  result->confidence = parts->confidence;
  result->argument_confidence =
      result->call_count && ng_model.description.writes_text ? parts->weakest : 1;
  result->ending = decoder->ending;
  result->truncated = decoder->ending != NG_ENDED_BY_MODEL && decoder->ending != NG_ENDED_BY_STOP;
  result->cut_call = result->truncated && decoder->reports && was_calling(conversation);
  result->prompt_ids = conversation->prompt.data;
  result->prompt_count = ng_count(&conversation->prompt);
  result->ids = decoder->ids.data;
  result->count = ng_count(&decoder->ids);
  result->cached_count = result->prompt_count - smaller(computed, result->prompt_count);
  result->dropped_messages = 0;
  result->reasoning_count = parts->thought_tokens;
  decoder->text.failed |= parts->thought.failed || parts->call_strings.failed ||
                          parts->paths.failed || parts->call_array.failed ||
                          parts->path_array.failed || parts->calls.failed ||
                          parts->suppressed.failed || parts->overruled.failed;
}

static void lower(float *least, float probability) {
  *least = probability < *least ? probability : *least;
}

void ng_weigh_call(struct ng_conversation *conversation, int32_t id) {
  if (conversation->decoder.needs_logits)
    lower(&conversation->parts.weakest, ng_next_probability(&conversation->decoder.sampler, id));
}

void ng_weigh_decision(struct ng_conversation *conversation, int32_t id) {
  lower(&conversation->parts.decision, ng_next_probability(&conversation->decoder.sampler, id));
}

void ng_start_calls(struct ng_conversation *conversation, bool listed) {
  conversation->parts.scan = (struct ng_call_scan){.json.depth = !listed};
}

static const struct ng_tool *tool_at(const struct ng_offer *offer, const char *call) {
  for (size_t i = 0; i < ng_tool_count(&offer->offered); i++) {
    const struct ng_tool *tool = ng_tool_at(&offer->offered, i);
    if (strncmp(call + 1, tool->call, strlen(tool->call)) == 0)
      return tool;
  }
  return NULL;
}

/* Decides whether the call whose tool has just been named is made, and if so streams the name.
 * The answer's confidence is that of the last call that is made, or else that of the first one
 * held back. */
static bool judge_call(struct ng_conversation *conversation, const char *call) {
  struct ng_answer_parts *parts = &conversation->parts;
  bool held = parts->decision < ng_needed_confidence(conversation);
  if (!held || !(parts->made + parts->held))
    parts->confidence = parts->decision;
  ++*(held ? &parts->held : &parts->made);
  const char *name = tool_at(&conversation->offer, call)->name;
  return held || ng_stream_event(&conversation->decoder, NG_EVENT_CALL, name, strlen(name));
}

/* Whether the token that holds the next byte counts towards a call's confidence. In a list, a model
 * that wanted no further call would have closed it. A token of the tool's name counts only if the
 * model named another, such as a tool that it lacks: to hesitate between `start_timer` and
 * `set_timer` is no doubt about the call. The rest of a call's frame is a matter of layout. In
 * Python's syntax a call has no brace of its own, which would come with the name's first token. */
static bool is_decisive(const struct ng_conversation *conversation, const char *text) {
  const struct ng_call_scan *scan = &conversation->parts.scan;
  char byte = text[scan->at];
  if (scan->json.depth == IN_CALL)
    return scan->json.quoted && scan->strings == 2 && byte != '"' &&
           ng_has_offset(&conversation->decoder.constraint.overruled,
                         scan->call + strlen("{\"name\":"));
  return *text == '[' && scan->json.depth == IN_CALL - 1 &&
         (byte == ',' || (byte == '{' && !ng_translates(&conversation->decoder.sampler)));
}

static bool tell_arguments(struct ng_conversation *conversation, const char *text, size_t size) {
  return conversation->parts.held ||
         ng_stream_event(&conversation->decoder, NG_EVENT_ARGUMENTS, text, size);
}

/* Lowers a probability to that of the token which wrote the next byte. */
static void weigh_byte(struct ng_conversation *conversation, float *least) {
  size_t at = conversation->parts.scan.at;
  lower(least, ng_lowest_probability(&conversation->decoder, at, at + 1, false));
}

bool ng_stream_calls(struct ng_conversation *conversation) {
  const struct ng_stream *stream = &conversation->decoder.sampler.stream;
  struct ng_answer_parts *parts = &conversation->parts;
  struct ng_call_scan *scan = &parts->scan;
  const char *text = ng_matcher_text(&stream->matcher);
  size_t start = scan->at, end = stream->now.settled.compact;
  for (bool wanted = true; scan->at < end;) {
    if (is_decisive(conversation, text))
      weigh_byte(conversation, &parts->decision);
    struct ng_json_cursor before = scan->json;
    ng_json_advance(&scan->json, text[scan->at++]);
    size_t depth = scan->json.depth;
    scan->strings += scan->json.quoted && !before.quoted;
    if (before.depth < IN_CALL && depth == IN_CALL) {
      scan->call = scan->at - 1;
      scan->strings = 0;
    } else if (before.depth == IN_CALL && depth > IN_CALL) {
      wanted = judge_call(conversation, text + scan->call);
      start = scan->arguments = scan->at - 1;
    } else if (before.depth > IN_CALL && depth == IN_CALL) {
      if (!parts->held)
        lower(&parts->weakest,
              ng_lowest_probability(&conversation->decoder, scan->arguments + 1, scan->at, false));
      wanted = tell_arguments(conversation, text + start, scan->at - start);
    } else if (before.depth == IN_CALL && depth < IN_CALL) {
      scan->whole = scan->at;
    }
    if (!wanted)
      return false;
  }
  return scan->json.depth <= IN_CALL || tell_arguments(conversation, text + start, end - start);
}

/* Adds a complete call to the answer. The path of an overruled value names only the tool, and
 * not the call. So the paths of a held-back call are left out if any call is made, with whose
 * they could be confused. */
static void add_call(struct ng_conversation *conversation, const char *name,
                     const struct ng_json *call) {
  struct ng_answer_parts *parts = &conversation->parts;
  bool made = parts->finished++ < parts->made;
  ng_add_call(parts, name, call->first->next);
  if (made || !parts->made)
    ng_note_overruled_call(conversation, call, name);
}

void ng_finish_calls(struct ng_conversation *conversation) {
  struct ng_answer_parts *parts = &conversation->parts;
  const char *text = ng_matcher_text(&conversation->decoder.sampler.stream.matcher);
  struct ng_buffer whole = {0};
  if (!parts->scan.whole)
    return;
  ng_buffer_append(&whole, text, parts->scan.whole);
  ng_buffer_add(&whole, *text == '[' ? "]" : "");
  struct ng_json_document document = ng_json_parse(ng_buffer_text(&whole, ""), whole.size);
  parts->call_strings.failed |= !document.root;
  const struct ng_json *call = document.root && *text == '[' ? document.root->first : document.root;
  for (; call; call = call->next)
    add_call(conversation, tool_at(&conversation->offer, text + call->offset)->name, call);
  ng_json_free(&document);
  free(whole.data);
}

void ng_note_overruled(struct ng_conversation *conversation, const struct ng_json *value,
                       const char *name) {

  struct ng_buffer *offsets = &conversation->decoder.constraint.overruled;
  if (value && ng_has_offset(offsets, NG_EVERY_VALUE))
    ng_buffer_append(offsets, &value->offset, sizeof value->offset);
  ng_list_paths(&conversation->parts.paths, offsets, value, name);
}

/* A call of another tool than the model named is reported as a whole, by the tool's name. So is any
 * value that fails a part of the tool's schema which the grammar could not enforce. */
void ng_note_overruled_call(struct ng_conversation *conversation, const struct ng_json *call,
                            const char *name) {
  struct ng_buffer *offsets = &conversation->decoder.constraint.overruled;
  const struct ng_json *arguments = call->first->next;
  if (*name &&
      (ng_has_offset(offsets, call->offset) || ng_has_offset(offsets, call->first->offset)))
    ng_buffer_append(offsets, &arguments->offset, sizeof arguments->offset);
  ng_find_invalid(ng_tool_of(&conversation->offer, call)->arguments, arguments, offsets);
  ng_note_overruled(conversation, arguments, name);
}
