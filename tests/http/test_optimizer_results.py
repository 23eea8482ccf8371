"""What the optimizer and the tuned kernels rearrange gives what the program says."""

import numpy as np
import pytest
import tensors
from onnx.reference import ReferenceEvaluator
from onnx_graphs import model, post_run, run
from tensors import assert_close, call, decode, module, struct_info

RANDOM = np.random.default_rng(0)
# Adding this and taking it away again rounds a float32 to an integer.
ROUNDER = np.float32(1.5 * 2**23)


def noise(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def small_integers(*shape):
    return RANDOM.integers(-4, 5, shape).astype(np.float32)


def graph_of(nodes, inputs, **weights):
    declared = ", ".join(f"float[{', '.join(map(str, x.shape))}] {n}" for n, x in inputs.items())
    return model(f"({declared}) => (float[] y) {{ {nodes} }}", **weights)


def assert_as_written(client, nodes, inputs, **weights):
    graph = graph_of(nodes, inputs, **weights)
    assert_close(run(client, graph, **inputs), ReferenceEvaluator(graph).run(None, inputs)[0])


@pytest.mark.parametrize("depth", [8, 3000])
@pytest.mark.parametrize("given", ["", "c", "w"], ids=["constants", "c is input", "w is input"])
@pytest.mark.parametrize("c_shape", [(20,), (3, 20)], ids=["bias", "residual"])
def test_a_large_constant_rounds_a_product(client, depth, given, c_shape):
    x = small_integers(3, depth) / 8
    weights = {"w": small_integers(depth, 20), "c": np.full(c_shape, ROUNDER)}
    want = np.round(x @ weights["w"])
    inputs = {"x": x, **({given: weights.pop(given)} if given else {})}
    graph = graph_of("p = MatMul(x, w) d = Abs(c) s = Add(p, d) y = Sub(s, c)", inputs, **weights)
    np.testing.assert_array_equal(run(client, graph, **inputs), want)


@pytest.mark.parametrize(
    ("nodes", "first", "second", "size"),
    [
        ("s = Add(p, a) y = Sub(s, b)", ROUNDER, ROUNDER - 1, 1),
        ("s = Add(p, a) t = Mul(s, three) y = Sub(t, b)", 2.0**21, 3 * 2.0**21, 1),
        ("s = Mul(p, a) y = Mul(s, b)", 1e30, 1e-9, 1e20),
        ("s = Mul(p, a) y = Div(s, b)", 1e-30, 1e-9, 1e-20),
        ("s = Mul(p, a) y = Add(s, b)", 1e5, 0, 1e35),
    ],
    ids=["rounding", "scaled rounding", "a huge scale", "a tiny scale", "huge weights"],
)
def test_constants_after_a_convolution(client, nodes, first, second, size):
    x, w = small_integers(1, 3, 4, 4) / np.float32(16 * size), small_integers(2, 3, 1, 1) * size
    numbers = {"a": first, "b": second, "three": 3}
    vectors = {name: np.full((2, 1, 1), value, np.float32) for name, value in numbers.items()}
    assert_as_written(client, f"p = Conv(x, w) {nodes}", {"x": x}, w=np.float32(w), **vectors)


def test_an_ordinary_batch_norm_still_joins_its_convolution(client):
    nodes = "p = Conv(x, w, b) n = BatchNormalization(p, g, b, m, v) y = Relu(n)"
    weights = {name: noise(64) for name in "bgm"} | {"v": noise(64) ** 2, "w": noise(64, 3, 3, 3)}
    inputs = {"x": noise(1, 3, 6, 6)}
    assert_as_written(client, nodes, inputs, **weights)
    reply = post_run(client, graph_of(nodes, inputs, **weights), inputs, profile=True).ok()
    assert [kernel["kernel"] for kernel in reply["profile"]["kernels"]] == ["fused_conv"]


def test_rounding_inside_an_activation_stays(client):
    nodes = "up = Add(x, c) whole = Add(up, minus) gate = Sigmoid(whole) y = Mul(x, gate)"
    for constant in (ROUNDER, np.float32(2**19)):
        assert_as_written(client, nodes, {"x": noise(50)}, c=constant, minus=-constant)


def test_a_scale_that_keeps_scores_finite_stays_with_the_queries(client):
    nodes = "small = Mul(q, c) s = MatMul(small, k) p = Softmax(s) y = MatMul(p, v)"
    inputs = {"q": noise(2, 3, 4) * 1e20, "k": noise(2, 4, 5) * 1e19, "v": noise(2, 5, 4)}
    assert_as_written(client, nodes, inputs, c=np.float32(1e-37))


def test_attention_over_no_keys_gives_zeros(client):
    inputs = {"q": noise(2, 3, 4), "k": noise(2, 4, 0), "v": noise(2, 0, 4)}
    graph = graph_of("s = MatMul(q, k) p = Softmax(s) y = MatMul(p, v)", inputs)
    np.testing.assert_array_equal(run(client, graph, **inputs), np.zeros((2, 3, 4)))


@pytest.mark.parametrize("window", [None, 5])
def test_a_value_that_a_causal_mask_hides_reaches_no_query(client, window):
    inputs = {name: noise(1, 40, 2, 8) for name in "qkv"}
    attend = call("nn.attention", "q", "k", "v", causal_mask="TopLeft", window_size=window)
    program = module({name: struct_info(x) for name, x in inputs.items()}, [], attend)
    want = tensors.run(client, program, inputs).copy()
    inputs["v"][0, 10] = np.nan
    want[0, 10 : 10 + (window or 30)] = np.nan
    assert_close(tensors.run(client, program, inputs), want)


def convolve(x, w, pads, dilation=1):
    """Tap by tap, in float64."""
    x = np.pad(x.astype(float), [(0, 0), (0, 0), pads[::2], pads[1::2]])
    height, width = (extent - 2 * dilation for extent in x.shape[2:])
    taps = [(i, j, x[..., i * dilation :, j * dilation :]) for i, j in np.ndindex(3, 3)]
    return sum(
        np.einsum("nchw,oc->nohw", t[..., :height, :width], w[..., i, j]) for i, j, t in taps
    )


@pytest.mark.parametrize("outlier", [-1e4, -1e9, 3e37, np.inf, np.nan])
@pytest.mark.parametrize(
    ("side", "pads", "dilation"),
    [(15, [2, 1, 0, 1], 1), (7, [1, 1, 1, 1], 1), (15, [2, 2, 2, 2], 2)],
    ids=["F(4x4)", "F(2x2)", "dilated"],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_outlier_reaches_only_the_windows_that_hold_it(client, outlier, side, pads, dilation):
    x, w, bias = noise(2, 19, side, side), noise(70, 19, 3, 3), noise(70)
    w[:, :, 2, 1] = 0  # as in a masked convolution, where even its own windows may not feel it
    x[0, 3, 5, 2] = x[1, 18, -2:] = outlier
    nodes = f"y = Conv<pads = {pads}, dilations = {[dilation] * 2}>(x, w, b)"
    reply = post_run(client, graph_of(nodes, {"x": x}, w=w, b=bias), {"x": x}, profile=True).ok()
    assert reply["profile"]["kernels"][0]["method"] == "winograd"
    want = convolve(x, w, pads, dilation) + bias[:, None, None]
    fits = ~(np.isfinite(want) & (np.abs(want) > 1e37))
    size = np.nan_to_num(convolve(np.abs(x), np.abs(w), pads, dilation), posinf=1, nan=1)
    got = decode(reply["result"])
    np.testing.assert_allclose((got / size)[fits], (want / size)[fits], rtol=0, atol=1e-5)


def test_an_infinite_weight_gives_infinity(client):
    x, w = np.ones((1, 16, 14, 14), np.float32), noise(2, 16, 3, 3)
    w[0, 0, 1, 1] = np.inf
    assert (run(client, graph_of("y = Conv(x, w)", {"x": x}, w=w), x=x)[0, 0] == np.inf).all()


# The input's channels, the groups, and the weight's shape: panels, panels cut in depth, depthwise,
# and narrow groups in copies of the rows and in registers.
METHODS = [
    (5, 1, (20, 5, 3, 3)),
    (300, 1, (20, 300, 2, 2)),
    (20, 20, (20, 1, 3, 3)),
    (12, 4, (12, 3, 3, 3)),
    (32, 4, (32, 8, 3, 3)),
]


@pytest.mark.parametrize(("channels", "groups", "shape"), METHODS)
def test_each_method_adds_its_bias_last_and_keeps_nan_in_its_windows(
    client, channels, groups, shape
):
    x, w = small_integers(1, channels, 6, 7) / 8, small_integers(*shape)
    x[0, 1, 2, 3] = np.nan
    nodes = f"s = Conv<group = {groups}, pads = [1, 1, 1, 1]>(x, w, b) y = Sub(s, c)"
    bias = np.full(shape[0], ROUNDER)
    assert_as_written(client, nodes, {"x": x}, w=w, b=bias, c=bias.reshape(-1, 1, 1))
