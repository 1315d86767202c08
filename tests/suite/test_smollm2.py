"""SmolLM2-135M-Instruct with its real weights. Skipped when the hub is out of reach."""

import http.client
import json
import shutil

from checkpoints import FIXTURES
from generated_code import check_specialised, code_bytes
from records import INTEGER, TEXT, TIME, overruled, record
from serving import CHAT, TOO_LONG, ServerCase, said
from smollm2 import EXPECTED, PROSE, SPEC
from support import BUILD, SANITIZE, Case, need, require_hub, slow, succeed, tokenize
from texts import ALL_TEXTS, SYSTEM

RECORD = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "age": {"type": "integer", "maximum": 120},
        "city": {"type": "string"},
    },
    "required": ["name", "age", "city"],
}
PARAGRAPH = "Give the name, age and city as JSON.\n\nMaria Lopez is 34 years old. She lives in Madrid, where she teaches."
MARIA = {"name": "Maria Lopez", "age": 34, "city": "Madrid"}


@slow
class SmolLM2(Case):
    @classmethod
    def variant(cls, dtype):
        return cls.compile(cls.file("model.yaml", SPEC.read_text().replace("int8", dtype)))

    @classmethod
    def setUpClass(cls):
        require_hub(SPEC)
        super().setUpClass()
        cls.default, cls.exact = cls.variant("int8"), cls.variant("float32")
        cls.exact_logits = cls.logits(cls.exact, PROSE)

    def divergence(self, program):
        logits = self.logits(program, PROSE)
        return float(succeed(BUILD / "tests/divergence", self.exact_logits, logits).out)

    def test_float32_matches(self):
        self.assert_close(self.exact_logits, "smollm2")

    def test_bfloat16_matches(self):
        # The checkpoint is bfloat16, so its rounded weights are the reference's own.
        self.assert_close(self.logits(self.variant("bfloat16"), PROSE), "smollm2")

    def test_int8_with_its_8_bit_cache_is_closer_than_q8_0(self):
        self.assertEqual(json.loads(succeed(self.default, "--info").out)["kv_bits"], 8)
        self.assertLess(self.divergence(self.default), 0.003)

    def test_int4_is_smaller_and_closer_than_q4_0(self):
        """Q4_0's figures are 89.9 MB and 0.24. Calibration takes minutes, so that is left to
        test_released_four_bits.py."""
        program = self.variant("int4\ncalibration: none")
        self.assertLess(json.loads(succeed(program, "--info").out)["weight_bytes"], 89.9e6)
        self.assertLess(self.divergence(program), 0.6 * 0.24)
        self.assertIn("Paris", succeed(program, "--prompt", "What is the capital of France?").out)

    def test_a_schema(self):
        schema = self.file("schema.json", json.dumps(RECORD))
        self.assertEqual(
            json.loads(succeed(self.default, "--schema", schema, "--prompt", PARAGRAPH).out), MARIA
        )

    def fill(self, prompt, **properties):
        """The answer's text, and the fields where the schema overruled the model."""
        schema = self.file("schema.json", json.dumps(record(**properties)))
        result = succeed(self.default, "--schema", schema, "--prompt", prompt)
        return result.out, overruled(result.err)

    def test_values_are_those_that_the_model_meant(self):
        years = INTEGER | {"minimum": 0, "maximum": 120}
        for age, rest, rule in (20, "job nurse", INTEGER), (8, "job pupil", years):
            prompt = f"Convert to JSON: name Ann, age {age}, city Lima, {rest}."
            text, fields = self.fill(prompt, name=TEXT, age=rule)
            self.assertEqual((json.loads(text), fields), ({"name": "Ann", "age": age}, []))
        rate = {"type": "number", "minimum": 0}
        text, fields = self.fill("Convert to JSON: rate 1.5e-7", rate=rate)
        self.assertEqual((json.loads(text), fields), ({"rate": 1.5e-7}, []))

    def test_keys_come_in_the_declared_order(self):
        prompt = "What is 12 plus 30? Reply as JSON with the answer."
        text, fields = self.fill(prompt, working=TEXT, answer=INTEGER)
        self.assertEqual((list(json.loads(text)), fields), (["working", "answer"], []))

    def test_what_the_schema_overruled_is_reported(self):
        text, fields = self.fill("Convert to JSON: alarm 07:30", alarm=TIME)
        self.assertEqual((json.loads(text), fields), ({"alarm": "07:30:00Z"}, ["alarm"]))
        speed = INTEGER | {"minimum": 0, "maximum": 5}
        text, fields = self.fill("Convert to JSON: speed 40", speed=speed)
        self.assertIn(json.loads(text)["speed"], range(6))
        self.assertEqual(fields, ["speed"])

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


@slow
class Served(ServerCase):
    @classmethod
    def setUpClass(cls):
        require_hub(SPEC)
        super().setUpClass()
        cls.program = cls.compile(cls.file("model.yaml", SPEC.read_text() + "serve: true"))

    def test_a_prompt_too_long(self):
        server, text = self.serve(self.program), "so on " * 9000
        earlier = {"messages": said(text)["messages"] + said("hi")["messages"]}
        for path, body in (CHAT, said(text)), (CHAT, earlier), ("/complete", {"input": text}):
            self.assertEqual(server.refusal(path, body)["code"], TOO_LONG)

    def test_a_later_system_message_and_an_answer_to_continue(self):
        server, question = self.serve(self.program), said("What is the capital of France?")
        begun = {"role": "assistant", "content": "The capital of France is"}
        brief = {"role": "system", "content": "Answer briefly."}

        def reply(*later, **more):
            body = {"messages": [*question["messages"], *later], "max_tokens": 12} | more
            return json.loads(server.ask(CHAT, body)[1])

        whole, rest = reply(), reply(begun)
        text = whole["choices"][0]["message"]["content"]
        self.assertEqual(begun["content"] + rest["choices"][0]["message"]["content"][:6], text[:30])
        self.assertEqual(rest["usage"]["prompt_tokens"], whole["usage"]["prompt_tokens"] + 5)
        for later, more in ([brief], {}), ([begun], {"continue_final_message": False}):
            turn = f"<|im_start|>{later[0]['role']}\n{later[0]['content']}<|im_end|>\n"
            self.assertEqual(
                reply(*later, **more)["usage"]["prompt_tokens"],
                whole["usage"]["prompt_tokens"] + len(tokenize(self.program, turn)),
            )
        self.assertIn("schema", reply(begun, json_schema=RECORD)["error"]["message"])

    def test_a_value_that_the_schema_overruled_is_named(self):
        age = {"type": "integer", "minimum": 0, "maximum": 5}
        child = RECORD | {"properties": RECORD["properties"] | {"age": age}}
        server = self.serve(self.program, "--schema", self.file("s.json", json.dumps(child)))
        self.assertEqual(json.loads(server.ask(CHAT, said(PARAGRAPH))[1])["overruled"], ["age"])
        last = server.ask(CHAT, said(PARAGRAPH, stream=True))[1].split("\n\n")[-3]
        self.assertEqual(json.loads(last.removeprefix("data: "))["overruled"], ["age"])
        free = json.loads(server.ask(CHAT, said(PARAGRAPH, json_schema=RECORD))[1])
        self.assertEqual(json.loads(free["choices"][0]["message"]["content"]), MARIA)
        self.assertNotIn("overruled", free)
        with server.open("/complete", {"input": PARAGRAPH}) as client:
            response = http.client.HTTPResponse(client)
            response.begin()
            self.assertEqual(response.headers["Overruled"], '["age"]')
            self.assertEqual(json.load(response).keys(), MARIA.keys())

    def test_the_openai_client(self):
        openai, program = need("openai"), self.program
        client = openai.OpenAI(
            base_url=f"http://127.0.0.1:{self.serve(program).port}/v1", api_key="none"
        )
        question = "What is the capital of France?"
        chunks = list(
            client.chat.completions.create(
                model="any", **said(question), stream=True, max_tokens=20
            )
        )
        self.assertGreater(len(chunks), 5)
        expected = succeed(program, "--prompt", question, "--max", 20).out[:-1]
        self.assertEqual("".join(chunk.choices[0].delta.content for chunk in chunks), expected)
        shape = {"type": "json_schema", "json_schema": {"name": "person", "schema": RECORD}}
        answer = client.chat.completions.create(
            model="any", **said(PARAGRAPH), response_format=shape
        )
        self.assertEqual(json.loads(answer.choices[0].message.content), MARIA)
