"""llama.cpp, built for this machine from the llama-cpp-python source package, whose bindings call it.

llama_peer.py MODEL THREADS SETTINGS   is a worker"""

import functools
import json
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import worker
from measure import ROOT, WORK, run

NAME = "llama.cpp"
PACKAGE = (ROOT / "build/llama-cpp-python").resolve()
SOURCE = PACKAGE / "vendor/llama.cpp"
LIBRARIES = WORK / "llama.cpp/bin"
QUANTISATIONS = {"int8": "Q8_0", "int4": "Q4_0"}
CONTEXT = 2304
# Flash attention is the faster but for decoding after a long prompt, where it is far slower. 8-bit
# keys help only without it, and the size of a batch matters little.
GGML_TYPE_Q8_0 = 8
FLASH, PLAIN = {"flash_attn": True}, {"flash_attn": False, "type_k": GGML_TYPE_Q8_0}
SETTINGS = {
    "prefill": [FLASH],
    "long-prefill": [PLAIN, FLASH],
    "decode": [FLASH, PLAIN],
    "long-decode": [PLAIN, FLASH],
}


def build() -> None:
    print("Building llama.cpp, which takes some minutes.", file=sys.stderr)
    unused = "COMMON", "TESTS", "TOOLS", "EXAMPLES", "SERVER", "APP"
    flags = ["-DCMAKE_BUILD_TYPE=Release", "-DGGML_NATIVE=ON", "-DLLAMA_OPENSSL=OFF"]
    flags += [f"-DLLAMA_BUILD_{part}=OFF" for part in unused]
    run("cmake", "-S", SOURCE, "-B", LIBRARIES.parent, *flags)
    run("cmake", "--build", LIBRARIES.parent, "-j", os.cpu_count(), "--target", "llama")


@functools.cache
def bindings() -> Any:
    if not (LIBRARIES / "libllama.so").exists():
        build()
    os.environ["LLAMA_CPP_LIB_PATH"] = str(LIBRARIES)
    sys.path.insert(0, str(PACKAGE))
    import llama_cpp
    from llama_cpp._logger import set_verbose

    set_verbose(False)
    return llama_cpp


def write_models(checkpoint: Path) -> None:
    llama = bindings()
    with tempfile.TemporaryDirectory(dir=checkpoint.parent) as scratch:
        whole, made = Path(scratch, "whole.gguf"), Path(scratch, "made.gguf")
        script = SOURCE / "convert_hf_to_gguf.py"
        run(sys.executable, script, checkpoint, "--outtype", "bf16", "--outfile", whole)
        for dtype, quantisation in QUANTISATIONS.items():
            options = llama.llama_model_quantize_default_params()
            options.ftype = getattr(llama, f"LLAMA_FTYPE_MOSTLY_{quantisation}")
            if llama.llama_model_quantize(bytes(whole), bytes(made), options):
                raise SystemExit(f"llama.cpp could not quantise {checkpoint}")
            made.rename(checkpoint.with_name(f"{dtype}.gguf"))


def convert(checkpoint: Path, dtype: str) -> Path:
    path = checkpoint.with_name(f"{dtype}.gguf")
    if not path.exists():
        write_models(checkpoint)
    return path


def command(model: Path, threads: int, settings: dict[str, Any]) -> list[object]:
    return [sys.executable, __file__, model, threads, json.dumps(settings)]


def load(model: str, threads: int, settings: dict[str, Any]) -> worker.Generate:
    """The loop calls the C interface, since the bindings' own classes copy every token's logits."""
    llama = bindings()
    fixed = {"n_ctx": CONTEXT, "n_batch": CONTEXT, "swa_full": False, "verbose": False}
    peer = llama.Llama(model, n_threads=threads, n_threads_batch=threads, **fixed, **settings)
    greedy = llama.llama_sampler_init_greedy()

    def next_token(ids: list[int]) -> int:
        array = (llama.llama_token * len(ids))(*ids)
        if llama.llama_decode(peer.ctx, llama.llama_batch_get_one(array, len(ids))):
            raise SystemExit(f"llama.cpp could not run {model}")
        return int(llama.llama_sampler_sample(greedy, peer.ctx, -1))

    def generate(prompt: list[int], tokens: int) -> worker.Rates:
        llama.llama_memory_clear(llama.llama_get_memory(peer.ctx), False)
        start = time.perf_counter()
        token = next_token(prompt)
        first = time.perf_counter()
        for _ in range(tokens):
            token = next_token([token])
        return worker.Rates(len(prompt) / (first - start), tokens / (time.perf_counter() - first))

    return generate


def save_logits(model: Path, ids: list[int], path: Path) -> None:
    peer = bindings().Llama(str(model), n_ctx=2048, logits_all=True, verbose=False)
    peer.eval(ids)
    np.save(path, peer.scores[: len(ids)])


if __name__ == "__main__":
    worker.serve(load(sys.argv[1], int(sys.argv[2]), json.loads(sys.argv[3])))
