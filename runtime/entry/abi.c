/* libneedle.so: Cactus's C interface, over one session. Their bindings show no reason for a failure
 * to load or start, so those two also print it. */
#include "../api/needle.h"
#include "../api/text.h"
#include "../model/baked.h"
#include "../model/interface.h"
#include "../model/language.h"
#include "../support/hash.h"

#include <stdio.h>

#define EXPORT __attribute__((visibility("default")))

/* Needle 3 adds samples of audio after the text. */
#if NG_GENERATION == 3
#define AUDIO const float *audio, int samples,
#define HAS_AUDIO (audio && samples)
#else
#define AUDIO
#define HAS_AUDIO 0
#endif

EXPORT int needle_load(const unsigned char *cact, unsigned long long size);
EXPORT int needle_init(const char *system, const char *tools, const char *index);
EXPORT int needle_complete(const char *input, AUDIO int max_new_tokens, char *out, int size);
EXPORT int needle_embed(const char *input, AUDIO float *out, int size);
EXPORT void needle_reset(void);
EXPORT const char *needle_last_error(void);

static ng_session *session;
static bool ready;
static const char *error = "";
static const char no_audio[] = "audio input is not supported";

static int fail(int status, const char *message) {
  error = message ? message : ng_error(session);
  return status;
}

static int complain(const char *function, int status, const char *message) {
  fail(status, message);
  fprintf(stderr, "%s: %s\n", function, error);
  return status;
}

int needle_load(const unsigned char *cact, unsigned long long size) {
  if (cact && ng_hash(0, cact, (size_t)size) == ng_language.archive_hash)
    return 0;
  return complain(
      __func__, NG_UNSUPPORTED,
      "this library was compiled from another archive; compile this one with needlegen");
}

int needle_init(const char *system, const char *tools, const char *index) {
  (void)index;
  const char *problem = NULL;
  ready = false;
  if (!session && !(session = ng_open(0, &problem)))
    return complain(__func__, NG_UNSUPPORTED, problem);
  size_t baked = 0;
  ng_baked(NG_BAKED_TOOLS, &baked);
  int status = ng_set_system(session, system && *system ? system : NULL);
  status = status ? status : ng_set_tools(session, tools && *tools ? tools : baked ? NULL : "[]");
  status = status ? status : ng_prepare(session);
  ready = status >= 0;
  return ready ? status : complain(__func__, status, NULL);
}

/* After a failure, `out` holds the reason if that fits. */
int needle_complete(const char *input, AUDIO int max_new_tokens, char *out, int size) {
  ng_answer answer = {0};
  int status = NG_BAD_ARGUMENT;
  if (HAS_AUDIO || !ready || !out || size < 1)
    fail(status, HAS_AUDIO ? no_audio
                 : ready   ? "there is no buffer for the answer"
                           : "needle_init has not succeeded");
  else
    status =
        fail(ng_chat(session, input ? input : "",
                     &(ng_options){.max_tokens = max_new_tokens > 0 ? (size_t)max_new_tokens : 0},
                     &answer),
             NULL);
  if (answer.text)
    status = answer.size < (size_t)size
                 ? (int)answer.count
                 : fail(NG_BAD_ARGUMENT, "the answer does not fit the buffer");
  const char *text = status >= 0 && answer.text ? answer.text : error;
  if (out && size > 0)
    snprintf(out, (size_t)size, "%s", strlen(text) < (size_t)size ? text : "");
  return status;
}

int needle_embed(const char *input, AUDIO float *out, int size) {
  int needed = (int)ng_describe()->embedding_size;
  if (HAS_AUDIO || !ready || !needed)
    return fail(NG_UNSUPPORTED, HAS_AUDIO ? no_audio
                                : ready   ? "this model has no embedding head"
                                          : "needle_init has not succeeded");
  if (out && size < needed)
    return fail(NG_BAD_ARGUMENT, "the embedding does not fit the buffer");
  int status = out ? ng_embed_text(session, input ? input : "", out) : NG_OK;
  return status ? fail(status, NULL) : needed;
}

void needle_reset(void) {
  if (session)
    ng_reset(session);
}

const char *needle_last_error(void) {
  return error;
}
