"""The trainer's gradients against those of PEFT on PyTorch (oracles/peft_gradients.py)."""

import json
import math

from arrays import load_npy, relative_error
from checkpoints import FIXTURES, write_llama, write_safetensors
from gradients import (
    MODELS,
    RANK,
    SAMPLED,
    read_factors,
    real_factors,
    sample_all,
    sample_each,
    small_batch,
    small_factors,
)
from smollm2 import SPEC
from support import BUILD, CC, Case, require_hub, slow, succeed


class GradientCase(Case):
    def differentiate(self, spec, factors, batch):
        """Returns the gradients by name, and the probabilities of the answers' tokens."""
        job = self.file("job.json", json.dumps({"rank": RANK, "examples": batch}))
        adapter, out, library = (job.with_name(name) for name in ("adapter", "out", "library"))
        write_safetensors(adapter, factors)
        result = succeed(BUILD / "tests/trainer", spec, " ".join(CC), library, job, adapter, out)
        gradients = read_factors(out)
        self.assertEqual(gradients.keys(), factors.keys())
        return gradients, [float(word) for word in result.out.split()]

    def check(self, name):
        spec = self.spec(weights=write_llama(self.folder(), MODELS[name]), dtype="float32")
        *expected, avoided = load_npy(FIXTURES / f"gradients/{name}.npy")[0]
        batch = small_batch(int(avoided))
        gradients, probabilities = self.differentiate(spec, small_factors(name), batch)
        actual = sample_each(gradients)
        self.assertLess(relative_error(probabilities, expected[len(actual) :]), 1e-4)
        for index, factor in enumerate(sorted(gradients)):
            part = slice(index * SAMPLED, (index + 1) * SAMPLED)
            self.assertLess(relative_error(actual[part], expected[part]), 1e-3, factor)


class Llama(GradientCase):
    def test_tied(self):
        self.check("small")


@slow
class Families(GradientCase):
    def test_each(self):
        for name in sorted(MODELS.keys() - {"small"}):
            with self.subTest(name):
                self.check(name)


@slow
class SmolLM2(GradientCase):
    def test_the_integer_kernels_keep_the_direction(self):
        require_hub(SPEC)
        batch = json.loads((FIXTURES / "gradients/smollm2.json").read_text())
        actual = sample_all(self.differentiate(SPEC, real_factors(), batch)[0])
        expected = load_npy(FIXTURES / "gradients/smollm2.npy")[0]
        product = sum(a * b for a, b in zip(actual, expected, strict=True))
        self.assertGreaterEqual(product / math.hypot(*actual) / math.hypot(*expected), 0.98)
        self.assertAlmostEqual(math.hypot(*actual) / math.hypot(*expected), 1, delta=0.1)
