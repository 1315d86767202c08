"""Looks for costs that grow faster than their input. It measures CPU time and memory at a usual
size and at ten times that, for layers, vocabulary, tools, prompt length and text to tokenize."""

import json
import shutil

from cactus import weights
from measure import NEEDLEGEN, WORK, compile_spec, row, run, table

LLAMA = "architecture: llama\nweights: random\nd_model: 128\nnum_heads: 2\n"


def cost(*command: object, stdin: str = "") -> tuple[float, float]:
    """CPU seconds, and the megabytes of the largest process."""
    user, system, kibibytes = map(
        float, run("time", "-f", "%U %S %M", *command, stdin=stdin).stderr.split()[-3:]
    )
    return user + system, kibibytes * 1024 / 1e6


def build(layers: int, vocabulary: int) -> tuple[float, float]:
    (WORK / "scaled.yaml").write_text(f"{LLAMA}num_layers: {layers}\nvocab_size: {vocabulary}\n")
    shutil.rmtree(WORK / "scaled", ignore_errors=True)
    return cost(NEEDLEGEN, WORK / "scaled.yaml", "-o", WORK / "scaled")


def tenfold() -> None:
    needle = compile_spec("needle2", f"weights: {weights(2)}\n")

    def tools(count: int) -> tuple[float, float]:
        day = {"properties": {"day": {"type": "string", "format": "date"}}}
        (WORK / "many.json").write_text(
            json.dumps([{"name": f"tool_{i}", "parameters": day} for i in range(count)])
        )
        return cost(
            needle, "--threads", 1, "--tools", WORK / "many.json", "--prompt", "go", "--max", 1
        )

    def prompt(words: int) -> tuple[float, float]:
        return cost(needle, "--threads", 1, "--raw", "--prompt", " the" * words, "--max", 1)

    def text(size: int) -> tuple[float, float]:
        return cost(needle, "--tokenize", stdin="thereandthen" * (size // 12))

    table("At ten times the size: CPU seconds / MB", "What", "Usual", "Ten times")
    for name, usual, large in [
        ("building 30 and 300 layers", build(30, 99), build(300, 99)),
        ("building with 50,000 and 500,000 tokens", build(1, 50_000), build(1, 500_000)),
        ("a first request among 30 and 300 tools", tools(30), tools(300)),
        ("a prompt of 200 and 2,000 tokens", prompt(200), prompt(2000)),
        ("tokenizing 1 and 10 MB without spaces", text(10**6), text(10**7)),
    ]:
        row(name, *(f"{time:.2f} / {memory:.0f}" for time, memory in (usual, large)))
