"""Runs JavaScript in headless Chromium, on a folder that is served on the loopback address. The
browser tests and the benchmarks use it to run a WebAssembly build as a web page would."""

import functools
import http.server
import json
import queue
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

FLAGS = [
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-background-networking",
    "--js-flags=--expose-gc",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--remote-debugging-port=0",
]
# It runs each script that it is handed as the body of an async function, and posts the result.
DRIVER = b"""<!doctype html><meta charset="utf-8"><body><script type="module">
const AsyncFunction = (async () => {}).constructor;
for (let body = null; ; ) {
  const script = await (await fetch("/driver", { method: "POST", body })).text();
  const run = async () => ({ value: (await new AsyncFunction(script)()) ?? null });
  body = JSON.stringify(await run().catch((error) => ({ error: String(error) })));
}
</script>"""


class Browser:
    def __init__(self, isolated: bool) -> None:
        self.isolated = isolated  # whether its page is cross-origin isolated
        self.pid = 0
        self.scripts: queue.Queue[str | None] = queue.Queue()
        self.results: queue.Queue[bytes] = queue.Queue()
        self.fetched: list[str] = []

    def evaluate(self, script: str) -> Any:
        self.scripts.put(script)
        result = json.loads(self.results.get(timeout=600))
        assert "error" not in result, result["error"]
        return result["value"]


class Handler(http.server.SimpleHTTPRequestHandler):
    def __init__(self, browser: Browser, folder: Path, *arguments: Any) -> None:
        self.browser = browser
        super().__init__(*arguments, directory=str(folder))

    def end_headers(self) -> None:
        if self.browser.isolated:
            self.send_header("Cross-Origin-Opener-Policy", "same-origin")
            self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
        super().end_headers()

    def copyfile(self, source: Any, outputfile: Any) -> None:
        with suppress(ConnectionError):  # a page stops reading a file that it refuses
            super().copyfile(source, outputfile)

    def send(self, body: bytes) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        self.browser.fetched.append(self.path)
        return self.send(DRIVER) if self.path == "/driver" else super().do_GET()

    def do_POST(self) -> None:
        if result := self.rfile.read(int(self.headers["Content-Length"])):
            self.browser.results.put(result)
        if (script := self.browser.scripts.get()) is not None:
            self.send(script.encode())

    def log_message(self, *_: Any) -> None:
        pass


@contextmanager
def open_browser(folder: Path, isolated: bool = False) -> Iterator[Browser]:
    browser = Browser(isolated)
    handler = functools.partial(Handler, browser, folder)
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/driver"
        command = ["chromium", *FLAGS, f"--user-data-dir={profile}", url]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            browser.pid = process.pid
            try:
                yield browser
            finally:
                process.terminate()
                browser.scripts.put(None)
                server.shutdown()
