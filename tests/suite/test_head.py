"""The head finds the best token without reading all of its weights, and is never wrong for it."""

from arrays import load_npy, relative_error
from checkpoints import Tensor, llama_config, llama_tensors, token_ids, write_llama
from support import CC, ROOT, Case, kernels_here, succeed

WIDTH, VOCABULARY = 72, 4001  # neither fills its last group or tile
ORIGINALS = 701
IDS = token_ids(23, VOCABULARY)


class Best(Case):
    def checkpoint(self, tied):
        """The head repeats its first rows: as they are, to tie, or changed in their low bits.
        All share a mean."""
        shape = {"vocab_size": VOCABULARY, "num_hidden_layers": 1, "tie_word_embeddings": tied}
        config = llama_config(2, 1, WIDTH, **shape)
        tensors = llama_tensors(config)
        name = "model.embed_tokens.weight" if tied else "lm_head.weight"
        noise, size = tensors[name].values, ORIGINALS * WIDTH
        values = [
            0.1 + noise[i % size] + 0.02 * x * (i // size % 3 == 1) for i, x in enumerate(noise)
        ]
        tensors[name] = Tensor(tensors[name].shape, values)
        return write_llama(self.folder(), config, tensors)

    def check(self, **keys):
        """Returns the logits of the program."""
        program = self.build(**keys, outputs=["executable", "static"])
        folder, source = program.parent, ROOT / "tests/clients/best.c"
        client = folder / "client"
        succeed(*CC, source, f"-I{folder}/src", folder / "libmodel.a", "-pthread", "-o", client)
        self.assertGreater(int(succeed(client).out), 100, "ties")
        split = "head_bounds" in (folder / "src/matrices.c").read_text()
        self.assertEqual(split, keys["kernels"].startswith("avx"))
        return self.logits(program, IDS)

    def test_ties_and_masks_on_split_and_whole_heads(self):
        for dtype, tied, bound in ("int8", True, 0.05), ("int4", False, 0.1 * 10**0.5):
            folder = self.checkpoint(tied)
            logits = [self.check(weights=folder, dtype=dtype, kernels=k) for k in kernels_here()]
            self.assertEqual(len({path.read_bytes() for path in logits}), 1)
            exact = self.logits(self.build(weights=folder, dtype="float32"), IDS)
            self.assertLess(relative_error(load_npy(logits[0])[0], load_npy(exact)[0]), bound)
