"""The base class of tests of saved states, with the small models that they and the fuzzer use."""

import json

from calling import RANDOM, call, tool
from checkpoints import LLAMA, write_llama, write_tokenizer
from support import CC, ROOT, Case, succeed
from texts import TRIMMING, tokenizer_variant

FAN = [tool("fan", on={"type": "boolean"})]
CALLED = [
    {"role": "user", "content": "Fan on"},
    {
        "role": "assistant",
        "content": "",
        "tool_calls": [{"id": "a", "type": "function", "function": call("fan", on=True)}],
    },
]


class StateCase(Case):
    @classmethod
    def chat_model(cls, name="chat", **keys):
        """Returns the keys of a spec."""
        config = LLAMA[name] | {"vocab_size": 640, "max_position_embeddings": 2048}
        weights = write_llama(cls.folder(), config)
        write_tokenizer(weights, tokenizer_variant("plain"), TRIMMING)
        return {"weights": weights} | keys

    @classmethod
    def fuzzed_models(cls):
        """A chat model and a Needle model whose states take only a few kilobytes."""
        tools = cls.file("tools.json", json.dumps(FAN))
        both = {"kernels": "portable", "max_seq_len": 1024, "outputs": ["executable", "static"]}
        return [cls.chat_model(**both), RANDOM | both | {"d_model": 16, "tools": tools}]

    @classmethod
    def link(cls, library, source, *flags):
        program = cls.folder() / "client"
        include = f"-I{library.parent}/src"
        succeed(*CC, *flags, ROOT / "tests" / source, include, library, "-pthread", "-o", program)
        return program

    @classmethod
    def seeds(cls, program):
        """Returns a folder of states of this program, and of the same with another model's hash."""
        folder, tools = cls.folder(), cls.file("tools.json", json.dumps(FAN))
        calling = "--tools", tools, "--tool-choice", "required", "--max", 60
        system = "--system", cls.file("system.txt", "Bé brief.")
        runs = [("--max", 3), ("--max", 3, *system), ("--max", 3, "--raw"), calling]
        for number, flags in enumerate(runs):
            path = folder / str(number)
            succeed(program, "--state", path, *flags, stdin="a \nb\n")
            state = path.read_bytes()
            (folder / f"other-{number}").write_bytes(state[:40] + bytes(8) + state[48:1200])
        (folder / "chat").write_text(json.dumps(CALLED))
        return folder
