/* Creates and compares the interpreter's values, and enforces the limits on work and nesting.
 * See jinja_values.h. */
#include "jinja_values.h"

#include "../../../runtime/prompt/chat_format.h"
#include "../../../runtime/support/utf8.h"

#include <string.h>

enum { MAX_DEPTH = 300, MAX_WORK = 32 << 20, STEP_WORK = 32 };

static _Noreturn void end_rendering(struct jinja *jinja, const char *problem, bool raised) {
  jinja->failure = (struct rendering){NULL, format("line %zu: %s", jinja->line, problem), raised};
  longjmp(jinja->exit, 1);
}

void give_up(struct jinja *jinja, const char *feature) {
  end_rendering(jinja, format("%s is not supported", feature), false);
}

void raise_error(struct jinja *jinja, const char *message) {
  end_rendering(jinja, format("it raises an exception: %.200s", message), true);
}

void spend_on_jinja(struct jinja *jinja, size_t work) {
  jinja->program->work += work;
  if ((jinja->work += work) > MAX_WORK || is_spent(jinja->program))
    give_up(jinja, "more work than the interpreter's limit");
}

void go_deeper(struct jinja *jinja) {
  spend_on_jinja(jinja, STEP_WORK);
  if (++jinja->depth > MAX_DEPTH)
    give_up(jinja, format("nesting deeper than %d levels", MAX_DEPTH));
}

static void *take_memory(struct jinja *jinja, size_t size) {
  spend_on_jinja(jinja, STEP_WORK + size);
  void *memory = ng_arena_alloc(&jinja->arena, size, 1);
  if (!memory)
    fail("out of memory");
  return memory;
}

struct datum truth(bool holds) {
  return (struct datum){BOOLEAN, .number = holds};
}

struct datum integer(int64_t number) {
  return (struct datum){INTEGER, .number = number};
}

struct datum string_datum(const char *text) {
  return (struct datum){STRING, .text = text};
}

struct datum part_of(struct jinja *jinja, struct datum whole, const char *text, size_t size) {
  char *part = take_memory(jinja, size + 1);
  whole.text = size ? memcpy(part, text, size) : part;
  return whole;
}

struct datum new_container(struct jinja *jinja, enum datum_type type) {
  return (struct datum){type, .items = take_memory(jinja, sizeof(struct items))};
}

static void push(struct jinja *jinja, struct items *items, struct item item) {
  enum { LEAST = 4 };
  size_t count = items->count;
  if (!count || (count >= LEAST && !(count & (count - 1)))) {
    struct item *bigger = take_memory(jinja, larger(2 * count, LEAST) * sizeof item);
    items->at = count ? memcpy(bigger, items->at, count * sizeof item) : bigger;
  }
  items->at[items->count++] = item;
}

void add_item(struct jinja *jinja, struct datum list, struct datum value) {
  push(jinja, list.items, (struct item){.value = value});
}

struct datum *find_member(struct jinja *jinja, const struct items *items, struct datum key) {
  spend_on_jinja(jinja, items->count);
  for (size_t i = 0; i < items->count; i++) {
    struct item *item = &items->at[i];
    bool names = key.type == STRING && item->key.type == STRING && !key.from_message &&
                 !item->key.from_message;
    if (names ? equal(item->key.text, key.text) : same_datum(jinja, item->key, key))
      return &item->value;
  }
  return NULL;
}

void put_member(struct jinja *jinja, struct items *items, struct datum key, struct datum value) {
  struct datum *old = find_member(jinja, items, key);
  if (old)
    *old = value;
  else
    push(jinja, items, (struct item){key, value});
}

struct datum argument(const struct items *arguments, size_t position, const char *name) {
  for (size_t i = 0; i < arguments->count; i++) {
    const struct item *item = &arguments->at[i];
    if (item->key.type ? equal(item->key.text, name) : i == position)
      return item->value;
  }
  return (struct datum){0};
}

struct text_start start_text(struct jinja *jinja) {
  struct text_start start = {jinja->output.size, jinja->from_message};
  jinja->from_message = false;
  return start;
}

void write_part(struct jinja *jinja, const char *bytes, size_t size) {
  spend_on_jinja(jinja, size + 1);
  append_bytes(&jinja->output, bytes, size);
}

void write_text(struct jinja *jinja, const char *text) {
  write_part(jinja, text, strlen(text));
}

struct datum end_text(struct jinja *jinja, struct text_start start) {
  struct datum text =
      part_of(jinja, (struct datum){STRING, .from_message = jinja->from_message},
              ng_buffer_text(&jinja->output, "") + start.size, jinja->output.size - start.size);
  jinja->output.size = start.size;
  jinja->from_message = start.from_message;
  return text;
}

int64_t number_of(struct jinja *jinja, struct datum datum) {
  if (datum.type != INTEGER && datum.type != BOOLEAN)
    give_up(jinja, "another type of value in place of a number");
  return datum.number;
}

const char *characters_of(struct jinja *jinja, struct datum datum) {
  if (datum.type != STRING)
    give_up(jinja, "another type of value in place of a string");
  spend_on_jinja(jinja, strlen(datum.text));
  return datum.text;
}

const char *note_search(struct jinja *jinja, struct datum within, struct datum wanted) {
  struct program *program = jinja->program;
  const char *word = characters_of(jinja, wanted), *text = characters_of(jinja, within);
  if (*word && !within.from_message && !wanted.from_message &&
      (*text == *NG_PLACEHOLDER_DATE || *word == *NG_PLACEHOLDER_DATE))
    give_up(jinja, "calculating with the date");
  if (!within.from_message || wanted.from_message || !*word)
    return word;
  for (size_t i = 0; i < program->searched_count; i++)
    if (equal(program->searched[i], word))
      return word;
  if (program->searched_count == MAX_SEARCHED)
    give_up(jinja, format("searching messages for more than %d strings", MAX_SEARCHED));
  program->searched[program->searched_count++] = format("%s", word);
  return word;
}

void note_number(struct jinja *jinja, struct datum datum) {
  if (datum.constant && llabs(datum.number) > jinja->program->largest_constant)
    jinja->program->largest_constant = llabs(datum.number);
}

bool is_true(struct datum datum) {
  if (datum.type == STRING)
    return *datum.text;
  if (datum.type == LIST || datum.type == MAPPING)
    return datum.items->count || datum.variety == GENERATOR;
  return datum.type > MAPPING || datum.number;
}

static bool same_items(struct jinja *jinja, struct datum a, struct datum b) {
  bool same = a.items->count == b.items->count;
  go_deeper(jinja);
  for (size_t i = 0; same && i < a.items->count; i++) {
    const struct datum *other =
        a.type == LIST ? &b.items->at[i].value : find_member(jinja, b.items, a.items->at[i].key);
    same = other && same_datum(jinja, a.items->at[i].value, *other);
  }
  jinja->depth--;
  return same;
}

bool same_datum(struct jinja *jinja, struct datum a, struct datum b) {
  if (a.type == STRING && b.type == STRING)
    return equal(note_search(jinja, a, b), note_search(jinja, b, a));
  note_number(jinja, b.constant ? (struct datum){0} : a);
  note_number(jinja, a.constant ? (struct datum){0} : b);
  if ((a.type == INTEGER || a.type == BOOLEAN) && (b.type == INTEGER || b.type == BOOLEAN))
    return a.number == b.number;
  if (a.type != b.type || a.variety != b.variety)
    return false;
  return a.type == LIST || a.type == MAPPING ? same_items(jinja, a, b) : a.items == b.items;
}

struct datum as_list(struct jinja *jinja, struct datum datum) {
  if (datum.type == LIST)
    return (struct datum){LIST, .items = datum.items};
  struct datum list = new_container(jinja, LIST);
  if (datum.type == MAPPING) {
    for (size_t i = 0; i < datum.items->count; i++)
      add_item(jinja, list, datum.items->at[i].key);
  } else if (datum.type == STRING) {
    if (strstr(datum.text, NG_PLACEHOLDER_DATE))
      give_up(jinja, "calculating with the date");
    for (const char *at = datum.text, *end = at + strlen(at); at < end;) {
      size_t size = ng_utf8_decode(at, (size_t)(end - at)).size;
      add_item(jinja, list, part_of(jinja, datum, at, size));
      at += size;
    }
  } else if (datum.type != UNDEFINED) {
    raise_error(jinja, "a loop over a value that is not iterable");
  }
  return list;
}
