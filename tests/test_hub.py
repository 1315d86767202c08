"""Downloads, from a stand-in for the hub on this machine's loopback."""

import copy
import hashlib
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from checkpoints import LLAMA, write_llama
from support import NEEDLEGEN, Case, run, snapshot

COMMIT = "c0ffee" + "0" * 34
TOKEN = "hf_secretToken123"


class Hub(BaseHTTPRequestHandler):
    """As the hub does, it sends large files to another server and puts their hash in the redirect."""

    def log_message(self, *_):
        pass

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        state, name = self.server.state, self.path.split("/")[-1]
        state.requests.append((self.command, self.path, self.headers["Authorization"]))
        data = state.files.get(name)
        headers = {"X-Repo-Commit": state.commit}
        if self.path.startswith("/store/"):
            status, headers, data = 200, {"ETag": '"other"'}, state.damage(data)
            if start := int(self.headers.get("Range", "bytes=0-")[6:-1]):
                headers["Content-Range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
                status, data = 206, data[start:]
        elif state.private and self.headers["Authorization"] != f"Bearer {TOKEN}":
            status, headers, data = 401, {}, b""
        elif data is None:
            status, data = 404, b""
        elif name.endswith(".safetensors"):
            headers["X-Linked-Etag"] = f'"{hashlib.sha256(data).hexdigest()}"'
            headers["Location"] = f"http://localhost:{state.store.server_port}/store/{name}"
            status, data = 302, b""
        else:
            status = 200
            headers["ETag"] = (
                'W/"' + hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest() + '"'
            )
        self.send_response(status)
        for key, value in (headers | {"Content-Length": len(data)}).items():
            self.send_header(key, value)
        self.end_headers()
        if self.command == "GET":
            state.sent += self.wfile.write(data[: state.cut])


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
        self.files, self.requests, self.private = snapshot(self.local), [], False
        self.commit, self.damage = COMMIT, lambda data: data
        self.cut, self.sent = None, 0
        self.hub, self.store, self.cache = self.serve(), self.serve(), self.folder()

    def get(self, name="hf:owner/Tiny", **env):
        self.requests.clear()
        self.out = self.folder()
        base = {
            "HF_ENDPOINT": f"http://127.0.0.1:{self.hub.server_port}/",
            "NEEDLEGEN_CACHE": str(self.cache),
            "HF_HUB_CACHE": str(self.cache / "none"),
            "HF_HUB_OFFLINE": "",
            "HF_TOKEN": "",
            "no_proxy": "*",
        }
        return run(NEEDLEGEN, name, "--emit-c", "-o", self.out, env=base | env)

    def assert_built(self, result):
        self.assertEqual(result.returncode, 0, result.err)
        self.assertTrue(
            snapshot(self.out / "src") == snapshot(self.compile(self.local, "--emit-c"))
        )


class Downloads(HubCase):
    def test_downloads_once(self):
        first = self.get()
        self.assert_built(first)
        self.assertIn("downloading owner/Tiny/model.safetensors", first.err)
        self.assert_built(self.get())
        self.assertEqual([request[0] for request in self.requests], ["HEAD"])
        self.assert_built(self.get(f"hf:owner/Tiny@{COMMIT}"))
        self.assertEqual(self.requests, [])

    def test_a_branch_that_moves(self):
        self.assert_built(self.get())
        self.files = snapshot(write_llama(self.local, LLAMA["llama3"]))
        self.commit = "1" * 40
        self.assert_built(self.get())

    def test_offline(self):
        self.assert_fails(self.get(HF_HUB_OFFLINE="1"), "config.json", "HF_HUB_OFFLINE")
        self.assertEqual(self.requests, [])
        self.assert_built(self.get())
        self.assert_built(self.get(HF_HUB_OFFLINE="TRUE"))
        self.assertEqual(self.requests, [])

    def test_a_hub_out_of_reach(self):
        self.assert_built(self.get())
        self.hub.shutdown()
        self.hub.server_close()
        self.assert_built(self.get())
        self.assert_fails(self.get("hf:owner/other"), "out of reach")

    def test_damage_is_caught_on_the_way_and_in_the_cache(self):
        self.damage = lambda data: data[:-1] + b"!"
        self.assert_fails(self.get(), "model.safetensors", "hash")
        self.assertLess(sum(map(len, snapshot(self.cache).values())), 2000)
        self.damage = lambda data: data
        self.assert_built(self.get())
        next(self.cache.rglob("files/config.json")).write_text("{}")
        self.assert_built(self.get())

    def test_the_token_goes_to_the_hub_alone(self):
        self.private = True
        self.assert_fails(self.get(), "401", "HF_TOKEN")
        spy = self.file(
            "curl", f'#!/bin/sh\necho "$@" >> "$0.log"\nexec {shutil.which("curl")} "$@"\n'
        )
        spy.chmod(0o755)
        result = self.get(HF_TOKEN=TOKEN, PATH=str(spy.parent))
        self.assert_built(result)
        self.assertEqual({auth for _, path, auth in self.requests if "/store/" in path}, {None})
        self.assertIn("resolve", spy.with_suffix(".log").read_text())
        self.assertNotIn(TOKEN, spy.with_suffix(".log").read_text() + result.err)
        self.assertNotIn(TOKEN.encode(), b"".join(snapshot(self.cache).values()))

    def test_a_broken_download_goes_on(self):
        self.cut = 50_000
        self.assert_fails(self.get(), "model.safetensors", "goes on from there")
        self.cut = None
        self.assert_built(self.get())
        self.assertEqual(self.sent, sum(map(len, self.files.values())))

    def test_the_hugging_face_cache_is_used_and_checked(self):
        home = self.folder()
        folder = home / "models--owner--Tiny"
        for part in "refs", "blobs", f"snapshots/{COMMIT}":
            (folder / part).mkdir(parents=True)
        (folder / "refs/main").write_text(COMMIT)
        for name, data in self.files.items():
            blob = folder / "blobs" / hashlib.sha256(data).hexdigest()
            blob.write_bytes(data)
            (folder / f"snapshots/{COMMIT}/{name}").symlink_to(blob)
        for offline in "1", "":
            self.assert_built(self.get(HF_HUB_CACHE=str(home), HF_HUB_OFFLINE=offline))
        self.assertEqual(self.sent, 0)
        blob.write_bytes(data[:-1])
        self.assert_built(self.get(HF_HUB_CACHE=str(home)))
        self.assertEqual((self.sent, blob.read_bytes()), (len(data), data[:-1]))

    def test_two_at_once(self):
        with ThreadPoolExecutor() as pool:
            results = list(pool.map(lambda _: copy.copy(self).get(), range(2)))
        self.assertEqual([result.returncode for result in results], [0, 0])
        self.assertEqual(self.sent, sum(map(len, self.files.values())))

    def test_a_missing_file(self):
        del self.files["model.safetensors"]
        self.assert_fails(self.get(), "neither model.safetensors")
