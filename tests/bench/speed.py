"""Measures the prefill and decode rates of every chat model, with llama.cpp and OpenVINO GenAI (the
peers) for comparison. Each engine runs as a worker (see worker.py) on the same cores. A peer is
tried with several settings, and its best counts."""

import itertools
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from types import ModuleType
from typing import NamedTuple

import llama_peer
import openvino_peer
import worker
from chat_models import ALL_MODELS, MODELS, PROSE, build, checkpoint
from measure import (
    BASELINE,
    BASELINE_COLUMNS,
    NEEDLEGEN,
    QUICK,
    ROUNDS,
    beside,
    chosen,
    compile_c,
    ratio,
    row,
    table,
    thread_counts,
)


class Work(NamedTuple):
    title: str
    prompt: int
    rate: str  # a field of worker.Rates


WORKLOADS = {
    "prefill": Work("prefill of 256", 256, "prefill"),
    "long-prefill": Work("prefill of 2,048", 2048, "prefill"),
    "decode": Work("decode", 8, "decode"),
    "long-decode": Work("decode after 2,048", 2048, "decode"),
}
DECODED = 64
# A peer's SETTINGS has the candidates for each workload, and the best of them counts. A quick run
# tries only the first, which is the same for both long workloads, to read that prompt once.
PEERS = llama_peer, openvino_peer
CANDIDATES = slice(1 if QUICK else None)


class Engine(NamedTuple):
    name: str
    command: list[object]
    work: list[Work]  # what it is timed on


def variants() -> list[tuple[str, str]]:
    dtypes = chosen("BENCH_DTYPES", ("int8", "int4"))
    return list(itertools.product(chosen("BENCH_MODELS", MODELS), dtypes))


def client(name: str, dtype: str, compiler: Path) -> Path:
    folder = build(name, dtype, compiler)
    made = compile_c("greedy", f"-I{folder}", folder / "libmodel.so", f"-Wl,-rpath,{folder}")
    return made.rename(folder.with_name(f"{folder.name}-greedy"))


def engines(
    name: str, dtype: str, clients: list[Path], threads: int, peers: Sequence[ModuleType]
) -> list[Engine]:
    """needlegen, any baseline, and then each peer once for each of its settings."""
    wanted = chosen("BENCH_WORK", WORKLOADS)
    found = [Engine("needlegen", [c, threads], [WORKLOADS[w] for w in wanted]) for c in clients]
    for peer in peers:
        model = peer.convert(checkpoint(name), dtype)
        tried = [(settings, w) for w in wanted for settings in peer.SETTINGS[w][CANDIDATES]]
        for settings in {str(settings): settings for settings, _ in tried}.values():
            work = [WORKLOADS[w] for other, w in tried if other == settings]
            found.append(Engine(peer.NAME, peer.command(model, threads, settings), work))
    return found


def take_turns(entrants: list[Engine], threads: int) -> list[dict[Work, float]]:
    """Each engine's medians. One generation serves all the workloads that have its prompt."""
    rates: list[dict[Work, list[float]]] = [{w: [] for w in engine.work} for engine in entrants]
    prompts = sorted({work.prompt for engine in entrants for work in engine.work})
    with ExitStack() as stack:
        workers = [stack.enter_context(worker.start(threads, *e.command)) for e in entrants]
        for _, prompt in itertools.product(range(ROUNDS), prompts):
            for generate, own in zip(workers, rates, strict=True):
                served = [work for work in own if work.prompt == prompt]
                if not served:
                    continue
                decodes = any(work.rate == "decode" for work in served)
                result = generate(PROSE[:prompt], DECODED if decodes else 1)
                for work in served:
                    own[work].append(getattr(result, work.rate))
    return [{work: median(each) for work, each in own.items()} for own in rates]


def compare(
    name: str, dtype: str, clients: list[Path], threads: int, peers: Sequence[ModuleType]
) -> None:
    entrants = engines(name, dtype, clients, threads, peers)
    results = take_turns(entrants, threads)
    for work, own in results[0].items():
        best = dict.fromkeys((peer.NAME for peer in peers), 0.0)
        for engine, result in zip(entrants, results, strict=True):
            if engine.name in best:
                best[engine.name] = max(best[engine.name], result.get(work, 0.0))
        faster = max(best, key=best.__getitem__)
        row(
            *(ALL_MODELS[name].title, f"`{dtype}`", threads, work.title, own, *best.values()),
            ratio(own, best[faster]) + (f" {faster}" if len(peers) > 1 else ""),
            *beside(own, [result[work] for result in results[1 : len(clients)]]),
        )


def prepare() -> None:
    """Downloads, converts and builds all that `speed` needs, which it would otherwise do itself."""
    for name, dtype in variants():
        for peer in PEERS:
            peer.convert(checkpoint(name), dtype)
        for compiler in NEEDLEGEN, *BASELINE:
            build(name, dtype, compiler)


def speed() -> None:
    table(
        "Chat models, tokens a second",
        *("Model", "Weights", "Threads", "Work", "needlegen", *(peer.NAME for peer in PEERS)),
        *("Speedup over the faster peer", *BASELINE_COLUMNS),
    )
    for name, dtype in variants():
        clients = [client(name, dtype, compiler) for compiler in (NEEDLEGEN, *BASELINE)]
        for threads in thread_counts():
            compare(name, dtype, clients, threads, PEERS)
