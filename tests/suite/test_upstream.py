"""Beside Cactus's own package: as its engine, and against its model and its suites."""

import ctypes
import json

from calling import RANDOM, CallingCase, held_out
from support import ROOT, TINY_HOME, archive, need, python_sanitizer, slow, upstream

SUITES = [
    "data_capture",
    "kitchen_appliance",
    "media_player",
    "productivity",
    "smart_home",
    "wearable",
]
CLIENT = """
import json, sys, typing, needle, pydantic

def start_timer(minutes: typing.Annotated[int, needle.Field(ge=1, le=120)]):
    "Start a timer."
    return {"ok": minutes}

class set_thermostat(pydantic.BaseModel):
    "Set the temperature."
    degrees: int = pydantic.Field(ge=10, le=30)

tools = json.load(open(sys.argv[2]))
print(json.dumps([
    needle.Needle(tools).complete("Turn off the kitchen light")["function_calls"],
    needle.Needle([start_timer]).run("Set a timer for 5 minutes"),
    needle.extract("Set the thermostat to 21 degrees", set_thermostat).degrees,
    needle.Needle(tools, weights=sys.argv[1]).complete("Note: call Sam")["function_calls"],
]))
"""


def suites():
    for name in SUITES:
        module = need(f"needle.environments.{name}")
        yield module, [function._needle_tool for function in module.TOOLS]


@slow
class AsTheEngine(CallingCase):
    def test_complete_run_and_extract(self):
        need("needle")
        library = self.build(weights=TINY_HOME["weights"], outputs=["needle-abi"])
        env = {"NEEDLE_LIB_PATH": str(library)} | python_sanitizer()
        result = upstream("-c", CLIENT, *TINY_HOME.values(), env=env)
        calls, loop, degrees, loaded = json.loads(result.out)
        self.assertEqual(
            calls, [{"name": "set_light", "arguments": {"room": "kitchen", "on": False}}]
        )
        self.assertEqual((loop["type"], loop["results"]), ("respond", [{"ok": 5}]))
        self.assertEqual((degrees, loaded[0]["arguments"]), (21, {"text": "call Sam"}))

        engine, out = ctypes.CDLL(str(library)), ctypes.create_string_buffer(60)
        other = TINY_HOME["weights"].read_bytes()[:-1] + b"?"
        engine.needle_last_error.restype = ctypes.c_char_p
        self.assertLess(engine.needle_load(other, ctypes.c_uint64(len(other))), 0)
        self.assertIn(b"another archive", engine.needle_last_error())
        self.assertLess(engine.needle_init(None, b'[{"name":', None), 0)
        self.assertGreater(engine.needle_init(b"", TINY_HOME["tools"].read_bytes(), b"unused"), 60)
        self.assertLess(engine.needle_complete(b"timer for 5", 256, out, len(out)), 0)
        self.assertEqual(out.value, b"the answer does not fit the buffer")

    def test_needle_3(self):
        """No Needle 3 here is trained, so the scripted model writes the call."""
        need("needle")
        program = self.scripted(weights=archive("third"), num_layers=2, outputs=["needle-abi"])
        client = """if True:
            import json, sys, needle
            agent = needle.Needle([{"name": "getTide"}], weights=sys.argv[1])
            print(json.dumps([needle.__version__, agent.complete("tide?", 300), agent.embed("a 11")]))
        """
        real = self.build(weights=archive("third"), num_layers=2, outputs=["needle-abi"])
        script = '<think>\n</think><tool_call>[{"name":"get_tide","arguments":{}}]'
        for library in program.with_name("libneedle.so"), real:
            env = {"NEEDLE3_LIB_PATH": str(library), "SCRIPT": script} | python_sanitizer()
            version, answer, embedding = json.loads(
                upstream("-c", client, archive("third"), version=3, env=env).out
            )
            self.assertEqual((version, len(embedding)), ("3.2.8", 8))
            self.assertIn(answer["error_code"], (None, "truncated"))
            if library != real:
                self.assertEqual(answer["function_calls"], [{"name": "getTide", "arguments": {}}])
        self.assertAlmostEqual(sum(x * x for x in embedding), 1, 4)


@slow
class Reference(CallingCase):
    def test_prompts_raw_answers_and_calls(self):
        requests = [text for text, _ in held_out()[:100]]
        lines = upstream(
            ROOT / "tests/oracles/greedy.py", *TINY_HOME.values(), stdin=json.dumps(requests)
        ).out
        fast, exact, calls, raw = (
            self.build(**TINY_HOME),
            self.build(**TINY_HOME, dtype="float32"),
            0,
            0,
        )
        for request, expected in zip(requests, map(json.loads, lines.splitlines()), strict=True):
            out, (turn,) = self.turns(fast, "--prompt", request)
            self.assertEqual(turn["prompt"], expected["prompt"])
            written = expected["written"].split("<tool_call>")[1].split("</tool_call>")[0]
            calls += (
                json.dumps(
                    json.loads(out)["function_calls"], separators=(",", ":"), ensure_ascii=False
                )
                == written
            )
            answers = [
                self.turns(p, "--raw", "--prompt", expected["text"])[1][0]["answer"]
                for p in (exact, fast)
            ]
            self.assertEqual(answers[0], expected["answer"])
            raw += answers[1] == expected["answer"]
        print(f"equal to the reference, of 100: {calls} calls, {raw} raw answers")
        self.assertGreaterEqual(min(calls, raw), 98)


@slow
class Suites(CallingCase):
    def test_expected_calls_are_accepted_and_not_flagged(self):
        need("needle")
        program = self.scripted(**RANDOM)
        for module, tools in suites():
            system = ["--system", self.file("system.txt", module.SYSTEM)]
            for case in module.TEST_CASES:
                answer = self.recite(program, case["query"], tools, case["calls"], *system)
                self.assertEqual(answer["function_calls"], case["calls"])
                if case["calls"]:
                    self.assertEqual(
                        answer["validation"], {"ungrounded": [], "negation": False}, case
                    )
                elif "negat" in case["category"]:
                    wrong = next(c["calls"] for c in module.TEST_CASES if c["calls"])
                    self.assertTrue(
                        self.recite(program, case["query"], tools, wrong)["validation"]["negation"]
                    )

    def test_random_weights_cannot_break_the_grammar(self):
        validator = need("jsonschema").Draft202012Validator
        program, valid, answers = self.build(**RANDOM), 0, 0
        for seed, (_, tools) in enumerate(suites()):
            schemas = {t["name"]: t["parameters"] | {"additionalProperties": False} for t in tools}
            flags = [
                *self.tools(tools),
                "--temperature",
                1,
                "--seed",
                seed,
                "--max",
                900,
                "--threads",
                1,
            ]
            for answer in self.converse(program, [f"request {i}" for i in range(300)], *flags):
                self.assertIn(answer["error_code"], (None, "truncated"))
                for made in answer["function_calls"]:
                    validator(
                        schemas[made["name"]], format_checker=validator.FORMAT_CHECKER
                    ).validate(made["arguments"])
                valid += bool(answer["function_calls"])
                answers += 1
        print(f"{answers} answers, {valid} with calls")
        self.assertGreater(valid, 300)
