"""The base class of tests of tool calling, and short ways to write a tool and a call. CallingCase
can build a program whose forward pass is clients/scripted.c, so that a test dictates what the model
tries to write and checks what the runtime makes of it."""

import json
import shutil

from support import CC, ROOT, Case, steady, succeed

RANDOM = {
    "architecture": "needle2",
    "weights": "random",
    "d_model": 32,
    "num_heads": 2,
    "num_layers": 1,
}
RANDOM |= {"vocab_size": 270, "max_seq_len": 8192, "kv_window": 64}


def tool(name, **properties):
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": name, "parameters": parameters}


def call(name, **arguments):
    return {"name": name, "arguments": arguments}


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def held_out(name="held-out"):
    return [
        json.loads(line)
        for line in (ROOT / f"models/tiny-home/{name}.jsonl").read_text().splitlines()
    ]


class CallingCase(Case):
    @classmethod
    def scripted(cls, **keys):
        """The program, with clients/scripted.c for a model."""
        source = cls.emit(**keys)
        shutil.copy(ROOT / "tests/clients/scripted.c", source / "forward.c")
        return cls.make(source)

    @staticmethod
    def make(source, *variables):
        succeed("make", "-C", source, f"CC={' '.join(CC)}", *variables)
        return source / "build/model"

    @classmethod
    def tools(cls, tools):
        return ["--tools", cls.file("tools.json", json.dumps(tools))]

    @staticmethod
    def answer(program, prompt, *flags, **more):
        return steady(succeed(program, "--prompt", prompt, *flags, **more).out)

    @staticmethod
    def converse(program, lines, *flags, **more):
        result = succeed(program, *flags, stdin="".join(f"{line}\n" for line in lines), **more)
        return [steady(line) for line in result.out.split("\n")[:-1]]

    @classmethod
    def recite(cls, program, prompt, tools, calls, *flags, before="", **env):
        """The answer of a scripted model that wants to make these calls."""
        script = {"SCRIPT": f"{before}<tool_call>{compact(calls)}"}
        return cls.answer(program, prompt, *cls.tools(tools), *flags, env=script | env)
