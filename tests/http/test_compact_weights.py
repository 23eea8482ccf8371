"""Every spelling of 16-bit and quantized weights reaches the kernels that read them as they are."""

import ml_dtypes
import numpy as np
import pytest
from manual import Reader, example_with
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS
from onnx_graphs import model, post_run
from tensors import decode, encode
from test_onnx_quantized import spread, unpacked

RANDOM = np.random.default_rng(0)
DEPTH, COLUMNS = 256, 80


def noise(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def error(got, want):
    return np.linalg.norm(got.astype(np.float64) - want) / np.linalg.norm(want)


def compact_formats(reply):
    return [x["method"] for x in reply["profile"]["kernels"] if x["kernel"].startswith("compact")]


def profiled(client, graph, **inputs):
    """The result, the formats that kernels read, and the bytes of the weights."""
    reply = post_run(client, graph, inputs, profile=True).ok()
    return decode(reply["result"]), compact_formats(reply), reply["profile"]["weight_bytes"]


def product_with(weight, opset=21, **constants):
    return model(
        f"(float[n, k] x) => (float[] y) {{ {weight} y = MatMul(x, w) }}", opset, **constants
    )


def n_bits(bits, block, depth, has_zeros, accuracy_level=0):
    """A model of one MatMulNBits, and its weights [depth, columns]."""
    blocks = -(-depth // block)
    constants = {
        "b": RANDOM.integers(0, 256, (COLUMNS, blocks, block * bits // 8), np.uint8),
        "s": noise(COLUMNS, blocks),
    }
    codes = unpacked(constants["b"], bits).reshape(COLUMNS, -1)[:, :depth].astype(np.float64)
    zeros = 2 ** (bits - 1)
    if has_zeros:
        constants["z"] = RANDOM.integers(0, 256, (COLUMNS, -(-blocks * bits // 8)), np.uint8)
        zeros = spread(unpacked(constants["z"], bits), block, codes)
    text = f"""(float[n, k] x) => (float[] y) {{
        y = com.microsoft.MatMulNBits<K = {depth}, N = {COLUMNS}, bits = {bits},
            block_size = {block}, accuracy_level = {accuracy_level}>(x, {", ".join(constants)})
    }}"""
    return model(text, **constants), ((codes - zeros) * spread(constants["s"], block, codes)).T


@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize(
    ("bits", "block", "depth"), [(4, 32, 256), (4, 16, 48), (4, 128, 300), (8, 32, 70), (2, 64, 64)]
)
def test_matmul_n_bits(client, bits, block, depth, has_zeros):
    graph, weights = n_bits(bits, block, depth, has_zeros)
    x = noise(3, depth)
    y, formats, _ = profiled(client, graph, x=x)
    assert formats == ["int8" if bits == 8 else "int4"]
    assert error(y, x @ weights) < 1e-6


@pytest.mark.parametrize(("level", "limit"), [(0, 1e-6), (1, 1e-6), (3, 1e-6), (4, 1e-2)])
def test_only_the_lowest_accuracy_level_rounds_activations(client, level, limit):
    graph, weights = n_bits(4, 32, DEPTH, False, level)
    x = noise(7, DEPTH)
    y, _, size = profiled(client, graph, x=x)
    assert error(y, x @ weights) < limit
    assert size <= graph.ByteSize()
    np.testing.assert_array_equal(profiled(client, graph, x=x[4:5])[0], y[4:5])


@pytest.mark.parametrize(
    ("dtype", "attributes", "scales", "want"),
    [
        (np.int8, "", (), ["int8"]),
        (np.uint8, "<axis = 1>", (COLUMNS,), ["int8"]),
        (ml_dtypes.int4, "<axis = 0, block_size = 32>", (DEPTH // 32, COLUMNS), ["int4"]),
        (ml_dtypes.uint4, "<axis = 0, block_size = 48>", (6, COLUMNS), ["int4"]),
        (np.int8, "<axis = 0>", (DEPTH,), []),
        (np.int8, "<axis = 1, block_size = 16>", (DEPTH, COLUMNS // 16), []),
        (np.int16, "", (), []),
    ],
)
def test_dequantize_linear(client, dtype, attributes, scales, want):
    limits = ml_dtypes.iinfo(dtype)
    codes, zeros = (
        RANDOM.integers(limits.min, limits.max + 1, shape).astype(dtype)
        for shape in ((DEPTH, COLUMNS), scales)
    )
    weight = f"w = DequantizeLinear{attributes}(q, s, z)"
    graph, x = product_with(weight, q=codes, s=noise(*scales), z=zeros), noise(2, DEPTH)
    y, formats, _ = profiled(client, graph, x=x)
    assert formats == want
    assert error(y, ReferenceEvaluator(graph).run(None, {"x": x})[0]) < 1e-6


@pytest.mark.parametrize(
    ("name", "want"),
    [("q4_0", "int4"), ("q4_1", "int4"), ("q5_0", "int8"), ("q8_0", "int8"), ("q2_k", "int4"),
     ("q3_k", "int4"), ("q4_k", "int4"), ("q5_1", "int8"), ("q5_k", "int8"), ("q6_k", "int8"),
     ("q8_k", "int8"), ("tq1_0", "int4"), ("tq2_0", "int4"), ("q1_0", "int4"), ("q2_0", "int4"),
     ("iq4_nl", "int8"), ("iq4_xs", "int8")],
)  # fmt: skip
def test_gguf_blocks(client, name, want):
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[f"gguf:{name}"]]
    # Without this bit, every float16 among the bytes is finite.
    blocks = RANDOM.integers(0, 256, COLUMNS * DEPTH // elements * size, np.uint8) & 0xBF
    weight = f"""t = DequantizePacked<format = "gguf:{name}", shape = [{COLUMNS}, {DEPTH}]>(q)
        w = Transpose(t)"""
    graph, x = product_with(weight, 29, q=blocks), noise(2, DEPTH)
    y, formats, held = profiled(client, graph, x=x)
    assert formats == [want]
    assert error(y, ReferenceEvaluator(graph).run(None, {"x": x})[0]) < 1e-6
    # Its codes are -1 and 1, which take two bits.
    assert held <= (2.1 if name == "q1_0" else 1.3) * blocks.nbytes


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.int8, ml_dtypes.uint4])
@pytest.mark.parametrize(
    ("shape", "attributes"),
    [
        ((200, 170, 1, 1), "<strides = [2, 1]>"),
        ((180, 170, 3, 3), "<pads = [1, 1, 1, 1]>"),
        ((100, 7, 7, 7), "<pads = [3, 2, 3, 3], strides = [2, 2]>"),
        ((70, 301, 3), "<pads = [2, 0], dilations = [2]>"),
    ],
)
def test_convolutions(client, dtype, shape, attributes):
    is_coded = dtype in (np.int8, ml_dtypes.uint4)
    weight = "DequantizeLinear<axis = 0>(q, s)" if is_coded else "Cast<to = 1>(q)"
    axes = ", h" * (len(shape) - 2)
    text = f"""(float[n, {shape[1]}{axes}] x) => (float[] y) {{
        w = {weight}
        product = Conv{attributes}(x, w, s)
        y = Relu(product)
    }}"""
    stored = (RANDOM.integers(-128, 128, shape) if is_coded else noise(*shape)).astype(dtype)
    graph = model(text, 21, q=stored, s=noise(shape[0]))
    x = noise(2, shape[1], *[9] * (len(shape) - 2))
    y, formats, held = profiled(client, graph, x=x)
    assert formats == [np.dtype(dtype).name.removeprefix("u")]
    assert error(y, ReferenceEvaluator(graph).run(None, {"x": x})[0]) < 1e-6
    assert held <= 1.3 * graph.ByteSize()


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_a_cast_of_16_bit_weights(client, dtype):
    halves, x = noise(DEPTH, COLUMNS).astype(dtype), noise(5, DEPTH)
    y, formats, size = profiled(client, product_with("w = Cast<to = 1>(h)", h=halves), x=x)
    assert (formats, size) == ([np.dtype(dtype).name], halves.nbytes)
    assert error(y, x @ halves.astype(np.float64)) < 1e-6


def test_a_tied_table_is_looked_up_and_multiplied(client):
    text = """(int64[b, n] ids) => (float[] rows, float[] y) {
        table = DequantizeLinear<axis = 0>(q, s)
        rows = Gather(table, ids)
        w = Transpose(table)
        product = MatMul(rows, w)
        biased = Add(product, s)
        y = Relu(biased)
    }"""
    codes, scales = RANDOM.integers(-128, 128, (COLUMNS, DEPTH), np.int8), noise(COLUMNS)
    graph, table = model(text, q=codes, s=scales), codes * scales[:, None]
    ids = np.array([[0, 79, -1], [17, 17, -80]])
    (rows, y), formats, _ = profiled(client, graph, ids=ids)
    assert formats == ["int8", "int8"]
    np.testing.assert_array_equal(rows, table[ids])
    assert error(y, np.maximum(table[ids] @ table.T + scales, 0)) < 1e-6
    post_run(client, graph, {"ids": ids + 1}).error(422, "index-out-of-range")


@pytest.mark.parametrize(
    ("dtype", "spread_of_scales", "want"),
    [("float32", 1, ["int4"]), ("float16", 1, ["int4"]), ("float16", 30000, [])],
)
def test_relax_dequantize_before_linear(client, dtype, spread_of_scales, want):
    """Weights that float16 clamps are more than codes and scales."""
    codes = RANDOM.integers(-8, 8, (COLUMNS, DEPTH), np.int8)
    scales = noise(COLUMNS) * spread_of_scales
    constants = [{"const": encode(codes)}, {"const": encode(scales)}]
    weight = {"op": "dequantize", "args": constants, "attrs": {"axis": 0, "out_dtype": dtype}}
    main = {
        "params": [{"name": "x", "struct_info": f"{dtype}[n, {DEPTH}]"}],
        "return": {"op": "linear", "args": ["x", weight]},
    }
    x = (noise(2, DEPTH) / 512).astype(dtype)
    request = {"module": {"functions": {"main": main}}, "inputs": {"x": encode(x)}}
    reply = client.post("/v1/run", request | {"profile": True}).ok()
    assert compact_formats(reply) == want
    assert error(decode(reply["result"]), x @ np.clip(codes.T * scales, -65504, 65504)) < 1e-3


# ---- The option `precision` ----

ERRORS = {"bfloat16": 5e-3, "int8": 2e-2, "int4": 0.15}


@pytest.mark.parametrize("precision", ERRORS)
def test_precision_rounds_the_weights_of_products(client, precision):
    w, x = noise(DEPTH, COLUMNS), noise(4, DEPTH)
    graph = product_with("", w=w)
    reply = post_run(client, graph, {"x": x}, precision=precision, profile=True).ok()
    assert compact_formats(reply) == [precision]
    assert ERRORS[precision] / 10 < error(decode(reply["result"]), x @ w) < ERRORS[precision]
    assert reply["profile"]["weight_bytes"] <= w.nbytes / 2
    y, formats, _ = profiled(client, graph, x=x)
    assert formats == [] and error(y, x @ w) < 1e-6


@pytest.mark.parametrize("precision", ERRORS)
def test_precision_reaches_pointwise_convolutions(client, precision):
    text = """(float[n, 64, h, w] x) => (float[] y) {
        first = Conv<strides = [2, 3]>(x, a, bias)
        active = Relu(first)
        second = Conv(active, b)
        joined = Add(second, active)
        y = Conv<pads = [1, 1, 1, 1]>(joined, b)
    }"""
    graph = model(text, a=noise(80, 64, 1, 1) / 8, b=noise(80, 80, 1, 1) / 16, bias=noise(80))
    inputs = {"x": noise(2, 64, 5, 7)}
    reply = post_run(client, graph, inputs, precision=precision, profile=True).ok()
    assert compact_formats(reply) == [precision.replace("4", "8")] * 2
    want = ReferenceEvaluator(graph).run(None, inputs)[0]
    assert error(decode(reply["result"]), want) < ERRORS[precision]


def test_an_upload_keeps_its_precision_and_a_run_may_choose_another(client):
    file = product_with("", w=noise(DEPTH, COLUMNS)).SerializeToString()
    plain, rounded = (
        client.post(f"/v1/models{x}", file).ok()["id"] for x in ("", "?precision=int4")
    )

    def formats(stored, **options):
        request = {"model": stored, "inputs": "random", "profile": True, **options}
        return compact_formats(client.post("/v1/run", request).ok())

    assert formats(rounded) == ["int4"]
    assert formats(rounded, precision="int8") == ["int8"]
    assert formats(plain, precision="bfloat16") == ["bfloat16"]
    assert formats(plain) == []


def test_the_examples_of_the_manual(start_daemon, relaxd, tmp_path):
    reader, page = Reader(start_daemon, relaxd, tmp_path), "docs/precision.md"
    text = f"(float[n, {DEPTH}] x) => (float[] y) {{ y = MatMul(x, w) }}"
    (tmp_path / "model.onnx").write_bytes(model(text, w=noise(DEPTH, COLUMNS)).SerializeToString())
    runs = example_with(page, "--profile")
    assert reader.paste(runs.code).count(runs.shown.strip()) == 3
    reader.follow(example_with(page, "np.linalg.norm"))
    assert 1e-3 < reader.names["error"] < ERRORS["int8"]


def test_weights_that_are_not_finite_are_never_rounded(client):
    w, x = noise(DEPTH, COLUMNS), noise(1, DEPTH)
    w[3, 5] = np.inf
    y = decode(post_run(client, product_with("", w=w), {"x": x}, precision="int8").ok()["result"])
    np.testing.assert_allclose(y, x @ w, atol=1e-4)


def test_an_unknown_precision_is_refused(client):
    reply = post_run(client, product_with("", w=noise(2, 2)), {"x": noise(1, 2)}, precision="fp8")
    assert "int4" in reply.error(400, "invalid-request")["message"]
