"""The wheel's schemas for Python's types, and its conversion of values, against Pydantic's."""

import dataclasses
import datetime
import decimal
import enum
import importlib.util
import json
import re
import uuid
from typing import Annotated, Any, Literal, NewType

from support import TINY_HOME, Case, need

Colour = enum.Enum("Colour", {"RED": "red", "BLUE": "blue"})
Level = enum.IntEnum("Level", "LOW HIGH")
DAY, ID = '"2024-02-29"', '"12345678-1234-5678-1234-567812345678"'


@dataclasses.dataclass
class Cat:
    name: str
    lives: int = 9


@dataclasses.dataclass
class Dog:
    name: str
    tricks: int = 0


class Types(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.pydantic, cls.jsonschema = need("pydantic"), need("jsonschema")
        path = cls.emit(**TINY_HOME, outputs=["python"]) / "python/model/_schemas.py"
        spec = importlib.util.spec_from_file_location("_schemas", path)
        cls.ours = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(cls.ours)

    def accepts(self, schema, text):
        return self.jsonschema.Draft202012Validator(schema).is_valid(json.loads(text))

    def check(self, hint, *texts):
        """Each text satisfies our schema, and becomes what Pydantic makes of it, in type too."""
        adapter, schema = self.pydantic.TypeAdapter(hint), json.loads(self.ours.schema_json(hint))
        for text in texts:
            with self.subTest(hint=hint, text=text):
                self.assertTrue(self.accepts(schema, text), schema)
                converted = self.ours.convert(hint, json.loads(text))
                self.assertEqual(repr(converted), repr(adapter.validate_json(text)))

    def test_numbers(self):
        whole = "1e6", "3.0", "-2E+3", "1.5e1", "7", "123456789012345678901234567890"
        for hint in int, int | None, int | str, NewType("Count", int), int | float, float | int:
            self.check(hint, *whole)
        self.check(float, "1", "1e6", "0.5")
        self.check(list[int], "[1e3,2]")
        self.check(tuple[int, float], "[1e3,2]")
        self.check(Cat, '{"name":"Tom","lives":1e1}')
        self.check(Level, "2")
        self.check(Literal[1, True], "true", "1")
        self.check(Literal[False, 0], "false", "0")
        self.assertEqual(self.ours.convert(int, 1e23), 10**23)
        for value in 1.5, float("inf"):
            self.assertRaises(ValueError, self.ours.convert, int, value)

    def test_keys(self):
        for key, right, wrong in [
            (int, '"-12"', '"a"'),
            (float, '"1.5"', '"a"'),
            (bool, '"false"', '"a"'),
            (Colour, '"red"', '"a"'),
            (Level, '"2"', '"3"'),
            (Literal["a", "b"], '"b"', '"c"'),
            (Annotated[str, self.pydantic.Field(max_length=1)], '"1"', '"12"'),
        ]:
            hint = dict[key, int]
            self.check(hint, f"{{{right}:1e1}}")
            self.check(hint | None, f"{{{right}:1}}")
            self.assertFalse(
                self.accepts(json.loads(self.ours.schema_json(hint)), f"{{{wrong}:1}}")
            )
        self.check(dict[datetime.date, str], f'{{{DAY}:"a"}}')
        self.check(dict[uuid.UUID, str], f'{{{ID}:"a"}}')
        self.check(dict[str, Any], '{"1":1.0}')
        self.assertRaises(TypeError, self.ours.schema_json, dict[tuple[int, int], str])

    def test_unions(self):
        self.check(Cat | Dog, '{"name":"a"}', '{"name":"a","tricks":2}', '{"name":"a","lives":2}')
        self.check(list[int] | list[str], '["1"]', "[1]", "[]")
        self.check(list[float] | list[int], "[1]", "[1.5]")
        self.check(bool | int, "1", "true")
        self.check(str | datetime.date, DAY, '"a"')
        self.check(datetime.date | str, DAY, '"a"')
        self.check(uuid.UUID | str, ID, '"a"')
        self.check(datetime.time | str, '"07:30:00"', '"a"')
        self.check(datetime.datetime | datetime.date, DAY)
        self.check(Colour | str, '"red"', '"a"')
        self.check(str | Colour, '"red"', '"a"')
        self.check(Level | int, "1", "5")
        self.check(tuple[int, ...] | list[int], "[1]")
        self.check(dict[str, str] | Cat, '{"name":"a"}', '{"b":"a"}')
        self.check(Cat | dict[str, str], '{"name":"a"}', '{"b":"a"}')

    def test_times(self):
        for hint, text in [
            (datetime.datetime, '"2024-02-29T07:30:00.5Z"'),
            (datetime.datetime, '"2024-02-29t07:30:00.123456789+02:00"'),
            (datetime.time, '"07:30:00.25z"'),
        ]:
            expected = self.pydantic.TypeAdapter(hint).validate_json(text)
            self.assertEqual(self.ours.convert(hint, json.loads(text)), expected)

    def test_bounds(self):
        field = self.pydantic.Field
        for hint in [
            Annotated[list[int] | None, field(max_length=2)],
            Annotated[list[int], field(min_length=1)] | None,
            Annotated[set[int] | None, field(min_length=1)],
            Annotated[tuple[int, ...] | None, field(max_length=2)],
            Annotated[dict[str, int], field(min_length=1, max_length=2)],
            Annotated[dict[str, int] | None, field(max_length=2)],
            Annotated[str | None, field(max_length=2, description="Short.")],
            Annotated[str, field(pattern=re.compile("^a"))],
            Annotated[int | None, field(gt=0, le=5, multiple_of=2)],
            self.pydantic.conlist(int, max_length=2) | None,
            self.pydantic.PositiveFloat,
            frozenset[str],
        ]:
            expected = self.pydantic.TypeAdapter(hint).json_schema()
            self.assertEqual(json.loads(self.ours.schema_json(hint)), expected)

    def test_what_was_declared_with_pydantic(self):
        pydantic = self.pydantic

        @dataclasses.dataclass
        class Stay:
            city: str = pydantic.Field(alias="town")
            days: int = pydantic.Field(3)

        self.check(Stay, '{"town":"Oslo"}', '{"town":"Oslo","days":1e1}')
        self.check(pydantic.dataclasses.dataclass(Stay), '{"town":"Oslo"}')
        self.check(Annotated[str, pydantic.AfterValidator(str.upper)], '"a"')
        self.check(list[pydantic.constr(strip_whitespace=True, to_lower=True)], '[" A "]')

    def test_decimals_and_durations_allow_only_what_pydantic_accepts(self):
        def limited(**limits):
            return Annotated[decimal.Decimal, self.pydantic.Field(**limits)]

        durations = '"PT2H30M"', '"P1DT0.5S"', '"-P9999Y9999M9999W999999DT99999H999999M99999999S"'
        for hint, right, wrong in [
            (decimal.Decimal, ["12.5", '"-12.50"'], ['"$12"', '""']),
            (limited(ge=0), ["0", "1.5"], ["-1", '"-1"']),
            (limited(max_digits=4, decimal_places=1), ["-999", "0.5"], ["1000", "0.25", '"1a"']),
            (limited(max_digits=3), ["999", "12.5", "0.125"], ["1000", "12.25"]),
            (datetime.timedelta, durations, ['"2 hours"', '"P"', '"PT"', '"P1H"']),
        ]:
            record = self.pydantic.create_model("Record", value=(hint, ...))
            self.check(record, *[f'{{"value":{text}}}' for text in right])
            schema = json.loads(self.ours.schema_json(record))
            for text in wrong:
                self.assertFalse(self.accepts(schema, f'{{"value":{text}}}'), text)

    def test_a_field_of_a_function(self):
        field = self.pydantic.Field

        def forecast(
            city: str = field(description="Where.", min_length=2),
            days: int = field(3, ge=1),
            hours: list[int] | None = field(default_factory=list, max_length=2),  # noqa: B008
            start: int = field(0, alias="from"),
            *,
            unit: Annotated[Colour, field(default=Colour.RED)],
            note: str | None = None,
        ):
            return city, days, hours, start, unit, note

        function, adapter = self.ours.Function(forecast), self.pydantic.TypeAdapter(forecast)
        for text in '{"city":"Oslo"}', '{"city":"Oslo","days":1e1,"from":2,"unit":"blue"}':
            given = function.bind(json.loads(text))()
            self.assertEqual(repr(given), repr(adapter.validate_json(text)))
        ours, theirs = function.definition()["parameters"], adapter.json_schema()
        self.assertEqual(ours["required"], theirs["required"])
        for name in "city", "days", "hours", "from", "note":
            expected = theirs["properties"][name].items()
            expected = {key: value for key, value in expected if key not in ("title", "default")}
            self.assertEqual(ours["properties"][name], expected)
