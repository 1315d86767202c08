"""needlegen run, and the chat on a terminal, against what a program gives for piped lines."""

import http.client
import json
import os
import re
import shutil
import signal
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

from calling import call, tool
from checkpoints import LLAMA, write_llama, write_tokenizer
from hub_case import HubCase
from run_case import SHORT, RunCase, ids_in, said
from support import NEEDLEGEN, ROOT, TINY_HOME, run, snapshot, succeed
from terminal import CTRL_C, CTRL_D, CTRL_Z, LEFT, UP, pasted
from texts import TEMPLATES, tokenizer_variant

CONTEXT = 16384
SPEED = r"\[4 tokens, \d+\.\d tokens/s, the first in \d+\.\d\d s; context \d+ of \d+\]"
TIMER = call("start_timer", minutes=5)


class Chat(RunCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        config = {"vocab_size": 640, "max_position_embeddings": CONTEXT}
        weights = write_llama(cls.folder(), LLAMA["chat"] | config)
        write_tokenizer(weights, tokenizer_variant("plain"), TEMPLATES["chatml"])
        cls.model = cls.spec(weights=weights, max_seq_len=CONTEXT)
        succeed(*cls.command(cls.model, "--info"), env=cls.cache)
        cls.program = next(cls.root.glob("cache/.builds/*/model"))
        schema = cls.file("schema.json", json.dumps({"type": "string", "minLength": 1 << 20}))
        cls.endless = ["--max", CONTEXT, "--schema", schema]

    def both(self, *flags):
        for command in self.command(self.model, *flags), [self.program, *flags]:
            self.home = self.folder()
            yield self.chat(*command)

    def test_turns_and_commands(self):
        expected = self.turns(self.program, "--max", 4, stdin="one\ntwo\n")[1]
        system = ["--system", self.file("system.txt", "Be brief.")]
        brief = self.turns(self.program, "--max", 4, *system, "--prompt", "one")[1][0]
        for terminal in self.both(*SHORT):
            shown = [terminal.say(text) for text in ("one", "two")]
            self.assertEqual(list(map(ids_in, shown)), expected)
            self.assertRegex(shown[1], SPEED)
            self.assertRegex(terminal.say("/help"), "(?s)/reset.*/system.*/save.*/bye")
            self.assertIn("no command", terminal.say("/rest"))
            self.assertIn("takes TEXT", terminal.say("/system "))
            terminal.say("/reset")
            self.assertEqual(ids_in(terminal.say("one")), expected[0])
            terminal.say("/reset")
            terminal.say("/system Be brief.")
            self.assertEqual(ids_in(terminal.say("one")), brief)
            terminal.say("/usr/bin is?")
            terminal.type('"""a\r')
            terminal.expect(r"\.\.\. ")
            terminal.say('/bye"""')
            self.assertEqual(self.asked(terminal), ["one", "/usr/bin is?", "a\n/bye"])
            terminal.type("/bye\r")
            self.assertEqual(terminal.end(), 0)

    def test_saving_loading_and_a_new_system_message_lose_nothing(self):
        def transcript(messages):
            turns = (f"<|im_start|>{m['role']}\n{m['content']}<|im_end|>\n" for m in messages)
            text = "".join(turns) + "<|im_start|>assistant\n"
            return list(map(int, succeed(self.program, "--tokenize", stdin=text).out.split()))

        terminal = self.chat(*self.command(self.model, *SHORT))
        earlier = [said("system", "Old."), said("user", "é"), said("assistant", "b")]
        (self.home / "old.json").write_bytes(json.dumps(earlier).encode("utf-8-sig"))
        (self.home / "notes").write_text("[1]")
        self.assertIn("Loaded", terminal.say("/load ~/old.json"))
        for line, cause in [
            ("/save notes", "choose another name"),
            ("/save no/such", "No such file"),
            ("/load absent", "No such file"),
            ("/load notes", "not a list of messages"),
            ("/system " + pasted("long " * CONTEXT), "context overflow"),
        ]:
            self.assertIn(cause, terminal.say(line))
        self.assertEqual((self.home / "notes").read_text(), "[1]")
        self.assertEqual(self.saved(terminal), earlier)
        terminal.say("/system New.")
        now = [said("system", "New."), *earlier[1:], said("user", "c")]
        self.assertEqual(ids_in(terminal.say("c"))["prompt"], transcript(now))
        self.assertEqual(self.saved(terminal)[:-1], now)

    def test_ctrl_c_stops_the_answer_and_keeps_the_conversation(self):
        for terminal in self.both(*self.endless):
            terminal.type("one\r")
            terminal.expect("(?s)\n.{20}")
            terminal.type(CTRL_C)  # the answer is more than the terminal holds unread
            used = int(re.search(r"stopped after .* context (\d+)", terminal.expect())[1])
            self.assertLess(used, CONTEXT)
            terminal.type(CTRL_C)
            self.assertIn("/bye", terminal.expect())
            terminal.type('"""dropped\r')
            terminal.expect(r"\.\.\. ")
            terminal.type(CTRL_C)
            terminal.expect()
            terminal.type("two\r")
            terminal.expect("(?s)\n.{20}")
            terminal.type(CTRL_C)
            count, later = re.search(r"after (\d+) .* context (\d+)", terminal.expect()).groups()
            self.assertGreater(int(later) - int(count), used)
            self.assertEqual(self.asked(terminal), ["one", "two"])
            terminal.type(CTRL_D)
            self.assertEqual(terminal.end(), 0)

    def test_a_full_context_loses_nothing(self):
        expected = self.turns(self.program, "--max", 4, stdin="one\ntwo\n")[1]
        lines = '"""' + ("x " * 1000 + "\r") * 17 + '"""'
        for terminal in self.both(*SHORT):
            terminal.say("one")
            self.assertRegex(terminal.say(lines), "(?s)overflow.*/save.*/reset.*max_seq_len")
            self.assertEqual(ids_in(terminal.say("two")), expected[1])
            self.assertEqual(self.asked(terminal), ["one", "two"])
        self.home = self.folder()
        terminal = self.chat(self.program, *self.endless)
        self.assertRegex(terminal.say("one"), "(?s)context is full.*/reset")
        self.assertIn("overflow", terminal.say("two"))
        self.assertGreater(len(self.saved(terminal)[1]["content"]), CONTEXT // 2)

    def test_editing_pasting_and_history(self):
        terminal = self.chat(*self.command(self.model, *SHORT))
        terminal.say(f"caf中{LEFT}éx\x7f")
        terminal.say("See: " + pasted("a 😀\r\r/bye\r\n\tb\nc") + "!")
        terminal.type("dropped")
        terminal.expect("dropped")
        terminal.type(CTRL_C)
        terminal.expect()
        texts = ["café中", "See: a 😀\n\n/bye\n\tb\nc!"]
        self.assertEqual(self.asked(terminal), texts)
        terminal.process.terminate()
        self.assertEqual(terminal.end(), -signal.SIGTERM)
        self.assertTrue(terminal.is_restored())
        self.assertTrue(terminal.shown.endswith(b"\x1b[?2004l"))
        history = self.home / ".needlegen_history"
        self.assertEqual(stat.S_IMODE(history.stat().st_mode), 0o600)
        (self.home / "chat.json").unlink()
        terminal = self.chat(*self.command(self.model, *SHORT))
        terminal.say(UP * 3)
        terminal.say(UP * 3)
        self.assertEqual(self.asked(terminal), texts)
        self.chat(*self.command(self.model, *SHORT), NEEDLEGEN_NO_HISTORY="1").say("secret")
        self.assertNotIn(b"secret", history.read_bytes())

    def test_ctrl_z_and_back(self):
        shell = self.start("bash", "--norc", "-s", *self.command(self.model, *SHORT), PS1="$ ")
        shell.type('"$@"\r')
        shell.expect()
        shell.type("on")
        shell.expect("on")
        shell.type(CTRL_Z)
        shell.expect(r"(?s)Stopped.*\$ ")
        shell.type("fg\r")
        shell.expect("> on")
        shell.say(f"!{LEFT}e")
        self.assertEqual(self.asked(shell), ["one!"])

    def test_a_chat_model_calls_a_tool(self):
        tools = self.tools([tool("fan", speed={"const": 1})])
        terminal = self.chat(*self.command(self.model, *tools, "--tool-choice", "fan"))
        self.assertIn('"function_calls":[{"name":"fan"', terminal.say("one"))
        terminal.say("true")
        messages = self.saved(terminal)
        self.assertEqual([m["role"] for m in messages], ["user", "assistant", "tool", "assistant"])
        function = messages[1]["tool_calls"][0]["function"]
        self.assertEqual(function, {"name": "fan", "arguments": '{"speed":1}'})

    def test_it_serves_what_a_chat_saved(self):
        terminal = self.chat(*self.command(self.model, *SHORT))
        terminal.say("one")
        asked, answered = self.saved(terminal)
        server = self.start(*self.command(self.model, "--serve", "--port", 0))
        port = re.search(r"127.0.0.1:(\d+)", server.expect(r"127.0.0.1:\d+\D"))
        connection = http.client.HTTPConnection("127.0.0.1", int(port[1]))
        self.addCleanup(connection.close)
        body = json.dumps({"messages": [asked], "max_tokens": 4})
        connection.request("POST", "/v1/chat/completions", body)
        choice = json.load(connection.getresponse())["choices"][0]
        self.assertEqual(choice["message"]["content"], answered["content"])
        server.type(CTRL_C)
        self.assertEqual(server.end(), 0)

    def test_one_turn_from_a_file_a_pipe_or_words(self):
        text = "one\n\n/bye é"
        expected = self.turns(self.program, "--max", 4, "--prompt", text)
        saved = f"{text}\n".replace("\n", "\r\n").encode("utf-8-sig")
        for flags, stdin in [
            (["--prompt-file", self.file("prompt.txt", saved)], ""),
            (["--prompt-file", "-"], saved),
            (["/bye", "é"], "one\n"),
        ]:
            result = succeed(*self.command(self.model, *flags, *SHORT), stdin=stdin, env=self.cache)
            self.assertEqual((result.out, [ids_in(result.err)]), expected)
        for stdin in "", "piped":
            command = self.command(self.model, "--prompt", text, *SHORT)
            with self.file("input.txt", stdin).open() as file:
                result = subprocess.run(
                    list(map(str, command)),
                    stdin=file,
                    env=os.environ | self.cache,
                    capture_output=True,
                    text=True,
                    check=True,
                )
                self.assertEqual(file.read(), stdin)
            self.assertEqual([ids_in(result.stderr)], expected[1])
            self.assertEqual("does not read standard input" in result.stderr, bool(stdin))
        terminal = self.start(*self.command(self.model, text, *SHORT))
        self.assertEqual([ids_in(terminal.expect(r"\]\}\n"))], expected[1])
        self.assertEqual(terminal.end(), 0)
        self.assertEqual(self.start(*self.command(self.model, "--nope")).end(), 2)
        self.assertEqual(len(self.turns(self.program, "--max", 1, stdin="/bye\n/help\n")[1]), 2)
        for content, cause in (b"\r\n", "no text"), ("hi".encode("utf-16"), "UTF-16"):
            path = self.file("prompt.txt", content)
            self.assert_fails(run(self.program, "--prompt-file", path), path, cause)
        self.assert_fails(run(self.program, "--prompt-file", "-", "--prompt", "x"), status=2)
        self.assert_fails(run(NEEDLEGEN, "run", "--target", "wasm", self.model), status=2)


class Calls(RunCase):
    def test_needle_with_results_that_are_saved_and_loaded(self):
        spec, request = self.spec(**TINY_HOME), "Set a timer for 5 minutes"
        terminal = self.chat(*self.command(spec))
        self.assertEqual(
            json.loads(terminal.say(request).split("\n")[0])["function_calls"], [TIMER]
        )
        terminal.say('{"ok": true}')
        self.assertIn("/reset", terminal.say(pasted("so on " * 3000)))
        user, assistant, result, _ = self.saved(terminal)
        (made,) = assistant["tool_calls"]
        self.assertEqual(user, said("user", request))
        self.assertEqual(made["function"], {"name": "start_timer", "arguments": '{"minutes":5}'})
        self.assertEqual(result, said("tool", '{"ok": true}') | {"tool_call_id": made["id"]})
        terminal.say("/reset")
        terminal.say("/load chat.json")
        self.assertIn('"function_calls":[{"name":"start_timer"', terminal.say(request))
        self.assertEqual(len(self.saved(terminal)), 6)

        spec.write_text(spec.read_text() + "max_prefix: 299\n")  # while the chat is open
        rebuilt = succeed(
            *self.command(spec, "--info"),
            env=self.cache,
        )
        self.assertEqual((json.loads(rebuilt.out)["max_prefix"], rebuilt.err), (299, ""))
        self.assertIn('"start_timer"', terminal.say(request))


class Cache(RunCase):
    """Without a PATH there is no compiler and no curl."""

    def test_it_builds_only_what_has_changed(self):
        def info(**env):
            return run(*self.command(spec, "--info"), env=self.cache | env)

        def is_ready():
            return info(PATH="").returncode == 0

        weights = write_llama(self.folder(), LLAMA["chat"])
        spec = self.spec(weights=weights, target="linux-arm64", outputs=["static"])
        with ThreadPoolExecutor() as pool:
            results = list(pool.map(lambda _: info(), range(3)))
        self.assertEqual([json.loads(each.out)["target"] for each in results], ["native"] * 3)
        self.assertTrue(is_ready())
        program = next(self.root.glob("cache/.builds/*/model"))
        built = program.stat().st_ino

        tensors = weights / "model.safetensors"
        times = tensors.stat()
        shutil.copyfile(shutil.copy(tensors, self.home), tensors)
        os.utime(tensors, ns=(times.st_atime_ns, times.st_mtime_ns))
        self.assertFalse(is_ready())
        self.assertEqual((info().returncode, program.stat().st_ino), (0, built))
        self.assertTrue(is_ready())

        (weights / "adapter_config.json").write_text("{")
        self.assert_fails(info(), "adapter_config.json")
        (weights / "adapter_config.json").unlink()
        self.assertTrue(is_ready())

        program.write_bytes(b"damaged")
        spec.write_text(spec.read_text() + "max_seq_len: 99\n")
        self.assertEqual(json.loads(info().out)["max_seq_len"], 99)
        self.assertTrue(is_ready())


class FromTheHub(HubCase):
    def test_it_asks_only_once_and_follows_a_branch_that_was_seen_to_move(self):
        def width():
            self.requests.clear()
            command = RunCase.command("hf:owner/model", "--info")
            return json.loads(succeed(*command, env=self.environment()).out)["d_model"]

        def inspect():
            succeed(NEEDLEGEN, "inspect", "hf:owner/model", env=self.environment())

        first = width()
        inspect()
        self.files = snapshot(write_llama(self.local, LLAMA["chat"]))
        self.commit = "1" * 40
        self.assertEqual((width(), self.requests), (first, []))
        inspect()
        self.assertEqual(
            [first, width()], [LLAMA[name]["hidden_size"] for name in ("small", "chat")]
        )


class Completions(RunCase):
    @classmethod
    def setUpClass(cls):
        """The programs' flags are read from their tables, which needs no build."""
        super().setUpClass()
        sources = "".join(path.read_text() for path in ROOT.glob("runtime/*/*.c"))
        cls.passed = set(re.findall(r'\{"(--[a-z-]+)",', sources)) - {"--editor"}
        cls.help = succeed(NEEDLEGEN, "--help").out
        cls.path = {"PATH": f"{NEEDLEGEN.parent}:{os.environ['PATH']}"} | cls.cache
        label = cls.root / f"cache/.builds/{'a' * 16}-run/.needlegen/label"
        label.parent.mkdir(parents=True)
        label.write_text("/my/weights\nmine\n/my/mine.yaml\n")

    def check(self, offer):
        commands = set(re.findall(r"(?m)^ +needlegen ([a-z]+)", self.help))
        self.assertEqual(offer("needlegen "), commands)
        self.assertEqual(offer("needlegen run x --"), self.passed | {"--cc"})
        own = [
            offer(f"needlegen {words} --")
            for words in ("x", "eval x", "train x", "inspect x", "cache remove")
        ]
        self.assertEqual(set().union(*own), set(re.findall(r"--[a-z-]+", self.help)))
        self.assertIn("remove", offer("needlegen cache "))
        self.assertEqual(offer("needlegen cache remove /"), {"/my/weights"})
        self.assertEqual(offer("needlegen run x --think "), {"on", "off"})
        targets = json.loads(succeed(NEEDLEGEN, "targets", "--json").out)
        self.assertEqual(offer("needlegen x --target "), {each["name"] for each in targets})

    def output(self, shell, *words):
        if not shutil.which(shell):
            self.skipTest(f"{shell} is not installed")
        env = self.path | {"HOME": str(self.home)}
        return succeed(shell, *words, env=env, cwd=self.folder()).out

    def test_bash(self):
        script = """. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
            _needlegen needlegen "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """
        source = ROOT / "docs/completions/needlegen.bash"
        self.check(
            lambda line: set(self.output("bash", "-c", script, source, *line.split(" ")).split())
        )

    def test_fish(self):
        script = "source $argv[1]; complete -C $argv[2] | cut -f 1"
        source = ROOT / "docs/completions/needlegen.fish"
        self.check(lambda line: set(self.output("fish", "-Nc", script, source, line).split()))

    def test_zsh(self):
        # It completes only on a terminal. Ctrl-T inserts every match, and Ctrl-G prints the line.
        self.output("zsh", "--version")
        functions = self.folder()
        shutil.copy(ROOT / "docs/completions/needlegen.zsh", functions / "_needlegen")
        shell = self.start("zsh", "-f", **self.path)
        shell.type(
            f"""fpath=({functions} $fpath); autoload compinit; compinit -Du
            zle -C all complete-word _generic; zstyle ':completion:all:*' insert true
            zstyle ':completion:all::::' completer _all_matches _complete; bindkey '^T' all
            show() {{ print "<$BUFFER>"; BUFFER= }}; zle -N show; bindkey '^G' show; echo $((6*7))
            """.replace("\n            ", "; ").rstrip("; ")
            + "\r"
        )
        shell.expect(r"(?m)^42\n.*[%#] ")

        def offer(line):
            shell.type(f"{line}\x14\x07")
            return set(shell.expect("<.*>").rsplit("<")[-1][:-1].split()[line.count(" ") :])

        self.check(offer)
