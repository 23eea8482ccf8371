"""The dtypes of 8 bits or fewer, held against ml_dtypes. The corpus has ONNX's tests of them."""

import ml_dtypes
import numpy as np
import onnx
import onnx_graphs
import pytest
from tensors import call, decode, encode, module, run, struct_info

INTEGERS = ["int2", "uint2", "int4", "uint4"]
FLOAT8 = ["e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"]
FLOATS = ["float4_e2m1fn", "float6_e2m3fn", "float6_e3m2fn", *(f"float8_{x}" for x in FLOAT8)]


def every_value(name):
    bits = (ml_dtypes.iinfo if name in INTEGERS else ml_dtypes.finfo)(np.dtype(name)).bits
    return np.arange(2**bits, dtype=np.uint8).view(name)


def apply(client, expression, x):
    return run(client, module({"x": struct_info(x)}, [], expression), {"x": x})


def assert_equal(got, want):
    assert got.dtype == want.dtype
    np.testing.assert_array_equal(got.astype(float), want.astype(float), strict=True)


@pytest.mark.parametrize("name", INTEGERS + FLOATS)
def test_every_value_is_widened_exactly(client, name):
    x = every_value(name)
    assert_equal(apply(client, call("astype", "x", dtype="float32"), x), x.astype(np.float32))


@pytest.mark.parametrize("name", FLOATS)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_float_is_rounded_to_the_nearest(client, name):
    values = every_value(name).astype(float)
    values = np.unique(values[np.isfinite(values) & (np.abs(values) != 2.0**-127)])
    ties = (values[1:] + values[:-1]) / 2
    x = np.concatenate([values, ties, ties * 1.001, ties * 0.999, values * 1.3, [np.inf, -np.inf]])
    x = np.append(x, np.nan).astype(np.float32)
    assert_equal(apply(client, call("astype", "x", dtype=name), x), x.astype(name))


@pytest.mark.parametrize("name", INTEGERS)
def test_an_integer_wraps_and_a_float_saturates(client, name):
    x, limits = np.arange(-300, 300), ml_dtypes.iinfo(np.dtype(name))
    cast = call("astype", "x", dtype=name)
    assert_equal(apply(client, cast, x), x.astype(name))
    assert_equal(apply(client, cast, x / 1), x.clip(limits.min, limits.max).astype(name))


@pytest.mark.parametrize("name", INTEGERS + FLOATS)
def test_values_are_read_moved_and_written_as_numbers(client, name):
    x = every_value(name)
    x = x[np.isfinite(x.astype(float))]
    moved = call("take", call("concat", {"tuple": ["x", call("flip", "x", axis=0)]}), [1, len(x)])
    program = module({"x": struct_info(x)}, [], {"tuple": ["x", moved]})
    reply = client.post("/v1/run", {"module": program, "inputs": {"x": x.tolist()}}).ok()
    same, taken = decode(reply["result"])
    assert_equal(same, x)
    assert_equal(taken, x[[1, -1]])


@pytest.mark.parametrize(
    ("name", "number"),
    [("int4", 8), ("uint2", -1), ("float4_e2m1fn", 9), ("float4_e2m1fn", "NaN")]
    + [("float8_e4m3fn", 500), ("float8_e4m3fn", "Infinity"), ("float8_e8m0fnu", 0)],
)
def test_a_number_that_the_dtype_lacks_is_refused(client, name, number):
    program = module({"x": f"{name}[1]"}, [], "x")
    reply = client.post("/v1/run", {"module": program, "inputs": {"x": [number]}})
    assert f"out of the range of {name}" in reply.error(422, "invalid-value")["message"]


@pytest.mark.parametrize(
    "expression", [call("add", "x", "x"), call("sum", "x"), call("take", "x", "x")]
)
def test_arithmetic_is_refused(client, expression):
    x = every_value("int4")
    request = {"module": module({"x": struct_info(x)}, [], expression), "inputs": {"x": encode(x)}}
    assert (
        "not computed with" in client.post("/v1/run", request).error(422, "unsupported")["message"]
    )


@pytest.mark.parametrize("name", ["int2", "int4", "float6_e2m3fn", "float8_e5m2"])
@pytest.mark.parametrize("raw", [True, False])
def test_stored_weights(client, name, raw):
    weights = np.resize(every_value(name)[1:], 7)
    graph = onnx_graphs.model("() => (float[7] y) { y = Cast<to = 1>(w) }", opset=28, w=weights)
    if not raw:
        kind = graph.graph.initializer[0].data_type
        graph.graph.initializer[0].CopyFrom(onnx.helper.make_tensor("w", kind, [7], weights))
    assert_equal(onnx_graphs.run(client, graph), weights.astype(np.float32))


@pytest.mark.parametrize(
    ("attributes", "want"),
    [
        ("", [2.0**-127, 2, 2, 4, 2.0**127]),
        (', round_mode = "down"', [2.0**-127, 1, 1, 4, 2.0**127]),
        (', round_mode = "nearest", saturate = 0', [np.nan, 1, 2, 4, np.nan]),
    ],
)
def test_the_ways_to_a_power_of_two(client, attributes, want):
    text = (
        f"(float[5] x) => (float[5] y) {{ p = Cast<to = 24{attributes}>(x) y = Cast<to = 1>(p) }}"
    )
    x = onnx_graphs.floats(0, 1.25, 1.5, 4, np.inf)
    got = onnx_graphs.run(client, onnx_graphs.model(text, opset=25), x=x)
    assert_equal(got, onnx_graphs.floats(*want))


def test_onnx_rounds_a_float_into_four_bits(client):
    text = "(float[4] x) => (float[4] y) { n = Cast<to = 22>(x) y = Cast<to = 1>(n) }"
    x = onnx_graphs.floats(0.6, -1.7, 1.5, 9)
    got = onnx_graphs.run(client, onnx_graphs.model(text, opset=21), x=x)
    assert got.tolist() == [1, -2, 2, 0]
