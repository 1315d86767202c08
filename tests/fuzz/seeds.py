"""seeds.py FOLDER: writes a starting corpus for each fuzzer into a folder of its name. The inputs
are small valid files, mostly from the writers in support/, so that fuzzing gets past a parser's
first checks."""

import json
import sys
from pathlib import Path
from typing import Any

from arrays import save_npy
from checkpoints import (
    FIXTURES,
    LLAMA,
    Attention,
    attention_tensors,
    llama_config,
    write_safetensors,
)
from gguf_files import Stored, convert, tokenizer_keys
from schemas import Schemas
from texts import GEMMA_TEMPLATE, TEMPLATES, tokenizer_variant
from vocabularies import WORDS

MODELS = Path(__file__).parents[2] / "models"
SPEC = """{name: a.b, architecture: needle3, weights: random, d_model: 16, num_heads: 2, num_layers: 3,
 vocab_size: 9, engram_layers: [1], engram_slots: 3, sliding_window: 5, global_layers: [0], kv_bits: "8",
 tiles: {rows: 16}, outputs: [static], target: cortex-m7, ram_limit: 9 MiB, rope_theta: 1e4}"""
OURS = '$let x = 1 + 2 * (3 < 4 ? 5 : -6)\n$for i in range(2)\n  $if i && x\n    ${pad(i)}$\\\n  $else\n    $include "a"\n  $end\n$end\n'
CALLS: list[tuple[Any, Any]] = [
    ({"pattern": r"(?i)^\p{Lu}[\P{N}[:alpha:]]{1,3}\b(?<!a(?=b))(?s:.|$)(?#c)\u{e9}?\z"}, "Ab "),
    ({"pattern": r"(?xm)^(?<n>a|\x41)*? (?>\k<n>b?+) (?!\1) (?<=(b))\B"}, "aabb"),
    ({"contains": {"$ref": "#/a"}, "maxContains": 1, "unevaluatedItems": {"enum": [1]}}, [1, 2]),
    ({"patternProperties": {r"(.)\1": {"not": {"items": {}}}}, "oneOf": [{}]}, {"aa": [1]}),
]

# A call in each row of generator/import/chat/syntaxes.c, and its style. 0xFF marks a special token.
SYNTAXES = [
    (19, rb"""[f(s="a\n\u00e9", n=None, l=[{'k': (True, 1.5)}]), f(e=1)]"""),
    (12, rb"[f(s='it's', a='C:\new', e='on')]"),
    (3, b'<function=f>\n<parameter=a>\n[1, {"k": "</"}]\n</parameter>\n</function>'),
    (15, b' name="f">\xff<param name="s"><![CDATA[a<b]]>\xff</param>\xff</function>'),
    (32, b'call:f{l:[{k:\xff<|"|>a\xff<|"|>}],n:12,s:<|"|>b<|"|>}'),
    (34, b'call:f{"a": {b:<escape>c<escape>}, n:null}'),
]


def call_of(schema: Any, value: Any) -> str:
    """A tool with one argument, and a value for it."""
    tool = {"name": "t", "parameters": {"properties": {"x": schema}}}
    return f"{json.dumps([tool])}\0{json.dumps({'x': value})}"


def tokenizers() -> list[str]:
    plain = tokenizer_variant("bos")
    plain["model"] |= {"vocab": {"a": 3, "b": 4, "ab": 5, "Ġ": 6}, "merges": [["a", "b"]]}
    split = {"type": "Split", "pattern": {"Regex": WORDS % ""}, "behavior": "Isolated"}
    steps = [split, {"type": "ByteLevel", "use_regex": False, "add_prefix_space": False}]
    newer = {
        "normalizer": {"type": "NFC"},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
    }
    vocab = {f"<0x{i:02X}>": i for i in range(256)} | {"▁": 256, "a": 257, "▁a": 258}
    pieces = {
        "model": {"byte_fallback": True, "vocab": vocab, "merges": ["▁ a"]},
        "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "split": False},
        "added_tokens": [{"id": 259, "content": "<a>", "lstrip": True}],
    }
    whole = plain | newer | {"model": plain["model"] | {"ignore_merges": True}}
    return [json.dumps(t, separators=(",", ":")) for t in (plain, whole, pieces)]


def gguf_files() -> list[bytes]:
    tiny = {"hidden_size": 2, "num_attention_heads": 1, "num_key_value_heads": 1, "head_dim": 2}
    tiny |= {"intermediate_size": 2, "block_ff_dim": 3, "block_multiple_of": 1, "vocab_size": 6}
    words: dict[str, Any] = {
        "model": "gpt2",
        "tokens": ["a", "b", "ab", "<a>", "<b>", "c"],
        "merges": ["a b"],
    }
    words |= {"token_type": [1, 1, 1, 3, 4, 5], "bos_token_id": 3, "eos_token_id": 3}
    chat = {"tokenizer.chat_template": TEMPLATES["chatml"], "general.sampling.temp": 0.5}
    cuts = {"gemma3": "smollm", "smollm3": "llama-bpe", "granite": "tekken", "lfm2": "qwen2"}
    models = [
        convert(LLAMA[name] | tiny).changed(tokenizer_keys(words | {"pre": pre}) | chat)
        for name, pre in cuts.items()
    ]
    tokens = [*(f"<0x{i:02X}>" for i in range(256)), "▁", "a", "▁a"]
    pieces = {"model": "llama", "tokens": tokens, "scores": [0.0] * 258 + [-1.0]}
    model = convert(LLAMA["qwen2"] | tiny | {"vocab_size": len(tokens)})
    models.append(model.changed(tokenizer_keys(pieces) | chat))
    model = convert(
        llama_config(1, 1, 256, head_dim=2, intermediate_size=1, vocab_size=1, num_hidden_layers=1)
    )
    for (name, stored), kind in zip(
        list(model.tensors.items()), (14, 2, 12, 20, 11, 1, 7, 10, 23, 30, 13), strict=True
    ):
        model.tensors[name] = Stored(stored.shape, kind, bytes(len(stored.data) // 2))
    return [model.pack() for model in (*models, model)]


def main(folder: Path) -> None:
    made = [Schemas(seed).whole() for seed in range(40)]
    tools = (MODELS / "tiny-home/tools.json").read_text()
    seeds: dict[str, list[Any]] = {
        "spec": [SPEC, *(path.read_text() for path in MODELS.glob("*.yaml"))],
        "cact": [path.read_bytes() for path in FIXTURES.glob("needle/*.cact")],
        "tokenizer": tokenizers(),
        "template": [GEMMA_TEMPLATE, OURS, *TEMPLATES.values()],
        "json": [json.dumps(schema) for schema, _ in made],
        "schema": [
            tools,
            *(call_of(schema, value) for schema, value in CALLS),
            *(f"{json.dumps(schema)}\0{json.dumps(make())}" for schema, make in made),
        ],
        "calls": [bytes([row + 128, style]) + text for row, (style, text) in enumerate(SYNTAXES)],
        "safetensors": [],
        "gguf": gguf_files(),
    }
    for name, contents in seeds.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number, content in enumerate(contents):
            (folder / name / str(number)).write_bytes(
                content.encode() if isinstance(content, str) else content
            )
    write_safetensors(folder / "safetensors/0", attention_tensors(Attention(2, 1, 2, 2)), "F16")
    save_npy(folder / "npy/0", range(6), (1, 2, 3))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
