"""Specs, weights and command lines that must be refused, and specs as people save them."""

import json
import random
import struct

from checkpoints import LLAMA, llama_tensors, write_llama
from support import NEEDLEGEN, ROOT, Case, run

GOOD = "architecture: attention\nweights: random\nd_model: 96\nnum_heads: 12\n"
LLAMA_SPEC = GOOD.replace("attention", "llama") + "vocab_size: 10\n"


class Specs(Case):
    def test_errors_name_the_place_and_the_cause(self):
        for line, place, cause in [
            ("num_kv_heads: 5", "5:15", "num_heads (12) must be a multiple of num_kv_heads (5)"),
            ("num_kv_head: 6", "5:1", "the nearest is 'num_kv_heads'"),
            ("D_Model: 96", "5:1", "d_model is repeated"),
            ("num_kv_heads: 0", "5:15", "from 1 to 128"),
            ("num_kv_heads: -3", "5:15", "whole number"),
            ("seed: 99999999999999999999", "5:7", "whole number"),
            ("num_kv_heads:", "5:14", "has no value"),
            ("kv_bits: 4", "5:10", "8, 16 or 32"),
            ("flash: maybe", "5:8", "true or false"),
            ("tiles: {row: 3}", "5:9", "'tiles.rows'"),
            ("tiles: 3", "5:8", "a mapping"),
            ("tiles: {rows: [[[1]]]}", "5:15", "no nested list"),
            ("outputs: []", "5:10", "empty"),
            ("outputs: [static, dll]", "5:19", "executable, static"),
            ("name: a;b", "5:7", "letters, digits"),
            ('name: "a\\0"', "5:7", "NUL"),
            ("name: src", "5:7", "folder"),
            ("seed: &a 1\nkv_bits: *a", "6:10", "aliases"),
            ("---\na: 1", "5:1", "one YAML document"),
            ("# é\nflash: [", "6:8", "no nested list"),
            ("\tflash: true", "5:1", "not valid YAML"),
            ("attn_dim: 100", "4:12", "multiple of num_heads"),
            ("vocab_size: 10", "5:13", "has no vocab_size"),
            ("target: toaster", "5:9", "unknown target"),
            ("kernels: mmx", "5:10", "portable"),
        ]:
            with self.subTest(line):
                spec = self.file("bad.yaml", f"{GOOD}{line}\n")
                self.assert_refused(spec, f"{spec}:{place}: ", cause)

    def test_whole_files(self):
        for text, cause in [
            ("", "a spec is a mapping"),
            ("d_model: 8", "'weights' is required"),
            ("weights: nowhere", "no file or folder"),
            ("weights: hf:../../x", "hf:OWNER/NAME"),
            ("weights: random", "architecture"),
            (GOOD + "#" * 70000, "64 KiB"),
            ("tiles: " + "[" * 60000, "no nested list"),
            (
                LLAMA_SPEC + "num_layers: 512\nhead_dim: 256\nnum_kv_heads: 1",
                "too much unrolled code",
            ),
            (LLAMA_SPEC + "num_layers: 400\nmax_seq_len: 1000000", "16 GiB"),
            (
                LLAMA_SPEC.replace("96", "3072") + "num_layers: 20\noutputs: [static]",
                "past the limit of 2000000000",
            ),
            (LLAMA_SPEC.replace("96", "3072") + "num_layers: 100", "past the limit of 9000000000"),
        ]:
            with self.subTest(cause):
                self.assert_refused(self.file("bad.yaml", text), "bad.yaml", cause)

    def test_a_spec_as_people_save_it(self):
        text = (ROOT / "models/gqa.yaml").read_text()
        expected = self.inspect(self.file("gqa.yaml", text))
        for content in (
            text.replace("\n", "\r\n").encode("utf-8-sig"),
            text.encode("utf-16"),
            text.upper(),
            text.replace("768", '"768"').replace("false", "'No'"),
        ):
            self.assertEqual(self.inspect(self.file("GQA.YAML", content)), expected)

    def test_a_spec_must_agree_with_its_weights(self):
        folder = write_llama(self.folder(), LLAMA["small"])
        self.assert_refused(self.spec(weights=folder, num_heads=8), ":2:12:", "8 here, but 4 in")
        self.assert_refused(self.spec(weights=folder, rope_theta=7), ":2:13:", "5000")
        self.assert_refused(self.spec(weights=folder, max_seq_len=513), "past the model's 512")
        self.assert_refused(self.spec(weights=folder, sha256="00"), "the SHA-256 of")
        self.assertEqual(self.inspect(self.spec(weights=folder, max_seq_len=9))["max_seq_len"], 9)

    def test_usage(self):
        for words in (
            [],
            ["a", "b"],
            ["--nope", "a"],
            ["a", "-j", "0"],
            ["a", "--json"],
            ["a", "-o"],
        ):
            self.assert_fails(run(NEEDLEGEN, *words), "usage:", status=2)
        self.assert_refused("absent.yaml", "absent.yaml: No such file")


class Safetensors(Case):
    def setUp(self):
        self.checkpoint = write_llama(self.folder(), LLAMA["small"])
        self.path = self.checkpoint / "model.safetensors"
        self.whole = self.path.read_bytes()
        self.start = 8 + struct.unpack_from("<Q", self.whole)[0]

    def changed(self, **fields):
        header = json.loads(self.whole[8 : self.start])
        header["model.norm.weight"] |= fields
        text = json.dumps(header).encode()
        return struct.pack("<Q", len(text)) + text + self.whole[self.start :]

    def test_cut_or_inconsistent(self):
        size = len(self.whole) - self.start
        for content, cause in [
            (b"", "the file is cut"),
            (self.whole[:100], "its header claims"),
            (self.whole[:-1], "tensor model.norm.weight: the file is cut"),
            (self.whole + b"x", "follow the last tensor"),
            (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
            (self.whole.replace(b'"shape":', b'"shape" ', 1), "expected ':'"),
            (self.changed(dtype="I32"), "tensor model.norm.weight: its dtype is I32"),
            (self.changed(dtype="F16"), "need 80 bytes, but its offsets give 160"),
            (self.changed(shape=[2**62, 8]), "its shape is"),
            (self.changed(data_offsets=[size - 164, size]), "overlap"),
            (self.changed(data_offsets=[size - 156, size]), "gap"),
            (self.changed(data_offsets=[size, 2**64 - 1]), "data_offsets must be"),
        ]:
            with self.subTest(cause):
                self.path.write_bytes(content)
                self.assert_refused(self.checkpoint, self.path, cause)

    def test_a_value_that_is_not_finite(self):
        tensors = llama_tensors(LLAMA["small"])
        tensors["model.layers.1.mlp.up_proj.weight"].values[77] = float("inf")
        write_llama(self.checkpoint, LLAMA["small"], tensors)
        result = run(NEEDLEGEN, self.checkpoint, "--emit-c", "-o", self.folder())
        self.assert_fails(result, "layers.1.mlp.up_proj.weight: value 77 is not finite")

    def test_damaged_headers_never_crash(self):
        chance = random.Random(1)
        for _ in range(150):
            content = bytearray(self.whole)
            content[chance.randrange(self.start)] = chance.choice(b'09-[]{}",:\\\0\xff')
            self.path.write_bytes(content)
            result = run(NEEDLEGEN, "inspect", self.checkpoint)
            if result.returncode:
                self.assert_fails(result, self.path)
