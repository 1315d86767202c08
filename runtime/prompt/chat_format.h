/* The chat format: a model's Jinja chat template, reduced to constant data.
 *
 * A generated program has no Jinja interpreter. At build time, generator/import/chat runs the
 * template on test conversations and records the strings that it puts around each message, how
 * it trims each kind of message, and a few flags. transcript.h renders conversations from that
 * record. For ChatML, for example, NG_CHAT_USER_BEFORE is "<|im_start|>user\n" and
 * NG_CHAT_USER_AFTER is "<|im_end|>\n". An "answer" in these files is an assistant message, and
 * a "thought" is its reasoning, which is given as `reasoning_content` or between <think> and
 * </think>.
 *
 * The format cannot express every template. If it fails on ordinary conversations, the build
 * refuses the template. If it fails only on unusual ones, the program refuses those
 * conversations (enum ng_edge_case), so that the model is not silently given a different prompt.
 *
 * Each flag is a branch in both the renderer and the learner, so one is added only for a family
 * that needlegen supports by name, and not for any new template. A template that does not fit has
 * three ways out: its unusual conversations are refused, its tools get the fallback prompt
 * (fallback_tools.c), or the user gives the strings as `chat` in the spec. A new syntax of calls is
 * a row of strings in generator/import/chat/syntaxes.c. */
#ifndef NG_CHAT_FORMAT_H
#define NG_CHAT_FORMAT_H

#include "../tokenizer/tokenizer.h"

/* Placeholders are control characters in a format's strings, which the renderer replaces. For
 * example, ChatML's preamble is "<|im_start|>system\n" NG_PLACEHOLDER_SYSTEM "<|im_end|>\n". The
 * date's placeholder comes in a pair, with a strftime format such as "%d %b %Y" between the two. */
#define NG_PLACEHOLDER_DATE "\x01"
#define NG_PLACEHOLDER_SYSTEM "\x02"  /* the text of the system message */
#define NG_PLACEHOLDER_TOOLS "\x03"   /* the definitions of the tools */
#define NG_PLACEHOLDER_TEXT "\x04"    /* a tool's result, or a call's arguments */
#define NG_PLACEHOLDER_THOUGHT "\x05" /* an answer's thought */
#define NG_PLACEHOLDER_NAME "\x06"    /* the name of the tool that is called */
#define NG_PLACEHOLDER_ID "\x0E"      /* the id of a call */

/* Prints nothing. It ends a preamble that has already opened the first user turn, so that
 * NG_CHAT_USER_BEFORE is skipped once. Llama 3.2 lists its tools inside that turn. It also ends a
 * joint (NG_TOOL_JOINTS) after which the next message, of any role, gets no opening. */
#define NG_PLACEHOLDER_IN_USER "\x0F"

/* All the placeholders. The date's must stay first, so that transcript.c can skip it. */
#define NG_PLACEHOLDERS "\x01\x02\x03\x04\x05\x06\x0E\x0F"

/* How a tool call is recognised when the template puts nothing before it, as in Llama 3.x. */
#define NG_BARE_OPENER "{\"name\""

/* The tags around a thought, and those around a tool's result in Qwen's templates. */
#define NG_THINK "<think>"
#define NG_END_THINK "</think>"
#define NG_AFTER_THINKING "\n\n"
#define NG_RESULT_START "<tool_response>"
#define NG_RESULT_END "</tool_response>"

enum { NG_DATE_FORMAT_BYTES = 32, NG_SHORT_ID_BYTES = 9 };

/* Whether a conversation has no system message, one with text, or an empty one. Each case has
 * its own preamble: Granite 4, for one, writes a default system message in the first and the
 * third. */
enum ng_system_kind { NG_NO_SYSTEM, NG_SOME_SYSTEM, NG_EMPTY_SYSTEM, NG_SYSTEM_KINDS };

/* How far back in the conversation a message is. Templates render the same message differently
 * as it ages: Qwen3 shows an answer's thought until the user speaks again, and then drops it.
 *
 * NG_LAST is the final message. NG_RECENT is the last user message and whatever follows it (but
 * see NG_CHAT_LAST_ANSWER and NG_CHAT_NEEDS_QUESTION). NG_EARLIER is everything before that. */
enum ng_age { NG_EARLIER, NG_RECENT, NG_LAST, NG_AGES };

/* Indexes into ng_chat_format.strings. */
enum ng_chat_string {
  /* Everything before the first message, such as BOS and the system turn. Add an ng_system_kind. */
  NG_CHAT_PREAMBLE,
  /* The preamble when tools are offered. Add an ng_system_kind. */
  NG_CHAT_TOOL_PREAMBLE = NG_CHAT_PREAMBLE + NG_SYSTEM_KINDS,
  /* Goes before the last user turn when tools are offered. Mistral lists them there, between
   * [AVAILABLE_TOOLS] and [/AVAILABLE_TOOLS]. */
  NG_CHAT_RECENT_TOOLS = NG_CHAT_TOOL_PREAMBLE + NG_SYSTEM_KINDS,
  NG_CHAT_USER_BEFORE,
  /* Follows NG_CHAT_USER_BEFORE in a user message that ends the conversation, if there is a
   * system message. Mistral Nemo puts the system message there, instead of in the preamble. */
  NG_CHAT_LAST_SYSTEM,
  NG_CHAT_USER_AFTER,
  /* Opens an answer that has no thought. Add an ng_age. */
  NG_CHAT_ANSWER_BEFORE,
  /* Opens an answer that has a thought, and has the thought's placeholder if the template shows
   * it. Add an ng_age. */
  NG_CHAT_THOUGHT_BEFORE = NG_CHAT_ANSWER_BEFORE + NG_AGES,
  NG_CHAT_ASSISTANT_AFTER = NG_CHAT_THOUGHT_BEFORE + NG_AGES,
  /* Replaces NG_CHAT_ASSISTANT_AFTER when the answer is the final message. */
  NG_CHAT_LAST_AFTER,
  /* This string and the next enclose a system message that is not the first message. */
  NG_CHAT_LATER_SYSTEM_BEFORE,
  NG_CHAT_LATER_SYSTEM_AFTER,
  /* What add_generation_prompt appends, to open the answer that the model is to write. */
  NG_CHAT_GENERATION_PROMPT,
  /* Under NG_CHAT_THINKS, how the model writes a thought: the token that opens it, the text that
   * always follows that, the token that closes it, and the text before the answer. Those are
   * "<think>", "", "</think>" and "\n\n", or Gemma 4's "<|channel>", "thought\n", "<channel|>" and
   * "". */
  NG_CHAT_THINK,
  NG_CHAT_THOUGHT_LABEL,
  NG_CHAT_END_THINK,
  NG_CHAT_AFTER_THINKING,
  NG_CHAT_STRINGS
};

/* What a joint leads to; see NG_TOOL_JOINTS. */
enum ng_joint { NG_TO_PROMPT, NG_TO_USER, NG_TO_ANSWER, NG_TO_RESULT, NG_JOINTS };

/* Indexes into ng_chat_format.tool_strings. The examples are Qwen3's.
 *
 * Unless the format has a syntax of its own, the model writes a call as {"name": ..., "arguments":
 * ...}, and NG_TOOL_CALL, with placeholders, is how a later prompt shows it. The first three
 * strings go around calls in any syntax. If NG_TOOL_CALL_BEFORE ends in "[", the calls are the
 * items of one list. */
enum ng_tool_string {
  NG_TOOL_CALL_BEFORE,       /* before the first call: "<tool_call>\n" */
  NG_TOOL_CALL_BETWEEN,      /* "\n</tool_call>\n<tool_call>\n" */
  NG_TOOL_CALL_AFTER,        /* after the last call: "\n</tool_call>" */
  NG_TOOL_ARGUMENTS_KEY,     /* "arguments"; Llama 3.x has "parameters" */
  NG_TOOL_CALL,              /* one call in a prompt */
  NG_TOOL_AFTER_TEXT,        /* between an answer's text and its calls */
  NG_TOOL_BETWEEN,           /* between the definitions of two tools */
  NG_TOOL_RESULT_BEFORE,     /* "<|im_start|>user\n<tool_response>\n" */
  NG_TOOL_RESULT,            /* one result, with placeholders for its text and maybe its id */
  NG_TOOL_RESULT_BETWEEN,    /* "\n</tool_response>\n<tool_response>\n" */
  NG_TOOL_RESULT_AFTER,      /* after the results, when another message follows */
  NG_TOOL_LAST_RESULT_AFTER, /* after the results, when the generation prompt follows */
  /* The syntax of a call that is not JSON (call_syntax.h). The examples are Qwen3.5's. */
  NG_TOOL_NAME_BEFORE,     /* "<function=" */
  NG_TOOL_NAME_AFTER,      /* ">\n"; empty only if the model writes JSON */
  NG_TOOL_KEY_BEFORE,      /* "<parameter=" */
  NG_TOOL_KEY_AFTER,       /* ">" */
  NG_TOOL_VALUE_PAD,       /* "\n": one byte or none, on either side of a tagged value */
  NG_TOOL_VALUE_AFTER,     /* "</parameter>\n"; empty unless the syntax is tagged */
  NG_TOOL_ARGUMENTS_AFTER, /* "</function>" */
  NG_TOOL_QUOTE_BEFORE,    /* around a string: Gemma 4's is <|"|>, and MiniCPM5's "<![CDATA[" */
  NG_TOOL_QUOTE_AFTER,
  /* Unless empty, replaces NG_CHAT_THOUGHT_BEFORE in an answer with calls that is not NG_EARLIER.
   * Gemma 4 shows the thoughts of no other answers. */
  NG_TOOL_THOUGHT_BEFORE,
  /* Gemma's templates put calls and their results in one turn, which the next answer continues.
   * They have "joints" in place of the strings that would close the answer and enclose the results.
   * A joint leads from the calls or from the last result to what follows, and the one that leads to
   * the generation prompt includes that prompt. A joint with NG_PLACEHOLDER_TEXT shows the answer's
   * text, which is then not shown before the calls. See ng_joint_at. */
  NG_TOOL_JOINTS,
  NG_TOOL_STRINGS = NG_TOOL_JOINTS + 4 * NG_JOINTS
};

static inline enum ng_tool_string ng_joint_at(bool has_results, bool has_text, enum ng_joint next) {
  return (enum ng_tool_string)(NG_TOOL_JOINTS + (2 * has_results + has_text) * NG_JOINTS + next);
}

/* Bits that say how a template prints the values in a call that is not JSON. The reader of calls
 * takes every style. */
enum ng_syntax_style {
  NG_STYLE_PYTHON_BOOLEANS = 1, /* an argument is True, and not true */
  NG_STYLE_PYTHON_NULL = 2,
  NG_STYLE_PYTHON_ARRAYS = 4, /* an array is printed by Python's repr(), and not as JSON */
  NG_STYLE_PYTHON_OBJECTS = 8,
  NG_STYLE_ESCAPES = 16, /* an argument's quotes, backslashes and line breaks are escaped */
  /* Nested values are written as arguments are. There is no white space, and keys are sorted. */
  NG_STYLE_OWN_NOTATION = 32
};

/* Bits that say how a template declares tools in Gemma's notation (declarations.c). */
enum ng_declaration_style {
  NG_DECLARES = 1,                    /* it does so, and does not list them as JSON */
  NG_DECLARES_EMPTY_DESCRIPTIONS = 2, /* as FunctionGemma does */
  NG_DECLARES_NULLABLE = 4,
  NG_DECLARES_ANY_KEY = 8 /* even a property with the name of a keyword, such as `type` */
};

/* Indexes into ng_chat_format.words, the strings that the template searches messages for. */
enum ng_chat_word {
  /* A system message with this word turns thinking off, and with the next word on. The word
   * itself is removed from the prompt. SmolLM3's are "/no_think" and "/think". */
  NG_WORD_THINKING_OFF,
  NG_WORD_THINKING_ON,
  /* For each role, the words that make the template do something that the format cannot express,
   * so that a message with one is refused. Each word is followed by NG_PLACEHOLDER_TEXT.
   * Vigogne, for example, drops its default system message if the user's first message has
   * "<<SYS>>". */
  NG_WORDS_OF_SYSTEM,
  NG_WORDS_OF_USER,
  NG_WORDS_OF_ANSWER,
  NG_CHAT_WORDS
};

/* Bits that say what is removed from the ends of a message. The first two remove all white
 * space, as Python's lstrip() and rstrip() do. The other two remove only newlines. */
enum ng_trimming {
  NG_TRIM_START = 1,
  NG_TRIM_END = 2,
  NG_TRIM_FIRST_NEWLINES = 4,
  NG_TRIM_LAST_NEWLINES = 8
};

/* Bits that say where the template looks for an answer's thought: in `reasoning_content`, or in
 * the answer's text, up to </think>. With both bits, as for Qwen3, `reasoning_content` wins. */
enum ng_thought_source { NG_THOUGHT_GIVEN = 1, NG_THOUGHT_IN_TEXT = 2 };

/* Indexes into ng_chat_format.modes. Each entry holds the ng_trimming bits for one kind of text,
 * except for the first two, and that those from NG_MODE_THOUGHT_SOURCES on hold ng_thought_source
 * bits. */
enum ng_text_mode {
  NG_MODE_SYNTAX,       /* ng_syntax_style bits */
  NG_MODE_DECLARATIONS, /* ng_declaration_style bits */
  NG_MODE_SYSTEM,
  /* A user message that is the first message. Add 1 if there is a system message: a template
   * that joins the two before it trims, as Llama 2's does, trims the user's text only at its
   * end. */
  NG_MODE_FIRST_USER,
  NG_MODE_USER = NG_MODE_FIRST_USER + 2,
  NG_MODE_LATER_SYSTEM,
  NG_MODE_RESULT,
  /* Add an ng_age to each entry from here on. NG_MODE_ANSWER is for an answer without a thought,
   * and NG_MODE_AFTER_THOUGHT for the text that follows a thought. */
  NG_MODE_ANSWER,
  NG_MODE_THOUGHT = NG_MODE_ANSWER + NG_AGES,
  NG_MODE_AFTER_THOUGHT = NG_MODE_THOUGHT + NG_AGES,
  NG_MODE_THOUGHT_SOURCES = NG_MODE_AFTER_THOUGHT + NG_AGES,
  NG_TEXT_MODES = NG_MODE_THOUGHT_SOURCES + NG_AGES
};

/* The bits of ng_chat_format.flags. Before adding one, see the top of this file. */
enum ng_chat_flag {
  /* Some string has the date's placeholder, so the prompt depends on the day of the run. Llama
   * 3.2 prints "Today Date: 05 Mar 2025" in its system turn. */
  NG_CHAT_DATED = 1 << 0,
  /* The template mentions <think> or </think>, as Qwen3's does, or has Gemma 4's channel for
   * thoughts. The model is then taken to reason between NG_CHAT_THINK and NG_CHAT_END_THINK. */
  NG_CHAT_THINKS = 1 << 1,
  /* The template has a switch for thinking that is off by default, so `switched` is the format
   * with thinking on. Granite 3.3 thinks only when `thinking` is true. */
  NG_CHAT_THINKING_OFF = 1 << 2,
  /* A system message that trimming reduces to nothing counts as NG_EMPTY_SYSTEM. SmolLM3 strips
   * the message first, and uses its default instructions if nothing is left. */
  NG_CHAT_BLANK_IS_EMPTY = 1 << 3,
  /* An answer stays NG_RECENT until the next answer, instead of until the next user message.
   * LFM2.5-Instruct keeps the thought of its latest answer even after the user has replied. */
  NG_CHAT_LAST_ANSWER = 1 << 4,
  /* A user message that is only <tool_response>...</tool_response> does not age the answers
   * before it, and an answer with no real user message before it is NG_EARLIER. Qwen3 does this
   * to keep its thoughts through a chain of tool calls. */
  NG_CHAT_NEEDS_QUESTION = 1 << 5,
  /* A tool is listed as {"name": ...}, without the usual {"type": "function", "function": ...}
   * around it. A template that prints `tool.function | tojson` needs this. */
  NG_CHAT_BARE_TOOLS = 1 << 6,
  /* The template prints the whole list as indented JSON, so each tool is indented one level more
   * than it would be alone. Granite 3.3 does this, with an indent of 4. */
  NG_CHAT_NESTED_TOOLS = 1 << 7,
  /* A tool is printed as a Python dict, {'type': 'function', ...}, instead of as JSON. Apriel
   * does this. */
  NG_CHAT_PYTHON_TOOLS = 1 << 8,
  /* A tool's name and description are pasted between quotes without JSON escaping, so a quote or
   * a newline in them appears as it is. Mistral Nemo does this. */
  NG_CHAT_UNESCAPED_TOOLS = 1 << 9,
  /* An answer may have only one call. Llama 3.1 and 3.2 raise an exception for more. */
  NG_CHAT_ONE_CALL = 1 << 10,
  /* An answer with calls shows only the calls, and loses its text and its thought. Llama 3.1 and
   * Mistral Nemo do this. */
  NG_CHAT_CALLS_ALONE = 1 << 11,
  /* An answer with calls opens with NG_CHAT_GENERATION_PROMPT instead of NG_CHAT_ANSWER_BEFORE.
   * Mistral's v3 template has "[/INST] Hello" with a space, but "[/INST][TOOL_CALLS]" without. */
  NG_CHAT_CALLS_AFTER_PROMPT = 1 << 12,
  /* NG_TOOL_AFTER_TEXT precedes the calls even if the answer's text was only a thought, which
   * has been cut out. QwQ tests `message.content` as given, but prints it without the thought. */
  NG_CHAT_THOUGHT_IS_TEXT = 1 << 13,
  /* A prompt shows a call differently from the JSON that the model wrote, so an answer with
   * calls must be rendered and tokenized again. Mistral Nemo adds an "id" member, and Mistral
   * Small 3.2 writes name[CALL_ID]id[ARGS]{...}. */
  NG_CHAT_REWRITES_CALLS = 1 << 14,
  /* A call's id must have NG_SHORT_ID_BYTES characters, so a longer one is cut to its end and a
   * shorter one is padded with zeros. Mistral Nemo raises an exception for any other length. */
  NG_CHAT_SHORT_IDS = 1 << 15,
  /* A tool's result is shown as a JSON string, with quotes and escapes. Llama 3.1 does this. */
  NG_CHAT_QUOTES_RESULTS = 1 << 16,
  /* The tools are shown in needlegen's fallback prompt, as for Gemma and SmolLM2, whose
   * templates have none. The example in that prompt draws a model to call a tool whatever it is
   * asked, so the default of `min_confidence` is higher. This flag does not affect rendering. */
  NG_CHAT_CALLS_EAGERLY = 1 << 17,
  /* In an answer with calls, the thought and the text are trimmed as one before the calls are
   * added. So the line break after a thought is lost if no text follows it, and also if the thought
   * is dropped. Granite 4.2 does this. */
  NG_CHAT_TRIMS_BEFORE_CALLS = 1 << 18
};

/* Unusual things that a conversation may contain. The learner tries each on the template, and
 * sets its bit in ng_chat_format.refused if the format would render it differently. "Blank"
 * means empty or all white space. */
enum ng_edge_case {
  /* Any system message. Gemma 2 raises an exception for one. */
  NG_EDGE_SYSTEM,
  /* A blank system message, if the template treats it unlike what the three preambles can say. */
  NG_EDGE_BLANK_SYSTEM,
  /* A system message after the first message. DeepSeek-R1 moves it to the start of the prompt. */
  NG_EDGE_LATER_SYSTEM,
  /* A blank user message that is not the first. It matters if a template skips blank messages. */
  NG_EDGE_BLANK_USER,
  /* A blank first user message. Vigogne appends that message to its <<SYS>> block and strips the
   * whole, so a blank one takes the block's final newlines with it. */
  NG_EDGE_BLANK_FIRST_USER,
  /* Two user messages in a row. FusionNet chooses how to open a user turn by its index, and so
   * assumes that the roles alternate. */
  NG_EDGE_SECOND_USER,
  /* An assistant prefill, that is, a final answer that the model is to continue. YandexGPT
   * leaves a final answer out of the prompt. */
  NG_EDGE_PREFILL,
  /* An answer before any other message. The first Llama 3 template always appends the generation
   * prompt, so its format has the assistant's header at the end of each user turn, and an answer
   * that follows no user turn would lack the header. */
  NG_EDGE_FIRST_ANSWER,
  /* Two answers in a row, which includes asking for an answer straight after one. Apriel 1.5
   * omits the generation prompt after an answer. */
  NG_EDGE_SECOND_ANSWER,
  /* A blank answer without calls. Functionary 3.2 writes the ">>>all" that opens an answer only
   * if there is text. */
  NG_EDGE_BLANK_ANSWER,
  /* An answer with `reasoning_content`, if the template does more than trim it and put strings
   * around it. */
  NG_EDGE_GIVEN_THOUGHT,
  /* An answer whose text starts with one <think>...</think> block, under the same condition. */
  NG_EDGE_THOUGHT,
  /* Any other use of the two tags in an answer: unpaired, repeated, not at the start, or around
   * nothing. Bielik splits off a thought only if both tags are there; the format needs only the
   * closing one. */
  NG_EDGE_STRAY_THINK_TAGS,
  NG_EDGE_CASES
};

/* A template's format, for one setting of its thinking switch. Strings that do not apply are
 * empty, never NULL. */
struct ng_chat_format {
  const char *strings[NG_CHAT_STRINGS], *tool_strings[NG_TOOL_STRINGS], *words[NG_CHAT_WORDS];
  uint8_t modes[NG_TEXT_MODES]; /* indexed by ng_text_mode */
  uint32_t flags;               /* ng_chat_flag bits */
  uint32_t refused;             /* bit N is set if ng_edge_case N is refused */
  size_t tool_indent;           /* the JSON indent of a tool's definition; 0 for one line */
  /* The format with the thinking switch (`enable_thinking` or `thinking`) set against its
   * default, or NULL if there is no switch. The `words` and `refused` of the default format
   * serve for both. */
  const struct ng_chat_format *switched;
};

/* NG_CALL_SYNTAXES is defined for needlegen itself, and for the program of a model whose calls are
 * not JSON. Other programs lack the files that implement call_syntax.h. The tests below are macros
 * so that even a compiler that does not optimise drops the references to those files. */
#ifdef NG_CALL_SYNTAXES
#define NG_IF_SYNTAXES(condition) (condition)
#else
#define NG_IF_SYNTAXES(condition) (false && (condition))
#endif
#define NG_HAS_SYNTAX(format) NG_IF_SYNTAXES(*(format)->tool_strings[NG_TOOL_NAME_AFTER] != 0)
#define NG_HAS_JOINTS(format)                                                                      \
  NG_IF_SYNTAXES(*(format)->tool_strings[ng_joint_at(false, false, NG_TO_RESULT)] != 0)

/* Returns the part of the passage that the ng_trimming bits leave. Nothing is copied. */
struct ng_passage ng_trim_ends(struct ng_passage passage, unsigned trimming);

/* An answer, split and trimmed as the template shows it. */
struct ng_shown_answer {
  const char *before; /* the string that opens the turn, which may have the thought's placeholder */
  struct ng_passage thought, text;
  /* Whether NG_TOOL_AFTER_TEXT goes before the answer's calls. This can be true while `text` is
   * empty, since a template may test the text before it trims it. */
  bool has_text;
};

/* Works out how an answer appears at the given age. `given` is the answer's `reasoning_content`,
 * or "". The result points into the arguments. */
struct ng_shown_answer ng_show_answer(const struct ng_chat_format *format, enum ng_age age,
                                      const char *given, const char *text);

#endif
