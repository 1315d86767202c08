"""Needle models against upstream's JAX model, on archives from upstream's exporter."""

import json
import re
import struct

from archives import ARCHIVES
from needle_case import NeedleCase, errors
from support import (
    CC,
    NEEDLEGEN,
    ROOT,
    Case,
    archive,
    require_hub,
    run,
    slow,
    succeed,
)


class Mixed(NeedleCase):
    def test_every_width_in_one_archive_that_is_72_wide(self):
        self.check("mixed")

    def test_one_row_of_scores_at_a_time(self):
        self.check("mixed", flash=False)

    def test_the_checks_notice_mistakes(self):
        source, ids = self.emit(weights=archive("mixed")), ARCHIVES["mixed"].ids()
        reference = self.logits(self.build(weights=archive("mixed"), dtype="float32"), ids)
        layers = {path: path.read_text() for path in source.glob("layer_*.c")}
        for old, new in [
            ("#include", "#include"),
            ("end > 16 ? end - 16", "end > 17 ? end - 17"),
            ("state->cache_01[index]", "state->cache_01[0]"),
            ("model_engram_add(", "if (0) model_engram_add("),
        ]:
            self.assertTrue(any(old in text for text in layers.values()), old)
            for path, text in layers.items():
                path.write_text(text.replace(old, new))
            succeed("make", "-C", source, f"CC={' '.join(CC)}")
            overall, worst = errors(self.logits(source / "build/model", ids), reference)
            self.assertEqual(overall < 0.025 and worst < 0.04, old == new, (new, overall, worst))


@slow
class SameBits(NeedleCase):
    def test_kernels_tiles_threads_and_batches(self):
        self.check_same_bits("mixed", [True, False])


class Third(NeedleCase):
    def test_needle_3_and_two_rungs(self):
        whole = self.check("third")
        for depth in ARCHIVES["third"].rungs:
            rung = self.check("third", f"third{depth}", num_layers=depth)
            self.assertEqual(len(list(rung.parent.glob("src/layer_*.c"))), depth)
            self.assertLess(*((p.parent / "src/weights.bin").stat().st_size for p in (rung, whole)))

    def test_what_is_refused(self):
        self.assert_refused(self.spec(weights=archive("third"), num_layers=1), "lowest rung")
        self.assert_refused(
            self.spec(weights=archive("mixed"), num_layers=2), "num_layers is 2 here, but 3"
        )
        data = bytearray(archive("third").read_bytes())
        data[196 + 28 * 4 + 44 * (struct.unpack_from("<I", data, 4)[0] - 1)] = 1
        self.assert_refused(self.file("whistle.cact", bytes(data)), "audio input", "speech model")


@slow
class ThirdSameBits(NeedleCase):
    def test_kernels_tiles_threads_and_batches(self):
        self.check_same_bits("third", [True], num_layers=3)

    def test_portable_matrices_stay_small(self):
        """Their size stands for their compile time: half a megabyte takes half a minute."""
        source = self.emit(weights=archive("third"), kernels="portable")
        succeed("make", "-C", source, "obj/matrices.o")
        self.assertLess((source / "obj/matrices.o").stat().st_size, 300_000)


class ThirdOneBit(NeedleCase):
    def test_without_taps_and_with_a_router(self):
        self.check("1-bit")


@slow
class Widths(NeedleCase):
    def test_each_with_its_own_sharing_of_heads(self):
        for name in "2-bit", "3-bit", "4-bit", "ternary":
            with self.subTest(name):
                self.check(name)


@slow
class Geometries(NeedleCase):
    def test_three_lanes_150_wide(self):
        self.check("odd")

    def test_one_lane_no_engram_and_the_budget_window(self):
        self.check("plain")

    def test_groups_too_short_for_four_planes(self):
        self.check("group-16")


@slow
class Preset(NeedleCase):
    def test_12_heads_over_6(self):
        self.check("12-6")


class RealCase(Case):
    def check(self, name):
        spec = ROOT / f"models/{name}.yaml"
        require_hub(spec)
        flags = [
            "--tools",
            ROOT / "models/tiny-home/tools.json",
            "--prompt",
            "Set a timer for 5 minutes",
        ]
        calls = json.loads(succeed(self.compile(spec), *flags).out)["function_calls"]
        self.assertEqual(calls, [{"name": "start_timer", "arguments": {"minutes": 5}}])


@slow
class RealNeedle2(RealCase):
    def test_a_call(self):
        self.check("needle2")


@slow
class RealNeedle3(RealCase):
    def test_a_call(self):
        self.check("needle3")


class Presets(Case):
    def test_only_num_kv_heads_changes(self):
        for name, heads in ("needle-512", 8), ("needle-768", 12):
            text = (ROOT / f"models/{name}.yaml").read_text()
            for shared in 1, 4, heads:
                spec = self.file(
                    "m.yaml", re.sub(r"num_kv_heads: \d+", f"num_kv_heads: {shared}", text)
                )
                self.assertEqual(self.inspect(spec)["bandwidth_reduction"], heads // shared)

    def test_random_weights_answer(self):
        shape = {
            "d_model": 64,
            "num_heads": 4,
            "num_kv_heads": 1,
            "num_layers": 3,
            "engram_slots": 9,
        }
        keys = {"architecture": "needle2", "weights": "random", "vocab_size": 300, **shape}
        exact, fast = (self.build(**keys, **more) for more in ({"dtype": "float32"}, {}))
        ids = range(300)
        self.assertLess(errors(self.logits(fast, ids), self.logits(exact, ids))[0], 0.025)


class BadArchives(Case):
    DIRECTORY, RECORD = 120 + 28 * 4, 44

    def setUp(self):
        self.good = archive("mixed").read_bytes()

    def patched(self, offset, layout, *values):
        data = bytearray(self.good)
        struct.pack_into(layout, data, offset, *values)
        return self.file("bad.cact", bytes(data))

    def field(self, record, offset):
        return self.DIRECTORY + record * self.RECORD + offset

    def test_cut(self):
        for size, place in (100, "the header"), (300, "the directory"), (30000, "tensor layer0."):
            self.assert_refused(
                self.file("cut.cact", self.good[:size]), "cut.cact", place, "is cut"
            )
        self.assert_refused(self.file("cut.cact", self.good[:-1]), "tensor tokenizer", "is cut")

    def test_another_tag(self):
        self.assert_refused(self.patched(0, "<I", 0x05E12A82), "0x05E12A82", "older", "0x05E12A83")
        self.assert_refused(self.file("lfs.cact", "version https://git-lfs"), "Git LFS")

    def test_header(self):
        self.assert_refused(self.patched(16, "<I", 4), "kv_bits 4")
        self.assert_refused(self.patched(24, "<I", 2**31), "d_model", "must be from")
        self.assert_refused(
            self.patched(20, "<I", 401), "tensor embedding", "the header makes it 401"
        )

    def test_records(self):
        for offset, layout, values, cause in [
            (20, "<Q", [2**64 - 8], "overflows"),
            (20, "<Q", [0], "overlap"),
            (28, "<Q", [64], "its record gives 64"),
            (4, "<II", [2**32 - 1, 2**32 - 1], "its shape is"),
            (40, "<I", [7], "its width is 7"),
            (36, "<I", [100], "group size"),
        ]:
            bad = self.patched(self.field(2, offset), layout, *values)
            self.assert_refused(bad, "tensor layer0.q_proj", cause)

    def test_scales_that_are_not_finite(self):
        start, size = struct.unpack_from("<QQ", self.good, self.field(2, 20))
        self.assert_refused(self.patched(start + size - 2, "<H", 0x7E00), "q_proj", "not finite")

    def test_tensors_left_over(self):
        count = struct.unpack_from("<I", self.good, 4)[0]
        self.assert_refused(self.patched(self.field(count - 1, 0), "<B", 1), "left over")

    def test_a_spec_that_disagrees(self):
        weights = archive("mixed")
        self.assert_refused(
            self.spec(weights=weights, num_kv_heads=1), "num_kv_heads is 1 here, but 2"
        )
        self.assert_refused(self.spec(weights=weights, dtype="int8"), "keep their own widths")
        self.assert_fails(run(NEEDLEGEN, self.spec(weights=weights, sha256="0" * 64)), "SHA-256")
