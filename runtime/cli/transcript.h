/* What has been said in a chat, as OpenAI's messages. */
#ifndef NG_CLI_TRANSCRIPT_H
#define NG_CLI_TRANSCRIPT_H

#include "../json/json.h"

/* Starts as all zero. Its owner frees both buffers. */
struct ng_transcript {
  struct ng_buffer system;   /* the message that opens it, as JSON; empty if there is none */
  struct ng_buffer messages; /* each after a comma and a newline */
  size_t last;               /* where the last one starts */
};

/* Replaces the system message. With NULL the transcript has none. */
void ng_transcribe_system(struct ng_transcript *transcript, const char *text);

/* As in a session, JSON that follows calls is their result. */
void ng_transcribe_user(struct ng_transcript *transcript, const char *text);

/* Text that may be a report is taken apart if it is one. */
void ng_transcribe_answer(struct ng_transcript *transcript, const char *text, bool may_be_report);

/* Drops the messages that came after `earlier`, a copy of the struct. */
void ng_rewind_transcript(struct ng_transcript *transcript, const struct ng_transcript *earlier);

/* A JSON list with a message on each line. The caller frees it. */
char *ng_write_transcript(const struct ng_transcript *transcript);

/* Fills an empty transcript with the messages of such a list, each as it stands. If `list` is
 * anything else it returns false. */
bool ng_read_transcript(struct ng_transcript *transcript, const struct ng_json *list);

#endif
