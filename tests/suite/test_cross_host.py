"""needlegen's own build for macOS, by the Makefile, with zig's copy of Apple's headers."""

import re
import shutil
import struct
import sysconfig
from pathlib import Path

from support import ROOT, Case, slow, succeed

# For each: its library, its headers, and how the names of its functions start.
KEGS = {
    "libyaml": ("yaml", ["yaml.h"], "yaml_"),
    "utf8proc": ("utf8proc", ["utf8proc.h"], "utf8proc_"),
    "openssl@3": ("crypto", [], "EVP_"),
    "libedit": ("edit", ["histedit.h"], "el_|history"),
    "libzip": ("zip", ["zip.h", "zipconf.h"], "zip_"),
}
MACH_O_ARM64 = (0xFEEDFACF, 0x0100000C)


@slow
class OnMacos(Case):
    def homebrew(self, compiler):
        """Each keg has this machine's headers, and a library of empty functions."""
        prefix, include = self.folder(), Path("/usr/include")
        sources = "".join(path.read_text() for path in ROOT.glob("generator/**/*.c"))
        for keg, (library, files, start) in KEGS.items():
            headers, libraries = prefix / f"opt/{keg}/include", prefix / f"opt/{keg}/lib"
            headers.mkdir(parents=True)
            libraries.mkdir()
            if library == "crypto":
                for folder in include, include / sysconfig.get_config_var("MULTIARCH"):
                    shutil.copytree(folder / "openssl", headers / "openssl", dirs_exist_ok=True)
            for name in files:
                shutil.copy(include / name, headers)
            names = set(re.findall(rf"\b((?:{start})\w*)\(", sources))
            stubs = self.file("stubs.c", "".join(f"void {name}(void) {{}}\n" for name in names))
            succeed(*compiler, "-shared", stubs, "-o", libraries / f"lib{library}.dylib")
        return prefix

    def test_make_compiles_and_links(self):
        if not shutil.which("zig"):
            self.skipTest("zig is not installed: `make test-upstream` does that")
        compiler = ["zig", "cc", "-target", "aarch64-macos.11.0"]
        tools, build = self.folder(), self.folder()
        answers = {"uname": "Darwin", "brew": self.homebrew(compiler), "sysctl": 7}
        for name, answer in answers.items():
            (tools / name).write_text(f"#!/bin/sh\necho {answer}\n")
            (tools / name).chmod(0o755)
        make = [
            "sh",
            "-c",
            'unset HOMEBREW_PREFIX MAKEFLAGS; PATH="$0:$PATH" exec make "$@"',
            tools,
        ]
        make += ["-C", ROOT, f"BUILD={build}", f"CC={' '.join(compiler)}", "SANITIZE="]
        make += ["CFLAGS=-O0 -fno-sanitize=all -Wall -Wextra -Werror"]
        succeed(*make, "-j2")
        self.assertEqual(
            struct.unpack_from("<II", (build / "needlegen").read_bytes()), MACH_O_ARM64
        )
        self.assertIn("-j7", succeed(*make, "--dry-run", "demo").out)
