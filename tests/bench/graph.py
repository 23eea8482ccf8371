"""Builds ONNX graphs with seeded weights, and the layers that several networks have."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# The name of a tensor, or a constant.
Operand = str | float | int | Sequence[int] | np.ndarray


class Graph:
    def __init__(self, opset: int = 18) -> None:
        self.opset = opset
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.weights: list[onnx.TensorProto] = []

    def input(self, name: str, shape: Sequence[int | str], kind: int = TensorProto.FLOAT) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def name_of(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.weights.append(numpy_helper.from_array(array, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def weight(self, *shape: int, spread: float = 0.05, mean: float = 0) -> str:
        uniform = self.random.random(shape, np.float32) - np.float32(0.5)
        return self.name_of(uniform * np.float32(spread * math.sqrt(12)) + np.float32(mean))

    def split(self, x: str, count: int) -> list[str]:
        names = [f"split{len(self.nodes)}_{i}" for i in range(count)]
        self.nodes.append(helper.make_node("Split", [x], names, axis=-1, num_outputs=count))
        return names

    def __call__(self, op: str, *operands: Operand, **attrs: Any) -> str:
        name = f"{op.lower()}{len(self.nodes)}"
        inputs = [self.name_of(operand) for operand in operands]
        self.nodes.append(helper.make_node(op, inputs, [name], **attrs))
        return name

    def finish(self, output: str, rank: int) -> bytes:
        result = helper.make_tensor_value_info(output, TensorProto.FLOAT, [None] * rank)
        graph = helper.make_graph(self.nodes, "graph", self.inputs, [result], self.weights)
        opsets = [helper.make_opsetid("", self.opset)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
        return bytes(model.SerializeToString())


def linear(g: Graph, x: str, inputs: int, outputs: int, bias: bool = True) -> str:
    product = g("MatMul", x, g.weight(inputs, outputs, spread=inputs**-0.5))
    return g("Add", g.weight(outputs), product) if bias else product


def gelu(g: Graph, x: str) -> str:
    gate = g("Add", g("Erf", g("Div", x, math.sqrt(2))), 1.0)
    return g("Mul", g("Mul", x, gate), 0.5)


def silu(g: Graph, x: str) -> str:
    return g("Mul", x, g("Sigmoid", x))


def layer_norm(g: Graph, x: str, width: int) -> str:
    """One operator from opset 17, and spelt out before that."""
    scale, bias = g.weight(width, mean=1), g.weight(width)
    if g.opset >= 17:
        return g("LayerNormalization", x, scale, bias, epsilon=1e-6)
    centered = g("Sub", x, g("ReduceMean", x, axes=[-1]))
    variance = g("ReduceMean", g("Pow", centered, 2.0), axes=[-1])
    normal = g("Div", centered, g("Sqrt", g("Add", variance, 1e-6)))
    return g("Add", g("Mul", normal, scale), bias)


def feed_forward(g: Graph, x: str, width: int) -> str:
    return linear(g, gelu(g, linear(g, x, width, 4 * width)), 4 * width, width)


def extents(g: Graph, x: str, *rest: int) -> str:
    """The first two extents of `x` and then `rest`, computed as a traced model does."""
    leading = [g("Unsqueeze", g("Gather", g("Shape", x), axis), [0]) for axis in (0, 1)]
    return g("Concat", *leading, list(rest), axis=0)


def split_heads(g: Graph, x: str, width: int, order: Sequence[int] = (0, 2, 1, 3)) -> str:
    return g("Transpose", g("Reshape", x, extents(g, x, -1, width)), perm=order)


def attend(g: Graph, scores: str, value: str) -> str:
    """Weighs the values and joins their heads."""
    heads = g("Transpose", g("MatMul", g("Softmax", scores, axis=-1), value), perm=[0, 2, 1, 3])
    return g("Reshape", heads, extents(g, heads, -1))


def self_attention(g: Graph, x: str, width: int, head: int, mask: str | None = None) -> str:
    query = split_heads(g, linear(g, x, width, width), head)
    key = split_heads(g, linear(g, x, width, width), head, (0, 2, 3, 1))
    value = split_heads(g, linear(g, x, width, width), head)
    scores = g("Div", g("MatMul", query, key), math.sqrt(head))
    return linear(g, attend(g, g("Add", scores, mask) if mask else scores, value), width, width)
