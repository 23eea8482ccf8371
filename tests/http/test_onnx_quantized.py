"""The quantized operators where ONNX's own tests do not reach."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS
from onnx_graphs import floats, ints, model, post_run, run
from tensors import assert_close

RANDOM = np.random.default_rng(0)


def node(op, inputs, **attributes):
    """One node of ONNX Runtime's domain on constants, of which None leaves one out."""
    named = {f"i{i}": x for i, x in enumerate(inputs) if x is not None}
    graph = model("() => () {}", opset=25, **named)
    names = [f"i{i}" if x is not None else "" for i, x in enumerate(inputs)]
    made = onnx.helper.make_node(op, names, ["y"], domain="com.microsoft", **attributes)
    graph.graph.node.append(made)
    graph.graph.output.add(name="y")
    return graph


def random_bytes(*shape):
    return RANDOM.integers(0, 256, shape, np.uint8)


def noise(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def unpacked(packed, bits):
    codes = packed[..., None] >> np.arange(0, 8, bits) & (2**bits - 1)
    return codes.reshape(*packed.shape[:-1], -1)


def spread(parameter, block, like, axis=-1):
    return parameter.repeat(block, axis).take(range(like.shape[axis]), axis)


@pytest.mark.parametrize("name", GGUF_FORMATS)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_each_packed_format(client, name):
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    text = f"""(uint8[n] x) => (float[?, ?] y) {{
        y = DequantizePacked<format = "{name}", shape = [150, {2 * elements}]>(x) }}"""
    graph, x = model(text, opset=29), random_bytes(300 * size)
    want = ReferenceEvaluator(graph).run(None, {"x": x})[0]
    np.testing.assert_array_equal(run(client, graph, x=x), want, strict=True)
    post_run(client, graph, {"x": x[1:]}).error(422, "shape-mismatch")


@pytest.mark.parametrize(("precision", "want"), [(1, 2049), (10, 2048), (16, 2048)])
def test_the_precision_of_a_division(client, precision, want):
    text = f"(float[] x) => (int16[] y) {{ y = QuantizeLinear<precision = {precision}>(x, s, z) }}"
    graph = model(text, opset=23, s=np.float32(1), z=np.int16(0))
    assert run(client, graph, x=np.float32(2049)) == want


@pytest.mark.parametrize(("opset", "axis", "share"), [(11, None, 64), (13, 1, 128), (11, 1, 32)])
def test_the_axis_of_a_quantized_softmax(client, opset, axis, share):
    zero = np.uint8(0)
    inputs = [np.zeros((1, 2, 4), np.uint8), np.float32(1), zero, np.float32(1 / 256), zero]
    assert (run(client, node("QLinearSoftmax", inputs, opset=opset, axis=axis)) == share).all()


def test_a_quantized_choice(client):
    one, zero, x = np.float32(1), np.uint8(0), np.uint8([10, 20])
    inputs = [np.array([True, False]), x, one, zero, x, 2 * one, np.uint8(5), one / 2, np.uint8(1)]
    assert run(client, node("QLinearWhere", inputs)).tolist() == [21, 61]


@pytest.mark.parametrize(
    ("scale", "zero", "want"),
    [(np.float32(8), None, floats([4.75])), (None, np.uint8(3), np.uint8([[41]]))],
)
def test_qgemm_with_half_of_its_result_parameters(client, scale, zero, want):
    unit = [np.float32(1), np.uint8(0)]
    inputs = [np.uint8([[10, 2]]), *unit, np.uint8([[3], [4]]), *unit, None, scale, zero]
    np.testing.assert_array_equal(run(client, node("QGemm", inputs)), want, strict=True)


def test_a_product_of_float8(client):
    text = "() => (float[1, 1] y) { q = QLinearMatMul(a, s, z, b, s, z, s, z) y = Cast<to = 1>(q) }"
    a, z = np.array([[1, 3]], "float8_e4m3fn"), np.zeros((), "float8_e4m3fn")
    assert run(client, model(text, opset=21, a=a, b=a.T, s=np.float32(2), z=z)) == 20


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("has_zeros", [False, True])
def test_a_lookup_in_packed_bytes(client, bits, has_zeros):
    data, scales = random_bytes(9, 5 * bits), noise(9, 3)
    zeros = random_bytes(9, -(-3 * bits // 8)) if has_zeros else None
    codes, indices = unpacked(data, bits), ints([0, -1], [8, 3])
    offsets = spread(unpacked(zeros, bits), 16, codes) if has_zeros else 2 ** (bits - 1)
    graph = node("GatherBlockQuantized", [data, indices, scales, zeros], bits=bits, block_size=16)
    assert_close(run(client, graph), ((codes - offsets) * spread(scales, 16, codes))[indices])


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.float8_e4m3fn])
@pytest.mark.parametrize(("gather_axis", "quantize_axis"), [(0, 1), (1, 1), (1, 0)])
def test_a_lookup_in_a_narrow_table(client, dtype, gather_axis, quantize_axis):
    data = RANDOM.integers(0, 8, (20, 20)).astype(dtype)
    scales = noise(20, 2) if quantize_axis else noise(2, 20)
    axes = {"gather_axis": gather_axis, "quantize_axis": quantize_axis}
    indices = ints(17, 20, -20, -21)
    graph = node("GatherBlockQuantized", [data, indices, scales], block_size=16, **axes)
    table = data.astype(float) * spread(scales, 16, data, quantize_axis)
    want = table.take([17, 0, 0, 0], gather_axis) * np.expand_dims([1, 0, 1, 0], 1 - gather_axis)
    assert_close(run(client, graph), want)


def test_a_lookup_computes_nothing_of_the_size_of_the_table(client):
    text = """(int64[n] i) => (float[n, 32] y) {
        y = com.microsoft.GatherBlockQuantized<block_size = 16>(data, i, scales) }"""
    graph = model(text, data=random_bytes(5000, 16), scales=noise(5000, 2))
    reply = post_run(client, graph, {"i": ints(7)}, profile=True).ok()
    assert max(np.prod(kernel["shape"]) for kernel in reply["profile"]["kernels"]) == 32


@pytest.mark.parametrize("transposes", [0, 1])
@pytest.mark.parametrize(("kind", "values"), [(0, [2 / 3, -0.25]), (1, [-0.525073051, 1])])
def test_bitsandbytes_blocks_run_across_rows(client, kind, values, transposes):
    x, scales = noise(2, 7 if transposes else 3), noise(2)
    weight = (np.resize(values, 21) * scales.repeat(16)[:21]).reshape(3, 7)
    inputs = [x, np.full(11, 0x2F, np.uint8), scales]
    graph = node("MatMulBnb4", inputs, K=7, N=3, block_size=16, quant_type=kind, transB=transposes)
    assert_close(run(client, graph), x @ (weight.T if transposes else weight))


def test_n_bits_with_a_group_for_each_row(client):
    x, data, scales = noise(2, 32), random_bytes(3, 2, 8), noise(3, 2)
    groups = np.int32([1, 0] * 16)
    graph = node("MatMulNBits", [x, data, scales, None, groups], K=32, N=3, block_size=16)
    weight = (unpacked(data, 4).reshape(3, 32) - 8) * scales[:, groups]
    assert_close(run(client, graph), x @ weight.T)


def test_n_bits_without_weights_gives_the_bias(client):
    inputs = [noise(1, 32), random_bytes(0, 2, 8), noise(0), None, None, floats(1, 2, 3)]
    assert run(client, node("MatMulNBits", inputs, K=32, N=3, block_size=16)).tolist() == [
        [1, 2, 3]
    ]


def test_a_quantized_convolution_with_its_channels_last(client):
    x, w, unit = (
        random_bytes(1, 4, 5, 2) % 8,
        random_bytes(3, 2, 1, 1) % 8,
        [np.float32(1), np.uint8(0)],
    )
    graph = node("QLinearConv", [x, *unit, w, *unit, *unit], channels_last=1)
    np.testing.assert_array_equal(run(client, graph), x @ w[:, :, 0, 0].T, strict=True)
