/* Derives the names of a model's packages, within each language's rules, and the platform tag that
 * tells pip where a wheel runs. */
#include "emit.h"

#include "../../runtime/support/version.h"

#include <ctype.h>
#include <string.h>
#include <sys/utsname.h>

enum { BUILD_DIGITS = 12 };

/* Minor versions of glibc 2. The newest symbols that a generated library needs are those of the
 * threads, from 2.34, so a library that is built with 2.35 to 2.37 also runs with 2.34. From 2.38
 * on, the headers give strtol a new symbol, and a library needs the version that it was built
 * with. */
enum { GLIBC_THREADS = 34, GLIBC_NEW_STRTOL = 38 };

const char *identifier_of(const char *name) {
  return format("%s%s", isdigit((unsigned char)*name) ? "model_" : "",
                replace_all(replace_all(name, "-", "_"), ".", "_"));
}

const char *java_class(const char *name) {
  struct ng_buffer words = {0};
  bool starts_word = true;
  for (const char *at = identifier_of(name); *at; at++) {
    if (*at != '_')
      append(&words, format("%c", starts_word ? toupper((unsigned char)*at) : *at));
    starts_word = *at == '_';
  }
  return format("%sSession", finish(&words));
}

static const char *python_module(const char *name) {
  static const char keywords[] =
      " False None True and as assert async await break class continue def del elif else except "
      "finally for from global if import in is lambda nonlocal not or pass raise return try while "
      "with yield ";
  return strstr(keywords, format(" %s ", name)) ? format("model_%s", name) : identifier_of(name);
}

/* Returns the name as a wheel's file spells it, in which separators become one underscore and do
 * not come last. */
static const char *distribution_of(const char *name) {
  char *plain = replace_all(replace_all(name, "-", "_"), ".", "_");
  while (strstr(plain, "__"))
    plain = replace_all(plain, "__", "_");
  return copy(plain, strlen(plain) - ends_with(plain, "_"));
}

/* A native library is tuned to this CPU, so its wheel gets a plain tag such as linux_x86_64, which
 * does not claim that it runs on other machines. */
static const char *native_platform(const struct target *target) {
  struct utsname host;
  if (uname(&host))
    fail_on("uname");
  if (target->system->apple)
    return format("macosx_11_0_%s", host.machine);
  if (target->address_bits == 32 && equal(host.machine, "aarch64"))
    return "linux_armv7l";
  return format("linux_%s", host.machine);
}

static const char *platform_tag(const struct target *target, const struct toolchain *toolchain) {
  if (is_native(target))
    return native_platform(target);
  const char *platform = target->python_platform, *machine = strchr(platform, '_');
  if (!starts_with(platform, "linux_") || equal(machine, "_mips")) /* MIPS has no manylinux */
    return platform;
  if (strstr(target_triple(toolchain, target), "-musl"))
    return format("musllinux_1_2%s", machine);
  int glibc = toolchain->glibc;
  if (glibc > GLIBC_THREADS && glibc < GLIBC_NEW_STRTOL)
    glibc = GLIBC_THREADS;
  return glibc ? format("manylinux_2_%d%s", glibc, machine) : platform;
}

static const char *build_of(const struct plan *plan) {
  return copy(plan_identity(plan), BUILD_DIGITS);
}

/* pip skips a wheel whose version is installed already, so each build gets its own version, with a
 * hash of the plan. The "h" keeps a hash that has only digits from being read as a number. */
struct wheel name_wheel(const struct plan *plan, const struct toolchain *toolchain) {
  const struct target *target = plan->choice.target;
  struct wheel wheel = {.module = python_module(plan->name),
                        .library = format("lib%s%s", plan->name, target->system->shared_suffix),
                        .distribution = distribution_of(plan->name),
                        .version = format(NG_VERSION "+h%s", build_of(plan)),
                        .tag = format("py3-none-%s", platform_tag(target, toolchain))};
  wheel.information = format("%s-%s.dist-info", wheel.distribution, wheel.version);
  wheel.file = format("%s-%s-%s.whl", wheel.distribution, wheel.version, wheel.tag);
  return wheel;
}

bool has_web_package(const struct plan *plan) {
  return has_web_modules(plan) && plan->model->vocabulary;
}

void set_package_variables(struct scope *scope, const struct plan *plan,
                           const struct toolchain *toolchain) {
  set_text(scope, "IDENTIFIER", identifier_of(plan->name));
  set_text(scope, "JAVA_CLASS", java_class(plan->name));
  if (has_web_modules(plan)) {
    set_text(scope, "BUILD", build_of(plan));
    set_number(scope, "BLOB_BYTES", (int64_t)plan->blob_bytes);
  }
  if (has_web_package(plan)) {
    set_text(scope, "NPM_NAME", lower_case(plan->name));
    set_number(scope, "HAS_TOOLS", plan->model->tools != NULL);
  }
  if (plan->outputs & 1 << OUTPUT_PYTHON) {
    struct wheel wheel = name_wheel(plan, toolchain);
    set_text(scope, "MODULE", wheel.module);
    set_text(scope, "WHEEL_LIBRARY", wheel.library);
    set_text(scope, "WHEEL_NAME", wheel.distribution);
    set_text(scope, "WHEEL_VERSION", wheel.version);
    set_text(scope, "WHEEL_TAG", wheel.tag);
  }
}
