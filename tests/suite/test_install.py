"""What is installed, and what goes with a library."""

import json
import re
import shutil
import signal
import subprocess
import sys
import time

from checkpoints import LLAMA, write_llama, write_tokenizer
from devices import targets
from support import (
    BUILD,
    CC,
    NEEDLEGEN,
    ROOT,
    TINY_HOME,
    UNSANITIZED,
    Case,
    slow,
    snapshot,
    steady,
    succeed,
)
from texts import TEMPLATES, tokenizer_variant

REQUEST = "Set a timer for 5 minutes"
TIMER = [{"name": "start_timer", "arguments": {"minutes": 5}}]
ODD = "a b 'é' \"$HOME\" $(x) `y`"


@slow
class Packages(Case):
    def test_each_works_once_the_checkout_is_gone(self):
        origin, checkout, places = self.folder(), self.folder() / "clone", self.folder()
        shutil.copytree(
            ROOT, origin, dirs_exist_ok=True, ignore=shutil.ignore_patterns("build", "out", ".git")
        )
        identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
        for words in (
            ["init"],
            ["add", "."],
            [*identity, "commit", "-m", "all"],
            ["clone", origin.as_uri(), checkout],
        ):
            succeed("git", *words, cwd=origin)

        def make(*words):
            succeed(
                "make",
                "-C",
                checkout,
                "CC=ccache gcc",
                "CFLAGS=-O1",
                *words,
                env={"MAKEFLAGS": "", "SANITIZE": ""},
            )

        make("install", f"PREFIX={places / ODD}")
        make("install", f"DESTDIR={places}/staged")
        (places / "staged/usr/local/share/needlegen/models/mine.yaml").write_text("mine")
        make("uninstall", f"DESTDIR={places}/staged")
        self.assertEqual(list(snapshot(places / "staged").values()), [b"mine"])
        make("dist", "deb")
        succeed("tar", "-C", places, "-xf", next(checkout.glob("build/*.tar.gz")))
        package = next(checkout.glob("build/*.deb"))
        succeed("dpkg-deb", "-x", package, places / "deb")
        self.assertRegex(
            succeed("dpkg-deb", "-f", package, "Depends").out, "libedit.*libyaml.*clang.*curl"
        )
        self.assertTrue((places / "deb/usr/share/zsh/vendor-completions/_needlegen").exists())
        shutil.rmtree(checkout)
        for prefix in places / ODD, next(places.glob("needlegen-*")), places / "deb/usr":
            empty, spec = self.folder(), prefix / "share/needlegen/models/tiny-home.yaml"
            command = [prefix / "bin/needlegen", "run", spec, REQUEST, "--cc", UNSANITIZED]
            answer = succeed(*command, cwd=empty, env={"NEEDLEGEN_CACHE": str(empty)}).out
            self.assertEqual(json.loads(answer)["function_calls"], TIMER)
            self.assertTrue(list(prefix.glob("share/man/man1/needlegen.1*")))
            for name in "bash-completion/*/needlegen", "zsh/*/_needlegen", "fish/*/needlegen.fish":
                self.assertTrue(list(prefix.glob(f"share/{name}")), name)


class Examples(Case):
    def test_c_by_pkg_config_and_by_cmake_and_python(self):
        folder = self.compile(
            self.spec(**TINY_HOME, outputs=["static", "shared"]), "--cc", UNSANITIZED
        ).parent
        source, work = ROOT / "docs/examples/chat.c", self.folder()
        flags = succeed(
            "pkg-config", "--cflags", "--libs", "model", env={"PKG_CONFIG_PATH": str(folder)}
        ).out
        succeed("clang", source, *flags.split(), f"-Wl,-rpath,{folder}", "-o", work / "first")
        (work / "CMakeLists.txt").write_text(
            f"""cmake_minimum_required(VERSION 3.18)
                project(example C)
                find_package(model REQUIRED PATHS {folder})
                add_executable(second {source})
                target_link_libraries(second model::model)"""
        )
        succeed("cmake", ".", cwd=work)
        succeed("make", cwd=work)
        python = [sys.executable, source.with_suffix(".py"), folder / "libmodel.so"]
        for command in [work / "first"], [work / "second"], python:
            self.assertEqual(json.loads(succeed(*command, REQUEST).out)["function_calls"], TIMER)


class Manual(Case):
    def test_the_schema_is_true_to_the_parser(self):
        rules = {}
        for key, rule in json.loads((ROOT / "docs/spec.schema.json").read_text())[
            "properties"
        ].items():
            rules |= {key: rule} | {
                f"{key}.{name}": inner for name, inner in rule.get("properties", {}).items()
            }
        table = [line.split() for line in succeed(BUILD / "tests/keys").out.splitlines()]
        self.assertEqual(list(rules), [row[0] for row in table])
        manual = (ROOT / "docs/spec.md").read_text()
        for name, kind, least, most, *choices in table:
            rule = rules[name].get("items", rules[name])
            expected = {"text": "string", "bytes": ["integer", "string"], "layers": "integer"}.get(
                kind, kind
            )
            self.assertEqual(
                ("items" in rules[name], rule.get("type", expected)),
                (kind in ("list", "layers"), expected),
            )
            self.assertEqual(
                (rule.get("minimum", 0), rule.get("maximum", 0)), (int(least), int(most))
            )
            if name not in ("target", "kernels"):
                self.assertEqual([str(value) for value in rule.get("enum", [])], choices)
            self.assertRegex(manual, rf"\b{name.split('.')[-1]}\b")
        self.assertEqual(rules["target"]["enum"], list(targets()))
        self.assertEqual(
            set(rules["kernels"]["enum"]),
            {"auto"}.union(*(t["kernels"] for t in targets().values())),
        )

    def test_every_flag_and_link_is_in_it(self):
        pages = {path: path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
        for flag in re.findall(r"--[a-z-]+", succeed(NEEDLEGEN, "--help").out):
            self.assertIn(flag, (ROOT / "docs/needlegen.1").read_text().replace("\\-", "-"))
        for flag in re.findall(
            r"--[a-z-]+", succeed(self.build(**TINY_HOME, serve=True), "--help").out
        ):
            self.assertIn(flag, "".join(pages.values()))
        for path, text in pages.items():
            for link in re.findall(r"\]\(([^)#]+)", text):
                self.assertTrue((path.parent / link).exists(), (path, link))


@slow
class Interrupted(Case):
    def test_a_kill_at_any_point_leaves_a_whole_program(self):
        out = self.folder() / ODD
        specs = [self.spec(**TINY_HOME, max_prefix=size) for size in (200, 300)]
        versions = [self.compile(spec).read_bytes() for spec in specs]
        start = time.monotonic()
        program = self.compile(specs[0], out=out)
        whole = time.monotonic() - start
        for step in range(1, 25):
            command = [NEEDLEGEN, specs[step % 2], "-o", out, "--cc", " ".join(CC)]
            with subprocess.Popen(
                command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            ) as build:
                time.sleep(whole * step / 20)
                build.send_signal(signal.SIGKILL)
            self.assertTrue(program.read_bytes() in versions)
            if step % 4 == 0:
                self.assertTrue(self.compile(specs[0], out=out).read_bytes() == versions[0])
        self.assertEqual(steady(succeed(program, "--prompt", REQUEST).out)["function_calls"], TIMER)


@slow
class Tuning(Case):
    def test_its_line_changes_no_bit_and_the_profile_counts_every_weight(self):
        folder = write_llama(self.folder(), LLAMA["chat"] | {"vocab_size": 640})
        write_tokenizer(folder, tokenizer_variant("plain"), TEMPLATES["chatml"])
        spec = self.spec(weights=folder)
        lines = succeed(NEEDLEGEN, "tune", spec, "--cc", " ".join(CC)).out
        self.assertRegex(lines, r"(?s)gate, up.*\ntiles: \{rows: \d+, tokens: \d+, keys: \d+\}\n$")
        programs = (
            self.compile(spec),
            self.compile(self.file("model.yaml", spec.read_text() + lines)),
        )
        self.assertEqual(
            len({self.logits(program, range(99)).read_bytes() for program in programs}), 1
        )
        parts = json.loads(succeed(programs[0], "--bench", "--profile", "--decode", 9).out)[
            "decode_profile"
        ]
        work = {
            "q, k, v": 32 * 16,
            "output": 16 * 16,
            "gate, up": 344 * 16,
            "down": 172 * 16,
            "logits": 640 * 16,
        }
        expected = work | {"attention": 5 * 2 * 16, "norms and lanes": 0}
        self.assertEqual({part["part"]: part["multiply_adds"] for part in parts}, expected)
        self.assertTrue(all(part["microseconds"] > 0 for part in parts))
