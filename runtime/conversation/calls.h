/* The tools of a conversation, the selection of them that one turn is offered, and the grammar
 * that constrains a call of those. */
#ifndef NG_CALLS_H
#define NG_CALLS_H

#include "../api/text.h"
#include "../prompt/tools.h"
#include "../session/session.h"

/* A conversation's tools and schema. It starts as all zero. */
struct ng_offer {
  /* All the tools that the caller or the spec has given. */
  struct ng_toolset declared;
  struct ng_toolset schema;    /* one tool, whose arguments are the answer's schema */
  struct ng_buffer embeddings; /* of the declared tools, for Needle to retrieve them by */
  bool from_spec;              /* those tools are the spec's */
  /* Arrays of pointers to tools. `offered` has those of the last turn that was kept. `trial` has
   * those of the turn that is being planned, which may yet fail. */
  struct ng_buffer offered, trial;
  struct ng_buffer names; /* of those offered, as JSON */
  bool called;            /* the last answer made calls, so a result may follow */
  struct ng_buffer keys;  /* this and the rest are built by ng_calls_grammar */
  struct ng_alternative call, list;
  struct ng_rule calls, root;
};

static inline size_t ng_tool_count(const struct ng_buffer *tools) {
  return tools->size / sizeof(const struct ng_tool *);
}

static inline const struct ng_tool *ng_tool_at(const struct ng_buffer *tools, size_t index) {
  return ((const struct ng_tool *const *)tools->data)[index];
}

static inline void ng_add_tool(struct ng_buffer *tools, const struct ng_tool *tool) {
  ng_buffer_append(tools, (const void *)&tool, sizeof(const struct ng_tool *));
}

/* After this no result is awaited, and the next turn selects its tools anew. */
static inline void ng_forget_calls(struct ng_offer *offer) {
  ng_buffer_clear(&offer->offered);
  offer->called = false;
}

/* Appends to `trial` the tools of `set` that the comma-separated list names, or all of them if
 * it is NULL. Returns a status. */
int ng_select_named(ng_session *session, struct ng_offer *offer, const struct ng_toolset *set,
                    const char *named);

/* Makes the tools in `trial` the offered ones, once their turn is kept. */
void ng_offer_trial(struct ng_offer *offer);

/* Returns the grammar of a JSON list of calls of the offered tools. Afterwards the offer's
 * `calls` is the grammar of a single call. */
const struct ng_rule *ng_calls_grammar(struct ng_offer *offer, const ng_options *options);

/* Returns the tool of a call, which must be one that the grammar allowed. */
const struct ng_tool *ng_tool_of(const struct ng_offer *offer, const struct ng_json *call);

#endif
