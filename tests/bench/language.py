"""Text models. Each takes tokens and a padding mask, and gives its last hidden state."""

import math

import numpy as np
from graph import (
    Graph,
    attend,
    extents,
    feed_forward,
    layer_norm,
    linear,
    self_attention,
    silu,
    split_heads,
)
from onnx import TensorProto

VOCABULARY = 8000
LONGEST = 2048
HIDDEN = float(np.finfo(np.float32).min)


def embed(g: Graph, width: int) -> tuple[str, str, str]:
    """The embedded tokens, their positions, and which are no padding as [batch, 1, 1, seq]."""
    tokens = g.input("input_ids", ["batch", "seq"], TensorProto.INT64)
    mask = g.input("attention_mask", ["batch", "seq"], TensorProto.INT64)
    positions = g("Range", 0, g("Gather", g("Shape", tokens), 1), 1)
    present = g("Cast", g("Unsqueeze", mask, [1, 2]), to=TensorProto.BOOL)
    return g("Gather", g.weight(VOCABULARY, width, spread=1), tokens), positions, present


def causal_mask(g: Graph, positions: str, present: str, keys: str | None = None) -> str:
    earlier = g("LessOrEqual", keys or positions, g("Unsqueeze", positions, [1]))
    return g("Where", g("And", earlier, present), 0.0, HIDDEN)


def bert() -> bytes:
    g, width = Graph(17), 384
    x, positions, present = embed(g, width)
    x = layer_norm(g, g("Add", x, g("Gather", g.weight(LONGEST, width), positions)), width)
    mask = g("Mul", g("Sub", 1.0, g("Cast", present, to=TensorProto.FLOAT)), HIDDEN)
    for _ in range(6):
        x = layer_norm(g, g("Add", self_attention(g, x, width, 32, mask), x), width)
        x = layer_norm(g, g("Add", feed_forward(g, x, width), x), width)
    return g.finish(x, 3)


def flat_linear(g: Graph, x: str, inputs: int, outputs: int) -> str:
    weight = g.weight(inputs, outputs, spread=inputs**-0.5)
    rows = g("Gemm", g("Reshape", x, [-1, inputs]), weight, g.weight(outputs))
    return g("Reshape", rows, extents(g, x, outputs))


def tanh_gelu(g: Graph, x: str) -> str:
    cubic = g("Add", x, g("Mul", g("Pow", x, 3.0), 0.044715))
    gate = g("Add", g("Tanh", g("Mul", cubic, math.sqrt(2 / math.pi))), 1.0)
    return g("Mul", g("Mul", x, 0.5), gate)


def gpt() -> bytes:
    g, width, head = Graph(), 512, 64
    x, positions, present = embed(g, width)
    x = g("Add", x, g("Gather", g.weight(LONGEST, width), positions))
    mask = causal_mask(g, positions, present)
    for _ in range(4):
        joined = flat_linear(g, layer_norm(g, x, width), width, 3 * width)
        query, key, value = (split_heads(g, part, head) for part in g.split(joined, 3))
        scores = g("Mul", g("MatMul", query, g("Transpose", key, perm=[0, 1, 3, 2])), head**-0.5)
        x = g("Add", flat_linear(g, attend(g, g("Add", scores, mask), value), width, width), x)
        y = tanh_gelu(g, flat_linear(g, layer_norm(g, x, width), width, 4 * width))
        x = g("Add", x, flat_linear(g, y, 4 * width, width))
    return g.finish(layer_norm(g, x, width), 3)


def rms_norm(g: Graph, x: str, width: int) -> str:
    mean = g("ReduceMean", g("Pow", x, 2.0), [-1])
    normal = g("Mul", x, g("Reciprocal", g("Sqrt", g("Add", mean, 1e-6))))
    return g("Mul", g.weight(width, mean=1), normal)


def rotary_angles(g: Graph, positions: str, head: int, base: float) -> tuple[str, str]:
    times = g("Cast", g("Unsqueeze", positions, [1]), to=TensorProto.FLOAT)
    phases = g("Mul", times, base ** -(np.arange(0, head, 2) / head))
    phases = g("Unsqueeze", g("Concat", phases, phases, axis=-1), [0, 1])
    return g("Cos", phases), g("Sin", phases)


def rotate(g: Graph, x: str, head: int, angles: tuple[str, str]) -> str:
    first = g("Slice", x, [0], [head // 2], [3])
    second = g("Slice", x, [head // 2], [np.iinfo(np.int64).max], [3])
    turned = g("Concat", g("Neg", second), first, axis=-1)
    return g("Add", g("Mul", x, angles[0]), g("Mul", turned, angles[1]))


def repeat_heads(g: Graph, x: str, heads: int, times: int) -> str:
    batch, rest = g("Shape", x, end=1), g("Shape", x, start=2)
    repeated = g("Expand", g("Unsqueeze", x, [2]), g("Concat", batch, [heads, times], rest, axis=0))
    return g("Reshape", repeated, g("Concat", batch, [heads * times], rest, axis=0))


def llama() -> bytes:
    g, width, head, shared, wide = Graph(), 512, 64, 2, 1408
    x, positions, present = embed(g, width)
    mask = causal_mask(g, positions, present)
    angles = rotary_angles(g, positions, head, 10000)
    for _ in range(4):
        y = rms_norm(g, x, width)
        query, key, value = (
            split_heads(g, linear(g, y, width, outputs, bias=False), head)
            for outputs in (width, shared * head, shared * head)
        )
        key = repeat_heads(g, rotate(g, key, head, angles), shared, width // head // shared)
        value = repeat_heads(g, value, shared, width // head // shared)
        key = g("Mul", g("Transpose", key, perm=[0, 1, 3, 2]), head**-0.25)
        scores = g("MatMul", g("Mul", rotate(g, query, head, angles), head**-0.25), key)
        y = attend(g, g("Add", scores, mask), value)
        x = g("Add", x, linear(g, y, width, width, bias=False))
        y = rms_norm(g, x, width)
        gate, up = (linear(g, y, width, wide, bias=False) for _ in range(2))
        x = g("Add", x, linear(g, g("Mul", silu(g, gate), up), wide, width, bias=False))
    return g.finish(rms_norm(g, x, width), 3)
