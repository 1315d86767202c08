"""Writes FOLDER/fp8, a checkpoint in FP8 with a scale for each tile as Qwen publishes them, and
FOLDER/fp8.npy, the logits that transformers gives for it."""

import sys
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM

from checkpoints import LLAMA, LLAMA_TOKENS, token_ids, write_llama

TILE = 4
LARGEST = torch.finfo(torch.float8_e4m3fn).max

settings = {"quant_method": "fp8", "fmt": "e4m3", "weight_block_size": [TILE, TILE]}
folder = write_llama(Path(sys.argv[1]) / "fp8", LLAMA["qwen3"] | {"quantization_config": settings})
tensors = load_file(folder / "model.safetensors")
for name in [name for name in tensors if "_proj" in name]:
    rows, columns = tensors[name].shape
    tiles = tensors[name].reshape(rows // TILE, TILE, columns // TILE, TILE)
    scales = tiles.abs().amax(dim=(1, 3), keepdim=True) / LARGEST
    tensors[name] = (tiles / scales).reshape(rows, columns).to(torch.float8_e4m3fn)
    tensors[f"{name}_scale_inv"] = scales.squeeze()
save_file(tensors, folder / "quantised", {"format": "pt"})
(folder / "quantised").replace(folder / "model.safetensors")
model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
with torch.no_grad():
    logits = model(torch.tensor([token_ids(LLAMA_TOKENS, 101)])).logits[0]
np.save(folder.with_suffix(".npy"), logits.numpy())
