"""Chat templates as fine-tunes have them, against transformers' apply_chat_template."""

import json

from calling import call
from library import Session
from prompts import (
    CALLS,
    ODD,
    OFFERS,
    ORDINARY,
    TOKENS,
    TOOLS,
    Talk,
    compare,
    said,
    their_ids,
    write_checkpoint,
)
from real_templates import distinct, from_llama_cpp
from support import BUILD
from template_case import TemplateCase, reference, way_in
from texts import TEMPLATES
from vocabularies import chat_template

CHATML = TEMPLATES["chatml"]
NEMO = "mistralai-Mistral-Nemo-Instruct-2407"
LIMA, SLOW = call("get_weather", city="Lima"), call("set_fan", speed=1)


class Real(TemplateCase):
    def test_those_of_llama_cpp(self):
        ways = self.check_all(distinct(from_llama_cpp()))
        self.assertGreater(len(ways), 40)
        for name, way in {
            NEMO: "exact",
            "Mistral-Small-3.2-24B-Instruct-2506": "exact",
            "ibm-granite-granite-4.0": "exact",
            "Qwen-QwQ-32B": "exact",
            "ibm-granite-granite-3.3-2B-Instruct": "in the answer's text",
            "LFM2.5-8B-A1B": "exact",
            "LFM3": "exact",
            "Qwen3.5-4B": "exact",
            "openbmb-MiniCPM5-1B": "exact",
            "google-gemma-4-31B-it": "exact",
        }.items():
            self.assertEqual(ways[f"llama.cpp/{name}"], way)

    def test_hermes_has_a_template_for_tools(self):
        for_tools = chat_template("NousResearch-Hermes-3-Llama-3.1-8B-tool_use")
        named = {"tool_use": for_tools, "default": "{{ bos_token }}" + CHATML}
        folder = write_checkpoint(self.root, [{"name": n, "template": t} for n, t in named.items()])
        note, (ordinary, calls) = compare(
            BUILD / "tests/prompts", folder, reference(folder, named), ORDINARY, CALLS
        )
        self.assertEqual(way_in(note), "plain JSON")
        self.assertEqual(ordinary.wrong + ordinary.refused + calls.refused, [])
        self.assertEqual(len(calls.wrong), len(CALLS))
        for ours, theirs in calls.wrong:
            start, rest = theirs.split("<tools> ")[0], theirs.split(" </tools>")[-1]
            tools = "\n".join(json.dumps(tool, ensure_ascii=False) for tool in TOOLS)
            self.assertEqual(ours, f"{start}<tools> {tools} </tools>{rest}")


class Written(TemplateCase):
    def test_separators_that_the_last_message_lacks(self):
        for template in (
            "{% for m in messages %}<|{{ m.role }}|>\n{{ m.content }}"
            "{% if m.role == 'assistant' %}{{ eos_token ~ ('' if loop.last else '\n') }}"
            "{% else %}{{ '\n' }}{% endif %}{% endfor %}{{ '<|assistant|>\n' if add_generation_prompt }}",
            "{{ messages | selectattr('role', 'eq', 'system') | map(attribute='content') | join }}"
            "{% for m in messages if m.role != 'system' %}### {{ m.role | title }}: "
            "{{ m.content | trim }}{{ '\n\n' if not loop.last }}{% endfor %}"
            "{{ '\n\n### Assistant:' if add_generation_prompt }}",
        ):
            self.assertEqual(list(self.check_all({"template": template})), ["template"])

    def test_what_no_probe_would_meet_by_chance(self):
        for old, new, cause in (
            ("in messages", "in messages[-40:]", "more than put strings"),
            ("['content']", "['content'][:150]", "more than put strings"),
            ("['content']", "['content'][:4000]", "uses the number 4000"),
            ("['content']", "['content'].replace('colour', 'color')", "looks for 'colour'"),
            ("['content']", "['content'].strip('.')", "stripping these characters"),
            ("['content']", "['content'] | e", "more than put strings"),
            (
                "['content']",
                "['content'] + ('!' if 'a' in message.content | lower else '')",
                "lower",
            ),
        ):
            self.assertIn(cause, self.outcomes(CHATML.replace(old, new), ORDINARY)[0])

    def test_a_marker_that_it_acts_on_is_refused_in_messages(self):
        template = CHATML.replace("['content']", "['content'].replace('<image>', '')")
        talks = [Talk(said("uAn <image>")), Talk(said("uAn image"))]
        (outcome,) = self.outcomes(template, talks)[1]
        self.assertEqual((outcome.refused, outcome.wrong), (["<image>"], []))

    def test_each_place_of_a_template_and_its_tokens(self):
        template = "{{ bos_token }}" + CHATML
        for settings, files in (
            (TOKENS, {"chat_template.json": {"chat_template": template}}),
            (TOKENS | {"chat_template": {"rag": "", "default": template}}, {}),
            ({"chat_template": template}, {"special_tokens_map.json": TOKENS}),
            ({"chat_template": template, "bos_token": {"content": "<s>"}}, {}),
        ):
            folder = write_checkpoint(self.folder(), template)
            for name, content in (files | {"tokenizer_config.json": settings}).items():
                (folder / name).write_text(json.dumps(content))
            (outcome,) = compare(
                BUILD / "tests/prompts", folder, reference(folder, template), ORDINARY
            )[1]
            self.assertEqual(
                (outcome.rendered, outcome.refused, outcome.wrong), (len(ORDINARY), [], [])
            )


class Programs(TemplateCase):
    """Templates that show their latest messages otherwise than earlier ones."""

    def check_lists(self, library, tokenizer, talks):
        for talk in talks:
            expected = their_ids(tokenizer, talk)
            continues = talk.messages[-1]["role"] == "assistant"
            if expected is None or talk.spells_markers or continues != talk.resumes:
                continue
            with Session(library) as session, self.subTest(talk.messages):
                session.call("set_tools", json.dumps(talk.tools or []))
                if talk.thinking is not None:
                    session.call("set_thinking", talk.thinking)
                if session.generate("chat_messages", json.dumps(talk.messages)):
                    self.assertIn("system", [m["role"] for m in talk.messages[1:]])
                else:
                    self.assertEqual(session.prompt(), expected)

    def check_turns(self, library, tokenizer):
        """Each prompt starts where the sequence stops being the template's, or before."""
        messages, held = said("sBe brief."), ""
        with Session(library) as session:
            session.call("set_system", "Be brief.")
            for text in "Hi", " So? ", "And?":
                messages += said(f"u{text}")
                self.assertEqual(session.generate("chat", text, 3), 0)
                expected, prompt = (
                    tokenizer.decode(their_ids(tokenizer, Talk(messages))),
                    tokenizer.decode(session.prompt()),
                )
                self.assertTrue(expected.endswith(prompt), (expected, prompt))
                self.assertTrue(
                    held.startswith(expected.removesuffix(prompt)) if held else expected == prompt
                )
                held = expected + tokenizer.decode(session.written())
                messages += said(f"a{session.answer.text.decode()}")

    def test_prompts_equal_those_of_transformers(self):
        for name, more in {
            NEMO: OFFERS + CALLS,
            "HuggingFaceTB-SmolLM3-3B": [],
            "LFM2.5-8B-A1B": OFFERS + CALLS,
            "google-gemma-4-31B-it": OFFERS + CALLS,
        }.items():
            template = chat_template(name)
            folder = write_checkpoint(self.folder(), template)
            library = self.build(weights=folder, outputs=["shared"], kernels="portable")
            tokenizer = reference(folder, template)
            self.check_lists(library, tokenizer, ORDINARY + ODD + more)
            self.check_turns(library, tokenizer)


class Scripted(TemplateCase):
    def program_for(self, template):
        return self.scripted(weights=write_checkpoint(self.folder(), template))

    def test_a_prompt_that_ends_inside_the_thinking(self):
        program = self.program_for(chat_template("Qwen-QwQ-32B"))
        flags = [*self.tools(TOOLS), "--think", "on"]
        answer = self.answer(
            program, "Hi", *flags, env={"SCRIPT": "<think>\nHm.\n</think>\n\nYes."}
        )
        self.assertEqual((answer["reasoning"], answer["text"]), ("Hm.", "Yes."))
        answer = self.answer(program, "Hi", *flags[:2], env={"SCRIPT": "<think>\n</think>No."})
        self.assertEqual((answer.get("reasoning"), answer["text"]), (None, "No."))

    def test_calls_after_a_marker_and_a_space_and_with_ids(self):
        template = (
            chat_template(NEMO)
            .replace('"[TOOL_CALLS]["', '"<|calls|> ["')
            .replace('"[/INST]"', '"[/INST]assistant\\n"')
            .replace("eos_token", "'<|im_end|>'")
        )
        program = self.program_for(template)
        env = {"SCRIPT": f"<|calls|> {json.dumps([LIMA, SLOW])}", "WORDS": "1"}
        out, turns = self.turns(
            program, *self.tools(TOOLS), "--max", 150, stdin="Hi\n[1, 2]", env=env
        )
        self.assertEqual(json.loads(out.splitlines()[0])["function_calls"], [LIMA, SLOW])
        prompt = reference(write_checkpoint(self.root, template), template).decode(
            turns[1]["prompt"]
        )
        for number, made in enumerate([LIMA, SLOW]):
            self.assertIn(json.dumps(made | {"id": f"{number:09}"}), prompt)
            self.assertIn(json.dumps({"content": number + 1, "call_id": f"{number:09}"}), prompt)
