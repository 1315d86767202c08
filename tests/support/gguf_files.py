"""Writes GGUF files with the standard library alone. `convert` turns a small model of
checkpoints.py into such a file, whose keys and tensors a test can change before it packs them."""

import array
import math
import re
import struct
from pathlib import Path
from typing import Any, NamedTuple

from checkpoints import Config, Tensor, Tensors, encode, llama_tensors


class Signed(int):
    """Is stored as an int32, where a plain int is stored as a uint32."""


ALIGNMENT = 32
KINDS = {
    Signed: (5, "<i"),
    int: (4, "<I"),
    float: (6, "<f"),
    bool: (7, "<?"),
    str: (8, ""),
    bytes: (8, ""),
    list: (9, ""),
}
NAMES = {
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "model.embedding_norm": "token_embd_norm",
    "lm_head": "output",
    "model.layers": "blk",
    "input_layernorm": "attn_norm",
    "operator_norm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "self_attn.o_proj": "attn_output",
    "self_attn.out_proj": "attn_output",
    **{f"self_attn.{x}_proj": f"attn_{x}" for x in "qkv"},
    **{f"self_attn.{x}_{norm}": f"attn_{x}_norm" for x in "qk" for norm in ("norm", "layernorm")},
    **{f"mlp.{x}_proj": f"ffn_{x}" for x in ("gate", "up", "down")},
    **{f"feed_forward.w{i}": f"ffn_{x}" for i, x in enumerate(("gate", "down", "up"), 1)},
    **{f".conv.{x}": f".shortconv.{x}" for x in ("in_proj", "conv", "out_proj")},
}
GEMMA_NAMES = {
    "post_attention_layernorm": "post_attention_norm",
    "pre_feedforward_layernorm": "ffn_norm",
    "post_feedforward_layernorm": "post_ffw_norm",
}
# By architecture, where it differs from NAMES.
OWN_NAMES = {
    "gemma3": GEMMA_NAMES,
    "gemma4": GEMMA_NAMES
    | {
        "model.embed_tokens_per_layer": "per_layer_token_embd",
        "model.per_layer_model_projection": "per_layer_model_proj",
        "model.per_layer_projection_norm": "per_layer_proj_norm",
        "post_per_layer_input_norm": "post_norm",
        "per_layer_input_gate": "inp_gate",
        "per_layer_projection": "proj",
        "layer_scalar": "layer_output_scale.weight",
    },
    "lfm3": {
        "model.embedding_norm": "output_norm",
        "post_operator_norm": "post_attention_norm",
        "post_ffn_norm": "post_ffw_norm",
        "self_attn.gate_proj": "attn_gate",
    },
    "qwen35": {
        "post_attention_layernorm": "post_attention_norm",
        "linear_attn.in_proj_qkv": "attn_qkv",
        "linear_attn.in_proj_z": "attn_gate",
        "linear_attn.in_proj_b": "ssm_beta",
        "linear_attn.in_proj_a": "ssm_alpha",
        "linear_attn.A_log": "ssm_a",
        "linear_attn.dt_bias": "ssm_dt.bias",
        "linear_attn.out_proj": "ssm_out",
        "linear_attn.": "ssm_",
    },
}
ARCHITECTURES = {
    "gemma3_text": "gemma3",
    "gemma4_text": "gemma4",
    "mistral": "llama",
    "qwen3_5_text": "qwen35",
}
KEYS = {
    "num_hidden_layers": "block_count",
    "max_position_embeddings": "context_length",
    "hidden_size": "embedding_length",
    "num_attention_heads": "attention.head_count",
    "num_key_value_heads": "attention.head_count_kv",
    "head_dim": "attention.key_length",
    "rms_norm_eps": "attention.layer_norm_rms_epsilon",
    "norm_eps": "attention.layer_norm_rms_epsilon",
    "rope_theta": "rope.freq_base",
    "rope_local_base_freq": "rope.freq_base_swa",
    "sliding_window": "attention.sliding_window",
    "sliding_window_pattern": "attention.sliding_window_pattern",
    "no_rope_layers": "attention.rope_pattern",
    "conv_L_cache": "shortconv.l_cache",
    "attention_multiplier": "attention.scale",
    "embedding_multiplier": "embedding_scale",
    "residual_multiplier": "residual_scale",
    "logits_scaling": "logit_scale",
    "final_logit_softcapping": "final_logit_softcapping",
    "num_kv_shared_layers": "attention.shared_kv_layers",
    "hidden_size_per_layer_input": "embedding_length_per_layer_input",
    "full_attention_interval": "full_attention_interval",
    "linear_conv_kernel_dim": "ssm.conv_kernel",
    "linear_key_head_dim": "ssm.state_size",
    "linear_num_key_heads": "ssm.group_count",
    "linear_num_value_heads": "ssm.time_step_rank",
}
ROPE_KEYS = {
    "rope_type": "type",
    "factor": "factor",
    "original_max_position_embeddings": "original_context_length",
}


class Stored(NamedTuple):
    shape: tuple[int, ...]
    kind: int
    data: bytes


class Model(NamedTuple):
    metadata: Config
    tensors: dict[str, Stored]

    def changed(self, changes: Config) -> "Model":
        """A key whose value is None is left out."""
        metadata = {k: v for k, v in (self.metadata | changes).items() if v is not None}
        return Model(metadata, self.tensors)

    def pack(self) -> bytes:
        header = b"GGUF" + struct.pack("<IQQ", 3, len(self.tensors), len(self.metadata))
        for key, value in self.metadata.items():
            header += pack(key) + pack(KINDS[type(value)][0]) + pack(value)
        body = bytearray()
        for name, (shape, kind, data) in self.tensors.items():
            layout = f"<I{len(shape)}QIQ"
            header += pack(name) + struct.pack(layout, len(shape), *shape[::-1], kind, len(body))
            body += data + bytes(-len(data) % ALIGNMENT)
        return header + bytes(-len(header) % ALIGNMENT) + body

    def write(self, path: Path) -> Path:
        path.write_bytes(self.pack())
        return path

    def split(self, count: int) -> dict[str, bytes]:
        """By file name, as llama-gguf-split has them."""
        parts = {}
        for part in range(count):
            metadata = ({} if part else self.metadata) | {"split.no": part, "split.count": count}
            tensors = dict(list(self.tensors.items())[part::count])
            parts[f"model-{part + 1:05}-of-{count:05}.gguf"] = Model(metadata, tensors).pack()
        return parts


def pack(value: Any) -> bytes:
    if isinstance(value, list):
        start = struct.pack("<IQ", KINDS[type(value[0])][0], len(value))
        return start + b"".join(map(pack, value))
    if isinstance(value, str | bytes):
        text = value.encode() if isinstance(value, str) else value
        return struct.pack("<Q", len(text)) + text
    return struct.pack(KINDS[type(value)][1], value)


def interleave(stored: Stored, heads: int) -> Stored:
    size, half = len(stored.data) // stored.shape[0], stored.shape[0] // heads // 2
    order = (
        (2 * h + side) * half + i for h in range(heads) for i in range(half) for side in (0, 1)
    )
    return stored._replace(data=b"".join(stored.data[i * size : (i + 1) * size] for i in order))


def architecture_of(config: Config) -> str:
    return str(ARCHITECTURES.get(config["model_type"], config["model_type"]))


def convert_name(config: Config, name: str) -> str:
    for old, new in (*OWN_NAMES.get(architecture_of(config), {}).items(), *NAMES.items()):
        name = name.replace(old, new)
    return name


def qwen35_keys(config: Config) -> Config:
    rope, values = config["rope_parameters"], config["linear_num_value_heads"]
    return {
        "attention.value_length": config["head_dim"],
        "attention.recurrent_layers": [k == "linear_attention" for k in config["layer_types"]],
        "rope.freq_base": float(rope["rope_theta"]),
        "rope.dimension_count": int(rope["partial_rotary_factor"] * config["head_dim"]),
        "rope.dimension_sections": [Signed(n) for n in (*rope["mrope_section"], 0)],
        "ssm.inner_size": values * config["linear_value_head_dim"],
    }


def sliding_keys(config: Config) -> Config:
    ropes, kinds = config["rope_parameters"], config["layer_types"]
    return {
        "attention.sliding_window_pattern": [kind == "sliding_attention" for kind in kinds],
        "rope.freq_base": ropes["full_attention"]["rope_theta"],
        "rope.freq_base_swa": ropes["sliding_attention"]["rope_theta"],
    }


def gemma4_keys(config: Config) -> Config:
    keys = sliding_keys(config)
    for key in "attention.key_length", "attention.value_length", "rope.dimension_count":
        keys |= {key: config["global_head_dim"], f"{key}_swa": config["head_dim"]}
    if config["use_double_wide_mlp"]:
        hidden, shared = config["intermediate_size"], config["num_kv_shared_layers"]
        own = config["num_hidden_layers"] - shared
        keys["feed_forward_length"] = [hidden] * own + [2 * hidden] * shared
    return keys


def lfm_keys(config: Config) -> Config:
    layers, third = range(config["num_hidden_layers"]), config["model_type"] == "lfm3"
    attends = [
        config["layer_types"][i] != "conv" if third else i in config["full_attn_idxs"]
        for i in layers
    ]
    heads = {"attention.head_count_kv": [config["num_key_value_heads"] * a for a in attends]}
    return heads | sliding_keys(config) if third else heads


OWN_KEYS = {"qwen35": qwen35_keys, "gemma4": gemma4_keys, "lfm2": lfm_keys, "lfm3": lfm_keys}


def convert_config(config: Config, hidden: int) -> Config:
    architecture = architecture_of(config)
    keys = {new: config[old] for old, new in KEYS.items() if config.get(old) is not None}
    rope = config.get("rope_scaling") or {}
    keys |= {f"rope.scaling.{new}": rope[old] for old, new in ROPE_KEYS.items() if old in rope}
    keys["feed_forward_length"] = hidden
    if architecture in OWN_KEYS:
        keys |= OWN_KEYS[architecture](config)
    prefixed = {f"{architecture}.{key}": value for key, value in keys.items()}
    return {"general.architecture": architecture} | prefixed


def tile_value_heads(config: Config, name: str, tensor: Tensor) -> list[float]:
    """A checkpoint has the value heads of each key head together. llama.cpp has the first of every
    key head, then the second, and so on."""
    keys, heads = config["linear_num_key_heads"], config["linear_num_value_heads"]
    size = heads * config["linear_value_head_dim"]
    if "ssm_out" in name:
        period = size
    elif "attn_qkv" in name or "conv1d" in name:
        period = size * tensor.shape[-1]  # the rows after those of q and k
    else:
        period = len(tensor.values)
    first, run = 0 if "ssm_out" in name else len(tensor.values) - period, period // heads
    order = [head for i in range(heads // keys) for head in range(i, heads, heads // keys)]
    starts = (at + run * head for at in range(first, len(tensor.values), period) for head in order)
    return tensor.values[:first] + [x for at in starts for x in tensor.values[at : at + run]]


def convert_tensor(config: Config, name: str, tensor: Tensor) -> Stored:
    architecture, (shape, values) = architecture_of(config), tensor
    of_delta_net = architecture == "qwen35" and re.search("ssm_|attn_qkv|attn_gate", name)
    if of_delta_net and "norm" not in name:
        values = tile_value_heads(config, name, tensor)
    if name.endswith("ssm_a"):
        values = [-math.exp(value) for value in array.array("f", values)]
    if architecture in ("gemma3", "qwen35") and len(shape) == 1 and not of_delta_net:
        values = [value + 1 for value in array.array("f", values)]
    stored = Stored(shape[::2] if len(shape) == 3 else shape, 0, encode(values, "F32"))
    if architecture in ("llama", "smollm3", "granite") and re.search("attn_[qk].weight", name):
        heads = "num_attention_heads" if "attn_q" in name else "num_key_value_heads"
        return interleave(stored, config[heads])
    return stored


def proportional_rope(config: Config) -> Stored:
    """The frequencies that do not turn are divided by a very large number."""
    pairs = (config.get("global_head_dim") or config["head_dim"]) // 2
    turning = int(pairs * config["rope_parameters"]["full_attention"]["partial_rotary_factor"])
    return Stored((pairs,), 0, encode([1.0] * turning + [1e30] * (pairs - turning), "F32"))


def convert(config: Config, tensors: Tensors | None = None) -> Model:
    """As llama.cpp's converter does, which test_released_weights.py runs itself."""
    named = {convert_name(config, n): t for n, t in (tensors or llama_tensors(config)).items()}
    converted = {name: convert_tensor(config, name, tensor) for name, tensor in named.items()}
    if architecture_of(config) in ("gemma4", "lfm3"):
        converted["rope_freqs.weight"] = proportional_rope(config)
    return Model(convert_config(config, converted["blk.0.ffn_up.weight"].shape[0]), converted)


def convert_tokenizer(tokenizer: Config, template: str) -> Config:
    """One with SmolLM2's steps, whose added tokens are in its vocab."""
    vocab = tokenizer["model"]["vocab"]
    added = {token["id"]: 3 if token["special"] else 4 for token in tokenizer["added_tokens"]}
    keys = {
        "model": "gpt2",
        "pre": "smollm",
        "tokens": sorted(vocab, key=vocab.get),
        "token_type": [Signed(added.get(i, 1)) for i in range(len(vocab))],
        "merges": [" ".join(pair) for pair in tokenizer["model"]["merges"]],
        "eos_token_id": 2,
    }
    return tokenizer_keys(keys) | {"tokenizer.chat_template": template}


def tokenizer_keys(keys: Config) -> Config:
    return {f"tokenizer.ggml.{key}": value for key, value in keys.items()}
