"""Measures what each chat model costs in time and memory: a build from nothing, a second build with
nothing changed, and the built program's resident memory with a long context in its KV cache."""

import shutil
from pathlib import Path

from chat_models import MODELS, checkpoint
from measure import BASELINE, NEEDLEGEN, WORK, chosen, resident_megabytes, row, run, seconds, table


def figures(name: str, compiler: Path) -> list[float]:
    folder = WORK / "cold"
    shutil.rmtree(folder, ignore_errors=True)
    build = compiler, checkpoint(name), "-o", folder
    result = run("time", "-f", "%e %M", *build)
    cold, kibibytes = map(float, result.stderr.split()[-2:])
    built = result.stdout.splitlines()[0]
    resident = resident_megabytes(built, "--bench", "--prefill", 0, "--depth", 2048)
    return [cold, kibibytes * 1024 / 1e6, seconds(*build), resident]


def chat_models() -> None:
    table(
        "Chat models at `int8`, footprint",
        *("Model", "Cold build, s", "Its largest process, MB", "Unchanged build, s"),
        "Resident with 2,112 tokens cached, MB",
    )
    for name in chosen("BENCH_MODELS", MODELS):
        row(MODELS[name].title, *figures(name, NEEDLEGEN))
        for compiler in BASELINE:
            row(f"{MODELS[name].title}, baseline", *figures(name, compiler))
