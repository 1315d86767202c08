/* Parses the arguments against the program's tables of flags, prints the help from those, and
 * reports errors. */
#include "cli.h"

#include <errno.h>

static struct ng_flag *const *tables;

static void report(const char *format, va_list arguments, const char *end) {
  fprintf(stderr, "%s: ", ng_describe()->name);
  vfprintf(stderr, format, arguments);
  fputs(end, stderr);
}

void ng_cli_warn(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  report(format, arguments, "\n");
  va_end(arguments);
}

void ng_cli_exit(int status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  report(format, arguments, status == 2 ? " (see --help)\n" : "\n");
  va_end(arguments);
  exit(status);
}

void ng_cli_check(const ng_session *session, int status, const char *where) {
  if (status)
    ng_cli_exit(1, "%s: %s", where, ng_error(session));
}

void *ng_cli_allocate(size_t count, size_t size) {
  void *memory = calloc(count ? count : 1, size);
  if (!memory)
    ng_cli_exit(1, "out of memory");
  return memory;
}

struct ng_flag *ng_cli_flag(const char *name, size_t size) {
  for (size_t table = 0; tables[table]; table++)
    for (struct ng_flag *flag = tables[table]; flag->name; flag++)
      if (strlen(flag->name) == size && memcmp(flag->name, name, size) == 0)
        return flag;
  if (strcmp(name, "--serve") == 0)
    ng_cli_exit(2, "--serve needs a build with `serve: true` in its spec");
  if (strcmp(name, "--embed") == 0)
    ng_cli_exit(2, "--embed needs an embedding model, such as Qwen3-Embedding or EmbeddingGemma");
  ng_cli_exit(2, "unknown argument '%.*s'", (int)size, name);
}

const char *ng_cli_value(const char *flag) {
  return ng_cli_flag(flag, strlen(flag))->value;
}

const char *const *ng_cli_values(const char *flag, size_t *count) {
  const struct ng_buffer *values = &ng_cli_flag(flag, strlen(flag))->values;
  *count = values->size / sizeof(const char *);
  return (const char *const *)values->data;
}

uint64_t ng_cli_integer(const char *flag, uint64_t least, uint64_t most, uint64_t absent) {
  const char *text = ng_cli_value(flag);
  if (!text)
    return absent;
  char *end = NULL;
  errno = 0;
  unsigned long long value = strtoull(text, &end, 10);
  if (*text < '0' || *text > '9' || *end || errno || value < least || value > most)
    ng_cli_exit(2, "%s takes a whole number from %llu to %llu, not '%s'", flag,
                (unsigned long long)least, (unsigned long long)most, text);
  return value;
}

static void check_company(const struct ng_flag *flag) {
  if (flag->needs && !ng_cli_value(flag->needs))
    ng_cli_exit(2, "%s goes with %s", flag->name, flag->needs);
  for (const char *name = flag->excludes; name && *name; name += strcspn(name, " ") + 1) {
    const struct ng_flag *other = ng_cli_flag(name, strcspn(name, " "));
    if (other->value)
      ng_cli_exit(2, "%s cannot go with %s", flag->name, other->name);
  }
}

void ng_cli_parse(struct ng_flag *const *flags, int count, char **arguments) {
  tables = flags;
  for (int i = 1; i < count; i++) {
    const char *argument = strcmp(arguments[i], "-h") == 0 ? "--help" : arguments[i];
    size_t size = strcspn(argument, "=");
    struct ng_flag *flag = ng_cli_flag(argument, size);
    if (flag->value && !flag->repeats)
      ng_cli_exit(2, "%s is given twice", flag->name);
    if (!flag->argument && argument[size])
      ng_cli_exit(2, "%s takes no value", flag->name);
    if (flag->argument && !argument[size] && i + 1 == count)
      ng_cli_exit(2, "%s needs %s", flag->name, flag->argument);
    if (!flag->argument)
      flag->value = "";
    else
      flag->value = argument[size] ? argument + size + 1 : arguments[++i];
    if (flag->repeats)
      ng_buffer_append(&flag->values, (const void *)&flag->value, sizeof flag->value);
    if (flag->values.failed)
      ng_cli_exit(1, "out of memory");
  }
  for (size_t table = 0; tables[table]; table++)
    for (const struct ng_flag *flag = tables[table]; flag->name; flag++)
      if (flag->value)
        check_company(flag);
}

void ng_cli_print_help(void) {
  printf("usage: %s [FLAGS]\n\n", ng_describe()->name);
  for (size_t table = 0; tables[table]; table++)
    for (const struct ng_flag *flag = tables[table]; flag->name; flag++)
      if (flag->help)
        printf("  %s %-*s %s\n", flag->name, 26 - (int)strlen(flag->name),
               flag->argument ? flag->argument : "", flag->help);
}
