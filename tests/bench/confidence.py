"""Helps to choose --min-confidence, by counting missed and needless tool calls at each value.

    python3 tests/bench/confidence.py SPEC TOOLS REQUESTS... [--sample N]

The requests are lines of JSON with `query` and `calls`, as `needlegen eval` takes them. Of those
that need a call and of those that need none, N are drawn to choose the threshold and N others to
report on it. The model answers each once, with nothing held back, until it has named a tool. The
confidence of that call then decides the request at every threshold."""

import argparse
import ctypes
import json
import random
import runpy
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from measure import ROOT, WORK, compile_spec, row, table

THRESHOLDS = [tenths / 10 for tenths in range(10)]
TOKENS = 20  # an answer that has named no tool by then counts as text
EVENT_CALL = 2
Answer = runpy.run_path(str(ROOT / "docs/examples/chat.py"))["Answer"]
Listener = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p
)


class Outcome(NamedTuple):
    query: str
    wanted: list[str]  # the names of the right tools
    called: str | None
    confidence: float

    def calls_at(self, threshold: float) -> bool:
        return self.called is not None and self.confidence >= threshold


def draw(paths: list[Path], count: int) -> list[list[Any]]:
    """Two samples with no request in common."""
    requests = [json.loads(line) for path in paths for line in path.read_text().splitlines()]
    random.Random(1).shuffle(requests)
    kinds = [[each for each in requests if bool(each["calls"]) == needs] for needs in (True, False)]
    if min(map(len, kinds)) < 2 * count:
        raise SystemExit(f"it takes {2 * count} requests that need a call, and as many that do not")
    return [[each for kind in kinds for each in kind[half : 2 * count : 2]] for half in (0, 1)]


def build(spec: Path, tools: Path) -> Path:
    """The spec's model as a library. Its weights must be an hf: name or an absolute path."""
    keys = f"name: model\noutputs: [shared]\nmin_confidence: 0\ntools: {tools.resolve()}\n"
    return compile_spec("confidence", f"{spec.read_text()}\n{keys}")


def ask(library: Path, requests: list[Any]) -> Iterator[Outcome]:
    model, answer = ctypes.CDLL(str(library)), Answer()
    model.model_open.restype = ctypes.c_void_p
    session = ctypes.c_void_p(model.model_open(1, None))
    names: list[str] = []

    def hear(event: int, text: int, size: int, _: object) -> bool:
        if event == EVENT_CALL:
            names.append(ctypes.string_at(text, size).decode())
        return bool(names)

    listener, options = Listener(hear), (ctypes.c_size_t * 16)(TOKENS)
    model.model_set_listener(session, listener, None)
    for request in requests:
        names.clear()
        model.model_reset(session)
        if model.model_chat(session, request["query"].encode(), options, ctypes.byref(answer)):
            raise SystemExit(f"the model could not answer: {request['query']}")
        wanted = [call["name"] for call in request["calls"]]
        confidence = json.loads(answer.text)["confidence"]
        yield Outcome(request["query"], wanted, names[0] if names else None, confidence)
    model.model_close(session)


def errors(outcomes: list[Outcome], threshold: float) -> tuple[int, int, int]:
    """Calls that are missed, that are needless, and that are of the wrong tool."""
    made = [each for each in outcomes if each.calls_at(threshold)]
    return (
        sum(bool(each.wanted) and not each.calls_at(threshold) for each in outcomes),
        sum(not each.wanted for each in made),
        sum(bool(each.wanted) and each.called not in each.wanted for each in made),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("spec", type=Path)
    parser.add_argument("tools", type=Path)
    parser.add_argument("requests", type=Path, nargs="+")
    parser.add_argument("--sample", type=int, default=70)
    given = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    samples = draw(given.requests, given.sample)
    library = build(given.spec, given.tools)
    choosing, reporting = (list(ask(library, sample)) for sample in samples)
    (WORK / "confidence.json").write_text(json.dumps([choosing, reporting]))
    for name, outcomes in ("first", choosing), ("second", reporting):
        title = f"The {name} sample, with {given.sample} requests of each kind"
        table(title, "Threshold", "Missed", "Needless", "Of the wrong tool")
        for threshold in THRESHOLDS:
            row(threshold, *errors(outcomes, threshold))
    best = min(THRESHOLDS, key=lambda threshold: sum(errors(choosing, threshold)[:2]))
    print(f"\nThe first sample has the fewest missed and needless calls at {best}.")


if __name__ == "__main__":
    main()
