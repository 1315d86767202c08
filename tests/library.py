"""A generated shared library, through ctypes."""

import ctypes
import runpy
from pathlib import Path

Answer = runpy.run_path(str(Path(__file__).parents[1] / "docs/examples/chat.py"))["Answer"]


def prompt_ids(path: Path, system: str | None, turns: list[str]) -> list[int] | None:
    """Of a conversation that ends with the user's turn; None if it is refused."""
    model, answer = ctypes.CDLL(str(path)), Answer()
    model.model_open.restype = ctypes.c_void_p
    session = ctypes.c_void_p(model.model_open(1, None))
    model.model_set_system(session, None if system is None else system.encode())
    for number, text in enumerate(turns[:-1]):
        model.model_add_message(session, number % 2, text.encode())
    one_token = (ctypes.c_size_t * 16)(1)
    failed = model.model_chat(session, turns[-1].encode(), one_token, ctypes.byref(answer))
    ids = None if failed else answer.prompt_ids[: answer.prompt_count]
    model.model_close(session)
    return ids
