"""Checkpoints whose layers differ in their query heads, KV heads, head size and MLP width.

transformers cannot run such a checkpoint. So each test widens one layer of a uniform checkpoint in
a way that leaves its function unchanged, and compares with transformers' logits for the original.
"""

import math

from checkpoints import LLAMA, Tensor, llama_tensors, noise
from llama_case import LlamaCase

EXTRA_NEURONS = 75


def gather_rows(tensor, sources, filler=0.0, gain=1.0):
    """Row i of the result is row sources[i] of the tensor, or noise of size `filler` for None."""
    size = math.prod(tensor.shape[1:])
    values = []
    for i, row in enumerate(sources):
        if row is None:
            values += noise(str(i), (size,), filler).values
        else:
            values += [gain * value for value in tensor.values[row * size : (row + 1) * size]]
    return Tensor((len(sources), *tensor.shape[1:]), values)


def gather_columns(tensor, sources):
    rows, size = tensor.shape
    values = [0 if c is None else tensor.values[r * size + c] for r in range(rows) for c in sources]
    return Tensor((rows, len(sources)), values)


def widened(name, layer):
    """Returns the tensors and the config's lists.

    The layer gets each KV head twice. Each copy serves the original's query heads and one more,
    but the output projection reads only half of a group from each copy. Heads are twice as long,
    with element d at 2d, where RoPE has the same frequency. The MLP gets neurons that nothing reads.
    """
    config, tensors = LLAMA[name], llama_tensors(LLAMA[name])
    heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
    size, group = config.get("head_dim", config["hidden_size"] // heads), heads // kv_heads

    def spaced(sources):
        return [
            None if head is None or d % 2 else head * size + d // 2
            for head in sources
            for d in range(2 * size)
        ]

    def change(part, gather, *arguments):
        for key in tensors:
            if key.startswith(f"model.layers.{layer}.") and f".{part}." in key:
                tensors[key] = gather(tensors[key], *arguments)

    copies = [kv // 2 for kv in range(2 * kv_heads)]
    queries = [kv * group + h % group for kv in copies for h in range(group + 1)]
    read = [
        kv * group + h if h < group and h % 2 == copy % 2 else None
        for copy, kv in enumerate(copies)
        for h in range(group + 1)
    ]
    neurons = [None] * EXTRA_NEURONS + list(range(config["intermediate_size"]))
    # Scores are divided by the root of the head size, and a norm sees half of the mean square.
    change("q_proj", gather_rows, spaced(queries), 0, math.sqrt(2))
    change("k_proj", gather_rows, spaced(copies))
    change("q_norm", gather_rows, spaced([0]))
    change("k_norm", gather_rows, spaced([0]), 0, 1 / math.sqrt(2))
    change("v_proj", gather_rows, spaced(copies), 0.1)
    change("o_proj", gather_columns, spaced(read))
    change("gate_proj", gather_rows, neurons, 0.1)
    change("up_proj", gather_rows, neurons, 0.1)
    change("down_proj", gather_columns, neurons)
    sizes = {
        "num_attention_heads": (heads, len(queries)),
        "num_key_value_heads": (kv_heads, len(copies)),
        "head_dim": (size, 2 * size),
        "intermediate_size": (config["intermediate_size"], len(neurons)),
    }
    return tensors, {key: [pair[i == layer] for i in range(2)] for key, pair in sizes.items()}


class LayersDiffer(LlamaCase):
    def mixed(self, name, layer, **changes):
        tensors, lists = widened(name, layer)
        return self.checkpoint(name, tensors, **lists | changes)

    def test_against_transformers(self):
        self.check(self.mixed("qwen2", 1), "qwen2")
        self.check(self.mixed("qwen3", 0), "qwen3", flash=False)

    def test_with_int8_weights_and_cache(self):
        self.check(self.mixed("qwen3", 1), "qwen3", 0.05, dtype="int8", kv_bits=8)

    def test_the_cache_is_the_sum_of_the_layers(self):
        figures = self.inspect(self.spec(weights=self.mixed("qwen3", 1), kv_bits=32))
        self.assertEqual(figures["kv_bytes_per_token"], (2 * 24 + 4 * 48) * 2 * 4)

    def test_bad_lists(self):
        for key, value, cause in [
            ("intermediate_size", [172], "one item for each of 2 layers"),
            ("head_dim", [24, 0], "head_dim"),
            ("head_dim", [24, 47], "even head_dim, not 47"),
            ("num_key_value_heads", [2, 5], "must be a multiple of num_kv_heads (5)"),
        ]:
            spec = self.spec(weights=self.mixed("qwen3", 1, **{key: value}))
            self.assert_refused(spec, "config.json", cause)
