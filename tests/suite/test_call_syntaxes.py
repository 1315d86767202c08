"""Calls in the syntaxes other than JSON. The text of a valid call comes from the model's template,
or for Python from repr(), and the model is clients/scripted.c."""

import json
import re

from calling import call, tool
from chat_case import DOUBTFUL, QWEN3, ChatCase
from checkpoints import write_llama
from prompts import (
    CALLS,
    OFFERS,
    ORDINARY,
    Talk,
    calling,
    compare,
    for_driver,
    result,
    said,
    their_ids,
    write_checkpoint,
)
from random_calls import Calls
from real_templates import function_gemma, granite_4_2
from support import BUILD, need, run, slow, succeed
from template_case import TemplateCase, reference
from train_case import CONFIG, TrainCase
from vocabularies import chat_template

TEXT = {"type": "string"}
TOOLS = [
    {"type": "function", "function": {"description": ""} | each}
    for each in (
        tool("get_weather", city=TEXT),
        tool("set_fan", speed={"type": "integer", "minimum": 0, "maximum": 5}),
        tool("pay", total={"type": "integer"}, to=TEXT),
        tool("set_mode", mode={"enum": ["cool", "heat"]}),
        tool("dial", number=TEXT | {"pattern": "^[0-9]{4}$"}),
    )
]
LIMA, SLOW = call("get_weather", city="Lima"), call("set_fan", speed=1)


class Syntax:
    """The tests that every syntax shares. `opening` starts each answer, and `flags` each run."""

    opening, flags = "", ()

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.template = cls.read_template()
        cls.weights = write_checkpoint(cls.folder(), cls.template)
        cls.tokenizer = reference(cls.weights, cls.template)
        cls.program = cls.scripted(weights=cls.weights, serve=True)

    def spell(self, *calls):
        """The calls as the template prints them."""
        messages = said("uHi", calling(*calls))
        text = self.tokenizer.apply_chat_template(messages, TOOLS, tokenize=False)
        return re.search(self.calls_pattern, text[text.index("Hi") :], re.DOTALL)[0]

    def script(self, *versions):
        return "\v".join(self.opening + version for version in versions)

    def run_as(self, *versions, tools=TOOLS, flags=(), **env):
        env["SCRIPT"] = self.script(*versions)
        flags = *self.tools(tools), "--max", 900, *self.flags, *flags
        return self.answer(self.program, "Hi", *flags, env=env)

    def check(self, versions, calls, overruled=(), **env):
        for words in {}, {"WORDS": "1"}:
            answer = self.run_as(*versions, **words, **env)
            self.assertEqual(
                (answer["function_calls"], answer["overruled"], answer["truncated"]),
                (calls, list(overruled), False),
                versions,
            )

    def test_random_valid_calls_come_back_unchanged(self):
        for seed in range(120):
            tools, calls = Calls(seed).tools_and_calls()
            with self.subTest(seed=seed):
                self.check([self.spell(*calls)], calls, tools=tools)

    def test_random_calls_thoughts_and_results_have_the_ids_of_transformers(self):
        talks = []
        for seed in range(60):
            maker = Calls(seed)
            tools, calls = maker.tools_and_calls()
            choose, messages = maker.rng.choice, said("uHi")
            for _ in range(choose([1, 2, 3])):
                thought = choose([{}, {"reasoning_content": "Hm."}])
                messages.append(calling(*calls, content=choose(["", "Well."]), **thought))
                messages += [result(f"r{i}", i) for i in reversed(range(len(calls)))]
                messages += said(*choose([[], [said("aDone.")[0] | thought, "uSo?"], ["uSo?"]]))
            spells = bool(re.search("</?(param|function)", json.dumps([tools, calls])))
            talks.append(Talk(messages, tools, choose([None, True, False]), spells_markers=spells))
        note, (outcome,) = compare(BUILD / "tests/prompts", self.weights, self.tokenizer, talks)
        self.assertEqual((note, outcome.refused, outcome.wrong[:1]), ("", [], []))
        self.assertEqual(outcome.rendered, len(talks))

    def test_values_are_converted_and_keys_mended(self):
        payment = call("pay", total=12500, to="Bo")
        self.check([self.spell(payment).replace("12500", "12,500")], [payment])
        self.check([self.spell(call("set_fan", speed="1"))], [SLOW])
        self.check([self.spell(call("get_weather", city=12))], [call("get_weather", city="12")])
        self.check([self.spell(call("Get_Weather", City="Lima"))], [LIMA])
        self.check([self.spell(call("get_weather", a=[1], city="Lima", z="x"))], [LIMA])
        self.check([self.spell(call("set_mode", mode="Cool"))], [call("set_mode", mode="cool")])

    def test_the_model_is_asked_in_its_own_syntax_for_what_it_left_out(self):
        payment = call("pay", to="Bo", total=7)
        self.check(
            [self.spell(call("pay", to="Bo")), self.spell(payment)], [payment], ["pay.total"]
        )

    def test_values_that_the_schema_forbids_are_overruled(self):
        fast = self.spell(call("set_fan", speed=40))
        self.check([fast], [call("set_fan", speed=4)], ["set_fan.speed"])
        warm = self.spell(call("set_mode", mode="warm"))
        self.check([warm], [call("set_mode", mode="heat")], ["set_mode.mode"], SECOND="h")
        short = self.spell(call("dial", number="12"))
        self.check([short], [call("dial", number="1200")], ["dial.number"])

    def test_a_call_that_stops_early_or_is_json(self):
        whole = self.spell(LIMA)
        self.check([whole[: whole.index("Lima") + 4]], [LIMA])
        self.check([self.as_json % json.dumps(LIMA)], [LIMA])

    def test_no_text_makes_an_invalid_call(self):
        """Calls with a part cut out or put in, and then a model that writes at random."""
        validate, finished = need("jsonschema").validate, 0
        for seed in range(100):
            maker = Calls(seed)
            tools, calls = maker.tools_and_calls()
            text = self.spell(*calls)
            start = maker.rng.randrange(len(text))
            end = start + maker.rng.choice([0, 1, 3, 10, len(text)])
            flags = "--tool-choice", "required", "--temperature", seed % 2 * 8, "--seed", seed
            flags += *self.tools(tools), "--max", 250, "--prompt", "Hi", *self.flags
            script = self.script(text[:start] + maker.text() + text[end:])
            with self.subTest(seed=seed):
                env = {"SCRIPT": script, "SECOND": "a1<\n'", "WORDS": "1"}
                out, (turn,) = self.turns(self.program, *flags, env=env)
                answer = json.loads(out)
                schemas = {t["function"]["name"]: t["function"]["parameters"] for t in tools}
                for made in answer["function_calls"]:
                    validate(made["arguments"], schemas[made["name"]])
                written = self.tokenizer.decode(turn["answer"])
                self.assertTrue(
                    answer["function_calls"] or len(turn["answer"]) >= 250, (script, written)
                )
                finished += bool(answer["function_calls"])
        self.assertGreater(finished, 50)  # the rest never end a string

    def test_a_doubtful_call_is_held_back(self):
        answer = self.run_as(self.spell(LIMA), DOUBT=self.opening)
        self.check_held(answer, [], [LIMA])
        text = self.spell(LIMA)
        answer = self.run_as(text, DOUBT=self.opening + text[: text.index("ima")])
        self.assertAlmostEqual(answer["argument_confidence"], DOUBTFUL, 3)

    def test_the_next_prompt_shows_the_calls_as_the_template_does(self):
        env = {"SCRIPT": self.script(self.spell(LIMA, call("set_fan", speed="1")))}
        flags = *self.tools(TOOLS), "--max", 200, *self.flags
        _, turns = self.turns(self.program, *flags, stdin="Hi\n[1, 2]", env=env)
        messages = said("uHi", calling(LIMA, SLOW), result("1"), result("2", 1))
        expected = their_ids(self.tokenizer, Talk(messages, TOOLS, False if self.flags else None))
        ours = turns[1]["prompt"]
        self.assertIn("Lima", self.tokenizer.decode(ours))
        self.assertEqual(ours, expected[-len(ours) :])

    def test_arguments_are_streamed_as_json(self):
        made = call("get_weather", city='A "long"\nway from <Lima>')
        env = {"SCRIPT": self.script(self.spell(made, SLOW))}
        server = self.serve(self.program, *self.flags, env=env)
        client = need("openai").OpenAI(base_url=f"http://127.0.0.1:{server.port}/v1", api_key="-")
        chunks = client.chat.completions.create(
            model="m", messages=said("uHi"), tools=TOOLS, max_tokens=300, stream=True
        )
        pieces = [[], []]
        for chunk in chunks:
            self.assertFalse(chunk.choices[0].delta.content)
            for each in chunk.choices[0].delta.tool_calls or []:
                pieces[each.index].append(each.function.arguments)
        self.assertGreater(len(pieces[0]), 10)
        arguments = [json.loads("".join(each)) for each in pieces]
        self.assertEqual(arguments, [made["arguments"], SLOW["arguments"]])


class Qwen35(Syntax, ChatCase):
    opening, flags = "<think>\n\n</think>\n\n", ("--think", "off")
    calls_pattern, as_json = "<tool_call>.*</tool_call>", "<tool_call>\n%s\n</tool_call>"

    @staticmethod
    def read_template():
        return chat_template("Qwen3.5-4B")

    def test_other_layouts_and_missing_tags(self):
        for text in (
            "<function=get_weather><parameter=city>Lima</parameter></function>",
            "<function=get_weather>\n<parameter=city>\nLima\n</function>\n",
            "<function=get_weather>\n<parameter=city>\nLima\n</parameter>\n",
            "<function=get_weather>\nSure:\n<parameter=city>\nLima\n</parameter>\n</function>\n",
        ):
            self.check([f"<tool_call>\n{text}</tool_call>"], [LIMA])

    def test_a_path_keeps_its_backslashes_and_its_line_break(self):
        for city in "C:\\new\\table", "C:\nD:":
            made = call("get_weather", city=city)
            self.check([self.spell(made)], [made])
            self.check([self.spell(call("get_weather", City=city))], [made])

    def test_a_name_that_a_call_cannot_spell_is_refused(self):
        flags, cause = self.tools([tool("a>b")]), "cannot call a>b, since '>' ends a name"
        self.assert_fails(run(self.program, *flags, "--prompt", "Hi"), "line 1", cause)
        self.assert_refused(self.spec(weights=self.weights, tools=flags[1]), cause)

    def test_a_thought_and_text_before_the_call(self):
        env = {"SCRIPT": f"<think>\nHm.\n</think>\n\nWell.\n\n{self.spell(LIMA)}"}
        answer = self.answer(self.program, "Hi", *self.tools(TOOLS), env=env)
        self.assertEqual(
            (answer["reasoning"], answer["text"], answer["function_calls"]),
            ("Hm.", "Well.", [LIMA]),
        )


class MiniCPM5(Syntax, ChatCase):
    calls_pattern, as_json = "<function.*</function>", "<function%s"

    @staticmethod
    def read_template():
        return chat_template("openbmb-MiniCPM5-1B")

    def test_only_the_special_token_closes_a_value(self):
        made = call("get_weather", city="a]]>~</param></function>b")
        self.check([self.spell(made)], [made])


class Gemma4(Syntax, ChatCase):
    opening = "<|channel>thought\n<channel|>"
    calls_pattern, as_json = r"<\|tool_call>.*<tool_call\|>", "<|tool_call>%s<tool_call|>"

    @staticmethod
    def read_template():
        return chat_template("google-gemma-4-31B-it")

    def test_a_quote_that_is_spelt_out_is_text(self):
        made = call("get_weather", city='a~<|"|>,b:1}')
        self.check([self.spell(made)], [made])

    def test_other_quotes_and_none(self):
        for text in 'call:get_weather{"city": "Lima"}', "get_weather{city:Lima}":
            self.check([f"<|tool_call>{text}<tool_call|>"], [LIMA])

    def test_thoughts_are_kept_apart_and_shown_until_the_user_speaks(self):
        env = {"SCRIPT": f"<|channel>thought\nHm.\n<channel|>{self.spell(LIMA)}"}
        flags = *self.tools(TOOLS), "--max", 100, "--think", "on"
        out, turns = self.turns(self.program, *flags, stdin="Hi\n1", env=env)
        answer = json.loads(out.splitlines()[0])
        self.assertEqual((answer["reasoning"], answer["text"]), ("Hm.", ""))
        messages = said("uHi", calling(LIMA, reasoning_content="Hm."), result("1"))
        expected, ours = their_ids(self.tokenizer, Talk(messages, TOOLS, True)), turns[1]["prompt"]
        self.assertIn("Hm.", self.tokenizer.decode(ours))
        self.assertEqual(ours, expected[-len(ours) :])

        env = {"SCRIPT": "<|channel>thought\nHm.\n<channel|>Yes."}
        _, turns = self.turns(self.program, "--think", "on", stdin="Hi\nSo?", env=env)
        expected = their_ids(self.tokenizer, Talk(said("uHi", "aYes.", "uSo?"), thinking=True))
        self.assertIn("Yes.", self.tokenizer.decode(turns[1]["prompt"]))
        self.assertEqual(turns[1]["prompt"], expected[-len(turns[1]["prompt"]) :])


class FunctionGemma(Syntax, ChatCase):
    calls_pattern = "<start_function_call>.*<end_function_call>"
    as_json = "<start_function_call>%s<end_function_call>"
    read_template = staticmethod(function_gemma)


class Python(Syntax, ChatCase):
    as_json = "<|tool_call_start|>[%s]<|tool_call_end|>"

    @staticmethod
    def read_template():
        return chat_template("LFM2.5-8B-A1B")

    def spell(self, *calls):
        """The template escapes nothing, so its text may not be Python."""
        texts = (
            f"{c['name']}({', '.join(f'{key}={value!r}' for key, value in c['arguments'].items())})"
            for c in calls
        )
        return self.as_json % ", ".join(texts)

    def test_quotes_and_escapes(self):
        for text, city in {
            '"Lima"': "Lima",
            "'L'Aquila'": "L'Aquila",
            "'He said 'no', then left'": "He said 'no', then left",
            "'two\nlines'": "two\nlines",
            r"'\xe9\u00e9\U0001f600\ud83d\ude00\d'": "éé😀😀\\d",
            r"'C:\new\table'": "C:\\new\\table",
        }.items():
            self.check(
                [self.as_json % f"get_weather(city={text})"], [call("get_weather", city=city)]
            )

    def test_other_layouts(self):
        self.check(
            [self.as_json % "get_weather( city = 'Lima', ),\n set_fan(speed=1)"], [LIMA, SLOW]
        )
        self.check(["<|tool_call_start|>get_weather(city='Lima')<|tool_call_end|>"], [LIMA])


class Builds(TemplateCase):
    def test_only_a_model_with_a_syntax_gets_its_code(self):
        files = {"call_reader.c", "call_writer.c", "declarations.c", "translation.c"}
        for name, expected in ("Qwen3.5-4B", files), (QWEN3, set()):
            source = self.emit(weights=write_checkpoint(self.folder(), chat_template(name)))
            self.assertEqual({path.name for path in source.rglob("*.c")} & files, expected)

    def test_lfm2_is_known_by_its_token_if_the_template_shows_no_calls(self):
        template = chat_template("LFM2.5-Instruct")
        folder = write_checkpoint(self.folder(), f"{template}<|tool_call_start|><|tool_call_end|>")
        (folder / "chat_template.jinja").write_text(template)
        written = '<|tool_call_start|>[get_weather(city="Lima")]<|tool_call_end|>'
        ours, theirs = (
            Talk(said("uHi", answer, result("1")), TOOLS)
            for answer in (calling(LIMA), f"a{written}")
        )
        talks = self.file("talks.json", json.dumps([for_driver(ours)]))
        ids = json.loads(succeed(BUILD / "tests/prompts", folder, talks).out)
        self.assertEqual(ids, their_ids(reference(folder, template), theirs))

    def check_prompts(self, template):
        note, outcomes = self.outcomes(template, ORDINARY, OFFERS, CALLS)
        self.assertEqual((note, [each.refused + each.wrong for each in outcomes]), ("", [[]] * 3))

    def test_prompts_of_granite_4_2(self):
        self.check_prompts(granite_4_2())

    def test_the_line_breaks_before_calls_are_learnt_apart_from_the_syntax(self):
        """Granite 4.2's template with calls in JSON, and Qwen3.5's with a line break that stays."""
        granite, qwen = granite_4_2(), chat_template("Qwen3.5-4B")
        start = granite.index("{{- '<tool_call>\\n<function=' ~")
        end = granite.index("</tool_call>", start)
        in_json = """{{- '<tool_call>\\n{"name": "' ~ tool_call.name ~ '", "arguments": '
            ~ tool_call.arguments | tojson ~ '}\\n"""
        self.check_prompts(granite[:start] + in_json + granite[end:])
        self.check_prompts(
            qwen.replace("'<tool_call>\\n<function='", "'\\n<tool_call>\\n<function='")
        )


@slow
class Training(TrainCase):
    def test_an_example_has_its_calls_as_the_template_prints_them(self):
        """The answer stops at the last token that the model itself must write."""
        calls = [call("get_weather", city="Lima, Perú"), SLOW]
        for template, last in (
            (function_gemma(), "<start_function_response>"),
            (granite_4_2(), "<|im_end|>"),
            (chat_template("LFM2.5-8B-A1B"), ")]"),
        ):
            folder = write_checkpoint(write_llama(self.folder(), CONFIG), template)
            tokenizer = reference(folder, template)
            (ids,) = self.encode(self.base(weights=folder), [(said("uHi"), "", calls)])
            messages = said("uHi", calling(*calls, reasoning_content="Hm."))
            whole = tokenizer.apply_chat_template(messages, tokenize=False)
            printed = whole[whole.index("get_weather") : whole.rindex(last) + len(last)]
            answer = tokenizer.decode(ids["answer"])
            self.assertIn(answer, whole)
            self.assertTrue(answer.startswith("<") and answer.endswith(printed), answer)
