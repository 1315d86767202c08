"""Writes the reference results that transformers gives for the chat models: the logits of the small
checkpoints in fixtures/llama, and the fixtures of Gemma 3 and SmolLM2. `make fixtures` runs it."""

import json
import re
import tempfile
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM, AutoTokenizer

import gemma3
from arrays import save_npy, thin
from checkpoints import FIXTURES, LLAMA, LLAMA_TOKENS, token_ids, write_llama
from texts import ALL_TEXTS, QUESTIONS, SYSTEM

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


def load(name: str | Path) -> Any:
    """A weight of the text model that the checkpoint lacked would be random."""
    loaded: Any = AutoModelForCausalLM.from_pretrained(
        name, dtype=torch.float32, output_loading_info=True
    )
    model, report = loaded
    missing = [key for key in report["missing_keys"] if not re.search("vision|audio|modal", key)]
    assert not missing, missing
    return model


def save_logits(model: Any, ids: list[int], name: str) -> None:
    values = thin(model(torch.tensor([ids])).logits.flatten().numpy())
    save_npy(FIXTURES / f"{name}.npy", values, [len(values)])


def write_small_models() -> None:
    cases = [(name, name, "F32") for name in LLAMA if name != "chat"]
    cases += [("9-3-bf16", "9-3", "BF16"), ("small-f16", "small", "F16")]
    for fixture, name, dtype in cases:
        with tempfile.TemporaryDirectory() as folder:
            model = load(write_llama(Path(folder), LLAMA[name], dtype=dtype))
            ids = token_ids(LLAMA_TOKENS, model.config.get_text_config().vocab_size)
            save_logits(model, ids, f"llama/{fixture}")


def write_gemma3() -> None:
    with tempfile.TemporaryDirectory() as folder:
        model = load(gemma3.write_thin(Path(folder)))
        tokenizer = AutoTokenizer.from_pretrained(folder)
    texts = [tokenizer.encode(text, add_special_tokens=False) for text in gemma3.TEXTS]
    texts += [
        tokenizer.encode(gemma3.UNEMBEDDED, add_special_tokens=False, split_special_tokens=True)
    ]
    messages = [{"role": "user", "content": gemma3.QUESTION}]
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    ids = model.generate(torch.tensor([prompt]), max_new_tokens=4, do_sample=False)[0].tolist()
    save_logits(model, prompt, "gemma3")
    expected = {"texts": texts, "prompt": prompt, "answer": ids[len(prompt) :]}
    (FIXTURES / "gemma3.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")


def write_smollm2() -> None:
    model, tokenizer = load(SMOLLM2), AutoTokenizer.from_pretrained(SMOLLM2)
    # tokenizer.json as it stands: transformers 5 rebuilds it without its Digits step.
    encode = Tokenizer.from_pretrained(SMOLLM2).encode
    prose = encode((FIXTURES / "prose.txt").read_text()).ids
    save_logits(model, prose[:2000], "smollm2")

    def converse(messages: list[dict[str, str]], questions: list[str]) -> list[dict[str, Any]]:
        turns = []
        for question in questions:
            messages.append({"role": "user", "content": question})
            ids = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
            answer = model.generate(torch.tensor([ids]), max_new_tokens=24, do_sample=False)[
                0, len(ids) :
            ]
            text = tokenizer.decode(answer, skip_special_tokens=True)
            messages.append({"role": "assistant", "content": text})
            turns.append({"question": question, "context": ids, "text": text})
        return turns

    expected = {
        "prose": prose,
        "texts": [encode(text).ids for text in ALL_TEXTS],
        "conversation": converse([], [QUESTIONS[0], "And of Italy?", "Thanks! Say 你好 and 🙂."]),
        "system": converse([{"role": "system", "content": SYSTEM}], QUESTIONS[1:]),
    }
    (FIXTURES / "smollm2.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    with torch.no_grad():
        write_small_models()
        write_gemma3()
        write_smollm2()
