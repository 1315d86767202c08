"""The base class of tests of draft models. Their programs have the clock of clients/pass_clock.c, so
what the drafter decides does not depend on this machine."""

import json
import math
from pathlib import Path
from types import SimpleNamespace

from calling import CallingCase
from checkpoints import LLAMA, Tensor, llama_tensors, with_sizes, write_llama, write_tokenizer
from support import ROOT, run
from texts import TEMPLATES, tokenizer_variant

# So hot that an answer does not repeat itself, and prompt lookup finds nothing.
FREELY = "--temperature", 1, "--seed", 5
# The numbers that a draft model gets.
AS_A_DRAFT = {"dtype": "int4", "calibration": "none"}


def without_mlp(name, tensor, hidden):
    """Replaces a matrix of an MLP by zeros, `hidden` wide."""
    if ".mlp." not in name:
        return tensor
    rows, columns = tensor.shape
    shape = (rows, hidden) if "down_proj" in name else (hidden, columns)
    return Tensor(shape, [0.0] * math.prod(shape))


class DraftCase(CallingCase):
    @classmethod
    def checkpoint(cls, name, tokenizer=None, hidden=None, **changes):
        """With `hidden`, its MLPs are zeros and that wide, so the size changes no logit."""
        sizes = {"vocab_size": 640, "max_position_embeddings": 2048} | changes
        config = with_sizes(LLAMA[name], **sizes)
        tensors = llama_tensors(config)
        if hidden:
            config = with_sizes(config, intermediate_size=hidden)
            tensors = {name: without_mlp(name, tensor, hidden) for name, tensor in tensors.items()}
        folder = write_llama(cls.folder(), config, tensors)
        write_tokenizer(folder, tokenizer or tokenizer_variant("plain"), TEMPLATES["chatml"])
        return folder

    @classmethod
    def clocked(cls, **keys):
        wraps = "-Wl,--wrap=model_seconds,--wrap=model_run_pass"
        return cls.make(cls.emit(**keys), f"LDFLAGS={wraps} -I. {ROOT}/tests/clients/pass_clock.c")

    @classmethod
    def clock(cls, cost=0.05):
        """The environment for a program whose draft model costs this share of a pass."""
        return {"DRAFT_COST": str(cost), "PASSES": str(cls.folder() / "passes.json")}

    @staticmethod
    def counts(clock):
        return SimpleNamespace(**json.loads(Path(clock["PASSES"]).read_text()))

    def compare(self, program, lines, *flags, cost=0.05, status=0):
        """Checks that drafts change no byte, and returns the clock's counts with and without."""
        outputs, counts = [], []
        for most in 15, 0:
            clock, stdin = self.clock(cost), "\n".join(lines)
            words = "--show-ids", "--threads", 1, "--speculate", most, *flags
            result = run(program, *words, stdin=stdin, env=clock)
            self.assertEqual(result.returncode, status, result.err[-300:])
            outputs.append((result.out, result.err))
            counts.append(self.counts(clock))
        self.assertEqual(*outputs, flags)
        self.assertEqual(counts[1].draft_passes, 0)
        return counts
