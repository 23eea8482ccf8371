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


def test_weights_in_half_precision_stay_so(client):
    text = "(float[2, 900] x) => (float[2, 900] y) { w = Cast<to = 1>(h) y = MatMul(x, w) }"
    graph = model(text, h=noise(900, 900).astype(np.float16))
    assert methods(client, graph, noise(2, 900)) == ["float16"]


def kernels(client, graph, x):
    """Checks the result, and gives the kernels that are more than a view."""
    reply = post_run(client, graph, {"x": x}, profile=True).ok()
    with np.errstate(invalid="ignore"):
        assert_close(decode(reply["result"]), ReferenceEvaluator(graph).run(None, {"x": x})[0])
    views = {"reshape", "permute_dims", "broadcast_to"}
    return [
        entry["kernel"] for entry in reply["profile"]["kernels"] if entry["kernel"] not in views
    ]


def padded_convolution(pads, value=0, batch="n"):
    text = f"""(float[{batch}, 3, 6, 7] x) => (float[?, 4, ?, ?] y) {{
        padded = Pad(x, pads, value)
        y = Conv<strides = [2, 1], pads = [1, 0, 0, 0]>(padded, w)
    }}"""
    weight = noise(4, 3 + pads[1], 3, 3)
    return model(text, pads=np.array(pads), value=np.array(value, np.float32), w=weight)


@pytest.mark.parametrize("batch", ["n", 2])
@pytest.mark.parametrize("pads", [[0, 0, 0, 0, 0, 0, 1, 1], [0, 0, 2, 1, 0, 0, 0, 3]])
def test_zeros_around_an_image_become_padding(client, pads, batch):
    assert kernels(client, padded_convolution(pads, 0, batch), noise(2, 3, 6, 7)) == ["conv"]


@pytest.mark.parametrize(
    ("pads", "value"), [([0, 0, 1, 0, 0, 0, 1, 0], 0.5), ([0, 1, 0, 0, 0, 0, 0, 0], 0)]
)
def test_other_borders_are_joined(client, pads, value):
    graph = padded_convolution(pads, value)
    assert kernels(client, graph, noise(2, 3, 6, 7)) == ["concat", "conv"]


@pytest.mark.parametrize(("replacement", "fused"), [(0, True), (0.25, False)])
def test_attention_that_replaces_nan_by_zero_is_one_kernel(client, replacement, fused):
    text = """(float[n, 2, 4, 3] x) => (float[n, 2, 4, 3] y) {
        keys = Transpose<perm = [0, 1, 3, 2]>(x)
        scores = MatMul(x, keys)
        masked = Add(scores, mask)
        weights = Softmax(masked)
        undefined = IsNaN(weights)
        safe = Where(undefined, replacement, weights)
        y = MatMul(safe, x)
    }"""
    mask = np.triu(np.full((4, 4), -np.inf, np.float32))
    graph = model(text, mask=mask, replacement=np.array(replacement, np.float32))
    assert (kernels(client, graph, noise(2, 2, 4, 3)) == ["spelt_out_attention"]) == fused


def test_the_sums_of_large_quantized_weights_are_folded(client):
    text = "(uint8[n, 700] x) => (int32[n, 700] y) { y = MatMulInteger(x, w, zero) }"
    weights = RANDOM.integers(-128, 128, (700, 700), np.int8)
    graph = model(text, w=weights, zero=np.array(3, np.uint8))
    x = RANDOM.integers(0, 256, (2, 700), np.uint8)
    assert kernels(client, graph, x) == ["byte_matmul"]


# Panels, panels cut in depth, Winograd, depthwise and narrow groups.
@pytest.mark.parametrize(
    ("channels", "groups", "window"), [(20, 1, 1), (130, 1, 3), (16, 1, 3), (20, 20, 3), (16, 4, 3)]
)
@pytest.mark.parametrize("residual", ["other", "data", "x"])
def test_a_convolution_writes_over_a_residual_only_if_it_dies(
    client, channels, groups, window, residual
):
    text = f"""(float[n, {channels}, 5, 6] x) => (float[n, {channels}, 5, 6] y) {{
        data = Conv(x, first)
        other = Conv(x, second)
        z = Conv<group = {groups}, auto_pad = "SAME_UPPER">(data, w)
        y = Add(z, {residual})
    }}"""
    weights = {name: noise(channels, channels, 1, 1) / channels for name in ("first", "second")}
    w = noise(channels, channels // groups, window, window) / channels
    found = kernels(client, model(text, w=w, **weights), noise(2, channels, 5, 6))
    assert "map" not in found


@pytest.mark.parametrize("residual", ["other", "data"])
def test_a_product_writes_over_a_residual_only_if_it_dies(client, residual):
    text = f"""(float[n, 7, 40] x) => (float[n, 7, 40] y) {{
        data = Sin(x)
        product = MatMul(x, w)
        other = Relu(product)
        z = MatMul(data, w)
        y = Add(z, {residual})
    }}"""
    assert kernels(client, model(text, w=noise(40, 40)), noise(2, 7, 40))[-1] == "fused_matmul"
