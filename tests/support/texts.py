"""The texts, tokenizer variants and chat templates on which tokenizing and prompts are tested. The
oracles compute the expected ids from the same values that the tests give to needlegen."""

import json
import random
import re
from typing import Any

from checkpoints import FIXTURES, Config

TEXTS = [
    "It was the best of times; they've said it's so, and I'd agree.",
    "I'LL   go \t\n",
    "a  12345\n\n b",
    'def f(x):\n\tif x >= 0x1F:  # note\r\n        return {"k": [1.5e-3, None]}\n',
    "今天天气很好。東京タワーへ行きます。한국어도 됩니다 ١٢٣ ½ Ⅻ",
    "👩‍👩‍👧 🇫🇷 ok👍🏽!! café e\u0301 ﬁ",
    "   ",
    " \u00a0\u2003x\u3000\u3000y \n \n\n\n  z\x1c\x1d\u0085 ",
    "nul\0 and \x04\x06 bytes\ufeff",
    "<|im_start|>user\nhi <|im_end|> <|im_end <|endoftext|><|endoftext|>",
    "one <new> two<new>  <left>  <right>  x <w12> <w123><w4999> <w5000> ab<late>c",
    "'''s'sd 're 'x",
    "a" * 300 + " " * 70 + "=" * 99,
    "",
]


def random_texts(count: int) -> list[str]:
    pieces = [
        *"  \n\t'stre ldma019.,!é中😀²\u00a0\u0301",
        "<|im_end|>",
        "<new>",
        "<left>",
        "<right>",
        " the",
    ]
    draw = random.Random("texts").random
    return [
        "".join(pieces[int(draw() * len(pieces))] for _ in range(1 + int(draw() * 40)))
        for _ in range(count)
    ]


ALL_TEXTS = TEXTS + random_texts(60)


def tokenizer_variant(name: str) -> Config:
    tokenizer: Config = json.loads((FIXTURES / "tokenizer.json").read_text())
    model, steps = tokenizer["model"], tokenizer["pre_tokenizer"]["pretokenizers"]

    def add(content: str, **flags: bool) -> None:
        plain = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized", "special"), False)
        number = len(model["vocab"]) + len(tokenizer["added_tokens"]) - 3
        tokenizer["added_tokens"].append({"id": number, "content": content} | plain | flags)

    if name == "one-added":
        add("<new>")
        model["merges"] = [" ".join(pair) for pair in model["merges"]]
        steps[0]["individual_digits"] = False
    elif name == "many-added":
        for number in range(5000):
            add(f"<w{number}>")
        add("<left>", lstrip=True)
        add("<right>", rstrip=True)
        add("ab<la", normalized=True)
        add("<late>")
        tokenizer["pre_tokenizer"] = steps[1]
    elif name == "bos":
        single: list[Any] = [
            {"SpecialToken": {"id": "<|endoftext|>", "type_id": 0}},
            {"Sequence": {"id": "A", "type_id": 0}},
        ]
        special = {"id": "<|endoftext|>", "ids": [0], "tokens": ["<|endoftext|>"]}
        tokenizer["post_processor"] = {
            "type": "TemplateProcessing",
            "single": single,
            "pair": single,
            "special_tokens": {"<|endoftext|>": special},
        }
    return tokenizer


def with_markers(template: str) -> Config:
    """The plain tokenizer, with the template's special tokens as added tokens."""
    tokenizer = tokenizer_variant("plain")
    known = {token["content"] for token in tokenizer["added_tokens"]}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    markers = set(re.findall(r"<\|\w+\|>|</?(?:think|tool_call|tool_response)>", template))
    for number, marker in enumerate(sorted(markers - known), len(tokenizer["model"]["vocab"])):
        token = {"id": number, "content": marker, "special": "|" in marker}
        tokenizer["added_tokens"].append(token | flags)
    return tokenizer


TOKENIZERS = ["plain", "one-added", "many-added", "bos"]

TEMPLATES = {
    "chatml": (
        "{% for message in messages %}{{'<|im_start|>' + message['role'] + '\n' + message['content']"
        " + '<|im_end|>' + '\n'}}{% endfor %}"
        "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
    ),
    "laid-out": r"""{% for message in messages %}
  {% if loop.first and messages[0]["role"] != "system" %}
    {{- "<|im_start|>system\nSay \"ng_x\" ??/ */ ${1} \\ %s é<|im_end|>\n" -}}
  {% endif %}
  {{- "<|im_start|>" + message["role"] + "\n" + message["content"] + "<|im_end|>\n" }}
{%- endfor %}
{% if add_generation_prompt %}
  {{- "<|im_start|>assistant\n" -}}
{% endif %}
""",
}
# An answer with white space at an end is written anew by the next turn, which must seek back.
TRIMMING = TEMPLATES["chatml"].replace("message['content']", "message['content'] | trim")
SYSTEM = "Answer briefly.\nUse 2 words."
QUESTIONS = ["What is the capital of France?", "\n\n  starts with space, ends too "]
# As Gemma 3's: the system message opens the user's first turn.
GEMMA_TEMPLATE = r"""{{ bos_token }}
{%- set has_system = messages[0]['role'] == 'system' -%}
{%- for turn in (messages[1:] if has_system else messages) -%}
  {{ '<start_of_turn>' + ('user' if loop.index0 % 2 == 0 else 'model') + '\n' }}
  {%- if loop.first and has_system and messages[0]['content'] is string -%}
    {{ messages[0]['content'] ~ '\n\n' }}
  {%- endif -%}
  {{ turn['content'] | trim }}{{ '<end_of_turn>\n' }}
{%- endfor -%}
{%- if add_generation_prompt -%}{{ '<start_of_turn>model\n' }}{%- endif -%}
"""
