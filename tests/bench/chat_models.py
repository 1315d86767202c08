"""The chat models that the benchmarks run. This module downloads or writes each checkpoint into
build/bench/models, and builds it with needlegen as a library, a program or a server."""

import functools
import json
import os
import shutil
from pathlib import Path
from typing import NamedTuple

from huggingface_hub import snapshot_download

import configs
import gemma3
import llama_peer
from bonsai import Q2_0, Bonsai
from checkpoints import FIXTURES, Config
from gguf_files import convert_tokenizer
from measure import NEEDLEGEN, QUICK, WORK, compile_spec
from seeded import write_checkpoint
from shapes import SHAPES
from support import released
from texts import TEMPLATES, tokenizer_variant


class Model(NamedTuple):
    title: str
    repository: str = ""  # without one, a geometry of checkpoints.RELEASED with seeded weights
    config: Config | None = None  # or this geometry, with seeded weights
    dtypes: tuple[str, ...] = ("int8", "int4")


MODELS = {
    "smollm2-135m": Model("SmolLM2-135M", "HuggingFaceTB/SmolLM2-135M-Instruct"),
    "smollm2-360m": Model("SmolLM2-360M", "HuggingFaceTB/SmolLM2-360M-Instruct"),
    "gemma3-270m": Model("Gemma-3-270m's geometry"),
    "qwen3-0.6b": Model("Qwen3-0.6B's geometry"),
    "smollm2-1.7b": Model("SmolLM2-1.7B", "HuggingFaceTB/SmolLM2-1.7B-Instruct"),
}
FAMILIES = {
    "qwen3.5-0.8b": Model("Qwen3.5-0.8B's geometry", config=configs.QWEN35),
    "gemma4-e2b": Model(
        "Gemma 4 E2B's geometry",
        config=configs.GEMMA4_E2B_TEXT | {"architectures": ["Gemma4ForCausalLM"]},
    ),
    "bonsai2-2b": Model(
        "Ternary Bonsai 2 2B's geometry", config=configs.QWEN35_2B_TEXT, dtypes=("int2",)
    ),
}
ALL_MODELS = MODELS | FAMILIES
SMALLEST = "smollm2-135m"
# In SmolLM2's tokens, which serve every model.
PROSE: list[int] = json.loads((FIXTURES / "smollm2.json").read_text())["prose"]


def filled(tokenizer: Config, config: Config) -> Config:
    """Fills it up to the model's vocabulary, since llama.cpp drops the rows beyond it."""
    ids, size = tokenizer["model"]["vocab"], config.get("text_config", config)["vocab_size"]
    ids |= {f"unused{i}": i for i in range(len(ids), size)}
    return tokenizer


def copy_tokenizer(folder: Path) -> None:
    """SmolLM2's, but for Gemma 4, which llama.cpp converts only with one of its own kind."""
    config = json.loads((folder / "config.json").read_text())
    if config["model_type"] == "gemma4_text":
        gemma3.write_for_converter(folder, config["vocab_size"])
        return
    tokenizer = json.loads((checkpoint(SMALLEST) / "tokenizer.json").read_text())
    (folder / "tokenizer.json").write_text(json.dumps(filled(tokenizer, config)))
    shutil.copy(checkpoint(SMALLEST) / "tokenizer_config.json", folder)


def write_bonsai(path: Path, config: Config) -> None:
    """In Q2_0, since llama.cpp lacks PQ2_0."""
    tokenizer = convert_tokenizer(filled(tokenizer_variant("plain"), config), TEMPLATES["chatml"])
    path.parent.mkdir(parents=True, exist_ok=True)
    Bonsai(config, Q2_0, 512).model().changed(tokenizer).write(path)


def checkpoint(name: str) -> Path:
    """The peers keep their conversions beside it. A ternary model has only a GGUF file."""
    model = ALL_MODELS[name]
    folder = WORK / "models" / name / ("int2.gguf" if "int2" in model.dtypes else "checkpoint")
    if folder.exists():
        return folder
    unfinished = folder.with_name("unfinished")
    if model.repository:
        patterns = ["*config.json", "tokenizer.json", "model.safetensors"]
        snapshot_download(model.repository, allow_patterns=patterns, local_dir=unfinished)
    elif model.config and "int2" in model.dtypes:
        write_bonsai(unfinished, model.config)
    elif model.config:
        write_checkpoint(unfinished, model.config, SHAPES[model.config["model_type"]](model.config))
        copy_tokenizer(unfinished)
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
    only the smallest model gets an executable too. A `dtype` in capitals is a type of GGUF file."""
    keys = {"name": "model", "weights": str(checkpoint(name).resolve()), "dtype": dtype}
    if dtype.isupper():
        keys["weights"] = str(llama_peer.convert(checkpoint(name), dtype).resolve())
    if dtype == "int2" or dtype.isupper():
        del keys["dtype"]  # it is the file's own
    if dtype == "int4" and (name in FAMILIES or (QUICK and name != SMALLEST)):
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
