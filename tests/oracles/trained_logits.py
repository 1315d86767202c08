"""trained_logits.py ADAPTER IDS OUT has PEFT load an adapter, with the base that its config names,
and writes the logits of the decimal ids in the file IDS."""

import sys
import warnings
from pathlib import Path

import torch
from peft import AutoPeftModelForCausalLM

from arrays import save_npy

if __name__ == "__main__":
    warnings.filterwarnings("error", ".*missing adapter keys")
    model = AutoPeftModelForCausalLM.from_pretrained(sys.argv[1], dtype=torch.float32)
    ids = [int(word) for word in Path(sys.argv[2]).read_text().split()]
    logits = model(torch.tensor([ids])).logits[0]
    save_npy(Path(sys.argv[3]), logits.flatten().tolist(), logits.shape)
