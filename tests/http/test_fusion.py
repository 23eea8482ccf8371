"""Optimized plans have the kernels that they should, and give what the ONNX reference gives."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_graphs import model, post_run
from tensors import assert_close, decode

RANDOM = np.random.default_rng(0)


def noise(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def methods(client, graph, x):
    """Checks the result, and gives the methods of the kernels."""
    reply = post_run(client, graph, {"x": x}, profile=True).ok()
    assert_close(decode(reply["result"]), ReferenceEvaluator(graph).run(None, {"x": x})[0])
    return [kernel.get("method") for kernel in reply["profile"]["kernels"]]


def inverted_block(middle, pointwise="", depthwise="pads = [1, 1, 1, 1]", end="Identity(z)"):
    text = f"""(float[n, 3, h, w] x) => (float[n, 20, ?, ?] y) {{
        wide = Conv{pointwise}(x, expand, first)
        {middle}
        z = Conv<group = 20, {depthwise}>(active, filters, second)
        y = {end}
    }}"""
    weights = {"expand": noise(20, 3, 1, 1), "filters": noise(20, 1, 3, 3)}
    return model(text, first=noise(20), second=noise(20), **weights)


@pytest.mark.parametrize(
    "block",
    [
        inverted_block("active = Relu(wide)"),
        inverted_block("active = Identity(wide)", depthwise="strides = [2, 2]", end="Relu(z)"),
        inverted_block("gate = Sigmoid(wide) active = Mul(wide, gate)"),
    ],
    ids=["relu", "strided", "silu"],
)
def test_a_pointwise_convolution_joins_the_depthwise_one(client, block):
    assert methods(client, block, noise(2, 3, 5, 7)) == ["pointwise and depthwise"]


@pytest.mark.parametrize(
    "block",
    [
        inverted_block("active = Relu(wide)", end="Add(z, active)"),
        inverted_block("active = Relu(wide)", pointwise="<strides = [2, 1]>"),
        inverted_block("active = Relu(wide)", pointwise="<pads = [0, 0, 0, 1]>"),
        inverted_block("active = Relu(wide)", depthwise="dilations = [2, 1]"),
    ],
    ids=["used twice", "strided", "padded", "dilated"],
)
def test_other_convolutions_stay_apart(client, block):
    assert methods(client, block, noise(2, 3, 5, 7)) == ["packed", "depthwise"]


def test_weights_in_half_precision_are_widened_once(client):
    text = "(float[2, 900] x) => (float[2, 900] y) { w = Cast<to = 1>(h) y = MatMul(x, w) }"
    graph = model(text, h=noise(900, 900).astype(np.float16))
    assert methods(client, graph, noise(2, 900)) == ["packed"]
