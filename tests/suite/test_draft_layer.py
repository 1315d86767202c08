"""Qwen3.5's own draft layer gives llama.cpp's logits, and drafts by default."""

import array
import json
import subprocess

from arrays import load_npy, relative_error, thin
from checkpoints import FIXTURES, Tensor, llama_tensors
from draft_case import FREELY, DraftCase
from draft_layers import CHAINED, CONFIG, IDS, write_checkpoint
from gguf_files import convert, convert_tokenizer
from speculation_case import SCHEMA, SETTINGS
from state_case import StateCase
from support import generated, slow, succeed
from texts import TEMPLATES, tokenizer_variant

TENSORS = llama_tensors(CONFIG)
GGUF_NAMES = {
    "mtp.layers.0": "model.layers.4",
    "mtp.fc": "blk.4.nextn.eh_proj",
    "mtp.pre_fc_norm_embedding": "blk.4.nextn.enorm",
    "mtp.pre_fc_norm_hidden": "blk.4.nextn.hnorm",
    "mtp.norm": "blk.4.nextn.shared_head_norm",
    "model.language_model": "model",
}


def as_gguf():
    tensors = {name: tensor for name, tensor in TENSORS.items() if ".visual." not in name}
    for old, new in GGUF_NAMES.items():
        tensors = {name.replace(old, new): tensor for name, tensor in tensors.items()}
    keys = {"block_count": 5, "nextn_predict_layers": 1, "attention.recurrent_layers": None}
    model = convert(CONFIG["text_config"], tensors).changed(
        {f"qwen35.{k}": v for k, v in keys.items()}
    )
    return model.changed(convert_tokenizer(tokenizer_variant("plain"), TEMPLATES["chatml"]))


class Importing(DraftCase):
    def test_it_is_there_unless_the_spec_or_the_target_declines(self):
        weights = write_checkpoint(self.folder())
        own = sum(len(t.values) for name, t in TENSORS.items() if name.startswith("mtp."))
        self.assertEqual(self.inspect(self.spec(weights=weights))["draft"]["parameters"], own)
        for keys in {"draft": "none"}, {"target": "cortex-m7"}:
            self.assertNotIn("draft", self.inspect(self.spec(weights=weights, **keys)))
        other = self.inspect(self.spec(weights=weights, draft=weights))["draft"]
        self.assertEqual((other["num_layers"], "draft" in other), (4, False))

    def test_a_broken_one_is_refused_unless_declined(self):
        tensors = {name: tensor for name, tensor in TENSORS.items() if name != "mtp.norm.weight"}
        weights = write_checkpoint(self.folder(), tensors)
        self.assert_refused(self.spec(weights=weights), "mtp.norm.weight is missing")
        self.assertTrue(generated(self.emit(weights=weights, draft="none")))


@slow
class Logits(StateCase):
    def both_logits(self, **keys):
        """Returns the model's, and the draft layer's error against llama.cpp."""
        program = self.build(outputs=["executable", "static"], **keys)
        client = self.link(program.with_name("libmodel.a"), "clients/draft_layer.c")
        command = [client, *map(str, (CHAINED, *IDS))]
        values = array.array("f", subprocess.run(command, capture_output=True, check=True).stdout)
        error = relative_error(thin(values), load_npy(FIXTURES / "draft_layer.npy")[0])
        return load_npy(self.logits(program, IDS))[0], error

    def test_a_gguf_file_matches_llama_cpp(self):
        weights = self.file("model.gguf", as_gguf().pack())
        self.assertLess(self.both_logits(weights=weights, dtype="float32")[1], 1e-4)

    def test_a_checkpoint_matches_llama_cpp(self):
        """Quantised, it has the error of the rows that it reads, and adds at most as much again."""
        weights = write_checkpoint(self.folder())
        exact, error = self.both_logits(weights=weights, dtype="float32")
        self.assertLess(error, 1e-4)
        rounded, error = self.both_logits(weights=weights, dtype="int8")
        self.assertLess(error, 2 * relative_error(rounded, exact))


@slow
class Drafting(DraftCase):
    def test_one_that_knows_the_model(self):
        """No layer adds anything, so the next token follows from the last alone. A draft layer that
        passes that token's embedding on is then right, until a penalty or a grammar steps in."""
        width, tensors = CONFIG["text_config"]["hidden_size"], dict(TENSORS)
        for name, tensor in TENSORS.items():
            if name.endswith(
                ("o_proj.weight", "out_proj.weight", "down_proj.weight", "embedding.weight")
            ):
                tensors[name] = Tensor(tensor.shape, [0.0] * len(tensor.values))
        passing = [float(row == column) for row in range(width) for column in range(2 * width)]
        tensors["mtp.fc.weight"] = Tensor((width, 2 * width), passing)
        tensors["mtp.norm.weight"] = tensors["model.language_model.norm.weight"]
        keys = {"weights": write_checkpoint(self.folder(), tensors), "max_seq_len": 500}
        program = self.clocked(**keys, system=self.file("system.txt", "Be brief."))
        hot = "--temperature", 2, "--seed", 5, "--top-k", 8
        drafted, plain = self.compare(
            program, ["a", "b"], *hot, "--max", 2000, "--truncate", cost=0.2, status=1
        )
        self.assertLess(1.5 * drafted.passes, plain.passes)
        self.assertGreater(drafted.draft_passes, plain.passes / 2)
        schema = ["--max", 400, "--schema", self.file("schema.json", json.dumps(SCHEMA))]
        for flags in [*SETTINGS, schema, FREELY]:
            self.compare(program, ["a b"], *([] if "--max" in flags else ["--max", 100]), *flags)
        words = *FREELY, "--max", 100, "--prompt", "a"
        self.assertEqual(
            succeed(program, *words).out,
            succeed(
                self.build(**keys, draft="none", system=self.file("system.txt", "Be brief.")),
                *words,
            ).out,
        )
