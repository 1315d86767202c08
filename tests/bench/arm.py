"""Estimates the speed of the Arm kernels on a machine that cannot time them. It compiles a matrix
product for each set of kernels and each weight width, finds the inner loops in the assembly, and
has llvm-mca count their cycles on a model of an Arm CPU."""

import re

from measure import NEEDLEGEN, WORK, row, run, table

CPUS = {
    "portable": "cortex-a55",
    "neon": "cortex-a55",
    "dotprod": "neoverse-n2",
    "i8mm": "neoverse-n2",
}
SHAPE = "weights: random\nd_model: 512\nnum_heads: 8\nnum_layers: 1\nvocab_size: 64\ntarget: linux-arm64\n"
WIDTHS = {
    "8": ("architecture: llama\n", "512x512", 64),
    "4": ("architecture: llama\ndtype: int4\n", "512x512_4bit", 64),
    "2": ("architecture: needle2\n", "512x512_2bit", 128),
}


def inner_loops(assembly: str, function: str) -> list[list[str]]:
    """From the largest batch's to the single token's: each is one block that branches to itself."""
    body = assembly.split(f"\n{function}:")[1].split(".Lfunc_end")[0]
    loops = re.findall(r"^(\.LBB\w+):.*\n((?:(?!\.LBB).*\n)*?\tb\.\w+\t\1\n)", body, re.M)
    return [re.findall(r"^\t[a-z].*", lines, re.M) for _, lines in loops]


def loops() -> None:
    table(
        "Arm: multiply-adds for each instruction / each cycle by llvm-mca",
        "Kernels",
        "CPU",
        *(f"{bits} bits, {work}" for bits in WIDTHS for work in ("decode", "prefill")),
    )
    for kernels, cpu in CPUS.items():
        cells = []
        for keys, shape, group in WIDTHS.values():
            (WORK / "arm.yaml").write_text(f"{SHAPE}{keys}kernels: {kernels}\n")
            source = run(
                NEEDLEGEN, WORK / "arm.yaml", "--emit-c", "-o", WORK / "arm"
            ).stdout.strip()
            run("make", "-C", source, "-B", "obj/matrices.o", "CFLAGS=-O2 -S")
            text = (WORK / "arm/src/matrices.c").read_text()
            rows, tokens = map(int, re.findall(rf"Takes (\d+) rows.*\n.*{shape}_by_(\d+)", text)[0])
            batch, *_, single = inner_loops(
                (WORK / "arm/src/obj/matrices.o").read_text(), f"matrix_{shape}_tiles"
            )
            for loop, work in (single, 32 * group), (batch, rows * tokens * group):
                report = run(
                    "llvm-mca-19", "-mtriple=aarch64", f"-mcpu={cpu}", stdin="\n".join(loop[:-1])
                ).stdout
                cycles = int(re.findall(r"Total Cycles: +(\d+)", report)[0]) / 100
                cells.append(f"{work / len(loop):.1f} / {work / cycles:.1f}")
        row(f"`{kernels}`", cpu, *cells)
