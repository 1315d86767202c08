"""Every real chat template that the reference packages carry for our families."""

from collections import Counter

from real_templates import distinct, from_llama_cpp, from_wheels
from template_case import TemplateCase


class Packages(TemplateCase):
    def test_each_is_accepted_with_the_ids_of_transformers(self):
        templates = distinct(from_llama_cpp(), from_wheels())
        ways = self.check_all(templates)
        with_tools = Counter(way for name, way in ways.items() if "tools" in templates[name])
        print(f"\n{len(ways)} accepted. With tools: {dict(with_tools)}")
        self.assertGreater(len(ways), 170)
