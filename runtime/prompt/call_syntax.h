/* Tool calls in a syntax other than JSON, such as Qwen3.5's XML or LFM2.5's Python.
 *
 * A syntax is a few strings and flags of the chat format, and has no grammar of its own.
 * call_reader.c translates what the model writes into JSON, a byte at a time, and constrained
 * decoding checks and repairs that JSON as it does any other. call_writer.c translates back, for
 * a later prompt and for text that is forced on the model. The JSON of a call is always
 * {"name": ..., "arguments": {...}}.
 *
 * In a "tagged" syntax each argument is an XML element, whose text does not show its type. In the
 * others the arguments are written much like the members of a JSON object. */
#ifndef NG_CALL_SYNTAX_H
#define NG_CALL_SYNTAX_H

#include "../grammar/matcher.h"
#include "chat_format.h"

static inline bool ng_is_tagged(const struct ng_chat_format *format) {
  return *format->tool_strings[NG_TOOL_VALUE_AFTER];
}

/* The JSON on either side of a tool's name. */
#define NG_BEFORE_NAME "{\"name\":\""
#define NG_AFTER_NAME "\",\"arguments\":{"

enum ng_call_place {
  NG_BEFORE_CALL,
  NG_IN_NAME,
  NG_IN_BARE_KEY,
  NG_IN_STRING,
  NG_IN_LITERAL, /* anywhere else in a value, or between the arguments of an untagged syntax */
  /* These three occur only in a tagged syntax. */
  NG_BETWEEN_TAGS,
  NG_AT_PAD, /* at the line break that may precede a value */
  NG_AT_VALUE,
  NG_AFTER_CALLS
};

/* A string ends at the ' or " that opened it, or else as one of these says. */
enum { NG_NO_QUOTE = 0, NG_OWN_QUOTE = '<' };

/* A position within a call, or within a list of calls. The writer leaves one from which the reader
 * can go on. All zero is the start. */
struct ng_call_cursor {
  enum ng_call_place place;
  size_t depth;     /* the number of open arrays and objects in the JSON */
  size_t base;      /* the depth of the arguments, or 0 outside a call that is in the syntax */
  uint64_t objects; /* a stack of bits, the innermost container lowest; 1 is an object */
  size_t call, member, string; /* the offsets in the JSON of the current call, argument and text */
  const char *owed; /* JSON that the text so far implies but that is not written yet, or NULL */
  char quote;
  bool marked; /* the current value was opened by a special token, so only one can close it */
  /* The rest is the reader's alone. */
  size_t read, source, json; /* the bytes translated, and the bytes in use of the two buffers */
  uint8_t blanks;            /* the white space that has been skipped in a row */
  bool literal_backslashes;  /* the current string is a Windows path */
  bool broken;               /* the last bytes that were read are not in the syntax */
};

static inline void ng_enter_container(struct ng_call_cursor *cursor, bool object) {
  cursor->objects = cursor->objects << 1 | object;
  cursor->depth++;
}

static inline void ng_leave_containers(struct ng_call_cursor *cursor, size_t count) {
  cursor->objects >>= count;
  cursor->depth -= count;
}

/* In the reader's input, this byte precedes the spelling of a special token. UTF-8 never has it. */
#define NG_TOKEN_MARK '\xFF'

/* Zero-initialise a reader, and set its first three members. To undo reading, save a copy of `now`
 * and assign it back. */
struct ng_call_reader {
  const struct ng_chat_format *format;
  const struct ng_rule *rule; /* of one call; it gives the types of a tagged syntax's values */
  bool listed;                /* the calls are the items of a list */
  /* Text that may end a value is normally held back until what follows it shows whether it does.
   * With `eager` it ends the value at once, so that a token mask cannot lead into a dead end. */
  bool eager;
  bool ended; /* no more text will come */
  struct ng_call_cursor now;
  struct ng_buffer source, json;
  struct ng_matcher probe;
};

/* Takes more of the model's text, and appends to `json` all that can be translated so far. Any text
 * is accepted. If it is not in the syntax, `now.broken` is set, or else the JSON is invalid, and it
 * is as near to what was meant as JSON repair needs. A call that is JSON already passes through. If
 * memory runs out, `json.failed` is set. */
void ng_read_call(struct ng_call_reader *reader, const char *bytes, size_t size);
void ng_free_call_reader(struct ng_call_reader *reader);

/* The first `json` bytes of some JSON correspond to the first `text` bytes of its translation. */
struct ng_alignment {
  size_t json, text;
};

/* Appends the translation of a call or a list of calls, whose valid JSON may stop anywhere. Returns
 * the position at its end. Unless `alignments` is NULL, it gets an ng_alignment for each key, value
 * and bracket. If memory runs out, `out->text.failed` is set. */
struct ng_call_cursor ng_write_syntax(struct ng_tail *out, const struct ng_chat_format *format,
                                      const char *json, size_t size, struct ng_buffer *alignments);

/* Appends a call, which is an object with `name` and `arguments`, as the format's template writes
 * it between NG_TOOL_CALL_BEFORE and NG_TOOL_CALL_AFTER. The format must have a syntax. Special
 * tokens are allowed only in the syntax's own strings, so the text of an argument stays text. */
void ng_write_call(struct ng_tail *out, const struct ng_chat_format *format,
                   const struct ng_json *call);

/* Compares two keys as Jinja's `dictsort` does, but ignores the case only of ASCII letters. Unless
 * `same` is NULL, it gets the number of bytes before the first that differ. */
int ng_compare_keys(const char *left, const char *right, size_t *same);

/* Sorts the members of every object within a value by that order. Returns false if memory has run
 * out. */
bool ng_sort_members(struct ng_json *value);

#endif
