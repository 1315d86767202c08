"""The output folder, and what is in it."""

import re
import resource
import shutil
import subprocess

from checkpoints import LLAMA, token_ids, write_llama
from generated_code import check_specialised, code_bytes
from support import (
    CC,
    NEEDLEGEN,
    ROOT,
    UNSANITIZED,
    Case,
    compiler_for,
    kernels_here,
    run,
    slow,
    snapshot,
    succeed,
)

TINY = {"architecture": "attention", "weights": "random", "d_model": 32, "num_heads": 2}


class Specialised(Case):
    def test_layers_are_written_out(self):
        folder = write_llama(self.folder(), LLAMA["14-2"])
        specs = [ROOT / "models/gqa.yaml"] + [
            self.spec(weights=folder, flash=f, kv_bits=bits)
            for f in (True, False)
            for bits in (8, 16)
        ]
        for spec in specs:
            check_specialised(self, self.compile(spec, "--emit-c"), self.inspect(spec))

    def test_the_cache_holds_kv_dim_values(self):
        for bits, scales in ((8, 8), (16, 0), (32, 0)):
            spec = self.spec(**TINY, num_kv_heads=1, kv_bits=bits, max_seq_len=128)
            figures = self.inspect(spec)
            self.assertEqual(figures["kv_bytes_per_token"], 2 * 16 * bits // 8 + scales)
            self.assertEqual(figures["state_bytes"], 64 + 128 * figures["kv_bytes_per_token"])
            self.compile(spec)  # the C asserts that its state has this size

    def test_code_size(self):
        for kernels in kernels_here():
            spec = self.file(
                "gqa.yaml", f"{(ROOT / 'models/gqa.yaml').read_text()}kernels: {kernels}"
            )
            self.assertLess(code_bytes(self.compile(spec, "--cc", UNSANITIZED)), 150_000)


@slow
class Standalone(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.weights = write_llama(cls.folder(), LLAMA["small"])
        cls.ids = token_ids(80, 101)

    def test_src_builds_by_itself_with_both_compilers(self):
        expected = self.logits(self.build(weights=self.weights), self.ids).read_bytes()
        for compiler, kernels in [("clang", "auto")] + [("gcc", k) for k in kernels_here()]:
            with self.subTest(compiler, kernels=kernels):
                outputs = ["executable", "static", "shared"]
                source = self.emit(weights=self.weights, kernels=kernels, outputs=outputs)
                self.assertEqual(
                    sorted(p.name for p in source.parent.iterdir()), [".needlegen", "src"]
                )
                command = " ".join(compiler_for(kernels, ["ccache", compiler]))
                made = succeed("make", "-j2", "-C", source, f"CC={command}", env={"MAKEFLAGS": ""})
                self.assertEqual(made.err, "")
                self.assertEqual(
                    self.logits(source / "build/model", self.ids).read_bytes(), expected
                )
                self.assertEqual(len(list((source / "build").iterdir())), 6)
                self.assertLess(code_bytes(*source.glob("obj/runtime/*/*.o")), 250_000)

    def test_needs_only_the_c_library(self):
        spec = self.spec(weights=self.weights, outputs=["executable", "shared"])
        program = self.compile(spec, "--cc", UNSANITIZED)
        needed = re.findall(r"NEEDED\s+(\S+)", succeed("objdump", "-p", program).out)
        self.assertEqual(needed, ["libc.so.6"])
        imports = succeed("nm", "-Du", program).out
        self.assertNotRegex(imports, r"\b(socket|connect|dlopen|system|exec\w*|expf?|sinf?)@")
        # Only the program reads the environment, for the ~ in a path that is typed in its chat.
        self.assertNotIn("getenv", succeed("nm", "-Du", program.with_name("libmodel.so")).out)

    def test_the_same_spec_gives_the_same_files_anywhere(self):
        builds = []
        for name in ("a", "b c 'é' $x"):
            folder = shutil.copytree(self.weights, self.folder() / name / "w").parent
            (folder / "m.yaml").write_text("weights: w\noutputs: [executable, static, shared]\n")
            succeed(NEEDLEGEN, folder / "m.yaml", cwd=folder)
            builds.append(snapshot(folder / "out/m"))
        self.assertIn("libm.a", builds[0])
        self.assertTrue(builds[0] == builds[1])


@slow
class EmptyRoot(Case):
    def test_runs_with_no_other_file(self):
        if run("unshare", "--map-root-user", "--net", "true").returncode:
            self.skipTest("this machine allows no user namespace")
        spec = self.spec(weights=write_llama(self.folder(), LLAMA["small"]))
        root = self.folder()
        shutil.copy(self.compile(spec, "--cc", f"{UNSANITIZED} -static"), root / "model")
        jail = ["unshare", "--map-root-user", "--net", f"--root={root}"]
        self.assertIn("decode_tps", succeed("env", "-i", *jail, "/model", "--bench").out)
        self.assertEqual(list(root.iterdir()), [root / "model"])


class OutputFolder(Case):
    def setUp(self):
        self.out = self.compile(self.spec(**TINY)).parent
        self.before = snapshot(self.out)
        self.other = self.spec(**TINY, seed=1)

    def attempt(self, *flags, **more):
        return run(NEEDLEGEN, self.other, "-o", self.out, "--cc", " ".join(CC), *flags, **more)

    def assert_whole(self):
        self.assertTrue(snapshot(self.out) == self.before)

    def test_an_unchanged_build_does_nothing_and_a_changed_one_is_made(self):
        self.assertNotIn("up to date", self.attempt().err)
        self.assertNotEqual((self.out / "model").read_bytes(), self.before["model"])
        again = self.attempt("-v")
        self.assertIn("up to date", again.err)
        self.assertNotIn(" -c ", again.err)
        (self.out / "model").unlink()
        self.assertIn(" -c layer_00.c", self.attempt("-v").err)
        self.assertTrue((self.out / "model").exists())

    def test_new_weights_under_the_same_spec_are_noticed(self):
        weights = write_llama(self.folder(), LLAMA["small"])
        blob = self.compile(weights, "--emit-c", out=self.out) / "weights.bin"
        first = blob.read_bytes()
        write_llama(weights, LLAMA["small"], dtype="BF16")
        self.compile(weights, "--emit-c", out=self.out)
        self.assertNotEqual(blob.read_bytes(), first)

    def test_a_rebuild_leaves_no_stale_product(self):
        self.compile(self.spec(**TINY, name="old", outputs=["static", "shared"]), out=self.out)
        self.assertFalse((self.out / "model").exists())
        (self.out / "old.h").write_text("edited")
        self.compile(self.spec(**TINY), out=self.out)
        self.before["old.h"] = b"edited"
        self.assert_whole()
        self.assertFalse((self.out / "src/project").exists())
        self.compile(self.other, "--emit-c", out=self.out)
        self.assertEqual({path.name for path in self.out.iterdir()}, {".needlegen", "old.h", "src"})

    def test_no_clang(self):
        result = run(NEEDLEGEN, self.other, "-o", self.out, env={"PATH": str(self.folder())})
        self.assert_fails(result, "cannot run clang", "install Clang")
        self.assert_whole()

    def test_a_compiler_that_fails(self):
        self.assert_fails(self.attempt("--cc", "clang -Dfloats=+"), "cannot compile", ".c")
        self.assert_whole()

    def test_a_write_that_fails(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

        self.assert_fails(self.attempt(preexec_fn=limit), "weights.bin: File too large")
        self.assert_whole()

    def test_files_of_the_user_are_left_alone(self):
        for name in ("notes.txt", "src/mine.c"):
            (self.out / name).write_text("mine")
        self.compile(write_llama(self.folder(), LLAMA["small"]), "--emit-c", out=self.out)
        self.assertEqual(
            [(self.out / n).read_text() for n in ("notes.txt", "src/mine.c")], ["mine"] * 2
        )
        self.assertFalse(
            (self.out / "src/runtime/session/attention.c").exists()
        )  # a stale file of ours
        (self.out / "src/layer_00.c").write_text("edited")
        self.before = snapshot(self.out)
        self.assert_fails(self.attempt(), "src/layer_00.c", "changed since")
        self.assert_whole()

    def test_a_stranger_in_the_way(self):
        for name in ("model", "src/Makefile", "src"):
            self.out = self.folder()
            (self.out / name).parent.mkdir(exist_ok=True)
            (self.out / name).write_text("mine")
            self.assert_fails(self.attempt(), self.out / name, "move it")
            self.assertEqual((self.out / name).read_text(), "mine")

    def test_two_at_once(self):
        specs = [self.other, self.spec(**TINY, seed=2)]
        expected = [snapshot(self.compile(spec).parent) for spec in specs]
        commands = [[NEEDLEGEN, spec, "-o", self.out, "--cc", " ".join(CC)] for spec in specs]
        processes = [subprocess.Popen(command) for command in commands]
        self.assertEqual([process.wait() for process in processes], [0, 0])
        self.assertTrue(snapshot(self.out) in expected)


class FullDisk(Case):
    def test_the_earlier_build_stays_whole(self):
        jail, disk = ["unshare", "--map-root-user", "--mount"], self.folder()
        if run(*jail, "mount", "-t", "tmpfs", "none", disk).returncode:
            self.skipTest("this machine allows no private tmpfs")
        script = """mount -t tmpfs -o size=4m none "$2" && "$1" "$3" -o "$2" && cp -r "$2" "$5/before"
                    "$1" "$4" -o "$2"; status=$?; cp -r "$2" "$5/after"; exit $status"""
        copies, large = self.folder(), self.spec(**TINY | {"d_model": 1024, "num_heads": 8})
        result = run(
            *jail, "sh", "-c", script, "sh", NEEDLEGEN, disk, self.spec(**TINY), large, copies
        )
        self.assert_fails(result, "weights.bin: No space left on device")
        self.assertIn("model", snapshot(copies / "after"))
        self.assertTrue(snapshot(copies / "before") == snapshot(copies / "after"))
