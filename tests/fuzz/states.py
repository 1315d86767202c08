"""Builds the fuzzer of saved states for a chat model and for Needle, and runs each for half of the
seconds in its argument. An input that breaks one is left in the current folder."""

import subprocess
import sys

from state_case import StateCase

FLAGS = "-g -fsanitize=address,undefined -fno-sanitize-recover=all -DNG_ASSERTS"

StateCase.setUpClass()
try:
    for keys in StateCase.fuzzed_models():
        compiler = f"ccache clang {FLAGS} -fsanitize=fuzzer-no-link"
        program = StateCase.compile(StateCase.spec(**keys), "--cc", compiler)
        library = program.with_name("libmodel.a")
        fuzzer = StateCase.link(library, "fuzz/state.c", *FLAGS.split(), "-fsanitize=fuzzer")
        seconds = f"-max_total_time={max(1, int(sys.argv[1]) // 2)}"
        options = "-timeout=20", "-verbosity=0", "-print_final_stats=1", "-artifact_prefix=state-"
        subprocess.run([fuzzer, seconds, *options, StateCase.seeds(program)], check=True)
finally:
    StateCase.doClassCleanups()
