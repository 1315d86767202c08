"""Prints the tables of docs/performance.md. Arguments choose some of them; `prepare` does the
downloads, conversions and builds of `speed`, and times nothing. `prepare-families` does that for
`families` and `families-memory`, and `prepare-arm` does the emulation of `arm`.

BENCH_ROUNDS     how many runs each figure is the median of
BENCH_BASELINE   another needlegen executable to compare with, in `speed`, `footprint`, `needle`
                 and `arm`
BENCH_THREADS    1, 2 or both, in `speed`, `many`, `interfaces`, `needle` and `training`
BENCH_MODELS     names from chat_models.py, in `speed`, `families`, `footprint`, `calibration`,
                 `four-bits`, `gguf` and `draft-model`
BENCH_ARM_MODELS smollm2-135m, needle2 or both, in `arm`
BENCH_CORES      names from cycles.py, in `arm`; znver3 is the check against the clock
BENCH_MATRIX     the tokens that llama.cpp's importance matrix reads, in `four-bits`
BENCH_DTYPES     int8, int4 or both, in `speed`, `bfcl` and `arm`; those or int2, in `families`
BENCH_TYPES      names from gguf_types.py, in `gguf` and `gguf-speed`
BENCH_SAMPLE     the requests from each set, in `bfcl`
BENCH_CASES      a file of other prompts, in `extraction`
BENCH_WORK       names from speed.py, in `speed`, `families`, `gguf-speed` and `arm`
BENCH_SNIPS      the folder of requests that learning.py describes; without it `learning` is skipped
BENCH_SIZES      numbers of examples from learning.py, in `learning`
BENCH_QUICK      if not empty, llama.cpp has one setting for each workload, in `speed` and `arm`;
                 only the smallest model is calibrated, in `speed`; `learning` has only 490 examples"""

import sys

import arm
import batching
import bfcl
import cactus
import extraction
import families
import footprint
import four_bits
import gguf_types
import gqa
import interfaces
import large
import learning
import many
import quality
import roofline
import scaling
import speculation
import speed
import state
import training
import vectors
import web
from measure import WORK

BENCHMARKS = {
    "speed": speed.speed,
    "families": families.rates,
    "families-memory": families.memory,
    "speculation": speculation.gains,
    "speculation-demo": speculation.demo,
    "draft-model": speculation.draft_models,
    "batching": batching.many_clients,
    "many": many.against_a_loop,
    "state": state.going_back,
    "interfaces": interfaces.overheads,
    "web": web.cores,
    "web-memory": web.memory,
    "bfcl": bfcl.scores,
    "tools": bfcl.speed,
    "extraction": extraction.differences,
    "training": training.speed_and_memory,
    "learning": learning.curve,
    "quality": quality.divergence,
    "calibration": four_bits.cold_builds,
    "four-bits": four_bits.divergences,
    "gguf": gguf_types.errors,
    "gguf-speed": gguf_types.rates,
    "footprint": footprint.chat_models,
    "needle": cactus.speed,
    "needle-variants": cactus.variants,
    "calling": cactus.calling,
    "needle-footprint": cactus.footprint,
    "roofline": roofline.shares,
    "profile": roofline.profiles,
    "busy": roofline.busy_core,
    "gqa": gqa.savings,
    "attention": gqa.attention,
    "large": large.build,
    "scaling": scaling.tenfold,
    "arm": arm.estimates,
    "vectors": vectors.savings,
}
COMMANDS = BENCHMARKS | {
    "prepare": speed.prepare,
    "prepare-families": families.prepare,
    "prepare-arm": arm.prepare,
}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= COMMANDS.keys():
        sys.exit(f"the benchmarks are: {' '.join(COMMANDS)}")
    WORK.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[1:] or BENCHMARKS:
        COMMANDS[name]()
