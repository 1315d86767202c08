"""Penalties and min-p against transformers, and the defaults of generation_config.json."""

import json

from checkpoints import FIXTURES, SAMPLED, write_llama, write_tokenizer
from support import Case, run
from texts import tokenizer_variant

EXPECTED = json.loads((FIXTURES / "sampling.json").read_text())
ADVICE = {"do_sample": True, "temperature": 0.6, "top_p": 0.9, "repetition_penalty": 1.3}


class Sampling(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        folder = write_llama(cls.folder(), SAMPLED)
        write_tokenizer(folder, tokenizer_variant("plain"), None)
        (folder / "generation_config.json").write_text(json.dumps(ADVICE))
        cls.program = cls.build(weights=folder, dtype="float32")

    def answer(self, flags, most=60):
        flags = ["--raw", "--max", most, "--prompt", EXPECTED["prompt"], *flags.split()]
        return self.turns(self.program, *flags)[1][0]["answer"]

    def test_penalties(self):
        answers = EXPECTED["answers"]
        self.assertEqual(len({str(ids) for ids in answers.values()}), len(answers))
        for flags, ids in answers.items():
            self.assertEqual(self.answer(f"--temperature 0 {flags}"), ids, flags)

    def test_min_p(self):
        flags, others = "--temperature 0.5 --min-p 0.4", "--top-k 0 --top-p 1 --repeat-penalty 1"
        drawn = {self.answer(f"{flags} {others} --seed {seed}", 1)[0] for seed in range(120)}
        self.assertEqual(sorted(drawn), EXPECTED[flags])
        self.assertGreater(len(drawn), 1)

    def test_the_defaults_are_the_makers(self):
        spelt = "--temperature 0.6 --top-p 0.9 --top-k 50 --repeat-penalty 1.3"
        self.assertEqual(self.answer("--seed 1"), self.answer(f"--seed 1 {spelt}"))
        for change in "--seed 2", "--seed 1 --top-k 3", "--seed 1 --repeat-penalty 1":
            self.assertNotEqual(self.answer("--seed 1"), self.answer(change))

    def test_bad_values(self):
        for flag, value in ("--min-p", 2), ("--repeat-penalty", 0), ("--presence-penalty", "x"):
            self.assert_fails(run(self.program, flag, value), flag, status=2)
        self.assert_fails(run(self.program, "--think", "on"), "no switch")
