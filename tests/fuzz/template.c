/* Fuzzes both template languages. An input that starts with a dollar sign is expanded as one of
 * needlegen's code templates, and any other is imported as a checkpoint's Jinja chat template. */
#include "../../generator/template/template.h"
#include "../../generator/import/chat/chat.h"
#include "fuzz.h"

static const char *ours;
static size_t turns;

void __real_set_number(struct scope *scope, const char *name, int64_t number),
    __wrap_set_number(struct scope *scope, const char *name, int64_t number);

/* Our own templates may loop for as long as they say. A checkpoint's have limits, and never get
 * here. */
void __wrap_set_number(struct scope *scope, const char *name, int64_t number) {
  enum { MOST_TURNS = 10000 };
  if (++turns > MOST_TURNS)
    fail("a long loop");
  __real_set_number(scope, name, number);
}

static const char *load(const char *path) {
  return *path ? "${x}\n" : ours;
}

static void expand(const char *path) {
  const struct file *file = open_file(path);
  struct source source = {.label = path, .folder = folder_of(path)};
  turns = 0;
  ours = copy(file->data, file->size);
  if (*ours == '$')
    expand_template("", &(struct scope){0}, load);
  else
    import_chat(&(struct spec){0}, &source, (struct node){0}, &(struct ng_tokenizer){0});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  run_generator("chat_template.jinja", data, size, expand);
  return 0;
}
