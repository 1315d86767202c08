"""Seeded random tools, each with a valid call whose text is meant to be mistaken for syntax."""

import random
from collections.abc import Callable
from typing import Any

Made = tuple[dict[str, Any], Callable[[], Any]]

PIECES = [
    *"  \n\t\\'\",:;=()[]{}<>&/ab1é中😀",
    *("None", "true", "12", "1,500", "\\n", "\\u00e9", "', ", '",', "')]", "call:", "]]>", "\r\n"),
    *("</parameter>", "\n</parameter>\n", "<parameter=a>", "</function>", "<function=f>"),
    *("<![CDATA[", "</param>", '<param name="a">', '{"a": 1}'),
]
KEYS = ["city", "Zone", "n", "max_speed", "first-name", "größe", "type", "description", "a", "ab"]
# Nothing is escaped in XML, so these end a value wherever they are.
ENDINGS = ["</parameter><parameter=", "</parameter></function>", "]]></param>"]


class Calls:
    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)

    def text(self) -> str:
        while True:
            text = "".join(self.rng.choices(PIECES, k=self.rng.randrange(7)))
            if not any(ending in "".join(text.split()) for ending in ENDINGS):
                return text

    def scalar(self) -> Made:
        rng, words = self.rng, ["on", "only", "12", "None", "a b", 'it\'s "x"', "<é>"]
        options: list[Made] = [
            *[({"type": "string"}, self.text)] * 3,
            ({"type": "string", "enum": words}, lambda: rng.choice(words)),
            ({"type": "string", "pattern": "^[0-9]{5}$"}, lambda: str(rng.randrange(10**4, 10**5))),
            ({"type": "integer", "maximum": 5000}, lambda: rng.randrange(-99, 5000)),
            ({"type": "number"}, lambda: rng.choice([0.5, -12.25, 3, 1e-07, 1e21])),
            ({"type": "boolean"}, lambda: rng.random() < 0.5),
            ({"type": ["string", "null"]}, lambda: rng.choice([None, "Nice", "None of it", "12"])),
            ({"type": ["integer", "string"]}, lambda: rng.choice([12, "12 Elm St", "-", "true"])),
            ({}, lambda: rng.choice([True, 7, [1, "a"], {"k": None}, "[1] a", "{a}", "Tokyo"])),
        ]
        return rng.choice(options)

    def record(self, depth: int) -> Made:
        fields = {key: self.value(depth) for key in self.rng.sample(KEYS, self.rng.randrange(5))}
        required = [key for key in fields if self.rng.random() < 0.6]

        def make() -> Any:
            keys = [key for key in fields if key in required or self.rng.random() < 0.6]
            return {key: fields[key][1]() for key in self.rng.sample(keys, len(keys))}

        properties = {key: schema for key, (schema, _) in fields.items()}
        return {"type": "object", "properties": properties, "required": required}, make

    def value(self, depth: int) -> Made:
        kind = self.rng.randrange(6) if depth else 5
        if kind == 0:
            item, one = self.value(depth - 1)
            made: Made = (
                {"type": "array", "items": item},
                lambda: [one() for _ in range(self.rng.randrange(3))],
            )
        else:
            made = self.record(depth - 1) if kind == 1 else self.scalar()
        more = self.rng.choice([{}, {"description": self.text()}, {"title": "T"}])
        return made[0] | more, made[1]

    def tools_and_calls(self) -> tuple[list[Any], list[Any]]:
        made = {name: self.record(2) for name in ("get", "get_time", "math.add")}
        tools = [
            {
                "type": "function",
                "function": {"name": name, "description": "", "parameters": schema},
            }
            for name, (schema, _) in made.items()
        ]
        names = self.rng.choices(list(made), k=self.rng.randrange(1, 3))
        return tools, [{"name": name, "arguments": made[name][1]()} for name in names]
