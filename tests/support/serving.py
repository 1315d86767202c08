"""Starts a generated program's HTTP server on a free port of the loopback address, and talks to it,
either directly or through the openai package. ServerCase stops each server when its test ends, and
fails the test unless the server exits cleanly."""

import functools
import http.client
import json
import os
import re
import socket
import subprocess
from pathlib import Path

from support import Case, need

CHAT = "/v1/chat/completions"
TOO_LONG = "context_length_exceeded"
COMPLETIONS, RESPONSES, EMBEDDINGS = "/v1/completions", "/v1/responses", "/v1/embeddings"


class Server:
    def __init__(self, program, *flags, env=None):
        command = [str(word) for word in (program, "--serve", "--port", 0, *flags)]
        self.process = subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, env=os.environ | (env or {})
        )
        line = self.process.stderr.readline()
        assert "listening" in line, line
        self.port = int(line.rsplit(":", 1)[1])

    def client(self):
        url = f"http://127.0.0.1:{self.port}/v1"
        return need("openai").OpenAI(
            base_url=url, api_key="none", max_retries=0, _strict_response_validation=True
        )

    def send(self, method, path, body=None, **headers):
        """Returns the status, the text and the headers."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        connection.request(method, path, data, headers)
        with connection.getresponse() as response:
            result = response.status, response.read().decode(), response.headers
        connection.close()
        return result

    def ask(self, path, body=None, **headers):
        """Returns the status and the text."""
        return self.send("GET" if body is None else "POST", path, body, **headers)[:2]

    def refusal(self, path, body):
        """The error of a request that must get 400."""
        status, text = self.ask(path, body)
        assert status == 400, (body, text)
        return json.loads(text)["error"]

    def open(self, path, body, length=None):
        """Sends a request, and leaves the socket to the caller."""
        data, client = json.dumps(body).encode(), socket.create_connection(("127.0.0.1", self.port))
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length or len(data)}\r\n\r\n"
        client.sendall(head.encode() + data)
        return client

    def figure(self, name):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{name}:\s+(\d+)", status)[1])

    def ticks(self):
        """Of CPU time."""
        return sum(map(int, Path(f"/proc/{self.process.pid}/stat").read_text().split()[13:15]))

    def stop(self):
        if self.process.returncode is None:
            self.process.terminate()
            errors = self.process.communicate(timeout=60)[1]
            assert (self.process.returncode, errors) == (0, ""), errors


class ServerCase(Case):
    def serve(self, program, *flags, **more):
        server = Server(program, *flags, **more)
        self.addCleanup(server.stop)
        return server


def said(text, **more):
    return {"messages": [{"role": "user", "content": text}]} | more


# What the server adds to OpenAI's objects.
OUR_FIELDS = {"timings", "needle", "overruled", "suppressed_calls", "reasoning_content"}
OUR_FIELDS |= {"dropped_messages"}


def unknown_fields(value):
    if isinstance(value, list):
        return {name for item in value for name in unknown_fields(item)}
    if not hasattr(value, "model_extra"):
        return set()
    known = [getattr(value, name) for name in type(value).model_fields]
    return set(value.model_extra) | unknown_fields(known)


def validated(kind, data):
    """Of the openai package's type, with no value converted and no field that it does not know."""
    value = adapter(kind).validate_json(json.dumps(data), strict=True)
    assert unknown_fields(value) <= OUR_FIELDS, data
    return data


@functools.cache
def adapter(kind):
    return need("pydantic").TypeAdapter(kind)


def sent(endpoint, **keys):
    """The JSON that one of the client's endpoints gets, or for a stream that of each event."""
    with endpoint.with_streaming_response.create(**{"model": "model"} | keys) as reply:
        if not keys.get("stream"):
            return reply.json()
        lines = [line.removeprefix("data: ") for line in reply.iter_lines() if line[:5] == "data:"]
    return [json.loads(line) for line in lines if line != "[DONE]"]


def types():
    need("openai.types.chat"), need("openai.types.responses")
    return need("openai.types")


def chat(client, **keys):
    reply = sent(client.chat.completions, **keys)
    if keys.get("stream"):
        return [validated(types().chat.ChatCompletionChunk, chunk) for chunk in reply]
    return validated(types().chat.ChatCompletion, reply)


def choice(server, request):
    status, text = server.ask(*request)
    assert status == 200, text
    reply = json.loads(text)
    return reply.get("choices") or [item["content"] for item in reply["output"]]
