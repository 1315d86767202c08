"""Calibrated int4 on the real SmolLM2-135M, which takes minutes."""

import json

from smollm2 import PROSE, SPEC
from support import BUILD, Case, require_hub, succeed


class SmolLM2(Case):
    def variant(self, dtype):
        return self.compile(self.file("model.yaml", SPEC.read_text().replace("int8", dtype)))

    def test_it_is_smaller_and_closer_than_iq4_nl(self):
        """With an importance matrix that has 89.9 MB and 0.089."""
        require_hub(SPEC)
        program = self.variant("int4")
        self.assertLess(json.loads(succeed(program, "--info").out)["weight_bytes"], 89.9e6)
        logits = (self.logits(each, PROSE) for each in (self.variant("float32"), program))
        self.assertLess(float(succeed(BUILD / "tests/divergence", *logits).out), 0.06)
        self.assertIn("Paris", succeed(program, "--prompt", "What is the capital of France?").out)
