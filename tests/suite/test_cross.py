"""Every target. CI runs the classes that are marked slow, and `make test-cross` all of them."""

import os
import re
import shutil
import struct
from pathlib import Path

from bonsai import CASES
from checkpoints import LLAMA, Tensor, llama_tensors, write_llama
from devices import ARM64, RISCV, DeviceCase, require, targets
from gguf_case import KEPT, GgufCase
from layer_kinds import LFM, QWEN
from packages import TIMER, compile_java, talk
from quantised import write_large_head
from support import (
    NEEDLEGEN,
    ROOT,
    SIMDE,
    SIMULATED,
    TINY_HOME,
    UNSANITIZED,
    archive,
    native_kernels,
    require_hub,
    run,
    slow,
    succeed,
)


@slow
class EveryTarget(DeviceCase):
    def test_it_builds(self):
        """The list is needlegen's own, so a new target is built too, or skipped by name."""
        for target in targets():
            with self.subTest(target):
                self.assertGreater(self.cross(target, **TINY_HOME).stat().st_size, 100_000)


def other_arithmetic(new_folder):
    gemma = write_llama(new_folder(), LLAMA["gemma3"])
    llama = write_llama(new_folder(), LLAMA["small"] | {"num_hidden_layers": 1})
    return [
        {"weights": gemma, "dtype": "bfloat16"},
        {"weights": llama, "kv_bits": 16},
        {"weights": llama, "dtype": "float32", "flash": False},
        {"weights": llama, "kv_bits": 8, "flash": False},
    ]


@slow
class OtherArithmetic(DeviceCase):
    """What the usual models lack: float weights, `flash: false`, Gemma's norms and windows, and a
    head large enough to be centred, whose bits an x86 host also splits."""

    @classmethod
    def models(cls):
        head = {"weights": write_large_head(cls.folder(), tied=True), "dtype": "int4"}
        return [*other_arithmetic(cls.folder), head]

    def test_arm64_gives_the_bits_of_the_host(self):
        self.check("linux-arm64", ARM64)

    def test_node_gives_the_bits_of_the_host(self):
        self.check("wasm32-wasi", {"node": "simd128"})


@slow
class X86(DeviceCase):
    def test_kernels_are_chosen_at_the_start(self):
        best = native_kernels()[-1]
        haswell = "qemu-x86_64 -cpu Haswell"
        self.check(
            "linux-x86_64", {"qemu-x86_64 -cpu core2duo": "portable", haswell: "avx2", "": best}
        )
        self.check("linux-x86_64-musl", {"": best})
        self.assertIn(
            "statically linked", succeed("file", self.cross("linux-x86_64", **TINY_HOME)).out
        )

    def test_a_native_build_on_a_lesser_cpu(self):
        require("linux-x86_64", "qemu-x86_64")
        program = self.cross("native", kernels="avx2", **TINY_HOME)
        self.assert_fails(run("qemu-x86_64", "-cpu", "Nehalem", program), "lacks avx2")


@slow
class Simulated(DeviceCase):
    """Other tests use SIMDe where the CPU lacks VNNI. This one takes that path on any machine: QEMU's
    Haswell has neither VNNI, and it runs both needlegen and the program."""

    def test_both_vnni_kernels(self):
        require("linux-x86_64", "qemu-x86_64")
        haswell, ids = ["qemu-x86_64", "-cpu", "Haswell"], range(70)
        for keys in self.models()[1], self.third():
            expected = self.logits(self.build(**keys), ids).read_bytes()
            for kernels in SIMULATED:
                spec, out = self.spec(kernels=kernels, **keys), self.folder()
                succeed(*haswell, NEEDLEGEN, spec, "-o", out, "--cc", f"{SIMDE} {UNSANITIZED}")
                actual = self.logits([*haswell, out / "model"], ids).read_bytes()
                self.assertTrue(actual == expected, (kernels, keys))


@slow
class Armv7(DeviceCase):
    def test_cortex_a7_and_a_cpu_without_vfpv4(self):
        runners = {"qemu-arm -cpu cortex-a7": "armv7", "qemu-arm -cpu cortex-a9": "portable"}
        self.check("linux-armv7", runners, [*self.models(), self.third()])


@slow
class Arm64Needle3(DeviceCase):
    def test_two_bit_kernels(self):
        self.check("linux-arm64", ARM64, [self.third()])


@slow
class Panels(DeviceCase):
    def test_unequal_panels_and_an_odd_token(self):
        """The MLP's 11 groups make panels of 6 and 5, and the last batch has 15 tokens."""
        config = LLAMA["small"] | {"num_hidden_layers": 1, "intermediate_size": 700}
        keys = {
            "weights": write_llama(self.folder(), config),
            "dtype": "int4",
            "calibration": "none",
        }
        self.check("linux-arm64", ARM64, [keys], tokens=79)


@slow
class RiscV(DeviceCase):
    def test_same_bits(self):
        without_vectors_and_with = dict([*RISCV.items()][:2])
        self.check("linux-riscv64", without_vectors_and_with, [*self.models(), self.third()])

    def test_rvv_alone_runs_at_any_vector_length_and_names_what_a_cpu_lacks(self):
        program = self.cross("linux-riscv64", kernels="rvv", **self.third())
        for runner, kernels in RISCV.items():
            result = run(*runner.split(), program, "--self-test")
            if kernels == "rvv":
                self.assertIn("self-test passed", result.out)
            else:
                self.assert_fails(result, "lacks rvv")


@slow
class Mips(DeviceCase):
    def test_same_bits(self):
        self.check("linux-mipsel", {"qemu-mipsel": "portable"})


@slow
class Windows(DeviceCase):
    def test_under_wine(self):
        require("windows-x86_64")
        os.environ |= {"WINEPREFIX": str(self.folder()), "WINEDEBUG": "-all", "LC_ALL": "C.UTF-8"}
        self.addCleanup(run, "wineserver", "-k")
        best = native_kernels()[-1]
        self.check("windows-x86_64", {"wine": best})


class BoardCase(DeviceCase):
    def check_board(self, cpu, board, flags, models=None):
        require(f"cortex-{cpu}", "arm-none-eabi-gcc")
        link = f"arm-none-eabi-gcc -mcpu=cortex-{cpu} -mfloat-abi=hard"
        runner = f"qemu-system-arm -M {board} -display none -semihosting -kernel"
        library = self.check_library(f"cortex-{cpu}", link.split() + flags, runner.split(), models)
        needed = set(succeed("llvm-nm", "-uj", library).out.split())
        foreign = {name for name in needed if not re.match(r"model_|__aeabi_|.*:$", name)}
        strings = "chr cmp ncmp cspn spn len str tol toul"
        allowed = "memcmp bcmp memchr memcpy memmove memset qsort bsearch"
        self.assertLessEqual(foreign, {*allowed.split(), *(f"str{s}" for s in strings.split())})
        return library

    def picolibc(self, flash=0, ram=0x60000000):
        script = self.file(
            "board.ld",
            f"""__flash = {flash}; __flash_size = 512K; __ram = {ram}; __ram_size = 8M; __stack_size = 32K;
               PHDRS {{ weights PT_LOAD; }}
               SECTIONS {{ .weights {ram} + 8M : {{ *(.rodata.model_weights .rodata.model_baked_words) }} :weights }}
               INCLUDE picolibc.ld""",
        )
        return ["--specs=picolibc.specs", "--oslib=semihost", "--crt0=semihost", f"-T{script}"]


@slow
class CortexM(BoardCase):
    def test_m7(self):
        self.check_board("m7", "mps2-an500", self.picolibc())

    def test_m7_without_double_precision(self):
        """QEMU's M7 has it. Its M33 runs the same instructions, and has not."""
        flags = ["-mfpu=fpv5-sp-d16", *self.picolibc(0x10000000, 0x80000000)]
        self.check_board("m7", "mps2-an505", flags)

    def test_m7_with_newlib_nano(self):
        if not os.access("/usr/lib/arm-none-eabi/newlib", os.R_OK):
            self.skipTest("libnewlib-arm-none-eabi is not installed")
        places = "-Wl,--section-start=.vectors=0,-Ttext-segment=0x60000000"
        start = ROOT / "tests/clients/reset.c"
        self.check_board(
            "m7", "mps2-an500", ["--specs=nano.specs", "--specs=rdimon.specs", places, start]
        )

    @staticmethod
    def vector_instructions(library):
        code = succeed("llvm-objdump", "-d", "--mcpu=cortex-m55", library).out
        return set(re.findall(r"\t(v[\w.]+)\t.*\bq[0-7]\b", code))

    def test_m55(self):
        library = self.check_board("m55", "mps3-an547", self.picolibc())
        self.assertIn("vmlav.s8", self.vector_instructions(library))

    def test_m55_without_helium(self):
        """QEMU's M55 always has it, so the library's code is searched for it."""
        keys = TINY_HOME | {"kernels": "portable"}
        library = self.check_board("m55", "mps3-an547", self.picolibc(), [keys])
        self.assertEqual(self.vector_instructions(library), set())


class RvvAndHelium(BoardCase, GgufCase):
    """Every width of weights and of the KV cache, and every kind of layer."""

    def write_subnormal_values(self):
        """Most values are under the least normal half, and the output matrix makes up for that."""
        config = LLAMA["small"] | {"num_hidden_layers": 1}
        tensors = llama_tensors(config)
        for part, factor in ("v_proj", 2**-16), ("o_proj", 2**16):
            name = f"model.layers.0.self_attn.{part}.weight"
            tensors[name] = Tensor(tensors[name].shape, [x * factor for x in tensors[name].values])
        return write_llama(self.folder(), config, tensors)

    def variety(self):
        return [
            *other_arithmetic(self.folder),
            self.third(),
            {"weights": archive("mixed")},
            {"weights": archive("group-16")},
            {"weights": self.gguf(self.quantised(*KEPT))},
            {"weights": self.gguf(CASES["partly-rotated"].model()), "max_seq_len": 128},
            {"weights": self.write_subnormal_values(), "kv_bits": 16},
            *(
                {"weights": write_llama(self.folder(), LLAMA[name]), "max_seq_len": 256}
                for name in (QWEN, LFM)
            ),
        ]

    def test_rvv_at_every_vector_length(self):
        head = {"weights": write_large_head(self.folder(), tied=True), "dtype": "int4"}
        runners = {runner: kernels for runner, kernels in RISCV.items() if kernels == "rvv"}
        for keys in *self.variety(), head:
            with self.subTest(keys):
                self.check("linux-riscv64", runners, [keys | {"kernels": "rvv"}], tokens=70)

    def test_helium(self):
        for keys in self.variety():
            with self.subTest(keys):
                self.check_board("m55", "mps3-an547", self.picolibc(), [keys])


# The one function that the libraries call and that glibc has under another name.
BIONIC_ERRNO = "int *__errno_location(void);\nint *__errno(void) { return __errno_location(); }\n"


@slow
class Android(DeviceCase):
    def test_each(self):
        for target, machine, triple, runner in [
            ("android-arm64", "AArch64", "aarch64-linux-gnu", "qemu-aarch64"),
            ("android-armv7", "ARM", "arm-linux-gnueabi", "qemu-arm"),
            ("android-x86_64", "Advanced Micro Devices X86-64", "x86_64-linux-gnu", "qemu-x86_64"),
        ]:
            require(target, runner)
            # The archive's few calls to the C library mean the same to glibc.
            link = ["clang", f"--target={triple}", "-static", "-fuse-ld=lld", "-pthread"]
            link.append(self.file("errno.c", BIONIC_ERRNO))
            shared = self.check_library(target, link, [runner]).with_suffix(".so")
            self.check_shared(shared, machine, "model_chat")
            library = self.cross(target, **TINY_HOME, outputs=["jni"])
            self.check_shared(library, machine, "Java_needlegen_ModelSession_ask")

    def check_shared(self, path, machine, symbol):
        text = succeed("llvm-readelf", "-hld", "--dyn-syms", path).out
        self.assertRegex(text, rf"Machine:\s+{machine}\n")
        self.assertEqual(set(re.findall(r"LOAD .* (0x\w+)\n", text)), {"0x4000"})
        address, size = re.search(r"GNU_RELRO +\w+ (\w+) \w+ \w+ (\w+)", text).groups()
        self.assertEqual((int(address, 0) + int(size, 0)) % 16384, 0)
        self.assertEqual(re.findall(r"NEEDED.*\[(.*)\]", text), ["libc.so"])
        self.assertRegex(text, r"\(HASH\)")
        self.assertRegex(text, rf"GLOBAL DEFAULT +\d+ {symbol}\n")
        declared = (ROOT / "runtime/support/libc.h").read_text() + "getauxval( memchr( raise("
        needed = re.findall(r"GLOBAL DEFAULT +UND (\w+)", text)
        self.assertEqual(
            [n for n in needed if f"{n}(" not in declared and "aeabi_mem" not in n], []
        )

    def test_the_emulators_library_on_this_jvm(self):
        """With glibc under the name of Bionic."""
        require("android-x86_64", "javac")
        folder = self.cross("android-x86_64", **TINY_HOME, outputs=["jni"]).parent
        shim = self.file("errno.c", BIONIC_ERRNO)
        succeed("clang", "-shared", "-fPIC", shim, "-o", folder / "libc.so")
        classes = compile_java(folder, self.folder())
        out = talk(classes, folder, TIMER, env={"LD_LIBRARY_PATH": str(folder)})
        self.assertEqual(out["call"], 'start_timer {"minutes":12}')


@slow
class IOS(DeviceCase):
    """Nothing here can run it, or link it as Xcode would. Zig has macOS's headers and symbols."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        require("macos-arm64")
        cls.darwin = Path(shutil.which("zig")).resolve().parent / "lib/libc"

    def test_the_archive_and_its_module(self):
        library = self.cross("ios-arm64", **TINY_HOME, name="my-model")
        headers = succeed("llvm-objdump", "--macho", "--private-headers", library).out
        self.assertEqual(
            set(re.findall(r"platform (\w+)|MAGIC_64 +(\w+)", headers)),
            {("ios", ""), ("", "ARM64")},
        )
        defined = set(succeed("llvm-nm", "-gjU", library).out.split())
        needed = {
            name for name in succeed("llvm-nm", "-uj", library).out.split() if name[-1] != ":"
        }
        exported = set(re.findall(r"\w+", (self.darwin / "darwin/libSystem.tbd").read_text()))
        self.assertIn("_pthread_create", needed)
        self.assertEqual(needed - defined - exported, set())
        flags = "--target=arm64-apple-ios13", "-nostdlibinc", "-fmodules", "-fsyntax-only"
        source = "@import my_model; int main(void) { return my_model_chat(0, 0, 0, 0); }"
        places = f"-I{library.parent}", f"-fmodules-cache-path={self.folder()}"
        succeed("clang", *flags, *places, "-Werror", "-x", "objective-c", "-", stdin=source)

    def test_our_declarations_agree_with_apples_headers(self):
        names = ["pthread.h", "stdio.h", "sys/resource.h", "time.h", "unistd.h"]
        source = "".join(f"#include <{name}>\n" for name in names)
        sizes = [
            f"sizeof({name})"
            for name in ("pthread_mutex_t", "pthread_cond_t", "struct tm", "struct rusage")
        ]
        exact = [
            "CLOCK_MONOTONIC",
            "_SC_NPROCESSORS_ONLN",
            "RUSAGE_SELF",
            "sizeof(pthread_t)",
            "sizeof(time_t)",
            "sizeof(struct timespec)",
            "__builtin_offsetof(struct rusage, ru_maxrss)",
        ]
        table = f"int table[] = {{{', '.join(exact + sizes)}}};"
        ours, apples = (
            list(
                map(
                    int,
                    re.findall(
                        r"\.long\s+(\d+)",
                        succeed(
                            "clang",
                            "--target=arm64-apple-ios13",
                            "-nostdlibinc",
                            "-w",
                            flag,
                            "-S",
                            "-o-",
                            "-xc",
                            "-",
                            stdin=text + table,
                        ).out,
                    ),
                )
            )
            for flag, text in [
                ("-DNG_NO_HEADERS", f'#include "{ROOT}/runtime/support/libc.h"\n'),
                (f"-isystem{self.darwin}/include/any-darwin-any", source),
            ]
        )
        self.assertEqual(len(ours), len(exact + sizes))
        self.assertEqual(ours[: len(exact)], apples[: len(exact)])
        self.assertEqual(list(map(max, ours, apples)), ours)


@slow
class MacOS(DeviceCase):
    def test_what_is_linked(self):
        program = self.cross("macos-arm64", outputs=["executable", "static", "shared"], **TINY_HOME)
        for path, symbol in (
            (program, "__mh_execute_header"),
            (program.with_name("libmodel.dylib"), "_model_chat"),
        ):
            self.assertEqual(struct.unpack_from("<II", path.read_bytes()), (0xFEEDFACF, 0x0100000C))
            text = succeed(
                "llvm-objdump", "--macho", "--private-headers", "--exports-trie", path
            ).out
            self.assertIn("LC_CODE_SIGNATURE", text)
            self.assertIn(symbol, text)
            self.assertEqual(re.findall(r"name (/\S+dylib)", text), ["/usr/lib/libSystem.B.dylib"])
            places = re.findall(r"(?:vmaddr|fileoff) (\w+)", text)
            self.assertEqual({int(place, 0) % 16384 for place in places}, {0})


class LargeWasm(DeviceCase):
    @staticmethod
    def keys(**more):
        shape = {"d_model": 256, "num_heads": 4, "num_layers": 1}
        return {"architecture": "llama", "weights": "random", "dtype": "float32"} | shape | more

    def test_addresses_past_2_gib(self):
        keys = self.keys(vocab_size=30_000, max_seq_len=1_040_000)
        figures = self.inspect(self.spec(**keys))
        self.assertGreater(figures["weight_bytes"] + figures["state_bytes"], 2**31)
        self.check("wasm32-wasi", {"node": "simd128"}, [keys], tokens=3)

    def test_weights_that_leave_no_room_for_the_code(self):
        require("wasm32-wasi")
        spec = self.spec(**self.keys(vocab_size=1_044_448, target="wasm32-wasi"))
        self.assertLess(self.inspect(spec)["weight_bytes"], 2**30)
        out = self.folder()
        self.assert_fails(run(NEEDLEGEN, spec, "-o", out), "none past 1 GiB")
        self.assertFalse((out / "model.wasm").exists())


class FullSize(DeviceCase):
    def check_both(self, keys):
        self.check("linux-arm64", ARM64, [keys], tokens=18)
        self.check("wasm32-wasi", {"node": "simd128"}, [keys], tokens=18)

    def test_the_released_needle_2_geometry(self):
        self.check_both({"weights": archive("released")})

    def test_smollm2(self):
        spec = ROOT / "models/smollm2.yaml"
        require_hub(spec)
        self.check_both({"weights": re.search(r"weights: (\S+)", spec.read_text())[1]})
