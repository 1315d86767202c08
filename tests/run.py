#!/usr/bin/env python3
"""Runs tests of suite/ by name, after `make test-programs`: `tests/run.py test_hub.Downloads`.
With --list, names the classes and their labels. Each skip is added to the file that TEST_SKIPS names."""

import importlib
import os
import sys
import unittest
from pathlib import Path

TESTS = Path(__file__).resolve().parent
UPSTREAM = TESTS.parent / "build/upstream"
ALL_SKIPPED = 77


class Result(unittest.TextTestResult):
    passed = False

    def addSuccess(self, test):
        super().addSuccess(test)
        self.passed = True

    def addSkip(self, test, reason):
        super().addSkip(test, reason)
        with Path(os.environ.get("TEST_SKIPS", os.devnull)).open("a") as skips:
            print(f"skipped {test.id()}:", *reason.split(), file=skips)


class Runner(unittest.TextTestRunner):
    resultclass = Result


def labels(module, case):
    """The module, and the label by which `make test` or `make test-slow` finds the class. The
    modules of `make test-cross` and `make test-released` are in neither, unless a class says so."""
    if getattr(case, "slow", False):
        return [module, "slow"]
    return [module] if module.startswith(("test_cross", "test_released")) else [module, "quick"]


def list_classes():
    for path in sorted(TESTS.glob("suite/test_*.py")):
        for name, value in vars(importlib.import_module(path.stem)).items():
            is_case = isinstance(value, type) and issubclass(value, unittest.TestCase)
            has_tests = is_case and unittest.defaultTestLoader.getTestCaseNames(value)
            if has_tests and value.__module__ == path.stem:
                print(f"{path.stem}.{name}", *labels(path.stem, value))


def preload_sanitizer():
    """Restarts Python with ASan's runtime preloaded, without which a test could not load an
    instrumented library. The restarted Python takes the variables out of its environment again,
    since the programs that tests start bring their own runtime."""
    needed = importlib.import_module("support").python_sanitizer()
    if not needed.items() <= os.environ.items():
        os.execle(sys.executable, sys.executable, *sys.argv, os.environ | needed)
    for name in needed:
        del os.environ[name]


def run_tests():
    if (UPSTREAM / "installed").exists() and Path(sys.prefix).resolve() != UPSTREAM.resolve():
        os.execl(UPSTREAM / "bin/python", str(UPSTREAM / "bin/python"), *sys.argv)
    preload_sanitizer()
    result = unittest.main(module=None, testRunner=Runner, exit=False, verbosity=2).result
    if not result.wasSuccessful():
        return 1
    if result.passed:
        return 0
    return ALL_SKIPPED if result.skipped else 1


sys.path[:1] = [str(TESTS / "suite"), str(TESTS / "support")]
sys.exit(list_classes() if sys.argv[1:] == ["--list"] else run_tests())
