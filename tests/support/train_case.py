"""The base class of tests of `needlegen train`, with a seeded model that is small enough to learn
a few examples by heart in seconds, and those examples."""

import json
import os

from calling import CallingCase, call
from chat_case import FAN, LIMA, SLOW, WEATHER, message, turn_with
from checkpoints import llama_config, write_llama, write_tokenizer
from support import BUILD, CC, NEEDLEGEN, succeed
from texts import TEMPLATES, with_markers

# LoRA leaves the LM head as it is, so that must be large enough for a token to near certainty.
CONFIG = llama_config(2, 1, 64, vocab_size=704, tie_word_embeddings=False, gains={"lm_head": 2})
CONFIG |= {"intermediate_size": 128, "max_position_embeddings": 2048}
WEIGHTS = "adapter/adapter_model.safetensors"
REFUSAL = "Sorry, I can't help with that."
SCHEMA = {"type": "object", "properties": {"age": {"type": "integer"}}, "required": ["age"]}
RESULT = '{"sky": "clear"}'
FOLLOW_UP = [message("user", "Weather in Lima"), turn_with(LIMA), message("tool", RESULT)]

# The fifth line of each kind is held out, so those that a test asks about again come first.
EXAMPLES = [
    {"query": "Weather in Lima", "calls": [LIMA]},
    {"query": "Slow fan, and Lima?", "calls": [SLOW, LIMA]},
    {"messages": [*FOLLOW_UP, message("assistant", "It is clear.")]},
    {"query": "Open the door", "calls": []},
    {"query": "Who are you?", "answer": "A small model."},
    {"query": "Ann is 31", "schema": SCHEMA, "answer": {"age": 31}},
    *({"query": f"Weather in Lima{end}", "calls": [LIMA]} for end in ("?", "!", ".", " now")),
    *({"query": f"Fan to {n}", "calls": [call("set_fan", speed=n)]} for n in range(1, 6)),
]


def as_lines(examples):
    return "".join(f"{json.dumps(example)}\n" for example in examples)


class TrainCase(CallingCase):
    template = TEMPLATES["chatml"]

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        os.environ["NEEDLEGEN_CACHE"] = str(cls.folder())
        cls.weights = write_llama(cls.folder(), CONFIG)
        write_tokenizer(cls.weights, with_markers(cls.template), cls.template)
        cls.tools_file = cls.tools([WEATHER, FAN])[1]
        cls.requests = cls.file("examples.jsonl", as_lines(EXAMPLES))

    @classmethod
    def base(cls, **keys):
        return cls.spec(**{"weights": cls.weights, "tools": cls.tools_file} | keys)

    @classmethod
    def command(cls, out, *flags, spec=None, requests=None):
        inputs = [spec or cls.base(), "--requests", requests or cls.requests]
        return [NEEDLEGEN, "train", *inputs, "-o", out, "--cc", " ".join(CC), *flags]

    @classmethod
    def train(cls, *flags, **inputs):
        """Returns the folder of the result, and the finished process."""
        out = cls.folder()
        return out, succeed(*cls.command(out, *flags, **inputs))

    def encode(self, spec, pairs):
        """Returns the `prompt` and `answer` ids that the trainer makes of each (messages, text,
        calls)."""
        given = [
            {"messages": json.dumps(m), "text": t, "calls": json.dumps(c)} for m, t, c in pairs
        ]
        job = self.file("job.json", json.dumps({"rank": 1, "pairs": given}))
        result = succeed(BUILD / "tests/trainer", spec, " ".join(CC), job.with_name("library"), job)
        rows = ([int(word) for word in line.split()] for line in result.out.splitlines())
        return [{"prompt": ids[:split], "answer": ids[split:]} for split, *ids in rows]
