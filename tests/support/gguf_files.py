"""Writes GGUF files with the standard library alone. `convert` turns a small model of
checkpoints.py into such a file, whose keys and tensors a test can change before it packs them."""

import array
import struct
from pathlib import Path
from typing import Any, NamedTuple

from checkpoints import Config, Tensors, encode, llama_tensors

ALIGNMENT = 32
KINDS = {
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


def convert_config(config: Config, hidden: int) -> Config:
    architecture = {"gemma3_text": "gemma3", "mistral": "llama"}.get(
        config["model_type"], config["model_type"]
    )
    keys = {new: config[old] for old, new in KEYS.items() if config.get(old) is not None}
    rope = config.get("rope_scaling") or {}
    keys |= {f"rope.scaling.{new}": rope[old] for old, new in ROPE_KEYS.items() if old in rope}
    keys["feed_forward_length"] = hidden
    if architecture == "lfm2":
        keys["attention.head_count_kv"] = [
            config["num_key_value_heads"] * (layer in config["full_attn_idxs"])
            for layer in range(config["num_hidden_layers"])
        ]
    prefixed = {f"{architecture}.{key}": value for key, value in keys.items()}
    return {"general.architecture": architecture} | prefixed


def convert(config: Config, tensors: Tensors | None = None) -> Model:
    """As llama.cpp's converter does, which test_released_weights.py runs itself."""
    family, converted = config["model_type"], {}
    gemma = family == "gemma3_text"
    for name, (shape, values) in (tensors or llama_tensors(config)).items():
        for old, new in (NAMES | GEMMA_NAMES if gemma else NAMES).items():
            name = name.replace(old, new)
        if gemma and len(shape) == 1:
            values = [value + 1 for value in array.array("f", values)]
        stored = Stored(shape[::2] if len(shape) == 3 else shape, 0, encode(values, "F32"))
        if family in ("llama", "mistral", "smollm3", "granite") and name.endswith(
            ("attn_q.weight", "attn_k.weight")
        ):
            heads = "num_attention_heads" if "attn_q" in name else "num_key_value_heads"
            stored = interleave(stored, config[heads])
        converted[name] = stored
    return Model(convert_config(config, converted["blk.0.ffn_up.weight"].shape[0]), converted)


def convert_tokenizer(tokenizer: Config, template: str) -> Config:
    """One with SmolLM2's steps, whose added tokens are in its vocab."""
    vocab = tokenizer["model"]["vocab"]
    added = {token["id"]: 3 if token["special"] else 4 for token in tokenizer["added_tokens"]}
    keys = {
        "model": "gpt2",
        "pre": "smollm",
        "tokens": sorted(vocab, key=vocab.get),
        "token_type": [added.get(i, 1) for i in range(len(vocab))],
        "merges": [" ".join(pair) for pair in tokenizer["model"]["merges"]],
        "eos_token_id": 2,
    }
    return tokenizer_keys(keys) | {"tokenizer.chat_template": template}


def tokenizer_keys(keys: Config) -> Config:
    return {f"tokenizer.ggml.{key}": value for key, value in keys.items()}
