"""Writes checkpoints that are too large for checkpoints.py, with seeded weights in bfloat16."""

import json
import math
import struct
from pathlib import Path

import numpy as np

from shapes import Config, Shapes, spread

PERIOD = 1000003  # a prime, so that no two rows of a matrix are alike


def write_checkpoint(folder: Path, config: Config, shapes: Shapes) -> None:
    """A tensor at a time. Each repeats a stretch of noise from its own start."""
    header, at = {}, 0
    for name, shape in shapes.items():
        places = [at, at := at + 2 * math.prod(shape)]
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": places}
    noise = np.random.default_rng(0).standard_normal(PERIOD, np.float32)
    text = json.dumps(header).encode()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    with (folder / "model.safetensors").open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for index, (name, shape) in enumerate(shapes.items()):
            deviation, mean = spread(name, shape, config["model_type"])
            values = (np.roll(noise, 997 * index) * deviation + mean).astype(np.float32)
            stretch = (values.view(np.uint32) >> 16).astype(np.uint16)
            for left in range(math.prod(shape), 0, -PERIOD):
                file.write(stretch[:left].data)
