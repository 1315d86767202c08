"""Small embedding models, and a writer of them as sentence-transformers saves one. The weights come
from a seed, as those of checkpoints.py do."""

import json
from pathlib import Path
from typing import NamedTuple

import configs
from checkpoints import (
    FIXTURES,
    Config,
    Tensors,
    llama_tensors,
    noise,
    write_llama,
    write_safetensors,
)
from texts import TEMPLATES, tokenizer_variant

END, START = "<|endoftext|>", "<|im_start|>"
SMALL = {"hidden_size": 42, "intermediate_size": 72, "vocab_size": 640, "eos_token_id": 0}
LEGACY_MODES = "cls_token mean_tokens max_tokens mean_sqrt_len_tokens weightedmean_tokens lasttoken"


class Embedder(NamedTuple):
    config: Config
    pooling: Config
    prompts: dict[str, str]
    around: tuple[str | None, str | None]  # the special tokens before a text and after it
    dense: tuple[int, ...] = ()
    normalises: bool = True
    default_prompt: str | None = None
    max_seq_length: int | None = None


def legacy_pooling(mode: str) -> Config:
    flags = {f"pooling_mode_{name}": name == mode for name in LEGACY_MODES.split()}
    return {"word_embedding_dimension": SMALL["hidden_size"], **flags, "include_prompt": True}


QWEN = Embedder(
    configs.QWEN3_EMBEDDING
    | SMALL
    | {"num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2}
    | {"head_dim": 32, "bos_token_id": 0},
    legacy_pooling("lasttoken"),
    {
        "query": "Instruct: Given a web search query, retrieve relevant passages that answer the "
        "query\nQuery:",
        "document": "",
    },
    (None, END),
)
# It keeps the released window and context, and one period of the released layers.
GEMMA = Embedder(
    configs.EMBEDDING_GEMMA
    | SMALL
    | {"num_hidden_layers": 6, "layer_types": configs.EMBEDDING_GEMMA["layer_types"][:6]}
    | {"head_dim": 8, "query_pre_attn_scalar": 8},
    legacy_pooling("mean_tokens"),
    {"query": "task: search result | query: ", "document": "title: none | text: "},
    (START, END),
    dense=(168, 42),
    max_seq_length=2048,
)
EMBEDDERS = {
    "qwen3-embedding": QWEN,
    "embeddinggemma": GEMMA,
    # The other choices that a fine-tuned model may make, and the newer form of its pooling.
    "other": QWEN._replace(
        config=QWEN.config | {"num_hidden_layers": 1, "head_dim": 8, "tie_word_embeddings": False},
        pooling={"embedding_dimension": 42, "pooling_mode": "mean", "include_prompt": True},
        around=(None, None),
        dense=(21,),
        normalises=False,
        default_prompt="query",
        max_seq_length=300,
    ),
}

PROSE = (FIXTURES / "prose.txt").read_text()
# Each text with its prompt's name. The last two are past EmbeddingGemma's window and its context.
REQUESTS = [
    ("What is the capital of France?", None),
    ("What is the capital of France?", "query"),
    ("  Paris, café 你好\n\nand 🙂 ", "document"),
    ("", None),
    (PROSE[:1500], "document"),
    (PROSE[:6000], None),
]
SHORTENED = 16  # the dimensions of one more vector, of the second request


def dense_tensors(case: Embedder) -> list[Tensors]:
    sizes = case.config["hidden_size"], *case.dense
    return [
        {"linear.weight": noise(f"dense {i}", (sizes[i + 1], sizes[i]), sizes[i] ** -0.5)}
        for i in range(len(case.dense))
    ]


def tokenizer(case: Embedder) -> Config:
    plain = tokenizer_variant("plain")
    ids = {token["content"]: token["id"] for token in plain["added_tokens"]}
    first, last = ([{"SpecialToken": {"id": t, "type_id": 0}}] if t else [] for t in case.around)
    a, b = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
    plain["post_processor"] = {
        "type": "TemplateProcessing",
        "single": [*first, a, *last],
        "pair": [*first, a, b, *last],
        "special_tokens": {t: {"id": t, "ids": [ids[t]], "tokens": [t]} for t in case.around if t},
    }
    return plain


def write_modules(folder: Path, case: Embedder) -> Path:
    """All but the transformer's own config and weights."""
    kinds = [
        "Transformer",
        "Pooling",
        *["Dense"] * len(case.dense),
        *["Normalize"] * case.normalises,
    ]
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "chat_template": TEMPLATES["chatml"]}
    files: dict[str, object] = {
        "modules.json": [
            {"idx": i, "name": str(i), "path": f"{i}_{kind}" if i else ""}
            | {"type": f"sentence_transformers.models.{kind}"}
            for i, kind in enumerate(kinds)
        ],
        "1_Pooling/config.json": case.pooling,
        "config_sentence_transformers.json": {
            "prompts": case.prompts,
            "default_prompt_name": case.default_prompt,
            "similarity_fn_name": "cosine",
        },
        "tokenizer.json": tokenizer(case),
        "tokenizer_config.json": settings | {"pad_token": END, "eos_token": "<|im_end|>"},
    }
    if case.max_seq_length:
        files["sentence_bert_config.json"] = {
            "max_seq_length": case.max_seq_length,
            "do_lower_case": False,
        }
    for i, tensors in enumerate(dense_tensors(case), 2):
        (folder / f"{i}_Dense").mkdir()
        write_safetensors(folder / f"{i}_Dense/model.safetensors", tensors)
        outputs, inputs = tensors["linear.weight"].shape
        files[f"{i}_Dense/config.json"] = {
            "in_features": inputs,
            "out_features": outputs,
            "bias": False,
            "activation_function": "torch.nn.modules.linear.Identity",
        }
    (folder / "1_Pooling").mkdir()
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content, indent=1))
    return folder


def transformer_tensors(case: Embedder) -> Tensors:
    return llama_tensors({"tie_word_embeddings": True} | case.config)


def write_embedder(folder: Path, case: Embedder) -> Path:
    """The released models' tensors lack the prefix "model.", as they have no LM head."""
    tensors = {name.removeprefix("model."): t for name, t in transformer_tensors(case).items()}
    return write_modules(write_llama(folder, case.config, tensors), case)
