/* Loads and saves the chat history, in libedit's format. To add a line, the file is locked, read
 * again and rewritten, so that chats that run at the same time lose none of each other's lines. */
#include "editor.h"

#include "../support/file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* The whole file is rewritten for each line, so a line longer than MOST_SAVED_BYTES is not saved,
 * and can be recalled only in its own chat. */
enum { MOST_LINES = 500, MOST_SAVED_BYTES = 16 << 10, PRIVATE = 0600 };

static const char *history_path(void) {
  return expand_home("~/.needlegen_history");
}

static bool is_wanted(void) {
  const char *refusal = getenv("NEEDLEGEN_NO_HISTORY");
  return !refusal || !*refusal;
}

History *load_history(void) {
  HistEvent event;
  History *lines = history_init();
  if (!lines)
    fail("out of memory");
  history(lines, &event, H_SETSIZE, MOST_LINES);
  history(lines, &event, H_SETUNIQUE, 1);
  if (is_wanted())
    history(lines, &event, H_LOAD, history_path());
  return lines;
}

/* Opens the file for writing, locked until it is closed. Returns NULL if that fails or if it is not
 * a regular file, as when the user has linked it to /dev/null. */
static FILE *open_history(void) {
  struct stat status;
  int file = open(history_path(), O_WRONLY | O_CREAT | O_NONBLOCK, PRIVATE);
  if (file < 0)
    return NULL;
  if (fstat(file, &status) || !S_ISREG(status.st_mode) || fchmod(file, PRIVATE) ||
      flock(file, LOCK_EX)) {
    close(file);
    return NULL;
  }
  return fdopen(file, "w");
}

void add_to_history(History *lines, const char *line) {
  HistEvent event;
  history(lines, &event, H_ENTER, line);
  FILE *stream = is_wanted() && strlen(line) <= MOST_SAVED_BYTES ? open_history() : NULL;
  if (!stream)
    return;
  History *all = load_history();
  history(all, &event, H_ENTER, line);
  if (ftruncate(fileno(stream), 0) == 0)
    history(all, &event, H_SAVE_FP, stream);
  fclose(stream);
  history_end(all);
}
