/* The tools of a conversation, those that a turn is offered, and the grammar of calling them. */
#ifndef NG_CALLS_H
#define NG_CALLS_H

#include "../api/text.h"
#include "../prompt/tools.h"
#include "../session/session.h"

/* Starts as all zero. */
struct ng_offer {
  struct ng_toolset declared;
  struct ng_toolset schema;        /* one tool, whose arguments are the answer's schema */
  struct ng_buffer embeddings;     /* of the declared tools, for a form that needs them */
  bool from_spec;                  /* those tools are the spec's */
  struct ng_buffer offered, trial; /* const struct ng_tool *: for the last turn, and for this one */
  struct ng_buffer names;          /* of those offered, as JSON */
  bool called;                     /* the last answer did, so a result may follow */
  struct ng_buffer keys;           /* these are the grammar's */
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

/* Puts on trial the tools with these names, between commas; with NULL, all. Returns a status. */
int ng_select_named(ng_session *session, struct ng_offer *offer, const struct ng_toolset *set,
                    const char *named);

/* Those on trial become the offered ones. */
void ng_offer_trial(struct ng_offer *offer);

/* For a JSON list of calls of the offered tools; the offer's `calls` is then the rule for one. */
const struct ng_rule *ng_calls_grammar(struct ng_offer *offer, const ng_options *options);

/* For a call that the grammar allowed. */
const struct ng_tool *ng_tool_of(const struct ng_offer *offer, const struct ng_json *call);

#endif
