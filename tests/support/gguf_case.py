"""The base class of tests that import a GGUF file and compare the generated code with that of the
same model in another format."""

import itertools
import zlib

from arrays import load_npy, relative_error
from checkpoints import llama_config, token_ids
from gguf_files import Stored, convert, tokenizer_keys
from support import Case, generated, need, succeed
from vocabularies import MODELS, expected_ids, read_gguf

# The types whose integers a program keeps, with the offsets of the halves that scale a block.
KEPT = {
    "Q4_K": [0, 2],
    "Q6_K": [208],
    "IQ4_XS": [0],
    "Q5_K": [0, 2],
    "Q3_K": [108],
    "Q4_0": [0],
    "Q4_1": [0, 2],
    "Q5_0": [0],
    "Q5_1": [0, 2],
    "IQ4_NL": [0],
    "Q8_0": [0],
}
WIDE = llama_config(4, 1, 256, intermediate_size=512, num_hidden_layers=1)


def seeded_blocks(key, like, name):
    """The `gguf` package cannot write most types. So these are random bits, with scales that give
    the weights a mean of 0 and the spread of the float32 tensor `like`."""
    gguf, np = need("gguf"), need("numpy")
    kind, random = gguf.GGMLQuantizationType[name], np.random.default_rng(zlib.crc32(key.encode()))
    columns, size = gguf.GGML_QUANT_SIZES[kind]
    if like.shape[1] % columns:
        return like
    blocks = random.integers(0, 256, (like.shape[0] * like.shape[1] // columns, size), np.uint8)
    factors = random.uniform(0.5, 1.5, (len(blocks), 1))

    def with_scales(*scales):
        for at, scale in zip(KEPT[name], scales, strict=False):
            blocks[:, at : at + 2] = np.float16(scale * factors).view(np.uint8)
        return gguf.dequantize(blocks, kind)

    floor = -with_scales(1, 0).mean() / with_scales(0, 1).mean() if len(KEPT[name]) > 1 else 0
    scale = np.frombuffer(like.data, np.float32).std() / with_scales(1, floor).std()
    with_scales(scale, scale * floor)
    return Stored(like.shape, int(kind), blocks.tobytes())


class GgufCase(Case):
    def gguf(self, model):
        return self.file("model.gguf", model.pack())

    def quantised(self, *names, config=WIDE):
        """The matrices take these types in turn, if their rows are whole blocks."""
        model = convert(config)
        matrices = [key for key, stored in model.tensors.items() if len(stored.shape) == 2]
        for key, name in zip(matrices, itertools.cycle(names)):
            if name != "F32":
                model.tensors[key] = seeded_blocks(key, model.tensors[key], name)
        return model

    def kept_error(self, path, **keys):
        """Against a float32 build, whose weights are those that the `gguf` package decodes."""
        kept, exact = (
            load_npy(self.logits(self.build(weights=path, **keys | more), token_ids(70, 101)))[0]
            for more in ({"kv_bits": 32}, {"dtype": "float32", "kernels": "portable"})
        )
        return relative_error(kept, exact)

    def sources(self, weights, **keys):
        return generated(self.emit(weights=weights, dtype="float32", kernels="portable", **keys))

    def assert_same(self, first, second):
        self.assertEqual(
            [name for name in first | second if first.get(name) != second.get(name)], []
        )

    def check_vocabulary(self, name, **changes):
        """One of llama.cpp's, against the ids that its tests expect."""
        if not MODELS.exists():
            self.skipTest("llama.cpp's source is not there: `make test-upstream` fetches it")
        keys = {key: value for key, value in read_gguf(name).items() if "." not in key} | changes
        model = convert(llama_config(1, 1, 2, num_hidden_layers=1, vocab_size=len(keys["tokens"])))
        path = self.gguf(model.changed(tokenizer_keys(keys)))
        program = self.build(weights=path, kernels="portable")
        for text, ids in expected_ids(name):
            actual = succeed(program, "--tokenize", stdin=text).out.split()
            self.assertEqual(list(map(int, actual)), ids, ascii(text))
