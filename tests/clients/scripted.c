/* Stands in for a Needle model's forward.c. The model wants to write $SCRIPT, byte by byte, and has
 * "}" and "]" as second thoughts. Its confidence logit is $LOGIT, and a text's embedding counts its
 * digits. */
#include "runtime/language.h"
#include "stages.h"

static char text[1 << 16];
static size_t length;

static void feed(const struct model_machine *machine, const int32_t *ids, size_t count,
                 float *logits, size_t rows) {
  const struct model_tokenizer *tokenizer = model_language.tokenizer;
  length = machine->state->position ? length : 0;
  machine->state->position += (uint32_t)count;
  for (size_t i = 0, size = 0; i < count && length < sizeof text / 2; i++, length += size) {
    const char *spelling = model_spelling(tokenizer, ids[i], &size);
    memcpy(text + length, spelling, size);
  }
  text[length] = 0;
  const char *written = text, *script = getenv("SCRIPT");
  if (!rows || !script)
    return;
  for (const char *at; (at = strstr(written, "assistant\n"));)
    written = at + strlen("assistant\n");
  for (size_t id = 0; id < model_model.description.vocabulary; id++)
    logits[id] = -100;
  logits[tokenizer->byte_ids['}']] = logits[tokenizer->byte_ids[']']] = -6;
  if (strncmp(script, written, strlen(written)) != 0)
    return;
  char marker[32];
  script += strlen(written);
  snprintf(marker, sizeof marker, "%.*s", (int)strcspn(script, ">") + 1, script);
  int32_t id = model_find_added(tokenizer, marker);
  logits[id >= 0 ? id : tokenizer->byte_ids[(uint8_t)*script]] = 0;
}

static void read_head(const struct model_cursor *cursor, float *out) {
  const char *logit = getenv("LOGIT");
  if (cursor->head == MODEL_HEAD_CONFIDENCE) {
    *out = logit ? strtof(logit, NULL) : 20;
    return;
  }
  for (size_t digit = 0; digit < model_model.description.embedding_size; digit++) {
    out[digit] = 0;
    for (const char *at = text; *at; at++)
      out[digit] += *at == (char)('0' + digit) ? 1.F : 0.F;
  }
}

const struct model_kernels model_kernels = {"scripted",        NULL,     feed, model_likeliest,
                                            model_probability, read_head};
