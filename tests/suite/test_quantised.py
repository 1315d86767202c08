"""int8 and int4, against transformers with the same rounded weights."""

import re
import struct

from quantised import LAYERS, Quantised
from support import Case


class SameWeights(Case):
    def test_the_only_error_is_that_of_rounding_the_activations(self):
        for case in LAYERS:
            with self.subTest(case.name()):
                logits = self.logits(self.build(**case.write(self.folder())), case.ids())
                self.assertLess(case.error(logits), case.bound())

    def test_a_planted_fault_is_found(self):
        """One matrix of the last layer is made an eighth too large, through its columns' sizes."""
        case = Quantised("qwen2", "int4")
        program = self.build(**case.write(self.folder()))
        source, data = program.parent / "src", bytearray(program.read_bytes())
        offset = re.search(r"o_scales = FLOATS_AT\((\d+)", (source / "layer_01.c").read_text())[1]
        at = data.index((source / "weights.bin").read_bytes()) + int(offset)
        sizes = struct.unpack_from("<84f", data, at)
        struct.pack_into("<84f", data, at, *(size * 1.125 for size in sizes))
        program.write_bytes(data)
        self.assertGreater(case.error(self.logits(program, case.ids())), case.bound())
