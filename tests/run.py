#!/usr/bin/env python3
"""Runs tests of suite/ by name, after `make test-programs`: `tests/run.py test_hub.Class`."""

import os
import sys
import unittest
from pathlib import Path

TESTS = Path(__file__).resolve().parent
UPSTREAM = TESTS.parent / "build/upstream"
SKIPPED = 77

if (UPSTREAM / "installed").exists() and Path(sys.prefix).resolve() != UPSTREAM.resolve():
    os.execl(UPSTREAM / "bin/python", str(UPSTREAM / "bin/python"), *sys.argv)
sys.path[:1] = [str(TESTS / "suite"), str(TESTS / "support")]
outcome = unittest.main(module=None, exit=False, verbosity=2).result
if not outcome.wasSuccessful() or not (outcome.testsRun or outcome.skipped):
    sys.exit(1)
sys.exit(SKIPPED if outcome.skipped else 0)
