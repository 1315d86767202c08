"""The endpoints of OpenAI's API, through its own client and against its own types."""

import array
import json
import math

from archives import ARCHIVES
from arrays import load_npy, relative_error, thin
from chat_case import FUNCTIONS, LIMA, QWEN3, SLOW, TOOLS, ChatCase, hermes
from chat_case import message as turn
from checkpoints import FIXTURES, LLAMA, write_llama, write_tokenizer
from llama_case import IDS
from serving import (
    CHAT,
    COMPLETIONS,
    EMBEDDINGS,
    RESPONSES,
    TOO_LONG,
    ServerCase,
    chat,
    said,
    sent,
    types,
    validated,
)
from support import archive, need
from texts import ALL_TEXTS, TEMPLATES, tokenizer_variant
from vocabularies import chat_template


def complete(client, **keys):
    """OpenAI's service has two nulls that its types lack: the scores of a sequence's first token,
    and the reason of a chunk that is not the last."""
    reply = sent(client.completions, **keys)
    for part in json.loads(json.dumps(reply if keys.get("stream") else [reply])):
        for choice in part["choices"]:
            if keys.get("stream"):
                choice["finish_reason"] = choice["finish_reason"] or "stop"
            scores = choice["logprobs"]
            if keys.get("echo") and scores and scores["token_logprobs"][:1] == [None]:
                scores["token_logprobs"][0], scores["top_logprobs"][0] = 0.0, {}
        validated(types().Completion, part)
    return reply


def log_softmax(row):
    total = math.log(sum(math.exp(logit - max(row)) for logit in row)) + max(row)
    return [logit - total for logit in row]


class Seeded(ServerCase):
    """The model of a fixture from transformers, with a token for each of 98 bytes."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        tokenizer = tokenizer_variant("plain")
        pieces = [*list(tokenizer["model"]["vocab"])[:97], "Ġ", "Ċ", "Ã", "©"]
        tokenizer["model"] |= {"vocab": {piece: i for i, piece in enumerate(pieces)}, "merges": []}
        cls.tokens = [*pieces[:97], " ", "\n", r"bytes:\xc3", r"bytes:\xa9"]
        folder = write_llama(cls.folder(), LLAMA["small"])
        write_tokenizer(folder, tokenizer, TEMPLATES["chatml"])
        cls.program = cls.build(weights=folder, dtype="float32", serve=True)

    def setUp(self):
        self.server = self.serve(self.program, "--threads", 1)
        self.client = self.server.client()

    def exact(self, ids):
        """For each token, the log probabilities of the next."""
        values, (count, size) = load_npy(self.logits(self.program, ids))
        return [log_softmax(values[i * size : (i + 1) * size]) for i in range(count)]

    def test_a_prompts_scores_are_those_of_transformers(self):
        reply = complete(self.client, prompt=IDS, echo=True, logprobs=20, max_tokens=0)
        self.assertEqual(reply["usage"]["total_tokens"], len(IDS))
        scores = reply["choices"][0]["logprobs"]
        self.assertEqual(scores["tokens"], [self.tokens[i] for i in IDS])
        self.assertEqual((scores["token_logprobs"][0], scores["top_logprobs"][0]), (None, None))
        # The fixture is a sample of the logits. Its differences are those of log probabilities,
        places = thin(range(len(IDS) * len(self.tokens)))
        offsets = {}
        for place, logit in zip(places, load_npy(FIXTURES / "llama/small.npy")[0], strict=True):
            row, token = divmod(place, len(self.tokens))
            if row + 1 < len(IDS) and self.tokens[token] in scores["top_logprobs"][row + 1]:
                offset = logit - scores["top_logprobs"][row + 1][self.tokens[token]]
                offsets.setdefault(row, []).append(offset)
        self.assertGreater(sum(len(row) - 1 for row in offsets.values()), 200)
        self.assertLess(max(max(row) - min(row) for row in offsets.values()), 1e-4)
        # and the program's whole rows, which that sample vouches for, give what they are less.
        self.assert_close(self.logits(self.program, IDS), "llama/small")
        for at, row in enumerate(self.exact(IDS)[:-1], 1):
            listed_ids = {*sorted(range(len(row)), key=lambda i, row=row: -row[i])[:20], IDS[at]}
            self.assertEqual(set(scores["top_logprobs"][at]), {self.tokens[i] for i in listed_ids})
            self.assertAlmostEqual(scores["token_logprobs"][at], row[IDS[at]], delta=1e-5)

    def test_an_answers_scores_are_the_models_own(self):
        """Whatever the sampling, and on every endpoint."""
        keys = {"temperature": 1.5, "seed": 3, "frequency_penalty": 1, "max_tokens": 12}
        keys |= {"logit_bias": {"2": -100, "99": -100, "100": -100, "0": -100, "1": -100, "70": 2}}
        (choice,) = chat(self.client, **said("hi"), **keys, logprobs=True, top_logprobs=3)[
            "choices"
        ]
        scores = choice["logprobs"]["content"]
        self.assertEqual("".join(s["token"] for s in scores), choice["message"]["content"])
        prompt = self.turns(self.program, "--prompt", "hi", "--max", 1)[1][0]["prompt"]
        ids = [self.tokens.index(score["token"]) for score in scores]
        rows = self.exact(prompt + ids)[len(prompt) - 1 : -1]
        self.assertEqual(len(rows), 12)
        for score, token, row in zip(scores, ids, rows, strict=True):
            self.assertAlmostEqual(score["logprob"], row[token], delta=1e-5)
            for rival, best in zip(score["top_logprobs"], sorted(row)[:-4:-1], strict=True):
                self.assertAlmostEqual(rival["logprob"], best, delta=1e-5)
        plain = chat(self.client, **said("hi"), **keys)["choices"][0]
        self.assertEqual(plain["message"], choice["message"])
        chunks = chat(self.client, **said("hi"), **keys, logprobs=True, top_logprobs=3, stream=True)
        parts = [chunk["choices"][0].get("logprobs", {"content": []}) for chunk in chunks]
        self.assertEqual([score for part in parts for score in part["content"]], scores)
        raw = complete(self.client, prompt=prompt, **keys, logprobs=0)["choices"][0]["logprobs"]
        self.assertEqual(raw["token_logprobs"], [score["logprob"] for score in scores])
        more = {"include": ["message.output_text.logprobs"], "top_logprobs": 3, "extra_body": keys}
        reply = validated(
            types().responses.Response, sent(self.client.responses, input="hi", **more)
        )
        self.assertEqual(reply["output"][0]["content"][0]["logprobs"], scores)

    def test_a_bias_is_added_to_the_logit(self):
        row = self.exact([40, 41])[-1]
        best, second = sorted(range(3, 99), key=lambda i: -row[i])[:2]
        gap, keys = row[best] - row[second], {"prompt": [40, 41], "max_tokens": 1}
        for bias, winner in (gap * 0.99, best), (gap * 1.01, second):
            reply = complete(self.client, **keys, logit_bias={str(second): bias})
            self.assertEqual(reply["choices"][0]["text"], self.tokens[winner])
        for bad in {"101": 1}, {"-1": 1}, {"a": 1}, {"5": 101}, {"5": "1"}, 7:
            refusal = self.server.refusal(COMPLETIONS, keys | {"logit_bias": bad})
            self.assertIn("logit_bias", refusal["message"])

    def test_prompts_of_each_form_and_several_choices(self):
        texts, keys = ["Once é", "a"], {"max_tokens": 9, "temperature": 1}
        flags = ["--raw", "--max", 9, "--temperature", 1]
        runs = [
            self.turns(self.program, *flags, "--prompt", text, "--seed", seed)
            for text in texts
            for seed in (5, 6, 7)
        ]
        expected, ids = [out[:-1] for out, _ in runs], [runs[i][1][0]["prompt"] for i in (0, 3)]
        self.assertEqual(len(set(expected)), 6)
        for prompt, count in (texts, 6), (ids, 6), (texts[0], 3), (ids[0], 3):
            reply = complete(self.client, prompt=prompt, n=3, seed=5, **keys)
            choices = [(choice["index"], choice["text"]) for choice in reply["choices"]]
            self.assertEqual(choices, list(enumerate(expected[:count])))
            self.assertEqual(reply["usage"]["prompt_tokens"], sum(map(len, ids[: count // 3])))
            written = sum(len(turns[0]["answer"]) for _, turns in runs[:count])
            self.assertEqual(reply["usage"]["completion_tokens"], written)
        alone = [chat(self.client, **said("hi"), seed=s, **keys)["choices"][0] for s in (5, 6)]
        both = chat(self.client, **said("hi"), seed=5, n=2, **keys)["choices"]
        self.assertEqual(both, [alone[0], alone[1] | {"index": 1}])
        with self.client.chat.completions.stream(model="m", **said("hi"), seed=5, n=2, **keys) as s:
            streamed = [
                choice.message.content
                for choice in s.until_done().current_completion_snapshot.choices
            ]
        self.assertEqual(streamed, [choice["message"]["content"] for choice in both])

    def test_an_echo_a_stop_string_and_a_stream(self):
        keys = {"prompt": "café au lait", "max_tokens": 30, "temperature": 1, "seed": 1}
        keys |= {"logit_bias": dict.fromkeys(["0", "1", "2", "99", "100"], -100)}
        text = complete(self.client, **keys)["choices"][0]["text"]
        keys |= {"echo": True, "logprobs": 1, "stop": ["au lait", text[20:23]]}
        (whole,) = complete(self.client, **keys)["choices"]
        self.assertEqual(
            (whole["text"], whole["finish_reason"]), (f"café au lait{text[:20]}", "stop")
        )
        scores = whole["logprobs"]
        self.assertEqual(scores["tokens"], [*"caf", *self.tokens[99:], *whole["text"][4:]])
        self.assertEqual(scores["text_offset"], [0, 1, 2, 3, *range(3, len(whole["text"]))])
        counts = {"stream": True, "stream_options": {"include_usage": True}}
        *chunks, last = complete(self.client, **keys, **counts)
        parts = [chunk["choices"][0] for chunk in chunks]
        self.assertEqual("".join(part["text"] for part in parts), whole["text"])
        self.assertEqual([p["finish_reason"] for p in parts], [None] * (len(parts) - 1) + ["stop"])
        self.assertEqual({k: [x for p in parts for x in p["logprobs"][k]] for k in scores}, scores)
        self.assertEqual((last["choices"], last["usage"]["completion_tokens"]), ([], 23))

    def test_cached_tokens_and_timings(self):
        for prompt, cached in (IDS[:90], 0), (IDS[:90], 89), (IDS[:60] + IDS[:20], 60):
            usage = complete(self.client, prompt=prompt, max_tokens=3)["usage"]
            self.assertEqual(usage["prompt_tokens_details"]["cached_tokens"], cached)
            timings = usage["timings"]
            self.assertEqual(timings["prompt_n"], len(prompt) - cached)
            for name in "prompt", "predicted":
                rate = 1000 * timings[f"{name}_n"] / timings[f"{name}_ms"]
                self.assertAlmostEqual(timings[f"{name}_per_second"] / rate, 1, delta=0.1)

    def test_the_model(self):
        listing = json.loads(self.server.ask("/v1/models")[1])["data"]
        one = self.client.models.with_raw_response.retrieve("model").http_response.json()
        self.assertEqual([validated(types().Model, one)], listing)
        with self.assertRaises(need("openai").NotFoundError) as caught:
            self.client.models.retrieve("other")
        self.assertEqual(caught.exception.code, "model_not_found")

    def test_refusals(self):
        for prompt in (
            None,
            "",
            [],
            [[]],
            [101],
            [1.5],
            [-1],
            [1, "a"],
            ["a", 1],
            "a\0",
            ["a"] * 129,
        ):
            self.assertIn("prompt", self.server.refusal(COMPLETIONS, {"prompt": prompt})["message"])
        late = {"prompt": ["a", "a" * 600], "stream": True}
        self.assertEqual(self.server.refusal(COMPLETIONS, late)["code"], TOO_LONG)
        for name, value in {
            "suffix": "z",
            "best_of": 2,
            "logprobs": 21,
            "echo": 1,
            "n": 65,
            "max_tokens": 0.5,
            "response_format": {"type": "json_object"},
        }.items():
            refusal = self.server.refusal(COMPLETIONS, {"prompt": ["a", "b"], name: value})
            self.assertRegex(refusal["message"], rf"^{name}\b")
        self.assertIn("max_tokens", self.server.refusal(CHAT, said("a", max_tokens=0))["message"])
        self.assertIn("no head", self.server.refusal(EMBEDDINGS, {"input": "a"})["message"])


def without_ids(items):
    return [{k: v for k, v in item.items() if k not in ("id", "call_id")} for item in items]


def text_of(item):
    return item["arguments"] if "arguments" in item else item["content"][0]["text"]


class Responses(ChatCase):
    """A scripted model with Qwen3's template."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.weights = cls.checkpoint(chat_template(QWEN3))
        cls.program = cls.scripted(weights=cls.weights, serve=True)

    def saying(self, *scripts):
        return self.serve(self.program, env={"SCRIPT": "\f".join(scripts)})

    def check_events(self, events):
        """Each item is opened, grows by its deltas and is closed, before the next."""
        self.assertEqual([e["sequence_number"] for e in events], list(range(len(events))))
        reply = events[-1]["response"]
        names = ["created", "in_progress"]
        for index, item in enumerate(reply["output"]):
            own = [e for e in events if e.get("output_index") == index]
            deltas = [e["delta"] for e in own if "delta" in e]
            self.assertEqual(("".join(deltas), own[-1]["item"]), (text_of(item), item))
            self.assertEqual({e.get("item_id") or e["item"]["id"] for e in own}, {item["id"]})
            kind = {"message": "output_text", "reasoning": "reasoning_text"}.get(item["type"])
            inner = [
                f"{kind or 'function_call_arguments'}.{w}"
                for w in ["delta"] * len(deltas) + ["done"]
            ]
            inner = ["content_part.added", *inner, "content_part.done"] if kind else inner
            names += ["output_item.added", *inner, "output_item.done"]
        names.append(reply["status"])
        self.assertEqual([e["type"] for e in events], [f"response.{name}" for name in names])
        return reply

    def respond(self, client, **keys):
        """Whole and streamed, which must agree."""
        whole = validated(types().responses.Response, sent(client.responses, **keys))
        events = sent(client.responses, **keys, stream=True)
        streamed = self.check_events(
            [validated(types().responses.ResponseStreamEvent, event) for event in events]
        )
        self.assertEqual(without_ids(streamed["output"]), without_ids(whole["output"]))
        self.assertEqual(streamed["status"], whole["status"])
        return whole

    def test_a_thought_calls_their_results_and_an_answer(self):
        first = f"<think>\nHm, é.\n</think>\n\nI will look.\n{hermes(LIMA, SLOW)}"
        client = self.saying(first, "Sunny.").client()
        keys, items = {"tools": FUNCTIONS, "instructions": "Be brief."}, [turn("user", "Hi")]
        reply = self.respond(client, input=items, **keys)
        thought, text, *calls = reply["output"]
        self.assertEqual([text_of(thought), text_of(text)], ["Hm, é.", "I will look."])
        made = [{"name": c["name"], "arguments": json.loads(c["arguments"])} for c in calls]
        self.assertEqual((made, len({c["call_id"] for c in calls})), ([LIMA, SLOW], 2))
        self.assertEqual(reply["usage"]["output_tokens_details"]["reasoning_tokens"], 9)
        items += reply["output"]
        items += [
            {"type": "function_call_output", "call_id": c["call_id"], "output": "ok"} for c in calls
        ]
        last = self.respond(client, input=items, **keys)
        self.assertEqual([text_of(item) for item in last["output"]], ["Sunny."])
        past = turn("assistant", "I will look.") | {"reasoning_content": "Hm, é."}
        past["tool_calls"] = [{"type": "function", "function": each} for each in made]
        messages = [turn("system", "Be brief."), items[0], past, *[turn("tool", "ok")] * 2]
        tokenizer = need("transformers").AutoTokenizer.from_pretrained(self.weights)
        ids = tokenizer.apply_chat_template(messages, TOOLS, add_generation_prompt=True)[
            "input_ids"
        ]
        self.assertEqual(last["usage"]["input_tokens"], len(ids))
        usage = complete(client, prompt=ids, max_tokens=1)["usage"]  # the one slot has those ids
        self.assertEqual(usage["prompt_tokens_details"]["cached_tokens"], len(ids) - 1)

    def test_tool_choices_and_cut_answers(self):
        client, keys = self.saying(hermes(LIMA, SLOW)).client(), {"input": "Hi", "tools": FUNCTIONS}
        for more, names in (
            ({"parallel_tool_calls": False}, ["get_weather"]),
            ({"tool_choice": {"type": "function", "name": "get_weather"}}, ["get_weather"]),
            (
                {
                    "tool_choice": "none",
                    "max_output_tokens": 3,
                    "extra_body": {"logit_bias": {"70": 100}},
                },
                [None],
            ),
        ):
            output = self.respond(client, **keys, **more)["output"]
            self.assertEqual([item.get("name") for item in output], names)
        cut = self.respond(client, **keys, max_output_tokens=len(hermes(LIMA)) + 22)
        self.assertEqual([item["status"] for item in cut["output"]], ["completed", "incomplete"])
        self.assertEqual(cut["incomplete_details"], {"reason": "max_output_tokens"})

    def test_a_chat_completion_has_the_same_calls_whole_and_streamed_wherever_it_is_cut(self):
        client, whole = self.saying(hermes(LIMA, SLOW)).client(), len(hermes(LIMA))
        found = []
        for limit in 1, whole - 30, whole + 22, 300:
            keys = said("Hi", tools=TOOLS, tool_choice="required", max_tokens=limit)
            reply, joined = chat(client, **keys), {}
            for chunk in chat(client, **keys, stream=True):
                for delta in chunk["choices"][0]["delta"].get("tool_calls", []):
                    known = joined.setdefault(delta["index"], delta["function"] | {"arguments": ""})
                    known["arguments"] += delta["function"]["arguments"]
            [choice] = reply["choices"]
            calls = [each["function"] for each in choice["message"].get("tool_calls", [])]
            self.assertEqual(dict(enumerate(calls)), joined)
            self.assertLessEqual(reply["usage"]["completion_tokens"], limit)
            found.append((choice["finish_reason"], [c["arguments"].endswith("}") for c in calls]))
        cut = [("length", []), ("length", [False]), ("length", [True, False])]
        self.assertEqual(found, [*cut, ("tool_calls", [True, True])])

    def test_truncation_drops_the_oldest_turns_and_says_so(self):
        server, long = self.saying("Fine."), "so on " * 800
        system, last = turn("system", "Be brief."), turn("user", "Hi")
        old = [turn("user", long), turn("assistant", "Yes.")]
        for path, key, tokens in (
            (CHAT, "messages", "prompt_tokens"),
            (RESPONSES, "input", "input_tokens"),
        ):
            body = {key: [system, *old * 5, last]}
            self.assertEqual(server.refusal(path, body)["code"], TOO_LONG)
            reply = json.loads(server.ask(path, body | {"truncation": "auto"})[1])
            kept = old * (5 - reply["dropped_messages"] // 2)
            same = json.loads(server.ask(path, {key: [system, *kept, last]})[1])
            self.assertTrue(kept)
            self.assertEqual(reply["usage"][tokens], same["usage"][tokens])
            self.assertNotIn("dropped_messages", same)
        server = self.serve(self.program, "--truncate", env={"SCRIPT": "Fine."})
        self.assertEqual(server.ask(RESPONSES, body)[0], 200)
        self.assertEqual(server.ask(RESPONSES, body | {"truncation": "disabled"})[0], 400)
        replies = [server.send("POST", "/complete", {"input": long}) for _ in range(5)]
        self.assertEqual({status for status, _, _ in replies}, {200})
        dropped = [int(headers.get("Dropped-Messages", 0)) for _, _, headers in replies]
        self.assertEqual((dropped[0], sum(dropped) > 0), (0, True))

    def test_the_clients_helpers_parse_a_format(self):
        class Person(need("pydantic").BaseModel):
            age: int

        client = self.saying('<think>\nHm.\n</think>\n\n{"age": 7}').client()
        keys = {"model": "m", "input": "Hi", "text_format": Person, "reasoning": {"effort": "low"}}
        self.assertEqual(client.responses.parse(**keys).output_parsed, Person(age=7))
        with client.responses.stream(**keys) as stream:
            self.assertEqual(stream.get_final_response().output_parsed, Person(age=7))
        shape = {"type": "json_schema", "name": "n", "schema": {"const": {"age": 8}}}
        reply = self.respond(client, input="Hi", text={"format": shape})
        self.assertEqual(json.loads(text_of(reply["output"][1])), {"age": 8})

    def test_thinking_can_be_turned_off(self):
        client = self.saying("<think>\n\n</think>\n\n").client()
        on, off = (
            self.respond(client, input="Hi", reasoning={"effort": e}) for e in ("high", "none")
        )
        self.assertEqual([text_of(item) for item in off["output"]], [""])
        self.assertGreater(on["usage"]["output_tokens"], off["usage"]["output_tokens"])

    def test_scores_are_of_the_text_alone(self):
        script = f"<think>\nHm.\n</think>\n\nSí 🙂\n{hermes(LIMA)}"
        client, keys = self.saying(script).client(), {"top_logprobs": 2}
        choice = chat(client, **said("Hi"), tools=TOOLS, logprobs=True, **keys, stream=True)
        parts = [chunk["choices"][0].get("logprobs", {"content": []}) for chunk in choice]
        scores = [score for part in parts for score in part["content"]]
        self.assertEqual(bytes(b for score in scores for b in score["bytes"]).decode(), "Sí 🙂")
        output = self.respond(client, input="Hi", tools=FUNCTIONS, **keys)["output"]
        self.assertEqual(output[1]["content"][0]["logprobs"], scores)

    def test_what_needs_state_or_is_not_honoured(self):
        server = self.saying("a")
        image = {"type": "input_image", "image_url": "data:,"}
        for word, more in {
            "previous_response_id": {"previous_response_id": "resp_1"},
            "conversation": {"conversation": "c"},
            "prompt": {"prompt": {"id": "p"}},
            "background": {"background": True},
            "item_reference": {"input": [{"id": "msg_1"}]},
            "web_search": {"tools": [{"type": "web_search"}]},
            "a name beside it": {"tools": TOOLS},
            "computer_call": {"input": [{"type": "computer_call"}]},
            "images": {"input": [turn("user", [image])]},
            "input must": {"input": []},
            "truncation": {"truncation": "middle"},
            "verbosity": {"text": {"verbosity": "low"}},
            "text.format": {"text": {"format": {"type": "json_schema"}}},
            "effort": {"reasoning": {"effort": "some"}},
            "max_output_tokens": {"max_output_tokens": 0},
        }.items():
            refusal = server.refusal(RESPONSES, {"input": "Hi", "stream": True} | more)
            self.assertIn(word, validated(types().ErrorObject, refusal)["message"])
        with self.assertRaisesRegex(need("openai").NotFoundError, "stores no"):
            server.client().responses.retrieve("resp_1")


class Embeddings(ServerCase):
    def test_they_are_those_of_upstream(self):
        path, ids = archive("group-16"), ARCHIVES["group-16"].ids()
        expected = json.loads(path.with_suffix(".json").read_text())
        server = self.serve(self.build(weights=path, dtype="float32", serve=True))
        client, bos = server.client(), 2
        keys = {"input": [ids, [bos, *expected["texts"][0]]], "dimensions": 8}
        reply = sent(client.embeddings, **keys, encoding_format="float")
        validated(types().CreateEmbeddingResponse, reply)
        of_ids, of_text = (array.array("f", item["embedding"]) for item in reply["data"])
        self.assertLess(relative_error(of_ids, expected["group-16"]["embedding"]), 1e-4)
        self.assertEqual(reply["usage"]["total_tokens"], sum(map(len, keys["input"])))
        lenient = client.with_options(_extra_kwargs={"_strict_response_validation": False})
        for asked, vectors in (
            (ids, [of_ids]),
            (ALL_TEXTS[0], [of_text]),
            ([ALL_TEXTS[0]] * 2, [of_text] * 2),
        ):
            self.assertIsInstance(sent(client.embeddings, input=asked)["data"][0]["embedding"], str)
            data = lenient.embeddings.create(model="model", input=asked).data  # it decodes base64
            self.assertEqual(
                [(d.index, d.embedding) for d in data], list(enumerate(map(list, vectors)))
            )
        for name, value in {"dimensions": 4, "encoding_format": "hex", "input": [400]}.items():
            self.assertIn(name, server.refusal(EMBEDDINGS, {"input": "a", name: value})["message"])
        self.assertEqual(server.refusal(EMBEDDINGS, {"input": "so on " * 9000})["code"], TOO_LONG)
