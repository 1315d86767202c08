"""Tools as each maker's API has them give the prompt that a clean file does."""

from calling import compact
from matching import ask
from support import Case

CITY = {"type": "string", "description": "Where"}
DAYS = {"type": "array", "items": {"type": "number"}, "minItems": 1}
ARGUMENTS = {"type": "object", "properties": {"city": CITY, "type": DAYS}, "required": ["city"]}
HEAD = {"name": "weather", "description": "The forecast."}
CLEAN = HEAD | {"parameters": ARGUMENTS}


def shown(tools):
    return ask(f"L{compact(tools)}")[0]


def typed(object_, string, array, number, **count):
    days = {"type": array, "items": {"type": number}} | (count or {"minItems": 1})
    properties = {"city": CITY | {"type": string}, "type": days}
    return HEAD | {"parameters": ARGUMENTS | {"type": object_, "properties": properties}}


class Forms(Case):
    def test_each_gives_the_clean_prompt(self):
        mcp = {"annotations": {"readOnlyHint": True}, "description": HEAD["description"]}
        mcp |= {"inputSchema": ARGUMENTS, "name": "weather", "outputSchema": DAYS, "title": "W"}
        gemini = typed("OBJECT", "STRING", "ARRAY", "NUMBER", minItems="1")
        snake = typed("OBJECT", "STRING", "ARRAY", "NUMBER", min_items=1)
        bfcl = typed("dict", "string", "tuple", "float")
        fields = {"city": CITY | {"required": True}, "type": DAYS | {"required": False}}
        for tools in [
            [CLEAN],
            [{"type": "function", "function": CLEAN | {"strict": True}}],
            [{"type": "function"} | CLEAN | {"strict": False}],
            {"model": "m", "tools": [{"type": "function", "function": CLEAN}]},
            [HEAD | {"input_schema": ARGUMENTS, "cache_control": {"type": "ephemeral"}}],
            {"tools": [mcp], "nextCursor": "x"},
            {"jsonrpc": "2.0", "id": 1, "result": {"tools": [mcp]}},
            {"functionDeclarations": [gemini]},
            {"tools": [{"function_declarations": [snake]}]},
            [{"functionDeclarations": [HEAD | {"parametersJsonSchema": ARGUMENTS}]}],
            [bfcl],
            {"id": "simple_0", "question": [[]], "function": [bfcl]},
            [{"toolSpec": HEAD | {"inputSchema": {"json": ARGUMENTS}}}],
            [HEAD | {"arguments": ARGUMENTS}],
            [HEAD | {"parameters": None, "schema": ARGUMENTS}],
            [HEAD | {"parameters": fields}],
        ]:
            self.assertEqual(shown(tools), compact(CLEAN), tools)

    def test_a_map_of_type_names(self):
        properties = {"n": {"type": "integer"}, "x": {}}
        self.assertEqual(
            shown([HEAD | {"parameters": {"n": "int", "x": "any"}}]),
            compact(HEAD | {"parameters": {"type": "object", "properties": properties}}),
        )

    def test_other_keys_stay(self):
        for tool in (CLEAN | {"triggers": ["rain"]}, HEAD, HEAD | {"returns": ARGUMENTS}):
            self.assertEqual(shown([tool]), compact(tool))

    def test_arguments_are_never_ignored(self):
        for keys, cause in [
            ({"paramaters": ARGUMENTS}, "'paramaters'; the nearest is 'parameters'"),
            ({"Parameters": ARGUMENTS}, "'Parameters'; the nearest is 'parameters'"),
            ({"inputschema": ARGUMENTS}, "the nearest is 'input"),
            ({"args": {"city": CITY}}, "unknown key 'args'"),
            ({"takes": ARGUMENTS}, "unknown key 'takes'"),
            (ARGUMENTS, "unknown key 'properties'"),
            ({"parameters": ARGUMENTS, "input_schema": DAYS}, "both parameters and input_schema"),
            ({"parameters": {"type": "object", "propertes": {"city": CITY}}}, "'propertes'"),
            ({"parameters": [CITY]}, "must be an object"),
        ]:
            self.assertIn(cause, shown([HEAD | keys]))

    def test_a_fault_names_its_tool(self):
        tools = [CLEAN | {"name": f"t{i}"} for i in range(40)]
        tools[27] = typed("object", "text", "array", "number")
        self.assertIn("tool weather: type must be", shown(tools))
        tools[27] = {"type": "web_search"}
        self.assertIn("tool 28 of the list", shown(tools))
