"""Measures `chat_many` against a loop of `chat`, through the C interface: SmolLM2-135M extracts a
record from each of 100 short messages, under a schema. Both have the default settings and the same
threads, so the loop has speculative decoding and prefix caching too. They must give the same
answers."""

import functools
import json
import random
from pathlib import Path

from chat_models import SMALLEST, checkpoint
from measure import alternate, compile_c, compile_spec, ratio, row, run, table, thread_counts

COUNT = 100
SYSTEM = "Extract the person's name, age, city and job. Answer with a JSON object."
FIELDS = {"name": "string", "age": "integer", "city": "string", "job": "string"}
SCHEMA = {
    "type": "object",
    "properties": {key: {"type": kind} for key, kind in FIELDS.items()},
    "required": list(FIELDS),
}
SENTENCES = (
    "{name} is a {age}-year-old {job} who lives in {city}.",
    "Hi, I'm {name}, {age}, and I work as a {job} in {city}.",
    "Our new {job}, {name} ({age}), has just moved to {city}.",
    "{city} resident {name} turned {age} last week and still enjoys being a {job}.",
    "After years as a {job}, {name}, now {age}, is opening a shop in {city}.",
    "Please add {name} to the list: {job}, aged {age}, based in {city}.",
    "I met a {job} from {city} yesterday. {name} is {age} and very funny.",
    "At {age}, {name} is the best-known {job} in all of {city}.",
)
FIRST = "Maria", "John", "Aiko", "Omar", "Priya", "Lars", "Chloe", "Diego", "Fatima", "Wei", "Noah"
LAST = "Silva", "Smith", "Tanaka", "Haddad", "Patel", "Berg", "Martin", "Okafor", "Novak", "Chen"
CITIES = "Lisbon", "Chicago", "Osaka", "Cairo", "Pune", "Oslo", "Lyon", "Lima", "Cape Town", "Perth"
JOBS = "nurse", "teacher", "baker", "pilot", "bus driver", "dentist", "web designer", "carpenter"


def messages() -> list[str]:
    draw = random.Random(1)
    return [
        draw.choice(SENTENCES).format(
            name=f"{draw.choice(FIRST)} {draw.choice(LAST)}",
            age=draw.randrange(19, 70),
            city=draw.choice(CITIES),
            job=draw.choice(JOBS),
        )
        for _ in range(COUNT)
    ]


def seconds(program: Path, threads: int, slots: str, seen: set[str]) -> float:
    """Adds the answers, as one text, to `seen`."""
    out = run(program, SYSTEM, json.dumps(SCHEMA), threads, slots, stdin="\n".join(messages()))
    figures, answers = out.stdout.split("\n", 1)
    seen.add(answers)
    return float(figures.split()[0])


def against_a_loop() -> None:
    spec = f"name: model\nweights: {checkpoint(SMALLEST)}\ndtype: int8\noutputs: [static]\n"
    library = compile_spec("many-model", spec)
    program = compile_c("many", f"-I{library.parent}", library, "-lm")
    table(
        f"{COUNT} short extractions: SmolLM2-135M, `int8`",
        *("Threads", "A loop of `chat`, s", "`chat_many`, s", "Speedup"),
    )
    seen: set[str] = set()
    for threads in thread_counts():
        loop, many = alternate(
            *(functools.partial(seconds, program, threads, slots, seen) for slots in ("loop", "0"))
        )
        if len(seen) != 1:
            raise SystemExit("chat_many and the loop gave different answers")
        row(threads, loop, many, ratio(loop, many))
