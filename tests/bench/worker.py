"""Runs an inference engine as a worker: a process that loads its model once and then generates on
request. Engines can then take turns on the same cores without loading being timed.

A request is a line of numbers: the tokens to decode, and then the prompt's ids. The reply is a line
with the tokens a second of the prefill and of the decoding. worker.h has that for workers in C."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from measure import on_cores


class Rates(NamedTuple):
    prefill: float
    decode: float


Generate = Callable[[list[int], int], Rates]


def serve(generate: Generate) -> None:
    for line in sys.stdin:
        tokens, *prompt = map(int, line.split())
        print(*generate(prompt, tokens), flush=True)


@contextmanager
def start(threads: int, *command: object) -> Iterator[Generate]:
    """Starts a worker on `threads` cores, and waits until it has answered a short first request.
    A worker that was still loading its model would slow whatever is timed on those cores."""
    words = [str(word) for word in (*on_cores(threads), *command)]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:

        def generate(prompt: list[int], tokens: int) -> Rates:
            assert child.stdin and child.stdout
            print(tokens, *prompt, file=child.stdin, flush=True)
            reply = child.stdout.readline()
            if not reply:
                raise SystemExit(f"{' '.join(words)} failed")
            return Rates(*map(float, reply.split()))

        generate(list(range(1, 33)), 2)
        yield generate
