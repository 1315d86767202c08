"""converted.py TYPE FOLDER...: has llama.cpp's converter write each checkpoint as FOLDER.gguf, so that
the GGUF importer is tested on files from the real converter as well as on those of
gguf_files.py."""

import multiprocessing
import runpy
import sys
from pathlib import Path

from vocabularies import MODELS

SOURCE = MODELS.parent


def convert(kind: str, folder: str) -> None:
    sys.argv = ["", folder, "--outtype", kind, "--outfile", f"{folder}.gguf"]
    if '"Qwen3_5ForCausalLM"' in Path(folder, "config.json").read_text():
        sys.argv.append("--no-mtp")  # the text model alone has no draft layer
    if Path(folder, "2_Dense").exists():
        sys.argv.append("--sentence-transformers-dense-modules")
    runpy.run_path(str(SOURCE / "convert_hf_to_gguf.py"), run_name="__main__")


if __name__ == "__main__":
    sys.path[:0] = [str(SOURCE), str(SOURCE / "gguf-py")]
    from conversion.base import TextModel

    # It tells a tokenizer by a hash of its ids, and those given here all have SmolLM2's steps.
    TextModel.get_vocab_base_pre = lambda *_: "smollm"
    for path in sys.argv[2:]:
        # It keeps its flags in its classes, so each run has a process of its own.
        process = multiprocessing.get_context("fork").Process(
            target=convert, args=[sys.argv[1], path]
        )
        process.start()
        process.join()
        if process.exitcode:
            sys.exit(f"{path} was not converted")
