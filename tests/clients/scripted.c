/* Stands in for a generated model's forward.c, so that a test can dictate what the model tries to
 * write. The logits depend only on the text so far and on these environment variables:
 *
 *   SCRIPT  The text to write, followed by a stop token. \f separates turns. Within a turn, \v
 *           separates versions, and the first that starts with the text so far is followed. An
 *           added token is written as one, unless it follows a ~, where it is spelt out.
 *   WORDS   If set, the script is written in the longest tokens instead of byte by byte.
 *   SECOND  Bytes that are the next likeliest after the script's token. Then come "}" and "]".
 *   DOUBT   When the answer so far is exactly this text, every capital letter is nearly as likely
 *           as the script's token.
 *   LOGIT   The output of the confidence head, 20 by default.
 *
 * Element i of a text's embedding is the number of times that the digit i occurs in the text. */
#include "runtime/model/language.h"
#include "stages.h"

static char text[1 << 16];
static size_t lengths[1 << 16]; /* of the text at each position */

static int32_t stop_token(void) {
  int32_t id = model_find_added(model_language.tokenizer, "<|im_end|>");
  for (const int32_t *stop = model_language.stops; *stop >= 0; stop++)
    if (*stop == id)
      return id;
  return *model_language.stops;
}

/* Returns the longest added token that the text starts with, or -1. */
static int32_t find_marker(const char *script) {
  char marker[32];
  int32_t id = -1;
  snprintf(marker, sizeof marker, "%.*s", (int)strcspn(script, ">") + 1, script);
  for (size_t size = strlen(marker); id < 0 && size && *marker == '<'; marker[--size] = 0)
    id = model_find_added(model_language.tokenizer, marker);
  return id < 0 ? model_find_added(model_language.tokenizer, marker) : id;
}

static int32_t next_token(const char *script, bool spelt) {
  const struct model_tokenizer *tokenizer = model_language.tokenizer;
  int32_t best = spelt ? -1 : find_marker(script);
  if (!*script || best >= 0)
    return *script ? best : stop_token();
  best = tokenizer->byte_ids[(uint8_t)*script];
  size_t longest = 1, size = 0;
  for (int32_t id = 0; getenv("WORDS") && (size_t)id < tokenizer->count; id++) {
    const char *spelling = model_spelling(tokenizer, id, &size);
    if (size > longest && !strncmp(spelling, script, size) && !model_added_flags(tokenizer, id) &&
        !memchr(spelling + 1, '<', size - 1)) {
      best = id;
      longest = size;
    }
  }
  return best;
}

static size_t first_kept; /* the position after the first kept row's token */

static void write_logits(size_t position, float *logits) {
  const struct model_tokenizer *tokenizer = model_language.tokenizer;
  static char seen[sizeof text];
  snprintf(seen, sizeof seen, "%.*s", (int)lengths[position], text);
  const char *written = seen, *script = getenv("SCRIPT");
  if (!script)
    return;
  const char *opening =
      strstr(seen, "<|end_header_id|>") ? "assistant<|end_header_id|>\n\n" : "assistant\n";
  if (strstr(seen, "turn>model\n"))
    opening = "turn>model\n";
  for (const char *at; (at = strstr(written, opening)); written = at + strlen(opening))
    if (written != seen && strchr(script, '\f'))
      script = strchr(script, '\f') + 1;
  static char turn[sizeof text];
  snprintf(turn, sizeof turn, "%.*s", (int)strcspn(script, "\f"), script);
  script = turn;
  for (char *end; (end = strchr(script, '\v')); script = end + 1) {
    *end = 0;
    if (strncmp(script, written, strlen(written)) == 0)
      break;
  }
  for (size_t id = 0; id < model_model.description.vocabulary; id++)
    logits[id] = -100;
  logits[tokenizer->byte_ids['}']] = logits[tokenizer->byte_ids[']']] = -6;
  for (const char *second = getenv("SECOND"); second && *second; second++)
    logits[tokenizer->byte_ids[(uint8_t)*second]] = -5;
  const char *doubt = getenv("DOUBT");
  if (doubt && strcmp(doubt, written) == 0)
    for (size_t letter = 'A'; letter <= 'Z'; letter++)
      logits[tokenizer->byte_ids[letter]] = -0.3F;
  size_t size = strlen(written);
  if (strncmp(script, written, size) == 0)
    logits[next_token(script + size, size && written[size - 1] == '~')] = 0;
}

static void kept_logits(const struct model_machine *machine, size_t first, size_t count,
                        float *out) {
  (void)machine;
  for (size_t row = 0; row < count; row++)
    write_logits(first_kept + first + row, out + row * model_model.description.vocabulary);
}

static void kept_best(const struct model_machine *machine, size_t first, size_t count,
                      const uint32_t *allowed, int32_t *ids) {
  float *logits = *((struct scratch *)machine->work)->logits;
  for (size_t row = 0; row < count; row++) {
    kept_logits(machine, first + row, 1, logits);
    for (size_t id = 0; allowed && id < model_model.description.vocabulary; id++)
      if (!(allowed[id / 32] >> id % 32 & 1))
        logits[id] = -__builtin_inff();
    int32_t id = model_likeliest(logits);
    ids[row] = logits[id] == -__builtin_inff() ? -1 : id;
  }
}

static void feed(const struct model_machine *machine, const int32_t *ids, size_t count,
                 float *logits, size_t rows) {
  size_t length = lengths[machine->state->position];
  for (size_t i = 0, size = 0; i < count && length < sizeof text / 2; i++) {
    const char *spelling = model_spelling(model_language.tokenizer, ids[i], &size);
    memcpy(text + length, spelling, size);
    lengths[++machine->state->position] = length += size;
  }
  text[length] = 0;
  first_kept = machine->state->position + 1 - rows;
  if (logits)
    kept_logits(machine, 0, rows, logits);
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

const struct model_kernels model_kernels = {.name = "scripted",
                                            .feed = feed,
                                            .best = kept_best,
                                            .logits = kept_logits,
                                            .likeliest = model_likeliest,
                                            .probability = model_probability,
                                            .read_head = read_head};
