"""Generates random JSON schemas from a seed, for the tests of constrained decoding. Schemas gives
each schema with a function that makes values which satisfy it. Tangle gives small schemas whose
combinators overlap."""

import datetime
import random
import string
import uuid
from collections.abc import Callable
from typing import Any

Schema = dict[str, Any]
Made = tuple[Schema, Callable[[], Any]]
LETTERS = string.printable + "é中😀\x00"


class Schemas:
    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        self.definitions: Schema = {}

    def whole(self) -> Made:
        schema, make = self.any(3)
        return schema | {"$defs": self.definitions}, make

    def any(self, depth: int) -> Made:
        simple = [self.integer, self.number, self.text, self.shaped, self.listed]
        nested = [self.array, self.record, self.record, self.choice, self.both, self.referred]
        if depth and self.rng.random() < 0.7:
            return self.rng.choice(nested)(depth - 1)
        return self.rng.choice(simple)()

    def integer(self) -> Made:
        step, low = self.rng.choice([1, 1, 5, 7]), self.rng.randint(-300, 300)
        high = low + self.rng.choice([0, 3, 40, 10**6])
        schema = {"type": "integer", "minimum": low * step, "exclusiveMaximum": high * step + 1}
        return schema | {"multipleOf": step}, lambda: self.rng.randint(low, high) * step

    def number(self) -> Made:
        low = self.rng.randint(-40, 40)
        if self.rng.random() < 0.3:
            schema = {"type": "number", "multipleOf": 0.25, "minimum": low}
            return schema, lambda: low + self.rng.randint(0, 99) / 4
        if self.rng.random() < 0.3:
            return {"type": "number"}, lambda: self.rng.gauss(0, 1) * 10.0**low
        if self.rng.random() < 0.3:
            schema = {"type": "number", "exclusiveMinimum": 0, "maximum": 1}
            return schema, lambda: self.rng.uniform(1, 9) / 10.0 ** (abs(low) + 1)
        schema = {"type": "number", "exclusiveMinimum": low, "maximum": low + 1.5}
        return schema, lambda: low + self.rng.uniform(0.01, 0.99)

    def text(self) -> Made:
        least = self.rng.randint(0, 3)
        most = least + self.rng.randint(0, 6)
        schema = {"type": "string", "minLength": least, "maxLength": most, "description": "any"}
        return schema, lambda: "".join(self.rng.choices(LETTERS, k=self.rng.randint(least, most)))

    def shaped(self) -> Made:
        number = self.rng.randrange

        def day() -> str:
            return str(datetime.date.fromordinal(1 + number(3_000_000)))

        shapes: list[Made] = [
            ({"format": "date"}, day),
            ({"format": "time"}, lambda: f"{number(24):02}:07:59.5+01:00"),
            ({"format": "date-time"}, lambda: f"{day()}T23:{number(60):02}:00Z"),
            ({"format": "email"}, lambda: f"a.b+{number(99)}@c-d.org"),
            ({"format": "uri"}, lambda: f"https://a.org:80/b%20{number(99)}?c=d#e"),
            ({"format": "uuid"}, lambda: str(uuid.UUID(int=number(2**128)))),
            ({"pattern": r"^\+?[0-9][0-9 -]{5,17}$"}, lambda: f"+1 {number(10**4, 10**9)}"),
            ({"pattern": r"^(ab|é)*[^a-z]?$", "minLength": 3, "maxLength": 5}, lambda: "abé\n"),
            ({"pattern": r"x{2}\.[\]y]"}, lambda: f"{number(9)}xx.]!"),
        ]
        keywords, make = self.rng.choice(shapes)
        return {"type": "string"} | keywords, make

    def listed(self) -> Made:
        values = self.rng.sample([1, 10, 1.5, "a", "ab", 'é"', None, True, [1], {"k": 2}], 3)
        if self.rng.random() < 0.3:
            return {"type": ["boolean", "null"]}, lambda: self.rng.choice([True, False, None])
        return {"enum": values}, lambda: self.rng.choice(values)

    def array(self, depth: int) -> Made:
        if self.rng.random() < 0.3:
            schema: dict[str, Any] = {
                "type": "array",
                "items": {"type": "number", "multipleOf": 1, "minimum": 9, "maximum": 12},
            }
            return schema | {"uniqueItems": True}, lambda: self.rng.sample(range(9, 13), 4)
        items, make = self.any(depth)
        schema = {"type": "array", "items": items, "minItems": 1, "maxItems": 3}
        return schema, lambda: [make() for _ in range(self.rng.randint(1, 3))]

    def record(self, depth: int) -> Made:
        fields = {key: self.any(depth) for key in self.rng.sample(["a", "ab", "é", 'x"', "z,"], 3)}
        required = list(fields)[: self.rng.randint(0, 3)]

        def make() -> Any:
            keys = [key for key in fields if key in required or self.rng.random() < 0.5]
            return {key: fields[key][1]() for key in keys}

        properties = {key: field[0] for key, field in fields.items()}
        return {"type": "object", "properties": properties, "required": required}, make

    def choice(self, depth: int) -> Made:
        if self.rng.random() < 0.5:
            branches = [self.any(depth) for _ in range(3)]
            return {"anyOf": [b[0] for b in branches]}, lambda: self.rng.choice(branches)[1]()
        records = [self.record(depth) for _ in range(2)]
        for kind, (schema, _) in enumerate(records):
            schema["properties"]["kind"] = {"const": kind}
            schema["required"] = [*schema["required"], "kind"]
        return {"oneOf": [r[0] for r in records]}, lambda: records[1][1]() | {"kind": 1}

    def both(self, depth: int) -> Made:
        schema, make = self.record(depth)
        more = {"properties": {"n": {"type": "integer", "maximum": 5}}, "required": ["n"]}
        parts = [schema, more, {"properties": {"n": {"minimum": 4}}}]
        return {"allOf": parts}, lambda: make() | {"n": 4}

    def referred(self, depth: int) -> Made:
        schema, make = self.any(depth)
        name = f"n/{len(self.definitions)}"
        link = {"$ref": f"#/$defs/{name.replace('/', '~1')}"}
        self.definitions[name] = {"type": "object", "properties": {"v": schema, "next": link}}
        return link, lambda: {"next": {"v": make()}}


class Tangle:
    """Schemas of few keys and values, so that their negations and choices run into each other."""

    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)

    def schema(self, depth: int) -> Schema:
        return dict(self.keyword(depth) for _ in range(self.rng.randint(1, 2)))

    def keyword(self, depth: int) -> tuple[str, Any]:
        pick, small = self.rng.choice, self.rng.randint(1, 2)
        counts = ["minimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength"]
        counts += ["minItems", "maxItems", "minProperties", "maxProperties"]
        if not depth or self.rng.random() < 0.3:
            return pick(
                [
                    ("type", pick(["integer", "number", "string", "array", "object", "null"])),
                    (pick(counts), small),
                    ("enum", self.rng.sample([0, 1, 2, "", "a", None, True], 2)),
                    ("required", [pick("ab")]),
                    ("pattern", pick(["^a", "b$", "^(?!a)"])),
                    ("dependentRequired", {"a": ["b"]}),
                ]
            )
        one, other = self.schema(depth - 1), self.schema(depth - 1)
        single = ["not", "not", "items", "additionalProperties", "propertyNames"]
        single += ["unevaluatedProperties", "unevaluatedItems"]
        return pick(
            [
                (pick(single), one),
                (pick(["oneOf", "oneOf", "anyOf", "allOf", "prefixItems"]), [one, other]),
                (pick(["properties", "patternProperties", "dependentSchemas"]), {pick("ab"): one}),
                ("allOf", [{"if": one, pick(["then", "else"]): other}]),
            ]
        )
