"""Writes stand-ins for Gemma 3 270M's files, so that tests can cover that model without downloading
it. They have the released sizes, settings and 6,415 added tokens, the last of which has no
embedding. The rest of the vocabulary and the weights are made up."""

import itertools
import json
from pathlib import Path

from checkpoints import RELEASED, Config, write_llama
from texts import GEMMA_TEMPLATE

SIZE = 262144
UNEMBEDDED = "<image_soft_token>"
CONFIG = RELEASED["gemma3-270m"] | {
    "_sliding_window_pattern": 6,
    "architectures": ["Gemma3ForCausalLM"],
    "attention_bias": False,
    "attn_logit_softcapping": None,
    "bos_token_id": 2,
    "eos_token_id": 1,
    "final_logit_softcapping": None,
    "hidden_activation": "gelu_pytorch_tanh",
    "layer_types": (["sliding_attention"] * 5 + ["full_attention"]) * 3,
    "pad_token_id": 0,
    "query_pre_attn_scalar": 256,
    "rope_local_base_freq": 10000.0,
    "rope_scaling": None,
    "use_bidirectional_attention": False,
}
THIN = CONFIG | {
    "hidden_size": 4,
    "intermediate_size": 16,
    "head_dim": 8,
    "num_hidden_layers": 2,
    "layer_types": ["sliding_attention", "full_attention"],
}
TEXTS = [
    "a bad  cabbage\n\n\nfaced\t\ta ▁▁hedge 🙂",
    "<bos><start_of_turn>user\n<table><td>hi</td><unused0><unused6241>[multimodal]<end_of_turn>",
    "<start_of_image><end_of_image><mask><pad> <image_soft",
]
QUESTION = "Is a <b>badge</b>\n\nbig?"
SPECIAL = {0, 1, 2, 3, 105, 106, 255999, 256000, SIZE}
TAGS = [
    "table caption thead tbody tfoot tr th td",
    "h1 h2 h3 h4 h5 h6 blockquote",
    "strong em b i u s sub sup code",
    "a html body img span bbox ul li div iframe footer",
]


def added_tokens() -> dict[int, str]:
    unused = [f"<unused{i}>" for i in range(6242)]
    low = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>", "[multimodal]", *unused[:99]]
    low += ["<start_of_turn>", "<end_of_turn>"]
    low += ["\n" * n for n in range(1, 32)] + ["▁" * n for n in range(2, 32)]
    low += [f"<{slash}{tag}>" for tags in TAGS for slash in ("", "/") for tag in tags.split()]
    high = ["\t" * n for n in range(1, 32)]
    high += ["<start_of_image>", "<end_of_image>", *unused[99:], UNEMBEDDED]
    return dict(enumerate(low)) | dict(enumerate(high, SIZE + 1 - len(high)))


def made_up_pieces() -> tuple[list[str], list[list[str]]]:
    """Bytes at their released ids, characters, and then ever longer words."""
    words = ("".join(w) for n in range(2, 7) for w in itertools.product("abcdefghi▁", repeat=n))
    added = added_tokens()
    plain = itertools.chain(
        (f"<0x{byte:02X}>" for byte in range(256)),
        map(chr, range(33, 127)),
        "▁",
        (word for word in words if "▁" not in word[1:]),
    )
    pieces = [added.get(i) or next(plain) for i in range(SIZE)]
    return pieces, [[p[:-1], p[-1]] for i, p in enumerate(pieces) if i > 588 and i not in added]


def tokenizer(pieces: list[str], merges: list[list[str]]) -> Config:
    added = added_tokens()
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    bos, text = {"SpecialToken": {"id": "<bos>", "type_id": 0}}, {"id": "A", "type_id": 0}
    return {
        "version": "1.0",
        "added_tokens": [
            {"id": i, "content": token, **flags, "special": i in SPECIAL}
            for i, token in added.items()
        ],
        "normalizer": {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
        "pre_tokenizer": {
            "type": "Split",
            "pattern": {"String": " "},
            "behavior": "MergedWithPrevious",
            "invert": False,
        },
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [bos, {"Sequence": text}],
            "pair": [bos, {"Sequence": text}, bos, {"Sequence": {"id": "B", "type_id": 1}}],
            "special_tokens": {"<bos>": {"id": "<bos>", "ids": [2], "tokens": ["<bos>"]}},
        },
        "model": {
            "type": "BPE",
            "unk_token": "<unk>",
            "fuse_unk": True,
            "byte_fallback": True,
            "vocab": {added.get(i, piece): i for i, piece in enumerate(pieces)},
            "merges": merges,
        },
    }


def write_text_files(folder: Path, pieces: list[str], merges: list[list[str]]) -> None:
    settings = {f"{name}_token": f"<{name}>" for name in ("bos", "eos", "pad", "unk")}
    files = {
        "tokenizer.json": tokenizer(pieces, merges),
        "tokenizer_config.json": settings
        | {"tokenizer_class": "GemmaTokenizer", "image_token": UNEMBEDDED},
        "generation_config.json": {"bos_token_id": 2, "eos_token_id": [1, 106]},
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    (folder / "chat_template.jinja").write_text(GEMMA_TEMPLATE)


def write_for_converter(folder: Path, size: int) -> None:
    """The first `size` made-up pieces, as llama.cpp's converter wants them for Gemma 4: with a
    decoder, and with no added token that lacks an embedding or is not special."""
    pieces, merges = made_up_pieces()
    kept = set(pieces[:size])
    write_text_files(folder, pieces[:size], [pair for pair in merges if "".join(pair) in kept])
    whole, settings = (folder / f"tokenizer{end}.json" for end in ("", "_config"))
    content = json.loads(whole.read_text())
    content["added_tokens"] = [
        t for t in content["added_tokens"] if t["id"] < size and t["special"]
    ]
    content["decoder"] = {"type": "Sequence", "decoders": [{"type": "ByteFallback"}]}
    whole.write_text(json.dumps(content))
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"image_token": None}))


def write_thin(folder: Path) -> Path:
    """The whole vocabulary over two narrow layers."""
    write_text_files(write_llama(folder, THIN), *made_up_pieces())
    return folder
