#include "tool_prompt.h"

static void add_written(struct ng_buffer *text, struct ng_passages *passages) {
  ng_add_passage(passages, (struct ng_passage){ng_buffer_text(text, ""), text->size, false});
  passages->tail.text.failed |= text->failed;
  free(text->data);
}

static void add_marked(const struct ng_chat_form *form, enum ng_tool_string which,
                       struct ng_passages *passages) {
  ng_add_passage(passages, ng_marked(form->tool_strings[which]));
}

static void add_tool(const struct ng_chat_form *form, const struct ng_tool *tool,
                     struct ng_passages *passages) {
  struct ng_buffer wrapped = {0}, text = {0};
  ng_json_print(&wrapped, "{\"type\":\"function\",\"function\":%s}", tool->text);
  struct ng_json_document document = ng_json_parse(ng_buffer_text(&wrapped, ""), wrapped.size);
  if (document.root)
    ng_json_write_spaced(&text, document.root, form->tool_indent);
  text.failed |= !document.root;
  add_written(&text, passages);
  ng_json_free(&document);
  free(wrapped.data);
}

void ng_open_with_tools(const struct ng_chat_form *form, const char *system,
                        const struct ng_toolset *set, struct ng_passages *passages) {
  for (const char *at = form->tool_strings[system ? NG_TOOL_OPENING_SYSTEM : NG_TOOL_OPENING];
       *at;) {
    size_t size = strcspn(at, NG_TOOL_SYSTEM NG_TOOL_LIST);
    ng_add_dated(form, (struct ng_passage){at, size, true}, passages);
    at += size;
    if (system && *at == *NG_TOOL_SYSTEM)
      ng_add_passage(passages, ng_system_as_shown(form, system));
    for (size_t i = 0; *at == *NG_TOOL_LIST && i < set->count; i++) {
      if (i)
        add_marked(form, NG_TOOL_BETWEEN, passages);
      add_tool(form, &set->tools[i], passages);
    }
    at += *at != 0;
  }
  passages->in_user = form->habits & NG_CHAT_TOOLS_IN_USER;
}

void ng_add_calls_after(const struct ng_chat_form *form, const char *text,
                        const struct ng_json *calls, struct ng_passages *passages) {
  if (ng_as_shown(form, true, text).size)
    add_marked(form, NG_TOOL_AFTER_TEXT, passages);
  for (const struct ng_json *call = calls->first; call; call = call->next) {
    struct ng_buffer written = {0};
    add_marked(form, call == calls->first ? NG_TOOL_CALL_BEFORE : NG_TOOL_CALL_BETWEEN, passages);
    ng_json_print(&written, "{\"name\": %j, %q: ", ng_json_get(call, "name"),
                  form->tool_strings[NG_TOOL_ARGUMENTS_KEY]);
    ng_json_write_spaced(&written, ng_json_get(call, "arguments"), 0);
    ng_buffer_add(&written, "}");
    add_written(&written, passages);
  }
  add_marked(form, NG_TOOL_CALL_AFTER, passages);
}

void ng_add_calling_turn(const struct ng_chat_form *form, const char *text,
                         const struct ng_json *calls, bool recent, struct ng_passages *passages) {
  if (form->habits & NG_CHAT_CALLS_ALONE)
    text = "";
  if (recent && ng_keeps_thought(form, text)) {
    ng_resume_turn(form, text, passages);
  } else {
    ng_add_string(form, NG_CHAT_ASSISTANT_BEFORE, passages);
    ng_add_answer(form, text, passages);
  }
  ng_add_calls_after(form, text, calls, passages);
  ng_add_string(form, NG_CHAT_ASSISTANT_AFTER, passages);
}

void ng_add_tool_result(const struct ng_chat_form *form, const char *text, bool first,
                        struct ng_passages *passages) {
  struct ng_buffer written = {0};
  add_marked(form, first ? NG_TOOL_RESULT_BEFORE : NG_TOOL_RESULT_BETWEEN, passages);
  ng_json_print(&written, form->habits & NG_CHAT_QUOTES_RESULTS ? "%q" : "%s", text);
  add_written(&written, passages);
}
