"""Single ONNX nodes with random operands, and their comparison with ONNX Runtime."""

import random

import numpy as np
import onnx
import onnxruntime
from onnx import helper
from onnx_graphs import run_all
from tensors import assert_close

numbers = np.random.default_rng(0)
pick = random.Random(0).choice


def noise(*shape):
    return numbers.standard_normal(shape, np.float32)


def whole(dtype, low, high, *shape):
    return numbers.integers(low, high, shape, dtype)


def int32(*items):
    return np.array(items, np.int32)


def scale(*shape):
    return np.asarray(numbers.uniform(0.01, 0.03, shape), np.float32)


def quantized(dtype, shape, channels=()):
    """Data, scale and zero point. Signed weights stay small, since ONNX Runtime's sums saturate."""
    low, high = (0, 256) if dtype == np.uint8 else (-64, 64)
    middle = (low + high) // 2
    zero = whole(dtype, middle - 9, middle + 9, *channels)
    return [whole(dtype, low, high, *shape), scale(*channels), np.asarray(zero)]


def node(op_type, inputs, outputs=1, opset=21, **attributes):
    """`outputs` is a count, or the positions that are wanted."""
    return (
        op_type,
        inputs,
        range(outputs) if isinstance(outputs, int) else outputs,
        opset,
        attributes,
    )


def microsoft(op_type, inputs, outputs=1, **attributes):
    return node(op_type, inputs, outputs, domain="com.microsoft", **attributes)


def build(case, symbolic):
    op_type, inputs, wanted, opset, attributes = case
    given = {f"x{i}": np.asarray(x) for i, x in enumerate(inputs) if x is not None}
    names = [f"x{i}" if x is not None else "" for i, x in enumerate(inputs)]
    outputs = [f"y{i}" if i in wanted else "" for i in range(max(wanted) + 1)]
    constants = [onnx.numpy_helper.from_array(given.pop(x), x) for x in list(given)[1:] if symbolic]
    declared = [
        helper.make_tensor_value_info(
            name,
            helper.np_dtype_to_tensor_dtype(x.dtype),
            [f"d{axis}" for axis in range(x.ndim)] if symbolic else x.shape,
        )
        for name, x in given.items()
    ]
    results = [onnx.ValueInfoProto(name=name) for name in outputs if name]
    if op_type == "MultiHeadAttention":  # ONNX Runtime cannot infer the dtype of its scores
        results[-1].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    nodes = [helper.make_node(op_type, names, outputs, **attributes)]
    graph = helper.make_graph(nodes, "g", declared, results, constants)
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), given


def assert_agrees(client, case, specified=None):
    """Runs with static shapes, then with symbolic ones and all operands but the first as constants.

    `specified` holds, for each output, the index of the part that the operator defines.
    """
    model, inputs = build(case, symbolic=False)
    wanted = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    for symbolic in (False, True):
        results = run_all(client, *build(case, symbolic))
        for got, want, part in zip(results, wanted, specified or [...] * len(wanted), strict=True):
            assert (got.dtype, got.shape) == (want.dtype, want.shape)
            if case[0].startswith("QLinear"):  # a tie may round either way
                assert np.abs(got.astype(int) - want).max() <= 1
            else:
                assert_close(got[part], want[part], looseness=5)
