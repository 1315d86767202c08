"""Runs llama.cpp with a draft model. Its source package has the library but not the server, so this
loop drafts as the server does: greedily, up to MOST tokens, and only while the draft model's best
token has a probability of at least LEAST.

llama_draft_peer.py MODEL DRAFT FLASH MOST LEAST   serves requests as worker.py describes"""

import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

import llama_peer
import worker


class Sequence:
    """A model on one thread, and the ids that its KV cache holds."""

    def __init__(self, model: str, flash: bool) -> None:
        self.llama, size = llama_peer.bindings(), llama_peer.CONTEXT
        settings = llama_peer.FLASH if flash else llama_peer.PLAIN
        fixed = {"n_ctx": size, "n_batch": size, "n_threads": 1, "n_threads_batch": 1}
        self.peer = self.llama.Llama(model, verbose=False, **fixed, **settings)
        self.batch = self.llama.llama_batch_init(size, 0, 1)
        self.ids: list[int] = []

    def logits(self, ids: list[int], rows: int) -> Any:
        """Those after each of the last `rows` ids. What is cached is not computed again."""
        llama, batch, context = self.llama, self.batch, self.peer.ctx
        same, most = 0, min(len(self.ids), len(ids) - rows)
        while same < most and self.ids[same] == ids[same]:
            same += 1
        llama.llama_memory_seq_rm(llama.llama_get_memory(context), 0, same, -1)
        batch.n_tokens = len(ids) - same
        for i, position in enumerate(range(same, len(ids))):
            batch.token[i], batch.pos[i] = ids[position], position
            batch.n_seq_id[i], batch.seq_id[i][0] = 1, 0
            batch.logits[i] = position >= len(ids) - rows
        if llama.llama_decode(context, batch):
            raise SystemExit("llama.cpp could not run the model")
        self.ids = ids
        return np.ctypeslib.as_array(llama.llama_get_logits(context), (rows, self.peer.n_vocab()))


def load(model: Sequence, draft: Sequence, most: int, least: float) -> worker.Generate:
    def propose(ids: list[int]) -> list[int]:
        drafts: list[int] = []
        while len(drafts) < most:
            logits = draft.logits(ids + drafts, 1)[0]
            if least and least * np.exp(logits - logits.max()).sum() > 1:
                break
            drafts.append(int(logits.argmax()))
        return drafts

    def generate(prompt: list[int], tokens: int) -> worker.Rates:
        start = time.perf_counter()
        draft.logits(prompt, 1)
        ids = [*prompt, int(model.logits(prompt, 1).argmax())]
        first = time.perf_counter()
        while len(ids) <= len(prompt) + tokens:
            drafts = propose(ids)
            best = model.logits(ids + drafts, 1 + len(drafts)).argmax(axis=1).tolist()
            right = next((i for i, token in enumerate(drafts) if token != best[i]), len(drafts))
            ids += best[: right + 1]
        written = len(ids) - len(prompt) - 1
        return worker.Rates(len(prompt) / (first - start), written / (time.perf_counter() - first))

    return generate


def command(model: Path, draft: Path, flash: bool, most: int, least: float) -> list[object]:
    return [sys.executable, __file__, model, draft, int(flash), most, least]


if __name__ == "__main__":
    pair = [Sequence(path, sys.argv[3] == "1") for path in sys.argv[1:3]]
    worker.serve(load(pair[0], pair[1], int(sys.argv[4]), float(sys.argv[5])))
