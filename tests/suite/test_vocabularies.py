"""Real vocabularies against `tokenizers`, and real chat templates against `transformers`."""

import json

from checkpoints import llama_config, write_llama, write_tokenizer
from library import Session, prompt_ids
from support import need
from texts import GEMMA_TEMPLATE, tokenizer_variant
from vocabularies import MINICPM5_SPLITS, MODELS, expected_ids, real_tokenizer
from vocabulary_case import VocabularyCase


class Qwen2(VocabularyCase):
    def test_ids(self):
        self.check(real_tokenizer("qwen2"), expected_ids("qwen2"))


class Qwen35(VocabularyCase):
    def test_ids(self):
        """Without the released tokenizer's NFC, since llama.cpp's ids keep their combining marks."""
        self.check(real_tokenizer("qwen35"), expected_ids("qwen35"))


class MiniCPM5(VocabularyCase):
    def test_its_two_splits_on_the_vocabulary_of_llama_3(self):
        tokenizer, steps = real_tokenizer("llama-bpe"), self.tokenizers.pre_tokenizers
        splits = [steps.Split(self.tokenizers.Regex(each), "isolated") for each in MINICPM5_SPLITS]
        tokenizer.pre_tokenizer = steps.Sequence([*splits, steps.ByteLevel(False, use_regex=False)])
        self.check(tokenizer)


class Llama3(VocabularyCase):
    def test_ids(self):
        self.check(real_tokenizer("llama-bpe"), expected_ids("llama-bpe"))


class ByteFallback(VocabularyCase):
    def test_gemma(self):
        self.check(real_tokenizer("gemma-4"), expected_ids("gemma-4"))

    def test_llama_2_in_its_old_and_new_forms(self):
        tokenizer = real_tokenizer("llama-spm")
        self.check(tokenizer, expected_ids("llama-spm"))
        tokenizer.normalizer = None
        for scheme in "first", "always":
            tokenizer.pre_tokenizer = self.tokenizers.pre_tokenizers.Metaspace(
                "▁", scheme, split=False
            )
            self.check(tokenizer)


class ChatTemplates(VocabularyCase):
    def checkpoint(self, template):
        folder = write_llama(
            self.folder(), llama_config(1, 1, 2, vocab_size=640, max_position_embeddings=2048)
        )
        write_tokenizer(folder, tokenizer_variant("plain"), template)
        settings = json.loads((folder / "tokenizer_config.json").read_text())
        ends = {"bos_token": "<|endoftext|>", "eos_token": "<|im_end|>"}
        (folder / "tokenizer_config.json").write_text(json.dumps(settings | ends))
        return folder

    def check_roles(self, library, tokenizer):
        """System messages after the start, and a last answer to continue."""
        roles = {"s": "system", "u": "user", "a": "assistant"}
        thinking = "<think>\nb\n</think>\n\nIt is"
        for chat in (
            ["uHi", "aYes", "s Be brief.\n", "uAnd?"],
            ["sOne", "sTwo", "uHi", "sThree"],
            ["uHi", "a\nIt is "],
            ["sOne", "uHi", f"a{thinking}", "uAnd?", f"a{thinking}"],
        ):
            messages = [{"role": roles[turn[0]], "content": turn[1:]} for turn in chat]
            start = chat.pop()[1:] if chat[-1][0] == "a" else None
            try:
                expected = tokenizer.apply_chat_template(
                    messages, add_generation_prompt=not start, continue_final_message=bool(start)
                )["input_ids"]
            except need("jinja2").TemplateError:
                expected = None
            if "<start_of_turn>" in tokenizer.chat_template and "s" in (t[0] for t in chat[1:]):
                expected = None  # Gemma has no such role
            with Session(library) as session:
                failed = chat[0][0] == "s" and session.call("set_system", chat.pop(0)[1:])
                for turn in chat:
                    how = ["add_system"] if turn[0] == "s" else ["add_message", turn[0] == "a"]
                    failed = failed or session.call(*how, turn[1:])
                failed = failed or session.generate("reply", start)
                self.assertEqual(None if failed else session.prompt(), expected, messages)

    def test_prompts_equal_those_of_transformers(self):
        names = ["Qwen-Qwen2.5-7B-Instruct", "Qwen-Qwen3-0.6B", "google-gemma-2-2b-it"]
        names += ["meta-llama-Llama-3.1-8B-Instruct", "meta-llama-Llama-3.2-3B-Instruct"]
        for template in (
            GEMMA_TEMPLATE,
            *((MODELS / f"templates/{name}.jinja").read_text() for name in names),
        ):
            folder = self.checkpoint(template)
            library = self.build(weights=folder, outputs=["shared"], kernels="portable")
            tokenizer = need("transformers").AutoTokenizer.from_pretrained(folder)
            self.check_roles(library, tokenizer)
            for system in None, "", " Be brief.\n":
                for turns in ["Hi"], [" a\n", "<think>\nb\n</think>\n\n c\u00a0", "d", "", "\te "]:
                    messages = [{"role": "system", "content": system}] * (system is not None)
                    messages += [
                        {"role": ["user", "assistant"][i % 2], "content": t}
                        for i, t in enumerate(turns)
                    ]
                    try:
                        expected = tokenizer.apply_chat_template(
                            messages, add_generation_prompt=True
                        )["input_ids"]
                    except need("jinja2").TemplateError:
                        expected = None
                    actual = prompt_ids(library, system, turns)
                    self.assertEqual(
                        actual and tokenizer.decode(actual), expected and tokenizer.decode(expected)
                    )
