"""The base class of tests that compare needlegen's tokenizer with the tokenizers package, on the
real vocabularies of vocabularies.py."""

import json
import random
import unicodedata

from checkpoints import llama_config, write_llama, write_tokenizer
from support import Case, need, succeed
from texts import ALL_TEXTS
from vocabularies import MODELS


def random_texts(added):
    rng = random.Random(0)
    codes = [c for c in range(0x20000) if not 0xD800 <= c < 0xE000]
    marks = [chr(c) for c in codes if unicodedata.combining(chr(c))]
    composed = [
        unicodedata.normalize("NFD", chr(c)) for c in codes if unicodedata.decomposition(chr(c))
    ]
    common = [*"   \n\r\t'sSſtLl0123.,!▁한\u1100\u1161\u11a8\u0338", "▁▁", " the", *added]
    pools = [list(map(chr, codes)), marks, composed, common, common]
    texts = ["".join(rng.choice(rng.choice(pools)) for _ in range(60)) for _ in range(150)]
    return [*texts, "".join(f"a{c}1{c} " for c in map(chr, codes[::3]))]


class VocabularyCase(Case):
    def setUp(self):
        self.tokenizers = need("tokenizers")
        if not MODELS.exists():
            self.skipTest("llama.cpp's source is not there: `make test-upstream` fetches it")

    def check(self, tokenizer, expected=()):
        folder = write_llama(
            self.folder(),
            llama_config(1, 1, 2, num_hidden_layers=1, vocab_size=tokenizer.get_vocab_size()),
        )
        write_tokenizer(folder, json.loads(tokenizer.to_str()), None)
        program = self.build(weights=folder, kernels="portable")
        added = [token.content for token in tokenizer.get_added_tokens_decoder().values()]
        texts = [*ALL_TEXTS, *random_texts(added[:9]), "ab" * 500_000]
        for text, ids in [*expected, *((text, tokenizer.encode(text).ids) for text in texts)]:
            actual = list(map(int, succeed(program, "--tokenize", stdin=text).out.split()))
            self.assertTrue(actual == ids, ascii(text[:300]))
