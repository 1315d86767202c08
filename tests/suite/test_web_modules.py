"""How the scripts of a WebAssembly build load its modules and start its threads, under Node.
test_cross_browser.py has the same in Chromium."""

import json
import shutil

from checkpoints import token_ids
from devices import DeviceCase, relaxed_node
from packages import TRIPWIRE, chat_model
from support import ROOT, TINY_HOME, run, slow, succeed

VARIANTS = "model.threads.wasm", "model.relaxed.wasm"


@slow
class Modules(DeviceCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.keys = chat_model(cls.folder())
        cls.built = cls.cross("wasm32-wasi", TRIPWIRE, **cls.keys).parent

    def copy(self, *without):
        ignored = shutil.ignore_patterns("src", *without)
        return shutil.copytree(self.built, self.folder() / "site", ignore=ignored)

    @staticmethod
    def script(folder, body, node="node"):
        text = f"""
            import {{ load, loadInWorker }} from "./model.mjs";
            import fs from "node:fs";
            const fault = (promise) => promise.then(() => "no error", (error) => error.message);
            console.log(JSON.stringify(await (async () => {{ {body} }})()));
        """
        return json.loads(succeed(*node.split(), "--input-type=module", "-e", text, cwd=folder).out)

    def threads(self, folder, node="node", options=""):
        body = f"""
            const model = await loadInWorker({{ threads: 3, {options} }});
            await model.selfTest();
            (await load(fs.readFileSync("{self.built}/model.wasm"))).selfTest();
            return model.threads;
        """
        return self.script(folder, body, node)

    def test_threads_change_no_bit(self):
        ids, outputs = token_ids(300, 101), set()
        for node, threads in ("node", 1), ("node", 3), (relaxed_node(), 2):
            command = [*node.split(), self.built / "run.mjs", "--threads", threads]
            outputs.add(self.logits(command, ids).read_bytes())
            report = succeed(*command, "--bench", "--prefill", 1, "--decode", 1).out
            self.assertEqual(json.loads(report)["threads"], threads)
        self.assertEqual(len(outputs), 1)

    def test_lines_in_parallel_are_answered_as_on_one_thread(self):
        flags = "--many", "--max", 8, "--temperature", 0
        lines = "".join(f"Line {number}\n" for number in range(6))
        answers = [
            succeed("node", self.built / "run.mjs", *flags, "--threads", threads, stdin=lines).out
            for threads in (1, 3)
        ]
        self.assertEqual(*answers)

    def test_a_trap_on_another_thread_ends_the_call(self):
        """The tripwire is moved to a batch that is dealt to the second thread."""
        tools = shutil.copytree(ROOT / "tests/compilers", self.folder() / "compilers")
        header = tools / "tripwire.h"
        header.write_text(header.read_text().replace(">= 1 << 17", "== 1088"))
        built = self.cross("wasm32-wasi", tools / TRIPWIRE, **self.keys).parent
        body = """
            const model = await loadInWorker({ threads: 2 });
            return fault(model.chat("so on ".repeat(700)));
        """
        self.assertEqual(self.script(built, body), "unreachable")

    def test_only_one_file_has_the_weights(self):
        weights = (self.built / "src/weights.bin").read_bytes()
        holders = [path.name for path in self.built.glob("*.wasm") if weights in path.read_bytes()]
        self.assertEqual(holders, ["model.wasm"])

    def test_the_module_is_a_wasi_command_by_itself(self):
        script = """
            import fs from "node:fs";
            import { WASI } from "node:wasi";
            const wasi = new WASI({ version: "preview1", args: ["model", "--self-test"] });
            const calls = Object.entries(wasi.wasiImport).map(([name, call]) => [name, (...all) => call(...all)]);
            const imports = { wasi_snapshot_preview1: Object.fromEntries(calls) };
            wasi.start((await WebAssembly.instantiate(fs.readFileSync("model.wasm"), imports)).instance);
        """
        result = succeed("node", "--input-type=module", "-e", script, cwd=self.built)
        self.assertIn("self-test passed", result.out)
        modules = "model.wasm", *VARIANTS
        uses_atomics = [b"+\x07atomics" in (self.built / name).read_bytes() for name in modules]
        self.assertEqual(uses_atomics, [False, True, True])

    def test_a_site_may_leave_out_any_variant(self):
        self.assertEqual(self.threads(self.copy(VARIANTS[0]), relaxed_node()), 3)
        self.assertEqual(self.threads(self.copy(VARIANTS[1]), relaxed_node()), 3)
        alone = self.copy(*VARIANTS)
        self.assertEqual(self.threads(alone, relaxed_node()), 1)
        self.assertIn("passed", succeed("node", alone / "run.mjs", "--self-test").out)

    def test_variants_are_found_beside_a_moved_module(self):
        url = f'url: "{self.built.as_uri()}/model.wasm"'
        self.assertEqual(self.threads(self.copy("*.wasm"), options=url), 3)

    def test_a_variant_that_is_truncated_or_of_another_build_is_passed_over(self):
        other = self.cross("wasm32-wasi", **TINY_HOME).with_name(VARIANTS[0]).read_bytes()
        for content in other, (self.built / VARIANTS[0]).read_bytes()[:-50_000]:
            folder = self.copy(VARIANTS[1])
            (folder / VARIANTS[0]).write_bytes(content)
            self.assertEqual(self.threads(folder), 1)

    def test_a_wrong_file_of_weights_is_named(self):
        whole, folder = (self.built / "model.wasm").read_bytes(), self.copy()
        in_weights = whole.index((self.built / "src/weights.bin").read_bytes()) + 1000
        cases = [
            *(
                (whole[:size], f"truncated: it ends after {size} bytes")
                for size in (0, 999, in_weights)
            ),
            (self.cross("wasm32-wasi", **TINY_HOME).read_bytes(), "from another build"),
            ((self.built / VARIANTS[1]).read_bytes(), "has no weights"),
            (b"<!doctype html>", "not a WebAssembly module"),
        ]
        body = """
            const bytes = fs.readFileSync("model.wasm");
            return Promise.all([load(), load(bytes), loadInWorker()].map(fault));
        """
        for content, cause in cases:
            (folder / "model.wasm").write_bytes(content)
            for error in self.script(folder, body):
                self.assertRegex(error, f"model.wasm: .*{cause}")
            self.assert_fails(run("node", folder / "run.mjs", "--self-test"), "model.wasm: ", cause)

    def test_a_bad_number_of_threads(self):
        body = "return Promise.all([0, 1.5, 65, '2'].map((threads) => fault(loadInWorker({ threads }))));"
        expected = ["threads must be a whole number from 1 to 64"] * 4
        self.assertEqual(self.script(self.built, body), expected)

    def test_a_cache_becomes_resident_only_as_it_is_used(self):
        figures = self.inspect(self.spec(**self.keys))
        body = """
            const before = process.memoryUsage.rss(), model = await load();
            for (let i = 0; i < 2; i++) model.chatMany(["Hi"], { maxTokens: 1 });
            return process.memoryUsage.rss() - before;
        """
        self.assertLess(self.script(self.built, body), figures["state_bytes"])
