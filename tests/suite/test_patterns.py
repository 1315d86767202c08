"""Patterns against Node's and Python's, and tools whose schemas the grammar cannot wholly enforce."""

import json
import random
import re
import sys
import unicodedata
import unittest

from calling import CallingCase, call, compact
from matching import ask
from schemas import Tangle
from support import BUILD, ROOT, TINY_HOME, Case, need, succeed

NODE = """
const cases = JSON.parse(require("fs").readFileSync(0, "utf8"));
console.log(JSON.stringify(cases.map(([pattern, flags, texts]) => {
  const sticky = new RegExp(`[^]*?(?:${pattern})`, `${flags}uy`);
  return texts.map((text) => ((sticky.lastIndex = 0), sticky.test(text)));
})));
"""


def found_by_node(cases):
    """For each (pattern, flags, texts), whether each text has a match. The search is spelled out,
    since Node's own also tries between the halves of a surrogate pair."""
    return json.loads(succeed("node", "-e", NODE, stdin=json.dumps(cases)).out)


def validate(*lines):
    text = "".join(f"{line}\n" for line in lines)
    return succeed(BUILD / "tests/validate", stdin=text).out.split("\n")[:-1]


def string(pattern, **more):
    return {"type": "string", "pattern": pattern} | more


def tool(**properties):
    return {"type": "object", "properties": properties}


class Patterns:
    """Random patterns over so few characters that many texts match."""

    LETTERS = "abAB1 _\néÉ😀"

    def __init__(self, seed, references=False):
        self.chance, self.references, self.groups = random.Random(seed), references, 0

    def atom(self, depth):
        pick = self.chance.choice
        if depth and self.chance.random() < 0.4:
            return f"(?:{self.choice(depth - 1)})"
        sets = [".", r"\w", r"\W", r"\d", r"\s", "[a-b]", "[^a]", r"\p{L}", r"\p{Lu}", r"\P{L}"]
        return pick([*"aabbAé😀 ", *sets, r"[^\W\d]", r"[\p{So}1]"])

    def term(self, depth):
        pick, draw = self.chance.choice, self.chance.random()
        if draw < 0.15:
            return pick(["^", "$", r"\b", r"\B"])
        if draw < 0.4 and depth:
            return f"{pick(['(?=', '(?!', '(?<=', '(?<!'])}{self.choice(depth - 1)})"
        return self.atom(depth) + pick(
            ["", "", "", "*", "+", "?", "{2}", "{0,2}", "*?", "{1,99}?"][: 9 + self.references]
        )

    def choice(self, depth):
        pick = self.chance.choice
        return "|".join(
            "".join(self.term(depth) for _ in range(pick([1, 2, 2, 3])))
            for _ in range(pick([1, 1, 2]))
        )

    def whole(self):
        pattern = self.choice(2)
        if self.references:
            group = self.chance.choice(["({})", "(?=({}))", "(?<n>{})"]).format(self.choice(1))
            pattern = f"{group}(?:{pattern})?" + (r"\k<n>" if "<n>" in group else r"\1")
        if self.chance.random() < 0.4:
            pattern = f"^(?:{pattern})$"
        flags = "".join(flag for flag in "ims" if self.chance.random() < 0.25)
        letters = self.chance.choices(self.LETTERS, k=3) + ["a", "b"]
        texts = ["".join(self.chance.choices(letters, k=size % 7)) for size in range(28)]
        return pattern, flags, texts


def inline(pattern, flags):
    return f"(?{flags}){pattern}" if flags else pattern


class Matching(Case):
    def assert_matches(self, cases, enforced=True):
        """Checks the grammar and the validator on each (pattern, texts, whether each matches)."""
        lines = [
            (compact(string(pattern)), [compact(text) for text in texts])
            for pattern, texts, _ in cases
        ]

        def script(letter):
            return [
                line
                for schema, texts in lines
                for line in (f"S{schema}", *(letter + text for text in texts))
            ]

        written, checked = iter(ask(*script("T"))), iter(validate(*script("V")))
        for pattern, texts, expected in cases:
            compiled, _ = next(written), next(checked)
            accepted = [next(written) == "1" for _ in texts]
            right = list(zip(texts, expected, strict=True))
            self.assertEqual([(text, not next(checked)) for text in texts], right, pattern)
            if enforced:
                self.assertEqual(list(zip(texts, accepted, strict=True)), right, pattern)
                self.assertRegex(compiled, "^ok|^no value satisfies", pattern)
            else:
                self.assertRegex(compiled, "not supported|limit", pattern)

    def assert_as_node(self, cases, **more):
        found = found_by_node(cases)
        self.assert_matches(
            [
                (inline(p, flags), texts, f)
                for (p, flags, texts), f in zip(cases, found, strict=True)
            ],
            **more,
        )
        return [one for some in found for one in some]

    def assert_as_python(self, patterns, texts, **more):
        cases = [(p, texts, [bool(re.search(p, text)) for text in texts]) for p in patterns]
        for pattern, _, found in cases:
            self.assertEqual(set(found), {False, True}, pattern)
        self.assert_matches(cases, **more)

    def test_random_patterns(self):
        found = self.assert_as_node([Patterns(seed).whole() for seed in range(1000)])
        self.assertGreater(min(found.count(True), found.count(False)), 8000)

    def test_random_back_references(self):
        cases = [Patterns(seed, references=True).whole() for seed in range(300)]
        found = self.assert_as_node(cases, enforced=False)
        self.assertGreater(min(found.count(True), found.count(False)), 2000)

    def test_what_is_written_matches_and_meets_no_dead_end(self):
        cases = [Patterns(seed).whole()[:2] for seed in range(150)]
        lines = [(f"S{compact(string(inline(*case), maxLength=9))}", "G1", "G2") for case in cases]
        answers = ask(*(line for three in lines for line in three))
        made = [
            (*case, [json.loads(text) for text in answers[3 * i + 1 : 3 * i + 3]])
            for i, case in enumerate(cases)
            if answers[3 * i] == "ok"
        ]
        self.assertGreater(len(made), 100)
        self.assertEqual(found_by_node(made), [[True, True]] * len(made))

    def test_patterns_that_libraries_write(self):
        texts = ["P1Y2M", "PT", "P2W", "P1W2D", "PT1.5S", "a.example.org", "-a.org", "a" * 64]
        texts += ["😀", "👍🏽", "12.50", "-.", "José Núñez", "李雷", "x1!", "Passw0rd!", "a--b", ""]
        self.assert_as_node(
            [
                (pattern, "", texts)
                for pattern in (
                    # zod's duration, hostname and emoji, and Pydantic's Decimal
                    r"^P(?:(\d+W)|(?!.*W)(?=\d|T\d)(\d+Y)?(\d+M)?(\d+D)?(T(?=\d)(\d+H)?(\d+M)?(\d+([.,]\d+)?S)?)?)$",
                    r"^(\p{Extended_Pictographic}|\p{Emoji_Component})+$",
                    r"^(?!^[-+.]*$)[+-]?0*(?:\d{0,3}|(?=[\d.]{1,6}0*$)\d{0,3}\.\d{0,2}0*$)",
                    r"^[\p{L}\p{Z}\p{N}_.:/=+\-@]{1,256}$",
                    r"^(?!-)[a-z0-9-]{1,63}(?<!-)(\.(?!-)[a-z0-9-]{1,63}(?<!-))*$",
                    r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)(?=.*\W).{8,}",
                    r"^(?:(?!--).){1,200}$",
                    r"^(?<first>\p{Lu}\p{Ll}+)\u{20}\p{gc=Lu}|\ud83d\ude00|\cJ",
                )
            ]
        )

    def test_the_syntax_of_other_dialects(self):
        texts = ["ab", "AB", "aB", "Ab", "a\nb", "ab\nc", "xab", "a b", "Σσς", "K\u212a", "aab"]
        self.assert_as_python(
            [
                *(r"\Aab\Z", "a(?i:b)", "(?i)a(?-i:b)", "(?s)a.b", "(?s:a.)b", "(?m)b$"),
                *("(?x) a b # c\n | \\  ", "^(?P<n>a)(?#c)+b", "(?i)^σ{3}", "(?i)^k+$"),
                *(r"a\012b", r"^\U00000061", "^a{,1}b", "^a{,}b", "^[]a]+$|^[^]a]{2}$"),
            ],
            texts,
        )
        self.assert_as_python(
            ["^(?P<n>a)(?P=n)", r"(?i)^(.)\1", "^(?>a|aa)b", "^a?+ab", "^(?>a*?)ab"],
            texts,
            enforced=False,
        )
        # These are PCRE's, Go's and Rust's.
        same = {r"b\z": r"b\Z", "^a(?i)b": "^a[bB]", "^(a(?i)|x)b": "^ab", r"\x{41}\pL": "A[bB]"}
        same |= {"^[[:upper:]][[:^upper:]]": "^[A-Z][^A-Z]", r"\p{^L}": "[ \n]"}
        self.assert_matches(
            [(p, texts, [bool(re.search(q, text)) for text in texts]) for p, q in same.items()]
        )

    def test_both_ends_of_every_range_of_a_category(self):
        kinds = [unicodedata.category(chr(code)) for code in range(sys.maxunicode + 1)]
        ends = {}
        for code, kind in enumerate(kinds[:0x30000]):
            # Unicode's versions differ over the unassigned, and over these two.
            is_end = kinds[code - 1] != kind or kinds[code + 1] != kind
            if is_end and kind not in ("Cn", "Cs") and code not in (0x295, 0x1171E):
                ends.setdefault(kind, []).append(chr(code))
        self.assertEqual(len(ends), 28)
        self.assert_matches(
            [
                (rf"^\{p}{{{kind}}}$", texts, [p == "p"] * len(texts))
                for kind, texts in ends.items()
                for p in "pP"
            ]
        )

    def test_the_names_of_properties(self):
        names = """L LC M N P S Z C Letter Cased_Letter Mark Number Punctuation Symbol Separator Other
            Uppercase_Letter Lowercase_Letter Titlecase_Letter Modifier_Letter Other_Letter
            Nonspacing_Mark Spacing_Mark Enclosing_Mark Decimal_Number Letter_Number Other_Number
            Connector_Punctuation Dash_Punctuation Open_Punctuation Close_Punctuation
            Initial_Punctuation Final_Punctuation Other_Punctuation Math_Symbol Currency_Symbol
            Modifier_Symbol Other_Symbol Space_Separator Line_Separator Paragraph_Separator Control
            Format Surrogate Private_Use Unassigned General_Category=Nd Any ASCII Assigned White_Space
            ASCII_Hex_Digit Extended_Pictographic Emoji_Component"""
        texts = list(
            "Aaǅʰ李\u0301\u0903\u20dd٣Ⅷ½_-()«»!+€^©😀 \u2028\u2029\x85\u200d\ue000\uffff#\0"
        )
        self.assert_as_node([(rf"\p{{{name}}}", "", texts) for name in names.split()])

    def test_other_cases(self):
        letters = "aKsßẞıİiIµΣςǅЖωӁᏸⅷⓐ𐐀"
        texts = sorted({*letters, *letters.upper(), *letters.lower(), *"\u212aſ\u2126"})
        self.assert_as_node([(f"^{letter}$", "i", texts) for letter in letters])


class Unsatisfiable(Case):
    NOTHING = (
        {"enum": []},
        {"type": "string", "enum": [1]},
        {"type": "integer", "minimum": 2, "maximum": 1},
        {"anyOf": []},
        string(r"\b\B"),
        {"type": "array", "items": {"enum": []}, "minItems": 1},
        tool(inner={"enum": []}) | {"required": ["inner"]},
    )

    def test_an_optional_property_is_never_written(self):
        for schema in self.NOTHING:
            for use in "SA":
                whole = compact(tool(a=schema, b={"const": 1}))
                answers = ask(use + whole, *(f"G{seed}" for seed in range(20)))
                made = {text.replace(" ", "") for text in answers}
                self.assertEqual(made, {"ok", "{}", '{"b":1}'}, schema)

    def test_a_required_one_is_named(self):
        for schema in self.NOTHING:
            for use in "SA":
                whole = tool(a={"enum": []}, kind=schema) | {"required": ["kind"]}
                name = "inner" if "required" in schema else "kind"
                self.assertEqual(
                    ask(use + compact(whole)), [f"no value satisfies the property {name}"]
                )


# Each is a schema, a word of its error, valid values, and invalid ones.
UNENFORCED = [
    (string(r"^(.)\1$"), "back-references", ["aa"], ["ab"]),
    ({"type": "string", "not": {"pattern": r"(.)\1"}}, "back-references", ["ab"], ["aa"]),
    (string("^a++b"), "possessive", ["aab"], ["b"]),
    (string("^.{2,100000}$"), "limit", ["ab" * 500], ["a"]),
    (string("^[ab]*a[ab]{30}$"), "limit", ["a" * 31], ["b" * 31]),
    (string("|".join(f"^{i}$" for i in range(1000))), "limit", ["999"], ["1000"]),
    ({"type": "array", "contains": {"const": 1}}, "contains", [[2, 1]], [[], [2]]),
    ({"type": "array", "contains": {"const": 1}, "maxContains": 1}, "contains", [[1]], [[1, 1]]),
    ({"type": "array", "not": {"contains": {"const": 1}}}, "contains", [[2]], [[2, 1]]),
    ({"type": "array", "not": {"uniqueItems": True}}, "uniqueItems", [[1, 1]], [[1, 2]]),
    ({"type": "array", "enum": [[1], [2, 2]], "maxItems": 1}, "maxItems", [[1]], [[2, 2]]),
    ({"allOf": [{"anyOf": [{"minimum": 1}, {"minimum": 2}]}] * 30}, "limit", [1], [0]),
    (tool(**{str(i): {} for i in range(257)}) | {"required": ["0"]}, "limit", [{"0": 1}], [{}]),
    (
        {"patternProperties": {str(i): {} for i in range(9)}, "minProperties": 1},
        "limit",
        [{"0": 1}],
        [{}],
    ),
    (
        {"patternProperties": {r"(.)\1": {}}, "minProperties": 1},
        "back-references",
        [{"aa": 1}],
        [{}],
    ),
    # Nothing can be said of these, so even a value that may be valid is reported.
    (string(r"^\p{Script=Han}+$"), r"\p{Script=Han}", [], ["李", "a"]),
    (string(r"^\Qa\E$"), r"\Q", [], ["a"]),
    (string(r"^(a+)+\1b$"), "back-references", ["aab"], ["a" * 60]),
    ({"$ref": "https://example.org/other.json"}, "$ref", [], [1]),
    ({"$ref": "#/$defs/Missing"}, "$ref", [], [1]),
    ({"$dynamicRef": "#node"}, "$dynamicRef", [], [1]),
]


class Unenforced(Case):
    def test_it_is_an_error_in_the_schema_of_an_answer(self):
        answers = ask(*(f"S{compact(tool(x=schema))}" for schema, *_ in UNENFORCED))
        for (schema, word, *_), answer in zip(UNENFORCED, answers, strict=True):
            self.assertIn(word, answer, schema)

    def test_a_tool_is_offered_and_its_values_are_checked(self):
        for schema, _, valid, invalid in UNENFORCED:
            whole = compact(tool(x=schema, n={"enum": [1]}))
            values = [compact({"x": value}) for value in valid + invalid]
            self.assertEqual(
                ask(f"A{whole}", 'T{"n":2}', *(f"T{value}" for value in values)),
                ["ok", "0"] + ["1"] * len(values),
                schema,
            )
            self.assertEqual(
                validate(f"A{whole}", 'V{"n":1}', *(f"V{value}" for value in values)),
                ["checked", ""] + [""] * len(valid) + ['"$.x" '] * len(invalid),
                schema,
            )

    def test_the_keywords_beside_it_are_still_enforced(self):
        whole = tool(
            s=string(r"(.)\1", format="date"),
            a={"type": "array", "items": {"type": "integer"}, "contains": {"const": 1}},
        )
        texts = ['{"s":"2024-01-02","a":[2]}', '{"s":"aa"}', '{"a":["1"]}']
        self.assertEqual(ask(f"A{compact(whole)}", *(f"T{t}" for t in texts)), ["ok", *"100"])

    def test_the_innermost_value_is_reported(self):
        whole = tool(stops={"items": {"$ref": "#/$defs/stop"}})
        whole["$defs"] = {"stop": tool(code=string(r"(.)\1"))}
        value = {"stops": [{"code": "ab"}, {"code": "aa"}, {"code": "c"}]}
        self.assertEqual(
            validate(f"A{compact(whole)}", f"V{compact(value)}"),
            ["checked", '"$.stops[0].code" "$.stops[2].code" '],
        )

    def test_a_reference_that_leads_back_to_itself_spoils_only_its_own_value(self):
        whole = tool(a={"anyOf": [{"$ref": "#/properties/a"}] * 2}, b={"contains": {}})
        self.assertEqual(validate(f"A{compact(whole)}", 'V{"a":1,"b":[1]}'), ["checked", '"$.a" '])

    def test_a_tool_that_is_enforced_needs_no_check(self):
        whole = tool(a=string(r"(?i)\b\p{L}+(?<!x)"), b={"enum": []})
        self.assertEqual(validate(f"A{compact(whole)}"), ["enforced"])

    def test_what_go_and_php_write_for_nothing(self):
        unset = dict.fromkeys(["enum", "pattern", "maxLength", "max_length", "items", "anyOf"])
        whole = tool(a={"type": "string"} | unset, b=[], c={"const": None}, enum={"properties": []})
        texts = ['{"a":"x","b":1,"c":null,"enum":{}}', '{"a":1}', '{"c":1}', '{"enum":{"x":1}}']
        self.assertEqual(
            ask(f"A{compact(whole | {'required': None})}", *(f"T{text}" for text in texts)),
            ["ok", *"1000"],
        )

    def test_a_mistake_is_still_an_error(self):
        for schema, cause in [
            (string("(a"), "not closed"),
            (string("[b-a]"), "backwards"),
            (string(r"\p{L"), "closing }"),
            ({"maximum": "5"}, "must be a number"),
            ({"multipleOf": 0}, "above 0"),
        ]:
            self.assertIn(cause, ask(f"A{compact(tool(x=schema))}")[0])

    def test_costly_tools_leave_steps_for_the_others(self):
        costly = tool(x=string("^[ab]*a[ab]{30}$"))
        tools = [{"name": f"t{i}", "parameters": costly} for i in range(60)]
        tools.append({"name": "last", "parameters": tool(day={"format": "date"})})
        self.assertTrue(ask(f"L{compact(tools)}")[0].endswith(compact(tools[-1])))


class Validator(Case):
    def test_the_json_schema_test_suite(self):
        folder = ROOT / "build/jsonschema/json/tests/draft2020-12"
        if not folder.exists():
            raise unittest.SkipTest("the suite is not here: `make test-upstream` fetches it")
        groups = [g for path in sorted(folder.glob("*.json")) for g in json.loads(path.read_text())]
        valid = passed = 0
        for group in groups:
            lines = [f"V{compact(test['data'])}" for test in group["tests"]]
            answers = validate(f"S{compact(group['schema'])}", *lines)[1:]
            for test, reported in zip(group["tests"], answers, strict=True):
                self.assertTrue(test["valid"] or reported, (group["schema"], test))
                valid += test["valid"]
                passed += not reported
        print(f"{passed} of {valid} valid instances pass, and no invalid one")
        self.assertGreater(passed, 0.9 * valid)

    def test_tangled_schemas_against_jsonschema(self):
        validator = need("jsonschema").Draft202012Validator
        scalars = [0, 1, 2, 1.5, "", "a", "ab", "b", None, True]
        values = [*scalars, [], [1], ["a", 2], [1, 1, None], {}, {"a": 1}, {"a": "a", "b": [2]}]
        for seed in range(300):
            schema = Tangle(seed).schema(3) | {"contains": Tangle(-seed).schema(1)}
            answers = validate(f"S{compact(schema)}", *(f"V{compact(value)}" for value in values))
            for value, reported in zip(values, answers[1:], strict=True):
                self.assertEqual(not reported, validator(schema).is_valid(value), (schema, value))


class Program(CallingCase):
    """A generated program has its own copy of Unicode's tables, and reports what it checks."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.program = cls.scripted(weights=TINY_HOME["weights"])

    def save(self, **arguments):
        parameters = tool(
            who=string(r"(?i)^é\p{L}+\b"),
            code=string(r"^(\d)\1$"),
            script=string(r"\p{Script=Latin}"),
            tags={"type": "array", "contains": {"const": "new"}},
            never={"enum": []},
        )
        tools = [{"name": "save", "inputSchema": parameters}]
        answer = self.recite(self.program, "save it", tools, [call("save", **arguments)])
        return answer["function_calls"][0]["arguments"], answer.get("overruled", [])

    def test_valid_arguments_are_not_reported(self):
        arguments = {"who": "Éloïse", "code": "77", "tags": ["old", "new"]}
        self.assertEqual(self.save(**arguments), (arguments, []))

    def test_what_is_invalid_or_cannot_be_checked_is_reported(self):
        arguments = {"who": "éa", "code": "78", "script": "a", "tags": ["old"]}
        self.assertEqual(
            self.save(**arguments), (arguments, ["save.code", "save.script", "save.tags"])
        )
