"""Writes fixtures/attention. For each case of checkpoints.ATTENTION it runs Needle's own attention
layer in JAX, on the seeded weights and input that the tests use, and stores a sample of the
output."""

import jax.numpy as jnp
import numpy as np
from needle.model import architecture

from arrays import save_npy, thin
from checkpoints import ATTENTION, FIXTURES, Attention, attention_input, attention_tensors


def reference(case: Attention) -> list[float]:
    parameters = {}
    for name, tensor in attention_tensors(case).items():
        module, leaf = name.split(".")
        values = jnp.asarray(np.reshape(tensor.values, tensor.shape), jnp.float32)
        if case.rounded:
            values = values.astype(jnp.bfloat16).astype(jnp.float32)
        parameters[module] = {leaf: values}
    layer = architecture.MultiHeadAttention(
        case.heads, case.kv_heads, case.width, 1, jnp.float32, False, case.heads * case.head_dim
    )
    mask = architecture.make_causal_mask(case.tokens) if case.causal else None
    rope = None
    if case.rope_theta:
        rope = architecture.precompute_rope_freqs(case.head_dim, case.tokens, case.rope_theta)
    rows = attention_input(case)
    inputs = jnp.asarray(np.reshape(rows.values, rows.shape), jnp.float32)
    return list(np.ravel(layer.apply({"params": parameters}, inputs, mask, rope)))


def main() -> None:
    for name, case in ATTENTION.items():
        values = thin(reference(case))
        save_npy(FIXTURES / "attention" / f"{name}.npy", values, [len(values)])


if __name__ == "__main__":
    main()
