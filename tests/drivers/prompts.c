/* prompts CHECKPOINT CONVERSATIONS: prints the ids of each conversation of a JSON list, or why a
 * program would refuse it, one to a line. It compiles no model, so hundreds of templates can be
 * tried. */
#include "../../generator/import/import.h"
#include "../../generator/spec/reader.h"
#include "../../generator/support/json_file.h"
#include "../../runtime/prompt/refusals.h"

#include <stdio.h>

static const char *text_in(const struct ng_json *object, const char *key) {
  return ng_given(object, key) ? ng_given(object, key)->text : NULL;
}

static struct ng_message read_message(const struct ng_json *json) {
  static const char *const roles[] = {"", "system", "user", "assistant", "tool", "resumed"};
  struct ng_message message = {NG_BY_NOBODY, or_empty(text_in(json, "content")),
                               or_empty(text_in(json, "reasoning_content")),
                               or_empty(text_in(json, "calls")),
                               or_empty(text_in(json, "tool_call_id"))};
  while (!equal(roles[message.speaker], or_empty(text_in(json, "role"))))
    message.speaker++;
  return message;
}

/* As a session would: each message is added alone. Returns a refusal, or NULL. */
static const char *write_talk(struct ng_writer *writer, const struct ng_json *first,
                              struct ng_buffer *messages) {
  enum ng_speaker last = NG_BY_NOBODY;
  for (const struct ng_json *json = first; last != NG_ASSISTANT_PREFILL; json = json->next) {
    struct ng_message message = read_message(json);
    uint32_t refused = ng_edge_cases(writer, last, message) & writer->chat->refused;
    struct ng_passage word = ng_refused_word(writer, message);
    if (refused || word.size)
      return refused ? ng_name_edge_case(refused) : copy(word.text, word.size);
    if (!json)
      break;
    ng_pack_message(messages, message);
    ng_write_settled(writer, messages);
    last = message.speaker;
  }
  ng_write_messages(writer, messages, last != NG_ASSISTANT_PREFILL);
  return NULL;
}

static void print_prompt(const struct model *model, const struct ng_json *talk) {
  const char *tools = text_in(talk, "tools");
  const struct ng_json *switched = ng_given(talk, "thinking");
  bool thinks = switched ? ng_json_is_true(switched) : !(model->chat->flags & NG_CHAT_THINKING_OFF);
  struct ng_toolset set = {0};
  struct ng_buffer messages = {0}, ids = {0}, line = {0};
  struct ng_tail text = {0};
  if (tools && !ng_read_tools(&set, tools, strlen(tools), (struct ng_call_style){0}))
    fail("%s", set.arena.error);
  struct ng_writer writer = ng_new_writer(model->chat, thinks, text_in(talk, "system"), &set);
  writer.out = &text;
  const char *refusal = write_talk(&writer, ng_json_get(talk, "messages")->first, &messages);
  ng_encode_tail(model->tokenizer, &text, &ids);
  for (size_t i = 0; i < ids.size / sizeof(int32_t); i++)
    ng_json_print(&line, i ? ",%u" : "%u", (size_t)((int32_t *)ids.data)[i]);
  const char *list = finish(&line);
  ng_json_print(&line, refusal ? "%q" : "[%s]", refusal ? refusal : list);
  puts(finish(&line));
  ng_arena_free(&set.arena);
  ng_free_tail(&text);
  NG_FREE(messages.data, ids.data, writer.system.data);
}

int main(int count, char **arguments) {
  if (count != 3)
    fail("usage: prompts CHECKPOINT CONVERSATIONS");
  const struct model *model = import_model(read_spec(arguments[1]));
  if (!model->chat)
    fail("no chat template");
  for (const struct ng_json *talk = read_json(open_file(arguments[2])).value->first; talk;
       talk = talk->next)
    print_prompt(model, talk);
  return 0;
}
