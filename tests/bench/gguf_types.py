"""Measures programs that are built from quantised GGUF files. llama.cpp quantises SmolLM2 to each of
its types. One table gives the KL divergence from float32 of the file's own weights, run in
transformers, and that of needlegen's build of the file. The other has the speed of both engines."""

import json
import tempfile
from pathlib import Path

import numpy as np

import llama_peer
import speed
from chat_models import MODELS, PROSE, SMALLEST, checkpoint
from checkpoints import FIXTURES
from measure import NEEDLEGEN, ROOT, WORK, chosen, row, run, table
from support import UNSANITIZED
from texts import ALL_TEXTS

TYPES = "F32 F16 BF16 Q8_0 Q6_K Q5_K_M Q5_1 Q5_0 Q4_K_M Q4_1 Q4_0 IQ4_NL IQ4_XS Q3_K_M Q2_K"
IDS = PROSE[:1000]
# The smaller models' rows are no multiple of 256, so llama.cpp gives most of them other types.
LARGE = "smollm2-1.7b"


def save_exact(folder: Path, file: str | None, path: Path) -> Path:
    """The logits of transformers in float32; a GGUF file's weights are decoded by `gguf`."""
    import torch
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(folder, gguf_file=file, dtype=torch.float32)
    with torch.no_grad():
        np.save(path, model(torch.tensor([IDS])).logits[0].numpy())
    return path


def check_ids(program: Path) -> None:
    """Against those that `tokenizers` gives for the checkpoint."""
    expected = json.loads((FIXTURES / "smollm2.json").read_text())["texts"]
    texts = [*ALL_TEXTS, (FIXTURES / "prose.txt").read_text()]
    for text, ids in zip(texts, [*expected, PROSE], strict=True):
        if run(program, "--tokenize", stdin=text).stdout.split() != list(map(str, ids)):
            raise SystemExit(f"the ids differ for {text[:80]!a}")


def measure(file: Path, exact: Path) -> list[object]:
    folder, logits = file.parent, file.with_name("logits.npy")
    program = Path(run(NEEDLEGEN, file, "-o", folder / "out", "--cc", UNSANITIZED).stdout.strip())
    check_ids(program)
    (folder / "ids.txt").write_text(" ".join(map(str, IDS)))
    run(program, "--ids", folder / "ids.txt", "--logits", logits)
    ours = float(run(ROOT / "build/tests/divergence", exact, logits).stdout)
    save_exact(folder, file.name, logits)
    own = float(run(ROOT / "build/tests/divergence", exact, logits).stdout)
    info = json.loads(run(program, "--info").stdout)
    sizes = file.stat().st_size / 1e6, info["weight_bytes"] / 1e6
    return [
        sizes[0],
        f"{own:.4f}",
        f"`{info['dtype']}`",
        sizes[1],
        f"{ours:.4f}",
        f"{ours - own:+.4f}",
    ]


def errors() -> None:
    title = f"From GGUF, mean KL divergence from float32 over {len(IDS):,} tokens"
    table(title, "Model", "Type", "File, MB", "KL of the file", "Built as", "MB", "KL", "Added")
    for name in chosen("BENCH_MODELS", (SMALLEST, LARGE)):
        with tempfile.TemporaryDirectory(dir=WORK) as scratch:
            whole, file = llama_peer.unquantised(checkpoint(name)), Path(scratch, "model.gguf")
            exact = save_exact(checkpoint(name), None, Path(scratch, "exact.npy"))
            for kind in chosen("BENCH_TYPES", TYPES.split()):
                cells = measure(llama_peer.quantise(whole, kind, file), exact)
                row(MODELS[name].title, kind, *cells)


def rates() -> None:
    columns = "Model", "Weights", "Threads", "Work", "needlegen", llama_peer.NAME, "Speedup"
    table("From the same GGUF file, tokens a second", *columns)
    for kind in chosen("BENCH_TYPES", ("Q4_K_M", "Q5_K_M", "Q6_K", "IQ4_NL")):
        speed.compare(LARGE, kind, [speed.client(LARGE, kind, NEEDLEGEN)], 1, [llama_peer])
