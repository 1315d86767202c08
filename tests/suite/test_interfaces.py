"""Sends the same requests through the command line, C, Python, Java, JavaScript and the server,
and checks that every answer is the same, down to the bits of its log-probabilities. Other modules
check those answers against the references; this one checks that no interface loses or changes an
option on its way to ng_ask.

A request is a dict. `text` lists its messages, which are the turns of one conversation, or
separate conversations if it has `many`. `choices` makes it a classification. `load` and `save`
name the files of a state to start from and to end in. The other keys are options, by their Python
names. Each interface returns a list with an item for each message. After a `load`, a library first
lists its session's messages and position."""

import json
import re
import sys
import zipfile
from functools import partial

from calling import tool
from devices import DeviceCase
from packages import chat_model, compile_java, run_module
from serving import CHAT, ServerCase
from support import ROOT, UNSANITIZED, need, slow, succeed, tokenize

FAN = tool("set_fan", speed={"type": "integer", "minimum": 0, "maximum": 5})
SCHEMA = tool("", urgent={"type": "boolean"}, team={"enum": ["café", "sales"]})["parameters"]
PLAIN = {"text": ["Is the café 😀 open?"], "max_tokens": 24}
SAMPLED = PLAIN | {"temperature": 1.5, "seed": 2**63 + 5}
FLAGS = {"max_tokens": "--max", "choices": "--choose", "load": "--state", "save": "--state"}

PYTHON = """
import json, pathlib, sys, model
request = json.load(sys.stdin)
texts, choices, many, stream, load, save = (
    request.pop(key, None) for key in ("text", "choices", "many", "stream", "load", "save")
)
session = model.Session(threads=1, tools=request.pop("tools", None))
def scores(token):
    return [token.bytes.hex(), token.logprob, *(x for t in token.alternatives for x in scores(t))]
def describe(answer, text=None):
    return dict(
        text=answer.text if text is None else text,
        truncated=answer.truncated,
        dropped=answer.dropped_messages,
        calls=[[call["name"], call["arguments"]] for call in answer.function_calls],
        logprobs=list(map(scores, answer.logprobs)),
    )
def turn(text):
    if choices:
        return session.choose(text, choices)
    if stream:
        pieces = "".join(session.stream(text, **request))
        return describe(session.last_answer, pieces)
    return describe(session.chat(text, **request))
out = []
if load:
    session.load(pathlib.Path(load))
    out.append([session.messages, session.position])
out += map(describe, session.chat_many(texts, **request)) if many else map(turn, texts)
if save:
    session.save(save)
print(json.dumps(out))
"""

# `await` lets the one function drive both the direct module and the worker.
JAVASCRIPT = """
import { deepStrictEqual } from "node:assert";
import { readFileSync } from "node:fs";
import * as module from "./model.mjs";
const { text: texts, choices, many, stream, tools, seed, load, save, ...rest } = JSON.parse(readFileSync(0));
const camelCase = ([name, value]) => [name.replace(/_(.)/g, (_, c) => c.toUpperCase()), value];
const options = { ...Object.fromEntries(Object.entries(rest).map(camelCase)), seed: seed && BigInt(seed) };
const scores = (t) => [Buffer.from(t.bytes).toString("hex"), t.logprob, ...t.alternatives.flatMap(scores)];
const describe = ({ text, truncated, droppedMessages, functionCalls, logprobs }) => ({
  text, truncated, dropped: droppedMessages, calls: functionCalls.map(Object.values), logprobs: logprobs.map(scores),
});
async function perform(model) {
  const out = [];
  if (tools) await model.setTools(tools);
  if (load) {
    await model.load(load);
    out.push([await model.messages(), await model.position()]);
    await model.reset();
    await model.load(Uint8Array.from([0, ...readFileSync(load)]).subarray(1));
    deepStrictEqual([[await model.messages(), await model.position()]], out);
  }
  if (many) return (await model.chatMany(texts, options)).map(describe);
  for (const text of texts) {
    let pieces = "";
    const onText = stream && ((piece) => (pieces += piece));
    if (choices) out.push(await model.choose(text, choices));
    else out.push({ ...describe(await model.ask(text, { ...options, onText })), ...(stream && { text: pieces }) });
  }
  if (save) {
    await model.save(save);
    deepStrictEqual(await model.save(), new Uint8Array(readFileSync(save)));
  }
  return out;
}
console.log(JSON.stringify(await perform(await module[process.env.LOADER]())));
"""


def json_values(text):
    """The JSON values that follow each other in the text. One may take several lines."""
    values = []
    while text := text.lstrip():
        value, end = json.JSONDecoder().raw_decode(text)
        values.append(value)
        text = text[end:]
    return values


def pairs(request):
    """The request as names and values in turn, for the clients that have no JSON parser."""
    for name, value in request.items():
        if name == "logit_bias":
            value = [f"{token}={bias}" for token, bias in value.items()]
        elif name in ("schema", "tools"):
            value = json.dumps(value)
        for item in value if isinstance(value, list) else [value]:
            yield from (name, str(item))


def described(text, truncated, calls, logprobs, dropped=0):
    """An answer from its parts, whose log-probabilities are in the form of OpenAI's API."""

    def scores(token):
        others = [value for top in token.get("top_logprobs", []) for value in scores(top)]
        return [bytes(token["bytes"]).hex(), token["logprob"], *others]

    return {
        "text": text,
        "truncated": truncated,
        "dropped": dropped,
        "calls": calls,
        "logprobs": list(map(scores, logprobs)),
    }


@slow
class Interfaces(DeviceCase, ServerCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        keys = chat_model(cls.folder()) | {"max_seq_len": 1024}
        cls.web = cls.cross("wasm32-wasi", **keys).parent
        spec = cls.spec(**keys, serve=True, outputs=["executable", "static", "python", "jni"])
        cls.program = cls.compile(spec, "--cc", UNSANITIZED)
        cls.native, cls.clients = cls.program.parent, cls.folder()
        source, library = ROOT / "tests/clients/requests.c", cls.native / "libmodel.a"
        succeed("clang", "-I", cls.native, source, library, "-pthread", "-o", cls.clients / "c")
        compile_java(cls.native, cls.clients, "Requests.java")
        with zipfile.ZipFile(next(cls.native.glob("*.whl"))) as wheel:
            wheel.extractall(cls.clients)

    def through_program(self, request):
        flags, lines = [], "".join(f"{text}\n" for text in request["text"])
        for name, value in request.items():
            flag = FLAGS.get(name, f"--{name}")
            if name in ("schema", "tools"):
                flags += [flag, self.file("file.json", json.dumps(value))]
            elif name == "logit_bias":
                flags += ["--logit-bias", ",".join(list(pairs({name: value}))[1::2])]
            elif name not in ("text", "stream"):
                for item in value if isinstance(value, list) else [value]:
                    flags += [flag.replace("_", "-"), *([] if item is True else [item])]
        if "choices" in request:
            printed = succeed(self.program, *flags, stdin=lines).out
            return [line["shares"] for line in json_values(printed)]
        # Only with --logprobs does the program say whether each answer was cut short.
        flags += [] if "logprobs" in request else ["--logprobs", 0]
        result = succeed(self.program, *flags, stdin=lines)
        answers = [
            described(
                line["text"],
                line["truncated"],
                [[call["name"], call["arguments"]] for call in line.get("function_calls", [])],
                line["logprobs"] if "logprobs" in request else [],
            )
            for line in json_values(result.out)
        ]
        if note := re.search(r"(\d+) oldest messages were dropped", result.err):
            answers[-1]["dropped"] = int(note[1])
        return answers

    def through_c(self, request):
        words = pairs({name: value for name, value in request.items() if name != "stream"})
        lines = json_values(succeed(self.clients / "c", *words).out)
        return sorted(lines, key=lambda line: line.pop("index") if "index" in line else -1)

    def python(self, script, *paths, **more):
        env = {"PYTHONPATH": ":".join(map(str, [self.clients, *paths]))}
        return json.loads(succeed(sys.executable, "-X", "dev", "-c", script, env=env, **more).out)

    def java(self, *arguments, **more):
        flags = "-Xcheck:jni", "-Xint", f"-Djava.library.path={self.native}", "-cp", self.clients
        return json_values(succeed("java", *flags, "Requests", *arguments, **more).out)

    def through_server(self, server, request):
        body = {k: v for k, v in request.items() if k not in ("text", "many", "schema", "stream")}
        if "schema" in request:
            body["response_format"] = {"type": "json_schema", "schema": request["schema"]}
        if body.pop("truncate", False):
            body["truncation"] = "auto"
        if "logprobs" in request:
            body |= {"logprobs": True, "top_logprobs": request["logprobs"]}
        if "tools" in request:
            body["tools"] = [{"type": "function", "function": each} for each in request["tools"]]
            body["tool_choice"] = {"type": "function", "function": {"name": body["tool_choice"]}}
        messages = []
        for text in request["text"]:
            messages = [*([] if "many" in request else messages), {"role": "user", "content": text}]
            path = "/v1/choose" if "choices" in request else CHAT
            status, reply = server.ask(path, body | {"messages": messages})
            self.assertEqual(status, 200, reply)
            if "choices" in request:
                yield json.loads(reply)["shares"]
                continue
            choice = json.loads(reply)["choices"][0]
            messages.append(choice["message"])
            calls = [call["function"] for call in choice["message"].get("tool_calls") or []]
            yield described(
                choice["message"]["content"] or "",
                choice["finish_reason"] == "length",
                [[call["name"], json.loads(call["arguments"])] for call in calls],
                (choice.get("logprobs") or {}).get("content", []),
                json.loads(reply).get("dropped_messages", 0),
            )

    def through_javascript(self, loader, request):
        # A JavaScript number cannot hold a seed of 64 bits.
        exact = request | ({"seed": str(request["seed"])} if "seed" in request else {})
        return run_module(self.web, JAVASCRIPT, stdin=json.dumps(exact), env={"LOADER": loader})

    def libraries(self):
        return {
            "C": self.through_c,
            "Python": lambda request: self.python(PYTHON, stdin=json.dumps(request)),
            "Java": lambda request: self.java(stdin="".join(f"{w}\n" for w in pairs(request))),
            "JavaScript": partial(self.through_javascript, "load"),
            "JavaScript's worker": partial(self.through_javascript, "loadInWorker"),
        }

    def agreed(self, server, request):
        """Checks that all interfaces give the same answers to the request, and returns them."""
        expected = self.through_program(request)
        self.assertEqual(len(expected), len(request["text"]))
        for name, through in self.libraries().items():
            self.assertEqual(through(request), expected, f"{name} differs for {request}")
        served = list(self.through_server(server, request))
        self.assertEqual(served, expected, f"the server differs for {request}")
        return expected

    def test_all_six_give_the_same_answers(self):
        """Each request also shows that its option took effect, or all six could ignore it alike."""
        server = self.serve(self.program)

        def agreed(request, **more):
            return self.agreed(server, request | more)

        [plain], [sampled] = agreed(PLAIN), agreed(SAMPLED)
        self.assertNotEqual(plain["text"], sampled["text"])

        stop = re.findall(r"[a-z]{2}", sampled["text"])[-1]
        options = {"stop": ["never said", stop], "logprobs": 2}
        [stopped] = agreed(SAMPLED, **options)
        self.assertEqual(stopped["text"], sampled["text"].split(stop)[0])
        self.assertEqual((sampled["truncated"], stopped["truncated"]), (True, False))
        self.assertEqual({len(token) for token in stopped["logprobs"]}, {6})
        self.assertEqual(agreed(SAMPLED, **options, stream=True), [stopped])

        [letter], [other] = tokenize(self.program, "x"), tokenize(self.program, "y")
        [biased] = agreed(PLAIN, logit_bias={letter: 100, other: -2.5})
        self.assertEqual(biased["text"], "x" * 24)

        [value] = agreed(PLAIN, schema=SCHEMA, max_tokens=200)
        self.assertEqual(list(json.loads(value["text"])), ["urgent", "team"])

        [called] = agreed(PLAIN, tools=[FAN], tool_choice="set_fan", max_tokens=200)
        self.assertEqual([(n, list(a)) for n, a in called["calls"]], [("set_fan", ["speed"])])

        texts = ["One", *PLAIN["text"], "Three " * 40]
        many = agreed(SAMPLED, text=texts, many=True)
        self.assertEqual((many[1], len({answer["text"] for answer in many})), (sampled, 3))
        values = agreed(SAMPLED, text=texts, many=True, schema=SCHEMA, max_tokens=200, logprobs=1)
        self.assertEqual([len(json.loads(value["text"])) for value in values], [2, 2, 2])

        [shares] = agreed({"text": PLAIN["text"], "choices": ["a", "b", "é"]})
        self.assertAlmostEqual(sum(shares.values()), 1, 5)
        self.assertEqual(len(set(shares.values())), 3)

        # A random model's text may tokenise differently when it is sent back, but one letter cannot.
        letters = {"max_tokens": 1, "logit_bias": {letter: 100}, "logprobs": 1}
        long = "so on " * (600 // len(tokenize(self.program, " so on")))
        turns = agreed(letters, text=["Hi", long, f"{long}again"], truncate=True)
        self.assertEqual([turn["dropped"] for turn in turns], [0, 0, 4])

        self.check_states(agreed(letters, text=["Café?", "So?"]), letters)

    def check_states(self, turns, options):
        """All interfaces but the server, which has no states, save the same bytes after the first
        of two turns. Each then loads a file that another one saved, and gives the second turn."""
        interfaces = {"the program": self.through_program} | self.libraries()
        paths = [self.folder() / "chat.state" for _ in interfaces]
        for through, path in zip(interfaces.values(), paths, strict=True):
            self.assertEqual(through(options | {"text": ["Café?"], "save": str(path)}), turns[:1])
        self.assertEqual(len({path.read_bytes() for path in paths}), 1)
        messages = [{"role": "user", "content": "Café?"}, {"role": "assistant", "content": "x"}]
        # An answer's last token enters the KV cache with the next turn, so only the prompt is there.
        ids = self.turns(self.program, "--prompt", "Café?", "--max", 1)[1][0]
        for (name, through), path in zip(interfaces.items(), paths[1:] + paths[:1], strict=True):
            *loaded, answer = through(options | {"text": ["So?"], "load": str(path)})
            self.assertEqual(answer, turns[1], name)
            if name != "the program":
                self.assertEqual(loaded, [[messages, len(ids["prompt"])]], name)

    def bad_files(self):
        """Returns a folder with the file `damaged`, a state in which one bit is wrong."""
        path = self.folder() / "damaged"
        succeed(self.program, "--prompt", "Hi", "--max", 1, "--state", path)
        data = bytearray(path.read_bytes())
        data[len(data) // 2] ^= 1
        path.write_bytes(data)
        return path.parent

    def assert_start(self, outcomes, expected):
        starts = {key: str(outcomes[key])[: len(start)] for key, start in expected.items()}
        self.assertEqual(starts, expected)

    def test_python_names_bad_arguments(self):
        expected = {
            "chat('Hi', stop=3)": "TypeError: a stop string must be a str, not int",
            "chat('Hi', stop=['a\\0'])": "BadArgument: a stop string has a NUL",
            "chat('Hi', stop='a' * 257)": "BadArgument: stop must be up to 64 strings",
            "chat('Hi', logprobs=21)": "BadArgument: logprobs must be from 0 to 20",
            "chat('Hi', logprobs=-1)": "BadArgument: logprobs must be from 0 to 20",
            "chat('Hi', logprobs='2')": "TypeError: logprobs must be an int",
            "chat('Hi', logit_bias=[1])": "TypeError: logit_bias must be a dict",
            "chat('Hi', logit_bias={'yes': 1})": "BadArgument: logit_bias: 'yes' is not one of",
            "chat('Hi', logit_bias={2**32: 1})": "BadArgument: logit_bias: '4294967296' is not",
            "chat('Hi', logit_bias={1: 101})": "BadArgument: logit_bias: that of 1 must be",
            "chat_many('Hi')": "TypeError: messages must be a list, not str",
            "chat_many(['Hi', 3])": "TypeError: the message must be a str or a list, not int",
            "chat_many(['Hi', '\\0'])": "BadArgument: the message has a NUL",
            "chat_many(['Hi'], parallel=0)": "BadArgument: parallel must be 1 or more",
            "chat_many(['a', 'b'], top_p=2)": "BatchError: 2 of 2 messages got no answer; "
            "the first is at index 0: top_p must be from 0 to 1",
            "chat('Hi', truncate='no')": "TypeError: truncate must be a bool, not str",
            "load('missing')": "FileNotFoundError: [Errno 2] No such file or directory: 'missing'",
            "load('damaged')": "BadArgument: damaged: the state is damaged",
            "load(None)": "TypeError: expected str, bytes or os.PathLike",
            "save('missing/state')": "FileNotFoundError: [Errno 2]",
            "save('.')": "OSError: [Errno 22] this is not a regular file: '.'",
            "save('a\\0')": "BadArgument: the path has a NUL",
            "choose('Hi', 'yes')": "TypeError: choices must be a list, not str",
            "choose('Hi', ['yes', 1])": "TypeError: a choice must be a str, not int",
            "choose('Hi', ['yes', '\\0'])": "BadArgument: a choice has a NUL",
            "choose('Hi', [])": "BadArgument: there must be from 1 to",
            "choose('Hi', ['yes', ''])": "BadArgument: choices[1] is empty",
        }
        script = f"""if True:
            import json, model
            session = model.Session(threads=1)
            def fault(code):
                try:
                    eval("session." + code)
                except Exception as error:
                    return f"{{type(error).__name__}}: {{error}}"
            print(json.dumps({{code: fault(code) for code in {list(expected)!r}}}))
        """
        self.assert_start(self.python(script, cwd=self.bad_files()), expected)

    def test_java_names_bad_arguments(self):
        expected = {
            "NUL in stop": "IllegalArgumentException: the text has a NUL",
            "null stop": "NullPointerException: the stop is null",
            "logprobs": "ModelException: logprobs must be from 0 to 20",
            "bias id": "ModelException: logit_bias: '-1' is not one of",
            "bias": "ModelException: logit_bias: that of 1 must be",
            "no choices": "ModelException: there must be from 1 to",
            "same choices": "ModelException: choices[1] repeats choices[0]",
            "NUL in many": "IllegalArgumentException: the text has a NUL",
            "one of many": "BatchException: [1] 1 1 of 3 messages got no answer",
            "streamed many": "IllegalArgumentException: chatMany does not stream",
            "missing": "FileNotFoundException: missing: No such file",
            "damaged": "IOException: damaged: the state is damaged",
            "folder": "IOException: .: this is not a regular file",
            "no folder": "FileNotFoundException: missing/state: No such file",
            "NUL in path": "IllegalArgumentException: the text has a NUL",
        }
        self.assert_start(dict(self.java("misuse", cwd=self.bad_files())), expected)

    def test_javascript_names_bad_arguments(self):
        expected = {
            "ask('Hi', { stop: 3 })": "TypeError: stop must be a string or a list of strings",
            "ask('Hi', { stop: ['a\\0'] })": "Error: the text has a NUL",
            "ask('Hi', { logprobs: 21 })": "Error: logprobs must be from 0 to 20",
            "ask('Hi', { logprobs: '2' })": "TypeError: logprobs must be a finite number",
            "ask('Hi', { logitBias: [1] })": "TypeError: logitBias must be an object",
            "ask('Hi', { logitBias: { 1: NaN } })": "TypeError: each logitBias must be a finite",
            "ask('Hi', { logitBias: { 4294967296: 1 } })": "Error: logit_bias: '4294967296' is not",
            "ask('Hi', { logitBias: new Map([[1, 101]]) })": "Error: logit_bias: that of 1 must",
            "ask('Hi', { truncate: 'no' })": "TypeError: truncate must be true or false",
            "load('missing')": "ENOENT: ENOENT: no such file",
            "load('damaged')": "Error: damaged: the state is damaged",
            "load(new ArrayBuffer(0))": "Error: the state is empty",
            "load([1, 2])": "TypeError: the state must be the bytes that save() returned",
            "save('missing/state')": "ENOENT: ENOENT: no such file",
            "save('.')": "Error: .: this is not a regular file",
            "save(3)": "TypeError: the path must be a string",
            "ask()": "TypeError: there is no message",
            "chatMany('Hi')": "TypeError: messages must be a list",
            "chatMany(['Hi', null])": "TypeError: there is no message",
            "chatMany(['Hi'], { onText() {} })": "TypeError: unknown option 'onText'",
            "chatMany(['a', 'so on '.repeat(2000)], { maxTokens: 2 })": "BatchError: 2,,,Error: context overflow",
            "choose('Hi', 'yes')": "TypeError: choices must be a list of strings",
            "choose('Hi', ['yes'], { seed: 1 })": "TypeError: unknown option 'seed'",
            "choose('Hi', [])": "Error: there must be from 1 to",
        }
        script = f"""
            import {{ load, loadInWorker }} from "{self.web}/model.mjs";
            const explain = ({{ code, name, message, answers, errors }}) =>
              (code ?? name) + ": " + (answers ? [...answers.map((answer) => answer?.tokens), ...errors] : message);
            async function faults(model, out = {{}}) {{
              for (const code of {json.dumps(list(expected))})
                out[code] = await (async () => eval("model." + code))().catch(explain);
              return out;
            }}
            console.log(JSON.stringify([await faults(await load()), await faults(await loadInWorker())]));
        """
        for outcomes in run_module(self.bad_files(), script):
            self.assert_start(outcomes, expected)

    def test_a_python_batch_keeps_the_answers_that_it_got(self):
        script = """if True:
            import json, model, pickle, pydantic
            class Ticket(pydantic.BaseModel):
                urgent: bool
            session, untouched = model.Session(threads=1), model.Session(threads=1)
            session.chat("Hi", max_tokens=3), untouched.chat("Hi", max_tokens=3)
            try:
                session.chat_many(iter(["a", "so on " * 2000, [dict(role="user", content="b")]]), schema=Ticket)
            except model.BatchError as raised:
                error = raised
            fresh = session.chat_many(["a"] * 3, temperature=9, max_tokens=9, parallel=2)
            session.choose("Which?", ["a", "b"])
            print(json.dumps(dict(
                types=[answer and type(answer.parsed).__name__ for answer in error.answers],
                errors={i: type(e).__name__ for i, e in pickle.loads(pickle.dumps(error)).errors.items()},
                fresh=len({answer.text for answer in fresh}),
                none=session.chat_many([]),
                untouched=session.chat("So?", max_tokens=9, logprobs=0) == untouched.chat("So?", max_tokens=9, logprobs=0),
            )))
        """
        out = self.python(script, need("pydantic").__path__[0].removesuffix("pydantic"))
        expected = {"types": ["Ticket", None, "Ticket"], "errors": {"1": "ContextOverflow"}}
        self.assertEqual(out, expected | {"fresh": 3, "none": [], "untouched": True})
