"""The chat models that the benchmarks run. This module downloads or writes each checkpoint into
build/bench/models, and builds it with needlegen as a library, a program or a server."""

import functools
import json
import os
import shutil
from pathlib import Path
from typing import NamedTuple

from huggingface_hub import snapshot_download

from checkpoints import FIXTURES
from measure import NEEDLEGEN, QUICK, WORK, compile_spec
from support import released


class Model(NamedTuple):
    title: str
    repository: str = ""  # without one, a geometry of checkpoints.RELEASED with seeded weights


MODELS = {
    "smollm2-135m": Model("SmolLM2-135M", "HuggingFaceTB/SmolLM2-135M-Instruct"),
    "smollm2-360m": Model("SmolLM2-360M", "HuggingFaceTB/SmolLM2-360M-Instruct"),
    "gemma3-270m": Model("Gemma-3-270m's geometry"),
    "qwen3-0.6b": Model("Qwen3-0.6B's geometry"),
    "smollm2-1.7b": Model("SmolLM2-1.7B", "HuggingFaceTB/SmolLM2-1.7B-Instruct"),
}
SMALLEST = "smollm2-135m"
# In SmolLM2's tokens, which serve every model.
PROSE: list[int] = json.loads((FIXTURES / "smollm2.json").read_text())["prose"]


def copy_tokenizer(folder: Path) -> None:
    """SmolLM2's, filled up to the model's vocabulary: llama.cpp drops Gemma's rows beyond it."""
    tokenizer = json.loads((checkpoint(SMALLEST) / "tokenizer.json").read_text())
    ids = tokenizer["model"]["vocab"]
    size = json.loads((folder / "config.json").read_text())["vocab_size"]
    ids |= {f"unused{i}": i for i in range(len(ids), size)}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    shutil.copy(checkpoint(SMALLEST) / "tokenizer_config.json", folder)


def checkpoint(name: str) -> Path:
    """The peers keep their conversions beside it."""
    folder = WORK / "models" / name / "checkpoint"
    if folder.exists():
        return folder
    unfinished = folder.with_name("unfinished")
    if MODELS[name].repository:
        patterns = ["*config.json", "tokenizer.json", "model.safetensors"]
        snapshot_download(MODELS[name].repository, allow_patterns=patterns, local_dir=unfinished)
    else:
        shutil.copytree(released(name), unfinished, dirs_exist_ok=True)
        copy_tokenizer(unfinished)
    return unfinished.rename(folder)


def use_cache(name: str) -> Path:
    """Gives needlegen a cache of this model's own, for its calibration."""
    folder = checkpoint(name).with_name("cache").resolve()
    os.environ["NEEDLEGEN_CACHE"] = str(folder)
    return folder


def build(name: str, dtype: str, compiler: Path = NEEDLEGEN) -> Path:
    """The folder of libmodel.so, with default settings. Each output holds a copy of the weights, so
    only the smallest model gets an executable too."""
    keys = {"name": "model", "weights": str(checkpoint(name).resolve()), "dtype": dtype}
    if QUICK and dtype == "int4" and name != SMALLEST:
        keys["calibration"] = "none"
    use_cache(name)
    outputs = ["executable", "shared"] if name == SMALLEST else ["shared"]
    return compile_spec(f"{name}-{dtype}", json.dumps(keys | {"outputs": outputs}), compiler).parent


@functools.cache
def served(name: str, **more: str) -> Path:
    keys = {"name": "model", "weights": str(checkpoint(name).resolve()), "serve": True}
    return compile_spec(f"{name}-served", json.dumps(keys | more))


def program(dtype: str) -> Path:
    return build(SMALLEST, dtype) / "model"
