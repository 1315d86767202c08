"""The interpreter of chat templates, against Jinja as transformers sets it up."""

import json

from support import BUILD, Case, need, succeed

VARIABLES = {
    "word": "Zürich is <big>",
    "numbers": [3, 1, 2],
    "people": [{"name": "a", "age": 1, "pet": {"kind": "cat"}}, {"name": "b's", "age": None}],
    "tool": {"name": 'é "x"\n😀\u00a0', "items": [True, {}, []], "type": "it's"},
}
SNIPPETS = r"""
a  {%- if 1 -%}  b  {%- endif %} c {{- 1 -}} d {#- e -#} f
¶  {% if 1 %}¶ a¶	{% endif %}¶  {# b #}¶  {{ 1 }}¶ {%+ if 1 +%}¶{% endif %}¶¶
a {% if 1 %} b {% endif %}  {% raw %}¶{{ c }} {% d %}{% endraw %}¶e
{{ 'a\tb\x41\u00e9\U0001F600\101\q\'' "c" }}{{ "}}" }}{{ {'a': {'b': 1}}['a'] }}
{{ 1 + 2 * 3 - 7 // 2 }} {{ -7 % 3 }} {{ -7 // 2 }} {{ 1 ~ 2 * 3 }} {{ 'ab' * 2 }} {{ -numbers[0] }}
{{ 1 < 2 <= 2 }} {{ 3 > 2 > 2 }} {{ not 1 == 2 }} {{ 0 or '' or 'a' }} {{ 1 and [] }} {{ true == 1 }}
{{ 1 if 0 }}|{{ 1 if 0 else 2 if 0 else 3 }} {{ nope.x if 0 else none }} {{ 4 not in numbers }}
{{ 'is' in word }} {{ 'name' in tool }} {{ 1 in nope }} {{ people[0] == people[-2] }} {{ (1,) == [1] }}
{{ word[1] }}{{ word[-3:] }}{{ word[:3] }}{{ word[5:2] }}{{ word[99] }} {{ word | length }}
{{ numbers[::-1] }} {{ numbers[1:] + [9] }} {{ numbers[-9:9:2] }} {{ numbers[2:0:-1] }} {{ numbers.0 }}
{{ tool }} {{ people }} {{ tool | string | length }} {{ [none, false] }}
{{ tool | tojson }} {{ tool | tojson(indent=2) }} {{ tool | tojson(ensure_ascii=true, separators=(',', ':')) }}
{{ tool['items'] }} {{ tool.items is callable }} {{ tool.get('no') }} {{ tool.get('no', 1) }} {{ word.no }}
{% for k, v in tool.items() if k != 'type' %}{{ k }}{{ loop.length }}{{ ',' if not loop.last }}{% endfor %}
{% for k, v in tool | items %}{{ k }}{% endfor %}{{ tool.keys() | list }}{{ tool.values() | first }}
{% for n in numbers %}{{ loop.previtem }}{{ loop.nextitem }}{{ loop.revindex }}{{ loop.index0 }} {% endfor %}
{% for n in range(9, 0, -2) %}{% if n == 7 %}{% continue %}{% elif n < 4 %}{% break %}{% endif %}{{ n }}{% endfor %}
{% for n in nope %}a{% else %}b{% endfor %}{% for c in 'aé' %}[{{ c }}]{% endfor %}
{% set a = 1 %}{% for n in numbers %}{{ a }}{% set a = n %}{{ a }}{% endfor %}{{ a }}
{% set ns = namespace({'b': 2}, a=0) %}{% for n in numbers %}{% set ns.a = ns.a + n %}{% endfor %}{{ ns.a }}{{ ns.b }}
{% set a, b = 1, 2 %}{% set c | trim | upper %} x{{ a }} {% endset %}{{ c }}{{ b }}{% filter lower %}AB{% endfilter %}
{% set a = 1 %}{% generation %}{% set a = 2 %}{{ a }}{% endgeneration %}{{ a }}
{% macro f(n, s='-', t=s) %}{{ n }}{{ t }}{{ late }}{{ f(n - 1, s=s) if n }}{% endmacro %}{% set late = '.' %}{{ f(2, '+') | length }}{{ f(1) }}
{% macro f(a) %}{{ a is defined }}{{ n }}{% endmacro %}{% for n in [1] %}{{ f() }}{{ f(nope) }}{% endfor %}
{{ people | selectattr('age') | map(attribute='pet.kind') | list }} {{ people | rejectattr('age', 'none') | list | length }}
{{ people | selectattr('name', 'equalto', 'a') | first }} {{ numbers | select('odd') | join('+') }} {{ 1 if [] | select else 0 }}
{{ people | join(', ', attribute='name') }} {{ ['a '] | map('trim') | list }} {{ numbers | reverse | list }} {{ numbers | max }}
{{ nope | default('a') }}{{ '' | default('b') }}{{ '' | d('c', true) }}{{ none | default(1) }}{{ nope | length }}{{ '12' | int + 1 }}
{{ 1 is number }}{{ true is integer }}{{ word is sequence }}{{ tool is iterable }}{{ nope is not none }}{{ 1 is sameas true }}{{ 6 is divisibleby 3 }}{{ 1 is in numbers }}
{{ ' \u3000a\n'.strip() }}|{{ '\n a \n'.lstrip('\n') }}|{{ ' a '.rstrip() }}|{{ 'xax' | trim('x') }}|{{ '  '.rstrip() }}|
{{ 'a,b,,c'.split(',') }} {{ 'a,b,c'.split(',', 1) }} {{ 'a,b,c'.rsplit(',', 1) }} {{ 'a,b,c'.rpartition(',') | list }} {{ 'a'.partition(',') | list }}
{{ word.replace('i', 'II', 2) }} {{ word | replace(' ', '') }} {{ word.find('is') }} {{ word.rfind('i') }} {{ word.count('i') }} {{ word.find('q') }}
{{ word.startswith(('a', 'Z')) }} {{ word.endswith('a') }} {{ word.removeprefix('Z') }} {{ '-'.join(['a', 'b']) }}
{{ 'tool_use aB'.title() }} {{ 'a b' | title }} {{ 'aB' | capitalize }} {{ '{} {a} {{}}'.format(1, a='b') }}
{{ '<' + word | safe + '"' }} {{ '<' ~ word | safe }} {{ word | e }} {{ dict(a=1) }}
{% for k, v in {'b': 1, 'C': 2, 'a': 3, 'B': 4, 'ab': 5} | dictsort %}{{ k }}{{ v }}{% endfor %}{{ {} | dictsort }}
{{ raise_exception('no') }}
{{ nope.a }}
{{ 'a' + 1 }}
{% for a in none %}{% endfor %}
""".strip()


class Jinja(Case):
    def render(self, templates):
        path = self.file("t.json", json.dumps({"templates": templates, "variables": VARIABLES}))
        lines = succeed(BUILD / "tests/jinja", path).out.split("\n")[:-1]
        return [json.loads(line) for line in lines]

    def test_renderings_equal_jinjas(self):
        templates = [line.replace("¶", "\n") for line in SNIPPETS.split("\n")]
        compile_template = need("transformers.utils.chat_template_utils")._compile_jinja_template
        for template, ours in zip(templates, self.render(templates), strict=True):
            with self.subTest(template):
                try:
                    self.assertEqual(ours, {"text": compile_template(template).render(VARIABLES)})
                except (need("jinja2").TemplateError, TypeError):
                    self.assertTrue(ours.get("raised"), ours)

    def test_what_is_not_supported_is_named(self):
        causes = {
            "\n{{ numbers | sort }}": "line 2: the filter sort",
            "{% include 'a' %}": "the statement include",
            "{{ 1.5 }}": "the number 1.5",
            "{{ 1 / 2 }}": "'/' on these values",
            "{{ strftime_now('%d') | int - 1 }}": "the date",
            "{{ strftime_now('%-d') }}": "this format of a date",
            "{% if 1 %}": "endif is expected",
            "{{ 'a": "not closed",
            "{{ '\\x02' }}": "a control character",
            "{{ " + "(" * 999 + " }}": "nesting",
            "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}": "nesting",
            "{% for i in range(999999999) %}{% endfor %}": "work",
            "{{ 'ab' * 999999999 }}": "work",
            "{{ 'ab' * 200000 }}": "output",
        }
        for cause, ours in zip(causes.values(), self.render(list(causes)), strict=True):
            self.assertIn(cause, ours["problem"])
            self.assertFalse(ours["raised"])
