/* What the steps of learning share (see learn.h): a way to write a test conversation, called a
 * probe; to render it with the real template; to cut strings out of that text; and to compare
 * the text with what the runtime's renderer makes of the format learnt so far. */
#ifndef PROBE_H
#define PROBE_H

#include "../../../runtime/prompt/transcript.h"
#include "jinja.h"

/* The texts of a probe's messages. No template contains these, so they are easy to find in its
 * output. */
#define SYSTEM "Zs0q"
#define USER "Zu1q"
#define ANSWER "Za2q"
#define LATER "Zl3q"
#define THOUGHT "Zt4q"

/* Surrounds a text with white space of which each ng_trimming leaves a different part. */
#define PADDED(text) "\n\n \t\n" text " \xC2\xA0\n \n"

/* TURNS(FROM_USER(USER), FROM_ASSISTANT(ANSWER)) is a list of messages with its terminator. */
#define FROM_USER(words) ((struct ng_message){NG_BY_USER, .text = (words)})
#define FROM_ASSISTANT(words) ((struct ng_message){NG_BY_ASSISTANT, .text = (words)})
#define TURNS(...) ((const struct ng_message[]){__VA_ARGS__, {0}})

/* A test conversation. It is rendered with the generation prompt, unless `no_generation_prompt`
 * is set or the last message is a prefill. */
struct probe {
  const char *system;             /* or NULL */
  const struct ng_message *turns; /* ends with a message by NG_BY_NOBODY */
  const char *tools;              /* JSON, or NULL */
  bool no_generation_prompt;
};

/* A parsed template. Its renderings are cached, because fitting runs the same probe many times. */
struct template {
  const char *text;
  struct program program;
  struct cached_rendering *renderings;
  size_t rendering_count;
};

/* The state of learning one format, for one setting of the switch for thinking. */
struct learner {
  struct template *template, *tool_template; /* the second renders probes that have tools */
  const char *variables;         /* as in struct chat_source, with the switch's setting */
  const char *bos;               /* as in struct chat_source */
  struct ng_chat_format *format; /* the one being learnt */
  struct ng_chat_format *chat;   /* the default format: `format`, or the one that switches to it */
  bool thinks;
  /* Calls are given to the template as part of the answer's text, instead of as `tool_calls`,
   * because it would drop them or not print them as JSON. */
  bool calls_in_text;
  /* For a template that rewords each tool, as Hermes' does: its list of the probe's tools, and
   * the plain JSON that replaces that list in each rendering. Otherwise NULL. */
  const char *listed, *plain_list;
  const char *result_role; /* the role that the template expects of a tool's result */
  const char *problem;     /* why the template is refused */
};

/* Renders the probe with the real template, as transformers' apply_chat_template would. */
struct rendering run_template(const struct learner *learner, struct probe probe);

/* Returns the text of run_template, or "" if the template fails. */
const char *text_of(const struct learner *learner, struct probe probe);

/* Whether the runtime's renderer gives the same text for the probe as the template does. It is
 * also true if the template raises an exception, since there is then no prompt to differ from. */
bool agrees(const struct learner *learner, struct probe probe);

/* Sets the format's entry for an ng_text_mode to the first trimming with which the probe agrees,
 * or to no trimming if none does. */
void fit_trimming(const struct learner *learner, size_t mode, struct probe probe);

/* Sets a flag of the format if the probe agrees with it and does not agree without it. */
void fit_flag(const struct learner *learner, enum ng_chat_flag flag, struct probe probe);

/* The next five functions cut a text at the first occurrence of a word, or remove a prefix or a
 * suffix. Each returns "" if what it looks for is absent. Callers need not test for that,
 * because a format with a wrong string fails its checks. */
const char *before(const char *text, const char *word);
const char *after(const char *text, const char *word);
const char *between(const char *text, const char *first, const char *second);
const char *without_start(const char *text, const char *start);
const char *without_end(const char *text, const char *end);

/* Returns a format in which every string is empty. */
struct ng_chat_format *new_chat_format(void);

#endif
