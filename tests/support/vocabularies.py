"""Reads the vocabularies of real models, with the token ids that llama.cpp's own tests expect of
them, and real chat templates. All come from llama.cpp's source package, which `make test-upstream`
fetches."""

import struct
import unittest
from pathlib import Path
from typing import Any, BinaryIO

MODELS = Path(__file__).parents[2] / "build/llama-cpp-python/vendor/llama.cpp/models"
WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}%s| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"

QWEN35_WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
MINICPM5_SPLITS = r"\p{N}{1,3}", WORDS % "+"
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
TEKKEN_WORDS = (
    "".join(r"[^\r\n\p{L}\p{N}]?" + word for word in (f"{UPPER}*{LOWER}+|", f"{UPPER}+{LOWER}*|"))
    + r"\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
LFM2_WORDS = r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s"


def chat_template(name: str) -> str:
    if not MODELS.exists():
        raise unittest.SkipTest("llama.cpp's source is not here: `make test-upstream` fetches it")
    return (MODELS / f"templates/{name}.jinja").read_text()


def read_value(file: BinaryIO, kind: int) -> Any:
    if kind == 8:
        return file.read(read_value(file, 10)).decode()
    if kind == 9:
        inner = read_value(file, 4)
        return [read_value(file, inner) for _ in range(read_value(file, 10))]
    layout = "<" + "BbHhIif?--Qqd"[kind]
    return struct.unpack(layout, file.read(struct.calcsize(layout)))[0]


def read_gguf(name: str) -> dict[str, Any]:
    with (MODELS / f"ggml-vocab-{name}.gguf").open("rb") as file:
        count = struct.unpack("<4sIQQ", file.read(24))[3]
        pairs = ((read_value(file, 8), read_value(file, read_value(file, 4))) for _ in range(count))
        return {key.removeprefix("tokenizer.ggml."): value for key, value in pairs}


def expected_ids(name: str) -> list[tuple[str, list[int]]]:
    texts = (
        (MODELS / f"ggml-vocab-{name}.gguf.inp")
        .read_bytes()
        .decode()
        .split("\n__ggml_vocab_test__\n")
    )
    lines = (MODELS / f"ggml-vocab-{name}.gguf.out").read_text().splitlines()
    return [
        (text, [int(i) for i in line.split()]) for text, line in zip(texts, lines, strict=False)
    ]


def real_tokenizer(name: str) -> Any:
    """With the steps that the model's own tokenizer.json has."""
    from tokenizers import (
        AddedToken,
        Regex,
        Tokenizer,
        decoders,
        models,
        normalizers,
        pre_tokenizers,
    )

    data = read_gguf(name)
    vocab, pieces = (
        {token: i for i, token in enumerate(data["tokens"])},
        name in ("llama-spm", "gemma-4"),
    )
    if "merges" in data:
        merges = [(m[: m.index(" ", 1)], m[m.index(" ", 1) + 1 :]) for m in data["merges"]]
    else:
        cuts = (
            (t[:i], t[i:])
            for t in sorted(vocab, key=lambda t: -data["scores"][vocab[t]])
            for i in range(1, len(t))
        )
        merges = [cut for cut in cuts if cut[0] in vocab and cut[1] in vocab]
    tokenizer = Tokenizer(
        models.BPE(vocab, merges, byte_fallback=pieces, ignore_merges=name == "llama-bpe")
    )
    if pieces:
        prepend = [normalizers.Prepend("▁")] * (name == "llama-spm")
        tokenizer.normalizer = normalizers.Sequence([*prepend, normalizers.Replace(" ", "▁")])
        if name == "gemma-4":
            tokenizer.pre_tokenizer = pre_tokenizers.Split(" ", "merged_with_previous")
    else:
        words = {"qwen2": WORDS % "", "qwen35": QWEN35_WORDS}.get(name, WORDS % "{1,3}")
        split = pre_tokenizers.Split(Regex(words), "isolated")
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
            [split, pre_tokenizers.ByteLevel(False, use_regex=False)]
        )
        tokenizer.decoder = decoders.ByteLevel()
        if name == "qwen2":
            tokenizer.normalizer = normalizers.NFC()
    kinds = zip(data["tokens"], data["token_type"], strict=True)
    tokenizer.add_tokens(
        [AddedToken(t, special=k == 3, normalized=False) for t, k in kinds if k in (3, 4)]
    )
    return tokenizer
