"""The base class of tests that type at `needlegen run` on a pseudo-terminal."""

import json
import re

from calling import CallingCase
from support import CC, NEEDLEGEN
from terminal import Terminal

SHORT = ("--max", 4, "--show-ids")


def said(role, content):
    return {"role": role, "content": content}


def ids_in(shown):
    return json.loads(re.search(r'\{"prompt":.*', shown)[0])


class RunCase(CallingCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.cache = {"NEEDLEGEN_CACHE": str(cls.root / "cache")}

    @classmethod
    def command(cls, spec, *flags):
        return [NEEDLEGEN, "run", spec, *flags, "--cc", " ".join(CC)]

    def setUp(self):
        self.home = self.folder()

    def start(self, *command, **env):
        env |= self.cache | {"HOME": str(self.home)}
        terminal = Terminal(*command, env=env, cwd=self.home)
        self.addCleanup(terminal.close)
        return terminal

    def chat(self, *command, **env):
        terminal = self.start(*command, **env)
        terminal.expect()
        return terminal

    def saved(self, terminal):
        self.assertIn("Saved", terminal.say("/save chat.json"))
        return json.loads((self.home / "chat.json").read_text())

    def asked(self, terminal):
        return [each["content"] for each in self.saved(terminal) if each["role"] == "user"]
