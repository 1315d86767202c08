"""The configurations of small models, and writers of their checkpoints in Hugging Face's format.
The weights come from a seed. A test and the oracle that made its expected results therefore write
the same checkpoint, and the repository stores only the results."""

import array
import json
import math
import random
import struct
from pathlib import Path
from typing import Any, NamedTuple

import configs
from shapes import SHAPES, spread

FIXTURES = Path(__file__).parents[1] / "fixtures"


class Tensor(NamedTuple):
    shape: tuple[int, ...]
    values: list[float]


Tensors = dict[str, Tensor]
Config = dict[str, Any]


def noise(name: str, shape: tuple[int, ...], deviation: float, mean: float = 0) -> Tensor:
    # random() alone is promised to stay the same from one Python to the next.
    draw = random.Random(name).random
    width = deviation * math.sqrt(12)
    return Tensor(shape, [mean + (draw() - 0.5) * width for _ in range(math.prod(shape))])


def token_ids(count: int, vocabulary: int) -> list[int]:
    draw = random.Random("ids").random
    return [int(draw() * vocabulary) for _ in range(count)]


def encode(values: list[float], dtype: str) -> bytes:
    if dtype == "F16":
        return struct.pack(f"<{len(values)}e", *values)
    single = array.array("f", values).tobytes()
    if dtype == "F32":
        return single
    rounded = ((b + 0x7FFF + (b >> 16 & 1)) >> 16 for b in array.array("I", single))
    return array.array("H", rounded).tobytes()


def write_safetensors(path: Path, tensors: Tensors, dtype: str = "F32") -> None:
    header: Config = {"__metadata__": {"format": "pt"}}
    body = bytearray()
    for name, tensor in tensors.items():
        start = len(body)
        body += encode(tensor.values, dtype)
        header[name] = {"dtype": dtype, "shape": tensor.shape, "data_offsets": [start, len(body)]}
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + body)


class Attention(NamedTuple):
    heads: int
    kv_heads: int
    head_dim: int
    width: int
    tokens: int = 70
    causal: bool = False
    rope_theta: int = 0
    rounded: bool = False  # the reference runs on weights rounded to bfloat16


ATTENTION = {
    "12-6": Attention(12, 6, 8, 96),
    "9-3": Attention(9, 3, 16, 100),
    "14-2": Attention(14, 2, 10, 140),
    "8-8": Attention(8, 8, 24, 51),
    "4-1": Attention(4, 1, 64, 256),
    "odd": Attention(3, 1, 7, 21, tokens=300),
    "causal": Attention(4, 2, 12, 48, tokens=150, causal=True, rope_theta=100000),
    "gqa": Attention(12, 6, 64, 768, tokens=128, rounded=True),
}


def attention_tensors(case: Attention) -> Tensors:
    inner, shared = case.heads * case.head_dim, case.kv_heads * case.head_dim
    shapes = {
        "q_proj": (case.width, inner),
        "k_proj": (case.width, shared),
        "v_proj": (case.width, shared),
        "gate_proj": (case.width, inner),
        "out_proj": (inner, case.width),
    }
    tensors = {f"{n}.kernel": noise(n, s, s[0] ** -0.5) for n, s in shapes.items()}
    return tensors | {f"{n}_norm.scale": noise(n, (case.head_dim,), 0.3, 0.3) for n in "qk"}


def attention_input(case: Attention) -> Tensor:
    return noise("input", (2, case.tokens, case.width), 1)


def llama_config(heads: int, kv_heads: int | None, width: int, **more: object) -> Config:
    config = {
        "model_type": "llama",
        "hidden_size": width,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "num_hidden_layers": 2,
        "intermediate_size": 172,
        "vocab_size": 101,
        "max_position_embeddings": 512,
        "rms_norm_eps": 1e-5,
        "rope_theta": 5000.0,
        "tie_word_embeddings": True,
        "eos_token_id": 2,
    }
    return {key: value for key, value in (config | more).items() if value is not None}


LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
YARN_ROPE = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 128}
SLIDING = {"use_sliding_window": True, "sliding_window": 16, "max_window_layers": 1}
GEMMA = {
    "model_type": "gemma3_text",
    "num_hidden_layers": 3,
    "head_dim": 16,
    "sliding_window": 16,
    "sliding_window_pattern": 2,
    "query_pre_attn_scalar": 24,
    "rope_local_base_freq": 300.0,
    "rope_scaling": {"rope_type": "linear", "factor": 2.0},
}
# The released configs, at a small size.
SMALL = {
    "hidden_size": 40,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "num_hidden_layers": 2,
    "vocab_size": 101,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": None,
}
SMALL_MLP = SMALL | {"intermediate_size": 72}
SMOLLM3 = (
    configs.SMOLLM3 | SMALL_MLP | {"no_rope_layers": [0, 1], "layer_types": ["full_attention"] * 2}
)
LFM2 = (
    configs.LFM2
    | SMALL
    | {"num_hidden_layers": 3, "block_ff_dim": 100, "block_multiple_of": 16, "full_attn_idxs": [1]}
)
GEMMA3_TEXT = configs.GEMMA3_TEXT | {
    "hidden_size": 40,
    "intermediate_size": 72,
    "num_hidden_layers": 2,
    "head_dim": 8,
    "vocab_size": 101,
    "sliding_window": 16,
    "sliding_window_pattern": 2,
}
GEMMA3_VISION = configs.GEMMA3_VISION | {
    "hidden_size": 16,
    "intermediate_size": 4,
    "num_hidden_layers": 1,
}
QWEN35_TEXT = (
    configs.QWEN35_TEXT
    | SMALL_MLP
    | {
        "architectures": ["Qwen3_5ForCausalLM"],
        "num_hidden_layers": 4,
        "layer_types": configs.QWEN35_TEXT["layer_types"][:4],
        "head_dim": 32,
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 2,
        "linear_key_head_dim": 32,
        "linear_value_head_dim": 32,
        "rope_parameters": configs.QWEN35_TEXT["rope_parameters"] | {"mrope_section": [2, 1, 1]},
    }
)
# As in Qwen3.5-4B, value heads share key heads.
QWEN35_GROUPED = QWEN35_TEXT | {
    "num_hidden_layers": 3,
    "layer_types": ["linear_attention", "full_attention", "linear_attention"],
    "full_attention_interval": 2,
    "linear_num_value_heads": 6,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
    "tie_word_embeddings": False,
}
TOWER = {"hidden_size": 16, "intermediate_size": 4, "num_attention_heads": 2}
SMALL_GEMMA4 = SMALL_MLP | {
    "architectures": ["Gemma4ForCausalLM"],
    "head_dim": 16,
    "global_head_dim": 32,
    "hidden_size_per_layer_input": 24,
    "vocab_size_per_layer_input": 101,
    "sliding_window": 16,
    "pad_token_id": 0,
    "num_kv_shared_layers": 2,
}
# Two layers of each kind have keys of their own, so that it matters whose the last two read.
GEMMA4_E2B = (
    configs.GEMMA4_E2B_TEXT
    | SMALL_GEMMA4
    | {
        "num_key_value_heads": 1,
        "num_hidden_layers": 6,
        "layer_types": ["sliding_attention", "full_attention"] * 3,
    }
)
GEMMA4_E4B = (
    configs.GEMMA4_E4B_TEXT
    | SMALL_GEMMA4
    | {"num_hidden_layers": 4, "layer_types": ["sliding_attention", "full_attention"] * 2}
)
LFM3 = (
    configs.LFM3
    | SMALL_MLP
    | {
        "num_hidden_layers": 4,
        "layer_types": ["conv", "full_attention", "conv", "sliding_attention"],
        "head_dim": 16,
        "sliding_window": 16,
    }
)
LLAMA = {
    "12-6": llama_config(12, 6, 96),
    "9-3": llama_config(9, 3, 144),
    "14-2": llama_config(14, 2, 140),
    "8-8": llama_config(8, None, 64),
    "4-1": llama_config(4, 1, 72, head_dim=64),
    "small": llama_config(4, 2, 40),
    "untied": llama_config(4, 2, 40, tie_word_embeddings=False),
    "llama3": llama_config(2, 1, 48, rope_scaling=LLAMA3_ROPE),
    "loud": llama_config(4, 2, 40, loudness=3e5),
    "large-keys": llama_config(4, 2, 40, gains={"k_proj": 1e6, "q_proj": 1e-6}),
    "large-values": llama_config(4, 2, 40, gains={"v_proj": 1e6, "o_proj": 1e-6}),
    "dynamic": llama_config(4, 2, 40, rope_scaling={"type": "dynamic", "factor": 4.0}),
    "linear": llama_config(2, 1, 48, rope_scaling={"type": "linear", "factor": 4.0}),
    "qwen2": llama_config(
        14, 2, 84, model_type="qwen2", sliding_window=9, use_sliding_window=False
    ),
    "qwen2-sliding": llama_config(4, 2, 40, model_type="qwen2", rope_scaling=YARN_ROPE, **SLIDING),
    "qwen3": llama_config(4, 2, 40, model_type="qwen3", head_dim=24),
    "gemma3": llama_config(4, 1, 40, **GEMMA),
    "gemma3-multimodal": configs.GEMMA3
    | {"text_config": GEMMA3_TEXT, "vision_config": GEMMA3_VISION},
    "mistral": configs.MISTRAL | SMALL_MLP | {"sliding_window": 16, "head_dim": 16},
    "smollm3": SMOLLM3 | {"rope_scaling": YARN_ROPE},
    "granite": configs.GRANITE | SMALL_MLP | {"attention_multiplier": 0.125},
    "lfm2": LFM2,
    "lfm2-odd": LFM2
    | {
        "full_attn_idxs": [],
        "conv_L_cache": 5,
        "hidden_size": 42,
        "head_dim": 8,
        "use_cache": False,
    },
    "gemma3-yarn": llama_config(4, 1, 40, **GEMMA | {"rope_scaling": YARN_ROPE}),
    "granite4": configs.GRANITE_4 | SMALL_MLP | {"attention_multiplier": 0.1},
    "minicpm5": configs.MINICPM5 | SMALL_MLP | {"head_dim": 16, "eos_token_id": [1, 2]},
    "lfm3": LFM3,
    "qwen3.5": QWEN35_TEXT,
    "qwen3.5-grouped": QWEN35_GROUPED,
    "qwen3.5-multimodal": configs.QWEN35
    | {
        "text_config": QWEN35_TEXT,
        "vision_config": configs.QWEN35_VISION | {"depth": 1, "hidden_size": 48},
    },
    "gemma4-e2b": GEMMA4_E2B,
    "gemma4-e4b": GEMMA4_E4B,
    "gemma4-multimodal": configs.GEMMA4
    | {"text_config": GEMMA4_E2B}
    | {
        key: configs.GEMMA4[key] | TOWER | {"num_hidden_layers": 1}
        for key in ("vision_config", "audio_config")
    },
    "chat": llama_config(2, 1, 16, vocab_size=5700, num_hidden_layers=1, tie_word_embeddings=False),
}
SAMPLED = llama_config(2, 1, 16, vocab_size=640, num_hidden_layers=1)
LLAMA_TOKENS = 300  # more than a round of batches

QWEN = {
    "vocab_size": 151936,
    "rms_norm_eps": 1e-6,
    "rope_theta": 1e6,
    "max_position_embeddings": 32768,
}
RELEASED = {
    "qwen2.5-0.5b": llama_config(
        14, 2, 896, **QWEN, model_type="qwen2", num_hidden_layers=24, intermediate_size=4864
    ),
    "qwen3-0.6b": llama_config(
        16,
        8,
        1024,
        **QWEN,
        model_type="qwen3",
        num_hidden_layers=28,
        intermediate_size=3072,
        head_dim=128,
    ),
    "gemma3-270m": llama_config(
        4,
        1,
        640,
        **QWEN | {"vocab_size": 262144},
        model_type="gemma3_text",
        num_hidden_layers=18,
        intermediate_size=2048,
        head_dim=256,
        sliding_window=512,
    ),
}
RELEASED_TOKENS = {"qwen2.5-0.5b": 80, "qwen3-0.6b": 80, "gemma3-270m": 560}


LFM2_NAMES = {
    "model.norm": "model.embedding_norm",
    "input_layernorm": "operator_norm",
    "post_attention_layernorm": "ffn_norm",
    "o_proj": "out_proj",
    "q_norm": "q_layernorm",
    "k_norm": "k_layernorm",
    "mlp.gate_proj": "feed_forward.w1",
    "mlp.up_proj": "feed_forward.w3",
    "mlp.down_proj": "feed_forward.w2",
}


def lfm2_tensors(config: Config) -> Tensors:
    """Qwen3's under other names, with a convolution in place of attention in some layers."""
    width, step = config["hidden_size"], config["block_multiple_of"]
    hidden = math.ceil(2 * config["block_ff_dim"] // 3 / step) * step
    as_qwen = {"model_type": "qwen3", "intermediate_size": hidden, "tie_word_embeddings": True}
    tensors = llama_tensors(config | as_qwen)
    for old, new in LFM2_NAMES.items():
        tensors = {name.replace(old, new): tensor for name, tensor in tensors.items()}
    shapes = {
        "in_proj": (3 * width, width),
        "conv": (width, 1, config["conv_L_cache"]),
        "out_proj": (width, width),
    }
    for layer in sorted(set(range(config["num_hidden_layers"])) - set(config["full_attn_idxs"])):
        tensors = {n: t for n, t in tensors.items() if f".{layer}.self_attn." not in n}
        for part, shape in shapes.items():
            name = f"model.layers.{layer}.conv.{part}.weight"
            tensors[name] = noise(name, shape, shape[-1] ** -0.5)
    return tensors


def multimodal_tensors(config: Config) -> Tensors:
    """Named as in the released Gemma 3, with two of its vision tensors."""
    defaults = {"num_attention_heads": 8, "num_key_value_heads": 4, "tie_word_embeddings": True}
    text, width = (
        llama_tensors(defaults | config["text_config"]),
        config["vision_config"]["hidden_size"],
    )
    vision = {
        "vision_tower.vision_model.encoder.layers.0.self_attn.q_proj.weight": (width, width),
        "multi_modal_projector.mm_soft_emb_norm.weight": (width,),
    }
    return {f"language_model.{name}": tensor for name, tensor in text.items()} | {
        name: noise(name, shape, 1) for name, shape in vision.items()
    }


def llama_tensors(config: Config) -> Tensors:
    if (family := config["model_type"]) in SHAPES:
        # A text model has the same values inside a multimodal one.
        return {
            name: noise(name.replace("language_model.", ""), shape, *spread(name, shape, family))
            for name, shape in SHAPES[family](config).items()
        }
    if config["model_type"] == "lfm2":
        return lfm2_tensors(config)
    if config["model_type"] == "gemma3":
        return multimodal_tensors(config)
    width, hidden = config["hidden_size"], config["intermediate_size"]
    heads = config["num_attention_heads"]
    biases: Tensors = {}
    head_dim = config.get("head_dim", width // heads)
    shared = config.get("num_key_value_heads", heads) * head_dim
    shapes: dict[str, tuple[int, ...]] = {"model.embed_tokens": (config["vocab_size"], width)}
    for layer in range(config["num_hidden_layers"]):
        parts = {
            "input_layernorm": (width,),
            "self_attn.q_proj": (heads * head_dim, width),
            "self_attn.k_proj": (shared, width),
            "self_attn.v_proj": (shared, width),
            "self_attn.o_proj": (width, heads * head_dim),
            "post_attention_layernorm": (width,),
            "mlp.gate_proj": (hidden, width),
            "mlp.up_proj": (hidden, width),
            "mlp.down_proj": (width, hidden),
        }
        if family in ("qwen3", "gemma3_text"):
            parts |= {f"self_attn.{name}_norm": (head_dim,) for name in "qk"}
        if family == "gemma3_text":
            parts |= {f"{name}_feedforward_layernorm": (width,) for name in ("pre", "post")}
        for name in "qkv" * (family == "qwen2"):
            bias = f"model.layers.{layer}.self_attn.{name}_proj.bias"
            biases[bias] = noise(bias, parts[f"self_attn.{name}_proj"][:1], 0.5)
        shapes |= {f"model.layers.{layer}.{name}": shape for name, shape in parts.items()}
    shapes["model.norm"] = (width,)
    if not config["tie_word_embeddings"]:
        shapes["lm_head"] = (config["vocab_size"], width)

    def make(name: str, shape: tuple[int, ...]) -> Tensor:
        if len(shape) == 1:
            return noise(name, shape, 0.2, family != "gemma3_text")
        adds_to_stream = name.endswith(("o_proj", "down_proj"))
        loudness = config.get("loudness", 1) if adds_to_stream else 1
        loudness *= config.get("gains", {}).get(name.split(".")[-1], 1)
        return noise(name, shape, 1.3 * loudness * shape[1] ** -0.5)

    return {f"{name}.weight": make(name, shape) for name, shape in shapes.items()} | biases


def with_sizes(config: Config, **changes: object) -> Config:
    """Changes the text model, which may be inside a multimodal one."""
    if "text_config" in config:
        return config | {"text_config": with_sizes(config["text_config"], **changes)}
    changed = config | changes
    if "vocab_size_per_layer_input" in config:
        changed["vocab_size_per_layer_input"] = changed["vocab_size"]
    return changed


def write_llama(
    folder: Path, config: Config, tensors: Tensors | None = None, dtype: str = "F32"
) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config, indent=1))
    write_safetensors(folder / "model.safetensors", tensors or llama_tensors(config), dtype)
    return folder


def write_tokenizer(folder: Path, tokenizer: Config, template: str | None) -> None:
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "chat_template": template}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
