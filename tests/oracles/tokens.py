"""Trains the small tokenizer in fixtures/tokenizer.json, and writes the token ids that the
tokenizers and transformers packages give with it for the texts and chat templates of
support/texts.py."""

import json
import tempfile
from pathlib import Path

from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoTokenizer

from checkpoints import FIXTURES, write_tokenizer
from texts import ALL_TEXTS, QUESTIONS, SYSTEM, TEMPLATES, TOKENIZERS, tokenizer_variant


def train() -> None:
    tokenizer = Tokenizer(models.BPE())
    words = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.pre_tokenizer = words  # so that there are merges of digits for Digits to prevent
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=640,
        special_tokens=["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([(FIXTURES / "prose.txt").read_text(), *ALL_TEXTS * 5], trainer)
    digits = pre_tokenizers.Digits(individual_digits=True)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([digits, words])
    (FIXTURES / "tokenizer.json").write_text(tokenizer.to_str() + "\n")


def prompts(template: str) -> list[list[int]]:
    with tempfile.TemporaryDirectory() as folder:
        write_tokenizer(Path(folder), tokenizer_variant("plain"), template)
        tokenizer = AutoTokenizer.from_pretrained(folder)
    chats = [[{"role": "user", "content": question}] for question in QUESTIONS]
    chats.append([{"role": "system", "content": SYSTEM}, *chats[0]])
    return [
        tokenizer.apply_chat_template(c, add_generation_prompt=True)["input_ids"] for c in chats
    ]


def main() -> None:
    train()
    expected = {name: prompts(template) for name, template in TEMPLATES.items()}
    for name in TOKENIZERS:
        tokenizer = Tokenizer.from_str(json.dumps(tokenizer_variant(name)))
        expected[name] = [tokenizer.encode(text).ids for text in ALL_TEXTS]
    (FIXTURES / "tokens.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
