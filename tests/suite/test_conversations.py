"""Conversations through the C interface: their ids against `transformers`, and interruptions."""

import json

from checkpoints import LLAMA, llama_config, write_llama, write_tokenizer
from library import INTERRUPTED, Session, prompt_ids
from support import TINY_HOME, Case, need, steady
from texts import TEMPLATES, tokenizer_variant
from vocabularies import real_tokenizer
from vocabulary_case import VocabularyCase

# As TinyLlama's, whose roles are plain text.
ZEPHYR = (
    "{% for m in messages %}{{ '<|' + m.role + '|>\n' + m.content + '</s>\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|assistant|>\n' }}{% endif %}"
)
# Without markers, so that tokens span the turns.
PLAIN = (
    "{% for m in messages %}{{ '#' + m.role + ':' + m.content | trim + ' #' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '#assistant:' }}{% endif %}"
)


def messages_of(turns):
    return [{"role": ["user", "assistant"][i % 2], "content": t} for i, t in enumerate(turns)]


class SentencePiece(VocabularyCase):
    def check_template(self, tokenizer, template):
        folder = write_llama(
            self.folder(), llama_config(1, 1, 2, num_hidden_layers=1, vocab_size=32000)
        )
        write_tokenizer(folder, json.loads(tokenizer.to_str()), template)
        library = self.build(weights=folder, outputs=["shared"], kernels="portable")
        reference = need("transformers").PreTrainedTokenizerFast(
            tokenizer_object=tokenizer, chat_template=template
        )

        def expected(turns):
            chat = reference.apply_chat_template(messages_of(turns), add_generation_prompt=True)
            return chat["input_ids"]

        for turns in ["Hi"], ["Hi", "Hello.", "And?"], [" a\n", " b ", "", "", "c", "é", "d "]:
            self.assertEqual(prompt_ids(library, None, turns), expected(turns))
        with Session(library) as session:
            session.generate("chat", "Hi")
            first, written, text = session.prompt(), session.written(), session.answer.text.decode()
            session.generate("chat", "And?")
            self.assertEqual(first, expected(["Hi"]))
            # The model's own token stays, and what follows it is the template's.
            after = expected(["Hi", "word", "And?"])[len(first) + 1 :]
            self.assertEqual(text, text.strip())
            self.assertEqual(session.prompt(), written + after)
            session.call("reset")
            session.generate("continue", "un")
            session.generate("continue", "able")
            self.assertEqual(session.prompt()[1:], [tokenizer.token_to_id("able")])

    def test_turns_get_no_space_of_their_own(self):
        tokenizer = real_tokenizer("llama-spm")
        self.check_template(tokenizer, ZEPHYR)
        tokenizer.normalizer = None
        tokenizer.pre_tokenizer = self.tokenizers.pre_tokenizers.Metaspace(
            "▁", "first", split=False
        )
        self.check_template(tokenizer, PLAIN)


class Revised(Case):
    def test_an_answer_that_the_template_trims_is_written_anew(self):
        folder = write_llama(self.folder(), LLAMA["chat"] | {"vocab_size": 640})
        write_tokenizer(folder, tokenizer_variant("plain"), PLAIN)
        reference = need("transformers").AutoTokenizer.from_pretrained(folder)
        library, trimmed = self.build(weights=folder, outputs=["shared"]), 0
        for question in "abcdefghijklmnopqrstuvwxyz":
            with Session(library) as session:
                session.generate("chat", question)
                text = session.answer.text.decode()
                session.generate("chat", "And?")
                if text != text.strip():
                    trimmed += 1
                    messages = messages_of([question, text, "And?"])
                    chat = reference.apply_chat_template(messages, add_generation_prompt=True)
                    self.assertEqual(session.prompt(), chat["input_ids"])
        self.assertGreater(trimmed, 0)


class Interruptions(Case):
    def check(self, library, turns, long, outcome):
        """Interrupted calls between the turns change none of their answers."""
        with Session(library) as calm, Session(library) as troubled:
            for number, text in enumerate(turns):
                for batches in 0, 1, 2:
                    self.assertEqual(
                        troubled.interrupted("chat", long, batches), (INTERRUPTED, batches + 1)
                    )
                for session in calm, troubled:
                    self.assertEqual(session.generate("chat", text, 40), 0, number)
                self.assertEqual(outcome(troubled), outcome(calm))

    def test_a_chat_model_whose_cache_wraps(self):
        shape = {"vocab_size": 640, "max_position_embeddings": 8192}
        folder = write_llama(self.folder(), LLAMA["gemma3"] | shape)
        template = TEMPLATES["chatml"].replace("['content']", "['content'] | trim")
        write_tokenizer(folder, tokenizer_variant("plain"), template)
        library = self.build(weights=folder, outputs=["shared"], max_seq_len=8192)
        turns = ["one", "two " * 300, *"abcdefgh"]
        self.check(library, turns, "so on " * 500, Session.written)
        with Session(library) as calm, Session(library) as troubled:
            for session in calm, troubled:
                session.generate("chat", turns[1], 9)
            self.assertEqual(troubled.interrupted("chat", "so on " * 900, 14)[0], INTERRUPTED)
            self.assertEqual(troubled.interrupted("chat", "x", 2)[0], INTERRUPTED)  # catching up
            for session in calm, troubled:
                session.generate("chat", "three", 20)
            self.assertEqual(troubled.written(), calm.written())

    def test_needle(self):
        library = self.build(**TINY_HOME, outputs=["shared"])
        turns = ["Set a timer for 5 minutes", '{"ok":true}', "Turn off the hall light"]
        self.check(library, turns, "so on 77 " * 40, lambda s: steady(s.answer.text))
