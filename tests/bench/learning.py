"""Measures what SmolLM2-135M learns from `needlegen train`, with its default settings on two cores,
against the number of examples. The requests are those of Snips (Coucke and others, "Snips Voice
Platform", 2018; CC0), which crowd workers wrote and labelled. BENCH_SNIPS names a folder with:

2017-06-custom-intent-engines/   from a checkout of github.com/sonos/nlu-benchmark
tools.json           a tool for each intent, with an optional string for each slot, in snake case
train.jsonl          70 of the 300 training requests of each intent, as calls
test.jsonl           the 100 validation requests of each intent, as calls
out-of-scope.jsonl   `oos_val` and `oos_train` of github.com/clinc/oos-eval (Larson and others,
                     2019; CC BY 3.0), each with no call

Each result is kept in build/bench/learning.json as soon as it is known, and is measured again only
with another needlegen. The tables and the plot have all that are kept. Remove that file to start
afresh."""

import functools
import hashlib
import json
import os
import re
import shutil
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import plot
from chat_models import MODELS, SMALLEST
from measure import NEEDLEGEN, QUICK, ROOT, WORK, chosen, on_cores, ratio, row, run, seconds, table
from training import write_lines, write_spec

SIZES, USUAL = (70, 210, 490, 2100), 490
INTENTS, CORES, TIMED = 7, 2, 20
UNTRAINED = "smollm2-1.7b"
FOLDER, KEPT = WORK / "learning", WORK / "learning.json"

Result = dict[str, Any]


def read_lines(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


def as_calls(path: Path) -> list[dict[str, object]]:
    """Converts one of Snips's files. A slot that a request has twice keeps its last value."""
    ((intent, requests),) = json.loads(path.read_text(errors="replace")).items()
    lines: list[dict[str, object]] = []
    for parts in (request["data"] for request in requests):
        slots = {
            snake_case(p["entity"]): " ".join(p["text"].split()) for p in parts if "entity" in p
        }
        query = " ".join("".join(part["text"] for part in parts).split())
        lines.append({"query": query, "calls": [{"name": snake_case(intent), "arguments": slots}]})
    return lines


def examples(snips: Path, size: int) -> Path:
    """Each size has as many of every intent, and includes the smaller sizes."""
    if size == USUAL:
        return snips / "train.jsonl"
    if size > USUAL:
        intents = sorted((snips / "2017-06-custom-intent-engines").glob("*/"))
        lines = [line for path in intents for line in as_calls(path / f"train_{path.name}.json")]
    else:
        lines, seen = [], Counter[str]()
        for line in read_lines(snips / "train.jsonl"):
            seen[name := line["calls"][0]["name"]] += 1
            if seen[name] <= size // INTENTS:
                lines.append(line)
    if len(lines) != size:
        raise SystemExit(f"{snips} gives {len(lines)} examples in place of {size}")
    return write_lines(FOLDER / f"{size}/requests.jsonl", lines)


def evaluate(spec: Path, requests: Path) -> Any:
    command = NEEDLEGEN, "eval", spec, "--requests", requests, "--json"
    return json.loads(run(*on_cores(CORES), *command).stdout)


def accuracy(snips: Path, spec: Path) -> Result:
    scores = {name: evaluate(spec, snips / f"{name}.jsonl") for name in ("test", "out-of-scope")}
    return {name: 100 * score["right"] / score["total"] for name, score in scores.items()}


def trained_spec(size: int) -> Path:
    return FOLDER / f"{size}/trained/spec.yaml"


def train(snips: Path, size: int) -> Result:
    spec = write_spec(FOLDER / str(size), SMALLEST, tools=snips / "tools.json")
    flags = "--requests", examples(snips, size), "-o", trained_spec(size).parent
    taken = seconds(*on_cores(CORES), NEEDLEGEN, "train", spec, *flags)
    return {"seconds": taken} | accuracy(snips, trained_spec(size))


def four_bits(snips: Path) -> Result:
    spec = trained_spec(USUAL).with_name("int4.yaml")
    spec.write_text(f"{trained_spec(USUAL).read_text()}dtype: int4\n")
    return accuracy(snips, spec)


def latency(snips: Path) -> Result:
    lines = read_lines(snips / "test.jsonl")
    untrained = write_spec(FOLDER / "untrained", UNTRAINED, tools=snips / "tools.json")
    sample = [lines[i * len(lines) // TIMED] for i in range(TIMED)]
    requests = write_lines(untrained.with_name("requests.jsonl"), sample)
    specs = {"trained": trained_spec(USUAL), "untrained": untrained}
    medians = {
        name: evaluate(spec, requests)["latency_ms"]["median"] for name, spec in specs.items()
    }
    shutil.rmtree(untrained.parent)  # Its build takes gigabytes.
    return medians


def report(kept: dict[str, Result], build: str) -> None:
    def note(name: str) -> str:
        return "" if kept[name]["build"] == build else " (by another needlegen)"

    def shares(name: str) -> list[str]:
        return [f"{kept[name][key]:.1f}%" for key in ("test", "out-of-scope")]

    sizes = [size for size in SIZES if str(size) in kept]
    table(
        f"{MODELS[SMALLEST].title}, trained on Snips",
        *("Examples", "Weights", "Exactly the right call", "No call when out of scope"),
        "Seconds of `train`",
    )
    for name in map(str, sizes):
        row(f"{int(name):,}{note(name)}", "`int8`", *shares(name), kept[name]["seconds"])
    if "int4" in kept:
        row(f"{USUAL}{note('int4')}", "`int4`", *shares("int4"), "")
    if "latency" in kept:
        own, other = kept["latency"]["trained"], kept["latency"]["untrained"]
        table(
            f"Median milliseconds for {TIMED} requests{note('latency')}",
            f"{MODELS[SMALLEST].title}, trained",
            f"{MODELS[UNTRAINED].title}, untrained, with the tools baked",
            "Ratio",
        )
        row(own, other, ratio(other, own))
    curves = {
        title: [kept[str(size)][key] for size in sizes]
        for title, key in (("the right call", "test"), ("no needless call", "out-of-scope"))
    }
    (WORK / "learning.svg").write_text(plot.draw_learning(SIZES, sizes, curves))
    if len(sizes) == len(SIZES):
        shutil.copy(WORK / "learning.svg", ROOT / "docs")


def curve() -> None:
    if not os.environ.get("BENCH_SNIPS"):
        print("`learning` is skipped: it needs BENCH_SNIPS; see learning.py", file=sys.stderr)
        return
    snips = Path(os.environ["BENCH_SNIPS"]).resolve()
    build = hashlib.sha256(NEEDLEGEN.read_bytes()).hexdigest()
    kept: dict[str, Result] = json.loads(KEPT.read_text()) if KEPT.exists() else {}
    os.environ["NEEDLEGEN_CACHE"] = str(FOLDER / "cache")

    def keep(name: str, measure: Callable[[], Result]) -> None:
        if kept.get(name, {}).get("build") != build:
            kept[name] = measure() | {"build": build}
            KEPT.write_text(json.dumps(kept, indent=1))

    for size in [USUAL] if QUICK else map(int, chosen("BENCH_SIZES", SIZES)):
        keep(str(size), functools.partial(train, snips, size))
        if size == USUAL:
            keep("int4", functools.partial(four_bits, snips))
            keep("latency", functools.partial(latency, snips))
    report(kept, build)
