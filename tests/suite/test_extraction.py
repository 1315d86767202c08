"""Constrained decoding of values, on SmolLM2's real weights. Skipped when the hub is out of reach."""

import json

from calling import CallingCase
from records import INTEGER, NUMBER, TEXT, overruled, record
from serving import ServerCase, said
from support import ROOT, require_hub, slow, succeed

PAYMENT = record(company=TEXT, total=NUMBER)
TICKET = record(
    category={"enum": ["billing", "shipping", "bug", "praise"]}, amount=NUMBER, name=TEXT
)
TICKETS = (
    "Extract from the support ticket, as JSON: category (billing, shipping, bug or praise), "
    "amount (dollars), name (the customer)."
)


class ExtractionCase(CallingCase, ServerCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        require_hub(spec := ROOT / f"models/{cls.model}.yaml")
        cls.program = cls.compile(cls.file("model.yaml", f"{spec.read_text()}serve: true\n"))

    def extract(self, schema, prompt, *flags):
        flags = ["--schema", self.file("schema.json", json.dumps(schema)), *flags]
        result = succeed(self.program, "--threads", 1, "--prompt", prompt, *flags)
        return json.loads(result.out), overruled(result.err)


@slow
class Small(ExtractionCase):
    model = "smollm2"

    def test_an_amount_with_a_separator(self):
        answer = self.extract(PAYMENT, "Extract as JSON: Acme paid a total of 12,500 dollars.")
        self.assertEqual(answer, ({"company": "Acme", "total": 12500}, []))

    def test_a_negative_number_with_a_unit(self):
        schema = record(city=TEXT, temperature=NUMBER)
        answer = self.extract(schema, "Extract as JSON: It is -12.5 degrees in Denver.")
        self.assertEqual(answer, ({"city": "Denver", "temperature": -12.5}, []))

    def test_quotes_in_a_title(self):
        prompt = 'Extract as JSON: The film Dr. "No" Returns came out in 1946.'
        answer = self.extract(record(title=TEXT, year=INTEGER), prompt)
        self.assertEqual(answer, ({"title": 'Dr. "No" Returns', "year": 1946}, []))

    def test_optional_fields_before_a_required_one(self):
        schema = record(age=INTEGER, city=TEXT, name=TEXT) | {"required": ["name"]}
        answer = self.extract(schema, "Extract as JSON: Bo is 31 years old and lives in Oslo.")
        self.assertEqual(answer, ({"name": "Bo", "age": 31, "city": "Oslo"}, []))

    def test_a_date_in_words(self):
        schema = record(name=TEXT, date=TEXT | {"format": "date"})
        answer = self.extract(schema, "Extract name, date as JSON.\n\nBo joined on 14 July 2021.")
        self.assertEqual(answer, ({"name": "Bo", "date": "2021-07-14"}, []))

    def test_fitted_tokens_have_their_own_log_probabilities(self):
        asked = said(
            'Repeat this JSON exactly: {"a": "12", "b": "hello"}',
            json_schema=record(a=NUMBER, b=TEXT),
            logprobs=True,
        )
        reply = json.loads(self.serve(self.program).ask("/v1/chat/completions", asked)[1])
        scores = {s["token"]: s["logprob"] for s in reply["choices"][0]["logprobs"]["content"]}
        self.assertGreater(scores["hello"], -1)

    def test_speculation_changes_no_byte(self):
        prompt = "Extract as JSON: Maria Lopez paid Globex $1,299.99 on 3 May."
        for sampling in [], ["--temperature", 0.8, "--seed", 3]:
            answers = [self.extract(PAYMENT, prompt, *sampling, "--speculate", n) for n in (0, 15)]
            self.assertEqual(*answers)


@slow
class Larger(ExtractionCase):
    model = "smollm2-360m"

    def test_an_amount_with_cents(self):
        answer = self.extract(PAYMENT, "Extract as JSON: Acme paid a total of $1,299.99.")
        self.assertEqual(answer, ({"company": "Acme", "total": 1299.99}, []))

    def test_a_windows_path(self):
        path = r"C:\Users\bob\Documents"
        answer = self.extract(record(path=TEXT), f"Extract the path as JSON: The file is in {path}")
        self.assertEqual(answer, ({"path": path}, []))

    def test_a_field_for_working_comes_before_the_answer(self):
        prompt = "What is 12 plus 30? Reply as JSON with the answer."
        answer, fields = self.extract(record(working=TEXT, answer=INTEGER), prompt)
        self.assertEqual(list(answer.items()), [("working", "12 + 30 = 42"), ("answer", 42)])
        self.assertEqual(fields, [])

    def test_tickets_keep_the_values_of_the_free_answer_and_none_is_reported(self):
        system = ["--system", self.file("system.txt", TICKETS)]
        for ticket, amount in (
            ("Great service, thank you. Worth every bit of the $7.50. - Maria Lopez", 7.5),
            ("My parcel worth $45,000 never arrived. - Sam O'Neil", 45000),
            ("I was charged $0.99 twice on my card. - Tom Baker", 0.99),
        ):
            free = json.loads(succeed(self.program, *system, "--prompt", ticket).out)
            self.assertEqual(self.extract(TICKET, ticket, *system), (free | {"amount": amount}, []))
