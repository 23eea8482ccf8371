"""A decoder with a cache, of the size of SmolLM2-135M, in the two spellings that exporters have."""

from dataclasses import dataclass

import numpy as np
from graph import Graph, attend, linear, silu, split_heads
from language import causal_mask, repeat_heads, rms_norm, rotate
from onnx import TensorProto, helper

LONGEST = 2048


@dataclass(frozen=True)
class Sizes:
    layers: int = 30
    heads: int = 9
    key_heads: int = 3
    head: int = 64
    wide: int = 1536
    vocabulary: int = 49152

    @property
    def width(self) -> int:
        return self.heads * self.head


class Decoder:
    """From `input_ids`, `attention_mask` and `past.*` to `logits` and `present.*`."""

    def __init__(self, sizes: Sizes) -> None:
        self.sizes, self.g = sizes, Graph()
        self.tokens = self.g.input("input_ids", ["batch", "seq"], TensorProto.INT64)
        self.mask = self.g.input("attention_mask", ["batch", "past + seq"], TensorProto.INT64)
        self.total = self.g("Gather", self.g("Shape", self.mask), 1)
        phases = np.outer(np.arange(LONGEST), 1e4 ** -(np.arange(0, sizes.head, 2) / sizes.head))
        self.tables = self.g.name_of(np.cos(phases)), self.g.name_of(np.sin(phases))
        self.outputs: list[str] = []

    def cache(self, name: str) -> tuple[str, str]:
        self.outputs.append(f"present.{name}")
        shape: list[int | str] = ["batch", self.sizes.key_heads, "past", self.sizes.head]
        return self.g.input(f"past.{name}", shape), self.outputs[-1]

    def attention(self, x: str, layer: int) -> str:
        raise NotImplementedError

    def build(self) -> bytes:
        g, s = self.g, self.sizes
        x = g("Gather", g.weight(s.vocabulary, s.width, spread=1), self.tokens)
        for layer in range(s.layers):
            y = self.attention(rms_norm(g, x, s.width), layer)
            x = g("Add", x, linear(g, y, s.width, s.width, bias=False))
            y = rms_norm(g, x, s.width)
            gate, up = (linear(g, y, s.width, s.wide, bias=False) for _ in range(2))
            x = g("Add", x, linear(g, g("Mul", silu(g, gate), up), s.wide, s.width, bias=False))
        linear(g, rms_norm(g, x, s.width), s.width, s.vocabulary, bias=False)
        g.nodes[-1].output[0] = "logits"
        results = [helper.make_tensor_value_info("logits", TensorProto.FLOAT, [None] * 3)]
        results += [
            helper.make_tensor_value_info(x, TensorProto.FLOAT, [None] * 4) for x in self.outputs
        ]
        graph = helper.make_graph(g.nodes, "decoder", g.inputs, results, g.weights)
        opsets = [helper.make_opsetid("", g.opset), helper.make_opsetid("com.microsoft", 1)]
        return bytes(
            helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
        )


class Plain(Decoder):
    """As PyTorch exports it: Concat, keys that are repeated, and a softmax."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        g = self.g
        first = g("Sub", self.total, g("Gather", g("Shape", self.tokens), 1))
        positions = g("Range", first, self.total, 1)
        present = g("Cast", g("Unsqueeze", self.mask, [1, 2]), to=TensorProto.BOOL)
        self.bias = causal_mask(g, positions, present, g("Range", 0, self.total, 1))
        cosines, sines = (g("Gather", table, positions) for table in self.tables)
        self.angles = g("Concat", cosines, cosines, axis=-1), g("Concat", sines, sines, axis=-1)

    def extended(self, name: str, fresh: str) -> str:
        past, present = self.cache(name)
        self.g.nodes.append(helper.make_node("Concat", [past, fresh], [present], axis=-2))
        return repeat_heads(
            self.g, present, self.sizes.key_heads, self.sizes.heads // self.sizes.key_heads
        )

    def attention(self, x: str, layer: int) -> str:
        g, s = self.g, self.sizes
        query, key, value = (
            split_heads(g, linear(g, x, s.width, heads * s.head, bias=False), s.head)
            for heads in (s.heads, s.key_heads, s.key_heads)
        )
        key = self.extended(f"{layer}.key", rotate(g, key, s.head, self.angles))
        value = self.extended(f"{layer}.value", value)
        scores = g(
            "MatMul", rotate(g, query, s.head, self.angles), g("Transpose", key, perm=[0, 1, 3, 2])
        )
        return attend(g, g("Add", g("Mul", scores, s.head**-0.5), self.bias), value)


class Grouped(Decoder):
    """As onnxruntime-genai builds it: one GroupQueryAttention for each layer."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        last = self.g("Sub", self.g("ReduceSum", self.mask, [1], keepdims=0), 1)
        self.lengths = [self.g("Cast", x, to=TensorProto.INT32) for x in (last, self.total)]

    def attention(self, x: str, layer: int) -> str:
        s, result = self.sizes, f"attended.{layer}"
        packed = linear(self.g, x, s.width, (s.heads + 2 * s.key_heads) * s.head, bias=False)
        past, present = zip(self.cache(f"{layer}.key"), self.cache(f"{layer}.value"))
        inputs = [packed, "", "", *past, *self.lengths, *self.tables]
        self.g.nodes.append(
            helper.make_node(
                "GroupQueryAttention",
                inputs,
                [result, *present],
                domain="com.microsoft",
                num_heads=s.heads,
                kv_num_heads=s.key_heads,
                do_rotary=1,
            )
        )
        return result
