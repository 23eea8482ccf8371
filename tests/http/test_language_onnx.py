"""The operator that stands for a postponed ONNX node, as a module may call it."""

import numpy as np
from tensors import assert_close, let, module, run


def with_node(**attrs):
    call = let("y", "onnx.node", "x", **{"opset": 11, "outputs": [1], **attrs})
    return module({"x": {"dtype": "float32"}}, [call], {"get": "y", "index": 0})


def test_the_run_converts_the_node(client):
    program = with_node(op_type="ReduceSum", attributes={"axes": [-1], "keepdims": 0})
    got = run(client, program, {"x": np.array([[1, 2], [3, 4]], np.float32)})
    assert_close(got, np.array([3, 7], np.float32))


def test_an_unknown_node_is_refused(client):
    client.post("/v1/infer", with_node(op_type="Mystery")).error(422, "unsupported")


def test_a_node_without_its_subgraph_is_refused(client):
    request = {"module": with_node(op_type="Loop"), "inputs": {"x": 1.0}}
    client.post("/v1/run", request).error(422)
