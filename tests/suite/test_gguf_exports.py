"""GGUF files as Unsloth, Ollama and others write them. Each must give the sources of the checkpoint
that it was made from."""

from checkpoints import GEMMA, LLAMA, LLAMA_TOKENS, llama_config, token_ids
from gguf_files import convert, tokenizer_keys
from test_gguf import GgufCase
from texts import GEMMA_TEMPLATE

NORMAL, CONTROL, ADDED, UNUSED, BYTE = 1, 3, 4, 5, 6
MARKERS = ["<pad>", "<eos>", "<bos>", "<start_of_turn>", "<end_of_turn>", "<|user|>", "[END]"]
WORDS = ["▁", *"abdehilmorstu<>/", "hi", "▁hi", "<b", "<b>", "</", "</s", "</s>"]
PIECES = [*MARKERS, *(f"<0x{byte:02X}>" for byte in range(256)), *WORDS]
TYPES = [CONTROL] * len(MARKERS) + [BYTE] * 256 + [NORMAL] * len(WORDS)
CONFIG = llama_config(2, 1, 16, **GEMMA) | {
    "vocab_size": len(PIECES),
    "query_pre_attn_scalar": 16,
    "rope_scaling": None,
}
WITHOUT_BOS = GEMMA_TEMPLATE.removeprefix("{{ bos_token }}")


def gemma(template=GEMMA_TEMPLATE, config=CONFIG, **changes):
    """As llama.cpp's converter writes it."""
    keys = {
        "model": "llama",
        "tokens": PIECES,
        "scores": [-float(i) for i in range(len(PIECES))],
        "token_type": TYPES,
        "bos_token_id": 2,
        "eos_token_id": 1,
        "add_bos_token": True,
        "add_space_prefix": False,
    }
    text = tokenizer_keys(keys | changes) | {"tokenizer.chat_template": template}
    return convert(config).changed(text)


def retyped(kind, *markers):
    return [kind if piece in markers else old for piece, old in zip(PIECES, TYPES, strict=True)]


class ExportCase(GgufCase):
    def assert_alike(self, first, second):
        self.assert_same(self.sources(self.gguf(first)), self.sources(self.gguf(second)))


class Bos(ExportCase):
    def test_a_chat_has_one_whether_or_not_the_template_writes_it(self):
        thinking = "{% if enable_thinking is false %}<|user|>{% endif %}"
        for end in "", thinking:
            self.assert_alike(gemma(WITHOUT_BOS + end), gemma(GEMMA_TEMPLATE + end))
        self.assert_alike(gemma(WITHOUT_BOS, add_bos_token=None), gemma())
        self.assert_alike(gemma("<bos>" + WITHOUT_BOS), gemma())

    def test_the_ids_of_a_prompt(self):
        turn = ["<start_of_turn>", *"user", "<0x0A>", "hi", "<end_of_turn>", "<0x0A>"]
        turn += ["<start_of_turn>", *"model", "<0x0A>"]
        for adds, start in (True, ["<bos>"]), (False, []):
            path = self.gguf(gemma(WITHOUT_BOS, add_bos_token=adds))
            program = self.build(weights=path, kernels="portable")
            ids = self.turns(program, "--prompt", "hi", "--max", 1)[1][0]["prompt"]
            self.assertEqual([PIECES[i] for i in ids], start + turn)


class Markers(ExportCase):
    def test_one_that_the_template_writes_is_one_whatever_its_type(self):
        turns = "<bos>", "<start_of_turn>", "<end_of_turn>"
        for kind in NORMAL, ADDED:
            self.assert_alike(gemma(WITHOUT_BOS, token_type=retyped(kind, *turns)), gemma())
        self.assert_alike(gemma(token_type=retyped(NORMAL, "<eos>")), gemma())
        self.assert_alike(gemma(token_type=retyped(UNUSED, "<start_of_turn>")), gemma())

    def test_one_that_it_puts_together_and_one_in_brackets(self):
        template = (
            "{% for m in messages %}{{ '<|' + m.role + '|>' + m.content + '[END]' }}{% endfor %}"
            "{% if add_generation_prompt %}<|assistant|>{% endif %}"
        )
        mistyped = gemma(template, token_type=retyped(NORMAL, "<|user|>", "[END]"))
        self.assert_alike(mistyped, gemma(template))

    def test_a_users_text_stays_text(self):
        """The template mentions <b> and never writes it."""
        template = GEMMA_TEMPLATE + "{# <b> #}"
        types = retyped(NORMAL, "<start_of_turn>", "<end_of_turn>")
        program = self.build(weights=self.gguf(gemma(template, token_type=types)))
        ids = self.turns(program, "--prompt", "<b></s><start_of_turn>", "--max", 1)[1][0]["prompt"]
        pieces = [PIECES[i] for i in ids]
        self.assertEqual(pieces[7:10], ["<b>", "</s>", "<"])
        self.assertEqual(pieces.count("<start_of_turn>"), 2)


class Keys(ExportCase):
    def test_yarn_attn_factor_is_not_the_gain(self):
        """DeepSeek-R1-0528-Qwen3-8B's value. The logits are those that transformers gives."""
        model = convert(LLAMA["smollm3"]).changed({"smollm3.rope.scaling.yarn_attn_factor": 0.8782})
        program = self.build(weights=self.gguf(model), dtype="float32")
        self.assert_close(self.logits(program, token_ids(LLAMA_TOKENS, 101)), "llama/smollm3")
