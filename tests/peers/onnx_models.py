"""Trained models of different kinds against ONNX Runtime.

They come from Hugging Face by name. Those that are not published as ONNX are exported with PyTorch,
once, into build/peers.
"""

import contextlib
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from harness import ROOT
from huggingface_hub import hf_hub_download
from tensors import decode, encode

EXPORTS = ROOT / "build/peers"
# The error is the root of the mean square difference, over that of ONNX Runtime's output.
FLOAT_ERROR = 1e-4
# One activation that rounds the other way shifts the scales of all that follow.
INT8_ERROR = 0.05

numbers = np.random.default_rng(0)


def cached(name, write):
    """The file that `write(path)` makes."""
    path = EXPORTS / f"{name}.onnx"
    if not path.exists():
        EXPORTS.mkdir(parents=True, exist_ok=True)
        write(str(path.with_suffix(".part")))
        path.with_suffix(".part").rename(path)
    return path


def exported(name, repository, forward, examples, outputs):
    """`examples` maps each input to an array and the names of its dynamic axes."""

    def write(path):
        import torch
        import transformers

        class Wrapper(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.model = transformers.AutoModel.from_pretrained(repository)

            def forward(self, *inputs):
                return forward(self.model, *inputs)

        torch.onnx.export(
            Wrapper().eval(),
            tuple(torch.from_numpy(array) for array, _ in examples.values()),
            path,
            input_names=list(examples),
            output_names=outputs,
            dynamic_axes={name: axes for name, (_, axes) in examples.items()},
            opset_version=17,
            dynamo=False,
        )

    return cached(name, write)


class Comparison:
    """A model, stored in the daemon and loaded by ONNX Runtime."""

    def __init__(self, client, path, limit=FLOAT_ERROR):
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        # Without this, its products of uint8 and int8 saturate on AVX2.
        options.add_session_config_entry("session.x64quantprecision", "1")
        self.peer = onnxruntime.InferenceSession(path, options)
        self.client, self.limit = client, limit
        self.id = client.post("/v1/models", Path(path).read_bytes()).ok()["id"]

    def run(self, **inputs):
        """Our outputs, which must agree with the peer's."""
        encoded = {name: encode(array) for name, array in inputs.items()}
        request = {"model": self.id, "inputs": encoded, "encoding": "base64"}
        result = decode(self.client.post("/v1/run", request).ok()["result"])
        outputs = result if isinstance(result, tuple) else (result,)
        errors = []
        for got, want in zip(outputs, self.peer.run(None, inputs), strict=True):
            assert (got.dtype, got.shape) == (want.dtype, want.shape)
            errors.append(np.linalg.norm(got - want) / np.linalg.norm(want))
        print(f"error {np.max(errors):.1e}", end=" ")
        assert np.max(errors) <= self.limit
        return outputs

    def close(self):
        self.client.delete(f"/v1/models/{self.id}")


@pytest.fixture
def compare(client):
    with contextlib.ExitStack() as stack:
        yield lambda *args: stack.enter_context(contextlib.closing(Comparison(client, *args)))


def sentences(batch, length):
    mask = np.ones((batch, length), np.int64)
    mask[1:, -3:] = 0
    ids = numbers.integers(1000, 9000, mask.shape)
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}


def images(batch, height=224, width=224):
    return numbers.standard_normal((batch, 3, height, width), np.float32)


def minilm(file="model"):
    return hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}.onnx")


def resnet():
    examples = {"image": (images(1), {0: "batch", 2: "height", 3: "width"})}
    return exported(
        "resnet", "microsoft/resnet-50", lambda model, x: model(x).pooler_output, examples, ["y"]
    )


def test_text_encoder(compare):
    model = compare(minilm())
    model.run(**sentences(1, 9))
    model.run(**sentences(3, 40))


def test_text_encoder_in_int8(compare):
    compare(minilm("model_quantized"), INT8_ERROR).run(**sentences(2, 24))


def test_text_encoder_with_fused_operators(compare):
    def write(path):
        from onnxruntime.transformers.optimizer import optimize_model

        optimized = optimize_model(minilm(), "bert", num_heads=12, hidden_size=384)
        assert optimized.get_fused_operator_statistics()["Attention"] == 6
        optimized.save_model_to_file(path)

    compare(cached("minilm_fused", write)).run(**sentences(2, 24))


def test_decoder_with_a_cache(compare):
    def step(model, ids, mask, *past):
        from transformers import DynamicCache

        cache = DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        states = model(ids, attention_mask=mask, past_key_values=cache).last_hidden_state
        present = [x for layer in cache.layers for x in (layer.keys, layer.values)]
        return states[:, -1] @ model.wte.weight.T, *present

    names = [f"{layer}.{part}" for layer in range(6) for part in ("key", "value")]
    examples = {
        "ids": (np.ones((2, 3), np.int64), {0: "batch", 1: "seq"}),
        "mask": (np.ones((2, 8), np.int64), {0: "batch", 1: "past + seq"}),
    }
    earlier = np.zeros((2, 12, 5, 64), np.float32)
    examples |= {f"past.{name}": (earlier, {0: "batch", 2: "past"}) for name in names}
    outputs = ["logits", *(f"present.{name}" for name in names)]
    model = compare(exported("distilgpt2", "distilbert/distilgpt2", step, examples, outputs))

    ids, past = np.array([[464, 3139, 286, 4881, 318]]), [earlier[:1, :, :0]] * len(names)
    for _ in range(4):
        mask = np.ones((1, past[0].shape[2] + ids.shape[1]), np.int64)
        caches = {f"past.{name}": array for name, array in zip(names, past)}
        logits, *past = model.run(ids=ids, mask=mask, **caches)
        ids = logits.argmax(-1, keepdims=True)


def test_speech_synthesis(compare):
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    model = compare(hf_hub_download("rhasspy/piper-voices", voice), 1e-3)
    phonemes = np.array([[1, 0, 20, 0, 59, 0, 24, 0, 120, 0, 27, 0, 100, 0, 2]])
    without_noise = np.array([0, 1, 0], np.float32)
    model.run(input=phonemes, input_lengths=np.array([phonemes.size]), scales=without_noise)


def test_speech_recognition(compare):
    def transcribe(model, features, ids):
        tokens = {"decoder_input_ids": ids, "decoder_attention_mask": ids >= 0}
        return model(features, **tokens, use_cache=False).last_hidden_state

    features = numbers.standard_normal((1, 80, 3000), np.float32) / 2
    ids = np.array([[50258, 50259, 50359, 50363]])
    examples = {"features": (features, {}), "ids": (ids, {1: "tokens"})}
    model = compare(exported("whisper", "openai/whisper-tiny", transcribe, examples, ["y"]))
    model.run(features=features, ids=ids[:, :3])


def test_convolutional_network(compare):
    compare(resnet()).run(image=images(2, 160, 200))


def test_convolutional_network_in_int8(compare):
    def write(path):
        from onnxruntime import quantization

        class Samples(quantization.CalibrationDataReader):
            batches = iter([{"image": images(2)}])

            def get_next(self):
                return next(self.batches, None)

        quantization.quantize_static(
            resnet(),
            path,
            Samples(),
            quant_format=quantization.QuantFormat.QOperator,
            activation_type=quantization.QuantType.QUInt8,
        )

    compare(cached("resnet_int8", write), INT8_ERROR).run(image=images(1))


def test_vision_transformer_at_another_size(compare):
    def encode_image(model, image):
        return model(image).last_hidden_state

    examples = {"image": (images(1), {0: "batch", 2: "height", 3: "width"})}
    model = compare(exported("dinov2", "facebook/dinov2-small", encode_image, examples, ["y"]))
    model.run(image=images(1, 126, 168))
