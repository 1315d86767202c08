"""What all benchmarks share: building and running programs, timing them, and printing Markdown
tables. Programs that are compared take turns for several rounds, and each figure is a median, so
that a change in the machine's load falls on all of them alike."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
WORK = ROOT / "build/bench"
NEEDLEGEN = ROOT / "build/needlegen"
# Another build of needlegen, whose programs get columns of their own. There is none by default.
BASELINE = [Path(path).resolve() for path in [os.environ.get("BENCH_BASELINE")] if path]
BASELINE_COLUMNS = ["Baseline", "Speedup over baseline"] if BASELINE else []
QUICK = bool(os.environ.get("BENCH_QUICK"))
ROUNDS = int(os.environ.get("BENCH_ROUNDS", "5"))

Measurement = Callable[[], float]


def chosen(variable: str, choices: Iterable[object]) -> list[str]:
    """Those of the choices that an environment variable lists, or all without it."""
    names = [str(choice) for choice in choices]
    wanted = os.environ.get(variable, "").replace(",", " ").split()
    if not set(wanted) <= set(names):
        raise SystemExit(f"{variable} takes any of: {' '.join(names)}")
    return wanted or names


def thread_counts() -> list[int]:
    return [int(count) for count in chosen("BENCH_THREADS", (1, 2))]


def run(*command: object, stdin: str = "") -> subprocess.CompletedProcess[str]:
    words = [str(word) for word in command]
    result = subprocess.run(words, input=stdin, capture_output=True, text=True, check=False)
    if result.returncode:
        raise SystemExit(f"{' '.join(words)} failed:\n{result.stdout}{result.stderr}")
    return result


def seconds(*command: object, stdin: str = "") -> float:
    start = time.perf_counter()
    run(*command, stdin=stdin)
    return time.perf_counter() - start


def resident_megabytes(*command: object, stdin: str = "") -> float:
    return int(run("time", "-f", "%M", *command, stdin=stdin).stderr.split()[-1]) * 1024 / 1e6


def on_cores(count: int) -> list[str]:
    """The start of a command that may run on only `count` cores."""
    return ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:count]))]


def inspect(spec: Path) -> Any:
    return json.loads(run(NEEDLEGEN, "inspect", spec, "--json").stdout)


def compile_c(name: str, *more: object) -> Path:
    run(
        "clang",
        "-O2",
        "-march=native",
        "-ffp-contract=off",
        "-pthread",
        HERE / f"{name}.c",
        *more,
        "-o",
        WORK / name,
    )
    return WORK / name


def compile_spec(name: str, text: str, compiler: Path = NEEDLEGEN) -> Path:
    spec = WORK / f"{name}.yaml"
    spec.write_text(text)
    folder = WORK / (name if compiler == NEEDLEGEN else f"{name}-baseline")
    return Path(run(compiler, spec, "-o", folder).stdout.splitlines()[0])


def ours(
    program: Path, threads: int, prefill: int = 0, decode: int = 0, depth: int = 0
) -> Measurement:
    flags = ["--threads", threads, "--prefill", prefill, "--decode", decode, "--depth", depth]
    key = "prefill_tps" if prefill else "decode_tps"
    return lambda: float(json.loads(run(program, "--bench", *flags).stdout)[key])


def alternate(*measurements: Measurement) -> list[float]:
    """Medians of runs taken in turn, so that a change in the machine's load falls on all alike."""
    rounds = [[measure() for measure in measurements] for _ in range(ROUNDS)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def table(title: str, *columns: str) -> None:
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)


def row(*cells: object) -> None:
    def text(cell: object) -> str:
        if not isinstance(cell, float):
            return str(cell)
        return f"{cell:,.0f}" if cell >= 99.5 else f"{cell:.3g}"

    print(f"| {' | '.join(map(text, cells))} |", flush=True)


def ratio(value: float, other: float) -> str:
    return f"{value / other:.2f}x"


def beside(own: float, others: Sequence[float]) -> list[object]:
    """Two cells for each of the others: its figure, and ours over it."""
    return [cell for other in others for cell in (other, ratio(own, other))]
