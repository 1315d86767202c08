/* Lets the generator, which never frees and exits at its first error, run many times in one
 * process. The linker sends its calls of exit, mmap and the allocator here. */
#include "../../generator/import/import.h"
#include "../../generator/model/vocabulary.h"
#include "../../generator/plan/planner.h"
#include "../../generator/spec/reader.h"
#include "../../generator/support/base.c" /* NOLINT(bugprone-suspicious-include): for its list of allocations */
#include "fuzz.h"

#include <setjmp.h>

void *__real_realloc(void *block, size_t size), __real_free(void *block);
_Noreturn void __real_exit(int status), __wrap_exit(int status);
void *__wrap_malloc(size_t size), *__wrap_calloc(size_t count, size_t size),
    *__wrap_realloc(void *block, size_t size), __wrap_free(void *block);
void *__wrap_mmap(void *place, size_t size, int protection, int flags, int file, off_t offset);
int __wrap_madvise(void *place, size_t size, int advice);
char *__wrap_strdup(const char *text);

static jmp_buf ended;
static _Thread_local bool running;
static void **blocks;
static size_t block_count, capacity;

void __wrap_exit(int status) {
  if (running)
    longjmp(ended, 1);
  __real_exit(status);
}

static void forget(const void *block) {
  for (size_t i = block_count; running && block && i-- > 0;)
    if (blocks[i] == block) {
      blocks[i] = blocks[--block_count];
      return;
    }
}

void *__wrap_realloc(void *block, size_t size) {
  forget(block);
  block = __real_realloc(block, size);
  if (running && block_count == capacity)
    CHECK(blocks = __real_realloc(blocks, (capacity = 2 * capacity + 64) * sizeof *blocks));
  if (running)
    blocks[block_count++] = block;
  return block;
}

void *__wrap_malloc(size_t size) {
  return __wrap_realloc(NULL, size);
}

void *__wrap_calloc(size_t count, size_t size) {
  return memset(__wrap_malloc(count * size), 0, count * size);
}

char *__wrap_strdup(const char *text) {
  return memcpy(__wrap_malloc(strlen(text) + 1), text, strlen(text) + 1);
}

void __wrap_free(void *block) {
  forget(block);
  __real_free(block);
}

/* On the heap, a read past the end of a file shows. */
void *__wrap_mmap(void *place, size_t size, int protection, int flags, int file, off_t offset) {
  (void)place, (void)protection, (void)flags;
  void *copy = __wrap_malloc(size);
  CHECK(pread(file, copy, size, offset) == (ssize_t)size);
  return copy;
}

int __wrap_madvise(void *place, size_t size, int advice) {
  (void)place, (void)size, (void)advice;
  return 0;
}

static char folder[] = "/tmp/needlegen-fuzz-XXXXXX";

static void remove_folder(void) {
  remove_tree(folder);
}

void run_generator(const char *name, const uint8_t *data, size_t size,
                   void (*run)(const char *path)) {
  static char path[100];
  if (!*path) {
    CHECK(mkdtemp(folder) && atexit(remove_folder) == 0 && setenv("HF_HUB_OFFLINE", "1", 1) == 0 &&
          setenv("NEEDLEGEN_CACHE", folder, 1) == 0);
    snprintf(path, sizeof path, "%s/%s", folder, name);
  }
  remove(path);
  FILE *file = fopen(path, "wb");
  CHECK(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
  running = true;
  if (!setjmp(ended))
    run(path);
  running = false;
  allocations = NULL;
  while (block_count)
    __real_free(blocks[--block_count]);
}

/* The real tables take a million steps to make, and do not depend on the file. */
void __wrap_classify_characters(struct ng_tokenizer *tokenizer),
    __wrap_tabulate_nfc(struct ng_tokenizer *tokenizer);

void __wrap_classify_characters(struct ng_tokenizer *tokenizer) {
  static const uint32_t classes[] = {NG_CLASS_SPACE, '!' << NG_CLASS_BITS,
                                     '0' << NG_CLASS_BITS | NG_CLASS_NUMBER, ':' << NG_CLASS_BITS,
                                     'A' << NG_CLASS_BITS | NG_CLASS_LETTER};
  tokenizer->classes = classes;
  tokenizer->class_count = COUNT(classes);
}

void __wrap_tabulate_nfc(struct ng_tokenizer *tokenizer) {
  static const struct ng_decomposition decomposition = {0xE9, {'e', 0x301}};
  static const struct ng_composition composition = {'e', 0x301, 0xE9};
  static const uint32_t mark = 0x301 << 8 | 230;
  tokenizer->nfc = (struct ng_nfc){&decomposition, &composition, &mark, 1, 1, 1};
}

void encode_sample(const struct ng_tokenizer *imported) {
  static const char text[] =
      " I'LL go 12345 <a>  e\xCC\x81\xE2\x96\x81\xEA\xB0\x80\xE1\x86\xA8!\r\n\n ab<b> ";
  struct ng_tokenizer tokenizer = *imported;
  struct ng_buffer ids = {0};
  tokenizer.trie = make_trie(&tokenizer, &tokenizer.trie_nodes);
  ng_encode(&tokenizer, (struct ng_passage[]){ng_with_specials(text), ng_plain(text)}, 2, &ids);
  for (size_t i = 0; i < ids.size / sizeof(int32_t); i++)
    CHECK((size_t)((int32_t *)ids.data)[i] < tokenizer.count);
}

void import_and_plan(const char *path) {
  const struct spec *spec = read_spec(path);
  if (spec->file && spec->weights)
    return; /* it may name any file */
  const struct plan *plan = make_plan(spec, import_model(spec), choose_target(spec, NULL));
  plan_json(plan);
  if (plan->model->chat)
    encode_sample(plan->model->tokenizer);
  for (size_t i = 0; plan->blob_bytes < 300000 && i < plan->all.count; i++)
    for (size_t part = 0; part < plan->all.items[i]->part_count; part++) {
      const struct tensor *tensor = plan->all.items[i]->parts[part].tensor;
      read_row(tensor, tensor->rows - 1, allocate(tensor->columns, sizeof(float)));
    }
}
