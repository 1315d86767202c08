"""GGUF files by llama.cpp's own converter, and adapters by PEFT. Both need PyTorch."""

import json
import unittest

import gemma3
from adapters import CASES, IDS
from arrays import load_npy, relative_error
from checkpoints import LLAMA, LLAMA_TOKENS, token_ids, with_sizes, write_llama, write_tokenizer
from embedders import GEMMA, QWEN, REQUESTS, write_embedder
from gguf_case import GgufCase
from support import ROOT, Case, succeed
from texts import ALL_TEXTS, QUESTIONS, TEMPLATES, tokenizer_variant

PYTHON = ROOT / "build/oracles/bin/python"
CLASSES = {
    "llama3": "Llama",
    "untied": "Llama",
    "linear": "Llama",
    "qwen2": "Qwen2",
    "qwen3": "Qwen3",
    "gemma3": "Gemma3",
    "mistral": "Mistral",
    "smollm3": "SmolLM3",
    "granite": "Granite",
    "lfm2": "Lfm2",
}
# These have the class of their released configs.
RELEASED = "granite4 minicpm5 lfm3 qwen3.5-grouped qwen3.5-multimodal gemma4-e4b gemma4-multimodal"
VOCABULARY = 640
# What a GGUF file cannot say, and so takes to be as in the released models.
AS_RELEASED = {
    "gemma3": {"query_pre_attn_scalar": 16, "sliding_window_pattern": 6, "num_hidden_layers": 6},
    "mistral": {"sliding_window": None},
    "lfm2": {"layer_types": ["conv", "full_attention", "conv"]},
}


def oracle(script, *arguments):
    if not PYTHON.exists():
        raise unittest.SkipTest("PyTorch is not installed: `make test-released` does that")
    env = {"PYTHONPATH": str(ROOT / "tests/support"), "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
    succeed(PYTHON, ROOT / "tests/oracles" / script, *arguments, env=env)


class Converted(Case):
    def checkpoint(self, name):
        config = with_sizes(LLAMA[name], **AS_RELEASED.get(name, {}), vocab_size=VOCABULARY)
        if name in CLASSES:
            config["architectures"] = [f"{CLASSES[name]}ForCausalLM"]
        folder = write_llama(self.folder() / name, config)
        if name.startswith("gemma4"):
            gemma3.write_for_converter(folder, VOCABULARY)
        else:
            write_tokenizer(folder, tokenizer_variant("plain"), TEMPLATES["chatml"])
        return folder

    def test_each_family_gives_what_its_checkpoint_does(self):
        folders = [self.checkpoint(name) for name in (*CLASSES, *RELEASED.split())]
        oracle("converted.py", "f32", *folders)
        for folder in folders:
            with self.subTest(folder.name):
                keys = {"dtype": "float32", "kernels": "portable", "max_seq_len": 512}
                programs = [self.build(weights=w, **keys) for w in (folder, f"{folder}.gguf")]
                ids = token_ids(LLAMA_TOKENS, VOCABULARY)
                expected, actual = (load_npy(self.logits(p, ids))[0] for p in programs)
                self.assertLess(relative_error(actual, expected), 1e-5)
                text = "".join(ALL_TEXTS)
                expected, actual = (succeed(p, "--tokenize", stdin=text).out for p in programs)
                self.assertEqual(actual, expected)
                flags = "--prompt", QUESTIONS[0], "--max", 8
                self.assertEqual(*(self.turns(program, *flags) for program in programs))

    def test_each_embedding_model_gives_what_its_checkpoint_does(self):
        folders = [write_embedder(self.folder() / "model", case) for case in (QWEN, GEMMA)]
        oracle("converted.py", "f32", *folders)
        for folder in folders:
            keys = {"dtype": "float32", "kernels": "portable"}
            programs = [self.build(weights=w, **keys) for w in (folder, f"{folder}.gguf")]
            for text, _ in REQUESTS:
                vectors = (succeed(p, "--embed", "--prompt", text).out for p in programs)
                self.assertLess(relative_error(*map(json.loads, vectors)), 1e-5)


class Vocabularies(GgufCase):
    def test_each_gives_the_ids_that_llama_cpp_expects(self):
        for name in "gpt-2", "qwen2", "llama-bpe", "refact", "gemma-4":
            with self.subTest(name):
                self.check_vocabulary(name)

    def test_qwen3_5_without_the_nfc_that_llama_cpp_lacks(self):
        self.check_vocabulary("qwen35", **{"normalizer.nfc": False})

    def test_llama_3_without_its_pre_tokenizer_as_ollama_has_it(self):
        self.check_vocabulary("llama-bpe", pre=None)


class Fp8(Case):
    def test_the_logits_are_those_of_transformers(self):
        folder = self.folder()
        oracle("fp8.py", folder)
        program = self.build(weights=folder / "fp8", dtype="float32", kernels="portable")
        actual = load_npy(self.logits(program, token_ids(LLAMA_TOKENS, 101)))[0]
        self.assertLess(relative_error(actual, load_npy(folder / "fp8.npy")[0]), 1e-4)


class Adapters(Case):
    def test_each_setting_gives_the_logits_of_peft(self):
        folder = self.folder()
        oracle("peft_models.py", folder)
        for name, (_, settings) in CASES.items():
            with self.subTest(name):
                program = self.build(weights=folder / name, dtype="float32", kernels="portable")
                ids = [*IDS, *range(101, settings.get("tokens", 0))]
                actual, shape = load_npy(self.logits(program, ids))
                expected, wanted = load_npy(folder / f"{name}.npy")
                self.assertEqual(shape, tuple(wanted))
                self.assertLess(relative_error(actual, expected), 1e-4)
        for name in "resized", "tie-ensured", "saved-tied", "tokens":
            sizes = (self.inspect(folder / n)["parameters"] for n in (name, "tied-embedding"))
            self.assertLess(*sizes, f"{name} needs no head of its own")
