"""Small chat models with Gated DeltaNet, with shared KV caches, and with convolutions beside
sliding windows."""

from pathlib import Path

from checkpoints import LLAMA, write_llama, write_tokenizer
from texts import TRIMMING, tokenizer_variant

QWEN, GEMMA, LFM = "qwen3.5-grouped", "gemma4-e2b", "lfm3"


def write_chatting(folder: Path, name: str, vocabulary: int = 640, **changes: object) -> Path:
    sizes = {"vocab_size": vocabulary, "vocab_size_per_layer_input": vocabulary}
    write_llama(folder, LLAMA[name] | sizes | {"tie_word_embeddings": True} | changes)
    write_tokenizer(folder, tokenizer_variant("plain"), TRIMMING)
    return folder
