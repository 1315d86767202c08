"""What users of the first release have keeps working. test_hub.EarlierCaches has its downloads."""

import json
import shlex
import shutil
import sys

from checkpoints import FIXTURES
from support import CC, NEEDLEGEN, TINY_HOME, Case, python_sanitizer, run, snapshot, steady, succeed

# These depend on the machine, or may get better.
CHOSEN = {"kernels", "tiles", "state_bytes", "ram_bytes", "weight_bytes", "bits_per_weight"}


class FirstRelease(Case):
    @classmethod
    def unpack(cls):
        """What oracles/first_release.py gathered."""
        folder = cls.folder()
        succeed("tar", "-C", folder, "-xf", FIXTURES / "first-release.tar.xz")
        return folder

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.home = cls.unpack()
        cls.expected = json.loads((cls.home / "expected.json").read_text())
        shutil.copy(TINY_HOME["weights"], cls.home)
        cls.program = cls.compile(cls.home / "model.yaml", "--target", "native", "-j", 2, "-v")

    def assert_same_answer(self, text, earlier):
        """A release may round differently, which shows in the confidence's last digit."""
        new, old = steady(text), steady(earlier)
        self.assertAlmostEqual(new.pop("confidence"), old.pop("confidence"), delta=2e-4)
        self.assertEqual(new, old)

    def test_specs_mean_the_same_models(self):
        for name, earlier in self.expected["specs"].items():
            figures = self.inspect(self.home / "specs" / name)
            self.assertLessEqual(earlier.keys(), figures.keys())
            for key in earlier.keys() - CHOSEN:
                self.assertEqual(figures[key], earlier[key], (name, key))

    def test_the_programs_flags_give_the_same_answers(self):
        for flags, earlier in self.expected["runs"].items():
            with self.subTest(flags):
                words = shlex.split(flags)
                text = succeed(
                    self.program, *words, stdin=self.expected["stdin"], cwd=self.home
                ).out
                if "function_calls" in earlier:
                    self.assert_same_answer(text, earlier)
                else:
                    self.assertEqual(text, earlier)

    def test_its_examples_and_its_header_with_todays_library(self):
        examples, built = self.home / "examples", self.program.parent
        succeed(*CC, examples / "chat.c", built / "libmodel.a", "-pthread", "-o", examples / "chat")
        in_python = [sys.executable, examples / "chat.py", built / "libmodel.so"]
        for command, env in ([examples / "chat"], {}), (in_python, python_sanitizer()):
            answer = succeed(*command, self.expected["stdin"].strip(), env=env).out
            self.assert_same_answer(answer, self.expected["runs"][""])

    def test_its_output_folder_is_rebuilt_with_nothing_stale(self):
        spec, out = self.home / "layer.yaml", self.unpack() / "out"
        (out / "src/runtime/mine.c").write_text("mine")
        self.compile(spec, out=out)
        fresh = snapshot(self.compile(spec).parent)
        self.assertTrue(snapshot(out) == fresh | {"src/runtime/mine.c": b"mine"})

    def test_an_edit_in_its_output_folder_is_kept(self):
        out = self.unpack() / "out"
        (out / "src/layer_00.c").write_text("edited")
        before = snapshot(out)
        result = run(NEEDLEGEN, self.home / "layer.yaml", "-o", out, "--cc", " ".join(CC))
        self.assert_fails(result, "src/layer_00.c", "changed since")
        self.assertTrue(snapshot(out) == before)
