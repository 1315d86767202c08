"""What nearly every test needs: the paths of the build, the compiler command, functions that run a
program, and Case, the base class that writes a spec and builds it in a temporary folder.

Two environment variables are set by tests/CMakeLists.txt. TEST_BUILD names the folder that holds
needlegen, and TEST_SANITIZE has the sanitizer flags for generated programs. A test that needs a
reference package or a download which is absent skips itself through the functions here."""

import fcntl
import importlib
import json
import os
import platform
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from archives import ARCHIVES, LARGE
from arrays import load_npy, relative_error, thin
from checkpoints import FIXTURES

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TEST_BUILD", ROOT / "build")).resolve()
NEEDLEGEN = BUILD / "needlegen"
SANITIZE = os.environ.get("TEST_SANITIZE", "").split()
# Most of a small model is the runtime, which ccache compiles once for each compiler command and each
# model's name. So tests keep to these commands and to the name `model` where they can.
# Under __SCE__, Clang's immintrin.h leaves out the instruction sets that are not enabled. The object
# is the same, and a layer compiles in little over half the time.
CLANG_FLAGS = "-Werror -D__SCE__"
UNSANITIZED = f"ccache clang {CLANG_FLAGS} -DNG_ASSERTS"
CC = [*UNSANITIZED.split(), *SANITIZE]
os.environ |= {"CCACHE_DIR": str(BUILD / "ccache"), "CCACHE_NOHASHDIR": "1"}
os.environ["NEEDLE_TELEMETRY"] = "0"
for zig in ROOT.glob("build/cross/lib/*/site-packages/ziglang"):
    os.environ["PATH"] += f":{zig}"
os.environ["PATH"] += f":{ROOT}/tests/compilers"
UPSTREAM = ROOT / "build/upstream"
TINY_HOME = {
    "weights": ROOT / "models/tiny-home.cact",
    "tools": ROOT / "models/tiny-home/tools.json",
}


SIMDE = "simde-cc"
SIMULATED = ["avxvnni", "avx512"] if platform.machine() == "x86_64" else []


def native_kernels():
    """Those that this CPU runs, with the best last."""
    flags = set(Path("/proc/cpuinfo").read_text().split())
    needs = {
        "portable": set(),
        "avx2": {"avx2", "f16c", "fma"},
        "avxvnni": {"avx_vnni"},
        "avx512": {"avx512_vnni", "avx512bw"},
    }
    needs |= {"neon": {"asimd"}, "dotprod": {"asimddp"}, "i8mm": {"i8mm"}}
    return [name for name, needed in needs.items() if needed <= flags]


def kernels_here():
    """Those that a test can run on this machine, if it compiles them with `compiler_for`."""
    return list(dict.fromkeys(native_kernels() + SIMULATED))


def compiler_for(kernels, compiler=CC):
    """The command, with SIMDe if this CPU lacks the kernels, or if TEST_SIMDE asks for it anyway."""
    lacking = kernels not in native_kernels() or os.environ.get("TEST_SIMDE")
    return [SIMDE, *compiler] if kernels in SIMULATED and lacking else compiler


def run(*command, stdin=b"", env=None, **more):
    data = stdin.encode() if isinstance(stdin, str) else stdin
    result = subprocess.run(
        [word if isinstance(word, bytes) else str(word) for word in command],
        input=data,
        capture_output=True,
        env=os.environ | (env or {}),
        check=False,
        timeout=900,
        **more,
    )
    result.out, result.err = result.stdout.decode(), result.stderr.decode(errors="replace")
    assert "Sanitizer" not in result.err, result.err
    assert "runtime error" not in result.err, result.err
    return result


def succeed(*command, **more):
    result = run(*command, **more)
    assert result.returncode == 0, f"{command} gave {result.returncode}:\n{result.err}"
    return result


def steady(answer):
    """Needle's answer, without what differs from run to run."""
    return {k: v for k, v in json.loads(answer).items() if not k.endswith(("_tps", "_mb"))}


def snapshot(folder):
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def generated(folder):
    """A snapshot of generated sources, without the hash of the files that they were made from."""
    files = snapshot(folder)
    if "language.c" in files:
        files["language.c"] = re.sub(rb"model_hash = \w+", b"", files["language.c"])
    return files


def slow(case):
    """Marks a class that `make test` leaves to `make test-slow`, which CI runs too. That is the place
    for whatever needs a download, or more than about ten seconds."""
    case.slow = True
    return case


class Case(unittest.TestCase):
    """Each class has a folder of its own, and each build or spec a new place in it."""

    @classmethod
    def setUpClass(cls):
        cls.root = Path(tempfile.mkdtemp(prefix="needlegen-test-"))
        cls.addClassCleanup(shutil.rmtree, cls.root)

    @classmethod
    def folder(cls):
        return Path(tempfile.mkdtemp(dir=cls.root))

    @classmethod
    def file(cls, name, content):
        path = cls.folder() / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    @classmethod
    def spec(cls, **keys):
        lines = (f"{key}: {json.dumps(value, default=str)}\n" for key, value in keys.items())
        return cls.file("model.yaml", "".join(lines))

    @classmethod
    def compile(cls, spec, *flags, out=None, **more):
        """Returns the first product."""
        command = [NEEDLEGEN, spec, "-o", out or cls.folder(), "--cc", " ".join(CC), *flags]
        return Path(succeed(*command, **more).out.splitlines()[0])

    @classmethod
    def build(cls, **keys):
        return cls.compile(cls.spec(**keys), "--cc", " ".join(compiler_for(keys.get("kernels"))))

    @classmethod
    def emit(cls, **keys):
        return cls.compile(cls.spec(**keys), "--emit-c")

    @staticmethod
    def inspect(spec):
        return json.loads(succeed(NEEDLEGEN, "inspect", spec, "--json").out)

    @classmethod
    def logits(cls, program, ids, *flags):
        """Returns the .npy file. `program` may be a list, with a runner first."""
        path = cls.file("ids.txt", " ".join(map(str, ids)))
        command = program if isinstance(program, list) else [program]
        succeed(*command, "--ids", path, "--logits", path.with_name("logits.npy"), *flags)
        return path.with_name("logits.npy")

    @classmethod
    def likeliest(cls, program, ids):
        values, (count, size) = load_npy(cls.logits(program, ids))
        rows = [values[i * size : (i + 1) * size] for i in range(count)]
        return [row.index(max(row)) for row in rows]

    @staticmethod
    def turns(program, *flags, **more):
        """Returns standard output, and each turn's ids."""
        result = succeed(program, "--show-ids", *flags, **more)
        lines = result.err.splitlines()
        return result.out, [json.loads(line) for line in lines if line.startswith("{")]

    @staticmethod
    def error(output, fixture):
        return relative_error(thin(load_npy(output)[0]), load_npy(FIXTURES / f"{fixture}.npy")[0])

    def assert_close(self, output, fixture, bound=1e-4):
        self.assertLess(self.error(output, fixture), bound)

    def assert_fails(self, result, *words, status=1):
        self.assertEqual(result.returncode, status, result.err)
        for word in words:
            self.assertIn(str(word), result.err)

    def assert_refused(self, spec, *words):
        self.assert_fails(run(NEEDLEGEN, "inspect", spec), *words)


def require_hub(spec):
    """Skips unless the spec's weights are cached or can be downloaded."""
    result = run(NEEDLEGEN, "inspect", spec)
    absent = ("out of reach", "HF_HUB_OFFLINE", "the hub answered")
    if result.returncode and any(cause in result.err for cause in absent):
        raise unittest.SkipTest(result.err.strip())
    assert result.returncode == 0, result.err


def need(module):
    """A package of tests/requirements/upstream.txt, or a skip."""
    if not (UPSTREAM / "installed").exists():
        raise unittest.SkipTest("the references are not installed: `make test-upstream` does that")
    return importlib.import_module(module)


def upstream(*command, version=2, env=None, **more):
    """Runs Python with upstream's package of that release, or skips."""
    need("sys")
    path = [ROOT / "tests/support", *[UPSTREAM / "needle3"] * (version == 3)]
    ours = {"HF_HUB_OFFLINE": "1", "PYTHONPATH": ":".join(map(str, path))}
    return succeed(UPSTREAM / "bin/python", *command, env=ours | (env or {}), **more)


def python_sanitizer():
    """The environment that Python must start with to load an instrumented library."""
    if not SANITIZE:
        return {}
    runtime = succeed("clang", f"-print-file-name=libclang_rt.asan-{platform.machine()}.so")
    return {"LD_PRELOAD": runtime.out.strip(), "ASAN_OPTIONS": "detect_leaks=0"}  # Python's own


def archive(name):
    """One of archives.py, with upstream's results beside it."""
    if name not in LARGE:
        return FIXTURES / f"needle/{name}.cact"
    folder = ROOT / "build/archives"
    folder.mkdir(parents=True, exist_ok=True)
    with (BUILD / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / f"{name}.json").exists():
            upstream(
                ROOT / "tests/oracles/needles.py", folder, name, version=ARCHIVES[name].version
            )
    return folder / f"{name}.cact"


def released(name):
    """One of checkpoints.RELEASED, with transformers' logits beside it."""
    folder, python = ROOT / "build/checkpoints", ROOT / "build/oracles/bin/python"
    if not (folder / f"{name}.npy").exists():
        if not python.exists():
            raise unittest.SkipTest("PyTorch is not installed: `make test-released` does that")
        succeed(
            python,
            ROOT / "tests/oracles/geometries.py",
            folder,
            name,
            env={"PYTHONPATH": str(ROOT / "tests/support")},
        )
    return folder / name


def tokenize(program, text):
    return [int(word) for word in succeed(program, "--tokenize", stdin=text).out.split()]
