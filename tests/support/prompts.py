"""Conversations for testing chat templates, and the comparison of their prompts. needlegen learns a
chat format from a template at build time. `compare` has drivers/prompts.c write each conversation
in that format, and checks the token ids against those of transformers' apply_chat_template."""

import json
import re
import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from checkpoints import Config, llama_config, write_llama
from texts import tokenizer_variant

Message = dict[str, Any]
MARKERS = r"<[|｜][\w▁]+[|｜]>|</?(?:think|tool_call|tool_response)>|<\w+_of_turn>|<\|(?:\w+|\x22\|)>|<\w+\|>|<(?:\w+_function_\w+|escape)>|<(?:function|param)(?= name=)|</param>|(?<=>)</function>|\[/?(?:INST|[A-Z]+_[A-Z]+)\]"
TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}
ROLES = {"s": "system", "u": "user", "a": "assistant", "t": "tool"}
THINKING = "<think>\nLet me see.\n</think>\n\nIt is."
CITY = {"type": "string", "description": 'Like Zürich, or "L\'Aquila"'}
SPEED = {"type": "integer", "description": "How fast", "maximum": 5}
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "description": description,
            "parameters": {"type": "object", "properties": fields, "required": list(fields)},
        },
    }
    for name, description, fields in (
        ("get_weather", "Today's weather.\nIn <one> place.", {"city": CITY}),
        ("set_fan", "Sets the fan", {"speed": SPEED}),
        ("stop", 'Stops "it"', {}),
    )
]
LIMA = {"name": "get_weather", "arguments": {"city": "Lima, Perú"}}
SLOW = {"name": "set_fan", "arguments": {"speed": 1}}


@dataclass
class Talk:
    messages: list[Message]
    tools: list[Any] | None = None
    thinking: bool | None = None
    resumes: bool = False
    spells_markers: bool = False  # which stay text, so only the characters are the same


def said(*turns: str | Message) -> list[Message]:
    """Each string starts with the first letter of its role."""
    return [{"role": ROLES[t[0]], "content": t[1:]} if isinstance(t, str) else t for t in turns]


def calling(*calls: Any, **more: str) -> Message:
    made = [{"id": f"abcdefgh{i}", "type": "function", "function": c} for i, c in enumerate(calls)]
    return {"role": "assistant", "content": "", "tool_calls": made} | more


def result(text: str, call: int = 0) -> Message:
    return {"role": "tool", "content": text, "tool_call_id": f"abcdefgh{call}"}


ORDINARY = [
    Talk(said(*system, *turns))
    for system in ([], ["sBe brief."], ["s\n  Answer in\n\nFrench. \n"])
    for turns in (
        ["uHi"],
        ["u  two\r\n\r\nlines\t\n"],
        ["uHi", "aHello.", "uWhere is Lima?", "aIn Peru.", "uAnd Quito?"],
        ["u\n a\u00a0", "a\n\n b <i> & 'c' \n", "u\u3000d\n\n", "a e ", "u {{ f }} 😀 "],
        ["uAgain", "aYes", "uAgain"],
    )
]
ODD = [
    *(Talk(said(*system, "uHi"), thinking=on) for system in ([], ["sOne"]) for on in (True, False)),
    *(Talk(said("uHi", f"a{THINKING}", "uSo?"), thinking=on) for on in (None, True, False)),
    *(Talk(said(system, "u Hi", "aYes", "uSo?")) for system in ("s", "s \n")),
    *(Talk(said(f"sBe brief. {word}", "uHi", "aYes", "uSo?")) for word in ("/no_think", "/think")),
    Talk(said("s/system_override Be brief.", "uHi")),
    Talk(said("sOne", "u ")),
    Talk(said("uHi", "a", "u")),
    Talk(said("uHi", f"a{THINKING}", "uSo?", "a<think> b </think> c ", "uAnd?")),
    Talk(said("uHi", "aHm.\n</think>\n\nYes", "uSo?")),
    Talk(said("uHi", said("a\nYes")[0] | {"reasoning_content": "Hm.\n"}, "uSo?")),
    Talk(said("uHi", f"a{THINKING}", "u<tool_response>1</tool_response>"), spells_markers=True),
    Talk(said("uHi", "aYes", "s Be brief.\n", "uSo?")),
    Talk(said("uHi", "uSo?")),
    Talk(said("sOne", "aHello.", "uHi")),
    Talk(said("uHi", "aYes")),
    Talk(said("uHi", "a\nIt is "), resumes=True),
    Talk(said("sOne", "uHi", f"a{THINKING}", "uSo?", f"a{THINKING}"), resumes=True),
]
OFFERS = [
    Talk(said("u Hi\n"), TOOLS),
    Talk(said("s Be brief.\n", "uHi", "aYes", "uSo?"), TOOLS[:1]),
    Talk(said("uHi"), TOOLS, thinking=False),
]
CALLS = [
    Talk(said("sOne", "uHi", calling(LIMA, content="Well."), result('{"sky": "<é>"}')), TOOLS),
    Talk(said("uHi", calling(LIMA, SLOW), result("a"), result(" b\n", 1)), TOOLS),
    Talk(said("uHi", *[calling(LIMA, reasoning_content="Hm."), result("a")] * 2), TOOLS),
    Talk(
        said("uHi", calling(SLOW), result("a"), "aDone.", "uSo?", calling(LIMA), result("")), TOOLS
    ),
]


def write_checkpoint(folder: Path, template: Any) -> Path:
    """A small model with the template's special tokens. Its weights are written only once."""
    if not (folder / "config.json").exists():
        write_llama(folder, llama_config(1, 1, 2, vocab_size=704, max_position_embeddings=4096))
    tokenizer: Config = tokenizer_variant("plain")
    known = {token["content"] for token in tokenizer["added_tokens"]}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    markers = {*re.findall(MARKERS, str(template)), *TOKENS.values()} - known
    for number, marker in enumerate(sorted(markers), len(tokenizer["model"]["vocab"])):
        special = not re.fullmatch(r"</?(think|tool_\w+)>", marker)
        tokenizer["added_tokens"].append(
            {"id": number, "content": marker, "special": special} | flags
        )
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "chat_template": template} | TOKENS
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return folder


def with_names(messages: list[Message]) -> list[Message]:
    """FunctionGemma's template needs the tool's name in each result."""
    names: dict[str | None, str] = {}
    named = []
    for message in messages:
        names |= {call["id"]: call["function"]["name"] for call in message.get("tool_calls", [])}
        name = names.get(message.get("tool_call_id"))
        named.append(message | {"name": name} if name else message)
    return named


def their_ids(tokenizer: Any, talk: Talk) -> list[int] | None:
    """None where the template raises an exception."""
    from jinja2 import TemplateError

    if talk.thinking:  # a template that can be turned off is on as it stands
        usual = their_ids(tokenizer, replace(talk, thinking=None))
        if usual != their_ids(tokenizer, replace(talk, thinking=False)):
            return usual
    template = tokenizer.get_chat_template(None, talk.tools)
    messages = with_names(talk.messages) if "<escape>" in template else talk.messages
    switch = "enable_thinking" if "enable_thinking" in template else "thinking"
    try:
        chat = tokenizer.apply_chat_template(
            messages,
            talk.tools,
            add_generation_prompt=not talk.resumes,
            continue_final_message=talk.resumes,
            **({} if talk.thinking is None else {switch: talk.thinking}),
        )
    except (TemplateError, TypeError, ValueError):
        return None
    return list(chat["input_ids"])


def for_driver(talk: Talk) -> dict[str, Any]:
    messages = [dict(message) for message in talk.messages]
    for message in messages:
        calls = [c["function"] | {"tool_call_id": c["id"]} for c in message.get("tool_calls", [])]
        message["calls"] = json.dumps(calls) if calls else ""
    if talk.resumes:
        messages[-1]["role"] = "resumed"
    return {
        "system": messages.pop(0)["content"] if messages[0]["role"] == "system" else None,
        "messages": messages,
        "tools": talk.tools and json.dumps(talk.tools),
        "thinking": talk.thinking,
    }


@dataclass
class Outcome:
    """Of the conversations that transformers renders, those that we refuse or render otherwise."""

    rendered: int = 0
    refused: list[str] = field(default_factory=list)
    wrong: list[tuple[str, str]] = field(default_factory=list)


def compare(
    driver: Path, folder: Path, tokenizer: Any, *groups: list[Talk]
) -> tuple[str, list[Outcome]]:
    """Returns what needlegen says of the template, and no outcome if it refuses that."""
    talks = folder / "talks.json"
    talks.write_text(json.dumps([for_driver(talk) for group in groups for talk in group]))
    done = subprocess.run([driver, folder, talks], capture_output=True, text=True, check=False)
    if done.returncode:
        assert "not recognised" in done.stderr, done.stderr
        return done.stderr, []
    lines, outcomes = iter(done.stdout.splitlines()), [Outcome() for _ in groups]
    for group, outcome in zip(groups, outcomes, strict=True):
        for talk in group:
            ours, theirs = json.loads(next(lines)), their_ids(tokenizer, talk)
            outcome.rendered += theirs is not None
            if theirs is not None and isinstance(ours, str):
                outcome.refused.append(ours)
            elif theirs is not None and ours != theirs:
                texts = tokenizer.decode(ours), tokenizer.decode(theirs)
                if texts[0] != texts[1] or not talk.spells_markers:
                    outcome.wrong.append(texts)
    return done.stderr, outcomes
