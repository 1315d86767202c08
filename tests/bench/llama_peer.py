"""llama.cpp, built for this machine from the llama-cpp-python source package."""

import json
import os
import sys
from pathlib import Path

import numpy as np

from measure import ROOT, WORK, Measurement, run

PACKAGE = (ROOT / "build/llama-cpp-python").resolve()
SOURCE = PACKAGE / "vendor/llama.cpp"
PROGRAMS = WORK / "llama.cpp/bin"


def build() -> None:
    if not (PROGRAMS / "llama-quantize").exists():
        print("Building llama.cpp, which takes some minutes.", file=sys.stderr)
        off = [f"-DLLAMA_{x}=OFF" for x in ("OPENSSL", "BUILD_TESTS", "BUILD_SERVER", "BUILD_APP")]
        run(
            "cmake",
            "-S",
            SOURCE,
            "-B",
            PROGRAMS.parent,
            "-DCMAKE_BUILD_TYPE=Release",
            "-DGGML_NATIVE=ON",
            *off,
        )
        targets = ["--target", "llama-bench", "llama-quantize"]
        run("cmake", "--build", PROGRAMS.parent, "-j", os.cpu_count(), *targets)


def convert(checkpoint: Path, name: str, quantisation: str) -> Path:
    build()
    whole, path = WORK / f"{name}.gguf", WORK / f"{name}-{quantisation}.gguf"
    if not path.exists():
        run(
            sys.executable,
            SOURCE / "convert_hf_to_gguf.py",
            checkpoint,
            "--outtype",
            "bf16",
            "--outfile",
            whole,
        )
        run(PROGRAMS / "llama-quantize", whole, path, quantisation)
    return path


def settings(
    model: Path, threads: int, prefill: int = 0, decode: int = 0, depth: int = 0
) -> list[Measurement]:
    """The same work with flash attention off and on; the better one counts."""

    def measurement(flash: int) -> Measurement:
        flags = ["-t", threads, "-p", prefill, "-n", decode, "-d", depth, "-fa", flash, "-r", 1]
        command = [PROGRAMS / "llama-bench", "-m", model, "-o", "json", *flags]
        return lambda: float(json.loads(run(*command).stdout)[0]["avg_ts"])

    return [measurement(0), measurement(1)]


def save_logits(model: Path, ids: list[int], path: Path) -> None:
    os.environ["LLAMA_CPP_LIB_PATH"] = str(PROGRAMS)
    sys.path.insert(0, str(PACKAGE))
    from llama_cpp import Llama

    peer = Llama(str(model), n_ctx=2048, logits_all=True, verbose=False)
    peer.eval(ids)
    np.save(path, peer.scores[: len(ids)])
