"""Calls that SmolLM2 is unsure of, on its real weights. Skipped when the hub is out of reach."""

import ctypes
import json

from calling import CallingCase, call, tool
from library import Session
from support import ROOT, require_hub, slow

TEXT, INTEGER = {"type": "string"}, {"type": "integer"}
TOOLS = [
    {"name": name, "description": description} | tool(name, **properties)
    for name, description, properties in (
        ("play_music", "Play a song, an artist or a playlist", {"query": TEXT}),
        ("pause_music", "Pause the music", {}),
        ("next_track", "Skip to the next track", {}),
        ("set_volume", "Set the volume, from 0 to 100", {"level": INTEGER}),
        ("set_temperature", "Set the thermostat", {"degrees": INTEGER}),
        ("get_temperature", "Read the thermostat", {}),
        ("add_note", "Save a note", {"text": TEXT}),
        ("list_notes", "List the saved notes", {}),
    )
]
PIZZA, VOLUME, FORTY = (
    "order me a pizza please",
    "Set the volume to 40",
    call("set_volume", level=40),
)
BAD_ARGUMENT = -1


@slow
class Unsure(CallingCase):
    @classmethod
    def with_tools(cls, name, more=""):
        spec = ROOT / f"models/{name}.yaml"
        require_hub(spec)
        return cls.compile(
            cls.file("model.yaml", f"{spec.read_text()}tools: {cls.tools(TOOLS)[1]}\n{more}")
        )

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.small = cls.with_tools("smollm2", "outputs: [executable, shared]")

    def ask(self, program, prompt, *flags):
        return self.answer(program, prompt, "--max", 100, *flags)

    def test_a_call_after_prose_is_held_back(self):
        free, held = self.ask(self.small, PIZZA, "--min-confidence", 0), self.ask(self.small, PIZZA)
        self.assertTrue(free["text"] and free["function_calls"], free)
        self.assertEqual((held["type"], held["function_calls"]), ("respond", []))
        self.assertEqual(
            (held["text"], held["suppressed_calls"]), (free["text"], free["function_calls"])
        )

    def test_a_request_that_no_tool_fits_gets_text(self):
        for request in "order me a pizza", "turn on the lights", "open the door", "call my mother":
            answer = self.ask(self.small, request)
            self.assertEqual(answer["function_calls"], [], request)
            self.assertTrue(answer["text"], request)
            self.assertNotIn("<tool_call", answer["text"])

    def test_a_right_call_under_the_threshold_is_listed(self):
        """The 360M model would make this call, but is far from sure."""
        program = self.with_tools("smollm2-360m", "min_confidence: 0.05")
        made, held = self.ask(program, VOLUME), self.ask(program, VOLUME, "--min-confidence", 0.9)
        self.assertEqual((made["function_calls"], made["suppressed_calls"]), ([FORTY], []))
        self.assertEqual((held["function_calls"], held["suppressed_calls"]), ([], [FORTY]))
        self.assertEqual(held["confidence"], made["confidence"])
        self.assertTrue(held["text"])
        required = self.ask(program, VOLUME, "--min-confidence", 1, "--tool-choice", "required")
        self.assertEqual(required["function_calls"], [FORTY])

    def test_the_c_interface(self):
        with Session(self.small.with_name("libmodel.so")) as session:
            session.model.model_suppressed_calls.restype = ctypes.c_char_p

            def outcome(least):
                status = session.call("set_min_confidence", ctypes.c_float(least))
                session.call("reset")
                session.generate("chat", VOLUME, 60)
                held = json.loads(session.model.model_suppressed_calls(session.session))
                return status, json.loads(session.answer.text)["function_calls"], held

            self.assertEqual(outcome(0), (0, [FORTY], []))
            for bad in 1.5, float("nan"):
                self.assertEqual(outcome(bad), (BAD_ARGUMENT, [FORTY], []))
            self.assertEqual(outcome(-1), (0, [], [FORTY]))
