/* The renderer behind transcript.h. fill() expands one of the format's strings, and
 * add_message() renders one message at a given age. The format's strings are written with
 * special tokens allowed and the text of messages without, so that a user who types "<|im_end|>"
 * cannot end a turn.
 *
 * There are no rules about which messages are settled. The code renders a message at each age
 * that it can still reach, and compares the texts. */
#include "transcript.h"

#include "../support/system.h"
#include "call_syntax.h"

void ng_pack_message(struct ng_buffer *messages, struct ng_message message) {
  const char *strings[] = {message.text, message.thought, message.calls, message.id};
  ng_buffer_append(messages, &(char){(char)message.speaker}, 1);
  for (size_t i = 0; i < sizeof strings / sizeof *strings; i++)
    ng_buffer_append(messages, strings[i] ? strings[i] : "",
                     strings[i] ? strlen(strings[i]) + 1 : 1);
}

struct ng_message ng_unpack_message(const struct ng_buffer *messages, size_t *at) {
  const char *bytes = messages->data;
  struct ng_message message = {.speaker = (enum ng_speaker)bytes[(*at)++]};
  const char **strings[] = {&message.text, &message.thought, &message.calls, &message.id};
  for (size_t i = 0; i < sizeof strings / sizeof *strings; i++)
    *at += strlen(*strings[i] = bytes + *at) + 1;
  return message;
}

/* Removes every occurrence of `word` from the text, and returns whether there was one. */
static bool erase(struct ng_buffer *text, const char *word) {
  char *to = *word && text->data ? strstr(text->data, word) : NULL;
  size_t size = strlen(word);
  if (!to)
    return false;
  for (const char *from = to; *from;)
    if (strncmp(from, word, size) == 0)
      from += size;
    else
      *to++ = *from++;
  *to = 0;
  return true;
}

struct ng_writer ng_new_writer(const struct ng_chat_format *chat, bool thinks, const char *system,
                               const struct ng_toolset *tools) {
  struct ng_writer writer = {chat, chat, .tools = tools};
  if (system)
    ng_buffer_add(&writer.system, system);
  bool off = erase(&writer.system, chat->words[NG_WORD_THINKING_OFF]);
  bool on = erase(&writer.system, chat->words[NG_WORD_THINKING_ON]);
  writer.thinks = !off && (on || thinks);
  if (chat->switched && writer.thinks != !(chat->flags & NG_CHAT_THINKING_OFF))
    writer.format = chat->switched;
  return writer;
}

static void add_passage(const struct ng_writer *writer, struct ng_passage passage) {
  if (passage.size)
    ng_extend_tail(writer->out, &passage, 1);
}

static struct ng_passage trimmed(const struct ng_writer *writer, const char *text, size_t mode) {
  return ng_trim_ends(ng_plain(text), writer->format->modes[mode]);
}

static struct ng_passage shown_system(const struct ng_writer *writer) {
  return trimmed(writer, ng_buffer_text(&writer->system, ""), NG_MODE_SYSTEM);
}

static void add_tools(const struct ng_writer *writer) {
  for (size_t i = 0; i < writer->tools->count; i++) {
    add_passage(writer, ng_with_specials(i ? writer->format->tool_strings[NG_TOOL_BETWEEN] : ""));
    ng_show_tool(writer->out, writer->format, &writer->tools->tools[i]);
  }
}

/* Writes today's date by the strftime format at `at`. Returns the position after the placeholder
 * that closes that format. */
static const char *add_date(const struct ng_writer *writer, const char *at) {
  char format[NG_DATE_FORMAT_BYTES], today[4 * NG_DATE_FORMAT_BYTES];
  size_t size = strcspn(at, NG_PLACEHOLDER_DATE);
  snprintf(format, sizeof format, "%.*s", (int)size, at);
  ng_today(today, sizeof today, format);
  add_passage(writer, ng_plain(today));
  return at + size + (at[size] != 0);
}

/* Indexes into the `fillings` of fill(), in the order of its string `of_message`. */
enum { TEXT, THOUGHT, NAME, ID, FILLINGS };

/* Writes one of the format's strings, and expands its placeholders. `fillings` has the values
 * that come from the current message, and may be NULL. */
static void fill(struct ng_writer *writer, const char *at, const struct ng_passage *fillings) {
  static const char of_message[] =
      NG_PLACEHOLDER_TEXT NG_PLACEHOLDER_THOUGHT NG_PLACEHOLDER_NAME NG_PLACEHOLDER_ID;
  /* NG_CHAT_DATED is set only after learning. Until then the date's placeholder is copied as it
   * is, which is also how the Jinja interpreter prints the date, so the two texts can be
   * compared. */
  const char *placeholders = &NG_PLACEHOLDERS[!(writer->chat->flags & NG_CHAT_DATED)];
  for (;;) {
    size_t size = strcspn(at, placeholders);
    add_passage(writer, (struct ng_passage){at, size, true});
    char placeholder = at[size];
    if (!placeholder)
      return;
    at += size + 1;
    if (placeholder == *NG_PLACEHOLDER_DATE)
      at = add_date(writer, at);
    else if (placeholder == *NG_PLACEHOLDER_SYSTEM)
      add_passage(writer, shown_system(writer));
    else if (placeholder == *NG_PLACEHOLDER_TOOLS)
      add_tools(writer);
    else if (placeholder == *NG_PLACEHOLDER_IN_USER)
      writer->progress.in_user = true;
    else if (fillings)
      add_passage(writer, fillings[strchr(of_message, placeholder) - of_message]);
  }
}

static void add_string(struct ng_writer *writer, size_t which) {
  fill(writer, writer->format->strings[which], NULL);
}

static void add_tool_string(struct ng_writer *writer, enum ng_tool_string which) {
  fill(writer, writer->format->tool_strings[which], NULL);
}

void ng_write_preamble(struct ng_writer *writer) {
  const char *system = writer->system.data;
  size_t preamble = writer->tools->count ? NG_CHAT_TOOL_PREAMBLE : NG_CHAT_PREAMBLE;
  if (writer->progress.has_preamble)
    return;
  writer->progress.has_preamble = true;
  if (system && writer->format->flags & NG_CHAT_BLANK_IS_EMPTY)
    preamble += shown_system(writer).size ? NG_SOME_SYSTEM : NG_EMPTY_SYSTEM;
  else if (system)
    preamble += *system ? NG_SOME_SYSTEM : NG_EMPTY_SYSTEM;
  add_string(writer, preamble);
  writer->out->text.failed |= writer->system.failed;
}

/* Writes a call or a result, with its id. Without an id, `number` padded to nine digits is used.
 * Under NG_CHAT_SHORT_IDS, a given id is cut or padded to that length too. */
static void add_with_id(struct ng_writer *writer, enum ng_tool_string which, const char *id,
                        size_t number, struct ng_passage *fillings) {
  struct ng_buffer padded = {0};
  if (*id)
    ng_json_print(&padded, "000000000%s", id);
  else
    ng_json_print(&padded, "000000000%u", number);
  size_t kept =
      *id && !(writer->format->flags & NG_CHAT_SHORT_IDS) ? strlen(id) : NG_SHORT_ID_BYTES;
  fillings[ID] = ng_plain(padded.failed ? "" : (char *)padded.data + padded.size - kept);
  while ((*fillings[ID].text & 0xC0) == 0x80) /* in the middle of a character */
    fillings[ID] = ng_plain(fillings[ID].text + 1);
  fill(writer, writer->format->tool_strings[which], fillings);
  writer->out->text.failed |= padded.failed;
  free(padded.data);
}

static void add_json_call(struct ng_writer *writer, const struct ng_json *call) {
  const struct ng_json *id = ng_json_get(call, "tool_call_id");
  struct ng_buffer arguments = {0};
  ng_json_write_spaced(&arguments, ng_json_get(call, "arguments"), 0);
  struct ng_passage fillings[FILLINGS] = {[TEXT] = ng_plain(ng_buffer_text(&arguments, "")),
                                          [NAME] = ng_plain(ng_json_get(call, "name")->text)};
  add_with_id(writer, NG_TOOL_CALL, ng_is_text(id) ? id->text : "", writer->progress.calls,
              fillings);
  writer->out->text.failed |= arguments.failed;
  free(arguments.data);
}

/* `opening` is NG_TOOL_CALL_BEFORE, or the end of it. */
static void add_calls(struct ng_writer *writer, const char *calls, const char *opening) {
  struct ng_json_document list = ng_json_parse(calls, strlen(calls));
  writer->progress.results = writer->progress.calls;
  NG_EACH_JSON(call, list.root) {
    fill(writer,
         call == list.root->first ? opening : writer->format->tool_strings[NG_TOOL_CALL_BETWEEN],
         NULL);
    if (NG_HAS_SYNTAX(writer->format))
      ng_write_call(writer->out, writer->format, call);
    else
      add_json_call(writer, call);
    writer->progress.calls++;
  }
  add_tool_string(writer, NG_TOOL_CALL_AFTER);
  writer->out->text.failed |= !list.root;
  ng_json_free(&list);
}

/* Writes an answer as plain text, except that for a thinking model the first <think> and the
 * first </think> after it are special tokens, as they were when the model wrote them. */
static void add_answer_text(const struct ng_writer *writer, struct ng_passage rest) {
  static const char *const tags[] = {NG_THINK, NG_END_THINK};
  for (size_t i = 0; i < 2 && writer->format->flags & NG_CHAT_THINKS; i++) {
    const char *tag = strstr(rest.text, tags[i]);
    if (!tag || tag >= rest.text + rest.size)
      continue;
    size_t before = (size_t)(tag - rest.text), both = before + strlen(tags[i]);
    add_passage(writer, (struct ng_passage){rest.text, before, false});
    add_passage(writer, ng_with_specials(tags[i]));
    rest = (struct ng_passage){rest.text + both, rest.size - both, false};
  }
  add_passage(writer, rest);
}

/* Returns the answer as it is shown at this age, with the part of its opening that is still due. */
static struct ng_shown_answer shown_answer(const struct ng_writer *writer,
                                           struct ng_message message, enum ng_age age) {
  const struct ng_chat_format *format = writer->format;
  uint32_t flags = *message.calls ? format->flags : 0;
  if (flags & NG_CHAT_CALLS_ALONE)
    message.text = message.thought = "";
  if (format->flags & NG_CHAT_NEEDS_QUESTION && !writer->progress.has_question)
    age = NG_EARLIER;
  struct ng_shown_answer shown = ng_show_answer(format, age, message.thought, message.text);
  const char *header = format->strings[NG_CHAT_ANSWER_BEFORE + age];
  if (flags & NG_CHAT_CALLS_AFTER_PROMPT)
    shown.before = format->strings[NG_CHAT_GENERATION_PROMPT];
  if (flags & NG_CHAT_TRIMS_BEFORE_CALLS && !strstr(shown.before, NG_PLACEHOLDER_THOUGHT))
    shown.before = header;
  if (NG_HAS_JOINTS(format) && *message.calls && *message.thought && age != NG_EARLIER &&
      *format->tool_strings[NG_TOOL_THOUGHT_BEFORE]) {
    shown.before = format->tool_strings[NG_TOOL_THOUGHT_BEFORE];
    shown.thought = ng_plain(message.thought);
  }
  if (writer->progress.in_user && writer->progress.last &&
      strncmp(shown.before, header, strlen(header)) == 0)
    shown.before += strlen(header);
  return shown;
}

/* Writes an answer up to the end of its calls. */
static void open_answer(struct ng_writer *writer, struct ng_shown_answer shown, const char *calls) {
  const char *opening = writer->format->tool_strings[NG_TOOL_CALL_BEFORE];
  fill(writer, shown.before, (struct ng_passage[FILLINGS]){[THOUGHT] = shown.thought});
  add_answer_text(writer, shown.text);
  if (!*calls)
    return;
  if (shown.has_text)
    add_tool_string(writer, NG_TOOL_AFTER_TEXT);
  if (writer->format->flags & NG_CHAT_TRIMS_BEFORE_CALLS && !shown.text.size && *shown.before &&
      shown.before[strlen(shown.before) - 1] == '\n')
    opening += *opening == '\n';
  add_calls(writer, calls, opening);
}

static void add_answer(struct ng_writer *writer, struct ng_message message, enum ng_age age) {
  bool as_earlier =
      writer->format->flags & NG_CHAT_NEEDS_QUESTION && !writer->progress.has_question;
  open_answer(writer, shown_answer(writer, message, age), message.calls);
  if (message.speaker != NG_ASSISTANT_PREFILL)
    add_string(writer,
               age == NG_LAST && !as_earlier ? NG_CHAT_LAST_AFTER : NG_CHAT_ASSISTANT_AFTER);
}

/* Whether this is a user message that makes the messages before it NG_EARLIER. */
static bool is_question(const struct ng_writer *writer, struct ng_message message) {
  size_t size = strlen(message.text), start = strlen(NG_RESULT_START), end = strlen(NG_RESULT_END);
  bool is_result = size >= start + end && memcmp(message.text, NG_RESULT_START, start) == 0 &&
                   strcmp(message.text + size - end, NG_RESULT_END) == 0;
  return message.speaker == NG_BY_USER &&
         !(is_result && writer->format->flags & NG_CHAT_NEEDS_QUESTION);
}

static void add_user(struct ng_writer *writer, struct ng_message message, enum ng_age age) {
  size_t mode =
      writer->progress.last ? NG_MODE_USER : NG_MODE_FIRST_USER + (writer->system.data != NULL);
  if (age != NG_EARLIER && writer->tools->count)
    add_string(writer, NG_CHAT_RECENT_TOOLS);
  if (!writer->progress.in_user)
    add_string(writer, NG_CHAT_USER_BEFORE);
  if (age == NG_LAST && writer->system.data)
    add_string(writer, NG_CHAT_LAST_SYSTEM);
  add_passage(writer, trimmed(writer, message.text, mode));
  add_string(writer, NG_CHAT_USER_AFTER);
  writer->progress.has_question |= is_question(writer, message);
}

static void add_result(struct ng_writer *writer, struct ng_message message) {
  struct ng_passage fillings[FILLINGS] = {[TEXT] = trimmed(writer, message.text, NG_MODE_RESULT)};
  struct ng_buffer quoted = {0};
  if (writer->format->flags & NG_CHAT_QUOTES_RESULTS) {
    ng_json_quote(&quoted, fillings[TEXT].text, fillings[TEXT].size);
    fillings[TEXT] = ng_plain(ng_buffer_text(&quoted, ""));
  }
  add_tool_string(writer, writer->progress.last == NG_BY_TOOL ? NG_TOOL_RESULT_BETWEEN
                                                              : NG_TOOL_RESULT_BEFORE);
  add_with_id(writer, NG_TOOL_RESULT, message.id, writer->progress.results++, fillings);
  writer->out->text.failed |= quoted.failed;
  free(quoted.data);
}

/* Closes a turn that the previous message left open: a prefill, or a series of tool results. */
static void close_last(struct ng_writer *writer, enum ng_speaker next) {
  if (writer->progress.last == NG_ASSISTANT_PREFILL)
    add_string(writer, NG_CHAT_ASSISTANT_AFTER);
  if (writer->progress.last == NG_BY_TOOL && next != NG_BY_TOOL)
    add_tool_string(writer, next ? NG_TOOL_RESULT_AFTER : NG_TOOL_LAST_RESULT_AFTER);
}

static void add_message(struct ng_writer *writer, struct ng_message message, enum ng_age age) {
  close_last(writer, message.speaker);
  if (message.speaker == NG_BY_USER) {
    add_user(writer, message, age);
  } else if (message.speaker == NG_BY_TOOL) {
    add_result(writer, message);
  } else if (message.speaker == NG_BY_SYSTEM) {
    add_string(writer, NG_CHAT_LATER_SYSTEM_BEFORE);
    add_passage(writer, trimmed(writer, message.text, NG_MODE_LATER_SYSTEM));
    add_string(writer, NG_CHAT_LATER_SYSTEM_AFTER);
  } else {
    add_answer(writer, message, age);
  }
  writer->progress.last = message.speaker;
  writer->progress.in_user = false;
}

/* Returns the name of the call that a result answers: the one with its id, or else the one at its
 * own position. */
static const char *name_of_call(const struct ng_json *calls, const char *id, size_t position) {
  const char *name = "unknown";
  NG_EACH_JSON(call, calls) {
    if (*id && ng_json_is(ng_json_get(call, "tool_call_id"), id))
      return ng_json_get(call, "name")->text;
    if (!position--)
      name = ng_json_get(call, "name")->text;
  }
  return name;
}

/* The messages that are still to be written, and what comes after them. */
struct rest {
  const struct ng_buffer *messages;
  size_t at;
  enum ng_speaker then; /* NG_BY_NOBODY for the generation prompt */
};

static enum ng_speaker next_speaker(struct rest rest) {
  return rest.at < rest.messages->size ? ng_unpack_message(rest.messages, &rest.at).speaker
                                       : rest.then;
}

static bool starts_exchange(const struct ng_writer *writer, struct ng_message message) {
  return NG_HAS_JOINTS(writer->format) && (*message.calls || message.speaker == NG_BY_TOOL);
}

/* In a format with joints, writes an "exchange": an answer with calls, all of their results, and
 * the joint to what follows. `answer` is empty for results that follow no calls. */
static void add_exchange(struct ng_writer *writer, struct ng_message answer, enum ng_age age,
                         struct rest *rest) {
  static const uint8_t joints[] = {NG_TO_PROMPT, NG_TO_USER,   NG_TO_USER,
                                   NG_TO_ANSWER, NG_TO_RESULT, NG_TO_ANSWER};
  const char *const *strings = writer->format->tool_strings;
  struct ng_json_document calls = ng_json_parse(answer.calls, strlen(answer.calls));
  struct ng_shown_answer shown = shown_answer(writer, answer, age);
  struct ng_passage text[FILLINGS] = {[TEXT] = shown.text};
  if (strstr(strings[ng_joint_at(false, true, NG_TO_USER)], NG_PLACEHOLDER_TEXT))
    shown.text.size = 0;
  close_last(writer, NG_BY_ASSISTANT);
  open_answer(writer, shown, answer.calls);
  writer->progress.in_user = false;
  for (size_t count = 0;; count++) {
    enum ng_speaker next = next_speaker(*rest);
    fill(writer, strings[ng_joint_at(count, text[TEXT].size, joints[next])], text);
    if (next != NG_BY_TOOL)
      break;
    struct ng_message result = ng_unpack_message(rest->messages, &rest->at);
    add_with_id(writer, NG_TOOL_RESULT, result.id, writer->progress.results++,
                (struct ng_passage[FILLINGS]){
                    [TEXT] = trimmed(writer, result.text, NG_MODE_RESULT),
                    [NAME] = ng_plain(name_of_call(calls.root, result.id, count))});
  }
  writer->progress.last = NG_BY_ASSISTANT;
  ng_json_free(&calls);
}

/* Writes the next message or exchange. Returns whether that was an exchange. */
static bool add_next(struct ng_writer *writer, struct rest *rest, enum ng_age age) {
  size_t start = rest->at;
  struct ng_message message = ng_unpack_message(rest->messages, &rest->at);
  if (!starts_exchange(writer, message)) {
    add_message(writer, message, age);
    return false;
  }
  if (!*message.calls) {
    rest->at = start;
    message.text = "";
  }
  add_exchange(writer, message, age, rest);
  return true;
}

/* Byte offsets in a buffer of messages: the ends of the last question, of the last answer, and
 * of all the messages. */
struct ends {
  size_t question, answer, all;
};

static struct ends find_ends(const struct ng_writer *writer, const struct ng_buffer *messages) {
  struct ends ends = {0};
  while (ends.all < messages->size && !messages->failed) {
    struct ng_message message = ng_unpack_message(messages, &ends.all);
    if (is_question(writer, message))
      ends.question = ends.all;
    if (message.speaker == NG_BY_ASSISTANT || message.speaker == NG_ASSISTANT_PREFILL)
      ends.answer = ends.all;
  }
  return ends;
}

/* The age of the next message. */
static enum ng_age age_of(const struct ng_writer *writer, struct ends ends, struct rest rest) {
  size_t end = rest.at;
  bool by_answers = ng_unpack_message(rest.messages, &end).speaker != NG_BY_USER &&
                    writer->format->flags & NG_CHAT_LAST_ANSWER;
  if (end == ends.all)
    return NG_LAST;
  return end >= (by_answers ? ends.answer : ends.question) ? NG_RECENT : NG_EARLIER;
}

/* Returns a copy of the writer with another output, for trying a rendering without effect. */
static struct ng_writer trial_writer(const struct ng_writer *writer, struct ng_tail *out) {
  struct ng_writer trial = *writer;
  trial.out = out;
  return trial;
}

/* Returns whether two outputs have the same text, and frees both. */
static bool are_alike(struct ng_tail *a, struct ng_tail *b) {
  bool alike = !a->text.failed && !b->text.failed &&
               strcmp(ng_buffer_text(&a->text, ""), ng_buffer_text(&b->text, "")) == 0;
  ng_free_tail(a);
  ng_free_tail(b);
  return alike;
}

/* Whether the next message renders the same at its present age and at every older one. An exchange
 * also depends on the message that follows its results. */
static bool is_settled(const struct ng_writer *writer, struct rest rest, enum ng_age age) {
  struct rest after = rest;
  if (starts_exchange(writer, ng_unpack_message(after.messages, &after.at))) {
    while (next_speaker(after) == NG_BY_TOOL)
      ng_unpack_message(after.messages, &after.at);
    if (after.at == after.messages->size)
      return false;
  }
  for (enum ng_age older = NG_EARLIER; older < age; older++) {
    struct ng_tail now = {0}, later = {0};
    struct ng_writer trials[] = {trial_writer(writer, &now), trial_writer(writer, &later)};
    struct rest copies[] = {rest, rest};
    add_next(&trials[0], &copies[0], age);
    add_next(&trials[1], &copies[1], older);
    if (!are_alike(&now, &later))
      return false;
  }
  return true;
}

void ng_write_settled(struct ng_writer *writer, struct ng_buffer *messages) {
  struct ends ends = find_ends(writer, messages);
  struct rest rest = {messages, 0, NG_BY_NOBODY};
  writer->out->text.failed |= messages->failed;
  ng_write_preamble(writer);
  while (rest.at < ends.all && is_settled(writer, rest, age_of(writer, ends, rest)))
    add_next(writer, &rest, NG_EARLIER);
  ng_buffer_keep_last(messages, ends.all - rest.at);
}

void ng_write_messages(struct ng_writer *writer, const struct ng_buffer *messages,
                       bool add_generation_prompt) {
  struct ends ends = find_ends(writer, messages);
  struct rest rest = {messages, 0, add_generation_prompt ? NG_BY_NOBODY : NG_BY_ASSISTANT};
  bool joined = false;
  ng_write_preamble(writer);
  while (rest.at < ends.all)
    joined = add_next(writer, &rest, age_of(writer, ends, rest));
  if (add_generation_prompt && !joined) {
    close_last(writer, NG_BY_NOBODY);
    add_string(writer, NG_CHAT_GENERATION_PROMPT);
  }
}

const char *ng_generation_prompt(const struct ng_chat_format *format, enum ng_speaker last) {
  return last == NG_BY_TOOL && NG_HAS_JOINTS(format)
             ? format->tool_strings[ng_joint_at(true, false, NG_TO_PROMPT)]
             : format->strings[NG_CHAT_GENERATION_PROMPT];
}

bool ng_keep_as_written(struct ng_writer *writer, const struct ng_buffer *messages,
                        struct ng_message answer) {
  struct ng_writer later = *writer;
  if (*answer.calls && writer->format->flags & NG_CHAT_REWRITES_CALLS)
    return false;
  answer.speaker = NG_ASSISTANT_PREFILL;
  answer.calls = "";
  for (enum ng_age age = NG_EARLIER; age < NG_LAST; age++) {
    struct ng_tail written = {0}, shown = {0};
    struct ng_writer now = trial_writer(writer, &written);
    ng_write_messages(&now, messages, true);
    add_passage(&now, ng_plain(answer.text));
    later = trial_writer(writer, &shown);
    for (struct rest rest = {messages, 0, NG_BY_ASSISTANT}; rest.at < messages->size;)
      add_next(&later, &rest, age);
    add_message(&later, answer, age);
    if (!are_alike(&written, &shown))
      return false;
  }
  writer->progress = later.progress;
  return true;
}
