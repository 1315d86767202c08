"""Lists of messages, through the C interface, the server and JavaScript: whose system message holds,
what a failure leaves behind, and what a long list costs."""

import ctypes
import json
import re
import shutil
import unittest

from checkpoints import LLAMA, write_llama, write_tokenizer
from devices import DeviceCase
from library import INTERRUPTED, Answer, Session
from packages import chat_model
from serving import ServerCase
from support import ROOT, TINY_HOME, UNSANITIZED, Case, slow, steady, succeed
from texts import TEMPLATES, tokenizer_variant

BAD_ARGUMENT, CONTEXT_OVERFLOW = -1, -2
Receiver = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_size_t, ctypes.c_int, ctypes.POINTER(Answer), *[ctypes.c_void_p] * 2
)


def listed(*turns):
    """Each turn is a role and a content, with a colon between them."""
    pairs = (turn.split(":", 1) for turn in turns)
    return [{"role": role, "content": content} for role, content in pairs]


def ask(session, *turns, most=1):
    return session.generate("chat_messages", json.dumps(listed(*turns)), most)


class ChatModel(ServerCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        # Its cache is a ring, and its template makes a turn write the last answer anew.
        shape = {"vocab_size": 640, "max_position_embeddings": 4096}
        folder = write_llama(cls.folder(), LLAMA["gemma3"] | shape)
        template = TEMPLATES["chatml"].replace("['content']", "['content'] | trim")
        write_tokenizer(folder, tokenizer_variant("plain"), template)
        outputs = ["executable", "shared"]
        cls.program = cls.build(weights=folder, outputs=outputs, max_seq_len=4096, serve=True)
        cls.library = cls.program.with_name("libmodel.so")

    def ids(self, *turns):
        text = "".join("<|im_start|>{}\n{}<|im_end|>\n".format(*t.split(":", 1)) for t in turns)
        out = succeed(self.program, "--tokenize", stdin=text + "<|im_start|>assistant\n").out
        return list(map(int, out.split()))

    def test_a_lists_system_message_ends_with_its_conversation(self):
        for own in [], ["system:Own."]:
            expected = self.ids(*own, "user:b")
            with Session(self.library) as session:
                session.call("set_system", "Own." if own else None)
                for end in ("reset",), ("set_tools", None), None:
                    ask(session, "system:Secret.", "user:a")
                    self.assertEqual(session.prompt(), self.ids("system:Secret.", "user:a"))
                    if end:
                        session.call(*end)
                        session.generate("chat", "b")
                    else:
                        ask(session, "user:b")
                    self.assertEqual(session.prompt(), expected)

    def test_each_of_many_requests_has_its_own_system_message(self):
        lists = [listed("system:Secret.", "user:a"), listed("user:b")]
        options, prompts = (ctypes.c_size_t * 16)(1), {}
        limit = ctypes.cast(options, ctypes.c_char_p)
        requests = [(None, json.dumps(each).encode(), None, None, limit) for each in lists]
        requests = ((ctypes.c_char_p * 5) * 3)(*requests, (b"c", None, None, None, limit))

        def receive(index, _status, answer, *_):
            prompts[index] = answer[0].prompt_ids[: answer[0].prompt_count]
            return 0

        with Session(self.library) as session:
            session.call("set_system", "Own.")
            ask(session, "system:Earlier.", "user:a")
            counts = ctypes.c_size_t(3), ctypes.c_size_t(1)
            session.call("chat_many", requests, *counts, Receiver(receive), None)
        turns = ("system:Secret.", "user:a"), ("system:Own.", "user:b"), ("system:Own.", "user:c")
        self.assertEqual(prompts, {index: self.ids(*each) for index, each in enumerate(turns)})

    def test_a_slot_of_the_server_keeps_no_system_message(self):
        def prompt_size(server, *turns):
            body = {"messages": listed(*turns), "max_tokens": 1}
            return json.loads(server.ask("/v1/chat/completions", body)[1])["usage"]["prompt_tokens"]

        system = "--system", self.file("system.txt", "Own.")
        for flags, own in ((), []), (system, ["system:Own."]):
            server = self.serve(self.program, "--parallel", 1, *flags)
            first = "system:A much longer secret.", "user:a"
            self.assertEqual(prompt_size(server, *first), len(self.ids(*first)))
            self.assertEqual(prompt_size(server, "User:b"), len(self.ids(*own, "user:b")))

    def test_roles_in_any_case(self):
        turns = "System:s", "USER:a", "Assistant:b", "Developer:t", "uSer:c"
        with Session(self.library) as session:
            self.assertEqual(ask(session, *turns), 0)
            expected = self.ids("system:s", "user:a", "assistant:b", "system:t", "user:c")
            self.assertEqual(session.prompt(), expected)

    def test_a_list_that_fails_changes_nothing(self):
        other = "system:Other.", "user:x", "assistant:y"
        refused = [
            ([], BAD_ARGUMENT),
            (listed("system:Alone."), BAD_ARGUMENT),
            (listed(*other, "robot:z"), BAD_ARGUMENT),
            ([*listed(*other), {"role": "user", "content": 5}], BAD_ARGUMENT),
            ([*listed(*other), {"role": "assistant", "tool_calls": [{}]}], BAD_ARGUMENT),
            (listed(*other, "user:" + "so on " * 4000), CONTEXT_OVERFLOW),
            (listed("user:" + "so on " * 4000, *other[1:]), CONTEXT_OVERFLOW),
        ]
        long = json.dumps(listed(*other, "user:" + "so on " * 300))
        with Session(self.library) as calm, Session(self.library) as troubled:
            for session in calm, troubled:
                ask(session, "system:Listed.", "user:" + "one " * 100, most=9)
            for number, (messages, status) in enumerate(refused):
                for session in calm, troubled:
                    session.call("add_message", 0, "Added.")
                self.assertEqual(troubled.generate("chat_messages", json.dumps(messages)), status)
                self.assertEqual(troubled.call("position"), calm.call("position"))
                if number % 2:
                    stopped = troubled.interrupted("chat_messages", long, number // 2)
                    self.assertEqual(stopped[0], INTERRUPTED)
                for session in calm, troubled:
                    self.assertEqual(session.generate("chat", str(number), 9), 0)
                self.assertEqual(troubled.call("position"), calm.call("position"))
                self.assertEqual(troubled.written(), calm.written())
                self.assertEqual(troubled.prompt()[-len(calm.prompt()) :], calm.prompt())


class Needle(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.library = cls.build(**TINY_HOME, outputs=["shared"])

    def test_facts_end_with_their_conversation(self):
        with Session(self.library) as fresh, Session(self.library) as used:
            ask(used, "user:a", "System:The user is called Bo.", most=40)
            self.assertGreater(len(used.prompt()), ask(fresh, "user:a") or len(fresh.prompt()))
            ask(used, "user:a")
            self.assertEqual(used.prompt(), fresh.prompt())

    def test_a_result_still_follows_its_call_after_a_list_that_fails(self):
        long = json.dumps(listed("system:Other.", "user:" + "so on 77 " * 40))
        with Session(self.library) as calm, Session(self.library) as troubled:
            for text in "Set a timer for 5 minutes", '{"ok":true}', "Turn off the hall light":
                self.assertEqual(ask(troubled, "user:a", "robot:b"), BAD_ARGUMENT)
                self.assertEqual(ask(troubled, "user:" + "so on " * 3000), CONTEXT_OVERFLOW)
                self.assertEqual(troubled.call("position"), calm.call("position"))
                if text.startswith("Turn"):
                    self.assertEqual(troubled.interrupted("chat_messages", long, 1)[0], INTERRUPTED)
                for session in calm, troubled:
                    self.assertEqual(session.generate("chat", text, 40), 0)
                self.assertEqual(steady(troubled.answer.text), steady(calm.answer.text))


@slow
class JavaScript(DeviceCase):
    """It takes no list of messages, but a turn may bring results and tools with it."""

    def test_a_refused_turn_keeps_neither_its_results_nor_its_tools(self):
        weights = write_llama(self.folder(), LLAMA["chat"] | {"vocab_size": 640})
        write_tokenizer(weights, tokenizer_variant("plain"), TEMPLATES["chatml"])
        body = """
            const calm = await load(), long = "so on ".repeat(9000), short = { maxTokens: 9 };
            for (const each of [calm, model]) each.chat("one", short);
            const faults = [
              () => model.reply(["first", long]),
              () => model.reply(["first"], { topP: 2 }),
              () => model.reply(["first"], { typo: 1 }),
              () => model.chat(long, { tools: [{ name: "other" }] }),
            ].map(fault);
            const next = [calm, model].map((each) => each.chat("two", short)), free = model.confidence();
            model.chat("three", { schema: { type: "boolean" } });
            return [faults, ...next, free, model.confidence()];
        """
        program = self.cross("wasm32-wasi", weights=weights)
        faults, calm, troubled, free, held = self.evaluate(program, body)
        self.assertRegex(" | ".join(faults), "overflow.*top_p.*typo.*overflow")
        self.assertEqual((troubled, free), (calm, 1))
        self.assertLess(held, 0.9)  # a random model is sure of nothing

    def test_needles_calls(self):
        body = """
            const held = model.complete(request, { minConfidence: 1 });
            const out = { held: [held.function_calls, held.suppressed_calls, model.suppressedCalls()] };
            const calm = await load();
            model.reset();
            const made = [calm, model].map((each) => each.complete(request))[1];
            out.made = [made.function_calls, model.suppressedCalls(), model.confidence() - made.confidence];
            out.fault = fault(() => model.chat("so on ".repeat(3000), { tools: [{ name: "other" }] }));
            out.next = [calm, model].map((each) => each.chat([{ ok: true }, { ok: true }]));
            return out;
        """
        out = self.evaluate(self.cross("wasm32-wasi", **TINY_HOME), body)
        calls = out["made"][0]
        self.assertEqual((len(calls), out["made"][1:]), (2, [[], 0]))
        self.assertEqual(out["held"], [[], calls, calls])
        self.assertIn("overflow", out["fault"])
        self.assertEqual(*map(steady, out["next"]))


# It has no markers, so nothing that has been written is ever done with, and one system message.
STRICT = (
    "{% for m in messages %}{% if m.role == 'system' and not loop.first %}"
    "{{ raise_exception('one system message') }}{% endif %}"
    "{{ '#' + m.role + ':' + m.content + '\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '#assistant:' }}{% endif %}"
)


@slow
class Cost(Case):
    def check(self, template, *kinds):
        """Ten times the messages take about ten times the instructions."""
        if not shutil.which("valgrind"):
            raise unittest.SkipTest("valgrind is not installed")
        keys = chat_model(self.folder())
        write_tokenizer(keys["weights"], tokenizer_variant("plain"), template)
        spec = self.spec(**keys, outputs=["static"], kernels="portable")
        library = self.compile(spec, "--cc", UNSANITIZED)
        program, source = library.with_name("messages"), ROOT / "tests/clients/messages.c"
        succeed("clang", "-I", library.parent, source, library, "-pthread", "-o", program)

        def instructions(kind, count):
            messages = listed(*(turn for turns in kind for turn in turns * count), "user:a")
            flags = "--tool=cachegrind", "--cache-sim=no", f"--cachegrind-out-file={program}.out"
            report = succeed("valgrind", *flags, program, stdin=json.dumps(messages)).err
            return int(re.search(r"I +refs: +([\d,]+)", report)[1].replace(",", ""))

        idle = instructions([], 0)
        for kind in kinds:
            with self.subTest(kind):
                few, many = (instructions(kind, count) - idle for count in (400, 4000))
                self.assertLess(many / few, 12)

    def test_a_template_with_markers(self):
        roles = "system", "user", "assistant", "tool"
        self.check(TEMPLATES["chatml"], *([[f"{role}:a b"]] for role in roles))

    def test_a_template_that_joins_system_messages(self):
        pairs = ["user:a b", "assistant:c"]
        self.check(STRICT, [["system:a b"]], [pairs], [["system:a b"], pairs])
