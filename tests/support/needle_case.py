"""The base class of tests that compare a build of a Needle archive with upstream's results."""

import json

from archives import ARCHIVES
from arrays import load_npy, relative_error
from support import Case, archive, kernels_here, succeed
from texts import ALL_TEXTS


def errors(actual, expected):
    """Of all the logits, and of the worst row."""
    (a, (count, size)), (b, _) = load_npy(actual), load_npy(expected)
    rows = (slice(i * size, (i + 1) * size) for i in range(count))
    return relative_error(a, b), max(relative_error(a[row], b[row]) for row in rows)


class NeedleCase(Case):
    def check(self, name, label=None, fast_heads=True, **keys):
        """float32 against upstream's logits, and the default arithmetic against that."""
        path, case = archive(name), ARCHIVES[name]
        expected = json.loads(path.with_suffix(".json").read_text())
        exact, fast = (self.build(weights=path, **keys, **k) for k in ({"dtype": "float32"}, {}))
        self.assertEqual(json.loads(succeed(fast, "--info").out)["kv_window"], expected["window"])
        for sink in case.sinks[-1:] if label else case.sinks:
            reference = self.logits(exact, case.ids(), "--sink", sink)
            self.assert_close(reference, path.with_name(f"{label or name}-{sink}"))
            overall, worst = errors(self.logits(fast, case.ids(), "--sink", sink), reference)
            print(f"{label or name}, sink {sink}: {overall:.4f}, worst row {worst:.4f}")
            self.assertLess(overall, 0.025)
            self.assertLess(worst, 0.04)
        if heads := expected.get(label or name):
            ids = self.file("ids.txt", str(case.ids()[:150]))
            for program, bound in [(exact, 1e-4)] + [(fast, 0.05)] * fast_heads:
                ours = json.loads(succeed(program, "--ids", ids, "--sink", sink, "--heads").out)
                self.assertAlmostEqual(
                    ours["confidence_logit"],
                    heads["confidence_logit"],
                    delta=bound * max(1, abs(heads["confidence_logit"])),
                )
                self.assertLess(relative_error(ours["embedding"], heads["embedding"]), bound)
        for text, ids in zip(ALL_TEXTS, expected["texts"], strict=True):
            self.assertEqual(
                succeed(fast, "--tokenize", stdin=text).out.split(), list(map(str, ids))
            )
        return fast

    def check_same_bits(self, name, flashes, **keys):
        ids = ARCHIVES[name].ids()
        for flash in flashes:
            outputs = set()
            for kernels in kernels_here():
                tiles = {"tiles": {"rows": 16, "tokens": 3}} if kernels == "portable" else {}
                program = self.build(
                    weights=archive(name), kernels=kernels, flash=flash, **tiles, **keys
                )
                for threads, batch in (1, 1), (2, 7), (3, 600), (1, 129):
                    flags = ["--sink", 70, "--threads", threads, "--batch", batch]
                    outputs.add(self.logits(program, ids, *flags).read_bytes())
            self.assertEqual(len(outputs), 1)
