"""Measures what speculative decoding gains, on tasks that copy much of their prompt and on one that
copies none. Each is compared with the same program at `--speculate 0`, and the chat model also with
OpenVINO GenAI's prompt lookup. A program with a draft model is compared with one that was built
without, and with llama.cpp on the same two models."""

import functools
import itertools
import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer

import llama_draft_peer
import llama_peer
import openvino_peer
import servers
import worker
from chat_models import MODELS, SMALLEST, checkpoint, served
from measure import (
    NEEDLEGEN,
    ROOT,
    WORK,
    alternate,
    beside,
    chosen,
    compile_spec,
    on_cores,
    row,
    run,
    seconds,
    table,
)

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
PROSE = {
    "writing a story": WORKLOADS["writing a story"],
    "explaining": servers.request("Explain why the sky is blue to a curious teenager.", 100),
    "writing an essay": servers.request("Write an essay on banning cars from city centres.", 100),
    "giving advice": servers.request("What should I think about before adopting a dog?", 100),
}
# The most draft tokens for llama.cpp, and the least probability of each.
DRAFT_LIMITS = (1, 0.0), (2, 0.0), (3, 0.0), (3, 0.4), (7, 0.4), (7, 0.75)


def prompt_ids(name: str, body: dict[str, Any]) -> list[int]:
    tokenizer: Any = AutoTokenizer.from_pretrained(checkpoint(name))
    prompt = tokenizer.apply_chat_template(body["messages"], add_generation_prompt=True)
    return list(prompt["input_ids"])


def gains() -> None:
    columns = "needlegen", "`--speculate 0`", "Speedup", "OpenVINO with prompt lookup", "Speedup"
    table("Speculative decoding: SmolLM2-360M, `int8`, tokens a second", "Work", *columns)
    model = openvino_peer.convert(checkpoint(MODEL), "int8")
    with ExitStack() as stack:
        own = [
            stack.enter_context(servers.start(1, served(MODEL), "--serve", *flags))
            for flags in ([], ["--speculate", "0"])
        ]
        command = openvino_peer.command(model, 1, openvino_peer.LOOKUP)
        generate = stack.enter_context(worker.start(1, *command))

        def peer(body: dict[str, Any], tokens: int) -> float:
            return generate(prompt_ids(MODEL, body), tokens).decode

        for title, body in WORKLOADS.items():
            rate, *others = alternate(
                *(functools.partial(server.decode_rate, body) for server in own),
                functools.partial(peer, body, own[0].tokens(body)),
            )
            row(title, rate, *beside(rate, others))


def served_with_draft(name: str) -> Path:
    weights, draft = (str(checkpoint(each).resolve()) for each in (name, SMALLEST))
    keys = {"name": "model", "weights": weights, "draft": draft, "serve": True}
    return compile_spec(f"{name}-drafted", json.dumps(keys))


def fastest_llama(name: str) -> list[object]:
    """The command for llama.cpp's best settings on a story: first the limits of a draft, and with
    those the draft model's type and the kind of attention."""
    model, prompt = (
        llama_peer.convert(checkpoint(name), "int8"),
        prompt_ids(name, PROSE["writing a story"]),
    )

    def command(dtype: str, flash: bool, limits: tuple[int, float]) -> list[object]:
        draft = llama_peer.convert(checkpoint(SMALLEST), dtype)
        return llama_draft_peer.command(model, draft, flash, *limits)

    @functools.cache
    def rate(dtype: str, flash: bool, limits: tuple[int, float]) -> float:
        with worker.start(1, *command(dtype, flash, limits)) as generate:
            return generate(prompt, 100).decode

    limits = max(DRAFT_LIMITS, key=lambda each: rate("int8", True, each))
    others = itertools.product(llama_peer.QUANTISATIONS, (True, False), [limits])
    best = max(others, key=lambda each: rate(*each))
    print(f"llama.cpp's draft type, flash attention, most drafts and least probability: {best}")
    return command(*best)


def time_draft_model(name: str) -> None:
    programs, command = (served_with_draft(name), served(name)), fastest_llama(name)
    title = f"{MODELS[name].title} with {MODELS[SMALLEST].title} as its draft model"
    columns = "needlegen", "`draft: none`", "Speedup", "llama.cpp with the draft model", "Speedup"
    table(f"Speculative decoding: {title}, `int8`, tokens a second", "Work", *columns)
    with ExitStack() as stack:
        own = [stack.enter_context(servers.start(1, each, "--serve")) for each in programs]
        generate = stack.enter_context(worker.start(1, *command))

        def peer(prompt: list[int], tokens: int) -> float:
            return generate(prompt, tokens).decode

        for work, body in (PROSE | WORKLOADS).items():
            measurements = [functools.partial(server.decode_rate, body) for server in own]
            if work in PROSE:
                tokens = own[0].tokens(body)
                measurements.append(functools.partial(peer, prompt_ids(name, body), tokens))
            rate, *others = alternate(*measurements)
            row(work, rate, *beside(rate, others), *[""] * 2 * (work not in PROSE))


def draft_models() -> None:
    """The smaller model is hardly three times its draft model, which must then know to rest."""
    for name in chosen("BENCH_MODELS", ("smollm2-1.7b", MODEL)):
        time_draft_model(name)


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
