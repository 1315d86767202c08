"""PEFT itself loads what `needlegen train` saves."""

from arrays import load_npy, relative_error
from checkpoints import token_ids
from support import ROOT, succeed
from train_case import TrainCase


class Peft(TrainCase):
    def test_it_gives_our_logits(self):
        python = ROOT / "build/oracles/bin/python"
        if not python.exists():
            self.skipTest("PyTorch is not installed: `make test-released` does that")
        spec, ids = self.base(dtype="float32"), token_ids(60, 640)
        out = self.train("--epochs", 4, "--rank", 5, spec=spec)[0]
        ours, untrained = (self.logits(self.compile(s), ids) for s in (out / "spec.yaml", spec))
        theirs, oracle = ours.with_name("peft.npy"), ROOT / "tests/oracles/trained_logits.py"
        env = {"PYTHONPATH": str(ROOT / "tests/support"), "HF_HUB_OFFLINE": "1"}
        succeed(python, oracle, out / "adapter", ours.with_name("ids.txt"), theirs, env=env)
        expected = load_npy(theirs)[0]
        self.assertLess(relative_error(load_npy(ours)[0], expected), 1e-4)
        self.assertGreater(relative_error(load_npy(untrained)[0], expected), 0.01)
