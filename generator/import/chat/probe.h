/* Runs a chat template on conversations of words that no template has, cuts up what it gives, and
 * compares it with what a form gives. */
#ifndef PROBE_H
#define PROBE_H

#include "../../../runtime/prompt/transcript.h"
#include "jinja.h"

#define SYSTEM "Zs0q"
#define USER "Zu1q"
#define ANSWER "Za2q"
#define LATER "Zl3q"
#define THOUGHT "Zt4q"

/* Each way of trimming leaves something else of this. */
#define PADDED(text) "\n\n \t\n" text " \xC2\xA0\n \n"

#define FROM_USER(words) ((struct ng_message){NG_BY_USER, .text = (words)})
#define FROM_ASSISTANT(words) ((struct ng_message){NG_BY_ASSISTANT, .text = (words)})
#define TURNS(...) ((const struct ng_message[]){__VA_ARGS__, {0}})

/* It asks for an answer, unless it is `closed` or its last turn is to be resumed. */
struct probe {
  const char *system;
  const struct ng_message *turns;
  const char *tools; /* JSON, or NULL */
  bool no_generation_prompt;
};

struct template {
  const char *text;
  struct program program;
  struct cached_rendering *renderings; /* its runs so far */
  size_t rendering_count;
};

/* A form that is being learnt, for one setting of the switch for thinking. */
struct learner {
  struct template *template, *tool_template;
  const char *variables; /* members of a JSON object, each with a comma after it */
  const char *bos;       /* starts each prompt that lacks it; NULL for none */
  struct ng_chat_format *format;
  struct ng_chat_format *chat; /* the model's: the same form, or one that switches to it */
  bool thinks;
  bool calls_in_text; /* the template is given calls as the text that the model wrote */
  const char *listed, *plain_list; /* its own list of tools, and what stands in for that */
  const char *result_role;
  const char *problem; /* why the template is refused */
};

struct rendering run_template(const struct learner *learner, struct probe probe);

/* Gives "" where the template fails. */
const char *text_of(const struct learner *learner, struct probe probe);

/* Whether the form gives the template's text, or the template raises an exception. */
bool agrees(const struct learner *learner, struct probe probe);

/* Sets one of the form's ways to a trimming with which it agrees, or else to none. */
void fit_trimming(const struct learner *learner, size_t mode, struct probe probe);

/* Gives the form a habit, if it agrees only with that. */
void fit_flag(const struct learner *learner, enum ng_chat_flag flag, struct probe probe);

/* These give "" for what is not there, and so a form that fails its checks. */
const char *before(const char *text, const char *word);
const char *after(const char *text, const char *word);
const char *between(const char *text, const char *first, const char *second);
const char *without_start(const char *text, const char *start);
const char *without_end(const char *text, const char *end);

/* With every string empty. */
struct ng_chat_format *new_chat_format(void);

#endif
