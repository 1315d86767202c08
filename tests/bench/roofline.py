"""Shows where the time goes. `shares` compares decoding with the machine's memory bandwidth and
prefill with its peak arithmetic, both from limits.c. `profiles` splits a token's time by part of
the model. `busy_core` measures what two threads lose when another process occupies one core."""

import functools
import json
import subprocess
from pathlib import Path

import cactus
import chat_models
from measure import Measurement, alternate, compile_c, ours, row, run, table


@functools.cache
def limits() -> Path:
    return compile_c("limits")


def limit(*arguments: object) -> Measurement:
    return lambda: float(run(limits(), *arguments).stdout)


def programs() -> dict[str, Path]:
    small = {f"SmolLM2 `{dtype}`": chat_models.program(dtype) for dtype in ("int8", "int4")}
    return small | {f"Needle {version}": cactus.program(version) for version in (2, 3)}


def shares() -> None:
    table(
        "Shares of the machine's limits",
        *(
            "Model",
            "Threads",
            "Decode, GB/s",
            "Read, GB/s: 4 KiB / huge pages",
            "Share of the better",
        ),
        *("Prefill, G multiply-adds/s", "Peak", "Share"),
    )
    for name, program in programs().items():
        profiles = json.loads(run(program, "--bench", "--profile").stdout)
        size = sum(part["bytes"] for part in profiles["decode_profile"])
        work = sum(
            part["multiply_adds"]
            for part in profiles["prefill_profile"]
            if part["part"] != "logits"
        )
        for threads in (1, 2):
            own = ours(program, threads, decode=64), ours(program, threads, prefill=256)
            reads = limit(threads, size), limit(threads, size, "huge")
            decode, prefill, small, huge, peak = alternate(*own, *reads, limit(threads))
            share, done = 100 * decode * size / 1e9 / max(small, huge), prefill * work / 1e9
            row(
                name,
                threads,
                decode * size / 1e9,
                f"{small:.0f} / {huge:.0f}",
                f"{share:.0f}%",
                done,
                peak,
                f"{done / peak:.0%}",
            )


def profiles() -> None:
    columns: dict[str, dict[str, float]] = {}
    for name, program in programs().items():
        runs = [
            json.loads(run(program, "--bench", "--profile", "--threads", 1, "--depth", 256).stdout)
            for _ in range(3)
        ]
        parts = max(runs, key=lambda result: result["decode_tps"])["decode_profile"]
        columns[name] = {part["part"]: part["microseconds"] for part in parts}
    table("Microseconds of one decoded token, after 256, on one thread", "Part", *columns)
    for part in dict.fromkeys(part for column in columns.values() for part in column):
        row(part, *(column.get(part, "") for column in columns.values()))


def busy_core() -> None:
    table(
        "With another process busy on one of two cores",
        "Model",
        "Time on two threads over that on one",
    )
    for name, program in programs().items():
        with subprocess.Popen(["taskset", "-c", "1", "sh", "-c", "while :; do :; done"]) as busy:
            one, two = alternate(ours(program, 1, decode=200), ours(program, 2, decode=200))
            busy.kill()
        row(name, one / two)
