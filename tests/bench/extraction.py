"""Measures whether constrained decoding makes answers worse. Each prompt is asked with its JSON
schema and without it; the unconstrained answer is called the free one here.

A line of the cases has `prompt`, maybe `system`, `schema`, and the right `value`. The free answer is
read by Python's own parsers, so that the comparison owes nothing to needlegen's reading of it."""

import ast
import contextlib
import json
import os
import re
import subprocess
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jsonschema

from measure import HERE, NEEDLEGEN, ROOT, WORK, row, run, table

MODELS = "smollm2", "smollm2-360m"
MAX_TOKENS = 256
Place = tuple[str, ...]
ABSENT = object()


def read_free(text: str) -> Any:
    """The answer's first object, as JSON or as Python. One that is cut short keeps its whole lines."""
    text = re.sub(r"(?s)```(?!json|\s).*", "", text)  # an example within code is no answer
    lines = text[max(text.find("{"), 0) :].split("\n")
    for count in range(len(lines), 0, -1):
        start = "\n".join(lines[:count]).rstrip().rstrip(",")
        for whole in (start + "}" * depth for depth in range(4)):
            with contextlib.suppress(ValueError, RecursionError):
                first_wins = json.JSONDecoder(object_pairs_hook=lambda pairs: dict(pairs[::-1]))
                return first_wins.raw_decode(whole)[0]
            with contextlib.suppress(ValueError, SyntaxError, TypeError), warnings.catch_warnings():
                warnings.simplefilter("error")  # Python would guess at a path's backslashes
                return ast.literal_eval(whole)
    return ABSENT


def fields(schema: dict[str, Any], place: Place = ()) -> Iterator[tuple[Place, dict[str, Any]]]:
    """Each field that is not an object with properties of its own. An array is one field."""
    if "properties" not in schema:
        yield place, schema
    for key, inner in schema.get("properties", {}).items():
        yield from fields(inner, (*place, key))


def at(value: Any, place: Place) -> Any:
    for key in place:
        value = value.get(key, ABSENT) if isinstance(value, dict) else ABSENT
    return value


def is_right(value: Any, right: Any) -> bool:
    """Letter case does not count, and nor do a number's quotes, currency sign and commas."""
    if isinstance(right, list):
        same_size = isinstance(value, list) and len(value) == len(right)
        return same_size and all(map(is_right, value, right))
    if isinstance(right, dict):
        return all(is_right(at(value, (key,)), inner) for key, inner in right.items())
    if isinstance(right, str):
        return isinstance(value, str | int) and str(value).lower() == right.lower()
    if right is None or right is ABSENT:
        return value is None or value is ABSENT
    if isinstance(value, str) and re.fullmatch(r"[$€£]?-?\d[\d,]*(\.\d+)?", value):
        value = float(re.sub(r"[$€£,]", "", value))
    return isinstance(value, bool) == isinstance(right, bool) and value == right


def is_reported(place: Place, reported: list[str]) -> bool:
    """A report of a container covers the fields within it, and one of an item covers its array."""
    name = ".".join(place)
    return any(
        path in ("$", name) or name.startswith(f"{path}.") or path.startswith(f"{name}[")
        for path in reported
    )


def is_kept(value: Any, free: Any, schema: dict[str, Any]) -> bool:
    """An answer leaves out the keys that its schema does not declare."""
    if isinstance(free, list) and isinstance(value, list) and len(value) == len(free):
        return all(is_kept(a, b, schema.get("items", {})) for a, b in zip(value, free, strict=True))
    if isinstance(free, dict) and "properties" in schema:
        return all(at(free, p) is ABSENT or at(value, p) == at(free, p) for p, _ in fields(schema))
    if isinstance(free, str) and re.match(r"[A-Z]:[\b\f\n\r\t]", free):  # C:\temp\new has no tab
        return bool(value == json.dumps(free)[1:-1])
    return bool(value == free)


def ask(program: Path, case: dict[str, Any], number: int) -> dict[str, Any]:
    """An answer that is cut short fails, which reports all of it."""
    system, schema = (WORK / f"extraction/{number}.{kind}" for kind in ("txt", "json"))
    system.write_text(case.get("system", ""))
    schema.write_text(json.dumps(case["schema"]))
    command = [str(program), "--threads", "1", "--max", str(MAX_TOKENS), "--prompt", case["prompt"]]
    command += ["--system", str(system)] * ("system" in case)
    free = run(*command).stdout
    command += ["--schema", str(schema)]
    constrained = subprocess.run(command, input="", capture_output=True, text=True, check=False)
    if constrained.returncode and "the answer was cut" not in constrained.stderr:
        raise SystemExit(constrained.stderr)
    if constrained.returncode:
        return {"free": free, "text": "", "reported": ["$"]}
    report = re.search(r"\[.*\]", constrained.stderr)
    return {
        "free": free,
        "text": constrained.stdout,
        "reported": json.loads(report[0]) if report else [],
    }


def score(case: dict[str, Any], answers: dict[str, Any]) -> Counter[str]:
    free, value = read_free(answers["free"]), read_free(answers["text"])
    counts = Counter({"answers": 1, "free answers": 1, "right answers": 1})
    validator = jsonschema.Draft202012Validator
    for place, schema in fields(case["schema"]):
        right, ours, own = at(case["value"], place), at(value, place), at(free, place)
        reported = is_reported(place, answers["reported"])
        checker = validator(schema, format_checker=validator.FORMAT_CHECKER)
        allowed = own is not ABSENT and checker.is_valid(own)
        lost = allowed and not is_kept(ours, own, schema) and not reported
        is_value = right is not ABSENT and is_right(ours, right)
        counts.update(allowed=allowed, lost=lost, values=is_value, reported=is_value and reported)
        counts["free answers"] &= is_right(own, right)
        counts["right answers"] &= is_right(ours, right)
        if lost or (is_value and reported):
            fault = "lost" if lost else "right but reported"
            print(fault, ".".join(place), json.dumps(case["prompt"]), answers, file=sys.stderr)
    counts["cut"] = not answers["text"]
    counts["worse"] = counts["free answers"] > counts["right answers"]
    return counts


def compare(program: Path, cases: list[dict[str, Any]]) -> Counter[str]:
    (WORK / "extraction").mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        answers = list(pool.map(ask, [program] * len(cases), cases, range(len(cases))))
    (WORK / f"extraction/{program.name}.json").write_text(json.dumps(answers))
    return sum(map(score, cases, answers), Counter())


def differences() -> None:
    path = Path(os.environ.get("BENCH_CASES", HERE / "extraction.jsonl"))
    cases = [json.loads(line) for line in path.read_text().splitlines()]
    table(
        f"Extraction with and without a schema: {len(cases)} prompts",
        "Model",
        "Valid values in unconstrained answers",
        "Of those, changed unreported",
        "Right values",
        "Of those, reported",
        "Right answers, unconstrained",
        "With the schema",
        "Right only when unconstrained",
        "Cut short",
    )
    for model in MODELS:
        built = run(NEEDLEGEN, ROOT / f"models/{model}.yaml", "-o", WORK / f"extraction-{model}")
        counts = compare(Path(built.stdout.splitlines()[0]), cases)
        share = f"{counts['reported']} ({counts['reported'] / counts['values']:.1%})"
        rights = counts["free answers"], counts["right answers"], counts["worse"], counts["cut"]
        row(model, counts["allowed"], counts["lost"], counts["values"], share, *rights)
