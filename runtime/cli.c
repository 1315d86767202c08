/* Flags, --help, --info and --bench. */
#define _POSIX_C_SOURCE 200809L
#include "cli.h"

#include "version.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct ng_flag ng_cli_common_flags[] = {
    {"--threads", "N", .help = "threads to compute on (default: the cores it may run on)"},
    {"--bench", .help = "measure speed, and print one line of JSON"},
    {"--prefill", "N", "tokens to read in one go (default 256)", .needs = "--bench"},
    {"--decode", "N", "tokens to compute one by one (default 64)", .needs = "--bench"},
    {"--depth", "N", "tokens cached before each (default 0)", .needs = "--bench"},
    {"--info", .help = "print the model's shapes and sizes as JSON"},
    {"--help", .help = "print this"},
    {"--version", .help = "print the version of needlegen that made this program"},
    {0}};

void ng_cli_exit(int status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fprintf(stderr, "%s: ", ng_describe()->name);
  vfprintf(stderr, format, arguments);
  fputs(status == 2 ? " (see --help)\n" : "\n", stderr);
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

double ng_cli_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static struct ng_flag *find_flag(const char *name, size_t size) {
  for (size_t table = 0; ng_cli_tables[table]; table++)
    for (struct ng_flag *flag = ng_cli_tables[table]; flag->name; flag++)
      if (strlen(flag->name) == size && memcmp(flag->name, name, size) == 0)
        return flag;
  ng_cli_exit(2, "unknown argument '%.*s'", (int)size, name);
}

const char *ng_cli_value(const char *flag) {
  return find_flag(flag, strlen(flag))->value;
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
    const struct ng_flag *other = find_flag(name, strcspn(name, " "));
    if (other->value)
      ng_cli_exit(2, "%s cannot go with %s", flag->name, other->name);
  }
}

static void parse(int count, char **arguments) {
  for (int i = 1; i < count; i++) {
    const char *argument = strcmp(arguments[i], "-h") == 0 ? "--help" : arguments[i];
    size_t size = strcspn(argument, "=");
    struct ng_flag *flag = find_flag(argument, size);
    if (flag->value)
      ng_cli_exit(2, "%s is given twice", flag->name);
    if (!flag->argument && argument[size])
      ng_cli_exit(2, "%s takes no value", flag->name);
    if (flag->argument && !argument[size] && i + 1 == count)
      ng_cli_exit(2, "%s needs %s", flag->name, flag->argument);
    flag->value = !flag->argument ? "" : argument[size] ? argument + size + 1 : arguments[++i];
  }
  for (size_t table = 0; ng_cli_tables[table]; table++)
    for (const struct ng_flag *flag = ng_cli_tables[table]; flag->name; flag++)
      if (flag->value)
        check_company(flag);
}

static void print_help(void) {
  printf("usage: %s [FLAGS]\n\n", ng_describe()->name);
  for (size_t table = 0; ng_cli_tables[table]; table++)
    for (const struct ng_flag *flag = ng_cli_tables[table]; flag->name; flag++)
      printf("  %s %-*s %s\n", flag->name, 15 - (int)strlen(flag->name),
             flag->argument ? flag->argument : "", flag->help);
}

/* Tokens a second for `steps` calls of `count` tokens each, after `depth` cached tokens. */
static double rate(ng_session *session, size_t depth, size_t steps, size_t count) {
  if (!steps || !count)
    return 0;
  ng_reset(session);
  if (depth)
    ng_cli_time(session, depth);
  double seconds = 0;
  for (size_t i = 0; i < steps; i++)
    seconds += ng_cli_time(session, count);
  return (double)(steps * count) / seconds;
}

static void bench(ng_session *session) {
  size_t context = ng_describe()->context;
  size_t depth = ng_cli_integer("--depth", 0, context - 1, 0), room = context - depth;
  size_t prefill = ng_cli_integer("--prefill", 0, room, room < 256 ? room : 256);
  size_t decode = ng_cli_integer("--decode", 0, room, room < 64 ? room : 64);
  rate(session, 0, 1, prefill ? prefill : 1); /* maps the weights and the buffers */
  double prefill_rate = rate(session, depth, 1, prefill);
  double decode_rate = rate(session, depth, decode, 1);
  printf("{\"prefill_tps\":%.1f,\"decode_tps\":%.1f,\"prefill\":%zu,\"decode\":%zu,"
         "\"depth\":%zu,\"threads\":%d}\n",
         prefill_rate, decode_rate, prefill, decode, depth, ng_threads(session));
}

static void compute(void) {
  const char *error = NULL;
  ng_session *session = ng_open((int)ng_cli_integer("--threads", 0, 64, 0), &error);
  if (!session)
    ng_cli_exit(1, "%s", error);
  if (ng_cli_value("--bench"))
    bench(session);
  else
    ng_cli_run(session);
  ng_close(session);
}

int main(int count, char **arguments) {
  parse(count, arguments);
  if (ng_cli_value("--help"))
    print_help();
  else if (ng_cli_value("--version"))
    printf("%s (needlegen " NG_VERSION ")\n", ng_describe()->name);
  else if (ng_cli_value("--info"))
    puts(ng_describe()->json);
  else
    compute();
  if (fflush(stdout) || ferror(stdout))
    ng_cli_exit(1, "standard output: %s", strerror(errno));
  return 0;
}
