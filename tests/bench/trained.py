"""Trained models in float32, with real inputs. Their weights come from Hugging Face by name."""

import json
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import language
import ml_dtypes  # noqa: F401 (gives NumPy its bfloat16)
import numpy as np
import skimage
from graph import Graph, attend, silu, split_heads
from huggingface_hub import hf_hub_download
from onnx import TensorProto
from safetensors.numpy import load_file
from subjects import IMAGE_SIDE, Inputs
from tokenizers import Tokenizer

TOKENS = 128
PASSAGES = ["assignment", "booleans", "class", "debugger", "exceptions", "import", "objects", "try"]
PHOTOGRAPHS = ["astronaut", "chelsea", "coffee", "rocket"]


@dataclass
class Trained:
    model: bytes
    samples: list[Inputs]


def weights_of(repository: str) -> dict[str, Any]:
    stored = load_file(hf_hub_download(repository, "model.safetensors"))
    return {name: array.astype(np.float32) for name, array in stored.items()}


def passages(repository: str) -> list[np.ndarray]:
    """The first tokens of some topics of Python's reference manual."""
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    texts = (" ".join(topics[name].split("\n", 2)[2].split()) for name in PASSAGES)
    return [np.array([tokenizer.encode(text).ids[:TOKENS]], np.int64) for text in texts]


def minilm() -> Trained:
    repository = "Xenova/all-MiniLM-L6-v2"
    samples = [
        {"input_ids": x, "attention_mask": np.ones_like(x), "token_type_ids": np.zeros_like(x)}
        for x in passages(repository)
    ]
    return Trained(Path(hf_hub_download(repository, "onnx/model.onnx")).read_bytes(), samples)


def crops() -> list[Inputs]:
    """Four overlapping squares of each photograph, normalized as ImageNet's are."""
    found = []
    for name in PHOTOGRAPHS:
        photo = getattr(skimage.data, name)() / 255
        side = min(photo.shape[:2]) * 7 // 8
        for top in (0, photo.shape[0] - side):
            for left in (0, photo.shape[1] - side):
                square = photo[top : top + side, left : left + side]
                pixels = skimage.transform.resize(square, (IMAGE_SIDE, IMAGE_SIDE))
                pixels = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
                found.append({"image": pixels.transpose(2, 0, 1)[None].astype(np.float32)})
    return found


def resnet50() -> Trained:
    g, weights = Graph(), weights_of("microsoft/resnet-50")

    def layer(x: str, name: str, stride: int = 1) -> str:
        kernel = weights[f"resnet.{name}.convolution.weight"]
        x = g("Conv", x, kernel, strides=[stride] * 2, pads=[kernel.shape[2] // 2] * 4)
        parts = ("weight", "bias", "running_mean", "running_var")
        norm = (weights[f"resnet.{name}.normalization.{part}"] for part in parts)
        return g("BatchNormalization", x, *norm)

    x = g("Relu", layer(g.input("image", [1, 3, IMAGE_SIDE, IMAGE_SIDE]), "embedder.embedder", 2))
    x = g("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, blocks in enumerate((3, 4, 6, 3)):
        for block in range(blocks):
            name, stride = f"encoder.stages.{stage}.layers.{block}", 1 + (stage > 0 and block == 0)
            y = g("Relu", layer(x, f"{name}.layer.0"))
            y = layer(g("Relu", layer(y, f"{name}.layer.1", stride)), f"{name}.layer.2")
            x = g("Relu", g("Add", y, x if block else layer(x, f"{name}.shortcut", stride)))
    x = g("MatMul", g("Flatten", g("GlobalAveragePool", x)), weights["classifier.1.weight"].T)
    return Trained(g.finish(g("Add", x, weights["classifier.1.bias"]), 2), crops())


def smollm2() -> Trained:
    """Gives the logits of every position, and has no cache."""
    repository = "HuggingFaceTB/SmolLM2-135M-Instruct"
    g, weights = Graph(), weights_of(repository)
    config = json.loads(Path(hf_hub_download(repository, "config.json")).read_text())
    heads, shared = config["num_attention_heads"], config["num_key_value_heads"]
    head, table = config["hidden_size"] // heads, weights["model.embed_tokens.weight"]

    def linear(x: str, name: str) -> str:
        return g("MatMul", x, weights[f"model.{name}_proj.weight"].T)

    def norm(x: str, name: str) -> str:
        mean = g("Add", g("ReduceMean", g("Pow", x, 2.0), [-1]), config["rms_norm_eps"])
        return g("Mul", g("Div", x, g("Sqrt", mean)), weights[f"model.{name}.weight"])

    tokens = g.input("input_ids", [1, "seq"], TensorProto.INT64)
    positions = g("Range", 0, g("Gather", g("Shape", tokens), 1), 1)
    is_earlier = g("LessOrEqual", positions, g("Unsqueeze", positions, [1]))
    mask = g("Where", is_earlier, 0.0, language.HIDDEN)
    angles = language.rotary_angles(g, positions, head, config["rope_theta"])
    x = g("Gather", table, tokens)
    for name in (f"layers.{i}" for i in range(config["num_hidden_layers"])):
        y = norm(x, f"{name}.input_layernorm")
        query, key, value = (
            split_heads(g, linear(y, f"{name}.self_attn.{p}"), head) for p in "qkv"
        )
        query, key = (language.rotate(g, part, head, angles) for part in (query, key))
        key, value = (
            language.repeat_heads(g, part, shared, heads // shared) for part in (key, value)
        )
        scores = g("Mul", g("MatMul", query, g("Transpose", key, perm=[0, 1, 3, 2])), head**-0.5)
        x = g("Add", x, linear(attend(g, g("Add", scores, mask), value), f"{name}.self_attn.o"))
        y = norm(x, f"{name}.post_attention_layernorm")
        y = g("Mul", silu(g, linear(y, f"{name}.mlp.gate")), linear(y, f"{name}.mlp.up"))
        x = g("Add", x, linear(y, f"{name}.mlp.down"))
    model = g.finish(g("MatMul", norm(x, "norm"), table.T), 3)
    return Trained(model, [{"input_ids": ids} for ids in passages(repository)])
