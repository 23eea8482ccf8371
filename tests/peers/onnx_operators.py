"""Single ONNX nodes against ONNX Runtime, where ONNX's own tests are thin or missing.

That is the operators of com.microsoft, and attributes in random combinations.
"""

import itertools

import numpy as np
import pytest
from onnx_graphs import floats, ints
from onnx_nodes import assert_agrees, int32, microsoft, node, noise, pick, quantized, scale, whole


def recurrent_layers():
    for (op_type, gates), direction in itertools.product(
        [("RNN", 1), ("GRU", 3), ("LSTM", 4)], ["forward", "reverse", "bidirectional"]
    ):
        count = 2 if direction == "bidirectional" else 1
        inputs = [noise(5, 3, 4), noise(count, gates * 2, 4), noise(count, gates * 2, 2)]
        inputs += [noise(count, gates * 4), int32(5, 0, 3), noise(count, 3, 2)]
        more = {"GRU": {"linear_before_reset": pick([0, 1])}, "RNN": {"clip": 0.7}}.get(op_type, {})
        if op_type == "LSTM":
            inputs += [noise(count, 3, 2), noise(count, 6)]
            more = {"input_forget": pick([0, 1]), "activation_alpha": [0.3] * count}
            more |= {"activation_beta": [0.4] * count}
            more |= {"activations": ["HardSigmoid", "Tanh", "Softsign"] * count}
        outputs = 3 if op_type == "LSTM" else 2
        yield node(op_type, inputs, outputs, direction=direction, hidden_size=2, **more)


def windows():
    for _ in range(12):
        x = noise(2, 4, pick([7, 8]), pick([6, 9]))
        window = {"strides": [pick([1, 2, 3]), pick([1, 2])]}
        auto = {"auto_pad": pick(["SAME_UPPER", "SAME_LOWER", "VALID"])}
        window |= pick([auto, {"pads": [1, 0, 2, 1]}])
        pool = window | {"kernel_shape": [3, pick([2, 3])]}
        ceil = {"ceil_mode": pick([0, 1])} if "pads" in window else {}
        yield node("Conv", [x, noise(6, 2, 3, 2), noise(6)], group=2, **window)
        yield node("ConvTranspose", [x, noise(4, 3, 3, 2), noise(6)], group=2, **window)
        yield node("MaxPool", [x], 2, storage_order=pick([0, 1]), **pool, **ceil)
        yield node("AveragePool", [x], count_include_pad=pick([0, 1]), **pool, **ceil)
        yield node("LpPool", [x], p=pick([1, 2, 3]), **pool, **ceil)
    yield node("GlobalLpPool", [noise(2, 3, 4, 5)], p=3)
    yield node("LRN", [noise(2, 6, 3, 2)], size=3, alpha=0.5)


def resizes():
    modes = ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]
    for coordinates, mode in itertools.product(modes, ["nearest", "linear", "cubic"]):
        how = {"mode": mode, "coordinate_transformation_mode": coordinates}
        how["nearest_mode"] = pick(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
        x = noise(1, 2, 10, 6)
        yield node("Resize", [x, None, None, ints(1, 2, pick([3, 7, 13]), pick([4, 15]))], **how)
        yield node("Resize", [x, None, floats(1, 1, pick([0.7, 2]), pick([0.5, 1.5]))], **how)
    how = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
    yield node("Resize", [noise(1, 1, 5, 4), None, floats(1, 1, 1.5, 0.6)], **how)
    for mode in ["nearest", "linear"]:
        yield node("Upsample", [noise(1, 2, 3, 4), floats(1, 1, 2, 1.5)], opset=9, mode=mode)
        yield node("Resize", [noise(1, 2, 7, 4), floats(1, 1, 0.6, 3)], opset=10, mode=mode)


def sampling():
    for mode, padding, corners in itertools.product(
        ["nearest", "linear", "cubic"], ["zeros", "border", "reflection"], [0, 1]
    ):
        grid = noise(2, 3, 4, 2) if mode != "cubic" else np.tanh(noise(2, 3, 4, 2)) * 0.8
        how = {"mode": mode, "padding_mode": padding, "align_corners": corners}
        yield node("GridSample", [noise(2, 3, 5, 6), grid], **how)
    boxes = floats([0, 0, 9, 9], [2.5, 1, 4, 7.5], [-3, -2, 14, 5])
    for mode, ratio, shift in itertools.product(
        ["avg", "max"], [0, 2], ["half_pixel", "output_half_pixel"]
    ):
        how = {"mode": mode, "sampling_ratio": ratio, "coordinate_transformation_mode": shift}
        inputs = [noise(2, 3, 8, 8), boxes, ints(1, 0, 1)]
        yield node("RoiAlign", inputs, output_height=2, output_width=3, spatial_scale=0.75, **how)
    regions = floats([0, 1, 1, 6, 5], [1, 0, 2, 3, 7])
    yield node("MaxRoiPool", [noise(2, 3, 8, 8), regions], pooled_shape=[2, 2])
    inputs = [noise(1, 9, 4), noise(1, 2, 9)]
    yield node("NonMaxSuppression", [*inputs, ints(4), floats(0.1)])
    yield node("NonMaxSuppression", inputs)


def old_opsets():
    x = noise(2, 3, 4)
    for op_type in ["Softmax", "LogSoftmax", "Hardmax"]:
        yield node(op_type, [x], opset=11)
    yield node("Slice", [x], opset=9, starts=[1, -3], ends=[99, -1], axes=[0, 2])
    yield node("Slice", [x, ints(-9), ints(-99), ints(2), ints(-1)])
    yield node("Pad", [x], opset=10, pads=[0, 1, -1, 0, 0, 2], value=3.0)
    yield node("Split", [x], 2, opset=11, axis=-1, split=[1, 3])
    yield node("TopK", [x], 2, opset=9, k=2)
    yield node("Clip", [x], opset=9, min=-0.5)
    for mode in ["reflect", "edge", "wrap"]:
        yield node("Pad", [x, ints(0, 2, 1, 0, 1, 3)], mode=mode)


def other_operators():
    yield node("Det", [noise(3, 5, 5)])
    for length in [1, 7, 16, 400]:
        yield node("DFT", [noise(2, length, 2)], inverse=length % 2)
    yield node("STFT", [noise(2, 40, 1), np.int64(5), noise(12)])
    yield node("SimplifiedLayerNormalization", [noise(2, 3, 4), noise(4)], axis=-1, epsilon=0.1)
    yield node("LayerNormalization", [noise(2, 3, 4), noise(1, 4), noise(3, 1)], 3, axis=1)


def quantized_operators():
    for channels, groups in itertools.product([(), (6,)], [1, 2, 6]):
        x, y = quantized(np.uint8, (2, 6, 5, 5)), [np.float32(0.2), np.uint8(120)]
        w = quantized(np.int8, (6, 6 // groups, 3, 2), channels)
        w[2] = np.full_like(w[2], pick([0, 3]))
        how = {"group": groups, "pads": [1, 0, 1, 1]}
        yield node("QLinearConv", [*x, *w, *y, whole(np.int32, -999, 999, 6)], **how)
        if not channels:
            yield node("ConvInteger", [x[0], w[0].view(np.uint8), x[2], np.uint8(7)], **how)
    for channels in [(), (4,)]:
        a, b = quantized(np.uint8, (2, 3, 5)), quantized(np.int8, (5, 4), channels)
        yield node("MatMulInteger", [a[0], b[0], a[2], b[2]])
        yield microsoft("MatMulIntegerToFloat", [a[0], b[0], a[1], b[1], a[2], b[2], noise(4)])
        yield microsoft("DynamicQuantizeMatMul", [noise(2, 3, 5), *b, noise(4)])
        yield microsoft("QGemm", [a[0][0].T.copy(), *a[1:], *b, int32(1, 2, 3, 4)], transA=1)
    for channels in [(2,), (2, 8)]:
        w, r = quantized(np.int8, (2, 3, 8), channels), quantized(np.int8, (2, 2, 8), channels)
        w[2], r[2] = np.zeros_like(w[2]), np.zeros_like(r[2])
        inputs = [noise(4, 1, 3), w[0], r[0], noise(2, 16), *[None] * 4, *w[1:], *r[1:]]
        yield microsoft("DynamicQuantizeLSTM", inputs, 3, direction="bidirectional", hidden_size=2)
    yield node("DynamicQuantizeLinear", [np.zeros(3, np.float32)], 3)
    x, y = quantized(np.uint8, (1, 2, 4, 4)), [np.float32(0.03), np.uint8(100)]
    for op_type in ["QLinearAdd", "QLinearMul"]:
        yield microsoft(op_type, [*x, *quantized(np.uint8, (4,)), *y])
    yield microsoft("QLinearSigmoid", [*x, *y])
    yield microsoft("QLinearLeakyRelu", [*x, *y], alpha=0.2)
    yield microsoft("QLinearAveragePool", [*x, *y], kernel_shape=[2, 2])
    yield microsoft("QLinearGlobalAveragePool", [*x, *y], channels_last=1)
    yield microsoft("QLinearConcat", [*y, *x, *quantized(np.uint8, (1, 3, 4, 4))], axis=1)
    for zeros in [None, whole(np.uint8, 0, 256, 10)]:
        inputs = [noise(2, 40), whole(np.uint8, 0, 256, 5, 3, 8), scale(15), zeros]
        yield microsoft("MatMulNBits", inputs, K=40, N=5, bits=4, block_size=16)


def transformer_layers():
    x, gamma, beta = noise(2, 3, 8), noise(8), noise(8)
    for op_type in ["Gelu", "QuickGelu"]:
        yield microsoft(op_type, [x])
    for op_type in ["BiasGelu", "FastGelu"]:
        yield microsoft(op_type, [x, beta])
    yield microsoft("FusedMatMul", [x, noise(2, 5, 8)], transB=1, alpha=0.5)
    yield microsoft("FusedMatMul", [x, noise(3, 8, 5)], transBatchA=1, transBatchB=0)
    skipped = [x, noise(2, 3, 8), gamma]
    yield microsoft("SkipLayerNormalization", [*skipped, beta, noise(8)], [0, 3])
    yield microsoft("SkipSimplifiedLayerNormalization", skipped, 4, epsilon=0.1)
    ids, mask = whole(np.int32, 0, 2, 2, 3), int32([1, 1, 1], [1, 1, 0])
    tables = [noise(5, 8), noise(4, 8), noise(2, 8)]
    yield microsoft("EmbedLayerNormalization", [ids * 3, ids, *tables, gamma, beta, mask], 2)


def fused_operators():
    convolution = [noise(2, 4, 5, 5), noise(6, 2, 3, 3), noise(6)]
    activations = {"Relu": [], "Tanh": [], "Sigmoid": [], "HardSwish": [], "LeakyRelu": [0.1]}
    for name, given in (activations | {"Clip": [-1.0, 2.0], "HardSigmoid": [0.1, 0.3]}).items():
        how = {"activation": name} | ({"activation_params": given} if given else {})
        addend = pick([None, noise(2, 6, 4, 4)])
        yield microsoft("FusedConv", [*convolution, addend], group=2, pads=[1, 0, 0, 1], **how)
    yield microsoft("FusedConv", [*convolution, noise(2, 6, 3, 3)], group=2)
    given = {"activation_alpha": 0.3, "activation_beta": 0.6, "activation_gamma": 2.0}
    names = "Relu Tanh Sigmoid LeakyRelu Elu Selu Celu HardSigmoid Softplus Softsign ScaledTanh"
    for name in [*names.split(), "ThresholdedRelu", "ParametricSoftplus"]:
        inputs = [noise(3, 4), noise(5, 4), noise(5)]
        yield microsoft("FusedGemm", inputs, transB=1, beta=0.5, activation=name, **given)
    yield microsoft("TransposeMatMul", [noise(2, 4, 3), noise(4, 5)], transA=1, alpha=0.5)
    yield microsoft("Trilu", [noise(2, 3, 4), np.int64(1)], upper=0)
    yield microsoft("GatherND", [noise(2, 3, 4), int32([1, 2], [0, 0])])


def withdrawn_operators():
    x = noise(2, 3, 4, 5)
    yield node("ImageScaler", [x], opset=9, scale=0.5, bias=[1.0, 2.0, -3.0])
    yield node("Scale", [x], opset=9, scale=3.0)
    yield node("Crop", [x], opset=9, border=[1, 0, 2, 1])
    yield node("Crop", [x], opset=9, border=[1, 2, 0, 0], scale=[1, 3])
    yield node("DynamicSlice", [x, ints(1, -3), ints(9, -1), ints(0, 3)], opset=9)
    for op_type in ["Affine", "ScaledTanh", "ParametricSoftplus"]:
        yield node(op_type, [x], opset=9, alpha=0.5, beta=2.0)
    for across, divides in itertools.product([0, 1], [0, 1]):
        how = {"across_channels": across, "normalize_variance": divides}
        yield node("MeanVarianceNormalization", [x], opset=8, **how)
    yield node("ThresholdedRelu", [x], opset=9, alpha=0.5)
    yield node("LayerNormalization", [x, noise(5), noise(5)], opset=12)


FAMILIES = [recurrent_layers, windows, resizes, sampling, old_opsets, other_operators]
FAMILIES += [quantized_operators, transformer_layers, fused_operators, withdrawn_operators]
CASES = [case for family in FAMILIES for case in family()]


@pytest.mark.parametrize("case", CASES, ids=[f"{x[0]}-{i}" for i, x in enumerate(CASES)])
def test_node(client, case):
    assert_agrees(client, case)
