/* Checks for libmicrohttpd before a build starts, so that its absence gives advice and not a linker
 * error at the end.
 *
 * A program for another machine is linked statically. Distributions build libmicrohttpd with
 * GnuTLS, which they offer no way to link statically, so such a program needs a copy that the user
 * has built without TLS. */
#include "toolchain.h"

static const char *compile_flags(const struct toolchain *toolchain, const struct target *target) {
  return toolchain->zig ? target->zig : format("%s %s", target->flags, target->compile);
}

static _Noreturn void advise(const struct toolchain *toolchain, const struct target *target) {
  if (is_native(target))
    fail("serve needs libmicrohttpd; on Debian: apt-get install libmicrohttpd-dev");
  const char *archiver = toolchain->zig ? "zig ar" : "llvm-ar";
  fail("serve for %s needs a libmicrohttpd that was built for it, without TLS. Unpack its source "
       "(https://ftp.gnu.org/gnu/libmicrohttpd/, or apt-get source libmicrohttpd), and run there:\n"
       "./configure --host=%s --prefix=%s --disable-https --disable-shared --disable-doc "
       "--disable-examples --disable-curl CC='%s %s' LDFLAGS='%s' AR='%s' RANLIB='%s s' "
       "&& make install",
       target->name, target_triple(toolchain, target), cross_prefix(toolchain, target),
       toolchain->zig ? "zig cc" : target->compiler, compile_flags(toolchain, target),
       toolchain->zig ? "" : format("%s -static", target->link), archiver, archiver);
}

void check_microhttpd(const struct plan *plan, const struct toolchain *toolchain,
                      const char *folder) {
  const struct target *target = plan->choice.target;
  struct command command = compiler_in(toolchain, folder);
  write_file(join_path(folder, "probe.c"),
             "#include <microhttpd.h>\nint main(void) { return !MHD_get_version(); }\n");
  add_words(&command, format("%s%s probe.c -o probe %s", compile_flags(toolchain, target),
                             server_headers(plan, toolchain), program_flags(plan, toolchain)));
  if (run_command(&command, NULL))
    advise(toolchain, target);
}
