"""The worker, the page and the package, in headless Chromium."""

import json
import re
import shutil
from contextlib import ExitStack

from browser import open_browser
from devices import REQUEST, DeviceCase, require
from packages import ENDLESS, TRIPWIRE, chat_model, check_worker
from support import ROOT, TINY_HOME, steady, succeed

# A custom section with an empty name, which adds two parts to a module in the cache.
PADDING = b"\0\x80\x80\x80\x04" + bytes(1 << 23)
# Opens a page in a frame. `say` types a message, and `settled` waits for the answer.
PAGE = """
    const until = async (test) => { while (!test()) await new Promise((wake) => setTimeout(wake, 10)); };
    const frame = document.body.appendChild(Object.assign(document.createElement("iframe"), { src }));
    const find = (id) => frame.contentDocument.getElementById(id);
    await until(() => find("request")?.disabled === false);
    const say = (text) => ((find("request").value = text), find("send").click());
    const settled = () => until(() => find("send").textContent === "Send");
    const bubbles = () => [...find("log").children].map((bubble) => bubble.textContent);
"""


class Chromium(DeviceCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        require("wasm32-wasi", "chromium")
        cls.site, cls.keys = cls.folder(), chat_model(cls.folder())
        built = cls.cross("wasm32-wasi", TRIPWIRE, **cls.keys)
        cls.chat = shutil.copytree(built.parent, cls.site / "chat")
        cls.needle = cls.cross("wasm32-wasi", **TINY_HOME).parent
        shutil.copytree(cls.needle, cls.site / "needle")
        shutil.copy(ROOT / "tests/clients/worker.mjs", cls.site)
        browsers = ExitStack()
        cls.addClassCleanup(browsers.close)
        cls.browser = browsers.enter_context(open_browser(cls.site))
        cls.isolated = browsers.enter_context(open_browser(cls.site, isolated=True))

    def printed(self, *flags):
        return succeed("node", self.chat / "run.mjs", *flags).out

    def test_the_worker_stops_without_shared_memory(self):
        out = self.browser.evaluate(f"""
            if (typeof SharedArrayBuffer !== "undefined") throw new Error("the page is isolated");
            const {{ exercise }} = await import("/worker.mjs");
            return exercise(await import("/chat/model.mjs"), {json.dumps(ENDLESS)});
        """)
        flags = "--prompt", "Hi", "--max", 20, "--temperature", 2, "--seed", 9
        check_worker(self, out, self.printed(*flags))

    def test_the_worker_stops_with_threads(self):
        out = self.isolated.evaluate(f"""
            const {{ exercise }} = await import("/worker.mjs");
            const {{ load, loadInWorker }} = await import("/chat/model.mjs");
            const threaded = (options) => loadInWorker({{ ...options, threads: 2 }});
            return exercise({{ load, loadInWorker: threaded }}, {json.dumps(ENDLESS)});
        """)
        flags = "--prompt", "Hi", "--max", 20, "--temperature", 2, "--seed", 9
        check_worker(self, out, self.printed(*flags))

    def test_only_an_isolated_page_has_threads_and_they_change_no_byte(self):
        script = """
            const { loadInWorker } = await import("/chat/model.mjs"), out = [];
            for (const threads of [1, 3, undefined]) {
              const model = await loadInWorker({ threads });
              await model.selfTest();
              await model.chat("so on ".repeat(200), { maxTokens: 20, temperature: 2, seed: 9 });
              const hash = await crypto.subtle.digest("SHA-256", await model.save());
              out.push([model.threads, String(new Uint8Array(hash))]);
              model.close();
            }
            return [out, Math.min(navigator.hardwareConcurrency, 8)];
        """
        (alone, _), (shared, cores) = self.browser.evaluate(script), self.isolated.evaluate(script)
        self.assertEqual([threads for threads, _ in alone + shared], [1, 1, 1, 1, 3, cores])
        self.assertEqual(len({state for _, state in alone + shared}), 1)

    def test_a_truncated_file_is_named_and_not_kept_and_a_damaged_entry_is_replaced(self):
        script = """
            const { loadInWorker } = await import("/cut/model.mjs"), notes = [];
            const error = await loadInWorker({ onProgress: (note) => notes.push(note) }).then(
              (model) => model.selfTest().then(model.close), (error) => error.message);
            const cache = await caches.open("needlegen");
            const keys = (await cache.keys()).filter((key) => key.url.includes("/cut/model?"));
        """
        visit = f"{script} return [error, keys.length, notes.at(-1).cached];"
        module = shutil.copytree(self.chat, self.site / "cut") / "model.wasm"
        whole = module.read_bytes() + PADDING
        module.write_bytes(whole[:-1])
        error, entries, _ = self.browser.evaluate(visit)
        self.assertIn("/cut/model.wasm: the file is truncated", error)
        self.assertEqual(entries, 0)
        module.write_bytes(whole)
        for damage in "delete(keys[1])", 'put(keys.at(-1), new Response("damaged"))':
            self.browser.evaluate(f"{script} await cache.{damage};")
            visits = [self.browser.evaluate(visit) for _ in range(2)]
            self.assertEqual(visits, [[None, 4, False], [None, 4, True]])

    def test_loading_survives_the_garbage_collector(self):
        folder = shutil.copytree(self.chat, self.site / "collected")
        with (folder / "model.wasm").open("ab") as module:
            module.write(PADDING * 4)
        with (folder / "model.worker.mjs").open("a") as worker:
            worker.write("setInterval(gc);")
        script = """
            const { loadInWorker } = await import("/collected/model.mjs"), notes = [];
            (await loadInWorker({ onProgress: (note) => notes.push(note) })).close();
            return notes.at(-1).cached;
        """
        self.assertEqual([self.browser.evaluate(script) for _ in range(3)], [False, True, True])

    def test_the_cache_serves_one_build_and_notices_the_next(self):
        def visit(number):
            """The width, whether it was cached, the number of builds in the cache, and of downloads. The
            files are model.wasm and its variant with relaxed SIMD."""
            self.browser.fetched.clear()
            width, notes, keys = self.browser.evaluate(f"""
                const {{ loadInWorker }} = await import("/kept/model.mjs?{number}"), notes = [];
                const workerUrl = "/kept/model.worker.mjs?{number}";
                const model = await loadInWorker({{ workerUrl, onProgress: (note) => notes.push(note) }});
                model.close();
                const keys = await (await caches.open("needlegen")).keys();
                return [model.info.d_model, notes, keys.map((key) => key.url).filter((url) => url.includes("/kept/"))];
            """)
            loaded = [note["loaded"] for note in notes]
            self.assertEqual((loaded[0], loaded), (0, sorted(loaded)))
            self.assertEqual(loaded[-1], (kept / "model.wasm").stat().st_size)
            builds = {re.search("build=(\\w+)", key)[1] for key in keys}
            return (
                width,
                notes[0]["cached"],
                len(builds),
                sum(".wasm" in p for p in self.browser.fetched),
            )

        kept = shutil.copytree(self.chat, self.site / "kept")
        self.assertEqual([visit(1), visit(2)], [(16, False, 1, 2), (16, True, 1, 0)])
        # A site that is half updated has the new scripts and the old module, which is not kept.
        for path in self.needle.glob("*.mjs"):
            shutil.copy(path, kept)
        self.assertRaisesRegex(AssertionError, "model.wasm: .* from another build", visit, 3)
        shutil.copytree(self.needle, kept, dirs_exist_ok=True)
        width = self.inspect(self.spec(**TINY_HOME))["d_model"]
        self.assertEqual([visit(4), visit(5)], [(width, False, 1, 2), (width, True, 1, 0)])

    def test_needles_page(self):
        script = f"say({json.dumps(REQUEST)}); await settled(); return bubbles();"
        bubbles = self.browser.evaluate(f'const src = "/needle/"; {PAGE} {script}')
        expected = succeed(self.build(**TINY_HOME), "--prompt", REQUEST).out
        self.assertEqual((bubbles[0], steady(bubbles[1])), (REQUEST, steady(expected)))

    def test_the_chat_page(self):
        markup = "<b>Hi</b> &amp; <img src=none>"
        first, elements, stopped, cleared = self.browser.evaluate(f"""
            const src = "/chat/"; {PAGE}
            say({json.dumps(markup)});
            await settled();
            const first = bubbles(), elements = find("log").querySelectorAll("p *").length;
            say("so on ".repeat(40000));
            find("send").click();
            await settled();
            const stopped = find("status").textContent;
            find("reset").click();
            await until(() => find("status").textContent.startsWith("Ready"));
            return [first, elements, stopped, bubbles()];
        """)
        self.assertEqual(first, [markup, self.printed("--prompt", markup, "--max", 2048)[:-1]])
        self.assertEqual((elements, stopped, cleared), (0, "Stopped.", []))

    def test_npm_packs_it_and_a_bundler_and_typescript_take_it(self):
        require("wasm32-wasi", "npm", "esbuild", "tsc")
        app, quiet = self.site / "app", ["--offline", "--no-audit", "--cache", self.folder()]
        app.mkdir()
        (app / "package.json").write_text("{}")
        packed = succeed("npm", "pack", *quiet, self.chat, cwd=app).out.split()[-1]
        succeed("npm", "install", *quiet, f"./{packed}", cwd=app)
        (app / "main.mts").write_text("""
            import { loadInWorker } from "model";
            export async function ask(): Promise<string> {
              const model = await loadInWorker({ threads: 2, onProgress: ({ loaded }) => loaded.toFixed() });
              let text = "";
              for await (const piece of model.stream("Hi", { schema: { const: 7 } })) text += piece;
              const state: Uint8Array = await model.save();
              await model.load(state);
              const [first] = await model.chatMany(["Hi"], { maxTokens: 1, logprobs: 1, truncate: true });
              const shares: Record<string, number> = await model.choose("Hi", ["a", "b"]);
              first.logprobs.map((token) => token.alternatives[0].logprob + shares.a);
              // @ts-expect-error
              const wrong: string = model.reasoning();
              return model.threads > 1 ? `${text} on ${model.threads} threads` : text;
            }
        """)
        flags = "--strict", "--noEmit", "--module", "node16", "--target", "es2022"
        succeed("tsc", *flags, "main.mts", cwd=app)
        bundled = succeed(
            "esbuild",
            "main.mts",
            "--bundle",
            "--format=esm",
            "--log-level=warning",
            "--outdir=.",
            cwd=app,
        )
        self.assertEqual(bundled.err, "")
        package, script = app / "node_modules/model", 'return (await import("/app/main.js")).ask()'
        for name in "model.wasm", "model.worker.mjs":  # esbuild copies no assets
            shutil.copy(package / name, app)
        self.assertEqual(self.browser.evaluate(script), "7")
        self.assertEqual(self.isolated.evaluate(script), "7")
        for path in package.glob("model.*.wasm"):
            shutil.copy(path, app)
        self.assertEqual(len(list(app.glob("*.wasm"))), 3)
        self.assertEqual(self.isolated.evaluate(script), "7 on 2 threads")
