"""Benchmarks of attention alone. `savings` measures the bytes read and the time that grouped-query
attention saves as 12 query heads share fewer KV heads. `attention` compares the generated kernel
with one that takes its shapes at run time, and with Needle's own layer under JAX."""

import functools
import json
import re
import shutil
import sys
from pathlib import Path
from statistics import median

import plot
from measure import (
    HERE,
    ROOT,
    ROUNDS,
    WORK,
    alternate,
    compile_c,
    compile_spec,
    inspect,
    on_cores,
    ours,
    ratio,
    row,
    run,
    table,
)

KV_HEADS, POSITIONS = (12, 6, 4, 3, 2, 1), (128, 512, 2048, 8192, 32768)
WORK_EACH = 600_000  # positions, over all the tokens that are timed


def layer(
    kv_heads: int,
    flash: bool,
    context: int = POSITIONS[-1],
    kernels: str = "auto",
    generic: bool = False,
) -> Path:
    """12 heads of 64 with a 16-bit KV cache, linked to attention.c."""
    keys = {
        "name": "model",
        "architecture": "attention",
        "weights": "random",
        "causal": True,
        "outputs": ["static"],
    }
    shape = {"d_model": 768, "num_heads": 12, "num_kv_heads": kv_heads, "max_seq_len": context}
    name = f"gqa-{kv_heads}-{flash}-{context}-{kernels}"
    library = compile_spec(name, json.dumps(keys | shape | {"flash": flash, "kernels": kernels}))
    more = ["-DGENERIC", HERE / "generic.c"] if generic else ["-march=x86-64"]
    return Path(
        shutil.move(
            compile_c("attention", f"-I{library.parent}/src", *more, library),
            library.parent / f"bench{generic}",
        )
    )


def times(programs: list[Path], *positions: int) -> list[list[float]]:
    rounds = [
        [json.loads(run(p, WORK_EACH, *positions).stdout) for p in programs] for _ in range(ROUNDS)
    ]
    return [
        [median(column) for column in zip(*each, strict=True)] for each in zip(*rounds, strict=True)
    ]


def bytes_read(program: Path, positions: int) -> float:
    """Lines that enter a simulated 32 KiB first-level cache. Valgrind has no AVX-512."""
    flags = "--tool=callgrind --cache-sim=yes --D1=32768,8,64 --LL=1048576,16,64 --toggle-collect=*each_group"
    report = run(
        "valgrind", *flags.split(), f"--callgrind-out-file={WORK}/callgrind", program, 1, positions
    ).stderr
    return 64.0 * int(re.findall(r"D1 +misses: +([\d,]+)", report)[0].replace(",", ""))


def savings() -> None:
    read: dict[bool, list[list[float]]] = {}
    taken: dict[bool, list[list[float]]] = {}
    for flash in True, False:
        counted = [layer(n, flash, kernels="avx2") for n in KV_HEADS]
        read[flash] = [[bytes_read(program, n) for n in POSITIONS] for program in counted]
        taken[flash] = times([layer(n, flash) for n in KV_HEADS], *POSITIONS)
        table(
            f"One token's attention with `flash: {str(flash).lower()}`: KiB cached / KiB read / microseconds",
            "KV heads",
            *(f"{n:,}" for n in POSITIONS),
        )
        for i, n in enumerate(KV_HEADS):
            each = inspect(WORK / f"{counted[i].parent.name}.yaml")["kv_bytes_per_token"]
            cells = zip(POSITIONS, read[flash][i], taken[flash][i], strict=True)
            row(
                n,
                *(
                    f"{each * p // 1024:,} / {size / 1024:,.0f} / {time:,.1f}"
                    for p, size, time in cells
                ),
            )
    (WORK / "gqa.svg").write_text(plot.draw(KV_HEADS, POSITIONS, read, taken))


def attention() -> None:
    table("Attention alone", "What", "Measured", "Against", "Ratio")
    (full,), (shared,) = times([layer(n, True, 262144) for n in (12, 6)], 262144)
    row(
        "12 / 6 beside 12 / 12 heads at 262,144 positions, microseconds",
        shared,
        full,
        ratio(full, shared),
    )
    for kv_heads in 6, 2:
        (figures,) = times([layer(kv_heads, True, generic=True)], 512)
        row(
            f"12 / {kv_heads} at 512 positions, beside shapes as arguments, microseconds",
            *figures,
            ratio(figures[1], figures[0]),
        )
    program = compile_spec("gqa", (ROOT / "models/gqa.yaml").read_text())

    def peer(threads: int) -> float:
        return float(run(*on_cores(threads), sys.executable, HERE / "jax_peer.py").stdout)

    for threads in 1, 2:
        own, theirs = alternate(
            ours(program, threads, prefill=128), functools.partial(peer, threads)
        )
        row(
            f"`gqa.yaml` beside upstream's under `jax.jit`, {threads} thread{'s' * (threads > 1)}, tokens a second",
            own,
            theirs,
            ratio(own, theirs),
        )
