"""ask.py THREADS TOKENS: streams the answer to a line of standard input."""

import sys

import model

sys.stdin.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
with model.Session(threads=int(sys.argv[1])) as session:
    for piece in session.stream(input(), max_tokens=int(sys.argv[2]), temperature=0, speculate=0):
        sys.stdout.buffer.write(piece.encode())
        sys.stdout.flush()
