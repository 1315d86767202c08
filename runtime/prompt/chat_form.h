/* A chat template, as the strings around each turn. The generator checks with these same functions
 * that they render a checkpoint's template as it does itself. */
#ifndef NG_CHAT_FORM_H
#define NG_CHAT_FORM_H

#include "../tokenizer/tokenizer.h"

enum ng_chat_string {
  NG_CHAT_BEGIN,
  NG_CHAT_SYSTEM_BEFORE,
  NG_CHAT_SYSTEM_AFTER,
  NG_CHAT_USER_BEFORE,
  NG_CHAT_USER_AFTER,
  NG_CHAT_ASSISTANT_BEFORE,
  NG_CHAT_ASSISTANT_AFTER,
  NG_CHAT_DEFAULT_SYSTEM, /* empty for none */
  NG_CHAT_STRINGS
};

/* In the strings before the system message, today's date stands as a strftime format between two of
 * these. */
#define NG_CHAT_DATE "\x01"

enum ng_chat_habit {
  NG_CHAT_TRIMS = 1, /* takes the white space from both ends of a message */
  NG_CHAT_TRIMS_SYSTEM = 2,
  NG_CHAT_DROPS_THINKING = 4,  /* of earlier answers */
  NG_CHAT_ALWAYS_SYSTEM = 8,   /* has a system turn, even an empty one */
  NG_CHAT_SYSTEM_IN_USER = 16, /* the system message opens the first user's turn */
  NG_CHAT_NO_SYSTEM = 32,
  NG_CHAT_DATED = 64
};

struct ng_chat_form {
  const char *strings[NG_CHAT_STRINGS];
  unsigned habits;
  /* These are NULL where the template has no such thing. */
  const char *aside_before, *aside_after; /* around a system message that is not the first */
  const char *resumed_before;             /* opens a last answer, which is to be continued */
};

struct ng_passages {
  struct ng_passage items[24];
  size_t count;
  char date[64];
  bool in_user; /* a user's turn has been opened already */
};

/* Adds all that comes before the first message; `system` is NULL for the default. */
void ng_open_chat(const struct ng_chat_form *form, const char *system,
                  struct ng_passages *passages);
void ng_add_turn(const struct ng_chat_form *form, bool from_assistant, const char *text,
                 struct ng_passages *passages);

/* The form must have the strings for these. The second leaves the turn open. */
void ng_add_aside(const struct ng_chat_form *form, const char *text, struct ng_passages *passages);
void ng_resume_turn(const struct ng_chat_form *form, const char *text,
                    struct ng_passages *passages);

/* Adds the string that opens an answer, or any other. */
void ng_add_string(const struct ng_chat_form *form, enum ng_chat_string which,
                   struct ng_passages *passages);

/* The part of a message that the template shows. */
struct ng_passage ng_as_shown(const struct ng_chat_form *form, bool from_assistant,
                              const char *text);

#endif
