"""The longer checks of the families beyond Llama and Qwen3: `make test-released`."""

import json
import unicodedata
from concurrent.futures import ThreadPoolExecutor

from bonsai import CASES
from checkpoints import LLAMA, llama_config, write_llama
from devices import DeviceCase
from llama_case import IDS, FamilyCase
from quantised import CONVOLUTIONS, NEWER
from serving import CHAT, ServerCase, choice, said
from speculation_case import SETTINGS, SpeculationCase
from support import ROOT, kernels_here, need, require_hub, succeed
from texts import ALL_TEXTS


class Unicode(FamilyCase):
    def test_tekkens_class_of_each_character(self):
        characters = (chr(code) for code in range(0x1F000))
        rare = (c for c in characters if unicodedata.category(c) not in ("Lo", "So", "Co", "Cs"))
        self.check_tekken("".join(f"a{c}A{c}Aa!!{c}1" for c in rare))


class SameBitsCase(FamilyCase):
    def same_logits(self, **keys):
        """Returns those that every set of kernels, number of threads and batch size gives."""
        outputs = [
            self.logits(program, IDS, "--threads", threads, "--batch", batch)
            for kernels in kernels_here()
            for program in [self.build(**keys, kernels=kernels)]
            for threads, batch in ((1, 1), (3, 7), (2, 65), (3, 300))
        ]
        self.assertEqual(len({output.read_bytes() for output in outputs}), 1)
        return outputs[0]

    def check_quantised(self, cases):
        for case in cases:
            with self.subTest(case.name()):
                logits = self.same_logits(**case.write(self.folder()))
                self.assertLess(case.error(logits), case.bound())


class Newer(SameBitsCase):
    def test_the_other_settings_match_transformers(self):
        for name in "qwen3.5-multimodal", "gemma4-multimodal", "gemma4-e4b", "granite4", "minicpm5":
            with self.subTest(name):
                self.check(self.checkpoint(name), name)

    def test_float_weights_give_the_same_bits_everywhere(self):
        for name in "qwen3.5", "gemma4-e4b", "lfm3":
            with self.subTest(name):
                logits = self.same_logits(weights=self.checkpoint(name), dtype="float32")
                self.assert_close(logits, f"llama/{name}")

    def test_quantised_weights_give_the_same_bits_everywhere(self):
        self.check_quantised(NEWER)

    def test_ternary_weights_give_the_same_bits_everywhere(self):
        for name in "q2_0", "pq2_0":
            self.same_logits(weights=self.file("model.gguf", CASES[name].model().pack()))


class Convolutions(SameBitsCase):
    def test_each_dtype_gives_the_same_bits_everywhere(self):
        self.check_quantised(CONVOLUTIONS)

    def test_int8_with_its_8_bit_cache(self):
        self.check(self.checkpoint("lfm2"), "lfm2", 0.05, dtype="int8")

    def test_calibration_brings_it_closer(self):
        spec, cache = self.spec(weights=self.checkpoint("lfm2"), dtype="int4"), self.folder()
        calibrated = self.compile(spec, env={"NEEDLEGEN_CACHE": str(cache)})
        plain = self.build(weights=self.checkpoint("lfm2"), dtype="int4", calibration="none")
        errors = [self.error(self.logits(each, IDS), "llama/lfm2") for each in (calibrated, plain)]
        self.assertLess(*errors)

    def test_a_model_with_no_attention_and_an_odd_width(self):
        self.check(self.checkpoint("lfm2-odd"), "lfm2-odd")


class Yarn(FamilyCase):
    def test_it_lengthens_only_gemmas_global_layers(self):
        self.check(self.checkpoint("gemma3-yarn"), "gemma3-yarn")


class Guessing(SpeculationCase, FamilyCase):
    def test_no_byte_changes(self):
        for name in "lfm2", "mistral":
            program = self.eager(weights=self.chatting(name), max_seq_len=500)
            lines = ["a b a b a", "c", "d"]
            saved = [self.check(program, lines, "--max", 120, *flags) for flags in SETTINGS[::2]]
            self.assertGreater(sum(saved), 5, name)


class Serving(FamilyCase, ServerCase):
    def test_requests_that_share_long_starts_get_a_fresh_servers_answers(self):
        program = self.build(weights=self.chatting("lfm2"), max_seq_len=1200, serve=True)
        texts = ("1 2 3 " * (150 - 37 * n % 140) + chr(ord("a") + n) for n in range(12))
        requests = [(CHAT, said(text, max_tokens=12, logprobs=True)) for text in texts]
        expected = [choice(self.serve(program, "--parallel", 1), each) for each in requests]
        self.assertEqual(len({json.dumps(each) for each in expected}), len(requests))
        server = self.serve(program, "--parallel", 3, "--threads", 2)
        with ThreadPoolExecutor(3) as clients:
            answers = list(clients.map(lambda each: choice(server, each), requests * 2))
        self.assertEqual(answers, expected * 2)


class Devices(DeviceCase):
    @classmethod
    def models(cls):
        return [{"weights": write_llama(cls.folder(), LLAMA["lfm2"]), "max_seq_len": 256}]

    def test_node_gives_the_bits_of_the_host(self):
        self.check("wasm32-wasi", {"node": "simd128"})


class RealFiles(FamilyCase):
    def test_tokenizers(self):
        for name in "smollm3-3b", "granite-3.3-2b":
            with self.subTest(name):
                spec = ROOT / f"models/{name}.yaml"
                require_hub(spec)
                repository, revision = spec.read_text().split("hf:")[1].split()[0].split("@")
                tokenizer = need("tokenizers").Tokenizer.from_pretrained(repository, revision)
                config = llama_config(
                    1, 1, 2, num_hidden_layers=1, vocab_size=tokenizer.get_vocab_size()
                )
                folder = write_llama(self.folder(), config)
                tokenizer.save(str(folder / "tokenizer.json"))
                program = self.build(weights=folder, kernels="portable")
                for text in ALL_TEXTS:
                    ids = succeed(program, "--tokenize", stdin=text).out.split()
                    self.assertEqual(list(map(int, ids)), tokenizer.encode(text).ids)
