"""The base class of tests that import a GGUF file and compare the generated code with that of the
same model in another format."""

import itertools

from checkpoints import llama_config
from gguf_files import Stored, convert, tokenizer_keys
from support import Case, generated, need, succeed
from vocabularies import MODELS, expected_ids, read_gguf


class GgufCase(Case):
    def gguf(self, model):
        return self.file("model.gguf", model.pack())

    def quantised(self, *names):
        """The matrices take these types in turn. The package writes no IQ4_NL, but Q4_0's blocks
        have its form."""
        gguf, np = need("gguf"), need("numpy")
        model = convert(llama_config(2, 1, 64, intermediate_size=96, tie_word_embeddings=False))
        matrices = [key for key, stored in model.tensors.items() if len(stored.shape) == 2]
        for key, name in zip(matrices, itertools.cycle(names)):
            shape, _, data = model.tensors[key]
            values, kind = np.frombuffer(data, np.float32).reshape(shape), gguf.GGMLQuantizationType
            if name == "IQ4_NL":
                blocks = gguf.quantize(values / 16, kind.Q4_0)
            else:
                blocks = gguf.quantize(values, kind[name])
            model.tensors[key] = Stored(shape, int(kind[name]), blocks.tobytes())
        return model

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
