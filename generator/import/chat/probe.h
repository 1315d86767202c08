/* Runs a chat template on conversations of words that no template has, and cuts up what it gives.
 */
#ifndef PROBE_H
#define PROBE_H

#include "../../../runtime/prompt/chat_form.h"
#include "jinja.h"

#define SYSTEM "Zs0q"
#define USER "Zu1q"
#define ANSWER "Za2q"

struct template {
  const char *text, *path;
  struct binding *variables;
};

/* Returns the message. */
struct datum add_message(struct datum messages, const char *role, const char *content);
struct rendering run_template(const struct template *template, struct datum messages, bool asks);

/* What the runtime has rendered. Frees the passages. */
const char *text_of(struct ng_passages *passages);

/* These give "" for what is not there, and so a form that fails its last check. */
const char *before(const char *text, const char *word);
const char *after(const char *text, const char *word);
const char *without_end(const char *text, const char *end);

#endif
