"""Builds the fuzzer of saved states for a chat model and for Needle, and runs each for half of the
seconds in its argument. An input that breaks one is left in the current folder."""

import subprocess
import sys
import unittest

import state_case

FLAGS = "-g -fsanitize=address,undefined -fno-sanitize-recover=all -DNG_ASSERTS"
COMPILER = f"ccache clang {FLAGS} -fsanitize=fuzzer-no-link"
OPTIONS = "-timeout=20", "-verbosity=0", "-print_final_stats=1", "-artifact_prefix=state-"


class FuzzCase(state_case.StateCase):
    def test_each_model(self):
        seconds = f"-max_total_time={max(1, int(sys.argv[1]) // 2)}"
        for keys in self.fuzzed_models():
            program = self.compile(self.spec(**keys), "--cc", COMPILER)
            library = program.with_name("libmodel.a")
            fuzzer = self.link(library, "fuzz/state.c", *FLAGS.split(), "-fsanitize=fuzzer")
            subprocess.run([fuzzer, seconds, *OPTIONS, self.seeds(program)], check=True)


unittest.main(argv=sys.argv[:1])
