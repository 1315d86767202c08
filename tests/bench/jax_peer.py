"""Times Needle's own attention layer under jax.jit, for gqa.py. It prints the tokens a second on a
batch of 2 sequences of 128 tokens, 768 wide."""

import statistics
import time

import jax
import jax.numpy as jnp
from needle.model.architecture import MultiHeadAttention


def rate(flash: bool) -> float:
    layer = MultiHeadAttention(12, 6, 768, 1, jnp.bfloat16, flash)
    rows = jax.random.normal(jax.random.key(0), (2, 128, 768), jnp.bfloat16)
    weights = jax.tree.map(jnp.bfloat16, layer.init(jax.random.key(1), rows))
    apply, times = jax.jit(layer.apply), []
    for _ in range(21):
        start = time.perf_counter()
        apply(weights, rows).block_until_ready()
        times.append(time.perf_counter() - start)
    return 256 / statistics.median(times)


if __name__ == "__main__":
    print(max(rate(False), rate(True)))
