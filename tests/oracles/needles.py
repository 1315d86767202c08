"""needles.py FOLDER [NAME...]: writes the named archives of support/archives.py with Needle's own
exporter, and beside each the results of Needle's own model code. With no name, it writes the small
archives that belong to the release of Needle which is on the path."""

import io
import json
import random
import sys
import tempfile
from pathlib import Path
from typing import Any

import jax
import numpy as np
import sentencepiece
from needle.environments import smart_home
from needle.model import architecture, export, tokenizer

import upstream
from archives import ARCHIVES, LARGE, Archive
from arrays import save_npy, thin
from checkpoints import FIXTURES
from texts import ALL_TEXTS

# Mean and standard deviation, by the end of a name. Freshly initialised weights would hide mistakes
# in most of these parts.
VALUES = {
    "d1": (1, 0.3),
    "d2": (1, 0.3),
    "d3": (1, 0.3) if upstream.VERSION == 3 else (0.2, 0.1),
    "d4": (0.2, 0.1),
    "taps": (0.3, 0.3),
    "gain": (1, 0.3),
    "mhc_a_pre": (0.5, 0.2),
    "mhc_a_post": (0.5, 0.2),
    "mhc_a_res": (0.5, 0.2),
    "mhc_b_res": (0, 1),
    "probes": (0, 1),
    "query": (0, 1),
}


def perturb(parameters: Any, archive: Archive, width: int) -> Any:
    rng = np.random.default_rng(0)
    loudness = archive.embedding * width**0.5 or 1  # of the residual stream

    def make(path: Any, blank: Any) -> Any:
        name, last = "/".join(part.key for part in path), path[-1].key
        mean, deviation = VALUES.get("taps" if last.endswith("taps") else last, (0, 0.3))
        if last in ("kernel", "cond_v") or last.startswith(("mhc_phi", "w")):
            deviation = blank.shape[-2] ** -0.5
        elif last == "embedding":
            deviation = 0.7 if "engram" in name else loudness * width**-0.5
        if archive.mixing and last.startswith("mhc_phi"):
            deviation = archive.mixing[0]
        elif archive.mixing and last.startswith("mhc_a"):
            mean, deviation = archive.mixing[1], 0
        values = mean + deviation * rng.standard_normal(blank.shape, np.float32)
        if name == "embedding/embedding" and archive.embedding:
            values[::97, 5] = 88
        if "post_attn_norm" in name:
            return (1 + values) * loudness / 2 - 1
        adds = last == ("d4" if upstream.VERSION == 3 else "d3") or "value_proj" in name
        return np.asarray(values * (loudness if adds else 1), np.float32)

    return jax.tree_util.tree_map_with_path(make, parameters)


def train_tokenizer(size: int, folder: Path) -> Any:
    rng = random.Random(0)
    prose = (FIXTURES / "prose.txt").read_text().splitlines()
    tools = [json.dumps(smart_home.TOOLS, separators=(",", ":"), default=lambda f: f._needle_tool)]
    words = ["".join(rng.choices("etaoinshrdlu", k=6)) for _ in range(size)]
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter((prose + tools + ["今天 é"]) * 20 + words),
        model_writer=model,
        model_type="bpe",
        vocab_size=size,
        byte_fallback=True,
        pad_id=0,
        eos_id=1,
        bos_id=2,
        unk_id=3,
        user_defined_symbols=tokenizer.CHAT_MARKERS,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        add_dummy_prefix=upstream.VERSION == 2,
        character_coverage=0.9999,
        minloglevel=2,
    )
    (folder / "tokenizer.model").write_bytes(model.getvalue())
    return tokenizer.SANTokenizer(str(folder / "tokenizer.model"))


def write(folder: Path, name: str) -> None:
    archive, path = ARCHIVES[name], folder / f"{name}.cact"
    assert archive.version == upstream.VERSION
    config = upstream.configure(archive.config)
    heads = upstream.HEADS + ["router"] * (name == "1-bit")
    heads = heads[:1] if name == "released-3" else heads
    parameters = perturb(upstream.blank_parameters(config, heads), archive, config.d_model)
    with tempfile.TemporaryDirectory() as scratch:
        words = train_tokenizer(config.vocab_size, Path(scratch))
        upstream.write(
            path,
            parameters,
            config,
            archive.bits,
            tokenizer=words,
            kv_window=archive.window,
            group=archive.group,
        )
    parameters = upstream.read(path, config, heads)
    window, ids = archive.window or architecture.kv_budget_window(config), archive.ids()
    encode = export.RefTokenizer.from_cact(path).encode
    expected = {"window": window, "texts": [encode(text) for text in ALL_TEXTS]}

    def save(label: str, weights: Any, shape: Any, sinks: tuple[int, ...]) -> None:
        for sink in sinks:
            values = thin(upstream.logits(weights, shape, ids, window, sink).flatten())
            save_npy(folder / f"{label}-{sink}.npy", values, [len(values)])
        if len(heads) > 1:
            expected[label] = upstream.heads(weights, shape, ids[:150], window, sinks[-1])

    save(name, parameters, config, archive.sinks)
    for depth in archive.rungs:
        rung = architecture.ladder_slice(parameters, config, depth)
        save(f"{name}{depth}", rung, architecture.ladder_config(config, depth), archive.sinks[-1:])
    (folder / f"{name}.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    ours = [name for name, case in ARCHIVES.items() if case.version == upstream.VERSION]
    for wanted in sys.argv[2:] or [name for name in ours if name not in LARGE]:
        write(Path(sys.argv[1]), wanted)
