"""Running programs in turn, and printing their figures side by side."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
WORK = ROOT / "build/bench"
NEEDLEGEN = ROOT / "build/needlegen"
ROUNDS = int(os.environ.get("BENCH_ROUNDS", "5"))

Measurement = Callable[[], float]


def run(*command: object, stdin: str = "") -> subprocess.CompletedProcess[str]:
    words = [str(word) for word in command]
    result = subprocess.run(words, input=stdin, capture_output=True, text=True, check=False)
    if result.returncode:
        raise SystemExit(f"{' '.join(words)} failed:\n{result.stdout}{result.stderr}")
    return result


def seconds(*command: object) -> float:
    start = time.perf_counter()
    run(*command)
    return time.perf_counter() - start


def resident_megabytes(*command: object) -> float:
    return int(run("time", "-f", "%M", *command).stderr.split()[-1]) * 1024 / 1e6


def pinned(threads: int, *command: object) -> subprocess.CompletedProcess[str]:
    """On that many cores, for a peer that has no other way to be told."""
    return run(
        "taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:threads])), *command
    )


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


def compile_spec(name: str, text: str) -> Path:
    spec = WORK / f"{name}.yaml"
    spec.write_text(text)
    return Path(run(NEEDLEGEN, spec, "-o", WORK / name).stdout.splitlines()[0])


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


def against(value: float, goal: float, unit: str = "x") -> str:
    return f"{value:.2f}{unit} (goal {goal:g}{unit}{'' if value >= goal else ', missed'})"


def under(value: float, limit: float) -> str:
    return f"{limit:,.4g}{'' if value <= limit else ', missed'}"
