/* A QEMU plugin that counts how often each translated block of a single-threaded program follows
 * each other one. cycles.py reads the counts.
 *
 *     -d plugin -plugin blocks.so,out=FILE,mark=FUNCTION
 *
 * Each call of FUNCTION ends a phase, as does the program's exit. FILE gets a line of JSON for each
 * phase, which lists the blocks that ran in it. QEMU reads symbols only if it logs, hence `-d`. */
#include "../support/check.h"

#include <inttypes.h>
#include <string.h>

/* Debian does not ship qemu-plugin.h. This is what we use of version 1 of that interface. */
struct translation;
struct instruction;
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin,
                                           void (*callback)(uint64_t, struct translation *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct translation *translation,
                                          void (*callback)(unsigned, void *), int flags,
                                          void *user);
void qemu_plugin_register_atexit_cb(uint64_t plugin, void (*callback)(uint64_t, void *),
                                    void *user);
uint64_t qemu_plugin_tb_vaddr(const struct translation *translation);
size_t qemu_plugin_tb_n_insns(const struct translation *translation);
struct instruction *qemu_plugin_tb_get_insn(const struct translation *translation, size_t index);
const void *qemu_plugin_insn_data(const struct instruction *instruction);
size_t qemu_plugin_insn_size(const struct instruction *instruction);
const char *qemu_plugin_insn_symbol(const struct instruction *instruction);
int qemu_plugin_install(uint64_t plugin, const void *info, int argument_count, char **arguments);

int qemu_plugin_version = 1;

enum { MAX_INSTRUCTION_BYTES = 16 };

struct edge {
  struct edge *next;
  const struct block *to;
  uint64_t count;
};

struct block {
  struct block *next;
  struct edge *edges;
  size_t id;
  const char *function;
  char code[]; /* in hexadecimal, with a space after each instruction */
};

static struct block *blocks, *previous;
static FILE *out;
static char *mark;
static uint64_t mark_address;

static void write_block(const struct block *block) {
  fprintf(out, "{\"id\":%zu,\"function\":\"%s\",\"code\":\"%s\",\"next\":[", block->id,
          block->function, block->code);
  for (const struct edge *edge = block->edges; edge; edge = edge->next)
    fprintf(out, "[%zu,%" PRIu64 "]%s", edge->to->id, edge->count, edge->next ? "," : "");
  fputs("]}", out);
}

static void end_phase(void) {
  const char *separator = "";
  fputc('[', out);
  for (struct block *block = blocks; block; block = block->next) {
    if (!block->edges)
      continue;
    fputs(separator, out);
    separator = ",";
    write_block(block);
    while (block->edges) {
      struct edge *edge = block->edges;
      block->edges = edge->next;
      free(edge);
    }
  }
  fputs("]\n", out);
  CHECK(fflush(out) == 0);
}

static void count_edge(struct block *from, const struct block *to) {
  struct edge **link = &from->edges;
  while (*link && (*link)->to != to)
    link = &(*link)->next;
  if (!*link) {
    *link = malloc(sizeof **link);
    CHECK(*link);
    **link = (struct edge){.to = to};
  }
  (*link)->count++;
}

static void on_block(unsigned cpu, void *block) {
  CHECK(cpu == 0); /* a second thread would be another CPU */
  if (previous)
    count_edge(previous, block);
  previous = block;
}

static void on_mark(unsigned cpu, void *block) {
  on_block(cpu, block);
  end_phase();
}

static void on_translation(uint64_t plugin, struct translation *translation) {
  (void)plugin;
  size_t count = qemu_plugin_tb_n_insns(translation);
  struct block *block = calloc(1, sizeof *block + count * (2 * MAX_INSTRUCTION_BYTES + 1) + 1);
  CHECK(block);
  const char *function = qemu_plugin_insn_symbol(qemu_plugin_tb_get_insn(translation, 0));
  block->function = function ? function : "?";
  block->id = blocks ? blocks->id + 1 : 0;
  block->next = blocks;
  blocks = block;
  char *end = block->code;
  for (size_t i = 0; i < count; i++) {
    const struct instruction *instruction = qemu_plugin_tb_get_insn(translation, i);
    const unsigned char *bytes = qemu_plugin_insn_data(instruction);
    for (size_t at = 0; at < qemu_plugin_insn_size(instruction); at++)
      end += snprintf(end, sizeof "ff", "%02x", bytes[at]);
    *end++ = ' ';
  }
  /* The first block of a function to be translated is its entry. */
  uint64_t address = qemu_plugin_tb_vaddr(translation);
  if (!mark_address && mark && strcmp(block->function, mark) == 0)
    mark_address = address;
  qemu_plugin_register_vcpu_tb_exec_cb(translation, address == mark_address ? on_mark : on_block, 0,
                                       block);
}

static void on_end(uint64_t plugin, void *user) {
  (void)plugin;
  (void)user;
  end_phase();
}

int qemu_plugin_install(uint64_t plugin, const void *info, int argument_count, char **arguments) {
  (void)info;
  for (int i = 0; i < argument_count; i++) {
    if (strncmp(arguments[i], "out=", strlen("out=")) == 0)
      out = fopen(arguments[i] + strlen("out="), "w");
    if (strncmp(arguments[i], "mark=", strlen("mark=")) == 0)
      mark = strdup(arguments[i] + strlen("mark="));
  }
  CHECK(out);
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translation);
  qemu_plugin_register_atexit_cb(plugin, on_end, NULL);
  return 0;
}
