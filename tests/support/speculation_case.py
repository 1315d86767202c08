"""The base class of tests of speculative decoding, which must save forward passes and change no
byte of the output, with the sampling settings and the schema that they try."""

from calling import CallingCase
from support import ROOT, run

SETTINGS = [
    [],
    ["--max", 23],
    ["--temperature", 0.05, "--seed", 3],
    ["--temperature", 1, "--seed", 4, "--top-k", 2],
    ["--frequency-penalty", 0.002, "--repeat-penalty", 1.01],
]
ITEM = {"type": "object", "properties": {"long_name": {"maximum": 1, "type": "number"}}}
ITEM |= {"required": ["long_name"]}
SCHEMA = {"type": "array", "items": ITEM, "minItems": 6, "maxItems": 6}


class SpeculationCase(CallingCase):
    @classmethod
    def eager(cls, **keys):
        """Builds a program that verifies every draft token. The drafter drafts only as much as
        its timings say is worthwhile, so the linker gives it the clock of clients/clock.c."""
        clock = ROOT / "tests/clients/clock.c"
        return cls.make(cls.emit(**keys), f"LDFLAGS=-Wl,--wrap=model_seconds {clock}")

    def check(self, program, lines, *flags):
        """Checks that the output is the same with up to 0, 2 and 15 draft tokens at a time, and
        returns how many forward passes the last saves over the first."""

        def outcome(most):
            result = run(program, "--show-ids", "--speculate", most, *flags, stdin="\n".join(lines))
            *messages, readings = result.err.splitlines()
            out = [line.partition(',"prefill_tps"')[0] for line in result.out.split("\n")]
            return (result.returncode, out, messages), int(readings) // 2

        plain, passes = outcome(0)
        self.assertEqual(outcome(2)[0], plain, flags)
        drafted, fewer = outcome(15)
        self.assertEqual(drafted, plain, flags)
        return passes - fewer
