"""Measures what speculative decoding gains, on tasks that copy much of their prompt and on one that
copies none. Each is compared with the same program at `--speculate 0`, and the chat model also with
OpenVINO GenAI's prompt lookup."""

import functools
import json
from contextlib import ExitStack
from typing import Any

from transformers import AutoTokenizer

import openvino_peer
import servers
import worker
from chat_models import checkpoint, served
from measure import NEEDLEGEN, ROOT, WORK, alternate, beside, on_cores, row, run, seconds, table

MODEL = "smollm2-360m"
LETTER = """Dear Ms Okafor, thank you for you're letter of 14 March. We has looked at the invoice \
and found that the amount for the two oak shelfs was charged twice. The diffrence of 186 euros will \
be payed back to your account within ten working days. Our driver will colect the damaged lamp on \
Thursday morning, and he will bring a new one at no cost to you. We is sorry for the trouble."""
NOTICE = """The swimming pool will be closed from the third to the ninth of October while the \
filters are replaced. Members who have paid for lessons during that week will recieve a credit for \
the next term. The gym and the sauna stay open at their usual hours, and the changing rooms on the \
first floor can be reached by the side stairs. Please ask at the front desk if you have any questoins."""
CODE = '''def total_price(items, tax):
    """Add up the prices of the items in a basket."""
    result = 0
    for item in items:
        if item.quantity > 0:
            result += item.price * item.quantity
    if result > 100:
        result -= result * 0.05
    return round(result * (1 + tax), 2)
'''
BOOKING = """Henrietta Vasquez-Lindqvist has booked the Grand Harbour Hotel in Valparaiso, arriving \
on 12 September, under the reference QX-48213-B. Her address is h.vasquez@northwind-logistics.com."""
FIELDS = "guest", "hotel", "city", "arrival", "reference", "email"
RECORD = {"type": "object", "properties": dict.fromkeys(FIELDS, {"type": "string"})}
WORKLOADS = {
    "editing a text with many errors": servers.request(
        f"Correct the spelling of this letter:\n\n{LETTER}", 100
    ),
    "editing a text with two errors": servers.request(
        f"Correct the spelling of this notice:\n\n{NOTICE}", 100
    ),
    "editing code": servers.request(f"Rename `result` to `total` here:\n\n```\n{CODE}```", 100),
    "extracting with a JSON schema": servers.request(
        f"Give the {', '.join(FIELDS)} as JSON.\n\n{BOOKING}",
        120,
        json_schema=RECORD | {"required": FIELDS},
    ),
    "writing a story": servers.request("Tell me a story about a lighthouse keeper.", 100),
}


def gains() -> None:
    columns = "needlegen", "`--speculate 0`", "Speedup", "OpenVINO with prompt lookup", "Speedup"
    table("Speculative decoding: SmolLM2-360M, `int8`, tokens a second", "Work", *columns)
    tokenizer: Any = AutoTokenizer.from_pretrained(checkpoint(MODEL))
    model = openvino_peer.convert(checkpoint(MODEL), "int8")
    with ExitStack() as stack:
        own = [
            stack.enter_context(servers.start(1, served(MODEL), "--serve", *flags))
            for flags in ([], ["--speculate", "0"])
        ]
        command = openvino_peer.command(model, 1, openvino_peer.LOOKUP)
        generate = stack.enter_context(worker.start(1, *command))

        def peer(body: dict[str, Any], tokens: int) -> float:
            prompt = tokenizer.apply_chat_template(body["messages"], add_generation_prompt=True)
            return generate(prompt["input_ids"], tokens).decode

        for title, body in WORKLOADS.items():
            rate, *others = alternate(
                *(functools.partial(server.decode_rate, body) for server in own),
                functools.partial(peer, body, own[0].tokens(body)),
            )
            row(title, rate, *beside(rate, others))


def demo() -> None:
    table(
        "Speculative decoding: the demo model, requests a second",
        "needlegen",
        "`--speculate 0`",
        "Speedup",
    )
    program = run(NEEDLEGEN, ROOT / "models/tiny-home.yaml", "-o", WORK / "demo").stdout.split()[0]
    lines = (ROOT / "models/tiny-home/held-out.jsonl").read_text().splitlines()
    stdin = "\n".join(json.loads(line)[0] for line in lines)

    def rate(*flags: object) -> float:
        return len(lines) / seconds(*on_cores(1), program, *flags, stdin=stdin)

    own, plain = alternate(rate, functools.partial(rate, "--speculate", 0))
    row(own, *beside(own, [plain]))
