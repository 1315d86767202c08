"""Calls the C interface of a generated shared library through ctypes, for tests that need to look
at a session between calls: at its prompt's token ids, its position or a status code."""

import ctypes
import runpy
from pathlib import Path

Answer = runpy.run_path(str(Path(__file__).parents[2] / "docs/examples/chat.py"))["Answer"]


INTERRUPTED = -6
Interrupt = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)


class Session:
    """Of a model named "model". Its answers are greedy."""

    def __init__(self, path: Path):
        self.model = ctypes.CDLL(str(path))
        self.model.model_open.restype = ctypes.c_void_p
        self.session = ctypes.c_void_p(self.model.model_open(1, None))
        self.answer = Answer()

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.call("close")

    def call(self, name: str, *arguments: object) -> int:
        encoded = (a.encode() if isinstance(a, str) else a for a in arguments)
        return int(getattr(self.model, f"model_{name}")(self.session, *encoded))

    def generate(self, name: str, text: str | None, most: int = 1) -> int:
        return self.call(name, text, (ctypes.c_size_t * 16)(most), ctypes.byref(self.answer))

    def prompt(self) -> list[int]:
        return list(self.answer.prompt_ids[: self.answer.prompt_count])

    def written(self) -> list[int]:
        return list(self.answer.ids[: self.answer.count])

    def interrupted(self, name: str, text: str, batches: int) -> tuple[int, int]:
        """Stops the call after so many batches. Returns its status, and how often it asked."""
        asked = []

        def interrupt(_: object) -> bool:
            asked.append(True)
            return len(asked) > batches

        callback = Interrupt(interrupt)
        self.call("set_interrupt", callback, None)
        status = self.generate(name, text)
        self.call("set_interrupt", None, None)
        return status, len(asked)


def prompt_ids(path: Path, system: str | None, turns: list[str]) -> list[int] | None:
    """Of a conversation that ends with the user's turn; None if it is refused."""
    with Session(path) as session:
        session.call("set_system", system)
        for number, text in enumerate(turns[:-1]):
            session.call("add_message", number % 2, text)
        return None if session.generate("chat", turns[-1]) else session.prompt()
