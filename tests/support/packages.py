"""What the tests of the Python wheel, the Java class and the JavaScript module share: a small chat
model, jobs that are long enough to be cancelled, and functions that run the programs in
clients/."""

import json
from pathlib import Path
from typing import Any
from unittest import TestCase

from checkpoints import LLAMA, write_llama, write_tokenizer
from support import ROOT, succeed
from texts import TEMPLATES, tokenizer_variant

# In front of a compiler, this makes a model that crashes if it gets far into a sequence. Unless
# it is stopped, ENDLESS_PROMPT gets that far, and so does an answer that is constrained to ENDLESS.
TRIPWIRE = "tripwire-cc"
ENDLESS_PROMPT = "so on " * 70000
ENDLESS = {"type": "array", "items": {"const": 1}, "minItems": 100_000}
TIMER = "Set a timer for 12 minutes"


def chat_model(folder: Path, **more: object) -> dict[str, Any]:
    """The keys of a small one with a long context. A prompt needs no attention in the last layer,
    so it takes a second layer to make a long one slow."""
    config = LLAMA["chat"] | {"vocab_size": 640, "max_position_embeddings": 1 << 18}
    weights = write_llama(folder, config | {"num_hidden_layers": 2} | more)
    write_tokenizer(weights, tokenizer_variant("plain"), TEMPLATES["chatml"])
    return {"weights": weights, "max_seq_len": 1 << 18}


def compile_java(folder: Path, classes: Path, client: str = "Talk.java") -> Path:
    sources = folder / "ModelSession.java", ROOT / "tests/clients" / client
    succeed("javac", "--release", 8, "-Xlint:all,-options", "-Werror", "-d", classes, *sources)
    return classes


def talk(classes: Path, library: Path, *arguments: str, **more: Any) -> dict[str, str]:
    """The outcomes of clients/Talk.java. What -Xcheck:jni finds is on standard output too."""
    flags = "-Xcheck:jni", "-Xint", f"-Djava.library.path={library}"
    lines = succeed("java", *flags, "-cp", classes, "Talk", *arguments, **more).out.split("\n")[:-1]
    assert all("\t" in line for line in lines), lines
    return dict(line.split("\t", 1) for line in lines)


def run_module(folder: Path, script: str, **more: Any) -> Any:
    """The JSON that a module prints under Node."""
    return json.loads(succeed("node", "--input-type=module", "-e", script, cwd=folder, **more).out)


def check_worker(case: TestCase, out: dict[str, Any], printed: str) -> None:
    """`out` is from clients/worker.mjs, and `printed` the program's answer with the same seed.
    The module is built with TRIPWIRE, so an answer that went on after its abort would crash it."""
    case.assertGreater(out.pop("pieces"), 5)
    case.assertEqual([f"{text}\n" for text in out.pop("texts")], [printed] * 3)
    stopped = ["AbortError", "7"]
    expected = {
        "restored": [True, True],
        "answer": stopped,
        "prompt": stopped,
        "many": stopped,
        "choose": stopped,
        "answered": [["7", 0], ["7", 1]],
        "queued": stopped,
        "early": stopped,
        "here": "AbortError",
        "left": "7",
        "thrown": ["RangeError", "7"],
        "option": "TypeError",
        "closed": ["the model is closed"] * 2,
        "loading": "AbortError",
    }
    case.assertEqual(out, expected)
