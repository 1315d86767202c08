"""Requests that share passes get the bytes that they would alone."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

from calling import tool
from checkpoints import LLAMA, write_llama, write_tokenizer
from serving import CHAT, ServerCase, choice, said
from speculation_case import SCHEMA
from support import CC, ROOT, SANITIZE, UNSANITIZED, archive, slow, steady, succeed
from texts import TEMPLATES, tokenizer_variant

SETTINGS = [
    {},
    {"temperature": 1, "seed": 4},
    {"frequency_penalty": 0.002},
    {"json_schema": SCHEMA},
    {"stop": "e"},
]
BODIES = [
    said("a b c " * (1 + 9 * (n % 5)) + str(n), max_tokens=4 + n, **SETTINGS[n % 7 % 5])
    for n in range(32)
]
RAW = {"max_tokens": 9, "echo": True, "logprobs": 2}
ITEMS = {"max_output_tokens": 12, "top_logprobs": 1}
REQUESTS = [(CHAT, body) for body in BODIES] + [
    (CHAT, said("a b c", max_tokens=9, n=2, temperature=1, seed=1, logprobs=True)),
    (CHAT, said("a b", max_tokens=20, logit_bias={"70": 0.5}, json_schema=SCHEMA)),
    ("/v1/completions", RAW | {"prompt": "a b c " * 12}),
    ("/v1/completions", RAW | {"prompt": [[5, 6, 7], [8]], "stop": "e"}),
    ("/v1/responses", ITEMS | {"input": "a b a b"}),
    ("/v1/responses", ITEMS | {"input": "a", "text": {"format": {"type": "json_object"}}}),
]


@slow
class ContinuousBatching(ServerCase):
    def crowd(self, server, expected, count):
        def one(number):
            chance = random.Random(number)
            which, kind = chance.randrange(len(REQUESTS)), chance.randrange(8)
            if kind == 0:
                server.refusal(CHAT, chance.choice([said(7), said("so on " * 3000)]))
            elif kind == 1:  # left in mid-stream
                path, body = REQUESTS[which]
                with server.open(path, body | {"stream": True}) as client:
                    client.recv(1)
            else:
                self.assertEqual(choice(server, REQUESTS[which]), expected[which], which)

        with ThreadPoolExecutor(32) as clients:
            list(clients.map(one, range(count)))

    def test_alone_and_among_31_others(self):
        folder = write_llama(self.folder(), LLAMA["gemma3"] | {"vocab_size": 640})
        write_tokenizer(folder, tokenizer_variant("plain"), TEMPLATES["chatml"])
        spec = self.spec(weights=folder, max_seq_len=500, serve=True)
        program = self.compile(spec, "--cc", UNSANITIZED)
        alone = self.serve(program, "--parallel", 1, "--speculate", 0)
        expected = [choice(alone, request) for request in REQUESTS]
        self.assertGreater(len({json.dumps(each) for each in expected}), 16)
        if SANITIZE:
            for compiler in " ".join(CC), "ccache clang -fsanitize=thread":
                server = self.serve(self.compile(spec, "--cc", compiler), "--threads", 2)
                self.crowd(server, expected, 100)
            return
        self.crowd(self.serve(program, "--parallel", 32, "--threads", 2), expected, 200)
        server = self.serve(program, "--threads", 1)
        self.crowd(server, expected, 500)
        early = server.figure("VmRSS")
        self.crowd(server, expected, 3000)
        print(f"resident: {early} KiB, and 3,000 requests later {server.figure('VmRSS')}")
        self.assertLess(server.figure("VmRSS") - early, 4000)


class Needle(ServerCase):
    def test_taps_engrams_and_probes_stay_with_their_sequence(self):
        spec = self.spec(weights=archive("third"), outputs=["executable", "static"], serve=True)
        program, source = self.compile(spec), ROOT / "tests/clients/batching.c"
        folder = program.parent
        client = folder / "client"
        succeed(*CC, source, f"-I{folder}/src", folder / "libmodel.a", "-pthread", "-o", client)
        self.assertEqual(succeed(client).out, "alike\n")
        tools = [
            tool(f"tool_{n}", level={"type": "boolean"}) for n in range(7)
        ]  # some are retrieved

        def answer(server, n):
            if n % 4 == 3:
                return json.loads(server.ask("/v1/embeddings", {"input": "a b " * n})[1])
            body = said("a b c " * n + str(n), tools=tools[: 1 + n % 7], max_tokens=280 + n)
            body |= {"temperature": n % 4, "seed": n}
            return steady(json.dumps(json.loads(server.ask(CHAT, body)[1])["needle"]))

        alone = self.serve(program, "--parallel", 1, "--speculate", 0, "--threads", 1)
        expected, server = (
            [answer(alone, n) for n in range(16)],
            self.serve(program, "--threads", 2),
        )
        self.assertGreater(len({json.dumps(each) for each in expected}), 8)
        with ThreadPoolExecutor(16) as clients:
            self.assertEqual(list(clients.map(lambda n: answer(server, n), range(16))), expected)
