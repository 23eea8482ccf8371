"""The limits that take seconds or gigabytes to reach, each at its value and one past it."""

import json

import numpy as np
import onnx
import onnx_graphs
import pytest
from harness import refusal
from limits import assert_boundary, limit


def main_with(body):
    return '{"functions": {"main": {"params": [], "body": [' + body + '], "return": null}}}'


def nodes(count):
    """Each null is a node, and so is each tuple of them, and the result."""
    tuples, rest = divmod(count - 2, 1000)
    widths = [999] * tuples + [rest]
    bindings = (json.dumps({"let": f"t{i}", "tuple": [None] * x}) for i, x in enumerate(widths))
    return main_with(",".join(bindings))


def json_values(count):
    """Nearly all are in `inputs`, which a check leaves alone. The rest of the request has three."""
    return (
        '{"module": "fn main() { return 1 }", "inputs": [' + ",".join(["{}"] * (count - 3)) + "]}"
    )


def loop_instructions(count):
    """An `and` takes three. An `assert`, the `let` and the function's end take one each."""
    statements = [{"let": "v", "value": "true"}]
    whole, rest = divmod(count - 2, 1000)
    statements += [{"assert": " and ".join(["v"] * 334)}] * whole + [{"assert": "v"}] * rest
    return {"functions": {"kernel": {"kind": "loops", "params": [], "body": statements}}}


def expect_comparisons(count):
    """1,000 names, and as many keys as it takes to reach the count."""
    keys = -(-count // 1000)
    body = [{"let": f"n{i:03}", "tuple": []} for i in range(999)]
    program = {"functions": {"main": {"params": [], "body": body, "return": None}}}
    patterns = [f"n{i % 999:03}" + "*" * (i // 999) for i in range(keys)]
    return {"module": program, "expect": dict.fromkeys(patterns, {"kind": "object"})}


def onnx_steps(count):
    """A call of a function costs a step for its graph, and one for each node, input and output."""

    def function(name, cost):
        operands = ["a"] * (cost - 5)
        node = onnx.helper.make_node("SequenceConstruct", operands, ["b"])
        opsets = [onnx.helper.make_opsetid("", 18)]
        return onnx.helper.make_function("local", name, ["a"], ["b"], [node], opsets)

    calls, rest = divmod(count - 1000, 1000)
    lines = [f"y{i} = local.F(x)" for i in range(calls)]
    graph = onnx_graphs.model(f"(float[1] x) => (y) {{ {' '.join(lines)} y = local.Last(x) }}")
    graph.functions.extend([function("F", 1000), function("Last", 1000 + rest)])
    return graph.SerializeToString()


def onnx_sparse_bytes(size):
    graph = onnx_graphs.model("() => (y) { y = Identity(w) }")
    values = onnx.numpy_helper.from_array(np.uint8([1]), "w")
    indices = onnx.numpy_helper.from_array(np.int64([0]))
    graph.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, indices, [size]))
    return graph.SerializeToString()


def tvm_bytes(size):
    """One string of a mebibyte is written out many times, and another makes up the rest."""
    frame = '{"functions":{"main":{"pure":true,"params":[],"body":[],"return":{"tuple":[]}}}}'
    each = len('{"string":""},')
    copies, rest = divmod(size - len(frame) - each + 1, 1 << 20)
    listed = [
        ("ffi.String", "x" * ((1 << 20) - each)),
        ("ffi.String", "x" * rest),
        ("relax.expr.StringImm", {"value": 0}),
        ("relax.expr.StringImm", {"value": 1}),
        ("ffi.Array", [2] * copies + [3]),
        ("relax.expr.Tuple", {"fields": 4}),
        ("ffi.Array", []),
        ("relax.expr.Function", {"params": 6, "body": 5, "is_pure": True}),
        ("ffi.String", "main"),
        ("ir.GlobalVar", {"name_hint": 8}),
        ("ffi.Map", [9, 7]),
        ("ir.IRModule", {"functions": 10}),
    ]
    described = [{"type": kind, "data": data} for kind, data in listed]
    return {"root_index": 11, "metadata": {"tvm_version": "0.26.0"}, "nodes": described}


@pytest.mark.parametrize(
    ("name", "build"),
    [
        ("RX_MAX_NODES", nodes),
        ("RX_MAX_JSON_VALUES", json_values),
        ("RX_MAX_LOOP_INSTRUCTIONS", loop_instructions),
        ("RX_MAX_EXPECT_COMPARISONS", expect_comparisons),
        ("RX_MAX_ONNX_STEPS", onnx_steps),
        ("RX_MAX_ONNX_SPARSE_BYTES", onnx_sparse_bytes),
        ("RX_MAX_TVM_BYTES", tvm_bytes),
    ],
)
def test_checks(start_daemon, name, build):
    """The reply to an upload leaves the bindings out, which would make it huge."""
    client = start_daemon().client()
    assert_boundary(name, lambda amount: client.post("/v1/models", build(amount)))


def test_a_long_loop_function_is_refused_once(client):
    reply = client.post("/v1/infer", loop_instructions(limit("RX_MAX_LOOP_INSTRUCTIONS") + 9000))
    assert [x["code"] for x in reply.json["diagnostics"]] == ["limit-exceeded"]


def test_workers(start_daemon, relaxd, tmp_path):
    most = limit("RX_MAX_WORKERS")
    assert start_daemon("--workers", most).metric("relaxd_workers") == most
    assert f"from 1 to {most}" in refusal(relaxd, tmp_path, "--workers", most + 1)
