"""Writes seeded GGUF files in the form of Ternary Bonsai 2: Qwen3.5 with 2-bit matrices, whose rows
are stored rotated. There is no checkpoint behind them, so their reference is llama.cpp, which
oracles/bonsai_logits.py runs."""

import json
import math
import random
import struct
from typing import NamedTuple

from checkpoints import FIXTURES, LLAMA, Config, noise
from gguf_files import Model, Signed, Stored, convert_config, convert_name, convert_tensor
from shapes import SHAPES, spread

REFERENCES = FIXTURES / "bonsai"
TOKENS = 100
Q2_0, PQ2_0 = 42, 142
COLUMNS = {Q2_0: 64, PQ2_0: 128}
EMBEDDING = "token_embd.weight"

# llama.cpp gives each 32 activations a scale, and these kernels each 64 or 128. The largest of 128
# normal values is 1.17 times that of 32, and the steps are that much coarser. The rest allows for
# two draws of the same noise.
MARGIN = 1.3

# Turns a random byte into four codes, of which nearly all are ternary.
TERNARY = bytes(
    [*(sum(n // 3**i % 3 << 2 * i for i in range(4)) for n in range(243)), *range(243, 256)]
)


def ternary(name: str, shape: tuple[int, ...], kind: int) -> Stored:
    draw, size = random.Random(name), COLUMNS[kind] // 4 + 2
    count = math.prod(shape) // COLUMNS[kind]
    data = bytearray(draw.randbytes(count * size).translate(TERNARY))
    some = [(1 + draw.random()) * shape[1] ** -0.5 for _ in range(251)]
    scales = (struct.pack("<251e", *some) * (count // 251 + 1))[: 2 * count]
    data[::size], data[1::size] = scales[::2], scales[1::2]
    return Stored(shape, kind, bytes(data))


class Bonsai(NamedTuple):
    config: Config
    kind: int
    block: int
    as_released: bool = True  # or else with every other choice that the keys allow

    def tensors(self) -> dict[str, Stored]:
        tensors, family = {}, self.config["model_type"]
        for name, shape in SHAPES[family](self.config).items():
            new = convert_name(self.config, name)
            if len(shape) == 2 and not new.endswith(("alpha.weight", "beta.weight")):
                tensors[new] = ternary(new, shape, self.kind)
            else:
                values = noise(name, shape, *spread(name, shape, family))
                tensors[new] = convert_tensor(self.config, new, values)
        return tensors

    def rotation(self, folded: dict[str, Stored]) -> Config:
        widths, draw = sorted({s.shape[1] for s in folded.values()}), random.Random("signs").random
        keys = {
            "version": 1,
            "block_size": self.block,
            "transform": "normalized-sylvester-walsh-hadamard",
            "axis": "input-last-dimension",
            "sign_mode": "identity",
            "weight_names": [name for name in folded if name != EMBEDDING],
        }
        if self.as_released:
            keys |= {
                "version": 2,
                "tied_output": True,
                "inverse_weight_names": [EMBEDDING],
                "gdn_v_grouped": True,
                "sign_mode": "explicit",
                "sign_widths": [Signed(width) for width in widths],
                "sign_values": [Signed(1 if draw() < 0.5 else -1) for _ in range(sum(widths))],
            }
        return {f"prism.hadamard.{key}": value for key, value in keys.items()}

    def model(self) -> Model:
        tensors, plain = (
            self.tensors(),
            () if self.as_released else (EMBEDDING, "blk.1.attn_k.weight"),
        )
        folded = {n: s for n, s in tensors.items() if s.kind == self.kind and n not in plain}
        metadata = convert_config(self.config, self.config["intermediate_size"])
        metadata |= {"tokenizer.ggml.model": "none", "qwen35.vocab_size": self.config["vocab_size"]}
        return Model(metadata | self.rotation(folded), tensors)


def small(width: int, tied: bool) -> Config:
    """Each matrix's rows are whole blocks, and value heads share key heads."""
    return LLAMA["qwen3.5-grouped"] | {
        "num_hidden_layers": 2,
        "layer_types": ["linear_attention", "full_attention"],
        "hidden_size": width,
        "intermediate_size": 2 * width,
        "num_attention_heads": width // 32,
        "linear_num_value_heads": width // 32,
        "linear_key_head_dim": 32,
        "linear_value_head_dim": 32,
        "tie_word_embeddings": tied,
    }


CASES = {
    "q2_0": Bonsai(small(256, tied=True), Q2_0, 128),
    "pq2_0": Bonsai(small(512, tied=True), PQ2_0, 512),
    "partly-rotated": Bonsai(small(128, tied=False), Q2_0, 128, as_released=False),
}


def bound(name: str) -> float:
    """On the error of 2-bit kernels, from that of llama.cpp's own. A file that is only partly rotated
    has weights that are rounded again to 8 bits, which at most doubles the noise's variance."""
    margin = MARGIN if CASES[name].as_released else MARGIN * math.sqrt(2)
    return margin * float(json.loads((REFERENCES / "noise.json").read_text())[name])
