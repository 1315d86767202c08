"""The names and shapes of the tensors in checkpoints of Qwen3.5, Gemma 4 and LFM3, as their configs
imply them. checkpoints.py fills them at a small size, and a benchmark at the released one."""

from collections.abc import Callable
from typing import Any

Config = dict[str, Any]
Shapes = dict[str, tuple[int, ...]]


def under(prefix: str, shapes: Shapes) -> Shapes:
    return {prefix + name: shape for name, shape in shapes.items()}


def weights(prefix: str = "", **shapes: tuple[int, ...]) -> Shapes:
    return {f"{prefix}{name}.weight": shape for name, shape in shapes.items()}


def mlp(width: int, hidden: int) -> Shapes:
    wide = (hidden, width)
    return weights("mlp.", gate_proj=wide, up_proj=wide, down_proj=(width, hidden))


def queries(config: Config, head_dim: int, gated: bool = False) -> Shapes:
    width, inner = config["hidden_size"], config["num_attention_heads"] * head_dim
    rows = 2 * inner if gated else inner
    return weights("self_attn.", q_proj=(rows, width), o_proj=(width, inner), q_norm=(head_dim,))


def keys_and_values(config: Config, head_dim: int) -> Shapes:
    shape = (config["num_key_value_heads"] * head_dim, config["hidden_size"])
    return weights("self_attn.", k_proj=shape, v_proj=shape, k_norm=(head_dim,))


def stacked(config: Config, layers: list[Shapes], final_norm: str = "norm") -> Shapes:
    table = (config["vocab_size"], config["hidden_size"])
    shapes = weights("model.", embed_tokens=table, **{final_norm: table[1:]})
    for number, layer in enumerate(layers):
        shapes |= under(f"model.layers.{number}.", layer)
    return shapes if config["tie_word_embeddings"] else shapes | weights(lm_head=table)


def qwen35_layer(config: Config, kind: str) -> Shapes:
    width, head_dim = config["hidden_size"], config["head_dim"]
    shapes = weights(input_layernorm=(width,), post_attention_layernorm=(width,))
    shapes |= mlp(width, config["intermediate_size"])
    if kind == "full_attention":
        return shapes | queries(config, head_dim, gated=True) | keys_and_values(config, head_dim)
    heads, value_dim = config["linear_num_value_heads"], config["linear_value_head_dim"]
    values = heads * value_dim
    channels = 2 * config["linear_num_key_heads"] * config["linear_key_head_dim"] + values
    delta = weights(
        in_proj_qkv=(channels, width),
        in_proj_z=(values, width),
        in_proj_b=(heads, width),
        in_proj_a=(heads, width),
        conv1d=(channels, 1, config["linear_conv_kernel_dim"]),
        norm=(value_dim,),
        out_proj=(width, values),
    )
    return shapes | under("linear_attn.", delta | {"A_log": (heads,), "dt_bias": (heads,)})


def qwen35_text(config: Config) -> Shapes:
    return stacked(config, [qwen35_layer(config, kind) for kind in config["layer_types"]])


def gemma4_text(config: Config, unused_keys: bool = False) -> Shapes:
    """Released checkpoints also have key and value weights for the layers that read others'."""
    width, extra = config["hidden_size"], config["hidden_size_per_layer_input"]
    count = config["num_hidden_layers"]
    norms = ["input", "post_attention", "pre_feedforward", "post_feedforward"]
    layers = []
    for number, kind in enumerate(config["layer_types"]):
        shares = number >= count - config["num_kv_shared_layers"]
        head_dim = config["global_head_dim" if kind == "full_attention" else "head_dim"]
        doubled = shares and config["use_double_wide_mlp"]
        layer = mlp(width, config["intermediate_size"] * (2 if doubled else 1))
        layer |= queries(config, head_dim) | {"layer_scalar": (1,)}
        layer |= {f"{name}_layernorm.weight": (width,) for name in norms}
        layer |= weights(
            per_layer_input_gate=(extra, width),
            per_layer_projection=(width, extra),
            post_per_layer_input_norm=(width,),
        )
        if unused_keys or not shares:
            layer |= keys_and_values(config, head_dim)
        layers.append(layer)
    return stacked(config, layers) | weights(
        "model.",
        embed_tokens_per_layer=(config["vocab_size_per_layer_input"], count * extra),
        per_layer_model_projection=(count * extra, width),
        per_layer_projection_norm=(extra,),
    )


def lfm3(config: Config) -> Shapes:
    width, hidden, head_dim = config["hidden_size"], config["intermediate_size"], config["head_dim"]
    norms = ["operator", "ffn", "post_operator", "post_ffn"]
    common = weights("feed_forward.", w1=(hidden, width), w3=(hidden, width), w2=(width, hidden))
    common |= {f"{name}_norm.weight": (width,) for name in norms}
    convolution = weights(
        "conv.",
        in_proj=(3 * width, width),
        conv=(width, 1, config["conv_L_cache"]),
        out_proj=(width, width),
    )
    # transformers renames the gate to g_proj as it loads.
    attention = weights("self_attn.", gate_proj=(config["num_attention_heads"], width))
    attention |= queries(config, head_dim) | keys_and_values(config, head_dim)
    kinds = config["layer_types"]
    layers = [common | (convolution if kind == "conv" else attention) for kind in kinds]
    return stacked(config, layers, "embedding_norm")


def wrapped(text: Shapes) -> Shapes:
    return {name.replace("model.", "model.language_model.", 1): s for name, s in text.items()}


def qwen35(config: Config) -> Shapes:
    """The multimodal model, with its draft layer and one tensor of its vision tower."""
    text, vision = config["text_config"], config["vision_config"]["hidden_size"]
    row = (text["hidden_size"],)
    draft = weights(fc=(*row, 2 * row[0]), norm=row)
    draft |= weights("pre_fc_norm_", embedding=row, hidden=row)
    draft |= under("layers.0.", qwen35_layer(text, "full_attention"))
    tower = weights("model.visual.blocks.0.attn.", proj=(vision, vision))
    return wrapped(qwen35_text(text)) | under("mtp.", draft) | tower


def gemma4(config: Config) -> Shapes:
    """The multimodal model, with one tensor of each tower."""
    vision, audio = (config[f"{name}_config"]["hidden_size"] for name in ("vision", "audio"))
    towers: Shapes = {
        "model.vision_tower.encoder.layers.0.input_layernorm.weight": (vision,),
        "model.audio_tower.layers.0.norm_out.weight": (audio,),
        "model.embed_vision.embedding_projection.weight": (
            config["text_config"]["hidden_size"],
            vision,
        ),
    }
    return wrapped(gemma4_text(config["text_config"], unused_keys=True)) | towers


# By model_type.
SHAPES: dict[str, Callable[[Config], Shapes]] = {
    "qwen3_5": qwen35,
    "qwen3_5_text": qwen35_text,
    "gemma4": gemma4,
    "gemma4_text": gemma4_text,
    "lfm3": lfm3,
}


def spread(name: str, shape: tuple[int, ...], model_type: str) -> tuple[float, float]:
    """The standard deviation and the mean of seeded values under which the tensor matters."""
    if name.endswith("A_log"):
        return 1.5, -2.5  # some heads forget within a few tokens, and others take hundreds
    if name.endswith("dt_bias"):
        return 1, -1
    if name.endswith("layer_scalar"):
        return 0.15, 0.8
    if len(shape) > 1:
        return 1.3 * shape[-1] ** -0.5, 0
    if model_type.startswith("gemma4") and name.endswith("k_norm.weight"):
        return 0.05, 0.25  # it stands in for the scale of the scores, which Gemma 4 lacks
    adds_one = model_type.startswith("qwen3_5") and "linear_attn" not in name
    return 0.2, 0 if adds_one else 1
