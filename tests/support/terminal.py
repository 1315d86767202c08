"""Runs a command on a pseudo-terminal of its own, types at it and waits for what it shows. The
tests of the interactive chat use it, since line editing and Ctrl-C need a terminal."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
import time
from collections.abc import Mapping
from pathlib import Path

PATIENCE = 600  # seconds; the first run builds
CTRL_C, CTRL_D, CTRL_Z, UP, LEFT = "\x03", "\x04", "\x1a", "\x1b[A", "\x1b[D"
PROMPT = r"(?m)^> \Z"
ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z@]|\r")


def pasted(text: str) -> str:
    return "\x1b[200~" + text + "\x1b[201~"


def take_terminal() -> None:
    os.setsid()
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


class Terminal:
    def __init__(self, *command: object, env: Mapping[str, str], cwd: Path) -> None:
        self.keys, device = pty.openpty()
        fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        self.modes = termios.tcgetattr(device)
        self.process = subprocess.Popen(
            [str(word) for word in command],
            stdin=device,
            stdout=device,
            stderr=device,
            env=os.environ | {"TERM": "xterm", "LC_ALL": "C"} | dict(env),
            cwd=cwd,
            preexec_fn=take_terminal,  # noqa: PLW1509
        )
        os.close(device)
        os.set_blocking(self.keys, False)
        self.unsent, self.shown, self.seen = b"", b"", 0

    def type(self, keys: str) -> None:
        self.unsent += keys.encode()

    def exchange(self, deadline: float) -> bool:
        """False once the terminal is closed."""
        wait = deadline - time.monotonic()
        assert wait > 0, self.shown[-2000:]
        readable, writable, _ = select.select(
            [self.keys], [self.keys] * bool(self.unsent), [], wait
        )
        try:
            if writable:
                self.unsent = self.unsent[os.write(self.keys, self.unsent) :]
            if readable:
                self.shown += os.read(self.keys, 1 << 16)
        except BlockingIOError:
            pass
        except OSError:
            return False
        return True

    def fresh(self) -> str:
        return ESCAPE.sub("", self.shown.decode(errors="replace"))[self.seen :]

    def expect(self, pattern: str = PROMPT) -> str:
        """What is shown from here up to the end of the pattern."""
        deadline = time.monotonic() + PATIENCE
        while not (found := re.search(pattern, text := self.fresh())):
            assert self.exchange(deadline), f"it ended before {pattern}: {text}"
        self.seen += found.end()
        return text[: found.end()]

    def say(self, keys: str) -> str:
        """Types them and Enter. Returns all up to the next prompt, but for their echo's first line."""
        self.type(keys + "\r")
        self.expect("\n")
        return self.expect()

    def end(self) -> int:
        deadline = time.monotonic() + PATIENCE
        while self.exchange(deadline):
            pass
        return self.process.wait()

    def is_restored(self) -> bool:
        return termios.tcgetattr(self.keys) == self.modes

    def close(self) -> None:
        os.close(self.keys)
        self.process.kill()
        self.process.wait()
