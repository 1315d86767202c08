"""Writes fixtures/quantised: what transformers gives with the weights that a build has rounded.

The weights are decoded from weights.bin, by the layout that generator/pack/pack.c describes. Each
model runs twice. The run with float activations is the reference. The other rounds the input of each
matrix as docs/architecture.md says, and its distance from the first is what that rounding adds.
"""

import json
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.linalg import hadamard
from transformers import AutoModelForCausalLM

from arrays import relative_error, save_npy, thin
from quantised import CONVOLUTIONS, HEADS, LAYERS, NEWER, REFERENCES, Quantised

NEEDLEGEN = Path(__file__).parents[2] / "build/needlegen"
GROUP, TILE_ROWS = 64, 16
SPARE_ROWS = 16  # after those of a table, so that a vector of scales can be loaded
ROTATION = hadamard(GROUP).astype(float)
# The largest level of an activation, and the largest norm of an octet of them before rounding.
# The second applies only where there are per-channel scales.
ACTIVATION_BOUNDS = {"int8": (127, 173.5), "int4": (82, np.inf)}

# For each matrix of a generated layer: the sizes of its columns, and the modules stacked in it.
# Where families name a module differently, the names are alternatives. A layer may lack some.
MATRICES = {
    "qkv_proj": ("qkv_scales", ["q_proj", "k_proj", "v_proj", "g_proj"]),
    "q_proj": ("qkv_scales", ["q_proj", "g_proj"]),
    "kv_proj": ("qkv_scales", ["k_proj", "v_proj"]),
    "o_proj": ("o_scales", ["o_proj|out_proj"]),
    "conv_in_proj": ("conv_in_scales", ["in_proj"]),
    "conv_out_proj": ("conv_out_scales", ["out_proj"]),
    "delta_in_proj": ("delta_in_scales", ["in_proj_qkv", "in_proj_z"]),
    "delta_rates_proj": ("delta_in_scales", ["in_proj_b", "in_proj_a"]),
    "delta_out_proj": ("delta_out_scales", ["out_proj"]),
    "per_layer_gate": ("per_layer_gate_scales", ["per_layer_input_gate"]),
    "per_layer_out": ("per_layer_out_scales", ["per_layer_projection"]),
    "gate_up_proj": ("gate_up_scales", ["gate_proj|w1", "up_proj|w3"]),
    "down_proj": ("down_scales", ["down_proj|w2"]),
}


def round_up(count: int, step: int) -> int:
    return -(-count // step) * step


class Source:
    """A generated file, whose declarations say where its weights are in the blob."""

    def __init__(self, path: Path) -> None:
        self.blob = path.with_name("weights.bin").read_bytes()
        self.byte_scales = "bit_block" in path.with_name("kernels.h").read_text()
        found = re.findall(
            r"const (\w+) = \w+_AT\((\d+)\); /\*(?:.* of (\d) bits)?", path.read_text()
        )
        self.places = {name: (int(offset), int(bits or 8)) for name, offset, bits in found}
        # The offsets of Gemma 4's per-layer projection and table are arguments.
        for name, offset in re.findall(
            r"_(matrix|table)_\w+\(.*BYTES_AT\((\d+)\)", path.read_text()
        ):
            self.places[f"per_layer_{name}"] = int(offset), 8

    def floats(self, name: str, count: int, default: float) -> Any:
        if name not in self.places:
            return np.full(count, default)
        return np.frombuffer(self.blob, "<f4", count, self.places[name][0]).astype(float)

    def scales(self, offset: int, shape: tuple[int, int, int], in_bytes: bool) -> Any:
        """Bytes follow their tile's units, of which each row has one."""
        tiles, groups, height = shape
        half_rows, byte_rows = (1, groups) if in_bytes else (groups, 0)
        record = np.dtype([("", "<u2", (half_rows, height)), ("", "u1", (byte_rows, height))])
        stored = np.frombuffer(self.blob, record, tiles, offset)
        units = (stored["f0"].astype("<u4") << 16).view("<f4")
        return units * stored["f1"] if in_bytes else units

    def matrix(self, name: str, rows: int, columns: int, height: int = TILE_ROWS) -> Any:
        """Its rows, rotated back. A table has tiles of one row, in one plane."""
        offset, bits = self.places[name]
        tiles, groups = round_up(rows, height) // height, round_up(columns, GROUP) // GROUP
        rows, planes = tiles * height, 1 if height == 1 else bits if 8 % bits else 4
        size = rows * groups * GROUP * bits // 8
        dealt = np.frombuffer(self.blob, np.uint8, size, offset)
        words = dealt.reshape(planes, tiles, -1, height, 4).transpose(1, 3, 2, 0, 4)
        # Over the words of 32 columns, byte b holds column b of each of eight steps, end to end.
        fields = words.reshape(rows, -1, bits, 4).swapaxes(2, 3)
        digits = np.unpackbits(fields, axis=3, bitorder="little").reshape(rows, -1, 4, 8, bits)
        levels = (digits @ 2 ** np.arange(bits)).swapaxes(2, 3).reshape(rows, groups, GROUP)
        values = levels.astype(np.int8) if bits == 8 else levels - (2**bits - 1) / 2
        scales = self.scales(offset + size, (tiles, groups, height), self.byte_scales and bits < 8)
        scaled = values * scales.swapaxes(1, 2).reshape(rows, groups, 1)
        return (scaled @ ROTATION).reshape(rows, -1)[:, :columns]


def round_activations(rows: Any, largest: int, norm: float) -> Any:
    columns = rows.shape[-1]
    padded = np.pad(rows, [(0, 0), (0, -columns % GROUP)])
    rotated = padded.reshape(len(rows), -1, GROUP) @ ROTATION
    octets = np.linalg.norm(rotated.reshape(len(rows), -1, 4, 4, 2, 2), axis=(3, 5))
    steps = np.maximum(abs(rotated).max(axis=2) / largest, octets.max(axis=(2, 3)) / norm)[
        ..., None
    ]
    rounded = np.rint(rotated / steps) * steps
    return (rounded @ ROTATION / GROUP).reshape(len(rows), -1)[:, :columns]


class Reference:
    """transformers' model, with the weights of the build in `source`."""

    def __init__(self, checkpoint: Path, source: Path) -> None:
        self.model: Any = AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
        # For each module: the weights that meet rounded activations, and their columns' sizes.
        self.rounded: dict[Any, tuple[Any, Any]] = {}
        for number, layer in enumerate(self.model.model.layers):
            self.load_layer(layer, Source(source / f"layer_{number:02}.c"))
        self.load_ends(Source(source / "kernels.c"))
        linear = {m for m in self.model.modules() if isinstance(m, torch.nn.Linear)}
        assert linear == self.rounded.keys()

    @staticmethod
    def replace(module: Any, weights: Any, bits: int) -> None:
        """A fault in packing must not become part of the reference. A group's levels span about
        five standard deviations, so rounding costs 1.5 / 2**bits; calibration trades up to as much
        again for a smaller error in the outputs."""
        original = module.weight.detach().numpy()
        error = np.linalg.norm(weights - original) / np.linalg.norm(original)
        assert error < 3 / 2**bits, (module, bits, error)
        module.weight = torch.nn.Parameter(torch.tensor(weights).float(), requires_grad=False)

    def load_layer(self, layer: Any, source: Source) -> None:
        named = {name.rpartition(".")[2]: module for name, module in layer.named_modules()}
        for name in MATRICES.keys() & source.places.keys():
            scales, parts = MATRICES[name]
            modules = [named[n] for part in parts for n in part.split("|") if n in named]
            starts = np.cumsum([0, *(round_up(m.out_features, TILE_ROWS) for m in modules)])
            sizes = source.floats(scales, modules[0].in_features, 1)
            stacked = source.matrix(name, starts[-1], len(sizes))
            for module, start in zip(modules, starts, strict=False):
                weights = stacked[start : start + module.out_features]
                self.replace(module, weights * sizes, source.places[name][1])
                self.rounded[module] = weights, sizes

    def load_ends(self, source: Source) -> None:
        head, embedding = self.model.lm_head, self.model.get_input_embeddings()
        rows, columns = head.weight.shape
        weights = source.matrix("lm_head", rows, columns)[:rows]
        mean = np.outer(
            source.floats("head_shares", rows, 0), source.floats("head_mean", columns, 0)
        )
        sizes, (offset, bits) = source.floats("head_scales", columns, 1), source.places["lm_head"]
        self.replace(head, weights * sizes + mean, bits)
        if offset == source.places["embed_tokens"][0]:
            self.replace(embedding, weights * sizes + mean, bits)
        else:
            self.replace(embedding, source.matrix("embed_tokens", rows, columns)[:rows], 8)
        self.rounded[head] = weights, sizes
        if "per_layer_table" in source.places:
            self.load_per_layer(source)

    def load_per_layer(self, source: Source) -> None:
        table, projection = (
            self.model.model.embed_tokens_per_layer,
            self.model.model.per_layer_model_projection,
        )
        rows, columns = table.weight.shape
        self.replace(
            table, source.matrix("per_layer_table", rows + SPARE_ROWS, columns, 1)[:rows], 8
        )
        rows, columns = projection.weight.shape
        weights = source.matrix("per_layer_matrix", rows, columns)[:rows]
        self.replace(projection, weights, 8)
        self.rounded[projection] = weights, np.ones(columns)

    def add_rounding(self, largest: int, norm: float) -> None:
        def hook(module: Any, inputs: Any, output: Any) -> Any:
            weights, sizes = self.rounded[module]
            rows = inputs[0][0].numpy() * sizes
            rounded = round_activations(rows, largest, norm if np.any(sizes != 1) else np.inf)
            return output + torch.tensor((rounded - rows) @ weights.T).float()

        for module in self.rounded:
            module.register_forward_hook(hook)

    def logits(self, ids: list[int]) -> Any:
        return thin(self.model(torch.tensor([ids])).logits.flatten().numpy())


def write_reference(case: Quantised, folder: Path) -> float:
    """Returns the relative error that rounding the activations adds."""
    keys = case.write(folder / "checkpoint") | {"kernels": "portable", "tiles": {"rows": TILE_ROWS}}
    spec = folder / "model.yaml"
    spec.write_text("".join(f"{k}: {json.dumps(v, default=str)}\n" for k, v in keys.items()))
    subprocess.run([NEEDLEGEN, spec, "--emit-c", "-o", folder / "out"], check=True)
    reference = Reference(folder / "checkpoint", folder / "out/src")
    exact = reference.logits(case.ids())
    save_npy(REFERENCES / f"{case.name()}.npy", exact, [len(exact)])
    reference.add_rounding(*ACTIVATION_BOUNDS[case.dtype])
    return float(f"{relative_error(reference.logits(case.ids()), exact):.3g}")


def main() -> None:
    noise = {}
    for case in LAYERS + HEADS + CONVOLUTIONS + NEWER:
        with tempfile.TemporaryDirectory() as folder:
            noise[case.name()] = write_reference(case, Path(folder))
    (REFERENCES / "noise.json").write_text(json.dumps(noise, indent=1) + "\n")


if __name__ == "__main__":
    with torch.no_grad():
        main()
