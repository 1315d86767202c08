"""How the server's answers end, and the fields that decide it."""

import http.client
import json
import signal
import time

from calling import call
from chat_case import FUNCTIONS, LIMA, QWEN3, SLOW, TOOLS, ChatCase, hermes, message, turn_with
from checkpoints import LLAMA, write_llama, write_tokenizer
from serving import CHAT, COMPLETIONS, RESPONSES, ServerCase, chat, said, sent
from support import TINY_HOME, need, slow, succeed
from texts import TEMPLATES, tokenizer_variant
from vocabularies import chat_template

BODIES = {CHAT: said("hi"), COMPLETIONS: {"prompt": "hi"}, RESPONSES: {"input": "hi"}}
IDLE_SECONDS = 10  # after which the server drops an idle client


def answer(server, path, body):
    status, text = server.ask(path, body)
    assert status == 200, text
    return json.loads(text)


def events_in(text):
    return [json.loads(line[6:]) for line in text.split("\n") if line.startswith("data: {")]


@slow
class Endless(ServerCase):
    """A model that has no stop token."""

    CONTEXT = 1 << 16

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        shape = {"vocab_size": 640, "max_position_embeddings": cls.CONTEXT}
        shape["layer_types"] = ["sliding_attention"] * 3
        folder = write_llama(cls.folder(), LLAMA["gemma3"] | shape)
        template = TEMPLATES["chatml"].replace("<|im_end|>", ".")
        write_tokenizer(folder, tokenizer_variant("plain"), template)
        (folder / "generation_config.json").write_text('{"eos_token_id": []}')
        cls.program = cls.build(weights=folder, serve=True, max_seq_len=cls.CONTEXT)

    def setUp(self):
        self.server = self.serve(self.program, "--threads", 1)

    def test_without_a_limit_the_answer_fills_the_context(self):
        text = "~" * (self.CONTEXT - 700)
        for path, body in (CHAT, said(text)), (COMPLETIONS, {"prompt": text}):
            reply = answer(self.server, path, body)
            self.assertGreater(reply["usage"]["completion_tokens"], 512)
            self.assertEqual(reply["usage"]["total_tokens"], self.CONTEXT + 1)  # one is not fed
            self.assertEqual(reply["choices"][0]["finish_reason"], "length")
        usage = answer(self.server, RESPONSES, {"input": text})["usage"]
        self.assertEqual(usage["total_tokens"], self.CONTEXT + 1)
        whole = answer(self.server, CHAT, said(text))["choices"][0]["message"]["content"]
        self.assertEqual(answer(self.server, "/complete", {"input": text})["text"], whole)
        limited = self.serve(self.program, "--threads", 1, "--max", 5)
        self.assertEqual(answer(limited, CHAT, said("hi"))["usage"]["completion_tokens"], 5)

    def test_complete_refuses_what_it_would_ignore(self):
        server = self.serve(self.program, "--threads", 1, "--max", 5)
        expected = answer(server, "/complete", {"input": "hi"})
        server.ask("/reset", {})
        for name, value in {"max_tokens": 2, "stop": "a", "temperature": 1, "mirostat": 2}.items():
            refusal = server.refusal("/complete", {"input": "hi", name: value})
            self.assertIn(name, refusal["message"])
        neutral = {"temperature": 0, "seed": 1, "stop": [], "stream": False, "model": "x"}
        self.assertEqual(answer(server, "/complete", {"input": "hi"} | neutral), expected)
        self.assertIn("64 bits", server.refusal(CHAT, said("hi", seed="1"))["message"])

    def test_a_stream_outlasts_a_long_silence(self):
        # Suspending the server stands in for a long prompt or a slow board.
        connections = []
        for path, body in BODIES.items():
            connection = http.client.HTTPConnection("127.0.0.1", self.server.port, timeout=300)
            self.addCleanup(connection.close)
            connection.request(
                "POST", path, json.dumps(body | {"stream": True, "max_tokens": 4000})
            )
            connections.append(connection)
        streams = [connection.getresponse() for connection in connections]
        self.server.process.send_signal(signal.SIGSTOP)
        time.sleep(IDLE_SECONDS + 2)
        self.server.process.send_signal(signal.SIGCONT)
        *listed, response = (stream.read().decode() for stream in streams)
        for text in listed:
            self.assertTrue(text.endswith("data: [DONE]\n\n"))
        self.assertEqual(events_in(response)[-1]["response"]["usage"]["output_tokens"], 4000)

    def test_a_signal_never_leaves_a_stream_that_looks_whole(self):
        openai, url = need("openai"), f"http://127.0.0.1:{self.server.port}/v1"
        client = openai.OpenAI(base_url=url, api_key="none", max_retries=0)
        keys = {"model": "model", "stream": True}
        streams = [
            client.chat.completions.create(**said("hi"), **keys),
            client.completions.create(prompt="hi", **keys),
        ]
        responses, events = client.responses.create(input="hi", **keys), []
        self.server.process.terminate()
        for stream in streams:
            with self.assertRaisesRegex(openai.APIError, "the server is stopping"):
                list(stream)
        with self.assertRaisesRegex(Exception, "incomplete chunked read|Connection error"):
            events.extend(responses)
        self.assertEqual(events[-1].type, "response.failed")
        self.assertEqual(events[-1].response.error.message, "the server is stopping")

    def test_a_whole_number_in_any_notation(self):
        def text(path, **numbers):
            body = json.dumps(BODIES[path] | {"temperature": 5})[:-1]
            numbers = {"max_tokens": 20, "seed": 1} | numbers
            body += "".join(f', "{name}": {value}' for name, value in numbers.items()) + "}"
            status, reply = self.server.ask(path, body.encode())
            if status != 200:
                return json.loads(reply)["error"]["message"]
            return json.loads(reply).get("choices") or json.loads(reply)["output"][0]["content"]

        large = 2**64 - 3
        flags = "--prompt", "hi", "--max", 20, "--temperature", 5, "--threads", 1, "--seed"
        for seed, spellings in {
            1000: ["1e3", "1000.0", "1.0E+3", "10000e-1", "0.001e6"],
            large: [f"{large}.0", f"1.{str(large)[1:]}e19", "-3", "-0.3e1"],
            0: ["0e999999999999", "-0.0"],
        }.items():
            printed = succeed(self.program, *flags, seed).out[:-1]
            self.assertEqual(text(CHAT, seed=seed)[0]["message"]["content"], printed)
            for path in BODIES:
                for spelling in spellings:
                    self.assertEqual(text(path, seed=spelling), text(path, seed=seed), spelling)
        for spelling in "1.5", "1e-999", 2**64, "2e19":
            self.assertIn("seed must be a whole number", text(CHAT, seed=spelling))
        for path, name in [(CHAT, "n"), (CHAT, "top_k"), (COMPLETIONS, "logprobs")] + [
            (RESPONSES, name) for name in ("max_output_tokens", "top_logprobs")
        ]:
            self.assertEqual(text(path, **{name: "1e1"}), text(path, **{name: 10}), name)

    def test_an_unknown_path_names_those_that_exist(self):
        for path, body in ("/api/tags", None), ("/v1/messages", said("x" * 900_000)):
            status, text = self.server.ask(path, body)
            self.assertEqual(status, 404)
            for route in *(f"POST {each}" for each in BODIES), "GET /v1/models", "POST /complete":
                self.assertIn(route, json.loads(text)["error"]["message"])
        status, text = self.server.ask(CHAT)
        self.assertEqual((status, "takes POST" in text), (405, True))


@slow
class Scripted(ChatCase):
    """With Qwen3's template."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.program = cls.scripted(weights=cls.checkpoint(chat_template(QWEN3)), serve=True)

    def saying(self, script, *flags, **env):
        return self.serve(self.program, *flags, env={"SCRIPT": script} | env)

    def test_a_stop_string_may_have_a_special_token_in_it(self):
        script = "One. \n<|im_start|>user\nTwo."
        server = self.saying(script)
        prompt = "<|im_start|>assistant\n"
        for stop in "<|im_start|>", "\n<|im_start|>", "<|im_start|>user", "<|im_", "e. \n<|im_s":
            expected = script.split(stop)[0]
            raw = answer(server, COMPLETIONS, {"prompt": prompt, "stop": stop})
            self.assertEqual(raw["choices"][0]["text"], expected)
            for tools in [], TOOLS:
                keys = said("Hi", stop=["never", stop], tools=tools)
                whole = chat(server.client(), **keys)
                choice = whole["choices"][0]
                self.assertEqual(choice["message"]["content"], expected, (stop, tools))
                self.assertEqual(choice["finish_reason"], "stop")
                tokens = [reply["usage"]["completion_tokens"] for reply in (whole, raw)]
                self.assertEqual(*tokens)
                chunks = chat(server.client(), **keys, stream=True)
                deltas = (chunk["choices"][0]["delta"]["content"] for chunk in chunks)
                self.assertEqual("".join(deltas), expected)
            reply = answer(server, RESPONSES, {"input": "Hi", "stop": stop})
            self.assertEqual(reply["output"][0]["content"][0]["text"], expected)
        unmet = answer(server, CHAT, said("Hi", stop="<|im_start|>system"))
        self.assertEqual(unmet["choices"][0]["message"]["content"], "One. \nuser\nTwo.")

    def test_the_token_that_ends_a_thought_stops_too(self):
        server = self.saying("<think>\nHm.\n</think>\n\nYes.")
        for stop, content in (None, "Yes."), ("</think>", ""):
            reply = answer(server, CHAT, said("Hi", stop=stop))["choices"][0]["message"]
            self.assertEqual((reply["reasoning_content"], reply["content"]), ("Hm.", content))

    def test_allowed_tools(self):
        def made(mode, *names):
            allowed = [{"type": "function", "function": {"name": name}} for name in names]
            choice = {"type": "allowed_tools", "allowed_tools": {"mode": mode, "tools": allowed}}
            keys = said("Hi", tools=TOOLS, tool_choice=choice, max_tokens=150)
            reply = sent(client.chat.completions, **keys)
            calls = reply["choices"][0]["message"].get("tool_calls", [])
            allowed = [{"type": "function", "name": name} for name in names]
            choice = {"type": "allowed_tools", "mode": mode, "tools": allowed}
            keys = {"tools": FUNCTIONS, "tool_choice": choice, "max_output_tokens": 150}
            output = sent(client.responses, input="Hi", **keys)["output"]
            names = [each["function"]["name"] for each in calls]
            self.assertEqual([item["name"] for item in output if "call_id" in item], names)
            return names

        client = self.saying(hermes(LIMA, SLOW), "--min-confidence", 0, SECOND="1").client()
        self.assertEqual(made("auto", "set_fan", "get_weather"), ["get_weather", "set_fan"])
        self.assertEqual(made("auto", "set_fan"), ["set_fan"])
        self.assertEqual(made("auto"), [])
        server = self.saying("No.", SECOND="1")
        client = server.client()
        self.assertEqual(made("auto", "set_fan"), [])
        self.assertEqual(made("required", "set_fan"), ["set_fan"])
        for mode, tools, cause in [
            ("auto", [{"type": "function", "name": "fly"}], "no tool named 'fly'"),
            ("auto", [{"type": "mcp"}], "functions by name"),
            ("required", [], "at least one"),
            ("none", [], "mode"),
        ]:
            choice = {"type": "allowed_tools", "mode": mode, "tools": tools}
            refusal = server.refusal(CHAT, said("Hi", tools=TOOLS, tool_choice=choice))
            self.assertIn(cause, refusal["message"])

    def test_a_result_that_is_not_text(self):
        def lengths(result):
            messages = [message("user", "Hi"), turn_with(call("set_fan")), message("tool", result)]
            reply = answer(server, CHAT, {"messages": messages, "max_tokens": 1})
            items = [messages[0], made, {"type": "function_call_output", "output": result}]
            usage = answer(server, RESPONSES, {"input": items, "max_tokens": 1})["usage"]
            return reply["usage"]["prompt_tokens"], usage["input_tokens"]

        server = self.saying("Done.")
        made = {"type": "function_call", "call_id": "0", "name": "set_fan", "arguments": "{}"}
        for result, text in (None, ""), (21.5, "21.5"), (False, "false"), ({"a": 1}, '{"a":1}'):
            self.assertEqual(lengths(result), lengths(text), result)
        data = [{"type": "file", "name": "a"}], [{"text": "a", "by": "b"}], {"type": "cat"}
        for result in [{"a": 1}], [1, 2], ["x"], [], *data:
            text = json.dumps(result, separators=(",", ":"))
            self.assertEqual(lengths(result), lengths(text), result)
        self.assertEqual(lengths([{"type": "text", "text": "a"}] * 2), lengths("a\na"))
        image = {"type": "image_url", "image_url": {"url": "data:,"}}
        for result in image, [1, image], [{"type": "file", "file": {"file_id": "a"}}]:
            body = {"messages": [message("user", "Hi"), message("tool", result)]}
            self.assertRegex(server.refusal(CHAT, body)["message"], r"messages\[1\]: .*images")
            body = {"input": [made, made, {"type": "function_call_output", "output": result}]}
            self.assertRegex(server.refusal(RESPONSES, body)["message"], r"input\[2\]: .*images")


@slow
class Confidence(ServerCase):
    def test_a_request_sets_its_own_least_confidence(self):
        def fates(server, **more):
            """The calls made and held back, which every endpoint must agree on."""
            server.ask("/reset", {})
            own = answer(server, "/complete", {"input": request} | more)
            made, held = len(own["function_calls"]), own.get("suppressed_calls") or None
            reply = answer(server, CHAT, said(request, **more))
            calls = reply["choices"][0]["message"].get("tool_calls", [])
            self.assertEqual((len(calls), reply.get("suppressed_calls")), (made, held))
            chunks = events_in(server.ask(CHAT, said(request, stream=True, **more))[1])
            calls = [c for e in chunks for c in e["choices"][0]["delta"].get("tool_calls", [])]
            self.assertEqual(sum("id" in each for each in calls), made)
            self.assertEqual(chunks[-1].get("suppressed_calls"), held)
            body = {"input": request} | more
            streamed = events_in(server.ask(RESPONSES, body | {"stream": True})[1])[-1]["response"]
            for reply in answer(server, RESPONSES, body), streamed:
                calls = [item for item in reply["output"] if "call_id" in item]
                self.assertEqual((len(calls), reply.get("suppressed_calls")), (made, held))
            return made, held

        program, request = self.build(**TINY_HOME, serve=True), "Set a timer for 5 minutes"
        made, held = (1, None), (0, [call("start_timer", minutes=5)])
        flags = "--threads", 1, "--parallel", 1
        server = self.serve(program, *flags)
        self.assertEqual([fates(server, min_confidence=1), fates(server)], [held, made])
        server = self.serve(program, *flags, "--min-confidence", 1)
        self.assertEqual([fates(server, min_confidence=0), fates(server)], [made, held])
        past = [message("user", request), turn_with(*held[1]), message("tool", None)]
        self.assertEqual(server.ask(CHAT, {"messages": past})[0], 200)
        for value in -1, 1.5, "0.5":
            for path, body in (CHAT, said(request)), ("/complete", {"input": request}):
                refusal = server.refusal(path, body | {"min_confidence": value})
                self.assertIn("min_confidence", refusal["message"])
