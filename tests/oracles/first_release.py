"""first_release.py CHECKOUT: writes fixtures/first-release.tar.xz from the first release, commit
b5880b0, which must be built in CHECKOUT. The archive has that release's specs, examples, header, an
output folder and its program's answers. test_compatibility.py checks that they all still work."""

import json
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

from checkpoints import FIXTURES

SHAPE = "weights: random\nd_model: 32\nnum_heads: 4\nnum_kv_heads: 2\n"
ANSWER = {"type": "object", "properties": {"minutes": {"type": "integer"}}, "required": ["minutes"]}
FILES = {
    "model.yaml": "weights: tiny-home.cact\ntools: tools.json\nserve: true\n"
    "outputs: [executable, static, shared]\n",
    "layer.yaml": f"{SHAPE}architecture: attention\ncausal: true\noutputs: [executable, static]\n",
    "specs/gemma.yaml": f"""{SHAPE}Name: my-model\narchitecture: Gemma3\nseed: "7"\nnum_layers: 3
vocab_size: 99\nhead_dim: 16\nintermediate_size: 48\nrope_theta: 1e4\nsliding_window: 8
global_layers: [1]\nmax_seq_len: 128\ndtype: int4\nkv_bits: 8\nflash: false\nkernels: portable
tiles: {{rows: 16, tokens: 3, keys: 16}}\ntarget: cortex-m7\noutputs: [static]
flash_limit: 16 MiB\nram_limit: 9000000\n""",
    "specs/needle3.yaml": f"""{SHAPE}architecture: needle3\nnum_layers: 2\nvocab_size: 300
kv_window: 32\nmax_prefix: 64\nmhc_lanes: 2\nengram_layers: [1]\nengram_slots: 9\nqk_head_dim: 12
v_head_dim: 16\nqkv_conv_taps: 2\ndtype: float32\noutputs: [needle-abi]\n""",
    "system.txt": "The owner is Sam.\n",
    "schema.json": json.dumps(ANSWER),
    "ids.txt": "2 50 60 70 80 90",
}
TIMER = "--prompt 'Set a timer for 5 minutes'"
RUNS = [
    TIMER,
    "",
    f"{TIMER} --tools tools.json --only start_timer --show-tools --tool-index unused --threads 1",
    f"{TIMER} --system system.txt --max 60 --show-ids",
    f"{TIMER} --temperature 0.1 --top-k 5 --top-p 0.9 --seed 3",
    f"{TIMER} --schema schema.json",
    "--raw --prompt 'Turn on the' --max 2",
    "--tokenize",
    "--ids ids.txt --logits logits.npy --batch 2 --sink 1",
]
STDIN = "Turn on the kitchen light\n"


def output(folder: Path, *command: Any) -> str:
    return subprocess.check_output(command, cwd=folder, input=STDIN, text=True)


def main(checkout: Path, folder: Path) -> None:
    needlegen, scratch = checkout / "build/needlegen", folder / "scratch"
    (folder / "specs").mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    for name in "gqa", "needle-512", "needle-768":
        shutil.copy(checkout / f"models/{name}.yaml", folder / "specs")
    for name in "models/tiny-home.cact", "models/tiny-home/tools.json":
        shutil.copy(checkout / name, folder)
    shutil.copytree(checkout / "docs/examples", folder / "examples")
    output(folder, needlegen, "layer.yaml", "-o", "out")
    output(folder, needlegen, "model.yaml", "-o", scratch)
    shutil.copy(scratch / "model.h", folder / "examples")
    expected = {
        "specs": {
            path.name: json.loads(output(folder, needlegen, "inspect", path, "--json"))
            for path in sorted(folder.glob("specs/*"))
        },
        "stdin": STDIN,
        "runs": {flags: output(folder, scratch / "model", *shlex.split(flags)) for flags in RUNS},
    }
    (folder / "expected.json").write_text(json.dumps(expected, indent=1))
    shutil.rmtree(scratch)
    with tarfile.open(FIXTURES / "first-release.tar.xz", "w:xz") as archive:
        for path in sorted(folder.iterdir()):
            if path.name not in ("tiny-home.cact", "logits.npy"):
                archive.add(path, path.name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]).resolve(), Path(temporary))
