"""Arm and WebAssembly, where most users are. test_cross.py has the other targets."""

import json
import os

from devices import REQUEST, DeviceCase, require, targets
from support import NEEDLEGEN, TINY_HOME, Case, run, steady, succeed

ARM64 = {
    "qemu-aarch64 -cpu cortex-a53": "neon",
    "qemu-aarch64 -cpu cortex-a76": "dotprod",
    "qemu-aarch64 -cpu max": "i8mm",
}


class Arm64(DeviceCase):
    def test_each_cpu_gives_the_bits_of_the_host(self):
        self.check("linux-arm64", ARM64)

    def test_a_lesser_cpu_is_told_what_it_lacks(self):
        program = self.cross("linux-arm64", kernels="dotprod", **TINY_HOME)
        self.assert_fails(run("qemu-aarch64", "-cpu", "cortex-a53", program), "lacks dotprod")


class Wasm(DeviceCase):
    def test_node_gives_the_bits_of_the_host(self):
        self.check("wasm32-wasi", {"node": "simd128"}, [*self.models(), self.third()])

    def test_the_javascript_module(self):
        folder = self.cross("wasm32-wasi", **TINY_HOME).parent
        script = """
            import { load } from "./model.mjs";
            const [first, second] = [await load(), await load()];
            first.selfTest();
            second.setTools([{ name: "other" }]);
            try { first.setTools('[{"name":'); } catch (error) { console.log(error.message); }
            console.log(JSON.stringify(first.complete(process.argv[1])));
            console.log(first.info.num_kv_heads);
        """
        lines = succeed(
            "node", "--input-type=module", "-e", script, REQUEST, cwd=folder
        ).out.splitlines()
        self.assertIn("line 1, column 10", lines[0])
        self.assertEqual(
            steady(lines[1]), steady(succeed(self.build(**TINY_HOME), "--prompt", REQUEST).out)
        )
        self.assertEqual(lines[2], "2")


class Listing(Case):
    def test_what_is_missing_is_named_alike_by_the_list_and_by_a_build(self):
        self.assertEqual(len(targets()), 14)
        bare = {"PATH": os.devnull}
        for target in json.loads(succeed(NEEDLEGEN, "targets", "--json", env=bare).out)[1:]:
            self.assertFalse(target["build"])
            result = run(NEEDLEGEN, self.spec(**TINY_HOME), "--target", target["name"], env=bare)
            self.assert_fails(result, target["name"])
            self.assertIn(result.err.split("installed by: ")[1].strip(), target["install"])
        self.assert_fails(
            run(NEEDLEGEN, self.spec(**TINY_HOME), "--target", "vax"), "needlegen targets"
        )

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
        self.assert_fails(
            run(NEEDLEGEN, tight, "-o", out, "--cc", "ccache clang"), "bytes of flash"
        )
        self.assertFalse((out / "libmodel.a").exists())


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
