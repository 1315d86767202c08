"""The families beyond Llama and Qwen3, from their released configs."""

import random

from checkpoints import LLAMA, llama_tensors
from llama_case import IDS, FamilyCase
from support import CC, ROOT, native_kernels, succeed
from vocabularies import LFM2_WORDS, WORDS


class MatchTransformers(FamilyCase):
    def test_each(self):
        for name in "mistral", "smollm3", "granite", "lfm2", "gemma3-multimodal":
            with self.subTest(name):
                self.check(self.checkpoint(name), name, max_seq_len=len(IDS))


class Newer(FamilyCase):
    def test_each_matches_transformers_past_its_window(self):
        for name in "qwen3.5-grouped", "gemma4-e2b", "lfm3":
            with self.subTest(name):
                self.check(
                    self.checkpoint(name), name, max_seq_len=len(IDS), kernels=native_kernels()[-1]
                )

    def test_a_multimodal_checkpoint_is_its_text_model(self):
        for whole, text in ("qwen3.5-multimodal", "qwen3.5"), ("gemma4-multimodal", "gemma4-e2b"):
            with self.subTest(whole):
                stops = {"eos_token_id": 2}
                self.assert_same(self.checkpoint(whole, **stops), self.checkpoint(text, **stops))


class Configs(FamilyCase):
    def test_gemma_under_its_newer_names(self):
        def newer(name):
            return "model." + name.replace("language_model.model.", "language_model.")

        name = "gemma3-multimodal"
        tensors = {newer(old): tensor for old, tensor in llama_tensors(LLAMA[name]).items()}
        tensors["lm_head.weight"] = tensors["model.language_model.embed_tokens.weight"]
        self.assert_same(self.checkpoint(name), self.checkpoint(name, tensors))

    def test_other_ways_to_say_the_same(self):
        types = ["conv", "full_attention", "conv"]
        for name, changes in [
            ("lfm2", {"full_attn_idxs": None, "layer_types": types, "tie_embedding": True}),
            ("lfm2", {"block_ff_dim": None, "intermediate_size": 100}),
            ("lfm2", {"block_ff_dim": 80, "block_auto_adjust_ff_dim": False}),
            ("lfm2", {"block_ff_dim": 60, "block_ffn_dim_multiplier": 1.7}),
            ("mistral", {"model_type": "ministral", "layer_types": ["sliding_attention"] * 2}),
        ]:
            with self.subTest(name, **changes):
                self.assert_same(self.checkpoint(name), self.checkpoint(name, **changes))
        window = {"use_sliding_window": True, "sliding_window": 8}
        listed = {"no_rope_layers": [1, 0], "layer_types": ["full_attention", "sliding_attention"]}
        ruled = dict.fromkeys(listed) | {"no_rope_layer_interval": 2}
        self.assert_same(*(self.checkpoint("smollm3", **window, **way) for way in (listed, ruled)))

    def test_what_cannot_be_honoured_is_named(self):
        for name, key, value in [
            ("lfm2", "conv_bias", True),
            ("lfm2", "conv_L_cache", 17),
            ("lfm2", "tie_embedding", "no"),
            ("lfm2", "layer_types", ["conv", "mamba", "conv"]),
            ("granite", "attention_bias", True),
            ("granite", "logits_scaling", 0),
            ("smollm3", "no_rope_layers", [1]),
            ("mistral", "layer_types", ["conv"] * 2),
            ("gemma3-multimodal", "quantization_config", {"bits": 4}),
        ]:
            self.assert_refused(self.checkpoint(name, **{key: value}), "config.json:", key)
        self.assert_refused(self.checkpoint("lfm2", conv_L_cache=4), "[40, 1, 3]", "[40, 1, 4]")

    def test_random_weights(self):
        shape = {
            "weights": "random",
            "d_model": 64,
            "num_heads": 2,
            "num_layers": 4,
            "vocab_size": 32,
        }
        cached = {
            name: self.inspect(self.spec(architecture=name, **shape))["kv_bytes_per_token"]
            for name in ("llama", "mistral", "smollm3", "granite", "lfm2")
        }
        self.assertEqual(2 * cached.pop("lfm2"), cached["llama"])
        self.assertEqual(len(set(cached.values())), 1)
        source = self.emit(architecture="smollm3", **shape)
        layers = [path.read_text() for path in sorted(source.rglob("layer_*.c"))]
        self.assertEqual(["rotate_head" in text for text in layers], [True, True, True, False])
        self.assert_refused(
            self.spec(architecture="lfm2", **shape, sliding_window=4), "has no sliding_window"
        )


class Patterns(FamilyCase):
    TEXT = "".join(random.Random(0).choices("aásllABǅʰ中\u0301\u0301  \u00a0\t\r\n/!''1²", k=20000))

    def test_tekken(self):
        self.check_tekken(self.TEXT)

    def test_lfm2s_is_llama_3s_in_other_words(self):
        own, llama = (self.cutting(words, self.TEXT) for words in (LFM2_WORDS, WORDS % "{1,3}"))
        self.assertTrue(own[1] == llama[1])
        self.assert_same(own[0], llama[0])


class GoingBack(FamilyCase):
    def test_convolutions_and_windows_give_a_fresh_runs_bits(self):
        system = self.file("system.txt", "Say 1 2 3. " * 40)
        for name in "lfm2", "mistral":
            keys = {"outputs": ["static"], "system": system, "max_seq_len": 1000, "kv_bits": 8}
            library = self.build(weights=self.chatting(name), **keys)
            for client in "rewinds", "batching":
                with self.subTest(name, client=client):
                    source, program = ROOT / f"tests/clients/{client}.c", self.folder() / client
                    succeed(
                        *CC, source, f"-I{library.parent}/src", library, "-pthread", "-o", program
                    )
                    self.assertEqual(succeed(program).out, "alike\n")
