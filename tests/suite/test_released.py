"""Qwen and Gemma at full size, and SmolLM2-1.7B under its users' clients: `make test-released`."""

import json

import gemma3
from checkpoints import RELEASED, RELEASED_TOKENS, token_ids
from serving import ServerCase
from support import ROOT, Case, need, released, require_hub, succeed
from texts import ALL_TEXTS
from vocabularies import read_gguf


class GeometryCase(Case):
    def check(self, name):
        """The weights are bfloat16, so that dtype computes what float32 would in half the space."""
        folder, ids = released(name), token_ids(RELEASED_TOKENS[name], RELEASED[name]["vocab_size"])
        for dtype, bound in ("bfloat16", 1e-4), ("int8", 0.05):
            error = self.error(self.logits(self.build(weights=folder, dtype=dtype), ids), folder)
            print(f"{name}, {dtype}: {error:.2g}")
            self.assertLess(error, bound)


class Qwen2(GeometryCase):
    def test_half_a_billion(self):
        self.check("qwen2.5-0.5b")


class Qwen3(GeometryCase):
    def test_600_million(self):
        self.check("qwen3-0.6b")


class Gemma3(GeometryCase):
    def test_270_million_past_its_window(self):
        self.check("gemma3-270m")

    def test_with_its_released_config_and_added_tokens(self):
        """The other pieces and the 514,906 merges are Gemma 4's, which llama.cpp's source has."""
        transformers, weights, folder = need("transformers"), released("gemma3-270m"), self.folder()
        (folder / "model.safetensors").symlink_to(weights / "model.safetensors")
        (folder / "config.json").write_text(json.dumps(gemma3.CONFIG))
        data = read_gguf("gemma-4")
        gemma3.write_text_files(folder, data["tokens"], [m.split(" ") for m in data["merges"]])
        program = self.build(weights=folder, dtype="bfloat16")
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        for text in *ALL_TEXTS, *gemma3.TEXTS:
            ids = list(map(int, succeed(program, "--tokenize", stdin=text).out.split()))
            self.assertEqual(ids, tokenizer.encode(text, add_special_tokens=False))
        self.assert_close(self.logits(program, token_ids(560, gemma3.SIZE)), weights)


class RealWeights(Case):
    def test_each_answers_a_question(self):
        for name in "qwen2.5-0.5b", "qwen3-0.6b", "gemma3-270m":
            with self.subTest(name):
                spec = ROOT / f"models/{name}.yaml"
                require_hub(spec)
                answer = succeed(self.compile(spec), "--prompt", "What is the capital of France?")
                self.assertIn("Paris", answer.out)


class Frameworks(ServerCase):
    def test_each_completes_a_loop_with_smollm2(self):
        spec = ROOT / "models/smollm2-1.7b.yaml"
        require_hub(spec)
        server = self.serve(self.compile(self.file("model.yaml", spec.read_text() + "serve: true")))
        script, url = ROOT / "tests/clients/frameworks.py", f"http://127.0.0.1:{server.port}/v1"
        lines = succeed(ROOT / "build/clients/bin/python", script, url).out.splitlines()
        self.assertEqual(len(lines), 4)
        for client, cities, answer in map(json.loads, lines):
            print(client, answer)
            self.assertEqual(cities, ["Oslo"], client)
            self.assertIn("17", answer, client)
