"""Qwen and Gemma at full size: `make test-released`."""

from checkpoints import RELEASED, RELEASED_TOKENS, token_ids
from support import ROOT, Case, released, require_hub, succeed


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


class RealWeights(Case):
    def test_each_answers_a_question(self):
        for name in "qwen2.5-0.5b", "qwen3-0.6b", "gemma3-270m":
            with self.subTest(name):
                spec = ROOT / f"models/{name}.yaml"
                require_hub(spec)
                answer = succeed(self.compile(spec), "--prompt", "What is the capital of France?")
                self.assertIn("Paris", answer.out)
