"""`needlegen train` as a user meets it, on a seeded model that learns its few examples by heart."""

import fcntl
import json
import re
import shutil
import signal
import subprocess

from adapters import BASE, write_adapter
from calling import call, tool
from chat_case import FAN, LIMA, SLOW, TEXT, WEATHER, message
from checkpoints import LLAMA, write_llama, write_tokenizer
from gguf_files import convert, convert_tokenizer
from serving import CHAT, ServerCase, said
from support import (
    CC,
    NEEDLEGEN,
    TINY_HOME,
    native_kernels,
    run,
    slow,
    snapshot,
    succeed,
)
from texts import tokenizer_variant
from train_case import (
    CONFIG,
    EXAMPLES,
    FOLLOW_UP,
    REFUSAL,
    SCHEMA,
    WEIGHTS,
    TrainCase,
    as_lines,
)
from vocabularies import chat_template

BY_HEART = ["--epochs", 100, "--threads", 1]
BRIEFLY = ["--epochs", 2, "--rank", 3]
OTHER_TOOLS = [tool("open_door", door=TEXT), tool("get_weather", town=TEXT)]


def visible(folder):
    return {name: data for name, data in snapshot(folder).items() if not name.startswith(".")}


class LearntCase(TrainCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.given = cls.base(serve=True)
        cls.out = cls.train(*BY_HEART, spec=cls.given)[0]
        cls.program = cls.compile(cls.out / "spec.yaml")

    def check_ids(self):
        """One of the two may have more at the end of an answer: the program leaves out the stop
        token, and adds by itself what closes a list of calls."""
        schema = ["--schema", self.file("schema.json", json.dumps(SCHEMA))]
        cases = [
            ([message("user", "Weather in Lima")], "", [LIMA], []),
            ([message("user", "Slow fan, and Lima?")], "", [SLOW, LIMA], []),
            (FOLLOW_UP, "It is clear.", [], []),
            ([message("user", "Open the door")], REFUSAL, [], []),
            ([message("user", "Who are you?")], "A small model.", [], []),
            ([message("user", "Ann is 31")], '{"age": 31}', [], schema),
        ]
        trained = self.encode(self.out / "spec.yaml", [case[:3] for case in cases])
        closing = [
            int(word)
            for word in succeed(self.program, "--tokenize", stdin="</tool_call>").out.split()
        ]
        for (messages, text, calls, flags), ids in zip(cases, trained, strict=True):
            with self.subTest(messages[-1]["content"]):
                lines = "".join(f"{m['content']}\n" for m in messages if m["role"] != "assistant")
                out, turns = self.turns(self.program, *flags, stdin=lines)
                if flags:
                    self.assertEqual(out.strip(), text)
                else:
                    answer = json.loads(out.splitlines()[-1])
                    self.assertEqual((answer["text"], answer["function_calls"]), (text, calls))
                # A later turn shows only the ids that follow what it keeps of the KV cache.
                fed, written = turns[-1]["prompt"], turns[-1]["answer"]
                earlier = [id for turn in turns[:-1] for id in turn["prompt"] + turn["answer"]]
                self.assertEqual(earlier[: len(ids["prompt"]) - len(fed)] + fed, ids["prompt"])
                if calls and ids["answer"][-1] != CONFIG["eos_token_id"]:
                    self.assertEqual(written, ids["answer"] + closing)
                else:
                    self.assertEqual([*written, CONFIG["eos_token_id"]], ids["answer"])


@slow
class Learnt(LearntCase, ServerCase):
    """The template has no tools, so calls are in needlegen's own format."""

    def test_the_program_sees_and_writes_the_ids_that_were_trained_on(self):
        self.check_ids()

    def test_the_prompt_does_not_list_the_tools(self):
        text = "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"
        ids = [int(word) for word in succeed(self.program, "--tokenize", stdin=text).out.split()]
        self.assertEqual(self.turns(self.program, "--prompt", "Hi")[1][0]["prompt"], ids)

    def test_other_tools_are_refused(self):
        server = self.serve(self.program)
        for other in OTHER_TOOLS:
            words, flags = ("trained on its own tools", other["name"]), self.tools([FAN, other])
            spec = self.spec(weights=self.weights, adapter=self.out / "adapter", tools=flags[1])
            self.assert_fails(run(NEEDLEGEN, spec, "-o", self.folder()), *words)
            self.assert_fails(run(self.program, "--prompt", "Hi", *flags), *words)
            offered = [{"type": "function", "function": other}]
            self.assertIn(words[0], server.refusal(CHAT, said("Hi", tools=offered))["message"])

    def test_some_of_its_own_tools_are_accepted(self):
        answer = self.answer(self.program, "Weather in Lima", *self.tools([WEATHER]))
        self.assertEqual(answer["function_calls"], [LIMA])

    def test_a_killed_run_resumes_to_the_same_bytes(self):
        out = self.folder()
        command = [str(word) for word in self.command(out, *BY_HEART, spec=self.given)]
        with subprocess.Popen(command, stderr=subprocess.PIPE, bufsize=0) as process:
            # The lines of the other epochs overfill so small a pipe, so the run cannot finish.
            fcntl.fcntl(process.stderr, fcntl.F_SETPIPE_SZ, 4096)
            next(line for line in process.stderr if b"epoch 3 of" in line)
            process.kill()
        self.assertEqual((process.returncode, visible(out)), (-signal.SIGKILL, {}))
        resumed = succeed(*command, "--threads", 2)
        self.assertRegex(resumed.err, r"resuming at step [1-9]")
        self.assertNotIn("epoch 1 of", resumed.err)
        self.assertTrue(visible(out) == visible(self.out))

    def test_a_build_into_its_folder_is_refused(self):
        before = visible(self.out)
        self.assert_fails(run(NEEDLEGEN, self.out / "spec.yaml", "-o", self.out), self.out, "-o")
        self.assertTrue(visible(self.out) == before)

    def test_training_into_the_folder_of_a_build_is_refused(self):
        self.assert_fails(run(*self.command(self.program.parent)), "holds a build")
        self.assertTrue(self.program.exists())


@slow
class LearntAsQwen(LearntCase):
    @classmethod
    def setUpClass(cls):
        cls.template = chat_template("Qwen-Qwen2.5-7B-Instruct")
        super().setUpClass()

    def test_the_program_sees_and_writes_the_ids_that_were_trained_on(self):
        self.check_ids()


@slow
class Results(TrainCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.given = cls.base()
        cls.out = cls.train(*BRIEFLY, "--threads", 1, spec=cls.given)[0]

    def is_same(self, *flags, **inputs):
        out = self.train(*BRIEFLY, *flags, **{"spec": self.given} | inputs)[0]
        return (out / WEIGHTS).read_bytes() == (self.out / WEIGHTS).read_bytes()

    def test_threads_and_kernels_change_no_byte(self):
        for kernels in native_kernels():
            self.assertTrue(self.is_same("--threads", 2, spec=self.base(kernels=kernels)), kernels)

    def test_the_seed_changes_the_adapter(self):
        self.assertFalse(self.is_same("--seed", 1))

    def test_a_file_as_people_save_it_gives_the_same_adapter(self):
        text = re.sub(r'"(speed|age)": (\d+)', r'"\1": "\2"', as_lines(EXAMPLES))
        self.assertIn('"speed": "2"', text)
        saved = "\ufeff" + text.replace("\n", "\r\n\r\n").rstrip()
        self.assertTrue(self.is_same(requests=self.file("examples.jsonl", saved)))

    def test_the_same_inputs_are_not_trained_on_again(self):
        result = succeed(*self.command(self.out, *BRIEFLY, "--json", spec=self.given))
        self.assertIn("is up to date", result.err)
        report = json.loads(result.out)
        self.assertEqual(report["spec"], str(self.out / "spec.yaml"))
        self.assertEqual(report["before"]["calls"]["total"], 2)
        self.assertEqual(report["before"]["total"], report["after"]["total"])

    def test_a_failed_run_leaves_the_earlier_result_whole(self):
        out = shutil.copytree(self.out, self.folder() / "copy")
        for line, words in (
            ({"query": "Hi", "calls": [call("nothing")]}, "no tool named"),
            ({"query": "x7 " * 2000, "calls": []}, "the limit for this model is 2048"),
        ):
            requests = self.file("examples.jsonl", as_lines([*EXAMPLES, line]))
            result = run(*self.command(out, *BRIEFLY, requests=requests))
            self.assert_fails(result, f"{requests}:{len(EXAMPLES) + 1}:", words)
            self.assertTrue(visible(out) == visible(self.out))

    def test_the_spec_keeps_the_users_settings_and_works_from_another_folder(self):
        home, elsewhere, compiler = self.folder(), self.folder(), ["--cc", " ".join(CC)]
        shutil.copytree(self.weights, home / "my: weights")
        shutil.copy(self.tools_file, home)
        (home / "brief.txt").write_text("Be brief.")
        settings = "dtype: bfloat16\nmax_seq_len: 300\nkv_bits: 16\ntiles:\n  tokens: 2\n"
        inputs = 'weights: "my: weights"\ntools: tools.json\nsystem: brief.txt\n'
        (home / "model.yaml").write_text(inputs + settings)
        flags = ["--requests", self.requests, *compiler]
        succeed(NEEDLEGEN, "train", "model.yaml", *flags, *BRIEFLY, cwd=home)
        spec = shutil.move(home / "out/model-trained", elsewhere / "moved") / "spec.yaml"
        (home / "tools.json").unlink()
        (home / "brief.txt").unlink()
        self.assertLessEqual(set(settings.splitlines()), set(spec.read_text().splitlines()))
        program, asked = self.compile(spec, cwd=self.root), ["--prompt", "Hi", "--max", 4]
        system = succeed(program, "--tokenize", stdin="<|im_start|>system\nBe brief.").out.split()
        out, (turn,) = self.turns(program, *asked, "--system", self.file("s.txt", "Be brief."))
        self.assertEqual(succeed(program, *asked).out, out)
        self.assertEqual(turn["prompt"][: len(system)], [int(word) for word in system])
        self.assertEqual(succeed(NEEDLEGEN, "run", *compiler, spec, *asked, cwd=self.root).out, out)
        scored = succeed(NEEDLEGEN, "eval", spec, *flags, "--json", cwd=self.root)
        self.assertEqual(json.loads(scored.out)["total"], len(EXAMPLES))

    def test_a_gguf_file_trains_as_its_checkpoint_does(self):
        config, tokenizer = CONFIG | {"vocab_size": 640}, tokenizer_variant("plain")
        folder = write_llama(self.folder(), config)
        write_tokenizer(folder, tokenizer, self.template)
        packed = convert(config).changed(convert_tokenizer(tokenizer, self.template)).pack()
        first, second = (
            self.train(*BRIEFLY, spec=self.base(weights=weights, dtype="int8"))[0] / WEIGHTS
            for weights in (folder, self.file("model.gguf", packed))
        )
        self.assertTrue(first.read_bytes() == second.read_bytes())


class Inputs(TrainCase):
    """What is said before the long work. The compiler here fails when it is given the library."""

    STOPPED = "the library was about to be compiled"

    def attempt(self, examples=EXAMPLES, **inputs):
        script = f'case "$*" in *layer*|*runtime*) echo {self.STOPPED} >&2; exit 1; esac\n'
        compiler = self.file("cc", f'{script}exec {" ".join(CC)} "$@"\n')
        requests = self.file("examples.jsonl", as_lines(examples))
        flags = ["--cc", f"sh {compiler}"]
        return run(*self.command(self.folder(), *flags, requests=requests, **inputs))

    def assert_stops_early(self, result, *words):
        self.assert_fails(result, *words)
        self.assertNotIn(self.STOPPED, result.err)

    def warnings(self, examples, **inputs):
        result = self.attempt(examples, **inputs)
        self.assert_fails(result, self.STOPPED)
        return [line for line in result.err.splitlines() if "warning:" in line]

    def test_a_bad_line_is_an_error_with_its_number(self):
        for answer, *words in (
            ({"calls": [call("set_fun", speed=1)]}, "no tool named 'set_fun'"),
            ({"calls": [LIMA, call("set_fan", speed=1, room="den")]}, "set_fan.room here"),
            ({"calls": [call("set_fan")]}, 'set_fan lacks "speed"'),
            ({"calls": [{"name": "set_fan", "args": {"speed": 1}}]}, 'not "args"'),
            ({"calls": [call("set_fan", speed="fast")]}, "speed", '"fast"'),
            ({"calls": [call("set_fan", speed=1.5)]}, "set_fan.speed to be 1.5"),
            ({"calls": [call("set_fan", speed=6)]}, "set_fan.speed to be 6"),
            ({"calls": [call("get_weather", city=["Lima"])]}, "city", '["Lima"]'),
            ({"schema": SCHEMA | {"required": ["age", "id"]}, "answer": {"age": 3}}, "requires"),
            ({"calls": [], "tools": OTHER_TOOLS}, "open_door", "one set of tools"),
            ({"schema": SCHEMA, "answer": {"age": "old"}}, "age", '"old"'),
            ({"schema": SCHEMA, "answer": {}}, "requires"),
        ):
            with self.subTest(answer):
                result = self.attempt([*EXAMPLES, {"query": "Hi"} | answer, EXAMPLES[0]])
                self.assert_stops_early(result, f"examples.jsonl:{len(EXAMPLES) + 1}:")
                (reason,) = (line for line in result.err.splitlines() if "examples.jsonl" in line)
                for word in words:
                    self.assertIn(word, reason.split("examples.jsonl")[1].split(" ", 1)[1])

    def test_too_few_examples_to_hold_any_out(self):
        self.assert_stops_early(self.attempt(EXAMPLES[:3]), "too few different examples")

    def test_warnings(self):
        lamp = tool("set_lamp", room=TEXT)
        lamp["parameters"]["properties"]["colour"] = TEXT
        spec = self.base(tools=self.tools([lamp, FAN])[1])

        def lamps(count, **more):
            made = (call("set_lamp", room=f"room {n}", **more) for n in range(count))
            return [{"query": " ".join(c["arguments"].values()), "calls": [c]} for c in made]

        fans = [{"query": f"Fan {n}", "calls": [SLOW]} for n in range(10)]
        enough = fans + lamps(7) + lamps(3, colour="red")
        self.assertEqual(self.warnings(enough, spec=spec), [])
        for examples, expected in (
            (enough[1:], "set_fan has too few examples (9)"),
            (
                fans + lamps(8) + lamps(2, colour="red"),
                'set_lamp has too few examples of "colour" (2)',
            ),
            ([*enough, {"query": "FAN 1", "calls": []}], "lines 2 and 21 give the same request"),
            ([*enough, {"query": "Hi", "answer": "Hello."}], "too few examples (1) answer"),
        ):
            (warning,) = self.warnings(examples, spec=spec)
            self.assertIn(expected, warning)

    def test_other_models_are_refused_with_advice(self):
        lfm2 = write_llama(self.folder(), LLAMA["lfm2"] | {"vocab_size": 640})
        write_tokenizer(lfm2, tokenizer_variant("plain"), self.template)
        plain = write_llama(self.folder(), BASE | {"vocab_size": 640})
        write_tokenizer(plain, tokenizer_variant("plain"), None)
        base = write_llama(self.folder(), BASE)
        for keys, advice in (
            (TINY_HOME, "Cactus's own trainer"),
            ({"weights": lfm2}, "with PEFT"),
            (
                {"weights": base, "adapter": write_adapter(self.folder(), base)},
                "train from its base",
            ),
            ({"weights": plain}, "use its instruct version"),
        ):
            self.assert_stops_early(self.attempt(spec=self.spec(**keys)), advice)
