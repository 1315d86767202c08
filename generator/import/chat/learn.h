/* Learns a chat format (runtime/prompt/chat_format.h) from a Jinja chat template. The template's
 * source is not analysed. It is run as a black box on test conversations, called probes:
 *
 *   1. turns.c cuts the output for simple probes at their messages, which gives the strings around
 *      each turn, and tries each trimming until the runtime's renderer agrees with the template.
 *   2. checks.c compares the two on harder probes. A mismatch on an ordinary one refuses the
 *      template. A mismatch on an edge case makes the program refuse that case.
 *   3. tools.c does both for tools, calls and results, or falls back to needlegen's own prompt.
 *      syntaxes.c helps it with calls that are not JSON.
 *
 * A template with a switch for thinking is learnt twice, once for each setting. */
#ifndef CHAT_LEARN_H
#define CHAT_LEARN_H

#include "../../../runtime/prompt/call_syntax.h"
#include "../../../runtime/prompt/transcript.h"
#include "../../spec/spec.h"
#include "jinja.h"

/* A template, and what is needed to run it. */
struct chat_source {
  const char *path;                 /* of the file that has the template, for errors and notes */
  const char *template, *for_tools; /* `for_tools` is the `tool_use` template, or NULL */
  /* The template's variables, as JSON members that each end in a comma: "bos_token":"<s>", */
  const char *variables;
  const char *bos; /* put before any rendering that lacks it; NULL for none */
  const struct ng_tokenizer *tokenizer;
};

/* Returns the format, or ends the build with the reason why the template is not recognised.
 * Prints a note if prompts with tools will differ from the template's. */
const struct ng_chat_format *learn_chat_format(struct chat_source source);

/* probe.c has what the steps of learning share: a way to write a test conversation,
 * called a probe; to render it with the real template; to cut strings out of that text; and to
 * compare the text with what the runtime's renderer makes of the format learnt so far. */

/* The markers that are the texts of a probe's messages. No template contains these, so they are
 * easy to find in its output. LATER is for any message that follows the first user message's
 * answer. */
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
#define THREE_TURNS TURNS(FROM_USER(USER), FROM_ASSISTANT(ANSWER), FROM_USER(LATER))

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
  bool names_results;      /* a result is given its tool's `name`, which FunctionGemma requires */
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

/* Returns the text of a call, an object with `name` and `arguments`, in the format's syntax. */
const char *spell_call(const struct ng_chat_format *chat_format, const struct ng_json *call);

/* Whether a prompt in this format, or in the one that it switches to, may get `text` from it. */
bool format_writes(const struct ng_chat_format *chat, const char *text);

/* Returns a format in which every string is empty. */
struct ng_chat_format *new_chat_format(void);

/* turns.c is the first step of learning. It finds the strings that a template puts around
 * each turn, how it trims each kind of message, and what it does with thoughts. The results are
 * hypotheses, which checks.c then tests. */

/* Fills in everything in the learner's format that does not concern tools or refusals. */
void find_turns(const struct learner *learner);

/* Finds the preamble for each ng_system_kind. `first` is NG_CHAT_PREAMBLE, with NULL for the
 * other two arguments, or NG_CHAT_TOOL_PREAMBLE. In that case `tools` is the JSON of the probe's
 * tools, and `listed` is the template's text for them, which becomes a placeholder. */
void find_preambles(const struct learner *learner, size_t first, const char *tools,
                    const char *listed);

/* Returns a probe in which `answer` has the given age. For NG_LAST the answer is a prefill. */
struct probe probe_with_answer(const struct ng_chat_format *chat_format, enum ng_age age,
                               struct ng_message answer);

/* checks.c is the second step of learning. It tests a format against the template, on
 * conversations that are harder than those it was learnt from. */

/* Returns whether the format renders every ordinary probe as the template does. If not,
 * `learner->problem` says why. It also tries each edge case, and each word that the template
 * searches for, and records in `learner->chat` those that the program must refuse. */
bool check_turns(struct learner *learner);

/* Whether the probe cannot lead to a wrong prompt: either it agrees, or the program would refuse
 * it. */
bool is_safe(const struct learner *learner, struct probe probe);

/* tools.c is the third step of learning. It finds how a template shows tool definitions,
 * calls and results. For some templates the format can only come close. */

/* How closely the format follows the template. */
enum tool_fit {
  TOOLS_EXACT,
  TOOLS_TIDIED,  /* it misplaces commas in some declarations, as Gemma 4's first did */
  TOOLS_AS_JSON, /* the template rewords each tool, as Hermes' does; the format lists plain JSON */
  CALLS_AS_JSON, /* it prints calls in a syntax that is not known; the format has JSON */
  CALLS_AS_TEXT, /* it drops or moves calls, as Granite 3.3's does; the format keeps them */
  TOOLS_FALLBACK /* nothing could be learnt, so fallback_tools.c must be used */
};

/* Fills in the strings and flags for tools in the learner's format. If the result is
 * TOOLS_FALLBACK, the format is left unchanged. */
enum tool_fit find_tools(const struct learner *learner, const struct ng_tokenizer *tokenizer);

/* syntaxes.c has the table of the syntaxes of calls other than JSON, and learns what comes with
 * them. */

/* Sets the format's syntax to a row of the table, with these ng_syntax_style bits. Returns false if
 * the table has no such row. */
bool set_syntax(struct ng_chat_format *chat_format, size_t row, unsigned style);

/* Sets the format's syntax to the one in which the template prints calls, and returns the text of
 * the call of FIRST (tool_probes.h) in it. Returns NULL, and sets none, if no known syntax fits. */
const char *find_syntax(const struct learner *learner);

/* Sets the format's syntax to Python's, for a template that prints no calls. */
void use_python_syntax(struct ng_chat_format *chat_format);

/* Sets NG_MODE_DECLARATIONS if the template declares tools in Gemma's notation, and returns whether
 * it does. The syntax must be set first. */
bool find_declarations(const struct learner *learner);

/* Whether the format also agrees with the template on schemas that have no descriptions. */
bool declares_exactly(const struct learner *learner);

/* Finds the strings for results, for a template that has joints (NG_TOOL_JOINTS). `call` is what
 * find_syntax returned, and the other strings for calls must be set. */
void find_joints(const struct learner *learner, const char *call);

/* fallback_tools.c has needlegen's own prompt for tool calling. It is used when a template has no
 * tools, or shows them in a way that cannot be learnt. */

/* Sets all the format's strings for tools. Instructions and the list of tools go in the system
 * turn, or without one in the first user turn. Calls go between <tool_call> and </tool_call>,
 * and results come back as a user turn. */
void use_fallback_tools(struct ng_chat_format *chat_format);

/* Sets only the strings for calls, for a template that lists tools but does not print calls as
 * JSON. The delimiters are chosen by a well-known token, such as <|tool_call_start|>, that the
 * template or else the tokenizer has. Returns false if neither has one. */
bool use_known_delimiters(struct ng_chat_format *chat_format, const char *template,
                          const struct ng_tokenizer *tokenizer);

/* from_spec.c makes a chat format from the strings under `chat` in a spec, which serve a model
 * whose template is missing or not recognised. */

/* Returns the format. A string that the spec leaves out is empty, nothing is trimmed, and tools
 * get the fallback prompt. */
const struct ng_chat_format *chat_format_from_spec(const struct spec *spec);

#endif
