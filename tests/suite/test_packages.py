"""The Python wheel and the Java class, against the program of the same build."""

import base64
import csv
import hashlib
import json
import shutil
import sys
import textwrap
import zipfile

from packages import ENDLESS, TIMER, TRIPWIRE, chat_model, compile_java, talk
from support import TINY_HOME, UNSANITIZED, Case, need, slow, steady, succeed

TEXT = "café 😀"
TRIPPING = f"{TRIPWIRE} {UNSANITIZED}"
PRELUDE = f"""
import json, model, os, signal, threading
ENDLESS = dict(schema={ENDLESS}, max_tokens=10**9)
out = {{}}
def fault(action):
    try:
        action()
    except (Exception, KeyboardInterrupt) as error:
        return f"{{type(error).__name__}}: {{error}}"
"""


@slow
class Bindings(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        outputs = ["executable", "python", "jni"]
        cls.chat_spec = cls.spec(**chat_model(cls.folder()), outputs=outputs)
        cls.chat = cls.compile(cls.chat_spec, "--cc", TRIPPING)
        cls.needle = cls.compile(cls.spec(**TINY_HOME, outputs=outputs), "--cc", UNSANITIZED)
        cls.environment, cls.apart = cls.folder(), cls.folder()
        succeed(sys.executable, "-m", "venv", cls.environment)
        # The second wheel has the name of the first, and must replace it.
        cls.install(cls.needle)
        shutil.copytree(next(cls.environment.glob("lib/*/*/model")), cls.apart / "model")
        cls.install(cls.chat)

    @classmethod
    def install(cls, program):
        wheel = next(program.parent.glob("model-*.whl"))
        succeed(cls.environment / "bin/pip", "install", "--isolated", "--no-index", wheel)

    def evaluate(self, body, path=""):
        """What the script leaves in `out`. `fault` gives what its argument raises."""
        script = f"{PRELUDE}{textwrap.dedent(body)}\nprint(json.dumps(out))"
        command = self.environment / "bin/python", "-X", "dev", "-c", script
        result = succeed(*command, env={"PYTHONPATH": str(path)}, cwd=self.root)
        self.assertEqual(result.err, "")
        return json.loads(result.out)

    def sampled(self, stdin):
        flags = "--max", 20, "--temperature", 2, "--top-k", 9, "--seed", 2**64 - 1
        system = self.file("system.txt", "Be brief.")
        return succeed(self.chat, "--system", system, *flags, stdin=stdin).out

    def test_the_record_has_every_file_and_the_wheel_is_reproducible(self):
        path = next(self.chat.parent.glob("*.whl"))
        with zipfile.ZipFile(path) as wheel:
            files = {name: wheel.read(name) for name in wheel.namelist()}
        name = next(name for name in files if name.endswith(".dist-info/RECORD"))
        expected = [[name, "", ""]]
        for file in files.keys() - {name}:
            digest = base64.urlsafe_b64encode(hashlib.sha256(files[file]).digest()).rstrip(b"=")
            expected.append([file, f"sha256={digest.decode()}", str(len(files[file]))])
        self.assertCountEqual(csv.reader(files[name].decode().splitlines()), expected)
        self.assertIn("model/py.typed", files)
        again = self.compile(self.chat_spec, "--cc", TRIPPING, env={"TZ": "EAST-13"})
        self.assertTrue(again.with_name(path.name).read_bytes() == path.read_bytes())

    def test_python_answers_as_the_program_does(self):
        out = self.evaluate(f"""
            options = dict(max_tokens=20, temperature=2, top_k=9, seed=2**64 - 1)
            with model.Session(system="Be brief.", threads=1) as session:
                first = session.chat({TEXT!r}, **options)
                pieces = list(session.stream("And then?", **options))
                out["turns"] = [first.text, "".join(pieces), session.last_answer.text]
                out["pieces"], out["cut"] = len(pieces), [first.truncated, first.tokens]
                out["listed"] = session.chat([dict(role="user", content={TEXT!r})], **options).text
                out["fresh"] = len({{session.chat("Hi", max_tokens=9, temperature=9).text for _ in "abc"}})
        """)
        first, streamed, second = out["turns"]
        self.assertEqual(f"{first}\n{second}\n", self.sampled(f"{TEXT}\nAnd then?\n"))
        self.assertEqual((streamed, out["listed"]), (second, first))
        self.assertGreater(out["pieces"], 5)
        self.assertEqual((out["cut"], out["fresh"]), ([True, 20], 3))

    def test_ctrl_c_and_the_other_ways_to_stop(self):
        """The timers are threads of Python's, which could not run if the GIL were held.
        Whatever did not stop would reach the tripwire."""
        out = self.evaluate("""
            session = model.Session(threads=1)
            later = lambda action: threading.Timer(0.1, action).start()
            press = lambda: os.kill(os.getpid(), signal.SIGINT)
            usable = lambda: session.chat("Hi", schema={"const": 7}).parsed
            for name, action in dict(
                answer=lambda: session.chat("Hi", **ENDLESS),
                prompt=lambda: session.chat("so on " * 70000),
                stream=lambda: list(session.stream("Hi", **ENDLESS)),
                many=lambda: session.chat_many(["Hi"] * 3, parallel=2, **ENDLESS),
                choose=lambda: session.choose("so on " * 70000, ["a", "b"]),
            ).items():
                later(press)
                out[name] = [fault(action), usable()]
                session.reset()
            for _ in session.stream("Hi", **ENDLESS):
                break
            out["break"] = usable()
            for name in "cancel", "close":
                session.reset()
                pieces = session.stream("Hi", **ENDLESS)
                next(pieces), getattr(session, name)(), list(pieces)
                out[name] = session.last_answer.truncated
            left = model.Session(threads=1).stream("Hi", **ENDLESS)
            next(left)  # is still running at the exit
        """)
        names = "answer", "prompt", "stream", "many", "choose"
        pressed = dict.fromkeys(names, ["KeyboardInterrupt: ", 7])
        self.assertEqual(out, pressed | {"break": 7, "cancel": True, "close": True})

    def test_a_child_of_fork_answers_after_a_stream_was_left(self):
        """A child that waited for a thread which it lacks would be ended by the alarm."""
        out = self.evaluate("""
            import warnings
            warnings.filterwarnings("ignore", ".*use of fork")
            def in_child(action):
                if not (child := os.fork()):
                    signal.alarm(60)
                    os._exit(action())
                return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            session = model.Session(threads=1)
            usable = lambda: session.chat("Hi", schema={"const": 7}).parsed
            for _ in session.stream("Hi", **ENDLESS):
                break
            out["left"] = [in_child(usable), usable()]
            held = session.stream("Hi", **ENDLESS | dict(max_tokens=500))
            next(held)
            read = lambda: (list(held), session.last_answer.tokens // 100)[1]
            out["held"] = [in_child(usable), in_child(read), read()]
            out["closed"] = in_child(lambda: session.close() or 3)
        """)
        self.assertEqual(out, {"left": [7, 7], "held": [7, 5, 5], "closed": 3})

    def test_no_list_and_no_failure_leaves_anything_behind(self):
        out = self.evaluate("""
            said = lambda role, content: dict(role=role, content=content)
            size = lambda session, message: session.chat(message, max_tokens=1).prompt_tokens
            calm, troubled = model.Session(system="Own."), model.Session(system="Own.")
            size(troubled, [said("system", "A much longer secret."), said("user", "a")])
            out["sizes"] = [size(session, [said("user", "b")]) for session in (calm, troubled)]
            long = "so on " * 300000
            out["faults"] = [fault(action).split(":")[0] for action in [
                lambda: troubled.chat([said("system", "Other."), said("robot", "a")]),
                lambda: troubled.chat([said("user", long)], schema=int),
                lambda: troubled.reply(["first", long]),
                lambda: troubled.reply(["first"], top_p=2),
                lambda: troubled.reply(["first"], tool_choice="absent"),
            ]]
            out["next"] = [[size(s, "c"), s.chat("d", max_tokens=9).text] for s in (calm, troubled)]
        """)
        self.assertEqual(
            out["faults"], ["BadArgument", *["ContextOverflow"] * 2, *["BadArgument"] * 2]
        )
        self.assertEqual(*out["sizes"])
        self.assertEqual(*out["next"])

    def test_run_skips_no_call_in_silence(self):
        body = f"""
            from typing import Annotated
            from types import SimpleNamespace
            ran = []
            def timer(hint):
                def start_timer(minutes: hint):
                    "Start a countdown timer."
                    ran.append(minutes)
                    return dict(ok=True)
                return [start_timer]
            for name, (tools, options) in dict(
                overruled=(timer(Annotated[int, SimpleNamespace(le=9)]), {{}}),
                suppressed=(timer(int), dict(min_confidence=1)),
                rounds=(timer(int), dict(max_rounds=0)),
                unknown=(None, {{}}),
                cut=(timer(int), dict(max_tokens=4)),
            ).items():
                try:
                    model.Session(tools=tools).run({TIMER!r}, **options)
                except model.SkippedCalls as error:
                    shown = error.answer.function_calls + error.answer.suppressed_calls
                    out[name] = [str(error), len(error.calls), error.calls == shown]
            out["ran"] = ran
        """
        skipped = "did not run start_timer: "
        expected = {
            "overruled": [
                f"{skipped}the schema overruled the model at start_timer.minutes",
                1,
                True,
            ],
            "suppressed": [f"{skipped}the confidence was under min_confidence", 1, True],
            "rounds": [f"{skipped}max_rounds was reached", 1, True],
            "unknown": [f"{skipped}the tool start_timer was not given as a function", 1, True],
            "cut": ["did not run a call that was not finished: the answer was cut short", 0, True],
            "ran": [],
        }
        self.assertEqual(self.evaluate(body, self.apart), expected)

    def test_min_confidence_holds_for_one_answer(self):
        body = f"""
            session = model.Session()
            for name, options in dict(held=dict(min_confidence=1), made={{}}).items():
                session.reset()
                answer = session.chat({TIMER!r}, **options)
                out[name] = [answer.function_calls, answer.suppressed_calls]
            out["wrong"] = [fault(lambda: session.chat("a", min_confidence=p)) for p in (-1, 2)]
        """
        calls = [{"name": "start_timer", "arguments": {"minutes": 12}}]
        wrong = ["BadArgument: min_confidence must be from 0 to 1"] * 2
        expected = {"held": [[], calls], "made": [calls, []], "wrong": wrong}
        self.assertEqual(self.evaluate(body, self.apart), expected)

    def test_each_answer_has_its_own_confidence(self):
        """A random model is sure of nothing, so under a schema its confidence is far from 1."""
        out = self.evaluate("""
            session = model.Session(threads=1)
            out = [session.chat("Hi", schema=s, max_tokens=9).confidence for s in (bool, None)]
        """)
        self.assertLess(out[0], 0.9)
        self.assertEqual(out[1], 1)

    def test_python_errors(self):
        expected = {
            "session.chat('a\\0b')": "BadArgument: the message has a NUL",
            "session.chat('\\ud83d')": "BadArgument: the message has a lone surrogate",
            "session.chat(b'Hi')": "TypeError: the message must be a str",
            "session.chat('Hi', max_token=3)": "TypeError: unknown option 'max_token'",
            "session.chat('Hi', max_tokens=0)": "BadArgument: max_tokens must be 1 or more",
            "session.chat('Hi', top_k=1.5)": "TypeError: top_k must be an int",
            "session.chat('Hi', top_p=2)": "BadArgument: top_p must be from 0 to 1",
            "session.chat('Hi', temperature=float('nan'))": "BadArgument: temperature is NaN",
            "session.chat('Hi', schema='{')": "BadArgument: line 1, column 2",
            "session.chat('Hi', schema=complex)": "TypeError: there is no JSON Schema",
            "session.chat('Hi', schema=str, max_tokens=1).parsed": "Error: the answer was cut",
            "session.chat('so on ' * 300000)": "ContextOverflow: context overflow",
            "session.embed('Hi')": "Error: this model has no embedding head",
            "model.Session(threads=2**32)": "Error: the number of threads",
            "session.close(), session.close(), session.reset()": "Error: the session is closed",
        }
        out = self.evaluate(f"""
            session = model.Session(threads=1)
            out = {{code: fault(lambda: eval(code)) for code in {list(expected)!r}}}
        """)
        for code, start in expected.items():
            self.assertEqual(str(out[code])[: len(start)], start, code)

    def test_a_function_is_described_and_gets_its_own_types(self):
        out = self.evaluate('''
            import dataclasses, datetime, enum
            from typing import Annotated, Literal
            Seat = enum.Enum("Seat", {"AISLE": "aisle", "WINDOW": "window"})
            @dataclasses.dataclass
            class Leg:
                seat: Seat
                bags: Literal[0, 1] = 0
            def book(day: datetime.date, /, legs: tuple[Leg, bool], note: Annotated[str | None, "Any."] = None):
                """Books
                a trip.

                Args:
                    day (date): When it
                        starts.
                    legs: Its parts.
                """
                out["types"] = [type(value).__name__ for value in (day, legs, legs[0], legs[0].seat)]
                return {"day": day}
            out["definition"] = model._schemas.Function(book).definition()
            book.__annotations__["note"] = None  # or a random model would never end the string
            with model.Session(tools=[book]) as session:
                answer = session.chat("Go", tool_choice="book")
                result = session.call(answer.function_calls[0])
                out["reply"] = session.reply([result], schema={"const": 7}, tool_choice="none").parsed
        ''')
        seat = {"type": "string", "enum": ["aisle", "window"]}
        leg = {"type": "object", "properties": {"seat": seat, "bags": {"enum": [0, 1]}}}
        legs = {"type": "array", "minItems": 2, "maxItems": 2, "description": "Its parts."}
        properties = {
            "day": {"type": "string", "format": "date", "description": "When it starts."},
            "legs": legs | {"prefixItems": [leg | {"required": ["seat"]}, {"type": "boolean"}]},
            "note": {"anyOf": [{"type": "string"}, {"type": "null"}], "description": "Any."},
        }
        parameters = {"type": "object", "properties": properties, "required": ["day", "legs"]}
        self.assertEqual(
            out["definition"],
            {"name": "book", "description": "Books a trip.", "parameters": parameters},
        )
        self.assertEqual((out["types"], out["reply"]), (["date", "tuple", "Leg", "Seat"], 7))

    def test_pydantic_classes(self):
        packages = need("pydantic").__path__[0].removesuffix("pydantic")
        body = """
            from typing import Annotated
            from datetime import timedelta
            from decimal import Decimal
            from pydantic import AfterValidator, BaseModel, Field
            class Job(BaseModel):
                cost: Decimal
                fee: Decimal = Field(max_digits=5, decimal_places=2, ge=0)
                tax: Decimal = Field(max_digits=3)
                time: timedelta
            class Pet(BaseModel):
                age: int = Field(ge=3, le=5)
            class Owner(BaseModel):
                pets: list[Pet] = Field(min_length=2, max_length=2)
            def adopt(owner: Owner, count: Annotated[int, Field(ge=7, le=7)]):
                return [type(owner.pets[1]).__name__, count]
            with model.Session() as session:
                out["ages"] = [pet.age for pet in session.chat("Who?", schema=Owner).parsed.pets]
                jobs = [session.chat("Job?", schema=Job, temperature=2, seed=n) for n in range(9)]
                out["jobs"] = [type(job.parsed.time).__name__ for job in jobs]
                refusing = Annotated[bool, AfterValidator(lambda _: int("a"))]
                out["refused"] = fault(lambda: session.chat("Hi", schema=refusing).parsed)
                session.set_tools([adopt])
                out["call"] = session.call(session.chat("Go", tool_choice="adopt").function_calls[0])
        """
        out = self.evaluate(body, packages)
        self.assertEqual([age in (3, 4, 5) for age in out["ages"]], [True, True])
        self.assertEqual(out["call"], ["Pet", 7])
        self.assertEqual(out["jobs"], ["timedelta"] * 9)
        self.assertRegex(out["refused"], "^InvalidValue: the schema's type refused the answer")

    def reports(self):
        lines = succeed(self.needle, stdin=f'{TIMER}\n[{{"ok":true}}]\n').out.splitlines()
        return list(map(steady, lines))

    def test_needle_from_python(self):
        body = f"""
            def start_timer(minutes: int):
                "Start a countdown timer."
                out["minutes"] = minutes
                return dict(ok=True)
            with model.Session() as session:
                session.self_test()
                first = session.chat({TIMER!r})
                out["reports"] = [first.report, session.reply([dict(ok=True)]).report]
                out["first"] = [first.function_calls, first.confidence, first.truncated, first.text]
                session.set_tools([start_timer])
                out["left"] = session.run({TIMER!r}).function_calls
                out["many"] = [a.function_calls for a in session.chat_many([{TIMER!r}] * 2)]
                out["choose"] = fault(lambda: session.choose("Hi", ["a", "b"]))
                session.save("needle.state")
                with model.Session() as later:
                    later.load("needle.state")
                    out["states"] = [
                        [each.messages, each.chat("Make it 3 minutes").report["confidence"]]
                        for each in (session, later)
                    ]
        """
        out, reports = self.evaluate(body, self.apart), self.reports()
        self.assertEqual([steady(json.dumps(report)) for report in out["reports"]], reports)
        calls = [{"name": "start_timer", "arguments": {"minutes": 12}}]
        self.assertEqual(out["first"], [calls, reports[0]["confidence"], False, ""])
        self.assertEqual((out["minutes"], out["left"]), (12, []))
        self.assertEqual(out["many"], [calls, calls])
        self.assertIn("choose is not supported", out["choose"])
        self.assertEqual(*out["states"])
        self.assertEqual(out["states"][0][0][0], {"role": "user", "content": TIMER})

    def test_java(self):
        classes = compile_java(self.chat.parent, self.folder())
        out = talk(classes, self.chat.parent)
        self.assertEqual(out.pop("sampled"), self.sampled(TEXT)[:-1].replace("\n", "\\n"))
        self.assertEqual(json.loads(out["constant"]), TEXT)
        self.assertEqual(out["pieces"], out["constant"])
        self.assertLess(float(out["unsure"]), 0.9)
        self.assertEqual(out["after a list"], out["before a list"])
        self.assertEqual(out["after a refusal"], out["before a refusal"])
        for name, start in {
            "NUL": "IllegalArgumentException: the text has a NUL",
            "surrogate": "IllegalArgumentException: the text has half",
            "schema": "ModelException: line 1, column 2",
            "threads": "ModelException: the number of threads",
            "thrown": "ArithmeticException: mine",
            "nested": "IllegalStateException: a listener may only",
            "closed": "IllegalStateException: the session is closed",
            "closed across": "true",
            "interrupted many": "BatchException: ",
            "still interrupted": "true",
        }.items():
            self.assertEqual(out[name][: len(start)], start)
        self.assertEqual(
            {out[name] for name in ("cancelled", "interrupted", "closed within")}, {"1"}
        )

        out, reports = talk(classes, self.needle.parent, TIMER), self.reports()
        self.assertEqual([steady(out["report"]), steady(out["reply"])], reports)
        self.assertEqual(out["call"], 'start_timer {"minutes":12}')
        self.assertEqual(float(out["confidence"]), reports[0]["confidence"])
        self.assertIn("must be JSON", out["result"])
        self.assertEqual(out["suppressed"], f"0 {out['call']}")


class Names(Case):
    def test_any_name_gives_a_module_a_wheel_and_a_class(self):
        for name, module, wheel, java in [
            ("tiny-home", "tiny_home", "tiny_home", "TinyHomeSession"),
            ("2nd.-one_", "model_2nd__one_", "2nd_one", "Model2ndOneSession"),
            ("lambda", "model_lambda", "lambda", "LambdaSession"),
        ]:
            source = self.emit(name=name, weights=TINY_HOME["weights"], outputs=["python", "jni"])
            self.assertTrue((source / f"python/{module}/__init__.py").exists())
            self.assertIn(f"build/{wheel}-", (source / "Makefile").read_text())
            self.assertIn(f"class {java} ", (source / "java/Session.java").read_text())

    def test_what_has_no_such_output(self):
        layer = {"architecture": "attention", "weights": "random", "d_model": 32, "num_heads": 2}
        self.assert_refused(self.spec(**layer, outputs=["python"]), "with a tokenizer")
        for target, output in ("android-arm64", "python"), ("ios-arm64", "jni"):
            spec = self.spec(**TINY_HOME, target=target, outputs=[output])
            self.assert_refused(spec, f"{target} has no output '{output}'")
