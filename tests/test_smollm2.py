"""SmolLM2-135M-Instruct with its real weights. Skipped when the hub is out of reach."""

import json
import shutil

from checkpoints import FIXTURES
from support import BUILD, ROOT, SANITIZE, Case, require_hub, succeed
from test_output import check_specialised, code_bytes
from test_text import tokenize
from texts import ALL_TEXTS, SYSTEM

SPEC = ROOT / "models/smollm2.yaml"
EXPECTED = json.loads((FIXTURES / "smollm2.json").read_text())
PROSE = EXPECTED["prose"][:2000]


class SmolLM2(Case):
    @classmethod
    def variant(cls, dtype):
        return cls.compile(cls.file("smollm2.yaml", SPEC.read_text().replace("int8", dtype)))

    @classmethod
    def setUpClass(cls):
        require_hub(SPEC)
        super().setUpClass()
        cls.default, cls.exact = cls.compile(SPEC), cls.variant("float32")
        cls.exact_logits = cls.logits(cls.exact, PROSE)

    def divergence(self, program):
        logits = self.logits(program, PROSE)
        return float(succeed(BUILD / "tests/divergence", self.exact_logits, logits).out)

    def test_float32_matches(self):
        self.assert_close(self.exact_logits, "smollm2")

    def test_bfloat16_matches(self):
        # The checkpoint is bfloat16, so its rounded weights are the reference's own.
        self.assert_close(self.logits(self.variant("bfloat16"), PROSE), "smollm2")

    def test_int8_is_as_close_as_q8_0(self):
        self.assertLess(self.divergence(self.default), 0.004)

    def test_token_ids(self):
        prose = (FIXTURES / "prose.txt").read_text()
        self.assertEqual(tokenize(self.default, prose), EXPECTED["prose"])
        self.assertEqual([tokenize(self.default, text) for text in ALL_TEXTS], EXPECTED["texts"])

    def test_conversation(self):
        expected = EXPECTED["conversation"]
        lines = "\n".join(turn["question"] for turn in expected)
        text, turns = self.turns(self.exact, "--max", 24, stdin=lines)
        self.assertEqual(text, "".join(turn["text"] + "\n" for turn in expected))
        self.assertEqual(turns[0]["prompt"], expected[0]["context"])
        self.assertEqual(turns[2]["prompt"], expected[2]["context"][-len(turns[2]["prompt"]) :])

    def test_system_message(self):
        expected = EXPECTED["system"][0]
        flags = ("--system", self.file("s", SYSTEM), "--prompt", expected["question"], "--max", 24)
        text, turns = self.turns(self.exact, *flags)
        self.assertEqual((turns[0]["prompt"], text[:-1]), (expected["context"], expected["text"]))

    def test_answers_with_nothing_beside_it(self):
        alone = shutil.copy(self.default, self.folder())
        question = "What is the capital of France?"
        self.assertIn("Paris", succeed("env", "-i", alone, "--prompt", question, "--max", 12).out)

    def test_the_same_bits(self):
        runs = [("--threads", n, "--batch", batch) for n, batch in ((1, 1), (2, 100), (3, 9))]
        self.assertEqual(
            len({self.logits(self.default, PROSE[:100], *r).read_bytes() for r in runs}), 1
        )

    def test_specialised_and_small(self):
        check_specialised(self, self.default.parent / "src", self.inspect(SPEC))
        if not SANITIZE:
            self.assertLess(code_bytes(self.default), 1_500_000)
