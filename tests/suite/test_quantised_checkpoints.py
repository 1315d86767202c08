"""Checkpoints that were quantised before they were saved. ml_dtypes gives the values of FP8."""

import json

from checkpoints import LLAMA, llama_tensors, write_llama
from support import NEEDLEGEN, Case, generated, need, run

CONFIG = LLAMA["untied"]
DOWN = "model.layers.0.mlp.down_proj.weight"
FP8 = {"quant_method": "fp8"}


def compressed(**weights):
    scheme = {"weights": {"type": "float", "num_bits": 8} | weights}
    return {"quant_method": "compressed-tensors", "config_groups": {"group_0": scheme}}


class Fp8(Case):
    def save(self, arrays, settings):
        folder = self.folder()
        (folder / "config.json").write_text(json.dumps(CONFIG | {"quantization_config": settings}))
        need("safetensors.numpy").save_file(arrays, folder / "model.safetensors")
        return folder

    def quantise(self, block, suffix, kind="float8_e4m3fn", scale_kind="float32", shape=None):
        """Returns the tensors to store, and their values. A matrix has every finite code in it."""
        np, types = need("numpy"), need("ml_dtypes")
        codes = np.arange(256, dtype=np.uint8).view(getattr(types, kind))
        codes, random = codes[np.isfinite(codes)], np.random.default_rng(0)
        stored = {
            k: np.float32(t.values).reshape(t.shape) for k, t in llama_tensors(CONFIG).items()
        }
        values = dict(stored)
        for name in (name for name in values if "_proj" in name):
            rows, columns = values[name].shape
            stored[name] = random.permutation(np.resize(codes, rows * columns)).reshape(rows, -1)
            values[name] = stored[name].astype(np.float32)
            if suffix:
                counts = -(-rows // block[0]), -(-columns // block[1])
                scales = random.uniform(1e-5, 1e-3, counts).astype(scale_kind)
                each = scales.astype(np.float32).repeat(block[0], 0).repeat(block[1], 1)
                values[name] *= each[:rows, :columns]
                stored[name + suffix] = scales if shape is None else scales.reshape(shape)
                stored[name.replace("weight", "input_scale")] = np.ones(1, np.float32)
        return stored, values

    def sources(self, arrays, settings):
        folder = self.save(arrays, settings)
        return generated(self.emit(weights=folder, dtype="float32", kernels="portable"))

    def test_each_layout_gives_the_sources_of_its_values(self):
        tiles, whole, row = FP8 | {"weight_block_size": [16, 32]}, (999, 999), (1, 999)
        for settings, *how in [
            (tiles, (16, 32), "_scale_inv"),
            (tiles, (16, 32), "_scale_inv", "float8_e4m3fn", "float8_e8m0fnu"),
            (FP8, whole, "_scale", "float8_e5m2", "float32", ()),
            ({"quant_method": "modelopt", "quant_algo": "FP8"}, whole, "_scale"),
            ({"quant_method": "fbgemm_fp8"}, row, "_scale", "float8_e4m3fn", "float32", (-1,)),
            (compressed(strategy="channel"), row, "_scale", "float8_e4m3fn", "bfloat16"),
            (compressed(strategy="block", block_structure=[32, 16]), (32, 16), "_scale"),
            (compressed(strategy="group", group_size=4), (1, 4), "_scale"),
            (None, whole, None),
        ]:
            with self.subTest(settings, how=how):
                stored, values = self.quantise(*how)
                self.assertTrue(self.sources(stored, settings) == self.sources(values, None))

    def test_bad_tensors(self):
        np, stored = need("numpy"), self.quantise((1, 999), "_scale")[0]
        nan = np.full((40, 172), 0x7F, np.uint8).view(stored[DOWN].dtype)
        for name, array, words in [
            (f"{DOWN}_scale", None, "is missing"),
            (f"{DOWN}_scale", np.ones((7, 1), np.float32), "do not divide 40"),
            (f"{DOWN}_scale", np.ones((0, 1), np.float32), "the scales of a matrix"),
            (f"{DOWN}_zero_point", np.ones(1, np.float32), "no use for it"),
            (DOWN, nan, "not finite"),
        ]:
            arrays = {k: v for k, v in (stored | {name: array}).items() if v is not None}
            result = run(NEEDLEGEN, self.save(arrays, FP8), "--emit-c", "-o", self.folder())
            self.assert_fails(result, "model.safetensors", name, words)


class OtherMethods(Case):
    def test_each_is_named_with_what_to_use_instead(self):
        mlx = {"group_size": 64, "bits": 4}
        for settings, name, *more in [
            ({"quant_method": "gptq", "bits": 4}, "GPTQ"),
            ({"quant_method": "awq", "bits": 4}, "AWQ"),
            ({"quant_method": "bitsandbytes", "load_in_4bit": True}, "bitsandbytes"),
            (compressed(type="int", num_bits=4), "compressed-tensors"),
            (compressed() | {"transform_config": {"config_groups": {}}}, "compressed-tensors"),
            ({"quant_method": "modelopt", "quant_algo": "NVFP4"}, "modelopt"),
            (mlx, "MLX", ("quantization", mlx)),
            (None, "MLX", ("quantization", mlx)),
        ]:
            folder = write_llama(
                self.folder(), CONFIG | {"quantization_config": settings} | dict(more)
            )
            self.assert_refused(folder, "config.json:", name, "unquantised checkpoint", "GGUF")

    def test_packed_weights_that_the_config_does_not_tell_of(self):
        tensors = llama_tensors(CONFIG)
        tensors[DOWN.replace("weight", "qweight")] = tensors.pop(DOWN)
        self.assert_refused(write_llama(self.folder(), CONFIG, tensors), "GPTQ or AWQ", "GGUF")
