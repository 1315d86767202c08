"""Runs OpenVINO GenAI for comparison. Its packages are in a Python environment of their own, so the
benchmarks start this file as a program in that environment:

openvino_peer.py export CHECKPOINT FOLDER       writes FOLDER/int8 and FOLDER/int4
openvino_peer.py serve MODEL THREADS SETTINGS   serves requests as worker.py describes"""

import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import worker
from measure import WORK, run

NAME = "OpenVINO"
PYTHON = WORK / "openvino/bin/python"
# Paged attention prefills 2,048 tokens 1.8 times as fast as the other pipeline. Smaller batches, a
# 16-bit cache and other groups for dynamic quantisation gained nothing.
PAGED = {"batch": 4096, "KV_CACHE_PRECISION": "u8"}
LOOKUP = PAGED | {"prompt_lookup": True}
SETTINGS = dict.fromkeys(("prefill", "long-prefill", "decode", "long-decode"), [PAGED])


def convert(checkpoint: Path, dtype: str) -> Path:
    folder = checkpoint.with_name("openvino")
    if not (folder / dtype).exists():
        run(PYTHON, __file__, "export", checkpoint, folder)
    return folder / dtype


def command(model: Path, threads: int, settings: dict[str, Any]) -> list[object]:
    return [PYTHON, __file__, "serve", model, threads, json.dumps(settings)]


def decline_usage_reports() -> None:
    """OpenVINO's packages send them from the moment of import, unless this file holds 0."""
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    consent = Path.home() / "intel/openvino_telemetry"
    consent.parent.mkdir(exist_ok=True)
    consent.write_text("0")


def export(checkpoint: str, folder: Path) -> None:
    import torch
    from torch.jit import _trace

    torch.jit.trace = _trace.trace  # the exporter calls it by a name that PyTorch has dropped
    import nncf
    import openvino
    from optimum.exporters.openvino import main_export
    from optimum.intel import OVConfig

    # Symmetric weights decode faster than the default, which has zero points.
    modes, head = nncf.CompressWeightsMode, nncf.BackupMode.INT8_SYM
    compressions = {
        "int8": {"mode": modes.INT8_SYM},
        "int4": {"mode": modes.INT4_SYM, "group_size": 64, "backup_mode": head},
    }
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        whole, file = Path(scratch, "whole"), "openvino_model.xml"
        # Without a configuration, the exporter compresses a large model by itself.
        main_export(checkpoint, whole, "text-generation-with-past", ov_config=OVConfig())
        for dtype, keys in compressions.items():
            made = Path(scratch, dtype)
            shutil.copytree(whole, made, ignore=shutil.ignore_patterns("openvino_model.*"))
            model = openvino.Core().read_model(whole / file)
            openvino.save_model(nncf.compress_weights(model, **keys), made / file)
            shutil.rmtree(folder / dtype, ignore_errors=True)
            made.rename(folder / dtype)


def load(model: str, threads: int, settings: dict[str, Any]) -> worker.Generate:
    import numpy as np
    import openvino
    import openvino_genai as genai

    properties = settings | {"INFERENCE_NUM_THREADS": threads}
    scheduler = properties["scheduler_config"] = genai.SchedulerConfig()
    scheduler.max_num_batched_tokens = properties.pop("batch")
    scheduler.enable_prefix_caching = False  # every round has the same prompt
    if copies := properties.pop("copies", 0):
        del properties["scheduler_config"]
        together = genai.ContinuousBatchingPipeline(model, scheduler, "CPU", properties)

        def generate_copies(prompt: list[int], tokens: int) -> worker.Rates:
            """The whole time counts for both rates, as it does for a server's client."""
            config = genai.GenerationConfig(max_new_tokens=tokens, ignore_eos=True)
            start = time.perf_counter()
            together.generate([openvino.Tensor(np.array([prompt]))] * copies, [config] * copies)
            each = (time.perf_counter() - start) / copies
            return worker.Rates(len(prompt) / each, tokens / each)

        return generate_copies
    pipeline = genai.LLMPipeline(model, "CPU", **properties)

    def generate(prompt: list[int], tokens: int) -> worker.Rates:
        config = genai.GenerationConfig(max_new_tokens=1 + tokens, ignore_eos=True)
        if "prompt_lookup" in settings:
            config.num_assistant_tokens, config.max_ngram_size = 5, 3
        start = time.perf_counter()
        result = pipeline.generate(openvino.Tensor(np.array([prompt])), config)
        whole, first = time.perf_counter() - start, result.perf_metrics.get_ttft().mean / 1e3
        assert len(result.tokens[0]) == 1 + tokens
        return worker.Rates(len(prompt) / first, tokens / (whole - first))

    return generate


if __name__ == "__main__":
    decline_usage_reports()
    if sys.argv[1] == "export":
        export(sys.argv[2], Path(sys.argv[3]))
    else:
        worker.serve(load(sys.argv[2], int(sys.argv[3]), json.loads(sys.argv[4])))
