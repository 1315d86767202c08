/* libneedle.so: Cactus's C interface, over one session. Their bindings show no reason for a failure
 * to load or start, so those two also print it. */
#include "../api/needle.h"
#include "../api/text.h"
#include "../model/baked.h"
#include "../model/interface.h"
#include "../model/language.h"
#include "../support/hash.h"

#define EXPORT __attribute__((visibility("default")))

/* Needle 3 adds samples of audio after the text. */
#if NG_CACTUS_ABI == 3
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
  if (!tools || !*tools)
    tools = baked ? NULL : "[]";
  status = status ? status : ng_set_tools(session, tools);
  status = status ? status : ng_prepare(session);
  ready = status >= 0;
  return ready ? status : complain(__func__, status, NULL);
}

static int check_call(bool has_audio, int status) {
  if (has_audio)
    return fail(status, "audio input is not supported");
  return ready ? NG_OK : fail(status, "needle_init has not succeeded");
}

/* After a failure, `out` holds the reason if that fits. */
int needle_complete(const char *input, AUDIO int max_new_tokens, char *out, int size) {
  ng_answer answer = {0};
  ng_options options = {.max_tokens = max_new_tokens > 0 ? (size_t)max_new_tokens : 0};
  int status = check_call(HAS_AUDIO, NG_BAD_ARGUMENT);
  if (!status && (!out || size < 1))
    status = fail(NG_BAD_ARGUMENT, "there is no buffer for the answer");
  if (!status)
    status = fail(ng_chat(session, input ? input : "", &options, &answer), NULL);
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
  if (check_call(HAS_AUDIO, NG_UNSUPPORTED))
    return NG_UNSUPPORTED;
  if (!needed)
    return fail(NG_UNSUPPORTED, "this model has no embedding head");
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
