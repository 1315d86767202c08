"""Reads, writes and compares float32 .npy files with the standard library alone, so that the quick
tests need no NumPy. A fixture stores only the sample of an output that `thin` takes."""

import array
import ast
import math
import struct
from collections.abc import Iterable, Sequence
from pathlib import Path


def save_npy(path: Path, values: Iterable[float], shape: Sequence[int]) -> None:
    header = repr({"descr": "<f4", "fortran_order": False, "shape": tuple(shape)})
    text = (header + " " * (-(len(header) + 11) % 64) + "\n").encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    body = array.array("f", values).tobytes()
    path.write_bytes(b"\x93NUMPY\1\0" + struct.pack("<H", len(text)) + text + body)


def load_npy(path: Path) -> tuple[Sequence[float], tuple[int, ...]]:
    data = path.read_bytes()
    end = 10 + struct.unpack_from("<H", data, 8)[0]
    header = ast.literal_eval(data[10:end].decode())
    values = array.array("f", data[end:])
    assert header["descr"] == "<f4"
    assert len(values) == math.prod(header["shape"])
    return values, header["shape"]


def thin(values: Sequence[float]) -> Sequence[float]:
    """About 4,000 of the values. A prime stride visits every column in turn."""
    stride = len(values) // 4000 + 1
    while any(stride % d == 0 for d in range(2, stride)) or (
        stride > 1 and len(values) % stride == 0
    ):
        stride += 1
    return values[::stride]


def relative_error(actual: Sequence[float], expected: Sequence[float]) -> float:
    """Relative L2. A NaN comes out as infinity, so that it fails every bound."""
    error = math.dist(actual, expected) / math.hypot(*expected)
    return math.inf if math.isnan(error) else error
