"""One answer from a model named "model", built with `outputs: [shared]`:

python3 chat.py out/model/libmodel.so "Hello"
"""

import ctypes
import sys


class Answer(ctypes.Structure):
    _fields_ = [
        ("text", ctypes.c_char_p),
        ("size", ctypes.c_size_t),
        ("prompt_ids", ctypes.POINTER(ctypes.c_int32)),
        ("prompt_count", ctypes.c_size_t),
        ("ids", ctypes.POINTER(ctypes.c_int32)),
        ("count", ctypes.c_size_t),
        ("ending", ctypes.c_int),
    ]


def ask(library: str, text: str) -> str:
    model, error, answer = ctypes.CDLL(library), ctypes.c_char_p(), Answer()
    model.model_open.restype = ctypes.c_void_p
    model.model_error.restype = ctypes.c_char_p
    session = ctypes.c_void_p(model.model_open(0, ctypes.byref(error)))
    if not session:
        raise RuntimeError(error.value)
    try:
        if model.model_chat(session, text.encode(), None, ctypes.byref(answer)):
            raise RuntimeError(model.model_error(session).decode())
        return str(answer.text.decode())
    finally:
        model.model_close(session)


if __name__ == "__main__":
    print(ask(sys.argv[1], sys.argv[2]))
