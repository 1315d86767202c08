"""Measures SmolLM2-135M as WebAssembly, under Node and in a Chromium page that is cross-origin
isolated: its speed on one thread and on two, and its peak memory."""

import functools
import json
import re
import shutil
import statistics
import time
from pathlib import Path
from typing import Any

from browser import Browser, open_browser
from interfaces import CALLERS, INPUTS, TOKENS, Timing, build
from measure import ROUNDS, WORK, inspect, ratio, resident_megabytes, row, run, table

SETTLING_SECONDS = 5


def prepare() -> Path:
    folder = build("web", target="wasm32-wasi")
    shutil.copy(CALLERS / "ask.mjs", folder)
    return folder


def timed_script(base: str, threads: int) -> str:
    """Leaves the timing of an answer to the long prompt, and its number of tokens, in `result`."""
    return f"""
        const {{ ask }} = await import("{base}/ask.mjs");
        const model = await (await import("{base}/model.mjs")).loadInWorker({{ threads: {threads} }});
        if (model.threads !== {threads}) throw new Error("it has " + model.threads + " threads");
        const timing = await ask(model, {json.dumps(INPUTS["large"])}, {TOKENS});
        const result = [timing, await model.position()];
        model.close();
    """


def in_node(folder: Path, threads: int) -> tuple[list[Any], int]:
    script = timed_script(folder.as_uri(), threads) + "console.log(JSON.stringify(result));"
    timing, tokens = json.loads(run("node", "--input-type=module", "-e", script).stdout)
    return timing, tokens


def in_chromium(browser: Browser, threads: int) -> tuple[list[Any], int]:
    timing, tokens = browser.evaluate(timed_script("", threads) + "return result;")
    return timing, tokens


def cores() -> None:
    folder = prepare()
    columns = "Prefill, one thread", "Two", "Speedup", "Decode, one thread", "Two", "Speedup"
    table("WebAssembly on two cores: tokens a second", "Engine", *columns)
    with open_browser(folder, isolated=True) as browser:
        engines = {
            "Chromium": functools.partial(in_chromium, browser),
            "Node": functools.partial(in_node, folder),
        }
        for name, ask in engines.items():
            rounds = [[ask(threads) for threads in (1, 2)] for _ in range(ROUNDS)]
            if len({Timing(*timing).text for pair in rounds for timing, _ in pair}) != 1:
                raise SystemExit(f"{name} gave different answers: {rounds}")
            prefill, decode = [], []
            for column in zip(*rounds, strict=True):
                timings = [Timing(*timing) for timing, _ in column]
                prompt_tokens = column[0][1] - TOKENS
                prefill.append(prompt_tokens / statistics.median(t.first for t in timings))
                decode.append((TOKENS - 1) / statistics.median(t.last - t.first for t in timings))
            row(name, *prefill, ratio(*prefill[::-1]), *decode, ratio(*decode[::-1]))


def descendants(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(word) for path in lists for word in path.read_text().split()]
    return [pid, *(found for child in children for found in descendants(child))]


def peaks(browser: Browser) -> dict[int, float]:
    """The most megabytes that each of the browser's processes has had resident."""
    statuses = {pid: Path(f"/proc/{pid}/status").read_text() for pid in descendants(browser.pid)}
    found = {pid: re.search(r"VmHWM:\s*(\d+)", status) for pid, status in statuses.items()}
    return {pid: int(match[1]) * 1024 / 1e6 for pid, match in found.items() if match}


def settled_peaks(browser: Browser) -> dict[int, float]:
    """A browser goes on starting for some seconds after its page has loaded."""
    browser.evaluate("")
    before: dict[int, float] = {}
    after = peaks(browser)
    while sum(after.values()) > sum(before.values()) + 1:
        time.sleep(SETTLING_SECONDS)
        before, after = after, peaks(browser)
    return after


def answering_script(base: str, loading: str) -> str:
    return f"""
        const model = await (await import("{base}/model.mjs")).{loading};
        await model.chat({json.dumps(INPUTS["small"])}, {{ maxTokens: {TOKENS}, temperature: 0 }});
    """


def memory() -> None:
    folder = prepare()
    weights = inspect(WORK / f"{folder.name}.yaml")["weight_bytes"] / 1e6
    title = f"WebAssembly: peak resident MB, for {weights:.0f} MB of weights"
    table(
        title, "Where", "Idle", "Peak", "Added", "Added over the weights", "Peak over the weights"
    )

    def report(name: str, idle: float, peak: float) -> None:
        row(name, idle, peak, peak - idle, ratio(peak - idle, weights), ratio(peak, weights))

    idle = resident_megabytes("node", "--input-type=module", "-e", "")
    for threads in 1, 2:
        flags = "--threads", threads, "--max", TOKENS, "--prompt", INPUTS["small"]
        peak = resident_megabytes("node", folder / "run.mjs", *flags)
        report(f"`run.mjs --threads {threads}`", idle, peak)
    for loading in "load()", "loadInWorker({ threads: 2 })":
        script = answering_script(folder.as_uri(), loading)
        peak = resident_megabytes("node", "--input-type=module", "-e", script)
        report(f"Node, `{loading}`", idle, peak)
    for isolated, cache in (True, True), (True, False), (False, True):
        with open_browser(folder, isolated) as browser:
            before = settled_peaks(browser)
            options = json.dumps({"threads": 2, "cache": cache})
            browser.evaluate(answering_script("", f"loadInWorker({options})"))
            after = peaks(browser)
        page = max(before.keys() & after.keys(), key=lambda pid: after[pid] - before[pid])
        name = f"Chromium, {'two threads' if isolated else 'one'}{', caching' * cache}"
        report(f"{name}: the page's process", before[page], after[page])
        report(f"{name}: all processes", sum(before.values()), sum(after.values()))
