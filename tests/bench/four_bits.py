"""Measures the quality and the build time of calibrated `int4` (GPTQ), with llama.cpp's 4-bit types
for comparison. llama.cpp's importance matrix is computed from the text that needlegen calibrated
on. Quality is the KL divergence from transformers' float32 logits, on other texts."""

import json
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from statistics import mean

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import llama_peer
import plot
from chat_models import MODELS, SMALLEST, checkpoint, use_cache
from checkpoints import FIXTURES
from measure import NEEDLEGEN, ROOT, WORK, chosen, inspect, resident_megabytes, row, run, table
from quality import OTHER, kl, write_logits

NAMES = SMALLEST, "smollm2-1.7b"
TYPES = "Q4_0", "IQ4_NL", "Q4_K_M"
TOKENS = 512


def texts(name: str) -> dict[str, list[int]]:
    tokenizer = AutoTokenizer.from_pretrained(checkpoint(name))
    messages = json.loads((FIXTURES / "chat.json").read_text())
    code = (ROOT / "build/jsonschema/jsonschema/_keywords.py").read_text()
    kinds = {"prose": (FIXTURES / "prose.txt").read_text(), "code": code}
    kinds["chat"] = str(tokenizer.apply_chat_template(messages, tokenize=False))
    return {kind: tokenizer.encode(text)[:TOKENS] for kind, text in kinds.items()}


def exact_logits(name: str, ids: dict[str, list[int]]) -> list[Path]:
    paths = [checkpoint(name).with_name(f"{kind}.npy") for kind in ids]
    if not all(path.exists() for path in paths):
        model = AutoModelForCausalLM.from_pretrained(checkpoint(name), dtype=torch.float32)
        for path, one in zip(paths, ids.values(), strict=True):
            with torch.no_grad():
                np.save(path, model(torch.tensor([one])).logits[0].numpy())
    return paths


def spec_of(name: str, **more: object) -> Path:
    use_cache(name)
    keys = {"name": "model", "weights": str(checkpoint(name).resolve()), "dtype": "int4"}
    (WORK / "four-bits.yaml").write_text(json.dumps(keys | more))
    return WORK / "four-bits.yaml"


def cold_builds() -> None:
    table("A calibrated build, from an empty cache", "Model", "Seconds", "Largest process, MB")
    for name in chosen("BENCH_MODELS", NAMES):
        for folder in use_cache(name), WORK / "four-bits":
            shutil.rmtree(folder, ignore_errors=True)
        start = time.perf_counter()
        megabytes = resident_megabytes(NEEDLEGEN, spec_of(name), "-o", WORK / "four-bits")
        row(MODELS[name].title, time.perf_counter() - start, megabytes)


def measure(name: str) -> list[plot.Point]:
    ids = texts(name)
    exact, points = exact_logits(name, ids), []

    def add(engine: str, label: str, size: int, write: Callable[[list[int]], None]) -> None:
        each = []
        for path, one in zip(exact, ids.values(), strict=True):
            write(one)
            each.append(kl(path, OTHER))
        points.append(plot.Point(engine, label, size / 1e6, mean(each)))
        row(MODELS[name].title, engine, label, f"{size / 1e6:,.1f}", *each, mean(each))

    def add_own(label: str, **more: object) -> None:
        program = Path(
            run(NEEDLEGEN, spec_of(name, **more), "-o", WORK / "four-bits").stdout.strip()
        )
        size = json.loads(run(program, "--info").stdout)["weight_bytes"]
        add("needlegen", label, size, lambda one: write_logits(program, one, OTHER))

    def add_peer(kind: str, model: Path) -> None:
        size = llama_peer.tensor_bytes(model)
        add(llama_peer.NAME, kind, size, lambda one: llama_peer.save_logits(model, one, OTHER))

    add_own("default")
    (text,) = use_cache(name).glob(".calibrations/*/text.txt")
    for kind in TYPES:
        add_peer(kind, llama_peer.convert_with_matrix(checkpoint(name), text, kind))
    # Ours with `bits`, at each of the peer's sizes that is not close to an earlier one.
    parameters = inspect(spec_of(name))["parameters"]
    for size in sorted(point.megabytes for point in points[1:]):
        if not any(p.engine == "needlegen" and 0.99 < p.megabytes / size <= 1 for p in points[1:]):
            bits = int(800e6 * size / parameters) / 100
            add_own(f"bits: {bits}", bits=bits)
    return points[1:]


def divergences() -> None:
    title = f"Mean KL divergence from float32, over {TOKENS} tokens of each text"
    table(title, "Model", "Engine", "Weights", "MB", "Prose", "Code", "Chat", "Mean")
    panels = {MODELS[name].title: measure(name) for name in chosen("BENCH_MODELS", NAMES)}
    (WORK / "four-bits.svg").write_text(plot.draw_sizes(panels))
