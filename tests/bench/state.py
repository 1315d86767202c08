"""Measures going back to a long document: loading its saved state, against computing it again."""

import ctypes
import time

from chat_models import PROSE, SMALLEST, checkpoint
from measure import WORK, alternate, compile_spec, ratio, row, table, thread_counts

TOKENS = 1200


def measure(library: ctypes.CDLL, threads: int) -> None:
    path = str(WORK / "document.state").encode()
    ids = (ctypes.c_int32 * TOKENS)(*PROSE[:TOKENS])

    def call(name: str, *arguments: object) -> None:
        if getattr(library, f"state_{name}")(session, *arguments) < 0:
            raise SystemExit(f"{name} failed")

    def renew() -> None:
        """A new session has nothing cached, and has touched none of its memory."""
        library.state_close(session)
        session.value = library.state_open(threads, None)

    def timed(name: str, *arguments: object) -> float:
        start = time.perf_counter()
        call(name, *arguments)
        return (time.perf_counter() - start) * 1000

    def compute() -> float:
        renew()
        return timed("feed", ids, ctypes.c_size_t(TOKENS), None, ctypes.c_size_t(0))

    def load() -> float:
        renew()
        return timed("load", path)

    session = ctypes.c_void_p(library.state_open(threads, None))
    computing, saving, loading = alternate(compute, lambda: timed("save", path), load)
    megabytes = (WORK / "document.state").stat().st_size / 1e6
    row(threads, computing, loading, ratio(computing, loading), saving, megabytes)
    library.state_close(session)


def going_back() -> None:
    spec = f"weights: {checkpoint(SMALLEST)}\noutputs: [shared]\n"
    library = ctypes.CDLL(str(compile_spec("state", spec)))
    library.state_open.restype = ctypes.c_void_p
    columns = "Threads", "Computing, ms", "Loading, ms", "Speedup", "Saving, ms", "File, MB"
    table(f"Going back to a document of {TOKENS:,} tokens on {SMALLEST}", *columns)
    for threads in thread_counts():
        measure(library, threads)
