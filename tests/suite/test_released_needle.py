"""Needle at the released geometries, against upstream's JAX model. Each takes a minute or more."""

import math
import struct

from archives import ARCHIVES
from arrays import load_npy
from needle_case import NeedleCase
from support import archive


class ReleasedThird(NeedleCase):
    def test_its_layout_and_value_ranges(self):
        self.assertEqual(struct.unpack_from("<I", archive("released-3").read_bytes(), 4), (581,))
        self.check("released-3")


class LoudLanes(NeedleCase):
    """Needle 2's lane-mixing matrices are reported at an RMS of up to 30."""

    def test_with_upstreams_initial_gains(self):
        """The random heads are compared in float32 alone. Here, rounding just the cache to 8 bits
        moves the confidence logit by up to a fifth."""
        self.check("loud-lanes", fast_heads=False)

    def test_with_gains_that_put_the_logits_in_the_thousands(self):
        """Each gate is then a step, which any rounding may flip: only float32 can be compared."""
        path, ids = archive("saturated-lanes"), ARCHIVES["saturated-lanes"].ids()
        exact = self.logits(self.build(weights=path, dtype="float32"), ids)
        self.assert_close(exact, path.with_name("saturated-lanes-0"))
        values, _ = load_npy(self.logits(self.build(weights=path), ids))
        self.assertTrue(all(map(math.isfinite, values)))


class Released(NeedleCase):
    def test_its_layout_and_value_ranges(self):
        path = archive("released")
        self.assertEqual(struct.unpack_from("<I", path.read_bytes(), 4), (405,))
        self.check("released")
