"""Quantized graphs reach the kernels on bytes in every spelling, and match ONNX's reference."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_graphs import model, post_run
from tensors import decode, encode

RANDOM = np.random.default_rng(0)
VIEWS = {"reshape", "permute_dims", "slice", "broadcast_to"}
BOTH_SIGNS = pytest.mark.parametrize("dtype", [np.uint8, np.int8])


def random_bytes(dtype, *shape):
    return RANDOM.integers(0, 256, shape, np.uint8).view(dtype)


def noise(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def scales(count):
    return np.float32(2) ** RANDOM.integers(-9, -7, count).astype(np.float32)


def declared(name, array):
    kind = "float" if array.dtype == np.float32 else array.dtype.name
    return f"{kind}[{', '.join(['n', *map(str, array.shape[1:])])}] {name}"


def kernels(client, body, inputs, margin=0, **constants):
    """Checks `y`, and gives the kernels that compute. Scales that are powers of two keep every step
    exact, so that only a function such as exp may be a unit off, and seldom."""
    graph = model(
        f"({', '.join(declared(*item) for item in inputs.items())}) => (y) {{ {body} }}",
        21,
        **constants,
    )
    reply = post_run(client, graph, inputs, profile=True).ok()
    got, want = decode(reply["result"]), ReferenceEvaluator(graph).run(None, inputs)[0]
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    assert len(np.unique(want)) > 3
    distance = np.abs(got.astype(np.float64) - want)
    assert distance.max() <= margin
    assert want.dtype == np.float32 or np.mean(distance > 0) <= 0.02
    return [k["kernel"] for k in reply["profile"]["kernels"] if k["kernel"] not in VIEWS]


def parameters(dtype):
    """Scales and zero points: `s` and `z` for inputs, and `t` and `u` for results."""
    middle = 128 if dtype == np.uint8 else 0
    return {
        "s": np.float32(2**-5),
        "z": dtype(middle + 3),
        "t": np.float32(2**-4),
        "u": dtype(middle - 9),
    }


def rounded(name, expression):
    return f"""{name}_real = {expression} {name}_bytes = QuantizeLinear({name}_real, t, u)
        {name} = DequantizeLinear({name}_bytes, t, u) """


def conversions(dtype, count=1):
    """Signed bytes are made unsigned on the way in, and back on the way out."""
    return ["byte_map"] * (count if dtype == np.int8 else 0)


@BOTH_SIGNS
@pytest.mark.parametrize("weights", [np.uint8, np.int8])
def test_every_spelling_of_a_matrix_product(client, dtype, weights):
    given = {"w": random_bytes(weights, 37, 70), "ws": scales(70), "wz": random_bytes(weights, 70)}
    given |= parameters(dtype) | {"wt": given["w"].T}
    inputs = {"x": random_bytes(dtype, 9, 37)}
    real = "a = DequantizeLinear(x, s, z) "
    spellings = {
        "y = MatMulInteger(x, w, z, wz)": 0,
        real + "b = DequantizeLinear<axis = 1>(w, ws, wz) y = MatMul(a, b)": 0,
        real + "b = DequantizeLinear<axis = 0>(wt, ws, wz) y = Gemm<transB = 1>(a, b, ws)": 0,
        "y = QLinearMatMul(x, s, z, w, ws, wz, t, u)": 1,
    }
    for body, results in spellings.items():
        want = [*conversions(dtype), "byte_matmul", *conversions(dtype, results)]
        assert kernels(client, body, inputs, **given) == want


@BOTH_SIGNS
@pytest.mark.parametrize("groups", [1, 2, 6])
def test_every_spelling_of_a_convolution(client, dtype, groups):
    given = parameters(dtype) | {"w": random_bytes(np.int8, 6, 6 // groups, 3, 3), "ws": scales(6)}
    given |= {
        "wz": np.zeros(6, np.int8),
        "one": np.int8(5),
        "bias": RANDOM.integers(-999, 999, 6, np.int32),
    }
    inputs = {"x": random_bytes(dtype, 2, 6, 7, 8)}
    how = f"<group = {groups}, pads = [1, 2, 1, 0], strides = [1, 2]>"
    spellings = {
        f"y = ConvInteger{how}(x, w, z, one)": 0,
        f"y = QLinearConv{how}(x, s, z, w, ws, wz, t, u, bias)": 1,
        f"""a = DequantizeLinear(x, s, z) b = DequantizeLinear<axis = 0>(w, ws, wz)
            c = Conv{how}(a, b, ws) r = Relu(c) y = QuantizeLinear(r, t, u)""": 1,
    }
    for body, results in spellings.items():
        want = [*conversions(dtype), "byte_conv", *conversions(dtype, results)]
        # The reference of QLinearConv adds the zero point before it rounds a half.
        assert kernels(client, body, inputs, "QLinear" in body, **given) == want


def test_padding_that_depends_on_a_symbol_holds_the_zero_point(client):
    text = """(uint8[1, 2, n] x) => (y) {
        y = ConvInteger<auto_pad = "SAME_UPPER", strides = [2]>(x, w, z) }"""
    w, x = random_bytes(np.int8, 3, 2, 3), random_bytes(np.uint8, 1, 2, 7)
    reply = post_run(client, model(text, w=w, z=np.uint8(77)), {"x": x}, profile=True).ok()
    padded = np.pad(x[0].astype(int) - 77, ((0, 0), (1, 1)))
    want = np.stack([(w * padded[:, at : at + 3]).sum((1, 2)) for at in range(0, 7, 2)], 1)
    np.testing.assert_array_equal(decode(reply["result"])[0], want)
    assert "byte_conv" in [k["kernel"] for k in reply["profile"]["kernels"]]


def test_relax_operators_reach_the_same_kernels(client):
    x, w = noise(5, 40), random_bytes(np.int8, 24, 40)
    text = """
@R.function
def main(x: R.Tensor((5, 40), "float32"), w: R.Tensor((24, 40), "int8")):
    q = R.quantize(x, R.const(0.125, "float32"), R.const(3, "int8"), out_dtype="int8")
    a = R.dequantize(q, R.const(0.125, "float32"), R.const(3, "int8"), out_dtype="float32")
    b = R.dequantize(w, R.const(0.5, "float32"), R.const(0, "int8"), out_dtype="float32")
    y = R.matmul(a, R.permute_dims(b))
    return y
"""
    request = {"module": text, "inputs": {"x": encode(x), "w": encode(w)}, "profile": True}
    reply = client.post("/v1/run", request).ok()
    np.testing.assert_array_equal(decode(reply["result"]), np.rint(x * 8) / 8 @ (w.T * 0.5))
    names = [k["kernel"] for k in reply["profile"]["kernels"] if k["kernel"] not in VIEWS]
    assert names == ["quantize_to_bytes", "byte_matmul"]


def test_a_dynamic_layer_ends_in_its_product(client):
    body = """q, s, z = DynamicQuantizeLinear(x) joint = Mul(s, ws) sums = MatMulInteger(q, w, z)
        real = Cast<to = 1>(sums) scaled = Mul(real, joint) biased = Add(scaled, bias)
        summed = Add(biased, x) y = Gelu(summed)"""
    given = {"w": random_bytes(np.int8, 70, 70), "ws": scales(70), "bias": noise(70)}
    found = kernels(client, body, {"x": noise(2, 9, 70)}, 1e-5, **given)
    assert found[-1] == "byte_matmul"
    assert found.count("quantize_to_bytes") == 1


@BOTH_SIGNS
def test_a_static_layer_is_one_kernel(client, dtype):
    body = "a = DequantizeLinear(x, s, z) b = DequantizeLinear(w, ws) "
    body += "c = DequantizeLinear(bias, s, z) "
    body += rounded("p", "MatMul(a, b)") + rounded("shaped", "Reshape(p, shape)")
    body += rounded("biased", "Add(c, shaped)") + rounded("gate", "Sigmoid(biased)")
    body += rounded("active", "Mul(biased, gate)") + "back = Reshape(a, shape) "
    body += "d = Sub(back, active) r = Relu(d) y = QuantizeLinear(r, t, u)"
    given = {
        "w": random_bytes(np.int8, 70, 70),
        "ws": scales(()) / 4,
        "bias": random_bytes(dtype, 70),
    }
    given |= parameters(dtype) | {"shape": np.array([-1, 3, 70])}
    found = kernels(client, body, {"x": random_bytes(dtype, 6, 70)}, 1, **given)
    assert [name for name in found if name != "byte_map" or dtype == np.uint8] == ["byte_matmul"]


def test_attention_stays_in_bytes(client):
    body = "q = DequantizeLinear(x, s, z) m = DequantizeLinear(mask, s, z) "
    body += rounded("k", "Transpose<perm = [0, 1, 3, 2]>(q)") + rounded("scores", "MatMul(q, k)")
    body += rounded("scaled", "Mul(scores, quarter)") + rounded("masked", "Add(scaled, m)")
    body += """weights = Softmax(masked) wq = QuantizeLinear(weights, fine)
        w = DequantizeLinear(wq, fine) mixed = MatMul(w, q) y = QuantizeLinear(mixed, s, z)"""
    given = parameters(np.uint8) | {"quarter": np.float32(0.25), "fine": np.float32(2**-8)}
    inputs = {"x": random_bytes(np.uint8, 2, 3, 21, 6), "mask": random_bytes(np.uint8, 2, 1, 1, 21)}
    assert kernels(client, body, inputs, 1, **given) == [
        "byte_map",
        "byte_matmul",
        "byte_softmax",
        "byte_matmul",
    ]


@BOTH_SIGNS
@pytest.mark.parametrize(
    ("operation", "result", "kernel"),
    [
        ("MaxPool<kernel_shape = [2, 2]>(a)", "s, z", ["pool"]),
        ("LayerNormalization(a, gain, gain)", "t, u", ["byte_normalize"]),
        ("HardSwish(a)", "t, u", []),
        ("LeakyRelu(a)", "t, u", []),
        ("Concat<axis = 1>(a, a)", "t, u", ["concat"]),
        ("Gather<axis = 1>(a, picks)", "s, z", ["take"]),
    ],
)
def test_other_operators_take_no_floats(client, dtype, operation, result, kernel):
    body = f"a = DequantizeLinear(x, s, z) r = {operation} y = QuantizeLinear(r, {result})"
    given = parameters(dtype) | {"gain": noise(9), "picks": np.array([2, 0])}
    found = kernels(client, body, {"x": random_bytes(dtype, 2, 3, 4, 9)}, 1, **given)
    assert [name for name in found if name != "byte_map"] == kernel


@pytest.mark.parametrize(
    "body",
    [
        "a = Cast<to = 1>(x) b = DequantizeLinear(w, s) y = MatMul(a, b)",
        "a = DequantizeLinear<axis = 1>(x, many) b = DequantizeLinear(w, s) y = MatMul(a, b)",
        "a = DequantizeLinear(x, s) b = DequantizeLinear<axis = 0>(w, many) y = MatMul(a, b)",
    ],
)
def test_floats_and_scales_along_the_depth_are_not_taken_for_bytes(client, body):
    given = {"w": random_bytes(np.int8, 8, 8), "s": np.float32(0.5), "many": scales(8)}
    assert "byte_matmul" not in kernels(client, body, {"x": random_bytes(np.uint8, 3, 8)}, **given)


def test_a_result_that_is_used_twice_is_still_there(client):
    body = "a = DequantizeLinear(x, s, z) b = DequantizeLinear(w, ws) " + rounded(
        "p", "MatMul(a, b)"
    )
    body += rounded("sum", "Add(p, a)") + "y = Sub(sum, p_real)"
    given = parameters(np.uint8) | {"w": random_bytes(np.int8, 8, 8), "ws": scales(())}
    assert (
        kernels(client, body, {"x": random_bytes(np.uint8, 3, 8)}, **given).count("byte_matmul")
        == 1
    )


@BOTH_SIGNS
def test_what_is_not_finite_saturates_or_gives_0(client, dtype):
    graph = model("(float[n] x) => (y) { y = QuantizeLinear(x, s, z) }", **parameters(dtype))
    x = np.array([np.nan, np.inf, -np.inf, 1e30], np.float32)
    limits = np.iinfo(dtype)
    assert decode(post_run(client, graph, {"x": x}).ok()["result"]).tolist() == [
        0,
        limits.max,
        limits.min,
        limits.max,
    ]


@pytest.mark.parametrize("view", ["Transpose(real)", "Reshape(real, shape)"])
def test_a_view_of_weights_with_one_scale_stays_small_beside_floats(client, view):
    text = f"""(float[n, 256] x) => (y) {{
        real = DequantizeLinear(w, s) viewed = {view} y = MatMul(x, viewed) }}"""
    w = random_bytes(np.int8, 512, 256)
    graph = model(text, w=w, s=np.float32(0.5), shape=np.array([256, 512]))
    reply = post_run(client, graph, {"x": noise(2, 256)}, profile=True).ok()
    assert reply["profile"]["weight_bytes"] < 1.3 * w.size
    assert len(reply["profile"]["kernels"]) == 1
