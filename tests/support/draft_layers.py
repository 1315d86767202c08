"""A seeded Qwen3.5 with its draft layer, and the ids on which that layer's logits are compared."""

from pathlib import Path

from checkpoints import LLAMA, Tensors, token_ids, with_sizes, write_llama, write_tokenizer
from texts import TEMPLATES, tokenizer_variant

VOCABULARY, CHAINED = 1024, 2  # so large an LM head is centred and split when it is quantised
CONFIG = with_sizes(LLAMA["qwen3.5-multimodal"], vocab_size=VOCABULARY)
# oracles/converted.py would take a text model of this class to have no draft layer.
CONFIG["text_config"].pop("architectures")
IDS = token_ids(72, VOCABULARY)  # past a batch, and past a block of the KV cache


def write_checkpoint(folder: Path, tensors: Tensors | None = None) -> Path:
    write_tokenizer(
        write_llama(folder, CONFIG, tensors), tokenizer_variant("plain"), TEMPLATES["chatml"]
    )
    return folder
