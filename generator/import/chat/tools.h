/* The third step of learning (see learn.h): finds how a template shows tool definitions, calls
 * and results. The model always writes calls as JSON, so for some templates the format can only
 * come close. */
#ifndef CHAT_TOOLS_H
#define CHAT_TOOLS_H

#include "probe.h"

/* How closely the format follows the template. */
enum tool_fit {
  TOOLS_EXACT,
  TOOLS_AS_JSON, /* the template rewords each tool, as Hermes' does; the format lists plain JSON */
  CALLS_AS_JSON, /* it prints calls in another syntax, as LFM2.5's does; the format has JSON */
  CALLS_AS_TEXT, /* it drops earlier calls, as Granite 3.3's does; the format keeps them */
  TOOLS_FALLBACK /* nothing could be learnt, so fallback_tools.h must be used */
};

/* Fills in the strings and flags for tools in the learner's format. If the result is
 * TOOLS_FALLBACK, the format is left unchanged. */
enum tool_fit find_tools(const struct learner *learner, const struct ng_tokenizer *tokenizer);

#endif
