"""Writes fixtures/sampling.json: what transformers' penalties and sampling filters make of a small
model's logits. The tests check needlegen's sampler against it."""

import json
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers

from checkpoints import FIXTURES, SAMPLED, write_llama, write_tokenizer
from texts import tokenizer_variant

PROMPT = "the cat and the dog and the"


def openai_penalties(start: int, presence: float, frequency: float) -> Any:
    """As OpenAI's guide defines them, over the tokens that were sampled."""

    def penalise(ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        counts = torch.bincount(ids[0, start:], minlength=scores.shape[1])
        return scores - counts * frequency - (counts > 0) * presence

    return transformers.LogitsProcessorList([penalise])


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = write_llama(Path(name), SAMPLED)
        write_tokenizer(folder, tokenizer_variant("plain"), None)
        model: Any = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        ids = torch.tensor([transformers.AutoTokenizer.from_pretrained(folder).encode(PROMPT)])
    start = ids.shape[1]

    def greedy(**more: Any) -> Any:
        return model.generate(ids, max_new_tokens=60, do_sample=False, **more)[0, start:].tolist()

    scores = transformers.TemperatureLogitsWarper(0.5)(ids, model(ids).logits[:, -1])
    scores = transformers.MinPLogitsWarper(0.4)(ids, scores)
    expected = {
        "prompt": PROMPT,
        "answers": {
            "": greedy(),
            "--repeat-penalty 1.3": greedy(repetition_penalty=1.3),
            "--repeat-penalty 0.8": greedy(repetition_penalty=0.8),
            "--presence-penalty 0.4": greedy(logits_processor=openai_penalties(start, 0.4, 0)),
            "--frequency-penalty 0.2": greedy(logits_processor=openai_penalties(start, 0, 0.2)),
        },
        "--temperature 0.5 --min-p 0.4": scores[0].isfinite().nonzero().flatten().tolist(),
    }
    (FIXTURES / "sampling.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    with torch.no_grad():
        main()
