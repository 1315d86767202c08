"""needlegen's command line: mistaken words, signals, the current folder, and each target's outputs."""

import os
import re
import select
import shutil
import signal
import subprocess

from adapters import BASE, IDS, write_adapter
from checkpoints import LLAMA, write_llama
from devices import DeviceCase, targets
from support import CC, NEEDLEGEN, ROOT, TINY_HOME, UNSANITIZED, Case, run, slow, snapshot, succeed

PATIENCE = 600  # seconds, after which a test gives up instead of hanging
LAYER = {"architecture": "attention", "weights": "random", "d_model": 32, "num_heads": 2}
RANDOM = {"architecture": "llama", "weights": "random", "num_layers": 1, "dtype": "float32"}


class Words(Case):
    def test_help_and_version_are_also_words(self):
        for words in ["help"], ["help", "run"], ["version"]:
            expected = succeed(NEEDLEGEN, f"--{words[0]}").out
            self.assertEqual(succeed(NEEDLEGEN, *words, cwd=self.folder()).out, expected)

    def test_the_nearest_command_is_named(self):
        for line, advice in {
            "serve": "needlegen run SPEC --serve",
            "serve models/smollm2.yaml --port 80": "needlegen run SPEC --serve",
            "list": "smollm2.yaml",
            "chat smollm2": "needlegen run SPEC",
            "build models/gqa.yaml": "`needlegen SPEC` builds",
            "rnu models/gqa.yaml": "the nearest is `needlegen run`",
            "Inspect models/gqa.yaml": "the nearest is `needlegen inspect`",
            "target": "the nearest is `needlegen targets`",
            "frobnicate models/gqa.yaml": "needlegen inspect SPEC",
        }.items():
            result = run(NEEDLEGEN, *line.split(), cwd=ROOT)
            self.assert_fails(result, f"no command '{line.split()[0]}'", advice, status=2)

    def test_the_nearest_spec_is_named(self):
        for line, nearest in {
            "run smollm2": "smollm2",
            "run SmolLM2:360m hello": "smollm2-360m",
            "run models/smollm2": "smollm2",
            "inspect qwen3": "qwen3-0.6b",
            "tiny_home.yml": "tiny-home",
        }.items():
            result = run(NEEDLEGEN, *line.split(), cwd=ROOT)
            self.assert_fails(result, f"the nearest spec is models/{nearest}.yaml")
        self.assert_fails(run(NEEDLEGEN, "run", "zebra"), "zebra", "hf:OWNER/NAME")

    def test_an_installed_needlegen_finds_its_examples_after_the_users_own(self):
        prefix, own = self.folder(), self.file("smollm2.yml", "")
        (prefix / "bin").mkdir()
        installed = shutil.copy(NEEDLEGEN, prefix / "bin")
        examples = prefix / "share/needlegen/models"
        shutil.copytree(ROOT / "models", examples)
        for folder, nearest in (prefix, examples / "smollm2.yaml"), (own.parent, own.name):
            self.assert_fails(run(installed, "run", "smollm2", cwd=folder), f"spec is {nearest}\n")

    def test_a_spec_may_have_the_name_of_a_mistaken_command(self):
        for name in "help", "serve", "list":
            spec = self.file(name, self.spec(**LAYER).read_text())
            built = succeed(NEEDLEGEN, name, "--emit-c", cwd=spec.parent)
            self.assertEqual(built.out, f"out/{name}/src\n")


class Signals(Case):
    """The compiler is a script that never finishes. It and its own child hold a named pipe open, so
    the end of that pipe shows that both are gone."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = cls.spec(**LAYER)
        cls.cache = {"NEEDLEGEN_CACHE": str(cls.root / "cache")}

    def start(self, *words, before=()):
        """Returns needlegen, once it is compiling, and the pipe."""
        fifo = self.folder() / "alive"
        os.mkfifo(fifo)
        pipe = os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)
        self.addCleanup(os.close, pipe)
        script = f"""#!/bin/sh
            [ "$1" = --version ] && exit
            exec >{fifo} 2>&1
            (trap '' TERM INT HUP; echo started; exec sleep {2 * PATIENCE}) &
            wait"""
        compiler = self.file("cc", script)
        compiler.chmod(0o755)
        process = subprocess.Popen(
            [*before, NEEDLEGEN, *words, "--cc", compiler, "-j", "1"],
            env=os.environ | self.cache,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )
        self.addCleanup(process.stderr.close)
        self.addCleanup(process.kill)
        self.assertEqual(self.read(pipe), b"started\n")
        return process, pipe

    def read(self, pipe):
        self.assertTrue(select.select([pipe], [], [], PATIENCE)[0])
        return os.read(pipe, 100)

    def check(self, folder, *words):
        earlier = snapshot(folder)
        for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
            process, pipe = self.start(*words, before=["env", "--default-signal"])
            process.send_signal(number)
            self.assertEqual(process.wait(PATIENCE), -number)
            self.assertEqual(self.read(pipe), b"")
            self.assertEqual(process.stderr.read(), b"")
            self.assertTrue(snapshot(folder) == earlier)

    def test_a_build_ends_its_compiler_and_leaves_the_earlier_one(self):
        folder = self.compile(self.model).parent
        self.check(folder, self.model, "-o", folder)

    def test_so_does_run(self):
        succeed(NEEDLEGEN, "run", self.model, "--info", "--cc", " ".join(CC), env=self.cache)
        self.check(self.root / "cache", "run", self.model)

    def test_a_hangup_that_was_ignored_stays_so(self):
        process, pipe = self.start(self.model, "-o", self.folder(), before=["nohup"])
        process.send_signal(signal.SIGHUP)
        process.terminate()
        self.assertEqual((process.wait(PATIENCE), self.read(pipe)), (-signal.SIGTERM, b""))


@slow
class Surroundings(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.cache = {"NEEDLEGEN_CACHE": str(cls.root / "cache")}

    def test_run_says_that_it_waits_for_a_pipe_and_then_reads_it(self):
        spec = self.spec(**TINY_HOME)
        command = [NEEDLEGEN, "run", spec, "for 5 minutes", "--show-ids", "--cc", " ".join(CC)]
        expected = succeed(*command, stdin="Set a timer", env=self.cache).err.splitlines()[-1]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        with subprocess.Popen(command, env=os.environ | self.cache, text=True, **pipes) as process:
            self.assertTrue(select.select([process.stderr], [], [], PATIENCE)[0])
            self.assertRegex(process.stderr.readline(), "waiting .* standard input.*/dev/null")
            self.assertEqual(process.communicate("Set a timer")[1].strip(), expected)

    def test_an_adapters_relative_base_is_that_of_the_current_folder(self):
        def logits(folder, **env):
            flags = "--ids", ids, "--logits", folder / "logits.npy", "--cc", " ".join(CC)
            succeed(NEEDLEGEN, "run", adapter, *flags, cwd=folder, env=self.cache | env)
            return (folder / "logits.npy").read_bytes()

        adapter = write_adapter(self.folder() / "model", "base")
        ids = self.file("ids.txt", " ".join(map(str, IDS)))
        first, second = self.folder(), self.folder()
        write_llama(first / "base", BASE)
        write_llama(second / "base", BASE | {"rope_theta": 9})
        program = self.build(weights=second / "base", adapter=adapter)
        expected = self.logits(program, IDS).read_bytes()
        self.assertTrue(logits(first) != expected)
        self.assertTrue(logits(second) == expected)
        self.assertTrue(logits(second, PATH="") == expected)  # it needs no compiler
        result = run(NEEDLEGEN, "run", adapter, "--cc", " ".join(CC), cwd=self.root, env=self.cache)
        self.assert_fails(result, "base_model_name_or_path")

    def test_so_is_a_relative_compiler_but_a_spec_is_the_same_from_anywhere(self):
        def info(folder, spec, compiler, **env):
            command = NEEDLEGEN, "run", spec, "--info", "--cc", compiler
            return run(*command, cwd=folder, env=self.cache | env)

        spec = self.spec(weights="weights")
        write_llama(spec.parent / "weights", LLAMA["small"])
        works = self.file("cc", f'#!/bin/sh\nexec {" ".join(CC)} "$@"')
        fails = self.file("cc", '#!/bin/sh\n[ "$1" = --version ] && exec clang --version')
        for compiler in works, fails:
            compiler.chmod(0o755)
        self.assertEqual(info(spec.parent, spec.name, works).returncode, 0)
        self.assertEqual(info(self.root, spec.relative_to(self.root), works, PATH="").returncode, 0)
        self.assertEqual(info(works.parent, spec, "./cc").returncode, 0)
        self.assert_fails(info(fails.parent, spec, "./cc"), "cannot compile")


@slow
class Outputs(Case):
    def test_every_target_emits_or_refuses_every_output(self):
        every = ["executable", "static", "shared", "jni", "python", "needle-abi"]
        limited = {
            "ios": ["static"],
            "cortex": ["static"],
            "android": ["static", "shared", "jni"],
            "wasm32": ["executable", "static"],
        }
        for target in targets():
            allowed = limited.get(target.split("-")[0], every)
            with self.subTest(target):
                sources = self.emit(**TINY_HOME, target=target, outputs=allowed)
                self.assertIn("build/libmodel.a:", (sources / "Makefile").read_text())
                for output in every:
                    spec = self.spec(**TINY_HOME, target=target, outputs=[output])
                    if output in allowed:
                        self.assertGreater(self.inspect(spec)["weight_bytes"], 0)
                    else:
                        self.assert_refused(spec, f"{target} has no output '{output}'")


class Apple(DeviceCase):
    def test_a_build_for_macos_names_zig(self):
        command = NEEDLEGEN, self.spec(**LAYER), "--target", "macos-arm64", "-o", self.folder()
        for flags in [], ["--emit-c"], ["--cc", "zig cc"], ["--cc", "zig"]:
            result = run(*command, *flags, env={"PATH": os.devnull})
            self.assert_fails(result, "conda-forge zig")
            self.assertNotIn("Clang", result.err)

    def test_the_weights_are_outside_the_segment_that_apple_limits(self):
        keys = RANDOM | {"d_model": 64, "num_heads": 2, "vocab_size": 16384, "kernels": "neon"}
        library = self.cross("ios-arm64", **keys)
        weights = (library.parent / "src/weights.bin").stat().st_size
        sections = succeed("llvm-size", "-m", library).out
        sizes = re.findall(r"Section \((\w+), \w+\): (\d+)", sections)
        self.assertIn(("__WEIGHTS", str(weights)), sizes)
        self.assertLess(sum(int(size) for name, size in sizes if name == "__TEXT"), weights / 4)
        tight = self.spec(**keys, target="ios-arm64", flash_limit=weights + 1000)
        result = run(NEEDLEGEN, tight, "-o", self.folder(), "--cc", UNSANITIZED)
        self.assert_fails(result, "bytes of flash")
