"""The table of Needle archives (.cact files) that tests build. Each entry gives a geometry and bit
widths, for which oracles/needles.py has Needle's own exporter write an archive with seeded weights
and the reference results. support.archive returns the file of an entry."""

from typing import Any, NamedTuple

from checkpoints import token_ids


class Archive(NamedTuple):
    config: dict[str, Any]  # upstream's TransformerConfig
    bits: dict[str, float]  # by a part of the tensor's name; "" for the rest
    version: int = 2
    window: int = 16  # one that is off by one shows only when it is short
    tokens: int = 600  # wraps the ring buffer twice
    sinks: tuple[int, ...] = (0, 70)
    embedding: float = 0  # its RMS, if that is not 1 / sqrt(d_model)
    rungs: tuple[int, ...] = ()
    group: int = 128  # columns that share a scale
    mixing: tuple[float, float] | None = None  # hyper-connections: their RMS and their gain

    def ids(self) -> list[int]:
        """Without 0, which upstream's heads take for padding."""
        return [1 + i for i in token_ids(self.tokens, self.config["vocab_size"] - 1)]


def small(**more: object) -> dict[str, Any]:
    shape = {"d_model": 128, "num_heads": 4, "num_kv_heads": 2, "num_layers": 3, "vocab_size": 400}
    return shape | {"engram_layers": (1,), "engram_slots": 61, "contrastive_dim": 8} | more


def third(**more: object) -> dict[str, Any]:
    heads = {"num_heads": 6, "num_kv_heads": 2, "qk_head_dim": 12, "v_head_dim": 16}
    layers = {"global_layers": (1, 4), "sliding_window": 100, "embedding_dim": 8}
    return small(**heads | layers | more)


RELEASED_BITS: dict[str, float] = {"embedding": 4, "mhc": 4, "head": 4, "": 2}
MIXED_BITS = {"layer01.k_proj": 3, "gate": 1.58, "v_proj": 4, "phi_post": 2} | RELEASED_BITS
BASE = {"num_layers": 27, "vocab_size": 8192}
WIDE = small(d_model=512, num_layers=4)  # as wide as Needle 2, for hyper-connection logits as large

ARCHIVES = {
    "mixed": Archive(small(d_model=72), MIXED_BITS),
    "third": Archive(
        third(d_model=48, num_layers=5, engram_layers=(1, 2)), RELEASED_BITS, 3, rungs=(2, 3)
    ),
    "2-bit": Archive(small(), {"": 2}),
    "3-bit": Archive(small(num_kv_heads=1), {"": 3}),
    "4-bit": Archive(small(num_kv_heads=4), {"": 4}),
    "ternary": Archive(small(), {"": 1.58}),
    "group-16": Archive(small(num_layers=2), MIXED_BITS, tokens=90, sinks=(0,), group=16),
    "odd": Archive(
        small(d_model=150, attn_dim=120, mhc_lanes=3, engram_layers=(2, 0), engram_orders=(1, 4)),
        {"": 4},
    ),
    "plain": Archive(small(mhc_lanes=1, engram_layers=(), max_seq_len=640), {"": 4}, window=0),
    "1-bit": Archive(third(qkv_conv_taps=0, engram_seed_heads=3), {"head": 4, "": 1}, 3),
    "loud-lanes": Archive(WIDE, RELEASED_BITS, 2, 16, 90, (0,), 2.9, mixing=(30, 0.01)),
    "saturated-lanes": Archive(WIDE, RELEASED_BITS, 2, 16, 90, (0,), 2.9, mixing=(30, 0.5)),
    "released": Archive(BASE, RELEASED_BITS, 2, 256, 1100, (0, 70), 2.9),
    "12-6": Archive(
        small(d_model=768, num_heads=12, num_kv_heads=6), RELEASED_BITS, 2, 256, 330, (40,)
    ),
    "released-3": Archive(
        {"vocab_size": 8192, "max_seq_len": 8192}, RELEASED_BITS, 3, 256, 1100, (70,), 2.9
    ),
}
# These are a megabyte or more, so the first test to need one writes it. The rest are in fixtures/.
LARGE = ["loud-lanes", "saturated-lanes", "released", "12-6", "released-3"]
