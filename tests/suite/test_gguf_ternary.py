"""Ternary Bonsai 2: GGUF files with rotated 2-bit weights, against llama.cpp."""

import functools

from bonsai import CASES, EMBEDDING, PQ2_0, Q2_0, TOKENS, bound, ternary
from checkpoints import llama_config, token_ids
from devices import ARM64, DeviceCase, relaxed_node
from gguf_case import GgufCase
from gguf_files import Model, Signed, convert
from support import kernels_here, native_kernels, slow

IDS = token_ids(TOKENS, 101)


@functools.cache
def seeded(name):
    return CASES[name].model()


class BonsaiCase(GgufCase):
    def error_of(self, name, **keys):
        program = self.build(weights=self.gguf(seeded(name)), max_seq_len=128, **keys)
        return self.error(self.logits(program, IDS), f"bonsai/{name}")


class MatchLlamaCpp(BonsaiCase):
    def test_with_float_weights(self):
        for name in CASES:
            with self.subTest(name):
                self.assertLess(self.error_of(name, dtype="float32", kernels="portable"), 1e-4)

    def test_at_two_bits(self):
        for name in CASES:
            with self.subTest(name):
                self.assertLess(
                    self.error_of(name, kv_bits=32, kernels=native_kernels()[-1]), bound(name)
                )


class Kept(BonsaiCase):
    def test_the_weights_keep_their_size_and_their_scales(self):
        for name, bits in ("q2_0", 2.25), ("pq2_0", 2.125):
            path, down = self.gguf(seeded(name)), seeded(name).tensors["blk.0.ffn_down.weight"]
            figures = self.inspect(path)
            self.assertEqual(figures["dtype"], "int2")
            # Norms, taps and two small matrices have more bits.
            self.assertLess(8 * figures["weight_bytes"] / figures["parameters"], bits + 0.25)
            row = len(down.data) // down.shape[0]
            scales = b"".join(down.data[at : at + 2] for at in range(0, 32 * row, row))
            self.assertIn(scales, (self.emit(weights=path) / "weights.bin").read_bytes())

    def test_a_file_without_a_rotation_and_with_both_types(self):
        """A block of PQ2_0 becomes two groups, as if it were two blocks of Q2_0."""
        model = convert(llama_config(2, 1, 128, intermediate_size=128, num_hidden_layers=1))
        for name, (shape, _, _) in model.tensors.items():
            if len(shape) == 2:
                model.tensors[name] = ternary(name, shape, Q2_0)
        whole = ternary(EMBEDDING, (101, 128), PQ2_0)
        blocks = (whole.data[at : at + 34] for at in range(0, len(whole.data), 34))
        halves = whole._replace(kind=Q2_0, data=b"".join(b[:18] + b[:2] + b[18:] for b in blocks))
        first, second = (
            (
                self.emit(
                    weights=self.gguf(Model(model.metadata, model.tensors | {EMBEDDING: stored}))
                )
                / "weights.bin"
            ).read_bytes()
            for stored in (whole, halves)
        )
        self.assertTrue(first == second)


class BadGguf(GgufCase):
    def test_a_rotation_that_is_in_doubt(self):
        model = seeded("q2_0")
        names, signs = (
            model.metadata[f"prism.hadamard.{k}"] for k in ("weight_names", "sign_values")
        )
        for key, value, words in [
            ("version", None, "version is missing"),
            ("version", 3, "changes the mathematics"),
            ("version", 1, "must be 2"),
            ("tied_output", None, "with tied_output"),
            ("seed", 1, "seed may change the mathematics"),
            ("transform", "fourier", "changes the mathematics"),
            ("sign_mode", "random", "changes the mathematics"),
            ("block_size", 192, "a power of two"),
            ("block_size", 16, "from 128 to 4096"),
            ("block_size", 512, "multiples of the block size"),
            ("sign_widths", [Signed(768)], "lacks 256"),
            ("sign_values", signs[1:], "fewer signs"),
            ("sign_values", signs * 2, "more signs"),
            ("sign_values", [Signed(0), *signs[1:]], "1 or -1"),
            ("weight_names", names * 2, "named twice"),
            ("weight_names", ["output_norm.weight"], "no matrix of this file"),
            ("inverse_weight_names", names[:1], "changes the mathematics"),
        ]:
            with self.subTest(key, words=words):
                path = self.gguf(model.changed({f"prism.hadamard.{key}": value}))
                self.assert_refused(path, f"{path}: byte ", words)

    def test_two_bits_are_not_calibrated(self):
        spec = self.spec(weights=self.gguf(seeded("q2_0")), bits=4.5)
        self.assert_refused(spec, "bits is for calibrated int4")


@slow
class SameBits(BonsaiCase, DeviceCase):
    def test_arm64_and_webassembly(self):
        models = [{"weights": self.gguf(seeded("q2_0")), "max_seq_len": 128}]
        self.check("linux-arm64", ARM64, models, 12)
        self.check("wasm32-wasi", dict.fromkeys(["node", relaxed_node()]), models, 12)

    def test_kernels_threads_and_batches(self):
        path = self.gguf(seeded("pq2_0"))
        outputs = {
            self.logits(program, IDS, "--threads", threads, "--batch", batch).read_bytes()
            for kernels in kernels_here()
            for program in [self.build(weights=path, kernels=kernels, max_seq_len=128)]
            for threads, batch in ((1, 1), (3, 7), (2, 65))
        }
        self.assertEqual(len(outputs), 1)
