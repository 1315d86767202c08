/* --state: the file that a program's conversation starts from, and is saved in at the end. */
#include "../conversation/conversation.h"
#include "text.h"

static ng_session *unsaved; /* NULL if there is nothing to save */

static bool save(void) {
  ng_session *session = unsaved;
  unsaved = NULL;
  if (!session || !ng_save(session, ng_cli_value("--state")))
    return true;
  ng_cli_warn("%s: %s; the conversation was not saved", ng_cli_value("--state"), ng_error(session));
  return false;
}

/* A turn that fails ends the program, and the turns before it are not to be lost. */
static void save_after_failure(void) {
  save();
}

void ng_cli_save_state(void) {
  if (!save())
    exit(1);
}

static bool differs(const char *wanted, const char *saved) {
  return wanted && (!saved || strcmp(wanted, saved) != 0);
}

/* A system message or tools that the flags give take the place of the saved ones. The messages
 * stay, and the cache is then computed again. */
static int apply_flags(ng_session *session, const char *tools) {
  const struct ng_conversation *conversation = session->conversation;
  const char *system = ng_cli_text_of("--system");
  int status = NG_OK;
  if (differs(tools, conversation->offer.declared.source)) {
    const char *messages = ng_messages(session);
    if (!(status = messages ? ng_set_tools(session, tools) : NG_OUT_OF_MEMORY))
      status = ng_load_state(session, messages, strlen(messages));
  }
  return !status && differs(system, conversation->system.data) ? ng_reread_history(session, system)
                                                               : status;
}

static void load(ng_session *session, const char *path) {
  struct ng_buffer content = ng_cli_read(path, SIZE_MAX);
  ng_cli_check(session, ng_load_state(session, content.data, content.size), path);
  if (!ng_is_state(content.data, content.size))
    ng_cli_exit(
        1, "%s: this is a chat saved as JSON, which --state would overwrite; /load opens it", path);
  free(content.data);
  ng_cli_check(session, apply_flags(session, ng_cli_tools()), path);
}

void ng_cli_load_state(ng_session *session) {
  const char *path = ng_cli_value("--state");
  struct ng_new_file trial;
  if (!path)
    return;
  if (!*path)
    ng_cli_exit(2, "--state needs the name of a file");
  if (ng_is_special_file(path))
    ng_cli_exit(1, "%s: this is not a regular file", path);
  session->conversation->history.keeps_all = true;
  if (ng_file_exists(path))
    load(session, path);
  if (ng_is_read_only(path)) {
    ng_cli_warn("%s is read-only, so the new turns will not be saved", path);
    return;
  }
  /* A file that cannot be written is better reported before the conversation than after it. */
  bool writable = ng_create_file(&trial, path, false);
  ng_close_file(&trial);
  if (!writable)
    ng_cli_exit(1, "%s: %s", path, strerror(errno));
  unsaved = session;
  atexit(save_after_failure);
}
