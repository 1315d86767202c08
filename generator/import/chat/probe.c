/* Renders a probe in both ways: with the template, by writing the probe as the JSON variables
 * that transformers would pass, and with the runtime's renderer. See learn.h. */
#include "tool_probes.h"

#include <string.h>

/* For continue_final_message, transformers appends this to the final message and cuts the
 * rendering where it appears. */
#define CONTINUE_TAG "CONTINUE_FINAL_MESSAGE_TAG"

struct cached_rendering {
  const char *variables;
  struct rendering rendering;
};

static struct ng_json_document parse(const char *text) {
  return ng_json_parse(text, strlen(text));
}

const char *spell_call(const struct ng_chat_format *chat_format, const struct ng_json *call) {
  struct ng_tail text = {0};
  ng_write_call(&text, chat_format, call);
  free(text.passages.data);
  return finish(&text.text);
}

/* Returns the message's text followed by its calls, as the model would have written them. */
static const char *spell_calls(const struct ng_chat_format *chat_format, struct ng_message turn) {
  const char *const *strings = chat_format->tool_strings;
  struct ng_json_document calls = parse(turn.calls);
  struct ng_buffer text = {0};
  ng_json_print(&text, "%s%s", turn.text, *turn.text ? strings[NG_TOOL_AFTER_TEXT] : "");
  for (struct ng_json *call = calls.root->first; call; call = call->next) {
    append(&text, strings[call == calls.root->first ? NG_TOOL_CALL_BEFORE : NG_TOOL_CALL_BETWEEN]);
    ng_json_remove(call, "tool_call_id");
    if (NG_HAS_SYNTAX(chat_format))
      append(&text, spell_call(chat_format, call));
    else
      ng_json_write_spaced(&text, call, 0);
  }
  append(&text, strings[NG_TOOL_CALL_AFTER]);
  ng_json_free(&calls);
  return finish(&text);
}

static void write_calls(struct ng_buffer *out, const char *text) {
  struct ng_json_document calls = parse(text);
  for (struct ng_json *call = calls.root->first; call; call = call->next) {
    append(out, call == calls.root->first ? ",\"tool_calls\":[" : ",");
    ng_json_print(out, "{\"id\":%j,", ng_json_get(call, "tool_call_id"));
    ng_json_remove(call, "tool_call_id");
    ng_json_print(out, "\"type\":\"function\",\"function\":%j}", call);
  }
  append(out, "]");
  ng_json_free(&calls);
}

static void write_message(struct ng_buffer *out, const struct learner *learner,
                          struct ng_message turn) {
  const char *roles[] = {NULL, "system", "user", "assistant", learner->result_role, "assistant"};
  const char *text =
      turn.calls && learner->calls_in_text ? spell_calls(learner->format, turn) : turn.text;
  ng_json_print(out, "{\"role\":%q,\"content\":%q", roles[turn.speaker],
                turn.speaker == NG_ASSISTANT_PREFILL ? format("%s" CONTINUE_TAG " ", text) : text);
  if (turn.thought) /* transformers gives it under both names */
    ng_json_print(out, ",\"thinking\":%q,\"reasoning_content\":%q", turn.thought, turn.thought);
  if (turn.calls && !learner->calls_in_text)
    write_calls(out, turn.calls);
  if (turn.id)
    ng_json_print(out, ",\"tool_call_id\":%q", turn.id);
  if (turn.id && learner->names_results)
    ng_json_print(out, ",\"name\":%q", equal(turn.id, FIRST_ID) ? FIRST : SECOND);
  append(out, "}");
}

static bool ends_in_prefill(struct probe probe) {
  while (probe.turns[1].speaker)
    probe.turns++;
  return probe.turns->speaker == NG_ASSISTANT_PREFILL;
}

static void write_variables(struct ng_buffer *out, const struct learner *learner,
                            struct probe probe) {
  ng_json_print(out,
                "{%s\"documents\":null,\"tools\":%s,\"add_generation_prompt\":%s,\"messages\":[",
                learner->variables, probe.tools ? probe.tools : "null",
                probe.no_generation_prompt || ends_in_prefill(probe) ? "false" : "true");
  if (probe.system)
    ng_json_print(out, "{\"role\":\"system\",\"content\":%q},", probe.system);
  for (const struct ng_message *turn = probe.turns; turn->speaker; turn++) {
    write_message(out, learner, *turn);
    append(out, turn[1].speaker ? "," : "]}");
  }
}

static struct rendering cut_at_continue_tag(struct rendering rendering) {
  const char *tag = strstr(rendering.text, CONTINUE_TAG);
  if (!tag)
    return (struct rendering){.problem = "it does not show the last answer"};
  struct ng_passage kept = {rendering.text, (size_t)(tag - rendering.text), true};
  kept = ng_trim_ends(kept, starts_with(tag, CONTINUE_TAG " ") ? 0 : NG_TRIM_END);
  return (struct rendering){.text = copy(kept.text, kept.size)};
}

static struct rendering render_once(struct template *template, struct ng_buffer *variables) {
  for (size_t i = template->rendering_count; i-- > 0;)
    if (equal(template->renderings[i].variables, variables->data))
      return template->renderings[i].rendering;
  struct ng_json_document document = parse(variables->data);
  if (!document.root)
    fail("out of memory");
  struct rendering rendering = render_jinja(&template->program, document.root);
  ng_json_free(&document);
  PUSH(template->renderings, template->rendering_count) =
      (struct cached_rendering){finish(variables), rendering};
  return rendering;
}

struct rendering run_template(const struct learner *learner, struct probe probe) {
  struct ng_buffer variables = {0};
  write_variables(&variables, learner, probe);
  struct rendering rendering =
      render_once(probe.tools ? learner->tool_template : learner->template, &variables);
  free(variables.data);
  if (rendering.text && learner->bos &&
      !starts_with(rendering.text + strspn(rendering.text, " \n"), learner->bos))
    rendering.text = format("%s%s", learner->bos, rendering.text);
  if (rendering.text && learner->listed)
    rendering.text = replace_all(rendering.text, learner->listed, learner->plain_list);
  return rendering.text && ends_in_prefill(probe) ? cut_at_continue_tag(rendering) : rendering;
}

const char *text_of(const struct learner *learner, struct probe probe) {
  return or_empty(run_template(learner, probe).text);
}

bool agrees(const struct learner *learner, struct probe probe) {
  struct rendering theirs = run_template(learner, probe);
  if (!theirs.text)
    return theirs.raised;
  struct ng_toolset tools = {0};
  struct ng_buffer messages = {0};
  struct ng_tail ours = {0};
  if (probe.tools)
    ng_read_tools(&tools, probe.tools, strlen(probe.tools), (struct ng_call_style){0});
  struct ng_writer writer = ng_new_writer(learner->chat, learner->thinks, probe.system, &tools);
  writer.out = &ours;
  for (const struct ng_message *turn = probe.turns; turn->speaker; turn++) {
    ng_pack_message(&messages, *turn);
    ng_write_settled(&writer, &messages);
  }
  ng_write_messages(&writer, &messages, !probe.no_generation_prompt && !ends_in_prefill(probe));
  bool same = equal(ng_buffer_text(&ours.text, ""), theirs.text);
  ng_arena_free(&tools.arena);
  ng_free_tail(&ours);
  NG_FREE(messages.data, writer.system.data);
  return same;
}

void fit_trimming(const struct learner *learner, size_t mode, struct probe probe) {
  static const uint8_t starts[] = {0, NG_TRIM_START, NG_TRIM_FIRST_NEWLINES};
  static const uint8_t ends[] = {0, NG_TRIM_END, NG_TRIM_LAST_NEWLINES};
  for (size_t start = 0; start < COUNT(starts); start++)
    for (size_t end = 0; end < COUNT(ends); end++) {
      learner->format->modes[mode] = starts[start] | ends[end];
      if (agrees(learner, probe))
        return;
    }
  learner->format->modes[mode] = 0;
}

void fit_flag(const struct learner *learner, enum ng_chat_flag flag, struct probe probe) {
  if (agrees(learner, probe))
    return;
  learner->format->flags |= flag;
  if (!agrees(learner, probe))
    learner->format->flags &= ~(uint32_t)flag;
}

const char *before(const char *text, const char *word) {
  return strstr(text, word) ? copy(text, (size_t)(strstr(text, word) - text)) : "";
}

const char *after(const char *text, const char *word) {
  return strstr(text, word) ? strstr(text, word) + strlen(word) : "";
}

const char *between(const char *text, const char *first, const char *second) {
  return before(after(text, first), second);
}

const char *without_start(const char *text, const char *start) {
  return starts_with(text, start) ? text + strlen(start) : "";
}

const char *without_end(const char *text, const char *end) {
  return ends_with(text, end) ? copy(text, strlen(text) - strlen(end)) : "";
}

bool format_writes(const struct ng_chat_format *chat, const char *text) {
  for (size_t i = 0; i < NG_CHAT_STRINGS; i++)
    if (strstr(chat->strings[i], text))
      return true;
  for (size_t i = 0; i < NG_TOOL_STRINGS; i++)
    if (strstr(chat->tool_strings[i], text))
      return true;
  return chat->switched && format_writes(chat->switched, text);
}

struct ng_chat_format *new_chat_format(void) {
  struct ng_chat_format *chat_format = allocate(1, sizeof *chat_format);
  for (size_t i = 0; i < NG_CHAT_STRINGS; i++)
    chat_format->strings[i] = "";
  for (size_t i = 0; i < NG_TOOL_STRINGS; i++)
    chat_format->tool_strings[i] = "";
  for (size_t i = 0; i < NG_CHAT_WORDS; i++)
    chat_format->words[i] = "";
  return chat_format;
}
