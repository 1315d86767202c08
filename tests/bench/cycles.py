"""Estimates the cycles that a single-threaded program would take on a CPU that we cannot time. As a
command, it prints them by function for a static arm64 program, with its hottest loops.

QEMU runs the program, and blocks.c counts how often each block follows each other one. That flow is
divided into loops, each one closed path of blocks with the number of times that it was taken. So a
loop is whole again wherever QEMU cut it: at a branch, a call, the end of a page or its limit on a
block's length. llvm-mca then gives the cycles of one pass through each loop in its steady state.

- Every load hits the first-level cache and waits for no store, so this is the cost of arithmetic.
- Every branch is predicted. A call or a return counts as a plain jump, and the callee as part of
  the loop. The operating system's work is not counted.
- The coldest loops, and the atomic instructions that the models lack, cost what the others do on
  average. It is an error if a model lacks more than a hundredth of what was run."""

import argparse
import functools
import json
import re
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from measure import WORK, compile_c, row, run, table


class Architecture(NamedTuple):
    triple: str
    features: str  # what the disassembler must know
    trap: str  # the bytes of an instruction that no run executes
    calls: str  # llvm-mca would charge 100 cycles for a call, whose callee it cannot see
    jump: str


class Core(NamedTuple):
    title: str
    architecture: Architecture
    emulator: str
    kernels: str  # those that needlegen chooses on it


ARM64 = Architecture("aarch64", "+all", "20fa20d4", r"bl|blr|ret", "b #0")
X86 = Architecture("x86_64", "", "0f0b", r"callq|retq", "jmp 0")
DOTPROD = "qemu-aarch64 -cpu neoverse-n1"
# The C library would use QEMU's wide SVE vectors, and on x86 `rep movsb`, which QEMU counts again
# for every byte.
I8MM = "qemu-aarch64 -cpu max,sve=off,sme=off,pauth=off"
AVX2 = "qemu-x86_64 -cpu max,erms=off,fsrm=off"
# By LLVM's names.
CORES = {
    "cortex-a55": Core("Cortex-A55", ARM64, DOTPROD, "dotprod"),
    "neoverse-n1": Core("Neoverse N1", ARM64, DOTPROD, "dotprod"),
    "neoverse-n2": Core("Neoverse N2", ARM64, I8MM, "i8mm"),
    "neoverse-v2": Core("Neoverse V2", ARM64, I8MM, "i8mm"),
    "znver3": Core("Zen 3", X86, AVX2, "avx2"),
}
ARM_CORES = [name for name, core in CORES.items() if core.architecture == ARM64]
SCHEDULED = 0.99  # the share of a run's instructions whose loops go to llvm-mca
MAX_UNSUPPORTED = 0.01
WARM_UP = 512  # instructions, which is more than any of the cores has in flight


class Block(NamedTuple):
    function: str
    code: tuple[str, ...]  # each instruction's bytes, in hexadecimal


class Loop(NamedTuple):
    blocks: tuple[Block, ...]
    passes: int

    @property
    def length(self) -> int:
        return sum(len(block.code) for block in self.blocks)


Flow = dict[int, Counter[int]]  # how often each block was followed by each other


@functools.cache
def plugin() -> Path:
    WORK.mkdir(parents=True, exist_ok=True)
    return compile_c("blocks", "-shared", "-fPIC")


def count(emulator: str, *command: object, mark: str, stdin: str = "") -> list[str]:
    """Runs a program, and returns the counts of each phase. A call of `mark` starts the next."""
    with tempfile.NamedTemporaryFile("r") as counts:
        flags = "-d", "plugin", "-plugin", f"{plugin()},out={counts.name},mark={mark}"
        run(*emulator.split(), *flags, *command, stdin=stdin)
        return counts.readlines()


def closed_paths(flow: Flow) -> Iterator[tuple[list[int], int]]:
    """Uses up the flow. It follows the commonest successors until it meets its own path, and takes
    that circuit out as many times as all of its edges allow. Only the one way from the phase's
    start to its end is not closed, and is dropped."""
    for start in flow:
        path = [start]
        while path:
            if not flow.get(path[-1]):
                dead_end = path.pop()
                if path:
                    del flow[path[-1]][dead_end]
                continue
            ((following, _),) = flow[path[-1]].most_common(1)
            if following not in path:
                path.append(following)
                continue
            circuit = path[path.index(following) :]
            edges = list(zip(circuit, [*circuit[1:], following], strict=True))
            passes = min(flow[source][target] for source, target in edges)
            for source, target in edges:
                flow[source] -= Counter({target: passes})
            yield circuit, passes
            del path[path.index(following) + 1 :]


def loops(phase: str) -> list[Loop]:
    """From the one that executes the most instructions."""
    records = json.loads(phase)
    blocks = {r["id"]: Block(r["function"], tuple(r["code"].split())) for r in records}
    flow = {r["id"]: Counter(dict(r["next"])) for r in records}
    found = [Loop(tuple(blocks[i] for i in path), passes) for path, passes in closed_paths(flow)]
    return sorted(found, key=lambda loop: -loop.length * loop.passes)


def instructions(phase: str) -> int:
    records = json.loads(phase)
    return sum(len(r["code"].split()) * times for r in records for _, times in r["next"])


def without_writeback(line: str) -> list[str]:
    """An Arm store can also advance its pointer. llvm-mca makes that wait for the stored value,
    which would chain the passes of a loop together. A core runs the two apart."""
    found = re.fullmatch(r"(st\w+\t.*\[(\w+))(?:\], (#?-?\w+)|, (#-?\w+)\]!)", line)
    if not found:
        return [line]
    store, pointer, after, before = found.groups()
    return [f"{store}]", f"add\t{pointer}, {pointer}, {after or before}"]


def disassemble(blocks: Iterable[Block], architecture: Architecture) -> dict[Block, list[str]]:
    """Brackets keep the instructions apart, because QEMU also lists the first bytes of an x86
    instruction that it left for the next page's block. llvm-mc skips those, and then fails."""
    distinct = list(set(blocks))
    codes = (code for block in distinct for code in (*block.code, architecture.trap))
    source = "".join(f"[{re.sub('..', lambda byte: f'0x{byte[0]} ', code)}]\n" for code in codes)
    flags = f"-triple={architecture.triple}", f"-mattr={architecture.features}"
    command = "llvm-mc-19", "--disassemble", *flags
    printed = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    lines = re.findall(r"^\t([a-z].*)", printed.stdout, re.M)
    texts: list[list[str]] = [[]]
    for line in lines:
        if line == lines[-1]:
            texts.append([])
        else:
            is_call = re.fullmatch(architecture.calls, line.split()[0])
            texts[-1] += [architecture.jump] if is_call else without_writeback(line)
    return dict(zip(distinct, texts[:-1], strict=True))


def simulate(bodies: Sequence[str], core: str, passes: int) -> list[tuple[int, int]]:
    """The instructions that llvm-mca could schedule, and their cycles, for each body."""
    report = run(
        *("llvm-mca-19", f"-mtriple={CORES[core].architecture.triple}", f"-mcpu={core}"),
        *(f"-iterations={passes}", "-skip-unsupported-instructions=any"),
        *("-resource-pressure=0", "-instruction-info=0"),
        stdin="".join(f"# LLVM-MCA-BEGIN\n{body}\n# LLVM-MCA-END\n" for body in bodies),
    ).stdout
    totals = re.findall(r"Instructions: +(\d+)\nTotal Cycles: +(\d+)", report)
    return [(int(scheduled), int(cycles)) for scheduled, cycles in totals]


def steady_states(bodies: Iterable[str], core: str) -> dict[str, tuple[int, float]]:
    """The same for one pass. The difference between a short run and a long one leaves out the
    cycles in which the pipeline fills and drains. Bodies that differ only in offsets, as those of a
    model's layers do, are simulated once."""
    alike = defaultdict(list)
    for body in bodies:
        alike[re.sub(r"(?<!lsl )#-?[1-9]\w*", "#", body)].append(body)
    by_passes = defaultdict(list)
    for kind in alike.values():
        by_passes[max(1, WARM_UP >> kind[0].count("\n").bit_length())].append(kind)
    found: dict[str, tuple[int, float]] = {}
    for passes, kinds in by_passes.items():
        runs = (simulate([kind[0] for kind in kinds], core, n) for n in (passes, 2 * passes))
        for kind, (scheduled, short), (_, long) in zip(kinds, *runs, strict=True):
            found |= dict.fromkeys(kind, (scheduled // passes, (long - short) / passes))
    return found


def hottest(every: list[Loop]) -> list[Loop]:
    left = SCHEDULED * sum(loop.length * loop.passes for loop in every)
    for index, loop in enumerate(every):
        if left <= 0:
            return every[:index]
        left -= loop.length * loop.passes
    return every


class Estimate(NamedTuple):
    total: float
    loops: dict[Loop, float]  # the cycles of one pass through each hot loop
    assembly: dict[Block, list[str]]

    def functions(self) -> dict[str, float]:
        """A loop that spans functions is shared among them by its instructions."""
        spent: dict[str, float] = defaultdict(float)
        for loop, cycles in self.loops.items():
            for block in loop.blocks:
                spent[block.function] += cycles * loop.passes * len(block.code) / loop.length
        return spent


def estimate(phase: str, core: str) -> Estimate:
    hot = hottest(loops(phase))
    assembly = disassemble((b for loop in hot for b in loop.blocks), CORES[core].architecture)
    bodies = {loop: "\n".join(line for b in loop.blocks for line in assembly[b]) for loop in hot}
    states = steady_states(bodies.values(), core)
    executed = sum(loop.length * loop.passes for loop in hot)
    lacking = {loop: body.count("\n") + 1 - states[body][0] for loop, body in bodies.items()}
    scheduled = executed - sum(lacking[loop] * loop.passes for loop in hot)
    if scheduled < (1 - MAX_UNSUPPORTED) * executed:
        raise SystemExit(f"llvm-mca's {core} lacks {1 - scheduled / executed:.1%} of what was run")
    each = {loop: states[bodies[loop]][1] for loop in hot}
    spent = sum(cycles * loop.passes for loop, cycles in each.items())
    return Estimate(spent * instructions(phase) / max(scheduled, 1), each, assembly)


def print_functions(title: str, estimates: dict[str, Estimate]) -> None:
    table(f"{title}, millions of estimated cycles", "Function", *estimates)
    row("all", *(each.total / 1e6 for each in estimates.values()))
    columns: list[dict[str, float]] = [defaultdict(float) for _ in estimates]
    for column, each in zip(columns, estimates.values(), strict=True):
        for function, cycles in each.functions().items():
            column[re.sub(r"layer_\d+", "layer_NN", function)] += cycles
    for function in sorted(columns[-1], key=columns[-1].__getitem__, reverse=True)[:20]:
        row(function, *(column[function] / 1e6 for column in columns))


def print_loops(estimates: dict[str, Estimate], shown: int) -> None:
    *_, last = estimates.values()
    for loop in sorted(last.loops, key=lambda loop: -last.loops[loop] * loop.passes)[:shown]:
        lines = [line for block in loop.blocks for line in last.assembly[block]]
        mix = Counter(line.split()[0] for line in lines).most_common()
        print(f"\n{' '.join(dict.fromkeys(block.function for block in loop.blocks))}:")
        print(f"  {loop.passes:,} passes of {loop.length}:", *(f"{n} {name}," for name, n in mix))
        for core, each in estimates.items():
            cycles = each.loops[loop]
            print(f"  {core}: {cycles:.1f} cycles, {cycles * loop.passes / each.total:.1%} of all")
        print(*(f"\t{line}" for line in lines), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n\n")[0])
    parser.add_argument("--cores", default=",".join(ARM_CORES), help="separated by commas")
    parser.add_argument("--mark", default="", help="a function whose every call starts a phase")
    parser.add_argument("--phases", default="", help="those to print, counted from 0; or all")
    parser.add_argument("--loops", type=int, default=0, help="how many to print of the hottest")
    parser.add_argument("--stdin", default="", help="a line for the program to read")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    cores = options.cores.split(",")
    for emulator in dict.fromkeys(CORES[core].emulator for core in cores):
        phases = count(emulator, *options.command, mark=options.mark, stdin=f"{options.stdin}\n")
        for index in map(int, options.phases.split(",")) if options.phases else range(len(phases)):
            phase = phases[index]
            estimates = {c: estimate(phase, c) for c in cores if CORES[c].emulator == emulator}
            print_functions(f"Phase {index}, {instructions(phase):,} instructions", estimates)
            print_loops(estimates, options.loops)


if __name__ == "__main__":
    main()
