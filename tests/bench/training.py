"""Measures the speed of `needlegen train` against PEFT, and its peak memory.

Both trainers must see the same token ids. But given calls, `train` adds requests that need none,
and swaps values between examples. So for the speed, each call of the demo's examples is written out
as the text that the model would learn for it, which `train` takes as it stands."""

import functools
import json
import os
import random
import shutil
import sys
from pathlib import Path

from transformers import AutoTokenizer

from chat_models import MODELS, SMALLEST, checkpoint
from measure import (
    HERE,
    NEEDLEGEN,
    ROOT,
    WORK,
    alternate,
    on_cores,
    ratio,
    resident_megabytes,
    row,
    run,
    table,
    thread_counts,
)

TEACH = ROOT / "models/teach"
FOLDER = WORK / "training"
EXAMPLES, RANK = 80, 16
# These two are fixed in generator/train. The fifth line of every ten is held out.
BATCH, HELD_OUT = 4, slice(4, None, 10)
LARGER = "smollm2-360m"


def write_spec(folder: Path, name: str, **more: object) -> Path:
    """Also gives needlegen a cache in that folder, so that `train` finds no build to reuse."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    os.environ["NEEDLEGEN_CACHE"] = str(folder / "cache")
    keys = {"name": "model", "weights": checkpoint(name).resolve()} | more
    (folder / "spec.yaml").write_text(
        "".join(f"{k}: {json.dumps(str(v))}\n" for k, v in keys.items())
    )
    return folder / "spec.yaml"


def write_lines(path: Path, lines: list[dict[str, object]]) -> Path:
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    return path


def text_examples() -> list[dict[str, object]]:
    lines = map(json.loads, (TEACH / "requests.jsonl").read_text().splitlines())
    return [
        {"query": line["query"], "answer": f"<tool_call>{json.dumps(line['calls'])}</tool_call>"}
        for line in random.Random(1).sample([line for line in lines if "query" in line], EXAMPLES)
    ]


def encode(examples: list[dict[str, object]]) -> list[list[list[int]]]:
    """The ids of the prompt and of the answer, for each example that is not held out."""
    tokenizer = AutoTokenizer.from_pretrained(checkpoint(SMALLEST))
    encoded = []
    for example in examples:
        messages = [{"role": "user", "content": str(example["query"])}]
        prompt = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        answer = f"{example['answer']}{tokenizer.eos_token}"
        encoded.append([tokenizer.encode(str(prompt)), tokenizer.encode(answer)])
    del encoded[HELD_OUT]
    return encoded


def own_rate(threads: int, spec: Path, requests: Path) -> float:
    shutil.rmtree(FOLDER / "trained", ignore_errors=True)
    flags = "--epochs", 1, "--rank", RANK, "--threads", threads, "--json", "-o", FOLDER / "trained"
    result = run(*on_cores(threads), NEEDLEGEN, "train", spec, "--requests", requests, *flags)
    return float(json.loads(result.stdout)["tokens_per_second"])


def peer_rate(threads: int, batches: Path) -> float:
    command = sys.executable, HERE / "peft_peer.py", checkpoint(SMALLEST), batches, RANK
    return float(run(*on_cores(threads), "env", f"OMP_NUM_THREADS={threads}", *command).stdout)


def speed() -> None:
    spec, examples = write_spec(FOLDER, SMALLEST), text_examples()
    requests, encoded = write_lines(FOLDER / "requests.jsonl", examples), encode(examples)
    batches = [encoded[first : first + BATCH] for first in range(0, len(encoded), BATCH)]
    (FOLDER / "batches.json").write_text(json.dumps(batches))
    tokens = sum(len(prompt) + len(answer) for prompt, answer in encoded)
    prefix = min(
        next(i for i, (a, b) in enumerate(zip(prompt, encoded[0][0], strict=False)) if a != b)
        for prompt, _ in encoded[1:]
    )
    # needlegen's rate counts the prefix for every example, but it computes it once for a batch.
    shares = [
        1 - prefix * count / tokens for count in (0, len(encoded) - len(batches), len(encoded))
    ]
    table(
        f"Tokens a second in training {MODELS[SMALLEST].title}: {len(batches)} steps, {tokens:,} tokens,"
        f" with a shared prefix of {prefix}",
        *("Threads", "needlegen", "PEFT", "Ratio"),
        *("With our prefix counted once a batch", "With our prefix not counted"),
    )
    for threads in thread_counts():
        own, peer = alternate(
            functools.partial(own_rate, threads, spec, requests),
            functools.partial(peer_rate, threads, FOLDER / "batches.json"),
        )
        row(threads, own, peer, *(ratio(own * share, peer) for share in shares))


def memory() -> None:
    table("One epoch of the demo's examples, with the scoring", "Model", "Largest process, MB")
    spec = write_spec(FOLDER, LARGER, tools=TEACH / "tools.json")
    flags = "--requests", TEACH / "requests.jsonl", "--epochs", 1, "-o", FOLDER / "trained"
    row(MODELS[LARGER].title, resident_megabytes(NEEDLEGEN, "train", spec, *flags))


def speed_and_memory() -> None:
    speed()
    memory()
