"""The grammar, by itself and against Python's jsonschema."""

import json
import random

from schemas import Schemas
from support import BUILD, Case, need, succeed


def ask(*lines):
    return succeed(BUILD / "tests/match", stdin="".join(f"{line}\n" for line in lines)).out.split(
        "\n"
    )[:-1]


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


class Keywords(Case):
    def check(self, schema, good, bad):
        answers = ask(f"S{compact(schema)}", *(f"T{text}" for text in good + bad))
        expected = {text: str(int(text in good)) for text in good + bad}
        self.assertEqual(
            (answers[0], dict(zip(good + bad, answers[1:], strict=True))), ("ok", expected)
        )

    def test_numbers(self):
        self.check(
            {"type": "integer", "minimum": 0, "maximum": 5},
            ["0", "5"],
            ["6", "-1", "40", "05", "1.5", "-0"],
        )
        self.check(
            {"type": "number", "exclusiveMaximum": 1},
            ["0.999", "-7"],
            ["1", "1.0", "0." + "9" * 20, "1."],
        )
        self.check(
            {"type": "number", "multipleOf": 0.1, "maximum": -1e-1},
            ["-0.3", "-2.10"],
            ["-0.35", "0"],
        )
        self.check(
            {"allOf": [{"multipleOf": 4}, {"multipleOf": 0.6}], "type": "integer"},
            ["24"],
            ["4", "6"],
        )
        self.check({"type": "number"}, ["1e-07", "-0.0", "12.5E+3"], ["1e", ".5", "+1", "1e999"])

    def test_strings(self):
        self.check(
            {"type": "string", "maxLength": 2},
            ['"😀é"', r'"\u00e9\n"'],
            ['"abc"', r'"\x"', r'"\ud800"', '"\t"'],
        )
        self.check(
            {"type": "string", "format": "date"},
            ['"2024-02-29"', '"2000-02-29"'],
            ['"1900-02-29"', '"2026-04-31"', '"0000-01-01"'],
        )
        self.check(
            {"type": "string", "format": "color", "nullable": 1, "triggers": []},
            ['"any"'],
            ["null"],
        )

    def test_objects(self):
        pair = {"type": "object", "properties": {"a": {}, "b": False, "c": {}}, "required": ["a"]}
        self.check(
            pair,
            ['{"a":[{"x":1}]}', '{"c":1, "a": 2}'],
            ["{}", '{"a":1,"a":1}', '{"a":1,"d":1}', '{"a":1,"b":1}', '{"a":1,}'],
        )
        self.check(
            {"type": "object", "additionalProperties": {"type": "null"}},
            ['{"x":null,"y":null}'],
            ['{"x":1}', r'{"x":null,"\u0078":null}'],
        )
        self.check({"type": "object", "properties": {}}, ["{}"], ['{"x":1}'])
        self.check(pair | {"maxProperties": 1}, ['{"a":1}'], ['{"c":1,"a":1}'])

    def test_unique_items_are_compared_by_value(self):
        self.check(
            {"type": "array", "uniqueItems": True},
            ['[1,"1",true,[1],10]'],
            ["[1,1.0]", "[100,1e2]", '[{"a":1,"b":2},{"b":2,"a":1}]'],
        )

    def test_an_enum_keeps_what_the_other_keywords_allow(self):
        self.check(
            {"type": "string", "enum": ["a", "bb", 3], "minLength": 2}, ['"bb"'], ['"a"', "3"]
        )

    def test_a_model_nested_by_the_needle_package(self):
        inner = {"properties": {"x": {"$ref": "#/$defs/X"}}, "$defs": {"X": {"const": 1}}}
        self.check({"properties": {"p": inner}}, ['{"p":{"x":1}}'], ['{"p":{"x":2}}'])

    def test_what_is_not_enforced_is_named(self):
        for schema, cause in [
            *(
                ({key: {}}, key)
                for key in ("not", "if", "contains", "prefixItems", "patternProperties")
            ),
            ({"oneOf": [{"type": "number"}, {"type": "integer"}]}, "oneOf"),
            (
                {"oneOf": [{"properties": {"a": {}}, "required": ["a"]}, {"type": "string"}]},
                "oneOf",
            ),
            ({"pattern": "(?=a)"}, "look-around"),
            ({"pattern": r"\bx"}, r"\b"),
            ({"pattern": "[b-a]"}, "backwards"),
            ({"$ref": "other.json"}, "$ref other.json"),
            ({"maximum": "5"}, "maximum must be a number"),
            ({"type": "text"}, "type must be"),
            ({"type": "integer", "minimum": 1.2, "maximum": 1.8}, "no value satisfies"),
            (
                {"type": "object", "properties": {"a": {"$ref": "#"}}, "required": ["a"]},
                "no value satisfies",
            ),
        ]:
            self.assertIn(cause, ask(f"S{compact(schema)}")[0])

    def test_limits(self):
        for schema in [
            {"pattern": "((a{99}){99}){99}"},
            {"pattern": "^[ab]*a[ab]{30}$"},
            {"pattern": "(" * 40 + ")" * 40},
            {"pattern": "a" * 5000},
            {"allOf": [{"anyOf": [{"minimum": 1}, {"minimum": 2}]}] * 30},
            {"properties": {str(i): {} for i in range(257)}},
            {"description": "x" * (4 << 20)},
        ]:
            self.assertIn("limit", ask(f"S{compact(schema)}")[0])
        self.assertIn("64", ask("S" + '{"items":' * 65 + "{}" + "}" * 65)[0])
        self.assertEqual(
            ask(
                f"S{compact({'properties': {str(i): {'format': 'date-time'} for i in range(100)}})}"
            ),
            ["ok"],
        )


class AgainstJsonschema(Case):
    def test_seeded_schemas(self):
        validator = need("jsonschema").Draft202012Validator
        chance, counts = random.Random(0), {"made": 0, "mutants": 0}
        for seed in range(400):
            schema, make = Schemas(seed).whole()
            is_valid = validator(schema, format_checker=validator.FORMAT_CHECKER).is_valid
            good = [compact(make()) for _ in range(8)]
            places = [(text, chance.randrange(len(text))) for text in good * 3]
            mutants = [
                t[:i] + chance.choice(["", *'019-.,"a']) + t[i + chance.randrange(2) :]
                for t, i in places
            ]
            answers = ask(
                f"S{compact(schema)}",
                *(f"T{t}" for t in good + mutants),
                *(f"G{i}" for i in range(8)),
            )
            self.assertEqual(answers[:9], ["ok"] + ["1"] * 8, (schema, good))
            accepted = [
                text for text, answer in zip(mutants, answers[9:], strict=False) if answer == "1"
            ]
            made = [text for text in answers[-8:] if text != "long"]
            self.assertNotIn("stuck", made, schema)
            for text in good + accepted + made:
                self.assertTrue(is_valid(json.loads(text)), (schema, text))
            counts["made"] += len(made)
            counts["mutants"] += len(accepted)
        self.assertGreater(min(counts.values()), 1500, counts)
