"""Measures the speed, tool-calling overhead and footprint of Cactus's Needle 2 and Needle 3, with
needle-rs for comparison. The models have the released geometries and random weights, written by
Needle's own exporter."""

import json
import shutil
import sys
from pathlib import Path
from statistics import median

from needle.environments import smart_home

from measure import (
    BASELINE,
    BASELINE_COLUMNS,
    HERE,
    NEEDLEGEN,
    ROOT,
    ROUNDS,
    WORK,
    alternate,
    beside,
    compile_c,
    compile_spec,
    on_cores,
    ours,
    ratio,
    resident_megabytes,
    row,
    run,
    seconds,
    table,
    thread_counts,
)
from needle_peer import REQUEST
from support import archive

FEW_TOOLS = json.dumps(
    json.loads((ROOT / "models/tiny-home/tools.json").read_text())[1:3], separators=(",", ":")
)
FIVE_TOOLS = json.dumps([tool._needle_tool for tool in smart_home.TOOLS], separators=(",", ":"))


def weights(version: int) -> Path:
    return Path(archive("released" if version == 2 else "released-3"))


def program(version: int, compiler: Path = NEEDLEGEN) -> Path:
    return compile_spec(f"needle{version}", f"weights: {weights(version)}\n", compiler)


def peer(version: int, threads: int, tools: str, tokens: int) -> list[float]:
    command = sys.executable, HERE / "needle_peer.py", version, weights(version), tools, tokens
    return list(json.loads(run(*on_cores(threads), *command).stdout))


def speed() -> None:
    columns = "Model", "Work", "Threads", "needlegen", "needle-rs", "Ratio", *BASELINE_COLUMNS
    table("Needle, tokens a second", *columns)
    for version in 2, 3:
        programs = [program(version, compiler) for compiler in (NEEDLEGEN, *BASELINE)]
        for threads in thread_counts():
            decode, prefill = [], []
            for _ in range(ROUNDS):
                prompt, count, first, whole = peer(version, threads, FEW_TOOLS, 65)
                decode.append([(count - 1) / (whole - first)])
                prefill.append([prompt / first])
                for built in programs:
                    decode[-1].append(ours(built, threads, decode=64, depth=int(prompt))())
                    prefill[-1].append(ours(built, threads, prefill=int(prompt))())
            for work, rounds in ("decode after", decode), ("prefill of", prefill):
                theirs, own, *baseline = (median(column) for column in zip(*rounds, strict=True))
                cells = beside(own, [theirs, *baseline])
                row(f"Needle {version}", f"{work} {prompt}", threads, own, *cells)


def variants() -> None:
    native, spec = program(2), f"weights: {weights(2)}\n"
    runner = compile_spec("needle2-wasm", f"{spec}target: wasm32-wasi\n").with_name("run.mjs")
    avx2 = compile_spec("needle2-avx2", f"{spec}kernels: avx2\n")

    def wasm() -> float:
        printed = run(
            "node", "--experimental-wasm-relaxed-simd", runner, "--bench", "--decode", 256
        ).stdout
        return float(json.loads(printed)["decode_tps"])

    one, two, narrow, web = alternate(
        *(ours(p, n, decode=256) for p, n in ((native, 1), (native, 2), (avx2, 1))), wasm
    )
    table("Needle 2, decode of 256", "Build", "Tokens a second", "Over native on one thread")
    row("native", one, "")
    row("native, 2 threads", two, ratio(two, one))
    row("`kernels: avx2`", narrow, ratio(narrow, one))
    row("`wasm32-wasi` under Node", web, f"{ratio(web, one)}; {ratio(web, narrow)} of AVX2")


def calling() -> None:
    (WORK / "tools.json").write_text(FIVE_TOOLS)
    library = compile_spec(
        "calling", f"name: model\nweights: {weights(2)}\ntools: tools.json\noutputs: [static]\n"
    )
    client = compile_c("calls", f"-I{library.parent}", library)
    parameters = smart_home.TOOLS[0]._needle_tool["parameters"]
    endless = [
        {
            "name": "many",
            "parameters": {
                "properties": {"of": {"items": parameters, "minItems": 99}},
                "required": ["of"],
            },
        }
    ]

    def whole_peer() -> float:
        _, count, _, whole = peer(2, 1, FIVE_TOOLS, 40)
        assert count == 40
        return whole

    cost, own, theirs = alternate(
        lambda: 100 * float(run(client, json.dumps(endless), REQUEST).stdout) - 100,
        lambda: float(run(client, "", REQUEST, 40).stdout),
        whole_peer,
    )
    table("Needle 2, tool calling on one thread", "What", "needlegen", "needle-rs")
    row("cost of the grammar and the token's probability, %", cost, "")
    row("a request with five tools baked and 40 answer tokens, ms", own * 1e3, theirs * 1e3)


def footprint() -> None:
    folder = WORK / "cold"
    shutil.rmtree(folder, ignore_errors=True)
    cold, built = seconds(NEEDLEGEN, weights(2), "-o", folder), folder / "released"
    words = REQUEST
    while len(run(built, "--tokenize", stdin=words).stdout.split()) > 19:
        words = words[:-1]
    (first,) = alternate(lambda: 1e3 * seconds(built, "--raw", "--prompt", words, "--max", 1))
    resident = resident_megabytes(built, "--raw", "--prompt", words, "--max", 256)
    extra = (built.stat().st_size - weights(2).stat().st_size) / 1e6
    table("Needle 2, footprint", "What", "Measured")
    row("cold build, s", cold)
    row("executable over the archive, MB", extra)
    row("start to first token, 20-token prompt, ms", first)
    row("resident after 256 tokens, MB", resident)
