"""The base class of tests that compare the prompts which needlegen builds from a chat template
with those of transformers' apply_chat_template."""

from calling import CallingCase
from prompts import CALLS, ODD, OFFERS, ORDINARY, TOKENS, compare, their_ids, write_checkpoint
from support import BUILD, need


def reference(folder, template):
    return need("transformers").PreTrainedTokenizerFast(
        tokenizer_file=str(folder / "tokenizer.json"), chat_template=template, **TOKENS
    )


class TemplateCase(CallingCase):
    def outcomes(self, template, *groups):
        """What needlegen says of the template, and the outcome of each group."""
        folder = write_checkpoint(self.root, template)
        return compare(BUILD / "tests/prompts", folder, reference(folder, template), *groups)

    def check_all(self, templates):
        """Returns how each usable one takes tools. None may be refused or rendered otherwise."""
        ways = {}
        for name, template in templates.items():
            folder = write_checkpoint(self.root, template)
            if not their_ids(reference(folder, template), ORDINARY[0]):
                continue  # it needs tools, or variables of its own
            with self.subTest(name):
                note, outcomes = self.outcomes(template, ORDINARY, ODD, OFFERS, CALLS)
                self.assertTrue(outcomes, note)
                ordinary, odd, offers, calls = outcomes
                self.assertEqual(ordinary.refused + ordinary.wrong + odd.wrong, [])
                ways[name] = "own tool prompt" if "tools" not in template else way_in(note)
                if ways[name] != "own tool prompt":
                    self.assertEqual(offers.wrong, [])
                if ways[name] in ("exact", "tidied"):
                    self.assertEqual(calls.wrong, [])
        return ways


def way_in(note):
    ways = (
        "own tool prompt",
        "constrained to JSON",
        "in the answer's text",
        "plain JSON",
        "tidied",
    )
    return next((way for way in ways if way in note), "exact")
