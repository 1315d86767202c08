"""Prints the tables of docs/performance.md. Arguments choose some of them."""

import sys

import arm
import gqa
import needles
import qwen3
import roofline
import smollm2
from measure import WORK

BENCHMARKS = {
    "smollm2": smollm2.speed,
    "quality": smollm2.quality,
    "footprint": smollm2.footprint,
    "qwen3": qwen3.all_figures,
    "needle": needles.speed,
    "needle-variants": needles.variants,
    "calling": needles.calling,
    "needle-footprint": needles.footprint,
    "roofline": roofline.shares,
    "profile": roofline.profiles,
    "busy": roofline.busy_core,
    "gqa": gqa.savings,
    "attention": gqa.goals,
    "arm": arm.loops,
}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= BENCHMARKS.keys():
        sys.exit(f"the benchmarks are: {' '.join(BENCHMARKS)}")
    WORK.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[name]()
