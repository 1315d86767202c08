"""Writes fixtures/draft_layer.npy: the logits that llama.cpp gives for Qwen3.5's draft layer, which
transformers does not run. The checkpoint of support/draft_layers.py goes through llama.cpp's own
converter. The steps are those of clients/draft_layer.c."""

import ctypes
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import llama_peer
from arrays import save_npy, thin
from checkpoints import FIXTURES
from draft_layers import CHAINED, CONFIG, IDS, VOCABULARY, write_checkpoint

FLOAT32, WIDTH = 0, CONFIG["text_config"]["hidden_size"]
Row = list[float]


def open_context(weights: Any, kind: int) -> Any:
    llama = llama_peer.bindings()
    settings = llama.llama_context_default_params()
    settings.ctx_type, settings.n_ctx = kind, 256
    settings.type_k = settings.type_v = FLOAT32
    settings.flash_attn_type = llama.LLAMA_FLASH_ATTN_TYPE_DISABLED
    settings.n_threads = settings.n_threads_batch = 1
    context = llama.llama_init_from_model(weights, settings)
    llama.llama_set_embeddings_nextn(context, True, False)
    return context


def feed(context: Any, position: int, before: Row | None = None) -> tuple[Row, Row]:
    """Returns one token's logits and final hidden row. The draft layer takes the row `before`."""
    llama = llama_peer.bindings()
    batch = llama.llama_batch_ext_init(context)
    index = llama.llama_batch_ext_add_token(batch, 0, IDS[position])
    assert llama.llama_batch_ext_set_pos(batch, index, (llama.llama_pos * 1)(position))
    assert llama.llama_batch_ext_set_output_logits(batch, index, True)
    if before:
        state = llama.llama_embd((ctypes.c_float * WIDTH)(*before), 1, WIDTH)
        assert llama.llama_batch_ext_set_embd_state(batch, index, state)
    assert not llama.llama_process(context, llama.LLAMA_PROCESS_TYPE_DECODE, batch)
    llama.llama_batch_ext_free(batch)
    logits = llama.llama_get_logits_ith(context, 0)[:VOCABULARY]
    return logits, llama.llama_get_embeddings_nextn_ith(context, 0)[:WIDTH]


def load() -> Any:
    llama = llama_peer.bindings()
    llama.llama_backend_init()
    settings = llama.llama_model_default_params()
    settings.load_mtp = True
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = write_checkpoint(Path(folder, "model"))
        converter = Path(__file__).with_name("converted.py")
        subprocess.run([sys.executable, converter, "f32", checkpoint], check=True)
        return llama.llama_model_load_from_file(f"{checkpoint}.gguf".encode(), settings)


def main() -> None:
    llama, weights = llama_peer.bindings(), load()
    model = open_context(weights, llama.LLAMA_CONTEXT_TYPE_DEFAULT)
    draft = open_context(weights, llama.LLAMA_CONTEXT_TYPE_MTP)
    feed(draft, 0, [0.0] * WIDTH)
    values: Row = []
    for computed in range(1, len(IDS) - CHAINED):
        row = feed(model, computed - 1)[1]
        assert llama.llama_memory_seq_rm(llama.llama_get_memory(draft), 0, computed, -1)
        for position in range(computed, computed + 1 + CHAINED):
            logits, row = feed(draft, position, row)
            values += logits
    save_npy(FIXTURES / "draft_layer.npy", thin(values), [len(thin(values))])


if __name__ == "__main__":
    main()
