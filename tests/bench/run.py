"""Prints the tables of docs/performance.md. Arguments choose some of them."""

import sys

import arm
import cactus
import gqa
import qwen3
import roofline
import scaling
import smollm2
from measure import WORK

BENCHMARKS = {
    "smollm2": smollm2.speed,
    "quality": smollm2.quality,
    "footprint": smollm2.footprint,
    "qwen3": qwen3.all_figures,
    "needle": cactus.speed,
    "needle-variants": cactus.variants,
    "calling": cactus.calling,
    "needle-footprint": cactus.footprint,
    "roofline": roofline.shares,
    "profile": roofline.profiles,
    "busy": roofline.busy_core,
    "gqa": gqa.savings,
    "attention": gqa.goals,
    "scaling": scaling.tenfold,
    "arm": arm.loops,
}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= BENCHMARKS.keys():
        sys.exit(f"the benchmarks are: {' '.join(BENCHMARKS)}")
    WORK.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[name]()
