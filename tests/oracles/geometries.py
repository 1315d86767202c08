"""geometries.py FOLDER NAME: has transformers write a checkpoint with the geometry of a released
model (one of checkpoints.RELEASED) and seeded weights, and stores its logits beside it.
support.released runs this the first time that a test needs the model."""

import sys
from pathlib import Path

import torch
from transformers import AutoConfig, AutoModelForCausalLM

from arrays import save_npy, thin
from checkpoints import RELEASED, RELEASED_TOKENS, token_ids


def main(folder: Path, name: str) -> None:
    config = AutoConfig.for_model(**RELEASED[name])
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(config, dtype=torch.float32)
    for weights in model.parameters():
        if weights.dim() == 1:
            weights += 0.2 * torch.randn_like(weights)
        weights.copy_(weights.bfloat16())
    ids = token_ids(RELEASED_TOKENS[name], config.vocab_size)
    values = thin(model(torch.tensor([ids])).logits.flatten().numpy())
    model.bfloat16().save_pretrained(folder / name)
    save_npy(folder / f"{name}.npy", values, [len(values)])


if __name__ == "__main__":
    with torch.no_grad():
        main(Path(sys.argv[1]), sys.argv[2])
