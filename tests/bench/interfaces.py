"""Measures the overhead of each interface: the command line, C, Python, Java, HTTP and JavaScript.
Each streams the same answer of SmolLM2-135M, which is timed by when its text reaches the reader.

Each measurement has a new process, which is given time to start. It decodes greedily, without
speculative decoding, and must give the text that the command line does. The programs are in
callers/."""

import functools
import json
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import servers
from browser import Browser, open_browser
from chat_models import SMALLEST, checkpoint
from checkpoints import FIXTURES
from measure import (
    HERE,
    ROUNDS,
    WORK,
    compile_spec,
    on_cores,
    ratio,
    row,
    run,
    table,
    thread_counts,
)

CALLERS = HERE / "callers"
TOKENS, START_SECONDS = 96, 0.7
PROSE = " ".join((FIXTURES / "prose.txt").read_text()[:4400].split())
INPUTS = {"small": "Write a long essay about rivers.", "large": f"{PROSE} Explain this at length."}


class Work(NamedTuple):
    prompt: str
    answer: str
    prompt_tokens: int
    tokens: int


class Timing(NamedTuple):
    """In seconds from the request."""

    first: float
    last: float
    text: str


Caller = Callable[[Work], Timing]


def build(name: str, **more: object) -> Path:
    keys = {"name": "model", "weights": str(checkpoint(SMALLEST).resolve())}
    return compile_spec(f"{SMALLEST}-{name}", json.dumps(keys | more)).parent


def program_flags(threads: int) -> list[object]:
    return ["--threads", threads, "--max", TOKENS, "--temperature", 0, "--speculate", 0]


def work_of(program: Path, prompt: str) -> Work:
    result = run(program, *program_flags(thread_counts()[-1]), "--show-ids", "--prompt", prompt)
    ids = json.loads(result.stderr)
    return Work(prompt, result.stdout[:-1], len(ids["prompt"]), len(ids["answer"]))


def listen(start: float, pieces: Iterable[bytes], work: Work) -> Timing:
    text, arrivals, size = b"", [], len(work.answer.encode())
    for piece in filter(None, pieces):
        arrivals.append(time.perf_counter() - start)
        if len(text := text + piece) >= size:
            return Timing(arrivals[0], arrivals[-1], text[:size].decode())
    raise SystemExit(f"the answer ended early: {text!r}")


def by_pipe(command: list[object], work: Work) -> Timing:
    """The command answers a line of its standard input."""
    words, pipe = [str(word) for word in command], subprocess.PIPE
    with subprocess.Popen(words, stdin=pipe, stdout=pipe, bufsize=0) as child:
        assert child.stdin and child.stdout
        time.sleep(START_SECONDS)
        start = time.perf_counter()
        child.stdin.write(f"{work.prompt}\n".encode())
        timing = listen(start, iter(functools.partial(child.stdout.read, 4096), b""), work)
        child.communicate()
        return timing


def by_http(program: Path, threads: int, work: Work) -> Timing:
    def pieces(server: servers.Server) -> Iterator[bytes]:
        with server.open(servers.CHAT, servers.request(work.prompt, TOKENS, stream=True)) as reply:
            for line in reply:
                if line.startswith(b"data: {"):
                    yield (
                        json.loads(line[5:])["choices"][0]["delta"].get("content") or ""
                    ).encode()

    with servers.start(threads, program, "--serve", "--speculate", 0) as server:
        server.ask("/health")
        return listen(time.perf_counter(), pieces(server), work)


def prepare_callers(folder: Path) -> dict[str, list[object]]:
    """Each command takes the threads and the tokens."""
    made = WORK / "callers"
    shutil.rmtree(made, ignore_errors=True)
    wheel = next(folder.glob("*.whl"))
    run(sys.executable, "-m", "pip", "install", "--no-index", "--target", made, wheel)
    linking = f"-I{folder}", folder / "libmodel.so", f"-Wl,-rpath,{folder}"
    run("clang", "-O2", CALLERS / "ask.c", *linking, "-o", made / "ask")
    run("javac", "-d", made, folder / "ModelSession.java", CALLERS / "Ask.java")
    return {
        "C": [made / "ask"],
        "Python": [sys.executable, shutil.copy(CALLERS / "ask.py", made)],
        "Java": ["java", f"-Djava.library.path={folder}", "-cp", made, "Ask"],
    }


def script(base: str, loader: str, work: Work) -> str:
    return f"""
        const {{ ask }} = await import("{base}/callers/ask.mjs");
        const model = await (await import("{base}/{SMALLEST}-web/model.mjs")).{loader}();
        const timing = await ask(model, {json.dumps(work.prompt)}, {TOKENS});
    """


def by_node(work: Work) -> Timing:
    text = script(WORK.as_uri(), "load", work) + "console.log(JSON.stringify(timing));"
    return Timing(*json.loads(run("node", "--input-type=module", "-e", text).stdout))


def by_worker(browser: Browser, work: Work) -> Timing:
    text = script("", "loadInWorker", work) + "model.close(); return timing;"
    return Timing(*browser.evaluate(text))


def compare(title: str, callers: dict[str, Caller], works: dict[str, Work]) -> None:
    """The first caller is the measure of the others."""
    over = f"Over {next(iter(callers))}"
    table(title, "Input", "Interface", "Prefill", over, "Decode", over)
    for size, work in works.items():
        rounds = [[ask(work) for ask in callers.values()] for _ in range(ROUNDS)]
        rates = []
        for name, timings in zip(callers, zip(*rounds, strict=True), strict=True):
            if any(timing.text != work.answer for timing in timings):
                raise SystemExit(f"{name} gave another answer: {timings}")
            prefill = work.prompt_tokens / statistics.median(t.first for t in timings)
            decode = (work.tokens - 1) / statistics.median(t.last - t.first for t in timings)
            rates.append((prefill, decode))
            shares = ratio(prefill, rates[0][0]), ratio(decode, rates[0][1])
            row(f"{size}, {work.prompt_tokens} tokens", name, prefill, shares[0], decode, shares[1])


def overheads() -> None:
    folder = build("interfaces", outputs=["executable", "shared", "python", "jni"], serve=True)
    build("web", target="wasm32-wasi")
    program, commands = folder / "model", prepare_callers(folder)
    works = {size: work_of(program, prompt) for size, prompt in INPUTS.items()}
    for threads in thread_counts():
        lines = {"the command line": [program, *program_flags(threads)]}
        lines |= {name: [*command, threads, TOKENS] for name, command in commands.items()}
        callers: dict[str, Caller] = {
            name: functools.partial(by_pipe, [*on_cores(threads), *line])
            for name, line in lines.items()
        }
        callers["HTTP"] = functools.partial(by_http, program, threads)
        compare(f"Interfaces: tokens a second, threads: {threads}", callers, works)
    shutil.copy(CALLERS / "ask.mjs", WORK / "callers")
    with open_browser(WORK) as browser:
        callers = {"Node": by_node, "a Chromium worker": functools.partial(by_worker, browser)}
        compare("WebAssembly: tokens a second", callers, works)
