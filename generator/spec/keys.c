/* The table of a spec's keys, and the parsers of their values. The upper limits are chosen so that
 * any product of a model's sizes fits easily in 64 bits. */
#include "reader.h"

#include "../../runtime/support/names.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})

const struct key_rule key_rules[KEY_COUNT] = {
    [KEY_NAME] = {"name", .kind = KIND_TEXT},
    [KEY_WEIGHTS] = {"weights", .kind = KIND_TEXT},
    [KEY_ADAPTER] = {"adapter", .kind = KIND_TEXT},
    [KEY_DRAFT] = {"draft", .kind = KIND_TEXT},
    [KEY_SEED] = {"seed", KIND_WHOLE, 0, .most = UINT64_MAX},
    [KEY_SHA256] = {"sha256", .kind = KIND_TEXT},
    [KEY_ARCHITECTURE] = {"architecture", KIND_CHOICE,
                          CHOICES("attention", "llama", "qwen2", "qwen3", "gemma3", "mistral",
                                  "smollm3", "granite", "lfm2", "lfm3", "qwen3_5", "gemma4",
                                  "needle2", "needle3")},
    [KEY_D_MODEL] = {"d_model", KIND_WHOLE, 1, .most = 16384},
    [KEY_NUM_HEADS] = {"num_heads", KIND_WHOLE, 1, .most = 128},
    [KEY_NUM_KV_HEADS] = {"num_kv_heads", KIND_WHOLE, 1, .most = 128},
    [KEY_NUM_LAYERS] = {"num_layers", KIND_WHOLE, 1, .most = MAX_LAYERS},
    [KEY_ATTN_DIM] = {"attn_dim", KIND_WHOLE, 1, .most = 32768},
    [KEY_HEAD_DIM] = {"head_dim", KIND_WHOLE, 1, .most = 512},
    [KEY_INTERMEDIATE_SIZE] = {"intermediate_size", KIND_WHOLE, 1, .most = 65536},
    [KEY_VOCAB_SIZE] = {"vocab_size", KIND_WHOLE, 1, .most = 1 << 21},
    [KEY_ROPE_THETA] = {"rope_theta", KIND_REAL, 1, .most = 1000000000000},
    [KEY_CAUSAL] = {"causal", .kind = KIND_BOOLEAN},
    [KEY_SLIDING_WINDOW] = {"sliding_window", KIND_WHOLE, 1, .most = 1 << 20},
    [KEY_GLOBAL_LAYERS] = {"global_layers", KIND_LAYERS, 0, .most = 63},
    [KEY_QK_HEAD_DIM] = {"qk_head_dim", KIND_WHOLE, 1, .most = 512},
    [KEY_V_HEAD_DIM] = {"v_head_dim", KIND_WHOLE, 1, .most = 512},
    [KEY_QKV_CONV_TAPS] = {"qkv_conv_taps", KIND_WHOLE, 1, .most = 8},
    [KEY_MHC_LANES] = {"mhc_lanes", KIND_WHOLE, 1, .most = 8},
    [KEY_ENGRAM_LAYERS] = {"engram_layers", KIND_LAYERS, 0, .most = 63},
    [KEY_ENGRAM_SLOTS] = {"engram_slots", KIND_WHOLE, 1, .most = 1 << 22},
    [KEY_KV_WINDOW] = {"kv_window", KIND_WHOLE, 1, .most = 1 << 20},
    [KEY_MAX_PREFIX] = {"max_prefix", KIND_WHOLE, 1, .most = 1 << 20},
    [KEY_MAX_SEQ_LEN] = {"max_seq_len", KIND_WHOLE, 1, .most = 1 << 20},
    [KEY_DTYPE] = {"dtype", KIND_CHOICE, CHOICES("int4", "int8", "bfloat16", "float32")},
    [KEY_CALIBRATION] = {"calibration", .kind = KIND_TEXT},
    [KEY_BITS] = {"bits", KIND_REAL, 4, .most = 32},
    [KEY_KV_BITS] = {"kv_bits", KIND_CHOICE, CHOICES("8", "16", "32")},
    [KEY_FLASH] = {"flash", .kind = KIND_BOOLEAN},
    [KEY_TILES] = {"tiles", .kind = KIND_MAP},
    [KEY_TILE_ROWS] = {"tiles.rows", KIND_WHOLE, 1, .most = 64},
    [KEY_TILE_TOKENS] = {"tiles.tokens", KIND_WHOLE, 1, .most = 16},
    [KEY_TILE_KEYS] = {"tiles.keys", KIND_WHOLE, 1, .most = 64},
    [KEY_TARGET] = {"target", .kind = KIND_TEXT},
    [KEY_KERNELS] = {"kernels", .kind = KIND_TEXT},
    [KEY_OUTPUTS] = {"outputs", KIND_LIST,
                     CHOICES("executable", "static", "shared", "needle-abi", "python", "jni")},
    [KEY_TOOLS] = {"tools", .kind = KIND_TEXT},
    [KEY_SYSTEM] = {"system", .kind = KIND_TEXT},
    [KEY_MIN_CONFIDENCE] = {"min_confidence", KIND_REAL, 0, .most = 1},
    [KEY_SERVE] = {"serve", .kind = KIND_BOOLEAN},
    [KEY_FLASH_LIMIT] = {"flash_limit", .kind = KIND_BYTES},
    [KEY_RAM_LIMIT] = {"ram_limit", .kind = KIND_BYTES},
    [KEY_CHAT] = {"chat", .kind = KIND_MAP},
    {"chat.begin", .kind = KIND_TEXT},
    {"chat.system_before", .kind = KIND_TEXT},
    {"chat.system_after", .kind = KIND_TEXT},
    {"chat.user_before", .kind = KIND_TEXT},
    {"chat.user_after", .kind = KIND_TEXT},
    {"chat.assistant_before", .kind = KIND_TEXT},
    {"chat.assistant_after", .kind = KIND_TEXT},
    {"chat.default_system", .kind = KIND_TEXT}};

enum key find_key(const struct spec *spec, const char *name, size_t offset) {
  const char *wanted = lower_case(name);
  enum key nearest = KEY_NAME;
  for (enum key key = KEY_NAME; key < KEY_COUNT; key++) {
    if (equal(wanted, key_rules[key].name))
      return key;
    if (ng_edit_distance(wanted, key_rules[key].name) <
        ng_edit_distance(wanted, key_rules[nearest].name))
      nearest = key;
  }
  fail_at(spec->file, offset, "unknown key '%.60s'; the nearest is '%s'", name,
          key_rules[nearest].name);
}

/* Returns the index of `text` among `choices`, in any letter case. If it is not among them, returns
 * the index of the final NULL. */
static size_t find_choice(const char *const *choices, const char *text) {
  size_t index = 0;
  while (choices[index] && strcasecmp(choices[index], text) != 0)
    index++;
  return index;
}

static const char *read_choice(const struct key_rule *rule, struct setting *setting) {
  size_t index = find_choice(rule->choices, setting->text);
  if (rule->choices[index]) {
    setting->number |= rule->kind == KIND_LIST ? 1U << index : index;
    return NULL;
  }
  return join_words(rule->choices, index, " or ");
}

static const char *read_bytes(const char *digits, struct setting *setting) {
  static const char *const units[] = {"", "b", "kib", "mib", "gib", "kb", "mb", "gb", NULL};
  static const double sizes[] = {1, 1, 1 << 10, 1 << 20, 1 << 30, 1e3, 1e6, 1e9, 0};
  char *end = NULL;
  double bytes = strtod(digits, &end);
  bytes *= sizes[find_choice(units, end + strspn(end, " "))];
  if (!(bytes >= 1 && bytes < 1e15))
    return "a number of bytes, or a size such as 512 KiB or 16 MiB";
  setting->number = (uint64_t)bytes;
  return NULL;
}

/* Parses the setting's text into its number. Returns NULL on success, and otherwise a description
 * of what was expected, such as "true or false". read_choice and read_bytes return the same. */
static const char *read_value(const struct key_rule *rule, struct setting *setting) {
  static const char *const booleans[] = {"false", "true", "no", "yes", "off", "on", NULL};
  const char *digits = replace_all(setting->text, "_", "");
  const char *range = format("from %" PRIu64 " to %" PRIu64, rule->least, rule->most);
  char *end = NULL;
  errno = 0;
  switch (rule->kind) {
  case KIND_WHOLE:
  case KIND_LAYERS: {
    uint64_t number = strtoull(digits, &end, 10);
    if (end == digits || *end || errno || strchr(digits, '-') || number < rule->least ||
        number > rule->most)
      return format("a whole number %s", range);
    setting->number |= rule->kind == KIND_LAYERS ? UINT64_C(1) << number : number;
    return NULL;
  }
  case KIND_BYTES:
    return read_bytes(digits, setting);
  case KIND_REAL:
    setting->real = strtod(digits, &end);
    if (end != digits && !*end && setting->real >= (double)rule->least &&
        setting->real <= (double)rule->most)
      return NULL;
    return format("a number %s", range);
  case KIND_BOOLEAN:
    setting->number = find_choice(booleans, setting->text) % 2;
    return booleans[find_choice(booleans, setting->text)] ? NULL : "true or false";
  case KIND_CHOICE:
  case KIND_LIST:
    return read_choice(rule, setting);
  case KIND_MAP:
    return format("a mapping, such as {%s: ...}", strchr(rule[1].name, '.') + 1);
  default:
    return NULL;
  }
}

void set_key(struct spec *spec, enum key key, const char *text, size_t offset) {
  struct setting *setting = &spec->settings[key];
  setting->text = text;
  const char *expected = read_value(&key_rules[key], setting);
  if (expected)
    fail_at(spec->file, offset, "%s must be %s, not '%.60s'", key_rules[key].name, expected, text);
}
