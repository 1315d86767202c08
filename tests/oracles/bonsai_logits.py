"""Writes fixtures/bonsai: what llama.cpp gives for the seeded files of support/bonsai.py.

llama.cpp rounds the inputs of a 2-bit matrix to 8 bits. So each file runs twice: with the same
weights stored as floats, still rotated, which is the reference; and with them at 2 bits, which
shows what that rounding adds. llama.cpp lacks PQ2_0, so each of its blocks becomes two of Q2_0."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import llama_peer
from arrays import relative_error, save_npy, thin
from bonsai import CASES, COLUMNS, PQ2_0, Q2_0, REFERENCES, TOKENS
from checkpoints import token_ids
from gguf_files import Model, Stored

FLOAT32 = 0


def as_q2_0(stored: Stored) -> Stored:
    if stored.kind != PQ2_0:
        return stored
    scale, first, second = np.hsplit(np.frombuffer(stored.data, np.uint8).reshape(-1, 34), [2, 18])
    return Stored(stored.shape, Q2_0, np.hstack([scale, first, scale, second]).tobytes())


def as_floats(stored: Stored) -> Stored:
    if stored.kind not in COLUMNS:
        return stored
    blocks = np.frombuffer(as_q2_0(stored).data, np.uint8).reshape(-1, 18)
    codes = (blocks[:, 2:, None] >> np.arange(0, 8, 2) & 3).reshape(len(blocks), -1)
    values = (codes - 1) * blocks[:, :2].copy().view("<f2").astype(float)
    return Stored(stored.shape, FLOAT32, values.astype("<f4").tobytes())


def logits(model: Model, restate: Callable[[Stored], Stored]) -> Any:
    llama, size = llama_peer.bindings(), model.metadata["qwen35.vocab_size"]
    llama.llama_backend_init()
    with tempfile.TemporaryDirectory() as folder:
        tensors = {name: restate(stored) for name, stored in model.tensors.items()}
        path = bytes(Model(model.metadata, tensors).write(Path(folder, "model.gguf")))
        weights = llama.llama_model_load_from_file(path, llama.llama_model_default_params())
        assert weights
    settings = llama.llama_context_default_params()
    settings.type_k = settings.type_v = FLOAT32
    settings.flash_attn_type = llama.LLAMA_FLASH_ATTN_TYPE_DISABLED
    settings.n_threads = settings.n_threads_batch = 1
    context = llama.llama_init_from_model(weights, settings)
    batch = llama.llama_batch_init(TOKENS, 0, 1)
    batch.n_tokens = TOKENS
    for i, token in enumerate(token_ids(TOKENS, size)):
        batch.token[i], batch.pos[i], batch.logits[i] = token, i, True
        batch.n_seq_id[i], batch.seq_id[i][0] = 1, 0
    assert not llama.llama_decode(context, batch)
    return thin(llama.llama_get_logits(context)[: TOKENS * size])


def main() -> None:
    noise = {}
    for name, case in CASES.items():
        exact, rounded = (logits(case.model(), restate) for restate in (as_floats, as_q2_0))
        save_npy(REFERENCES / f"{name}.npy", exact, [len(exact)])
        noise[name] = float(f"{relative_error(rounded, exact):.3g}")
        assert noise[name] < 0.1, "the floats are not the weights that llama.cpp reads"
    (REFERENCES / "noise.json").write_text(json.dumps(noise, indent=1) + "\n")


if __name__ == "__main__":
    main()
