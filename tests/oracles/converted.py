"""converted.py FOLDER...: has llama.cpp's converter write each checkpoint as FOLDER.gguf, so that
the GGUF importer is tested on files from the real converter as well as on those of
gguf_files.py."""

import runpy
import sys

from vocabularies import MODELS

SOURCE = MODELS.parent

if __name__ == "__main__":
    sys.path[:0] = [str(SOURCE), str(SOURCE / "gguf-py")]
    from conversion.base import TextModel

    # It tells a tokenizer by a hash of its ids, and the tests' small one has SmolLM2's steps.
    TextModel.get_vocab_base_pre = lambda *_: "smollm"
    for folder in sys.argv[1:]:
        sys.argv = ["", folder, "--outtype", "f32", "--outfile", f"{folder}.gguf"]
        runpy.run_path(str(SOURCE / "convert_hf_to_gguf.py"), run_name="__main__")
