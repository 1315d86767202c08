"""A draft model saves forward passes and changes no byte. Seeded models agree on nothing, so a good
draft model here is the model itself, with narrower MLPs of zeros."""

import json
from concurrent.futures import ThreadPoolExecutor

from draft_case import AS_A_DRAFT, FREELY, DraftCase
from serving import CHAT, ServerCase, choice, said
from speculation_case import SCHEMA, SETTINGS
from support import NEEDLEGEN, TINY_HOME, slow, snapshot, succeed
from texts import tokenizer_variant

LONG = " ".join(str(n * n) for n in range(150))


class Specs(DraftCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.weights, cls.draft = cls.checkpoint("9-3"), cls.checkpoint("small")

    def refused(self, *words, **keys):
        self.assert_refused(self.spec(**{"weights": self.weights} | keys), "model.yaml:2:", *words)

    def test_another_vocabulary(self):
        tokenizer = tokenizer_variant("plain")
        ids = tokenizer["model"]["vocab"]
        ids["a"], ids["b"] = ids["b"], ids["a"]
        where = f'2 ids differ, first at {ids["b"]}, which is "a" in the model and "b" in the draft'
        self.refused(where, draft=self.checkpoint("small", tokenizer))

        tokenizer, last = tokenizer_variant("plain"), len(ids)
        tokenizer["model"]["vocab"]["more"] = last
        where = f'1 id differs, first at {last}, which is unused in the model and "more" in the'
        self.refused(where, draft=self.checkpoint("small", tokenizer, vocab_size=700))

    def test_what_cannot_draft_or_be_drafted(self):
        self.refused("there is no file or folder", draft="absent")
        self.refused("draft must be a path", draft="random")
        self.refused("a draft model must", draft=TINY_HOME["weights"])
        self.refused("draft is for a model", weights=TINY_HOME["weights"], draft=self.draft)
        self.refused("has no clock", draft=self.draft, target="cortex-m7")

    def test_inspect_and_the_limits_count_it(self):
        alone, small = (self.inspect(self.spec(weights=w)) for w in (self.weights, self.draft))
        spec = self.spec(weights=self.weights, draft=self.draft)
        both = self.inspect(spec)
        self.assertEqual(both["draft"]["parameters"], small["parameters"])
        self.assertEqual(both["ram_bytes"], alone["ram_bytes"] + both["draft"]["ram_bytes"])
        self.assertIn("draft model: llama, 2 layers", succeed(NEEDLEGEN, "inspect", spec).out)
        limited = self.spec(weights=self.weights, draft=self.draft, ram_limit=alone["ram_bytes"])
        self.assert_refused(limited, "past the ram_limit", "'draft: none' saves")

    def test_none_is_as_no_key(self):
        plain = snapshot(self.emit(weights=self.weights))
        self.assertTrue(plain == snapshot(self.emit(weights=self.weights, draft="none")))
        self.assertFalse([name for name in plain if "draft/" in name or "draft_model" in name])

    def test_new_weights_of_the_draft_model_are_built_again(self):
        draft, out = self.checkpoint("small"), self.folder()
        command = NEEDLEGEN, self.spec(weights=self.weights, draft=draft), "--emit-c", "-o", out
        succeed(*command)
        self.assertIn("up to date", succeed(*command).err)
        other = self.checkpoint("small", loudness=2)
        (other / "model.safetensors").replace(draft / "model.safetensors")
        self.assertNotIn("up to date", succeed(*command).err)


@slow
class Drafting(DraftCase, ServerCase):
    """The model has sliding windows, so the draft model's ring buffers must go back too."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.keys = {"weights": cls.checkpoint("gemma3", hidden=4096), "max_seq_len": 2000}
        cls.keys |= {"system": cls.file("system.txt", LONG), "serve": True} | AS_A_DRAFT
        cls.program = cls.clocked(**cls.keys, draft=cls.checkpoint("gemma3", hidden=64))

    def assert_saves(self, lines, *flags, factor=3, status=0):
        drafted, plain = self.compare(self.program, lines, *flags, status=status)
        self.assertLess(factor * drafted.passes, plain.passes, flags)
        return drafted

    def test_every_way_to_sample(self):
        schema = ["--max", 400, "--schema", self.file("schema.json", json.dumps(SCHEMA))]
        for flags in [*SETTINGS, schema, [*schema, *FREELY], [*FREELY, "--min-p", 0.1]]:
            budget = [] if "--max" in flags else ["--max", 150]
            drafted, _ = self.compare(self.program, ["a b a b a", "c"], *budget, *flags)
            self.assertGreater(drafted.draft_passes, 0, flags)
        self.assert_saves(["a", "b"], *FREELY, "--max", 200)
        self.assert_saves(["a", "b"], *FREELY, "--max", 200, "--top-k", 9, "--repeat-penalty", 2)

    def test_to_the_end_of_the_context_and_past_truncations(self):
        self.assert_saves([LONG], *FREELY, "--top-k", 20, "--max", 2000, status=1)
        self.assert_saves(list("abcdefghijkl"), *FREELY, "--max", 200, "--truncate")

    def test_the_prefix_is_baked_for_it_too(self):
        drafted = self.assert_saves(["a"], *FREELY, "--max", 100, factor=2)
        self.assertLess(drafted.draft_tokens, 300)

    def test_a_saved_state_is_that_of_a_program_without_it(self):
        plain, states = self.build(**self.keys), []
        for program in self.program, plain:
            states.append(self.folder() / "state")
            words = program, *FREELY, "--max", 100, "--state", states[-1]
            succeed(*words, "--prompt", "a", env=self.clock())
        self.assertEqual(*(path.read_bytes() for path in states))
        clock, words = self.clock(), (*FREELY, "--max", 200, "--prompt", "b", "--state")
        resumed = succeed(self.program, *words, states[1], env=clock)
        self.assertEqual(resumed.out, succeed(plain, *words, states[0]).out)
        self.assertLess(self.counts(clock).passes, 100)

    def test_a_long_prompt_is_read_only_for_a_long_answer(self):
        for most, least_read, most_read in (1, 0, 0), (5, 0, 0), (400, 600, 2000):
            drafted, _ = self.compare(self.program, [LONG], *FREELY, "--max", most, cost=0.1)
            self.assertTrue(least_read <= drafted.draft_tokens <= most_read, drafted)

    def test_one_that_is_too_slow_rests(self):
        """It is always right, and by its size it should be quick."""
        drafted, plain = self.compare(self.program, ["a"], *FREELY, "--max", 1000, cost=1.5)
        self.assertLess(10 * drafted.draft_passes, plain.passes)

    def test_one_that_has_rested_is_tried_again(self):
        """It knows nothing of the first request's logit bias, and gets a few dozen passes there."""
        clock, hot = self.clock(0.25), {"temperature": 1, "seed": 5, "top_k": 20}
        server = self.serve(self.program, "--parallel", 1, env=clock)
        bias = {str(n): 30 for n in range(300, 500)}
        for body in (
            said("a", logit_bias=bias, max_tokens=1000, **hot),
            said("b", max_tokens=300, **hot),
        ):
            self.assertEqual(choice(server, (CHAT, body))[0]["finish_reason"], "length")
        server.stop()
        self.assertGreater(self.counts(clock).draft_passes, 120)

    def test_it_gives_way_to_prompt_lookup(self):
        """A greedy answer soon repeats itself."""
        drafted, plain = self.compare(self.program, ["a"], "--max", 600, cost=0.2)
        self.assertLess(5 * drafted.passes, plain.passes)
        self.assertLess(drafted.draft_passes, 60)

    def test_a_server_alone_and_under_load(self):
        bodies = [said(f"a {n}", max_tokens=20 + 5 * n, temperature=1, seed=n) for n in range(12)]
        plain, clock = self.serve(self.program, "--speculate", 0), self.clock()
        expected = [choice(plain, (CHAT, body)) for body in bodies]
        server = self.serve(self.program, "--threads", 2, env=clock)
        for count in 1, 2, 12:
            with ThreadPoolExecutor(count) as clients:
                answers = clients.map(lambda body: choice(server, (CHAT, body)), bodies)
                self.assertEqual(list(answers), expected)
        server.stop()
        self.assertGreater(self.counts(clock).draft_passes, 100)


@slow
class Pairs(DraftCase):
    def test_a_useless_one_of_another_family_and_padding(self):
        """The model also has a special token that the draft model lacks."""
        weights = self.checkpoint("9-3", tokenizer_variant("one-added"), vocab_size=700)
        program = self.clocked(weights=weights, draft=self.checkpoint("qwen3.5-grouped"))
        lines = ["<new>", "b", "c"]
        drafted, plain = self.compare(program, lines, *FREELY, "--max", 400, cost=0.1)
        self.assertGreater(drafted.draft_passes, 0)
        self.assertLess(drafted.seconds, 1.03 * plain.seconds)

    def test_deltanet_goes_back_after_a_wrong_draft(self):
        """The draft model knows nothing of a logit bias, so the two sometimes part."""
        weights, draft = (self.checkpoint("qwen3.5-grouped", hidden=n) for n in (4096, 64))
        program = self.clocked(weights=weights, draft=draft, **AS_A_DRAFT)
        flags = "--top-k", 3, "--logit-bias", ",".join(f"{n}=-100" for n in range(9, 640, 20))
        drafted, plain = self.compare(program, ["a", "b"], *FREELY, *flags, "--max", 300)
        self.assertLess(2 * drafted.passes, plain.passes)
        self.assertGreater(drafted.draft_tokens, plain.passes + 50)
