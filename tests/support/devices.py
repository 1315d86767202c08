"""The base class of cross-compilation tests. DeviceCase builds a model for another target, runs it
under an emulator or Node, and checks that its logits are bit for bit those of a build for the host.
A test is skipped if the target's tools are not installed."""

import functools
import json
import shutil
import unittest

from checkpoints import LLAMA, token_ids, write_llama
from packages import run_module
from support import CLANG_FLAGS, NEEDLEGEN, ROOT, TINY_HOME, Case, archive, steady, succeed

REQUEST = "Turn on the kitchen light and set a timer for 5 minutes, café"
ARM64 = {
    "qemu-aarch64 -cpu cortex-a53": "neon",
    "qemu-aarch64 -cpu cortex-a76": "dotprod",
    "qemu-aarch64 -cpu max": "i8mm",
}
RISCV = {"qemu-riscv64": "portable"} | {
    f"qemu-riscv64 -cpu rv64,v=true,vext_spec=v1.0,vlen={bits},rvv_ta_all_1s=true": "rvv"
    for bits in (128, 256, 512, 1024)
}


@functools.cache
def relaxed_node():
    """Node, with relaxed SIMD: before 21 that takes a flag."""
    flag = "--experimental-wasm-relaxed-simd"
    return f"node {flag}" if flag in succeed("node", "--v8-options").out else "node"


@functools.cache
def targets():
    return {t["name"]: t for t in json.loads(succeed(NEEDLEGEN, "targets", "--json").out)}


def require(target, *programs):
    if install := targets()[target]["install"]:
        raise unittest.SkipTest(f"{target} needs: {install}")
    if missing := [program for program in programs if not shutil.which(program)]:
        raise unittest.SkipTest(f"not installed: {missing}")


class DeviceCase(Case):
    @classmethod
    def models(cls):
        """The tiny Needle with its prefix baked; and a Llama that has 8-bit and 4-bit matrices."""
        llama = write_llama(cls.folder(), LLAMA["small"])
        return [TINY_HOME, {"weights": llama, "dtype": "int4", "kv_bits": 8}]

    @staticmethod
    def third():
        """Needle 3, with 2-bit and 4-bit matrices."""
        return {"weights": archive("third"), "num_layers": 2}

    @classmethod
    def cross(cls, target, wrapper="", **keys):
        require(target)
        newer = target in ("wasm32-wasi", "linux-riscv64")
        flags = "-Werror" if newer else CLANG_FLAGS  # the assembler refuses a macro it does not use
        compiler = "zig cc" if "macos" in target else f"ccache clang{'-19' * newer} {flags}"
        return cls.compile(cls.spec(target=target, **keys), "--cc", f"{wrapper} {compiler}".strip())

    @staticmethod
    def evaluate(program, body, **more):
        """What a function returns, given a fresh `model`. `fault` gives what its argument throws."""
        script = f"""
            import {{ load }} from "./model.mjs";
            const model = await load(), request = {json.dumps(REQUEST)};
            const fault = (action) => {{ try {{ action(); }} catch (error) {{ return error.message; }} }};
            console.log(JSON.stringify(await (async () => {{ {body} }})()));
        """
        return run_module(program.parent, script, **more)

    def check(self, target, runners, models=None, tokens=100):
        """`runners` maps each command to the kernels that the program must choose under it."""
        ids = token_ids(tokens, 101)
        for keys in models or self.models():
            program, host = self.cross(target, **keys), self.build(**keys | {"kernels": "auto"})
            expected = self.logits(host, ids).read_bytes()
            for runner, kernels in runners.items():
                command = [
                    *runner.split(),
                    program.with_name("run.mjs") if runner.startswith("node") else program,
                ]
                for batch in 1, 64:
                    actual = self.logits(command, ids, "--batch", batch).read_bytes()
                    self.assertTrue(actual == expected, (keys, runner, batch))
                if tokens >= 100:
                    self.assertIn(f"the {kernels} kernels", succeed(*command, "--self-test").out)
                if "tools" in keys:
                    answers = (succeed(*c, "--prompt", REQUEST).out for c in (command, [host]))
                    self.assertEqual(*map(steady, answers))

    def check_library(self, target, link, runner, models=None):
        """Links the static library to clients/firmware.c, and runs that."""
        for keys in models or self.models():
            library, host = self.cross(target, **keys), self.build(**keys | {"kernels": "auto"})
            folder = library.parent
            request = [f'-DREQUEST="{REQUEST}"'] * ("tools" in keys)
            source = ROOT / "tests/clients/firmware.c"
            succeed(
                *link,
                "-DTOKENS=80",
                *request,
                f"-I{folder}",
                source,
                library,
                "-o",
                folder / "main",
            )
            result = succeed(*runner, "./main", cwd=folder)
            expected = self.logits(host, range(80)).read_bytes()[128:]
            self.assertTrue((folder / "logits.bin").read_bytes() == expected)
            if request:  # semihosting prints on standard error
                self.assertEqual(
                    steady(result.out or result.err), steady(succeed(host, "--prompt", REQUEST).out)
                )
        return library
