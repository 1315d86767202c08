"""Writes fixtures/gradients: samples of the gradients that PEFT on PyTorch gives for the models and
factors of gradients.py. A small model's file ends with the probabilities of its answers, and then
the id of its avoided token."""

import json
import tempfile
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from transformers import AutoTokenizer

from arrays import save_npy
from checkpoints import FIXTURES, Config, Tensors, write_llama, write_safetensors
from gradients import (
    ALPHA,
    MODELS,
    RANK,
    Gradients,
    real_factors,
    sample_all,
    sample_each,
    small_batch,
    small_factors,
)
from llama import SMOLLM2, load

FOLDER = FIXTURES / "gradients"
CALLS = {
    "Will it rain in Lima tomorrow?": ("get_weather", {"city": "Lima", "day": "tomorrow"}),
    "put the fan on 3": ("set_fan", {"speed": 3}),
    "Wake me at half past six": ("set_alarm", {"hour": 6, "minute": 30}),
    "Play some Nina Simone in the kitchen": ("play", {"artist": "Nina Simone", "room": "kitchen"}),
}


def with_factors(base: Any, factors: Tensors) -> Any:
    modules = sorted({name.split(".")[-3] for name in factors})
    settings = {"peft_type": "LORA", "r": RANK, "lora_alpha": ALPHA, "target_modules": modules}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "adapter_config.json").write_text(json.dumps(settings))
        write_safetensors(Path(folder, "adapter_model.safetensors"), factors)
        return PeftModel.from_pretrained(base, folder, is_trainable=True).eval()


def differentiate(model: Any, batch: list[Config]) -> tuple[Gradients, list[float]]:
    probabilities = []
    for example in batch:
        ids, answer = torch.tensor(example["ids"]), example["answer"]
        logits = model(ids[None]).logits[0, answer - 1 : -1]
        p = logits.double().softmax(-1).gather(1, ids[answer:, None])[:, 0]
        (-example["weight"] * (1 - p if example["avoided"] else p).log().sum()).backward()
        probabilities += p.tolist()
    trained = ((name, value) for name, value in model.named_parameters() if value.requires_grad)
    return {n.replace(".default", ""): v.grad.flatten().tolist() for n, v in trained}, probabilities


def write_small_models() -> None:
    for name, config in MODELS.items():
        with tempfile.TemporaryDirectory() as folder:
            base = load(write_llama(Path(folder), config))
            model = with_factors(base, small_factors(name))
        # The token to avoid is the likeliest, since an unlikely one has next to no gradient.
        prompt = next(each["ids"][:-1] for each in small_batch(0) if each["avoided"])
        avoided = int(model(torch.tensor([prompt])).logits[0, -1].argmax())
        gradients, probabilities = differentiate(model, small_batch(avoided))
        values = [*sample_each(gradients), *probabilities, avoided]
        save_npy(FOLDER / f"{name}.npy", values, [len(values)])


def write_smollm2() -> None:
    tokenizer, batch = AutoTokenizer.from_pretrained(SMOLLM2), []
    for query, (name, arguments) in CALLS.items():
        messages = [{"role": "user", "content": query}]
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
        answer = tokenizer.encode(
            f"<tool_call>{json.dumps([{'name': name, 'arguments': arguments}])}"
        )
        batch.append({"ids": prompt + answer, "answer": len(prompt), "weight": 0.01, "avoided": 0})
    gradients = differentiate(with_factors(load(SMOLLM2), real_factors()), batch)[0]
    values = sample_all(gradients)
    save_npy(FOLDER / "smollm2.npy", values, [len(values)])
    (FOLDER / "smollm2.json").write_text(json.dumps(batch, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    write_small_models()
    write_smollm2()
