"""Small JSON schemas for the tests of extraction, and a reader for what a program reports about
the fields that it extracted."""

import json
from typing import Any

INTEGER, TEXT = {"type": "integer"}, {"type": "string"}
NUMBER, DATE = {"type": "number"}, {"type": "string", "format": "date"}
TIME = {"type": "string", "format": "time"}


def record(**properties: object) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}


def overruled(errors: str) -> list[Any]:
    """The list of fields on a program's standard error."""
    return json.loads("[" + (errors.partition("[")[2] or "]"))
