"""The head finds the best token without reading all of its weights, and is never wrong for it."""

from quantised import HEADS
from support import ROOT, Case, compiler_for, kernels_here, slow, succeed


@slow
class Best(Case):
    def check(self, ids, **keys):
        """Returns the logits of the program."""
        program = self.build(**keys, outputs=["executable", "static"])
        folder, source = program.parent, ROOT / "tests/clients/best.c"
        client = folder / "client"
        compiler = compiler_for(keys["kernels"])
        succeed(
            *compiler, source, f"-I{folder}/src", folder / "libmodel.a", "-pthread", "-o", client
        )
        self.assertGreater(int(succeed(client).out), 100, "ties")
        split = "head_bounds" in (folder / "src/matrices.c").read_text()
        self.assertEqual(split, keys["kernels"].startswith("avx"))
        return self.logits(program, ids)

    def test_ties_and_masks_on_split_and_whole_heads(self):
        for case in HEADS:
            keys = case.write(self.folder())
            logits = [self.check(case.ids(), **keys, kernels=k) for k in kernels_here()]
            self.assertEqual(len({path.read_bytes() for path in logits}), 1)
            self.assertLess(case.error(logits[0]), case.bound())
