"""Measures how accurately and how fast SmolLM2-1.7B calls tools. Accuracy is scored on a seeded
sample of the Berkeley Function Calling Leaderboard (Patil and others, Apache-2.0), whose data comes
from the bfcl-eval package. llama.cpp gets the same prompt ids, without constrained decoding."""

import functools
import itertools
import json
import os
import random
import re
import sys
from typing import Any

import llama_peer
import servers
from chat_models import SMALLEST, checkpoint, served, use_cache
from measure import NEEDLEGEN, WORK, alternate, beside, chosen, on_cores, row, run, seconds, table

MODEL, PACKAGE = "smollm2-1.7b", WORK / "bfcl"
SETS = "simple_python", "multiple", "parallel", "irrelevance"
SAMPLE = int(os.environ.get("BENCH_SAMPLE", "50"))
Calls = list[dict[str, Any]]


def read(path: str) -> list[Any]:
    if not PACKAGE.exists():
        pip = sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile"
        run(*pip, "--target", PACKAGE, "bfcl-eval==2026.3.23")
    file = PACKAGE / "bfcl_eval/data" / path
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


def sample(name: str, count: int) -> list[dict[str, Any]]:
    """`truth` has each call's name, and the values that each argument may have; "" is none."""
    truth = {a["id"]: a["ground_truth"] for a in read(f"possible_answer/BFCL_v4_{name}.json")}
    cases = [case for case in read(f"BFCL_v4_{name}.json") if len(case["question"][0]) == 1]
    random.Random(1).shuffle(cases)
    return [
        {"query": c["question"][0][0]["content"], "tools": c["function"]}
        | {"truth": truth.get(c["id"], []), "set": name}
        for c in cases[:count]
    ]


def fits(value: Any, wanted: Any) -> bool:
    """As BFCL compares: strings without their case, spaces and some punctuation."""
    if isinstance(wanted, dict) and isinstance(value, dict):
        return value.keys() <= wanted.keys() and all(
            any(fits(value.get(key, ""), one) for one in each) for key, each in wanted.items()
        )
    if isinstance(wanted, list) and isinstance(value, list):
        return len(value) == len(wanted) and all(map(fits, value, wanted))
    if isinstance(wanted, str) and isinstance(value, str):
        value, wanted = (re.sub(r"[ ,./\-_*^]", "", text.lower()) for text in (value, wanted))
    return bool(value == wanted)


def is_right(calls: Calls, truth: Calls) -> bool:
    return len(calls) == len(truth) and any(
        all(fits(c["arguments"], t.get(c["name"])) for c, t in zip(order, truth, strict=True))
        for order in itertools.permutations(calls)
    )


def own_calls(cases: list[dict[str, Any]], dtype: str) -> list[Calls | None]:
    """BFCL allows several answers, so eval expects no call, and its misses are scored here."""
    spec, requests = WORK / "bfcl.yaml", WORK / "bfcl.jsonl"
    spec.write_text(json.dumps({"weights": str(checkpoint(MODEL).resolve()), "dtype": dtype}))
    use_cache(MODEL)
    lines = ({"query": case["query"], "tools": case["tools"], "calls": []} for case in cases)
    requests.write_text("\n".join(map(json.dumps, lines)))
    report = json.loads(run(NEEDLEGEN, "eval", spec, "--requests", requests, "--json").stdout)
    made = {miss["line"]: None if "error" in miss else miss["got"] for miss in report["misses"]}
    return [made.get(line + 1, []) for line in range(len(cases))]


def prompt_ids(case: dict[str, Any]) -> list[int]:
    """The smallest SmolLM2 has the same tokenizer and template."""
    tools = WORK / "bfcl-tools.json"
    tools.write_text(json.dumps(case["tools"]))
    flags = "--tools", tools, "--prompt", case["query"], "--max", 1, "--show-ids"
    return list(json.loads(run(served(SMALLEST), *flags).stderr.splitlines()[0])["prompt"])


def peer_calls(server: servers.Server, case: dict[str, Any]) -> Calls | None:
    """None if they are no JSON, or of a tool that there is not."""
    body = {"prompt": prompt_ids(case), "temperature": 0, "n_predict": 512}
    _, opener, text = server.ask("/completion", body)["content"].partition("<tool_call>")
    names = [tool["name"] for tool in case["tools"]]
    try:
        calls: Calls = json.loads(text.partition("</tool_call>")[0]) if opener else []
        valid = all(c["name"] in names and isinstance(c["arguments"], dict) for c in calls)
    except (ValueError, KeyError, TypeError):
        return None
    return calls if valid else None


def scores() -> None:
    table(f"BFCL, right of {SAMPLE} in each set", "Engine", "Weights", *SETS, "All", "Invalid")
    cases = [case for name in SETS for case in sample(name, SAMPLE)]

    def score(engine: str, dtype: str, answers: list[Calls | None]) -> None:
        pairs = zip(cases, answers, strict=True)
        right = [
            c["set"] for c, calls in pairs if calls is not None and is_right(calls, c["truth"])
        ]
        row(engine, f"`{dtype}`", *map(right.count, SETS), len(right), answers.count(None))

    for dtype in chosen("BENCH_DTYPES", ("int8", "int4")):
        score("needlegen", dtype, own_calls(cases, dtype))
        command = servers.llama_command(llama_peer.convert(checkpoint(MODEL), dtype))
        with servers.start(len(os.sched_getaffinity(0)), *command) as server:
            score(llama_peer.NAME, dtype, [peer_calls(server, case) for case in cases])


def speed() -> None:
    table(
        "SmolLM2-1.7B with ten tools, `int8`",
        *("Figure", "Measured", "Compared with", "Measured there", "Ratio"),
    )
    cases = sample("simple_python", 10)
    tools = [case["tools"][0] for case in cases]
    baked, other = WORK / "ten-tools.json", WORK / "ten-tools-reversed.json"
    baked.write_text(json.dumps(tools))
    other.write_text(json.dumps(tools[::-1]))
    program = served(MODEL, tools=str(baked))
    first = functools.partial(seconds, *on_cores(1), program, "--prompt", cases[0]["query"])
    soon, late = alternate(lambda: first("--max", 1), lambda: first("--max", 1, "--tools", other))
    row("seconds to the first token", soon, "tools not baked", late, f"{late / soon:.1f}x")
    with (
        servers.start(1, program, "--serve") as drafting,
        servers.start(1, program, "--serve", "--speculate", 0) as plain,
    ):

        def rate(server: servers.Server, choice: str) -> float:
            bodies = (servers.request(c["query"], 40, tool_choice=choice) for c in cases[:3])
            return 3 / sum(1 / server.decode_rate(body) for body in bodies)

        drafted, constrained, free = alternate(
            lambda: rate(drafting, "auto"), lambda: rate(plain, "auto"), lambda: rate(plain, "none")
        )
    row("tokens a second in calls", drafted, "`--speculate 0`", *beside(drafted, [constrained]))
    row(
        "the same with `--speculate 0`",
        constrained,
        "unconstrained text",
        *beside(constrained, [free]),
    )
