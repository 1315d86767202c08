"""Writes fixtures/choices.json: by transformers, the logarithm of each choice's share, and the
log-probabilities of a greedy answer. Each spelling of a choice gets a forward pass of its own."""

import json
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers

from checkpoints import FIXTURES
from choosing import CHOICES, MODELS, QUESTION, STOPS, write_model


def answer_logprob(model: Any, prompt: list[int], answer: list[int]) -> torch.Tensor:
    """Of writing exactly these tokens, and then any stop token."""
    rows = model(torch.tensor([prompt + answer])).logits[0, len(prompt) - 1 :].double()
    rows = rows.log_softmax(-1)
    total: torch.Tensor = rows[range(len(answer)), answer].sum() + rows[-1, STOPS].logsumexp(0)
    return total


def expected(folder: Path) -> dict[str, Any]:
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    tokenizer: Any = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    messages = [{"role": "user", "content": QUESTION}]
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]

    def total(spellings: list[str]) -> torch.Tensor:
        answers = [tokenizer.encode(text, add_special_tokens=False) for text in spellings]
        return torch.stack([answer_logprob(model, prompt, ids) for ids in answers]).logsumexp(0)

    result: dict[str, Any] = {
        case: torch.stack(list(map(total, choices.values()))).log_softmax(0).tolist()
        for case, choices in CHOICES.items()
    }
    ids = model.generate(torch.tensor([prompt]), max_new_tokens=4, do_sample=False)
    top = model(ids).logits[0, len(prompt) - 1 : -1].log_softmax(-1).topk(2)
    return result | {"top_ids": top.indices.tolist(), "top_logprobs": top.values.tolist()}


def main() -> None:
    results = {}
    for name in MODELS:
        with tempfile.TemporaryDirectory() as folder:
            results[name] = expected(write_model(Path(folder), name))
    (FIXTURES / "choices.json").write_text(json.dumps(results, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    with torch.no_grad():
        main()
