"""Runs llama.cpp for comparison. This module builds it for this machine from the llama-cpp-python
source package, converts and quantises checkpoints with its tools, and calls it through that
package's bindings.

llama_peer.py MODEL THREADS SETTINGS   serves requests as worker.py describes"""

import ctypes
import functools
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import worker
from measure import ROOT, WORK, run

NAME = "llama.cpp"
PACKAGE = (ROOT / "build/llama-cpp-python").resolve()
SOURCE = PACKAGE / "vendor/llama.cpp"
LIBRARIES = WORK / "llama.cpp/bin"
TOOLS = WORK / "llama-server"
MATRIX_TOKENS = int(os.environ.get("BENCH_MATRIX", "16384"))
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


def build(folder: Path, *settings: str) -> None:
    print("Building llama.cpp, which takes some minutes.", file=sys.stderr)
    unused = "COMMON", "TESTS", "TOOLS", "EXAMPLES", "SERVER", "APP"
    flags = ["-DCMAKE_BUILD_TYPE=Release", "-DLLAMA_OPENSSL=OFF", *settings]
    flags += [f"-DLLAMA_BUILD_{part}=OFF" for part in unused]
    run("cmake", "-S", SOURCE, "-B", folder, *flags)
    run("cmake", "--build", folder, "-j", os.cpu_count(), "--target", "llama")


def native_libraries() -> Path:
    if not (LIBRARIES / "libllama.so").exists():
        build(LIBRARIES.parent, "-DGGML_NATIVE=ON")
    return LIBRARIES


def arm64_libraries(features: str) -> list[Path]:
    """Static ones, in the order of linking. All features share a folder, since only ggml's CPU
    backend is compiled again when they change."""
    folder = WORK / "llama.cpp-arm64"
    build(
        folder,
        *("-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_SYSTEM_PROCESSOR=aarch64"),
        *("-DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc", "-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++"),
        *("-DBUILD_SHARED_LIBS=OFF", "-DGGML_NATIVE=OFF", "-DGGML_OPENMP=OFF"),
        f"-DGGML_CPU_ARM_ARCH={features}",
    )
    parts = "ggml", "ggml-cpu", "ggml-base"
    return [folder / "src/libllama.a", *(folder / f"ggml/src/lib{part}.a" for part in parts)]


@functools.cache
def bindings() -> Any:
    os.environ["LLAMA_CPP_LIB_PATH"] = str(native_libraries())
    sys.path.insert(0, str(PACKAGE))
    import llama_cpp
    from llama_cpp._logger import set_verbose

    set_verbose(False)
    return llama_cpp


def tool(name: str) -> Path:
    """The source package cannot build llama.cpp's programs, so they are conda-forge's, which need
    micromamba to install and do not use AVX2 but through a BLAS."""
    if not TOOLS.exists():
        run("micromamba", "create", "-y", "-p", TOOLS, "-c", "conda-forge", "llama.cpp=*=cpu*")
    return TOOLS / "bin" / name


def make_once(path: Path, write: Callable[[Path], object]) -> Path:
    if not path.exists():
        write(path.with_stem("unfinished"))
        path.with_stem("unfinished").rename(path)
    return path


def unquantised(checkpoint: Path) -> Path:
    def write(path: Path) -> None:
        run(sys.executable, ROOT / "tests/oracles/converted.py", "bf16", checkpoint)
        Path(f"{checkpoint}.gguf").rename(path)

    return make_once(checkpoint.with_name("bf16.gguf"), write)


def quantise(whole: Path, kind: str, path: Path, *flags: object) -> Path:
    run(tool("llama-quantize"), *flags, whole, path, kind)
    return path


def quantise_plainly(whole: Path, kind: str, path: Path) -> None:
    """With the library that will run the file, which may know newer families than `tool` does."""
    llama = bindings()
    settings = llama.llama_model_quantize_default_params()
    settings.ftype = getattr(llama, f"LLAMA_FTYPE_MOSTLY_{kind}")
    if llama.llama_model_quantize(bytes(whole), bytes(path), ctypes.byref(settings)):
        raise SystemExit(f"llama.cpp could not quantise {whole}")


def convert(checkpoint: Path, dtype: str) -> Path:
    """`dtype` is one of needlegen's, or one of llama.cpp's own types."""
    path = checkpoint.with_name(f"{dtype}.gguf")
    whole = path if path.exists() else unquantised(checkpoint)
    kind = QUANTISATIONS.get(dtype, dtype)
    return make_once(path, lambda to: quantise_plainly(whole, kind, to))


def convert_with_matrix(checkpoint: Path, text: Path, kind: str) -> Path:
    whole = unquantised(checkpoint)
    flags = "--parse-special", "--no-ppl", "-c", 512, "--chunks", MATRIX_TOKENS // 512
    command = tool("llama-imatrix"), "-m", whole, "-f", text, *flags
    matrix = make_once(checkpoint.with_name("matrix.gguf"), lambda to: run(*command, "-o", to))
    path = checkpoint.with_name(f"{kind}-matrix.gguf")
    return make_once(path, lambda to: quantise(whole, kind, to, "--imatrix", matrix))


def tensor_bytes(model: Path) -> int:
    from gguf import GGUFReader

    return sum(int(tensor.n_bytes) for tensor in GGUFReader(model).tensors)


def command(model: Path, threads: int, settings: dict[str, Any]) -> list[object]:
    return [sys.executable, __file__, model, threads, json.dumps(settings)]


def load_copies(model: str, threads: int, copies: int) -> worker.Generate:
    """Decodes `copies` sequences in one batch, as llama.cpp's server does with that many slots."""
    llama = bindings()
    llama.llama_backend_init()
    weights = llama.llama_model_load_from_file(model.encode(), llama.llama_model_default_params())
    settings = llama.llama_context_default_params()
    settings.n_ctx, settings.n_seq_max = 256 * copies, copies
    settings.n_threads = settings.n_threads_batch = threads
    context = llama.llama_init_from_model(weights, settings)
    batch, greedy = llama.llama_batch_init(CONTEXT, 0, 1), llama.llama_sampler_init_greedy()

    def next_tokens(runs: list[list[int]], position: int) -> list[list[int]]:
        length = len(runs[0])
        batch.n_tokens = copies * length
        for i in range(batch.n_tokens):
            sequence, at = divmod(i, length)
            batch.token[i], batch.pos[i] = runs[sequence][at], position + at
            batch.n_seq_id[i], batch.seq_id[i][0], batch.logits[i] = 1, sequence, at == length - 1
        if llama.llama_decode(context, batch):
            raise SystemExit(f"llama.cpp could not run {model}")
        rows = range(length - 1, batch.n_tokens, length)
        return [[llama.llama_sampler_sample(greedy, context, row)] for row in rows]

    def generate(prompt: list[int], tokens: int) -> worker.Rates:
        """The whole time counts for both rates, as it does for a server's client."""
        llama.llama_memory_clear(llama.llama_get_memory(context), False)
        start = time.perf_counter()
        runs = next_tokens([prompt] * copies, 0)
        for position in range(len(prompt), len(prompt) + tokens - 1):
            runs = next_tokens(runs, position)
        each = (time.perf_counter() - start) / copies
        return worker.Rates(len(prompt) / each, tokens / each)

    return generate


def load(model: str, threads: int, settings: dict[str, Any]) -> worker.Generate:
    """The loop calls the C interface, since the bindings' own classes copy every token's logits."""
    if "copies" in settings:
        return load_copies(model, threads, settings["copies"])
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
