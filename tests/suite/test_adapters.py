"""LoRA adapters. test_released_weights.py has PEFT make one with each setting."""

import hashlib
import math

from adapters import BASE, IDS, PREFIX, adapter_tensors, write_adapter
from checkpoints import SAMPLED, Tensor, llama_tensors, noise, write_llama, write_tokenizer
from gguf_files import convert
from hub_case import Hub, HubCase
from support import NEEDLEGEN, TINY_HOME, Case, generated, run, snapshot, succeed
from texts import TEMPLATES, tokenizer_variant

Q = f"{PREFIX}model.layers.0.self_attn.q_proj"


class AdapterCase(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.base = write_llama(cls.folder(), BASE)

    def adapter(self, tensors=None, **changes):
        return write_adapter(self.folder(), self.base, tensors, **changes)

    def sources(self, **keys):
        return generated(self.emit(kernels="portable", **keys))


class Merging(AdapterCase):
    def test_the_logits_are_those_of_peft(self):
        program = self.build(weights=self.base, adapter=self.adapter(), dtype="float32")
        self.assert_close(self.logits(program, IDS), "adapter")

    def test_each_way_to_name_it_and_its_base(self):
        adapter = self.adapter()
        expected = self.sources(weights=self.base, adapter=adapter)
        self.assertTrue(expected != self.sources(weights=self.base))
        both = write_adapter(write_llama(self.folder(), BASE), ".")
        merged = write_adapter(write_llama(self.folder(), BASE | {"rope_theta": 9}), self.base)
        digest = hashlib.sha256((adapter / "adapter_model.safetensors").read_bytes()).hexdigest()
        for keys in [
            {"weights": adapter, "sha256": digest},
            {"weights": adapter / "adapter_config.json"},
            {"weights": adapter / "adapter_model.safetensors"},
            {"weights": write_adapter(self.folder(), f"../{self.base.name}")},
            {"weights": both, "adapter": both},
            {"weights": merged},
            {"weights": self.base, "adapter": write_adapter(self.folder(), "/not/here")},
            {"weights": self.file("base.gguf", convert(BASE).pack()), "adapter": adapter},
            {"weights": self.adapter(target_modules=r".*\.(embed_tokens|([qk]|down)_proj)")},
            {"weights": self.adapter(target_modules=r"(.)\1*.*", exclude_modules=["proj"])},
            {"weights": self.adapter(target_modules=None, layers_to_transform=[])},
            {"weights": self.adapter(later_setting=None, later_list=[], later_flag=False)},
            {"weights": self.adapter(unsloth_training_method="qlora", unsloth_load_in_4bit=True)},
        ]:
            with self.subTest(keys):
                self.assertTrue(self.sources(**keys) == expected)

    def test_a_base_in_the_home_folder(self):
        adapter = write_adapter(self.folder(), f"~/{self.base.name}")
        home = {"HOME": str(self.base.parent)}
        succeed(NEEDLEGEN, adapter, "--emit-c", "-o", self.folder(), env=home)

    def test_a_changed_adapter_is_built_again(self):
        adapter, tensors = self.adapter(), adapter_tensors()
        spec = self.spec(weights=self.base, adapter=adapter)
        command = NEEDLEGEN, spec, "--emit-c", "-o", self.folder()
        succeed(*command)
        self.assertIn("up to date", succeed(*command).err)
        tensors[f"{Q}.lora_A.weight"].values[0] += 1
        for changes in {}, {"lora_alpha": 7}:
            write_adapter(adapter, self.base, tensors, **changes)
            self.assertNotIn("up to date", succeed(*command).err)

    def test_added_tokens_with_its_own_template_or_its_bases(self):
        name, template = "model.embed_tokens.weight", TEMPLATES["chatml"]
        grown = {name: noise("grown", (641, 16), 0.3)}
        base = write_llama(self.folder(), SAMPLED | {"tie_word_embeddings": True})
        write_tokenizer(base, tokenizer_variant("plain"), None)
        (base / "chat_template.jinja").write_text(template)
        for own in None, template.replace("<|im_end|>", "<new>"):
            adapter = write_adapter(self.folder(), base, {PREFIX + name: grown[name]})
            write_tokenizer(adapter, tokenizer_variant("one-added"), own)
            config = SAMPLED | {"vocab_size": 641}
            whole = write_llama(self.folder(), config, llama_tensors(SAMPLED) | grown)
            write_tokenizer(whole, tokenizer_variant("one-added"), own or template)
            self.assertTrue(self.sources(weights=adapter) == self.sources(weights=whole))


class BadAdapters(AdapterCase):
    def test_settings(self):
        for key, value, *words in [
            ("peft_type", "IA3", "IA3"),
            ("init_lora_weights", "pissa_niter_4", "pissa_niter_4"),
            ("alora_invocation_tokens", [1, 2]),
            ("layer_replication", [[0, 2], [0, 2]]),
            ("target_parameters", ["mlp.up_proj.weight"]),
            ("use_qalora", True),
            ("a_later_setting", 0),
            ("r", 0, "r must be a whole number"),
            ("rank_pattern", {"(q": 4}, "is not closed"),
            ("alpha_pattern", {"q_proj": "much"}, "must be a number"),
            ("base_model_name_or_path", None, "'weights'", "'adapter'"),
            ("base_model_name_or_path", "/content/model", "neither a folder"),
        ]:
            with self.subTest(key):
                adapter = self.adapter(**{key: value})
                self.assert_refused(adapter, "adapter_config.json:", *(words or [key]))

    def test_factors_of_a_module_that_the_config_leaves_out(self):
        for key, value, module in [
            ("target_modules", ["embed_tokens", "q_proj", "k_proj", "own_proj"], "down_proj"),
            ("target_modules", r"model\.embed_tokens|.*[qk]_proj|down_proj", "down_proj"),
            ("target_modules", "all-linear", "embed_tokens"),
            ("exclude_modules", ["1.self_attn.k_proj"], "1.self_attn.k_proj"),
            ("exclude_modules", ".*mlp.*", "down_proj"),
            ("layers_to_transform", [0], "layers.1."),
            ("layers_to_transform", 1, "layers.0."),
        ]:
            with self.subTest(value):
                self.assert_refused(self.adapter(**{key: value}), module, f"not used, since {key}")

    def test_one_from_mlx(self):
        config = '{"fine_tune_type": "lora", "lora_parameters": {"rank": 8}, "model": "owner/Base"}'
        self.assert_refused(self.file("adapter_config.json", config).parent, "MLX", "mlx_lm.fuse")

    def test_tensors(self):
        one, head = Tensor((40,), [1] * 40), f"{PREFIX}lm_head.weight"
        for name, tensor, *words in [
            (f"{Q}.lora_B.weight", None, "is missing"),
            (f"{Q}.lora_magnitude_vector", None, "is missing"),
            (f"{Q}.lora_A.weight", Tensor((2, 40), [0] * 80), "its rank is 2", "makes it 4"),
            (f"{Q}.lora_A.weight", Tensor((4, 8), [0] * 32), "[4, 8]", "[4, 40]"),
            (f"{Q}.lora_B.weight", Tensor((40, 4), [math.nan] * 160), "not finite"),
            (f"{Q}.lora_B.bias", one, "lora_bias"),
            (f"{PREFIX}score.weight", one, "no use for it"),
        ]:
            with self.subTest(words[0]):
                tensors = {k: v for k, v in (adapter_tensors() | {name: tensor}).items() if v}
                result = run(NEEDLEGEN, self.adapter(tensors), "--emit-c", "-o", self.folder())
                self.assert_fails(result, "adapter_model.safetensors", name[len(PREFIX) :], *words)
        resized = self.adapter({head: noise("", (104, 40), 1)}, modules_to_save=["lm_head"])
        self.assert_refused(resized, "101 rows and the head 104")

    def test_it_is_never_left_out(self):
        adapter, both = self.adapter(), write_adapter(write_llama(self.folder(), BASE), None)
        self.assert_refused(both / "model.safetensors", "would be left out")
        self.assert_refused(self.spec(weights=both, adapter=adapter), "would be left out")
        self.assert_refused(write_adapter(self.folder(), adapter), "would be left out")
        random = {"weights": "random", "architecture": "attention", "d_model": 8, "num_heads": 1}
        for keys in TINY_HOME, random:
            self.assert_refused(self.spec(adapter=adapter, **keys), "model.yaml:1:10:")
        self.assert_refused(self.spec(weights=self.base, adapter="owner/name"), "hf:owner/name")
        self.assert_refused(self.spec(weights=self.base, adapter=self.base), "is missing")
        (adapter / "adapter_model.safetensors").rename(adapter / "adapter_model.bin")
        self.assert_refused(adapter, "save_pretrained")
        tokens = {
            f"{PREFIX}model.embed_tokens.token_adapter.trainable_tokens_delta": noise(
                "", (1, 40), 1
            )
        }
        untied = self.file("base.gguf", convert(BASE | {"tie_word_embeddings": False}).pack())
        trained = self.adapter(tokens, trainable_token_indices=[5])
        self.assert_refused(self.spec(weights=untied, adapter=trained), "whether its head was tied")
        unmerged = write_llama(self.folder(), BASE, llama_tensors(BASE) | adapter_tensors())
        self.assert_refused(unmerged, "lora_", "merge_and_unload")


class TwoRepositories(Hub):
    def do_GET(self):
        state = self.server.state
        if not self.path.startswith("/store/"):
            state.files = state.repositories[self.path.split("/")[2]]
        super().do_GET()


class OnTheHub(HubCase):
    handler = TwoRepositories

    def test_it_finds_its_base_and_then_builds_offline(self):
        base = self.local
        adapter = write_adapter(self.folder() / "tiny", "owner/Base", revision="v2")
        self.repositories = {"Base": snapshot(base), "Tiny": snapshot(adapter)}
        self.local = write_adapter(self.folder() / "tiny", base)
        self.assert_built(self.get())
        self.assertIn("/owner/Base/resolve/v2/config.json", [path for _, path, _ in self.requests])
        self.assert_built(self.get(HF_HUB_OFFLINE=1))
        self.assert_built(self.get(self.spec(name="tiny", weights=base, adapter="hf:owner/Tiny")))
        self.assert_built(
            self.get(write_adapter(self.folder() / "tiny", "owner/Base", revision=""))
        )

    def test_a_base_in_four_bits_stands_for_the_one_in_sixteen(self):
        base = self.local
        self.local = write_adapter(self.folder() / "tiny", base)
        for name, original in [
            ("owner/Base-bnb-4bit", "owner/Base"),
            ("owner/Base-unsloth-bnb-4bit", "owner/Base"),
            ("unsloth/OpenThinker-7B-unsloth-bnb-4bit", "open-thoughts/OpenThinker-7B"),
        ]:
            self.repositories = {original.split("/")[1]: snapshot(base)}
            result = self.get(write_adapter(self.folder() / "tiny", name, revision="unsloth"))
            self.assert_built(result)
            self.assertIn(f"using the 16-bit hf:{original}\n", result.err)
            self.assertEqual(self.requests[0][1], f"/{original}/resolve/main/config.json")

    def test_a_revision_that_the_base_lacks_is_shown(self):
        self.repositories = {"Base": {}}
        self.faults["HEAD", False, "config.json"] = [(404, {})]
        adapter = write_adapter(self.folder(), "owner/Base", revision="unsloth")
        self.assert_fails(self.get(adapter), "owner/Base", "@unsloth", "no such model, revision")

    def test_it_names_no_folder_here(self):
        self.repositories = {"Tiny": snapshot(write_adapter(self.folder(), self.local))}
        self.assert_fails(self.get(), "neither a folder")
