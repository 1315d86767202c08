"""Each fuzzer's seeds, and the inputs that once broke it."""

import sys

from support import BUILD, ROOT, Case, succeed

FUZZ = ROOT / "tests/fuzz"


class Replay(Case):
    def replay(self, folders):
        self.assertTrue(folders)
        for folder in folders:
            with self.subTest(folder.name):
                inputs = sorted(folder.iterdir())
                fuzzer = BUILD / "fuzzers" / folder.name
                result = succeed(fuzzer, "-timeout=20", *inputs, cwd=self.folder())
                for path in inputs:
                    self.assertIn(f"Executed {path} ", result.err)

    def test_saved_inputs(self):
        self.replay(list(FUZZ.glob("found/*")))

    def test_seeds(self):
        corpus, support = self.folder(), str(ROOT / "tests/support")
        succeed(sys.executable, FUZZ / "seeds.py", corpus, env={"PYTHONPATH": support})
        seeded, built = ({path.name for path in p.iterdir()} for p in (corpus, BUILD / "fuzzers"))
        self.assertEqual(seeded, built)
        self.replay(list(corpus.iterdir()))
