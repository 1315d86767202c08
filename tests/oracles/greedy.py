"""greedy.py ARCHIVE TOOLS < requests: answers a JSON list of requests greedily with Needle's own
model code, in float32. For each it prints a line of JSON with the prompt and the answer, as text
and as token ids, which test_upstream.py compares with needlegen's."""

import json
import sys
from pathlib import Path

import jax
import numpy as np
from needle.model import export, finetune, tokenizer

import upstream

LENGTH, WINDOW = 200, 128
SHAPE = {"vocab_size": 1024, "d_model": 128, "num_heads": 4, "num_kv_heads": 2, "num_layers": 4}


def main(archive: Path, tools: Path) -> None:
    config = upstream.configure(SHAPE | {"engram_layers": (1,), "engram_slots": 2048})
    weights = {"params": upstream.read(archive, config, [])}
    words = export.RefTokenizer.from_cact(archive)
    apply = jax.jit(upstream.Network(config).apply)
    at = np.arange(LENGTH)
    age = at[:, None] - at
    for request in json.load(sys.stdin):
        prompt = finetune.render_example(
            {"tools": json.loads(tools.read_text()), "query": request}
        )[0]
        ids = [tokenizer.BOS_ID, *words.encode(prompt)]
        mask = (age >= 0) & ((age < WINDOW) | (at <= ids.index(tokenizer.TOOLS_END_ID)))
        answer: list[int] = []
        while len(known := ids + answer) < LENGTH:
            logits = apply(
                weights, np.array([known + [0] * (LENGTH - len(known))]), mask[None, None]
            )
            best = int(np.asarray(logits)[0, len(known) - 1].argmax())
            if best in (tokenizer.EOS_ID, tokenizer.IM_END_ID):
                break
            answer.append(best)
        print(
            json.dumps(
                {"text": prompt, "prompt": ids, "answer": answer, "written": words.decode(answer)}
            )
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
