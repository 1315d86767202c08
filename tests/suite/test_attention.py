"""Needle's attention layer alone, against upstream's."""

import struct

from arrays import load_npy, save_npy
from checkpoints import ATTENTION, attention_input, attention_tensors, noise, write_safetensors
from support import NEEDLEGEN, ROOT, Case, kernels_here, run, slow, succeed

GQA = ROOT / "models/gqa.yaml"


class AttentionCase(Case):
    def layer(self, name, **keys):
        case, weights = ATTENTION[name], self.folder() / "layer.safetensors"
        write_safetensors(weights, attention_tensors(case))
        if case.causal:
            keys |= {"causal": True, "rope_theta": case.rope_theta}
        return self.build(weights=weights, **keys)

    def attend(self, program, rows, *flags):
        folder = self.folder()
        save_npy(folder / "in.npy", rows.values, rows.shape)
        succeed(program, "--input", folder / "in.npy", "--output", folder / "out.npy", *flags)
        self.assertEqual(load_npy(folder / "out.npy")[1], rows.shape)
        return folder / "out.npy"


@slow
class AttentionMatches(AttentionCase):
    def test_every_ratio_on_both_paths(self):
        for name, case in ATTENTION.items():
            for flash in (True, False):
                with self.subTest(name, flash=flash):
                    dtype = "bfloat16" if case.rounded else "float32"
                    program = self.layer(name, dtype=dtype, flash=flash)
                    self.assert_close(
                        self.attend(program, attention_input(case)), f"attention/{name}"
                    )

    def test_a_value_past_the_largest_half_is_an_error(self):
        program, rows = self.layer("odd"), attention_input(ATTENTION["odd"])
        self.assert_close(self.attend(program, rows), "attention/odd", 0.05)
        rows.values[-30] = 1e7
        path, output = self.folder() / "in.npy", self.folder() / "out.npy"
        save_npy(path, rows.values, rows.shape)
        result = run(program, "--input", path, "--output", output)
        self.assert_fails(result, "sequence 1", "65504", "kv_bits 32")
        self.assertFalse(output.exists())

    def test_the_same_bits_from_all_kernels_and_threads(self):
        rows, outputs = attention_input(ATTENTION["odd"]), set()
        for kernels in kernels_here():
            program = self.layer("odd", kernels=kernels, kv_bits=8)
            paths = [self.attend(program, rows, "--threads", threads) for threads in (1, 2, 3)]
            outputs |= {path.read_bytes() for path in paths}
            self.assert_close(paths[0], "attention/odd", 0.03)
        self.assertEqual(len(outputs), 1)


class GqaSpec(AttentionCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.program = cls.compile(GQA)

    def test_inspect(self):
        figures = self.inspect(GQA)
        wanted = {"head_dim": 64, "attn_dim": 768, "kv_dim": 384, "bandwidth_reduction": 2}
        self.assertEqual({key: figures[key] for key in wanted}, wanted)
        self.assertEqual(figures["kv_bytes_per_token"], 2 * 384 * 4)
        text = succeed(NEEDLEGEN, "inspect", GQA).out
        self.assertRegex(text, r"KV dimension +384 +768")
        self.assertIn("2x reduction", text)

    def test_runs_on_the_usual_input(self):
        values, _ = load_npy(self.attend(self.program, noise("x", (2, 128, 768), 1)))
        self.assertTrue(all(abs(value) < 10 for value in values))
        self.assertGreater(len(set(values)), len(values) // 2)

    def test_bad_input_leaves_the_output_whole(self):
        folder = self.folder()
        save_npy(folder / "good.npy", [0.5] * 768 * 2, (1, 2, 768))
        good = (folder / "good.npy").read_bytes()
        save_npy(folder / "long.npy", [0.0] * 768 * 2049, (1, 2049, 768))
        cases = {
            "not a .npy file": b"hello, this is text",
            "the file is cut": good[:-4],
            "more bytes": good + b"1234",
            "not float32": good.replace(b"<f4", b"<f8"),
            "Fortran order": good.replace(b"False", b"True "),
            "d_model is 768": good.replace(b"(1, 2, 768)", b"(1, 4, 384)"),
            "value 767 of token 1 is not finite": good[:-4] + struct.pack("f", float("nan")),
            "context overflow": (folder / "long.npy").read_bytes(),
        }
        for cause, content in cases.items():
            with self.subTest(cause):
                path, output = self.file("in.npy", content), self.file("out.npy", "earlier")
                self.assert_fails(
                    run(self.program, "--input", path, "--output", output), path, cause
                )
                self.assertEqual([p.read_text() for p in output.parent.iterdir()], ["earlier"])
