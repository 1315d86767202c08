"""The grammar never changes what a model meant. A scripted one has the worst second thoughts."""

import json
import random

from calling import CallingCase, compact
from schemas import Schemas
from support import TINY_HOME, run

INTEGER, TEXT = {"type": "integer"}, {"type": "string"}
TIME = {"type": "string", "format": "time"}


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def overruled(errors):
    """The list of fields on a program's standard error."""
    return json.loads("[" + (errors.partition("[")[2] or "]"))


class Scripted(CallingCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.program = cls.scripted(weights=TINY_HOME["weights"])

    def write(self, schema, script, **env):
        """The answer of a model that wants to write this, and the fields that were overruled."""
        env |= {"SCRIPT": f'<tool_call>[{{"name":"extract","arguments":{script}'}
        flags = ["--schema", self.file("schema.json", compact(schema)), "--max", 1500]
        result = run(self.program, *flags, "--prompt", "x", env={"SECOND": "0.e-"} | env)
        self.assertEqual(result.returncode, 0, (schema, script, result.err))
        return result.out[:-1], overruled(result.err)

    def check(self, schema, script, value, changed=False):
        self.assertEqual(
            self.write(record(v=schema), f'{{"v":{script}'),
            (f'{{"v":{value}}}', ["v"] * changed),
            script,
        )

    def test_a_valid_value_and_then_something_else(self):
        chance = random.Random(1)
        endings = [',"other":1}', "\n}", " years", "", "]", ";", ")", "\r\n", '"', ", 5"]
        for seed in range(300):
            schema, make = Schemas(seed).whole()
            whole = record(v=schema) | {"$defs": schema.pop("$defs")}
            value = json.dumps(make(), separators=(",", ":"), ensure_ascii=False)
            words = {"WORDS": "1"} if seed % 2 else {}
            script = f'{{"v":{value}{chance.choice(endings)}'
            answer, fields = self.write(whole, script, **words)
            self.assertEqual((answer, fields), (f'{{"v":{value}}}', []), (whole, script))

    def test_numbers(self):
        self.check(INTEGER, '20,"city":"Lima"}', "20")
        self.check(INTEGER | {"minimum": 0, "maximum": 120}, '8,"city":"Lima"}', "8")
        self.check({"type": "number", "minimum": 0}, "1.5e-7}", "1.5e-7")
        self.check({"type": "number", "maximum": 1}, "7.25e-3}", "7.25e-3")
        self.check({"type": "number"}, "20. ", "20.0")
        self.check({"enum": [1, 10]}, "1,", "1")

    def test_quotes_are_no_part_of_a_number(self):
        self.check({"type": "number"}, '"-19.99","other":1}', "-19.99")
        self.check({"type": "boolean"}, '"false"}', "false")
        self.check(TEXT, "90210}", '"90210"')
        self.assertEqual(self.write(record(v=INTEGER), '{"v":"many"}', SECOND="0")[1], ["v"])

    def test_a_number_that_is_cut_or_padded_is_reported(self):
        self.check(INTEGER | {"minimum": 0, "maximum": 5}, "40}", "4", True)
        self.check(INTEGER, "2.5}", "2", True)
        self.check(INTEGER | {"minimum": 16, "maximum": 30}, "2}", "20", True)
        self.check({"type": "number", "minimum": 0, "maximum": 1.5}, "1.55}", "1.5", True)
        self.check({"type": "number", "multipleOf": 0.01}, "3.14159}", "3.14", True)

    def test_strings_end_by_their_shortest_completion(self):
        self.check(TIME, '"07:30"}', '"07:30:00Z"', True)
        self.check(TIME, '"07:30:15 UTC"}', '"07:30:15Z"', True)
        self.check(TIME | {"format": "date-time"}, '"2027-01-02"', '"2027-01-02T00:00:00Z"', True)
        self.check({"enum": ["apple pie", "apple!"]}, '"app"}', '"apple!"', True)
        self.check(TEXT | {"maxLength": 3}, '"abcd"}', '"abc"', True)
        self.check(TEXT, '"abc', '"abc"')

    def test_a_line_break_in_a_string_is_escaped(self):
        self.assertEqual(self.write(TEXT, '"a\n', SECOND='"'), (r'"a\n"', []))

    def test_the_field_is_named(self):
        inner = record(stops={"type": "array", "items": record(at=TIME)})
        script = '{"stops":[{"at":"07:30:00Z"},{"at":"08:00"'
        self.assertEqual(self.write(inner, script, SECOND="")[1], ["stops[1].at"])
        lacking = self.write(record(a=INTEGER, b={"const": 1}), '{"a":5}', SECOND="")
        self.assertEqual(lacking, ('{"a":5,"b":1}', ["b"]))
        pair = {"type": "array", "items": INTEGER, "maxItems": 2}
        self.assertEqual(self.write(pair, "[1,2,3]"), ("[1,2]", ["$"]))
