"""A node is held to its opset, and nothing of it is ignored."""

import collections

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx_graphs import floats, ints, model, post_infer, post_run, run
from onnx_schema_table import in_force, ours, rows, theirs
from tensors import assert_close, let, module

# ONNX Runtime has these before ONNX does; tests/peers holds them against its schemas.
EARLIER_ELSEWHERE = {"LayerNormalization", "MeanVarianceNormalization", "ThresholdedRelu"}


def test_the_table_is_onnxs():
    table, history = rows("STANDARD"), collections.defaultdict(list)
    for schema in onnx.defs.get_all_schemas_with_history():
        if schema.domain == "" and schema.name in table and schema.name != "Constant":
            history[schema.name].append(schema)
    assert len(history) > 190
    for name, versions in history.items():
        for opset in range(1, onnx.defs.onnx_opset_version() + 1):
            schema = in_force(versions, opset)
            if schema or name not in EARLIER_ELSEWHERE:
                assert ours(table[name], opset) == (schema and theirs(schema)), (name, opset)


def test_the_table_has_all_of_ai_onnx_ml():
    table, history = rows("ML"), collections.defaultdict(list)
    for schema in onnx.defs.get_all_schemas_with_history():
        if schema.domain == "ai.onnx.ml":
            history[schema.name].append(schema)
    assert history.keys() == table.keys()
    for name, versions in history.items():
        for opset in range(1, onnx.defs.onnx_ml_opset_version() + 1):
            schema = in_force(versions, opset)
            assert ours(table[name], opset) == (schema and theirs(schema)), (name, opset)


def test_every_operator_of_onnx_is_known(client):
    table = rows("STANDARD")
    for name in {x.name for x in onnx.defs.get_all_schemas() if x.domain == ""} - table.keys():
        reply = post_infer(client, model(f"(float[1] x) => (y) {{ y = {name}(x) }}"))
        assert "did you mean" not in reply.error(422, "unsupported")["hint"]


REFUSED = [
    (19, "y = Gelu(x)", "invalid-onnx", "does not exist in opset 19, only from opset 20"),
    (10, "y = Upsample(x, x)", "invalid-onnx", "only before opset 10"),
    (18, "y = Relu<alpha = 0.5>(x)", "unknown-attribute", "no attribute `alpha`"),
    (18, "y = Softmax<axes = 0>(x)", "unknown-attribute", "did you mean `axis`"),
    (18, "y = ReduceMax<axes = [0]>(x)", "unknown-attribute", "only before opset 18"),
    (13, "y = Reshape<allowzero = 1>(x, i)", "unknown-attribute", "only from opset 14"),
    (18, "y = Softmax<axis = 0, axis = 1>(x)", "invalid-attribute", "given twice"),
    (17, "y = ReduceMax(x, i)", "argument-count", "no input 1 in opset 17"),
    (18, "y = Relu(x, x)", "argument-count", "no input 1"),
    (13, "y = Relu(i)", "invalid-dtype", "cannot be int64 in opset 13, only from opset 14"),
    (18, "y = Sqrt(i)", "invalid-dtype", "input 0 cannot be int64"),
    (18, "y = Sum(x, x, i)", "invalid-dtype", "input 2 cannot be int64"),
    (12, "y = Cast<to = 16>(x)", "invalid-dtype", "output 0 cannot be bfloat16 in opset 12"),
    (18, "y = com.microsoft.Gelu<approximate = 1>(x)", "unknown-attribute", "`approximate`"),
]


@pytest.mark.parametrize("shape", ["[2, 3]", "[]"], ids=["converted", "postponed"])
@pytest.mark.parametrize(("opset", "node", "code", "phrase"), REFUSED, ids=[x[1] for x in REFUSED])
def test_what_the_opset_lacks_is_refused(client, shape, opset, node, code, phrase):
    graph = model(f"(float{shape} x, int64[1] i) => (y) {{ {node} }}", opset)
    error = post_infer(client, graph).error(422, code)

    assert phrase in error["message"] + error.get("hint", "")
    assert error["binding"] == "y"


@pytest.mark.parametrize("shape", ["[2]", "[]"], ids=["converted", "postponed"])
def test_what_the_converter_does_not_read_is_refused(client, shape):
    node = "y, z = Split<num_outputs = 2>(x, sizes)"
    graph = model(f"(float{shape} x) => (y, z) {{ {node} }}", sizes=ints(1, 1))
    error = post_run(client, graph, {"x": floats(1, 2)}).error(422, "unsupported")
    assert "`num_outputs`" in error["message"]


def test_an_input_that_the_converter_does_not_read_is_refused(client):
    node = 'y = LinearAttention<q_num_heads = 1, kv_num_heads = 1, update_rule = "linear">'
    graph = model(f"(float[1, 2, 4] x) => (y) {{ {node}(x, x, x, , x) }}", 27)
    assert "input 4" in post_infer(client, graph).error(422, "unsupported")["message"]


def test_a_postponed_node_does_not_lose_a_tensor_attribute(client):
    graph = model("(float[] x) => (y) { y = Softmax<axis = int64 {0}>(x) }")
    assert "`axis`" in post_infer(client, graph).error(422)["message"]


def test_a_module_cannot_slip_an_attribute_past_the_run(client):
    node = let("y", "onnx.node", "x", op_type="Relu", opset=18, outputs=[1], attributes={"a": 1})
    program = module({"x": {"dtype": "float32"}}, [node], {"get": "y", "index": 0})
    client.post("/v1/run", {"module": program, "inputs": {"x": 1.0}}).error(422, "unsupported")


def test_remarks_are_accepted(client):
    graph = model("(float[2] x) => (y) { y = Relu<consumed_inputs = [0]>(x) }", 5)
    graph.graph.node[0].attribute.append(helper.make_attribute("__made_by", "a tool"))
    assert_close(run(client, graph, x=floats(-1, 2)), floats(0, 2))


def test_a_constant_may_be_ahead_of_its_opset(client):
    nodes = "shape = Constant<value = int64[2] {2, 1}>() y = Reshape(x, shape)"
    graph = model(f"(float[2] x) => (y) {{ {nodes} }}", 7)
    assert_close(run(client, graph, x=floats(1, 2)), floats([1], [2]))


def test_a_function_may_stand_in_for_an_operator_of_a_later_opset(client):
    function = '<domain: "", opset_import: ["": 18]> Gelu(a) => (b) { b = Neg(a) }'
    graph = model(f"(float[1] x) => (y) {{ y = Gelu(x) }} {function}")
    assert_close(run(client, graph, x=floats(3)), floats(-3))


@pytest.mark.parametrize("op_type", ["Conv", "ConvTranspose", "com.microsoft.FusedConv"])
@pytest.mark.parametrize("length", [1, 3])
def test_a_bias_of_the_wrong_length_is_refused(client, op_type, length):
    weights = {"w": np.ones((2, 2, 1), np.float32), "b": np.ones(length, np.float32)}
    graph = model(f"(float[n, 2, 4] x) => (y) {{ y = {op_type}(x, w, b) }}", **weights)
    post_infer(client, graph).error(422, "shape-mismatch")
