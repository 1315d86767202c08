"""SmolLM2 beside llama.cpp."""

import json
import shutil
from pathlib import Path

from huggingface_hub import snapshot_download

import llama_peer
from measure import (
    NEEDLEGEN,
    ROOT,
    WORK,
    against,
    alternate,
    compile_spec,
    inspect,
    ours,
    resident_megabytes,
    row,
    run,
    seconds,
    table,
    under,
)

SPEC = ROOT / "models/smollm2.yaml"
PEERS = {"int8": "Q8_0", "int4": "Q4_0"}
WORKLOADS = [
    ("int8", "decode", {"decode": 64}, 1.4),
    ("int8", "prefill of 256", {"prefill": 256}, 1.5),
    ("int8", "decode after 2,048", {"decode": 32, "depth": 2048}, 2.2),
    ("int4", "decode", {"decode": 64}, 1.9),
    ("int4", "prefill of 256", {"prefill": 256}, 1.8),
]


def program(dtype: str) -> Path:
    return compile_spec(f"smollm2-{dtype}", SPEC.read_text().replace("int8", dtype))


def peer_model(quantisation: str) -> Path:
    patterns = ["*.json", "model.safetensors"]
    folder = snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=patterns)
    return llama_peer.convert(Path(folder), "smollm2", quantisation)


def speed() -> None:
    table(
        "SmolLM2, tokens a second", "Weights", "Work", "Threads", "needlegen", "llama.cpp", "Ratio"
    )
    for dtype, name, work, goal in WORKLOADS:
        own, peer = program(dtype), peer_model(PEERS[dtype])
        for threads in (1, 2):
            fast, *peers = alternate(
                ours(own, threads, **work), *llama_peer.settings(peer, threads, **work)
            )
            row(
                f"`{dtype}`, {PEERS[dtype]}",
                name,
                threads,
                fast,
                max(peers),
                against(fast / max(peers), goal),
            )


def quality() -> None:
    ids = json.loads((ROOT / "tests/fixtures/smollm2.json").read_text())["prose"][:2000]
    (WORK / "ids.txt").write_text(" ".join(map(str, ids)))
    exact, other = WORK / "exact.npy", WORK / "other.npy"

    def write_logits(dtype: str, path: Path) -> float:
        run(program(dtype), "--ids", WORK / "ids.txt", "--logits", path)
        return float(json.loads(run(program(dtype), "--info").stdout)["weight_bytes"] / 1e6)

    def divergence() -> float:
        return float(run(ROOT / "build/tests/divergence", exact, other).stdout)

    write_logits("float32", exact)
    table("SmolLM2, mean KL divergence from float32", "Weights", "MB", "KL", "llama.cpp", "KL")
    for dtype, quantisation in PEERS.items():
        size, own = write_logits(dtype, other), divergence()
        llama_peer.save_logits(peer_model(quantisation), ids, other)
        row(dtype, size, own, quantisation, divergence())


def footprint() -> None:
    folder = WORK / "cold"
    shutil.rmtree(folder, ignore_errors=True)
    figures = inspect(SPEC)
    cold, unchanged = (seconds(NEEDLEGEN, SPEC, "-o", folder) for _ in range(2))
    resident = resident_megabytes(folder / "smollm2", "--bench", "--prefill", 0, "--depth", 2048)
    allowed = (figures["weight_bytes"] + (2048 + 64) * figures["kv_bytes_per_token"]) / 1e6 + 20
    table("SmolLM2, footprint", "What", "Measured", "Limit")
    row("cold build, s", cold, under(cold, 60))
    row("unchanged build, s", unchanged, under(unchanged, 2))
    row("resident with 2,112 tokens cached, MB", resident, under(resident, allowed))
