/* The interactive chat on a terminal, with its commands. A turn or a command that fails neither
 * ends the chat nor changes the conversation.
 *
 * Lines come straight from the terminal, or under --editor from the line editor of `needlegen
 * run`. The chat then writes its input prompt to a socket and reads the typed line back, each
 * followed by a NUL. */
#define _XOPEN_SOURCE 700
#include "../conversation/conversation.h"
#include "../support/utf8.h"
#include "text.h"

#include <errno.h>
#include <unistd.h>
#ifndef __wasm__
#include <signal.h>
#endif

#define PROMPT "> "
#define QUOTES "\"\"\""

enum { QUOTE_BYTES = sizeof QUOTES - 1 };

struct chat {
  ng_session *session;
  ng_query query;
  FILE *editor; /* NULL without one */

  /* The file that was last saved or loaded, which /save may replace while it has that content. */
  struct ng_buffer file, content;

  bool over;
};

static volatile int interrupted, at_own_prompt;

#ifndef __wasm__
static void on_interrupt(int number) {
  static const char hint[] = "\nCtrl-D or /bye ends the chat.\n" PROMPT;
#ifdef _WIN32
  signal(number, on_interrupt);
#endif
  interrupted = number;
  if (at_own_prompt)
    (void)!write(STDERR_FILENO, hint, sizeof hint - 1);
}
#endif

static void catch_interrupts(void) {
#if defined(_WIN32)
  signal(SIGINT, on_interrupt);
#elif !defined(__wasm__)
  sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt, .sa_flags = SA_RESTART}, NULL);
#endif
}

static int is_interrupted(void *user) {
  (void)user;
  return interrupted;
}

/* Reads one line, and returns false at the end of the input. Afterwards, `interrupted` says
 * whether Ctrl-C was pressed while it waited. */
static bool read_line(const struct chat *chat, const char *prompt, struct ng_buffer *line) {
  int byte = 0, end = chat->editor ? 0 : '\n';
  interrupted = false;
  at_own_prompt = !chat->editor;
  if (!chat->editor)
    fputs(prompt, stderr);
  else if (write(fileno(chat->editor), prompt, strlen(prompt) + 1) < 0)
    return false;
  ng_buffer_clear(line);
  while ((byte = getc(chat->editor ? chat->editor : stdin)) != EOF && byte != end)
    ng_buffer_append(line, &(char){(char)byte}, byte != 0);
  at_own_prompt = false;
  ng_buffer_add(line, "\n");
  if (line->failed)
    ng_cli_exit(1, "out of memory");
  return byte != EOF;
}

static bool warn_if_cut(const struct chat *chat, const char *line) {
  bool cut = !chat->editor && ng_cli_may_be_cut(line);
  if (cut)
    ng_cli_warn(NG_CLI_CUT ", so the turn is dropped; break it into shorter lines between " QUOTES
                           " and " QUOTES ", or use --prompt-file or `needlegen run`");
  return cut;
}

/* Reads one message: a line, or the lines between triple quotes, as `quoted` then says. Returns
 * NULL at the end of the input, and an empty text if the terminal cut one of the lines short. */
static char *read_text(const struct chat *chat, struct ng_buffer *text, bool *quoted) {
  struct ng_buffer line = {0};
  char *whole = NULL;
  bool cut = false;
  *quoted = false;
  while (!whole && read_line(chat, *quoted ? "... " : PROMPT, &line)) {
    cut = warn_if_cut(chat, line.data) || (cut && !interrupted);
    const char *start = ng_tidy_text(line.data);
    if (*quoted && !interrupted) {
      ng_buffer_add(text, text->size ? "\n" : "");
    } else {
      ng_buffer_clear(text);
      *quoted = strncmp(start, QUOTES, QUOTE_BYTES) == 0;
      start += *quoted ? QUOTE_BYTES : 0;
    }
    size_t size = strlen(start);
    bool closes = *quoted && size >= QUOTE_BYTES && strcmp(start + size - QUOTE_BYTES, QUOTES) == 0;
    ng_buffer_append(text, start, closes ? size - QUOTE_BYTES : size);
    if (text->failed)
      ng_cli_exit(1, "out of memory");
    if (closes || !*quoted)
      whole = ng_tidy_text(text->data);
  }
  if (whole && cut)
    *whole = 0;
  free(line.data);
  return whole;
}

/* The first token comes from the prefill. Each later one took a decoding step, and so did the
 * stop token. */
static void print_speed(const struct chat *chat, double start, double first) {
  const ng_result *answer = ng_last_result(chat->session);
  double seconds = ng_seconds() - first;
  size_t passes = answer->count - (answer->count && answer->ending != NG_ENDED_BY_MODEL);
  fprintf(stderr, "[%s%zu token%s", answer->ending == NG_ENDED_BY_CALLBACK ? "stopped after " : "",
          answer->count, answer->count == 1 ? "" : "s");
  if (first > 0 && seconds > 0)
    fprintf(stderr, ", %.1f tokens/s, the first in %.2f s", (double)passes / seconds,
            first - start);
  /* Tokens that a schema forced are in the context, but are fed only with the next pass. The last
   * pending token is not counted, since it may not fit. */
  size_t pending = ng_count(&chat->session->conversation->sequence.pending);
  if (!ng_describe()->endless)
    fprintf(stderr, "; context %zu of %zu", ng_position(chat->session) + pending - (pending > 0),
            ng_describe()->context);
  fputs("]\n\n", stderr);
}

static void advise_on_context(void) {
  fputs("The conversation is kept: /save FILE writes it down, and /reset starts a new one.\n"
        "For more room, build with a larger max_seq_len in the spec, or start with --truncate.\n",
        stderr);
}

static void report_failure(const struct chat *chat, int status) {
  if (status == NG_INTERRUPTED)
    fputs("\n[stopped; that turn is no part of the conversation]\n\n", stderr);
  else
    ng_cli_warn("%s", ng_error(chat->session));
  if (status == NG_CONTEXT_OVERFLOW)
    advise_on_context();
}

static void take_turn(struct chat *chat, const char *text) {
  double start = ng_seconds(), first = 0;
  chat->query.text = text;
  int status = ng_cli_answer(chat->session, chat->query, &first);
  if (status) {
    report_failure(chat, status);
    return;
  }
  chat->query.options.seed +=
      !ng_cli_value("--seed"); /* so that asking again may give another answer */
  if (ng_last_result(chat->session)->ending == NG_ENDED_BY_CONTEXT) {
    ng_cli_warn("the context is full, so the answer was cut");
    advise_on_context();
  }
  print_speed(chat, start, first);
}

static void set_text(struct ng_buffer *buffer, const char *text) {
  ng_buffer_clear(buffer);
  ng_buffer_add(buffer, text);
}

static void set_system(struct chat *chat, const char *text) {
  if (ng_reread_history(chat->session, text))
    ng_cli_warn("the system message stays as it was: %s", ng_error(chat->session));
  else
    fputs("The system message is set.\n", stderr);
}

static void reset(struct chat *chat, const char *nothing) {
  (void)nothing;
  ng_reset(chat->session);

  ng_buffer_clear(&chat->file);
  fputs("This is a new conversation.\n", stderr);
}

static void save(struct chat *chat, const char *typed) {
  struct ng_buffer list = {0};
  ng_write_history(&chat->session->conversation->history, NULL, &list);
  char *path = ng_cli_path(typed);
  bool known = ng_cli_is_same(path, ng_buffer_text(&chat->file, ""));
  const char *problem =
      list.failed ? "out of memory" : ng_cli_save(path, list.data, known ? &chat->content : NULL);
  if (problem) {
    ng_cli_warn("%s: %s; nothing was saved", path, problem);
  } else {
    set_text(&chat->file, path);
    ng_buffer_swap(&chat->content, &list);
    fprintf(stderr, "Saved in %s.\n", path);
  }
  NG_FREE(list.data, path);
}

/* A chat that filled the context was saved whole, and so it opens, though it has no room for a
 * turn. It is refused only where it would replace a conversation that can go on. */
static bool replace_conversation(const struct chat *chat, const char *path,
                                 const struct ng_json *list) {
  ng_session *session = chat->session;
  int status = ng_replace_messages(session, list, !chat->query.truncate);
  bool taken =
      !status || (status == NG_CONTEXT_OVERFLOW && !session->conversation->history.messages.size &&
                  !ng_replace_messages(session, list, false));
  if (status)
    ng_cli_warn("%s: %s; %s", path, ng_error(chat->session),
                taken ? "it has no room for another turn" : "the conversation stays as it was");
  return taken;
}

static bool are_messages(const struct ng_json *list) {
  for (const struct ng_json *message = list->first; message; message = message->next)
    if (!ng_is_text(ng_json_get(message, "role")))
      return false;
  return list->type == NG_JSON_ARRAY;
}

static bool load_list(struct chat *chat, const char *path, const struct ng_buffer *content) {
  struct ng_json_document list = ng_json_parse(content->data, content->size);

  bool taken = false;
  if (!list.root)
    ng_cli_warn("%s: byte %zu: not valid JSON: %s", path, list.error_offset + 1, list.error);
  else if (!are_messages(list.root))
    ng_cli_warn("%s: this is not a list of messages, each with a role", path);
  else
    taken = replace_conversation(chat, path, list.root);
  ng_json_free(&list);
  return taken;
}

/* The file does not become the chat's own, since /save would replace it with JSON. */
static void load_state(struct chat *chat, const char *path) {
  if (ng_load(chat->session, path)) {
    ng_cli_warn("%s: %s; the conversation stays as it was", path, ng_error(chat->session));
    return;
  }
  ng_buffer_clear(&chat->file);
  fprintf(stderr, "Loaded %s.\n", path);
}

static void load(struct chat *chat, const char *typed) {
  struct ng_buffer content = {0};
  char *meant = ng_cli_path(typed);
  /* A file may have quotes or a backslash in its very name. */
  const char *path = !ng_file_exists(meant) && ng_file_exists(typed) ? typed : meant;
  if (ng_is_special_file(path)) {
    ng_cli_warn("%s: this is not a regular file", path);
  } else if (!ng_read_file(path, NG_CLI_MAX_TEXT, &content) &&
             !ng_is_state(content.data, content.size)) {
    ng_cli_warn("%s: %s", path, strerror(errno));
  } else if (ng_is_state(content.data, content.size)) {
    load_state(chat, path);
  } else if (load_list(chat, path, &content)) {

    set_text(&chat->file, path);
    ng_buffer_swap(&chat->content, &content);
    fprintf(stderr, "Loaded %s.\n", path);
  }
  NG_FREE(content.data, meant);
}

static void leave(struct chat *chat, const char *nothing) {
  (void)nothing;
  chat->over = true;
}

static void help(struct chat *chat, const char *nothing);

/* A command without help is an alias that people are likely to try. */
static const struct command {
  const char *name, *argument, *help;
  void (*run)(struct chat *chat, const char *argument);
  bool needs_template;
} commands[] = {{"/reset", "", "start a new conversation", .run = reset},
                {"/system", "TEXT", "set the system message", set_system, true},
                {"/save", "FILE", "write the conversation as JSON", .run = save},
                {"/load", "FILE", "go on with one that was saved", load, true},
                {"/help", "", "show this", .run = help},
                {"/bye", "", "end the chat, as Ctrl-D does", .run = leave},
                {"/clear", "", .run = reset},
                {"/?", "", .run = help},
                {"/exit", "", .run = leave},
                {0}};

static void help(struct chat *chat, const char *nothing) {
  (void)chat;
  (void)nothing;
  for (const struct command *command = commands; command->help; command++)
    fprintf(stderr, "  %-7s %-4s  %s\n", command->name, command->argument, command->help);
  fputs("Ctrl-C stops an answer. Several lines between " QUOTES " and " QUOTES " are one turn.\n",
        stderr);
}

/* Runs the text as a command. Returns false if it is ordinary text, which may start with a slash
 * too, as a path does. */
static bool run_command(struct chat *chat, char *text) {
  static const char spaces[] = " \t\n";
  size_t size = strcspn(text, spaces);
  if (*text != '/' || 1 + strspn(text + 1, "abcdefghijklmnopqrstuvwxyz?") != size)
    return false;
  for (size_t end = strlen(text); strchr(spaces, text[end - 1]);)
    text[--end] = 0;
  const char *argument = text + size + strspn(text + size, spaces);
  const struct command *command = commands;
  text[size] = 0;
  while (command->name && strcmp(command->name, text) != 0)
    command++;
  if (!command->name)
    ng_cli_warn("%s is no command; /help lists them, and a space before it makes it text", text);
  else if (!*argument != !*command->argument)
    ng_cli_warn("%s takes %s", text, *argument ? "nothing after it" : command->argument);
  else if (command->needs_template && ng_cli_value("--raw"))
    ng_cli_warn("%s cannot go with --raw", text);
  else
    command->run(chat, argument);
  return true;
}

static void converse(struct chat *chat) {
  struct ng_buffer buffer = {0};
  bool quoted = false;
  fprintf(stderr, "This is %s. /help lists the commands.\n", ng_describe()->name);
  if (chat->session->conversation->history.messages.size)
    fprintf(stderr, "It goes on with the conversation in %s.\n", ng_cli_value("--state"));
  for (char *text; !chat->over && (text = read_text(chat, &buffer, &quoted));) {
    interrupted = false;
    if (*text && (quoted || !run_command(chat, text)))
      take_turn(chat, text);
  }
  if (!chat->over)
    fputc('\n', stderr);
  free(buffer.data);
}

bool ng_cli_chat(ng_session *session, const ng_query *query) {
  struct chat chat = {session, .query = *query};
  if (ng_cli_value("--prompt") || ng_cli_value("--prompt-file") || !isatty(STDIN_FILENO))
    return false;
  if (ng_cli_value("--editor") &&
      !(chat.editor = fdopen((int)ng_cli_integer("--editor", 0, INT32_MAX, 0), "rb")))
    ng_cli_exit(1, "--editor: %s", strerror(errno));
  session->conversation->history.keeps_all = true;
  chat.query.interrupt = is_interrupted;
  catch_interrupts();
  ng_set_interrupt(session, is_interrupted, NULL);
  converse(&chat);
  NG_FREE(chat.file.data, chat.content.data);
  return true;
}
