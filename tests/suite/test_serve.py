"""--serve"""

import http.client
import json
import random
import socket
import time
from concurrent.futures import ThreadPoolExecutor

from calling import held_out
from checkpoints import LLAMA, write_llama, write_tokenizer
from serving import CHAT, TOO_LONG, ServerCase, said
from support import CC, SANITIZE, TINY_HOME, UNSANITIZED, run, slow, steady, succeed
from texts import TEMPLATES, tokenizer_variant

# For each field, a value that asks for nothing and one that would change the answer.
UNHONOURED = {
    "n": (1, 0),
    "best_of": (1, 2),
    "echo": (False, True),
    "typical_p": (1, 0.9),
    "mirostat": (0, 2),
    "dry_multiplier": (0, 0.8),
    "logit_bias": ({}, [[5, 1]]),
    "logprobs": (False, 1),
    "top_logprobs": (0, 3),
    "grammar": ("", 'root ::= "a"'),
    "ignore_eos": (False, True),
    "functions": ([], [{"name": "f"}]),
    "function_call": ("none", {"name": "f"}),
    "tool_choice": ("auto", "required"),
    "enable_thinking": (False, True),
    "chat_template_kwargs": ({"enable_thinking": False}, {"enable_thinking": True}),
    "reasoning_effort": ("none", "high"),
    "modalities": (["text"], ["text", "audio"]),
    "web_search_options": (None, {}),
    "verbosity": ("medium", "low"),
    "add_generation_prompt": (True, False),
    "continue_final_message": (False, True),
    "stream": (False, "true"),
}


class Cactus(ServerCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.program = cls.build(**TINY_HOME, serve=True)

    def test_complete_and_reset(self):
        server, lines = self.serve(self.program), ['note: café "B" C:\\dir', "[true]"]
        expected = [
            steady(line) for line in succeed(self.program, stdin="\n".join(lines)).out.splitlines()
        ]
        for _ in range(2):
            bodies = rb'{ "input" : "note: caf\u00e9 \"B\" C:\\dir" }', {"input": lines[1]}
            self.assertEqual(
                [steady(server.ask("/complete", body)[1]) for body in bodies], expected
            )
            self.assertEqual(server.ask(CHAT, said("timer for 5 minutes"))[0], 200)
            self.assertEqual(server.ask("/reset", b"")[0], 200)
        self.assertEqual(server.ask("/complete", {})[0], 400)
        status, text = server.ask("/complete", {"input": "so on " * 9000})
        self.assertEqual((status, json.loads(text)["error_code"]), (400, "context_overflow"))
        self.assertEqual(
            [server.ask(path)[0] for path in ("/health", "/complete", "/x")], [200, 405, 404]
        )

    def test_fields_for_needle(self):
        server, text = self.serve(self.program), "Set a timer for 5 minutes"
        for name, more in {
            "tool_choice": {"tool_choice": "required", "tools": []},
            "functions": {"functions": [{"name": "f"}]},
            "function_call": {"function_call": "none"},
            "enable_thinking": {"enable_thinking": False},
            "logprobs": {"logprobs": True},
        }.items():
            self.assertIn(name, server.refusal(CHAT, said(text, **more))["message"])
        self.assertEqual(server.refusal(CHAT, said("so on " * 3000))["code"], TOO_LONG)
        facts, turn = {"role": "system", "content": "It is noon."}, said(text)["messages"][0]
        early, late = (
            json.loads(server.ask(CHAT, {"messages": messages})[1])
            for messages in ([facts, turn], [turn, facts])
        )
        self.assertEqual(steady(json.dumps(late["needle"])), steady(json.dumps(early["needle"])))
        self.assertEqual(late["usage"]["total_tokens"], early["usage"]["total_tokens"])

    def test_a_web_page_cannot_drive_it(self):
        server = self.serve(self.program)
        for headers in (
            {"Origin": "http://example.org"},
            {"Origin": "null"},
            {"Host": "127.0.0.1.example.org"},
        ):
            self.assertEqual(server.ask("/reset", b"", **headers)[0], 403)

    def test_origins_that_are_allowed(self):
        named = "http://localhost:5173/, HTTPS://App.example:443"
        server = self.serve(self.program, "--allow-origin", named, env={"NEEDLEGEN_API_KEY": "k"})
        key, allowed = {"Authorization": "Bearer k"}, "Access-Control-Allow-Origin"
        wish = {"Access-Control-Request-Method": "POST"}
        wish |= {"Access-Control-Request-Headers": "authorization,x-stainless-os"}
        for origin in "http://localhost:5173", "https://app.example":
            status, _, headers = server.send("OPTIONS", CHAT, Origin=origin, **wish)
            self.assertEqual((status, headers[allowed]), (204, origin))
            self.assertEqual(
                headers["Access-Control-Allow-Headers"], "authorization,x-stainless-os"
            )
            self.assertIn("POST", headers["Access-Control-Allow-Methods"])
            for body, more, expected in (
                (said("hi"), key, 200),
                (said("hi", stream=True), key, 200),
                ({}, key, 400),
                (said("hi"), {}, 401),
            ):
                status, _, headers = server.send("POST", CHAT, body, Origin=origin, **more)
                self.assertEqual((status, headers[allowed]), (expected, origin))
        for origin in (
            "http://localhost:517",
            "http://app.example",
            "https://app.example.org",
            "null",
        ):
            for method in "OPTIONS", "POST":
                status, _, headers = server.send(method, "/reset", Origin=origin, **key)
                self.assertEqual((status, headers[allowed]), (403, None))
        anyone = self.serve(self.program, "--allow-origin", "*", env={"NEEDLEGEN_API_KEY": "k"})
        self.assertEqual(anyone.ask("/v1/models", Origin="http://a.example", **key)[0], 200)
        for origin, cause in {
            "*": "needs an API key",
            "null": "needs an API key",
            "localhost:5173": "such as",
            "http://a.example/page": "such as",
            "http://*.example": "such as",
            "": "such as",
        }.items():
            result = run(self.program, "--serve", "--port", 0, "--allow-origin", origin)
            self.assert_fails(result, "--allow-origin", cause, status=2)

    def test_another_host_needs_a_key(self):
        self.assert_fails(
            run(self.program, "--serve", "--host", "localhost"), "needs an API key", status=2
        )
        key = self.file("key", "secret\r\n")
        for server in (
            self.serve(self.program, "--api-key-file", key),
            self.serve(self.program, env={"NEEDLEGEN_API_KEY": "secret"}),
        ):
            keys = "secret", "secre", "secretsecret", ""
            self.assertEqual(
                [server.ask("/v1/models", Authorization=f"Bearer {k}")[0] for k in keys],
                [200, 401, 401, 401],
            )
        self.assert_fails(
            run(self.program, "--serve", "--port", server.port), "cannot listen", "in use"
        )

    def test_a_tool_round_trip_with_the_openai_client(self):
        client = self.serve(self.program).client()
        tools = [
            {"type": "function", "function": t} for t in json.loads(TINY_HOME["tools"].read_text())
        ]
        messages = said("Set a timer for 5 minutes")["messages"]
        keys = {"model": client.models.list().data[0].id, "messages": messages, "tools": tools}
        choice = client.chat.completions.create(**keys).choices[0]
        (call,) = choice.message.tool_calls
        self.assertEqual(
            (choice.finish_reason, call.function.name, call.function.arguments),
            ("tool_calls", "start_timer", '{"minutes":5}'),
        )
        chunks = client.chat.completions.create(**keys, stream=True)
        parts = [c.function for chunk in chunks for c in chunk.choices[0].delta.tool_calls or []]
        self.assertEqual(parts[0].name, "start_timer")
        self.assertEqual("".join(part.arguments for part in parts), '{"minutes":5}')
        forced = client.chat.completions.create(
            **keys, tool_choice={"type": "function", "function": {"name": "set_light"}}
        )
        self.assertEqual(forced.choices[0].message.tool_calls[0].function.name, "set_light")
        messages += [
            choice.message,
            {"role": "tool", "tool_call_id": call.id, "content": '{"ok": true}'},
        ]
        last = client.chat.completions.create(**keys)
        self.assertEqual((last.choices[0].finish_reason, last.needle["type"]), ("stop", "respond"))

    def test_a_tool_round_trip_of_responses(self):
        client = self.serve(self.program).client()
        items = said("Set a timer for 5 minutes")["messages"]
        with client.responses.stream(model="model", input=items) as stream:
            (call,) = stream.get_final_response().output
        self.assertEqual((call.name, call.arguments), ("start_timer", '{"minutes":5}'))
        result = {"type": "function_call_output", "call_id": call.call_id, "output": '{"ok": true}'}
        last = client.responses.create(model="model", input=[*items, call, result])
        self.assertEqual((last.status, last.needle["type"]), ("completed", "respond"))
        self.assertGreater(last.usage.input_tokens_details.cached_tokens, 0)


class Chat(ServerCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        # It has no stop token, and a narrow band that its cache wraps around.
        shape = {
            "vocab_size": 640,
            "max_position_embeddings": 1 << 20,
            "layer_types": ["sliding_attention"] * 3,
        }
        folder = write_llama(cls.folder(), LLAMA["gemma3"] | shape)
        write_tokenizer(
            folder, tokenizer_variant("plain"), TEMPLATES["chatml"].replace("<|im_end|>", ".")
        )
        (folder / "generation_config.json").write_text('{"eos_token_id": []}')
        cls.program = cls.build(weights=folder, serve=True, max_seq_len=1 << 20)

    def content(self, server, body):
        return json.loads(server.ask(CHAT, body)[1])["choices"][0]["message"]["content"]

    def test_a_reused_prefix_changes_nothing(self):
        server, flags = self.serve(self.program), ["--temperature", 1, "--seed", 7, "--max", 20]
        for words, most in (30, 20), (31, 900), (32, 20), (400, 20), (401, 20), (30, 20):
            flags[-1], text = most, "word " * words
            expected = succeed(self.program, "--prompt", text, *flags).out[:-1]
            self.assertEqual(
                self.content(server, said(text, temperature=1, seed=7, max_tokens=most)), expected
            )

    def test_a_stream_and_a_stop_string(self):
        server, body = self.serve(self.program), said("hi", max_tokens=60, temperature=1, seed=1)
        whole = self.content(server, body)
        for stop in None, whole[40:47]:
            *events, done, _ = server.ask(CHAT, body | {"stream": True, "stop": stop})[1].split(
                "\n\n"
            )
            choices = [json.loads(event.removeprefix("data: "))["choices"][0] for event in events]
            self.assertEqual(
                "".join(c["delta"]["content"] for c in choices),
                whole.split(stop)[0] if stop else whole,
            )
            self.assertEqual(
                (choices[-1]["finish_reason"], done), ("stop" if stop else "length", "data: [DONE]")
            )

    def test_a_field_is_neutral_or_refused_by_name(self):
        server, body = self.serve(self.program), said("hi", max_tokens=8)
        neutral = {name: values[0] for name, values in UNHONOURED.items()}
        neutral |= {"user": "u", "store": True, "cache_prompt": False, "mirostat_tau": 5}
        self.assertEqual(self.content(server, body | neutral), self.content(server, body))
        for name, (_, value) in UNHONOURED.items():
            self.assertIn(name, server.refusal(CHAT, body | {name: value})["message"])
        for name in "function_call", "audio", "refusal", "tool_calls":
            past = [{"role": "assistant", "content": "a", name: [{}]}, *body["messages"]]
            self.assertIn(name, server.refusal(CHAT, body | {"messages": past})["message"])

    def test_other_ways_to_ask_the_same(self):
        server = self.serve(self.program, "--max", 3, "--top-k", 1)
        body = said("a\nb", max_tokens=30, temperature=1, seed=1, top_k=0)
        whole, parts = self.content(server, body), [{"type": "text", "text": t} for t in "ab"]
        self.assertEqual(self.content(server, body | said(parts, top_k=-1)), whole)
        self.assertEqual(self.content(server, body | {"max_tokens": None, "n_predict": 30}), whole)
        stops = ["zz1", "zz2", "zz3", "", whole[20:26]]
        self.assertEqual(
            self.content(server, body | {"max_tokens": -1, "stop": stops}),
            whole.split(stops[-1])[0],
        )
        self.assertNotEqual(*(self.content(server, body | {"seed": -1}) for _ in range(2)))
        plain, empty = (
            body | {"messages": [{"role": "assistant", "content": "a"} | more, *body["messages"]]}
            for more in ({}, {"tool_calls": [], "refusal": None, "function_call": None})
        )
        self.assertEqual(self.content(server, empty), self.content(server, plain))

    def test_each_place_for_a_schema(self):
        server, schema = self.serve(self.program), {"const": {"a": 17}}
        for more in (
            {"json_schema": schema},
            {"json_schema": schema, "response_format": {"type": "json_object"}},
            {"response_format": {"type": "json_object", "schema": schema}},
            {"response_format": {"type": "json_schema", "schema": schema}},
            {"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}},
        ):
            answer = self.content(server, said("hi", max_tokens=200, **more))
            self.assertEqual(json.loads(answer), {"a": 17})
        for shape in {"type": "text", "schema": schema}, {"type": "json_schema"}, {"type": "x"}:
            refusal = server.refusal(CHAT, said("hi", response_format=shape))
            self.assertIn("response_format", refusal["message"])

    def test_a_client_that_closes_its_sending_half(self):
        server, body = self.serve(self.program), said("hi", max_tokens=9)
        expected = self.content(server, body)
        for wait in 0, 1.5:  # the second outlasts the server's check that the client is there
            busy = server.open(CHAT, said("hi", max_tokens=10**6 if wait else 1, stream=True))
            busy.recv(1)
            with server.open(CHAT, body) as client:
                client.shutdown(socket.SHUT_WR)
                time.sleep(wait)
                busy.close()
                response = http.client.HTTPResponse(client)
                response.begin()
                self.assertEqual(json.load(response)["choices"][0]["message"]["content"], expected)

    def test_overload_leaving_and_stopping(self):
        server, endless = self.serve(self.program, "--threads", 2), said("hi", max_tokens=10**6)
        running = server.open(CHAT, endless | {"stream": True})
        self.assertIn(b" 200 ", running.recv(100))
        waiting = [server.open(CHAT, endless) for _ in range(80)]  # 8 slots, 64 waiting
        time.sleep(1)
        self.assertEqual([server.ask(CHAT, endless)[0], server.ask("/health")[0]], [503, 200])
        for client in *waiting, running:
            client.close()
        time.sleep(1)
        self.assertEqual(server.ask(CHAT, said("hi", max_tokens=1))[0], 200)
        time.sleep(0.5)
        idle = server.ticks()
        time.sleep(1)
        self.assertEqual(server.ticks(), idle)
        with server.open(CHAT, endless) as first, server.open(CHAT, endless) as second:
            time.sleep(0.5)
            server.stop()
            self.assertNotIn(b" 200 ", first.recv(100) + second.recv(100))

    def test_other_builds_have_no_server(self):
        self.assert_fails(run(self.build(**TINY_HOME), "--serve"), "serve: true", status=2)
        self.assert_refused(
            self.spec(**TINY_HOME, serve=True, target="wasm32-wasi"), "Linux executable"
        )


@slow
class BatchingUnderLoad(ServerCase):
    BAD = [
        b"{",
        b"\xff",
        b"[" * 100,
        b" " * (1 << 20) + b"{}",
        {"messages": []},
        said(7),
        said("a\0"),
        said("x", temperature=-1),
        said("x", n=129),
        said("x", tools=[{}]),
        said("x", response_format={"type": "json_schema", "json_schema": {"schema": {"not": {}}}}),
        said("so on " * 3000),
    ]

    def crowd(self, server, expected, count):
        def one(number):
            chance = random.Random(number)
            text, kind = chance.choice(list(expected)), chance.randrange(10)
            if kind == 0:
                self.assertIn(server.ask(CHAT, chance.choice(self.BAD))[0], (400, 413))
            elif kind == 1:  # cut, or left before the answer
                server.open(CHAT, said(text), chance.choice([None, 999])).close()
            elif kind == 2:  # slow
                with server.open(CHAT, said(text), len(json.dumps(said(text))) + 2) as client:
                    for _ in range(2):
                        time.sleep(0.02)
                        client.sendall(b" ")
                    self.assertIn(b" 200 ", client.recv(100))
            elif kind == 3:
                with socket.create_connection(("127.0.0.1", server.port)) as client:
                    client.sendall(
                        b"POST /complete HTTP/1.1\r\nHost: localhost\r\nContent-Length: x\r\n\r\n"
                    )
                    self.assertIn(b" 400 ", client.recv(100))
            else:
                answer = json.loads(server.ask(CHAT, said(text))[1])["needle"]
                self.assertEqual(steady(json.dumps(answer)), expected[text])

        with ThreadPoolExecutor(32) as clients:
            list(clients.map(one, range(count)))

    def test_32_clients(self):
        spec = self.spec(**TINY_HOME, serve=True)
        program = self.compile(spec, "--cc", UNSANITIZED)
        expected = {
            text: steady(succeed(program, "--prompt", text).out) for text, _ in held_out()[:40]
        }
        if SANITIZE:  # instrumented kernels compile slowly, and tiles of one token are less code
            spec = self.spec(**TINY_HOME, serve=True, tiles={"tokens": 1})
            for compiler in " ".join(CC), "ccache clang -fsanitize=thread":
                self.crowd(
                    self.serve(self.compile(spec, "--cc", compiler), "--threads", 2), expected, 300
                )
            return
        server = self.serve(program)
        self.crowd(server, expected, 1000)
        early = server.figure("VmRSS")
        self.crowd(server, expected, 5000)
        print(f"resident: {early} KiB, and 5,000 requests later {server.figure('VmRSS')}")
        self.assertLess(server.figure("VmRSS") - early, 4000)
