/* A chat template, as the strings around each message and what it does to the message. transcript.h
 * writes conversations by it. */
#ifndef NG_CHAT_FORMAT_H
#define NG_CHAT_FORMAT_H

#include "../tokenizer/tokenizer.h"

/* Blanks in the strings. Today's date stands as a strftime format between two of the first. */
#define NG_PLACEHOLDER_DATE "\x01"
#define NG_PLACEHOLDER_SYSTEM "\x02"
#define NG_PLACEHOLDER_TOOLS "\x03"
#define NG_PLACEHOLDER_TEXT "\x04" /* a result, or a call's arguments */
#define NG_PLACEHOLDER_THOUGHT "\x05"
#define NG_PLACEHOLDER_NAME "\x06"
#define NG_PLACEHOLDER_ID "\x0E"
#define NG_PLACEHOLDER_IN_USER                                                                     \
  "\x0F" /* ends an opening that has opened the first user's turn too */
#define NG_PLACEHOLDERS "\x01\x02\x03\x04\x05\x06\x0E\x0F"

#define NG_BARE_OPENER "{\"name\"" /* of a call with nothing before it */
#define NG_THINK "<think>"
#define NG_END_THINK "</think>"
#define NG_AFTER_THINKING "\n\n"
#define NG_RESULT_START "<tool_response>"
#define NG_RESULT_END "</tool_response>"

enum { NG_DATE_FORMAT_BYTES = 32, NG_SHORT_ID_BYTES = 9 };

enum ng_system_kind { NG_NO_SYSTEM, NG_SOME_SYSTEM, NG_EMPTY_SYSTEM, NG_SYSTEM_KINDS };

/* A template may show a message otherwise while it is the last of all, and while it is recent: that
 * is, until the user speaks again. */
enum ng_age { NG_EARLIER, NG_RECENT, NG_LAST, NG_AGES };

enum ng_chat_string {
  NG_CHAT_PREAMBLE, /* all before the first message, for each kind of system message */
  NG_CHAT_TOOL_PREAMBLE = NG_CHAT_PREAMBLE + NG_SYSTEM_KINDS,
  NG_CHAT_RECENT_TOOLS = NG_CHAT_TOOL_PREAMBLE + NG_SYSTEM_KINDS, /* before the last user's turn */
  NG_CHAT_USER_BEFORE,
  NG_CHAT_LAST_SYSTEM, /* after that, in the last message */
  NG_CHAT_USER_AFTER,
  NG_CHAT_ANSWER_BEFORE, /* for each age; and the same for an answer with a thought */
  NG_CHAT_THOUGHT_BEFORE = NG_CHAT_ANSWER_BEFORE + NG_AGES,
  NG_CHAT_ASSISTANT_AFTER = NG_CHAT_THOUGHT_BEFORE + NG_AGES,
  NG_CHAT_LAST_AFTER,          /* in its place, after an answer that is the last message */
  NG_CHAT_LATER_SYSTEM_BEFORE, /* a system message that is not the first */
  NG_CHAT_LATER_SYSTEM_AFTER,
  NG_CHAT_GENERATION_PROMPT, /* opens the answer that the model is to write */
  NG_CHAT_STRINGS
};

/* The model writes a call as {"name": ..., "arguments": ...} between these. If the first ends in [,
 * the calls are the items of one list. */
enum ng_tool_string {
  NG_TOOL_CALL_BEFORE,
  NG_TOOL_CALL_BETWEEN,
  NG_TOOL_CALL_AFTER,
  NG_TOOL_ARGUMENTS_KEY,
  NG_TOOL_CALL,       /* as the template shows one */
  NG_TOOL_AFTER_TEXT, /* between an answer's text and its calls */
  NG_TOOL_BETWEEN,    /* two tools */
  NG_TOOL_RESULT_BEFORE,
  NG_TOOL_RESULT,
  NG_TOOL_RESULT_BETWEEN,
  NG_TOOL_RESULT_AFTER,
  NG_TOOL_LAST_RESULT_AFTER,
  NG_TOOL_STRINGS
};

/* Those that a template looks for in messages. The last three are lists, with NG_PLACEHOLDER_TEXT
 * after each word, of those on which it does what no form can say. */
enum ng_chat_word {
  NG_WORD_THINKING_OFF, /* in the system message, from which it is then removed */
  NG_WORD_THINKING_ON,
  NG_WORDS_OF_SYSTEM,
  NG_WORDS_OF_USER,
  NG_WORDS_OF_ANSWER,
  NG_CHAT_WORDS
};

/* What is taken from the ends of a text: white space, or only newlines. */
enum ng_trimming {
  NG_TRIM_START = 1,
  NG_TRIM_END = 2,
  NG_TRIM_FIRST_NEWLINES = 4,
  NG_TRIM_LAST_NEWLINES = 8
};

/* Where an answer's thought comes from: `reasoning_content`, or else the text up to its marker. */
enum ng_thought_source { NG_THOUGHT_GIVEN = 1, NG_THOUGHT_IN_TEXT = 2 };

/* Each is a trimming, but for the sources. */
enum ng_text_mode {
  NG_MODE_SYSTEM,
  NG_MODE_FIRST_USER, /* without a system message, and with one */
  NG_MODE_USER = NG_MODE_FIRST_USER + 2,
  NG_MODE_LATER_SYSTEM,
  NG_MODE_RESULT,
  NG_MODE_ANSWER, /* this and the rest are for each age */
  NG_MODE_THOUGHT = NG_MODE_ANSWER + NG_AGES,
  NG_MODE_AFTER_THOUGHT = NG_MODE_THOUGHT + NG_AGES,
  NG_MODE_THOUGHT_SOURCES = NG_MODE_AFTER_THOUGHT + NG_AGES,
  NG_TEXT_MODES = NG_MODE_THOUGHT_SOURCES + NG_AGES
};

enum ng_chat_flag {
  NG_CHAT_DATED = 1 << 0,
  NG_CHAT_THINKS = 1 << 1,          /* between the two markers above */
  NG_CHAT_THINKING_OFF = 1 << 2,    /* unless it is turned on */
  NG_CHAT_BLANK_IS_EMPTY = 1 << 3,  /* of a system message that is trimmed away */
  NG_CHAT_LAST_ANSWER = 1 << 4,     /* an answer is recent until the next one instead */
  NG_CHAT_NEEDS_QUESTION = 1 << 5,  /* or only after a user's turn that is more than a result */
  NG_CHAT_BARE_TOOLS = 1 << 6,      /* not wrapped in {"type": "function", ...} */
  NG_CHAT_NESTED_TOOLS = 1 << 7,    /* indented as the items of a list */
  NG_CHAT_PYTHON_TOOLS = 1 << 8,    /* as Python prints a dict */
  NG_CHAT_UNESCAPED_TOOLS = 1 << 9, /* in their names and descriptions */
  NG_CHAT_ONE_CALL = 1 << 10,
  NG_CHAT_CALLS_ALONE = 1 << 11,        /* a turn with calls shows no text */
  NG_CHAT_CALLS_AFTER_PROMPT = 1 << 12, /* and opens with NG_CHAT_GENERATION_PROMPT */
  NG_CHAT_THOUGHT_IS_TEXT = 1 << 13,    /* as far as NG_TOOL_AFTER_TEXT goes */
  NG_CHAT_REWRITES_CALLS = 1 << 14,     /* shows them otherwise than the model writes them */
  NG_CHAT_SHORT_IDS = 1 << 15,
  NG_CHAT_QUOTES_RESULTS = 1 << 16,
  NG_CHAT_CALLS_EAGERLY = 1 << 17 /* as a model does that is shown a call in words not its own */
};

/* What a conversation may have that a template has no place for, or none that a form can say. */
enum ng_edge_case {
  NG_EDGE_SYSTEM,
  NG_EDGE_BLANK_SYSTEM,
  NG_EDGE_LATER_SYSTEM,
  NG_EDGE_BLANK_USER,
  NG_EDGE_BLANK_FIRST_USER,
  NG_EDGE_SECOND_USER,
  NG_EDGE_PREFILL,
  NG_EDGE_FIRST_ANSWER,
  NG_EDGE_SECOND_ANSWER,
  NG_EDGE_BLANK_ANSWER,
  NG_EDGE_GIVEN_THOUGHT,
  NG_EDGE_THOUGHT,
  NG_EDGE_STRAY_THINK_TAGS, /* of thinking, other than one pair around a thought at the start */
  NG_EDGE_CASES
};

struct ng_chat_format {
  const char *strings[NG_CHAT_STRINGS], *tool_strings[NG_TOOL_STRINGS], *words[NG_CHAT_WORDS];
  uint8_t modes[NG_TEXT_MODES];
  uint32_t flags;
  uint32_t refused; /* a bit for each oddity */
  size_t tool_indent;
  /* With thinking turned the other way; NULL without a switch. Its words and refusals are unused.
   */
  const struct ng_chat_format *switched;
};

struct ng_passage ng_trim_ends(struct ng_passage passage, unsigned trimming);

/* An answer as the template shows it at this age. `given` is its `reasoning_content`, or "". */
struct ng_shown_answer {
  const char *before;
  struct ng_passage thought, text;
  bool has_text; /* for the template, which may test it before it trims it */
};
struct ng_shown_answer ng_show_answer(const struct ng_chat_format *format, enum ng_age age,
                                      const char *given, const char *text);

#endif
