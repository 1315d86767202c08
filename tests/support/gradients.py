"""The models, seeded LoRA factors and batches on which the trainer's gradients are compared with
PyTorch's, and the samples of a gradient that the fixtures store."""

import array
import json
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path

from adapters import PREFIX
from checkpoints import LLAMA, Config, Tensors, llama_config, noise, token_ids

RANK, ALPHA = 5, 32
FAMILIES = ["qwen2", "qwen2-sliding", "qwen3", "gemma3", "mistral", "smollm3", "granite"]
MODELS = {name: LLAMA[name] for name in ("small", "untied", *FAMILIES)}
MODELS["odd"] = llama_config(9, 3, 63, head_dim=10, intermediate_size=77)
SMOLLM2 = llama_config(9, 3, 576, intermediate_size=1536, num_hidden_layers=30)

Gradients = Mapping[str, Sequence[float]]


def seeded_factors(config: Config, b_deviation: float) -> Tensors:
    width, hidden = config["hidden_size"], config["intermediate_size"]
    head_dim = config.get("head_dim", width // config["num_attention_heads"])
    inner, shared = (config[f"num_{kind}_heads"] * head_dim for kind in ("attention", "key_value"))
    shapes = {
        "self_attn.q_proj": (inner, width),
        "self_attn.k_proj": (shared, width),
        "self_attn.v_proj": (shared, width),
        "self_attn.o_proj": (width, inner),
        "mlp.gate_proj": (hidden, width),
        "mlp.up_proj": (hidden, width),
        "mlp.down_proj": (width, hidden),
    }
    tensors = {}
    for layer in range(config["num_hidden_layers"]):
        for module, (rows, columns) in shapes.items():
            a, b = (f"{PREFIX}model.layers.{layer}.{module}.lora_{k}.weight" for k in "AB")
            tensors[a] = noise(a, (RANK, columns), (3 * columns) ** -0.5)
            tensors[b] = noise(b, (rows, RANK), b_deviation)
    return tensors


def small_factors(name: str) -> Tensors:
    return seeded_factors(MODELS[name], 0.03)


def real_factors() -> Tensors:
    return seeded_factors(SMOLLM2, 0.002)


def small_batch(avoided: int) -> list[Config]:
    """The examples share 21 tokens, and need three steps of 128. One is longer than a step, and one
    has its answer straight after the shared tokens. The third ends with the avoided token."""
    ids = token_ids(400, 101)
    ids[214] = avoided
    cuts = [(21, 171, 40, 0.5), (171, 180, 9, 1), (180, 215, 1, 20), (215, 300, 30, 0.25)]
    return [
        {
            "ids": ids[:21] + ids[start:end],
            "answer": 21 + end - start - answered,
            "weight": weight,
            "avoided": int(answered == 1),
        }
        for start, end, answered, weight in cuts
    ]


def read_factors(path: Path) -> Gradients:
    data = path.read_bytes()
    start = 8 + struct.unpack_from("<Q", data)[0]
    header = json.loads(data[8:start])
    header.pop("__metadata__")
    ranges = {name: entry["data_offsets"] for name, entry in header.items()}
    return {n: array.array("f", data[start + a : start + b]) for n, (a, b) in ranges.items()}


SAMPLED = 64


def sample_each(gradients: Gradients) -> list[float]:
    """SAMPLED values of each factor, in the order of their names. A large prime stride visits
    every row and column."""
    factors = (gradients[name] for name in sorted(gradients))
    return [values[i * 7919 % len(values)] for values in factors for i in range(SAMPLED)]


def sample_all(gradients: Gradients) -> list[float]:
    """An even sample, in which a factor has a share that follows its size."""
    return [value for name in sorted(gradients) for value in gradients[name]][::101]
