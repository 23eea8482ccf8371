"""Operators and attributes with results worked out by hand."""

import numpy as np
import pytest
from onnx_graphs import floats, ints, model, run
from tensors import assert_close

LOG_2 = np.log(np.float32(2))


def octets(*items):
    return np.array(items, np.uint8)


def run_node(client, node, opset=29, **operands):
    """The first operand is an input, and the others are constants."""
    name, first = next(iter(operands.items()))
    element = {"float32": "float"}.get(first.dtype.name, first.dtype.name)
    shape = ", ".join(f"d{axis}" for axis in range(first.ndim))
    outputs = node.split(" = ")[0]
    constants = {key: array for key, array in operands.items() if key != name}
    graph = model(f"({element}[{shape}] {name}) => ({outputs}) {{ {node} }}", opset, **constants)
    return run(client, graph, **{name: first})


CASES = {
    "y = Log1p(x)": ({"x": floats(1e-10)}, floats(1e-10)),
    "y = Expm1(x)": ({"x": floats(1e-10)}, floats(1e-10)),
    "y = SwiGLU<alpha = 0.0>(x, v)": ({"x": floats(4), "v": floats(3)}, floats(6)),
    "y = GeGLU(x, v)": ({"x": floats(0, 10), "v": floats(3, 3)}, floats(0, 30)),
    "y = LogCumSumExp(x)": ({"x": floats(0, 0, 1000)}, floats(0, LOG_2, 1000)),
    "y = Pack<bits = 5>(x)": ({"x": octets(1, 2, 3)}, octets(65, 12)),
    "y = Pack<radix = 3, group_size = 5>(x)": ({"x": octets(2, 0, 1, 0, 1, 1)}, octets(92, 1)),
    "y = Unpack<bits = 5>(x, n)": ({"x": octets(65, 12), "n": np.int64(3)}, octets(1, 2, 3)),
    'y = ScatterElements<reduction = "mean">(x, i, u)': (
        {"x": ints(-1, 7), "i": ints(0, 0), "u": ints(-2, -4)},
        ints(-3, 7),
    ),
    "y = GroupedMatMul(x, w, g)": (
        {"x": floats([1], [2]), "w": floats([[10]], [[100]]), "g": ints([1, 0], [1, 1])},
        floats([[100], [10]], [[200], [200]]),
    ),
    "y, state = CausalConvWithState(x, w)": (
        {"x": floats([[1, 2, 3]]), "w": floats([[10, 1]])},
        (floats([[1, 12, 23]]), floats([[3]])),
    ),
    'y, s = LinearAttention<q_num_heads = 1, kv_num_heads = 1>(q, k, v, "", g, r)': (
        {"q": floats([[1], [2]]), "k": floats([[1], [1]]), "v": floats([[8], [6]])}
        | {"g": floats([[0], [-LOG_2]]), "r": floats([[0.5], [0.5]])},
        (floats([[4], [8]]), floats([[[4]]])),
    ),
    "y = Attention<left_window_size = 1, right_window_size = 0>(q, q, v)": (
        {"q": floats([[[0], [0], [0]]]), "v": floats([[[2], [4], [8]]])},
        floats([[[2], [3], [6]]]),
    ),
    'y = Attention<is_causal = 1>(q, k, v, "", "", "", n)': (
        {"q": floats([[[0]]]), "k": floats([[[0], [0], [0]]]), "v": floats([[[2], [4], [8]]])}
        | {"n": ints(2)},
        floats([[[3]]]),
    ),
    'y = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(x, "", s)': (
        {"x": floats(1, 2, 3, 4), "s": floats(0.6)},
        floats(1, 4),
    ),
    "y = MaxUnpool<kernel_shape = [2], strides = [2]>(x, i, shape)": (
        {"x": floats([[5], [6]]), "i": ints([[1], [3]]), "shape": ints(1, 2, 3)},
        floats([[0, 5, 0], [6, 0, 0]]),
    ),
    "y = com.microsoft.RotaryEmbedding(x, at, c, s)": (
        {"x": floats([[1, 2], [3, 4]]), "at": ints(1)}
        | {"c": floats([1], [0], [-1]), "s": floats([0], [1], [0])},
        floats([[-2, 1], [-3, -4]]),
    ),
    "y = com.microsoft.MatMulNBits<K = 2, N = 1, bits = 4, block_size = 2>(x, w, s)": (
        {"x": floats([1, 10]), "w": octets([[0xA7]]), "s": floats(0.5)},
        floats([9.5]),
    ),
}


@pytest.mark.parametrize("node", CASES)
def test_worked_example(client, node):
    operands, wanted = CASES[node]
    assert_close(run_node(client, node, **operands), wanted)


IMAGE = floats([[[1, 2], [3, 4]], [[5, 6], [7, 8]]])
POOL = "AveragePool<kernel_shape = [2], strides = [2], ceil_mode = 1, count_include_pad = 1"
BY_OPSET = [
    (22, f"y = {POOL}>(x)", {"x": floats([[2, 4, 8]])}, floats([[3, 8]])),
    (22, f"y = {POOL}, dilations = [2]>(x)", {"x": floats([[2, 0, 4, 0]])}, floats([[3, 2]])),
    (17, "y = BlackmanWindow<output_datatype = 7>(x)", {"x": np.array(2)}, ints(0, 1)),
    (
        22,
        "y, last = RNN(x, w, w, , lengths, first)",
        {"x": floats([[0], [0]]), "w": floats([[50]]), "lengths": np.int32([0, 1])}
        | {"first": floats([[7], [7]])},
        (floats([[[0], [1]]]), floats([[0], [1]])),
    ),
    (
        18,
        "y, mean, inverse = com.microsoft.SkipSimplifiedLayerNormalization(x, x, scale)",
        {"x": floats([2, 2]), "scale": floats(1, 3)},
        (floats([1, 3]), floats([0]), floats([0.25])),
    ),
    (5, "y = Selu(x)", {"x": floats(1e6)}, floats(1050700)),
    (6, "y = Clip<min = 0.0>(x)", {"x": floats(-1, np.inf)}, floats(0, np.finfo("f").max)),
    (9, "y = Scale<scale = 3.0>(x)", {"x": floats(2)}, floats(6)),
    (9, "y = Affine<alpha = 3.0, beta = 1.0>(x)", {"x": floats(2)}, floats(7)),
    (9, "y = ScaledTanh<alpha = 3.0, beta = 50.0>(x)", {"x": floats(-1)}, floats(-3)),
    (9, "y = ParametricSoftplus<alpha = 3.0, beta = 0.0>(x)", {"x": floats(5)}, floats(3 * LOG_2)),
    (9, "y = Crop<border = [1, 0, 0, 1]>(x)", {"x": IMAGE}, floats([[[2]], [[6]]])),
    (9, "y = Crop<border = [0, 1, 0, 0], scale = [1, 2]>(x)", {"x": IMAGE}, IMAGE[:, :, 1:]),
    (9, "y = DynamicSlice(x, a, z)", {"x": floats(1, 2, 3), "a": ints(1), "z": ints(2)}, floats(2)),
    (
        9,
        "y = ImageScaler<scale = 2.0, bias = [0.0, -10.0]>(x)",
        {"x": IMAGE},
        floats([[[2, 4], [6, 8]], [[0, 2], [4, 6]]]),
    ),
    (
        8,
        "y = MeanVarianceNormalization<across_channels = 1, normalize_variance = 0>(x)",
        {"x": IMAGE},
        IMAGE - 4.5,
    ),
    (
        18,
        'y = com.microsoft.FusedConv<activation = "Clip", activation_params = [0.0, 6.0]>'
        "(x, w, b, z)",
        {"x": floats([[1, 2, 3]]), "w": floats([[2]]), "b": floats(1), "z": floats([[-9, -1, 0]])},
        floats([[0, 4, 6]]),
    ),
    (
        18,
        'y = com.microsoft.FusedGemm<activation = "LeakyRelu", activation_alpha = 0.5>(x, w, c)',
        {"x": floats([-3], [3]), "w": floats([2]), "c": floats(2)},
        floats([-2], [8]),
    ),
    (
        18,
        "y = com.microsoft.TransposeMatMul<transA = 1>(x, w)",
        {"x": floats([1], [2]), "w": floats([10], [100])},
        floats([210]),
    ),
    (18, "y = com.microsoft.Trilu(x)", {"x": IMAGE[0, 0]}, floats([1, 2], [0, 4])),
    (18, "y = com.microsoft.GatherND(x, i)", {"x": IMAGE, "i": ints([0, 1, 1])}, floats([7, 8])),
]


@pytest.mark.parametrize("opset, node, operands, wanted", BY_OPSET, ids=[x[1] for x in BY_OPSET])
def test_worked_example_in_its_opset(client, opset, node, operands, wanted):
    assert_close(run_node(client, node, opset, **operands), wanted, looseness=0.1)


@pytest.mark.parametrize(
    "node, mean, deviation",
    [
        ("y = RandomUniformLike<low = 2.0, high = 8.0>(x)", 5, 3**0.5),
        ("y = RandomNormalLike<mean = -1.0, scale = 2.0>(x)", -1, 2),
        ("y = Bernoulli(x)", 0.2, 0.4),
        ("y = Dropout(x, half, yes)", 0.2, 0.2),
    ],
)
def test_random_draws_have_their_distribution(client, node, mean, deviation):
    x = np.full(40000, 0.2, np.float32)
    draws = run_node(client, node, 22, x=x, half=np.float32(0.5), yes=np.array(True))
    assert draws.mean() == pytest.approx(mean, abs=deviation / 40)
    assert draws.std() == pytest.approx(deviation, rel=0.03)
    assert abs(np.corrcoef(draws[1:], draws[:-1])[0, 1]) < 0.03


def test_multinomial_draws_by_row(client):
    logits = np.log(floats([1, 3], [9, 1]))
    draws = run_node(client, "y = Multinomial<sample_size = 20000>(x)", 22, x=logits)
    np.testing.assert_allclose(draws.mean(1), [0.75, 0.1], atol=0.02)
