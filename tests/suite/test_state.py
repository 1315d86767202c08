"""Saved states, the list of messages, and truncation."""

import ctypes
import json
import struct
import subprocess

from calling import RANDOM, held_out
from checkpoints import FIXTURES
from devices import REQUEST, DeviceCase
from library import Session
from run_case import RunCase, said
from serving import CHAT, RESPONSES, ServerCase
from state_case import CALLED, FAN, StateCase
from support import TINY_HOME, run, slow, succeed

BAD_ARGUMENT, UNSUPPORTED, FILE_ERROR = -1, -4, -7
ALL = ["executable", "static", "shared"]


def text_from(session, name):
    getattr(session.model, f"model_{name}").restype = ctypes.c_char_p
    return getattr(session.model, f"model_{name}")(session.session).decode()


def messages_of(session):
    return json.loads(text_from(session, "messages"))


def load(session, state):
    return session.call("load_state", state, ctypes.c_size_t(len(state)))


def sealed(state):
    """With the size and the checksum that docs/state.md gives it."""
    body, value = struct.pack("<Q", len(state)) + state[32:], 0
    words = [int.from_bytes(body[at : at + 8], "little") for at in range(0, len(body), 8)]
    for word in *words, len(body):
        value = (value + word + 0x9E3779B97F4A7C15) * 0xBF58476D1CE4E5B9 % 2**64
        value ^= value >> 29
    return state[:16] + struct.pack("<Q", value) + body


class Built(StateCase):
    def session(self, program=None):
        session = Session((program or self.program).with_name("libmodel.so"))
        self.addCleanup(session.__exit__)
        return session

    def messages_in(self, path):
        session = self.session()
        self.assertEqual(session.call("load", str(path)), 0)
        return messages_of(session)

    def setUp(self):
        self.path = self.folder() / "chat.state"


class Chat(Built):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.keys = cls.chat_model(outputs=ALL, max_seq_len=1500)
        cls.program = cls.build(**cls.keys)

    def talk(self, *flags, lines="a\n", program=None):
        flags = "--max", 4, "--state", self.path, *flags
        return self.turns(program or self.program, *flags, stdin=lines)[1]

    def test_a_conversation_goes_on_as_if_it_had_not_been_saved(self):
        succeed(self.link(self.program.with_name("libmodel.a"), "clients/states.c"))

    def test_the_flag_joins_runs_into_one_conversation(self):
        whole = self.turns(self.program, "--max", 4, stdin="one\ntwo\nthree\n")[1]
        self.assertEqual(self.talk(lines="one\n") + self.talk(lines="two\nthree\n"), whole)
        self.assertEqual(list(self.path.parent.iterdir()), [self.path])

    def test_an_added_document_or_a_system_message_is_computed_before_it_is_saved(self):
        for name, *arguments in ("add_message", 0), ("set_system",):
            first, second = self.session(), self.session()
            first.call(name, *arguments, "A long text. " * 40)
            self.assertEqual(first.call("save", str(self.path)), 0)
            self.assertEqual(second.call("load", str(self.path)), 0)
            # An interrupt is asked before each batch of 64 tokens that is computed.
            self.assertEqual(second.interrupted("chat", "Why?", 9), (0, 1))
            self.assertGreater(second.call("position"), 200)

    def test_a_long_series_of_added_messages_keeps_its_order_and_its_limit(self):
        """Past 1,024 tokens they are only queued, for as long as they are sure to fit."""
        session, added = self.session(), 0
        while not session.call("add_message", added % 2, f"m{added}"):
            added += 1
        self.assertIn("context overflow", text_from(session, "error"))
        self.assertEqual(len(messages_of(session)), added)
        for count in range(added - 45, added, 4):
            session.call("reset")
            for i in range(count):
                session.call("add_message", i % 2, f"m{i}")
            self.assertEqual(session.generate("continue", "<|im_start|>"), 0)
            turns = (
                f"<|im_start|>{m['role']}\n{m['content']}<|im_end|>\n"
                for m in messages_of(session)[:count]
            )
            text = succeed(self.program, "--tokenize", stdin="".join(turns) + "<|im_start|>").out
            self.assertEqual(session.prompt(), list(map(int, text.split())))

    def test_another_dtype_opens_it_whole_and_computes_again(self):
        other = self.build(**self.keys, dtype="float32")
        flags = "--system", self.file("system", "Own."), "--tools", self.file("t", json.dumps(FAN))
        self.talk(*flags, lines="one\ntwo\n")
        saved, loaded, listed = (
            self.messages_in(self.path),
            self.session(other),
            self.session(other),
        )
        self.assertEqual((loaded.call("load", str(self.path)), loaded.call("position")), (0, 0))
        self.assertEqual(messages_of(loaded), saved)
        listed.call("set_tools", json.dumps(FAN))
        loaded.generate("chat", "three")
        listed.generate("chat_messages", json.dumps([*saved, said("user", "three")]))
        self.assertEqual(loaded.prompt(), listed.prompt())
        self.path.unlink()
        (first,) = self.talk("--raw", lines="one\n")
        (second,) = self.talk("--raw", lines="two\n", program=other)
        earlier = first["prompt"] + first["answer"]
        self.assertEqual(second["prompt"][: len(earlier)], earlier)

    def test_a_file_of_version_1_opens(self):
        session = self.session()
        self.assertEqual(session.call("load", str(FIXTURES / "version-1.state")), 0)
        system, request, answer = messages_of(session)
        self.assertEqual(
            [system, request], [said("system", "Café"), said("user", "timer for 5 minutes")]
        )
        function = {"name": "start_timer", "arguments": '{"minutes":5}'}
        self.assertEqual(answer["tool_calls"][0]["function"], function)
        self.assertEqual(session.generate("chat", '{"ok":true}'), 0)
        self.assertEqual(messages_of(session)[3]["role"], "tool")
        self.assertEqual(text_from(session, "selected_tools"), '["start_timer"]')

    def test_flags_replace_the_saved_system_message_and_tools(self):
        self.talk("--system", self.file("system", "Old."))
        before = self.messages_in(self.path)
        tools = self.file("tools", json.dumps(FAN))
        self.talk("--system", self.file("system", "New."), "--tools", tools, lines="")
        self.assertEqual(self.messages_in(self.path), [said("system", "New."), *before[1:]])
        result = succeed(
            self.program, "--state", self.path, "--prompt", "b", "--show-tools", "--max", 2
        )
        self.assertIn('["fan"]', result.err)

    def test_damage_is_named_and_changes_nothing(self):
        self.talk(
            "--system", self.file("system", "Theirs."), "--tools", self.file("t", json.dumps(FAN))
        )
        good, session, calm = self.path.read_bytes(), self.session(), self.session()
        self.assertEqual(sealed(good), good)
        for each in session, calm:
            each.generate("chat", "mine")
        for state, status, cause in [
            (b"", BAD_ARGUMENT, "empty"),
            (b"notes", BAD_ARGUMENT, "neither a saved state nor"),
            (b'[{"role"', BAD_ARGUMENT, "byte 9: not valid JSON"),
            (good[:30], BAD_ARGUMENT, "cut short"),
            (good[:-1], BAD_ARGUMENT, f"cut short, with {len(good) - 1} bytes of {len(good)}"),
            (good + b"\n", BAD_ARGUMENT, "too long"),
            (good[:-9] + bytes([good[-9] ^ 1]) + good[-8:], BAD_ARGUMENT, "checksum"),
            (sealed(good[:-4]), BAD_ARGUMENT, "do not fit together"),
            (sealed(good[:32] + b"\2" + good[33:]), UNSUPPORTED, "version 2"),
        ]:
            self.assertEqual(load(session, state), status, cause)
            self.assertIn(cause, text_from(session, "error"))
        for each in session, calm:
            each.generate("chat", "next", 4)
        self.assertEqual((session.prompt(), session.written()), (calm.prompt(), calm.written()))
        self.assertEqual(messages_of(session), messages_of(calm))

    def test_files_that_cannot_be_used_are_left_alone(self):
        for content, cause in ("notes", "neither"), (json.dumps(CALLED), "would overwrite"):
            self.path.write_text(content)
            self.assert_fails(run(self.program, "--state", self.path, stdin="a"), self.path, cause)
            self.assertEqual(self.path.read_text(), content)
        for path, cause in (self.path.parent, "regular"), (self.root / "no/such", "No such file"):
            result = run(self.program, "--state", path, stdin="a")
            self.assert_fails(result, path, cause)
            self.assertEqual(result.out, "")
            self.assertEqual(self.session().call("save", str(path)), FILE_ERROR)
            self.assertEqual(self.session().call("load", str(path)), FILE_ERROR)

    def test_a_read_only_file_is_only_started_from(self):
        self.talk()
        self.path.chmod(0o444)
        before = self.path.read_bytes()
        self.assertEqual(self.talk(), self.talk())
        self.assertEqual(self.session().call("save", str(self.path)), FILE_ERROR)
        self.assertEqual(self.path.read_bytes(), before)

    def test_turns_before_a_failure_are_saved(self):
        result = run(self.program, "--state", self.path, "--max", 2, stdin="a\n" + "b c " * 2000)
        self.assert_fails(result, "line 2", "context overflow")
        self.assertEqual(len(self.messages_in(self.path)), 2)

    def test_a_reader_never_sees_part_of_a_file_from_several_writers(self):
        self.talk()
        command = [self.program, "--state", self.path, "--max", "2", "--prompt", "a"]
        writers = [
            subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            for _ in range(12)
        ]
        session = self.session()
        while any(writer.poll() is None for writer in writers):
            self.assertEqual(session.call("load", str(self.path)), 0)
        self.assertEqual([writer.wait() for writer in writers], [0] * 12)
        self.assertEqual(list(self.path.parent.iterdir()), [self.path])

    def test_the_fuzzers_seeds(self):
        library = self.program.with_name("libmodel.a")
        fuzzer = self.link(library, "fuzz/state.c", "-fsanitize=fuzzer")
        self.assertIn("Executed", succeed(fuzzer, *self.seeds(self.program).iterdir()).err)


class Needle(Built, RunCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.program = cls.build(**TINY_HOME, outputs=ALL)

    def setUp(self):
        Built.setUp(self)
        RunCase.setUp(self)

    def test_a_conversation_goes_on_as_if_it_had_not_been_saved(self):
        succeed(self.link(self.program.with_name("libmodel.a"), "clients/states.c"))

    def test_a_saved_chat_that_is_longer_than_the_context_opens(self):
        session, requests = self.session(), [each[0] for each in held_out()[:120]]
        for request in requests:
            session.generate("chat", request, 0)
        self.assertGreater(
            session.call("position"), 2 * self.inspect(self.spec(**TINY_HOME))["max_seq_len"]
        )
        (self.home / "chat.json").write_text(text_from(session, "messages"))
        terminal = self.chat(self.program)
        terminal.say("turn on the hall light")
        self.assertRegex(terminal.say("/load chat.json"), r"\A[^:]*Loaded")
        self.assertEqual(self.saved(terminal), messages_of(session))
        self.assertIn('{"minutes":7}', terminal.say("set a timer for 7 minutes"))
        self.assertEqual(self.asked(terminal)[:-1], requests)

    def test_the_chat_loads_and_keeps_a_state(self):
        succeed(self.program, "--state", self.path, "--prompt", "lights off")
        terminal = self.chat(self.program, "--state", "kept.state")
        self.assertIn("Loaded", terminal.say(f"/load {self.path}"))
        terminal.say("lights on")
        terminal.type("\x04")
        self.assertEqual(terminal.end(), 0)
        terminal = self.chat(self.program, "--state", "kept.state")
        self.assertEqual(self.asked(terminal), ["lights off", "lights on"])

    def test_calls_that_were_held_back_are_in_the_messages(self):
        first, second = self.session(), self.session()
        first.call("set_min_confidence", ctypes.c_float(1))
        first.generate("chat", "set a timer for 5 minutes", 0)
        answer = messages_of(first)[1]
        self.assertNotIn("tool_calls", answer)
        self.assertEqual(
            answer["suppressed_calls"], [{"name": "start_timer", "arguments": {"minutes": 5}}]
        )
        self.assertEqual(load(second, text_from(first, "messages").encode()), 0)
        made = said("assistant", "") | {"tool_calls": [{"function": answer["suppressed_calls"][0]}]}
        self.assertEqual(load(first, json.dumps([messages_of(first)[0], made]).encode()), 0)
        for each in first, second:
            each.generate("chat", "and another", 0)
        self.assertEqual(first.prompt(), second.prompt())
        load(second, json.dumps(messages_of(second)[:2]).encode())
        second.generate("chat", "7", 0)  # which would be a result, after a call that was made
        self.assertEqual(messages_of(second)[2], said("user", "7"))


@slow
class OtherCaches(StateCase):
    def test_sliding_windows_and_convolutions(self):
        for name, bits in ("gemma3", 8), ("lfm2", 16):
            keys = self.chat_model(name, kv_bits=bits, max_seq_len=1500, outputs=["static"])
            with self.subTest(name):
                succeed(self.link(self.build(**keys), "clients/states.c"))

    def test_needle_3(self):
        keys = {"architecture": "needle3", "max_seq_len": 1024, "outputs": ["static"]}
        library = self.build(**RANDOM | keys, tools=self.file("tools.json", json.dumps(FAN)))
        succeed(self.link(library, "clients/states.c"))

    def test_needle_seeks_back_to_the_bits_of_computing_afresh(self):
        library = self.build(**DeviceCase.third(), max_seq_len=256, outputs=["static"])
        self.assertEqual(succeed(self.link(library, "clients/needle_rewinds.c")).out, "alike\n")


@slow
class OtherTargets(DeviceCase):
    def test_webassembly_writes_the_same_bytes_and_reads_them(self):
        """Its pointers and sizes have 32 bits."""
        module, host = self.cross("wasm32-wasi", **TINY_HOME), self.build(**TINY_HOME)
        commands = [host], ["node", module.with_name("run.mjs")]
        paths = [self.folder() / "chat.state" for _ in commands]
        for lines in REQUEST, '{"ok":true}\nlights off':
            for command, path in zip(commands, paths, strict=True):
                succeed(*command, "--state", path, stdin=lines)
            self.assertTrue(paths[0].read_bytes() == paths[1].read_bytes())


class Truncation(Built, ServerCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.program = cls.build(**cls.chat_model(outputs=ALL, max_seq_len=400, serve=True))

    def test_a_program_drops_its_oldest_turns_and_says_so(self):
        lines = [f"Question {number} of many" for number in range(40)]
        flags = "--max", 4, "--system", self.file("system", "Keep me."), "--state", self.path
        self.assert_fails(run(self.program, *flags[:4], stdin="\n".join(lines)), "context overflow")
        result = succeed(self.program, *flags, "--truncate", stdin="\n".join(lines))
        notes = [line for line in result.err.splitlines() if "oldest messages were dropped" in line]
        dropped = sum(int(note.split(" oldest")[0].split()[-1]) for note in notes)
        system, *kept = self.messages_in(self.path)
        self.assertEqual(system, said("system", "Keep me."))
        self.assertEqual([each["content"] for each in kept[::2]], lines[dropped // 2 :])
        self.assertEqual(len(kept) + dropped, 80)
        self.assertIn(len(notes), range(2, 12))  # each makes room for several turns

    def test_a_turn_that_cannot_fit_drops_nothing(self):
        flags = "--max", 4, "--truncate", "--state", self.path
        self.assert_fails(run(self.program, *flags, stdin="a\n" + "b c " * 400), "context overflow")
        self.assertEqual(len(self.messages_in(self.path)), 2)

    def test_the_server_drops_as_little_as_it_must(self):
        server, system = self.serve(self.program), said("system", "Keep me.")
        turns = [said(role, f"Text {i}") for i in range(40) for role in ("user", "assistant")]
        rounds = [each for i in range(30) for each in (CALLED[1], said("tool", f"Result {i}"))]
        for start, groups, end in (
            ([system], turns, [said("user", "?")]),
            ([system, CALLED[0]], rounds, []),
        ):
            request = {"messages": start + groups + end, "max_tokens": 20}
            self.assertIn("context overflow", server.refusal(CHAT, request)["message"])
            reply = json.loads(server.ask(CHAT, request | {"truncation": "auto"})[1])
            dropped = reply["dropped_messages"]
            self.assertEqual(dropped % 2, 0)
            kept = json.loads(
                server.ask(CHAT, request | {"messages": start + groups[dropped:] + end})[1]
            )
            self.assertEqual(reply["choices"], kept["choices"])
            self.assertEqual(reply["usage"]["prompt_tokens"], kept["usage"]["prompt_tokens"])
            self.assertLessEqual(reply["usage"]["prompt_tokens"], 380)
            status, text = server.ask(
                CHAT, request | {"messages": start + groups[dropped - 2 :] + end}
            )
            self.assertTrue(status == 400 or json.loads(text)["usage"]["prompt_tokens"] > 380)
        request = {
            "input": turns + [said("user", "?")],
            "max_output_tokens": 4,
            "truncation": "auto",
        }
        self.assertGreater(json.loads(server.ask(RESPONSES, request)[1])["dropped_messages"], 0)
        self.assertIn(
            "auto or disabled", server.refusal(RESPONSES, request | {"truncation": 1})["message"]
        )
