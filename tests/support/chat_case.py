"""The base class of tests of a chat model's tool calls, with the tools and messages that they use.
The model is clients/scripted.c, which writes whatever answer a test gives it."""

import json
import math

from calling import CallingCase, call, tool
from checkpoints import llama_config, write_llama, write_tokenizer
from serving import ServerCase, said
from support import need
from texts import with_markers

TEXT = {"type": "string"}
WEATHER = tool("get_weather", city=TEXT | {"description": "Like Zürich"})
FAN = tool("set_fan", speed={"type": "integer", "minimum": 0, "maximum": 5})
TOOLS = [{"type": "function", "function": each} for each in (WEATHER, FAN)]
LIMA, SLOW = call("get_weather", city="Lima"), call("set_fan", speed=1)
QWEN3 = "Qwen-Qwen3-0.6B"
DOUBTFUL = 1 / (1 + 26 * math.exp(-0.3) + 2 * math.exp(-6))  # a token at the scripted $DOUBT: 0.049
FUNCTIONS = [{"type": "function", "strict": False} | each for each in (WEATHER, FAN)]


def turn_with(*calls, content="", **more):
    calls = [{"id": str(i), "type": "function", "function": c} for i, c in enumerate(calls)]
    return {"role": "assistant", "content": content, "tool_calls": calls} | more


def message(role, content):
    return {"role": role, "content": content}


def hermes(*calls):
    return "\n".join(f"<tool_call>\n{json.dumps(each)}\n</tool_call>" for each in calls)


class ChatCase(CallingCase, ServerCase):
    @classmethod
    def checkpoint(cls, template, tokenizer=None):
        config = llama_config(1, 1, 2, vocab_size=704, max_position_embeddings=4096)
        folder = write_llama(cls.folder(), config)
        write_tokenizer(folder, tokenizer or with_markers(template), template)
        return folder

    def converse_as(self, scripts, lines, *flags):
        env = {"SCRIPT": "\f".join(scripts), "WORDS": "1"}
        return self.converse(self.program, lines, *self.tools(TOOLS), "--max", 200, *flags, env=env)

    def calls_of(self, script, *flags):
        answer = self.converse_as([script], ["Hi"], *flags)[0]
        self.assertEqual(answer["type"], "call" if answer["function_calls"] else "respond")
        return answer["text"], answer["function_calls"]

    def doubted(self, script, doubt, *flags):
        """The answer of a model that is unsure of the token after the text `doubt`."""
        env = {"SCRIPT": script, "DOUBT": doubt}
        return self.answer(self.program, "x", *self.tools(TOOLS), "--max", 300, *flags, env=env)

    def check_held(self, answer, made, held):
        self.assertEqual((answer["function_calls"], answer["suppressed_calls"]), (made, held))
        self.assertEqual(answer["type"], "call" if made else "respond")
        self.assertAlmostEqual(answer["confidence"], 0.995 if made else DOUBTFUL, 3)
        self.assertTrue(made or answer["text"])

    def streamed(self, script, *flags, **env):
        """The pieces of text and the calls that OpenAI's client gets."""
        server = self.serve(self.program, *flags, env={"SCRIPT": script} | env)
        client = need("openai").OpenAI(base_url=f"http://127.0.0.1:{server.port}/v1", api_key="-")
        asked = {"model": "m", "max_tokens": 300, "extra_body": {"tools": TOOLS}}
        with client.chat.completions.stream(**said("Hi"), **asked) as stream:
            pieces = [e.delta for e in stream if e.type == "content.delta" and e.delta]
            made = stream.current_completion_snapshot.choices[0].message.tool_calls or []
        return pieces, [call(c.function.name, **json.loads(c.function.arguments)) for c in made]

    def client(self, *scripts):
        server = self.serve(self.program, env={"SCRIPT": "\f".join(scripts), "WORDS": "1"})
        url = f"http://127.0.0.1:{server.port}/v1"
        return need("openai").OpenAI(base_url=url, api_key="none").chat.completions

    def check_loop(self, client, thought=None):
        """OpenAI's client, whole and streamed: two calls, their results and an answer."""
        messages, asked = [message("user", "Hi")], {"model": "m", "tools": TOOLS}
        choice = client.create(messages=messages, **asked).choices[0]
        with client.stream(messages=messages, model="m", extra_body={"tools": TOOLS}) as stream:
            deltas = [e.chunk.choices[0].delta for e in stream if e.type == "chunk"]
            streamed = stream.get_final_completion().choices[0]
        self.assertGreater(sum(bool(delta.tool_calls) for delta in deltas), 4)
        for each in choice, streamed:
            made = each.message.tool_calls
            calls = [call(c.function.name, **json.loads(c.function.arguments)) for c in made]
            self.assertEqual((each.finish_reason, calls), ("tool_calls", [LIMA, SLOW]))
            self.assertEqual(len({c.id for c in made}), 2)
            self.assertFalse(each.message.content)
            self.assertEqual(getattr(each.message, "reasoning_content", None), thought)
        messages.append(choice.message)
        messages += [message("tool", "ok") | {"tool_call_id": c.id} for c in made]
        last = client.create(messages=messages, **asked).choices[0]
        self.assertEqual((last.finish_reason, last.message.content), ("stop", "Sunny."))
