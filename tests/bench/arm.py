"""Compares needlegen with llama.cpp, and with a baseline, on Arm CPUs that we cannot time. Each
engine serves requests as a worker (see worker.py) under QEMU, and cycles.py estimates the spans that
the worker would time. To check that method, a Zen 3 is estimated in the same way, and timed.

Emulation is slow, so counts and estimates are kept in build/bench/counts, by a hash of their inputs."""

import functools
import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import NamedTuple

import cycles
import llama_peer
import worker
from chat_models import PROSE, SMALLEST, checkpoint
from cycles import ARM64, ARM_CORES, CORES
from measure import (
    BASELINE,
    BASELINE_COLUMNS,
    HERE,
    NEEDLEGEN,
    ROOT,
    ROUNDS,
    WORK,
    chosen,
    compile_c,
    compile_spec,
    inspect,
    on_cores,
    ratio,
    row,
    run,
    table,
)
from speed import CANDIDATES, Work

WORKLOADS = {
    "prefill": Work("prefill of 64", 64, "prefill"),
    "long-prefill": Work("prefill of 512", 512, "prefill"),
    "decode": Work("decode after 8", 8, "decode"),
    "long-decode": Work("decode after 512", 512, "decode"),
}
NEEDLE_WORKLOADS = {
    "prefill": Work("prefill of 128", 128, "prefill"),
    "decode": Work("decode after 128", 128, "decode"),
}
NEEDLE_SPEC = ROOT / "models/needle-512.yaml"
DECODED = 16
ZEN = "znver3"
# llama.cpp's builds, for the CPUs on which needlegen chooses these kernels. All of those CPUs also
# have half-precision arithmetic, which llama.cpp's attention uses.
FEATURES = {"dotprod": "armv8.2-a+dotprod+fp16", "i8mm": "armv8.2-a+dotprod+fp16+i8mm"}
REPACKED = {"dotprod": "4x4", "i8mm": "4x8"}
# Plain attention is far slower than flash attention on all four cores, with keys of either width,
# but for decoding after a long prompt. There it comes close with 8-bit keys, and the better counts.
ALSO_TRIED = {WORKLOADS["long-decode"]: ["plain-q8"]}
CROSS_LINKER = "aarch64-linux-gnu-gcc"
COMPILERS = NEEDLEGEN, *BASELINE
# Without inlining, each reading of a worker's clock is a call of `now`, which ends a phase.
WORKER_FLAGS = "-O2", "-fno-inline", "-pthread"


class Engine(NamedTuple):
    command: tuple[object, ...]
    ids: tuple[int, ...] = tuple(PROSE)  # that its prompts start with


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def remembered(compute: Callable[[], str], *inputs: object) -> str:
    """A path among the inputs stands for that file's contents."""
    key = repr([digest(each) if isinstance(each, Path) else each for each in inputs])
    path = WORK / "counts" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.txt"
    path.parent.mkdir(exist_ok=True)
    return llama_peer.make_once(path, lambda to: to.write_text(compute())).read_text()


def static_library(name: str, spec: str, target: str, compiler: Path = NEEDLEGEN) -> Path:
    text = f"{spec}name: model\ntarget: {target}\noutputs: [static]\n"
    return compile_spec(f"{name}-{target}-static", text, compiler)


def link_greedy(library: Path, linker: str) -> tuple[object, ...]:
    program, inputs = library.with_name("greedy"), (HERE / "greedy.c", library)
    run(linker, *WORKER_FLAGS, "-static", f"-I{library.parent}", *inputs, "-o", program)
    return program, 1


@functools.cache
def smollm2(dtype: str, target: str, compiler: Path) -> Engine:
    """With all the target's kernels, as users get it, since they share one layout of the weights."""
    spec = f"weights: {json.dumps(str(checkpoint(SMALLEST).resolve()))}\ndtype: {dtype}\n"
    spec += "calibration: none\n" * (dtype == "int4")
    library = static_library(f"{SMALLEST}-{dtype}", spec, target, compiler)
    return Engine(link_greedy(library, "clang" if target == "native" else CROSS_LINKER))


@functools.cache
def needle2(compiler: Path) -> Engine:
    library = static_library("needle2", NEEDLE_SPEC.read_text(), "linux-arm64", compiler)
    vocabulary = inspect(NEEDLE_SPEC)["vocab_size"]
    return Engine(link_greedy(library, CROSS_LINKER), tuple(i % vocabulary for i in PROSE))


def link_llama(kernels: str, program: Path) -> None:
    includes = [f"-I{llama_peer.SOURCE / folder}" for folder in ("include", "ggml/include")]
    if kernels in FEATURES:
        linker = CROSS_LINKER
        libraries = ["-static", *llama_peer.arm64_libraries(FEATURES[kernels]), "-lstdc++", "-lm"]
    else:
        linker, folder = "clang", llama_peer.native_libraries()
        libraries = [folder / "libllama.so", f"-Wl,-rpath,{folder}"]
    run(linker, *WORKER_FLAGS, *includes, HERE / "llama_greedy.c", *libraries, "-o", program)


def llama(dtype: str, core: str, attention: str) -> Engine:
    kernels = CORES[core].kernels
    link = functools.partial(link_llama, kernels)
    version = digest(HERE / "llama_greedy.c")[:8]
    program = llama_peer.make_once(WORK / f"llama-greedy-{kernels}-{version}", link)
    return Engine((program, llama_peer.convert(checkpoint(SMALLEST), dtype), attention))


def counts(engine: Engine, core: str, work: Work) -> str:
    """One request serves both workloads of its prompt, after a short one that warms the engine up."""
    prompt = engine.ids[: work.prompt]
    decoded = 1 if work == WORKLOADS["prefill"] else DECODED
    requests = f"1 {prompt[0]} {prompt[1]}\n{decoded} {' '.join(map(str, prompt))}\n"
    emulator = CORES[core].emulator

    def emulate() -> str:
        phases = cycles.count(emulator, *engine.command, mark="now", stdin=requests)
        *_, prefill, _, decode, _ = phases
        return json.dumps({"prefill": prefill, "decode": decode})

    both = remembered(emulate, HERE / "blocks.c", emulator, *engine.command, requests)
    return str(json.loads(both)[work.rate])


def estimated(engine: Engine, core: str, work: Work, must_run: str = "") -> float:
    """Millions of cycles a token. Some function that ran must have `must_run` in its name."""
    phase = counts(engine, core, work)
    if not any(must_run in block["function"] for block in json.loads(phase)):
        raise SystemExit(f"{engine.command[0]} ran no {must_run} for the {work.title} on {core}")
    tokens = work.prompt if work.rate == "prefill" else DECODED
    inputs = HERE / "cycles.py", core, phase
    total = remembered(lambda: str(cycles.estimate(phase, core).total), *inputs)
    return float(total) / tokens / 1e6


def ours(engines: list[Engine], core: str, work: Work) -> list[float]:
    return [estimated(engine, core, work, CORES[core].kernels) for engine in engines]


def theirs(dtype: str, core: str, work: Work) -> tuple[float, str]:
    """llama.cpp's best estimate, and the attention that gives it."""
    repacked = ""
    if CORES[core].architecture == ARM64:
        product = "gemm" if work.rate == "prefill" else "gemv"
        kind = llama_peer.QUANTISATIONS[dtype].lower()
        repacked = f"ggml_{product}_{kind}_{REPACKED[CORES[core].kernels]}_q8_0"
    tried = ["flash", *ALSO_TRIED.get(work, [])][CANDIDATES]
    return min((estimated(llama(dtype, core, each), core, work, repacked), each) for each in tried)


def speedups(own: float, others: list[float]) -> list[object]:
    return [cell for other in others for cell in (other, ratio(other, own))]


def cases(cores: list[str]) -> list[tuple[str, str, Work]]:
    return [
        (core, dtype, WORKLOADS[name])
        for core in cores
        for dtype in chosen("BENCH_DTYPES", ("int8", "int4"))
        for name in chosen("BENCH_WORK", WORKLOADS)
        if core != ZEN or not name.startswith("long")  # QEMU is slower still at AVX2
    ]


def chat_model(cores: list[str]) -> None:
    table(
        "SmolLM2-135M on Arm, millions of estimated cycles a token",
        *("Core", "Weights", "Work", "needlegen", llama_peer.NAME, "Its attention", "Speedup"),
        *BASELINE_COLUMNS,
    )
    for core, dtype, work in cases(cores):
        own, *baseline = ours([smollm2(dtype, "linux-arm64", c) for c in COMPILERS], core, work)
        peer, attention = theirs(dtype, core, work)
        cells = own, peer, attention, ratio(peer, own), *speedups(own, baseline)
        row(CORES[core].title, f"`{dtype}`", work.title, *cells)


def needle(cores: list[str]) -> None:
    title = "Needle 2's geometry on Arm, millions of estimated cycles a token"
    table(title, "Core", "Work", "needlegen", *BASELINE_COLUMNS)
    for core in cores:
        for work in NEEDLE_WORKLOADS.values():
            own, *baseline = ours([needle2(compiler) for compiler in COMPILERS], core, work)
            row(CORES[core].title, work.title, own, *speedups(own, baseline))


def timed(engines: list[Engine], work: Work) -> list[float]:
    """Millions of cycles a token by the clock, for two engines that take turns."""
    hertz = compile_c("hertz")
    first, second = (worker.start(1, *engine.command) for engine in engines)
    prompt, rounds = PROSE[: work.prompt], []
    with first as own, second as peer:
        for _ in range(ROUNDS):
            rates = [getattr(each(prompt, DECODED), work.rate) for each in (own, peer)]
            megahertz = float(run(*on_cores(1), hertz).stdout) / 1e6
            rounds.append([megahertz / rate for rate in rates])
    return [median(column) for column in zip(*rounds, strict=True)]


def estimates_for_zen(dtype: str, work: Work) -> dict[Engine, float]:
    engine = smollm2(dtype, "native", NEEDLEGEN)
    peer, attention = theirs(dtype, ZEN, work)
    return {engine: estimated(engine, ZEN, work), llama(dtype, ZEN, attention): peer}


def check_method() -> None:
    table(
        "The same estimates for a Zen 3, and its clock: millions of cycles a token",
        *("Weights", "Work", "needlegen: estimated", "timed", "ratio"),
        *(f"{llama_peer.NAME}: estimated", "timed", "ratio", "Speedup: estimated", "timed"),
    )
    for _, dtype, work in cases([ZEN]):
        estimates = estimates_for_zen(dtype, work)
        own, peer = estimates.values()
        own_time, peer_time = timed(list(estimates), work)
        row(
            *(f"`{dtype}`", work.title, own, own_time, ratio(own, own_time)),
            *(peer, peer_time, ratio(peer, peer_time)),
            *(ratio(peer, own), ratio(peer_time, own_time)),
        )


def arm_tables() -> None:
    cores = [core for core in chosen("BENCH_CORES", CORES) if core in ARM_CORES]
    tables = {SMALLEST: chat_model, "needle2": needle}
    for model in chosen("BENCH_ARM_MODELS", tables) if cores else []:
        tables[model](cores)


def checks_method() -> bool:
    if ZEN not in chosen("BENCH_CORES", CORES):
        return False
    if f"Host CPU: {ZEN}" in run("llvm-mca-19", "--version").stdout:
        return True
    print("\nThe check of the estimates against the clock is skipped: this is not a Zen 3.")
    return False


def prepare() -> None:
    """Does all the emulation of `estimates`, and times nothing."""
    arm_tables()
    for _, dtype, work in cases([ZEN] if checks_method() else []):
        estimates_for_zen(dtype, work)


def estimates() -> None:
    arm_tables()
    if checks_method():
        check_method()
