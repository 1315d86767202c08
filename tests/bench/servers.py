"""Starts needlegen's or llama.cpp's HTTP server on a free port of the loopback address, pinned to
some cores, and gives the benchmarks one client that times requests to either."""

import json
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import llama_peer
from measure import on_cores

CHAT = "/v1/chat/completions"


class Server(NamedTuple):
    port: int

    def open(self, path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"http://127.0.0.1:{self.port}{path}", data, headers)
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)

    def ask(self, path: str, body: object = None) -> Any:
        with self.open(path, body) as reply:
            return json.load(reply)

    def tokens(self, body: dict[str, Any]) -> int:
        return int(self.ask(CHAT, body)["usage"]["completion_tokens"])

    def decode_rate(self, body: dict[str, Any]) -> float:
        """Tokens a second without prefill: a first request leaves the prompt in the KV cache."""
        self.ask(CHAT, body | {"max_tokens": 1})
        start = time.perf_counter()
        return self.tokens(body) / (time.perf_counter() - start)

    def arrivals(self, body: dict[str, Any]) -> Iterator[float]:
        """When each event of the stream comes."""
        with self.open(CHAT, body | {"stream": True}) as reply:
            yield from (time.perf_counter() for line in reply if line.startswith(b"data: {"))


def request(text: str, tokens: int, **more: object) -> dict[str, Any]:
    messages = [{"role": "user", "content": text}]
    return {"messages": messages, "max_tokens": tokens, "temperature": 0} | more


@contextmanager
def start(threads: int, *command: object) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        server = Server(free.getsockname()[1])
    parts = *on_cores(threads), *command, "--threads", threads, "--port", server.port
    words = [str(part) for part in parts]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        try:
            while child.poll() is None:
                with suppress(OSError), server.open("/health"):
                    break
                time.sleep(0.1)
            else:
                raise SystemExit(f"{' '.join(words)} failed")
            yield server
        finally:
            child.terminate()


def llama_command(model: Path) -> list[object]:
    return [llama_peer.tool("llama-server"), "-m", model, "--parallel", 1, "--ctx-size", 2048]
