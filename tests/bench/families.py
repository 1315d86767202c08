"""Measures Qwen3.5, Gemma 4 and Ternary Bonsai 2 against llama.cpp on one core, as speed.py does the
other chat models, and the memory that a program holds. The geometries are the released ones and
the weights are seeded. All the files take 45 GB of disk."""

import llama_peer
import speed
from chat_models import FAMILIES, PROSE, checkpoint
from measure import NEEDLEGEN, chosen, resident_megabytes, row, table

THREADS = 1
LONGEST = max(work.prompt for work in speed.WORKLOADS.values())


def variants() -> list[tuple[str, str]]:
    dtypes = chosen("BENCH_DTYPES", ("int8", "int4", "int2"))
    names = chosen("BENCH_MODELS", FAMILIES)
    return [(name, dtype) for name in names for dtype in FAMILIES[name].dtypes if dtype in dtypes]


def prepare() -> None:
    for name, dtype in variants():
        llama_peer.convert(checkpoint(name), dtype)
        speed.client(name, dtype, NEEDLEGEN)


def rates() -> None:
    columns = "Model", "Weights", "Threads", "Work", "needlegen", llama_peer.NAME, "Speedup"
    table("Newer families, tokens a second", *columns)
    for name, dtype in variants():
        speed.compare(name, dtype, [speed.client(name, dtype, NEEDLEGEN)], THREADS, [llama_peer])


def memory() -> None:
    title = (
        f"Peak resident MB, with a prompt of {LONGEST:,} tokens and an answer of {speed.DECODED}"
    )
    table(title, "Model", "Weights", "needlegen")
    request = " ".join(map(str, [speed.DECODED, *PROSE[:LONGEST]])) + "\n"
    for name, dtype in variants():
        client = speed.client(name, dtype, NEEDLEGEN)
        row(FAMILIES[name].title, f"`{dtype}`", resident_megabytes(client, THREADS, stdin=request))
