"""Arm and WebAssembly, where most users are. test_cross.py has the other targets."""

import json
import os
import re

from checkpoints import LLAMA, write_llama, write_tokenizer
from devices import ARM64, REQUEST, DeviceCase, relaxed_node, require, targets
from packages import ENDLESS, TRIPWIRE, chat_model, check_worker, run_module
from support import NEEDLEGEN, ROOT, TINY_HOME, UNSANITIZED, Case, run, slow, steady, succeed
from texts import TEMPLATES, tokenizer_variant


@slow
class Arm64(DeviceCase):
    def test_each_cpu_gives_the_bits_of_the_host(self):
        self.check("linux-arm64", ARM64)

    def test_a_lesser_cpu_is_told_what_it_lacks(self):
        program = self.cross("linux-arm64", kernels="dotprod", **TINY_HOME)
        self.assert_fails(run("qemu-aarch64", "-cpu", "cortex-a53", program), "lacks dotprod")


@slow
class Wasm(DeviceCase):
    def test_node_gives_the_bits_of_the_host(self):
        require("wasm32-wasi")
        runners = dict.fromkeys(["node", relaxed_node()], "simd128")
        self.check("wasm32-wasi", runners, [*self.models(), self.third()])


@slow
class JavaScript(DeviceCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.needle, cls.host = cls.cross("wasm32-wasi", **TINY_HOME), cls.build(**TINY_HOME)

    def assert_as_host(self, answer, *flags):
        self.assertEqual(
            steady(answer), steady(succeed(self.host, "--prompt", REQUEST, *flags).out)
        )

    def test_two_instances(self):
        body = """
            model.selfTest();
            (await load()).setTools([{ name: "other" }]);
            return [fault(() => model.setTools('[{"name":')), model.chat(request), model.info];
        """
        error, answer, info = self.evaluate(self.needle, body)
        self.assertIn("line 1, column 10", error)
        self.assert_as_host(answer)
        self.assertEqual(info["num_kv_heads"], 2)

    def test_tools_as_objects_and_as_names(self):
        tools = [t for t in json.loads(TINY_HOME["tools"].read_text()) if "timer" in t["name"]]
        body = f"""
            const tools = {json.dumps(tools)}, [second, third] = [await load(), await load()];
            second.setTools(tools);
            const talk = (m, options) => [m.chat(request, options), m.chat([{{ ok: true }}], options)];
            return [talk(model, {{ tools }}), talk(second), third.chat(request, {{ tools: [tools[0].name] }})];
        """
        given, standing, named = self.evaluate(self.needle, body)
        self.assert_as_host(given[0], "--tools", self.file("tools.json", json.dumps(tools)))
        self.assertEqual(list(map(steady, given)), list(map(steady, standing)))
        self.assert_as_host(named, "--only", tools[0]["name"])

    def test_overruled_values_are_named_as_by_the_program(self):
        tools = [t for t in json.loads(TINY_HOME["tools"].read_text()) if "timer" in t["name"]]
        tools[0]["parameters"]["properties"]["minutes"]["maximum"] = 9
        path = self.file("tools.json", json.dumps(tools))
        requests = [f"Set a timer for {minutes} minutes" for minutes in (45, 5)]
        body = f"""
            model.setTools({json.dumps(tools)});
            return {json.dumps(requests)}.map((text) => (model.reset(), model.chat(text), model.overruled()));
        """
        self.assertEqual(self.evaluate(self.needle, body), [["start_timer.minutes"], []])
        self.assertEqual(
            [succeed(self.host, "--tools", path, "--prompt", text).err for text in requests],
            ['model: the schema overruled the model at ["start_timer.minutes"]\n', ""],
        )

    def test_the_last_answer_after_a_turn_that_fails(self):
        """A refused turn has no answer, but Needle answers one that does not fit with a report."""
        tools = [t for t in json.loads(TINY_HOME["tools"].read_text()) if "timer" in t["name"]]
        tools[0]["parameters"]["properties"]["minutes"]["maximum"] = 9
        body = f"""
            model.setTools({json.dumps(tools)});
            model.chat("Set a timer for 45 minutes");
            model.overruled().pop();
            const after = (...turn) => [fault(() => model.chat(...turn)).slice(0, 7), model.overruled()];
            return [after("Hi", {{ topP: 2 }}), after("so on ".repeat(9000))];
        """
        expected = [["top_p m", ["start_timer.minutes"]], ["context", []]]
        self.assertEqual(self.evaluate(self.needle, body), expected)

    def test_bad_options_are_named(self):
        options = {"max_tokens": 5, "maxTokens": -1, "temperature": "1", "seed": "x", "topK": {}}
        body = f"""return Object.entries({json.dumps(options)}).map(
            ([name, value]) => fault(() => model.chat(request, {{ [name]: value }})))"""
        for name, error in zip(options, self.evaluate(self.needle, body), strict=True):
            self.assertIn(name, error)

    def test_a_chat_models_seeds_schemas_and_messages(self):
        weights = write_llama(self.folder(), LLAMA["chat"] | {"vocab_size": 640})
        write_tokenizer(weights, tokenizer_variant("plain"), TEMPLATES["chatml"])
        program, seed = self.cross("wasm32-wasi", weights=weights), 2**60 + 1
        body = f"""
            const say = (options, message = "Hi") => {{
              model.reset();
              return model.chat(message, {{ maxTokens: 20, ...options }});
            }};
            const hot = (seed) => say({{ temperature: 5, seed }});
            const out = {{ fresh: [hot(), hot(), hot()], seeded: [hot(0), hot(0n), hot({seed}n)] }};
            out.messages = [say({{}}, {{ a: 1 }}), say({{}}, '{{"a":1}}'), say({{}}, String({{}}))];
            model.setSchema({{ const: 1 }});
            out.schemas = [say(), say({{ schema: {{ const: [true] }} }}), say()];
            say({{ schema: {{ const: "seven" }} }});
            out.overruled = model.overruled();
            return out;
        """
        out = self.evaluate(program, body)
        self.assertEqual(len(set(out["fresh"])), 3)
        flags = ["--prompt", "Hi", "--max", 20, "--temperature", 5, "--seed"]
        printed = [
            succeed("node", program.with_name("run.mjs"), *flags, n).out for n in (0, 0, seed)
        ]
        self.assertEqual([f"{text}\n" for text in out["seeded"]], printed)
        self.assertEqual(out["messages"][0], out["messages"][1])
        self.assertNotEqual(out["messages"][0], out["messages"][2])
        self.assertEqual(list(map(json.loads, out["schemas"])), [1, [True], 1])
        self.assertEqual(out["overruled"], ["$"])
        flags = ["--prompt", "Hi", "--schema", self.file("schema.json", '{"const":"seven"}')]
        result = succeed("node", program.with_name("run.mjs"), *flags)
        self.assertEqual(result.err, 'model: the schema overruled the model at ["$"]\n')


@slow
class Worker(DeviceCase):
    """Under Node, by the package's name. test_cross_browser.py has Chromium."""

    def test_streams_and_stops(self):
        folder = self.cross("wasm32-wasi", TRIPWIRE, **chat_model(self.folder())).parent
        site = self.folder()
        (site / "node_modules").mkdir()
        (site / "node_modules/model").symlink_to(folder)
        script = f"""
            import * as module from "model";
            import {{ exercise }} from "{ROOT}/tests/clients/worker.mjs";
            console.log(JSON.stringify(await exercise(module, {json.dumps(ENDLESS)})));
        """
        flags = "--prompt", "Hi", "--max", 20, "--temperature", 2, "--seed", 9
        check_worker(
            self, run_module(site, script), succeed("node", folder / "run.mjs", *flags).out
        )


class Listing(Case):
    def test_what_is_missing_is_named_alike_by_the_list_and_by_a_build(self):
        self.assertEqual(len(targets()), 16)
        bare = {"PATH": os.devnull}
        for target in json.loads(succeed(NEEDLEGEN, "targets", "--json", env=bare).out)[1:]:
            self.assertFalse(target["build"])
            result = run(NEEDLEGEN, self.spec(**TINY_HOME), "--target", target["name"], env=bare)
            self.assert_fails(result, target["name"])
            self.assertIn(result.err.split("installed by: ")[1].strip(), target["install"])
        self.assert_fails(
            run(NEEDLEGEN, self.spec(**TINY_HOME), "--target", "vax"), "needlegen targets"
        )

    def test_the_kernels_of_a_target(self):
        for target, usual, choices in [
            ("linux-riscv64", "rvv portable", "auto, rvv, portable"),
            ("cortex-m55", "helium", "auto, helium, portable"),
            ("cortex-m7", "portable", "auto, portable"),
        ]:
            self.assertEqual(self.inspect(self.spec(**TINY_HOME, target=target))["kernels"], usual)
            self.assert_refused(self.spec(**TINY_HOME, target=target, kernels="neon"), choices)

    def test_outputs_that_a_target_lacks(self):
        spec = self.spec(**TINY_HOME, target="cortex-m7", outputs=["executable"])
        self.assert_refused(spec, "cortex-m7 has no output 'executable'")


class Limits(Case):
    def test_ram_and_flash(self):
        require("cortex-m7")
        keys = TINY_HOME | {"target": "cortex-m7", "max_prefix": 128}
        figures = self.inspect(self.spec(**keys))
        self.assert_refused(
            self.spec(**keys, ram_limit="64 KiB"), figures["ram_bytes"], "ram_limit of 65536"
        )
        self.assert_refused(self.spec(**keys, flash_limit="0.1mb"), "flash_limit of 100000")
        self.assert_refused(self.spec(**keys, flash_limit="big"), "such as 512 KiB")
        out = self.folder()
        tight = self.spec(**keys, flash_limit=figures["weight_bytes"] + 100_000)
        self.assert_fails(run(NEEDLEGEN, tight, "-o", out, "--cc", UNSANITIZED), "bytes of flash")
        self.assertFalse((out / "libmodel.a").exists())

    def test_what_webassembly_and_32_bit_addresses_cannot_hold(self):
        shape = {"architecture": "llama", "weights": "random", "d_model": 1024, "num_heads": 16}
        heavy = shape | {"num_layers": 1, "vocab_size": 262144, "dtype": "float32"}
        self.assertGreater(self.inspect(self.spec(**heavy))["weight_bytes"], 2**30)
        self.assert_refused(self.spec(**heavy, target="wasm32-wasi"), "none past 1 GiB", "dtype")
        long = shape | {"num_layers": 8, "vocab_size": 300, "max_seq_len": 65536, "kv_bits": 16}
        self.inspect(self.spec(**long, target="linux-arm64"))
        for target in "wasm32-wasi", "linux-armv7", "android-armv7", "linux-mipsel", "cortex-m7":
            self.assert_refused(self.spec(**long, target=target), "2 GiB", "lower max_seq_len")
            self.inspect(self.spec(**long | {"max_seq_len": 60000}, target=target))


class BareFormats(Case):
    def test_the_library_uses_only_the_conversions_of_format_c(self):
        for keys in TINY_HOME, {"weights": write_llama(self.folder(), LLAMA["small"])}:
            sources = self.emit(**keys, target="cortex-m7").glob("runtime/*/*.c")
            code = re.sub(r"(?s)/\*.*?\*/|'\\?.'", "", "".join(p.read_text() for p in sources))
            code = re.sub(r"(?s)_json_print\(.*?\);\n", "", code)  # which has its own
            strings = " ".join(re.findall(r'"(?:\\.|[^"\\])*"', code))
            used = set(re.findall(r"%[-+#0-9.*]*[hljzt]*[a-zA-Z%]", strings))
            self.assertIn("%zu", used)
            known = r"%(%|c|\d*(\.\d+|\.\*)?s|\d*(l|ll|z)?[dux])"
            self.assertEqual([c for c in used if not re.fullmatch(known, c)], [])


class SelfTest(Case):
    def test_it_fails_when_a_weight_is_wrong(self):
        program = self.build(**TINY_HOME)
        self.assertIn("passed", succeed(program, "--self-test").out)
        data, weights = (
            bytearray(program.read_bytes()),
            (program.parent / "src/weights.bin").read_bytes(),
        )
        data[data.index(weights[:4096]) + 8] ^= 0x40
        program.write_bytes(data)
        self.assert_fails(run(program, "--self-test"), "differ from the build machine")
