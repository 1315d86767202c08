"""Measures how far `int8` moves SmolLM2-135M's predictions, as the mean KL divergence from a
float32 build over a long text and over the end of that text. llama.cpp's Q8_0 is measured in the
same way."""

import json
from pathlib import Path

import numpy as np

import llama_peer
from chat_models import PROSE, SMALLEST, checkpoint, program
from measure import ROOT, WORK, row, run, table

IDS, LAST = PROSE[:2000], 200
EXACT, OTHER = WORK / "exact.npy", WORK / "other.npy"


def write_logits(built: Path, ids: list[int], path: Path) -> None:
    (WORK / "ids.txt").write_text(" ".join(map(str, ids)))
    run(built, "--ids", WORK / "ids.txt", "--logits", path)


def kl(exact: Path, other: Path) -> float:
    return float(run(ROOT / "build/tests/divergence", exact, other).stdout)


def last_rows(path: Path) -> Path:
    last = path.with_stem(f"{path.stem}-last")
    np.save(last, np.load(path, mmap_mode="r")[-LAST:])
    return last


def divergences() -> list[float]:
    pairs = (EXACT, OTHER), (last_rows(EXACT), last_rows(OTHER))
    return [kl(*pair) for pair in pairs]


def divergence() -> None:
    write_logits(program("float32"), IDS, EXACT)
    columns = f"KL over {len(IDS):,} tokens", f"over the last {LAST}"
    title = "SmolLM2-135M, mean KL divergence from float32"
    table(title, "MB", *columns, "llama.cpp's Q8_0", columns[1])
    built = program("int8")
    size = json.loads(run(built, "--info").stdout)["weight_bytes"] / 1e6
    write_logits(built, IDS, OTHER)
    own = divergences()
    llama_peer.save_logits(llama_peer.convert(checkpoint(SMALLEST), "int8"), IDS, OTHER)
    row(size, *own, *divergences())
