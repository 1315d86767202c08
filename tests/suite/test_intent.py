"""Constrained decoding keeps the values that a model meant, and reports those that it changes.

The model is tests/clients/scripted.c, which writes a given script. Its second-likeliest tokens are
closing brackets, so that a plain token mask would cut its values short."""

import ctypes
import json
import math
import os
import random
import re
from unittest import mock

from calling import CallingCase, compact
from chat_case import ChatCase
from library import Session
from records import DATE, INTEGER, NUMBER, TEXT, TIME, overruled, record
from schemas import Schemas, Tangle
from serving import said
from support import TINY_HOME, need, run
from texts import TEMPLATES


def array(items):
    return {"type": "array", "items": items}


class Values:
    """Tests that run both on a chat model and on Needle, whose context cannot be rewound."""

    def write(self, schema, *scripts, **env):
        """Returns the answer of a model that wants to write the scripts, and its overruled paths.
        The model follows the first script that starts with the text in its context."""
        env |= {"SCRIPT": "\v".join(self.opening + script for script in scripts)}
        flags = ["--schema", self.file("schema.json", compact(schema)), "--max", 1500]
        result = run(self.program, *flags, "--prompt", self.prompt, env={"SECOND": "0.e-"} | env)
        self.assertEqual(result.returncode, 0, (schema, scripts, result.err))
        return result.out[:-1], overruled(result.err)

    def check(self, schema, script, value, changed=False):
        """Checks that a member written as `script` becomes `value`, is reported only if `changed`,
        and leaves the next member intact. It runs with one-byte tokens and with the longest."""
        for words in {}, {"WORDS": "1"}:
            answer = self.write(record(v=schema, w=INTEGER), f'{{"v":{script},"w":7}}', **words)
            self.assertEqual(answer, (f'{{"v":{value},"w":7}}', ["v"] * changed), script)

    def test_a_valid_value_and_then_something_else(self):
        chance = random.Random(1)
        endings = [',"other":1}', "\n}", "", "]", ";", ")", "\r\n", ",}", " // it\n}", "\n```"]
        for seed in range(200):
            schema, make = Schemas(seed).whole()
            whole = record(v=schema) | {"$defs": schema.pop("$defs")}
            value = compact(make())
            words = {"WORDS": "1"} if seed % 2 else {}
            script = f'{{"v":{value}{chance.choice(endings)}'
            answer, fields = self.write(whole, script, **words)
            self.assertEqual((answer, fields), (f'{{"v":{value}}}', []), (whole, script))

    def test_any_answer_becomes_a_valid_one(self):
        validator, chance = need("jsonschema").Draft202012Validator, random.Random(2)
        answered = 0
        for seed in range(150):
            schema, make = Schemas(seed).whole()
            if seed % 3 == 0:
                schema = Tangle(seed).schema(2)
            text = list(compact(make()))
            for _ in range(chance.randrange(4)):
                text[chance.randrange(len(text))] = chance.choice(["", *'"\\,:[]{} \n5xé', "null"])
            flags = [
                "--schema",
                self.file("s.json", compact(schema)),
                "--max",
                600,
                "--prompt",
                "x",
            ]
            env = {"SCRIPT": self.opening + "".join(text), "SECOND": '"'}
            result = run(self.program, *flags, env=env)
            # Off its script this model may never end a value, and some of the schemas are refused.
            if "the answer was cut" not in result.err and "s.json" not in result.err:
                self.assertEqual(result.returncode, 0, (schema, env, result.err))
                answered += 1
                self.assertTrue(validator(schema).is_valid(json.loads(result.out)), (schema, env))
        self.assertGreater(answered, 110)

    def test_endless_white_space_does_not_use_up_the_budget(self):
        env = {"SCRIPT": self.opening + '{"v":1' + "\n" * 400}
        flags = ["--schema", self.file("s.json", compact(record(v=INTEGER))), "--max", 100]
        self.assertEqual(
            json.loads(run(self.program, *flags, "--prompt", "x", env=env).out), {"v": 1}
        )

    def test_numbers_as_json_has_them(self):
        self.check(NUMBER | {"minimum": 0}, "1.5e-7", "1.5e-7")
        self.check(NUMBER | {"maximum": 1}, "7.25e-3", "7.25e-3")
        self.check({"enum": [1, 10]}, "1", "1")
        self.check({"enum": [1, 10]}, "10.0", "10")
        self.check(INTEGER, "31.0", "31")

    def test_a_number_with_one_reading_is_converted(self):
        for script, value in {
            "12,500": "12500",
            "1,299.99": "1299.99",
            "1_000": "1000",
            "1 000 000": "1000000",
            "1,00,000": "100000",
            '"$19.99"': "19.99",
            '"1,299.99"': "1299.99",
            '"1.299,99 €"': "1299.99",
            '"-$7.50"': "-7.50",
            '"USD 40"': "40",
            '"−12.5 degrees"': "-12.5",
            "12,5": "12.5",
            "1/2": "0.5",
            "2 3/4": "2.75",
            "5k": "5000",
            "2.5 million": "2500000",
            '"$1.2B"': "1200000000",
            '"2.75M"': "2750000",
            '"v37"': "37",
            "0x1F": "31",
            "007": "7",
            "+.5": "0.5",
            "20.": "20",
            "31 years": "31",
            '"twenty-one"': "21",
        }.items():
            self.check(NUMBER, script, value)

    def test_a_number_with_several_is_reported(self):
        for script, value in {
            "555-1234": "555",
            "10 to 20": "10",
            "20, 5": "20",
            "4/5": "0.8",
            "3/4/2024": "0.75",
            "5m": "5",
            "3:30": "3",
            '"about 40"': "40",
            '"50 cents"': "50",
            '"B12"': "12",
            '"45.20-"': "45.20",
            '"5 below"': "5",
            '"33.86 S"': "33.86",
            '"3 Mio"': "3",
            '"7 тыс"': "7",
            '"5²"': "5",
            "12,34,5": "12345",
        }.items():
            self.check(NUMBER, script, value, True)

    def test_a_number_that_is_cut_or_padded_is_reported(self):
        self.check(INTEGER | {"minimum": 0, "maximum": 5}, "40", "4", True)
        self.check(INTEGER, "2.5", "2", True)
        self.check(INTEGER | {"minimum": 16, "maximum": 30}, "2", "20", True)
        self.check(NUMBER | {"minimum": 0, "maximum": 1.5}, "1.55", "1.5", True)
        self.check(NUMBER | {"multipleOf": 0.01}, "3.14159", "3.14", True)
        self.assertEqual(self.write(record(v=INTEGER), '{"v":"many"}', SECOND="0")[1], ["v"])

    def test_thousands_in_an_array(self):
        for script, value, doubts in (
            ("[1,500, 2,300]", [1500, 2300], ["v[0]", "v[1]"]),
            ("[7, 1,500]", [7, 1500], ["v[1]"]),
            ("[1,000]", [1000], []),
            ("[100,200,300]", [100, 200, 300], []),
            ("1,998", [1998], []),
        ):
            answer, fields = self.write(record(v=array(INTEGER)), f'{{"v":{script}}}')
            self.assertEqual((json.loads(answer), fields), ({"v": value}, doubts))

    def test_what_has_no_place_in_a_set_a_map_or_a_single_object_is_reported(self):
        self.check(array(INTEGER) | {"uniqueItems": True}, "[1,2,2,3]", "[1,2,3]", True)
        digits = {"type": "object", "propertyNames": {"pattern": "^[0-9]+$"}}
        self.check(digits, '{"1":"a","two":"b"}', '{"1":"a"}', True)
        self.check(record(n=INTEGER), '[{"n":1},{"n":2}]', '{"n":1}', True)

    def test_a_dropped_member_is_reported_if_the_schema_asks_for_such_members(self):
        optional = {"type": "object", "properties": {"a": INTEGER, "b": INTEGER}}
        extended = optional | {"patternProperties": {"^x": INTEGER}}
        self.check(extended, '{"a":1,"y":2,"x":3}', '{"a":1,"x":3}', True)
        self.check(optional | {"maxProperties": 1}, '{"a":1,"b":2}', '{"a":1}', True)
        self.check({"type": "object", "maxProperties": 1}, '{"a":"x","b":2}', '{"a":"x"}', True)
        self.check(optional | {"maxProperties": 1}, '{"a":"1"}', '{"a":1}')
        self.check(optional | {"additionalProperties": True}, '{"a":"1","y":2}', '{"a":1,"y":2}')
        self.check(record(a=INTEGER), '{"a":1,"y":2}', '{"a":1}')

    def test_a_value_is_not_taken_from_another_record(self):
        schema = record(name=TEXT, age=INTEGER) | {"required": ["name"]}
        scripts = '{"name":"Bo","boss":{"name":"Al","age":6}}', '{"name":"Bo","age":6}'
        self.assertEqual(self.write(schema, *scripts, WORDS="1"), ('{"name":"Bo"}', []))

    def test_quotes_and_letter_case_are_no_part_of_a_value(self):
        self.check({"type": "boolean"}, '"false"', "false")
        self.check({"type": "boolean"}, "True", "true")
        self.check({"type": ["integer", "null"]}, '"N/A"', "null")
        self.check(TEXT, "90210", '"90210"')
        self.check(TEXT, "'it is'", '"it is"')
        self.check({"enum": ["in_stock", "gone"]}, '"In stock"', '"in_stock"')
        self.check({"enum": ["café"]}, r'"caf\u00e9"', '"café"')

    def test_a_string_is_read_whole(self):
        for text in (
            'The "Big" Sleep',
            'a 5" nail',
            'He said "no", then left',
            '"Jaws"',
            "two\nlines",
            r"C:\Users\bob\docs",
            r"D:\temp\new",
            "E:\\dir\\",
            r"logs\today\x",
            r"^\d+\.\d+$",
        ):
            self.check(TEXT, f'"{text}"', compact(text))
        self.check(TEXT, r'"tab\tand \u0001"', r'"tab\tand \u0001"')
        self.assertEqual(self.write(record(v=TEXT), '{"v":"abc'), ('{"v":"abc"}', []))
        self.assertEqual(self.write(TEXT, '"a\n'), (r'"a\n"', []))

    def test_a_path_that_is_copied_from_the_prompt_keeps_its_backslashes(self):
        for self.prompt in r"Open src\test.", r'Open "src\test"':
            self.check(TEXT, r'"src\test"', r'"src\\test"')
        for self.prompt in "x", r"Open src\tests", r'{"cells": "src\test"}':
            self.check(TEXT, r'"src\test"', r'"src\test"')

    def test_stray_text_after_a_value_is_reported(self):
        self.assertEqual(self.write(record(v=TEXT), '{"v":"a" + b}'), ('{"v":"a"}', ["v"]))

    def test_dates_and_times(self):
        moment = TIME | {"format": "date-time"}
        self.check(DATE, '"March 5th, 2024"', '"2024-03-05"')
        self.check(DATE, '"14/07/2021"', '"2021-07-14"')
        self.check(DATE, '"03/05/2024"', '"2024-03-05"', True)
        self.check(TIME, '"07:30:15 UTC"', '"07:30:15Z"')
        self.check(TIME, '"7:30 PM"', '"19:30:00Z"', True)
        self.check(moment, '"2027-01-02 08:00 +0100"', '"2027-01-02T08:00:00+01:00"')
        self.check(moment, '"2027-01-02"', '"2027-01-02T00:00:00Z"', True)

    def test_strings_end_by_their_shortest_completion(self):
        self.check({"enum": ["apple pie", "apple!!"]}, '"app"', '"apple!!"', True)
        self.check(TEXT | {"maxLength": 3}, '"abcd"', '"abc"', True)

    def test_keys_in_another_order_spelling_or_place(self):
        schema = record(name=TEXT, in_stock={"type": "boolean"})
        for script in (
            '{"in_stock":true,"name":"x"}',
            '{"id":[1,{}],"Name":"x","inStock":true}',
            "{name:'x'\nin_stock:True}",
            '{"item":{"name":"x","in_stock":true}}',
            '[{"name":"x","in_stock":true}]',
        ):
            self.assertEqual(
                self.write(schema, script, WORDS="1"), ('{"name":"x","in_stock":true}', []), script
            )

    def test_optional_keys_come_at_any_point(self):
        schema = record(age=INTEGER, city=TEXT, name=TEXT) | {"required": ["name"]}
        script = '{"name":"Bo","age":31,"city":"Oslo"}'
        self.assertEqual(self.write(schema, script), (script, []))
        self.assertEqual(self.write(schema, '{"name":"Bo","age":null}'), ('{"name":"Bo"}', []))

    def test_a_property_that_is_required_as_in_draft_3(self):
        inner = {"properties": {"n": {"const": 1, "required": True}}, "required": True}
        properties = {"a": inner, "b": INTEGER | {"required": False}}
        schema = {"properties": properties, "required": False}
        self.assertEqual(self.write(schema, '{"a":{"n":1}}'), ('{"a":{"n":1}}', []))
        self.assertEqual(self.write(schema, '{"a":{}}', SECOND=""), ('{"a":{"n":1}}', ["a.n"]))
        self.assertEqual(self.write(schema, "{}", SECOND="")[0], '{"a":{"n":1}}')

    def test_the_field_is_named(self):
        inner = record(stops=array(record(at=TIME)))
        script = '{"stops":[{"at":"07:30:00Z"},{"at":"08:00"'
        self.assertEqual(self.write(inner, script, SECOND="")[1], ["stops[1].at"])
        lacking = self.write(record(a=INTEGER, b={"const": 1}), '{"a":5}', SECOND="")
        self.assertEqual(lacking, ('{"a":5,"b":1}', ["b"]))
        self.assertEqual(self.write(array(INTEGER) | {"maxItems": 2}, "[1,2,3]"), ("[1,2]", ["$"]))
        colours = array({"enum": ["red", "blue"]}) | {"uniqueItems": True}
        self.check(colours, '["red","pink","red","Blue"]', '["red","blue"]', True)


class Needle(Values, CallingCase):
    opening, prompt = '<tool_call>[{"name":"extract","arguments":', "x"

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.program = cls.scripted(weights=TINY_HOME["weights"])

    def test_a_value_that_may_belong_to_an_optional_key_is_reported(self):
        schema = record(name=TEXT, city=TEXT) | {"required": ["name"]}
        self.assertEqual(
            self.write(schema, '{"name":"Bo","town":"Oslo"}'), ('{"name":"Bo"}', ["$"])
        )


class Chat(Values, ChatCase):
    opening, prompt = "", "As JSON, with cost (dollars): Bo lives in Oslo for 25, and has v 7"

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        weights, outputs = cls.checkpoint(TEMPLATES["chatml"]), ["executable", "shared"]
        cls.program = cls.scripted(weights=weights, serve=True, outputs=outputs)

    def write(self, schema, *scripts, **env):
        """The tests compare compact text, so the spaces that a plan adds are taken out."""
        text, fields = super().write(schema, *scripts, **env)
        return re.sub(r'("(?:\\.|[^"\\])*")| ', r"\1", text), fields

    def test_white_space_is_the_models_own_and_the_answer_one_line(self):
        script = '```json\n{\n  "a" : [\n    1,\n    2\n  ],\n\t"b":"x y"\n}\n```'
        answer = Values.write(self, record(a=array(INTEGER), b=TEXT), script)
        self.assertEqual(answer, ('{"a": [1, 2], "b":"x y"}', []))

    def test_prose_around_the_json_is_dropped(self):
        script = 'Here [it] is:\n\n```json\n{"v": 12,500}\n```\nDone.'
        self.assertEqual(self.write(record(v=NUMBER), script), ('{"v":12500}', []))
        self.assertEqual(self.write(NUMBER, "It is 12,500."), ("12500", []))
        self.assertEqual(self.write({"enum": ["yes", "no"]}, "No."), ('"no"', []))
        self.assertEqual(self.write(TEXT, '"The "Big" Sleep"'), (r'"The \"Big\" Sleep"', []))

    def test_a_sentence_or_a_list_that_is_the_whole_answer(self):
        tones = {"enum": ["good", "bad"]}
        self.assertEqual(self.write({"type": "boolean"}, "No, it is in France."), ("false", []))
        self.assertEqual(self.write(tones, "The tone of this is bad."), ('"bad"', []))
        self.assertEqual(self.write(tones, "It is not bad.", '"good"'), ('"good"', ["$"]))
        self.assertEqual(self.write({"type": "boolean"}, "Who knows?")[1], ["$"])
        self.assertEqual(self.write(INTEGER, "17 + 25 = 42"), ("42", []))
        fruits = "Three:\n\n1. Apples\n2. Red plums\n3. Figs\n\nEnjoy them."
        self.assertEqual(self.write(array(TEXT), fruits), ('["Apples","Red plums","Figs"]', []))

    def test_a_value_that_is_asked_for_again_is_reported_if_the_first_was_one(self):
        for schema, first, second, changed in (
            (NUMBER, '"free"', "25", True),
            (NUMBER, '"free"', "7", False),
            (NUMBER, '"dollars"', "25", False),
            (NUMBER, '{"min": 25, "max": 30}', "25", True),
            (NUMBER, '{"value": 25, "unit": "kg"}', "25", False),
            (NUMBER, '{"amount": 25, "unit": "million"}', "25", True),
            (NUMBER, '{"amount": 7, "unit": "USD millions"}', "7", True),
            (TEXT, "null", '"null"', True),
            ({"enum": ["MW", "kW"]}, '"mW"', '"kW"', True),
            ({"enum": ["A", "B"]}, '"A-"', '"A"', True),
        ):
            scripts = [f'{{"v": {value}}}' for value in (first, second)]
            answer = self.write(
                record(v=schema), *scripts, SECOND=second[0] + "k" * ("k" in second)
            )
            self.assertEqual(answer[1], ["v"] * changed, first)

    def test_a_number_that_loses_its_scale_word_is_reported(self):
        for unit, fields in ("million", ["$"]), ("cents", ["$"]), ("kg", []):
            script = f'{{"amount": 5, "unit": "{unit}"}}'
            self.assertEqual(self.write(NUMBER, script), ("5", fields), unit)

    def test_a_wanted_key_is_found_after_many_that_are_not(self):
        others = "".join(f'"{key}": 1, ' for key in "bcdefghijklmnopqrstu")
        schema = record(a=INTEGER, z=INTEGER) | {"required": ["a"]}
        self.assertEqual(self.write(schema, f'{{"a": 1, {others}"z": 2}}'), ('{"a":1,"z":2}', []))

    def test_a_key_under_another_name_is_found_and_no_other_is_invented(self):
        schema = record(name=TEXT, pet=TEXT, city=TEXT) | {"required": ["name"]}
        scripts = [
            f'{{"name": "Bo", {rest}}}'
            for rest in ('"town": "Oslo"', '"pet": "cat"', '"city": "Oslo"')
        ]
        self.assertEqual(self.write(schema, *scripts), ('{"name":"Bo","city":"Oslo"}', []))

    def test_a_value_that_moves_from_a_key_of_the_prompt_to_an_unrelated_one_is_reported(self):
        self.prompt = "As JSON: Bo has a discount of 5"
        for key, fields in ("price", ["price"]), ("discounted_by", []):
            schema = record(name=TEXT, **{key: NUMBER}) | {"required": ["name"]}
            scripts = [f'{{"name": "Bo", "{written}": 5}}' for written in ("discount", key)]
            self.assertEqual(self.write(schema, *scripts), (f'{{"name":"Bo","{key}":5}}', fields))

    def test_a_missing_field_is_reported_if_its_value_is_invented(self):
        for city, fields in ("Oslo", []), ("Rome", ["city"]):
            whole = f'{{"name": "Bo", "city": "{city}"}}'
            answer, reported = self.write(record(name=TEXT, city=TEXT), '{"name": "Bo"}', whole)
            self.assertEqual((json.loads(answer), reported), (json.loads(whole), fields))

    def test_reasoning_that_the_schema_asks_for_precedes_the_result(self):
        reasoned = '{"why": "it is six times seven", "answer": 42}'
        answer, fields = self.write(record(why=TEXT, answer=INTEGER), '{"answer": 41}', reasoned)
        self.assertEqual((json.loads(answer), fields), (json.loads(reasoned), ["answer"]))

    def test_a_stream_never_shows_text_that_is_then_changed(self):
        script = '{"title": "The "Big" Sleep", "total": 12,500, "path": "a\\tb\\c"}'
        server = self.serve(self.program, env={"SCRIPT": script})
        schema = record(title=TEXT, total=NUMBER, path=TEXT)
        body = server.ask(
            "/v1/chat/completions", said("JSON", stream=True, json_schema=schema, logprobs=True)
        )[1]
        chunks = [json.loads(e.removeprefix("data: ")) for e in body.split("\n\n")[:-2]]
        pieces = [chunk["choices"][0]["delta"].get("content") or "" for chunk in chunks]
        value = {"title": 'The "Big" Sleep', "total": 12500, "path": "a\\tb\\c"}
        self.assertEqual("".join(pieces), json.dumps(value))
        self.assertIn("h", pieces)  # a string streams as it is written
        scores = [
            s for c in chunks for s in (c["choices"][0].get("logprobs") or {}).get("content", [])
        ]
        self.assertEqual("".join(score["token"] for score in scores), json.dumps(value))

    def test_confidence_is_that_of_the_weakest_token_of_a_value(self):
        sure, unsure = 1 / (1 + 2 * math.exp(-6)), 1 / (1 + 26 * math.exp(-0.3) + 2 * math.exp(-6))
        session = Session(self.program.with_name("libmodel.so"))
        self.addCleanup(session.call, "close")
        session.model.model_confidence.restype = ctypes.c_float
        session.call("set_schema", compact(record(v=NUMBER)))
        for script, doubt, confidence in (
            ('{"v": 12}', '{"v": 1', unsure),
            ('{"v": 12}', '{"', sure),
            ('{"v": "$1,200"}', '{"v": "$1,2', unsure),
            ('{"v": "$1,200"}', '{"v": ', sure),
        ):
            with mock.patch.dict(os.environ, SCRIPT=script, DOUBT=doubt):
                session.call("reset")
                self.assertEqual(session.generate("chat", "x", 100), 0)
            found = session.model.model_confidence(session.session)
            self.assertAlmostEqual(found, confidence, 3, (script, doubt))

    def test_a_long_answer_is_fitted_in_parts(self):
        """Its first item is refused, and it is longer than the model may write ahead."""
        items = [{"n": n} for n in range(100)]
        for padding in range(11):  # so that the look-ahead ends at each place within an item
            whole = json.dumps([{"n": 10**padding}, *items])
            first = whole.replace(str(10**padding), f'"{10**padding}"', 1)
            answer, fields = self.write(array(record(n=INTEGER)), first, whole)
            self.assertEqual((json.loads(answer), fields), (json.loads(whole), []))
