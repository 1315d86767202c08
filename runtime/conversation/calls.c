/* Selects the tools that a turn is offered, and builds the grammar of their calls; see calls.h. */
#include "calls.h"

#include "../tokenizer/tokenizer.h"

/* Moves past the list's next name, and gives it without the spaces around it. */
static struct ng_passage next_name(const char **list) {
  struct ng_passage name = {*list, strcspn(*list, ","), false};
  *list += name.size + (name.text[name.size] == ',');
  return ng_trim(name);
}

static bool is_named(const struct ng_tool *tool, struct ng_passage name) {
  return strlen(tool->name) == name.size && memcmp(tool->name, name.text, name.size) == 0;
}

int ng_select_named(ng_session *session, struct ng_offer *offer, const struct ng_toolset *set,
                    const char *named) {
  for (const char *list = named; list && *list;) {
    struct ng_passage name = next_name(&list);
    size_t i = 0;
    while (i < set->count && !is_named(&set->tools[i], name))
      i++;
    if (i == set->count)
      return ng_fail(session, NG_BAD_ARGUMENT, "there is no tool named '%.*s'",
                     name.size < 60 ? (int)name.size : 60, name.text);
  }
  for (size_t i = 0; i < set->count; i++) {
    bool wanted = !named;
    for (const char *list = named; !wanted && *list;)
      wanted = is_named(&set->tools[i], next_name(&list));
    if (wanted)
      ng_add_tool(&offer->trial, &set->tools[i]);
  }
  return NG_OK;
}

void ng_offer_trial(struct ng_offer *offer) {
  ng_buffer_swap(&offer->offered, &offer->trial);
  ng_buffer_clear(&offer->names);
  for (size_t i = 0; i < ng_tool_count(&offer->offered); i++)
    ng_json_print(&offer->names, i ? ",%q" : "[%q", ng_tool_at(&offer->offered, i)->name);
  ng_buffer_add(&offer->names, offer->names.size ? "]" : "[]");
}

/* To the grammar, a call is an object with a single member. Its key is the whole text
 * "name":"...","arguments", and its value is the tool's arguments. Choosing a key thus chooses
 * the tool, and with it the schema of what follows. */
const struct ng_rule *ng_calls_grammar(struct ng_offer *offer, const ng_options *options) {
  size_t count = ng_tool_count(&offer->offered);
  ng_buffer_clear(&offer->keys);
  for (size_t i = 0; i < count; i++) {
    const struct ng_tool *tool = ng_tool_at(&offer->offered, i);
    ng_buffer_append(&offer->keys, &(struct ng_literal){tool->call, .value = tool->arguments},
                     sizeof(struct ng_literal));
  }
  bool one = offer->schema.tools && ng_model.description.schema_replaces_tools,
       any = count && !offer->keys.failed;
  offer->call = (struct ng_alternative){
      .type = NG_JSON_OBJECT, 1, 1, offer->keys.data, count, .possible = any};
  offer->list = (struct ng_alternative){.type = NG_JSON_ARRAY,
                                        any && (one || options->must_call),
                                        one || options->one_call ? 1 : UINT32_MAX,
                                        .item = &offer->calls,
                                        .possible = true};
  offer->calls = (struct ng_rule){&offer->call, .possible = any};
  offer->root = (struct ng_rule){&offer->list, .possible = true};
  if (any)
    ng_sort_literals(&offer->call);
  return &offer->root;
}

const struct ng_tool *ng_tool_of(const struct ng_offer *offer, const struct ng_json *call) {
  size_t i = 0;
  while (!ng_json_is(call->first, ng_tool_at(&offer->offered, i)->shown))
    i++; /* the grammar allows no other name */
  return ng_tool_at(&offer->offered, i);
}
