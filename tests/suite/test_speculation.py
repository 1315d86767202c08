"""Guessing tokens changes no byte. Seeded models repeat themselves, so many guesses are right."""

import json

from calling import held_out
from checkpoints import LLAMA, write_llama, write_tokenizer
from speculation_case import SCHEMA, SETTINGS, SpeculationCase
from support import TINY_HOME, archive
from texts import TEMPLATES, tokenizer_variant


class Guessing(SpeculationCase):
    def test_a_chat_model_to_the_end_of_its_context(self):
        folder = write_llama(self.folder(), LLAMA["gemma3"] | {"vocab_size": 640})
        write_tokenizer(folder, tokenizer_variant("plain"), TEMPLATES["chatml"])
        program, lines = self.eager(weights=folder, max_seq_len=500), ["a b a b a", "c", "d", "e"]
        for flags in SETTINGS:
            budget = [] if "--max" in flags else ["--max", 150]
            self.assertGreater(self.check(program, lines, *budget, *flags), 5, flags)
        schema = ["--schema", self.file("schema.json", json.dumps(SCHEMA))]
        for flags in SETTINGS[::2]:
            self.assertGreater(self.check(program, lines[:1], *schema, *flags), 5, flags)

    def test_needle_3_with_its_ring_taps_and_engram(self):
        program = self.eager(weights=archive("third"))
        tools = ["--tools", TINY_HOME["tools"]]
        saved = [self.check(program, ["a b a b a", "c", "d"], *tools, *each) for each in SETTINGS]
        self.assertGreater(sum(saved), 20)

    def test_the_demo_models_calls_and_confidence(self):
        program, lines = self.eager(weights=TINY_HOME["weights"]), [t for t, _ in held_out()[:60]]
        self.assertGreater(self.check(program, lines, "--tools", TINY_HOME["tools"]), 60)
