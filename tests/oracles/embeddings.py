"""Writes the vectors that sentence-transformers gives for the small models of embedders.py, in
fixtures/embeddings. `make fixtures` runs it."""

import tempfile
from pathlib import Path
from typing import Any

import torch
from sentence_transformers import SentenceTransformer

from arrays import save_npy
from checkpoints import FIXTURES
from embedders import EMBEDDERS, REQUESTS, SHORTENED, write_embedder


def write_vectors(name: str, model: Any) -> None:
    rows = [model.encode(text, prompt_name=prompt).tolist() for text, prompt in REQUESTS]
    text, prompt = REQUESTS[1]
    normalises = EMBEDDERS[name].normalises
    short = model.encode(
        text, prompt_name=prompt, truncate_dim=SHORTENED, normalize_embeddings=normalises
    )
    rows.append(short.tolist() + [0] * (len(rows[0]) - SHORTENED))
    values = [value for row in rows for value in row]
    save_npy(FIXTURES / f"embeddings/{name}.npy", values, [len(rows), len(rows[0])])


if __name__ == "__main__":
    for case_name, case in EMBEDDERS.items():
        with tempfile.TemporaryDirectory() as folder:
            path = str(write_embedder(Path(folder), case))
            settings = {"dtype": torch.float32}
            write_vectors(case_name, SentenceTransformer(path, device="cpu", model_kwargs=settings))
