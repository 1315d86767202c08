/* Data augmentation. A model that sees the same few hundred requests again and again learns their
 * values by heart, and does not learn to copy a value from the request. Swapping values between
 * examples makes it copy.
 *
 * A swap must leave the example right. So a value is swapped only if it stands in the request as
 * whole words, exactly once. And the other example must call the same tool and agree on every
 * argument that is not copied, since such an argument may follow from the value, as a category does
 * from an item. */
#include "dataset.h"

#include "../../runtime/support/ascii.h"
#include "../../runtime/support/assert.h"
#include "random.h"

#include <stdlib.h>
#include <string.h>

enum { PERCENT_SWAPPED = 50, MOST_TRIES = 64 };

/* A pair that has one request and one call, parsed. */
struct parsed {
  struct ng_json_document messages, calls;
  struct ng_json *request, *arguments; /* NULL for any other pair */
};

static struct parsed parse_pair(const struct pair *pair) {
  struct parsed parsed = {parse_own(&pair->messages), .calls = parse_own(&pair->calls)};
  if (parsed.calls.root->size == 1 && !pair->text.size && opening_request(parsed.messages.root)) {
    parsed.request = (struct ng_json *)opening_request(parsed.messages.root);
    parsed.arguments = parsed.calls.root->first->first->next;
  }
  return parsed;
}

static void free_parsed(struct parsed *parsed) {
  ng_json_free(&parsed->messages);
  ng_json_free(&parsed->calls);
}

static bool is_in_word(char byte) {
  return ng_is_letter(byte) || ng_is_digit(byte) || byte & 0x80;
}

/* Returns where a value stands in the request, or NULL if it is not copied from there. */
static const char *find_copied(const struct ng_json *request, const struct ng_json *value) {
  const char *found = NULL;
  if (!request || !value || !(value->type == NG_JSON_NUMBER || (ng_is_text(value) && value->size)))
    return NULL;
  for (const char *at = request->text; (at = strstr(at, value->text)); at++) {
    if ((at > request->text && is_in_word(at[-1])) || is_in_word(at[value->size]))
      continue;
    if (found)
      return NULL;
    found = at;
  }
  return found;
}

/* Whether b has each argument of a that is not copied, with the same value. */
static bool has_uncopied(const struct parsed *a, const struct parsed *b) {
  for (const struct ng_json *value = a->arguments->first; value; value = value->next)
    if (!find_copied(a->request, value) &&
        !is_same_value(value, ng_json_get(b->arguments, value->key)))
      return false;
  return true;
}

static bool overlaps_another(const struct parsed *own, const struct ng_json *value) {
  const char *start = find_copied(own->request, value);
  for (const struct ng_json *other = own->arguments->first; other; other = other->next) {
    const char *at = other == value ? NULL : find_copied(own->request, other);
    if (at && at < start + value->size && start < at + other->size)
      return true;
  }
  return false;
}

/* Appends another example's value for the same argument, if a few tries find one. */
static bool find_donor(const struct dataset *dataset, const struct parsed *own,
                       const struct ng_json *value, uint64_t key, struct ng_buffer *out) {
  struct pair pair = {0};
  for (size_t try = 0; try < MOST_TRIES && !out->size; try++) {
    read_pair(&dataset->training, random_at(key, try) % dataset->training.count, &pair);
    struct parsed donor = parse_pair(&pair);
    const struct ng_json *offered = ng_json_get(donor.arguments, value->key);
    if (offered && offered->type == value->type && find_copied(donor.request, offered) &&
        tool_of(&dataset->tools, donor.calls.root->first) ==
            tool_of(&dataset->tools, own->calls.root->first) &&
        has_uncopied(own, &donor) && has_uncopied(&donor, own))
      append(out, offered->text);
    free_parsed(&donor);
  }
  free_pair(&pair);
  return out->size;
}

/* Swaps the argument that has this index, if it can be swapped. */
static bool swap_value(const struct dataset *dataset, size_t index, uint64_t key,
                       struct pair *pair) {
  struct parsed own = parse_pair(pair);
  struct ng_buffer donated = {0}, request = {0};
  NG_ASSERT(own.arguments && index < own.arguments->size);
  struct ng_json *value = own.arguments->first;
  for (; index; index--)
    value = value->next;
  const char *at = find_copied(own.request, value);
  bool swaps =
      at && !overlaps_another(&own, value) && find_donor(dataset, &own, value, key, &donated);
  if (swaps) {
    append_bytes(&request, own.request->text, (size_t)(at - own.request->text));
    append(&request, donated.data);
    append(&request, at + value->size);
    own.request->text = request.data;
    own.request->size = request.size;
    value->text = donated.data;
    value->size = donated.size;
    ng_buffer_clear(&pair->messages);
    ng_buffer_clear(&pair->calls);
    ng_json_write(&pair->messages, own.messages.root);
    ng_json_write(&pair->calls, own.calls.root);
  }
  free_parsed(&own);
  NG_FREE(donated.data, request.data);
  return swaps;
}

bool swap_values(const struct dataset *dataset, uint64_t key, struct pair *pair) {
  struct parsed own = parse_pair(pair);
  size_t count = own.arguments ? own.arguments->size : 0;
  bool changed = false;
  free_parsed(&own);
  for (size_t i = 0; i < count; i++)
    if (random_at(key, 2 * i) % 100 < PERCENT_SWAPPED)
      changed |= swap_value(dataset, i, random_at(key, 2 * i + 1), pair);
  return changed;
}
