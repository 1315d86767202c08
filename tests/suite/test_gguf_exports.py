"""GGUF files as Unsloth, Ollama and others write them. Each must give the sources of the checkpoint
that it was made from."""

from checkpoints import GEMMA, LLAMA, LLAMA_TOKENS, llama_config, token_ids
from gguf_case import GgufCase
from gguf_files import Model, Stored, convert, tokenizer_keys
from support import NEEDLEGEN, succeed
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

    def test_an_unknown_one_under_the_architectures_name_is_an_error(self):
        for name, key, value in [
            ("small", "llama.rope.global.freq_base", 1e6),
            ("small", "llama.attention.scale", 0.5),
            ("small", "llama.logit_scale", 2.0),
            ("lfm2", "lfm2.attention.sliding_window", 16),
            ("qwen3", "qwen3.attention.rope_pattern", [0, 1]),
            ("qwen3", "qwen3.a_later_setting", [[1], [2]]),
            ("gemma3", "gemma3.attention.key_length_swa", 8),
            ("gemma3", "gemma3.final_logit_softcapping", 30.0),
        ]:
            with self.subTest(key):
                path = self.gguf(convert(LLAMA[name]).changed({key: value}))
                self.assert_refused(path, f"{path}: byte ", key, "the mathematics")

    def test_one_that_llama_cpp_does_not_apply_is_named(self):
        for key in "smollm3.attention.sliding_window", "smollm3.rope.scaling.yarn_attn_factor":
            path = self.gguf(convert(LLAMA["smollm3"]).changed({key: 2}))
            self.assertIn(f"{key} is not applied", succeed(NEEDLEGEN, "inspect", path).err)

    def test_those_that_change_nothing(self):
        """Most are from the files of dense Granite 4.0."""
        model = convert(LLAMA["granite"])
        keys = {
            "vocab_size": 101,
            "expert_count": 0,
            "expert_used_count": 0,
            "expert_shared_feed_forward_length": 72,
            "ssm.conv_kernel": 4,
            "rope.scaling.finetuned": True,
            "rope.scaling.original_context_length": 64,
            "attention.sliding_window": LLAMA["granite"]["max_position_embeddings"],
        }
        changes = {f"granite.{key}": value for key, value in keys.items()}
        self.assert_alike(model.changed(changes | {"granitemoe.other": 1}), model)


class Ollama(ExportCase):
    """The keys are those of Ollama's gemma3:1b and gemma3:4b, and of its convert_gemma3.go."""

    def blob(self, config, keys, template=GEMMA_TEMPLATE):
        model = gemma(
            template,
            config,
            tokens=[*PIECES, "<image_soft_token>"],
            scores=[-float(i) for i in range(len(PIECES) + 1)],
            token_type=[*TYPES, NORMAL],
            add_space_prefix=None,
            add_padding_token=False,
            pre="default",
        )
        lacks = "rope.freq_base rope.freq_base_swa rope.scaling.type rope.scaling.factor"
        keys = dict.fromkeys(lacks.split()) | keys
        return model.changed({f"gemma3.{key}": value for key, value in keys.items()})

    def test_the_1b_has_its_own_names_for_rope_and_a_soft_cap_that_is_not_the_models(self):
        keys = {"rope.global.freq_base": 5000.0, "rope.local.freq_base": 300.0}
        for cap in None, 30.0:
            self.assert_alike(self.blob(CONFIG, keys | {"final_logit_softcapping": cap}), gemma())
        capped = keys | {"final_logit_softcapping": 30.0, "attention.sliding_window": 512}
        self.assert_refused(self.gguf(self.blob(CONFIG, capped)), "final_logit_softcapping")

    def test_the_larger_ones_leave_out_rope_and_have_a_vision_tower(self):
        released = {
            "rms_norm_eps": 1e-6,
            "rope_theta": 1e6,
            "rope_local_base_freq": 1e4,
            "rope_scaling": {"rope_type": "linear", "factor": 8.0},
        }
        keys = {
            "attention.layer_norm_rms_epsilon": None,
            "mm.tokens_per_image": 256,
            "vision.block_count": 27,
        }
        vision = {
            n: Stored((8,), 0, bytes(32)) for n in ("v.post_layernorm.bias", "mm.norm.weight")
        }
        for size in {"max_position_embeddings": 131072}, {"num_hidden_layers": 34}:
            config = CONFIG | released | size
            blob = self.blob(config, keys)
            self.assert_alike(Model(blob.metadata, blob.tensors | vision), gemma(config=config))

    def test_a_chat_without_a_template_in_the_file(self):
        prompts = []
        for model in self.blob(CONFIG, {}, None), gemma():
            program = self.build(weights=self.gguf(model), kernels="portable")
            flags = "--system", self.file("system.txt", "be short"), "--prompt", " hi "
            prompts.append(self.turns(program, *flags, "--max", 1)[1][0]["prompt"])
        self.assertEqual(*prompts)

    def test_its_list_of_stop_tokens(self):
        self.assert_alike(gemma(eos_token_ids=[1, 6]), gemma(eom_token_id=6))

    def test_lfm2_with_the_size_of_its_mlp_unadjusted(self):
        model = convert(LLAMA["lfm2"])
        tensors = {
            name.replace("token_embd_norm", "output_norm"): t for name, t in model.tensors.items()
        }
        self.assert_alike(Model(model.metadata | {"lfm2.feed_forward_length": 100}, tensors), model)
