"""Checks that a large model builds and runs, and measures the time and memory that it takes. It
writes a checkpoint of Qwen3-4B's geometry with seeded weights, and needs 21 GB of disk."""

import json
import tempfile
import time
from pathlib import Path

from checkpoints import QWEN, llama_config
from measure import NEEDLEGEN, WORK, resident_megabytes, row, run, table
from seeded import write_checkpoint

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
SHAPES = {
    "model.embed_tokens.weight": (CONFIG["vocab_size"], WIDTH),
    "model.norm.weight": (WIDTH,),
} | {
    f"model.layers.{i}.{name}.weight": shape for i in range(LAYERS) for name, shape in LAYER.items()
}


def build() -> None:
    columns = "Build, s", "Its largest process, MB", "Weights, MB", "Prefill", "Decode"
    table("Qwen3-4B's geometry at `int8`", *columns)
    with tempfile.TemporaryDirectory(dir=WORK) as scratch:
        folder = Path(scratch, "large")
        write_checkpoint(folder, CONFIG, SHAPES)
        start = time.perf_counter()
        megabytes = resident_megabytes(NEEDLEGEN, folder, "-o", Path(scratch, "out"))
        seconds, program = time.perf_counter() - start, Path(scratch, "out/large")
        run(program, "--self-test")
        size = json.loads(run(program, "--info").stdout)["weight_bytes"] / 1e6
        rates = json.loads(run(program, "--bench", "--prefill", 64, "--decode", 8).stdout)
        row(seconds, megabytes, size, rates["prefill_tps"], rates["decode_tps"])
