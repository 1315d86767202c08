"""GGUF files whose integers are kept: each type, in each kind of model, on each instruction set.
test_cross.py has RVV and Helium."""

from checkpoints import LLAMA, token_ids
from devices import ARM64, DeviceCase, relaxed_node
from gguf_case import KEPT, WIDE, GgufCase
from support import kernels_here, native_kernels

BOUND = 0.03  # see test_gguf.KeptIntegers


class EachType(GgufCase):
    def test_as_every_matrix_and_as_the_embedding(self):
        for name in KEPT:
            with self.subTest(name):
                path = self.gguf(self.quantised(name))
                self.assertLess(self.kept_error(path, kernels=native_kernels()[-1]), BOUND)


class Families(GgufCase):
    def check_family(self, config, *names):
        """These models are deeper, so the activations' error is taken from their Q8_0 files. Other
        weights draw another such error, while one wrong scale would make it several times as large."""
        config, errors = config | {"hidden_size": 256}, []
        for types in ["Q8_0"], names:
            path = self.gguf(self.quantised(*types, config=config))
            errors.append(self.kept_error(path, kernels=native_kernels()[-1], max_seq_len=128))
        self.assertLess(self.inspect(path)["bits_per_weight"], 6.5)
        self.assertLess(errors[1], 1.5 * errors[0])

    def test_qwen3_5_whose_value_heads_cut_the_blocks(self):
        heads = {"linear_num_value_heads": 4, "linear_value_head_dim": 64, "head_dim": 64}
        config = LLAMA["qwen3.5-grouped"] | heads | {"intermediate_size": 256}
        self.check_family(config, "Q4_K", "Q5_K", "IQ4_XS")

    def test_gemma_4_whose_table_is_only_looked_up(self):
        layers = {"num_hidden_layers": 2, "num_kv_shared_layers": 0, "intermediate_size": 256}
        layers["layer_types"] = ["sliding_attention", "full_attention"]
        config = LLAMA["gemma4-e2b"] | layers | {"hidden_size_per_layer_input": 128}
        self.check_family(config, "Q5_K")


class SameBits(GgufCase, DeviceCase):
    def mixture(self):
        config = WIDE | {"num_hidden_layers": 2, "intermediate_size": 768}
        return {"weights": self.gguf(self.quantised(*KEPT, config=config))}

    def test_kernels_threads_batches_and_tiles(self):
        keys, ids = self.mixture(), token_ids(70, 101)
        variants = [{"kernels": kernels} for kernels in kernels_here()]
        variants.append({"kernels": native_kernels()[-1], "tiles": {"rows": 48}})
        outputs = {
            self.logits(program, ids, "--threads", threads, "--batch", batch).read_bytes()
            for variant in variants
            for program in [self.build(**keys | variant)]
            for threads, batch in ((1, 1), (3, 3), (2, 65))
        }
        self.assertEqual(len(outputs), 1)

    def test_arm64(self):
        self.check("linux-arm64", ARM64, [self.mixture()], 79)

    def test_armv7(self):
        self.check("linux-armv7", {"qemu-arm -cpu cortex-a7": "armv7"}, [self.mixture()], 20)

    def test_webassembly(self):
        self.check("wasm32-wasi", dict.fromkeys(["node", relaxed_node()]), [self.mixture()], 20)
