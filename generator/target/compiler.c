/* Names the compiler, and asks it for its version, which a build's stamp includes. */
#include "compiler.h"

#include "../../runtime/support/system.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A copy, since growing a list may write past its end. */
struct command compiler_in(const struct toolchain *toolchain, const char *folder) {
  struct command command = {.folder = folder, .hint = toolchain->compiler.hint};
  for (size_t i = 0; i < toolchain->compiler.count; i++)
    add_word(&command, toolchain->compiler.words[i]);
  return command;
}

/* What to do about a compiler that cannot be run. */
static const char *compiler_hint(const char *compiler, const struct target *target) {
  if (ends_with(compiler, "zig cc") || ends_with(target->compiler, "zig cc"))
    return "install zig (" INSTALL_ZIG "), or name it with --cc \"FOLDER/zig cc\"";
  return format("install Clang (on Debian: apt-get install %s), or name a compiler with --cc",
                target->compiler);
}

struct toolchain name_toolchain(const struct target *target, const char *compiler, size_t jobs) {
  compiler = compiler ? compiler : target->compiler;
  struct toolchain toolchain = {.identity = compiler,
                                .zig = ends_with(compiler, "zig cc"),
                                .jobs = jobs ? jobs : ng_usable_cores()};
  struct command *command = &toolchain.compiler;
  if (strchr(compiler, '/') && path_exists(compiler))
    add_word(command, compiler); /* one path, whatever spaces it has */
  else
    add_words(command, compiler);
  char here[PATH_MAX];
  if (strchr(command->words[0], '/') && *command->words[0] != '/' && getcwd(here, sizeof here)) {
    command->words[0] = join_path(here, command->words[0]);
    toolchain.identity = format("%s/%s", here, compiler + strspn(compiler, " "));
  }
  command->hint = compiler_hint(compiler, target);
  if (toolchain.zig && !target->zig)
    fail("zig cc cannot build for %s; Clang can", target->name);
  return toolchain;
}

const char *install_advice(const struct target *target) {
  const char *install = is_native(target) ? NULL : install_command(target);
  return install ? format("; what %s needs is installed by: %s", target->name, install) : "";
}

const char *target_triple(const struct toolchain *toolchain, const struct target *target) {
  return first_word(toolchain->zig ? target->zig + strlen("-target ")
                                   : target->flags + strlen("--target="));
}

const char *cross_prefix(const struct toolchain *toolchain, const struct target *target) {
  return format("/usr/local/%s", target_triple(toolchain, target));
}

static int glibc_version(const struct toolchain *toolchain, const struct target *target) {
  if (is_native(target) || !strstr(target_triple(toolchain, target), "-linux-gnu"))
    return 0;
  struct command ask = compiler_in(toolchain, NULL);
  const char *text = NULL;
  ask.input = "#if __has_include(<features.h>)\n#include <features.h>\n#endif\n__GLIBC_MINOR__\n";
  add_words(&ask, format("%s %s -E -P -x c -", target->flags, target->compile));
  return run_command(&ask, &text) ? 0 : (int)strtol(text, NULL, 10);
}

void check_toolchain(struct toolchain *toolchain, const struct target *target, bool named) {
  if (!named && *install_advice(target))
    fail("this machine cannot build for %s yet%s", target->name, install_advice(target));
  struct command ask = compiler_in(toolchain, NULL);
  const char *version = NULL;
  add_word(&ask, "--version");
  if (run_command(&ask, &version))
    fail("'%s --version' failed; %s", toolchain->identity, ask.hint);
  toolchain->checked = true;
  toolchain->glibc = glibc_version(toolchain, target);
  toolchain->identity = format("%s\n%s\n%d", toolchain->identity, version, toolchain->glibc);
}
