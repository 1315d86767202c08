"""A generated program's server, on a free port of the loopback address."""

import http.client
import json
import os
import re
import socket
import subprocess
from pathlib import Path

from support import Case


class Server:
    def __init__(self, program, *flags, env=None):
        command = [str(word) for word in (program, "--serve", "--port", 0, *flags)]
        self.process = subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, env=os.environ | (env or {})
        )
        line = self.process.stderr.readline()
        assert "listening" in line, line
        self.port = int(line.rsplit(":", 1)[1])

    def ask(self, path, body=None, **headers):
        """Returns the status and the text."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        connection.request("GET" if body is None else "POST", path, data, headers)
        with connection.getresponse() as response:
            result = response.status, response.read().decode()
        connection.close()
        return result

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
