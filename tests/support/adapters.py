"""LoRA adapters for the small checkpoints. write_adapter writes one with seeded weights in PEFT's
file format, without needing PEFT. CASES lists the settings with which oracles/peft_models.py has
PEFT itself make adapters, so that tests also see the files that it really writes."""

import json
from pathlib import Path

from checkpoints import LLAMA, Config, Tensors, llama_tensors, noise, token_ids, write_safetensors

IDS = token_ids(40, 101)
BASE = LLAMA["small"]
PREFIX = "base_model.model."
SETTINGS = {
    "peft_type": "LORA",
    "task_type": "CAUSAL_LM",
    "r": 4,
    "lora_alpha": 6,
    "target_modules": ["embed_tokens", "q_proj", "k_proj", "down_proj"],
    "modules_to_save": ["input_layernorm"],
    "rank_pattern": {r"1\.mlp\.\w+": 3, "own_proj": 9},
    "alpha_pattern": {"^model.layers.0.self_attn.q_proj": 1.5, "[qk]_proj": 3},
    "use_rslora": True,
    "use_dora": True,
}


def adapter_tensors() -> Tensors:
    shapes: dict[str, tuple[int, ...]] = {}
    for name, tensor in llama_tensors(BASE).items():
        module = name.removesuffix(".weight")
        rank = 3 if "1.mlp" in module else 4
        rows, columns = tensor.shape[0], tensor.shape[-1]
        if module.endswith("input_layernorm"):
            shapes[name] = tensor.shape
        elif module.endswith("embed_tokens"):
            shapes[f"{module}.lora_embedding_A"] = (rank, rows)
            shapes[f"{module}.lora_embedding_B"] = (columns, rank)
            shapes[f"{module}.lora_magnitude_vector"] = (columns,)
        elif module.endswith(("q_proj", "k_proj", "down_proj")):
            shapes[f"{module}.lora_A.weight"] = (rank, columns)
            shapes[f"{module}.lora_B.weight"] = (rows, rank)
            shapes[f"{module}.lora_magnitude_vector"] = (rows,)
    return {PREFIX + n: noise(f"adapter {n}", s, 0.15, len(s) == 1) for n, s in shapes.items()}


def write_adapter(
    folder: Path, base: Path | str | None, tensors: Tensors | None = None, **changes: object
) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    settings = SETTINGS | {"base_model_name_or_path": base and str(base)} | changes
    (folder / "adapter_config.json").write_text(json.dumps(settings, indent=1))
    write_safetensors(folder / "adapter_model.safetensors", tensors or adapter_tensors())
    return folder


# A base's name and LoraConfig's arguments. `tokens` is the size that the vocabulary is given first.
QV: Config = {"target_modules": ["q_proj", "v_proj"]}
ALL: Config = {"target_modules": "all-linear", "r": 3, "lora_alpha": 7}
ENDS = ["embed_tokens", "lm_head"]
NEW_TOKENS: Config = QV | {"tokens": 104, "trainable_token_indices": [7, 103, 101, 102]}
CASES: dict[str, tuple[str, Config]] = {
    "plain": ("small", QV | {"fan_in_fan_out": True, "layers_to_transform": [1]}),
    "patterns": (
        "small",
        ALL
        | {"use_rslora": True, "init_lora_weights": "gaussian"}
        | {"rank_pattern": {r"layers\.\d+\.mlp\.(?:up|gate)_proj": 5, "_proj": 9, "0.*": 2}}
        | {"alpha_pattern": {"^model.layers.1.self_attn.o_proj": 20, "^layers.*": 1}},
    ),
    "dora": ("untied", {"target_modules": [*ENDS, "k_proj", "down_proj"], "use_dora": True}),
    "tied-embedding": ("small", {"target_modules": ["embed_tokens"]}),
    "tied-head": ("small", {"target_modules": ["lm_head"], "tokens": 104}),
    "tied-resized": ("small", {"target_modules": ["embed_tokens"], "tokens": 104}),
    "tie-ensured": ("small", {"target_modules": ["embed_tokens"], "ensure_weight_tying": True}),
    "resized": ("small", QV | {"tokens": 104}),
    "saved-embedding": ("small", QV | {"modules_to_save": ["embed_tokens"]}),
    "saved-embedding-resized": ("small", QV | {"modules_to_save": ENDS[:1], "tokens": 104}),
    "saved-head": ("small", QV | {"modules_to_save": ["lm_head", "norm", "mlp"]}),
    "saved-head-resized": ("small", QV | {"modules_to_save": ENDS[1:], "tokens": 104}),
    "saved-ends": ("small", QV | {"modules_to_save": ENDS, "tokens": 104}),
    "saved-tied": ("small", QV | {"modules_to_save": ["lm_head"], "ensure_weight_tying": True}),
    "tokens": ("small", NEW_TOKENS),
    "tokens-alone": ("small", NEW_TOKENS | {"save_embedding_layers": False}),
    "tokens-named": ("small", NEW_TOKENS | {"trainable_token_indices": {"embed_tokens": [102]}}),
    "tokens-untied": ("untied", NEW_TOKENS),
    "tokens-apart": (
        "small",
        QV | {"trainable_token_indices": {"embed_tokens": IDS[:2], "lm_head": [5]}},
    ),
    "biases": ("qwen2", QV | {"lora_bias": True, "bias": "all"}),
    "gemma3": ("gemma3", ALL | {"modules_to_save": ["q_norm", "norm"]}),
    "gemma3-embedding": ("gemma3", {"target_modules": ENDS, "use_dora": True}),
    "gemma3-multimodal": ("gemma3-multimodal", QV | {"alpha_pattern": {"1.self_attn.q_proj": 30}}),
    "lfm2": ("lfm2", ALL),
}
