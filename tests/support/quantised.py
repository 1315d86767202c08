"""The quantised builds whose logits are compared with a reference that has the same rounded
weights. oracles/quantised_models.py computes that reference with transformers. Rounding of the
weights then cancels out, so the error bound need only allow for the rounding of activations."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from arrays import load_npy, relative_error, thin
from checkpoints import (
    FIXTURES,
    LLAMA,
    LLAMA_TOKENS,
    Tensor,
    llama_config,
    llama_tensors,
    token_ids,
    write_llama,
)

REFERENCES = FIXTURES / "quantised"
HEAD_WIDTH, HEAD_ROWS = 72, 4001  # neither fills its last group or tile
HEAD_ORIGINALS = 701

# The reference keeps its activations in float32, and a program rounds them. The oracle measures the
# error that this rounding adds to the reference. A program's error is another draw of the same
# noise, and over thousands of logits two draws are of nearly the same size.
MARGIN = 1.1


def write_large_head(folder: Path, tied: bool) -> Path:
    """The LM head repeats its first rows: as they are, to tie, or changed in their low bits.
    All share a mean."""
    shape = {"vocab_size": HEAD_ROWS, "num_hidden_layers": 1, "tie_word_embeddings": tied}
    config = llama_config(2, 1, HEAD_WIDTH, **shape)
    tensors = llama_tensors(config)
    name = "model.embed_tokens.weight" if tied else "lm_head.weight"
    noise, size = tensors[name].values, HEAD_ORIGINALS * HEAD_WIDTH
    values = [0.1 + noise[i % size] + 0.02 * x * (i // size % 3 == 1) for i, x in enumerate(noise)]
    tensors[name] = Tensor(tensors[name].shape, values)
    return write_llama(folder, config, tensors)


class Quantised(NamedTuple):
    model: str  # one of LLAMA, or "tied-head" or "untied-head"
    dtype: str
    calibrated: bool = False
    bits: int = 0

    def name(self) -> str:
        words = self.model, self.dtype, "calibrated" * self.calibrated, self.bits
        return "-".join(str(word) for word in words if word)

    def ids(self) -> list[int]:
        return token_ids(LLAMA_TOKENS, 101 if self.model in LLAMA else HEAD_ROWS)

    def write(self, folder: Path) -> dict[str, Any]:
        """Writes the checkpoint, and returns the keys of its spec. The KV cache is not rounded."""
        if self.model in LLAMA:
            write_llama(folder, LLAMA[self.model])
        else:
            write_large_head(folder, tied=self.model == "tied-head")
        keys = {"weights": folder, "dtype": self.dtype, "kv_bits": 32}
        keys |= {"bits": self.bits} if self.bits else {}
        return keys | (
            {"calibration": "none"} if self.dtype == "int4" and not self.calibrated else {}
        )

    def error(self, logits: Path) -> float:
        expected = load_npy(REFERENCES / f"{self.name()}.npy")[0]
        return relative_error(thin(load_npy(logits)[0]), expected)

    def bound(self) -> float:
        return MARGIN * float(json.loads((REFERENCES / "noise.json").read_text())[self.name()])


LAYERS = [
    Quantised("9-3", "int8"),
    Quantised("loud", "int8"),
    Quantised("gemma3", "int8"),
    Quantised("qwen2", "int4"),
    Quantised("qwen2", "int4", calibrated=True),
    Quantised("tied-head", "int4", calibrated=True, bits=10),  # with padding; the head gets 4
]
HEADS = [Quantised("tied-head", "int8"), Quantised("untied-head", "int4", calibrated=True)]
CONVOLUTIONS = [Quantised("lfm2", "int8"), Quantised("lfm2", "int4")]
NEWER = [
    Quantised(model, dtype)
    for model in ("qwen3.5-grouped", "gemma4-e2b", "lfm3")
    for dtype in ("int8", "int4")
]
