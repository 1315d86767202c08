"""Qwen3-0.6B's geometry, with seeded weights and Qwen2's vocabulary, beside llama.cpp."""

import json
import shutil

import llama_peer
from checkpoints import write_tokenizer
from measure import NEEDLEGEN, WORK, against, alternate, ours, row, run, table, under
from support import released
from vocabularies import MODELS, real_tokenizer


def all_figures() -> None:
    folder, out = WORK / "qwen3-checkpoint", WORK / "qwen3"
    if not folder.exists():
        shutil.copytree(released("qwen3-0.6b"), folder)
        template = (MODELS / "templates/Qwen-Qwen3-0.6B.jinja").read_text()
        write_tokenizer(folder, json.loads(real_tokenizer("qwen2").to_str()), template)
    shutil.rmtree(out, ignore_errors=True)
    result = run("time", "-f", "%e %M", NEEDLEGEN, folder, "-o", out)
    cold, kibibytes = map(float, result.stderr.split()[-2:])
    memory, size = kibibytes * 1024 / 1e6, (folder / "model.safetensors").stat().st_size / 1e6
    peer = llama_peer.convert(folder, "qwen3", "Q8_0")
    table(
        "Qwen3-0.6B's geometry, `int8` beside Q8_0, one thread",
        "What",
        "needlegen",
        "llama.cpp",
        "Ratio or limit",
    )
    for name, work in ("decode", {"decode": 32}), ("prefill of 256", {"prefill": 256}):
        fast, *peers = alternate(
            ours(out / folder.name, 1, **work), *llama_peer.settings(peer, 1, **work)
        )
        row(f"{name}, tokens a second", fast, max(peers), against(fast / max(peers), 1.2))
    row("cold build, s", cold, "", under(cold, 120))
    row("its largest process, MB", memory, "", under(memory, 2 * size))
