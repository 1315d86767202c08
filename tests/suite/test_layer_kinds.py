"""What Gated DeltaNet, shared KV caches and capped logits ask of the rest of a program: going back,
batching, saving and speculation. test_families.py compares their logits with transformers'."""

import json

from checkpoints import LLAMA, write_llama
from devices import ARM64, DeviceCase
from layer_kinds import GEMMA, LFM, QWEN, write_chatting
from speculation_case import SCHEMA, SpeculationCase
from state_case import StateCase
from support import CC, ROOT, Case, native_kernels, slow, succeed


@slow
class State(StateCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        keys = {"outputs": ["static"], "system": cls.file("system.txt", "Say 1 2 3. " * 40)}
        cls.libraries = {
            name: cls.build(weights=write_chatting(cls.folder(), name), max_seq_len=2048, **keys)
            for name in (QWEN, GEMMA, LFM)
        }

    def check(self, client, expected):
        for name, library in self.libraries.items():
            with self.subTest(name):
                self.assertEqual(succeed(self.link(library, f"clients/{client}.c")).out, expected)

    def test_going_back_gives_a_fresh_runs_bits(self):
        self.check("rewinds", "alike\n")

    def test_going_back_computes_little_again(self):
        self.check("returns", "cheap\n")

    def test_a_shared_pass_gives_each_sequence_its_own_bits(self):
        self.check("batching", "alike\n")

    def test_a_conversation_goes_on_as_if_it_had_not_been_saved(self):
        for name, library in self.libraries.items():
            with self.subTest(name):
                self.assertRegex(succeed(self.link(library, "clients/states.c")).out, r"^\w{8}$")

    def test_only_wanted_tokens_reach_a_layer_that_reads_anothers_keys(self):
        wrap = "-Wl,--wrap=model_layer_05_attend"
        program = self.link(self.libraries[GEMMA], "clients/skips.c", wrap)
        self.assertEqual(succeed(program).out.split(), ["0", "1", "70"] * 2)


class Guessing(SpeculationCase):
    def test_rejected_drafts_and_look_aheads_leave_nothing_in_deltanets_state(self):
        program = self.eager(weights=write_chatting(self.folder(), QWEN), max_seq_len=500)
        schema = ["--schema", self.file("schema.json", json.dumps(SCHEMA))]
        # The negative penalty keeps the model to a few tokens, so that some drafts are right.
        for flags in ["--max", 150, "--presence-penalty", -2], schema:
            self.assertGreater(self.check(program, ["a b a b a", "c"], *flags), 5, flags)


@slow
class Capped(Case):
    def test_the_best_token_is_the_first_of_those_that_the_cap_makes_equal(self):
        weights = write_chatting(self.folder(), "gemma4-e4b", 1100, final_logit_softcapping=0.4)
        library = self.build(weights=weights, outputs=["static"], kernels=native_kernels()[-1])
        client, source = library.with_name("client"), ROOT / "tests/clients/best.c"
        succeed(*CC, source, f"-I{library.parent}/src", library, "-pthread", "-o", client)
        self.assertGreater(int(succeed(client).out), 100, "ties")


@slow
class Devices(DeviceCase):
    @classmethod
    def models(cls):
        return [
            {"weights": write_llama(cls.folder(), LLAMA[name]), "max_seq_len": 256}
            for name in (QWEN, GEMMA, LFM)
        ]

    def test_arm64_gives_the_bits_of_the_host(self):
        self.check("linux-arm64", ARM64, tokens=80)

    def test_node_gives_the_bits_of_the_host(self):
        self.check("wasm32-wasi", {"node": "simd128"}, tokens=80)
