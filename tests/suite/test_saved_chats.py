"""The chat's /save and /load."""

import json
import os

from checkpoints import LLAMA, write_llama, write_tokenizer
from run_case import SHORT, RunCase, ids_in, said
from support import succeed
from texts import TEMPLATES, tokenizer_variant

PLAIN = [said("user", "b"), said("assistant", "B")]
SECRET = [said("system", "Secret."), said("user", "a"), said("assistant", "A")]


class Files(RunCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        weights = write_llama(cls.folder(), LLAMA["chat"] | {"vocab_size": 640})
        write_tokenizer(weights, tokenizer_variant("plain"), TEMPLATES["chatml"])
        cls.model = cls.spec(weights=weights)
        succeed(*cls.command(cls.model, "--info"), env=cls.cache)
        cls.program = next(cls.root.glob("cache/.builds/*/model"))

    def write(self, name, messages):
        (self.home / name).write_text(json.dumps(messages))

    def read(self, name):
        return json.loads((self.home / name).read_text())

    def assert_asks(self, terminal, earlier):
        """A turn shows the model these messages, and itself."""
        messages = *earlier, said("user", "c")
        turns = (f"<|im_start|>{m['role']}\n{m['content']}<|im_end|>\n" for m in messages)
        text = "".join(turns) + "<|im_start|>assistant\n"
        expected = list(map(int, succeed(self.program, "--tokenize", stdin=text).out.split()))
        self.assertEqual(ids_in(terminal.say("c"))["prompt"], expected)

    def test_a_files_system_message_stays_with_its_conversation(self):
        flags = "--system", self.file("system.txt", "Own.")
        for more, own in ((), []), (flags, [said("system", "Own.")]):
            self.write("a.json", SECRET)
            self.write("b.json", PLAIN)
            terminal = self.chat(self.program, *SHORT, *more)
            terminal.say("/load a.json")
            self.assert_asks(terminal, SECRET)
            terminal.say("/load b.json")
            self.assertIn("Saved", terminal.say("/save b.json"))
            self.assertEqual(self.read("b.json"), PLAIN)
            self.assert_asks(terminal, own + PLAIN)
            terminal.say("/load a.json")
            terminal.say("/reset")
            self.assert_asks(terminal, own)
            self.assertEqual(self.saved(terminal)[:-2], own)
            (self.home / "chat.json").unlink()

    def test_roles_in_any_case_are_read_and_kept(self):
        odd = [said("System", "Secret.") | {"name": "x"}, said("User", "a"), said("ASSISTANT", "A")]
        self.write("chat.json", odd)
        terminal = self.chat(self.program, *SHORT)
        terminal.say("/load chat.json")
        self.assertEqual(self.saved(terminal), odd)
        terminal.say("/system New.")
        self.assert_asks(terminal, [said("system", "New."), *SECRET[1:]])

    def test_a_file_that_is_refused_changes_nothing(self):
        terminal, calm = (self.chat(self.program, *SHORT) for _ in "ab")
        terminal.say("one")
        calm.say("one")
        before = self.saved(terminal)
        for message, cause in [
            (said("robot", "x"), r"messages\[3\]: each role must be"),
            (said("user", [{"type": "image_url"}]), "images"),
            (said("user", "so on " * 9000), "context overflow"),
        ]:
            self.write("bad.json", [*SECRET, message, said("assistant", "x")])
            self.assertRegex(terminal.say("/load bad.json"), f"bad.json: .*{cause}")
            self.assertEqual(self.saved(terminal), before)
        self.assertEqual(ids_in(terminal.say("two")), ids_in(calm.say("two")))

    def test_a_chat_that_filled_the_context_opens_whole(self):
        full = [said("user", "a"), said("assistant", "so on " * 9000)]
        self.write("full.json", full)
        terminal = self.chat(self.program, *SHORT)
        self.assertRegex(terminal.say("/load full.json"), "(?s)no room.*Loaded")
        self.assertEqual(self.saved(terminal), full)

    def test_two_chats_do_not_erase_each_others_turns(self):
        self.write("chat.json", PLAIN)
        first, second = (self.chat(self.program, *SHORT) for _ in "ab")
        for terminal, text in (first, "one"), (second, "two"):
            terminal.say("/load chat.json")
            terminal.say(text)
        self.assertEqual(self.asked(first), ["b", "one"])
        self.assertRegex(second.say("/save chat.json"), "has changed.*nothing was saved")
        self.assertEqual(self.read("chat.json")[2], said("user", "one"))
        self.assertIn("Saved", second.say("/save other.json"))
        self.assertEqual(self.read("other.json")[2], said("user", "two"))
        (self.home / "chat.json.part").write_text("under way")
        self.assertIn("another chat is saving", first.say("/save chat.json"))
        self.assertEqual((self.home / "chat.json.part").read_text(), "under way")
        (self.home / "chat.json.part").unlink()
        self.assertEqual(self.asked(first), ["b", "one"])
        self.assertEqual({path.name for path in self.home.iterdir()}, {"chat.json", "other.json"})

    def test_its_own_file_by_any_path_unless_read_only(self):
        terminal, path = self.chat(self.program, *SHORT), self.home / "n.json"
        (self.home / "link").symlink_to("n.json")
        for count, typed in enumerate(["n.json", "./n.json", path, "link", "n.json"], 1):
            terminal.say("a")
            self.assertIn("Saved", terminal.say(f"/save {typed}"))
            self.assertEqual(len(self.read("n.json")), 2 * count)
        path.chmod(0o444)
        terminal.say("a")
        self.assertIn("read-only", terminal.say("/save n.json"))
        self.assertEqual(len(self.read("n.json")), 10)
        path.unlink()
        os.mkfifo(path)
        self.assertIn("not a regular file", terminal.say("/load n.json"))
        self.assertIn("nothing was saved", terminal.say("/save n.json"))

    def test_a_line_that_the_terminal_cut_is_not_answered(self):
        terminal, long = self.chat(self.program, *SHORT), "-" * 4500 + " Why?"
        self.assertRegex(terminal.say(long), "4,095 bytes.*--prompt-file")
        for line in '"""a', long:
            terminal.type(line + "\r")
            terminal.expect(r"(?m)^\.\.\. \Z")
        terminal.say('b"""')
        self.assert_asks(terminal, [])
        terminal = self.start(self.program, "--prompt-file", "-")
        terminal.type(long + "\r\x04")
        terminal.expect("4,095 bytes")
        self.assertEqual(terminal.end(), 1)

    def test_paths_as_a_shell_reads_them(self):
        names = {
            "~/x.json": "x.json",
            '"my chat.json"': "my chat.json",
            "'it is.json'": "it is.json",
            '"~/a b.json"': "a b.json",
            '~/"c d.json"': "c d.json",
            r"e\ f.json": "e f.json",
            "g h.json": "g h.json",
            "'twas Bo's.json": "'twas Bo's.json",
            "i~.json": "i~.json",
        }
        for command in [self.program], self.command(self.model):
            self.home = self.folder()
            terminal = self.chat(*command, NEEDLEGEN_NO_HISTORY="1")
            for typed in names:
                self.assertIn("Saved", terminal.say(f"/save {typed}"))
                self.assertIn("Loaded", terminal.say(f"/load  {typed}"))
            self.assertEqual({path.name for path in self.home.iterdir()}, set(names.values()))
        self.write('"quoted.json"', PLAIN)
        self.assertIn("Loaded", terminal.say('/load "quoted.json"'))
