"""The base classes of tests that build the small Llama-style checkpoints of checkpoints.py and
compare the results with those of transformers."""

import json

from checkpoints import (
    LLAMA,
    LLAMA_TOKENS,
    llama_config,
    llama_tensors,
    token_ids,
    write_llama,
    write_tokenizer,
)
from support import Case, generated, need, succeed
from texts import TEMPLATES, tokenizer_variant
from vocabularies import TEKKEN_WORDS

IDS = token_ids(LLAMA_TOKENS, 101)


class LlamaCase(Case):
    def checkpoint(self, name, tensors=None, dtype="F32", **changes):
        config = {k: v for k, v in (LLAMA[name] | changes).items() if v is not None}
        return write_llama(self.folder(), config, tensors or llama_tensors(LLAMA[name]), dtype)

    def check(self, folder, fixture, bound=1e-4, **keys):
        program = self.build(weights=folder, **({"dtype": "float32"} | keys))
        self.assert_close(self.logits(program, IDS), f"llama/{fixture}", bound)


class FamilyCase(LlamaCase):
    def sources(self, folder):
        return generated(self.emit(weights=folder, max_seq_len=64, kernels="portable"))

    def assert_same(self, first, second):
        self.assertTrue(self.sources(first) == self.sources(second))

    def chatting(self, name):
        folder = write_llama(
            self.folder(), LLAMA[name] | {"vocab_size": 640, "tie_word_embeddings": True}
        )
        write_tokenizer(folder, tokenizer_variant("plain"), TEMPLATES["chatml"])
        return folder

    def cutting(self, pattern, text):
        """A checkpoint in which each word of the text is a token, so that every cut shows; and the ids."""
        tokenizers = need("tokenizers")
        steps, decoders = tokenizers.pre_tokenizers, tokenizers.decoders
        split = steps.Split(tokenizers.Regex(pattern), "isolated")
        cutter = steps.Sequence([split, steps.ByteLevel(False, use_regex=False)])
        words = {word for word, _ in cutter.pre_tokenize_str(text)} | {*steps.ByteLevel.alphabet()}
        vocab = {word: i for i, word in enumerate(sorted(words))}
        tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocab, [], ignore_merges=True))
        tokenizer.pre_tokenizer = cutter
        tokenizer.decoder = decoders.Sequence([decoders.ByteLevel()])  # as LFM2 has it
        config = llama_config(1, 1, 2, num_hidden_layers=1, vocab_size=len(vocab))
        folder = write_llama(self.folder(), config)
        write_tokenizer(folder, json.loads(tokenizer.to_str()), None)
        return folder, tokenizer.encode(text).ids

    def check_tekken(self, text):
        folder, expected = self.cutting(TEKKEN_WORDS, text)
        ids = succeed(self.build(weights=folder, kernels="portable"), "--tokenize", stdin=text).out
        self.assertTrue(list(map(int, ids.split())) == expected)
