"""Llama checkpoints, against transformers, and the promise of the same bits."""

import json
import math

from checkpoints import (
    LLAMA,
    llama_tensors,
    write_safetensors,
)
from llama_case import IDS, LlamaCase
from support import CC, NEEDLEGEN, ROOT, generated, kernels_here, slow, succeed


class LlamaMatches(LlamaCase):
    def test_every_ratio_on_both_paths(self):
        for name in ("12-6", "9-3", "14-2", "8-8", "4-1"):
            for flash in (True, False):
                with self.subTest(name, flash=flash):
                    self.check(self.checkpoint(name), name, flash=flash)

    def test_bfloat16_is_the_rounded_weights(self):
        for flash in (True, False):
            self.check(self.checkpoint("9-3"), "9-3-bf16", dtype="bfloat16", flash=flash)

    def test_stored_dtypes(self):
        self.check(self.checkpoint("9-3", dtype="BF16"), "9-3-bf16")
        self.check(self.checkpoint("small", dtype="F16"), "small-f16")

    def test_untied_head_and_llama3_rope(self):
        for name in ("untied", "llama3"):
            self.check(self.checkpoint(name), name)

    def test_narrow_caches_and_int8(self):
        # Half precision rounds to 2^-11 and int8 to about 2^-7; two layers add a few such errors.
        folder = self.checkpoint("9-3")
        self.check(folder, "9-3", 2e-3, kv_bits=16)
        self.check(folder, "9-3", 0.025, kv_bits=8)
        self.check(folder, "9-3", 0.05, dtype="int8")

    def test_activations_near_3e5(self):
        self.check(self.checkpoint("loud"), "loud")
        self.check(self.checkpoint("loud"), "loud", 0.05, dtype="int8")


class Families(LlamaCase):
    def test_each_past_its_window(self):
        for name in "qwen2", "qwen2-sliding", "qwen3", "gemma3", "linear":
            with self.subTest(name):
                self.check(self.checkpoint(name), name)
                self.check(self.checkpoint(name), name, 0.05, dtype="int8")

    def test_gemma_as_newer_files_have_it(self):
        ropes = {
            "full_attention": {"rope_type": "linear", "factor": 2.0, "rope_theta": 5000},
            "sliding_attention": {"rope_type": "default", "rope_theta": 300},
        }
        types = ["sliding_attention", "full_attention", "sliding_attention"]
        old = dict.fromkeys(
            ["rope_theta", "rope_scaling", "rope_local_base_freq", "sliding_window_pattern"]
        )
        self.check(
            self.checkpoint("gemma3", **old, rope_parameters=ropes, layer_types=types),
            "gemma3",
            flash=False,
        )
        for key, value in {
            "attn_logit_softcapping": 50,
            "hidden_activation": "relu",
            "layer_types": types[1:],
        }.items():
            self.assert_refused(self.checkpoint("gemma3", **{key: value}), "config.json:", key)


class FourBits(LlamaCase):
    def test_odd_widths_and_their_true_bits(self):
        shape = {
            "architecture": "llama",
            "weights": "random",
            "num_heads": 4,
            "head_dim": 32,
            "num_layers": 1,
            "vocab_size": 32,
        }
        for width, most in (172, 6.7), (576, 5), (896, 5):
            spec = self.spec(**shape, d_model=width, dtype="int4")
            figures = self.inspect(spec)
            self.assertAlmostEqual(
                figures["bits_per_weight"], 8 * figures["weight_bytes"] / figures["parameters"], 2
            )
            self.assertTrue(4.25 < figures["bits_per_weight"] < most, figures)
            built = succeed(NEEDLEGEN, spec, "-o", self.folder(), "--cc", " ".join(CC))
            self.assertIn(f"{figures['bits_per_weight']:.2f} bits each", built.err)
            self.assertIn("passed", succeed(built.out.strip(), "--self-test").out)


@slow
class SameBits(LlamaCase):
    def test_kernels_tiles_threads_and_batches(self):
        folder = self.checkpoint("14-2")
        tiles = [{"rows": 16, "tokens": 3, "keys": 64}, {"rows": 64, "tokens": 1, "keys": 16}]
        variants = [{"kernels": name} for name in kernels_here()] + [{"tiles": t} for t in tiles]
        runs = [(1, 1), (2, 1), (3, 7), (1, 65), (2, 17), (2, 300), (3, 300)]
        for keys in (
            {"dtype": "int4", "kv_bits": 8},
            {"dtype": "bfloat16", "kv_bits": 8, "flash": False},
            {"dtype": "float32"},
        ):
            with self.subTest(**keys):
                programs = [self.build(weights=folder, **keys, **more) for more in variants]
                outputs = {
                    self.logits(program, IDS, "--threads", threads, "--batch", batch).read_bytes()
                    for program in programs
                    for threads, batch in runs
                }
                self.assertEqual(len(outputs), 1)
                layers = {(p.parent / "src/layer_00.c").read_text() for p in programs[-2:]}
                self.assertEqual(len(layers), 2)

    def test_every_batch_size(self):
        program = self.build(weights=self.checkpoint("small"))
        outputs = {
            self.logits(program, IDS[:140], "--batch", n).read_bytes() for n in range(1, 141)
        }
        self.assertEqual(len(outputs), 1)


class Together(LlamaCase):
    def test_sequences_that_share_a_pass_get_their_own_bits(self):
        for name, keys in (
            ("gemma3", {"kv_bits": 8}),
            ("qwen2", {"dtype": "float32", "flash": False}),
        ):
            with self.subTest(name):
                library = self.build(weights=self.checkpoint(name), outputs=["static"], **keys)
                source, client = ROOT / "tests/clients/batching.c", self.folder() / "client"
                succeed(*CC, source, f"-I{library.parent}/src", library, "-pthread", "-o", client)
                self.assertEqual(succeed(client).out, "alike\n")


class UnevenChannels(LlamaCase):
    """The cache has 8 bits unless the weights make a few channels so large that it would suffer."""

    def changed(self, name, factors):
        """With heads of 64, whose channels 1 and 2, and those that RoPE pairs them with, are scaled."""
        tensors = llama_tensors(LLAMA[name] | {"head_dim": 64})
        for part, factor in factors.items():
            shape, values = tensors[f"model.layers.1.self_attn.{part}"]
            row = 1 if part == "o_proj.weight" else len(values) // shape[0]
            for i in range(len(values)):
                values[i] *= factor if i // row % 32 in (1, 2) else 1
        return self.checkpoint(name, tensors, head_dim=64)

    def test_the_choice(self):
        for name, factors, bits in [
            ("qwen2", {}, 8),
            ("qwen3", {}, 8),
            ("gemma3", {}, 8),
            ("qwen2", {"k_proj.bias": 100}, 16),
            ("qwen2", {"v_proj.bias": 100}, 16),
            ("qwen3", {"k_norm.weight": 100}, 16),
            ("4-1", {"v_proj.weight": 100, "o_proj.weight": 0.01}, 16),
        ]:
            with self.subTest(name, **factors):
                self.assertEqual(self.inspect(self.changed(name, factors))["kv_bits"], bits)

    def test_large_keys_that_small_queries_cancel_leave_the_logits_as_they_were(self):
        bound = math.hypot(0.05, 0.025)  # of int8 and of an 8-bit cache, which add up like noise
        for factor, bits in (1, 8), (100, 16):
            folder = self.changed("4-1", {"k_proj.weight": factor, "q_proj.weight": 1 / factor})
            self.assertEqual(self.inspect(folder)["kv_bits"], bits)
            self.check(folder, "4-1", bound, dtype="int8")
        forced = self.logits(self.build(weights=folder, kv_bits=8), IDS)
        self.assertGreater(self.error(forced, "llama/4-1"), bound)


class Importing(LlamaCase):
    """A checkpoint saved another way must give the very same sources and weights."""

    def setUp(self):
        self.tensors = llama_tensors(LLAMA["small"])
        self.expected = generated(self.emit(weights=self.checkpoint("small")))

    def assert_same(self, folder):
        self.assertTrue(generated(self.emit(weights=folder)) == self.expected)

    def test_tied_embeddings_under_either_name_or_both(self):
        both = self.tensors | {"lm_head.weight": self.tensors["model.embed_tokens.weight"]}
        self.assert_same(self.checkpoint("small", both))
        del both["model.embed_tokens.weight"]
        self.assert_same(self.checkpoint("small", both))
        untied = self.checkpoint("small", tie_word_embeddings=False)
        self.assert_refused(untied, "model.safetensors", "lm_head.weight is missing")

    def test_rope_theta_in_each_place(self):
        rope = {"rope_type": "default", "rope_theta": 5000}
        for parameters in (rope, {"full_attention": rope}):
            self.assert_same(self.checkpoint("small", rope_theta=None, rope_parameters=parameters))

    def test_names_without_the_prefix(self):
        bare = {name.removeprefix("model."): tensor for name, tensor in self.tensors.items()}
        self.assert_same(self.checkpoint("small", bare))

    def test_a_config_as_an_editor_saves_it(self):
        folder = self.checkpoint("small", hidden_size="40")
        text = (folder / "config.json").read_text().replace("\n", "\r\n")
        (folder / "config.json").write_bytes(text.encode("utf-8-sig"))
        self.assert_same(folder)
        self.assert_same(folder / "model.safetensors")

    def test_shards_follow_the_index(self):
        folder = self.checkpoint("small")
        (folder / "model.safetensors").rename(folder / "stray.safetensors")
        places = {name: f"part-{i % 2}.safetensors" for i, name in enumerate(self.tensors)}
        for shard in set(places.values()):
            write_safetensors(
                folder / shard, {n: t for n, t in self.tensors.items() if places[n] == shard}
            )
        index = folder / "model.safetensors.index.json"
        index.write_text(json.dumps({"weight_map": places}))
        self.assert_same(folder)
        (folder / "part-1.safetensors").unlink()
        self.assert_refused(folder, index, "part-1.safetensors is missing")
        index.write_text(json.dumps({"weight_map": {"x": "../part-0.safetensors"}}))
        self.assert_refused(folder, index, "a file of the checkpoint")

    def test_what_would_be_another_model_is_refused(self):
        for key, value in {
            "hidden_act": "gelu",
            "mlp_bias": True,
            "partial_rotary_factor": 0.5,
            "quantization_config": {"bits": 4},
            "model_type": "mamba",
            "hidden_size": 10**30,
        }.items():
            self.assert_refused(self.checkpoint("small", **{key: value}), "config.json:", key)
        self.assert_refused(
            self.checkpoint("small", rope_scaling={"type": "spiral"}), "RoPE type spiral"
        )
        self.assert_refused(
            self.checkpoint("small", num_key_value_heads=3), "config.json", "multiple"
        )
        self.assert_refused(self.checkpoint("small", num_hidden_layers=1), "layers.1.", "no use")
        self.assert_refused(self.checkpoint("small", num_hidden_layers=3), "layers.2.", "missing")
        self.assert_refused(
            self.checkpoint("small", intermediate_size=170), "[172, 40]", "[170, 40]"
        )
