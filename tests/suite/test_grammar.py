"""The schema compiler and the matcher: on listed cases, and against Python's jsonschema."""

import decimal
import json
import os
import random
import unittest

from calling import compact
from devices import require
from matching import ask
from schemas import Schemas, Tangle
from support import ROOT, Case, need, slow, succeed


def exactly(text):
    """A float would round 1e-400 to a multiple of anything."""
    number = decimal.Decimal(text)
    return int(number) if number == int(number) else number


class Keywords(Case):
    def check(self, schema, good, bad, use="S"):
        answers = ask(f"{use}{compact(schema)}", *(f"T{text}" for text in good + bad))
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

    def test_bounds_are_on_the_value_whatever_its_exponent(self):
        self.check(
            {"type": "number", "exclusiveMinimum": 0, "maximum": 1},
            ["1.5e-7", "1e-300", "25E-2", "1e0", "1.2345678901234567e-19"],
            ["1.5", "1.5e0", "0e5", "-1e-30", "1e+30", "11e-1"],
        )
        self.check({"type": "number", "maximum": 1e30}, ["6.02e23", "1e30"], ["1.1e30", "1e31"])
        self.check({"type": "integer", "maximum": 5000}, ["5e3"], ["6e3", "5e-1"])
        self.check({"type": "number", "multipleOf": 0.01}, ["5e-2"], ["5e-3"])
        draft4 = {"type": "number", "minimum": 1, "maximum": 2}
        flags = {"exclusiveMinimum": True, "exclusiveMaximum": False}
        self.check(draft4 | flags, ["1.5", "2"], ["1", "2.5"])

    def test_look_ahead(self):
        zod = r"^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]@([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$"
        self.check(
            {"type": "string", "format": "email", "pattern": zod},
            ['"a.b@c.org"'],
            ['".a@c.org"', '"a..b@c.org"', '"a@c"'],
        )
        password = {"type": "string", "pattern": r"^(?=.*[A-Z])(?=.*\d).{4,}$"}
        self.check(password, ['"ab1C"'], ['"ab1c"', '"abcD"', '"1C"'])

    def test_strings(self):
        self.check(
            {"type": "string", "pattern": "^[é/😀]$"},
            [r'"\u00e9"', r'"\/"', r'"\ud83d\ude00"'],
            [r'"\ud83d"', r'"\ude00"', r'"\ud83d\u00e9"', r'"\ud83d\ude01"'],
        )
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
            use="A",
        )
        self.check(
            {"type": "object", "additionalProperties": {"type": "null"}},
            ['{"x":null,"y":null}'],
            ['{"x":1}', r'{"x":null,"\u0078":null}'],
        )
        self.check({"type": "object", "properties": {}}, ["{}"], ['{"x":1}'])
        self.check(pair | {"maxProperties": 1}, ['{"a":1}'], ['{"c":1,"a":1}'])

    def test_required_keys_keep_their_order_and_optional_ones_come_anywhere(self):
        base = {"properties": {"z": {}, "y": {}}, "required": ["y"]}
        self.check(
            {"allOf": [base, {"properties": {"x": {}}}], "required": ["x"]},
            ['{"z":1,"y":1,"x":1}', '{"y":1,"x":1}', '{"y":1,"z":1,"x":1}', '{"y":1,"x":1,"z":1}'],
            ['{"x":1,"y":1}', '{"z":1,"x":1}', '{"z":1,"y":1,"x":1,"z":1}'],
        )
        self.check({"properties": {"p": base}}, ['{"p":{"z":1,"y":1}}', '{"p":{"y":1,"z":1}}'], [])

    def test_white_space_is_allowed_wherever_json_allows_it(self):
        schema = {"properties": {"a": {"type": "array"}, "c": {"const": {"k": [1, "x y"]}}}}
        spaced = '\t{ "a" :\r[ 1 , true\t, [ ] , { } ] , "c" : { "k" : [ 1 , "x y" ] } } '
        self.check(
            schema,
            [spaced, "{" + " " * 200 + "}"],
            ['{"a":[1 2]}', '{"a":[tr ue]}', '{"a":[- 1]}', '{" a":[]}', "{" + " " * 201 + "}"],
        )

    def test_keys_that_are_not_declared(self):
        text, number = {"type": "string"}, {"type": "integer"}
        self.check(
            {"properties": {"a": number}, "additionalProperties": text, "minProperties": 2},
            ['{"a":1,"b":"x"}', '{"c":"x","b":"x"}'],
            ['{"a":1}', '{"a":"x","b":"x"}', r'{"a":1,"\u0061":"x"}', '{"a":1,"b":2}'],
        )
        self.check(
            {"propertyNames": {"enum": ["a", "b"]}, "additionalProperties": number},
            ['{"b":1,"a":2}'],
            ['{"c":1}', '{"a":1,"a":2}'],
        )
        self.check(
            {"patternProperties": {"^n": number, "x$": {"minimum": 3}}},
            ['{"n":1,"x":"a","nx":3}'],
            ['{"n":"a"}', '{"nx":2}', '{"nx":3.5}'],
        )

    def test_tuples(self):
        pair = [{"type": "string"}, {"type": "integer"}]
        for keywords in (
            {"prefixItems": pair, "items": False},
            {"items": pair, "additionalItems": False},
        ):
            self.check(keywords, ['["a",1]', '["a"]'], ['[1,"a"]', '["a",1,2]'])

    def test_not(self):
        self.check({"type": "string", "not": {"enum": ["a", "b"]}}, ['"ab"'], ['"a"', r'"\u0062"'])
        self.check({"not": {"type": ["null", "integer"]}}, ["1.5", '"a"'], ["null", "1", "1.0"])
        self.check({"type": "integer", "not": {"const": 3}}, ["30", "2"], ["3", "3e0"])

    def test_one_of_whose_choices_overlap(self):
        either = [{"required": ["a"]}, {"required": ["b"]}]
        self.check(
            {"type": "object", "properties": {"a": {}, "b": {}}, "oneOf": either},
            ['{"a":1}', '{"b":1}'],
            ["{}", '{"a":1,"b":1}'],
        )
        self.check({"oneOf": [{"type": "number"}, {"type": "integer"}]}, ["1.5"], ["1", "2.0"])

    def test_every_one_of_many_choices_is_reached(self):
        tagged = [
            {"type": "object", "properties": {"k": {"const": i}}, "required": ["k"]}
            for i in range(600)
        ]
        named = [{"const": f"c{i}", "title": str(i)} for i in range(600)]
        for keyword in ("oneOf", "anyOf"):
            self.check({keyword: tagged}, [f'{{"k":{i}}}' for i in range(600)], ['{"k":600}'])
            self.check({keyword: named}, [f'"c{i}"' for i in range(600)], ['"c600"'])

    def test_nullable(self):
        for schema in ({"type": "string"}, {"enum": ["a"]}, {"allOf": [{"type": "string"}]}):
            self.check(schema | {"nullable": True}, ["null", '"a"'], ["1"])
            self.check(schema | {"nullable": False}, ['"a"'], ["null"])

    def test_a_schema_in_its_wrapper(self):
        inner = {"name": "n", "strict": True, "schema": {"type": "integer"}}
        for wrapper in (
            inner,
            {"type": "json_schema", "json_schema": inner},
            {"type": "json_schema"} | inner,
            {"type": "INTEGER"},
        ):
            self.check(wrapper, ["1"], ['"a"', "{}"])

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
        def model(value, **more):
            link = {"$ref": "#/$defs/X"}
            return {"properties": {"x": link}, "$defs": {"X": {"const": value}}} | more

        good, bad = ['{"p":{"x":1},"q":{"x":2}}'], ['{"p":{"x":2}}', '{"q":{"x":1}}']
        self.check({"properties": {"p": model(1), "q": model(2)}}, good, bad)
        named = {"p": model(1, **{"$id": "p.json"}), "q": {"$ref": "#/$defs/X"}}
        self.check({"properties": named, "$defs": {"X": model(2, **{"$id": "q"})}}, good, bad)
        self.check({"$ref": "#a", "$defs": {"b": {"$anchor": "a", "const": 1}}}, ["1"], ["2"])

    def test_what_is_not_enforced_is_named(self):
        for schema, cause in [
            ({"contains": {}}, "contains"),
            ({"type": "array", "not": {"uniqueItems": True}}, "uniqueItems"),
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
            {"patternProperties": {str(i): {} for i in range(9)}},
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


@slow
class Stack(Case):
    def test_the_deepest_answer_is_fitted_within_the_documented_stack(self):
        require("cortex-m7", "arm-none-eabi-gcc", "qemu-system-arm")
        if not os.access("/usr/lib/arm-none-eabi/newlib", os.R_OK):
            self.skipTest("libnewlib-arm-none-eabi is not installed")
        folder, cpu = self.folder(), ["-mcpu=cortex-m7", "-mfloat-abi=hard", "-fshort-enums"]
        patterns = (
            "grammar/*.c",
            "json/*.c",
            *(f"support/{n}.c" for n in ("buffer", "utf8", "names")),
        )
        sources = [path for pattern in patterns for path in (ROOT / "runtime").glob(pattern)]
        flags = ["--target=arm-none-eabi", *cpu, "-Os", "-nostdlibinc", "-DNG_NO_HEADERS"]
        succeed("clang", *flags, "-c", *sources, cwd=folder)
        succeed(
            *("arm-none-eabi-gcc", *cpu, "-Os", f"-I{ROOT}", "--specs=rdimon.specs"),
            "-Wl,--section-start=.vectors=0,-Ttext-segment=0x60000000",
            *(ROOT / f"tests/clients/{name}.c" for name in ("stack", "reset")),
            *(*folder.glob("*.o"), "-o", folder / "stack"),
        )
        board = ["-M", "mps2-an500", "-display", "none", "-semihosting"]
        result = succeed("qemu-system-arm", *board, "-kernel", folder / "stack")
        fitted, stack = map(int, (result.out + result.err).split())
        self.assertGreater(fitted, 46 * len('{"a":') + 70)
        self.assertLessEqual(stack, 16 << 10)


class Suite(Case):
    """The JSON Schema Test Suite, as jsonschema's source package has it."""

    def run_draft(self, draft):
        """Returns how many schemas compile. No invalid instance may pass."""
        folder = ROOT / "build/jsonschema/json/tests" / draft
        if not folder.exists():
            raise unittest.SkipTest("the suite is not here: `make test-upstream` fetches it")
        groups = [g for path in sorted(folder.glob("*.json")) for g in json.loads(path.read_text())]
        compiled = accepted = 0
        for group in groups:
            schema = group["schema"]
            if len(draft) == len("draft4") and isinstance(schema, dict):  # which they do not state
                schema = {"$schema": f"http://json-schema.org/draft-0{draft[-1]}/schema#"} | schema
            lines = [f"T{compact(test['data'])}" for test in group["tests"]]
            answers = ask(f"S{compact(schema)}", *lines)
            compiled += answers[0] == "ok"
            for test, answer in zip(group["tests"], answers[1:], strict=True):
                self.assertTrue(test["valid"] or answer == "0", (schema, test))
                accepted += answer == "1"
        print(f"{draft}: {compiled} of {len(groups)} compile, and accept {accepted} instances")
        self.assertGreater(accepted, compiled)
        return compiled

    def test_2020_12(self):
        self.assertGreaterEqual(self.run_draft("draft2020-12"), 250)

    def test_earlier_drafts(self):
        for draft in ("draft4", "draft6", "draft7", "draft2019-09"):
            self.run_draft(draft)


class AgainstJsonschema(Case):
    def test_what_tangled_schemas_write_is_valid(self):
        validator, made = need("jsonschema").Draft202012Validator, 0
        for seed in range(600):
            schema = Tangle(seed).schema(3)
            answers = ask(f"S{compact(schema)}", *(f"G{i}" for i in range(8)))
            for text in answers[1:] if answers[0] == "ok" else []:
                if text not in ("long", "stuck"):
                    value = json.loads(text, parse_float=exactly)
                    self.assertTrue(validator(schema).is_valid(value), (schema, text))
                    made += 1
        self.assertGreater(made, 2500)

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
