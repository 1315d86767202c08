"""A draft model goes into every kind of product, and each gives the bytes of a program without one.
These programs have real clocks, and try their draft models at the start of a short chat."""

import sys
import zipfile

from devices import DeviceCase, relaxed_node, require
from draft_case import FREELY, DraftCase
from draft_layers import write_checkpoint
from support import CC, NEEDLEGEN, succeed

FLAGS = *FREELY, "--max", 40, "--prompt", "a"


class Products(DraftCase, DeviceCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.keys = {"weights": cls.checkpoint("9-3"), "system": cls.file("system.txt", "Be brief.")}
        cls.expected = succeed(cls.build(**cls.keys), *FLAGS).out
        cls.keys["draft"] = cls.checkpoint("lfm2")

    def assert_answers(self, *command, **more):
        self.assertEqual(succeed(*command, *FLAGS, **more).out, self.expected)

    def test_several_sets_of_kernels(self):
        self.assert_answers(self.cross("linux-x86_64", **self.keys))
        self.assert_answers("qemu-aarch64", self.cross("linux-arm64", **self.keys))

    def test_both_webassembly_modules(self):
        require("wasm32-wasi")
        script = self.cross("wasm32-wasi", **self.keys).with_name("run.mjs")
        for node in "node", relaxed_node():
            self.assert_answers(*node.split(), script)

    def test_the_libraries_and_the_wheel(self):
        outputs = ["static", "shared", "python"]
        folder = self.build(**self.keys, outputs=outputs).parent
        self.assertIn("model_draft_model", succeed("nm", folder / "libmodel.a").out)
        self.assertNotIn("draft", succeed("nm", "-D", folder / "libmodel.so").out)
        with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
            wheel.extractall(folder / "site")
        chat = (
            "import model; print(model.Session().chat('a', temperature=1, seed=5, max_tokens=40))"
        )
        self.assertEqual(
            succeed(sys.executable, "-c", chat, cwd=folder / "site").out, self.expected
        )

    def test_beside_a_calibrated_model(self):
        keys, cache = self.keys | {"dtype": "int4"}, {"NEEDLEGEN_CACHE": str(self.folder())}
        specs = self.spec(**keys), self.spec(**keys | {"draft": "none"})
        self.assertEqual(*(succeed(self.compile(spec, env=cache), *FLAGS).out for spec in specs))

    def test_a_draft_layer_borrows_a_narrow_head(self):
        weights, cache = write_checkpoint(self.folder()), {"NEEDLEGEN_CACHE": str(self.folder())}
        keys = {"weights": weights, "dtype": "int4", "bits": 9, "max_seq_len": 128}
        specs = self.spec(**keys), self.spec(**keys, draft="none")
        drafted, plain = (self.compile(spec, env=cache) for spec in specs)
        kernels = (drafted.parent / "src/draft/kernels.c").read_text()
        self.assertRegex(kernels, r"head_scales(.|\n)*matrix_1024x\d+_[456]bit")
        self.assertEqual(succeed(drafted, *FLAGS).out, succeed(plain, *FLAGS).out)

    def test_run_notices_new_weights_of_the_draft_model(self):
        draft, cache = self.checkpoint("small"), self.folder()
        command = NEEDLEGEN, "run", self.spec(**self.keys | {"draft": draft}), "--cc", " ".join(CC)
        programs = []
        for loudness in 1, 2:
            other = self.checkpoint("small", loudness=loudness)
            (other / "model.safetensors").replace(draft / "model.safetensors")
            self.assert_answers(*command, env={"NEEDLEGEN_CACHE": str(cache)})
            programs.append(next(cache.rglob("*-run/model")).read_bytes())
        self.assertTrue(programs[0] != programs[1])
