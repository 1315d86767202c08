"""Counts the instructions that one token of Needle 2's geometry executes under QEMU, on RISC-V and on
the Cortex-M55: with their vector kernels, and with `portable`. The token's logits must be the host's."""

from pathlib import Path
from typing import NamedTuple

import cycles
from arm import NEEDLE_SPEC, static_library
from measure import HERE, WORK, compile_c, ratio, row, run, table


class Device(NamedTuple):
    kernels: str
    linker: str
    emulator: str
    loader: tuple[str, ...] = ()


SCRIPT = WORK / "board.ld"
# The board starts from its small flash. The weights and the session go in its 256 MiB of DRAM.
BOARD = """__flash = 0; __flash_size = 512K; __ram = 0x60000000; __ram_size = 128M; __stack_size = 32K;
PHDRS { weights PT_LOAD; }
SECTIONS { .weights __ram + __ram_size : { *(.rodata.model_weights .rodata.model_baked_words) } :weights }
INCLUDE picolibc.ld"""
DEVICES = {
    "linux-riscv64": Device(
        "rvv",
        "clang-19 --target=riscv64-linux-gnu -static -pthread -fuse-ld=lld",
        "qemu-riscv64 -cpu rv64,v=true,vext_spec=v1.0,vlen=128",
    ),
    "cortex-m55": Device(
        "helium",
        "arm-none-eabi-gcc -mcpu=cortex-m55 -mfloat-abi=hard --specs=picolibc.specs"
        f" --oslib=semihost --crt0=semihost -T{SCRIPT}",
        "qemu-system-arm -M mps3-an547 -display none -semihosting",
        ("-kernel",),
    ),
}


def library(target: str, kernels: str) -> Path:
    spec = f"{NEEDLE_SPEC.read_text()}kernels: {kernels}\n"
    return static_library(f"needle2-{kernels}", spec, target)


def executed(target: str, kernels: str, expected: int) -> int:
    device, built = DEVICES[target], library(target, kernels)
    program, inputs = built.with_name("one_token"), (HERE / "one_token.c", built)
    flags = "-O2", f"-DEXPECTED={expected}u", f"-I{built.parent}"
    run(*device.linker.split(), *flags, *inputs, "-o", program)
    _, token, _ = cycles.count(device.emulator, *device.loader, program, mark="mark")
    return cycles.instructions(token)


def savings() -> None:
    SCRIPT.write_text(BOARD)
    host = library("native", "auto")
    expected = int(run(compile_c("one_token", f"-I{host.parent}", host)).stdout)
    title = "Needle 2's geometry, millions of instructions for one token after 16"
    table(title, "Target", "Kernels", "Executed", "With `portable`", "Ratio")
    for target, device in DEVICES.items():
        own, portable = (executed(target, k, expected) / 1e6 for k in (device.kernels, "portable"))
        row(f"`{target}`", f"`{device.kernels}`", own, portable, ratio(portable, own))
