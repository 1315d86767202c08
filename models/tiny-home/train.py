"""Trains models/tiny-home.cact with Needle 2's own model class and exporter: `make tiny-home`."""

import io
import json
import re
import tempfile
import time
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
import sentencepiece
from needle.model import architecture, export, finetune, quantize, tokenizer

import upstream
from phrases import Call, Requests

HERE = Path(__file__).parent
TOOLS = json.loads((HERE / "tools.json").read_text())
BATCH, LENGTH, WINDOW, BITS = 6, 224, 128, 4
CONFIG = architecture.TransformerConfig(
    vocab_size=1024,
    d_model=128,
    num_heads=4,
    num_kv_heads=2,
    num_layers=4,
    engram_layers=(1,),
    engram_slots=2048,
    dtype="float32",
    flash=False,
    remat=False,
)
SYSTEMS = ["date: 2026-03-14 Sat 09:30", "user: Sam", "locale: en-GB; device: hub"]
RESULTS = [
    '[{"ok":true}]',
    '["done"]',
    '{"status":"ok"}',
    "[null]",
    '[{"error":"offline"}]',
    "[true,true]",
]


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def stock_of_words() -> list[str]:
    """Debian's wamerican, which is SCOWL by Kevin Atkinson."""
    return re.findall(r"^[a-z]{2,9}$", Path("/usr/share/dict/american-english").read_text(), re.M)


def train_tokenizer(requests: Requests, folder: Path) -> Any:
    """The JSON's fixed runs become a few long tokens. A space is a token by itself, so that a word
    is spelt alike in a request and at the start of a string."""
    lines = [compact(tool) for tool in TOOLS] * 400 + ["system", "user", "assistant", "tool"] * 400
    for _ in range(12000):
        text, calls = requests.draw()
        lines += re.findall(r"[^\W\d]+", text)
        lines += [
            compact(c).split('"text":"')[0] + '"text":"' * ("text" in c["arguments"]) for c in calls
        ]
    lines += ['"}}]', '"}}', "}}]"] * 1500
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=model,
        model_type="bpe",
        vocab_size=CONFIG.vocab_size,
        byte_fallback=True,
        pad_id=0,
        eos_id=1,
        bos_id=2,
        unk_id=3,
        user_defined_symbols=[*tokenizer.CHAT_MARKERS, "▁"],
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        split_by_unicode_script=False,
        split_digits=True,
        character_coverage=1.0,
        max_sentencepiece_length=24,
        minloglevel=2,
    )
    (folder / "tokenizer.model").write_bytes(model.getvalue())
    return tokenizer.SANTokenizer(str(folder / "tokenizer.model"))


def as_pydantic(tool: Call) -> Call:
    """The same tool, as `extract` describes a Pydantic model."""
    fields = tool["parameters"]["properties"].items()
    titled = {k: dict(sorted((v | {"title": k.title()}).items())) for k, v in fields}
    parameters = tool["parameters"] | {"properties": titled}
    return {"name": tool["name"], "parameters": parameters, "description": tool["description"]}


def conversation(requests: Requests, words: Any) -> tuple[list[int], list[int], int]:
    """Ids, which of them are answers, and the length of the sink."""
    chance = requests.chance
    tools = TOOLS if chance.random() < 0.7 else chance.sample(TOOLS, chance.randint(1, 4))
    if len(tools) == 1 and chance.random() < 0.5:
        tools = [as_pydantic(tools[0])]
    system = chance.choice(SYSTEMS) if chance.random() < 0.15 else ""
    ids, taught = [tokenizer.BOS_ID], [0]

    def add(prompt: list[int], calls: list[Call]) -> None:
        answer = words.encode(finetune.render_example({"query": "", "answers": calls})[1])
        ids.extend(prompt + answer)
        taught.extend([0] * len(prompt) + [1] * len(answer))

    def later(role: str, text: str) -> list[int]:  # without the dummy prefix
        return list(
            words.encode(f"\n<|im_start|>{role}\n{text}<|im_end|>\n<|im_start|>assistant\n")[1:]
        )

    while len(ids) <= LENGTH:
        text, calls = requests.draw()
        offered = [call for call in calls if call["name"] in {tool["name"] for tool in tools}]
        if offered != calls and chance.random() < 0.8:
            continue
        first = finetune.render_example({"tools": tools, "system": system, "query": text})[0]
        add(later("user", text) if len(ids) > 1 else words.encode(first), offered)
        if offered and chance.random() < 0.12:
            add(later("tool", f"<tool_result>{chance.choice(RESULTS)}</tool_result>"), [])
    return ids[: LENGTH + 1], taught[: LENGTH + 1], ids.index(tokenizer.TOOLS_END_ID) + 1


def quick_sinkhorn(logits: Any) -> Any:
    """Upstream's 20 rounds, with tokens along the last axis: several times faster on a CPU."""
    kernel = jnp.exp(jnp.moveaxis(logits.reshape(-1, *logits.shape[-2:]), 0, -1))

    def normalise(matrix: Any, _: None) -> tuple[Any, None]:
        matrix = matrix / jnp.asarray(sum(matrix[:, j] for j in range(len(matrix))))[:, None]
        return matrix / sum(matrix), None

    return jnp.moveaxis(jax.lax.scan(normalise, kernel, length=20)[0], -1, 0).reshape(logits.shape)


def make_optimiser(parameters: Any, steps: int, pace: float) -> Any:
    """Muon for the projections, where it learns to copy far sooner than Adam; Adam for the rest."""

    def rate(peak: float) -> Any:
        return optax.warmup_cosine_decay_schedule(0, peak * pace, 100, steps, peak * pace / 50)

    def axes(tree: Any) -> Any:
        return jax.tree.map(
            lambda a: optax.contrib.MuonDimensionNumbers(a.ndim - 2, a.ndim - 1), tree
        )

    muon = optax.chain(
        optax.contrib.scale_by_muon(weight_dimension_numbers=axes),
        optax.add_decayed_weights(0.02),
        optax.scale_by_learning_rate(rate(8e-3)),
    )
    kinds = jax.tree_util.tree_map_with_path(lambda path, _: path[-1].key == "kernel", parameters)
    both = optax.partition({True: muon, False: optax.adam(rate(4e-3), b2=0.98)}, kinds)
    return optax.chain(optax.clip_by_global_norm(1), both)


def rotate(x: Any, positions: Any) -> Any:
    """RoPE, with positions of its own for each row of the batch."""
    half = x.shape[-1] // 2
    angles = positions[:, None, :, None] * CONFIG.rope_theta ** (-jnp.arange(half) / half)
    turned = jnp.concatenate([-x[..., half:], x[..., :half]], -1)
    return x * jnp.tile(jnp.cos(angles), 2) + turned * jnp.tile(jnp.sin(angles), 2)


def train(parameters: Any, requests: Requests, words: Any, steps: int, far: bool) -> Any:
    """With `far`, most conversations are moved away from their sink, as late turns are."""
    architecture._sinkhorn = quick_sinkhorn
    model = architecture.SimpleAttentionNetwork(CONFIG)
    parameters = {name: parameters[name] for name in ("embedding", "stack", "engrams_0")}
    optimiser = make_optimiser(parameters, steps, 0.3 if far else 1)
    chance = np.random.default_rng(0)
    at = jnp.arange(LENGTH)
    age = at[:, None] - at[None, :]

    def loss(weights: Any, ids: Any, taught: Any, sinks: Any, gaps: Any, rounding: Any) -> Any:
        architecture.apply_rope = lambda x, *_: rotate(
            x, at + gaps[:, None] * (at >= sinks[:, None])
        )
        rounded = quantize.cq_ste_params(weights, BITS)
        weights = jax.tree.map(lambda a, b: jnp.where(rounding, a, b), rounded, weights)
        mask = (age >= 0) & ((age < WINDOW) | (at < sinks[:, None, None, None]))
        logits = model.apply({"params": weights}, ids[:, :-1], mask)
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, ids[:, 1:])
        return (losses * taught[:, 1:]).sum() / taught[:, 1:].sum()

    @jax.jit
    def step(weights: Any, state: Any, *batch: Any) -> Any:
        value, gradient = jax.value_and_grad(loss)(weights, *batch)
        change, state = optimiser.update(gradient, state, weights)
        return optax.apply_updates(weights, change), state, value

    state, losses, start = optimiser.init(parameters), [], time.monotonic()
    for number in range(1, steps + 1):
        rows = [conversation(requests, words) for _ in range(BATCH)]
        batch = [np.array(column) for column in zip(*rows, strict=True)]
        gaps = np.floor(10 ** chance.uniform(1, 6, BATCH)) * (chance.random(BATCH) < 0.7 * far)
        # The last steps see the weights as the archive will hold them.
        parameters, state, value = step(parameters, state, *batch, gaps, number > 0.8 * steps)
        losses.append(float(value))
        if number % 100 == 0:
            print(
                f"step {number}: loss {np.mean(losses[-100:]):.4f}, {time.monotonic() - start:.0f} s",
                flush=True,
            )
    return parameters


def main() -> None:
    requests, unseen = Requests(0, stock_of_words()), Requests(1, stock_of_words())
    with tempfile.TemporaryDirectory() as folder:
        words = train_tokenizer(requests, Path(folder))
        print(f"the tools take {len(words.encode(compact(TOOLS)))} tokens", flush=True)
        path = HERE.with_suffix(".cact")
        begin = jax.jit(architecture.SimpleAttentionNetwork(CONFIG).init)
        fresh = begin(jax.random.PRNGKey(0), jnp.ones((1, 8), jnp.int32))["params"]
        near = train(fresh, requests, words, 6000, False)
        export.write_export(near, CONFIG, path, BITS, 128, words, None, WINDOW)
        far = train(
            upstream.read(path, CONFIG, []), Requests(2, stock_of_words()), words, 1200, True
        )
        print(export.write_export(far, CONFIG, path, BITS, 128, words, None, WINDOW))
    lines = (compact(unseen.draw(held_out=True)) + "\n" for _ in range(300))
    (HERE / "held-out.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main()
