"""Calibrated int4 on small models. test_released_four_bits.py has it on real weights."""

import json
import platform

from checkpoints import (
    FIXTURES,
    LLAMA,
    Tensor,
    llama_config,
    llama_tensors,
    noise,
    token_ids,
    write_llama,
    write_tokenizer,
)
from support import BUILD, CC, NEEDLEGEN, SANITIZE, Case, run, slow, succeed
from texts import tokenizer_variant

WIDTH, VOCABULARY, RANK = 128, 640, 12
CONFIG = llama_config(4, 2, WIDTH, vocab_size=VOCABULARY, tie_word_embeddings=False)
IDS = token_ids(200, VOCABULARY)
PROSE = (FIXTURES / "prose.txt").read_text()


def trained_alike():
    """As in a trained model, the inputs of a matrix keep to a few directions."""
    shares = noise("shares", (VOCABULARY, RANK), 1).values
    directions = noise("directions", (WIDTH, RANK), 1).values
    rows = [shares[at : at + RANK] for at in range(0, len(shares), RANK)]
    columns = [directions[at : at + RANK] for at in range(0, len(directions), RANK)]
    values = [sum(a * b for a, b in zip(r, c, strict=True)) for r in rows for c in columns]
    return llama_tensors(CONFIG) | {
        "model.embed_tokens.weight": Tensor((VOCABULARY, WIDTH), values)
    }


@slow
class Calibration(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.weights = write_llama(cls.folder(), CONFIG, trained_alike())
        write_tokenizer(cls.weights, tokenizer_variant("plain"), None)
        cls.cache = cls.folder()
        cls.exact = cls.logits(cls.build(weights=cls.weights, dtype="float32"), IDS)

    def make(self, *flags, cache=None, out=None, runner=(), **keys):
        """The result, with the output folder."""
        spec, out = self.spec(weights=self.weights, dtype="int4", **keys), out or self.folder()
        env = {"NEEDLEGEN_CACHE": str(cache or self.cache)}
        result = succeed(*runner, NEEDLEGEN, spec, "-o", out, "--cc", " ".join(CC), *flags, env=env)
        result.folder, result.calibrated = out, "calibrating" in result.err
        result.blob = (out / "src/weights.bin").read_bytes()
        return result

    def measure(self, **keys):
        program = self.make(**keys).folder / "model"
        kl = succeed(BUILD / "tests/divergence", self.exact, self.logits(program, IDS)).out
        return json.loads(succeed(program, "--info").out), float(kl)

    def test_it_is_closer_at_the_same_size_and_more_bits_are_closer_still(self):
        plain, plain_kl = self.measure(calibration="None")
        default, default_kl = self.measure()
        self.assertLessEqual(default["weight_bytes"], plain["weight_bytes"])
        self.assertLess(default_kl, plain_kl / 2)
        bits = default["bits_per_weight"] + 0.6
        wider, wider_kl = self.measure(bits=bits)
        self.assertTrue(bits - 0.3 < wider["bits_per_weight"] <= bits, wider)
        self.assertLess(wider_kl, default_kl * 0.75)

    def test_any_machine_gives_the_same_bytes(self):
        runner = ["qemu-x86_64", "-cpu", "qemu64"] * (
            platform.machine() == "x86_64" and not SANITIZE
        )
        other = self.make("--emit-c", "-j", 3, cache=self.folder(), runner=runner, name="other")
        self.assertTrue(other.calibrated)
        self.assertEqual(other.blob, self.make("--emit-c").blob)

    def test_the_cache_serves_other_settings_and_is_checked(self):
        cache = self.folder()
        first = self.make("--emit-c", cache=cache)
        again = self.make("--emit-c", cache=cache, bits=7, tiles={"rows": 16}, max_seq_len=300)
        self.assertEqual((first.calibrated, again.calibrated), (True, False))
        (kept,) = cache.glob(".calibrations/*/rounded.bin")
        kept.write_bytes(kept.read_bytes()[:-9] + bytes(9))
        mended = self.make("--emit-c", cache=cache)
        self.assertEqual((mended.calibrated, mended.blob), (True, first.blob))
        env = {"NEEDLEGEN_CACHE": str(cache)}
        (listed,) = json.loads(succeed(NEEDLEGEN, "cache", "--json", env=env).out)["models"]
        self.assertEqual(listed["name"], str(self.weights.resolve()))
        self.assertGreater(listed["calibration_bytes"], kept.stat().st_size)
        succeed(NEEDLEGEN, "cache", "remove", self.weights, env=env)
        self.assertFalse(kept.parent.exists())

    def test_the_users_text(self):
        cache, text = self.folder(), self.file("text.txt", PROSE[:500])
        first = self.make("--emit-c", cache=cache, calibration=text)
        (used,) = cache.glob(".calibrations/*/text.txt")
        self.assertIn(PROSE[:200].encode(), used.read_bytes())
        saved = self.file("saved.txt", PROSE[:500].replace("\n", "\r\n").encode("utf-8-sig"))
        self.assertEqual(self.make("--emit-c", cache=cache, calibration=saved).blob, first.blob)
        text.write_text(PROSE)
        longer = self.make("--emit-c", cache=cache, out=first.folder, calibration=text)
        self.assertNotEqual(longer.blob, first.blob)

    def test_refusals(self):
        bare = write_llama(self.folder(), LLAMA["small"])
        text = self.file("text.txt", "Some words.")
        for keys, *words in (
            ({"calibration": "slef"}, "model.yaml:3:", "self, none or a text file"),
            ({"calibration": self.file("empty.txt", "\n")}, "empty.txt", "no text"),
            ({"calibration": self.file("wide.txt", "a".encode("utf-16"))}, "wide.txt:1:1", "UTF-8"),
            ({"calibration": text, "weights": bare}, "tokenizer"),
            ({"calibration": "self", "dtype": "int8"}, "dtype: int4"),
            ({"calibration": "none", "bits": 6}, "calibrated int4"),
            ({"bits": 4}, "at least"),
        ):
            spec = self.spec(**{"weights": self.weights, "dtype": "int4"} | keys)
            self.assert_fails(run(NEEDLEGEN, "inspect", spec), *words)
