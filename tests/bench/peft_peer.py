"""Trains a LoRA adapter with PEFT in float32, for training.py, and prints the tokens a second. Its
arguments are a checkpoint, a JSON file of batches, and the rank. An example in that file is the ids
of a prompt and those of its answer.

PEFT has the fastest settings that leave its arithmetic as it is. A batch is packed into one row
with no padding, the LM head runs only where it predicts an answer, and AdamW is fused."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM

Batch = list[list[list[int]]]


def loss_of(model: Any, batch: Batch) -> torch.Tensor:
    """transformers keeps packed examples apart by their positions, which start again at 0."""
    ids: list[int] = []
    positions: list[int] = []
    predicting: list[int] = []
    for prompt, answer in batch:
        inputs = prompt + answer[:-1]
        ids += inputs
        positions += range(len(inputs))
        predicting += range(len(ids) - len(answer), len(ids))
    logits = model(
        input_ids=torch.tensor([ids]),
        position_ids=torch.tensor([positions]),
        logits_to_keep=torch.tensor(predicting),
        use_cache=False,
    ).logits
    targets = torch.tensor([token for _, answer in batch for token in answer])
    return torch.nn.functional.cross_entropy(logits[0], targets)


def rate(checkpoint: str, batches: list[Batch], rank: int) -> float:
    base = AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
    model = get_peft_model(base, LoraConfig(r=rank, lora_alpha=32, target_modules="all-linear"))
    factors = [parameter for parameter in model.train().parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(factors, lr=1e-3, weight_decay=0, fused=True)

    def step(batch: Batch) -> None:
        torch.autograd.backward(loss_of(model, batch))
        torch.nn.utils.clip_grad_norm_(factors, 1)
        optimiser.step()
        optimiser.zero_grad()

    step(batches[-1])  # The first step allocates, and is not timed.
    start = time.perf_counter()
    for batch in batches:
        step(batch)
    seconds = time.perf_counter() - start
    return sum(len(ids) for batch in batches for example in batch for ids in example) / seconds


if __name__ == "__main__":
    print(rate(sys.argv[1], json.loads(Path(sys.argv[2]).read_text()), int(sys.argv[3])))
