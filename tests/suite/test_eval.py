"""needlegen eval, against what the programs themselves give."""

import json
import math

from arrays import load_npy
from calling import CallingCase, call, held_out
from checkpoints import FIXTURES, SAMPLED, write_llama, write_tokenizer
from choosing import write_model
from support import CC, NEEDLEGEN, TINY_HOME, run, succeed
from texts import tokenizer_variant


def log_softmax(row):
    shift = math.log(sum(math.exp(x) for x in row))
    return [x - shift for x in row]


class Eval(CallingCase):
    def eval(self, spec, *flags):
        env = {"NEEDLEGEN_CACHE": str(self.root / "cache")}
        return run(NEEDLEGEN, "eval", spec, "--cc", " ".join(CC), *flags, env=env)

    def test_a_text(self):
        folder = write_llama(self.folder(), SAMPLED)
        write_tokenizer(folder, tokenizer_variant("plain"), None)
        text = (FIXTURES / "prose.txt").read_text()[:300].strip()
        spec = self.spec(weights=folder, dtype="int4", calibration="self", max_seq_len=100)
        saved = self.file("text.txt", f"{text}\n".replace("\n", "\r\n").encode("utf-8-sig"))
        figures = json.loads(self.eval(spec, "--text", saved, "--json").out)
        programs = self.compile(spec), self.build(weights=folder, dtype="float32")
        ids = list(map(int, succeed(programs[0], "--tokenize", stdin=text).out.split()))
        own, exact = [], []
        for rows, program in zip((own, exact), programs, strict=True):
            for start in range(0, len(ids) - 1, 100):
                values, (count, size) = load_npy(
                    self.logits(program, ids[:-1][start : start + 100])
                )
                rows += [log_softmax(values[i * size : (i + 1) * size]) for i in range(count)]
        pairs = list(zip(own, exact, strict=True))
        kl = sum(math.exp(q) * (q - p) for a, b in pairs for p, q in zip(a, b, strict=True))
        same = sum(a.index(max(a)) == b.index(max(b)) for a, b in pairs)
        surprise = -sum(row[i] for row, i in zip(own, ids[1:], strict=True))
        self.assertEqual(figures["tokens"], len(own))
        self.assertGreater(len(own), 100)
        self.assertAlmostEqual(figures["kl"] * len(own) / kl, 1, 2)
        self.assertAlmostEqual(figures["same_top"], same / len(own), 4)
        self.assertAlmostEqual(math.log(figures["perplexity"]), surprise / len(own), 4)
        self.assertIn(f"{figures['perplexity']:.1f}"[:-2], self.eval(spec, "--text", saved).out)
        self.assert_fails(self.eval(spec, "--text", self.file("empty.txt", "\n")), "no text")

    def test_requests(self):
        timer, tools = [call("start_timer", minutes=5)], json.loads(TINY_HOME["tools"].read_text())
        asked = "Set a timer for 5 minutes"
        lines = [{"query": text, "calls": calls[::-1]} for text, calls in held_out()[:20]]
        lines += [
            {"messages": [{"role": "user", "content": asked}], "tools": tools, "calls": timer}
        ]
        lines += [{"query": asked, "calls": []}, {"query": "so on " * 3000, "calls": []}]
        path = self.file("requests.jsonl", "\r\n".join(map(json.dumps, lines)) + "\r\n\r\n")
        spec = self.spec(**TINY_HOME, target="linux-arm64")
        program = self.build(**TINY_HOME)
        right = sum(self.answer(program, t)["function_calls"] == c for t, c in held_out()[:20])
        score = json.loads(self.eval(spec, "--requests", path, "--json").out)
        self.assertEqual((score["right"], score["total"], score["invalid"]), (right + 1, 23, 1))
        miss = {"line": 22, "query": asked, "expected": [], "got": timer}
        miss |= {"text": "", "suppressed_calls": []}
        miss["confidence"] = self.answer(program, asked)["confidence"]
        self.assertEqual(score["misses"][-2], miss)
        self.assertEqual(score["calls"]["total"] + score["no_call"]["total"], 23)
        self.assertEqual(score["no_call"]["total"], sum(not line["calls"] for line in lines))
        self.assertEqual(score["latency_ms"]["timed"], 23)
        self.assertIn("context overflow", score["misses"][-1]["error"])
        self.assertIn(f"line 22: {asked}", self.eval(spec, "--requests", path).out)

    def test_expected_values_as_people_write_them(self):
        wrong = [[call("start_timer", minutes=m)] for m in ("6", "five", [5], None)]
        wrong += [[call("start_timer", minutes=5, more=1)], [call("start_timer", minutes=5)] * 2]
        wrong += [[{"name": "start_timer"}], [call("start_timer", hours=5)]]
        right = [[call("start_timer", minutes=m)] for m in (5.0, "5", "5.0")]
        lines = [{"query": "Set a timer for 5 minutes", "calls": calls} for calls in right + wrong]
        path = self.file("requests.jsonl", "\n".join(map(json.dumps, lines)))
        score = json.loads(self.eval(self.spec(**TINY_HOME), "--requests", path, "--json").out)
        self.assertEqual([miss["line"] for miss in score["misses"]], list(range(4, 12)))

    def test_each_form_of_line_in_a_file_too_long_to_time_whole(self):
        asked, timer = "Set a timer for 5 minutes", call("start_timer", minutes=5)
        user, tools = {"role": "user", "content": asked}, TINY_HOME["tools"].read_text()
        made = [{"type": "function", "function": timer | {"arguments": '{"minutes": 5}'}}]
        lines = [
            {"query": asked, "answers": [timer]},
            {"query": asked, "tools": tools, "answers": json.dumps([timer])},
            {"messages": [user, {"role": "assistant", "content": None, "tool_calls": made}]},
            {"messages": [user, {"role": "assistant", "content": "I cannot."}]},
            {"query": asked, "answer": "Done."},
        ]
        text = "\n".join(map(json.dumps, lines * 30))
        flags = "--requests", self.file("requests.jsonl", text.encode("utf-8-sig"))
        score = json.loads(self.eval(self.spec(**TINY_HOME), *flags, "--json", "--threads", 1).out)
        counts = [tuple(score[kind].values()) for kind in ("calls", "no_call", "text", "json")]
        self.assertEqual(counts, [(90, 90), (0, 30), (0, 30), (0, 0)])
        self.assertEqual(score["latency_ms"]["timed"], 100)
        misses = [(miss["line"], miss["expected"], miss["got"]) for miss in score["misses"]]
        self.assertEqual(misses[-2:], [(149, [], [timer]), (150, "Done.", [timer])])

    def test_texts_and_json_values(self):
        keys = {
            "weights": write_model(self.folder(), "llama"),
            "dtype": "float32",
            "max_seq_len": 60,
        }
        text = run(self.build(**keys), "--prompt", "Hi").out  # the context cuts it short
        schema, user = {"const": {"a": 1, "b": [None]}}, {"role": "user", "content": "Hi"}
        last = {"role": "assistant", "content": '{"b": [null], "a": 1.0}'}
        right = [
            {"query": "Hi", "answer": f" {text}"},
            {"messages": [user, last | {"content": text}]},
            {"messages": [user, last], "schema": schema},
            {"query": "Hi", "schema": {"type": "null"}, "answer": None},
        ]
        wrong = [
            {"query": "Hi", "answer": f"{text}."},
            {"query": "Hi", "system": "No.", "answer": text},
            {"query": "Hi", "schema": schema, "answer": {"a": 1}},
            {"query": "Hi", "schema": {"const": "so on " * 90}, "answer": "so on " * 90},
        ]
        path = self.file("requests.jsonl", "\n".join(map(json.dumps, right + wrong)))
        score = json.loads(self.eval(self.spec(**keys), "--requests", path, "--json").out)
        self.assertEqual([miss["line"] for miss in score["misses"]], [5, 6, 7, 8])
        self.assertEqual([score["text"], score["json"]], [{"right": 2, "total": 4}] * 2)
        self.assertEqual((score["misses"][2]["got"], score["invalid"]), (schema["const"], 1))

    def test_a_bad_line_is_found_before_anything_is_built(self):
        spec, good = self.spec(weights="absent.cact"), {"query": "x", "tools": [], "calls": []}
        for line, cause in [
            ("{", "JSON"),
            (json.dumps(good | {"calls": None}), "calls"),
            (json.dumps(good | {"query": None}), "query or messages"),
            (json.dumps(good | {"tools": None}), "tools"),
            (json.dumps(good | {"calls": [{"arguments": {}}]}), "name"),
            (json.dumps(good | {"tools": [{"name": "t", "paramaters": {"a": 1}}]}), "tool t"),
            (json.dumps(good | {"query": None, "messages": [{"role": "bot"}]}), "role"),
            (json.dumps(good | {"answer": "y"}), "only one of"),
            (json.dumps(good | {"calls": [{"name": "t", "arguments": "{"}]}), "must be JSON"),
            (json.dumps({"query": "x", "answer": {}}), "needs a schema"),
            (json.dumps({"query": "x", "answer": 1, "schema": {"type": "whole"}}), "type"),
            (json.dumps({"messages": [{"role": "user", "content": "x"}]}), "from the assistant"),
        ]:
            path = self.file("requests.jsonl", f"{json.dumps(good)}\n\n{line}\n")
            self.assert_fails(self.eval(spec, "--requests", path), f"{path}:3:", cause)
        self.assert_fails(self.eval(spec), "--text", status=2)
        self.assert_fails(self.eval(spec, "--text", path, "--threads", 0), "--threads", status=2)
