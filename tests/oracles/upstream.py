"""Wraps Needle's own model code and exporter, which the tests call upstream, so that the other
oracles can write an archive, read one and compute logits with either Needle 2 or Needle 3. The
release that is first on Python's path is the one used."""

from pathlib import Path
from typing import Any
from unittest.mock import patch

import jax
import jax.numpy as jnp
import numpy as np
from needle.model import architecture, export

VERSION = export.TAG - 0x05E12A81
HEADS = ["confidence", "embedding" if VERSION == 3 else "contrastive"]
Network = architecture.SimpleAttentionNetwork


def configure(settings: dict[str, Any]) -> Any:
    return architecture.TransformerConfig(**settings, dtype="float32", flash=False, remat=False)


def blank_parameters(config: Any, heads: list[str]) -> Any:
    def everything(model: Any, ids: Any) -> None:
        model(ids)
        for head in heads:
            getattr(model, "encode_contrastive" if head == "contrastive" else f"forward_{head}")(
                ids
            )

    def make() -> Any:
        return Network(config).init(jax.random.key(0), jnp.ones((1, 16), int), method=everything)

    return jax.tree.map(lambda a: np.zeros(a.shape, np.float32), jax.eval_shape(make)["params"])


def write(path: Path, parameters: Any, config: Any, bits: dict[str, float], **more: Any) -> None:
    """`bits` goes by a part of each tensor's name."""
    quantise = export._q

    def in_its_width(name: str, matrix: Any, _: object, group: int) -> Any:
        width = next(width for part, width in bits.items() if part in name)
        with patch.object(export, "WEIGHT_BITS", width, create=True):
            return quantise(name, matrix, width, group)

    with patch.object(export, "_q", in_its_width):
        export.write_export(parameters, config, path, **more)


def read(path: Path, config: Any, heads: list[str]) -> Any:
    """The archive's dequantised weights. The exporter walks blank ones in the archive's order, and
    each view that it would store is filled instead."""
    parameters = blank_parameters(config, heads)
    stored = (t for t in export.read_export(path)[1] if not isinstance(t, bytes))
    stack = parameters["stack"]

    def fill(name: str, view: Any, *_: object) -> None:
        values = next(stored)
        if name.endswith("attn_gate"):
            stack["layers"]["block"]["attn_gate"][int(name[5:7])] = values[0]
        elif name.startswith("mhc_phi"):
            layers, columns, rows = stack[name].shape
            stack[name][...] = values.reshape(layers, rows, columns).transpose(0, 2, 1)
        else:
            view[...] = values

    with patch.multiple(export, _q=fill, _fp16=fill, _Tensor=lambda *_: next(stored)):
        export._tensors(parameters, config, 4, 128)
    assert next(stored, None) is None
    return parameters


def logits(parameters: Any, config: Any, ids: list[int], window: int, sink: int) -> Any:
    at = np.arange(len(ids))
    age = at[:, None] - at
    mask = (age >= 0) & ((age < window) | (at < sink))
    apply = jax.jit(Network(config).apply)
    return np.asarray(apply({"params": parameters}, np.array([ids]), mask[None, None])[0])


def heads(parameters: Any, config: Any, ids: list[int], window: int, sink: int) -> Any:
    def both(model: Any, tokens: Any) -> Any:
        seen = {"window": window, "sink": jnp.arange(len(ids))[None] < sink}
        embed = model.forward_embedding if VERSION == 3 else model.encode_contrastive
        return model.forward_confidence(tokens, **seen)[0], embed(tokens, **seen)[0]

    apply = jax.jit(lambda p, tokens: Network(config).apply({"params": p}, tokens, method=both))
    logit, embedding = apply(parameters, np.array([ids]))
    return {"confidence_logit": float(logit), "embedding": embedding.tolist()}
