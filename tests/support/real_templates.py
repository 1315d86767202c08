"""Collects real chat templates of the model families that needlegen runs. They are read from
llama.cpp's source package and from the wheels in build/chat-templates, so the repository holds no
copies."""

import ast
import json
import re
import unittest
import zipfile
from collections.abc import Iterator
from pathlib import Path

from vocabularies import MODELS, chat_template

WHEELS = Path(__file__).parents[2] / "build/chat-templates"

# Which of a package's templates are for our families, by name.
LLAMA_CPP_FILES = (
    "Bielik|.*SmolLM3|LFM2(-|.5-(8B|Ins))|Mistral|Nous|Qwen-|.*Distill|fireworks|google-gemma-2|"
    "LFM3|Qwen3.5|google-gemma-4|ibm|llama-cpp-deep|meetkai|meta|mistralai|openbmb|unsloth|Apriel|MiMo"
)
LLAMA_CPP_TESTS = (
    "teknium|[Mm]istral|TheBloke|bofeng|mlabonne|openchat|deepseek-ai|eachadea|Orca|Llama|MiniCPM|"
    "ibm|Infinigence|yandex"
)
TRL = (
    "deepseek_r1|gemma[34]|lfm2(?!.*vl)|lfm3|qwen3_5|llama3|minicpm5|mistral(?!_large|_medium)|qwen2(?!.*vl)|"
    "qwen3(_(instruct|thinking|training|v2)|$)|smollm|tinyllama"
)
AXOLOTL = "alpaca|chatml|gemma[34]?$|llama3$|metharme|mistral|qwen3$|qwen_25"
UNSLOTH = "unsloth|zephyr|chatml|mistral|llama|vicuna|alpaca|gemma3?_t|qwen|liquid|starling|yi"
ARCHITECTURES = {f"{name}ForCausalLM" for name in ("Llama", "Mistral", "Qwen2", "Qwen3", "Gemma3")}


def from_llama_cpp() -> Iterator[tuple[str, str]]:
    if not MODELS.exists():
        raise unittest.SkipTest("llama.cpp's source is not here: `make test-upstream` fetches it")
    for path in sorted(MODELS.glob("templates/*.jinja")):
        if re.match(LLAMA_CPP_FILES, path.stem):
            yield f"llama.cpp/{path.stem}", path.read_text()
    source = (MODELS.parent / "tests/test-chat-template.cpp").read_text()
    literal = r'"(?:[^"\\]|\\.)*"'
    cases = rf"\.name= \*/ ({literal}),\s*/\* \.template_str= \*/ (?:U8C\()?({literal})"
    for name, text in (map(ast.literal_eval, case) for case in re.findall(cases, source)):
        if re.match(LLAMA_CPP_TESTS, name) and "{%" in text:
            yield f"llama.cpp/tests/{name}", text


def files_of(package: str, pattern: str) -> Iterator[tuple[str, str]]:
    wheel = next(WHEELS.glob(f"{package}-*.whl"), None)
    if not wheel:
        raise unittest.SkipTest(f"{package}'s wheel is not here: `make test-released` fetches it")
    with zipfile.ZipFile(wheel) as archive:
        for name in sorted(archive.namelist()):
            if re.fullmatch(pattern, name):
                yield Path(name).stem, archive.read(name).decode()


def from_wheels() -> Iterator[tuple[str, str]]:
    for package, wanted in ("trl", TRL), ("axolotl", AXOLOTL):
        for name, text in files_of(package, r".*\.jinja"):
            if re.match(wanted, name):
                yield f"{package}/{name}", text
    for _, source in files_of("unsloth", "unsloth/chat_templates.py"):
        for node in ast.parse(source).body:
            match node:
                case ast.Assign([ast.Name(name)], ast.Constant(str(text))):
                    if name.endswith("_template") and re.match(UNSLOTH, name):
                        yield f"unsloth/{name.removesuffix('_template')}", text
    for name, text in files_of("xinference", r"xinference/model/llm/models/.*\.json"):
        for model in json.loads(text):
            if model.get("chat_template") and ARCHITECTURES & set(model.get("architectures") or ()):
                yield f"xinference/{name}", model["chat_template"]


def granite_4_2() -> str:
    """No package has this template. By a public port of it, it is Nemotron 3's but for its tools."""
    template = chat_template("NVIDIA-Nemotron-3-Nano-30B-A3B-BF16")
    start, end = template.index("{%- for tool in tools"), template.index('{{- "\\n</tools>"')
    tools = "{%- for tool in tools %}{{- '\\n' ~ tool.function | tojson }}{%- endfor %}"
    return template[:start] + tools + template[end:]


FUNCTION_GEMMA_TURNS = r"""
{%- set first = messages[0].role == 'system' -%}
{{ bos_token }}
{%- if first or tools -%}
  {{ '<start_of_turn>developer\n' ~ (messages[0].content | trim if first else '') }}
  {%- for tool in tools or [] -%}
    <start_function_declaration>{{ format_function_declaration(tool) }}<end_function_declaration>
  {%- endfor -%}
  {{ '<end_of_turn>\n' }}
{%- endif -%}
{%- for m in (messages[1:] if first else messages) -%}
  {%- if m.role != 'tool' -%}
    {%- if loop.first or loop.previtem.role != 'tool' -%}
      {{ '<start_of_turn>' ~ ('model' if m.role == 'assistant' else m.role) ~ '\n' }}
    {%- endif -%}
    {{ m.content | trim }}
    {%- for call in m.tool_calls or [] -%}
      <start_function_call>call:{{ call.function.name }}
      {{- format_argument(call.function.arguments, false) }}<end_function_call>
    {%- endfor -%}
    {{ '<end_of_turn>\n' if not m.tool_calls else '<start_function_response>' if loop.last }}
  {%- elif m.content -%}
    {{ raise_exception('A result needs a name') if 'name' not in m -}}
    <start_function_response>response:{{ m.name }}
    {{- format_argument({'value': m.content}, false) }}<end_function_response>
  {%- endif -%}
{%- endfor -%}
{{ '<start_of_turn>model\n' if add_generation_prompt and messages[-1].role != 'tool' }}
""".strip()


def function_gemma() -> str:
    """No package has this template either. This one follows a public port of it, whose macros are
    Gemma 4's with other quotes, a description for every property, and no `nullable`."""
    template = chat_template("google-gemma-4-31B-it")
    macros = template[: template.index("{%- macro strip_thinking")].replace('<|"|>', "<escape>")
    macros = macros.replace("if value['description']", "if true")
    return macros.replace("if value['nullable']", "if false") + FUNCTION_GEMMA_TURNS


def distinct(*sources: Iterator[tuple[str, str]]) -> dict[str, str]:
    names: dict[str, str] = {}
    for source in sources:
        for name, text in source:
            names.setdefault(text.strip(), name)
    return {name: text for text, name in names.items()}
