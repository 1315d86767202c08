"""GGUF files. Most tests compare the generated sources with those of the same checkpoint."""

import hashlib
import itertools
import json
import math
import os
import random
import re
import struct

from checkpoints import (
    LLAMA,
    LLAMA_TOKENS,
    SAMPLED,
    Tensor,
    encode,
    llama_config,
    llama_tensors,
    token_ids,
    write_llama,
    write_tokenizer,
)
from devices import DeviceCase
from gguf_case import KEPT, WIDE, GgufCase
from gguf_files import Model, Stored, convert, convert_tokenizer, interleave
from hub_case import HubCase
from support import NEEDLEGEN, native_kernels, need, run, slow, snapshot, succeed
from texts import TEMPLATES, tokenizer_variant

SMALL = LLAMA["small"]
EMBEDDING = "token_embd.weight"
STACKS = {"attn_qkv_gate": ("attn_qkv", "attn_gate"), "ssm_beta_alpha": ("ssm_beta", "ssm_alpha")}


def chatting():
    tokenizer = convert_tokenizer(tokenizer_variant("plain"), TEMPLATES["chatml"])
    return convert(SAMPLED).changed(tokenizer)


def exact_tensors(config):
    """Such that what the converter does to them can be undone exactly. It adds 1 to some vectors,
    and stores the exponential of A_log."""
    tensors = llama_tensors(config)
    for name, (shape, values) in tensors.items():
        if name.endswith("A_log"):
            values[:] = [round(v * 8) / 8 - 8 for v in values]
        elif len(shape) == 1:
            values[:] = [round(v * 1024) / 1024 for v in values]
    return tensors


class Families(GgufCase):
    def test_each_is_its_checkpoint(self):
        as_released = {"gemma3": {"query_pre_attn_scalar": 16}, "mistral": {"sliding_window": None}}
        for name in "untied", "qwen2", "qwen3", "gemma3", "mistral", "smollm3", "granite", "lfm2":
            with self.subTest(name):
                config = LLAMA[name] | as_released.get(name, {})
                tensors = exact_tensors(config)
                keys = {"architecture": name} if name == "mistral" else {}
                self.assert_same(
                    self.sources(self.gguf(convert(config, tensors)), **keys),
                    self.sources(write_llama(self.folder(), config, tensors)),
                )

    def test_qwen3_5_gemma_4_and_lfm3_are_their_checkpoints(self):
        for name in "qwen3.5-grouped", "gemma4-e2b", "gemma4-e4b", "lfm3":
            with self.subTest(name):
                tensors = exact_tensors(LLAMA[name])
                self.assert_same(
                    self.sources(self.gguf(convert(LLAMA[name], tensors))),
                    self.sources(write_llama(self.folder(), LLAMA[name], tensors)),
                )

    def test_qwen3_5_with_stacked_matrices_and_a_draft_layer(self):
        model = convert(LLAMA["qwen3.5-grouped"])
        expected = self.sources(self.gguf(model))
        for layer, (whole, parts) in itertools.product((0, 2), STACKS.items()):
            top, bottom = (model.tensors.pop(f"blk.{layer}.{part}.weight") for part in parts)
            shape = top.shape[0] + bottom.shape[0], top.shape[1]
            model.tensors[f"blk.{layer}.{whole}.weight"] = Stored(shape, 0, top.data + bottom.data)
        model.tensors["blk.3.nextn.enorm.weight"] = model.tensors["output_norm.weight"]
        keys = {"block_count": 4, "nextn_predict_layers": 1, "attention.recurrent_layers": None}
        model = model.changed({f"qwen35.{key}": value for key, value in keys.items()})
        self.assert_same(self.sources(self.gguf(model)), expected)

    def test_lfm3_without_its_gates_and_second_norms(self):
        config = LLAMA["lfm3"] | {"use_attention_gate": False, "use_sandwich_norm": False}
        tensors = {n: t for n, t in llama_tensors(config).items() if not re.search("post_|gate", n)}
        self.assert_same(
            self.sources(self.gguf(convert(config, tensors))),
            self.sources(write_llama(self.folder(), config, tensors)),
        )

    def test_the_rope_of_llama_3(self):
        model = convert(LLAMA["llama3"] | {"rope_scaling": None})
        turns = (64 / (2 * math.pi * 5000 ** (i / 12)) for i in range(12))
        kept = (min(max((turn - 1) / 3, 0), 1) for turn in turns)
        divisors = encode([1 / (k + (1 - k) / 8) for k in kept], "F32")
        model.tensors["rope_freqs.weight"] = Stored((12,), 0, divisors)
        program = self.build(weights=self.gguf(model), dtype="float32")
        self.assert_close(self.logits(program, token_ids(LLAMA_TOKENS, 101)), "llama/llama3")

    def test_a_head_that_is_the_embedding_again(self):
        model = convert(SMALL)
        expected = self.inspect(self.gguf(model))
        model.tensors["output.weight"] = model.tensors[EMBEDDING]
        self.assertEqual(self.inspect(self.gguf(model)), expected)


class Types(GgufCase):
    def random_blocks(self, name, rows):
        """Any bits make a block, but for those that make its scales too large."""
        gguf, np = need("gguf"), need("numpy")
        kind = gguf.GGMLQuantizationType[name]
        columns, size = gguf.GGML_QUANT_SIZES[kind]
        count = rows * 256 // columns
        data = random.Random(f"{name} {rows}").randbytes(4 * count * size)
        blocks = np.frombuffer(data, np.uint8).reshape(-1, size)
        with np.errstate(all="ignore"):
            blocks = blocks[np.abs(gguf.dequantize(blocks, kind)).max(axis=1) < 1e4][:count]
        values = gguf.dequantize(blocks, kind).flatten().tolist()
        return Stored((rows, 256), int(kind), blocks.tobytes()), Tensor((rows, 256), values)

    def test_each_decodes_as_the_gguf_package_does(self):
        names = ["F16", "BF16", "Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "IQ4_NL", "IQ4_XS"]
        names += [f"Q{bits}_K" for bits in range(2, 7)]
        config = llama_config(2, 1, 256, head_dim=8, intermediate_size=8, vocab_size=8)
        config["num_hidden_layers"] = len(names)
        tensors = llama_tensors(config)
        model = convert(config, tensors)
        for layer, name in enumerate(names):
            stored, tensor = self.random_blocks(name, 16)
            model.tensors[f"blk.{layer}.attn_q.weight"] = interleave(stored, 2)
            tensors[f"model.layers.{layer}.self_attn.q_proj.weight"] = tensor
        self.assert_same(
            self.sources(self.gguf(model)),
            self.sources(write_llama(self.folder(), config, tensors)),
        )

    def test_the_types_of_few_bits_and_every_point_of_their_grids(self):
        """An embedding of this size has each of IQ1's 2,048 points some 16 times."""
        rows, np = 1024, need("numpy")
        config = llama_config(1, 1, 256, head_dim=2, intermediate_size=2, num_hidden_layers=1)
        model = convert(config | {"vocab_size": 1})
        model.tensors["output.weight"] = Stored((rows, 256), 1, bytes(rows * 512))
        grids = "IQ1_S", "IQ1_M", "IQ2_XXS", "IQ2_XS", "IQ2_S", "IQ3_XXS", "IQ3_S"
        for name in *grids, "TQ1_0", "TQ2_0", "MXFP4":
            model.tensors[EMBEDDING], tensor = self.random_blocks(name, rows)
            decoded = self.sources(self.gguf(model))
            model.tensors[EMBEDDING] = Stored((rows, 256), 0, np.float32(tensor.values).tobytes())
            with self.subTest(name):
                self.assert_same(decoded, self.sources(self.gguf(model)))


class KeptSize(GgufCase):
    def test_each_type_builds_to_its_own_size(self):
        for name in KEPT:
            model = self.quantised(name, config=WIDE | {"vocab_size": 128})
            figures = self.inspect(self.gguf(model))
            size = sum(len(tensor.data) for tensor in model.tensors.values())
            self.assertTrue(1 <= figures["weight_bytes"] / size < 1.04, name)
            self.assertEqual(figures["dtype"], "int4" if re.search("Q[34]", name) else "int8")

    def test_it_says_whether_the_weights_are_kept(self):
        path = self.gguf(self.quantised("Q4_K"))
        for dtype, kept in ("int4", True), ("int8", False):
            result = succeed(NEEDLEGEN, "inspect", self.spec(weights=path, dtype=dtype))
            self.assertEqual("the file's own" in result.out, kept)
            self.assertEqual("rounded a second time" in result.err, not kept)

    def test_a_scale_that_is_not_a_number(self):
        model, key = self.quantised("Q4_K"), "blk.0.ffn_down.weight"
        data = model.tensors[key].data
        model.tensors[key] = model.tensors[key]._replace(data=data[:146] + b"\0\x7c" + data[148:])
        result = run(NEEDLEGEN, self.gguf(model), "-o", self.folder(), "--emit-c")
        self.assert_fails(result, "model.gguf", key, "256")


@slow
class KeptIntegers(GgufCase, DeviceCase):
    """test_cross_gguf.py has every type alone, and every instruction set."""

    def test_a_mixture_has_only_the_activations_error_and_the_same_bits_on_arm(self):
        """Activations of 8 bits are 0.5% off, and ten matrices add up like noise."""
        names = "Q6_K", "Q4_K", "Q5_K", "IQ4_XS", "Q4_0", "Q5_1", "F32", "Q3_K"
        path = self.gguf(self.quantised(*names, config=WIDE | {"tie_word_embeddings": True}))
        self.assertLess(self.kept_error(path, kernels=native_kernels()[-1]), 0.03)
        self.check(
            "linux-arm64", {"qemu-aarch64": "i8mm"}, [{"weights": path, "kernels": "i8mm"}], 40
        )


class Text(GgufCase):
    def test_the_tokenizer_the_chat_and_the_sampling_are_the_checkpoints(self):
        folder = write_llama(self.folder(), SAMPLED)
        write_tokenizer(folder, tokenizer_variant("plain"), TEMPLATES["chatml"])
        (folder / "generation_config.json").write_text(
            '{"do_sample": true, "temperature": 0.5, "top_k": 9, "eos_token_id": [2, 0]}'
        )
        path = self.gguf(
            chatting().changed({"general.sampling.temp": 0.5, "general.sampling.top_k": 9})
        )
        for stray in "chat_template.jinja", "config.json", "adapter_config.json":
            path.with_name(stray).write_text("{{")
        self.assert_same(self.sources(path), self.sources(folder))

    def test_sentencepiece_with_its_scores_and_without(self):
        self.check_vocabulary("llama-spm")
        self.check_vocabulary("llama-spm", scores=[-1000.0] * 32000)


class Files(GgufCase):
    def test_parts_and_a_name_without_an_extension(self):
        model, folder = convert(SMALL), self.folder()
        expected = self.sources(self.gguf(model))
        for name, data in model.split(3).items():
            (folder / name).write_bytes(data)
        first, second, third = sorted(folder.iterdir())
        for path in first, third:
            self.assert_same(self.sources(path), expected)
        self.assert_refused(self.spec(weights=first, sha256="0" * 64), "sha256 is for one file")
        self.assert_refused(second.rename(folder / "a.gguf"), "part 2 of 3", "-00002-of-00003.gguf")
        self.assert_refused(first, second.name, "is missing")
        self.assertEqual(self.inspect(self.file("sha256-0f", model.pack()))["d_model"], 40)

    def test_an_unused_key_may_hold_nested_arrays(self):
        model, deep = convert(SMALL), [1]
        nested = model.changed({"general.notes": [[[1, 2], [3]], [["a"]]], "general.name": "x"})
        self.assert_same(self.sources(self.gguf(nested)), self.sources(self.gguf(model)))
        for _ in range(32):
            deep = [deep]
        self.assert_refused(self.gguf(model.changed({"general.notes": deep})), "the limit of 32")
        key = "gemma3.attention.sliding_window_pattern"
        self.assert_refused(self.gguf(convert(LLAMA["gemma3"]).changed({key: [[1]] * 3})), key)

    def test_a_changed_file_is_built_again_and_fails_its_hash(self):
        model, out = convert(SMALL), self.folder()
        path = self.gguf(model)
        pinned = self.spec(weights=path, sha256=hashlib.sha256(path.read_bytes()).hexdigest())
        self.inspect(pinned)
        command = NEEDLEGEN, path, "--emit-c", "-o", out
        succeed(*command)
        self.assertIn("up to date", succeed(*command).err)
        model.tensors["output_norm.weight"] = model.tensors["blk.0.ffn_norm.weight"]
        model.write(path)
        self.assertNotIn("up to date", succeed(*command).err)
        self.assert_refused(pinned, "the SHA-256 of")


class BadGguf(GgufCase):
    def test_settings(self):
        for key, value, *words in [
            ("general.architecture", "phi3", "phi3", "gemma4 are"),
            ("general.type", "adapter", "'adapter'"),
            ("general.alignment", 0),
            ("llama.block_count", None, "is missing"),
            ("llama.block_count", 100000, "from 1 to 512"),
            ("llama.feed_forward_length", [172, 8], "from layer to layer"),
            ("llama.expert_count", 8, "changes the mathematics"),
            ("llama.attention.causal", False, "changes the mathematics"),
            ("llama.rope.dimension_count", 4, "changes the mathematics"),
            ("llama.rope.scaling.type", "longrope", "longrope"),
            ("llama.rope.freq_base", math.nan, "must be a number"),
            ("tokenizer.ggml.model", "bert", "bert"),
            ("tokenizer.ggml.pre", "falcon", "falcon", "smollm"),
            ("tokenizer.ggml.pre", None, "convert the model again"),
            ("tokenizer.ggml.token_type", [1], "one item for each of 640"),
            ("tokenizer.ggml.merges", ["no such"], "not in the vocab"),
            ("tokenizer.ggml.normalizer.lowercase", True),
            ("tokenizer.chat_template", b"\xff", "not UTF-8"),
        ]:
            with self.subTest(key):
                path = self.gguf(chatting().changed({key: value}))
                self.assert_refused(path, f"{path}: byte ", *(words or [key]))

    def test_settings_and_tensors_of_the_newer_families(self):
        rising = Stored((6,), 0, encode([1] * 6, "F32"))
        for name, key, value, words in [
            ("qwen3.5-grouped", "qwen35.ssm.group_count", 4, "must be a multiple of"),
            ("qwen3.5-grouped", "qwen35.ssm.inner_size", 97, "ssm.inner_size"),
            ("qwen3.5-grouped", "qwen35.ssm.state_size", None, "ssm.state_size is missing"),
            ("qwen3.5-grouped", "qwen35.nextn_predict_layers", 3, "from 0 to 2"),
            ("qwen3.5-grouped", "qwen35.attention.recurrent_layers", [True], "each of 3 layers"),
            ("qwen3.5-grouped", "blk.0.ssm_a", rising, "must be negative"),
            ("qwen3.5-grouped", "blk.0.ssm_beta_alpha.weight", rising, "[12, 40]"),
            ("gemma4-e2b", "gemma4.expert_count", 8, "changes the mathematics"),
            ("gemma4-e2b", "gemma4.feed_forward_length", [72] * 6, "[144, 40]"),
            ("gemma4-e2b", "gemma4.rope.dimension_count_swa", 8, "changes the mathematics"),
            ("gemma4-e2b", "gemma4.rope.scaling.factor", 2.0, "changes the mathematics"),
            ("lfm3", "lfm3.attention.sliding_window_pattern", None, "is missing"),
            ("lfm3", "lfm3.final_logit_softcapping", 30.0, "changes the mathematics"),
        ]:
            with self.subTest(key):
                model = convert(LLAMA[name])
                if key.startswith("blk"):
                    model.tensors[key] = value
                path = self.gguf(model if key.startswith("blk") else model.changed({key: value}))
                self.assert_refused(path, path, words)

    def test_tensors(self):
        model = convert(llama_config(2, 1, 32, vocab_size=2))
        infinite = struct.pack("<e", math.inf) + bytes([1] * 32)
        for name, stored, *words in [
            (EMBEDDING, Stored((2, 32), 15, b""), "Q8_K", "Q4_K"),
            (EMBEDDING, Stored((2, 32), 999, b""), "number 999"),
            (EMBEDDING, Stored((2, 32), 12, bytes(144)), "whole blocks of Q4_K"),
            (EMBEDDING, Stored((2, 32), 8, 2 * infinite), "value 0 is not finite"),
            (EMBEDDING, Stored((2, 32), 0, bytes(8)), "blk.0", "overlap"),
            (EMBEDDING, Stored((1 << 62, 32), 0, b""), "the file is cut"),
            (EMBEDDING, Stored((2, 16), 1, bytes(64)), "[2, 16]", "[2, 32]"),
            ("blk.0.attn_q.bias", Stored((32,), 0, bytes(128)), "no use for it"),
            ("rope_freqs.weight", Stored((8,), 0, bytes(32)), "must be positive"),
            ("blk.1.ffn_up.weight", None, "is missing"),
        ]:
            with self.subTest(words[0]):
                tensors = {k: v for k, v in (model.tensors | {name: stored}).items() if v}
                path = self.gguf(Model(model.metadata, tensors))
                result = run(NEEDLEGEN, path, "--emit-c", "-o", self.folder())
                self.assert_fails(result, path, *words, "overlap" if "overlap" in words else name)

    def test_containers(self):
        data = convert(SMALL).pack()
        for content, words in [
            *((data[:size], "the file is cut") for size in (0, 6, 30, 600, len(data) - 40)),
            (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
            (b"lmgg" + data[4:], "not a GGUF file"),
            (b"GGUF\1\0\0\0" + data[8:], "version 1"),
            (b"GGUF\0\0\0\3" + data[8:], "big-endian"),
            (data[:8] + struct.pack("<Q", 1 << 40) + data[16:], "the limit of 8388608"),
        ]:
            self.assert_refused(self.file("model.gguf", content), "model.gguf", words)
        long = self.file("model.gguf", data[:24] + struct.pack("<Q", 101 << 20))
        os.truncate(long, 102 << 20)
        self.assert_refused(long, "the limit of 100 MiB")


class OnTheHub(HubCase, GgufCase):
    def test_a_file_in_parts_and_then_offline(self):
        self.files = convert(SMALL).split(2)
        spec = self.spec(name="tiny", weights=f"hf:owner/Tiny/{min(self.files)}")
        self.assert_built(self.get(spec))
        self.assertEqual({path.split("/")[-1] for _, path, _ in self.requests}, set(self.files))
        self.assert_built(self.get(spec, HF_HUB_OFFLINE=1))

    def choice(self, name, **env):
        """Each file's vocabulary has a size of its own, which tells what was built."""
        result = run(NEEDLEGEN, "inspect", name, "--json", env=self.environment() | env)
        self.assertEqual(result.returncode, 0, result.err)
        return self.names[json.loads(result.out)["vocab_size"] - 1]

    def publish(self, *names):
        self.names, self.cache = names, self.folder()
        configs = (llama_config(1, 1, 2, vocab_size=size + 1) for size in range(len(names)))
        self.files = {n: convert(c).pack() for n, c in zip(names, configs, strict=True)}

    def test_a_tag_chooses_the_file(self):
        """The names are as Unsloth's, and so is a config.json beside them."""
        tags = "BF16", "F16", "UD-Q4_K_M", "Q4_K_M", "Q4_K", "UD-IQ2_XXS", "Q8_0"
        self.publish("mmproj-F16.gguf", "imatrix.gguf", *(f"Tiny-{tag}.gguf" for tag in tags))
        self.files["config.json"] = (self.local / "config.json").read_bytes()
        for name, tag in [
            ("hf:owner/Tiny", "Q4_K_M"),
            ("hf:owner/tiny.gguf", "Q4_K_M"),
            ("hf.co/owner/Tiny:latest", "Q4_K_M"),
            ("hf:owner/Tiny:q8_0", "Q8_0"),
            ("hf:owner/Tiny:Q4_K@v2", "Q4_K"),
            ("https://huggingface.co/owner/Tiny:F16", "F16"),
            ("hf.co/owner/Tiny:IQ2_XXS", "UD-IQ2_XXS"),
            ("hf.co/owner/Tiny:UD-Q4_K_M", "UD-Q4_K_M"),
            ("hf.co/owner/Tiny:Tiny-BF16.gguf", "BF16"),
        ]:
            self.assertEqual(self.choice(name), f"Tiny-{tag}.gguf", name)
        result = self.get("hf:owner/Tiny:Q5_0")
        self.assert_fails(result, "the tag Q5_0", *(f"hf:owner/Tiny/{n}" for n in self.names[2:]))
        self.assertNotIn("mmproj", result.err)
        self.assert_fails(self.get("owner/Tiny:Q8_0"), "write hf:owner/Tiny:Q8_0")
        for name in "hf:owner/Tiny:", "hf:owner/Tiny/a.gguf:Q8_0":
            self.assert_fails(self.get(name), "hf:OWNER/NAME:TAG")

    def test_without_the_usual_tag_and_with_it_twice(self):
        for names in ("a.q8_0.gguf", "a.f16.gguf"), ("only.gguf", "mmproj.gguf"):
            self.publish(*names)
            self.assertEqual(self.choice("hf:owner/Tiny"), names[0])
        for names in ("a-F16.gguf", "a-Q2_K.gguf"), ("1b-Q4_K_M.gguf", "3b-Q4_K_M.gguf"):
            self.publish(*names)
            self.assert_fails(self.get(), *names)

    def test_a_tagged_file_in_parts_and_then_offline(self):
        parts = convert(SMALL).split(2).items()
        self.files = {name.replace("model", "tiny-q4_k_m"): data for name, data in parts}
        for offline in "", "1":
            self.assert_built(self.get(HF_HUB_OFFLINE=offline))
            spec = self.spec(name="tiny", weights="hf:owner/Tiny:Q4_K_M")
            self.assert_built(self.get(spec, HF_HUB_OFFLINE=offline))
        next(self.cache.rglob("listing")).unlink()  # as when the file was asked for by its name
        result = self.get(spec, HF_HUB_OFFLINE=1)
        self.assert_built(result)
        self.assertIn(f"of those in the cache, using {min(self.files)}", result.err)

    def test_a_checkpoint_comes_first_unless_there_is_a_tag(self):
        self.assert_fails(self.get("hf:owner/Tiny:Q4_K_M"), "the repository has none")
        self.publish("a-Q4_K_M.gguf")
        self.files |= snapshot(self.local)
        self.assertEqual(self.choice("hf:owner/Tiny:Q4_K_M"), "a-Q4_K_M.gguf")
        self.assert_built(self.get())

    def test_inspect_reads_the_header_alone(self):
        model = convert(SMALL).changed({"general.description": "x" * (3 << 19)})
        model.tensors[EMBEDDING] = Stored((1 << 17, 40), 1, bytes(80 << 17))
        model.tensors["output.weight"] = Stored((1 << 17, 40), 1, b"\1" * (80 << 17))
        model.tensors["rope_freqs.weight"] = Stored((5,), 0, encode([2] * 5, "F32"))
        self.files = {"model.gguf": model.pack()}
        command = NEEDLEGEN, "inspect", "hf:owner/Tiny/model.gguf", "--json"
        remote = succeed(*command, env=self.environment()).out
        self.assertLess(self.sent, 4 << 20)
        self.assertEqual(remote, succeed(NEEDLEGEN, "inspect", self.gguf(model), "--json").out)
