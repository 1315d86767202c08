"""frameworks.py URL: four clients, as their manuals use them, each ask for the weather, run the
call that comes back and get an answer. Prints each one's cities and answer as JSON."""

import json
import sys
from typing import Any

import instructor
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from openai import OpenAI, pydantic_function_tool
from pydantic import BaseModel
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

QUESTION = "What is the weather in Oslo?"
SERVER: dict[str, Any] = {"base_url": sys.argv[1], "api_key": "none"}
cities: list[str] = []


class Weather(BaseModel):
    """Gets the current weather in a city."""

    city: str


def get_weather(city: str) -> str:
    """Gets the current weather in a city."""
    cities.append(city)
    return "17 degrees and sunny"


def finish(message: Any) -> object:
    """Runs the calls of OpenAI's message."""
    messages = [{"role": "user", "content": QUESTION}, message]
    for call in message.tool_calls:
        result = get_weather(**json.loads(call.function.arguments))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return ask(messages).content


def ask(messages: Any) -> Any:
    create, tools = OpenAI(**SERVER).chat.completions.create, [pydantic_function_tool(Weather)]
    return create(model="model", messages=messages, tools=tools).choices[0].message


def with_openai() -> object:
    return finish(ask([{"role": "user", "content": QUESTION}]))


def with_instructor() -> object:
    _, completion = instructor.from_openai(OpenAI(**SERVER)).create_with_completion(
        model="model", response_model=Weather, messages=[{"role": "user", "content": QUESTION}]
    )
    return finish(completion.choices[0].message)


def with_pydantic_ai() -> object:
    model = OpenAIChatModel("model", provider=OpenAIProvider(**SERVER))
    return Agent(model, tools=[get_weather]).run_sync(QUESTION).output


def with_langchain() -> object:
    weather = tool(get_weather)
    model = ChatOpenAI(model="model", **SERVER).bind_tools([weather])
    calling = model.invoke(QUESTION)
    results = [weather.invoke(call) for call in calling.tool_calls]
    return model.invoke([HumanMessage(QUESTION), calling, *results]).content


for client in with_openai, with_instructor, with_pydantic_ai, with_langchain:
    cities.clear()
    answer = client()
    print(json.dumps([client.__name__, cities, answer]), flush=True)
