"""Checkpoints as people have them, and the ways in which they name them."""

import json
import pwd
import shutil

import gemma3
from checkpoints import (
    FIXTURES,
    LLAMA,
    llama_config,
    llama_tensors,
    token_ids,
    write_llama,
    write_safetensors,
    write_tokenizer,
)
from hub_case import COMMIT, HubCase
from support import NEEDLEGEN, ROOT, Case, generated, succeed
from texts import tokenizer_variant

SMALL = LLAMA["small"]


class AddedTokens(Case):
    def test_gemma_3_as_released(self):
        self.assertEqual(len(gemma3.added_tokens()), 6415)
        expected = json.loads((FIXTURES / "gemma3.json").read_text())
        program = self.build(weights=gemma3.write_thin(self.folder()), dtype="float32")
        for text, ids in zip([*gemma3.TEXTS, gemma3.UNEMBEDDED], expected["texts"], strict=True):
            self.assertEqual(
                list(map(int, succeed(program, "--tokenize", stdin=text).out.split())), ids
            )
        turn = self.turns(program, "--prompt", gemma3.QUESTION, "--max", 4)[1][0]
        self.assertEqual([turn["prompt"], turn["answer"]], [expected["prompt"], expected["answer"]])
        self.assert_close(self.logits(program, expected["prompt"]), "gemma3")
        for flags in [], ["--raw"]:
            turn = self.turns(program, *flags, "--prompt", gemma3.UNEMBEDDED, "--max", 1)[1][0]
            self.assertIn(str(expected["texts"][-1])[1:-1], str(turn["prompt"]))

    def test_tokens_added_without_resizing(self):
        def checkpoint(tokenizer, template=None, **more):
            folder = write_llama(self.folder(), llama_config(1, 1, 2, vocab_size=640, **more))
            write_tokenizer(folder, tokenizer, template)
            return folder

        tokenizer = tokenizer_variant("plain")
        expected = generated(self.emit(weights=checkpoint(tokenizer)))
        tokenizer["added_tokens"] += [
            {"id": 640, "content": "[PAD]", "special": True},
            {"id": 641, "content": "qz", "special": False, "single_word": True},
        ]
        tokenizer["model"]["vocab"] |= {"[PAD]": 640, "qz": 641}
        tokenizer["model"]["merges"].append(["q", "z"])
        folder = checkpoint(tokenizer, eos_token_id=[2, 640])
        self.assertTrue(generated(self.emit(weights=folder)) == expected)
        template = "{% for m in messages %}{{ m.role }}: {{ m.content }}[PAD]{% endfor %}"
        template += "{% if add_generation_prompt %}assistant: {% endif %}"
        self.assert_refused(
            checkpoint(tokenizer, template), "added token [PAD]", "vocab_size of 640"
        )

    def test_tokens_that_only_the_settings_list(self):
        tokenizer = tokenizer_variant("plain")
        marker = tokenizer["added_tokens"][0] | {"id": 640, "content": "<|tool|>"}
        folder = write_llama(self.folder(), llama_config(1, 1, 2, vocab_size=641))
        write_tokenizer(
            folder, tokenizer | {"added_tokens": [*tokenizer["added_tokens"], marker]}, None
        )
        expected = generated(self.emit(weights=folder))
        listed = [*tokenizer["added_tokens"], marker, marker | {"id": 641, "content": "[PAD]"}]
        write_tokenizer(folder, tokenizer | {"added_tokens": tokenizer["added_tokens"][1:]}, None)
        settings = {"added_tokens_decoder": {token["id"]: token for token in listed}}
        (folder / "tokenizer_config.json").write_text(json.dumps(settings))
        self.assertTrue(generated(self.emit(weights=folder)) == expected)


class Saved(Case):
    def test_wrappers_in_the_names(self):
        tensors = llama_tensors(LLAMA["untied"])
        expected = generated(self.emit(weights=write_llama(self.folder(), LLAMA["untied"])))
        outer = ["_orig_mod.", "module.", "module._orig_mod.", "base_model.model.", "model."]
        changes = [(prefix, "", "") for prefix in outer]
        changes += [
            ("", "model.", "model._orig_mod."),
            ("_fsdp_wrapped_module.", ".0.", ".0._checkpoint_wrapped_module._orig_mod."),
        ]
        for prefix, old, new in changes:
            with self.subTest(prefix + new):
                named = {prefix + name.replace(old, new): t for name, t in tensors.items()}
                folder = write_llama(self.folder(), LLAMA["untied"], named)
                self.assertTrue(generated(self.emit(weights=folder)) == expected)
        twice = tensors | {"_orig_mod.model.norm.weight": tensors["model.norm.weight"]}
        self.assert_refused(write_llama(self.folder(), LLAMA["untied"], twice), "model.norm.weight")

    def test_other_formats_say_what_to_give(self):
        for name, advice in [
            ("pytorch_model.bin", "save_pretrained"),
            ("pytorch_model-00001-of-00002.bin", "save_pretrained"),
            ("ckpt.PT", "save_pretrained"),
            ("consolidated.00.pth", "save_pretrained"),
            ("model.onnx", "ONNX is not read"),
        ]:
            path = self.file(name, b"PK\3\4" + bytes(100))
            shutil.copy(write_llama(self.folder(), SMALL) / "config.json", path.parent)
            for spec in path, path.parent, self.spec(weights=path), f"hf:owner/name/{name}@v1":
                self.assert_refused(spec, name, advice)
        folder = write_llama(self.folder(), SMALL)
        expected = self.inspect(self.spec(weights=folder))
        path = (folder / "model.safetensors").rename(folder / "best.safetensors")
        self.assert_refused(folder, f"name the file, as in {path}")
        self.assertEqual(self.inspect(self.spec(weights=path.rename(folder / "w.bin"))), expected)

    def test_a_spec_in_place_of_weights(self):
        other = self.spec(weights=write_llama(self.folder(), SMALL))
        self.assert_refused(self.spec(weights=other), "model.yaml is a spec")

    def test_a_part_of_a_checkpoint_stands_for_it(self):
        folder, tensors = write_llama(self.folder() / "tiny", SMALL), llama_tensors(SMALL)
        expected = self.inspect(folder)
        (folder / "model.safetensors").unlink()
        places = {n: f"model-0000{1 + i % 2}-of-00002.safetensors" for i, n in enumerate(tensors)}
        for shard in set(places.values()):
            write_safetensors(folder / shard, {n: tensors[n] for n in places if places[n] == shard})
        (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
        for path in folder.iterdir():
            self.assertEqual(self.inspect(path), expected)
        spec = self.file("config.json", json.dumps({"name": "tiny", "weights": str(folder)}))
        self.assertEqual(self.inspect(spec), expected)

    def test_dynamic_rope_is_plain_within_the_context(self):
        folder = write_llama(self.folder(), LLAMA["dynamic"])
        program = self.build(weights=folder, dtype="float32")
        self.assert_close(self.logits(program, token_ids(300, 101)), "llama/dynamic")


class Paths(Case):
    def test_a_tilde_in_each_path(self):
        home = self.folder()
        shutil.copy(ROOT / "models/tiny-home.cact", home)
        shutil.copy(ROOT / "models/tiny-home/tools.json", home)
        (home / "facts.txt").write_text("date: today")
        keys = {"weights": "tiny-home.cact", "tools": "tools.json", "system": "facts.txt"}
        expected = self.inspect(self.spec(**{key: home / name for key, name in keys.items()}))
        shutil.copy(self.spec(**{key: f"~/{name}" for key, name in keys.items()}), home)
        result = succeed(NEEDLEGEN, "inspect", "~/model.yaml", "--json", env={"HOME": str(home)})
        self.assertEqual(json.loads(result.out), expected)
        succeed(
            NEEDLEGEN,
            "~/tiny-home.cact",
            "--emit-c",
            "-o",
            "~/out",
            env={"HOME": str(home)},
            cwd=home,
        )
        self.assertTrue((home / "out/src/weights.bin").exists())
        user = pwd.getpwuid(0)
        spec = self.spec(weights=f"~{user.pw_name}/no such model")
        self.assert_refused(spec, f"no file or folder {user.pw_dir}/no such model")

    def test_a_name_without_hf_says_what_to_write(self):
        for name in "Qwen/Qwen2.5-0.5B", "owner/name@v1":
            for spec in name, self.spec(weights=name):
                self.assert_refused(spec, f"write hf:{name}")
        self.assert_refused("models/absent.yaml", "models/absent.yaml: No such file")
        self.assert_refused("https://example.invalid/a/b", "write hf:OWNER/NAME")


class Addresses(HubCase):
    def test_each_form_of_the_hubs(self):
        site = "https://huggingface.co/owner/Tiny"
        for address, place in [
            (site, "main"),
            ("hf.co/owner/Tiny/", "main"),
            (f"{site}?library=transformers#use", "main"),
            (f"{site}/tree/v1", "v1"),
            (f"{site}/tree/refs%2Fpr%2F3", "refs%2Fpr%2F3"),
            (f"{site}/tree/main/runs/Tiny", "main/runs/Tiny"),
            (f"{site}/blob/main/config.json", "main"),
            (f"{site}/resolve/{COMMIT}/model.safetensors?download=true", COMMIT),
            ("hf://owner/Tiny@v2/model.safetensors", "v2"),
            ("hf:owner/Tiny/runs/Tiny@v3", "v3/runs/Tiny"),
        ]:
            with self.subTest(address):
                self.cache = self.folder()
                whole = "safetensors" not in address
                self.assert_built(
                    self.get(address if whole else self.spec(name="tiny", weights=address))
                )
                self.assertTrue(
                    self.requests[0][1].startswith(f"/owner/Tiny/resolve/{place}/"), self.requests
                )


class WideCache(Case):
    def test_keys_and_values_past_the_largest_half(self):
        for name in "large-keys", "large-values":
            with self.subTest(name):
                folder = write_llama(self.folder(), LLAMA[name])
                program = self.build(weights=folder)
                self.assert_close(self.logits(program, token_ids(300, 101)), f"llama/{name}", 0.05)
                self.assert_refused(
                    self.spec(weights=folder, kv_bits=16), ":2:10:", "layer 0", "65504"
                )

    def test_each_thing_that_makes_them_large(self):
        for name, part in [
            ("qwen2", "self_attn.k_proj.bias"),
            ("qwen2", "self_attn.v_proj.bias"),
            ("qwen3", "self_attn.k_norm.weight"),
            ("gemma3", "input_layernorm.weight"),
        ]:
            tensors = llama_tensors(LLAMA[name])
            for value, bits in (100, 16), (-1e6, 32):
                tensors[f"model.layers.1.{part}"].values[3] = value
                folder = write_llama(self.folder(), LLAMA[name], tensors)
                self.assertEqual(self.inspect(folder)["kv_bits"], bits)
