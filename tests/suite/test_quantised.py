"""int8 and int4, against transformers with the same rounded weights."""

import re
import struct

from arrays import load_npy, relative_error
from checkpoints import Tensor, llama_config, llama_tensors, write_llama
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


class Octets(Case):
    def test_products_that_all_have_one_sign_do_not_overflow(self):
        """The rotation spreads a lone value evenly over its group. So with one in each row of every
        matrix, and the same one in the activations, all the levels are as large as they may be."""
        config = llama_config(1, 1, 64, num_hidden_layers=1, intermediate_size=64)
        tensors = llama_tensors(config)
        for name, (shape, values) in tensors.items():
            if len(shape) == 2:
                lone = [float(i // 64 % 64 == i % 64) for i in range(len(values))]
                tensors[name] = Tensor(shape, lone)
        weights, ids = write_llama(self.folder(), config, tensors), list(range(3, 20))
        exact, rounded = (
            load_npy(self.logits(self.build(weights=weights, dtype=dtype), ids))[0]
            for dtype in ("float32", "int8")
        )
        self.assertLess(relative_error(rounded, exact), 0.02)
