"""Embedding models, against the vectors of sentence-transformers."""

import array
import base64
import ctypes
import json
import math
import sys
import zipfile

from arrays import load_npy, relative_error
from checkpoints import FIXTURES, encode
from devices import ARM64, DeviceCase, relaxed_node, require
from embedders import (
    EMBEDDERS,
    GEMMA,
    QWEN,
    REQUESTS,
    SHORTENED,
    dense_tensors,
    tokenizer,
    transformer_tensors,
    write_embedder,
)
from gguf_files import Model, Stored, convert, convert_tokenizer, tokenizer_keys
from hub_case import HubCase
from library import INTERRUPTED, Interrupt, Session
from serving import CHAT, COMPLETIONS, EMBEDDINGS, RESPONSES, TOO_LONG, ServerCase, said
from support import (
    NEEDLEGEN,
    TINY_HOME,
    Case,
    generated,
    python_sanitizer,
    run,
    slow,
    snapshot,
    succeed,
    tokenize,
)
from texts import TEMPLATES

EXACT = {"dtype": "float32", "kernels": "portable"}
REFUSAL = "this is an embedding model, so it cannot chat"
BAD_ARGUMENT, UNSUPPORTED = -1, -4
QUESTION, LONG = REQUESTS[0][0], REQUESTS[4][0]


def expected(name):
    """A vector for each request, and then the shortened one."""
    values, (count, size) = load_npy(FIXTURES / f"embeddings/{name}.npy")
    rows = [values[i * size : (i + 1) * size] for i in range(count)]
    return [*rows[:-1], rows[-1][:SHORTENED]]


def embed(program, text, prompt=None, *flags):
    named = ["--prompt-name", prompt] if prompt else []
    return json.loads(succeed(program, "--embed", "--prompt", text, *named, *flags).out)


def errors(program, name):
    actual = [embed(program, *request) for request in REQUESTS]
    actual.append(embed(program, *REQUESTS[1], "--dimensions", SHORTENED))
    return [relative_error(*pair) for pair in zip(actual, expected(name), strict=True)]


class Vectors(Case):
    def test_qwen3_embedding_and_a_model_with_other_modules(self):
        for name in "qwen3-embedding", "other":
            program = self.build(weights=write_embedder(self.folder(), EMBEDDERS[name]), **EXACT)
            self.assertLess(max(errors(program, name)), 1e-4, name)
            self.assertEqual(*(embed(program, LONG, None, "--threads", n) for n in (1, 3)))

    def test_int8_is_close_and_has_the_same_bits_for_any_threads(self):
        # The bound is the most that rounding the activations adds to a small model's logits.
        weights = write_embedder(self.folder(), GEMMA)
        self.assertLess(max(errors(self.build(weights=weights), "embeddinggemma")), 0.04)
        # An 8-bit cache is no default for such narrow heads. Its own error, which that bound does
        # not allow for, averages out over a text's tokens, but the empty text has only two.
        program = self.build(weights=weights, kv_bits=8)
        found = errors(program, "embeddinggemma")
        del found[REQUESTS.index(("", None))]
        self.assertLess(max(found), 0.04)
        for text in QUESTION, LONG:
            vectors = {str(embed(program, text, None, "--threads", n)) for n in (1, 2, 5)}
            self.assertEqual(len(vectors), 1)

    def test_a_model_that_cannot_embed_says_which_can(self):
        result = run(self.build(**TINY_HOME), "--embed")
        self.assert_fails(result, "--embed needs an embedding model", status=2)


class Interfaces(ServerCase):
    """Each is checked on EmbeddingGemma."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        keys = {"outputs": ["executable", "shared", "python"], "serve": True}
        cls.program = cls.build(weights=write_embedder(cls.folder(), GEMMA), **EXACT, **keys)
        cls.vectors = expected("embeddinggemma")

    def assert_near(self, vector, index):
        self.assertLess(relative_error(vector, self.vectors[index]), 1e-4)

    def test_the_vectors_are_those_of_sentence_transformers(self):
        lengths = [len(tokenize(self.program, text)) for text, _ in REQUESTS[-2:]]
        self.assertTrue(512 < lengths[0] < 2048 < lengths[1], lengths)
        self.assertLess(max(errors(self.program, "embeddinggemma")), 1e-4)

    def test_each_line_gets_a_line_whatever_came_before(self):
        lines = [REQUESTS[5][0].replace("\n", " "), "", QUESTION]
        result = succeed(self.program, "--embed", stdin="\n".join(lines))
        self.assertEqual(
            [*map(json.loads, result.out.splitlines())],
            [embed(self.program, text) for text in lines],
        )
        self.assertIn("line 1: the text was cut to the context of 2048 tokens", result.err)

    def test_a_file_and_ids(self):
        ids = self.file("ids.txt", json.dumps([1, *tokenize(self.program, QUESTION), 0]))
        for flags in ("--ids", ids), ("--prompt-file", self.file("text.txt", QUESTION)):
            self.assert_near(json.loads(succeed(self.program, "--embed", *flags).out), 0)

    def test_a_special_token_in_a_text_stays_text(self):
        special = self.file("ids.txt", "1 0 0")
        self.assertEqual(tokenize(self.program, "<|endoftext|>"), [0])
        vector = json.loads(succeed(self.program, "--embed", "--ids", special).out)
        self.assertNotEqual(embed(self.program, "<|endoftext|>"), vector)

    def test_the_program_refuses_what_it_cannot_do(self):
        for flags, message in [
            (["--prompt", "Hi"], REFUSAL),
            (["--raw"], REFUSAL),
            (["--embed", "--temperature", 1], "--temperature cannot go with --embed"),
            (["--embed", "--serve"], "--embed cannot go with --serve"),
            (["--embed", "--dimensions", 43], "from 1 to 42"),
            (
                ["--embed", "--prompt-name", "x"],
                "no prompt named 'x'; this model has query, document",
            ),
        ]:
            self.assert_fails(run(self.program, *flags), message, status=2)
        self.assert_fails(run(self.program, "--embed", stdin=b"a\xff"), "line 1", "not UTF-8")

    def test_the_help_has_no_flag_of_a_chat(self):
        text = succeed(self.program, "--help").out
        self.assertRegex(text, r"(?s)--embed.*--prompt TEXT +embed this.*--threads.*--serve")
        self.assertNotRegex(text, "--temperature|--tools|--state|--logits")

    def test_the_benchmark(self):
        figures = json.loads(succeed(self.program, "--bench", "--profile").out)
        self.assertGreater(figures["prefill_tps"], 0)

    def test_c(self):
        vector, size = (ctypes.c_float * 42)(), ctypes.c_size_t
        ids = (ctypes.c_int32 * 2)(1, 0)
        with Session(self.program.with_name("libmodel.so")) as session:
            session.model.model_error.restype = ctypes.c_char_p
            for call in [
                lambda: session.generate("chat", "Hi"),
                lambda: session.generate("continue", "Hi"),
                lambda: session.call("add_message", 0, "Hi"),
                lambda: session.call("feed", ids, size(2), None, size(0)),
            ]:
                self.assertEqual(call(), UNSUPPORTED)
                self.assertIn(REFUSAL, session.model.model_error(session.session).decode())
            self.assertEqual(session.call("embed_text", QUESTION, vector), 0)
            self.assert_near(vector, 0)
            self.assertEqual(session.call("embed_ids", ids, size(2), size(0), vector), 0)
            self.assert_near(vector, 3)
            for arguments in [
                ("embed_ids", ids, size(0), size(0), vector),
                ("embed_ids", (ctypes.c_int32 * 1)(640), size(1), size(0), vector),
                ("embed_as", QUESTION, None, size(43), vector),
                ("embed_text", None, vector),
            ]:
                self.assertEqual(session.call(*arguments), BAD_ARGUMENT)
            interrupt = Interrupt(lambda _: 1)
            session.call("set_interrupt", interrupt, None)
            self.assertEqual(session.call("embed_text", QUESTION, vector), INTERRUPTED)

    def python(self, script):
        folder = self.folder()
        with zipfile.ZipFile(next(self.program.parent.glob("*.whl"))) as wheel:
            wheel.extractall(folder)
        return succeed(sys.executable, "-c", script, cwd=folder, env=python_sanitizer())

    def test_python_warns_of_a_text_that_is_cut(self):
        lines = "import model; session = model.Session()", "session.embed('a b ' * 2000)"
        result = self.python("\n".join([*lines, "session.embed('a')"]))
        self.assertIn(
            "<string>:2: UserWarning: the text was cut to the context of 2048", result.err
        )
        self.assertEqual(result.err.count("UserWarning"), 1)

    def test_python(self):
        script = f"""if True:
            import json, model
            session, text = model.Session(), {QUESTION!r}
            out = [session.embed(text), session.embed(text, "query", {SHORTENED})]
            for call in (
                lambda: session.chat(text),
                lambda: session.chat_many([text]),
                lambda: session.choose(text, ["a", "b"]),
                lambda: session.embed(text, dimensions=0),
                lambda: session.embed(text, dimensions=3.0),
            ):
                try:
                    call()
                except (model.Error, TypeError) as error:
                    out.append(str(error))
            print(json.dumps(out))
        """
        plain, short, *faults = json.loads(self.python(script).out)
        self.assert_near(plain, 0)
        self.assert_near(short, -1)
        messages = [REFUSAL] * 3 + ["from 1 to 42", "as an integer"]
        for fault, message in zip(faults, messages, strict=True):
            self.assertIn(message, fault)

    def test_the_server_does_not_ignore_the_prompt_of_token_ids(self):
        body = {"input": ["a", [1, 0]], "prompt_name": "query"}
        self.assertIn("token ids", self.serve(self.program).refusal(EMBEDDINGS, body)["message"])

    def test_the_server_cuts_a_long_text_on_request(self):
        body = {"input": REQUESTS[5][0]}
        usual, cutting = self.serve(self.program), self.serve(self.program, "--truncate")
        for server, keys in (usual, {"truncation": "auto"}), (cutting, {}):
            reply = json.loads(server.ask(EMBEDDINGS, body | keys)[1])
            self.assert_near(reply["data"][0]["embedding"], 5)
            self.assertEqual(reply["usage"]["prompt_tokens"], 2048)
        for keys in {"truncation": "disabled"}, {"input": [1] * 2049}:
            self.assertEqual(cutting.refusal(EMBEDDINGS, body | keys)["code"], TOO_LONG)

    def test_the_server(self):
        server = self.serve(self.program)
        ids = [1, *tokenize(self.program, QUESTION), 0]
        reply = json.loads(server.ask(EMBEDDINGS, {"input": [QUESTION, "", ids]})[1])
        for item, index in zip(reply["data"], (0, 3, 0), strict=True):
            self.assert_near(item["embedding"], index)
        self.assertEqual(reply["usage"]["prompt_tokens"], 2 * len(ids) + 2)
        keys = {"prompt_name": "query", "dimensions": SHORTENED, "encoding_format": "base64"}
        (item,) = json.loads(server.ask(EMBEDDINGS, {"input": QUESTION} | keys)[1])["data"]
        vector = array.array("f", base64.b64decode(item["embedding"]))
        self.assert_near(vector, -1)
        self.assertAlmostEqual(math.hypot(*vector), 1, 5)
        for key, value, message in [
            ("dimensions", 43, "from 1 to 42"),
            ("prompt_name", "x", "no prompt named"),
            ("prompt_name", 1, "must be a text"),
        ]:
            self.assertIn(
                message, server.refusal(EMBEDDINGS, {"input": "a", key: value})["message"]
            )
        error = server.refusal(EMBEDDINGS, {"input": ["a", REQUESTS[5][0], "b"]})
        self.assertEqual(error["code"], TOO_LONG)
        self.assertRegex(error["message"], r"input 2 has \d+ tokens, and the context is 2048")
        for path in CHAT, COMPLETIONS, RESPONSES, "/complete":
            self.assertIn(REFUSAL, server.refusal(path, said("Hi"))["message"])


@slow
class Devices(DeviceCase):
    def check_targets(self, case, **keys):
        """The self-test compares with a vector that the host computed during the build."""
        require("linux-arm64", "qemu-aarch64", "node")
        weights = write_embedder(self.folder(), case)
        arm, web = (self.cross(t, weights=weights, **keys) for t in ("linux-arm64", "wasm32-wasi"))
        commands = [[*runner.split(), arm] for runner in ARM64]
        commands += [[*node.split(), web.with_name("run.mjs")] for node in ("node", relaxed_node())]
        flags, vectors = ("--embed", "--prompt", LONG[:400], "--dimensions", SHORTENED), set()
        for command in commands:
            self.assertIn("self-test passed", succeed(*command, "--self-test").out)
            vectors.add(succeed(*command, *flags).out)
        self.assertEqual(len(vectors), 1)

    def test_qwen3_embedding_has_the_bits_of_the_host(self):
        self.check_targets(QWEN)

    def test_embeddinggemma_has_the_bits_of_the_host(self):
        layers = {"num_hidden_layers": 2, "layer_types": ["sliding_attention", "full_attention"]}
        config = GEMMA.config | layers | {"sliding_window": 16}
        self.check_targets(GEMMA._replace(config=config), kv_bits=8)


def as_gguf(case, architecture, pooling):
    """As llama.cpp's converter writes it, which test_released_weights.py runs itself."""
    model = convert(case.config, transformer_tensors(case))
    old = model.metadata["general.architecture"]
    keys = {key.replace(f"{old}.", f"{architecture}."): v for key, v in model.metadata.items()}
    keys |= {"general.architecture": architecture, f"{architecture}.pooling_type": pooling}
    keys |= convert_tokenizer(tokenizer(case), TEMPLATES["chatml"])
    ends = {"bos_token_id": 1, "eos_token_id": 0, "add_bos_token": bool(case.around[0])}
    for i, tensors in enumerate(dense_tensors(case), 2):
        shape, values = tensors["linear.weight"]
        model.tensors[f"dense_{i}.weight"] = Stored(shape, 0, encode(values, "F32"))
        keys |= {
            f"{architecture}.dense_{i}_feat_{e}": n
            for e, n in zip(("out", "in"), shape, strict=True)
        }
    return Model(keys | tokenizer_keys(ends | {"add_eos_token": True}), model.tensors)


class Importing(Case):
    def test_a_gguf_file_gives_the_code_of_its_checkpoint_without_the_prompts(self):
        for case, architecture, pooling in (QWEN, "qwen3", 3), (GEMMA, "gemma-embedding", 1):
            file = self.file("model.gguf", as_gguf(case, architecture, pooling).pack())
            folder = write_embedder(self.folder(), case._replace(prompts={}))
            sources = [generated(self.emit(weights=w, dtype="float32")) for w in (file, folder)]
            self.assertEqual([n for n, data in sources[0].items() if data != sources[1][n]], [])

    def test_a_gguf_file_without_its_dense_modules_or_with_another_pooling(self):
        model = as_gguf(GEMMA._replace(dense=()), "gemma-embedding", 1)
        result = succeed(NEEDLEGEN, "inspect", self.file("model.gguf", model.pack()))
        self.assertIn("--sentence-transformers-dense-modules", result.err)
        for pooling, message in (2, "pooling_type"), (None, "bidirectional"):
            changed = model.changed({"gemma-embedding.pooling_type": pooling})
            self.assert_refused(self.file("model.gguf", changed.pack()), message)

    def test_a_setting_that_would_change_the_vectors_is_refused(self):
        folder = write_embedder(self.folder(), GEMMA)
        pooling, dense = "1_Pooling/config.json", "3_Dense/config.json"
        for name, old, new, message in [
            (
                pooling,
                '"pooling_mode_cls_token": false',
                '"pooling_mode_cls_token": true',
                "cls_token",
            ),
            (pooling, '"include_prompt": true', '"include_prompt": false', "include_prompt"),
            (pooling, '"include_prompt": true', '"pooling_mode": "max"', "max"),
            (dense, '"bias": false', '"bias": true', "bias"),
            (dense, "linear.Identity", "activation.Tanh", "activation_function"),
            ("modules.json", "models.Normalize", "models.LayerNorm", "LayerNorm"),
            ("modules.json", '"1_Pooling"', '"../1_Pooling"', "plain name"),
            ("sentence_bert_config.json", "false", "true", "do_lower_case"),
            ("config_sentence_transformers.json", "null", '"other"', "default_prompt_name"),
        ]:
            text = (folder / name).read_text()
            (folder / name).write_text(text.replace(old, new))
            self.assert_refused(folder, f"{name}:", message)
            (folder / name).write_text(text)
        (folder / "3_Dense/model.safetensors").unlink()
        self.assert_refused(folder, "3_Dense/model.safetensors is missing")
        (folder / "modules.json").unlink()
        self.assert_refused(folder, "bidirectional", "modules.json")

    def test_inspect_shows_the_dimensions_and_the_prompts(self):
        out = succeed(NEEDLEGEN, "inspect", write_embedder(self.folder(), EMBEDDERS["other"])).out
        self.assertIn("21 dimensions, from the mean of the tokens; prompts: query, document", out)

    def test_int4_comes_with_a_warning_unless_calibration_is_declined(self):
        folder = write_embedder(self.folder(), QWEN)
        for keys, warns in [
            ({}, False),
            ({"dtype": "int4"}, True),
            ({"dtype": "int4", "calibration": "none"}, False),
        ]:
            result = succeed(NEEDLEGEN, "inspect", self.spec(weights=folder, **keys))
            self.assertEqual("not calibrated" in result.err, warns, keys)

    def test_an_encoder_is_refused_with_the_names_of_embedding_models(self):
        folder = self.folder()
        (folder / "config.json").write_text('{"model_type": "bert"}')
        for weights in folder, self.file("model.gguf", as_gguf(QWEN, "nomic-bert", 1).pack()):
            self.assert_refused(weights, "bert is not supported", "use hf:Qwen/Qwen3-Embedding")

    def test_what_needs_an_lm_head_is_refused(self):
        folder, text = write_embedder(self.folder(), QWEN), self.file("text.txt", "Hi")
        self.assert_refused(self.spec(weights=folder, system=text), "cannot chat")
        self.assert_refused(self.spec(weights=folder, dtype="int4", calibration="self"), "logits")
        self.assert_fails(run(NEEDLEGEN, "eval", folder, "--text", text), "an embedding model")
        (folder / "modules.json").unlink()
        self.assert_refused(folder, "post_processor", "modules.json")


class Downloading(HubCase):
    def test_the_modules_come_from_their_folders_and_are_cached(self):
        self.local = write_embedder(self.folder() / "tiny", EMBEDDERS["other"])
        self.files = snapshot(self.local)
        self.assert_built(self.get())
        self.assert_built(self.get(HF_HUB_OFFLINE="1"))
