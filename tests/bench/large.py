"""Checks that a large model builds and runs, and measures the time and memory that it takes. It
writes a checkpoint of Qwen3-4B's geometry with seeded weights, and needs 21 GB of disk."""

import json
import math
import struct
import tempfile
import time
from pathlib import Path

import numpy as np

from checkpoints import QWEN, llama_config
from measure import NEEDLEGEN, WORK, resident_megabytes, row, run, table

WIDTH, HIDDEN, LAYERS, HEADS, KV_HEADS, HEAD = 2560, 9728, 36, 32, 8, 128
SIZES = {"num_hidden_layers": LAYERS, "intermediate_size": HIDDEN, "head_dim": HEAD}
CONFIG = llama_config(HEADS, KV_HEADS, WIDTH, **QWEN, **SIZES, model_type="qwen3")
LAYER: dict[str, tuple[int, ...]] = {
    "input_layernorm": (WIDTH,),
    "self_attn.q_proj": (HEADS * HEAD, WIDTH),
    "self_attn.k_proj": (KV_HEADS * HEAD, WIDTH),
    "self_attn.v_proj": (KV_HEADS * HEAD, WIDTH),
    "self_attn.q_norm": (HEAD,),
    "self_attn.k_norm": (HEAD,),
    "self_attn.o_proj": (WIDTH, HEADS * HEAD),
    "post_attention_layernorm": (WIDTH,),
    "mlp.gate_proj": (HIDDEN, WIDTH),
    "mlp.up_proj": (HIDDEN, WIDTH),
    "mlp.down_proj": (WIDTH, HIDDEN),
}


def write_checkpoint(folder: Path) -> None:
    """In bfloat16, a tensor at a time. Each matrix repeats a stretch of noise from its own start."""
    shapes = {"embed_tokens": (CONFIG["vocab_size"], WIDTH), "norm": (WIDTH,)}
    shapes |= {f"layers.{i}.{name}": shape for i in range(LAYERS) for name, shape in LAYER.items()}
    header, at = {}, 0
    for name, shape in shapes.items():
        places = [at, at := at + 2 * math.prod(shape)]
        header[f"model.{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": places}
    noise = 0.02 * np.random.default_rng(0).standard_normal(1000003, np.float32)
    text = json.dumps(header).encode()
    (folder / "config.json").write_text(json.dumps(CONFIG))
    with (folder / "model.safetensors").open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for index, shape in enumerate(shapes.values()):
            values = np.roll(noise, 997 * index) + (len(shape) == 1)
            file.write(np.resize((values.view(np.uint32) >> 16).astype(np.uint16), shape).data)


def build() -> None:
    columns = "Build, s", "Its largest process, MB", "Weights, MB", "Prefill", "Decode"
    table("Qwen3-4B's geometry at `int8`", *columns)
    with tempfile.TemporaryDirectory(dir=WORK) as scratch:
        folder = Path(scratch, "large")
        folder.mkdir()
        write_checkpoint(folder)
        start = time.perf_counter()
        megabytes = resident_megabytes(NEEDLEGEN, folder, "-o", Path(scratch, "out"))
        seconds, program = time.perf_counter() - start, Path(scratch, "out/large")
        run(program, "--self-test")
        size = json.loads(run(program, "--info").stdout)["weight_bytes"] / 1e6
        rates = json.loads(run(program, "--bench", "--prefill", 64, "--decode", 8).stdout)
        row(seconds, megabytes, size, rates["prefill_tps"], rates["decode_tps"])
