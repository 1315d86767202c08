"""Classification by ng_choose, against transformers, through --choose and /v1/choose. The same
program also serves to test --logprobs, --logit-bias, --stop and --many."""

import json
import math

from checkpoints import FIXTURES
from choosing import CHOICES, QUESTION, write_model
from serving import CHAT, TOO_LONG, ServerCase, said
from support import TINY_HOME, run, slow, succeed

EXPECTED = json.loads((FIXTURES / "choices.json").read_text())
CHOOSE = "/v1/choose"


def flags_for(choices):
    return [word for choice in choices for word in ("--choose", choice)]


def json_lines(text):
    return [json.loads(line) if line else None for line in text.split("\n")[:-1]]


class ChoosingCase(ServerCase):
    @classmethod
    def program_for(cls, name, **keys):
        return cls.build(weights=write_model(cls.folder(), name), dtype="float32", **keys)

    def check_shares(self, program, name):
        for case, choices in CHOICES.items():
            # A line that found the one before it in its conversation would get other shares.
            printed = succeed(program, *flags_for(choices), stdin=f"{QUESTION}\nSo?\n{QUESTION}\n")
            first, other, again = json_lines(printed.out)
            self.assertEqual(first, again)
            self.assertNotEqual(first, other)
            self.assertEqual(list(first["shares"]), list(choices))
            self.assertEqual(first["choice"], max(choices, key=first["shares"].get))
            for share, logarithm in zip(
                first["shares"].values(), EXPECTED[name][case], strict=True
            ):
                self.assertAlmostEqual(math.log(share), logarithm, delta=1e-3, msg=(name, case))


class Llama(ChoosingCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.program = cls.program_for("llama", serve=True)

    def answer(self, *flags):
        flags = "--prompt", QUESTION, "--max", 4, "--logprobs", 2, *flags
        return json.loads(succeed(self.program, *flags).out)

    def test_shares(self):
        self.check_shares(self.program, "llama")

    def test_bad_choices(self):
        for choices, cause in [
            (["yes", ""], "choices[1] is empty"),
            (["yes", "no", "yes"], "choices[2] repeats choices[0]"),
            (["yes", b"\xff"], "UTF-8"),
            (["yes", "so on " * 600], "context overflow"),
        ]:
            self.assert_fails(run(self.program, "--prompt", "x", *flags_for(choices)), cause)
        for flag in "--raw", "--many", "--serve":
            self.assert_fails(run(self.program, "--choose", "a", flag), "--choose", status=2)

    def test_the_endpoint(self):
        server, choices = self.serve(self.program, "--parallel", 1), list(CHOICES["words"])
        printed = succeed(self.program, "--prompt", QUESTION, *flags_for(choices)).out.strip()
        tools = [{"type": "function", "function": {"name": "wait"}}]
        for question in {"input": QUESTION}, said(QUESTION, model="any"):
            self.assertEqual(server.ask(CHOOSE, question | {"choices": choices}), (200, printed))
            # This leaves tools in the one slot, which must not reach the next question.
            self.assertEqual(server.ask(CHAT, said("Hi", tools=tools, max_tokens=1))[0], 200)
        good = {"input": "x", "choices": ["a", "b"]}
        for body, cause in [
            ([], "input"),
            (good | {"input": 3}, "input"),
            (good | said("x"), "either"),
            (good | {"choices": "a"}, "choices"),
            (good | {"choices": []}, "choices"),
            (good | {"choices": ["a", 1]}, "choices"),
            (good | {"choices": list(map(str, range(1025)))}, "1024"),
            (good | {"temperature": 1}, "temperature"),
            (good | {"input": None, "messages": [{"role": "bot"}]}, "role"),
        ]:
            self.assertIn(cause, server.refusal(CHOOSE, body)["message"])
        self.assertEqual(server.refusal(CHOOSE, good | {"input": "so on " * 600})["code"], TOO_LONG)

    def test_logprobs(self):
        tokens, expected = self.answer()["logprobs"], EXPECTED["llama"]
        tops = [token["top_logprobs"] for token in tokens]
        self.assertEqual([[each["id"] for each in top] for top in tops], expected["top_ids"])
        for token, top, values in zip(tokens, tops, expected["top_logprobs"], strict=True):
            self.assertEqual(token["logprob"], top[0]["logprob"])
            for each, value in zip(top, values, strict=True):
                self.assertAlmostEqual(each["logprob"], value, delta=1e-4)

    def test_a_bias_changes_the_token_and_not_its_logprob(self):
        (best, second), values = (EXPECTED["llama"][key][0] for key in ("top_ids", "top_logprobs"))
        token = self.answer("--logit-bias", f"{best}=-100")["logprobs"][0]
        self.assertEqual(token["id"], second)
        self.assertAlmostEqual(token["logprob"], values[1], delta=1e-4)
        for bias in "640=1", "7=101", "7", "x=1":
            result = run(self.program, "--prompt", "x", "--logit-bias", bias)
            self.assertNotEqual(result.returncode, 0, bias)
            self.assertIn("bias", result.err)

    def test_stop(self):
        flags = "--max", 40, "--temperature", 1, "--seed", 1
        whole = succeed(self.program, "--prompt", QUESTION, *flags).out
        stop = [word for word in whole.split() if word.isascii()][-1]
        stops = "--stop", "never said", "--stop", stop
        cut = succeed(self.program, "--prompt", QUESTION, *flags, *stops).out
        self.assertEqual(cut, f"{whole[: whole.index(stop)]}\n")

    def test_many_answers_line_by_line_and_goes_on_after_a_failure(self):
        lines = [QUESTION, "", "so on " * 600, *(f"Is it {n}?" for n in range(9))]
        flags = "--max", 6, "--logprobs", 0
        text = "\r\n".join(lines).encode("utf-8-sig")
        result = run(self.program, "--many", "--parallel", 3, *flags, stdin=text)
        self.assert_fails(result, "line 3", "context overflow")
        first, blank, failed, *others = json_lines(result.out)
        self.assertEqual((blank, list(failed)), (None, ["error"]))
        alone = [
            succeed(self.program, "--prompt", each, *flags).out for each in lines[:1] + lines[3:]
        ]
        self.assertEqual([first, *others], list(map(json.loads, alone)))

    def test_a_nul_fails_only_its_own_line_of_many(self):
        result = run(self.program, "--many", "--max", 2, stdin=b"Hi\nA\0b\nHi\n")
        self.assert_fails(result, "line 2", "UTF-8")
        first, failed, last = json_lines(result.out)
        self.assertEqual((list(failed), "text" in first, last), (["error"], True, first))


@slow
class OtherModels(ChoosingCase):
    def test_a_convolution(self):
        self.check_shares(self.program_for("lfm2"), "lfm2")

    def test_a_sliding_window(self):
        self.check_shares(self.program_for("mistral"), "mistral")

    def test_needle_is_told_what_to_use_instead(self):
        result = run(self.build(**TINY_HOME), "--prompt", "x", *flags_for(["a", "b"]))
        self.assert_fails(result, "Needle", "enum")
