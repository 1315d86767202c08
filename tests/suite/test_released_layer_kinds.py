"""Calibrated int4 for Gated DeltaNet and for layers that share a KV cache."""

import struct

from checkpoints import token_ids
from layer_kinds import GEMMA, QWEN, write_chatting
from support import BUILD, Case, succeed


class Calibration(Case):
    def test_it_is_closer_and_its_sensitivities_are_within_the_whole_error(self):
        """A layer that read another text's keys would seem far more sensitive than that."""
        ids = token_ids(64, 640)
        for name, matrices in (QWEN, 16), (GEMMA, 41):
            weights = write_chatting(self.folder(), name, max_position_embeddings=len(ids))
            cache, logits = self.folder(), []
            usual = self.inspect(self.spec(weights=weights, dtype="int4"))["bits_per_weight"]
            for keys in {"dtype": "float32"}, {"calibration": "none"}, {}, {"bits": usual}:
                spec = self.spec(**{"weights": weights, "dtype": "int4"} | keys)
                program = self.compile(spec, env={"NEEDLEGEN_CACHE": str(cache)})
                logits.append(self.logits(program, ids))
            plain, *calibrated = (
                float(succeed(BUILD / "tests/divergence", logits[0], each).out)
                for each in logits[1:]
            )
            (result,) = cache.glob(".calibrations/*/rounded.bin")
            sensitivities = struct.unpack(f"<{matrices}f", result.read_bytes()[-4 * matrices :])
            self.assertLess(max(calibrated), plain / 2, name)
            self.assertTrue(0 < min(sensitivities) <= sum(sensitivities) < 0.7 * plain, name)
