"""A stand-in for the Hugging Face hub on the loopback address, and the base class of tests that
download from it."""

import contextlib
import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from checkpoints import LLAMA, write_llama
from support import NEEDLEGEN, Case, generated, run, snapshot

COMMIT = "c0ffee" + "0" * 34


def etag(name, data):
    if name.endswith((".safetensors", ".cact", ".gguf")):
        return hashlib.sha256(data).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


def xet_hash(data):
    return hashlib.blake2s(data).hexdigest()


class Hub(BaseHTTPRequestHandler):
    """As the hub does, it sends large files to another server and puts their hash in the redirect."""

    def log_message(self, *_):
        pass

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        state, name = self.server.state, self.path.split("/")[-1]
        if (nested := "/".join(self.path.split("/")[-2:])) in state.files:
            name = nested
        state.requests.append((self.command, self.path, self.headers["Authorization"]))
        data = state.files.get(name)
        headers = {"X-Repo-Commit": state.commit}
        faults = state.faults.get((self.command, self.path.startswith("/store/"), name))
        if "/api/models/" in self.path and name == state.commit:
            data = json.dumps({"siblings": [{"rfilename": file} for file in state.files]}).encode()
        if faults:
            (status, headers), data = faults.pop(0), b"busy"
            if status is None:
                return
        elif self.path.startswith("/store/"):
            status, headers, data = 200, {"ETag": '"other"'}, state.damage(data)
            if state.ranges and "Range" in self.headers:
                first, last = self.headers["Range"].removeprefix("bytes=").split("-")
                first, last = int(first), int(last or len(data) - 1)
                headers["Content-Range"] = f"bytes {first}-{last}/{len(data)}"
                status, data = 206, data[first : last + 1]
        elif state.logins and self.headers["Authorization"] not in state.logins:
            status, headers, data = 401, {}, b""
        elif data is None:
            status, data = 404, b""
        elif name.endswith((".safetensors", ".cact", ".gguf")):
            headers["X-Linked-Etag"] = f'"{etag(name, data)}"'
            headers |= {"X-Linked-Size": len(data), "X-Xet-Hash": xet_hash(data)}
            headers["Location"] = f"http://localhost:{state.store.server_port}/store/{name}"
            status, data = 302, b""
        else:
            status = 200
            headers["ETag"] = f'W/"{etag(name, data)}"'
        self.send_response(status)
        for key, value in (headers | {"Content-Length": len(data)}).items():
            self.send_header(key, value)
        self.end_headers()
        if self.command == "GET" and status < 300:
            state.sent += len(data[: state.cut])
        if self.command == "GET":
            with contextlib.suppress(ConnectionError):
                self.wfile.write(data[: state.cut])


class HubCase(Case):
    handler = Hub

    def serve(self):
        server = ThreadingHTTPServer(("127.0.0.1", 0), self.handler)
        server.state = self
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return server

    def setUp(self):
        self.local = write_llama(self.folder() / "tiny", LLAMA["small"])
        self.files, self.requests, self.logins = snapshot(self.local), [], []
        self.commit, self.damage = COMMIT, lambda data: data
        self.cut, self.sent, self.faults, self.ranges = None, 0, {}, True
        self.home, self.sources = self.folder(), {}
        self.hub, self.store, self.cache = self.serve(), self.serve(), self.folder()

    def environment(self):
        unset = "HF_HOME HF_HUB_CACHE HUGGINGFACE_HUB_CACHE XDG_CACHE_HOME HF_HUB_OFFLINE HF_TOKEN"
        unset += " TRANSFORMERS_OFFLINE HUGGING_FACE_HUB_TOKEN HF_TOKEN_PATH HF_PROFILE"
        return dict.fromkeys([*unset.split(), "HF_HUB_DISABLE_IMPLICIT_TOKEN"], "") | {
            "HF_ENDPOINT": f"http://127.0.0.1:{self.hub.server_port}/",
            "NEEDLEGEN_CACHE": str(self.cache),
            "HOME": str(self.home),
            "no_proxy": "*",
        }

    def get(self, name="hf:owner/Tiny", *flags, **env):
        self.requests.clear()
        self.out = self.folder()
        env = self.environment() | {key: str(value) for key, value in env.items()}
        return run(NEEDLEGEN, name, "--emit-c", "-o", self.out, *flags, env=env)

    def stop_hub(self):
        self.hub.shutdown()
        self.hub.server_close()

    def spy(self):
        """A curl that logs its arguments. Returns its folder and the log."""
        spy = self.file(
            "curl", f'#!/bin/sh\necho "$@" >> "$0.log"\nexec {shutil.which("curl")} "$@"\n'
        )
        spy.chmod(0o755)
        return spy.parent, spy.with_suffix(".log")

    def assert_built(self, result):
        self.assertEqual(result.returncode, 0, result.err)
        key = b"".join(snapshot(self.local).values())
        if key not in self.sources:
            self.sources[key] = generated(self.compile(self.local, "--emit-c"))
        self.assertTrue(generated(self.out / "src") == self.sources[key])
